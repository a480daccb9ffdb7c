/* Tensors seen as batches of matrices: the last two axes are rows and columns. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_MATH_MATRICES_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_MATH_MATRICES_H

#include "functions/ops/attr.h"
#include "functions/support/shape.h"

/* Whether a product of any kind transposes its left (0) or its right (1) operand. */
static inline bool product_transposes(Attrs attrs, int side) {
  return side == 0 ? attrs_bool(attrs, "transpose_a") || attrs_bool(attrs, "adj_x")
                   : attrs_bool(attrs, "transpose_b") || attrs_bool(attrs, "adj_y");
}

/* The axes before the matrices. The rank of `shape` is unknown or at least 2. */
static inline Shape matrices_batch(const Shape *shape) {
  Shape batch = *shape;
  if (batch.rank != UNKNOWN) {
    batch.rank -= 2;
  }
  return batch;
}

/* Which matrix of `operand` broadcasting pairs with matrix `index` of `result`. */
static inline int64_t matrices_source(const Shape *operand, const Shape *result, int64_t index) {
  int64_t source = 0;
  int64_t stride = 1;
  for (int from_end = 3; from_end <= operand->rank; from_end++) {
    int64_t size = operand->dims[operand->rank - from_end];
    int64_t result_size = result->dims[result->rank - from_end];
    if (size != 1) {
      source += index % result_size * stride;
    }
    index /= result_size;
    stride *= size;
  }
  return source;
}

/* The columns of packed weights are padded to a multiple of this. */
enum { PACKED_WEIGHT_COLUMNS = 64 };

/* The room that a matrix takes once it is packed. Its layout is the executor's affair. */
static inline Shape matrices_packed_shape(const Shape *weights, bool is_transposed) {
  int64_t columns = shape_dim(weights, is_transposed ? 0 : 1);
  int64_t runs = columns / PACKED_WEIGHT_COLUMNS + (columns % PACKED_WEIGHT_COLUMNS != 0);
  return SHAPE(columns == UNKNOWN ? UNKNOWN : runs, shape_dim(weights, is_transposed ? 1 : 0),
               PACKED_WEIGHT_COLUMNS);
}

#endif
