/* Sums and zeros of lists, optionals and ragged tensors, nested to any depth that a gradient meets.
 * An unset slot, an optional without a value and a variant that holds nothing all count as zero. */
#ifndef WHORL_EXECUTOR_KERNELS_STATE_VARIANT_H
#define WHORL_EXECUTOR_KERNELS_STATE_VARIANT_H

#include "functions/support/tensor.h"

/* Adds `addend` to `*sum`, two tensors of one type, variant or not. The caller's reference in
 * `*sum` may be exchanged for another, also on failure. Whatever is unique in it is updated in
 * place. */
MUST_CHECK Status variant_add(Tensor **sum, Tensor *addend);

/* A variant tensor of the same structure as `model`, with zeros for all its numbers. */
MUST_CHECK Status variant_zeros_like(const Tensor *model, Tensor **out_zeros);

#endif
