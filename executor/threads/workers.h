/* What must be seen to before OpenMP is asked for threads. */
#ifndef WHORL_EXECUTOR_THREADS_WORKERS_H
#define WHORL_EXECUTOR_THREADS_WORKERS_H

/* The size, from 1 to `width`, of a parallel region that this thread may now open. It is 1 inside
 * the host's own region, and while the regions of other threads have the cores. A size above 1 must
 * be given back to workers_release. */
int workers_claim(int width);
void workers_release(int size);

#endif
