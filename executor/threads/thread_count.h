/* How many cores a container grants. parallel.h declares the thread count that follows from it. */
#ifndef WHORL_EXECUTOR_THREADS_THREAD_COUNT_H
#define WHORL_EXECUTOR_THREADS_THREAD_COUNT_H

/* The tightest CPU quota, rounded up to whole cores, on the control groups that the file
 * `membership` lists and on those above them; LONG_MAX if there is none. `mount` is the folder
 * that holds the groups, of either version. */
long container_quota(const char *membership, const char *mount);

#endif
