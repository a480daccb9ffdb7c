/* Finds OpenBLAS where the build did, or else wherever the loader does. It is never unloaded. */
#include "executor/blas.h"

#include <assert.h>
#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "functions/support/arithmetic.h"

enum { LIBRARY_MEGABYTES = 180, THREAD_MEGABYTES = 130, MOST_CALLERS = 64 };

static Blas routines;
static atomic_bool is_loaded;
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

static Status find_routines(void *library) {
  const struct {
    const char *name;
    void *slot;
  } wanted[] = {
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
      {"dgesvd_", &routines.dgesvd},
      {"dsyev_", &routines.dsyev},
      {"openblas_get_corename", &routines.core_name},
  };
  for (int i = 0; i < COUNT_OF(wanted); i++) {
    void *address = dlsym(library, wanted[i].name);
    if (!address) {
      return status_error(CODE_FAILED_PRECONDITION, "OpenBLAS lacks '%s'", wanted[i].name);
    }
    memcpy(wanted[i].slot, &address, sizeof address);
  }
  return STATUS_OK;
}

/* Has OpenBLAS map its buffers now that there is room, rather than after tensors have taken it. */
static void map_buffers(void *library, int count) {
  void *(*take)(int) = (void *(*)(int))dlsym(library, "blas_memory_alloc");
  void (*give_back)(void *) = (void (*)(void *))dlsym(library, "blas_memory_free");
  if (count > 0 && take && give_back) {
    void *buffer = take(0);
    map_buffers(library, count - 1);
    give_back(buffer);
  }
}

static Status open_library(void) {
  int callers = (int)lesser(parallel_default_threads(), MOST_CALLERS);
  TRY(check_address_space(callers));
  void *library = dlopen(WHORL_OPENBLAS_PATH, RTLD_LAZY);
  library = library ? library : dlopen("libopenblas.so.0", RTLD_LAZY);
  if (!library) {
    return status_error(CODE_FAILED_PRECONDITION, "this op needs OpenBLAS: %s", dlerror());
  }
  TRY(find_routines(library));
  map_buffers(library, callers);
  sem_init(&seats, 0, (unsigned)callers);
  atomic_store(&is_loaded, true);
  return STATUS_OK;
}

Status blas_load(void) {
  static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
  if (atomic_load(&is_loaded)) {
    return STATUS_OK;
  }
  pthread_mutex_lock(&lock);
  Status status = atomic_load(&is_loaded) ? STATUS_OK : open_library();
  pthread_mutex_unlock(&lock);
  return status;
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
  assert(atomic_load(&is_loaded));
  parallel_for(count, item_cost, work_seated, &(Seated){work, context});
}

const Blas *blas(void) {
  assert(atomic_load(&is_loaded));
  return &routines;
}
