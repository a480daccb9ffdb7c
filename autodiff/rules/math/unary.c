/* Gradients of the element-wise ops of one operand.
 *
 * For a complex operand the gradient is multiplied by the conjugate of the derivative, so the rules
 * read the forward values through `operand` and `result`, which conjugate. */
#include <float.h>
#include <math.h>

#include "autodiff/rule.h"
#include "functions/ops/expansion.h"

static Value operand(const Step *step) {
  return build_conjugate(step->builder, step_input(step, 0));
}

static Value result(const Step *step) {
  return build_conjugate(step->builder, step_output(step, 0));
}

static Value of_operand(const Step *step, Op op) {
  return build_unary(step->builder, op, operand(step));
}

/* 1 - x^2, in the form that keeps its digits near 1 and -1. */
static Value one_minus_square(const Step *step) {
  Builder *builder = step->builder;
  Value x = operand(step);
  Value rest = build_subtract(builder, build_scalar_like(builder, x, 1), x);
  return build_multiply(builder, rest, build_shifted(builder, x, 1));
}

static Value bell_curve(const Step *step, double scale) {
  Builder *builder = step->builder;
  Value exponent = build_unary(builder, OP_Neg, of_operand(step, OP_Square));
  return build_scaled(builder, build_unary(builder, OP_Exp, exponent), scale);
}

/* The derivative, for the ops whose gradient is a product with it. */
static Value derivative(const Step *step) {
  Builder *builder = step->builder;
  switch (step->node->op) {
  case OP_Abs:
    return of_operand(step, OP_Sign);
  case OP_Square:
    return build_scaled(builder, operand(step), 2);
  case OP_Exp:
    return result(step);
  case OP_Expm1:
    return of_operand(step, OP_Exp);
  case OP_Sin:
    return of_operand(step, OP_Cos);
  case OP_Cos:
    return build_unary(builder, OP_Neg, of_operand(step, OP_Sin));
  case OP_Sinh:
    return of_operand(step, OP_Cosh);
  case OP_Cosh:
    return of_operand(step, OP_Sinh);
  case OP_Erf:
    return bell_curve(step, M_2_SQRTPI);
  case OP_Erfc:
    return bell_curve(step, -M_2_SQRTPI);
  case OP_Lgamma:
    return of_operand(step, OP_Digamma);
  case OP_Digamma:
    return build_binary(builder, OP_Polygamma, build_scalar_like(builder, step->gradient, 1),
                        operand(step));
  default:
    return of_operand(step, OP_Sigmoid); /* Of Softplus. */
  }
}

/* One over the derivative, for the ops whose gradient is a quotient by it. */
static Value inverse_derivative(const Step *step) {
  Builder *builder = step->builder;
  switch (step->node->op) {
  case OP_Log:
    return operand(step);
  case OP_Log1p:
    return build_shifted(builder, operand(step), 1);
  case OP_Tan:
    return build_unary(builder, OP_Square, of_operand(step, OP_Cos));
  case OP_Asin:
    return build_unary(builder, OP_Sqrt, one_minus_square(step));
  case OP_Acos:
    return build_unary(builder, OP_Neg, build_unary(builder, OP_Sqrt, one_minus_square(step)));
  case OP_Atan:
    return build_shifted(builder, of_operand(step, OP_Square), 1);
  case OP_Asinh:
    return build_unary(builder, OP_Cosh, result(step));
  case OP_Acosh:
    return build_unary(builder, OP_Sinh, result(step));
  default:
    return one_minus_square(step); /* Of Atanh. */
  }
}

static Value product_gradient(const Step *step) {
  return build_multiply(step->builder, step->gradient, derivative(step));
}

static Value quotient_gradient(const Step *step) {
  return build_divide(step->builder, step->gradient, inverse_derivative(step));
}

/* For the ops whose gradient TensorFlow has an op for. Those conjugate by themselves. */
static Value fused_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 0);
  Value y = step_output(step, 0);
  Value gradient = step->gradient;
  switch (step->node->op) {
  case OP_Tanh:
    return build_binary(builder, OP_TanhGrad, y, gradient);
  case OP_Sigmoid:
    return build_binary(builder, OP_SigmoidGrad, y, gradient);
  case OP_Sqrt:
    return build_binary(builder, OP_SqrtGrad, y, gradient);
  case OP_Rsqrt:
    return build_binary(builder, OP_RsqrtGrad, y, gradient);
  case OP_Relu:
    return build_binary(builder, OP_ReluGrad, gradient, y);
  case OP_Relu6:
    return build_binary(builder, OP_Relu6Grad, gradient, y);
  case OP_LeakyRelu:
    return build(builder, OP_LeakyReluGrad, VALUES(gradient, x), step->node->attrs);
  case OP_Softsign:
    return build_binary(builder, OP_SoftsignGrad, gradient, x);
  default:
    return build_binary(builder, OP_ReciprocalGrad, y, gradient);
  }
}

