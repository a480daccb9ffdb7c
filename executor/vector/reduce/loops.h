/* The inner loops of reductions, searches and scatters, for each real type but the 16-bit floats.
 * Sums of floats are pairwise over blocks, so their error grows with the logarithm of the count. */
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
  /* `combine` for each of `rows` runs of `width`, in order. Those of the source start `step` apart,
   * and those of the target at `offsets`. A negative offset skips its run. */
  void (*combine_at)(Combine how, void *target, const int64_t *offsets, const void *source,
                     int64_t rows, int64_t width, int64_t step);
  /* Like reduce_rows and reduce_columns for a minimum or a maximum, but gives where it first
   * occurs. NaNs are passed over, and all NaNs give 0. */
  void (*locate_in_rows)(Combine how, int32_t *places, const void *source, int64_t rows,
                         int32_t width);
  void (*locate_in_columns)(Combine how, int32_t *places, const void *source, int32_t rows,
                            int64_t width, int64_t step);
  /* The place of the first element that is not at most `*bound`, or else `count`. */
  int64_t (*find_above)(const void *source, int64_t count, const void *bound);
} ReduceLoops;

VECTOR_DECLARE(ReduceLoops, reduce_float32);
VECTOR_DECLARE(ReduceLoops, reduce_float64);
VECTOR_DECLARE(ReduceLoops, reduce_int8);
VECTOR_DECLARE(ReduceLoops, reduce_int16);
VECTOR_DECLARE(ReduceLoops, reduce_int32);
VECTOR_DECLARE(ReduceLoops, reduce_int64);
VECTOR_DECLARE(ReduceLoops, reduce_uint8);
VECTOR_DECLARE(ReduceLoops, reduce_uint16);
VECTOR_DECLARE(ReduceLoops, reduce_uint32);
VECTOR_DECLARE(ReduceLoops, reduce_uint64);

#endif
