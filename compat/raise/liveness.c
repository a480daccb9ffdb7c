/* Copies the vertices of a frame, each under the guard that says when it is live.
 *
 * An ordinary vertex is live if all that it needs is. A Switch forks its guard, and a Merge is live
 * if any input is. The flat body stays as it was, so the copying can start again. */
#include "compat/raise/raise.h"

Edge edge_raised(Edge edge) {
  Edge raised = edge_port(edge)->raised;
  raised.is_read = edge.is_read;
  return raised;
}

static Status conjoin_needs(Raiser *raiser, const Vertex *flat, Guard **guard) {
  for (int position = 0; position < flat->inputs.count; position++) {
    const Port *input = edge_port(edge_raised(flat->inputs.items[position]));
    TRY(guard_and(raiser, *guard, input->guard, guard));
  }
  for (int position = 0; position < flat->controls.count; position++) {
    const Vertex *control = flat->controls.items[position];
    if (control->op != OP_ControlTrigger) {
      TRY(guard_and(raiser, *guard, control->raised->guard, guard));
    }
  }
  return STATUS_OK;
}

/* A ControlTrigger is live whatever it waits for. In a loop it would thus tie the body's effects to
 * the test, so it is built under the guard of each consumer instead. */
static bool follows_consumer(const Vertex *flat) {
  bool follows = flat->op == OP_ControlTrigger && flat->frame->outer;
  for (int position = 0; follows && position < flat->controls.count; position++) {
    follows = flat->controls.items[position]->op != OP_ControlTrigger;
  }
  return follows;
}

static Status raise_trigger(Raiser *raiser, Vertex *flat, Guard *guard) {
  Body *body = raiser->body;
  TRY(body_add(body, VERTEX_OP, OP_NoOp, flat->origin, &flat->raised));
  flat->raised->follows_effect = flat->follows_effect;
  for (int position = 0; position < flat->controls.count; position++) {
    TRY(ARRAY_PUSH(&body->arena, &flat->raised->controls, flat->controls.items[position]->raised));
  }
  return guard_adopt(raiser, guard, flat->raised);
}

static Status add_controls(Raiser *raiser, const Vertex *flat, Guard *guard, Vertex *copy) {
  for (int position = 0; position < flat->controls.count; position++) {
    Vertex *control = flat->controls.items[position];
    if (control->op == OP_ControlTrigger &&
        (!control->raised || (control->raised->guard != guard && follows_consumer(control)))) {
      TRY(raise_trigger(raiser, control, guard));
    }
    TRY(ARRAY_PUSH(&raiser->body->arena, &copy->controls, control->raised));
  }
  return STATUS_OK;
}

/* An Identity need not be emitted unless it reads a variable or waits for an effect or a check. */
static void hide_if_idle(Vertex *identity) {
  Edge input = identity->inputs.items[0];
  bool is_idle = !input.is_read;
  for (int position = 0; position < identity->controls.count; position++) {
    const Vertex *control = identity->controls.items[position];
    is_idle &= !control->follows_effect && !vertex_may_check(control);
  }
  identity->is_dropped = is_idle;
  identity->outputs.items[0].alias = is_idle ? edge_resolve(input) : (Edge){0};
}

/* A tensor inside a branch can be fed, or be on a gradient's path, only if its value leaves the
 * branch and its consumers take it from outside. */
static Status set_raised(Raiser *raiser, Port *flat, Edge value) {
  flat->raised = value;
  Guard *guard = edge_port(value)->guard;
  if (!flat->is_watched || guard->depth == 0 || guard->iteration->outside) {
    return STATUS_OK;
  }
  if (flat->is_differentiated && edge_port(value)->alias.vertex) {
    /* What it stands for may lie outside, and have a gradient even while this is dead. */
    Vertex *inside;
    TRY(body_add_identity(raiser->body, value.vertex->origin, value, &inside));
    TRY(guard_adopt(raiser, guard, inside));
    value = vertex_output(inside, 0);
  }
  Vertex *outside;
  TRY(body_add_identity(raiser->body, value.vertex->origin, value, &outside));
  TRY(guard_adopt(raiser, &guard->iteration->always, outside));
  outside->outputs.items[0].guard = guard;
  flat->raised = vertex_output(outside, 0);
  return STATUS_OK;
}

/* A variable's value that crosses into a branch or a loop shows the writes before the crossing. */
static Status read_at_border(Raiser *raiser, const Vertex *flat, Vertex *identity) {
  identity->follows_writes = flat->follows_writes;
  TRY(vertex_read_afresh(raiser->body, identity));
  identity->reads_at_border = identity->inputs.items[0].is_read;
  return STATUS_OK;
}