/* The slope of the sigmoid at `rate` times `x`, which is e / (1 + e)^2 for e = exp(rate x). It is
 * even, so it is taken on the side where e is small. All its derivatives reuse this one exponential
 * and this one division. Abs would put a kink into them. */
static Value build_sigmoid_slope(Builder *builder, Value x, double rate) {
  DType real = value_dtype(x) == DTYPE_COMPLEX64 ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
  Value side = dtype_is_complex(value_dtype(x)) ? build_cast(builder, x, real) : x;
  Value factor =
      build_select(builder, build_with_number(builder, OP_Greater, side, 0),
                   build_scalar_like(builder, x, -rate), build_scalar_like(builder, x, rate));
  Value small = build_unary(builder, OP_Exp, build_multiply(builder, x, factor));
  Value share = build_unary(builder, OP_Reciprocal, build_shifted(builder, small, 1));
  return build_multiply(builder, build_multiply(builder, small, share), share);
}

/* On either side, the slope of Elu or Selu is that next to zero, times exp(min(x, 0)). */
static Value build_exponential_unit_slope(Builder *builder, Op gradient_op, Value x) {
  Value side = build_scaled(builder, build_unary(builder, OP_Sign, x), FLT_MIN);
  Value near = build_binary(builder, gradient_op, build_filled_like(builder, x, 1), side);
  Value left = build_binary(builder, OP_Minimum, build_scalar_like(builder, x, 0), x);
  return build_multiply(builder, near, build_unary(builder, OP_Exp, left));
}

/* The result of a saturated activation no longer tells its slope, so this goes back to the operand.
 * Tanh and Sigmoid in float32 do not: recurrent networks would keep half as much again, and take a
 * third longer, to correct less than one rounding of 1. */
static Value saturating_gradient(const Step *step) {
  Builder *builder = step->builder;
  Op op = step->node->op;
  if (value_dtype(step->gradient) == DTYPE_FLOAT32 && (op == OP_Tanh || op == OP_Sigmoid)) {
    return fused_gradient(step);
  }
  Value x = build_widened(builder, operand(step));
  Value slope =
      op == OP_Sigmoid ? build_sigmoid_slope(builder, x, 1)
      : op == OP_Tanh
          ? build_scaled(builder, build_sigmoid_slope(builder, x, 2), 4)
          : build_exponential_unit_slope(builder, op == OP_Elu ? OP_EluGrad : OP_SeluGrad, x);
  Value gradient = build_multiply(builder, build_widened(builder, step->gradient), slope);
  return build_cast(builder, gradient, value_dtype(step->gradient));
}

/* The sign of a complex number turns with it. */
static Value sign_gradient(const Step *step) {
  Builder *builder = step->builder;
  if (!dtype_is_complex(value_dtype(step->gradient))) {
    return NO_VALUE;
  }
  Value turn = build_multiply(builder, step->gradient, result(step));
  turn = build_subtract(builder, turn, build_conjugate(builder, turn));
  return build_binary(builder, OP_DivNoNan, build_scaled(builder, turn, 0.5), operand(step));
}

static Value negation_gradient(const Step *step) {
  return build_unary(step->builder, OP_Neg, step->gradient);
}

static Value cast_gradient(const Step *step) {
  return build_cast(step->builder, step->gradient, value_dtype(step_input(step, 0)));
}

static Value conjugate_gradient(const Step *step) {
  return build_conjugate(step->builder, step->gradient);
}

/* Of the ops that take a complex number to a real one. */
static Value projection_gradient(const Step *step) {
  Builder *builder = step->builder;
  Op op = step->node->op;
  Value x = step_input(step, 0);
  Value zero = build_scalar_like(builder, step->gradient, 0);
  Value along = op == OP_Real || op == OP_ComplexAbs ? build_complex(builder, step->gradient, zero)
                                                     : build_complex(builder, zero, step->gradient);
  if (op == OP_Angle) {
    return build_divide(builder, along, operand(step));
  }
  if (op == OP_ComplexAbs) {
    Value length = build_complex(builder, step_output(step, 0), zero);
    return build_binary(builder, OP_DivNoNan, build_multiply(builder, along, x), length);
  }
  return along;
}

/* The gradient ops are linear in the gradient that they take. These give the factor by which that
 * gradient, and the one that comes back, are multiplied for their other operand. */

static Value output_curvature(const Step *step) {
  Builder *builder = step->builder;
  Value y = step_input(step, 0);
  switch (step->node->op) {
  case OP_SigmoidGrad:
    return build_shifted(builder, build_scaled(builder, y, -2), 1);
  case OP_SqrtGrad:
    return build_divide(builder, build_scalar_like(builder, y, -0.5),
                        build_unary(builder, OP_Square, y));
  case OP_RsqrtGrad:
    return build_scaled(builder, build_unary(builder, OP_Square, y), -1.5);
  default:
    return build_scaled(builder, y, -2); /* Of TanhGrad and ReciprocalGrad. */
  }
}

