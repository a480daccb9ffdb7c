/* The threads of one run, as the executor sees them. Kernels see only parallel.h. */
#ifndef WHORL_EXECUTOR_THREADS_TEAM_H
#define WHORL_EXECUTOR_THREADS_TEAM_H

#include "executor/threads/parallel.h"

/* Lets this thread share its work among `width` threads. Returns the width to restore. */
int team_set_width(int width);

/* Like parallel_for, but for items that are large or uneven, and that may allocate from a pool of
 * their own. Each worker takes a few items at a time, in rising order. */
void parallel_each(int64_t count, ParallelWork *work, void *context);

#endif
