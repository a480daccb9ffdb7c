/* Carries out products of any type and layout, by the quickest means and on several threads.
 * Matrix products and convolutions both come down to this. */
#ifndef WHORL_EXECUTOR_KERNELS_MULTIPLY_H
#define WHORL_EXECUTOR_KERNELS_MULTIPLY_H

#include "executor/vector/product_loops.h"
#include "functions/support/tensor.h"

/* Fails unless a size or a stride fits the ints in which OpenBLAS counts. */
MUST_CHECK Status multiply_check_size(int64_t size);

/* Any size may be zero. `dtype` is a number, but not a 16-bit float; only float32 can have a bias
 * or a packed b. It fails only if `a` has offsets and `dtype` is not float32, which takes memory.
 */
MUST_CHECK Status multiply(const Product *product, DType dtype);

/* The same for a product that cannot fail, so that parallel work may call it. */
void multiply_strided(const Product *product, DType dtype);

/* A depthwise float32 product; see DotLoops. */
void multiply_depthwise(const Product *product);

/* Packs a float32 b, which is not empty, into room for its columns rounded up to PACKED_COLUMNS. */
void multiply_pack(const Product *product, float *packed);

/* About the nanoseconds that one thread takes. */
double product_cost(const Product *product, DType dtype);

#endif
