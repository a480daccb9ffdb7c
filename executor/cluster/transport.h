/* What the library asks of the module in mpi/. The module calls nothing of the library's. */
#ifndef WHORL_EXECUTOR_CLUSTER_TRANSPORT_H
#define WHORL_EXECUTOR_CLUSTER_TRANSPORT_H

#include "functions/support/dtype.h"

typedef struct Link Link;

typedef enum { MERGE_ADD, MERGE_MIN, MERGE_MAX, MERGE_MULTIPLY } Merge;

/* Where a process stands. */
typedef struct {
  int rank;
  int size;
  int local_rank; /* These two count the processes on its machine. */
  int local_size;
  int cpu_sharers; /* Those of them that may run on one of its CPUs, itself included. */
} Place;

/* Each function but `close` gives NULL, or else why it failed. All work in place. */
typedef struct {
  /* `communicator` points to an MPI_Comm, or is NULL for all processes. */
  const char *(*open)(const void *communicator, Link **out_link, Place *out_place);
  void (*close)(Link *link, bool aborts);
  /* Starts to fill `records`, which has `size` bytes for each process, from their own. */
  const char *(*begin_roll_call)(Link *link, void *records, int size);
  const char *(*test_roll_call)(Link *link, bool *out_is_done);
  const char *(*reduce)(Link *link, void *elements, int count, DType dtype, Merge merge);
  const char *(*broadcast)(Link *link, void *bytes, int size, int root);
} Transport;

/* The module's one export. Its number changes whenever this file does. */
const Transport *whorl_transport_1(void);

#endif
