/* Brings short rows that lie apart together, where a call to memcpy for each would cost too much,
 * and finds the rows that indices name. */
#ifndef WHORL_EXECUTOR_VECTOR_GATHER_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_GATHER_LOOPS_H

#include <stdint.h>

#include "executor/vector/isa.h"

/* The loops may write this many bytes past the end of their target. */
enum { GATHER_OVERRUN = 64 };

/* Elements of any type whose size is a multiple of 4 bytes; or bytes, with a column stride of 0, as
 * in a mask of rows. Strides are counted in elements. */
typedef struct {
  const void *first;
  int64_t element_size;
  int64_t rows;
  int64_t row_stride;
  int64_t columns;
  int64_t column_stride;
} SpreadRows;

typedef struct {
  void (*gather)(void *target, const SpreadRows *source);
  /* offsets[i] = indices[i] * width, or -1 unless that index is in [0, size). */
  void (*locate_narrow)(int64_t *offsets, const int32_t *indices, int count, int32_t size,
                        int32_t width);
  void (*locate_wide)(int64_t *offsets, const int64_t *indices, int count, int32_t size,
                      int32_t width);
  /* Copies `count` runs of `width` elements, each of `size` bytes, that have those numbers. Single
   * elements of up to 8 bytes have no overrun. */
  void (*pick)(void *target, const void *table, const int32_t *numbers, int64_t count,
               int64_t width, int64_t size);
} GatherLoops;

VECTOR_DECLARE(GatherLoops, gather_loops);

#endif
