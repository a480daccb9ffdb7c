/* Checks that a batch gives what its members give one by one. */
#ifndef WHORL_TESTS_SUPPORT_BATCHES_H
#define WHORL_TESTS_SUPPORT_BATCHES_H

#include "tests/support/testing.h"

/* Batches the inputs whose bits are set in `varied`, in each way that the function allows: for a
 * file, and for vector lanes. From row to row, floats shrink and integers go round from 0 to 3.
 * Gives the number of maps that the first way needed. */
int assert_batches(Function *function, Tensor *const *inputs, unsigned varied, const char *label);

/* The function with those inputs batched for a file. */
Function *batched_function(Function *function, unsigned varied);

/* The rows that assert_batches makes of an input, stacked. The caller releases them. */
Tensor *stacked_rows(const Tensor *input);

#endif
