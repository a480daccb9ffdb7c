/* Shape rules of reductions and scans, and the reductions that are sums in disguise. */
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

/* What is known when the axes are not. An axis may be named twice, so only one axis tells the
 * rank that is left. */
static Shape reduced_somehow(const Shape *input, int axis_count, bool keep_dims) {
  if (!keep_dims) {
    return shape_of_rank(axis_count == 1 && input->rank > 0 ? input->rank - 1 : UNKNOWN);
  }
  Shape shape = *input;
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = shape.dims[axis] == 1 ? 1 : UNKNOWN;
  }
  return shape;
}

Status infer_reduction(Inference *inference) {
  const Shape *input = input_shape(inference, 0);
  bool keep_dims = attrs_bool(inference->node->attrs, "keep_dims");
  Integers axes;
  TRY(input_integers(inference, 1, &axes));
  Shape *shape = &inference->outputs[0].shape;
  if (input->rank == 0 && !axes.all_known) {
    *shape = SHAPE_SCALAR;
    return STATUS_OK;
  }
  if (input->rank == UNKNOWN || !axes.all_known) {
    *shape = reduced_somehow(input, axes.count, keep_dims);
    return STATUS_OK;
  }
  bool reduced[MAX_RANK] = {false};
  for (int i = 0; i < axes.count; i++) {
    int axis = 0;
    TRY(shape_axis(axes.values[i], input->rank, &axis));
    reduced[axis] = true;
  }
  shape->rank = 0;
  for (int axis = 0; axis < input->rank; axis++) {
    if (keep_dims || !reduced[axis]) {
      shape->dims[shape->rank++] = reduced[axis] ? 1 : input->dims[axis];
    }
  }
  return STATUS_OK;
}

Status infer_arg_extreme(Inference *inference) {
  const Shape *input = input_shape(inference, 0);
  int axis = UNKNOWN;
  TRY(input_one_axis(inference, 1, input->rank, &axis));
  Shape *shape = &inference->outputs[0].shape;
  if (axis == UNKNOWN) {
    *shape = reduced_somehow(input, 1, false);
    return STATUS_OK;
  }
  if (input->dims[axis] == 0) {
    return status_invalid("axis %d of %s is empty, so it has no extreme", axis,
                          shape_text(input).text);
  }
  *shape = *input;
  shape_remove(shape, axis);
  return STATUS_OK;
}

Status infer_scan(Inference *inference) {
  inference->outputs[0].shape = *input_shape(inference, 0);
  int axis = UNKNOWN;
  return input_one_axis(inference, 1, input_shape(inference, 0)->rank, &axis);
}

void expand_euclidean_norm(Builder *builder, const Node *node, Value *outputs) {
  Value x = node->inputs[0];
  DType dtype = value_dtype(x);
  Value squares = dtype_is_complex(dtype)
                      ? build_multiply(builder, x, build_unary(builder, OP_Conj, x))
                      : build_unary(builder, OP_Square, x);
  Value sum =
      build_reduce(builder, OP_Sum, squares, node->inputs[1], attrs_bool(node->attrs, "keep_dims"));
  Value inexact = build_cast(builder, sum, dtype_is_integer(dtype) ? DTYPE_FLOAT64 : dtype);
  outputs[0] = build_cast(builder, build_unary(builder, OP_Sqrt, inexact), dtype);
}

/* The axes of `x` from `first` on, without the last `left_out`. */
static Value build_axes(Builder *builder, Value x, int first, int left_out) {
  int rank = value_shape(x)->rank;
  if (rank != UNKNOWN) {
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int axis = first; axis < rank - left_out; axis++) {
      axes[count++] = axis;
    }
    return build_vector(builder, DTYPE_INT32, axes, count);
  }
  Value start = build_int32(builder, first);
  Value end = build_subtract(builder, build_rank(builder, x), build_int32(builder, left_out));
  return build(builder, OP_Range, VALUES(start, end, build_int32(builder, 1)), NO_ATTRS);
}

void expand_bias_add_grad(Builder *builder, const Node *node, Value *outputs) {
  Value x = node->inputs[0];
  if (strcmp(attrs_string(node->attrs, "data_format"), "NCHW") == 0) {
    Value planes = build_reduce(builder, OP_Sum, x, build_axes(builder, x, 2, 0), false);
    outputs[0] = build_reduce(builder, OP_Sum, planes, build_int32(builder, 0), false);
  } else {
    outputs[0] = build_reduce(builder, OP_Sum, x, build_axes(builder, x, 0, 1), false);
  }
}

void expand_l2_loss(Builder *builder, const Node *node, Value *outputs) {
  Value squares = build_unary(builder, OP_Square, node->inputs[0]);
  if (value_shape(squares)->rank == UNKNOWN) {
    squares = build_reshape(builder, squares, INT32_VECTOR(builder, -1));
  }
  Value sum = build_reduce(builder, OP_Sum, squares, build_axes(builder, squares, 0, 0), false);
  outputs[0] = build_multiply(builder, sum, build_scalar_like(builder, sum, 0.5));
}
