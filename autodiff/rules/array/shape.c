/* Gradients of the ops that change a shape, or make a tensor from scalars. */
#include "autodiff/rule.h"

static Value reshape_gradient(const Step *step) {
  return build_reshape_like(step->builder, step->gradient, step_input(step, 0));
}

static Value expand_dims_gradient(const Step *step) {
  const Tensor *axis = value_constant(step_input(step, 1));
  if (!axis || axis->count != 1) {
    return reshape_gradient(step);
  }
  int64_t position = tensor_get_integer(axis, 0);
  return build(step->builder, OP_Squeeze, VALUES(step->gradient),
               ATTRS(attr_ints("squeeze_dims", &position, 1)));
}

static Value broadcast_gradient(const Step *step) {
  return build_sum_like(step->builder, step->gradient, step_input(step, 0));
}

/* The gradient of a scalar of which each element of the output holds `share` times. */
static Value share_gradient(const Step *step, int input, Value share) {
  Builder *builder = step->builder;
  Value weighted = build_widened(builder, step->gradient);
  if (share.node) {
    weighted = build_multiply(builder, weighted, build_cast(builder, share, value_dtype(weighted)));
  }
  Value total = build_cast(builder, build_total(builder, weighted), value_dtype(step->gradient));
  return build_reshape_like(builder, total, step_input(step, input));
}

static Value fill_gradient(const Step *step, int input) {
  return share_gradient(step, input, NO_VALUE);
}

static Value range_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  if (input != 2) {
    return input == 0 ? share_gradient(step, 0, NO_VALUE) : NO_VALUE;
  }
  Value steps = build_iota(builder, build_dim(builder, step->gradient, 0));
  return share_gradient(step, 2, steps);
}

/* For an op that is linear in its scalars at `first` and after it: the shares of one of them are
 * what the op gives with that one at 1 and the other at 0. */
static Value scalar_pair_gradient(const Step *step, int input, int first) {
  Value inputs[4];
  memcpy(inputs, step->node->inputs, sizeof *inputs * step->node->input_count);
  for (int i = first; i < first + 2; i++) {
    inputs[i] = build_scalar_like(step->builder, step->gradient, i == input);
  }
  Values values = {inputs, step->node->input_count};
  return share_gradient(step, input,
                        build(step->builder, step->node->op, values, step->node->attrs));
}

static Value lin_space_gradient(const Step *step, int input) {
  return scalar_pair_gradient(step, input, 0);
}

static Value one_hot_gradient(const Step *step, int input) {
  return scalar_pair_gradient(step, input, 2);
}

static const Rule rules[] = {
    {OP_Reshape, reshape_gradient},
    {OP_Squeeze, reshape_gradient},
    {OP_ExpandDims, expand_dims_gradient},
    {OP_BroadcastTo, broadcast_gradient},
    {OP_Fill, .each = fill_gradient},
    {OP_Range, .each = range_gradient},
    {OP_LinSpace, .each = lin_space_gradient},
    {OP_OneHot, .each = one_hot_gradient},
    {OP_Bitcast},
    {OP_ZerosLike},
    {OP_OnesLike},
};

const Rules shape_rules = {rules, COUNT_OF(rules)};
