/* Cuts parallel work into chunks, and has OpenMP share them out. The chunks are the same however
 * many threads come, and so are the results.
 *
 * A region ends only when all its threads have arrived, which takes milliseconds if one has lost
 * its core to another process. So each thread that opens regions keeps a balance of the time that
 * they have saved and cost it, and retreats to working alone for a while when that turns negative.
 */
#include "executor/threads/team.h"

#include <math.h>
#include <omp.h>
#include <stdbool.h>

#include "executor/cpu.h"
#include "executor/threads/workers.h"
#include "functions/support/arithmetic.h"
#include "functions/support/host/deadline.h"
#include "lowering/cost.h"

enum {
  CHUNKS_PER_THREAD = 4,
  UNEVEN_CHUNKS_PER_THREAD = 32,
  LEAST_CHUNK_COST = LEAST_PARALLEL_COST / 2,
  LONGEST_STATIC_JOB = 2000000, /* In nanoseconds, as costs are. */
  LONGEST_SHORT_JOB = 20000000,
  MOST_CHUNKS = 1 << 20,
  LONGEST_BRIEF_JOB = 400000,
  LATENCIES_PER_JOB = 25, /* What a job must be worth, for its data to travel between cores. */
  MOST_FOLLOWERS = 12,
  LATENCY_TRIALS = 4,
};

/* In seconds. */
static const double MOST_DEBT = 1e-3;
static const double MOST_CREDIT = 10e-3;
static const double SHORTEST_RETREAT = 2e-3;
static const double LONGEST_RETREAT = 0.2;
static const double RETREAT_PER_DEBT = 4;
static const double LATENCY_LIFETIME = 0.05;

typedef struct {
  ParallelWork *work;
  void *context;
  int64_t count;
  int chunk_count;
  double cost; /* Or 0 if it is unknown, and the chunks may be uneven. */
  const Deadline *deadline;
} Job;

typedef struct {
  int width;
  double balance;
  double retreat; /* The length of the latest, until regions have paid again. */
  double alone_until;
  double latency; /* Of an empty region, in nanoseconds. */
  double latency_expiry;
  int followers; /* The brief jobs that may yet be shared, after one that was not brief. */
} Team;

static _Thread_local Team team __attribute__((tls_model("initial-exec"))) = {1};

int team_set_width(int width) {
  int previous = team.width;
  team.width = width;
  return previous;
}

int parallel_width(void) {
  return team.width;
}

static int64_t chunk_start(const Job *job, int chunk) {
  int64_t extra = job->count % job->chunk_count;
  return job->count / job->chunk_count * chunk + extra * chunk / job->chunk_count;
}

static void do_chunk(const Job *job, int chunk, int worker) {
  if (job->cost < LONGEST_CHUNK || !deadline_has_passed(job->deadline)) {
    job->work(job->context, chunk_start(job, chunk), chunk_start(job, chunk + 1), worker);
  }
}

/* Gives the number of chunks that this thread of a region did. In a short job each thread takes the
 * same part as last time, which its cache still holds. */
static int do_share(const Job *job, int first) {
  int worker = omp_get_thread_num();
  int done = 0;
  if (job->cost > 0 && job->cost < LONGEST_STATIC_JOB) {
#pragma omp for schedule(static) nowait
    for (int chunk = first; chunk < job->chunk_count; chunk++) {
      do_chunk(job, chunk, worker);
      done++;
    }
    return done;
  }
#pragma omp for schedule(monotonic : dynamic) nowait
  for (int chunk = first; chunk < job->chunk_count; chunk++) {
    do_chunk(job, chunk, worker);
    done++;
  }
  return done;
}

static void record_gain(double gain, double now) {
  team.balance += gain;
  if (team.balance > MOST_CREDIT) {
    team.balance = MOST_CREDIT;
    team.retreat = 0;
  } else if (team.balance < -MOST_DEBT) {
    team.retreat = fmin(fmax(2 * team.retreat, SHORTEST_RETREAT), LONGEST_RETREAT);
    team.alone_until = now + fmax(team.retreat, -team.balance * RETREAT_PER_DEBT);
    team.balance = 0;
  }
}

