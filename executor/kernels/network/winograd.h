/* float32 convolutions with 3 x 3 taps and unit strides, in 16 multiplications for each four pixels
 * instead of 36. */
#ifndef WHORL_EXECUTOR_KERNELS_NETWORK_WINOGRAD_H
#define WHORL_EXECUTOR_KERNELS_NETWORK_WINOGRAD_H

#include "executor/vector/product_loops.h"
#include "functions/ops/families/network/window.h"

/* Whether the method applies to a fitted convolution, and repays transforming the filter: once for
 * all runs if it `is_constant`, and otherwise for this run. */
bool winograd_suits(const Convolution *convolution, bool is_constant);

/* Transforms and packs a filter of [3, 3, channels, outputs]. The caller releases the result. */
MUST_CHECK Status winograd_prepare(const float *filter, int64_t channels, int64_t outputs,
                                   Tensor **out_prepared);

/* The images have their channels last. Infinities would cancel where the definition keeps them, so
 * unless all sums were finite, the output must be computed again in the plain way. */
MUST_CHECK Status winograd_convolve(const Convolution *convolution, const float *images,
                                    const Tensor *prepared, Finish finish, float *output,
                                    bool *out_is_finite);

#endif
