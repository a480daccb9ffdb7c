/* The tangents of one op. There are no rules for this: each op has one of three ways.
 *
 * A linear op is applied to the tangents. An element-wise op of real numbers has a diagonal
 * Jacobian, so its gradient rule is applied to each tangent. For any other, the rule is built on a
 * dummy gradient, and the few nodes that this gives are differentiated by that dummy. They are
 * linear in it, so that transposes them, and they themselves are left dead. */
#include "autodiff/forward/tangent.h"
#include "autodiff/forward/transpose.h"
#include "functions/build/undef.h"

Value tangent_or_zeros(Builder *builder, Value tangent, Value primal, DType dtype) {
  if (tangent.node || !primal.node) {
    return tangent;
  }
  if (value_dtype(primal) != DTYPE_VARIANT) {
    return build_zero_gradient(builder, primal, dtype);
  }
  Op op = value_source(primal).node->op;
  bool is_blank = op == OP_EmptyTensorList || op == OP_TensorListReserve || value_is_undef(primal);
  return is_blank ? primal : build_unary(builder, OP_ZerosLike, primal);
}

/* The tangents of a TensorArray's elements lie in a twin of it, which opens after the writes that
 * the flow, the last input, stands for. */
static void turn_to_twin(const OpTangents *op, Value *inputs) {
  int last = op->node->input_count - 1;
  Value flow = build_add(op->builder, op->node->inputs[last], inputs[last]);
  Node *twin = build_node(op->builder, OP_TensorArrayGradV3, VALUES(inputs[0], flow),
                          ATTRS(attr_string("source", op->differentiation->name)));
  inputs[0] = node_output(twin, 0);
  inputs[last] = node_output(twin, 1);
}

static void apply_linear(const OpTangents *op) {
  Builder *builder = op->builder;
  const Node *node = op->node;
  Value *inputs = builder_new_values(builder, node->input_count);
  if (!inputs) {
    return;
  }
  for (int i = 0; i < node->input_count; i++) {
    DType dtype = value_dtype(node->inputs[i]);
    inputs[i] = dtype_has_gradient(dtype)
                    ? tangent_or_zeros(builder, op->tangents[i], node->inputs[i], dtype)
                    : node->inputs[i];
  }
  if (op_has(node->op, USES_ARRAYS)) {
    turn_to_twin(op, inputs);
  }
  Node *copy = build_node(builder, node->op, (Values){inputs, node->input_count}, node->attrs);
  for (int i = 0; i < node->output_count; i++) {
    op->outputs[i] = node_output(copy, i);
  }
}

static bool is_real_elementwise(const Node *node) {
  DType dtype = node->types[0].dtype;
  for (int i = 0; i < node->input_count; i++) {
    if (value_dtype(node->inputs[i]) != dtype) {
      return false;
    }
  }
  return op_has(node->op, KEEPS_SHAPE | BROADCASTS) && dtype_is_floating(dtype);
}

static bool reduces_since(const Builder *builder, int first) {
  for (int id = first; id < builder->function->nodes.count; id++) {
    if (op_has(builder->function->nodes.items[id]->op, REDUCES)) {
      return true;
    }
  }
  return false;
}

/* Returns false if the rule turns out to mix elements. */
static bool apply_elementwise(const OpTangents *op) {
  Builder *builder = op->builder;
  const Node *node = op->node;
  int first = builder->function->nodes.count;
  Value sum = NO_VALUE;
  bool is_full = true; /* The sum has the output's shape, since each input has had its say. */
  for (int i = 0; i < node->input_count; i++) {
    Value term = NO_VALUE;
    Step step = {builder, node, .source = node, .keeps_broadcast = true};
    if (op->tangents[i].node && step_begin(&step, op->differentiation, &op->tangents[i])) {
      step.sums[i] = &term;
      step_apply_rule(&step);
    }
    is_full &= term.node || value_shape(node->inputs[i])->rank == 0;
    bool subtracts = sum.node && term.node && term.node->op == OP_Neg;
    sum = subtracts ? build_subtract(builder, sum, term.node->inputs[0])
                    : build_gradient_sum(builder, sum, term);
  }
  if (reduces_since(builder, first)) {
    return false;
  }
  is_full |= !sum.node || op_has(node->op, KEEPS_SHAPE);
  op->outputs[0] = is_full ? sum : build_fitted_seed(builder, sum, node_output(node, 0));
  return true;
}

/* The nodes that one rule has built, at the end of the builder's function. */
typedef struct {
  int first;
  int count;
  Value **sums; /* By node, then by output. NULL for a node that does not depend on a dummy. */
} Region;

