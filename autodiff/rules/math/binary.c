/* Gradients of the element-wise ops of several operands. Each rule works in the shape of the
 * result, and then sums over the axes along which its operand was broadcast. */
#include "autodiff/rule.h"

static Value operand(const Step *step, int input) {
  return build_conjugate(step->builder, step_input(step, input));
}

static Value narrowed(const Step *step, int input, Value gradient) {
  return step_unbroadcast(step, input, gradient);
}

static Value negated_if(Builder *builder, bool negates, Value x) {
  return negates ? build_unary(builder, OP_Neg, x) : x;
}

/* The output's gradient where `mask` equals `keeps`, and zero elsewhere. */
static Value masked(const Step *step, Value mask, bool keeps) {
  Value zero = build_scalar_like(step->builder, step->gradient, 0);
  return build_select(step->builder, mask, keeps ? step->gradient : zero,
                      keeps ? zero : step->gradient);
}

static Value sum_gradient(const Step *step, int input) {
  return negated_if(step->builder, step->node->op == OP_Sub && input == 1,
                    narrowed(step, input, step->gradient));
}

static Value addend_gradient(const Step *step, int input) {
  (void)input;
  return step->gradient;
}

static Value product_gradient(const Step *step, int input) {
  Value other = operand(step, 1 - input);
  Value first = input == 0 ? step->gradient : other;
  Value second = input == 0 ? other : step->gradient;
  return narrowed(step, input, build_binary(step->builder, step->node->op, first, second));
}

static Value quotient_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Op op = step->node->op;
  Value divisor = operand(step, 1);
  if (input == 0) {
    return narrowed(step, 0, build_binary(builder, op, step->gradient, divisor));
  }
  Value slope = build_binary(builder, op, build_conjugate(builder, step_output(step, 0)), divisor);
  Value product = build_multiply(builder, step->gradient, slope);
  return build_unary(builder, OP_Neg, narrowed(step, 1, product));
}

static Value remainder_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  if (input == 0) {
    return narrowed(step, 0, step->gradient);
  }
  Value whole = build_subtract(builder, step_output(step, 0), step_input(step, 0));
  Value times = build_unary(builder, OP_Round, build_divide(builder, whole, step_input(step, 1)));
  return narrowed(step, 1, build_multiply(builder, step->gradient, times));
}

/* y x^(y - 1), which is zero for y = 0 even where x is. */
static Value power_slope(const Step *step) {
  Builder *builder = step->builder;
  Value base = operand(step, 0);
  Value exponent = operand(step, 1);
  const Tensor *known = value_constant(exponent);
  if (!known || known->count != 1 || tensor_get_real(known, 0) == 0) {
    Value is_pole =
        build_binary(builder, OP_LogicalAnd, build_with_number(builder, OP_Equal, base, 0),
                     build_with_number(builder, OP_Equal, exponent, 0));
    base = build_select(builder, is_pole, build_scalar_like(builder, base, 1), base);
  }
  Value lower = build_binary(builder, OP_Pow, base, build_shifted(builder, exponent, -1));
  return build_multiply(builder, exponent, lower);
}

static Value power_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value base = operand(step, 0);
  Value slope;
  if (input == 0) {
    slope = power_slope(step);
  } else {
    /* Where the base has no logarithm, 1 stands in for it, which makes the slope zero. */
    Op test = dtype_is_complex(value_dtype(base)) ? OP_NotEqual : OP_Greater;
    Value valid = build_binary(builder, test, base, build_scalar_like(builder, base, 0));
    Value safe = build_select(builder, valid, base, build_scalar_like(builder, base, 1));
    Value logarithm = build_unary(builder, OP_Log, safe);
    slope = build_multiply(builder, build_conjugate(builder, step_output(step, 0)), logarithm);
  }
  return narrowed(step, input, build_multiply(builder, step->gradient, slope));
}

/* A tie goes to the first operand. */
static Value extremum_gradient(const Step *step, int input) {
  Op test = step->node->op == OP_Maximum ? OP_GreaterEqual : OP_LessEqual;
  Value first_wins = build_binary(step->builder, test, step_input(step, 0), step_input(step, 1));
  return narrowed(step, input, masked(step, first_wins, input == 0));
}

