/* Circular functions and their inverses, for the arguments that need no special care. Like math.h,
 * this has no branches, and is pasted into generated C. float32 is computed in float64. */
#ifndef WHORL_EXECUTOR_VECTOR_ANGLE_MATH_H
#define WHORL_EXECUTOR_VECTOR_ANGLE_MATH_H

#include "executor/vector/math.h"

/* Up to here, a count of right angles times each of the leading parts of pi / 2 is exact. */
ALWAYS_INLINE int is_plain_angle(f64 angle) {
  return __builtin_fabs(angle) < 0x1p20;
}

/* The sine of a plain angle after it is turned on by some right angles. */
ALWAYS_INLINE f64 turned_sine_f64(f64 angle, u32 turns) {
  f64 shifted = multiply_add_f64(angle, 0.6366197723675814, 0x1.8p52);
  f64 n = shifted - 0x1.8p52;
  f64 r = multiply_add_f64(n, -0x1.0b4611a6p-34, multiply_add_f64(n, -0x1.921fb544p0, angle));
  r = multiply_add_f64(n, -0x1.3198a2e037073p-69, r);
  f64 square = r * r;
  f64 odd = multiply_add_f64(square, -1.0 / 1307674368000, 1.0 / 6227020800);
  f64 even = multiply_add_f64(square, 1.0 / 20922789888000, -1.0 / 87178291200);
  even = multiply_add_f64(square, even, 1.0 / 479001600);
  odd = multiply_add_f64(square, multiply_add_f64(square, odd, -1.0 / 39916800), 1.0 / 362880);
  even = multiply_add_f64(square, multiply_add_f64(square, even, -1.0 / 3628800), 1.0 / 40320);
  odd = multiply_add_f64(square, multiply_add_f64(square, odd, -1.0 / 5040), 1.0 / 120);
  even = multiply_add_f64(square, multiply_add_f64(square, even, -1.0 / 720), 1.0 / 24);
  f64 sine = multiply_add_f64(square * r, multiply_add_f64(square, odd, -1.0 / 6), r);
  f64 cosine = multiply_add_f64(square, multiply_add_f64(square, even, -0.5), 1);
  u64 quadrant = bits_of_f64(shifted) + turns;
  u64 is_odd = 0 - (quadrant & 1);
  u64 magnitude = (bits_of_f64(cosine) & is_odd) | (bits_of_f64(sine) & ~is_odd);
  return f64_of_bits(magnitude ^ (quadrant & 2) << 62);
}

ALWAYS_INLINE f64 plain_sine(f64 angle) {
  f64 sine = turned_sine_f64(angle, 0);
  return angle == 0 ? angle : sine;
}

/* Whether the squares of the coordinates neither overflow nor both vanish. */
ALWAYS_INLINE int is_plain_point(f64 x, f64 y) {
  f64 size = __builtin_fabs(x) + __builtin_fabs(y);
  return (size > 0x1p-400) & (size < 0x1p400);
}

/* For a magnitude of at most tan(pi / 8). The polynomial is a Chebyshev fit. */
ALWAYS_INLINE f64 small_arctangent(f64 t) {
  f64 square = t * t;
  f64 fourth = square * square;
  f64 even = multiply_add_f64(fourth, -0.019174543572021332, -0.05085383488842831);
  f64 odd = multiply_add_f64(fourth, 0.03922974453661223, 0.058581362519061465);
  even = multiply_add_f64(fourth, even, -0.06664509989818045);
  odd = multiply_add_f64(fourth, odd, 0.07692183087342026);
  even = multiply_add_f64(fourth, even, -0.0909090457366906);
  odd = multiply_add_f64(fourth, odd, 0.11111111015146714);
  even = multiply_add_f64(fourth, even, -0.1428571428466518);
  odd = multiply_add_f64(fourth, odd, 0.19999999999995513);
  even = multiply_add_f64(fourth, even, -1.0 / 3);
  return multiply_add_f64(square * t, multiply_add_f64(square, odd, even), t);
}

/* atan2 of a plain point, from its angle to the nearest axis or diagonal. */
ALWAYS_INLINE f64 plain_direction(f64 y, f64 x) {
  const f64 diagonal = 0.7853981633974483;
  f64 rise = __builtin_fabs(y);
  f64 run = __builtin_fabs(x);
  f64 less = rise < run ? rise : run;
  f64 more = rise < run ? run : rise;
  f64 turn = less > 0.41421356237309503 * more ? 1 : 0;
  f64 angle = turn * diagonal + small_arctangent((less - turn * more) / (more + turn * less));
  angle = rise > run ? 2 * diagonal - angle : angle;
  return __builtin_copysign(x < 0 ? 4 * diagonal - angle : angle, y);
}

/* The other leg of a right triangle whose hypotenuse is 1. */
ALWAYS_INLINE f64 other_leg(f64 leg) {
  return __builtin_sqrt((1 - leg) * (1 + leg));
}

ALWAYS_INLINE f64 plain_distance(f64 x, f64 y) {
  return __builtin_sqrt(multiply_add_f64(x, x, y * y));
}

#endif
