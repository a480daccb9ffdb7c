/* Shape rules of the ops that print and check. */
#include "functions/ops/rules.h"

Status infer_report(Inference *inference) {
  const char *stream = attrs_string(inference->node->attrs, "output_stream");
  if (strncmp(stream, "file://", strlen("file://")) == 0) {
    return status_invalid("Whorl does not print to files, as output_stream '%s' asks", stream);
  }
  return input_require_rank(inference, 0, 0);
}

Status infer_print(Inference *inference) {
  inference->outputs[0].contents = input_type(inference, 0)->contents;
  return infer_unchanged(inference);
}
