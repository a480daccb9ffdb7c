/* Gradients of the special functions. The incomplete integrals have one only for their limit. */
#include <math.h>

#include "autodiff/rule.h"

static Value quantile_gradient(const Step *step) {
  Builder *builder = step->builder;
  bool is_normal = step->node->op == OP_Ndtri;
  Value square = build_unary(builder, OP_Square, step_output(step, 0));
  Value growth = build_unary(builder, OP_Exp, build_scaled(builder, square, is_normal ? 0.5 : 1));
  Value slope = build_scaled(builder, growth, is_normal ? sqrt(2 * M_PI) : 1 / M_2_SQRTPI);
  return build_multiply(builder, step->gradient, slope);
}

static Value bessel_gradient(const Step *step) {
  Builder *builder = step->builder;
  bool is_first_order = step->node->op == OP_BesselI1e;
  Value x = step_input(step, 0);
  Value y = step_output(step, 0);
  Value sibling = build_unary(builder, is_first_order ? OP_BesselI0e : OP_BesselI1e, x);
  Value decay = build_multiply(builder, build_unary(builder, OP_Sign, x), y);
  Value slope = build_subtract(builder, sibling, decay);
  if (is_first_order) {
    slope = build_subtract(builder, slope, build_binary(builder, OP_DivNoNan, y, x));
    slope = build_select(builder, build_with_number(builder, OP_Equal, x, 0),
                         build_scalar_like(builder, x, 0.5), slope);
  }
  return build_multiply(builder, step->gradient, slope);
}

/* The logarithm of x^(a - 1) / gamma(a), where `op` is Xlogy; or with 1 + x, if it is Xlog1py. */
static Value build_log_factor(Builder *builder, Op op, Value a, Value x) {
  Value power = build_binary(builder, op, build_shifted(builder, a, -1), x);
  return build_subtract(builder, power, build_unary(builder, OP_Lgamma, a));
}

static Value integral_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  if (input != step->node->input_count - 1) {
    return step_refuse(step, input);
  }
  Value a = step_input(step, 0);
  Value x = step_input(step, input);
  Value rest = build_unary(builder, OP_Neg, x);
  if (step->node->op == OP_Betainc) {
    Value b = step_input(step, 1);
    rest = build_log_factor(builder, OP_Xlog1py, b, rest);
    rest = build_add(builder, rest, build_unary(builder, OP_Lgamma, build_add(builder, a, b)));
  }
  Value exponent = build_add(builder, build_log_factor(builder, OP_Xlogy, a, x), rest);
  Value gradient = build_multiply(builder, step->gradient, build_unary(builder, OP_Exp, exponent));
  if (step->node->op == OP_Igammac) {
    gradient = build_unary(builder, OP_Neg, gradient);
  }
  return build_sum_like(builder, gradient, x);
}

static const Rule rules[] = {
    {OP_Erfinv, quantile_gradient},          {OP_Ndtri, quantile_gradient},
    {OP_BesselI0e, bessel_gradient},         {OP_BesselI1e, bessel_gradient},
    {OP_Igamma, .each = integral_gradient},  {OP_Igammac, .each = integral_gradient},
    {OP_Betainc, .each = integral_gradient},
};

const Rules special_rules = {rules, COUNT_OF(rules)};
