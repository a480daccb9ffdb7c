/* Tensors as people type them: 3, -1e-3, nan, 1+2j, true, "text", [[1, 2], [3, 4]]. */
#ifndef WHORL_API_PUBLIC_LITERAL_H
#define WHORL_API_PUBLIC_LITERAL_H

#include "functions/support/tensor.h"

/* The caller owns the tensor. DTYPE_INVALID picks a type by the look of the elements. For a string,
 * text that starts with neither a bracket nor a quote stands for itself. */
MUST_CHECK Status literal_parse(DType dtype, const char *text, Tensor **out_tensor);

/* Sets one element of a tensor of numbers or bools, in the "C" locale. Returns whether the text is
 * a value of its type. */
bool literal_store(Tensor *tensor, int64_t index, const char *text);

#endif
