/* Shapes and tensors, to and from their messages. A NULL message reads as an empty one. */
#ifndef WHORL_COMPAT_FILES_PROTO_TENSOR_MESSAGE_H
#define WHORL_COMPAT_FILES_PROTO_TENSOR_MESSAGE_H

#include "compat/files/proto/message.h"
#include "functions/ops/attr.h"

MUST_CHECK Status shape_from_message(const Pb__TensorShapeProto *message, Shape *out_shape);
MUST_CHECK Status shape_to_message(Arena *arena, const Shape *shape,
                                   Pb__TensorShapeProto **out_message);

/* Fails unless a file can hold a tensor of this type and shape, and Whorl can too. */
MUST_CHECK Status tensor_check_storable(DType dtype, const Shape *shape);

/* Makes each element of a bool tensor that was filled from a file 0 or 1. Others stay alone. */
void tensor_normalize_bools(Tensor *tensor);

/* The elements are the caller's. They have the whole shape if they are all there, and otherwise
 * are a vector of those that the message gives. */
MUST_CHECK Status tensor_from_message(const Pb__TensorProto *message, ShortTensor *out_tensor);

/* A tensor from the message's typed list alone, which must hold exactly its elements. */
MUST_CHECK Status tensor_from_list(const Pb__TensorProto *message, DType dtype, const Shape *shape,
                                   Tensor **out_tensor);

/* A message that has the elements in its typed list, and nothing else. It borrows them. */
MUST_CHECK Status tensor_to_list(Arena *arena, const Tensor *tensor, Pb__TensorProto **out_message);

/* The message of a tensor of `shape` that starts with `elements`, from which it borrows. */
MUST_CHECK Status tensor_to_message(Arena *arena, const Tensor *elements, const Shape *shape,
                                    Pb__TensorProto **out_message);

#endif
