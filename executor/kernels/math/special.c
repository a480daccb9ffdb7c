/* Special functions, computed one element at a time in double precision. */
#include <complex.h>
#include <float.h>
#include <math.h>

#include "executor/kernels/array/indices.h"
#include "executor/vector/math.h"

enum { MOST_OPERANDS = 3, MOST_TERMS = 20000, NEWTON_STEPS = 4 };

/* The x >= 0 at which erf is `inner` and erfc is `outer`. Each is exact where it is small. */
static double invert_error_function(double inner, double outer) {
  if (!(outer > 0)) {
    return outer == 0 ? INFINITY : NAN;
  }
  double depth = -log(outer * (1 + inner));
  double x = inner < 0.5 ? inner : sqrt(depth - log(depth + 1) / 2);
  for (int step = 0; step < NEWTON_STEPS; step++) {
    double error = inner < 0.5 ? erf(x) - inner : outer - erfc(x);
    double change = error / (M_2_SQRTPI * exp(-x * x));
    x -= change / (1 + x * change); /* Halley's correction. */
  }
  return x;
}

static double inverse_erf(const double *operands) {
  double size = fabs(operands[0]);
  return copysign(invert_error_function(size, 1 - size), operands[0]);
}

static double normal_quantile(const double *operands) {
  double centered = 2 * operands[0] - 1;
  double tail = 2 * (centered < 0 ? operands[0] : 1 - operands[0]);
  return copysign(M_SQRT2 * invert_error_function(fabs(centered), tail), centered);
}

/* The modified Bessel function times exp(-x), for x >= 0: by its series, or else asymptotically. */
static double scaled_bessel(int order, double x) {
  bool is_small = x < 25;
  double term = is_small ? pow(x / 2, order) * exp(-x) : 1 / sqrt(2 * M_PI * x);
  double sum = term;
  for (int k = 1; k < MOST_TERMS && fabs(term) > DBL_EPSILON * sum; k++) {
    double odd = 2 * k - 1;
    term *= is_small ? x * x / (4.0 * k * (k + order)) : (odd * odd - 4 * order) / (8 * k * x);
    sum += term;
  }
  return sum;
}

static double bessel_zero(const double *operands) {
  return scaled_bessel(0, fabs(operands[0]));
}

static double bessel_one(const double *operands) {
  return copysign(scaled_bessel(1, fabs(operands[0])), operands[0]);
}

/* A continued fraction, evaluated from its front by Lentz's method. */
typedef struct {
  double value;
  double numerators;
  double denominators;
} Fraction;

static double not_zero(double x) {
  return fabs(x) < 1e-300 ? 1e-300 : x;
}

/* Starts 1 / (first + ...). */
static Fraction fraction_begin(double first) {
  return (Fraction){1 / not_zero(first), 1e300, 1 / not_zero(first)};
}

/* Goes on with `above` / (`below` + ...). Returns whether that still changed the value. */
static bool fraction_extend(Fraction *fraction, double above, double below) {
  fraction->denominators = 1 / not_zero(below + above * fraction->denominators);
  fraction->numerators = not_zero(below + above / fraction->numerators);
  double change = fraction->numerators * fraction->denominators;
  fraction->value *= change;
  return fabs(change - 1) > 2 * DBL_EPSILON;
}

/* Computes the smaller of the two tails, and takes the other from it. */
static double incomplete_gamma(double a, double x, bool wants_upper) {
  if (!(a > 0 && x >= 0)) {
    return NAN;
  }
  if (isinf(x)) {
    return !wants_upper;
  }
  bool is_upper = x > a + 1;
  double tail = 1 / a;
  if (is_upper) {
    Fraction fraction = fraction_begin(x + 1 - a);
    bool goes_on = true;
    for (int k = 1; goes_on && k < MOST_TERMS; k++) {
      goes_on = fraction_extend(&fraction, k * (a - k), x + 1 - a + 2 * k);
    }
    tail = fraction.value;
  } else {
    double term = tail;
    for (int k = 1; k < MOST_TERMS && term > DBL_EPSILON * tail; k++) {
      term *= x / (a + k);
      tail += term;
    }
  }
  tail *= exp(a * log(x) - x - log_gamma(a));
  return is_upper == wants_upper ? tail : 1 - tail;
}

static double lower_gamma(const double *operands) {
  return incomplete_gamma(operands[0], operands[1], false);
}

