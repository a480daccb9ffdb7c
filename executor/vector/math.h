/* Arithmetic on single elements that needs more than an expression.
 *
 * The exponentials, logarithms and error functions have no branches and no calls, so a loop over
 * them vectorises. Their errors are at most 2 units in the last place for exp, 3 for expm1, log and
 * erf, 4 for log1p, tanh and sigmoid, and 8 for erfc. A result below twice the least normal number
 * may be zero. In float64, erf and erfc are the C library's.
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
#if defined(__FMA__) || defined(__aarch64__)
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

/* For x >= 0. It is exp(-x^2) times a slow function, and x is split so that its square is exact. */
ALWAYS_INLINE f32 positive_erfc(f32 x) {
  x = limit_magnitude(x, 10.0F);
  f32 t = 2.0F / (2.0F + x);
  f32 u = t - 0.5F;
  f32 series = multiply_add(u, 1.25177326e-2F, -6.78303763e-2F);
  series = multiply_add(u, series, 4.62593473e-2F);
  series = multiply_add(u, series, 9.73897576e-2F);
  series = multiply_add(u, series, -1.02927364e-1F);
  series = multiply_add(u, series, -1.72021762e-1F);
  series = multiply_add(u, series, 1.45741299e-1F);
  series = multiply_add(u, series, 5.58942854e-1F);
  series = multiply_add(u, series, 6.87160969e-1F);
  series = multiply_add(u, series, 5.10791361e-1F) * t;
  f32 high = f32_of_bits(bits_of_f32(x) & 0xfffff000);
  f32 rest = (high - x) * (high + x);
  f32 growth = multiply_add(rest, multiply_add(rest, 1.0F / 24, 1.0F / 6), 0.5F);
  growth = multiply_add(rest * rest, growth, rest);
  return multiply_add(series, growth, series) * exp_f32(-high * high);
}

ALWAYS_INLINE f32 erfc_f32(f32 x) {
  f32 tail = positive_erfc(__builtin_fabsf(x));
  return x == 0 ? 1.0F : x < 0 ? 2.0F - tail : tail;
}

ALWAYS_INLINE f32 erf_f32(f32 x) {
  f32 square = x * x;
  f32 series = multiply_add(square, 6.18492777e-5F, -7.46214646e-4F);
  series = multiply_add(square, series, 5.11896564e-3F);
  series = multiply_add(square, series, -2.68115588e-2F);
  series = multiply_add(square, series, 1.12823293e-1F);
  series = multiply_add(square, series, -3.76124650e-1F);
  f32 small = x * multiply_add(square, series, 1.12837911F);
  f32 large = __builtin_copysignf(1.0F - positive_erfc(__builtin_fabsf(x)), x);
  return square < 1.0F ? small : large;
}

/* The float64 functions follow the float32 ones step for step. */
ALWAYS_INLINE f64 multiply_add_f64(f64 a, f64 b, f64 c) {
#if defined(__FMA__) || defined(__aarch64__)
  return __builtin_fma(a, b, c);
#else
  return a * b + c;
#endif
}

ALWAYS_INLINE u64 bits_of_f64(f64 value) {
  u64 bits;
  __builtin_memcpy(&bits, &value, sizeof bits);
  return bits;
}

ALWAYS_INLINE f64 f64_of_bits(u64 bits) {
  f64 value;
  __builtin_memcpy(&value, &bits, sizeof value);
  return value;
}

ALWAYS_INLINE f64 limit_magnitude_f64(f64 x, f64 limit) {
  return __builtin_fabs(x) > limit ? __builtin_copysign(limit, x) : x;
}

