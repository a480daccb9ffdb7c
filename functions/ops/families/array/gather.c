/* Shape rules of indexed reads and writes. Kernels check the indices themselves. */
#include <inttypes.h>

#include "functions/ops/families/array/indexing.h"
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

void expand_gather(Builder *builder, const Node *node, Value *outputs) {
  Value axis = build_int32(builder, 0);
  outputs[0] =
      build(builder, OP_GatherV2, VALUES(node->inputs[0], node->inputs[1], axis), NO_ATTRS);
}

Status gather_axes(const Shape *params, const Shape *indices, int64_t axis, int64_t batch_dims,
                   GatherAxes *out_axes) {
  if (batch_dims < -indices->rank || batch_dims > indices->rank) {
    return status_invalid("batch_dims is %" PRId64 ", but the indices have shape %s", batch_dims,
                          shape_text(indices).text);
  }
  out_axes->batch = (int)(batch_dims < 0 ? batch_dims + indices->rank : batch_dims);
  TRY(shape_axis(axis, params->rank, &out_axes->axis));
  if (out_axes->batch > out_axes->axis) {
    return status_invalid("cannot gather along axis %d, which is one of the %d batch axes",
                          out_axes->axis, out_axes->batch);
  }
  for (int batch = 0; batch < out_axes->batch; batch++) {
    if (!sizes_agree(params->dims[batch], indices->dims[batch])) {
      return status_invalid("the shapes %s and %s differ on batch axis %d", shape_text(params).text,
                            shape_text(indices).text, batch);
    }
  }
  return STATUS_OK;
}

Status gather_shape(const Shape *params, const Shape *indices, GatherAxes axes, Shape *out_shape) {
  out_shape->rank = 0;
  TRY(shape_extend(out_shape, params, 0, axes.axis));
  TRY(shape_extend(out_shape, indices, axes.batch, indices->rank));
  return shape_extend(out_shape, params, axes.axis + 1, params->rank);
}

Status infer_gather(Inference *inference) {
  const Shape *params = input_shape(inference, 0);
  const Shape *indices = input_shape(inference, 1);
  TRY(input_require_rank_at_least(inference, 0, 1));
  OptionalInteger axis;
  TRY(input_one_integer(inference, 2, &axis));
  if (params->rank == UNKNOWN || indices->rank == UNKNOWN || !axis.known) {
    return STATUS_OK;
  }
  GatherAxes axes;
  TRY(gather_axes(params, indices, axis.value, attrs_int(inference->node->attrs, "batch_dims"),
                  &axes));
  return gather_shape(params, indices, axes, &inference->outputs[0].shape);
}

Status indexed_shape(const Shape *tensor, const Shape *indices, Shape *out_shape) {
  int64_t depth = shape_dim(indices, -1);
  if (indices->rank == 0) {
    return status_invalid("the indices must have at least one axis");
  }
  if (depth == UNKNOWN || tensor->rank == UNKNOWN) {
    *out_shape = SHAPE_UNKNOWN;
    return STATUS_OK;
  }
  if (depth > tensor->rank) {
    return status_invalid("each index has %" PRId64 " elements, but the tensor has shape %s", depth,
                          shape_text(tensor).text);
  }
  out_shape->rank = 0;
  TRY(shape_extend(out_shape, indices, 0, indices->rank - 1));
  return shape_extend(out_shape, tensor, (int)depth, tensor->rank);
}

Status infer_gather_nd(Inference *inference) {
  return indexed_shape(input_shape(inference, 0), input_shape(inference, 1),
                       &inference->outputs[0].shape);
}

Status infer_scatter_nd(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 0, 1));
  return input_as_shape(inference, 2, &inference->outputs[0].shape);
}

Status infer_tensor_scatter(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 1, 1));
  return infer_unchanged(inference);
}

/* The shape of the slices of `data` that each element of `indices` speaks for. */
static Status slice_shape(const Shape *data, const Shape *indices, Shape *out_shape) {
  if (data->rank == UNKNOWN || indices->rank == UNKNOWN) {
    *out_shape = SHAPE_UNKNOWN;
    return STATUS_OK;
  }
  for (int axis = 0; axis < indices->rank; axis++) {
    if (axis >= data->rank || !sizes_agree(data->dims[axis], indices->dims[axis])) {
      return status_invalid("the data's shape %s must start with the indices' shape %s",
                            shape_text(data).text, shape_text(indices).text);
    }
  }
  out_shape->rank = 0;
  return shape_extend(out_shape, data, indices->rank, data->rank);
}