static Value squared_difference_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value difference = build_subtract(builder, step_input(step, 0), step_input(step, 1));
  /* The result is real, even in a complex type. */
  Value twice = build_add(builder, step->gradient, build_conjugate(builder, step->gradient));
  Value product = build_multiply(builder, twice, difference);
  return negated_if(builder, input == 1, narrowed(step, input, product));
}

static Value atan2_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value y_squared = build_unary(builder, OP_Square, step_input(step, 0));
  Value x_squared = build_unary(builder, OP_Square, step_input(step, 1));
  Value scaled = build_divide(builder, step->gradient, build_add(builder, y_squared, x_squared));
  Value product = build_multiply(builder, scaled, step_input(step, 1 - input));
  return negated_if(builder, input == 1, narrowed(step, input, product));
}

/* Of Xdivy, Xlogy and Xlog1py, which are linear in x. Where x is zero and the other factor is not
 * finite, they are zero by convention only, and count as flat. */
static Value guarded_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Op op = step->node->op;
  Value x = operand(step, 0);
  Value y = operand(step, 1);
  Value slope;
  if (input == 0) {
    Value factor = build_binary(builder, op, build_scalar_like(builder, y, 1), y);
    Value is_finite = build_with_number(builder, OP_Equal, build_scaled(builder, factor, 0), 0);
    Value slopes = build_binary(builder, OP_LogicalOr, is_finite,
                                build_with_number(builder, OP_NotEqual, x, 0));
    slope = build_binary(builder, op, build_cast(builder, slopes, value_dtype(x)), y);
  } else if (op == OP_Xdivy) {
    Value quotient = build_conjugate(builder, step_output(step, 0));
    slope = build_binary(builder, OP_Xdivy, build_unary(builder, OP_Neg, quotient), y);
  } else {
    slope = build_binary(builder, OP_Xdivy, x, op == OP_Xlogy ? y : build_shifted(builder, y, 1));
  }
  return narrowed(step, input, build_multiply(builder, step->gradient, slope));
}

static Value polygamma_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  if (input == 0) {
    return NO_VALUE; /* The order is a whole number. */
  }
  Value order = build_shifted(builder, step_input(step, 0), 1);
  Value slope = build_binary(builder, OP_Polygamma, order, step_input(step, 1));
  return narrowed(step, 1, build_multiply(builder, step->gradient, slope));
}

static Value complex_gradient(const Step *step, int input) {
  Value part = build(step->builder, input == 0 ? OP_Real : OP_Imag, VALUES(step->gradient),
                     ATTRS(attr_type("Tout", value_dtype(step_input(step, 0)))));
  return narrowed(step, input, part);
}

static Value select_gradient(const Step *step, int input) {
  return narrowed(step, input, masked(step, step_input(step, 0), input == 1));
}

static Value clip_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value below = build_binary(builder, OP_Less, step_input(step, 0), step_input(step, 1));
  Value above = build_binary(builder, OP_Greater, step_input(step, 0), step_input(step, 2));
  Value mask = input == 0   ? build_binary(builder, OP_LogicalOr, below, above)
               : input == 1 ? below
                            : above;
  return narrowed(step, input, masked(step, mask, input != 0));
}

static const Rule rules[] = {
    {OP_AddV2, .each = sum_gradient},
    {OP_Sub, .each = sum_gradient},
    {OP_AddN, .each = addend_gradient},
    {OP_Mul, .each = product_gradient},
    {OP_MulNoNan, .each = product_gradient},
    {OP_Div, .each = quotient_gradient},
    {OP_RealDiv, .each = quotient_gradient},
    {OP_DivNoNan, .each = quotient_gradient},
    {OP_Mod, .each = remainder_gradient},
    {OP_FloorMod, .each = remainder_gradient},
    {OP_Pow, .each = power_gradient},
    {OP_Maximum, .each = extremum_gradient},
    {OP_Minimum, .each = extremum_gradient},
    {OP_SquaredDifference, .each = squared_difference_gradient},
    {OP_Atan2, .each = atan2_gradient},
    {OP_Xdivy, .each = guarded_gradient},
    {OP_Xlogy, .each = guarded_gradient},
    {OP_Xlog1py, .each = guarded_gradient},
    {OP_Polygamma, .each = polygamma_gradient},
    {OP_Complex, .each = complex_gradient},
    {OP_SelectV2, .each = select_gradient},
    {OP_ClipByValue, .each = clip_gradient},
    {OP_FloorDiv},
    {OP_TruncateDiv},
};

const Rules binary_rules = {rules, COUNT_OF(rules)};
