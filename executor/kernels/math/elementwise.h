/* What other kernels may use of the element-wise ones. */
#ifndef WHORL_EXECUTOR_KERNELS_MATH_ELEMENTWISE_H
#define WHORL_EXECUTOR_KERNELS_MATH_ELEMENTWISE_H

#include "functions/ops/op.h"

/* Cast. Gives another reference to `source` if it has that type already. */
MUST_CHECK Status tensor_convert(Tensor *source, DType dtype, Tensor **out_tensor);

#endif
