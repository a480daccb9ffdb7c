/* Random numbers one at a time, as TensorFlow makes them. Like math.h, this has no branches, and is
 * pasted into generated C. */
#ifndef WHORL_EXECUTOR_VECTOR_RANDOM_MATH_H
#define WHORL_EXECUTOR_VECTOR_RANDOM_MATH_H

#include "executor/vector/angle_math.h"

#define PHILOX_FIRST_FACTOR 0xd2511f53U
#define PHILOX_SECOND_FACTOR 0xcd9e8d57U
#define PHILOX_FIRST_STEP 0x9e3779b9U
#define PHILOX_SECOND_STEP 0xbb67ae85U
#define PHILOX_SEED_KEY 0x02461e293ec8f720U

/* Philox4x32-10: turns the words of a counter into those of its block. */
ALWAYS_INLINE void philox_scramble(u64 key, u32 words[4]) {
  u32 first_key = (u32)key;
  u32 second_key = (u32)(key >> 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; round++) {
    u64 first = (u64)PHILOX_FIRST_FACTOR * words[0];
    u64 second = (u64)PHILOX_SECOND_FACTOR * words[2];
    words[0] = (u32)(second >> 32) ^ words[1] ^ first_key;
    words[1] = (u32)second;
    words[2] = (u32)(first >> 32) ^ words[3] ^ second_key;
    words[3] = (u32)first;
    first_key += PHILOX_FIRST_STEP;
    second_key += PHILOX_SECOND_STEP;
  }
}

ALWAYS_INLINE u64 join_words(u32 low, u32 high) {
  return (u64)high << 32 | low;
}

/* Two words of the stream of a pair of seeds. `position` counts such pairs, and is below 2^32. */
ALWAYS_INLINE i64 random_bits(i64 first_seed, i64 second_seed, i64 position) {
  u32 words[] = {(u32)first_seed, (u32)((u64)first_seed >> 32), (u32)second_seed,
                 (u32)((u64)second_seed >> 32)};
  philox_scramble(PHILOX_SEED_KEY, words);
  u64 key = join_words(words[0], words[1]);
  words[0] = (u32)position / 2;
  words[1] = 0;
  philox_scramble(key, words);
  return (i64)(position & 1 ? join_words(words[2], words[3]) : join_words(words[0], words[1]));
}

/* A uniform number in [0, 1) is a random mantissa. */
ALWAYS_INLINE f32 unit_float(u32 word) {
  return (f32)(i32)(word & 0x7fffff) * 0x1p-23F;
}

/* The earlier word, which is the low one of `bits`, gives the top of the mantissa. */
ALWAYS_INLINE f64 unit_double(u64 bits) {
  return f64_of_bits(bits_of_f64(1) | (bits & 0xfffff) << 32 | bits >> 32) - 1;
}

/* The same as turned_sine_f64, for an angle in [0, 2 pi]. */
ALWAYS_INLINE f32 turned_sine_f32(f32 angle, u32 turns) {
  f32 shifted = multiply_add(angle, 0.636619772F, ROUNDING_SHIFT);
  f32 n = shifted - ROUNDING_SHIFT;
  f32 r = multiply_add(n, -0x1.5110b4p-22F, multiply_add(n, -0x1.921fbp0F, angle));
  f32 square = r * r;
  f32 odd = multiply_add(square, 1.0F / 362880, -1.0F / 5040);
  f32 even = multiply_add(square, 1.0F / 40320, -1.0F / 720);
  odd = multiply_add(square, multiply_add(square, odd, 1.0F / 120), -1.0F / 6);
  even = multiply_add(square, multiply_add(square, even, 1.0F / 24), -0.5F);
  f32 sine = multiply_add(square * r, odd, r);
  f32 cosine = multiply_add(square, even, 1.0F);
  u32 quadrant = bits_of_f32(shifted) + turns;
  return f32_of_bits(bits_of_f32(quadrant & 1 ? cosine : sine) ^ (quadrant & 2) << 30);
}

/* The Box-Muller transform makes two normal numbers, `which` 0 and 1, of two uniform ones. */
ALWAYS_INLINE f32 normal_f32(f32 x, f32 y, u32 which) {
  f32 radius = __builtin_sqrtf(-2 * log_f32(x < 1e-7F ? 1e-7F : x));
  return radius * turned_sine_f32((f32)(6.283185307179586 * y), which);
}

ALWAYS_INLINE f64 normal_f64(f64 x, f64 y, u32 which) {
  f64 radius = __builtin_sqrt(-2 * log_f64(x < 1e-7 ? 1e-7 : x));
  return radius * turned_sine_f64(6.283185307179586 * y, which);
}

#endif
