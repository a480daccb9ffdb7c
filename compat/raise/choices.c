/* Picks a live value among several, by following their guards down the tree.
 *
 * Each fork on the way becomes a choice: a vertex with one input for each arm, which ends up as an
 * output of the fork's branch. The Merge of a tf.cond is thus one choice, and needs no flag. Where
 * the candidates part ways on different selectors, one choice falls back on another. */
#include <stdlib.h>

#include "compat/raise/raise.h"

static Status adopt_floating(Raiser *raiser, Guard *guard, Vertex *vertex, Edge *out_edge) {
  vertex->is_floating = true;
  *out_edge = vertex_output(vertex, 0);
  return guard_adopt(raiser, guard, vertex);
}

Status floating_scalar(Raiser *raiser, Guard *guard, const Origin *origin, DType dtype, int value,
                       Edge *out_edge) {
  const Origin *anonymous;
  TRY(body_origin(raiser->body, origin->name, NULL, &anonymous));
  Vertex *vertex;
  TRY(body_add_scalar(raiser->body, anonymous, dtype, value, &vertex));
  return adopt_floating(raiser, guard, vertex, out_edge);
}

Status floating_absent(Raiser *raiser, Guard *guard, Edge like, Edge *out_edge) {
  Body *body = raiser->body;
  const Origin *anonymous;
  TRY(body_origin(body, like.vertex->origin->name, NULL, &anonymous));
  Vertex *vertex;
  TRY(body_add(body, VERTEX_OP, OP_Absent, anonymous, &vertex));
  TRY(vertex_add_output(body, vertex, like));
  TRY(vertex_set_attrs(body, vertex, ATTRS(attr_type("dtype", port_dtype(vertex->outputs.items)))));
  return adopt_floating(raiser, guard, vertex, out_edge);
}

/* The order of a walk through the tree, so that the candidates under any guard stand together. */
static int compare_candidates(const void *left, const void *right) {
  const Candidate *a = left;
  const Candidate *b = right;
  if (a->guard == b->guard) {
    return a->position - b->position;
  }
  const Guard *common = guard_common(a->guard, b->guard);
  if (common == a->guard || common == b->guard) {
    return a->guard->depth - b->guard->depth;
  }
  const Guard *first = guard_ancestor(a->guard, common->depth + 1);
  const Guard *second = guard_ancestor(b->guard, common->depth + 1);
  return first->fork == second->fork ? first->arm - second->arm
                                     : first->fork->id - second->fork->id;
}

static void sort_candidates(Candidates candidates) {
  if (candidates.count > 1) {
    qsort(candidates.items, (size_t)candidates.count, sizeof(Candidate), compare_candidates);
  }
}

/* Takes those under `arm` from the front of sorted candidates. */
static Candidates take_arm(Candidates *rest, const Guard *arm) {
  Candidates taken = {rest->items, 0};
  while (rest->count > 0 && guard_ancestor(rest->items->guard, arm->depth) == arm) {
    taken.count++;
    rest->items++;
    rest->count--;
  }
  return taken;
}

static Fork *first_fork(const Guard *base, Candidates candidates) {
  return guard_ancestor(candidates.items->guard, base->depth + 1)->fork;
}

static Status choose_sorted(Raiser *raiser, Guard *base, Candidates rest, Edge fallback,
                            const Origin *origin, Edge *out_value) {
  Body *body = raiser->body;
  if (rest.count > 0 && rest.items->guard == base) {
    *out_value = rest.items->value;
    return STATUS_OK;
  }
  while (rest.count > 0) {
    Fork *fork = first_fork(base, rest);
    Vertex *choice;
    TRY(body_add(body, VERTEX_CHOICE, OP_Merge, origin, &choice));
    choice->fork = fork;
    for (int arm = 0; arm < fork->arm_count; arm++) {
      Guard *guard = &fork->arms[arm];
      Edge value;
      TRY(choose_sorted(raiser, guard, take_arm(&rest, guard), fallback, origin, &value));
      TRY(ARRAY_PUSH(&body->arena, &choice->inputs, value));
    }
    TRY(vertex_add_output(body, choice, choice->inputs.items[0]));
    TRY(guard_adopt(raiser, base, choice));
    fallback = vertex_output(choice, 0);
  }
  *out_value = fallback;
  return STATUS_OK;
}

