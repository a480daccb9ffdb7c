/* Shorthands over the builder. */
#include "functions/build/shorthands.h"

#include "functions/build/builder_internal.h"

Value build_constant(Builder *builder, Tensor *tensor) {
  if (builder_failed(builder)) {
    return NO_VALUE;
  }
  return build(builder, OP_Const, NO_VALUES,
               ATTRS(attr_tensor("value", tensor), attr_type("dtype", tensor->dtype)));
}

/* Builds a constant of a tensor that was just made with the result `status`, and releases it. */
static Value build_fresh(Builder *builder, Status status, Tensor *const *tensor) {
  if (status) {
    builder_check(builder, status);
    return NO_VALUE;
  }
  Value value = build_constant(builder, *tensor);
  tensor_release(*tensor);
  return value;
}

Value build_scalar(Builder *builder, DType dtype, double value) {
  Tensor *tensor;
  return build_fresh(builder, tensor_create_scalar(dtype, value, &tensor), &tensor);
}

Value build_scalar_like(Builder *builder, Value like, double value) {
  return build_scalar(builder, value_dtype(like), value);
}

Value build_int32(Builder *builder, int64_t value) {
  return build_scalar(builder, DTYPE_INT32, (double)value);
}

Value build_int64(Builder *builder, int64_t value) {
  Tensor *tensor;
  return build_fresh(builder, tensor_create_from(DTYPE_INT64, &SHAPE_SCALAR, &value, &tensor),
                     &tensor);
}

Value build_string(Builder *builder, const char *text) {
  Tensor *tensor;
  return build_fresh(builder, tensor_create_string(bytes_of_string(text), &tensor), &tensor);
}

Value build_vector(Builder *builder, DType dtype, const int64_t *values, int count) {
  Tensor *tensor;
  Status status = tensor_create(dtype, &SHAPE(count), &tensor);
  for (int i = 0; !status && i < count; i++) {
    tensor_set_integer(tensor, i, values[i]);
  }
  return build_fresh(builder, status, &tensor);
}

Value build_partial_shape(Builder *builder, const Shape *shape) {
  return shape->rank == UNKNOWN ? build_int32(builder, -1)
                                : build_vector(builder, DTYPE_INT32, shape->dims, shape->rank);
}

Value build_add(Builder *builder, Value x, Value y) {
  return build_binary(builder, OP_AddV2, x, y);
}

Value build_subtract(Builder *builder, Value x, Value y) {
  return build_binary(builder, OP_Sub, x, y);
}

Value build_multiply(Builder *builder, Value x, Value y) {
  return build_binary(builder, OP_Mul, x, y);
}

Value build_divide(Builder *builder, Value x, Value y) {
  return build_binary(builder, OP_RealDiv, x, y);
}

Value build_select(Builder *builder, Value condition, Value if_true, Value if_false) {
  return build(builder, OP_SelectV2, VALUES(condition, if_true, if_false), NO_ATTRS);
}

Value build_cast(Builder *builder, Value x, DType dtype) {
  return value_dtype(x) == dtype
             ? x
             : build(builder, OP_Cast, VALUES(x), ATTRS(attr_type("DstT", dtype)));
}

Value build_shape(Builder *builder, Value x) {
  return shape_is_known(value_shape(x)) ? build_partial_shape(builder, value_shape(x))
                                        : build_unary(builder, OP_Shape, x);
}

Value build_content_shape(Builder *builder, Value x) {
  if (value_dtype(x) != DTYPE_RESOURCE) {
    return build_shape(builder, x);
  }
  const Type *declared = type_item(value_type(x));
  return declared && shape_is_known(&declared->shape)
             ? build_vector(builder, DTYPE_INT32, declared->shape.dims, declared->shape.rank)
             : build_unary(builder, OP_VariableShape, x);
}

Value build_rank(Builder *builder, Value x) {
  int rank = value_shape(x)->rank;
  return rank == UNKNOWN ? build_unary(builder, OP_Rank, x) : build_int32(builder, rank);
}