/* Taylor's series, with its odd and even terms apart so that they are computed side by side. */
ALWAYS_INLINE f64 reduced_expm1_f64(f64 x, f64 *shifted) {
  *shifted = multiply_add_f64(x, 1.4426950408889634, 0x1.8p52);
  f64 n = *shifted - 0x1.8p52;
  f64 r = multiply_add_f64(n, -0x1.a39ef35793c76p-33, multiply_add_f64(n, -0x1.62e42feep-1, x));
  f64 square = r * r;
  f64 even = multiply_add_f64(square, 1.0 / 479001600, 1.0 / 3628800);
  f64 odd = multiply_add_f64(square, 1.0 / 6227020800, 1.0 / 39916800);
  even = multiply_add_f64(square, even, 1.0 / 40320);
  odd = multiply_add_f64(square, odd, 1.0 / 362880);
  even = multiply_add_f64(square, even, 1.0 / 720);
  odd = multiply_add_f64(square, odd, 1.0 / 5040);
  even = multiply_add_f64(square, even, 1.0 / 24);
  odd = multiply_add_f64(square, odd, 1.0 / 120);
  even = multiply_add_f64(square, even, 1.0 / 2);
  odd = multiply_add_f64(square, odd, 1.0 / 6);
  return multiply_add_f64(square, multiply_add_f64(r, odd, even), r);
}

ALWAYS_INLINE f64 exp_f64(f64 x) {
  f64 shifted;
  f64 fraction = reduced_expm1_f64(limit_magnitude_f64(x, 710), &shifted);
  f64 half_scale = f64_of_bits((bits_of_f64(shifted) + 1022) << 52);
  return multiply_add_f64(fraction, 2, 2) * (half_scale > 0 ? half_scale : 0);
}

/* For a magnitude of at most 708. */
ALWAYS_INLINE f64 moderate_expm1_f64(f64 x) {
  f64 shifted;
  f64 fraction = reduced_expm1_f64(x, &shifted);
  f64 scale = f64_of_bits((bits_of_f64(shifted) + 1023) << 52);
  return multiply_add_f64(scale, fraction, scale - 1);
}

ALWAYS_INLINE f64 expm1_f64(f64 x) {
  f64 moderate = moderate_expm1_f64(limit_magnitude_f64(x, 700));
  f64 large = exp_f64(x);
  return x > 700 ? large : moderate;
}

ALWAYS_INLINE f64 tanh_f64(f64 x) {
  f64 grown = moderate_expm1_f64(limit_magnitude_f64(x + x, 40));
  return grown / (grown + 2);
}

ALWAYS_INLINE f64 sigmoid_f64(f64 x) {
  return 1 / (1 + exp_f64(-x));
}

/* Only AVX-512 converts 64-bit integers, so n is read from the lowest bits of a large number. */
ALWAYS_INLINE f64 log_f64(f64 x) {
  const u64 root_of_half = 0x3fe6a09e667f3bcd;
  u64 offset = bits_of_f64(x) - root_of_half + bits_of_f64(1);
  f64 n = f64_of_bits(bits_of_f64(0x1p52) + (offset >> 52)) - (0x1p52 + 1023);
  f64 above_one = f64_of_bits((offset & 0xfffffffffffff) + root_of_half) - 1;
  f64 s = above_one / (above_one + 2);
  f64 square = s * s;
  f64 fourth = square * square;
  f64 even = multiply_add_f64(fourth, 2.0 / 19, 2.0 / 15);
  f64 odd = multiply_add_f64(fourth, 2.0 / 21, 2.0 / 17);
  even = multiply_add_f64(fourth, even, 2.0 / 11);
  odd = multiply_add_f64(fourth, odd, 2.0 / 13);
  even = multiply_add_f64(fourth, even, 2.0 / 7);
  odd = multiply_add_f64(fourth, odd, 2.0 / 9);
  even = multiply_add_f64(fourth, even, 2.0 / 3);
  odd = multiply_add_f64(fourth, odd, 2.0 / 5);
  f64 series = multiply_add_f64(square, odd, even);
  f64 log_m = multiply_add_f64(s, multiply_add_f64(square, series, -above_one), above_one);
  f64 finite =
      multiply_add_f64(n, 0x1.62e42feep-1, multiply_add_f64(n, 0x1.a39ef35793c76p-33, log_m));
  f64 not_positive = x == 0 ? -__builtin_inf() : __builtin_nan("");
  f64 positive = x < __builtin_inf() ? finite : x;
  return x > 0 ? positive : not_positive;
}

