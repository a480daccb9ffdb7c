/* Shape rules and expansions of the ops on variables.
 *
 * A handle's contents are what its VarHandleOp declares. Any program may assign to a variable, so
 * each read checks that declaration when it runs; see state_doubt_hints. */
#include "functions/ops/families/state/list_shapes.h"
#include "functions/ops/rules.h"

Status infer_variable(Inference *inference) {
  Attrs attrs = inference->node->attrs;
  Type declared = type_of(attrs_type(attrs, "dtype"), attrs_find(attrs, "shape")->shape);
  if (inference->node->function->library->ignores_hints) {
    declared.shape = SHAPE_UNKNOWN;
  }
  return infer_handle(inference, 0, (Contents){CONTENTS_VARIABLE, false, 1, &declared});
}

Status infer_variable_read(Inference *inference) {
  const Type *declared = input_item(inference, 0, CONTENTS_VARIABLE, inference->outputs[0].dtype);
  if (declared) {
    inference->outputs[0].shape = declared->shape;
  }
  return STATUS_OK;
}

/* Input 1 must suit the declared shape. */
Status infer_variable_update(Inference *inference) {
  const Type *given = input_type(inference, 1);
  const Type *declared = input_item(inference, 0, CONTENTS_VARIABLE, given->dtype);
  if (declared && !shape_compatible(&declared->shape, input_shape(inference, 1))) {
    return status_invalid("the variable has shape %s, but is given shape %s",
                          shape_text(&declared->shape).text,
                          shape_text(input_shape(inference, 1)).text);
  }
  return STATUS_OK;
}

static Value build_read(Builder *builder, Value handle, DType dtype) {
  return build(builder, OP_ReadVariableOp, VALUES(handle), ATTRS(attr_type("dtype", dtype)));
}

void expand_resource_gather(Builder *builder, const Node *node, Value *outputs) {
  int64_t batch_dims = attrs_int(node->attrs, "batch_dims");
  Value table = build_read(builder, node->inputs[0], node->types[0].dtype);
  Value axis = build_int32(builder, batch_dims);
  if (batch_dims < 0) {
    axis = build_add(builder, axis, build_rank(builder, node->inputs[1]));
  }
  outputs[0] = build(builder, OP_GatherV2, VALUES(table, node->inputs[1], axis),
                     ATTRS(attr_int("batch_dims", batch_dims)));
}

void expand_resource_gather_nd(Builder *builder, const Node *node, Value *outputs) {
  Value table = build_read(builder, node->inputs[0], node->types[0].dtype);
  outputs[0] = build_binary(builder, OP_GatherNd, table, node->inputs[1]);
}

Status infer_variable_shape(Inference *inference) {
  inference->outputs[0].shape = SHAPE(UNKNOWN);
  const Contents *contents = input_type(inference, 0)->contents;
  if (contents && contents->kind == CONTENTS_VARIABLE) {
    inference->outputs[0].shape.dims[0] = contents->items[0].shape.rank;
  }
  return STATUS_OK;
}
