/* What other kernels may use of the element-wise ones. */
#ifndef WHORL_EXECUTOR_KERNELS_ELEMENTWISE_H
#define WHORL_EXECUTOR_KERNELS_ELEMENTWISE_H

#include "functions/op.h"

/* Cast. Gives another reference to `source` if it has that type already. */
MUST_CHECK Status tensor_convert(Tensor *source, DType dtype, Tensor **out_tensor);

/* Sets `target` to `op(x, y)`, for a binary element-wise op on plain types that gives its operands'
 * type. They broadcast to the target's shape, and either may be the target itself. */
MUST_CHECK Status tensor_combine(Op op, const Tensor *x, const Tensor *y, Tensor *target);

#endif
