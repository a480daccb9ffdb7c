/* The reverse sweep over one function.
 *
 * The forward half copies each node, with its controls and its pin. The backward half visits the
 * nodes in reverse and lets each one's rule turn the gradients of its outputs into those of its
 * inputs. A gradient gathers in its value's accumulator (see activity.h), so that all reads of one
 * table update one sum, under whatever names they see it. */
#include "autodiff/sweep.h"

static Value *slot_of(const Sweep *sweep, Value value) {
  return &sweep->gradients[activity_number(sweep->activity,
                                           activity_accumulator(sweep->activity, value))];
}

static int *last_use_of(const Sweep *sweep, Value value) {
  return &sweep->last_uses[activity_number(sweep->activity,
                                           activity_accumulator(sweep->activity, value))];
}

/* Whether the node gives some input a gradient itself, rather than only naming it anew. */
static bool takes_part(const FunctionActivity *activity, const Node *node) {
  for (int i = 0; i < node->output_count; i++) {
    Value output = node_output(node, i);
    if (value_is_active(activity, output) &&
        value_equal(activity_accumulator(activity, output), output)) {
      return node_is_active(activity, node);
    }
  }
  return false;
}

static bool is_or_follows_write(const Sweep *sweep, const Node *node) {
  bool is_operand =
      sweep->parameters && node->op == OP_Parameter; /* Its caller may have written. */
  bool follows = is_operand || (node_effects(node) & WRITES_VARIABLE);
  for (int i = 0; i < node->input_count; i++) {
    follows |= sweep->follows_write[node->inputs[i].node->id];
  }
  for (int i = 0; i < node->controls.count; i++) {
    follows |= sweep->follows_write[node->controls.items[i]->id];
  }
  return follows;
}

bool sweep_begin(Sweep *sweep, Differentiation *differentiation, Builder *builder,
                 const Function *source, const uint8_t *parameters) {
  Arena *scratch = differentiation->scratch;
  const FunctionActivity *activity = differentiation->program.by_id[source->id];
  *sweep = (Sweep){differentiation, builder, activity, parameters};
  if (!builder_check(builder,
                     ARENA_NEW(scratch, &sweep->gradients, activity_value_count(activity))) ||
      !builder_check(builder,
                     ARENA_NEW(scratch, &sweep->last_uses, activity_value_count(activity))) ||
      !builder_check(builder, ARENA_NEW(scratch, &sweep->records, source->nodes.count)) ||
      !builder_check(builder, ARENA_NEW(scratch, &sweep->follows_write, source->nodes.count)) ||
      !rewriter_begin(&sweep->rewriter, builder, source, scratch)) {
    return false;
  }
  for (int id = 0; id < source->nodes.count; id++) {
    const Node *node = source->nodes.items[id];
    sweep->follows_write[id] = is_or_follows_write(sweep, node);
    int used = takes_part(activity, node) ? node->input_count : 0;
    for (int i = 0; i < used; i++) {
      *last_use_of(sweep, node->inputs[i]) = id;
    }
  }
  builder_keep_as_is(builder);
  rewriter_copy_parameters(&sweep->rewriter);
  return !builder_failed(builder);
}

void sweep_expect(Sweep *sweep, Value value) {
  *last_use_of(sweep, value) = INT32_MAX;
}

bool sweep_gathers_after(const Sweep *sweep, Value value, const Node *node) {
  return *last_use_of(sweep, value) > node->id;
}

unsigned sweep_parameter_flags(const Sweep *sweep, Value value) {
  const Node *accumulator = activity_accumulator(sweep->activity, value).node;
  return sweep->parameters && accumulator->op == OP_Parameter ? sweep->parameters[accumulator->id]
                                                              : 0;
}

/* The reads inside a node come after the writes behind its inputs. One that is made outside must
 * say so by edges, since a written graph keeps no other order. */
static void await_writes(const Sweep *sweep, const Node *node) {
  Builder *builder = sweep->builder;
  Nodes old = builder->controls;
  Node **items;
  if (!builder_check(builder,
                     ARENA_NEW(&builder->library->arena, &items, old.count + node->input_count))) {
    return;
  }
  int count = 0;
  for (int i = 0; i < old.count; i++) {
    items[count++] = old.items[i];
  }
  for (int i = 0; i < node->input_count; i++) {
    if (sweep->follows_write[node->inputs[i].node->id]) {
      items[count++] = rewriter_get(&sweep->rewriter, node->inputs[i]).node;
    }
  }
  builder->controls = (Nodes){items, count};
}

Value sweep_read_variable(Sweep *sweep, const Node *node, Value handle, const Residual *residual) {
  Builder *builder = sweep->builder;
  await_writes(sweep, node);
  Value value = build(builder, OP_ReadVariableOp, VALUES(handle),
                      ATTRS(attr_type("dtype", residual->type.dtype)));
  /* The read waits for the controls so far, so it alone can stand for them. */
  Node **control;
  if (builder_check(builder, ARENA_COPY(&builder->library->arena, &control, &value.node, 1))) {
    builder->controls = (Nodes){control, 1};
  }
  return value;
}

static void copy_control_flow(Sweep *sweep, const Node *node) {
  rewriter_enter(&sweep->rewriter, node);
  Node *copy = node->op == OP_While                     ? loop_forward(sweep, node)
               : node->op == OP_StatefulPartitionedCall ? call_forward(sweep, node)
                                                        : branch_forward(sweep, node);
  rewriter_leave(&sweep->rewriter, node, copy);
}

