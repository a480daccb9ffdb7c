/* The inner loop of a float32 softmax. */
#ifndef WHORL_EXECUTOR_VECTOR_SOFTMAX_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_SOFTMAX_LOOPS_H

#include <stdint.h>

#include "executor/vector/isa.h"

typedef struct {
  /* Rows of at least one class. `out` may be `logits`. */
  void (*normalize)(const float *logits, float *out, int64_t rows, int64_t classes, bool takes_log);
} SoftmaxLoops;
VECTOR_DECLARE(SoftmaxLoops, softmax_loops);

#endif
