/* Proves that a registered gradient is linear in the gradients that it is given. The proof knows
 * only straight code and calls, and failing to find one merely costs a check at run time. */
#include "autodiff/forward/transpose.h"

/* How a value depends on those gradients. The first two do not depend on them at all. */
typedef enum { FIXED, ZERO, PROPORTIONAL, ARBITRARY } Dependence;

enum { MAX_CALL_DEPTH = 6 };

static bool varies(Dependence dependence) {
  return dependence >= PROPORTIONAL;
}

static bool gives_zeros(const Node *node, const Dependence *inputs) {
  if (node->op == OP_Fill) {
    return inputs[1] == ZERO;
  }
  const Tensor *constant = node->op == OP_Const ? value_constant(node_output(node, 0)) : NULL;
  if (!constant || !dtype_is_floating(constant->dtype)) {
    return node->op == OP_ZerosLike;
  }
  for (int64_t i = 0; i < constant->count; i++) {
    if (tensor_get_real(constant, i) != 0) {
      return false;
    }
  }
  return true;
}

/* Whether the node is linear in one input while the others stay fixed. */
static bool is_factor(const Node *node, int input) {
  switch (node->op) {
  case OP_Mul:
  case OP_MatMul:
  case OP_BatchMatMulV2:
    return true;
  case OP_RealDiv:
  case OP_DivNoNan:
  case OP_MulNoNan:
  case OP_ReluGrad:
    return input == 0;
  case OP_TanhGrad:
  case OP_SigmoidGrad:
  case OP_SqrtGrad:
  case OP_RsqrtGrad:
  case OP_ReciprocalGrad:
    return input == 1;
  default:
    return false;
  }
}

/* Beside those with the trait, these ops are linear, though they broadcast or change the type. */
static bool is_sum(const Node *node) {
  return op_has(node->op, LINEAR) || node->op == OP_AddV2 || node->op == OP_Sub ||
         node->op == OP_Neg || node->op == OP_SelectV2 || node->op == OP_Cast;
}

static Dependence through_op(const Node *node, const Dependence *inputs) {
  int varying = 0, last = 0;
  bool has_offset = false;
  for (int i = 0; i < node->input_count; i++) {
    if (inputs[i] == ARBITRARY) {
      return ARBITRARY;
    }
    varying += varies(inputs[i]);
    last = varies(inputs[i]) ? i : last;
    has_offset |= inputs[i] == FIXED && dtype_has_gradient(value_dtype(node->inputs[i]));
  }
  if (varying == 0) {
    return FIXED;
  }
  bool is_linear = (is_sum(node) && !has_offset) || (varying == 1 && is_factor(node, last));
  bool is_hidden = op_has(node->op, FORWARDS) || node_has_override(node); /* As by StopGradient. */
  return is_linear && !is_hidden ? PROPORTIONAL : ARBITRARY;
}

static Status trace(Arena *scratch, const Function *function, const Dependence *parameters,
                    int depth, Dependence *out_results);

/* A function that states its own gradient, as a linear solver does, is taken at its word: it is
 * linear in some operands if their gradients do not depend on them. */
static Status through_registered(Arena *scratch, const Node *node, const Dependence *inputs,
                                 Dependence *out_dependence) {
  const Function *gradient = node->callees[0]->gradient;
  *out_dependence = ARBITRARY;
  if (gradient->parameter_count < node->input_count || gradient->result_count < node->input_count) {
    return STATUS_OK;
  }
  Dependence *parameters, *results;
  TRY(ARENA_NEW(scratch, &parameters, gradient->parameter_count));
  TRY(ARENA_NEW(scratch, &results, gradient->result_count));
  memcpy(parameters, inputs, sizeof *inputs * node->input_count);
  TRY(trace(scratch, gradient, parameters, MAX_CALL_DEPTH, results));
  for (int i = 0; i < node->input_count; i++) {
    if (inputs[i] == ARBITRARY || (varies(inputs[i]) && results[i] != FIXED)) {
      return STATUS_OK;
    }
  }
  *out_dependence = PROPORTIONAL;
  return STATUS_OK;
}

static Status through_node(Arena *scratch, const Node *node, const Dependence *inputs, int depth,
                           Dependence *out_outputs) {
  bool any_varies = false;
  for (int i = op_has(node->op, READS_SHAPE); i < node->input_count; i++) {
    any_varies |= varies(inputs[i]);
  }
  bool descends = any_varies && node->op == OP_StatefulPartitionedCall && depth < MAX_CALL_DEPTH;
  if (op_has(node->op, FORWARDS) && node_hands_on(node)) {
    memcpy(out_outputs, inputs, sizeof *inputs * node->output_count);
    return STATUS_OK;
  }
  if (descends && !node_has_registered_gradient(node)) {
    return trace(scratch, node->callees[0], inputs, depth + 1, out_outputs);
  }
  Dependence all = gives_zeros(node, inputs) ? ZERO : any_varies ? through_op(node, inputs) : FIXED;
  TRY(descends ? through_registered(scratch, node, inputs, &all) : STATUS_OK);
  for (int i = 0; i < node->output_count; i++) {
    bool is_rounded = all == PROPORTIONAL && !dtype_has_gradient(node->types[i].dtype);
    out_outputs[i] = is_rounded ? ARBITRARY : all;
  }
  return STATUS_OK;
}

static Status trace(Arena *scratch, const Function *function, const Dependence *parameters,
                    int depth, Dependence *out_results) {
  int *first;
  Dependence *values;
  TRY(number_values(scratch, function, &first));
  TRY(ARENA_NEW(scratch, &values, first[function->nodes.count]));
  for (int id = 0; id < function->parameter_count; id++) {
    values[first[id]] = parameters[id];
  }
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    Dependence *inputs;
    TRY(ARENA_NEW(scratch, &inputs, node->input_count));
    for (int i = 0; i < node->input_count; i++) {
      inputs[i] = values[first[node->inputs[i].node->id] + node->inputs[i].index];
    }
    TRY(through_node(scratch, node, inputs, depth, &values[first[id]]));
  }
  for (int i = 0; i < function->result_count; i++) {
    out_results[i] = values[first[function->results[i].node->id] + function->results[i].index];
  }
  return STATUS_OK;
}

Status prove_gradient_linear(Arena *scratch, const Node *call, bool *out_is_linear) {
  const Function *gradient = call->callees[0]->gradient;
  Dependence *parameters, *results;
  TRY(ARENA_NEW(scratch, &parameters, gradient->parameter_count));
  TRY(ARENA_NEW(scratch, &results, gradient->result_count));
  for (int i = call->input_count; i < gradient->parameter_count; i++) {
    bool is_seed = dtype_has_gradient(value_dtype(function_parameter(gradient, i)));
    parameters[i] = is_seed ? PROPORTIONAL : FIXED;
  }
  TRY(trace(scratch, gradient, parameters, 0, results));
  *out_is_linear = !(gradient->effects & WRITES_VARIABLE);
  for (int i = 0; i < gradient->result_count; i++) {
    *out_is_linear &= results[i] == ZERO || results[i] == PROPORTIONAL ||
                      !dtype_has_gradient(value_dtype(gradient->results[i]));
  }
  return STATUS_OK;
}
