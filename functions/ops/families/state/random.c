/* Shape rules of the random ops. */
#include "functions/ops/rules.h"

static Status require_shape(const Inference *inference, int input, const Shape *shape) {
  if (!shape_compatible(input_shape(inference, input), shape)) {
    return status_invalid("%s must have shape %s, but has shape %s",
                          op_definition(inference->node->op)->inputs.items[input].name,
                          shape_text(shape).text, shape_text(input_shape(inference, input)).text);
  }
  return STATUS_OK;
}

/* Checks the inputs from `first` on, whose names tell their roles in every one of these ops. */
static Status check_settings(const Inference *inference, int first) {
  Arguments inputs = op_definition(inference->node->op)->inputs;
  for (int input = first; input < inputs.count; input++) {
    const char *name = inputs.items[input].name;
    Shape shape = SHAPE_SCALAR;
    if (strcmp(name, "seed") == 0 || strcmp(name, "counter") == 0) {
      shape = SHAPE(2);
    } else if (strcmp(name, "key") == 0) {
      shape = SHAPE(1);
    }
    TRY(require_shape(inference, input, &shape));
  }
  return STATUS_OK;
}

Status infer_random(Inference *inference) {
  TRY(check_settings(inference, 1));
  return input_as_shape(inference, 0, &inference->outputs[0].shape);
}

Status infer_multinomial(Inference *inference) {
  TRY(input_require_rank(inference, 0, 2));
  TRY(check_settings(inference, 1));
  if (shape_dim(input_shape(inference, 0), 1) == 0) {
    return status_invalid("there must be at least one class");
  }
  const Tensor *samples = input_value(inference, 1);
  int64_t count = samples ? tensor_get_integer(samples, 0) : UNKNOWN;
  if (samples && count < 0) {
    return status_invalid("num_samples cannot be %lld", (long long)count);
  }
  inference->outputs[0].shape = SHAPE(shape_dim(input_shape(inference, 0), 0), count);
  return STATUS_OK;
}

Status infer_key_and_counter(Inference *inference) {
  TRY(check_settings(inference, 0));
  const Shape shapes[] = {SHAPE(1), SHAPE(2), SHAPE_SCALAR};
  for (int output = 0; output < inference->node->output_count; output++) {
    inference->outputs[output].shape = shapes[output];
  }
  return STATUS_OK;
}

Status infer_generator_state(Inference *inference) {
  inference->outputs[0].shape = SHAPE(3);
  return STATUS_OK;
}
