/* Shape rules and expansions of the ops on files. */
#include "functions/ops/rules.h"

Status infer_restore(Inference *inference) {
  const Node *node = inference->node;
  for (int input = 0; input < node->input_count; input++) {
    int64_t count = shape_count(input_shape(inference, input));
    int wanted = input == 0 ? 1 : node->output_count;
    if (count != UNKNOWN && count != wanted) {
      return status_invalid("input '%s' must hold %d string%s, but has shape %s",
                            op_definition(node->op)->inputs.items[input].name, wanted,
                            wanted == 1 ? "" : "s", shape_text(input_shape(inference, input)).text);
    }
  }
  return STATUS_OK;
}

Status infer_file_names(Inference *inference) {
  inference->outputs[0].shape = SHAPE(UNKNOWN);
  return STATUS_OK;
}

Status infer_records(Inference *inference) {
  inference->outputs[1].shape = SHAPE_SCALAR;
  TRY(input_require_rank(inference, 0, 0));
  TRY(input_require_rank(inference, 1, 0));
  return infer_file_names(inference);
}

Status infer_write_file(Inference *inference) {
  TRY(input_require_rank(inference, 0, 0));
  return input_require_rank(inference, 1, 0);
}

Status infer_save(Inference *inference) {
  int first_tensor = inference->node->op == OP_Save ? 2 : 3;
  for (int input = 0; input < first_tensor; input++) {
    int64_t count = shape_count(input_shape(inference, input));
    int wanted = input == 0 ? 1 : inference->node->input_count - first_tensor;
    if (count != UNKNOWN && count != wanted) {
      return status_invalid("input %d must have %d elements, but has shape %s", input, wanted,
                            shape_text(input_shape(inference, input)).text);
    }
  }
  return STATUS_OK;
}

Status infer_merge(Inference *inference) {
  TRY(input_require_rank(inference, 0, 1));
  return input_require_rank(inference, 1, 0);
}

static Value build_shard_number(Builder *builder, Value number) {
  return build(builder, OP_AsString, VALUES(number),
               ATTRS(attr_int("width", 5), attr_string("fill", "0")));
}

void expand_sharded_name(Builder *builder, const Node *node, Value *outputs) {
  Value shard = node->op == OP_ShardedFilename ? build_shard_number(builder, node->inputs[1])
                                               : build_string(builder, "?????");
  Value count = build_shard_number(builder, node->inputs[node->input_count - 1]);
  Value of = build_string(builder, "of");
  outputs[0] = build(builder, OP_StringJoin, VALUES(node->inputs[0], shard, of, count),
                     ATTRS(attr_string("separator", "-")));
}

/* Each output is the empty string, or a handle that holds nothing. */
void expand_to_nothing(Builder *builder, const Node *node, Value *outputs) {
  for (int i = 0; i < node->output_count; i++) {
    DType dtype = node->types[i].dtype;
    outputs[i] = dtype == DTYPE_STRING
                     ? build_string(builder, "")
                     : build(builder, OP_Absent, NO_VALUES, ATTRS(attr_type("dtype", dtype)));
  }
}
