/* Shorthands for arithmetic and indexing. */
#include "functions/build/array_shorthands.h"

Value build_with_number(Builder *builder, Op op, Value x, double number) {
  return build_binary(builder, op, x, build_scalar_like(builder, x, number));
}

Value build_scaled(Builder *builder, Value x, double factor) {
  return build_with_number(builder, OP_Mul, x, factor);
}

Value build_shifted(Builder *builder, Value x, double amount) {
  return build_with_number(builder, OP_AddV2, x, amount);
}

Value build_clamped(Builder *builder, Value x, double low, double high) {
  Value raised = build_with_number(builder, OP_Maximum, x, low);
  return build_with_number(builder, OP_Minimum, raised, high);
}

Value build_widened(Builder *builder, Value x) {
  DType dtype = value_dtype(x);
  bool is_narrow = dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16;
  return is_narrow ? build_cast(builder, x, DTYPE_FLOAT32) : x;
}

Value build_iota(Builder *builder, Value limit) {
  Value zero = build_scalar_like(builder, limit, 0);
  Value one = build_scalar_like(builder, limit, 1);
  return build(builder, OP_Range, VALUES(zero, limit, one), NO_ATTRS);
}

Value build_picked(Builder *builder, Value table, Value indices, int axis) {
  return build(builder, OP_GatherV2, VALUES(table, indices, build_int32(builder, axis)), NO_ATTRS);
}

Value build_rows(Builder *builder, Value table, Value indices) {
  return build_picked(builder, table, indices, 0);
}

Value build_column(Builder *builder, Value x, int index) {
  return build_picked(builder, x, build_int32(builder, index), -1);
}

Value build_columns(Builder *builder, Values columns) {
  return build(builder, OP_Pack, columns, ATTRS(attr_int("axis", -1)));
}

Value build_flattened(Builder *builder, Value x) {
  return build_reshape(builder, x, INT32_VECTOR(builder, -1));
}

Value build_checked_shape(Builder *builder, Value x, const Shape *shape) {
  if (shape_covers(shape, value_shape(x))) {
    return x;
  }
  return build(builder, OP_EnsureShape, VALUES(x), ATTRS(attr_shape("shape", shape)));
}

void refuse_expansion(Builder *builder, const Node *node, Status status) {
  builder_check(builder, node_blame(status, node));
}
