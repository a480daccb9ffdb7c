/* Products that read their operands where they lie and prepare nothing. They suit a matrix times a
 * vector, where each element is used once, and matrices that stay in the cache. */
#ifndef WHORL_EXECUTOR_VECTOR_DIRECT_LOOPS_H
#define WHORL_EXECUTOR_VECTOR_DIRECT_LOOPS_H

#include "executor/vector/product_loops.h"

/* Whether a product is over before a copy of b would be. */
static inline bool product_is_tiny(const Product *product) {
  enum { MOST_STEPS = 64 };
  return product->depth <= MOST_STEPS && product->rows * product->columns <= MOST_STEPS &&
         product->rows * product->columns * product->depth <= MOST_STEPS;
}

enum { FEWEST_MANY = 8 }; /* The products that multiply_many does side by side, and needs. */

/* No size may be zero. There are no offsets and no packed b, and of a finish only the bias. */
typedef struct {
  void (*multiply)(const Product *product);
  /* `count` tiny products without a bias, whose results are adjacent. Steps are in elements. */
  void (*multiply_many)(const Product *first, int64_t count, int64_t a_step, int64_t b_step);
} DirectLoops;

VECTOR_DECLARE(DirectLoops, direct_float32);
VECTOR_DECLARE(DirectLoops, direct_float64);

#endif
