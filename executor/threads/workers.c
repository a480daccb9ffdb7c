/* OpenMP keeps idle workers for each thread that has opened a region. It ends the process if it
 * cannot start one, waits for ever for those that a fork has left behind, and crashes if it is
 * unloaded while they live. This file keeps all three from happening. */
#include "executor/threads/workers.h"

#include <ctype.h>
#include <dlfcn.h>
#include <omp.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

#include "executor/threads/parallel.h"

enum { LEAST_STACK_BYTES = 128 << 10, SPARE_THREADS = 2 };

static atomic_int busy_threads;
static _Thread_local int latest_size =
    1; /* OpenMP lets go of the workers that a region leaves out. */
static _Thread_local int largest_size = MOST_THREADS;

/* The size that the environment asks OpenMP to give its stacks, or 0. */
static size_t requested_stack_bytes(void) {
  static const char units[] = "bkmg";
  const char *text = getenv("OMP_STACKSIZE");
  text = text ? text : getenv("GOMP_STACKSIZE");
  if (!text) {
    return 0;
  }
  char *rest;
  size_t count = strtoul(text, &rest, 10);
  rest += strspn(rest, " \t");
  const char *unit = strchr(units, *rest ? tolower((unsigned char)*rest) : 'k');
  return unit ? count << 10 * (unit - units) : 0;
}

static void *pass_gate(void *gate) {
  pthread_mutex_lock(gate);
  pthread_mutex_unlock(gate);
  return NULL;
}

static int try_threads(const pthread_attr_t *attributes, int count) {
  pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  pthread_t threads[MOST_THREADS + SPARE_THREADS];
  int started = 0;
  pthread_mutex_lock(&gate);
  while (started < count && pthread_create(&threads[started], attributes, pass_gate, &gate) == 0) {
    started++;
  }
  pthread_mutex_unlock(&gate);
  for (int i = 0; i < started; i++) {
    pthread_join(threads[i], NULL);
  }
  return started;
}

/* How many more workers can start, with stacks on which a kernel fits. Near a limit on threads or
 * on memory, half of the room is left to others. */
static int affordable_workers(int wanted) {
  pthread_attr_t attributes;
  if (pthread_attr_init(&attributes) != 0) {
    return 0;
  }
  size_t stack_bytes = 0;
  pthread_attr_setstacksize(&attributes, requested_stack_bytes()); /* Refuses 0. */
  pthread_attr_getstacksize(&attributes, &stack_bytes);
  int tried = wanted + SPARE_THREADS;
  int started = stack_bytes < LEAST_STACK_BYTES ? 0 : try_threads(&attributes, tried);
  pthread_attr_destroy(&attributes);
  return started == tried ? wanted : started / 2;
}

/* The host may unload the plug-in that holds Whorl, and OpenMP would go with it. */
static void keep_openmp_loaded(void) {
  Dl_info library;
  if (dladdr((void *)omp_get_level, &library)) {
    dlopen(library.dli_fname, RTLD_LAZY | RTLD_NOLOAD | RTLD_NODELETE);
  }
}

/* The new workers take no signals, which are the host's business. Gives the size reached. */
static int grow(int size) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  int reached = latest_size + affordable_workers(size - latest_size);
  largest_size = reached < size ? reached : largest_size;
  keep_openmp_loaded();
#pragma omp parallel num_threads(reached)
  {
#pragma omp barrier /* An empty region would be compiled away. */
  } pthread_sigmask(SIG_SETMASK, &previous, NULL);
  return reached;
}

static void dismiss_workers(void) {
  omp_pause_resource_all(omp_pause_soft);
  latest_size = 1;
}

static void forget_other_threads(void) {
  atomic_store(&busy_threads, 0);
}

/* At load time, since the workers that a child would wait for may stem from the host's regions. */
__attribute__((constructor)) static void watch_for_forks(void) {
  pthread_atfork(dismiss_workers, NULL, forget_other_threads);
}

int workers_claim(int width) {
  if (omp_get_level() > 0) {
    return 1;
  }
  int size = width < largest_size ? width : largest_size;
  size = size > latest_size ? grow(size) : size;
  if (size == 1) {
    return 1;
  }
  latest_size = size;
  int others = atomic_fetch_add(&busy_threads, size);
  if (others > 0 && others + size > parallel_default_threads()) {
    workers_release(size);
    return 1;
  }
  return size;
}

void workers_release(int size) {
  atomic_fetch_sub(&busy_threads, size);
}
