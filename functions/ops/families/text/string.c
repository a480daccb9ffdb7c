/* Shape rules of the ops on strings. */
#include "functions/ops/rules.h"

/* Scalars are repeated; all other inputs have one shape. */
Status infer_string_join(Inference *inference) {
  Shape shape = SHAPE_UNKNOWN;
  bool all_scalars = true;
  for (int input = 0; input < inference->node->input_count; input++) {
    const Shape *given = input_shape(inference, input);
    all_scalars &= given->rank == 0;
    TRY(given->rank > 0 ? shape_merge(&shape, given, &shape) : STATUS_OK);
  }
  inference->outputs[0].shape = all_scalars ? SHAPE_SCALAR : shape;
  return STATUS_OK;
}

Status infer_reduce_join(Inference *inference) {
  const Shape *shape = input_shape(inference, 0);
  Integers axes;
  TRY(input_integers(inference, 1, &axes));
  if (!axes.all_known || shape->rank == UNKNOWN) {
    return STATUS_OK;
  }
  bool is_joined[MAX_RANK] = {0};
  for (int index = 0; index < axes.count; index++) {
    int axis;
    TRY(shape_axis(axes.values[index], shape->rank, &axis));
    if (is_joined[axis]) {
      return status_invalid("axis %d is named twice", axis);
    }
    is_joined[axis] = true;
  }
  Shape *result = &inference->outputs[0].shape;
  *result = SHAPE_SCALAR;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (!is_joined[axis] || attrs_bool(inference->node->attrs, "keep_dims")) {
      result->dims[result->rank++] = is_joined[axis] ? 1 : shape->dims[axis];
    }
  }
  return STATUS_OK;
}

Status infer_substring(Inference *inference) {
  Shape bounds;
  TRY(status_prefix(shape_merge(input_shape(inference, 1), input_shape(inference, 2), &bounds),
                    "pos and len must have one shape"));
  return shape_broadcast(input_shape(inference, 0), &bounds, &inference->outputs[0].shape);
}

Status infer_string_split(Inference *inference) {
  TRY(input_require_rank(inference, 0, 1));
  TRY(input_require_rank(inference, 1, 0));
  inference->outputs[0].shape = SHAPE(UNKNOWN, 2);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  inference->outputs[2].shape = SHAPE(2);
  return STATUS_OK;
}

Status infer_ngrams(Inference *inference) {
  TRY(input_require_rank(inference, 0, 1));
  TRY(input_require_rank(inference, 1, 1));
  const Attr *widths = attrs_find(inference->node->attrs, "ngram_widths");
  for (int index = 0; index < widths->count; index++) {
    if (widths->integers[index] < 1 || widths->integers[index] > INT32_MAX) {
      return status_invalid("an n-gram cannot have width %lld", (long long)widths->integers[index]);
    }
  }
  inference->outputs[0].shape = SHAPE(UNKNOWN);
  inference->outputs[1].shape = SHAPE(shape_dim(input_shape(inference, 1), 0));
  return STATUS_OK;
}

Status infer_hash_bucket(Inference *inference) {
  if (attrs_int(inference->node->attrs, "num_buckets") < 1) {
    return status_invalid("num_buckets must be positive");
  }
  const Attr *key = attrs_find(inference->node->attrs, "key");
  if (key && key->count != 2) {
    return status_invalid("the key must have 2 elements");
  }
  return infer_unchanged(inference);
}

Status infer_pattern(Inference *inference) {
  for (int input = 1; input < inference->node->input_count; input++) {
    TRY(input_require_rank(inference, input, 0));
  }
  return infer_unchanged(inference);
}

Status infer_unicode_encode(Inference *inference) {
  TRY(input_require_rank(inference, 0, 1));
  TRY(input_require_rank(inference, 1, 1));
  int64_t count = shape_dim(input_shape(inference, 1), 0);
  inference->outputs[0].shape = SHAPE(count > 0 ? count - 1 : UNKNOWN);
  return count == 0 ? status_invalid("input_splits cannot be empty") : STATUS_OK;
}

Status infer_unicode_decode(Inference *inference) {
  int64_t count = shape_count(input_shape(inference, 0));
  inference->outputs[0].shape = SHAPE(count == UNKNOWN || count == INT64_MAX ? UNKNOWN : count + 1);
  for (int output = 1; output < inference->node->output_count; output++) {
    inference->outputs[output].shape = SHAPE(UNKNOWN);
  }
  return STATUS_OK;
}

Status infer_decode_raw(Inference *inference) {
  Type *output = &inference->outputs[0];
  if (dtype_is_boxed(output->dtype) || dtype_size(output->dtype) == 0) {
    return status_invalid("bytes cannot be decoded as %s", dtype_name(output->dtype));
  }
  output->shape = *input_shape(inference, 0);
  return shape_append(&output->shape, UNKNOWN);
}

Status infer_csv(Inference *inference) {
  const Node *node = inference->node;
  if (attrs_find(node->attrs, "field_delim")->string.size != 1) {
    return status_invalid("field_delim must be one character");
  }
  const Attr *columns = attrs_find(node->attrs, "select_cols");
  for (int i = 0; i < columns->count; i++) {
    if (columns->count != node->output_count ||
        columns->integers[i] <= (i ? columns->integers[i - 1] : -1)) {
      return status_invalid("select_cols must name a column for each default, in rising order");
    }
  }
  for (int i = 0; i < node->output_count; i++) {
    DType dtype = inference->outputs[i].dtype;
    if (dtype != DTYPE_STRING && !dtype_is_integer(dtype) && !dtype_is_floating(dtype)) {
      return status_invalid("a field cannot be read as %s", dtype_name(dtype));
    }
    if (shape_count(input_shape(inference, 1 + i)) > 1) {
      return status_invalid("field %d has more than one default", i);
    }
    inference->outputs[i].shape = *input_shape(inference, 0);
  }
  return STATUS_OK;
}
