/* The threads of one run, as the executor sees them. Kernels see only parallel.h. */
#ifndef WHORL_EXECUTOR_THREADS_TEAM_H
#define WHORL_EXECUTOR_THREADS_TEAM_H

#include "executor/threads/crew.h"

/* The permission of one thread to share out its work. */
typedef struct {
  int width;
  Crew *crew; /* NULL until there is work to share. */
} Leader;

/* Makes `leader`, which may be NULL, this thread's. Returns the one to restore. */
Leader *leader_enter(Leader *leader);

/* Frees the crew for other runs. */
void leader_finish(Leader *leader);

/* Like parallel_for, but for items that are large or uneven, and that may allocate from a pool of
 * their own. Each worker takes a few items at a time, in rising order. */
void parallel_each(int64_t count, ParallelWork *work, void *context);

#endif
