/* Shape rules of TensorArrays and stacks. They are resources, which any holder may write, so their
 * contents are only what was declared. */
#include "functions/ops/families/state/list_shapes.h"
#include "functions/ops/rules.h"

Status infer_array(Inference *inference) {
  Attrs attrs = inference->node->attrs;
  Type declared = type_of(attrs_type(attrs, "dtype"), attrs_find(attrs, "element_shape")->shape);
  inference->outputs[1].shape = SHAPE_SCALAR;
  return infer_handle(inference, 0, (Contents){CONTENTS_LIST, false, 1, &declared});
}

Status infer_stack(Inference *inference) {
  Type declared = type_unknown_shape(attrs_type(inference->node->attrs, "elem_type"));
  return infer_handle(inference, 0, (Contents){CONTENTS_LIST, false, 1, &declared});
}

Status infer_array_gradient(Inference *inference) {
  inference->outputs[0].contents = input_type(inference, 0)->contents;
  inference->outputs[0].shape = SHAPE_SCALAR;
  inference->outputs[1].shape = SHAPE_SCALAR;
  return STATUS_OK;
}

/* Adds what was declared of the elements to `shape`, unless they disagree. */
static Status add_declared(const Inference *inference, Shape *shape) {
  const Type *item = input_item(inference, 0, CONTENTS_LIST, inference->outputs[0].dtype);
  return item && shape_compatible(shape, &item->shape) ? shape_merge(shape, &item->shape, shape)
                                                       : STATUS_OK;
}

Status infer_array_read(Inference *inference) {
  return add_declared(inference, &inference->outputs[0].shape);
}

Status infer_array_gather(Inference *inference) {
  TRY(input_require_rank(inference, 1, 1));
  Shape element = *attrs_find(inference->node->attrs, "element_shape")->shape;
  TRY(add_declared(inference, &element));
  return shape_of_stack(shape_dim(input_shape(inference, 1), 0), &element,
                        &inference->outputs[0].shape);
}

Status infer_array_concat(Inference *inference) {
  Shape *shape = &inference->outputs[0].shape;
  const Shape *rest = attrs_find(inference->node->attrs, "element_shape_except0")->shape;
  TRY(shape_of_stack(UNKNOWN, rest, shape));
  TRY(add_declared(inference, shape));
  shape->dims[0] = UNKNOWN;
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  return STATUS_OK;
}

Status infer_stack_push(Inference *inference) {
  inference->outputs[0] = *input_type(inference, 1);
  inference->outputs[0].shape = *input_shape(inference, 1);
  return STATUS_OK;
}
