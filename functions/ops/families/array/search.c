/* Shape rules of sorting, searching and sets. */
#include <inttypes.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

void expand_top_k(Builder *builder, const Node *node, Value *outputs) {
  Value k = build_int32(builder, attrs_int(node->attrs, "k"));
  Node *top = build_node(builder, OP_TopKV2, VALUES(node->inputs[0], k), NO_ATTRS);
  outputs[0] = node_output(top, 0);
  outputs[1] = node_output(top, 1);
}

Status infer_top_k(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 0, 1));
  int64_t k = UNKNOWN;
  TRY(input_one_size(inference, 1, "k", &k));
  Shape shape = *input_shape(inference, 0);
  if (shape.rank == UNKNOWN) {
    return STATUS_OK;
  }
  int64_t *length = &shape.dims[shape.rank - 1];
  if (*length != UNKNOWN && *length < k) {
    return status_invalid("k is %" PRId64 ", but the last axis of %s has fewer elements", k,
                          shape_text(&shape).text);
  }
  *length = k;
  inference->outputs[0].shape = shape;
  inference->outputs[1].shape = shape;
  return STATUS_OK;
}

void expand_in_top_k(Builder *builder, const Node *node, Value *outputs) {
  Value targets = node->inputs[1];
  Value k = build_scalar_like(builder, targets, (double)attrs_int(node->attrs, "k"));
  outputs[0] = build(builder, OP_InTopKV2, VALUES(node->inputs[0], targets, k), NO_ATTRS);
}

Status infer_in_top_k(Inference *inference) {
  Shape predictions;
  TRY(input_shape_of_rank(inference, 0, 2, &predictions));
  TRY(input_require_rank(inference, 2, 0));
  Status status = shape_merge(&SHAPE(predictions.dims[0]), input_shape(inference, 1),
                              &inference->outputs[0].shape);
  return status_prefix(status, "each row of predictions needs one target");
}

Status infer_where(Inference *inference) {
  inference->outputs[0].shape = SHAPE(UNKNOWN, input_shape(inference, 0)->rank);
  return STATUS_OK;
}

Status infer_unique(Inference *inference) {
  for (int i = 0; i < inference->node->output_count; i++) {
    inference->outputs[i].shape = SHAPE(UNKNOWN);
  }
  return input_shape_of_rank(inference, 0, 1, &inference->outputs[1].shape);
}

Status infer_list_diff(Inference *inference) {
  TRY(input_require_rank(inference, 0, 1));
  TRY(input_require_rank(inference, 1, 1));
  inference->outputs[0].shape = SHAPE(UNKNOWN);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  return STATUS_OK;
}

Status infer_bound(Inference *inference) {
  Shape sorted;
  Shape *values = &inference->outputs[0].shape;
  TRY(input_shape_of_rank(inference, 0, 2, &sorted));
  TRY(input_shape_of_rank(inference, 1, 2, values));
  if (!sizes_agree(sorted.dims[0], values->dims[0])) {
    return status_invalid("the sorted inputs %s and the values %s must have as many rows",
                          shape_text(&sorted).text, shape_text(values).text);
  }
  return STATUS_OK;
}

Status infer_bucketize(Inference *inference) {
  const Attr *boundaries = attrs_find(inference->node->attrs, "boundaries");
  for (int i = 1; i < boundaries->count; i++) {
    if (boundaries->reals[i] < boundaries->reals[i - 1]) {
      return status_invalid("the boundaries must be sorted");
    }
  }
  return infer_unchanged(inference);
}

void expand_nth_element(Builder *builder, const Node *node, Value *outputs) {
  Value input = node->inputs[0];
  Value place = build_checked_shape(builder, node->inputs[1], &SHAPE_SCALAR);
  Value count = attrs_bool(node->attrs, "reverse")
                    ? build_shifted(builder, place, 1)
                    : build_subtract(builder, build_dim(builder, input, -1), place);
  Value greatest = build_binary(builder, OP_TopKV2, input, count);
  outputs[0] = build_picked(builder, greatest, build_shifted(builder, count, -1), -1);
}