static double upper_gamma(const double *operands) {
  return incomplete_gamma(operands[0], operands[1], true);
}

/* The series or the fraction of incomplete_gamma. With a tiny imaginary part added to `a`, the
 * result's imaginary part is that much times the derivative by `a`. */
static double complex gamma_tail(double complex a, double x, bool is_upper) {
  double complex tail = 1 / (is_upper ? x + 1 - a : a);
  double complex term = tail;
  double complex ratio = tail;
  for (int k = 1; k < MOST_TERMS; k++) {
    if (is_upper) { /* Steed's method gives the difference between successive values. */
      double complex below = x + 1 - a + 2 * k;
      double complex above = k * (a - k) * ratio;
      ratio = 1 / (below + above);
      term *= -above * ratio;
    } else {
      term *= x / (a + k);
    }
    tail += term;
    if (fabs(creal(term)) <= DBL_EPSILON * fabs(creal(tail)) &&
        fabs(cimag(term)) <= DBL_EPSILON * fabs(cimag(tail))) {
      break;
    }
  }
  return tail;
}

/* How a sample of the gamma distribution moves with the shape, if its quantile stays the same. */
static double gamma_sample_slope(const double *operands) {
  static const double nudge = 1e-60;
  double a = operands[0];
  double x = operands[1];
  if (!(a > 0 && x > 0)) {
    return a > 0 && x == 0 ? 0 : NAN;
  }
  bool is_upper = x > a + 1;
  double complex tail = gamma_tail(a + nudge * I, x, is_upper);
  return (is_upper ? x : -x) * (cimag(tail) / nudge + creal(tail) * (log(x) - digamma(a)));
}

/* Converges quickly below the distribution's mean. */
static double beta_tail(double a, double b, double x) {
  Fraction fraction = fraction_begin(1 - (a + b) * x / (a + 1));
  fraction.numerators = 1;
  bool goes_on = true;
  for (int k = 1; goes_on && k < MOST_TERMS; k++) {
    double base = a + 2 * k;
    fraction_extend(&fraction, k * (b - k) * x / ((base - 1) * base), 1);
    goes_on = fraction_extend(&fraction, -(a + k) * (a + b + k) * x / (base * (base + 1)), 1);
  }
  double log_beta = log_gamma(a) + log_gamma(b) - log_gamma(a + b);
  return exp(a * log(x) + b * log1p(-x) - log_beta) * fraction.value / a;
}

static double incomplete_beta(const double *operands) {
  double a = operands[0];
  double b = operands[1];
  double x = operands[2];
  if (!(a > 0 && b > 0 && x >= 0 && x <= 1)) {
    return NAN;
  }
  return x < (a + 1) / (a + b + 2) ? beta_tail(a, b, x) : 1 - beta_tail(b, a, 1 - x);
}

typedef struct {
  Op op;
  double (*compute)(const double *operands);
} Special;

static const Special specials[] = {
    {OP_Erfinv, inverse_erf},      {OP_Ndtri, normal_quantile},
    {OP_BesselI0e, bessel_zero},   {OP_BesselI1e, bessel_one},
    {OP_Igamma, lower_gamma},      {OP_Igammac, upper_gamma},
    {OP_Betainc, incomplete_beta}, {OP_RandomGammaGrad, gamma_sample_slope},
};

static Status run_special(KernelCall *call) {
  enum { POLL_INTERVAL = 1024 };
  const Special *special = specials;
  while (special->op != call->node->op) {
    special++;
  }
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  for (int64_t index = 0; index < output->count; index++) {
    double operands[MOST_OPERANDS] = {0};
    for (int input = 0; input < call->node->input_count; input++) {
      const Tensor *operand = call->inputs[input];
      operands[input] = tensor_get_real(operand, broadcast_index(operand, &output->shape, index));
    }
    tensor_set_real(output, index, special->compute(operands));
    TRY(index % POLL_INTERVAL == 0 ? kernel_poll(call) : STATUS_OK);
  }
  return STATUS_OK;
}

const Kernel special_kernels[] = {
    {OP_Erfinv, run_special},    {OP_Ndtri, run_special},           {OP_BesselI0e, run_special},
    {OP_BesselI1e, run_special}, {OP_Igamma, run_special},          {OP_Igammac, run_special},
    {OP_Betainc, run_special},   {OP_RandomGammaGrad, run_special}, {0},
};
