/* The verifier. */
#include "functions/ir/verify.h"

/* An output of an op that Whorl lacks has no dtype, and suits anything. */
static bool dtypes_agree(DType a, DType b) {
  return a == b || a == DTYPE_INVALID || b == DTYPE_INVALID;
}

static Status check_operands(const Node *node, const Function *callee) {
  if (!callee->finished) {
    return STATUS_OK; /* A recursive call; verify_program comes back to it. */
  }
  int first = node_first_operand(node);
  int count = node->input_count - first;
  if (node->op == OP_SymbolicGradient) {
    count -= callee->result_count;
  }
  if (count != callee->parameter_count) {
    return status_invalid("function '%s' takes %d argument%s, but is given %d", callee->name,
                          callee->parameter_count, callee->parameter_count == 1 ? "" : "s", count);
  }
  for (int i = 0; i < count; i++) {
    DType given = value_dtype(node->inputs[first + i]);
    DType wanted = value_dtype(function_parameter(callee, i));
    if (!dtypes_agree(given, wanted)) {
      return status_invalid("argument %d of function '%s' must be %s, but is %s", i, callee->name,
                            dtype_name(wanted), dtype_name(given));
    }
  }
  return STATUS_OK;
}

static Status check_result_count(const Function *callee, int count) {
  if (callee->result_count == count) {
    return STATUS_OK;
  }
  return status_invalid("function '%s' must give %d result%s, but gives %d", callee->name, count,
                        count == 1 ? "" : "s", callee->result_count);
}

static Status check_result(const Function *callee, int index, DType wanted) {
  DType given = function_result_type(callee, index)->dtype;
  if (dtypes_agree(given, wanted)) {
    return STATUS_OK;
  }
  return status_invalid("result %d of function '%s' must be %s, but is %s", index, callee->name,
                        dtype_name(wanted), dtype_name(given));
}

static Status check_loop(const Node *node) {
  TRY(check_result_count(node->callees[0], 1));
  TRY(check_result(node->callees[0], 0, DTYPE_BOOL));
  TRY(check_result_count(node->callees[1], node->input_count));
  for (int i = 0; i < node->input_count; i++) {
    TRY(check_result(node->callees[1], i, value_dtype(node->inputs[i])));
  }
  return STATUS_OK;
}

static Status check_branch(const Node *node) {
  DType wanted = node->op == OP_If ? DTYPE_BOOL : DTYPE_INT32;
  if (!dtypes_agree(value_dtype(node->inputs[0]), wanted)) {
    return status_invalid("its selector must be %s, but is %s", dtype_name(wanted),
                          dtype_name(value_dtype(node->inputs[0])));
  }
  const Function *first = node->callees[0];
  for (int arm = 1; arm < node->callee_count; arm++) {
    TRY(check_result_count(node->callees[arm], first->result_count));
    for (int i = 0; i < first->result_count; i++) {
      TRY(check_result(node->callees[arm], i, function_result_type(first, i)->dtype));
    }
  }
  return STATUS_OK;
}

Status verify_signatures(const Node *node) {
  bool takes_two = node->op == OP_While || node->op == OP_If;
  if (node->callee_count == 0 || (takes_two && node->callee_count != 2)) {
    return status_invalid("it cannot have %d functions", node->callee_count);
  }
  if (node->input_count < node_first_operand(node)) {
    return status_invalid("it has no selector");
  }
  for (int i = 0; i < node->callee_count; i++) {
    TRY(check_operands(node, node->callees[i]));
  }
  if (node->op == OP_While) {
    return check_loop(node);
  }
  return node_first_operand(node) > 0 ? check_branch(node) : STATUS_OK;
}

/* Each callee of a _Fused, a _Map or a _Tasks takes all its inputs, and its outputs are their
 * results in a row. */
static Status check_gathered_results(const Node *node) {
  int output = 0;
  for (int k = 0; k < node->callee_count; k++) {
    const Function *callee = node->callees[k];
    TRY(check_operands(node, callee));
    for (int i = 0; i < callee->result_count; i++) {
      TRY(check_result(callee, i, value_dtype(node_output(node, output++))));
    }
  }
  if (output != node->output_count || node->callee_count == 0 ||
      (node->op != OP_Tasks && node->callee_count > 1)) {
    return status_error(CODE_INTERNAL, "its functions do not match its outputs");
  }
  return STATUS_OK;
}

static bool is_before(const Node *node, const Function *function, int end) {
  return node && node->function == function && node->id >= 0 && node->id < end &&
         function->nodes.items[node->id] == node;
}

static bool is_defined(Value value, const Function *function, int end) {
  return is_before(value.node, function, end) && value.index >= 0 &&
         value.index < value.node->output_count;
}

static Status verify_node(const Function *function, int position) {
  const Node *node = function->nodes.items[position];
  if (node->id != position || node->function != function) {
    return status_error(CODE_INTERNAL, "it does not know its place");
  }
  if ((node->op == OP_Parameter) != (position < function->parameter_count)) {
    return status_error(CODE_INTERNAL, "the parameters must come first");
  }
  if (op_definition(node->op)->form == FORM_BORDER) {
    return status_error(CODE_INTERNAL, "its op belongs in graphs only");
  }
  for (int i = 0; i < node->input_count; i++) {
    if (!is_defined(node->inputs[i], function, position)) {
      return status_error(CODE_INTERNAL, "input %d is not an earlier value of its function", i);
    }
  }
  for (int i = 0; i < node->controls.count; i++) {
    if (!is_before(node->controls.items[i], function, position)) {
      return status_error(CODE_INTERNAL, "control %d is not an earlier node of its function", i);
    }
  }
  if (node->op == OP_BlockMap) {
    TRY(check_result_count(node->callees[node->callee_count - 1], node->output_count - 1));
    return check_operands(node, node->callees[node->callee_count - 1]);
  }
  if (node->op == OP_Fused || node->op == OP_Map || node->op == OP_Tasks) {
    return check_gathered_results(node);
  }
  return node_is_control_flow(node) ? verify_signatures(node) : STATUS_OK;
}

static Status verify_function(const Function *function) {
  if (!function->finished) {
    return status_error(CODE_INTERNAL, "it was never finished");
  }
  for (int i = 0; i < function->nodes.count; i++) {
    TRY(node_blame(verify_node(function, i), function->nodes.items[i]));
  }
  for (int i = 0; i < function->result_count; i++) {
    if (!is_defined(function->results[i], function, function->nodes.count)) {
      return status_error(CODE_INTERNAL, "result %d is not one of its values", i);
    }
  }
  return STATUS_OK;
}

Status verify_program(Function *root) {
  Arena scratch = {0};
  FunctionArray functions;
  Status status = function_closure(&scratch, root, &functions);
  for (int i = 0; !status && i < functions.count; i++) {
    const Function *function = functions.items[i];
    status =
        status_note(verify_function(function), "while verifying function '%s'", function->name);
  }
  arena_free(&scratch);
  return status;
}
