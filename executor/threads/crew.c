/* A crew is an OpenMP region that never ends, and that the thread which leads it is no part of.
 *
 * A region's barriers wait for every thread, spinning, which costs milliseconds whenever one has
 * lost its core. So a thread of our own opens the region, and the leader never meets a barrier. It
 * deals a job's chunks into one lane for each worker, so that the same thread tends to meet the
 * same memory again. Whoever is idle takes from the other lanes, the leader included, so the leader
 * waits only for chunks that have been started. A worker that is late, or that OpenMP never
 * supplied, holds nobody up. */
#include "executor/threads/crew.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdalign.h>
#include <stdatomic.h>
#include <string.h>
#include <unistd.h>

#include "executor/cpu.h"

enum { CACHE_LINE = 64, MOST_CREWS = 64, SPINS_BEFORE_YIELDING = 500 };

/* How long a worker stays awake for the next job. */
static const double STANDBY_SECONDS = 1e-3;

/* About what it would cost the leader to sleep and be woken, several times over. */
static const double LONGEST_SPIN_SECONDS = 300e-6;

/* The chunks in a lane. They are claimed with the job's width, since a worker that has been held up
 * may find that a narrower job has begun. */
typedef struct {
  alignas(uint64_t) uint16_t next;
  uint16_t end;
  uint32_t width;
} Chunks;

typedef struct {
  alignas(CACHE_LINE) _Atomic Chunks chunks;
  atomic_bool is_asleep;
  sem_t alarm;
  /* In the first of the lanes that one region serves. */
  Crew *crew;
  int region_size;
} Lane;

struct Crew {
  Job job; /* Stable from before a chunk is claimed until it is finished. */
  alignas(CACHE_LINE) atomic_int unfinished;
  atomic_int leader_cpu;         /* Where the latest job was dealt. */
  alignas(CACHE_LINE) int width; /* Of the run that has hired it, or 0. */
  int lane_count;                /* That are ready. */
  Lane lanes[MOST_THREADS];
};

static pthread_mutex_t hiring = PTHREAD_MUTEX_INITIALIZER;
static Crew crews[MOST_CREWS];
static int crew_count;

