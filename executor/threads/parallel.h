/* The one way in which kernels use threads. */
#ifndef WHORL_EXECUTOR_THREADS_PARALLEL_H
#define WHORL_EXECUTOR_THREADS_PARALLEL_H

#include <stdint.h>

enum {
  MOST_THREADS = 256,
  LONGEST_CHUNK = 10000000, /* The nanoseconds of work after which a run can stop. */
};

/* Does items [begin, end). `worker` is below parallel_width(), and no two calls that overlap in
 * time share one, so it can index scratch memory. It cannot fail and must not allocate. */
typedef void ParallelWork(void *context, int64_t begin, int64_t end, int worker);

/* Does items [0, count), on several threads if that pays. `item_cost` is about the nanoseconds
 * that one item takes. Where the ranges are cut depends only on the arguments and on
 * parallel_width(), but which worker takes a range does not, so partial sums belong to items, never
 * to workers. OpenBLAS stays on the calling thread inside `work`.
 *
 * Once the run must stop, a job longer than LONGEST_CHUNK leaves its other ranges undone, and the
 * kernel's outputs are dropped. So a kernel must not use what `work` wrote as indices. */
void parallel_for(int64_t count, double item_cost, ParallelWork *work, void *context);

/* The most threads that parallel_for would use here: 1 outside a run and inside parallel work. */
int parallel_width(void);

/* The threads that a run gets by default, within the affinity mask, the container's CPU quota and
 * OMP_NUM_THREADS. */
int parallel_default_threads(void);

#endif
