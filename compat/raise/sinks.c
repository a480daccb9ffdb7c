/* Ties the sinks to the guarded copies. A dead result is an error, and a dead target is skipped. */
#include "compat/raise/raise.h"

static Status add_complaint(Raiser *raiser, Guard *top, const Origin *origin, const Guard *guard,
                            Edge *out_edge) {
  Body *body = raiser->body;
  const char *text;
  TRY(arena_format(&body->arena, &text,
                   "%s has no value, since it lies in a branch that did not run; see %s",
                   origin->name, guard->fork->origin->name));
  Tensor *tensor;
  TRY(tensor_create_string(bytes_of_string(text), &tensor));
  Vertex *complaint;
  TRY(body_add_tensor(body, origin, tensor, &complaint));
  *out_edge = vertex_output(complaint, 0);
  return guard_adopt(raiser, top, complaint);
}

Status require_live(Raiser *raiser, Edge edge, const Origin *origin, Edge *out_edge) {
  Body *body = raiser->body;
  Guard *guard = edge_port(edge)->guard;
  *out_edge = edge;
  if (guard->depth == 0) {
    return STATUS_OK;
  }
  Guard *top = &guard->iteration->always;
  const Origin *anonymous;
  TRY(body_origin(body, origin->name, NULL, &anonymous));
  Edge inputs[2];
  TRY(choose_flag(raiser, top, (Candidates){&(Candidate){.guard = guard}, 1}, origin, &inputs[0]));
  TRY(add_complaint(raiser, top, anonymous, guard, &inputs[1]));
  Vertex *check, *checked;
  TRY(body_add_op(body, OP_Assert, anonymous, inputs, 2, DTYPE_INVALID, &check));
  check->outputs.count = 0;
  check->follows_effect = true;
  TRY(guard_adopt(raiser, top, check));
  TRY(body_add_identity(body, origin, vertex_output(edge.vertex, edge.index), &checked));
  TRY(ARRAY_PUSH(&body->arena, &checked->controls, check));
  *out_edge = (Edge){checked, 0, edge.is_read};
  return guard_adopt(raiser, top, checked);
}

/* What follows an irregular Merge or loop has a guard, but its author sees no branch around it. */
static bool lies_in_branch(const Vertex *flat) {
  const Guard *guard = flat->raised->guard;
  while (guard->fork && guard->fork->is_derived) {
    guard = guard->fork->outer;
  }
  return guard->fork || flat->op == OP_Switch || flat->op == OP__SwitchN;
}

/* In a written file one node stands for all outputs of a name, and serves for feeding, fetching and
 * running it. It fails for being dead only where that spoils none of those. */
static Status raise_kept(Raiser *raiser, Edge flat, Edge *out_edge) {
  const Vertex *vertex = flat.vertex;
  bool is_switch = vertex->op == OP_Switch || vertex->op == OP__SwitchN;
  Edge value = is_switch ? (Edge){vertex->raised, 0, flat.is_read} : edge_raised(flat);
  Guard *guard = edge_port(value)->guard;
  if (!edge_port(flat)->is_watched && !(vertex_effects(vertex) & LASTING_EFFECTS)) {
    return require_live(raiser, value, vertex->origin, out_edge);
  }
  *out_edge = value;
  if (!value.is_read || guard->depth == 0) {
    return STATUS_OK;
  }
  Vertex *read;
  TRY(body_add_identity(raiser->body, vertex->origin, value, &read));
  *out_edge = vertex_output(read, 0);
  return guard_adopt(raiser, guard, read);
}

static Status raise_results(Raiser *raiser, Vertex *sink) {
  int count = 0;
  for (int position = 0; position < sink->inputs.count; position++) {
    Edge flat = sink->inputs.items[position];
    if (flat.vertex->op == OP_Merge && flat.index == 1 && !edge_port(flat)->is_used) {
      continue;
    }
    Edge *result = &sink->inputs.items[count++];
    if (sink->other_sink) {
      TRY(raise_kept(raiser, flat, result));
    } else {
      TRY(require_live(raiser, edge_raised(flat), flat.vertex->origin, result));
    }
  }
  sink->inputs.count = count;
  return STATUS_OK;
}

static void drop_if_in_branch(Vertex *sink) {
  if (sink->is_optional && !sink->is_dropped && sink->controls.count > 0) {
    sink->is_dropped = lies_in_branch(sink->controls.items[0]);
  }
  if (sink->kind == VERTEX_TOKEN) {
    sink->other_sink->is_dropped = sink->is_dropped;
  }
}

Status raise_sinks(Raiser *raiser, Iteration *top) {
  const Body *body = raiser->body;
  for (int position = 0; position < body->sinks.count; position++) {
    Vertex *sink = body->sinks.items[position];
    drop_if_in_branch(sink);
    if (sink->is_dropped) {
      continue;
    }
    TRY(raise_results(raiser, sink));
    for (int control = 0; control < sink->controls.count; control++) {
      sink->controls.items[control] = sink->controls.items[control]->raised;
    }
    TRY(guard_adopt(raiser, &top->always, sink));
  }
  return STATUS_OK;
}
