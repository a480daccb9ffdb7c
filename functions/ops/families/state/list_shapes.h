/* What the shape rules and the kernels of lists, arrays and stacks share. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_STATE_LIST_SHAPES_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_STATE_LIST_SHAPES_H

#include "functions/ops/inference.h"

/* The shape without its first axis. Its rank is unknown if there is no such axis. */
Shape shape_of_rows(const Shape *shape);

/* The shape of `count` rows stacked. Fails past MAX_RANK. */
MUST_CHECK Status shape_of_stack(int64_t count, const Shape *row, Shape *out_shape);

/* Makes an output a scalar handle with these contents, which are dropped at run time. */
MUST_CHECK Status infer_handle(Inference *inference, int output, Contents contents);

/* The type of what a handle holds, if it is known to be of this kind and dtype; else NULL. */
const Type *input_item(const Inference *inference, int input, ContentsKind kind, DType dtype);

#endif
