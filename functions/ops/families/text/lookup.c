/* Shape rules of look-up tables, whose values are scalars. */
#include "functions/ops/rules.h"

Status infer_table_find(Inference *inference) {
  inference->outputs[0].shape = *input_shape(inference, 1);
  return STATUS_OK;
}

Status infer_table_export(Inference *inference) {
  inference->outputs[0].shape = SHAPE(UNKNOWN);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  return STATUS_OK;
}

Status infer_table_insert(Inference *inference) {
  Shape shape;
  return status_prefix(shape_merge(input_shape(inference, 1), input_shape(inference, 2), &shape),
                       "there must be one value for each key");
}

Status infer_table_from_file(Inference *inference) {
  if (strlen(attrs_string(inference->node->attrs, "delimiter")) != 1) {
    return status_invalid("the delimiter must be one character");
  }
  return input_require_rank(inference, 1, 0);
}
