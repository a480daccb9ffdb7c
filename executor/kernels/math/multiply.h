/* Carries out products of any type and layout, by the quickest means and on several threads.
 * Matrix products and convolutions both come down to this. */
#ifndef WHORL_EXECUTOR_KERNELS_MATH_MULTIPLY_H
#define WHORL_EXECUTOR_KERNELS_MATH_MULTIPLY_H

#include "executor/vector/product_loops.h"
#include "functions/support/tensor.h"

/* All but the addresses of a product of dense matrices, from the last two axes of a and of c. */
static inline Product product_of_matrices(const Shape *a, const Shape *c, bool transposes_a,
                                          bool transposes_b) {
  int64_t rows = c->dims[c->rank - 2];
  int64_t columns = c->dims[c->rank - 1];
  int64_t depth = a->dims[a->rank - (transposes_a ? 2 : 1)];
  return (Product){.rows = rows,
                   .depth = depth,
                   .columns = columns,
                   .a_rows = {transposes_a ? 1 : depth},
                   .a_depth = {transposes_a ? rows : 1},
                   .a_run = transposes_a && rows > 1 ? 1 : depth,
                   .b_depth = transposes_b ? 1 : columns,
                   .b_columns = transposes_b ? depth : 1,
                   .c_rows = {columns}};
}

/* Any size may be zero. `dtype` is a number, but not a 16-bit float; only float32 can have a finish
 * or a packed b, and with no depth only the bias counts. It cannot fail for float32. */
MUST_CHECK Status multiply(const Product *product, DType dtype);

/* Does what could fail for products of this type and shape: they must fit the ints in which
 * OpenBLAS counts, and it must be loaded if they need it. */
MUST_CHECK Status multiply_prepare(const Product *product, DType dtype);

/* `multiply` once that is done, for float32 or a product without offsets. It cannot fail, so
 * parallel work may call it. */
void multiply_strided(const Product *product, DType dtype);

/* What `multiply_strided` calls for any product of this layout, if it is so brief that choosing
 * anew would count; or NULL. Of the addresses, it matters only whether there is a packed b or a
 * bias. */
ProductLoop *multiply_brief_loop(const Product *product, DType dtype);

/* A depthwise float32 product; see DotLoops. */
void multiply_depthwise(const Product *product);

/* Packs a float32 b, which is not empty, into room for its columns rounded up to PACKED_COLUMNS. */
void multiply_pack(const Product *product, float *packed);

/* For the optional inputs of a node, such as a bias. */
static inline const float *floats_unless_empty(const Tensor *tensor) {
  return tensor->count > 0 ? tensor->data : NULL;
}

/* About the nanoseconds that one thread takes. */
double product_cost(const Product *product, DType dtype);

#endif
