/* The transport over MPI. It is built as a module of its own, so that nothing else links MPI. */
#include "executor/cluster/transport.h"

#include <mpi.h>
#include <sched.h>
#include <stdlib.h>

struct Link {
  MPI_Comm communicator;
  MPI_Request roll_call;
  bool started_mpi;
};

static const char *failure(int code) {
  static _Thread_local char text[MPI_MAX_ERROR_STRING];
  int length;
  if (code == MPI_SUCCESS) {
    return NULL;
  }
  MPI_Error_string(code, text, &length);
  return text;
}

static int find_place(MPI_Comm all, Place *place) {
  MPI_Comm machine;
  MPI_Comm_rank(all, &place->rank);
  MPI_Comm_size(all, &place->size);
  int code = MPI_Comm_split_type(all, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &machine);
  if (code != MPI_SUCCESS) {
    return code;
  }
  MPI_Comm_rank(machine, &place->local_rank);
  MPI_Comm_size(machine, &place->local_size);
  cpu_set_t own = {0};
  sched_getaffinity(0, sizeof own, &own);
  place->cpu_sharers = 1;
  for (int rank = 0; rank < place->local_size && code == MPI_SUCCESS; rank++) {
    cpu_set_t common = own;
    code = MPI_Bcast(&common, sizeof common, MPI_BYTE, rank, machine);
    CPU_AND(&common, &common, &own);
    place->cpu_sharers += rank != place->local_rank && CPU_COUNT(&common) > 0;
  }
  MPI_Comm_free(&machine);
  return code;
}

static int connect_link(Link *link, const MPI_Comm *given, Place *place) {
  int level;
  int code =
      link->started_mpi ? MPI_Init_thread(NULL, NULL, MPI_THREAD_SERIALIZED, &level) : MPI_SUCCESS;
  code = code ? code : MPI_Comm_dup(given ? *given : MPI_COMM_WORLD, &link->communicator);
  code = code ? code : MPI_Comm_set_errhandler(link->communicator, MPI_ERRORS_RETURN);
  return code ? code : find_place(link->communicator, place);
}

static const char *open_link(const void *communicator, Link **out_link, Place *out_place) {
  const MPI_Comm *given = communicator;
  int has_started;
  int has_ended;
  MPI_Initialized(&has_started);
  MPI_Finalized(&has_ended);
  if (has_ended) {
    return "it has been finalised, and cannot start again";
  }
  if (given && (!has_started || *given == MPI_COMM_NULL)) {
    return "the communicator is null, or MPI_Init has not been called";
  }
  Link *link = calloc(1, sizeof *link);
  if (!link) {
    return "out of memory";
  }
  link->started_mpi = !has_started;
  int code = connect_link(link, given, out_place);
  if (code != MPI_SUCCESS) {
    free(link);
    return failure(code);
  }
  *out_link = link;
  return NULL;
}

static void close_link(Link *link, bool aborts) {
  if (aborts) {
    MPI_Abort(link->communicator, EXIT_FAILURE);
  }
  MPI_Comm_free(&link->communicator);
  if (link->started_mpi) {
    MPI_Finalize();
  }
  free(link);
}

static const char *begin_roll_call(Link *link, void *records, int size) {
  /* NOLINTNEXTLINE(clang-analyzer-optin.mpi.MPI-Checker): test_roll_call completes it */
  return failure(MPI_Iallgather(MPI_IN_PLACE, 0, MPI_BYTE, records, size, MPI_BYTE,
                                link->communicator, &link->roll_call));
}

static const char *test_roll_call(Link *link, bool *out_is_done) {
  int is_done = 0;
  int code = MPI_Test(&link->roll_call, &is_done, MPI_STATUS_IGNORE);
  *out_is_done = is_done;
  return failure(code);
}

static const char *reduce(Link *link, void *elements, int count, DType dtype, Merge merge) {
  const MPI_Datatype types[DTYPE_COUNT] = {
      [DTYPE_FLOAT32] = MPI_FLOAT,  [DTYPE_FLOAT64] = MPI_DOUBLE,  [DTYPE_INT8] = MPI_INT8_T,
      [DTYPE_INT16] = MPI_INT16_T,  [DTYPE_INT32] = MPI_INT32_T,   [DTYPE_INT64] = MPI_INT64_T,
      [DTYPE_UINT8] = MPI_UINT8_T,  [DTYPE_UINT16] = MPI_UINT16_T, [DTYPE_UINT32] = MPI_UINT32_T,
      [DTYPE_UINT64] = MPI_UINT64_T};
  const MPI_Op merges[] = {MPI_SUM, MPI_MIN, MPI_MAX, MPI_PROD};
  return failure(MPI_Allreduce(MPI_IN_PLACE, elements, count, types[dtype], merges[merge],
                               link->communicator));
}

static const char *broadcast(Link *link, void *bytes, int size, int root) {
  return failure(MPI_Bcast(bytes, size, MPI_BYTE, root, link->communicator));
}

__attribute__((visibility("default"))) const Transport *whorl_transport_1(void) {
  static const Transport transport = {open_link,      close_link, begin_roll_call,
                                      test_roll_call, reduce,     broadcast};
  return &transport;
}
