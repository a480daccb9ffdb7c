/* Gradients of the special functions. */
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

/* An incomplete integral from zero, in float64. */
typedef struct {
  bool is_beta;
  Value operands[3]; /* The parameters, then the limit. */
  Value is_nearly_one;
} Integral;

/* The slope by the limit, which is the integrand. */
static Value build_density(Builder *builder, const Integral *integral) {
  const Value *in = integral->operands;
  Value x = in[integral->is_beta ? 2 : 1];
  Value rest = build_unary(builder, OP_Neg, x);
  if (integral->is_beta) {
    rest = build_log_factor(builder, OP_Xlog1py, in[1], rest);
    rest =
        build_add(builder, rest, build_unary(builder, OP_Lgamma, build_add(builder, in[0], in[1])));
  }
  Value exponent = build_add(builder, build_log_factor(builder, OP_Xlogy, in[0], x), rest);
  return build_unary(builder, OP_Exp, exponent);
}

/* The integral, less 1 where it is nearly that, since the complement keeps more digits there. */
static Value build_integral(Builder *builder, const Integral *integral) {
  const Value *in = integral->operands;
  Value lower, upper;
  if (integral->is_beta) {
    Value rest = build_subtract(builder, build_scalar_like(builder, in[2], 1), in[2]);
    lower = build(builder, OP_Betainc, (Values){in, 3}, NO_ATTRS);
    upper = build(builder, OP_Betainc, VALUES(in[1], in[0], rest), NO_ATTRS);
  } else {
    lower = build_binary(builder, OP_Igamma, in[0], in[1]);
    upper = build_binary(builder, OP_Igammac, in[0], in[1]);
  }
  return build_select(builder, integral->is_nearly_one, build_unary(builder, OP_Neg, upper), lower);
}

/* A small part of the distance over which a parameter changes the integrand by a factor of e. */
static Value build_spacing(Builder *builder, const Integral *integral, int parameter) {
  const Value *in = integral->operands;
  Value own = in[parameter];
  Value x = in[integral->is_beta ? 2 : 1];
  Value rate = parameter == 0 ? build_unary(builder, OP_Log, x)
                              : build_unary(builder, OP_Log1p, build_unary(builder, OP_Neg, x));
  rate = build_subtract(builder, rate, build_unary(builder, OP_Digamma, own));
  if (integral->is_beta) {
    rate = build_add(builder, rate,
                     build_unary(builder, OP_Digamma, build_add(builder, in[0], in[1])));
  }
  Value bend = build_add(builder, build_unary(builder, OP_Reciprocal, own),
                         build_unary(builder, OP_Rsqrt, own));
  rate = build_add(builder, build_unary(builder, OP_Abs, rate), bend);
  Value spacing = build_divide(builder, build_scalar_like(builder, rate, 1.0 / 64), rate);
  return build_unary(builder, OP_StopGradient, spacing);
}

/* The slope by a parameter has no closed form, and TensorFlow no op for it that can be
 * differentiated. A central difference of the eighth order gives it to about ten digits. */
static Value build_parameter_slope(const Step *step, Integral integral, int parameter) {
  static const double weights[] = {4.0 / 5, -1.0 / 5, 4.0 / 105, -1.0 / 280};
  Builder *builder = step->builder;
  Value y = step_output(step, 0);
  integral.is_nearly_one = step->node->op == OP_Igammac
                               ? build_with_number(builder, OP_Less, y, 0.01)
                               : build_with_number(builder, OP_Greater, y, 0.99);
  if (integral.is_beta) { /* 1 - x must not lose a tiny x. */
    integral.is_nearly_one =
        build_binary(builder, OP_LogicalAnd, integral.is_nearly_one,
                     build_with_number(builder, OP_Greater, integral.operands[2], 1e-4));
  }
  Value middle = integral.operands[parameter];
  Value spacing = build_spacing(builder, &integral, parameter);
  Value sum = NO_VALUE;
  for (int i = COUNT_OF(weights) - 1; i >= 0; i--) {
    Value distance = build_scaled(builder, spacing, i + 1);
    integral.operands[parameter] = build_add(builder, middle, distance);
    Value above = build_integral(builder, &integral);
    integral.operands[parameter] = build_subtract(builder, middle, distance);
    Value rise = build_subtract(builder, above, build_integral(builder, &integral));
    sum = build_gradient_sum(builder, sum, build_scaled(builder, rise, weights[i]));
  }
  return build_binary(builder, OP_DivNoNan, sum, spacing);
}

/* The integral is flat where an operand is infinite. A half stands in for all of them there, so
 * that no order of the derivative meets a NaN. */
static Value integral_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  int count = step->node->input_count;
  Value is_flat = build_with_number(builder, OP_Equal, step_input(step, 0), INFINITY);
  is_flat = build_binary(builder, OP_LogicalOr, is_flat,
                         build_with_number(builder, OP_Equal, step_input(step, 1), INFINITY));
  Integral integral = {.is_beta = step->node->op == OP_Betainc};
  for (int i = 0; i < count; i++) {
    Value wide = build_cast(builder, step_input(step, i), DTYPE_FLOAT64);
    integral.operands[i] =
        build_select(builder, is_flat, build_scalar_like(builder, wide, 0.5), wide);
  }
  Value slope = input == count - 1 ? build_density(builder, &integral)
                                   : build_parameter_slope(step, integral, input);
  slope = build_select(builder, is_flat, build_scalar_like(builder, slope, 0), slope);
  Value gradient = build_multiply(builder, step->gradient,
                                  build_cast(builder, slope, value_dtype(step->gradient)));
  if (step->node->op == OP_Igammac) {
    gradient = build_unary(builder, OP_Neg, gradient);
  }
  return build_sum_like(builder, gradient, step_input(step, input));
}

/* The next float moves with the first operand. */
static Value neighbour_gradient(const Step *step) {
  return build_sum_like(step->builder, step->gradient, step_input(step, 0));
}

static const Rule rules[] = {
    {OP_NextAfter, neighbour_gradient},      {OP_Erfinv, quantile_gradient},
    {OP_Ndtri, quantile_gradient},           {OP_BesselI0e, bessel_gradient},
    {OP_BesselI1e, bessel_gradient},         {OP_Igamma, .each = integral_gradient},
    {OP_Igammac, .each = integral_gradient}, {OP_Betainc, .each = integral_gradient},
};

const Rules special_rules = {rules, COUNT_OF(rules)};
