/* The Philox4x32-10 generator: each value of a 128-bit counter gives a block of four words. */
#ifndef WHORL_EXECUTOR_KERNELS_STATE_PHILOX_H
#define WHORL_EXECUTOR_KERNELS_STATE_PHILOX_H

#include <stdint.h>

#include "functions/support/status.h"

enum {
  PHILOX_ALGORITHM = 1,
  /* What a draw sets aside for each element, however much it uses. */
  PHILOX_BLOCKS_PER_ELEMENT = 256,
};

typedef struct {
  uint64_t key;
  uint64_t low; /* The halves of the counter. */
  uint64_t high;
} Philox;

static inline void philox_skip(Philox *philox, uint64_t blocks) {
  philox->low += blocks;
  philox->high += philox->low < blocks;
}

/* Turns the words of a counter into those of its block. */
static inline void philox_scramble(uint64_t key, uint32_t words[4]) {
  uint32_t a = words[0];
  uint32_t b = words[1];
  uint32_t c = words[2];
  uint32_t d = words[3];
  uint32_t first_key = (uint32_t)key;
  uint32_t second_key = (uint32_t)(key >> 32);
#pragma GCC unroll 10
  for (int round = 0; round < 10; round++) {
    uint64_t first = UINT64_C(0xd2511f53) * a;
    uint64_t second = UINT64_C(0xcd9e8d57) * c;
    a = (uint32_t)(second >> 32) ^ b ^ first_key;
    b = (uint32_t)second;
    c = (uint32_t)(first >> 32) ^ d ^ second_key;
    d = (uint32_t)first;
    first_key += 0x9e3779b9;
    second_key += 0xbb67ae85;
  }
  words[0] = a;
  words[1] = b;
  words[2] = c;
  words[3] = d;
}

/* Gives the block at the counter, and advances that. */
static inline void philox_next(Philox *philox, uint32_t out_words[4]) {
  out_words[0] = (uint32_t)philox->low;
  out_words[1] = (uint32_t)(philox->low >> 32);
  out_words[2] = (uint32_t)philox->high;
  out_words[3] = (uint32_t)(philox->high >> 32);
  philox_scramble(philox->key, out_words);
  philox_skip(philox, 1);
}

/* A uniform number in [0, 1), whose mantissa is the word's low bits. */
static inline float philox_unit_float(uint32_t word) {
  return (float)(int32_t)(word & 0x7fffff) * 0x1p-23F;
}

/* Fails unless an op's `alg` is Philox, or leaves the choice open. */
MUST_CHECK static inline Status philox_check_algorithm(int64_t algorithm) {
  enum { ANY_ALGORITHM = 3 };
  if (algorithm != PHILOX_ALGORITHM && algorithm != ANY_ALGORITHM) {
    return status_error(CODE_UNIMPLEMENTED, "the only random algorithm is Philox (1), not %lld",
                        (long long)algorithm);
  }
  return STATUS_OK;
}

#endif
