/* Shorthands for what expansions, gradient rules and passes build most. Each is one or two calls of
 * builder.h, and follows its conventions. */
#ifndef WHORL_FUNCTIONS_BUILD_SHORTHANDS_H
#define WHORL_FUNCTIONS_BUILD_SHORTHANDS_H

#include "functions/build/builder.h"

/* Constants. build_constant retains the tensor. */
Value build_constant(Builder *builder, Tensor *tensor);
Value build_scalar(Builder *builder, DType dtype, double value);
Value build_scalar_like(Builder *builder, Value like, double value);
Value build_int32(Builder *builder, int64_t value);
Value build_int64(Builder *builder, int64_t value);
Value build_string(Builder *builder, const char *text);
Value build_vector(Builder *builder, DType dtype, const int64_t *values, int count);

/* An int32 vector: INT32_VECTOR(builder, 0, -1). */
#define INT32_VECTOR(builder, ...)                                                                 \
  build_vector((builder), DTYPE_INT32, (const int64_t[]){__VA_ARGS__},                             \
               COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* A shape in the lists' convention: -1 for an unknown size, the scalar -1 for an unknown rank. */
Value build_partial_shape(Builder *builder, const Shape *shape);

Value build_add(Builder *builder, Value x, Value y);
Value build_subtract(Builder *builder, Value x, Value y);
Value build_multiply(Builder *builder, Value x, Value y);
Value build_divide(Builder *builder, Value x, Value y);
Value build_select(Builder *builder, Value condition, Value if_true, Value if_false);

/* Gives `x` itself if it has that type. */
Value build_cast(Builder *builder, Value x, DType dtype);

/* As int32. Each is a constant where the answer is known. A negative axis counts from the end. */
Value build_shape(Builder *builder, Value x);
Value build_rank(Builder *builder, Value x);
Value build_dim(Builder *builder, Value x, int axis);

/* The shape of `x`, or of the variable whose handle it is. */
Value build_content_shape(Builder *builder, Value x);

/* Zeros like `x`, which they do not depend on if its shape is known. */
Value build_zeros_like(Builder *builder, Value x);

/* vector[index], and vector[begin:end] with Python's meaning; INT32_MAX is an open end. */
Value build_element(Builder *builder, Value vector, int index);
Value build_subvector(Builder *builder, Value vector, int begin, int end);

Value build_reshape(Builder *builder, Value x, Value shape);
Value build_expand_dims(Builder *builder, Value x, int axis);
Value build_pack(Builder *builder, Values parts);
Value build_concat(Builder *builder, Values parts, int axis);

/* `op` is Sum, Max or another reduction. */
Value build_reduce(Builder *builder, Op op, Value x, Value axes, bool keep_dims);
Value build_matmul(Builder *builder, Value a, Value b, bool transpose_a, bool transpose_b);

#endif