static bool is_in_retreat(void) {
  if (team.alone_until > 0 && clock_seconds() > team.alone_until) {
    team.alone_until = 0;
  }
  return team.alone_until > 0;
}

static void open_region(Job job, int first, int size) {
  double start = clock_seconds();
  int done = 0;
  double idle_since = 0;
#pragma omp parallel num_threads(size) firstprivate(job)
  if (omp_get_thread_num() == 0) {
    done = do_share(&job, first);
    idle_since = clock_seconds();
  } else {
    CpuMode mode = cpu_enter();
    const Deadline *outer_deadline = deadline_enter(job.deadline);
    do_share(&job, first);
    deadline_enter(outer_deadline);
    cpu_leave(&mode);
  }
  double end = clock_seconds();
  int delegated = job.chunk_count - first - done;
  double saved = (idle_since - start) * delegated / (done > 0 ? done : 1);
  bool may_be_uneven = job.cost == 0 && delegated > 0;
  record_gain(may_be_uneven ? saved : saved - (end - idle_since), end);
}

static void do_nothing(void *context, int64_t begin, int64_t end, int worker) {
  (void)context, (void)begin, (void)end, (void)worker;
}

/* It differs tenfold between cores that share a cache and cores that do not, and threads move. */
static void measure_latency(int width) {
  int size = workers_claim(width);
  team.latency = LONGEST_BRIEF_JOB;
  for (int trial = 0; size > 1 && trial < LATENCY_TRIALS && !is_in_retreat(); trial++) {
    double start = clock_seconds();
    open_region((Job){do_nothing, NULL, size, size, 1}, 0, size);
    team.latency = fmin(team.latency, 1e9 * (clock_seconds() - start));
  }
  if (size > 1) {
    workers_release(size);
  }
  team.latency_expiry = clock_seconds() + LATENCY_LIFETIME;
}

/* A brief job does not repay moving its data to other cores. But between longer jobs its data is
 * there already, and it is doing it alone that would move it. */
static bool is_worth_sharing(const Job *job, int width) {
  bool is_brief = job->cost > 0 && job->cost < LONGEST_BRIEF_JOB;
  if (is_brief && clock_seconds() > team.latency_expiry) {
    measure_latency(width);
  }
  if (!is_brief || job->cost > LATENCIES_PER_JOB * team.latency) {
    team.followers = MOST_FOLLOWERS;
    return true;
  }
  team.followers -= team.followers > 0;
  return team.followers > 0 && job->cost > 3 * team.latency;
}

static void share_out(Job job) {
  int width = team_set_width(1); /* Work inside parallel work stays on its thread. */
  int chunk = 0;
  job.deadline = deadline_current();
  while (chunk < job.chunk_count && job.cost < LONGEST_SHORT_JOB && is_in_retreat()) {
    do_chunk(&job, chunk++, 0);
  }
  int size = width > 1 && job.chunk_count - chunk > 1 && is_worth_sharing(&job, width)
                 ? workers_claim(width)
                 : 1;
  if (size > 1) {
    open_region(job, chunk, size);
    workers_release(size);
  }
  while (size == 1 && chunk < job.chunk_count) {
    do_chunk(&job, chunk++, 0);
  }
  team_set_width(width);
}

void parallel_for(int64_t count, double item_cost, ParallelWork *work, void *context) {
  double cost = (double)count * item_cost;
  int width = team.width;
  if (count > 1 && cost >= (width > 1 ? LEAST_PARALLEL_COST : LONGEST_CHUNK)) {
    double most = fmax(CHUNKS_PER_THREAD * width, fmin(cost / LONGEST_CHUNK, MOST_CHUNKS));
    int64_t chunks = lesser(count, (int64_t)fmin(cost / LEAST_CHUNK_COST, most));
    chunks -= chunks > width ? chunks % width : 0;
    share_out((Job){work, context, count, (int)chunks, cost});
  } else if (count > 0) {
    work(context, 0, count, 0);
  }
}

void parallel_each(int64_t count, ParallelWork *work, void *context) {
  if (team.width > 1 && count > 1) {
    int64_t chunks = lesser(count, (int64_t)UNEVEN_CHUNKS_PER_THREAD * team.width);
    share_out((Job){work, context, count, (int)chunks});
  } else if (count > 0) {
    work(context, 0, count, 0);
  }
}