void sweep_forward(Sweep *sweep, int end) {
  const Function *source = sweep->activity->function;
  for (int id = source->parameter_count; id < end && !builder_failed(sweep->builder); id++) {
    const Node *node = source->nodes.items[id];
    if (node_is_control_flow(node) && !node_has_registered_gradient(node) &&
        takes_part(sweep->activity, node)) {
      copy_control_flow(sweep, node);
    } else {
      rewriter_rebuild(&sweep->rewriter, node);
    }
  }
}

void sweep_give(Sweep *sweep, Value value, Value gradient) {
  if (gradient.node && value_is_active(sweep->activity, value)) {
    Value *slot = slot_of(sweep, value);
    *slot = build_gradient_sum(sweep->builder, *slot, gradient);
  }
}

static Value zeros_for(const Sweep *sweep, Value value, DType dtype) {
  return build_zero_gradient(sweep->builder, rewriter_get(&sweep->rewriter, value), dtype);
}

Value sweep_total(Sweep *sweep, Value value, DType dtype) {
  Value total = *slot_of(sweep, value);
  return total.node ? total : zeros_for(sweep, value, dtype);
}

Value step_gradient(const Step *step, int output) {
  const Sweep *sweep = step->sweep;
  return sweep->gradients[activity_number(sweep->activity, node_output(step->source, output))];
}

Value step_gradient_or_zeros(const Step *step, int output) {
  Value gradient = step_gradient(step, output);
  if (gradient.node) {
    return gradient;
  }
  Value value = node_output(step->source, output);
  const FunctionActivity *activity = step->sweep->activity;
  DType dtype =
      value_is_active(activity, value) ? activity_dtype(activity, value) : value_dtype(value);
  return zeros_for(step->sweep, value, dtype);
}

bool step_wants(const Step *step, int input) {
  return value_is_active(step->sweep->activity, step->source->inputs[input]);
}

void step_give(const Step *step, int input, Value gradient) {
  sweep_give(step->sweep, step->source->inputs[input], gradient);
}

bool step_holds(const Step *step, int input) {
  return slot_of(step->sweep, step->source->inputs[input])->node != NULL;
}

Value step_take(const Step *step, int input) {
  Value value = step->source->inputs[input];
  Value total = sweep_total(step->sweep, value, activity_dtype(step->sweep->activity, value));
  *slot_of(step->sweep, value) = NO_VALUE;
  return total;
}

bool step_fills_fresh_slot(const Step *step) {
  const Sweep *sweep = step->sweep;
  Value list = step->source->inputs[0];
  if (!(sweep_parameter_flags(sweep, list) & FILLED)) {
    return false;
  }
  Value result =
      sweep->activity->function->results[activity_accumulator(sweep->activity, list).node->id];
  return activity_accumulator(sweep->activity, result).node == step->source;
}

const char *step_gradient_name(const Step *step) {
  return step->sweep->differentiation->name;
}

static bool has_gradient(const Step *step) {
  for (int i = 0; i < step->source->output_count; i++) {
    if (step_gradient(step, i).node) {
      return true;
    }
  }
  return false;
}

static Status missing_rule(const Node *node) {
  Status status = status_error(CODE_UNIMPLEMENTED, "this op has no gradient, but lies on the path");
  status = node_blame(status, node);
  return status_note(status, "to treat its result as a constant, pass it through StopGradient");
}

static void apply_rule(const Step *step) {
  const Node *node = step->source;
  const Rule *rule = step->sweep->differentiation->rules[node->op];
  if (node_has_registered_gradient(node)) {
    registered_backward(step);
  } else if (node->op == OP_While) {
    loop_backward(step);
  } else if (node->op == OP_StatefulPartitionedCall) {
    call_backward(step);
  } else if (node_is_control_flow(node)) {
    branch_backward(step);
  } else if (!rule) {
    builder_check(step->builder, missing_rule(node));
  } else if (rule->whole) {
    rule->whole(step);
  } else if (rule->first && step_wants(step, 0)) {
    step_give(step, 0, rule->first(step));
  } else if (rule->each) {
    for (int i = 0; i < node->input_count; i++) {
      if (step_wants(step, i)) {
        step_give(step, i, rule->each(step, i));
      }
    }
  }
}

static bool enter_gradient_of(Builder *builder, const Node *node) {
  Origin *origin;
  if (!builder_check(builder, ARENA_COPY(&builder->library->arena, &origin, node->origin, 1))) {
    return false;
  }
  origin->is_gradient = true;
  builder->origin = origin;
  return true;
}

void sweep_backward(Sweep *sweep, int end) {
  const Function *source = sweep->activity->function;
  sweep->builder->expands = true; /* Rules may use composites. */
  for (int id = end - 1; id >= source->parameter_count && !builder_failed(sweep->builder); id--) {
    const Node *node = source->nodes.items[id];
    Step step = {sweep->builder, sweep->rewriter.nodes[id], NO_VALUE, sweep, node};
    if (has_gradient(&step) && node_is_active(sweep->activity, node) &&
        enter_gradient_of(sweep->builder, node)) {
      step.gradient = step_gradient(&step, 0);
      apply_rule(&step);
    }
  }
  sweep->builder->expands = false;
}