static Value *sum_in(const Builder *builder, const Region *region, Value value) {
  const Node *node = value.node;
  int at = node ? node->id - region->first : -1;
  bool is_inside =
      at >= 0 && at < region->count && builder->function->nodes.items[node->id] == node;
  return is_inside && region->sums[at] && dtype_has_gradient(value_dtype(value))
             ? &region->sums[at][value.index]
             : NULL;
}

static Status find_dependents(const OpTangents *op, const Value *duals, Region *region) {
  Arena *scratch = op->differentiation->scratch;
  region->count = op->builder->function->nodes.count - region->first;
  TRY(ARENA_NEW(scratch, &region->sums, region->count));
  for (int at = 0; at < region->count; at++) {
    const Node *node = op->builder->function->nodes.items[region->first + at];
    bool depends = false;
    for (int i = 0; i < op->node->output_count; i++) {
      depends |= duals[i].node == node;
    }
    for (int i = 0; i < node->input_count; i++) {
      depends |= sum_in(op->builder, region, node->inputs[i]) != NULL;
    }
    TRY(depends ? ARENA_NEW(scratch, &region->sums[at], node->output_count) : STATUS_OK);
  }
  return STATUS_OK;
}

static void reverse_in_region(const OpTangents *op, const Region *region, int at) {
  const Node *node = op->builder->function->nodes.items[region->first + at];
  bool has_gradient = false;
  for (int i = 0; region->sums[at] && i < node->output_count; i++) {
    has_gradient |= region->sums[at][i].node != NULL;
  }
  Step step = {op->builder, node, .source = node};
  if (has_gradient && step_begin(&step, op->differentiation, region->sums[at])) {
    bool wants_any = false;
    for (int i = 0; i < node->input_count; i++) {
      step.sums[i] = sum_in(op->builder, region, node->inputs[i]);
      wants_any |= step.sums[i] != NULL;
    }
    if (wants_any) {
      step_apply_rule(&step);
    }
  }
}

static void transpose_rule(const OpTangents *op) {
  Builder *builder = op->builder;
  const Node *node = op->node;
  Region region = {builder->function->nodes.count};
  Value *duals = builder_new_values(builder, node->output_count);
  Value *gradients = builder_new_values(builder, node->input_count);
  for (int i = 0; duals && i < node->output_count; i++) {
    if (op->active[i] != DTYPE_INVALID) {
      duals[i] = build_zero_gradient(builder, node_output(node, i), node->types[i].dtype);
    }
  }
  Step step = {builder, node, .source = node};
  if (!gradients || !step_begin(&step, op->differentiation, duals)) {
    return;
  }
  for (int i = 0; i < node->input_count; i++) {
    step.sums[i] = op->tangents[i].node ? &gradients[i] : NULL;
  }
  step_apply_rule(&step);
  if (!builder_check(builder, find_dependents(op, duals, &region))) {
    return;
  }
  for (int i = 0; i < node->input_count; i++) {
    Value *sum = sum_in(builder, &region, gradients[i]);
    if (sum) {
      *sum = build_gradient_sum(builder, *sum, op->tangents[i]);
    }
  }
  for (int at = region.count - 1; at >= 0; at--) {
    reverse_in_region(op, &region, at);
  }
  for (int i = 0; i < node->output_count; i++) {
    const Value *sum = sum_in(builder, &region, duals[i]);
    op->outputs[i] = sum ? *sum : NO_VALUE;
  }
}

static const Value *call_registered(const Transposition *transposition, const Value *seeds) {
  Builder *builder = transposition->builder;
  return build_outputs(builder, build_registered_gradient(builder, transposition->context, seeds));
}

static void transpose_registered(const OpTangents *op) {
  Builder *builder = op->builder;
  const Node *node = op->node;
  Value *tangents = builder_new_values(builder, node->input_count);
  const Value *outputs = build_outputs(builder, node);
  const Function *gradient = node->callees[0]->gradient;
  bool is_linear = false;
  if (builder_failed(builder) ||
      !builder_check(builder,
                     prove_gradient_linear(op->differentiation->scratch, node, &is_linear))) {
    return;
  }
  for (int i = 0; i < node->input_count; i++) {
    tangents[i] = registered_gradient_reaches(node, i) ? op->tangents[i] : NO_VALUE;
  }
  Transposition transposition = {builder,
                                 {outputs, node->output_count},
                                 op->active,
                                 {tangents, node->input_count},
                                 call_registered,
                                 node,
                                 is_linear ? NULL : gradient,
                                 !(gradient->effects & WRITES_VARIABLE)};
  build_transposition(&transposition, op->outputs);
}

void build_op_tangents(const OpTangents *op) {
  const Node *node = op->node;
  if (node_has_registered_gradient(node)) {
    transpose_registered(op);
  } else if (op_has(node->op, LINEAR) && !node_has_override(node)) {
    apply_linear(op);
  } else if (!is_real_elementwise(node) || !apply_elementwise(op)) {
    transpose_rule(op);
  }
}
