/* What the shape rules of array ops share: arithmetic on sizes that may be unknown, and inputs
 * that name axes. */
#ifndef WHORL_FUNCTIONS_OPS_SIZES_H
#define WHORL_FUNCTIONS_OPS_SIZES_H

#include "functions/ops/inference.h"

/* Each gives UNKNOWN where it cannot tell, and fails on overflow. */
MUST_CHECK Status size_add(int64_t a, int64_t b, int64_t *out_sum);
MUST_CHECK Status size_multiply(int64_t a, int64_t b, int64_t *out_product);

/* The number of integers from `start` up or down to `limit`. Fails if `delta` leads away. */
MUST_CHECK Status range_count(int64_t start, int64_t limit, int64_t delta, int64_t *out_count);

/* Whether two sizes may be the same. */
static inline bool sizes_agree(int64_t a, int64_t b) {
  return a == b || a == UNKNOWN || b == UNKNOWN;
}

/* The known one of two sizes that agree. */
static inline int64_t size_either(int64_t a, int64_t b) {
  return a == UNKNOWN ? b : a;
}

/* Appends axes [first, end) of `source`. If its rank is unknown, so is the result's. */
MUST_CHECK Status shape_extend(Shape *shape, const Shape *source, int first, int end);

/* Adds or drops one axis of a shape whose rank is known. */
MUST_CHECK Status shape_insert(Shape *shape, int axis, int64_t size);
void shape_remove(Shape *shape, int axis);

/* An input's shape, given `rank` axes if its own rank is unknown. Fails if it has another. */
MUST_CHECK Status input_shape_of_rank(const Inference *inference, int input, int rank,
                                      Shape *out_shape);

/* The elements of a real vector with about one integer for each axis. Fails for anything else. */
MUST_CHECK Status vector_integers(const Tensor *vector, Integers *out_integers);

typedef struct {
  bool known;
  int64_t value;
} OptionalInteger;

/* An input that holds exactly one integer. */
MUST_CHECK Status input_one_integer(Inference *inference, int input, OptionalInteger *out_integer);

/* The same, for a size: UNKNOWN, or not negative. `what` names it in a failure. */
MUST_CHECK Status input_one_size(Inference *inference, int input, const char *what,
                                 int64_t *out_size);

/* The same, for one of `rank` axes: in [0, rank), or UNKNOWN if either is not known. */
MUST_CHECK Status input_one_axis(Inference *inference, int input, int rank, int *out_axis);

/* The same as input_integers, for an input that must be a vector. */
MUST_CHECK Status input_vector(Inference *inference, int input, Integers *out_integers);

/* An input of shape [count, 2] with no negative element. `count` may be UNKNOWN. */
MUST_CHECK Status input_paddings(Inference *inference, int input, int count,
                                 Integers *out_paddings);

/* Element `index` of integers that are known not to be negative, or UNKNOWN. */
static inline int64_t integers_size(const Integers *integers, int index) {
  return index < integers->count && integers->known[index] ? integers->values[index] : UNKNOWN;
}

#endif
