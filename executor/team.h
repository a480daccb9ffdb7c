/* The threads of one run, as the executor sees them. Kernels see only parallel.h. */
#ifndef WHORL_EXECUTOR_TEAM_H
#define WHORL_EXECUTOR_TEAM_H

#include <stdbool.h>

#include "executor/parallel.h"

/* The permission of one thread to share out its work. */
typedef struct {
  int width;
  struct Team *team; /* While the threads are assembled. */
  bool wants_team;   /* Work was shared out without a standing team. */
} Leader;

/* Makes `leader`, which may be NULL, this thread's. Returns the one to restore. */
Leader *leader_enter(Leader *leader);

/* Calls `lead(context)` on this thread, while the others stand by for its parallel work. */
void leader_assemble(Leader *leader, void (*lead)(void *), void *context);

/* Like parallel_for, but for items that are large or uneven, and that may allocate from a pool of
 * their own. Each worker takes one item at a time, in rising order. */
void parallel_each(int64_t count, ParallelWork *work, void *context);

#endif
