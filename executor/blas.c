#include "executor/blas.h"

#include <assert.h>
#include <semaphore.h>
#include <sys/mman.h>

#include "executor/shared_library.h"
#include "functions/support/arithmetic.h"

enum { LIBRARY_MEGABYTES = 180, THREAD_MEGABYTES = 130, MOST_CALLERS = 64 };

static Blas routines;
static void *(*take_buffer)(int);
static void (*give_back_buffer)(void *);
static sem_t seats;

/* OpenBLAS maps a buffer for itself and one for each caller, and tries for ever if it cannot. */
static Status check_address_space(int callers) {
  size_t megabytes = LIBRARY_MEGABYTES + (size_t)THREAD_MEGABYTES * callers;
  void *room = mmap(NULL, megabytes << 20, PROT_READ | PROT_WRITE,
                    MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (room == MAP_FAILED) {
    return status_error(CODE_RESOURCE_EXHAUSTED,
                        "this op needs OpenBLAS, which needs %zu MB of address space", megabytes);
  }
  munmap(room, megabytes << 20);
  return STATUS_OK;
}

static int caller_count(void) {
  return (int)lesser(parallel_default_threads(), MOST_CALLERS);
}

static Status check_room(void) {
  return check_address_space(caller_count());
}

/* Has OpenBLAS map its buffers now that there is room, rather than after tensors have taken it. */
static void make_seats(void) {
  void *buffers[MOST_CALLERS];
  int count = caller_count();
  for (int i = 0; i < count; i++) {
    buffers[i] = take_buffer(0);
  }
  for (int i = 0; i < count; i++) {
    give_back_buffer(buffers[i]);
  }
  sem_init(&seats, 0, (unsigned)count);
}

static const Symbol symbols[] = {
    {"cblas_sgemm", &routines.sgemm},
    {"cblas_dgemm", &routines.dgemm},
    {"cblas_cgemm", &routines.cgemm},
    {"cblas_zgemm", &routines.zgemm},
    {"cblas_dtrsm", &routines.dtrsm},
    {"cblas_ztrsm", &routines.ztrsm},
    {"dgetrf_", &routines.dgetrf},
    {"zgetrf_", &routines.zgetrf},
    {"dpotrf_", &routines.dpotrf},
    {"zpotrf_", &routines.zpotrf},
    {"dgeqrf_", &routines.dgeqrf},
    {"dorgqr_", &routines.dorgqr},
    {"dgesdd_", &routines.dgesdd},
    {"dsyevd_", &routines.dsyevd},
    {"openblas_get_corename", &routines.core_name},
    {"zgeqrf_", &routines.zgeqrf},
    {"zungqr_", &routines.zungqr},
    {"zgesdd_", &routines.zgesdd},
    {"zheevd_", &routines.zheevd},
    {"dgtsv_", &routines.dgtsv},
    {"zgtsv_", &routines.zgtsv},
    {"dgelss_", &routines.dgelss},
    {"zgelss_", &routines.zgelss},
    {"blas_memory_alloc", &take_buffer},
    {"blas_memory_free", &give_back_buffer},
    {0},
};

static SharedLibrary library = {"OpenBLAS", WHORL_OPENBLAS_PATH, symbols, check_room, make_seats};

Status blas_load(void) {
  return shared_library_load(&library);
}

Status blas_prepare(int64_t size) {
  if (size > INT32_MAX) {
    return status_error(CODE_RESOURCE_EXHAUSTED, "a matrix cannot have 2^31 rows or columns");
  }
  return blas_load();
}

typedef struct {
  ParallelWork *work;
  void *context;
} Seated;

static void work_seated(void *context, int64_t begin, int64_t end, int worker) {
  const Seated *seated = context;
  while (sem_wait(&seats) != 0) {
  }
  seated->work(seated->context, begin, end, worker);
  sem_post(&seats);
}

void blas_parallel_for(int64_t count, double item_cost, ParallelWork *work, void *context) {
  assert(atomic_load(&library.is_loaded));
  parallel_for(count, item_cost, work_seated, &(Seated){work, context});
}

const Blas *blas(void) {
  assert(atomic_load(&library.is_loaded));
  return &routines;
}
