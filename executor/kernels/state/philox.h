/* The Philox4x32-10 generator: each value of a 128-bit counter gives a block of four words. */
#ifndef WHORL_EXECUTOR_KERNELS_STATE_PHILOX_H
#define WHORL_EXECUTOR_KERNELS_STATE_PHILOX_H

#include "executor/vector/random_math.h"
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

/* Gives the block at the counter, and advances that. */
static inline void philox_next(Philox *philox, uint32_t out_words[4]) {
  out_words[0] = (uint32_t)philox->low;
  out_words[1] = (uint32_t)(philox->low >> 32);
  out_words[2] = (uint32_t)philox->high;
  out_words[3] = (uint32_t)(philox->high >> 32);
  philox_scramble(philox->key, out_words);
  philox_skip(philox, 1);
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
