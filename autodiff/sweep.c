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

static bool is_carried(const Sweep *sweep, const Node *node) {
  bool is = node->op == OP_Parameter && sweep->parameters && sweep->parameters[node->id] & CARRIED;
  for (int i = 0; i < node->input_count; i++) {
    is |= sweep->is_carried[node->inputs[i].node->id];
  }
  return is;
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
      !builder_check(builder, ARENA_NEW(scratch, &sweep->is_carried, source->nodes.count)) ||
      !rewriter_begin(&sweep->rewriter, builder, source, scratch)) {
    return false;
  }
  for (int id = 0; id < source->nodes.count; id++) {
    const Node *node = source->nodes.items[id];
    sweep->follows_write[id] = is_or_follows_write(sweep, node);
    sweep->is_carried[id] = is_carried(sweep, node);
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

bool sweep_sums_apart(const Sweep *sweep, const Node *node, Value operand) {
  return sweep->parameters && !sweep->is_carried[node->id] && is_tiny(value_type(operand));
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

Value sweep_zeros(const Sweep *sweep, Value value, DType dtype) {
  return build_zero_gradient(sweep->builder, rewriter_get(&sweep->rewriter, value), dtype);
}

Value sweep_total(Sweep *sweep, Value value, DType dtype) {
  Value total = *slot_of(sweep, value);
  return total.node ? total : sweep_zeros(sweep, value, dtype);
}

bool step_fills_fresh_slot(const Step *step) {
  const Sweep *sweep = step->sweep;
  Value list = step->source->inputs[0];
  if (!sweep || !(sweep_parameter_flags(sweep, list) & FILLED)) {
    return false;
  }
  Value result =
      sweep->activity->function->results[activity_accumulator(sweep->activity, list).node->id];
  return activity_accumulator(sweep->activity, result).node == step->source;
}

static bool has_gradient(const Sweep *sweep, const Node *node) {
  for (int i = 0; i < node->output_count; i++) {
    if (sweep->gradients[activity_number(sweep->activity, node_output(node, i))].node) {
      return true;
    }
  }
  return false;
}

static void reverse_node(Sweep *sweep, const Node *node) {
  Step step = {sweep->builder, sweep->rewriter.nodes[node->id], .sweep = sweep, .source = node};
  if (!step_begin(&step, sweep->differentiation,
                  &sweep->gradients[sweep->activity->first_output[node->id]])) {
    return;
  }
  for (int i = 0; i < node->input_count; i++) {
    if (value_is_active(sweep->activity, node->inputs[i])) {
      step.sums[i] = slot_of(sweep, node->inputs[i]);
    }
  }
  if (node_has_registered_gradient(node)) {
    registered_backward(&step);
  } else if (node->op == OP_While) {
    loop_backward(&step);
  } else if (node->op == OP_StatefulPartitionedCall) {
    call_backward(&step);
  } else if (node_is_control_flow(node)) {
    branch_backward(&step);
  } else {
    step_apply_rule(&step);
  }
}

void sweep_backward(Sweep *sweep, int end) {
  const Function *source = sweep->activity->function;
  sweep->builder->expands = true; /* Rules may use composites. */
  for (int id = end - 1; id >= source->parameter_count && !builder_failed(sweep->builder); id--) {
    const Node *node = source->nodes.items[id];
    if (has_gradient(sweep, node) && node_is_active(sweep->activity, node) &&
        enter_derivative_of(sweep->builder, node)) {
      reverse_node(sweep, node);
    }
  }
  sweep->builder->expands = false;
}
