/* Shape rules of slices, joins, splits and padding. */
#include <inttypes.h>

#include "functions/ops/families/array/slicing.h"
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

Status infer_slice(Inference *inference) {
  Integers begin;
  Integers size;
  TRY(input_vector(inference, 1, &begin));
  TRY(input_vector(inference, 2, &size));
  ResolvedSlice slice;
  TRY(slice_resolve_plain(input_shape(inference, 0), &begin, &size, &slice));
  inference->outputs[0].shape = slice.shape;
  return STATUS_OK;
}

/* The shape of the slice that inputs 1 to 3 take from a tensor of shape `whole`. */
static Status strided_shape(Inference *inference, const Shape *whole, Shape *out_shape) {
  Integers bounds[3];
  for (int i = 0; i < 3; i++) {
    TRY(input_vector(inference, 1 + i, &bounds[i]));
  }
  SliceMasks masks = slice_masks(inference->node->attrs);
  ResolvedSlice slice;
  TRY(slice_resolve_strided(whole, &masks, bounds, &slice));
  *out_shape = slice.shape;
  return STATUS_OK;
}

Status infer_strided_slice(Inference *inference) {
  return strided_shape(inference, input_shape(inference, 0), &inference->outputs[0].shape);
}

Status infer_strided_slice_grad(Inference *inference) {
  Shape *whole = &inference->outputs[0].shape;
  TRY(input_as_shape(inference, 0, whole));
  Shape part;
  TRY(strided_shape(inference, whole, &part));
  if (!shape_compatible(&part, input_shape(inference, 4))) {
    return status_invalid("the slice has shape %s, but its gradient has shape %s",
                          shape_text(&part).text, shape_text(input_shape(inference, 4)).text);
  }
  return STATUS_OK;
}

Status infer_strided_slice_update(Inference *inference) {
  inference->outputs[0].shape = *input_shape(inference, 0);
  Shape part;
  return strided_shape(inference, input_shape(inference, 0), &part);
}

void expand_concat(Builder *builder, const Node *node, Value *outputs) {
  int count = node->input_count;
  Value *inputs = builder_new_values(builder, count);
  if (!inputs) {
    return;
  }
  for (int i = 0; i < count; i++) {
    inputs[i] = node->inputs[(i + 1) % count];
  }
  outputs[0] = build(builder, OP_ConcatV2, (Values){inputs, count}, NO_ATTRS);
}

/* Adds one part of a concatenation to `shape`, which has its rank. */
static Status join_part(Shape *shape, const Shape *part, int joined_axis) {
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t size = part->rank == UNKNOWN ? UNKNOWN : part->dims[axis];
    if (axis == joined_axis) {
      TRY(size_add(shape->dims[axis], size, &shape->dims[axis]));
    } else if (sizes_agree(shape->dims[axis], size)) {
      shape->dims[axis] = size_either(shape->dims[axis], size);
    } else {
      return status_invalid("cannot concatenate along axis %d: a part of shape %s differs on axis "
                            "%d from the others, whose size is %" PRId64,
                            joined_axis, shape_text(part).text, axis, shape->dims[axis]);
    }
  }
  return STATUS_OK;
}

Status infer_concat(Inference *inference) {
  int count = inference->node->input_count - 1;
  if (count == 0) {
    return status_invalid("there is nothing to concatenate");
  }
  int rank = UNKNOWN;
  for (int i = 0; i < count; i++) {
    const Shape *part = input_shape(inference, i);
    if (!sizes_agree(rank, part->rank)) {
      return status_invalid("cannot concatenate part %d, of shape %s, with parts of rank %d", i,
                            shape_text(part).text, rank);
    }
    rank = (int)size_either(rank, part->rank);
  }
  if (rank == 0) {
    return status_invalid("cannot concatenate scalars; Pack stacks them");
  }
  int axis = UNKNOWN;
  TRY(input_one_axis(inference, count, rank, &axis));
  Shape *shape = &inference->outputs[0].shape;
  *shape = shape_of_rank(rank);
  if (axis == UNKNOWN) {
    return STATUS_OK;
  }
  shape->dims[axis] = 0;
  for (int i = 0; i < count; i++) {
    TRY(join_part(shape, input_shape(inference, i), axis));
  }
  return STATUS_OK;
}

