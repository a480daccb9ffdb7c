/* The inner loops of float32 matrix products, on one thread.
 *
 * The left operand is read in place, through a stride or a table of offsets along each axis. A
 * convolution is such a product: its rows are the windows' corners and its depth their taps. */
#ifndef WHORL_EXECUTOR_VECTOR_PRODUCT_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_PRODUCT_LOOPS_H

#include <stddef.h>
#include <stdint.h>

#include "executor/vector/isa.h"

/* Where each position along an axis lies, in elements. */
typedef struct {
  int64_t stride;
  const int64_t *offsets; /* If not NULL, these replace the stride. */
} Spacing;

static inline int64_t spacing_offset(Spacing spacing, int64_t position) {
  return spacing.offsets ? spacing.offsets[position] : position * spacing.stride;
}

/* What becomes of a float32 sum in column j as it is stored: (sum + shift[j]) * scale[j] + bias[j],
 * kept between zero and the ceiling. Each step is left out if its member is zero. */
typedef struct {
  const float *scale;
  const float *bias;
  float ceiling;
  const float *shift; /* Only with a scale. */
} Finish;

/* The same for the columns from `column` on. */
static inline Finish finish_from(Finish finish, int64_t column) {
  return (Finish){finish.scale ? finish.scale + column : NULL,
                  finish.bias ? finish.bias + column : NULL, finish.ceiling,
                  finish.shift ? finish.shift + column : NULL};
}

static inline bool finish_does_nothing(Finish finish) {
  return !finish.scale && !finish.bias && finish.ceiling == 0;
}

/* c[c_rows(i) + j] = the finished sum over k of
 *                    a[a_rows(i) + a_depth(k)] * b[k * b_depth + j * b_columns].
 * One of b's strides is 1, and so is one of a's unless it has offsets. */
typedef struct {
  int64_t rows;
  int64_t depth;
  int64_t columns;
  const void *a;
  Spacing a_rows;
  Spacing a_depth;
  int64_t a_run; /* The depth is made of adjacent elements in runs of this length. */
  const void *b;
  int64_t b_depth;
  int64_t b_columns;
  const float *b_packed; /* What `pack` made of b, or NULL. */
  Finish finish;
  void *c;
  Spacing c_rows;
} Product;

typedef void ProductLoop(const Product *product);

/* Columns are padded to a multiple of this when packed, and are best shared out in such runs. */
enum { PACKED_COLUMNS = 64 };

/* Tiles of every height divide this. */
enum { WHOLE_TILE_ROWS = 24 };

/* No size may be zero. */
typedef struct {
  void (*multiply)(const Product *product);
  /* Lays b out in the order in which `multiply` reads it. */
  void (*pack)(const Product *product, float *packed);
} TileLoops;
VECTOR_DECLARE(TileLoops, tile_loops);

/* The deepest b that `multiply_narrow` can gather, if its columns are not contiguous. */
enum { NARROW_DEPTH = 4096 };

/* Products that lack the rows or the columns to fill a tile. No size may be zero. */
typedef struct {
  /* For a few columns, and an `a` with long runs. */
  void (*multiply_narrow)(const Product *product);
  /* For a few rows, if both operands are contiguous along the depth. */
  void (*multiply_flat)(const Product *product);
  /* Column j reads a[a_rows(i) + a_depth(k) + j]: the gradients of a depthwise convolution.
   * b_columns is 1, and there is no finish. */
  void (*multiply_channels)(const Product *product);
} DotLoops;
VECTOR_DECLARE(DotLoops, dot_loops);

#endif
