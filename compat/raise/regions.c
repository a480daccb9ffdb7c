/* Orders the vertices under one guard, so that those of a branch stand together.
 *
 * The vertices under the arms of a fork, and the choices on it, form a group as far as they are
 * connected; any other vertex is a group by itself. A group runs as one region once all that it
 * needs from outside is done. Where a path leaves a group and returns, as from a tf.cond to its
 * gradient, that never happens, and the group runs in as many parts as it takes.
 *
 * As in order.c, what writes a variable waits while anything else can run. */
#include <stdlib.h>

#include "compat/raise/raise.h"
#include "functions/support/containers/heap.h"
#include "functions/support/containers/union_find.h"

typedef struct Task Task;

typedef struct {
  Task *user;
  bool is_inside; /* Both may be in one region. */
} Use;

struct Task {
  SetLink group;
  Vertex *vertex;
  Fork *fork;
  ARRAY_OF(Use) uses;
  int waiting;
  int needs_seen; /* Those before this position are done. */
  bool is_done;
  /* For the root of a group. */
  int waiting_outside;
  int last_position;
  bool is_late;
  ARRAY_OF(Task *) ready;
};

typedef struct {
  Raiser *raiser;
  Arena scratch;
  const Guard *guard;
  Task *tasks;
  int count;
  Queue queue;
  RegionArray regions;
} Schedule;

static Task *task_of(const Schedule *schedule, const Vertex *vertex) {
  int position = vertex ? vertex->position : 0;
  bool is_listed = position < schedule->count && schedule->tasks[position].vertex == vertex;
  return is_listed ? &schedule->tasks[position] : NULL;
}

/* Beyond its edges, a vertex needs the pivots of the fork that guards it and of its own. */
static int need_count(const Vertex *vertex) {
  return vertex_need_count(vertex) + 2;
}

static Task *needed_task(const Schedule *schedule, const Vertex *vertex, int position) {
  int extra = position - vertex_need_count(vertex);
  if (extra < 0) {
    return task_of(schedule, vertex_need(vertex, position));
  }
  const Fork *fork = extra == 0 ? vertex->guard->fork : vertex->fork;
  return fork ? task_of(schedule, fork->pivot) : NULL;
}

/* UNKNOWN for what lies in no arm. */
static int arm_of(const Schedule *schedule, const Task *task) {
  const Guard *step = guard_ancestor(task->vertex->guard, schedule->guard->depth + 1);
  return step == schedule->guard ? UNKNOWN : step->arm;
}

static Status link_needs(Schedule *schedule, Task *task) {
  const Vertex *vertex = task->vertex;
  int arm = arm_of(schedule, task);
  for (int position = 0; position < need_count(vertex); position++) {
    Task *need = needed_task(schedule, vertex, position);
    if (need) {
      /* Input k of a choice is used in arm k. */
      bool is_inside = task->fork && need->fork == task->fork &&
                       arm_of(schedule, need) == (arm == UNKNOWN ? position : arm);
      TRY(ARRAY_PUSH(&schedule->scratch, &need->uses, (Use){task, is_inside}));
      task->waiting++;
      if (is_inside) {
        set_unite(need, task);
      }
    }
  }
  Task *first_arm = task->fork ? task_of(schedule, vertex->first_arm) : NULL;
  if (first_arm && first_arm->fork == task->fork) {
    set_unite(first_arm, task);
  }
  return STATUS_OK;
}

static Status create_tasks(Schedule *schedule, VertexArray vertices) {
  TRY(ARENA_NEW(&schedule->scratch, &schedule->tasks, vertices.count));
  for (int position = 0; position < vertices.count; position++) {
    Task *task = &schedule->tasks[position];
    Vertex *vertex = vertices.items[position];
    Guard *step = guard_ancestor(vertex->guard, schedule->guard->depth + 1);
    *task = (Task){.vertex = vertex, .fork = step == schedule->guard ? vertex->fork : step->fork};
    vertex->position = schedule->count++;
    TRY(link_needs(schedule, task));
  }
  for (int position = 0; position < vertices.count; position++) {
    Task *task = &schedule->tasks[position];
    Task *group = set_find(task);
    group->last_position = position;
    group->is_late |=
        vertex_is_sink(task->vertex) || vertex_effects(task->vertex) & WRITES_VARIABLE;
    for (int use = 0; use < task->uses.count; use++) {
      Task *users = set_find(task->uses.items[use].user);
      users->waiting_outside += !task->uses.items[use].is_inside;
    }
    TRY(task->waiting == 0 ? ARRAY_PUSH(&schedule->scratch, &group->ready, task) : STATUS_OK);
  }
  return STATUS_OK;
}

