/* The tree of guards, and conjunctions in it.
 *
 * A guard stands for the arms on its path. The conjunction of two that lie on no one path is found
 * by grafting: the forks of one are made again under the other. */
#include "compat/raise/raise.h"

void iteration_begin(Iteration *iteration) {
  *iteration = (Iteration){.always = {iteration, .skip = &iteration->always}};
}

Edge edge_resolve(Edge edge) {
  while (edge_port(edge)->alias.vertex) {
    Edge alias = edge_port(edge)->alias;
    edge = (Edge){alias.vertex, alias.index, edge.is_read};
  }
  return edge;
}

/* One port for all edges that are known to deliver the same predicate. */
static const Port *selector_identity(Edge selector) {
  Edge value = edge_resolve(selector);
  return edge_port(value.vertex->repeats_predicate ? edge_resolve(value.vertex->inputs.items[0])
                                                   : value);
}

Status guard_adopt(Raiser *raiser, Guard *guard, Vertex *vertex) {
  vertex->guard = guard;
  for (int index = 0; index < vertex->outputs.count; index++) {
    vertex->outputs.items[index].guard = guard;
  }
  return ARRAY_PUSH(&raiser->body->arena, &guard->iteration->vertices, vertex);
}

/* Two skips of one length make way for one that spans both. */
static Guard *skip_for_child(Guard *parent) {
  const Guard *skip = parent->skip;
  return parent->depth - skip->depth == skip->depth - skip->skip->depth ? skip->skip : parent;
}

static Status create_fork(Raiser *raiser, const Fork *model, Fork **out_fork) {
  Body *body = raiser->body;
  Guard *outer = model->outer;
  if (outer->depth >= MAX_NESTING) {
    return status_error(CODE_RESOURCE_EXHAUSTED, "at '%s', branches are nested more than %d deep",
                        model->origin->name, MAX_NESTING);
  }
  Fork *fork;
  TRY(ARENA_COPY(&body->arena, &fork, model, 1));
  fork->id = raiser->fork_count++;
  TRY(ARENA_NEW(&body->arena, &fork->arms, fork->arm_count));
  for (int arm = 0; arm < fork->arm_count; arm++) {
    fork->arms[arm] = (Guard){outer->iteration, fork, arm, outer->depth + 1, skip_for_child(outer)};
  }
  TRY(body_add_identity(body, fork->origin, fork->selector, &fork->pivot));
  fork->pivot->is_dropped = true;
  *out_fork = fork;
  return guard_adopt(raiser, outer, fork->pivot);
}

Status guard_fork(Raiser *raiser, Guard *outer, Edge selector, int arm_count, const Origin *origin,
                  Fork **out_fork) {
  uintptr_t key[] = {(uintptr_t)outer, (uintptr_t)selector_identity(selector),
                     (uintptr_t)arm_count};
  *out_fork = table_get(&raiser->forks, KEY_OF(key));
  if (*out_fork) {
    return STATUS_OK;
  }
  Fork model = {outer, selector, .arm_count = arm_count, .origin = origin};
  TRY(create_fork(raiser, &model, out_fork));
  return table_set_copy(&raiser->body->arena, &raiser->forks, KEY_OF(key), *out_fork);
}

Status guard_by_flag(Raiser *raiser, Guard *outer, Edge flag, Guard **out_guard) {
  int known_forks = raiser->fork_count;
  Fork *fork;
  TRY(guard_fork(raiser, outer, flag, 2, flag.vertex->origin, &fork));
  fork->is_derived |= fork->id >= known_forks;
  *out_guard = &fork->arms[true];
  return STATUS_OK;
}

Guard *guard_ancestor(Guard *guard, int depth) {
  while (guard->depth > depth) {
    guard = guard->skip->depth >= depth ? guard->skip : guard->fork->outer;
  }
  return guard;
}

Guard *guard_common(Guard *a, Guard *b) {
  a = guard_ancestor(a, b->depth);
  b = guard_ancestor(b, a->depth);
  while (a != b) {
    bool may_skip = a->skip != b->skip;
    a = may_skip ? a->skip : a->fork->outer;
    b = may_skip ? b->skip : b->fork->outer;
  }
  return a;
}

/* Whether the path to `guard` takes the same arm of the same selector as `step`. */
static bool path_takes(const Guard *guard, const Guard *step) {
  const Port *selector = selector_identity(step->fork->selector);
  for (; guard->fork; guard = guard->fork->outer) {
    if (guard->arm == step->arm && guard->fork->arm_count == step->fork->arm_count &&
        selector_identity(guard->fork->selector) == selector) {
      return true;
    }
  }
  return false;
}

bool arm_is_certain(const Guard *arm) {
  const Guard *around = arm->fork->outer;
  while (around && !path_takes(around, arm)) {
    around = around->iteration->outside;
  }
  return around != NULL;
}

bool guard_implies(Guard *a, Guard *b) {
  const Guard *common = guard_common(a, b);
  while (b != common && path_takes(a, b)) {
    b = b->fork->outer;
  }
  return b == common;
}

Status guard_graft(Raiser *raiser, Guard *base, Guard *other, Guard **out_guard) {
  const Guard *common = guard_common(base, other);
  Guard *result = base;
  for (int depth = common->depth + 1; depth <= other->depth; depth++) {
    const Guard *step = guard_ancestor(other, depth);
    if (!path_takes(base, step)) {
      const Fork *model = step->fork;
      Fork *fork;
      TRY(guard_fork(raiser, result, model->selector, model->arm_count, model->origin, &fork));
      fork->is_derived = model->is_derived;
      result = &fork->arms[step->arm];
    }
  }
  *out_guard = result;
  return STATUS_OK;
}

/* Which of two guards that part below `common` should be the outer one. The choice must not depend
 * on who asks, or equal conjunctions would get different paths. */
static bool goes_outside(Guard *a, Guard *b, const Guard *common) {
  const Guard *first = guard_ancestor(a, common->depth + 1);
  const Guard *second = guard_ancestor(b, common->depth + 1);
  if (first->fork->is_loop_test != second->fork->is_loop_test) {
    return first->fork->is_loop_test;
  }
  return first->fork == second->fork ? first->arm < second->arm
                                     : first->fork->id < second->fork->id;
}

static Status conjoin(Raiser *raiser, Guard *a, Guard *b, const Guard *common, Guard **out_guard) {
  if (!goes_outside(a, b, common)) {
    Guard *outer = b;
    b = a;
    a = outer;
  }
  if (!guard_ancestor(a, common->depth + 1)->fork->is_loop_test && guard_implies(b, a)) {
    *out_guard = b;
    return STATUS_OK;
  }
  return guard_graft(raiser, a, b, out_guard);
}

Status guard_and(Raiser *raiser, Guard *a, Guard *b, Guard **out_guard) {
  const Guard *common = guard_common(a, b);
  if (common == a || common == b) {
    *out_guard = common == a ? b : a;
    return STATUS_OK;
  }
  const Guard *key[] = {a, b};
  *out_guard = table_get(&raiser->conjunctions, KEY_OF(key));
  if (*out_guard) {
    return STATUS_OK;
  }
  TRY(conjoin(raiser, a, b, common, out_guard));
  return table_set_copy(&raiser->body->arena, &raiser->conjunctions, KEY_OF(key), *out_guard);
}
