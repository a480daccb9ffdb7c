/* The shape rule of the ops that give the components of an element. */
#include "functions/ops/rules.h"

Status infer_elements(Inference *inference) {
  const Attr *shapes = attrs_find(inference->node->attrs, "output_shapes");
  for (int i = 0; i < shapes->count && i < inference->node->output_count; i++) {
    inference->outputs[i].shape = shapes->shapes[i];
  }
  return STATUS_OK;
}
