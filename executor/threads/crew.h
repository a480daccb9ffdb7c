/* Threads that stand by to help any run. They belong to the process, and last as long. */
#ifndef WHORL_EXECUTOR_THREADS_CREW_H
#define WHORL_EXECUTOR_THREADS_CREW_H

#include <stdbool.h>

#include "executor/threads/parallel.h"

typedef struct Crew Crew;

/* Items [0, count), cut into chunks. */
typedef struct {
  ParallelWork *work;
  void *context;
  int64_t count;
  int chunk_count; /* Below 65536. */
} Job;

/* A crew that only the caller may lead until it is dismissed, with seats for workers 1 to
 * `width` - 1. NULL if other runs have taken the cores. */
Crew *crew_hire(int width);
void crew_dismiss(Crew *crew);

typedef struct {
  bool has_come;  /* Some other thread did a chunk. */
  double awaited; /* The seconds for which the leader then had nothing to do. */
} Help;

/* Does a job as worker 0, with whatever help comes. */
Help crew_lead(Crew *crew, const Job *job);

/* Does the same chunks on this thread. */
void job_do_alone(const Job *job);

#endif