Status raise_as_identity(Raiser *raiser, Vertex *flat, Edge value, Guard *guard) {
  TRY(body_add_identity(raiser->body, flat->origin, value, &flat->raised));
  Vertex *copy = flat->raised;
  copy->follows_effect = flat->follows_effect;
  if (flat->op != OP_Exit) {
    TRY(add_controls(raiser, flat, guard, copy));
  }
  TRY(flat->is_half ? read_at_border(raiser, flat, copy) : STATUS_OK);
  bool bears_name = (flat->op == OP_Merge || flat->op == OP_Exit) && !flat->frame->outer &&
                    (guard->depth == 0 || flat->outputs.items[0].is_watched);
  if (!bears_name) {
    hide_if_idle(copy);
  }
  TRY(guard_adopt(raiser, guard, copy));
  return set_raised(raiser, &flat->outputs.items[0], vertex_output(copy, 0));
}

static Status copy_vertex(Body *body, const Vertex *flat, Vertex **out_copy) {
  TRY(body_add(body, flat->kind, flat->op, flat->origin, out_copy));
  Vertex *copy = *out_copy;
  int id = copy->id;
  *copy = *flat;
  copy->id = id;
  copy->frame = NULL;
  copy->controls = (VertexArray){0};
  copy->inputs.capacity = copy->inputs.count;
  copy->outputs.capacity = copy->outputs.count;
  TRY(ARENA_NEW(&body->arena, &copy->inputs.items, flat->inputs.count));
  TRY(ARENA_COPY(&body->arena, &copy->outputs.items, flat->outputs.items, flat->outputs.count));
  for (int position = 0; position < flat->inputs.count; position++) {
    copy->inputs.items[position] = edge_raised(flat->inputs.items[position]);
  }
  return STATUS_OK;
}

/* tf.cond switches its predicate on itself, for the pivots, but all else on an Identity of it. */
static Edge first_form(Edge predicate) {
  const Vertex *vertex = predicate.vertex;
  if (vertex->op != OP_Identity || edge_port(predicate)->switches_itself) {
    return predicate;
  }
  Edge input = vertex->inputs.items[0];
  return edge_port(input)->switches_itself && !input.is_read ? input : predicate;
}

/* A dead tensor has a derivative, which is zero, but no value to put into a batch. */
static Status require_live_rows(Raiser *raiser, const Vertex *flat, Vertex *batch) {
  int of_count = attrs_find(flat->attrs, "Tof")->count;
  int wrt_count = attrs_find(flat->attrs, "Twrt")->count;
  for (int position = 0; position < batch->inputs.count; position++) {
    Edge *input = &batch->inputs.items[position];
    if (position < of_count || position >= of_count + wrt_count) {
      TRY(require_live(raiser, *input, flat->inputs.items[position].vertex->origin, input));
    }
  }
  return STATUS_OK;
}

static Status raise_plain(Raiser *raiser, Vertex *flat, Guard *guard) {
  Vertex *copy = flat;
  if (flat->kind != VERTEX_PARAMETER) {
    TRY(copy_vertex(raiser->body, flat, &copy));
    /* A request stands outside all branches, where it sees the whole path. */
    TRY(op_has(flat->op, TRANSFORMS) ? STATUS_OK : conjoin_needs(raiser, flat, &guard));
    TRY(flat->op == OP_Batch ? require_live_rows(raiser, flat, copy) : STATUS_OK);
    TRY(add_controls(raiser, flat, guard, copy));
    TRY(vertex_read_afresh(raiser->body, copy));
  }
  flat->raised = copy;
  copy->repeats_predicate =
      flat->op == OP_Identity && first_form(vertex_output(flat, 0)).vertex != flat;
  TRY(guard_adopt(raiser, guard, copy));
  for (int index = 0; index < flat->outputs.count; index++) {
    TRY(set_raised(raiser, &flat->outputs.items[index], vertex_output(copy, index)));
  }
  return STATUS_OK;
}

static Status find_fork(Raiser *raiser, const Vertex *flat, Guard *guard, Fork **out_fork) {
  Edge predicate = flat->inputs.items[1];
  Edge selector = edge_raised(first_form(predicate));
  if (selector.is_read) {
    Vertex *read;
    TRY(body_add_identity(raiser->body, flat->origin, selector, &read));
    TRY(add_controls(raiser, flat, guard, read));
    TRY(guard_adopt(raiser, guard, read));
    selector = vertex_output(read, 0);
  }
  TRY(guard_fork(raiser, guard, selector, flat->outputs.count, flat->origin, out_fork));
  (*out_fork)->is_loop_test |= predicate.vertex->op == OP_LoopCond && guard->depth == 0;
  return STATUS_OK;
}

/* Links the arms of all Switches on one predicate, so that they end up in one branch. */
static Status join_arm(Raiser *raiser, const Vertex *flat, Vertex *arm) {
  const Port *predicate = edge_port(flat->inputs.items[1]);
  bool is_pivot = predicate == edge_port(flat->inputs.items[0]);
  const void *key[] = {arm->guard->fork, is_pivot ? (const void *)flat : predicate};
  arm->first_arm = table_get(&raiser->first_arms, KEY_OF(key));
  return arm->first_arm
             ? STATUS_OK
             : table_set_copy(&raiser->body->arena, &raiser->first_arms, KEY_OF(key), arm);
}