Value build_dim(Builder *builder, Value x, int axis) {
  int64_t size = shape_dim(value_shape(x), axis);
  return size == UNKNOWN ? build_element(builder, build_shape(builder, x), axis)
                         : build_int32(builder, size);
}

Value build_zeros_like(Builder *builder, Value x) {
  if (!shape_is_known(value_shape(x)) || dtype_is_boxed(value_dtype(x))) {
    return build_unary(builder, OP_ZerosLike, x);
  }
  Value zero = build_scalar_like(builder, x, 0);
  return value_shape(x)->rank == 0 ? zero
                                   : build_binary(builder, OP_Fill, build_shape(builder, x), zero);
}

/* The last of a file's elements, as a scalar; zero if it gives none. */
static Value build_last_element(Builder *builder, const Tensor *given) {
  Tensor *last;
  if (!builder_check(builder, tensor_create_zeroed(given->dtype, &SHAPE_SCALAR, &last))) {
    return NO_VALUE;
  }
  if (given->count > 0) {
    tensor_copy_elements(last, 0, given, given->count - 1, 1);
  }
  Value value = build_constant(builder, last);
  tensor_release(last);
  return value;
}

Value build_short_tensor(Builder *builder, const ShortTensor *short_tensor) {
  Tensor *given = short_tensor->elements;
  const Shape *shape = &short_tensor->shape;
  Value sizes = build_vector(builder, DTYPE_INT64, shape->dims, shape->rank);
  Value last = build_last_element(builder, given);
  if (given->count <= 1) {
    return build_binary(builder, OP_Fill, sizes, last);
  }
  int64_t missing = shape_count(shape) - given->count;
  Value rest =
      build_binary(builder, OP_Fill, build_vector(builder, DTYPE_INT64, &missing, 1), last);
  Value flat = build_concat(builder, VALUES(build_constant(builder, given), rest), 0);
  return build_reshape(builder, flat, sizes);
}

static Value build_run(Builder *builder, Value vector, int begin, int end, Attr mask) {
  Value first = INT32_VECTOR(builder, begin);
  Value last = INT32_VECTOR(builder, end);
  Value stride = INT32_VECTOR(builder, 1);
  return build(builder, OP_StridedSlice, VALUES(vector, first, last, stride), ATTRS(mask));
}

Value build_element(Builder *builder, Value vector, int index) {
  return build_run(builder, vector, index, index + 1, attr_int("shrink_axis_mask", 1));
}

Value build_subvector(Builder *builder, Value vector, int begin, int end) {
  bool is_open = end == INT32_MAX;
  return build_run(builder, vector, begin, is_open ? 0 : end, attr_int("end_mask", is_open));
}

Value build_reshape(Builder *builder, Value x, Value shape) {
  return build_binary(builder, OP_Reshape, x, shape);
}

Value build_expand_dims(Builder *builder, Value x, int axis) {
  return build_binary(builder, OP_ExpandDims, x, build_int32(builder, axis));
}

Value build_pack(Builder *builder, Values parts) {
  return build(builder, OP_Pack, parts, NO_ATTRS);
}

Value build_concat(Builder *builder, Values parts, int axis) {
  Value *inputs = builder_new_values(builder, parts.count + 1);
  if (!inputs) {
    return NO_VALUE;
  }
  if (parts.count == 1) {
    return parts.items[0]; /* TensorFlow's ConcatV2 wants two or more. */
  }
  for (int i = 0; i < parts.count; i++) {
    inputs[i] = parts.items[i];
  }
  inputs[parts.count] = build_int32(builder, axis);
  return build(builder, OP_ConcatV2, (Values){inputs, parts.count + 1}, NO_ATTRS);
}

Value build_reduce(Builder *builder, Op op, Value x, Value axes, bool keep_dims) {
  return build(builder, op, VALUES(x, axes), ATTRS(attr_bool("keep_dims", keep_dims)));
}

Value build_matmul(Builder *builder, Value a, Value b, bool transpose_a, bool transpose_b) {
  return build(builder, OP_MatMul, VALUES(a, b),
               ATTRS(attr_bool("transpose_a", transpose_a), attr_bool("transpose_b", transpose_b)));
}
