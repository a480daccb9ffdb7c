/* Random operands, and one op run on them, for tests that compare a kernel with its definition. */
#ifndef WHORL_TESTS_SUPPORT_OPERANDS_H
#define WHORL_TESTS_SUPPORT_OPERANDS_H

#include "tests/support/testing.h"

/* Whole numbers from -4 to 4, whose sums and products are exact. The caller releases the tensor. */
Tensor *random_whole_numbers(Dice *dice, DType dtype, const Shape *shape);

/* The first output of an op, which must succeed. The caller releases it. */
Tensor *run_op(Op op, Tensor *const *inputs, int input_count, Attrs attrs);

#endif