static Value activation_curvature(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 1);
  switch (step->node->op) {
  case OP_EluGrad:
  case OP_SeluGrad:
    return build_cast(builder, build_binary(builder, OP_Less, x, build_scalar_like(builder, x, 0)),
                      value_dtype(x));
  case OP_SoftplusGrad:
    return build_sigmoid_slope(builder, x, 1);
  case OP_SoftsignGrad: {
    Value base = build_shifted(builder, build_unary(builder, OP_Abs, x), 1);
    Value cube = build_multiply(builder, base, build_unary(builder, OP_Square, base));
    return build_divide(builder, build_scaled(builder, build_unary(builder, OP_Sign, x), -2), cube);
  }
  default:
    return NO_VALUE; /* The rectifiers are straight on either side of their kinks. */
  }
}

/* Of (y, dy) -> dx. TanhGrad and SigmoidGrad take y as it is, and the others conjugate it. */
static Value output_gradient_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  if (input == 1) {
    return build_binary(builder, step->node->op, operand(step), step->gradient);
  }
  Value both =
      build_multiply(builder, build_conjugate(builder, step->gradient), step_input(step, 1));
  if (step->node->op == OP_TanhGrad || step->node->op == OP_SigmoidGrad) {
    both = build_conjugate(builder, both);
  }
  return build_multiply(builder, both, build_conjugate(builder, output_curvature(step)));
}

/* Of (gradients, features) -> backprops. */
static Value activation_gradient_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  if (input == 0) {
    return same_op_gradient(step);
  }
  Value curvature = activation_curvature(step);
  if (!curvature.node) {
    return NO_VALUE;
  }
  Value both = build_multiply(builder, step->gradient, step_input(step, 0));
  return build_multiply(builder, both, curvature);
}

static const Rule rules[] = {
    {OP_Abs, product_gradient},
    {OP_Square, product_gradient},
    {OP_Exp, product_gradient},
    {OP_Expm1, product_gradient},
    {OP_Sin, product_gradient},
    {OP_Cos, product_gradient},
    {OP_Sinh, product_gradient},
    {OP_Cosh, product_gradient},
    {OP_Erf, product_gradient},
    {OP_Erfc, product_gradient},
    {OP_Lgamma, product_gradient},
    {OP_Digamma, product_gradient},
    {OP_Softplus, product_gradient},
    {OP_Log, quotient_gradient},
    {OP_Log1p, quotient_gradient},
    {OP_Tan, quotient_gradient},
    {OP_Asin, quotient_gradient},
    {OP_Acos, quotient_gradient},
    {OP_Atan, quotient_gradient},
    {OP_Asinh, quotient_gradient},
    {OP_Acosh, quotient_gradient},
    {OP_Atanh, quotient_gradient},
    {OP_Tanh, saturating_gradient},
    {OP_Sigmoid, saturating_gradient},
    {OP_Sqrt, fused_gradient},
    {OP_Rsqrt, fused_gradient},
    {OP_Reciprocal, fused_gradient},
    {OP_Relu, fused_gradient},
    {OP_Relu6, fused_gradient},
    {OP_LeakyRelu, fused_gradient},
    {OP_Elu, saturating_gradient},
    {OP_Selu, saturating_gradient},
    {OP_Softsign, fused_gradient},
    {OP_Neg, negation_gradient},
    {OP_Cast, cast_gradient},
    {OP_Conj, conjugate_gradient},
    {OP_Real, projection_gradient},
    {OP_Imag, projection_gradient},
    {OP_ComplexAbs, projection_gradient},
    {OP_Angle, projection_gradient},
    {OP_TanhGrad, .each = output_gradient_gradient},
    {OP_SigmoidGrad, .each = output_gradient_gradient},
    {OP_SqrtGrad, .each = output_gradient_gradient},
    {OP_RsqrtGrad, .each = output_gradient_gradient},
    {OP_ReciprocalGrad, .each = output_gradient_gradient},
    {OP_ReluGrad, .each = activation_gradient_gradient},
    {OP_Relu6Grad, .each = activation_gradient_gradient},
    {OP_EluGrad, .each = activation_gradient_gradient},
    {OP_SeluGrad, .each = activation_gradient_gradient},
    {OP_SoftplusGrad, .each = activation_gradient_gradient},
    {OP_SoftsignGrad, .each = activation_gradient_gradient},
    {OP_Sign, sign_gradient},
    {OP_Floor},
    {OP_Ceil},
    {OP_Round},
};

const Rules unary_rules = {rules, COUNT_OF(rules)};
