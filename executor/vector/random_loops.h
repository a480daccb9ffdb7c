/* Uniform float32 numbers, such as dropout draws at every step, several blocks at a time. */
#ifndef WHORL_EXECUTOR_VECTOR_RANDOM_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_RANDOM_LOOPS_H

#include "executor/kernels/state/philox.h"
#include "executor/vector/isa.h"

typedef struct {
  /* Makes four numbers of each block from the counter on. Returns how many of `blocks` it did: it
   * stops where the counter's lowest word would wrap. */
  int64_t (*draw_uniform)(Philox philox, float *out, int64_t blocks);
} RandomLoops;
VECTOR_DECLARE(RandomLoops, random_loops);

#endif