static Status offer_group(Schedule *schedule, Task *group) {
  if (group->waiting_outside > 0 || group->is_late) {
    return STATUS_OK;
  }
  return queue_push(&schedule->scratch, &schedule->queue, group->last_position, group);
}

static Status release_uses(Schedule *schedule, const Task *task, bool inside) {
  for (int position = 0; position < task->uses.count; position++) {
    Use use = task->uses.items[position];
    if (use.is_inside != inside) {
      continue;
    }
    Task *group = set_find(use.user);
    if (--use.user->waiting == 0) {
      TRY(ARRAY_PUSH(&schedule->scratch, &group->ready, use.user));
    }
    if (!inside) {
      group->waiting_outside--;
      TRY(offer_group(schedule, group));
    }
  }
  return STATUS_OK;
}

static int compare_positions(const void *left, const void *right) {
  return (*(Vertex *const *)left)->position - (*(Vertex *const *)right)->position;
}

/* Makes a region of all in a group that can run now. */
static Status run_group(Schedule *schedule, Task *group) {
  Arena *arena = &schedule->raiser->body->arena;
  Region region = {group->fork};
  for (int position = 0; position < group->ready.count; position++) {
    group->ready.items[position]->is_done = true;
    TRY(release_uses(schedule, group->ready.items[position], true));
  }
  int count = group->ready.count;
  if (count == 0) {
    return STATUS_OK;
  }
  TRY(ARENA_NEW(arena, &region.vertices.items, count));
  region.vertices.count = region.vertices.capacity = count;
  for (int position = 0; position < count; position++) {
    region.vertices.items[position] = group->ready.items[position]->vertex;
  }
  group->ready.count = 0;
  qsort(region.vertices.items, (size_t)count, sizeof(Vertex *), compare_positions);
  for (int position = 0; position < count; position++) {
    TRY(release_uses(schedule, task_of(schedule, region.vertices.items[position]), false));
  }
  return ARRAY_PUSH(arena, &schedule->regions, region);
}

/* The nearest group that `task` waits for and that can do some work, which may be its own. */
static Task *group_to_force(const Schedule *schedule, Task *task) {
  while (((Task *)set_find(task))->ready.count == 0) {
    Task *need = needed_task(schedule, task->vertex, task->needs_seen);
    if (need && !need->is_done) {
      task = need;
    } else {
      task->needs_seen++;
    }
  }
  return set_find(task);
}

static Status run_until_done(Schedule *schedule, Task *task) {
  while (!task->is_done) {
    bool has_whole_group = schedule->queue.count > 0;
    TRY(run_group(schedule,
                  has_whole_group ? queue_pop(&schedule->queue) : group_to_force(schedule, task)));
  }
  return STATUS_OK;
}

static Status run_schedule(Schedule *schedule, VertexArray vertices) {
  TRY(create_tasks(schedule, vertices));
  Task *tasks = schedule->tasks;
  for (int position = 0; position < schedule->count; position++) {
    Task *task = &tasks[position];
    TRY(set_find(task) == task ? offer_group(schedule, task) : STATUS_OK);
  }
  /* What lies in an arm is put off until something outside asks for it. */
  for (int position = 0; position < schedule->count; position++) {
    Task *task = &tasks[position];
    TRY(arm_of(schedule, task) == UNKNOWN ? run_until_done(schedule, task) : STATUS_OK);
  }
  for (int position = 0; position < schedule->count; position++) {
    TRY(run_until_done(schedule, &tasks[position]));
  }
  return STATUS_OK;
}

Status find_regions(Raiser *raiser, Guard *guard, VertexArray vertices, RegionArray *out_regions) {
  Schedule schedule = {raiser, .guard = guard};
  Status status = run_schedule(&schedule, vertices);
  arena_free(&schedule.scratch);
  *out_regions = schedule.regions;
  return status;
}