Status regrouped_shape(const Shape *data, const Shape *indices, int64_t rows, Shape *out_shape) {
  TRY(slice_shape(data, indices, out_shape));
  return out_shape->rank == UNKNOWN ? STATUS_OK : shape_insert(out_shape, 0, rows);
}

Status infer_dynamic_partition(Inference *inference) {
  Shape shape;
  TRY(regrouped_shape(input_shape(inference, 0), input_shape(inference, 1), UNKNOWN, &shape));
  for (int i = 0; i < inference->node->output_count; i++) {
    inference->outputs[i].shape = shape;
  }
  return STATUS_OK;
}

/* One more than the largest index of a DynamicStitch, or UNKNOWN. */
static Status count_stitched_rows(Inference *inference, int part_count, int64_t *out_rows) {
  *out_rows = 0;
  for (int part = 0; part < part_count; part++) {
    const Tensor *indices = input_value(inference, part);
    if (!indices) {
      *out_rows = UNKNOWN;
      return STATUS_OK;
    }
    for (int64_t i = 0; i < indices->count; i++) {
      int64_t index = ((const int32_t *)indices->data)[i];
      if (index < 0) {
        return status_invalid("index %" PRId64 " of part %d is out of range", index, part);
      }
      *out_rows = index < *out_rows ? *out_rows : index + 1;
    }
  }
  return STATUS_OK;
}

Status infer_dynamic_stitch(Inference *inference) {
  int part_count = inference->node->input_count / 2;
  if (part_count == 0) {
    return status_invalid("there is nothing to stitch");
  }
  int64_t rows = UNKNOWN;
  TRY(count_stitched_rows(inference, part_count, &rows));
  Shape *shape = &inference->outputs[0].shape;
  *shape = SHAPE_UNKNOWN;
  for (int part = 0; part < part_count; part++) {
    Shape own;
    TRY(regrouped_shape(input_shape(inference, part_count + part), input_shape(inference, part),
                        rows, &own));
    TRY(shape_merge(shape, &own, shape));
  }
  return STATUS_OK;
}

void expand_parallel_dynamic_stitch(Builder *builder, const Node *node, Value *outputs) {
  outputs[0] = build(builder, OP_DynamicStitch, node_inputs(node), NO_ATTRS);
}

/* The rows that these ops name wrap around. */
void expand_inplace(Builder *builder, const Node *node, Value *outputs) {
  Value x = node->inputs[0];
  Value rows = build_binary(builder, OP_FloorMod, node->inputs[1], build_dim(builder, x, 0));
  Op op = node->op == OP_InplaceAdd   ? OP_TensorScatterAdd
          : node->op == OP_InplaceSub ? OP_TensorScatterSub
                                      : OP_TensorScatterUpdate;
  Value indices = build_expand_dims(builder, rows, 1);
  outputs[0] = build(builder, op, VALUES(x, indices, node->inputs[2]), NO_ATTRS);
}

void expand_unravel_index(Builder *builder, const Node *node, Value *outputs) {
  Value indices = node->inputs[0];
  Value sizes = build_checked_shape(builder, node->inputs[1], &SHAPE(UNKNOWN));
  Value steps = build(builder, OP_Cumprod, VALUES(sizes, build_int32(builder, 0)),
                      ATTRS(attr_bool("exclusive", true), attr_bool("reverse", true)));
  build_range_check(builder, indices,
                    build_reduce(builder, OP_Prod, sizes, build_int32(builder, 0), false),
                    "an index lies outside an array of these dims");
  Value passed = build_binary(builder, OP_FloorDiv, indices, build_expand_dims(builder, steps, 1));
  Value places = build_binary(builder, OP_FloorMod, passed, build_expand_dims(builder, sizes, 1));
  Value rank = build_shape(builder, sizes);
  Value shape = build_concat(builder, VALUES(rank, build_shape(builder, indices)), 0);
  outputs[0] = build_reshape(builder, places, shape);
}