Status infer_concat_offset(Inference *inference) {
  Shape shared = SHAPE(UNKNOWN);
  for (int i = 1; i < inference->node->input_count; i++) {
    TRY(shape_merge(&shared, input_shape(inference, i), &shared));
  }
  for (int i = 0; i < inference->node->output_count; i++) {
    inference->outputs[i].shape = shared;
  }
  if (shared.dims[0] > MAX_RANK) {
    return status_invalid("a rank of %" PRId64 " is above the limit", shared.dims[0]);
  }
  int axis = UNKNOWN;
  return input_one_axis(inference, 0, (int)shared.dims[0], &axis);
}

/* Gives each output the shape of the input, but for the axis that is split. */
static Status begin_split(Inference *inference, int value_input, int axis_input, int *out_axis) {
  if (inference->node->output_count == 0) {
    return status_invalid("cannot split into no parts");
  }
  const Shape *whole = input_shape(inference, value_input);
  TRY(input_one_axis(inference, axis_input, whole->rank, out_axis));
  for (int i = 0; i < inference->node->output_count; i++) {
    inference->outputs[i].shape = *out_axis == UNKNOWN ? shape_of_rank(whole->rank) : *whole;
  }
  return STATUS_OK;
}

Status infer_split(Inference *inference) {
  int axis = UNKNOWN;
  TRY(begin_split(inference, 1, 0, &axis));
  const Shape *whole = input_shape(inference, 1);
  if (axis == UNKNOWN || whole->dims[axis] == UNKNOWN) {
    return STATUS_OK;
  }
  int count = inference->node->output_count;
  if (whole->dims[axis] % count != 0) {
    return status_invalid("cannot split axis %d of %s evenly into %d parts", axis,
                          shape_text(whole).text, count);
  }
  for (int i = 0; i < count; i++) {
    inference->outputs[i].shape.dims[axis] = whole->dims[axis] / count;
  }
  return STATUS_OK;
}

/* Sets each part's size from input 1, where -1 also stands for one that is not known yet. */
static Status read_part_sizes(Inference *inference, int axis, bool *out_all_known) {
  int count = inference->node->output_count;
  Integers few = {.count = UNKNOWN};
  const Tensor *many = NULL;
  if (count <= COUNT_OF(few.values)) {
    TRY(input_integers(inference, 1, &few));
  } else {
    many = input_value(inference, 1);
  }
  *out_all_known = many || few.all_known;
  for (int i = 0; i < count; i++) {
    int64_t size = many ? tensor_get_integer(many, i) : integers_size(&few, i);
    if (size < -1) {
      return status_invalid("the size of part %d is negative: %" PRId64, i, size);
    }
    inference->outputs[i].shape.dims[axis] = size;
  }
  return STATUS_OK;
}

Status infer_split_v(Inference *inference) {
  int count = inference->node->output_count;
  if (!shape_compatible(input_shape(inference, 1), &SHAPE(count))) {
    return status_invalid("%d parts need as many sizes, but those have shape %s", count,
                          shape_text(input_shape(inference, 1)).text);
  }
  int axis = UNKNOWN;
  TRY(begin_split(inference, 0, 2, &axis));
  if (axis == UNKNOWN) {
    return STATUS_OK;
  }
  bool all_known = false;
  TRY(read_part_sizes(inference, axis, &all_known));
  int64_t *open_size = NULL;
  int64_t total = 0;
  for (int i = 0; i < count; i++) {
    int64_t *size = &inference->outputs[i].shape.dims[axis];
    if (*size != -1) {
      TRY(size_add(total, *size, &total));
    } else if (open_size) {
      return all_known ? status_invalid("only one size may be -1") : STATUS_OK;
    } else {
      open_size = size;
    }
  }
  int64_t length = input_shape(inference, 0)->dims[axis];
  if (length == UNKNOWN) {
    return STATUS_OK;
  }
  if (open_size ? total > length : total != length) {
    return status_invalid("the sizes add up to %" PRId64 ", but axis %d has size %" PRId64, total,
                          axis, length);
  }
  if (open_size) {
    *open_size = length - total;
  }
  return STATUS_OK;
}

