/* Philox on several counters at once. Compilers do not find the one instruction that multiplies
 * 32-bit words into 64 bits, so each word is given a lane of 64, whose upper half means nothing. */
#ifndef WHORL_EXECUTOR_VECTOR_PHILOX_LANES_H
#define WHORL_EXECUTOR_VECTOR_PHILOX_LANES_H

#include "executor/vector/random_math.h"

#if defined(WHORL_BUILDING_AVX512)
#include <immintrin.h>
#define PHILOX_VECTOR_BYTES 64
#define MULTIPLY_WORDS(x, y) (WordLanes) _mm512_mul_epu32((__m512i)(x), _mm512_set1_epi64(y))
#elif defined(WHORL_BUILDING_AVX2)
#include <immintrin.h>
#define PHILOX_VECTOR_BYTES 32
#define MULTIPLY_WORDS(x, y) (WordLanes) _mm256_mul_epu32((__m256i)(x), _mm256_set1_epi64x(y))
#else
#define PHILOX_VECTOR_BYTES 8
#define MULTIPLY_WORDS(x, y) (((x)&0xffffffff) * (y))
#endif

typedef u64 WordLanes __attribute__((vector_size(PHILOX_VECTOR_BYTES), aligned(8), may_alias));

/* Each round waits for the one before, so several vectors take turns. */
enum {
  PHILOX_VECTORS = PHILOX_VECTOR_BYTES == 32 ? 4 : 2,
  PHILOX_LANES = PHILOX_VECTORS * PHILOX_VECTOR_BYTES / 8
};

/* The two halves of each lane's counter, or of its block. */
typedef struct {
  WordLanes low[PHILOX_VECTORS];
  WordLanes high[PHILOX_VECTORS];
} PhiloxLanes;

ALWAYS_INLINE void philox_scramble_lanes(const WordLanes keys[PHILOX_VECTORS], PhiloxLanes *lanes) {
  WordLanes words[PHILOX_VECTORS][4];
  for (int v = 0; v < PHILOX_VECTORS; v++) {
    words[v][0] = lanes->low[v];
    words[v][1] = lanes->low[v] >> 32;
    words[v][2] = lanes->high[v];
    words[v][3] = lanes->high[v] >> 32;
  }
#pragma GCC unroll 10
  for (u64 round = 0; round < 10; round++) {
    for (int v = 0; v < PHILOX_VECTORS; v++) {
      WordLanes first = MULTIPLY_WORDS(words[v][0], PHILOX_FIRST_FACTOR);
      WordLanes second = MULTIPLY_WORDS(words[v][2], PHILOX_SECOND_FACTOR);
      words[v][0] = second >> 32 ^ words[v][1] ^ (keys[v] + round * PHILOX_FIRST_STEP);
      words[v][1] = second;
      words[v][2] = first >> 32 ^ words[v][3] ^ ((keys[v] >> 32) + round * PHILOX_SECOND_STEP);
      words[v][3] = first;
    }
  }
  for (int v = 0; v < PHILOX_VECTORS; v++) {
    lanes->low[v] = words[v][1] << 32 | (words[v][0] & 0xffffffff);
    lanes->high[v] = words[v][3] << 32 | (words[v][2] & 0xffffffff);
  }
}

/* random_bits, for PHILOX_LANES elements. */
ALWAYS_INLINE void random_bits_in_lanes(WordLanes *out, const WordLanes *first_seeds,
                                        const WordLanes *second_seeds, const WordLanes *positions) {
  PhiloxLanes lanes;
  WordLanes keys[PHILOX_VECTORS];
  for (int v = 0; v < PHILOX_VECTORS; v++) {
    keys[v] = (WordLanes){0} + PHILOX_SEED_KEY;
    lanes.low[v] = first_seeds[v];
    lanes.high[v] = second_seeds[v];
  }
  philox_scramble_lanes(keys, &lanes);
  for (int v = 0; v < PHILOX_VECTORS; v++) {
    keys[v] = lanes.low[v];
    lanes.low[v] = positions[v] >> 1;
  }
  philox_scramble_lanes(keys, &lanes);
  for (int v = 0; v < PHILOX_VECTORS; v++) {
    WordLanes is_high = 0 - (positions[v] & 1);
    out[v] = (lanes.high[v] & is_high) | (lanes.low[v] & ~is_high);
  }
}

#endif
