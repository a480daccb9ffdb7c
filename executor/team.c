/* Shares work out among the threads of one OpenMP region.
 *
 * A region's barriers wait for every thread, which costs milliseconds each time one has lost its
 * core to another process. A run therefore opens one region and keeps it. Its leader cuts each job
 * into chunks and deals them into one lane for each thread, so that the same thread tends to meet
 * the same memory again. Whoever is idle takes from the other lanes, the leader included, so the
 * leader waits only for chunks that have been started. If even that stalls it, it works alone for a
 * while. */
#include "executor/team.h"

#include <omp.h>
#include <pthread.h>
#include <sched.h>
#include <stdalign.h>
#include <stdatomic.h>

#include "executor/cpu.h"
#include "lowering/cost.h"

enum {
  CACHE_LINE = 64,
  CHUNKS_PER_THREAD = 4,
  LEAST_CHUNK_COST = LEAST_PARALLEL_COST / 2,
  SPINS_BEFORE_YIELDING = 1000,
  SPINS_BEFORE_SLEEPING = 2500,
};

static const double STALL_SECONDS = 1e-3;
static const double ALONE_PER_STALL = 8; /* So stalls take about a tenth of the time at most. */

typedef struct {
  ParallelWork *work;
  void *context;
  int64_t count;
  int chunk_count;
  bool is_even; /* The chunks take about as long as each other. */
} Job;

typedef struct {
  alignas(CACHE_LINE) atomic_uint chunks; /* The next one in the low half, the end in the high. */
} Lane;

typedef struct Team {
  Job job; /* Stable from before a chunk is claimed until it is finished. */
  int width;
  double alone_until;
  alignas(CACHE_LINE) atomic_int unfinished;
  alignas(CACHE_LINE) atomic_int sleepers;
  atomic_bool is_dismissed;
  pthread_mutex_t lock;
  pthread_cond_t wake;
  Lane lanes[MOST_THREADS];
} Team;

static _Thread_local Leader *current __attribute__((tls_model("initial-exec")));

/* libgomp's threads do not survive a fork, and the child would wait for them for ever. */
static atomic_bool lost_threads;

static void note_fork(void) {
  atomic_store(&lost_threads, true);
}

static void watch_for_forks(void) {
  pthread_atfork(NULL, NULL, note_fork);
}

Leader *leader_enter(Leader *leader) {
  Leader *previous = current;
  current = leader;
  return previous;
}

int parallel_width(void) {
  return current ? current->width : 1;
}

static void relax(int spins) {
  if (spins >= SPINS_BEFORE_YIELDING) {
    sched_yield();
    return;
  }
#ifdef __x86_64__
  __builtin_ia32_pause();
#endif
}

static bool has_chunk(unsigned chunks) {
  return (chunks & 0xffff) < chunks >> 16;
}

