/* Shape rules of the ops that read or change a shape, or make a tensor from one. */
#include <inttypes.h>
#include <math.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

Status infer_shape(Inference *inference) {
  inference->outputs[0].shape = SHAPE(input_shape(inference, 0)->rank);
  return STATUS_OK;
}

void expand_shape_n(Builder *builder, const Node *node, Value *outputs) {
  Attrs attrs = ATTRS(attr_type("out_type", attrs_type(node->attrs, "out_type")));
  for (int i = 0; i < node->input_count; i++) {
    outputs[i] = build(builder, OP_Shape, VALUES(node->inputs[i]), attrs);
  }
}

/* Checks that `shape` holds the input's elements, and solves its one unknown size if it has one.
 * `open_axis` is where the user wrote -1, or UNKNOWN. */
static Status fit_elements(const Shape *input, int open_axis, Shape *shape) {
  int64_t count = shape_count(input);
  int64_t given = 1;
  int unknown_count = 0;
  int unknown_axis = 0;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] == UNKNOWN) {
      unknown_count++;
      unknown_axis = axis;
    } else {
      TRY(size_multiply(given, shape->dims[axis], &given));
    }
  }
  if (count == UNKNOWN || unknown_count > 1) {
    return STATUS_OK;
  }
  if (unknown_count == 0 || given == 0 ? count != given : count % given != 0) {
    return status_invalid("cannot reshape %s, which has %" PRId64 " elements, to %s",
                          shape_text(input).text, count, shape_text(shape).text);
  }
  if (unknown_count == 1 && given != 0) {
    shape->dims[unknown_axis] = count / given;
  } else if (open_axis != UNKNOWN) {
    /* Both are empty, and TensorFlow then solves for the sizes that are not zero. */
    int64_t have = 1;
    int64_t used = 1;
    for (int axis = 0; axis < input->rank; axis++) {
      TRY(size_multiply(have, input->dims[axis] == 0 ? 1 : input->dims[axis], &have));
    }
    for (int axis = 0; axis < shape->rank; axis++) {
      TRY(size_multiply(used, shape->dims[axis] > 0 ? shape->dims[axis] : 1, &used));
    }
    shape->dims[open_axis] = have == UNKNOWN ? UNKNOWN : have / used;
  }
  return STATUS_OK;
}

Status infer_reshape(Inference *inference) {
  /* Old graphs give a single size as a scalar. */
  if (input_shape(inference, 1)->rank != 0) {
    TRY(input_require_rank(inference, 1, 1));
  }
  Integers sizes;
  TRY(input_integers(inference, 1, &sizes));
  if (sizes.count == UNKNOWN) {
    return STATUS_OK;
  }
  Shape *shape = &inference->outputs[0].shape;
  shape->rank = 0;
  int open_axis = UNKNOWN;
  for (int axis = 0; axis < sizes.count; axis++) {
    int64_t size = sizes.known[axis] ? sizes.values[axis] : UNKNOWN;
    if (size < -1) {
      return status_invalid("size %d of the new shape is negative: %" PRId64, axis, size);
    }
    if (sizes.known[axis] && size == -1) {
      if (open_axis != UNKNOWN) {
        return status_invalid("only one size may be -1, but %d and %d both are", open_axis, axis);
      }
      open_axis = axis;
    }
    TRY(shape_append(shape, size));
  }
  return fit_elements(input_shape(inference, 0), open_axis, shape);
}

Status infer_expand_dims(Inference *inference) {
  const Shape *input = input_shape(inference, 0);
  int axis = UNKNOWN;
  TRY(input_one_axis(inference, 1, input->rank == UNKNOWN ? UNKNOWN : input->rank + 1, &axis));
  Shape *shape = &inference->outputs[0].shape;
  if (axis == UNKNOWN) {
    *shape = shape_of_rank(input->rank);
    return shape_append(shape, UNKNOWN);
  }
  *shape = *input;
  return shape_insert(shape, axis, 1);
}

Status infer_squeeze(Inference *inference) {
  const Shape *input = input_shape(inference, 0);
  const Attr *axes = attrs_find(inference->node->attrs, "squeeze_dims");
  if (input->rank == UNKNOWN || (axes->count == 0 && !shape_is_known(input))) {
    return STATUS_OK;
  }
  bool dropped[MAX_RANK] = {false};
  for (int i = 0; i < axes->count; i++) {
    int axis = 0;
    TRY(shape_axis(axes->integers[i], input->rank, &axis));
    if (!sizes_agree(input->dims[axis], 1)) {
      return status_invalid("cannot squeeze axis %d of %s, whose size is not 1", axis,
                            shape_text(input).text);
    }
    dropped[axis] = true;
  }
  Shape *shape = &inference->outputs[0].shape;
  shape->rank = 0;
  for (int axis = 0; axis < input->rank; axis++) {
    if (axes->count == 0 ? input->dims[axis] != 1 : !dropped[axis]) {
      shape->dims[shape->rank++] = input->dims[axis];
    }
  }
  return STATUS_OK;
}