static void relax(void) {
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

/* May return early. */
static void sleep_unless(Lane *lane, bool (*is_needed)(void *), void *subject) {
  atomic_store(&lane->is_asleep, true);
  if (!is_needed(subject)) {
    sem_wait(&lane->alarm);
  }
  atomic_store(&lane->is_asleep, false);
}

static void wake(Lane *lane) {
  if (atomic_load(&lane->is_asleep) && atomic_exchange(&lane->is_asleep, false)) {
    sem_post(&lane->alarm);
  }
}

static bool has_chunk(void *lane) {
  Chunks chunks = atomic_load(&((Lane *)lane)->chunks);
  return chunks.next < chunks.end;
}

static bool is_finished(void *crew) {
  return atomic_load(&((Crew *)crew)->unfinished) == 0;
}

static int claim_chunk(Lane *lane, int worker) {
  Chunks chunks = atomic_load_explicit(&lane->chunks, memory_order_relaxed);
  while (chunks.next < chunks.end && worker < (int)chunks.width) {
    Chunks rest = {chunks.next + 1, chunks.end, chunks.width};
    if (atomic_compare_exchange_weak(&lane->chunks, &chunks, rest)) {
      return chunks.next;
    }
  }
  return -1;
}

static int64_t chunk_start(const Job *job, int chunk) {
  int64_t extra = job->count % job->chunk_count;
  return job->count / job->chunk_count * chunk + extra * chunk / job->chunk_count;
}

static void do_chunk(const Job *job, int chunk, int worker) {
  job->work(job->context, chunk_start(job, chunk), chunk_start(job, chunk + 1), worker);
}

void job_do_alone(const Job *job) {
  for (int chunk = 0; chunk < job->chunk_count; chunk++) {
    do_chunk(job, chunk, 0);
  }
}

/* Gives the number of chunks that it did. */
static int empty_lanes(Crew *crew, int worker) {
  Chunks own = atomic_load(&crew->lanes[worker].chunks);
  int done = 0;
  for (unsigned turn = 0; turn < own.width; turn++) {
    Lane *lane = &crew->lanes[(worker + turn) % own.width];
    for (int chunk = claim_chunk(lane, worker); chunk >= 0; chunk = claim_chunk(lane, worker)) {
      do_chunk(&crew->job, chunk, worker);
      done++;
    }
  }
  if (done > 0 && atomic_fetch_sub(&crew->unfinished, done) == done) {
    wake(&crew->lanes[0]);
  }
  return done;
}

/* Linux may wake a worker on the core that woke it. There it is of no use, and since it soon sleeps
 * again, nothing would ever move it. */
static void leave_cpu(int cpu) {
  cpu_set_t allowed;
  if (cpu < 0 || sched_getcpu() != cpu || sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
    return;
  }
  cpu_set_t others = allowed;
  CPU_CLR(cpu, &others);
  if (sched_setaffinity(0, sizeof others, &others) == 0) {
    sched_setaffinity(0, sizeof allowed, &allowed);
  }
}

/* Goes by the clock, since on a busy machine one yield can take milliseconds, and a thread that
 * stays runnable takes from its process's share of the cores. */
static void await_chunk(Crew *crew, Lane *lane) {
  for (int spins = 0; spins < SPINS_BEFORE_YIELDING && !has_chunk(lane); spins++) {
    relax();
  }
  double bedtime = clock_seconds() + STANDBY_SECONDS;
  while (!has_chunk(lane) && clock_seconds() < bedtime) {
    sched_yield();
  }
  while (!has_chunk(lane)) {
    sleep_unless(lane, has_chunk, lane);
    leave_cpu(atomic_load(&crew->leader_cpu));
  }
}

static void stand_by(Crew *crew, int worker) {
  cpu_enter();
  leave_cpu(atomic_load(&crew->leader_cpu));
  for (;;) {
    await_chunk(crew, &crew->lanes[worker]);
    empty_lanes(crew, worker);
  }
}

static void *pass_gate(void *gate) {
  pthread_mutex_lock(gate);
  pthread_mutex_unlock(gate);
  return NULL;
}

/* OpenMP ends the process if it cannot start a thread, so this tries first. Near a limit on threads
 * or on memory, it leaves half of the room to others. */
static int affordable_threads(int wanted) {
  pthread_mutex_t gate = PTHREAD_MUTEX_INITIALIZER;
  pthread_t threads[MOST_THREADS];
  int started = 0;
  pthread_mutex_lock(&gate);
  while (started < wanted && pthread_create(&threads[started], NULL, pass_gate, &gate) == 0) {
    started++;
  }
  pthread_mutex_unlock(&gate);
  for (int i = 0; i < started; i++) {
    pthread_join(threads[i], NULL);
  }
  return started == wanted ? wanted : started / 2;
}

/* This thread only holds the leader's place, which matters if OMP_PROC_BIND pins the others. */
static void *open_region(void *first_lane) {
  const Lane *lane = first_lane;
  Crew *crew = lane->crew;
  int first = (int)(lane - crew->lanes);
#pragma omp parallel num_threads(1 + affordable_threads(lane->region_size))
  {
    while (omp_get_thread_num() == 0) {
      pause();
    }
    stand_by(crew, first + omp_get_thread_num() - 1);
  }
  return NULL;
}

/* The new threads take no signals, which are the program's business. If they cannot start, their
 * lanes are emptied by the others. */
static void start_region(Crew *crew, int first, int size) {
  crew->lanes[first].crew = crew;
  crew->lanes[first].region_size = size;
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  pthread_t thread;
  if (pthread_create(&thread, NULL, open_region, &crew->lanes[first]) == 0) {
    pthread_detach(thread);
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void widen(Crew *crew, int width) {
  int first_worker = crew->lane_count > 0 ? crew->lane_count : 1;
  for (; crew->lane_count < width; crew->lane_count++) {
    sem_init(&crew->lanes[crew->lane_count].alarm, 0, 0);
  }
  if (first_worker < width) {
    start_region(crew, first_worker, width - first_worker);
  }
}

static void lock_hiring(void) {
  pthread_mutex_lock(&hiring);
}

static void unlock_hiring(void) {
  pthread_mutex_unlock(&hiring);
}

/* Threads do not survive a fork, so the child starts its own. */
static void forget_crews(void) {
  memset(crews, 0, (size_t)crew_count * sizeof *crews);
  crew_count = 0;
  unlock_hiring();
}

static void watch_for_forks(void) {
  pthread_atfork(lock_hiring, unlock_hiring, forget_crews);
}

/* The first run to ask gets all that it asks for, and others only while there are cores to spare.
 */
static Crew *find_idle_crew(int width) {
  Crew *idle = NULL;
  int busy_threads = 0;
  for (Crew *crew = crews; crew < crews + crew_count; crew++) {
    busy_threads += crew->width;
    idle = idle || crew->width > 0 ? idle : crew;
  }
  if (busy_threads > 0 && busy_threads + width > parallel_default_threads()) {
    return NULL;
  }
  return idle || crew_count == MOST_CREWS ? idle : &crews[crew_count++];
}

Crew *crew_hire(int width) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_forks);
  lock_hiring();
  Crew *crew = find_idle_crew(width);
  if (crew) {
    crew->width = width;
    widen(crew, width);
  }
  unlock_hiring();
  return crew;
}

void crew_dismiss(Crew *crew) {
  lock_hiring();
  crew->width = 0;
  unlock_hiring();
}

static void deal(Crew *crew, const Job *job) {
  int width = crew->width;
  crew->job = *job;
  atomic_store_explicit(&crew->leader_cpu, sched_getcpu(), memory_order_relaxed);
  atomic_store_explicit(&crew->unfinished, job->chunk_count, memory_order_relaxed);
  for (int lane = width - 1; lane >= 0; lane--) {
    Chunks chunks = {(lane * job->chunk_count + width - 1) / width,
                     ((lane + 1) * job->chunk_count + width - 1) / width, width};
    atomic_store(&crew->lanes[lane].chunks, chunks);
    if (chunks.next < chunks.end) {
      wake(&crew->lanes[lane]);
    }
  }
}

/* The leader never yields: on a busy machine that would give its core away for milliseconds. */
Help crew_lead(Crew *crew, const Job *job) {
  deal(crew, job);
  int done = empty_lanes(crew, 0);
  if (is_finished(crew)) {
    return (Help){done < job->chunk_count};
  }
  double start = clock_seconds();
  while (!is_finished(crew)) {
    if (clock_seconds() - start < LONGEST_SPIN_SECONDS) {
      relax();
    } else {
      sleep_unless(&crew->lanes[0], is_finished, crew);
    }
  }
  return (Help){true, clock_seconds() - start};
}
