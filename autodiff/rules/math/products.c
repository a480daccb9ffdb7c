/* The product of the others is that of the factors before an element times that of those after. */
#include "autodiff/rules/math/products.h"

static Value build_product_before(Builder *builder, Value x, Value axis, bool reverse) {
  return build(builder, OP_Cumprod, VALUES(x, axis),
               ATTRS(attr_bool("exclusive", true), attr_bool("reverse", reverse)));
}

/* x y, which is zero if either is, even if the other has overflowed. Both choices are the plain
 * product to a derivative, and only `x` decides between them, so that this stays linear in `y`. */
static Value build_absorbing_product(Builder *builder, Value x, Value y) {
  Value is_zero = build_with_number(builder, OP_Equal, x, 0);
  Value zero = build_masked(builder, is_zero, x);
  return build_select(builder, is_zero, build_binary(builder, OP_MulNoNan, y, zero),
                      build_binary(builder, OP_MulNoNan, x, y));
}

static Value build_others_along(Builder *builder, Value x, Value axis) {
  Value before = build_product_before(builder, x, axis, false);
  return build_absorbing_product(builder, before, build_product_before(builder, x, axis, true));
}

/* Solves r[i] = b[i] + a[i] r[i + direction], where `a` is zero at the end that has no neighbour.
 * Each round doubles the distance that the sums cover. The rounds are written out, since forward
 * mode cannot transpose a loop; an axis of unknown length gets enough for any. */
static Value build_recurrence(Builder *builder, Value a, Value b, Value axis, int direction) {
  const Tensor *known = value_constant(axis);
  int64_t position = known && known->count == 1 ? tensor_get_integer(known, 0) : MAX_RANK;
  int rank = value_shape(a)->rank;
  int64_t length =
      position >= -rank && position < rank ? shape_dim(value_shape(a), (int)position) : UNKNOWN;
  for (int64_t distance = 1; distance < (length == UNKNOWN ? INT32_MAX : length); distance *= 2) {
    Value further = build_neighbours(builder, b, axis, direction * distance);
    b = build_add(builder, b, build_absorbing_product(builder, a, further));
    further = build_neighbours(builder, a, axis, direction * distance);
    a = build_absorbing_product(builder, a, further);
  }
  return b;
}

/* A result holds the factors before an element, the element, and some of the factors after it. */
Value build_running_product_gradient(Builder *builder, Value x, Value gradient, Value axis,
                                     bool exclusive, bool reverse) {
  int direction = reverse ? -1 : 1;
  Value ends = build_product_before(builder, build_filled_like(builder, x, 0), axis, !reverse);
  Value goes_on = build_with_number(builder, OP_Equal, ends, 0);
  Value next = build_masked(builder, goes_on, build_neighbours(builder, x, axis, direction));
  if (exclusive) {
    gradient = build_masked(builder, goes_on, build_neighbours(builder, gradient, axis, direction));
  }
  Value after = build_recurrence(builder, next, gradient, axis, direction);
  return build_absorbing_product(builder, build_product_before(builder, x, axis, reverse), after);
}

/* As a matrix, whose rows run along the first `count` axes of `x`. */
static Value build_matrix(Builder *builder, Value x, Value count) {
  Value shape = build_shape(builder, x);
  Value is_inner =
      build_binary(builder, OP_GreaterEqual, build_iota(builder, build_rank(builder, x)), count);
  Value sizes = build(
      builder, OP_UnsortedSegmentProd,
      VALUES(shape, build_cast(builder, is_inner, DTYPE_INT32), build_int32(builder, 2)), NO_ATTRS);
  return build_reshape(builder, x, sizes);
}

Value build_others_over_axes(Builder *builder, Value x, Value axes) {
  const Tensor *known = value_constant(axes);
  if (known && known->count == 1) {
    return build_others_along(builder, x, build_int32(builder, tensor_get_integer(known, 0)));
  }
  Value rank = build_rank(builder, x);
  axes = build_flattened(builder, build_cast(builder, axes, DTYPE_INT32));
  axes = build_binary(builder, OP_FloorMod, axes, rank);
  Value kept = build_binary(builder, OP_ListDiff, build_iota(builder, rank), axes);
  Value order = build_concat(builder, VALUES(axes, kept), 0);
  Value moved = build_binary(builder, OP_Transpose, x, order);
  Value matrix = build_matrix(builder, moved, build_dim(builder, axes, 0));
  Value others = build_others_along(builder, matrix, build_int32(builder, 0));
  others = build_binary(builder, OP_Transpose, build_reshape_like(builder, others, moved),
                        build_unary(builder, OP_InvertPermutation, order));
  return build_reshape_like(builder, others, x);
}

/* For each row, the product of the rows on one side of it that share its segment. */
static Value build_side_product(Builder *builder, Value rows, Value segments, int direction) {
  Value axis = build_int32(builder, 0);
  Value ends =
      build_product_before(builder, build_filled_like(builder, segments, 0), axis, direction > 0);
  Value same = build_binary(builder, OP_Equal, segments,
                            build_neighbours(builder, segments, axis, direction));
  Value goes_on =
      build_binary(builder, OP_LogicalAnd, same, build_with_number(builder, OP_Equal, ends, 0));
  goes_on = build_expand_dims(builder, goes_on, 1);
  Value zero = build_scalar_like(builder, rows, 0);
  Value next = build_masked(builder, goes_on, build_neighbours(builder, rows, axis, direction));
  Value last = build_select(builder, goes_on, zero, build_filled_like(builder, rows, 1));
  return build_recurrence(builder, next, last, axis, direction);
}

Value build_others_in_segments(Builder *builder, Value x, Value segments) {
  Value flat = build_flattened(builder, segments);
  Node *sorted =
      build_node(builder, OP_TopKV2, VALUES(flat, build_dim(builder, flat, 0)), NO_ATTRS);
  Value order = node_output(sorted, 1);
  Value rows = build_rows(builder, build_matrix(builder, x, build_rank(builder, segments)), order);
  Value before = build_side_product(builder, rows, node_output(sorted, 0), -1);
  Value others = build_absorbing_product(
      builder, before, build_side_product(builder, rows, node_output(sorted, 0), 1));
  others = build_rows(builder, others, build_unary(builder, OP_InvertPermutation, order));
  return build_reshape_like(builder, others, x);
}
