/* Arithmetic on single elements that needs more than an expression.
 *
 * The float32 functions have no branches and no calls, so a loop over them vectorises. Their errors
 * are at most 2 units in the last place for exp, 3 for expm1 and log, and 4 for log1p, tanh and
 * sigmoid. Results of exp and sigmoid below 2e-38 are zero.
 *
 * The native tier pastes this file into the C that it generates, so it includes only <stdint.h>. */
#ifndef WHORL_EXECUTOR_VECTOR_MATH_H
#define WHORL_EXECUTOR_VECTOR_MATH_H

#include <stdint.h>

typedef float f32;
typedef double f64;
typedef int32_t i32;
typedef int64_t i64;
typedef uint32_t u32;
typedef uint64_t u64;
typedef uint8_t b8; /* 0 or 1. */
typedef _Complex double c128;

#define ALWAYS_INLINE static inline __attribute__((always_inline, unused))

ALWAYS_INLINE f32 multiply_add(f32 a, f32 b, f32 c) {
#ifdef __FMA__
  return __builtin_fmaf(a, b, c);
#else
  return a * b + c;
#endif
}

ALWAYS_INLINE u32 bits_of_f32(f32 value) {
  u32 bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return bits;
}

ALWAYS_INLINE f32 f32_of_bits(u32 bits) {
  f32 value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

/* Keeps a NaN. One comparison of the magnitude leaves the compiler no constant case to branch to.
 */
ALWAYS_INLINE f32 limit_magnitude(f32 x, f32 limit) {
  return __builtin_fabsf(x) > limit ? __builtin_copysignf(limit, x) : x;
}

/* Adding this leaves a float's nearest integer in its lowest bits. */
#define ROUNDING_SHIFT 0x1.8p23F

/* Splits x into n ln 2 + r, with n left in the lowest bits of `*shifted`, and gives exp(r) - 1. */
ALWAYS_INLINE f32 reduced_expm1(f32 x, f32 *shifted) {
  *shifted = multiply_add(x, 1.44269504F, ROUNDING_SHIFT);
  f32 n = *shifted - ROUNDING_SHIFT;
  f32 r = multiply_add(n, -0x1.62e4p-1F, x); /* Exact, since ln 2 is cut short. */
  r = multiply_add(n, -0x1.7f7d1cp-20F, r);
  f32 series = multiply_add(r, 1.38825702e-3F, 8.36658105e-3F);
  series = multiply_add(r, series, 4.16672006e-2F);
  series = multiply_add(r, series, 1.66665435e-1F);
  series = multiply_add(r, series, 4.99999970e-1F);
  return multiply_add(r * r, series, r);
}

/* Half the power of two is a float even where the whole would overflow. */
ALWAYS_INLINE f32 exp_f32(f32 x) {
  f32 shifted;
  f32 fraction = reduced_expm1(limit_magnitude(x, 89.0F), &shifted);
  i32 exponent = (i32)((bits_of_f32(shifted) + 126) << 23);
  f32 half_scale = f32_of_bits((u32)(exponent > 0 ? exponent : 0));
  return multiply_add(fraction, 2.0F, 2.0F) * half_scale;
}

/* For a magnitude of at most 87. */
ALWAYS_INLINE f32 moderate_expm1(f32 x) {
  f32 shifted;
  f32 fraction = reduced_expm1(x, &shifted);
  f32 scale = f32_of_bits((bits_of_f32(shifted) + 127) << 23);
  return multiply_add(scale, fraction, scale - 1.0F);
}

ALWAYS_INLINE f32 expm1_f32(f32 x) {
  f32 moderate = moderate_expm1(limit_magnitude(x, 80.0F));
  f32 large = exp_f32(x);
  return x > 80.0F ? large : moderate;
}

ALWAYS_INLINE f32 tanh_f32(f32 x) {
  f32 grown = moderate_expm1(limit_magnitude(x + x, 20.0F));
  return grown / (grown + 2.0F);
}

ALWAYS_INLINE f32 sigmoid_f32(f32 x) {
  return 1.0F / (1.0F + exp_f32(-x));
}

/* With x = m 2^n and m near 1, log m = 2 atanh((m - 1) / (m + 1)), whose series is short. */
ALWAYS_INLINE f32 log_f32(f32 x) {
  const u32 root_of_half = 0x3f3504f3;
  u32 offset = bits_of_f32(x) - root_of_half;
  f32 n = (f32)((i32)offset >> 23);
  f32 above_one = f32_of_bits((offset & 0x7fffff) + root_of_half) - 1.0F;
  f32 s = above_one / (above_one + 2.0F);
  f32 square = s * s;
  f32 series = multiply_add(square, 2.0F / 9, 2.0F / 7);
  series = multiply_add(square, series, 2.0F / 5);
  series = multiply_add(square, series, 2.0F / 3);
  f32 log_m = multiply_add(s, multiply_add(square, series, -above_one), above_one);
  f32 finite = multiply_add(n, 0x1.62e4p-1F, multiply_add(n, 0x1.7f7d1cp-20F, log_m));
  f32 not_positive = x == 0 ? -__builtin_inff() : __builtin_nanf("");
  f32 positive = x < __builtin_inff() ? finite : x;
  return x > 0 ? positive : not_positive;
}

/* The quotient undoes the rounding of 1 + x. */
ALWAYS_INLINE f32 log1p_f32(f32 x) {
  f32 sum = 1.0F + x;
  f32 corrected = log_f32(sum) * (x / (sum - 1.0F));
  return (sum == 1.0F) | (x == __builtin_inff()) ? x : corrected;
}

ALWAYS_INLINE f64 exp_f64(f64 x) {
  return __builtin_exp(x);
}

ALWAYS_INLINE f64 expm1_f64(f64 x) {
  return __builtin_expm1(x);
}

ALWAYS_INLINE f64 tanh_f64(f64 x) {
  return __builtin_tanh(x);
}

ALWAYS_INLINE f64 sigmoid_f64(f64 x) {
  return 1 / (1 + __builtin_exp(-x));
}

ALWAYS_INLINE f64 log_f64(f64 x) {
  return __builtin_log(x);
}

ALWAYS_INLINE f64 log1p_f64(f64 x) {
  return __builtin_log1p(x);
}

/* A remainder with the sign of the divisor, from one with the sign of the dividend. */
ALWAYS_INLINE f64 floor_remainder(f64 remainder, f64 divisor) {
  return remainder != 0 && (remainder < 0) != (divisor < 0) ? remainder + divisor : remainder;
}

/* Wraps around, like every integer op. */
ALWAYS_INLINE u64 integer_power(u64 base, u64 exponent) {
  u64 power = 1;
  for (; exponent > 0; exponent /= 2, base *= base) {
    power *= exponent % 2 ? base : 1;
  }
  return power;
}

/* Plain lgamma writes a global, on which threads would race. */
double lgamma_r(double x,
                int *sign); /* NOLINT(readability-inconsistent-declaration-parameter-name) */

ALWAYS_INLINE f64 log_gamma(f64 x) {
  int sign;
  return lgamma_r(x, &sign);
}

/* The derivative of lgamma: a recurrence up to where the asymptotic series is exact enough. */
static inline __attribute__((unused)) f64 digamma(f64 x) {
  const f64 pi = 3.14159265358979323846;
  if (x <= 0) {
    f64 fraction = x - __builtin_floor(x);
    return fraction == 0 ? __builtin_nan("") : digamma(1 - x) - pi / __builtin_tan(pi * fraction);
  }
  f64 sum = 0;
  while (x < 16) {
    sum -= 1 / x;
    x += 1;
  }
  f64 t = 1 / (x * x);
  f64 series = t * (1. / 12 - t * (1. / 120 - t * (1. / 252 - t * (1. / 240 - t / 132))));
  return sum + __builtin_log(x) - 0.5 / x - series;
}

/* Digamma's derivative of this order, from Hurwitz's zeta function by Euler and Maclaurin's sum. */
static inline __attribute__((unused)) f64 polygamma(f64 order, f64 x) {
  static const f64 bernoulli[] = {1. / 6, -1. / 30, 1. / 42, -1. / 30, 5. / 66, -691. / 2730};
  if (order == 0) {
    return digamma(x);
  }
  if (order < 0 || order != __builtin_floor(order) || !(x > -1e6)) {
    return __builtin_nan("");
  }
  f64 power = order + 1;
  f64 sum = 0;
  while (x < 24) {
    sum += __builtin_pow(x, -power);
    x += 1;
  }
  f64 term = __builtin_pow(x, -power);
  sum += term * (x / order + 0.5);
  term *= power / (2 * x);
  for (int k = 1; k <= 6; k++) {
    sum += bernoulli[k - 1] * term;
    term *= (power + 2 * k - 1) * (power + 2 * k) / ((2 * k + 1) * (2 * k + 2) * x * x);
  }
  return (__builtin_fmod(order, 2) == 1 ? 1 : -1) * __builtin_tgamma(power) * sum;
}

ALWAYS_INLINE c128 complex_of(f64 real, f64 imaginary) {
  return __builtin_complex(real, imaginary);
}

#endif
