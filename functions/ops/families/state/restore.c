/* Shape rules of the ops that read checkpoints. What they read has a shape only once it is read. */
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
