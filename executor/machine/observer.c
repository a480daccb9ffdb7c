/* Pairs the marks that begin and end each node, and hands them to the trace and the profile. */
#include "executor/machine/observer.h"

#include "executor/cpu.h"
#include "executor/machine/profile.h"
#include "executor/machine/trace.h"
#include "executor/native/tier.h"

/* A node that has begun. */
typedef struct {
  const Machine *machine;
  const Node *node;
  const Register *iteration; /* For a loop, like the next. */
  const Instruction *repeat;
  ProfileEntry *entry; /* Or NULL. */
  double start;
} Visit;

/* What one thread sees. Each has its own, so that watching takes no locks. */
typedef struct {
  Arena arena;
  ARRAY_OF(Visit) visits;
} Watcher;

typedef struct Observer {
  Arena arena;
  double start;
  Trace *trace;      /* Or NULL. A traced run has only the first thread. */
  Profile *profiles; /* By worker, or NULL. */
  Watcher *watchers; /* By worker. */
} Observer;

Status observer_start(Run *run) {
  if (!run->options->trace && !run->options->profile) {
    return STATUS_OK;
  }
  TRY(HEAP_NEW(&run->observer, 1));
  Observer *observer = run->observer;
  TRY(ARENA_NEW(&observer->arena, &observer->watchers, run->program->threads));
  if (run->options->trace) {
    TRY(trace_create(&observer->arena, run->program, &observer->trace));
  }
  if (run->options->profile) {
    TRY(ARENA_NEW(&observer->arena, &observer->profiles, run->program->threads));
  }
  observer->start = clock_seconds();
  return STATUS_OK;
}

Status observer_finish(Run *run) {
  Observer *observer = run->observer;
  if (!observer) {
    return STATUS_OK;
  }
  if (observer->trace) {
    trace_print(run->options->trace, observer->trace);
  }
  if (observer->profiles) {
    profile_print(run->options->profile, &observer->arena, observer->profiles,
                  run->program->threads, clock_seconds() - observer->start);
  }
  for (int worker = 0; observer->watchers && worker < run->program->threads; worker++) {
    arena_free(&observer->watchers[worker].arena);
  }
  arena_free(&observer->arena);
  memory_free(observer);
  run->observer = NULL;
  TRY(run->options->trace ? buffer_status(run->options->trace) : STATUS_OK);
  return run->options->profile ? buffer_status(run->options->profile) : STATUS_OK;
}

static bool is_sharing_task(const Machine *machine) {
  return machine_is_item(machine) && machine->parent->frame->at->opcode == DO_TASKS;
}

/* Once a loop has run as native code, it always will. */
static void note_tier(const Visit *visit) {
  if (visit->repeat && !visit->entry->was_native) {
    const char *objection = native_tier_objection(visit->machine->run->program, visit->repeat);
    visit->entry->was_native = !objection;
    visit->entry->why_interpreted = objection ? objection : visit->entry->why_interpreted;
  }
}

static Status begin_visit(Observer *observer, const Machine *machine, const Instruction *mark) {
  Watcher *watcher = &observer->watchers[machine->worker];
  Visit visit = {machine, mark->detail, &machine->frame->registers[mark->b]};
  if (observer->profiles) {
    Profile *profile = &observer->profiles[machine->worker];
    TRY(profile_entry(&watcher->arena, profile, visit.node, &visit.entry));
    int64_t levels = machine->run->options->profile_levels;
    if (levels > 0 && visit.entry->runs == 0) {
      visit.entry->is_folded = machine_loop_depth(machine) >= levels;
    }
    visit.entry->was_task |= is_sharing_task(machine);
    visit.repeat = visit.node->op == OP_While ? mark + mark[1].jump : NULL;
    note_tier(&visit);
    visit.start = clock_seconds();
  }
  TRY(ARRAY_PUSH(&watcher->arena, &watcher->visits, visit));
  if (observer->trace && visit.node->op == OP_While) {
    trace_begin_loop(observer->trace, visit.node, &visit.iteration->i64);
  }
  return STATUS_OK;
}

static void end_visit(Observer *observer, Watcher *watcher, bool has_failed) {
  const Visit *visit = &watcher->visits.items[--watcher->visits.count];
  bool is_loop = visit->node->op == OP_While;
  if (visit->entry) {
    visit->entry->seconds += clock_seconds() - visit->start;
    visit->entry->runs++;
    note_tier(visit);
    visit->entry->iterations += is_loop ? visit->iteration->i64 : 0;
  }
  if (observer->trace && is_loop) {
    trace_end_loop(observer->trace, has_failed);
  }
}

Status observer_mark(const Machine *machine, const Instruction *mark) {
  Observer *observer = machine->run->observer;
  if (observer && mark->flag == MARK_BEGIN) {
    return begin_visit(observer, machine, mark);
  }
  if (observer && mark->flag == MARK_END) {
    end_visit(observer, &observer->watchers[machine->worker], false);
  } else if (observer && observer->trace) {
    trace_take_arm(observer->trace, mark->detail, mark->b);
  }
  return STATUS_OK;
}

void observer_abandon(const Machine *machine) {
  Observer *observer = machine->run->observer;
  Watcher *watcher = observer ? &observer->watchers[machine->worker] : NULL;
  while (watcher && watcher->visits.count > 0 &&
         watcher->visits.items[watcher->visits.count - 1].machine == machine) {
    end_visit(observer, watcher, true);
  }
}

void observer_note_sharing(const Machine *machine, int64_t items, const char *objection,
                           bool is_in_lanes) {
  Observer *observer = machine->run->observer;
  Watcher *watcher = observer ? &observer->watchers[machine->worker] : NULL;
  if (watcher && observer->profiles && watcher->visits.count >= 2) {
    /* The latest visit is to the _Map, and the one before it to its loop. */
    ProfileEntry *loop = watcher->visits.items[watcher->visits.count - 2].entry;
    loop->shared_iterations += items;
    loop->was_in_lanes |= is_in_lanes;
    loop->objection = objection ? objection : loop->objection;
  }
}
