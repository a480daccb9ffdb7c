/* Gradients of the ops that hand a value on, and the ops that are constants to a gradient. */
#include "autodiff/rule.h"

static void identities_gradient(const Step *step) {
  for (int i = 0; i < step->node->output_count; i++) {
    step_give(step, i, step_gradient(step, i));
  }
}

static Value push_gradient(const Step *step, int input) {
  return input == 1 ? step->gradient : NO_VALUE;
}

static void prevented_gradient(const Step *step) {
  Status status = status_invalid("the model forbids a gradient here: %s",
                                 attrs_string(step->node->attrs, "message"));
  builder_check(step->builder, node_blame(status, step->source));
}

static const Rule rules[] = {
    {OP_Identity, pass_gradient},
    {OP_IdentityN, .whole = identities_gradient},
    {OP_Snapshot, pass_gradient},
    {OP_GuaranteeConst, pass_gradient},
    {OP_EnsureShape, pass_gradient},
    {OP_PlaceholderWithDefault, pass_gradient},
    {OP_Print, pass_gradient},
    {OP_CheckNumerics, pass_gradient},
    {OP_ReadVariableOp, pass_gradient},
    {OP_StackPushV2, .each = push_gradient},
    {OP_PreventGradient, .whole = prevented_gradient},
    {OP_StopGradient},
};

const Rules source_rules = {rules, COUNT_OF(rules)};