Status infer_pack(Inference *inference) {
  int count = inference->node->input_count;
  if (count == 0) {
    return status_invalid("there is nothing to stack");
  }
  Shape *shape = &inference->outputs[0].shape;
  *shape = *input_shape(inference, 0);
  for (int i = 1; i < count; i++) {
    const Shape *part = input_shape(inference, i);
    if (!shape_equal(shape, part)) {
      TRY(status_prefix(shape_merge(shape, part, shape), "cannot stack part %d on the others", i));
    }
  }
  if (shape->rank == UNKNOWN) {
    return STATUS_OK;
  }
  int axis = 0;
  TRY(shape_axis(attrs_int(inference->node->attrs, "axis"), shape->rank + 1, &axis));
  return shape_insert(shape, axis, count);
}

Status infer_unpack(Inference *inference) {
  Shape shape = *input_shape(inference, 0);
  if (shape.rank == UNKNOWN) {
    return STATUS_OK;
  }
  int count = inference->node->output_count;
  int axis = 0;
  TRY(shape_axis(attrs_int(inference->node->attrs, "axis"), shape.rank, &axis));
  if (!sizes_agree(shape.dims[axis], count)) {
    return status_invalid("cannot unstack axis %d of %s into %d parts", axis,
                          shape_text(&shape).text, count);
  }
  shape_remove(&shape, axis);
  for (int i = 0; i < count; i++) {
    inference->outputs[i].shape = shape;
  }
  return STATUS_OK;
}

/* Reads the paddings, and starts the output as the input with the rank that they imply. */
static Status begin_padding(Inference *inference, Integers *out_paddings) {
  TRY(input_paddings(inference, 1, input_shape(inference, 0)->rank, out_paddings));
  int rank = out_paddings->count == UNKNOWN ? UNKNOWN : out_paddings->count / 2;
  return input_shape_of_rank(inference, 0, rank, &inference->outputs[0].shape);
}

static Status padding_of_axis(const Integers *paddings, int axis, int64_t *out_total) {
  return size_add(integers_size(paddings, 2 * axis), integers_size(paddings, 2 * axis + 1),
                  out_total);
}

Status infer_pad(Inference *inference) {
  if (inference->node->op == OP_PadV2) {
    TRY(input_require_rank(inference, 2, 0));
  }
  Integers paddings;
  TRY(begin_padding(inference, &paddings));
  Shape *shape = &inference->outputs[0].shape;
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t added = 0;
    TRY(padding_of_axis(&paddings, axis, &added));
    TRY(size_add(shape->dims[axis], added, &shape->dims[axis]));
  }
  return STATUS_OK;
}

/* Checks that a tensor of shape `inner` has enough to mirror. */
static Status check_mirror(Inference *inference, const Shape *inner) {
  const char *mode = attrs_string(inference->node->attrs, "mode");
  int edge = strcmp(mode, "REFLECT") == 0;
  if (!edge && strcmp(mode, "SYMMETRIC") != 0) {
    return status_invalid("the mode must be REFLECT or SYMMETRIC, not '%s'", mode);
  }
  Integers paddings;
  TRY(input_integers(inference, 1, &paddings));
  for (int i = 0; i < 2 * inner->rank; i++) {
    int64_t padding = integers_size(&paddings, i);
    int64_t size = inner->dims[i / 2];
    if (padding > 0 && size != UNKNOWN && padding > size - edge) {
      return status_invalid("a padding of %" PRId64 " is more than axis %d of %s can mirror",
                            padding, i / 2, shape_text(inner).text);
    }
  }
  return STATUS_OK;
}

Status infer_mirror_pad(Inference *inference) {
  TRY(infer_pad(inference));
  return check_mirror(inference, input_shape(inference, 0));
}

Status infer_mirror_pad_grad(Inference *inference) {
  Integers paddings;
  TRY(begin_padding(inference, &paddings));
  Shape *shape = &inference->outputs[0].shape;
  for (int axis = 0; axis < shape->rank; axis++) {
    int64_t removed = 0;
    TRY(padding_of_axis(&paddings, axis, &removed));
    if (removed == UNKNOWN || shape->dims[axis] == UNKNOWN) {
      shape->dims[axis] = UNKNOWN;
    } else if (removed <= shape->dims[axis]) {
      shape->dims[axis] -= removed;
    } else {
      return status_invalid("axis %d, of size %" PRId64 ", is smaller than its padding", axis,
                            shape->dims[axis]);
    }
  }
  return check_mirror(inference, shape);
}

void expand_parallel_concat(Builder *builder, const Node *node, Value *outputs) {
  outputs[0] = build_concat(builder, node_inputs(node), 0);
}