static int claim_chunk(Lane *lane) {
  unsigned chunks = atomic_load_explicit(&lane->chunks, memory_order_relaxed);
  while (has_chunk(chunks)) {
    if (atomic_compare_exchange_weak(&lane->chunks, &chunks, chunks + 1)) {
      return (int)(chunks & 0xffff);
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

static void empty_lanes(Team *team, int worker) {
  int done = 0;
  for (int turn = 0; turn < team->width; turn++) {
    Lane *lane = &team->lanes[(worker + turn) % team->width];
    for (int chunk = claim_chunk(lane); chunk >= 0; chunk = claim_chunk(lane)) {
      do_chunk(&team->job, chunk, worker);
      done++;
    }
  }
  atomic_fetch_sub(&team->unfinished, done);
}

static bool is_called(Team *team, int worker) {
  return has_chunk(atomic_load(&team->lanes[worker].chunks)) || atomic_load(&team->is_dismissed);
}

static void sleep_until_woken(Team *team, int worker) {
  pthread_mutex_lock(&team->lock);
  atomic_fetch_add(&team->sleepers, 1);
  if (!is_called(team, worker)) {
    pthread_cond_wait(&team->wake, &team->lock);
  }
  atomic_fetch_sub(&team->sleepers, 1);
  pthread_mutex_unlock(&team->lock);
}

static void wake_sleepers(Team *team) {
  if (atomic_load(&team->sleepers) > 0) {
    pthread_mutex_lock(&team->lock);
    pthread_cond_broadcast(&team->wake);
    pthread_mutex_unlock(&team->lock);
  }
}

static void stand_by(Team *team, int worker) {
  CpuMode mode = cpu_enter();
  for (int spins = 0; !atomic_load(&team->is_dismissed); spins++) {
    if (is_called(team, worker)) {
      empty_lanes(team, worker);
      spins = 0;
    } else if (spins < SPINS_BEFORE_SLEEPING) {
      relax(spins);
    } else {
      sleep_until_woken(team, worker);
      spins = 0;
    }
  }
  cpu_leave(&mode);
}

static void deal(Team *team, const Job *job) {
  team->job = *job;
  atomic_store_explicit(&team->unfinished, job->chunk_count, memory_order_relaxed);
  for (int lane = team->width - 1; lane >= 0; lane--) {
    unsigned first = (unsigned)((lane * job->chunk_count + team->width - 1) / team->width);
    unsigned end = (unsigned)(((lane + 1) * job->chunk_count + team->width - 1) / team->width);
    atomic_store(&team->lanes[lane].chunks, end << 16 | first);
  }
  wake_sleepers(team);
}

static void work_alone(const Job *job) {
  for (int chunk = 0; chunk < job->chunk_count; chunk++) {
    do_chunk(job, chunk, 0);
  }
}

static void lead_job(Team *team, const Job *job) {
  double start = clock_seconds();
  if (job->is_even && start < team->alone_until) {
    work_alone(job);
    return;
  }
  deal(team, job);
  empty_lanes(team, 0);
  if (atomic_load(&team->unfinished) == 0) {
    return;
  }
  double idle = clock_seconds();
  for (int spins = 0; atomic_load(&team->unfinished) > 0; spins += spins < SPINS_BEFORE_YIELDING) {
    relax(spins);
  }
  double end = clock_seconds();
  if (job->is_even && end - idle > STALL_SECONDS + (idle - start)) {
    team->alone_until = end + ALONE_PER_STALL * (end - idle);
  }
}

void leader_assemble(Leader *leader, void (*lead)(void *), void *context) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, watch_for_forks);
  Team team = {
      .width = leader->width, .lock = PTHREAD_MUTEX_INITIALIZER, .wake = PTHREAD_COND_INITIALIZER};
  int threads = atomic_load(&lost_threads) ? 1 : leader->width;
  leader->team = &team;
  /* If fewer threads come, their lanes are emptied by those who did. */
#pragma omp parallel num_threads(threads)
  if (omp_get_thread_num() == 0) {
    lead(context);
    atomic_store(&team.is_dismissed, true);
    wake_sleepers(&team);
  } else {
    stand_by(&team, omp_get_thread_num());
  }
  leader->team = NULL;
  pthread_cond_destroy(&team.wake);
  pthread_mutex_destroy(&team.lock);
}

static void share_out(void *job) {
  Leader *leader = current;
  if (!leader->team) {
    leader->wants_team = true;
    leader_assemble(leader, share_out, job);
    return;
  }
  current = NULL; /* Work inside parallel work stays on its thread. */
  lead_job(leader->team, job);
  current = leader;
}

void parallel_for(int64_t count, double item_cost, ParallelWork *work, void *context) {
  double cost = (double)count * item_cost;
  int width = parallel_width();
  if (width == 1 || count < 2 || !(cost >= LEAST_PARALLEL_COST)) {
    if (count > 0) {
      work(context, 0, count, 0);
    }
    return;
  }
  int64_t chunks = (int64_t)CHUNKS_PER_THREAD * width;
  chunks = cost / LEAST_CHUNK_COST < (double)chunks ? (int64_t)(cost / LEAST_CHUNK_COST) : chunks;
  chunks = count < chunks ? count : chunks;
  chunks -= chunks > width ? chunks % width : 0;
  share_out(&(Job){work, context, count, (int)chunks, .is_even = true});
}

typedef struct {
  ParallelWork *work;
  void *context;
  int64_t count;
  atomic_llong next;
} Queue;

static void serve_queue(void *context, int64_t begin, int64_t end, int worker) {
  (void)begin;
  (void)end;
  Queue *queue = context;
  for (int64_t item; (item = atomic_fetch_add(&queue->next, 1)) < queue->count;) {
    queue->work(queue->context, item, item + 1, worker);
  }
}

void parallel_each(int64_t count, ParallelWork *work, void *context) {
  Queue queue = {work, context, count};
  int servers = count < parallel_width() ? (int)count : parallel_width();
  if (servers < 2) {
    serve_queue(&queue, 0, 1, 0);
  } else {
    share_out(&(Job){serve_queue, &queue, servers, servers});
  }
}
