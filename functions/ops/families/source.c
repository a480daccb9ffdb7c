/* Shape rules of constants, placeholders and the ops that only hand a value on. */
#include "functions/ops/families/state/list_shapes.h"
#include "functions/ops/rules.h"

Status infer_constant(Inference *inference) {
  inference->outputs[0].shape = attrs_find(inference->node->attrs, "value")->tensor->shape;
  return STATUS_OK;
}

/* A default value says nothing of the shape, since another may be fed in its place. */
Status infer_placeholder(Inference *inference) {
  const Shape *declared = attrs_find(inference->node->attrs, "shape")->shape;
  inference->outputs[0].shape = *declared;
  if (inference->node->input_count > 0 && !shape_compatible(declared, input_shape(inference, 0))) {
    return status_invalid("its default has shape %s, which does not fit %s",
                          shape_text(input_shape(inference, 0)).text, shape_text(declared).text);
  }
  return STATUS_OK;
}

Status infer_ensure_shape(Inference *inference) {
  const Shape *wanted = attrs_find(inference->node->attrs, "shape")->shape;
  const Shape *given = input_shape(inference, 0);
  if (!shape_compatible(wanted, given)) {
    return status_invalid("an input has shape %s, where %s is needed", shape_text(given).text,
                          shape_text(wanted).text);
  }
  inference->outputs[0].contents = input_type(inference, 0)->contents;
  return shape_merge(wanted, given, &inference->outputs[0].shape);
}

Status infer_gradient(Inference *inference) {
  const Node *node = inference->node;
  int first = attrs_find(node->attrs, "Tof")->count;
  int count = attrs_find(node->attrs, "Twrt")->count;
  if (node->output_count != count) {
    return status_invalid("it must have one output for each of its %d wrt inputs", count);
  }
  for (int i = 0; i < count; i++) {
    const Type *wrt = input_type(inference, first + i);
    const Type *value = wrt->dtype == DTYPE_RESOURCE ? type_item(wrt) : wrt;
    inference->outputs[i].shape = value ? value->shape : SHAPE_UNKNOWN;
  }
  return STATUS_OK;
}

Status infer_tangent(Inference *inference) {
  const Node *node = inference->node;
  int of_count = attrs_find(node->attrs, "Tof")->count;
  int wrt_count = attrs_find(node->attrs, "Twrt")->count;
  if (node->output_count != of_count || node->input_count != of_count + 2 * wrt_count) {
    return status_invalid("it must have an output for each `of`, and a seed for each `wrt`");
  }
  for (int i = 0; i < of_count; i++) {
    inference->outputs[i].shape = input_type(inference, i)->shape;
  }
  return STATUS_OK;
}

Status infer_batch(Inference *inference) {
  TRY(infer_tangent(inference));
  const Node *node = inference->node;
  int wrt_count = (node->input_count - node->output_count) / 2;
  Shape rows = SHAPE(UNKNOWN);
  for (int i = node->output_count + wrt_count; i < node->input_count; i++) {
    if (input_shape(inference, i)->rank == 0) {
      return status_invalid("a batch must have an axis of rows, but is a scalar");
    }
    TRY(status_prefix(shape_merge(&rows, &SHAPE(shape_dim(input_shape(inference, i), 0)), &rows),
                      "the batches must have the same number of rows"));
  }
  for (int i = 0; i < node->output_count; i++) {
    TRY(shape_of_stack(rows.dims[0], input_shape(inference, i), &inference->outputs[i].shape));
  }
  return wrt_count > 0 ? STATUS_OK : status_invalid("it has no batch");
}

Status infer_jacobian(Inference *inference) {
  const Node *node = inference->node;
  int of_count = attrs_find(node->attrs, "Tof")->count;
  int wrt_count = node->input_count - of_count;
  const char *mode = attrs_string(node->attrs, "mode");
  if (node->output_count != (int64_t)of_count * wrt_count ||
      attrs_find(node->attrs, "Tseeds")->count > 0) {
    return status_invalid("it must have an output for each `of` and `wrt`, and no seeds");
  }
  if (*mode && strcmp(mode, "forward") != 0 && strcmp(mode, "reverse") != 0) {
    return status_invalid("the mode must be forward or reverse");
  }
  for (int k = 0; k < node->output_count; k++) {
    const Type *wrt = input_type(inference, of_count + k % wrt_count);
    wrt = wrt->dtype == DTYPE_RESOURCE ? type_item(wrt) : wrt;
    Shape *shape = &inference->outputs[k].shape;
    *shape =
        wrt && wrt->shape.rank != UNKNOWN ? *input_shape(inference, k / wrt_count) : SHAPE_UNKNOWN;
    for (int axis = 0; wrt && axis < wrt->shape.rank; axis++) {
      TRY(shape_append(shape, wrt->shape.dims[axis]));
    }
  }
  return STATUS_OK;
}

/* The position of the CPU among the devices named, or their number if it is not among them. */
void expand_device_index(Builder *builder, const Node *node, Value *outputs) {
  const Attr *names = attrs_find(node->attrs, "device_names");
  int index = 0;
  while (index < names->count && !bytes_equal_string(names->strings[index], "CPU")) {
    index++;
  }
  outputs[0] = build_int32(builder, index);
}

void expand_fake_param(Builder *builder, const Node *node, Value *outputs) {
  outputs[0] =
      build(builder, OP_Absent, NO_VALUES, ATTRS(attr_type("dtype", node->types[0].dtype)));
}
