/* Shape rules of the random ops. */
#include <float.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

/* Checks inputs [first, end), whose names tell their roles in every one of these ops. */
static Status check_some_settings(const Inference *inference, int first, int end) {
  Arguments inputs = op_definition(inference->node->op)->inputs;
  for (int input = first; input < end; input++) {
    const char *name = inputs.items[input].name;
    Shape shape = SHAPE_SCALAR;
    if (strcmp(name, "seed") == 0 || strcmp(name, "counter") == 0) {
      shape = SHAPE(2);
    } else if (strcmp(name, "key") == 0) {
      shape = SHAPE(1);
    }
    TRY(input_require_shape(inference, input, &shape));
  }
  return STATUS_OK;
}

static Status check_settings(const Inference *inference, int first) {
  return check_some_settings(inference, first, inference->node->input_count);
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

Status infer_stateless_shuffle(Inference *inference) {
  TRY(check_settings(inference, 1));
  return infer_unchanged(inference);
}

/* The shape in input 0 is that of each parameter's samples. */
Status infer_samples(Inference *inference) {
  const Shape *batch = input_shape(inference, 1);
  TRY(input_as_shape(inference, 0, &inference->outputs[0].shape));
  return shape_extend(&inference->outputs[0].shape, batch, 0, batch->rank);
}

/* The shape is given whole, and ends with that of the parameters, which are the last inputs. */
Status infer_given_samples(Inference *inference) {
  Op op = inference->node->op;
  bool has_state = op == OP_StatefulRandomBinomial;
  int last = inference->node->input_count - 1;
  int first = last - (has_state || op == OP_StatelessRandomBinomial);
  TRY(check_some_settings(inference, 1, has_state ? 2 : first));
  Shape *shape = &inference->outputs[0].shape;
  Shape batch;
  TRY(input_as_shape(inference, has_state ? 2 : 0, shape));
  TRY(shape_broadcast(input_shape(inference, first), input_shape(inference, last), &batch));
  for (int back = 1; shape->rank != UNKNOWN && back <= batch.rank; back++) {
    if (back > shape->rank || !sizes_agree(shape_dim(shape, -back), shape_dim(&batch, -back))) {
      return status_invalid("the shape %s must end with that of the parameters, %s",
                            shape_text(shape).text, shape_text(&batch).text);
    }
  }
  return STATUS_OK;
}

Status infer_candidates(Inference *inference) {
  Attrs attrs = inference->node->attrs;
  if (attrs_int(attrs, "num_true") < 1 || attrs_int(attrs, "num_sampled") < 1 ||
      attrs_int(attrs, "range_max") < 1) {
    return status_invalid("num_true, num_sampled and range_max must be positive");
  }
  Shape classes = SHAPE(shape_dim(input_shape(inference, 0), 0), attrs_int(attrs, "num_true"));
  inference->outputs[0].shape = inference->outputs[2].shape =
      SHAPE(attrs_int(attrs, "num_sampled"));
  inference->outputs[1].shape = classes;
  return input_require_shape(inference, 0, &classes);
}

static Value true_classes(Builder *builder, const Node *node) {
  int64_t count = attrs_int(node->attrs, "num_true");
  return build_checked_shape(builder, node->inputs[0], &SHAPE(UNKNOWN, count > 0 ? count : 0));
}

void expand_all_candidates(Builder *builder, const Node *node, Value *outputs) {
  Value count = build_scalar(builder, DTYPE_INT64, (double)attrs_int(node->attrs, "num_sampled"));
  Value classes = true_classes(builder, node);
  build_range_check(builder, classes, count, "a true class is not below num_sampled");
  outputs[0] = build_iota(builder, count);
  outputs[1] = build_unary(builder, OP_OnesLike, build_cast(builder, classes, DTYPE_FLOAT32));
  outputs[2] = build_unary(builder, OP_OnesLike, build_cast(builder, outputs[0], DTYPE_FLOAT32));
}

/* A class that was drawn more than once is hit at its last place. */
void expand_accidental_hits(Builder *builder, const Node *node, Value *outputs) {
  Value drawn = build_checked_shape(builder, node->inputs[1], &SHAPE(UNKNOWN));
  Value matches = build_binary(builder, OP_Equal,
                               build_expand_dims(builder, true_classes(builder, node), 2), drawn);
  Value places = build_iota(builder, build_dim(builder, drawn, 0));
  places = build_select(builder, matches, places, build_int32(builder, -1));
  places = build_reduce(builder, OP_Max, places, build_int32(builder, 2), false);
  Value hits =
      build_unary(builder, OP_Where, build_with_number(builder, OP_GreaterEqual, places, 0));
  outputs[0] = build_cast(builder, build_column(builder, hits, 0), DTYPE_INT32);
  outputs[1] = build_cast(builder, build_binary(builder, OP_GatherNd, places, hits), DTYPE_INT64);
  outputs[2] = build_binary(builder, OP_Fill, build_shape(builder, outputs[0]),
                            build_scalar(builder, DTYPE_FLOAT32, -FLT_MAX));
}

/* The integral up to a sample stays the same as both move, so its slope follows from the sample's.
 */
void expand_gamma_integral_slope(Builder *builder, const Node *node, Value *outputs) {
  Value a = node->inputs[0];
  Value x = node->inputs[1];
  Value power = build_binary(builder, OP_Xlogy, build_shifted(builder, a, -1), x);
  Value exponent =
      build_subtract(builder, power, build_add(builder, x, build_unary(builder, OP_Lgamma, a)));
  Value density = build_unary(builder, OP_Exp, exponent);
  Value slope = build_unary(builder, OP_Neg, build_binary(builder, OP_RandomGammaGrad, a, x));
  outputs[0] = build_binary(builder, OP_MulNoNan, density, slope);
}