static Status raise_switch(Raiser *raiser, Vertex *flat, Guard *guard) {
  Body *body = raiser->body;
  TRY(conjoin_needs(raiser, flat, &guard));
  Fork *fork;
  TRY(find_fork(raiser, flat, guard, &fork));
  TRY(body_add_identity(body, flat->origin, edge_raised(flat->inputs.items[0]), &flat->raised));
  Vertex *whole = flat->raised;
  whole->follows_effect = flat->follows_effect;
  TRY(add_controls(raiser, flat, guard, whole));
  Edge predicate = flat->inputs.items[1];
  if (first_form(predicate).vertex != predicate.vertex) {
    TRY(add_controls(raiser, predicate.vertex, guard, whole));
  }
  TRY(read_at_border(raiser, flat, whole));
  hide_if_idle(whole);
  TRY(guard_adopt(raiser, guard, whole));
  for (int index = 0; index < flat->outputs.count; index++) {
    if (flat->outputs.items[index].is_used) {
      Vertex *arm;
      TRY(body_add_identity(body, flat->origin, vertex_output(whole, 0), &arm));
      hide_if_idle(arm);
      bool is_certain = arm_is_certain(&fork->arms[index]);
      TRY(guard_adopt(raiser, is_certain ? guard : &fork->arms[index], arm));
      TRY(is_certain ? STATUS_OK : join_arm(raiser, flat, arm));
      TRY(set_raised(raiser, &flat->outputs.items[index], vertex_output(arm, 0)));
    }
  }
  return STATUS_OK;
}

Status raise_second_output(Raiser *raiser, Vertex *merge, Edge index) {
  Vertex *copy;
  TRY(body_add_identity(raiser->body, merge->origin, index, &copy));
  TRY(ARRAY_PUSH(&raiser->body->arena, &copy->controls, merge->raised));
  TRY(guard_adopt(raiser, merge->raised->guard, copy));
  return set_raised(raiser, &merge->outputs.items[1], vertex_output(copy, 0));
}

static Status raise_value_index(Raiser *raiser, Vertex *flat, Guard *base, Candidates inputs) {
  for (int position = 0; position < inputs.count; position++) {
    Candidate *input = &inputs.items[position];
    TRY(floating_scalar(raiser, base, flat->origin, DTYPE_INT32, input->position, &input->value));
  }
  Edge index;
  TRY(choose(raiser, base, inputs, inputs.items->value, flat->origin, &index));
  return raise_second_output(raiser, flat, index);
}

static Status raise_merge(Raiser *raiser, Vertex *flat) {
  Candidates inputs = {.count = flat->inputs.count};
  TRY(ARENA_NEW(&raiser->body->arena, &inputs.items, inputs.count));
  for (int position = 0; position < inputs.count; position++) {
    Edge input = edge_raised(flat->inputs.items[position]);
    inputs.items[position] = (Candidate){input, edge_port(input)->guard, position};
  }
  Guard *base = candidates_common(inputs);
  Guard *guard;
  TRY(guard_or(raiser, inputs, flat->origin, &guard));
  Edge absent, value;
  TRY(floating_absent(raiser, base, vertex_output(flat, 0), &absent));
  TRY(choose(raiser, base, inputs, absent, flat->origin, &value));
  TRY(raise_as_identity(raiser, flat, value, guard));
  return flat->outputs.items[1].is_used ? raise_value_index(raiser, flat, base, inputs) : STATUS_OK;
}

static Status raise_outer_trigger(Raiser *raiser, Vertex *flat, Guard *guard) {
  TRY(copy_vertex(raiser->body, flat, &flat->raised));
  flat->raised->op = OP_NoOp;
  TRY(add_controls(raiser, flat, guard, flat->raised));
  return guard_adopt(raiser, guard, flat->raised);
}

static Status raise_member(Raiser *raiser, Vertex *flat, Iteration *iteration, Loop *loop) {
  Guard *guard = &iteration->always;
  if (flat->kind == VERTEX_LOOP) {
    return raise_loop(raiser, flat->inner);
  }
  if (flat->is_half || flat->op == OP_LoopCond) {
    TRY(conjoin_needs(raiser, flat, &guard));
    return raise_as_identity(raiser, flat, edge_raised(flat->inputs.items[0]), guard);
  }
  switch (flat->op) {
  case OP_Enter:
  case OP_Exit:
  case OP_NextIteration:
    return STATUS_OK; /* Their loop sees to them. */
  case OP_ControlTrigger:
    flat->raised = NULL;
    return follows_consumer(flat) ? STATUS_OK : raise_outer_trigger(raiser, flat, guard);
  case OP_Switch:
  case OP__SwitchN:
    return raise_switch(raiser, flat, guard);
  case OP_Merge:
    return merge_is_variable(flat, NULL, NULL) ? raise_variable(loop, flat)
                                               : raise_merge(raiser, flat);
  default:
    return vertex_is_sink(flat) ? STATUS_OK : raise_plain(raiser, flat, guard);
  }
}

Status raise_members(Raiser *raiser, const Frame *frame, Iteration *iteration, Loop *loop) {
  for (int position = 0; position < frame->members.count; position++) {
    TRY(raise_member(raiser, frame->members.items[position], iteration, loop));
  }
  return STATUS_OK;
}
