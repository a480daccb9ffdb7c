/* Shape rules of the ops that print and check. */
#include "functions/ops/rules.h"

Status infer_report(Inference *inference) {
  return input_require_rank(inference, 0, 0);
}

Status infer_print(Inference *inference) {
  inference->outputs[0].contents = input_type(inference, 0)->contents;
  return infer_unchanged(inference);
}
