/* Lowers While and For to the loop that tf.while_loop builds.
 *
 *   Enter -> Merge -> Switch -> Identity -> body -> NextIteration -> back to the Merge
 *              |        |  \-> Exit
 *          condition -> LoopCond
 *
 * A variable that the body only hands on is a constant Enter instead. One variable, the leader,
 * always goes round: it lends the condition and the body their pivots, and its Exit says that the
 * loop is done. Each NextIteration waits for the body's control results, and LoopCond for the
 * condition's, which keeps the iterations' effects in order. */
#include "lowering/v1/scope.h"

typedef struct {
  bool is_constant;
  Wire initial;
  GraphNode *next; /* The NextIteration. */
  GraphNode *exit; /* Or what stands for it. */
} Variable;

typedef struct {
  const Construct *construct;
  Place inside;
  Variable *variables; /* For a For: the counter, the outputs, the limit and the step. */
  int count;
  int leader;
  Wire *tested;  /* The variables as the condition sees them. */
  Wire *current; /* And as the body does. */
} Loop;

/* Such functions have one tensor for each argument, as nearly all do. */
static bool has_plain_signature(const Callee *callee) {
  const GraphFunction *function = callee->function;
  for (int i = 0; i < function->parameters.count + function->results.count; i++) {
    int result = i - function->parameters.count;
    const GraphArgument *argument =
        result < 0 ? &function->parameters.items[i] : &function->results.items[result];
    if (argument->number_attr || argument->type_list_attr) {
      return false;
    }
  }
  return true;
}

static void find_constants(Loop *loop) {
  const Construct *construct = loop->construct;
  const Callee *callee = &construct->callees[construct->callee_count - 1];
  const GraphFunction *body = callee->function;
  int first = construct->op == OP_For;
  bool is_plain = has_plain_signature(callee);
  for (int i = 0; is_plain && i < construct->output_count; i++) {
    const char *result = body->results.items[i].value;
    loop->variables[first + i].is_constant =
        result && strcmp(result, body->parameters.items[first + i].name) == 0;
  }
}

/* The first variable that goes round and that the condition uses, so that the loop needs it anyway;
 * else the first that goes round; else UNKNOWN. */
static int find_leader(const Loop *loop) {
  Lowering *lowering = loop->inside.lowering;
  const Callee *callee = &loop->construct->callees[0];
  const GraphFunction *condition = callee->function;
  Table used = {0};
  for (int id = 0; id < condition->body.nodes.count; id++) {
    const GraphNode *node = condition->body.nodes.items[id];
    for (int i = 0; i < node->input_count; i++) {
      lowering_check(lowering,
                     table_set(&lowering->scratch, &used, bytes_of_string(node->inputs[i]), node));
    }
  }
  bool is_plain = has_plain_signature(callee);
  int leader = UNKNOWN;
  for (int i = 0; i < loop->count; i++) {
    if (loop->variables[i].is_constant) {
      continue;
    }
    if (!is_plain || table_get(&used, bytes_of_string(condition->parameters.items[i].name))) {
      return i;
    }
    leader = leader == UNKNOWN ? i : leader;
  }
  return leader;
}

static void declare_variables(Loop *loop) {
  const Construct *construct = loop->construct;
  const Wire *inputs = construct->inputs.items;
  int count = construct->output_count;
  int first = construct->op == OP_For;
  for (int i = 0; i < count; i++) {
    loop->variables[first + i].initial = inputs[3 * first + i];
    loop->variables[first + i].exit = construct->outputs[i];
  }
  loop->count = first + count;
  find_constants(loop);
  if (construct->op == OP_For) {
    loop->variables[0].initial = inputs[0];
    loop->variables[loop->count++] = (Variable){true, inputs[1]};
    loop->variables[loop->count++] = (Variable){true, inputs[2]};
    return;
  }
  loop->leader = find_leader(loop);
  if (loop->leader == UNKNOWN) {
    loop->leader = loop->count++;
    loop->variables[loop->leader].initial = lowered_int32(&construct->place, 0);
  }
}

static void enter_variables(Loop *loop) {
  const Construct *construct = loop->construct;
  Lowering *lowering = loop->inside.lowering;
  /* The name of a node of this loop is unique, as that of its frame must be. */
  Attr attrs[3] = {attr_string("frame_name", construct->done->name)};
  int attr_count = 1;
  const Attr *parallel = attrs_find(construct->attrs, "parallel_iterations");
  if (parallel) {
    attrs[attr_count++] = *parallel;
  }
  attrs[attr_count] = attr_bool("is_constant", true);
  Place entry = construct->place;
  entry.is_nested = true;
  for (int i = 0; i < loop->count; i++) {
    Variable *variable = &loop->variables[i];
    DType dtype = variable->initial.dtype;
    GraphNode *node = lowered_reserve(lowering, name_at(&entry, "Enter"));
    Wire entered =
        lowered_define(&entry, node, OP_Enter, dtype, WIRES(variable->initial),
                       AFTER(construct->gate), (Attrs){attrs, attr_count + variable->is_constant});
    if (variable->is_constant) {
      entered.is_loose = true;
      loop->tested[i] = loop->current[i] = entered;
      continue;
    }
    variable->next = lowered_reserve(lowering, name_at(&entry, "NextIteration"));
    Wire next = wire_to(lowering, variable->next, 0, "output", 0, dtype);
    node = lowered_reserve(lowering, name_at(&entry, "Merge"));
    loop->tested[i] = lowered_define(&entry, node, OP_Merge, dtype, WIRES(entered, next),
                                     NO_CONTROLS, ATTRS(attr_int("N", 2)));
  }
}

