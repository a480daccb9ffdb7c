/* Shape rules of decoders. Sequences are time-major: [time, batch, ...]. */
#include "functions/ops/families/network/decode.h"

#include <inttypes.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

/* Checks an input that has a length for each sequence. */
static Status read_batch(const Inference *inference, int input, int64_t *batch) {
  Shape lengths;
  TRY(input_shape_of_rank(inference, input, 1, &lengths));
  if (!sizes_agree(lengths.dims[0], *batch)) {
    return status_invalid("there are %" PRId64 " sequences, but %" PRId64 " lengths", *batch,
                          lengths.dims[0]);
  }
  *batch = size_either(*batch, lengths.dims[0]);
  return STATUS_OK;
}

Status infer_ctc_decoder(Inference *inference) {
  const Node *node = inference->node;
  Shape scores;
  TRY(input_shape_of_rank(inference, 0, 3, &scores));
  TRY(read_batch(inference, 1, &scores.dims[1]));
  int64_t classes = scores.dims[2];
  int64_t blank = node->op == OP_CTCGreedyDecoder ? attrs_int(node->attrs, "blank_index") : -1;
  if (classes != UNKNOWN && (blank < -classes || blank >= classes)) {
    return status_invalid("the blank %" PRId64 " is not one of %" PRId64 " classes", blank,
                          classes);
  }
  int paths = node->output_count / 3;
  int64_t width = node->op == OP_CTCGreedyDecoder ? 1 : attrs_int(node->attrs, "beam_width");
  if (paths < 1 || paths > width || width > INT32_MAX) {
    return status_invalid("a beam of width %" PRId64 " cannot give %d paths", width, paths);
  }
  for (int path = 0; path < paths; path++) {
    inference->outputs[path].shape = SHAPE(UNKNOWN, 2);
    inference->outputs[paths + path].shape = SHAPE(UNKNOWN);
    inference->outputs[2 * paths + path].shape = SHAPE(2);
  }
  inference->outputs[3 * paths].shape = SHAPE(scores.dims[1], paths);
  return STATUS_OK;
}

Status infer_ctc_loss(Inference *inference) {
  Shape *scores = &inference->outputs[1].shape;
  Shape labels;
  TRY(input_shape_of_rank(inference, 0, 3, scores));
  TRY(input_shape_of_rank(inference, 2, 1, &labels));
  TRY(read_batch(inference, 3, &scores->dims[1]));
  if (!shape_compatible(input_shape(inference, 1), &SHAPE(labels.dims[0], 2))) {
    return status_invalid("each label must have a sequence and a position as its index");
  }
  inference->outputs[0].shape = SHAPE(scores->dims[1]);
  return scores->dims[2] == 0 ? status_invalid("there must be at least one class") : STATUS_OK;
}

Status infer_gather_tree(Inference *inference) {
  Shape *beams = &inference->outputs[0].shape;
  TRY(input_shape_of_rank(inference, 0, 3, beams));
  TRY(shape_merge(beams, input_shape(inference, 1), beams));
  TRY(read_batch(inference, 2, &beams->dims[1]));
  return input_require_rank(inference, 3, 0);
}

static int list_length(const Node *node, const char *name) {
  const Attr *attr = attrs_find(node->attrs, name);
  return attr ? attr->count : 0;
}

ExampleLayout example_layout(const Node *node) {
  int dense_count = list_length(node, "Tdense");
  return (ExampleLayout){list_length(node, "sparse_types"), dense_count,
                         list_length(node, "ragged_value_types"), node->input_count - dense_count,
                         attrs_find(node->attrs, "dense_shapes")->shapes};
}

static bool has_a_key_for_each_feature(const Inference *inference, const ExampleLayout *layout) {
  const Node *node = inference->node;
  const int counts[] = {layout->sparse_count, layout->dense_count, layout->ragged_count};
  if (node->op == OP_ParseSingleExample) {
    return list_length(node, "sparse_keys") == counts[0] &&
           list_length(node, "dense_keys") == counts[1];
  }
  bool agrees = node->op == OP_ParseExampleV2 || layout->first_default == 2 + counts[0] + counts[1];
  for (int input = 2; input < layout->first_default; input++) {
    int wanted = node->op == OP_ParseExampleV2 ? counts[input - 2] : 1;
    agrees &= sizes_agree(shape_count(input_shape(inference, input)), wanted);
  }
  return agrees;
}

/* A dense feature's first size may be unknown, and then shorter examples are padded. */
static Status infer_dense_feature(const Inference *inference, const ExampleLayout *layout,
                                  int feature, Shape *out_shape) {
  const Shape *shape = &layout->dense_shapes[feature];
  if (shape->rank == UNKNOWN ||
      shape_product(shape, shape->rank > 0 && shape->dims[0] == UNKNOWN, shape->rank) == UNKNOWN) {
    return status_invalid("only the first size of a feature's shape %s may be unknown",
                          shape_text(shape).text);
  }
  bool is_padded = !shape_is_known(shape);
  int64_t given = shape_count(input_shape(inference, layout->first_default + feature));
  if (!sizes_agree(given, is_padded ? 1 : shape_count(shape)) && (is_padded || given != 0)) {
    return status_invalid("a default of %" PRId64 " elements does not suit a feature of shape %s",
                          given, shape_text(shape).text);
  }
  *out_shape = *input_shape(inference, 0);
  return shape_extend(out_shape, shape, 0, shape->rank);
}

Status infer_parse_example(Inference *inference) {
  const Node *node = inference->node;
  ExampleLayout layout = example_layout(node);
  int rank = input_shape(inference, 0)->rank;
  if (node->op != OP_ParseExampleV2 || rank > 0) {
    TRY(input_require_rank(inference, 0, node->op != OP_ParseSingleExample));
  }
  int sparse = layout.sparse_count;
  if (list_length(node, "dense_shapes") != layout.dense_count ||
      list_length(node, "ragged_split_types") != layout.ragged_count ||
      node->output_count != 3 * sparse + layout.dense_count + 2 * layout.ragged_count ||
      !has_a_key_for_each_feature(inference, &layout)) {
    return status_invalid("the numbers of keys, types and shapes of features disagree");
  }
  int64_t sparse_rank = rank == UNKNOWN ? UNKNOWN : rank + 1;
  for (int i = 0; i < node->output_count; i++) {
    Shape *shape = &inference->outputs[i].shape;
    *shape = i < sparse ? SHAPE(UNKNOWN, sparse_rank) : SHAPE(UNKNOWN);
    if (i >= 2 * sparse && i < 3 * sparse) {
      *shape = SHAPE(sparse_rank);
    } else if (i >= 3 * sparse && i < 3 * sparse + layout.dense_count) {
      TRY(infer_dense_feature(inference, &layout, i - 3 * sparse, shape));
    }
  }
  return STATUS_OK;
}
