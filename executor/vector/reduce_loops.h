/* The inner loops of reductions and scatters, for the common element types. Sums of floats are
 * pairwise over blocks, so their error grows with the logarithm of the count. */
#ifndef WHORL_EXECUTOR_VECTOR_REDUCE_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_REDUCE_LOOPS_H

#include <stdint.h>

#include "executor/vector/isa.h"

/* A minimum or a maximum is NaN if either operand is. */
typedef enum {
  COMBINE_ADD,
  COMBINE_MULTIPLY,
  COMBINE_MINIMUM,
  COMBINE_MAXIMUM,
  COMBINE_SUBTRACT,
  COMBINE_DIVIDE,
  COMBINE_ASSIGN,
} Combine;

/* The loops of one type. `how` is one of the first four, and for `combine` also subtraction. */
typedef struct {
  /* target[i] = target[i] (how) source[i]. */
  void (*combine)(Combine how, void *target, const void *source, int64_t count);
  /* Reduces each of `rows` adjacent rows, of `width` > 0, to one element. */
  void (*reduce_rows)(Combine how, void *target, const void *source, int64_t rows, int64_t width);
  /* Reduces `rows` > 0 rows, which start `step` elements apart, to one row of `width`. */
  void (*reduce_columns)(Combine how, void *target, const void *source, int64_t rows, int64_t width,
                         int64_t step);
} ReduceLoops;

VECTOR_DECLARE(ReduceLoops, reduce_float32);
VECTOR_DECLARE(ReduceLoops, reduce_float64);
VECTOR_DECLARE(ReduceLoops, reduce_int32);
VECTOR_DECLARE(ReduceLoops, reduce_int64);
VECTOR_DECLARE(ReduceLoops, reduce_uint8);

#endif