ALWAYS_INLINE f64 log1p_f64(f64 x) {
  f64 sum = 1 + x;
  f64 corrected = log_f64(sum) * (x / (sum - 1));
  return (sum == 1) | (x == __builtin_inf()) ? x : corrected;
}

/* Whether x^y is exp(y log x), which in float64 has digits to spare. */
ALWAYS_INLINE int is_plain_power(f32 x, f32 y) {
  return (bits_of_f32(x) < 0x7f800000) & (__builtin_fabsf(y) < __builtin_inff()) &
         ((x > 0) | (y > 0));
}

/* The lowest value over -1 wraps, where C would trap. Vectors have no integer division, but that of
 * doubles is exact for 32 bits. A known divisor is better left to the compiler. */
ALWAYS_INLINE i32 quotient_i32(i32 x, i32 y) {
#ifdef __AVX2__
  if (!__builtin_constant_p(y)) {
    f64 quotient = (f64)x / (f64)y;
    return (i32)(quotient < 0x1p31 ? quotient : -0x1p31);
  }
#endif
  return y == -1 ? (i32)(0 - (u32)x) : x / y;
}

ALWAYS_INLINE i32 remainder_i32(i32 x, i32 y) {
  return (i32)((u32)x - (u32)quotient_i32(x, y) * (u32)y);
}

ALWAYS_INLINE i64 quotient_i64(i64 x, i64 y) {
  return y == -1 ? (i64)(0 - (u64)x) : x / y;
}

ALWAYS_INLINE i64 remainder_i64(i64 x, i64 y) {
  return y == -1 ? 0 : x % y;
}

/* fmod, which takes a step for each bit of the quotient. If that is short, all is exact in doubles.
 */
ALWAYS_INLINE f32 remainder_f32(f32 x, f32 y) {
  f64 quotient = (f64)x / (f64)y;
  if (!(__builtin_fabs(quotient) < 0x1p24 && __builtin_fabsf(y) < 0x1p127F &&
        __builtin_fabsf(x) > 0x1p-100F)) {
    return __builtin_fmodf(x, y);
  }
  return __builtin_copysignf((f32)((f64)x - (f64)(i32)quotient * (f64)y), x);
}

/* A fused product gives the exact remainder, unless the quotient was rounded up to a whole number.
 */
ALWAYS_INLINE f64 remainder_f64(f64 x, f64 y) {
#if defined(__FMA__) || defined(__aarch64__)
  f64 size = __builtin_fabs(y);
  f64 quotient = __builtin_fabs(x) / size;
  f64 rest = __builtin_fma(-__builtin_trunc(quotient), size, __builtin_fabs(x));
  if (quotient < 0x1p52 && rest >= 0 && size > 0x1p-900) {
    return __builtin_copysign(rest, x);
  }
#endif
  return __builtin_fmod(x, y);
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

/* NaN if either is. The first step is one instruction, so no branch depends on their order. */
ALWAYS_INLINE f32 maximum_f32(f32 x, f32 y) {
  f32 extreme = x > y ? x : y;
  return __builtin_isnan(x) ? x : extreme;
}

ALWAYS_INLINE f32 minimum_f32(f32 x, f32 y) {
  f32 extreme = x < y ? x : y;
  return __builtin_isnan(x) ? x : extreme;
}

ALWAYS_INLINE f64 maximum_f64(f64 x, f64 y) {
  f64 extreme = x > y ? x : y;
  return __builtin_isnan(x) ? x : extreme;
}

ALWAYS_INLINE f64 minimum_f64(f64 x, f64 y) {
  f64 extreme = x < y ? x : y;
  return __builtin_isnan(x) ? x : extreme;
}

ALWAYS_INLINE c128 complex_of(f64 real, f64 imaginary) {
  return __builtin_complex(real, imaginary);
}

#endif
