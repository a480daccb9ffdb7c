/* Gradients of convolutions, pools, softmax and the CTC loss. */
#include "autodiff/rule.h"

/* A convolution and its two gradients are one form in three tensors, solved for each in turn. */
typedef enum { IMAGE, FILTER, RESPONSE, ROLE_COUNT } Role;

static const Op convolutions[][ROLE_COUNT] = {
    {OP_Conv2DBackpropInput, OP_Conv2DBackpropFilter, OP_Conv2D},
    {OP_Conv3DBackpropInputV2, OP_Conv3DBackpropFilterV2, OP_Conv3D},
    {OP_DepthwiseConv2dNativeBackpropInput, OP_DepthwiseConv2dNativeBackpropFilter,
     OP_DepthwiseConv2dNative},
};

/* An input's position is its role. The output's gradient takes the role of the output, and the
 * tensor that is solved for gives only its shape. */
static Value solve_convolution(const Step *step, const Op *family, Role output, Role wanted) {
  Value operands[ROLE_COUNT];
  for (int role = 0; role < ROLE_COUNT; role++) {
    operands[role] = role == (int)output ? step->gradient : step_input(step, role);
  }
  if (wanted != RESPONSE) {
    operands[wanted] = build_shape(step->builder, operands[wanted]);
  }
  Values inputs = {operands, wanted == RESPONSE ? 2 : 3};
  return build(step->builder, family[wanted], inputs, step->node->attrs);
}

static Value convolution_gradient(const Step *step, int input) {
  for (int family = 0; family < COUNT_OF(convolutions); family++) {
    for (int role = 0; role < ROLE_COUNT; role++) {
      if (convolutions[family][role] == step->node->op) {
        return solve_convolution(step, convolutions[family], (Role)role, (Role)input);
      }
    }
  }
  return NO_VALUE;
}

/* Each row is a pool, its gradient, and the gradient of that. */
static const Op max_pools[][3] = {
    {OP_MaxPool, OP_MaxPoolGrad, OP_MaxPoolGradGrad},
    {OP_MaxPoolV2, OP_MaxPoolGradV2, OP_MaxPoolGradGradV2},
    {OP_MaxPool3D, OP_MaxPool3DGrad, OP_MaxPool3DGradGrad},
};

static Value route_through_maxima(const Step *step, Op op, bool is_pool) {
  const Node *node = step->node;
  Value inputs[5] = {node->inputs[0], is_pool ? step_output(step, 0) : node->inputs[1],
                     step->gradient};
  int count = 3;
  for (int i = is_pool ? 1 : 3; i < node->input_count; i++) {
    inputs[count++] = node->inputs[i];
  }
  return build(step->builder, op, (Values){inputs, count}, node->attrs);
}

/* The places of the maxima do not move, so only what is routed through them has a gradient. */
static Value max_pool_gradient(const Step *step, int input) {
  for (int family = 0; family < COUNT_OF(max_pools); family++) {
    for (int order = 0; order < 3; order++) {
      if (max_pools[family][order] == step->node->op && input == (order == 0 ? 0 : 2)) {
        return route_through_maxima(step, max_pools[family][order == 1 ? 2 : 1], order == 0);
      }
    }
  }
  return NO_VALUE;
}

static Value average_pool_gradient(const Step *step) {
  Op op = step->node->op == OP_AvgPool ? OP_AvgPoolGrad : OP_AvgPool3DGrad;
  Value shape = build_shape(step->builder, step_input(step, 0));
  return build(step->builder, op, VALUES(shape, step->gradient), step->node->attrs);
}

static Value average_unpool_gradient(const Step *step, int input) {
  (void)input;
  Op op = step->node->op == OP_AvgPoolGrad ? OP_AvgPool : OP_AvgPool3D;
  return build(step->builder, op, VALUES(step->gradient), step->node->attrs);
}

static Value sum_of_rows(Builder *builder, Value x) {
  return build_reduce(builder, OP_Sum, x, build_int32(builder, -1), true);
}

static Value softmax_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value softmax = step_output(step, 0);
  Value mean = sum_of_rows(builder, build_multiply(builder, step->gradient, softmax));
  return build_multiply(builder, build_subtract(builder, step->gradient, mean), softmax);
}

static Value log_softmax_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value softmax = build_unary(builder, OP_Exp, step_output(step, 0));
  Value shares = build_multiply(builder, sum_of_rows(builder, step->gradient), softmax);
  return build_subtract(builder, step->gradient, shares);
}

/* The op gives its own gradient as its second output, which has none itself. */
static void ctc_loss_gradient(const Step *step) {
  if (step_gradient(step, 1).node) {
    step_refuse(step, 0);
    return;
  }
  Value weights = build_expand_dims(step->builder, step->gradient, 1);
  step_give(step, 0, build_multiply(step->builder, step_output(step, 1), weights));
}

static const Rule rules[] = {
    {OP_Conv2D, .each = convolution_gradient},
    {OP_Conv2DBackpropInput, .each = convolution_gradient},
    {OP_Conv2DBackpropFilter, .each = convolution_gradient},
    {OP_Conv3D, .each = convolution_gradient},
    {OP_Conv3DBackpropInputV2, .each = convolution_gradient},
    {OP_Conv3DBackpropFilterV2, .each = convolution_gradient},
    {OP_DepthwiseConv2dNative, .each = convolution_gradient},
    {OP_DepthwiseConv2dNativeBackpropInput, .each = convolution_gradient},
    {OP_DepthwiseConv2dNativeBackpropFilter, .each = convolution_gradient},
    {OP_MaxPool, .each = max_pool_gradient},
    {OP_MaxPoolGrad, .each = max_pool_gradient},
    {OP_MaxPoolGradGrad, .each = max_pool_gradient},
    {OP_MaxPoolV2, .each = max_pool_gradient},
    {OP_MaxPoolGradV2, .each = max_pool_gradient},
    {OP_MaxPoolGradGradV2, .each = max_pool_gradient},
    {OP_MaxPool3D, .each = max_pool_gradient},
    {OP_MaxPool3DGrad, .each = max_pool_gradient},
    {OP_MaxPool3DGradGrad, .each = max_pool_gradient},
    {OP_AvgPool, average_pool_gradient},
    {OP_AvgPool3D, average_pool_gradient},
    {OP_AvgPoolGrad, .each = average_unpool_gradient},
    {OP_AvgPool3DGrad, .each = average_unpool_gradient},
    {OP_Softmax, softmax_gradient},
    {OP_LogSoftmax, log_softmax_gradient},
    {OP_CTCLoss, .whole = ctc_loss_gradient},
};

const Rules network_rules = {rules, COUNT_OF(rules)};
