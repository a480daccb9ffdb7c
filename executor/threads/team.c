/* Cuts parallel work into chunks, and has OpenMP share them out. The chunks are the same however
 * many threads come, and so are the results. */
#include "executor/threads/team.h"

#include <math.h>
#include <omp.h>
#include <stdbool.h>

#include "executor/cpu.h"
#include "executor/threads/payoff.h"
#include "executor/threads/workers.h"
#include "functions/support/arithmetic.h"
#include "functions/support/host/deadline.h"

enum {
  CHUNKS_PER_THREAD = 4,
  UNEVEN_CHUNKS_PER_THREAD = 32,
  LEAST_CHUNK_COST = 2000,
  /* In nanoseconds, as costs are. */
  LONGEST_BRIEF_JOB = 60000,
  LONGEST_STATIC_JOB = 2000000,
  LONGEST_SHORT_JOB = 20000000,
  MOST_CHUNKS = 1 << 20,
  MOST_FOLLOWERS = 12,
};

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
  Retreat retreat;
  Experiment experiment;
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

static bool is_in_retreat(void) {
  if (team.retreat.end > 0 && clock_seconds() > team.retreat.end) {
    team.retreat.end = 0;
  }
  return team.retreat.end > 0;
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
  retreat_note_region(&team.retreat, may_be_uneven ? saved : saved - (end - idle_since), end);
}

/* Between longer jobs, the data of a brief one is with the other threads already. */
static bool is_worth_sharing(const Job *job) {
  if (job->cost == 0 || job->cost >= LONGEST_BRIEF_JOB) {
    team.followers = MOST_FOLLOWERS;
    return true;
  }
  team.followers -= team.followers > 0;
  return team.followers > 0 || experiment_shares(&team.experiment, job->cost, clock_seconds());
}

static void share_out(Job job) {
  int width = team_set_width(1); /* Work inside parallel work stays on its thread. */
  int chunk = 0;
  job.deadline = deadline_current();
  while (chunk < job.chunk_count && job.cost < LONGEST_SHORT_JOB && is_in_retreat()) {
    do_chunk(&job, chunk++, 0);
  }
  int size =
      width > 1 && job.chunk_count - chunk > 1 && is_worth_sharing(&job) ? workers_claim(width) : 1;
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
  if (count > 1 && cost >= (width > 1 ? 2 * LEAST_CHUNK_COST : LONGEST_CHUNK)) {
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
