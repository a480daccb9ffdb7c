#include "functions/analysis/counters.h"

static Value behind_identities(Value value) {
  enum { MOST_STEPS = 8 }; /* A chain of them may be as long as the graph. */
  for (int step = 0; step < MOST_STEPS; step++) {
    if (value.node->op == OP_Identity || value.node->op == OP_IdentityN) {
      value = value.node->inputs[value.index];
    }
  }
  return value;
}

int64_t counter_step(const Function *body, int variable) {
  Value parameter = function_parameter(body, variable);
  const Node *sum = behind_identities(body->results[variable]).node;
  DType dtype = value_dtype(parameter);
  if ((dtype != DTYPE_INT32 && dtype != DTYPE_INT64) || value_shape(parameter)->rank != 0 ||
      (sum->op != OP_AddV2 && sum->op != OP_Add && sum->op != OP_Sub)) {
    return 0;
  }
  for (int side = 0; side < (sum->op == OP_Sub ? 1 : 2); side++) {
    const Tensor *amount = value_constant(sum->inputs[1 - side]);
    if (amount && amount->shape.rank == 0 &&
        value_equal(behind_identities(sum->inputs[side]), parameter)) {
      int64_t step = tensor_get_integer(amount, 0);
      return step < -INT32_MAX || step > INT32_MAX ? 0 : sum->op == OP_Sub ? -step : step;
    }
  }
  return 0;
}