Status infer_bitcast(Inference *inference) {
  DType dtypes[] = {input_type(inference, 0)->dtype, inference->outputs[0].dtype};
  for (int i = 0; i < COUNT_OF(dtypes); i++) {
    if (dtype_is_boxed(dtypes[i]) || dtypes[i] == DTYPE_BOOL) {
      return status_invalid("only the bits of numbers can be cast, not those of %s",
                            dtype_name(dtypes[i]));
    }
  }
  const Shape *input = input_shape(inference, 0);
  int64_t from = (int64_t)dtype_size(input_type(inference, 0)->dtype);
  int64_t to = (int64_t)dtype_size(inference->outputs[0].dtype);
  if (input->rank == UNKNOWN || from == 0 || to == 0) {
    return STATUS_OK;
  }
  Shape *shape = &inference->outputs[0].shape;
  *shape = *input;
  if (from >= to) {
    return from == to ? STATUS_OK : shape_append(shape, from / to);
  }
  if (input->rank == 0 || !sizes_agree(shape_dim(input, -1), to / from)) {
    return status_invalid(
        "the last axis must have size %" PRId64 " to make a %s, but the shape is %s", to / from,
        dtype_name(inference->outputs[0].dtype), shape_text(input).text);
  }
  shape->rank--;
  return STATUS_OK;
}

/* A size of -1, for one that is not known, passes through. */
Status infer_broadcast_args(Inference *inference) {
  Shape first;
  Shape second;
  TRY(input_as_partial_shape(inference, 0, &first));
  TRY(input_as_partial_shape(inference, 1, &second));
  TRY(input_require_rank(inference, 0, 1));
  TRY(input_require_rank(inference, 1, 1));
  TRY(shape_broadcast(&first, &second, &first));
  inference->outputs[0].shape = SHAPE(first.rank);
  return STATUS_OK;
}

Status infer_broadcast_gradient_args(Inference *inference) {
  TRY(infer_broadcast_args(inference));
  inference->outputs[0].shape = SHAPE(UNKNOWN);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  return STATUS_OK;
}

Status infer_broadcast_to(Inference *inference) {
  const Shape *input = input_shape(inference, 0);
  Shape *shape = &inference->outputs[0].shape;
  TRY(input_as_shape(inference, 1, shape));
  for (int back = 1; shape->rank != UNKNOWN && back <= input->rank; back++) {
    int64_t size = input->dims[input->rank - back];
    if (back > shape->rank || (size != 1 && !sizes_agree(size, shape->dims[shape->rank - back]))) {
      return status_invalid("cannot broadcast shape %s to %s", shape_text(input).text,
                            shape_text(shape).text);
    }
    if (size != 1 && size != UNKNOWN) {
      shape->dims[shape->rank - back] = size;
    }
  }
  return STATUS_OK;
}

Status infer_fill(Inference *inference) {
  /* Old graphs give the value as a vector of one. */
  if (!shape_compatible(input_shape(inference, 1), &SHAPE(1))) {
    TRY(input_require_rank(inference, 1, 0));
  }
  return input_as_shape(inference, 0, &inference->outputs[0].shape);
}

Status infer_empty(Inference *inference) {
  return input_as_shape(inference, 0, &inference->outputs[0].shape);
}

static Status infer_real_range(Inference *inference, int64_t *out_count) {
  double bounds[3];
  for (int i = 0; i < 3; i++) {
    const Tensor *bound = input_value(inference, i);
    if (!bound) {
      return STATUS_OK;
    }
    bounds[i] = tensor_get_real(bound, 0);
  }
  double start = bounds[0];
  double limit = bounds[1];
  double delta = bounds[2];
  if (delta == 0 || (delta > 0 ? start > limit : start < limit)) {
    return status_invalid("a delta of %g never leads from %g to %g", delta, start, limit);
  }
  /* The count is rounded as the elements are. */
  double steps = inference->outputs[0].dtype == DTYPE_FLOAT64
                     ? (limit - start) / delta
                     : ((float)limit - (float)start) / (float)delta;
  if (!(fabs(steps) <= (double)MAX_TENSOR_BYTES)) {
    return status_invalid("the range from %g to %g by %g is too large", start, limit, delta);
  }
  *out_count = (int64_t)ceil(fabs(steps));
  return STATUS_OK;
}

Status infer_range(Inference *inference) {
  Shape *shape = &inference->outputs[0].shape;
  *shape = SHAPE(UNKNOWN);
  for (int i = 0; i < 3; i++) {
    if (!shape_compatible(input_shape(inference, i), &SHAPE(1))) {
      TRY(input_require_rank(inference, i, 0));
    }
  }
  if (!dtype_is_integer(inference->outputs[0].dtype)) {
    return infer_real_range(inference, &shape->dims[0]);
  }
  OptionalInteger bounds[3];
  for (int i = 0; i < 3; i++) {
    TRY(input_one_integer(inference, i, &bounds[i]));
    if (!bounds[i].known) {
      return STATUS_OK;
    }
  }
  return range_count(bounds[0].value, bounds[1].value, bounds[2].value, &shape->dims[0]);
}

Status infer_lin_space(Inference *inference) {
  TRY(input_require_rank(inference, 0, 0));
  TRY(input_require_rank(inference, 1, 0));
  int64_t count = UNKNOWN;
  TRY(input_one_size(inference, 2, "the number of points", &count));
  if (count == 0) {
    return status_invalid("the number of points must be above 0");
  }
  inference->outputs[0].shape = SHAPE(count);
  return STATUS_OK;
}

Status infer_one_hot(Inference *inference) {
  TRY(input_require_rank(inference, 2, 0));
  TRY(input_require_rank(inference, 3, 0));
  int64_t depth = UNKNOWN;
  TRY(input_one_size(inference, 1, "the depth", &depth));
  Shape *shape = &inference->outputs[0].shape;
  *shape = *input_shape(inference, 0);
  if (shape->rank == UNKNOWN) {
    return STATUS_OK;
  }
  int axis = 0;
  TRY(shape_axis(attrs_int(inference->node->attrs, "axis"), shape->rank + 1, &axis));
  return shape_insert(shape, axis, depth);
}