/* Whether the counter has yet to reach the limit, going by the step. */
static Wire emit_range_test(const Place *place, Wire counter, Wire limit, Wire step) {
  Wire zero = lowered_int32(place, 0);
  Wire sides[2];
  for (int side = 0; side < 2; side++) {
    Op before = side == 0 ? OP_Less : OP_Greater;
    Wire heads = lowered_op(place, before, DTYPE_INT32, WIRES(zero, step));
    Wire remains = lowered_op(place, before, DTYPE_INT32, WIRES(counter, limit));
    sides[side] = lowered_op(place, OP_LogicalAnd, DTYPE_INVALID, WIRES(heads, remains));
  }
  return lowered_op(place, OP_LogicalOr, DTYPE_INVALID, (Wires){sides, 2});
}

static Wire lower_condition(const Loop *loop) {
  const Construct *construct = loop->construct;
  Lowering *lowering = loop->inside.lowering;
  Place place = loop->inside;
  place.pivot = wire_node(lowering, loop->tested[loop->leader]);
  Wire predicate = {""};
  const char *done = NULL;
  if (construct->op == OP_For) {
    const Wire *range = &loop->tested[loop->count - 2];
    predicate = emit_range_test(&place, loop->tested[0], range[0], range[1]);
  } else {
    Place inner = place;
    inner.prefix = name_at(&place, "cond");
    Expanded expanded = expand_callee(&inner, &construct->callees[0],
                                      (Wires){loop->tested, construct->output_count});
    if (!lowering->status) {
      predicate = lowered_predicate(construct, &place, expanded.results[0]);
      done = expanded.done;
    }
  }
  GraphNode *node = lowered_reserve(lowering, name_at(&place, "LoopCond"));
  return lowered_define(&place, node, OP_LoopCond, DTYPE_INVALID, WIRES(predicate), AFTER(done),
                        NO_ATTRS);
}

static void switch_variables(Loop *loop, Wire goes_on) {
  const Construct *construct = loop->construct;
  Lowering *lowering = loop->inside.lowering;
  Wire leader_out = {""};
  for (int i = 0; i < loop->count; i++) {
    Variable *variable = &loop->variables[i];
    DType dtype = variable->initial.dtype;
    if (variable->is_constant) {
      continue;
    }
    const GraphNode *node = lowered_node(&loop->inside, OP_Switch, dtype,
                                         WIRES(loop->tested[i], goes_on), NO_CONTROLS, NO_ATTRS);
    Wire stays = wire_to(lowering, node, 1, "output_true", 0, dtype);
    loop->current[i] = lowered_identity(&loop->inside, stays, NO_CONTROLS);
    if (!variable->exit) {
      variable->exit = lowered_reserve(lowering, name_at(&construct->place, "Exit"));
    }
    Wire leaves = wire_to(lowering, node, 0, "output_false", 0, dtype);
    Wire out = lowered_define(&construct->place, variable->exit, OP_Exit, dtype, WIRES(leaves),
                              NO_CONTROLS, NO_ATTRS);
    leader_out = i == loop->leader ? out : leader_out;
  }
  const char *ended = wire_node(lowering, leader_out);
  lowered_define(&construct->place, construct->done, OP_NoOp, DTYPE_INVALID, NO_WIRES, AFTER(ended),
                 NO_ATTRS);
  for (int i = 0; i < loop->count; i++) {
    const Variable *variable = &loop->variables[i];
    if (variable->is_constant && variable->exit) {
      lowered_define(&construct->place, variable->exit, OP_Identity, variable->initial.dtype,
                     WIRES(variable->initial), AFTER(ended), NO_ATTRS);
    }
  }
}

static void lower_body(const Loop *loop) {
  const Construct *construct = loop->construct;
  Lowering *lowering = loop->inside.lowering;
  int first = construct->op == OP_For;
  int end = first + construct->output_count;
  Place place = loop->inside;
  place.pivot = wire_node(lowering, loop->current[loop->leader]);
  Place inner = place;
  inner.prefix = name_at(&place, "body");
  Expanded expanded = expand_callee(&inner, &construct->callees[construct->callee_count - 1],
                                    (Wires){loop->current, end});
  for (int i = 0; i < loop->count && !lowering->status; i++) {
    Wire next = loop->current[i];
    if (loop->variables[i].is_constant) {
      continue;
    }
    if (i < first) {
      next = lowered_op(&place, OP_Add, DTYPE_INT32, WIRES(next, loop->current[loop->count - 1]));
    } else if (i < end) {
      next = expanded.results[i - first];
    }
    lowered_define(&place, loop->variables[i].next, OP_NextIteration, next.dtype, WIRES(next),
                   AFTER(expanded.done), NO_ATTRS);
  }
}

void lower_loop(const Construct *construct) {
  Lowering *lowering = construct->place.lowering;
  int most = construct->output_count + 3;
  Loop loop = {construct, construct->place};
  loop.inside.is_nested = true;
  loop.variables = lowering_allocate(lowering, most, sizeof *loop.variables);
  loop.tested = lowering_allocate(lowering, most, sizeof *loop.tested);
  loop.current = lowering_allocate(lowering, most, sizeof *loop.current);
  if (lowering->status) {
    return;
  }
  declare_variables(&loop);
  enter_variables(&loop);
  switch_variables(&loop, lower_condition(&loop));
  lower_body(&loop);
}
