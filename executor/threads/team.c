/* Cuts a run's parallel work into chunks, and decides whether to ask a crew for help. The chunks
 * are the same either way, and so are the results. */
#include "executor/threads/team.h"

#include <math.h>
#include <stdatomic.h>

#include "executor/cpu.h"
#include "lowering/cost.h"

enum { CHUNKS_PER_THREAD = 4, CLAIMS_PER_THREAD = 16, LEAST_CHUNK_COST = LEAST_PARALLEL_COST / 2 };

/* Where other processes compete for the cores, help does not come, or stalls in the middle of a
 * chunk. Short jobs then do without it for a while, and for longer each time that recurs at once.
 */
static const double LONGEST_SHORT_JOB = 5e6; /* Nanoseconds. The rest are seconds. */
static const double PATIENCE = 1e-3;
static const double SHORTEST_RETREAT = 2e-3;
static const double LONGEST_RETREAT = 0.2;
static const double RETREAT_PER_STALL = 4;
static const double PROBATION = 10e-3;

/* How asking for help has gone for this thread, in any run. */
typedef struct {
  double unhelped; /* The time of the jobs since help last came. */
  double helped;   /* The time of the jobs that went well, since the latest retreat. */
  double retreat;
  double alone_until;
} Experience;

static _Thread_local Leader *current __attribute__((tls_model("initial-exec")));
static _Thread_local Experience experience;

Leader *leader_enter(Leader *leader) {
  Leader *previous = current;
  current = leader;
  return previous;
}

void leader_finish(Leader *leader) {
  if (leader->crew) {
    crew_dismiss(leader->crew);
    leader->crew = NULL;
  }
}

int parallel_width(void) {
  return current ? current->width : 1;
}

static void retreat(double now, double stall) {
  double length = experience.helped < PROBATION ? 2 * experience.retreat : 0;
  length = fmin(fmax(length, SHORTEST_RETREAT), LONGEST_RETREAT);
  experience =
      (Experience){.retreat = length, .alone_until = now + fmax(length, RETREAT_PER_STALL * stall)};
}

static void lead_short_job(Crew *crew, const Job *job) {
  double start = clock_seconds();
  if (start < experience.alone_until) {
    job_do_alone(job);
    return;
  }
  Help help = crew_lead(crew, job);
  double end = clock_seconds();
  double working = end - start - help.awaited;
  experience.unhelped = help.has_come ? 0 : experience.unhelped + working;
  if (experience.unhelped > PATIENCE || help.awaited > PATIENCE + working) {
    retreat(end, help.awaited);
  } else if (help.has_come) {
    experience.helped += fmin(working, PATIENCE); /* The leader too may have lost its core. */
  }
}

static void share_out(const Job *job, bool is_short) {
  Leader *leader = leader_enter(NULL); /* Work inside parallel work stays on its thread. */
  leader->crew = leader->crew ? leader->crew : crew_hire(leader->width);
  if (!leader->crew) {
    job_do_alone(job);
  } else if (is_short) {
    lead_short_job(leader->crew, job);
  } else {
    crew_lead(leader->crew, job);
  }
  leader_enter(leader);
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
  share_out(&(Job){work, context, count, (int)chunks}, cost < LONGEST_SHORT_JOB);
}

typedef struct {
  ParallelWork *work;
  void *context;
  int64_t count;
  int servers;
  atomic_llong next;
} Queue;

/* Claims shrink as the queue empties: few of them are contended, and the last ones even things out.
 */
static void serve_queue(void *context, int64_t begin, int64_t end, int worker) {
  (void)begin;
  (void)end;
  Queue *queue = context;
  long long first = atomic_load(&queue->next);
  while (first < queue->count) {
    int64_t last = first + (queue->count - first) / (CLAIMS_PER_THREAD * queue->servers) + 1;
    if (atomic_compare_exchange_weak(&queue->next, &first, last)) {
      queue->work(queue->context, first, last, worker);
      first = atomic_load(&queue->next);
    }
  }
}

void parallel_each(int64_t count, ParallelWork *work, void *context) {
  int servers = count < parallel_width() ? (int)count : parallel_width();
  if (servers > 1) {
    Queue queue = {work, context, count, servers};
    share_out(&(Job){serve_queue, &queue, servers, servers}, false);
  } else if (count > 0) {
    work(context, 0, count, 0);
  }
}