Status choose(Raiser *raiser, Guard *base, Candidates candidates, Edge fallback,
              const Origin *origin, Edge *out_value) {
  sort_candidates(candidates);
  return choose_sorted(raiser, base, candidates, fallback, origin, out_value);
}

Status choose_flag(Raiser *raiser, Guard *base, Candidates candidates, const Origin *origin,
                   Edge *out_flag) {
  const Guard *only = candidates.count == 1 ? candidates.items->guard : base;
  if (only->depth == base->depth + 1 && only->arm == true &&
      edge_port(only->fork->selector)->dtype == DTYPE_BOOL) {
    *out_flag = only->fork->selector;
    return STATUS_OK;
  }
  Edge no, yes;
  TRY(floating_scalar(raiser, base, origin, DTYPE_BOOL, false, &no));
  TRY(floating_scalar(raiser, base, origin, DTYPE_BOOL, true, &yes));
  Candidates flags = {.count = candidates.count};
  TRY(ARENA_COPY(&raiser->body->arena, &flags.items, candidates.items, candidates.count));
  for (int position = 0; position < flags.count; position++) {
    flags.items[position].value = yes;
  }
  return choose(raiser, base, flags, no, origin, out_flag);
}

static bool sorted_cover(const Guard *base, Candidates rest) {
  bool covers = rest.count > 0 && rest.items->guard == base;
  while (rest.count > 0 && !covers) {
    const Fork *fork = first_fork(base, rest);
    covers = true;
    for (int arm = 0; arm < fork->arm_count; arm++) {
      covers &= sorted_cover(&fork->arms[arm], take_arm(&rest, &fork->arms[arm]));
    }
  }
  return covers;
}

bool candidates_cover(Guard *base, Candidates candidates) {
  sort_candidates(candidates);
  return sorted_cover(base, candidates);
}

Guard *candidates_common(Candidates candidates) {
  Guard *common = candidates.items->guard;
  for (int position = 1; position < candidates.count; position++) {
    common = guard_common(common, candidates.items[position].guard);
  }
  return common;
}

/* The guard of a candidate that all the others imply, or NULL. */
static Guard *weakest_guard(Candidates candidates) {
  Guard *weakest = candidates.items->guard;
  for (int position = 1; position < candidates.count; position++) {
    Guard *guard = candidates.items[position].guard;
    weakest = guard->depth < weakest->depth ? guard : weakest;
  }
  for (int position = 0; position < candidates.count; position++) {
    if (!guard_implies(candidates.items[position].guard, weakest)) {
      return NULL;
    }
  }
  return weakest;
}

Status guard_or(Raiser *raiser, Candidates candidates, const Origin *origin, Guard **out_guard) {
  Arena *arena = &raiser->body->arena;
  Guard *common = candidates_common(candidates);
  *out_guard = candidates_cover(common, candidates) ? common : weakest_guard(candidates);
  if (*out_guard) {
    return STATUS_OK;
  }
  Guard **guards;
  TRY(ARENA_NEW(arena, &guards, candidates.count));
  for (int position = 0; position < candidates.count; position++) {
    guards[position] = candidates.items[position].guard;
  }
  Bytes key = {(const char *)guards, (size_t)candidates.count * sizeof *guards};
  *out_guard = table_get(&raiser->disjunctions, key);
  if (*out_guard) {
    return STATUS_OK;
  }
  Edge flag;
  TRY(choose_flag(raiser, common, candidates, origin, &flag));
  TRY(guard_by_flag(raiser, common, flag, out_guard));
  return table_set(arena, &raiser->disjunctions, key, *out_guard);
}
