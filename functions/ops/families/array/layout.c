/* Shape rules of the ops that reorder or repeat elements. */
#include <inttypes.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

Status infer_transpose(Inference *inference) {
  Integers order;
  TRY(input_vector(inference, 1, &order));
  Shape input;
  TRY(input_shape_of_rank(inference, 0, order.count, &input));
  Shape *shape = &inference->outputs[0].shape;
  *shape = shape_of_rank(input.rank);
  bool seen[MAX_RANK] = {false};
  for (int i = 0; i < order.count; i++) {
    if (!order.known[i]) {
      continue;
    }
    int axis = 0;
    TRY(shape_axis(order.values[i], input.rank, &axis));
    if (seen[axis]) {
      return status_invalid("the permutation names axis %d twice", axis);
    }
    seen[axis] = true;
    shape->dims[i] = input.dims[axis];
  }
  return STATUS_OK;
}

void expand_conjugate_transpose(Builder *builder, const Node *node, Value *outputs) {
  Value moved = build(builder, OP_Transpose, node_inputs(node), NO_ATTRS);
  outputs[0] = dtype_is_complex(value_dtype(moved)) ? build_unary(builder, OP_Conj, moved) : moved;
}

Status infer_invert_permutation(Inference *inference) {
  return input_shape_of_rank(inference, 0, 1, &inference->outputs[0].shape);
}

Status infer_tile(Inference *inference) {
  Integers multiples;
  TRY(input_vector(inference, 1, &multiples));
  Shape *shape = &inference->outputs[0].shape;
  TRY(input_shape_of_rank(inference, 0, multiples.count, shape));
  for (int axis = 0; axis < shape->rank; axis++) {
    if (axis < multiples.count && multiples.known[axis] && multiples.values[axis] < 0) {
      return status_invalid("multiples[%d] is negative: %" PRId64, axis, multiples.values[axis]);
    }
    TRY(size_multiply(shape->dims[axis], integers_size(&multiples, axis), &shape->dims[axis]));
  }
  return STATUS_OK;
}

void expand_reverse(Builder *builder, const Node *node, Value *outputs) {
  Value chosen = build_unary(builder, OP_Where, node->inputs[1]);
  Value axes = build_reshape(builder, chosen, INT32_VECTOR(builder, -1));
  outputs[0] = build_binary(builder, OP_ReverseV2, node->inputs[0], axes);
}

/* Checks the axes in an input against input 0, whose shape the output keeps. */
static Status infer_along_axes(Inference *inference, int input, bool may_repeat) {
  const Shape *shape = input_shape(inference, 0);
  inference->outputs[0].shape = *shape;
  Integers axes;
  TRY(input_integers(inference, input, &axes));
  bool seen[MAX_RANK] = {false};
  for (int i = 0; i < axes.count && shape->rank != UNKNOWN; i++) {
    if (!axes.known[i]) {
      continue;
    }
    int axis = 0;
    TRY(shape_axis(axes.values[i], shape->rank, &axis));
    if (seen[axis] && !may_repeat) {
      return status_invalid("axis %d is named twice", axis);
    }
    seen[axis] = true;
  }
  return STATUS_OK;
}

Status infer_reverse(Inference *inference) {
  TRY(input_require_rank(inference, 1, 1));
  return infer_along_axes(inference, 1, false);
}

Status infer_roll(Inference *inference) {
  if (!shape_compatible(input_shape(inference, 1), input_shape(inference, 2))) {
    return status_invalid("the shifts have shape %s, but the axes have shape %s",
                          shape_text(input_shape(inference, 1)).text,
                          shape_text(input_shape(inference, 2)).text);
  }
  return infer_along_axes(inference, 2, true);
}

Status infer_reverse_sequence(Inference *inference) {
  const Shape *shape = input_shape(inference, 0);
  inference->outputs[0].shape = *shape;
  TRY(input_require_rank(inference, 1, 1));
  if (shape->rank == UNKNOWN) {
    return STATUS_OK;
  }
  int sequence = 0;
  int batch = 0;
  TRY(shape_axis(attrs_int(inference->node->attrs, "seq_dim"), shape->rank, &sequence));
  TRY(shape_axis(attrs_int(inference->node->attrs, "batch_dim"), shape->rank, &batch));
  if (sequence == batch) {
    return status_invalid("seq_dim and batch_dim are both %d", batch);
  }
  int64_t length_count = shape_dim(input_shape(inference, 1), 0);
  if (!sizes_agree(length_count, shape->dims[batch])) {
    return status_invalid("there are %" PRId64 " lengths for a batch of %" PRId64, length_count,
                          shape->dims[batch]);
  }
  return STATUS_OK;
}

void expand_square_blocks(Builder *builder, const Node *node, Value *outputs) {
  int64_t size = attrs_int(node->attrs, "block_size");
  Value block = build_vector(builder, DTYPE_INT64, (const int64_t[]){size, size}, 2);
  Op op = node->op == OP_SpaceToBatch ? OP_SpaceToBatchND : OP_BatchToSpaceND;
  outputs[0] = build(builder, op, VALUES(node->inputs[0], block, node->inputs[1]), NO_ATTRS);
}

/* Divides a size that may be unknown by one that may be too. */
static Status divide_into_blocks(int64_t *size, int64_t block) {
  if (*size == UNKNOWN || block == UNKNOWN) {
    *size = UNKNOWN;
    return STATUS_OK;
  }
  if (*size % block != 0) {
    return status_invalid("a size of %" PRId64 " is not divisible into blocks of %" PRId64, *size,
                          block);
  }
  *size /= block;
  return STATUS_OK;
}

/* Moves the blocks of one spatial axis into the batch, after adding its margin. */
static Status move_to_batch(int64_t block, int64_t margin, int64_t *batch, int64_t *size) {
  TRY(size_multiply(*batch, block, batch));
  TRY(size_add(*size, margin, size));
  return divide_into_blocks(size, block);
}

static Status move_from_batch(int64_t block, int64_t margin, int64_t *batch, int64_t *size) {
  TRY(divide_into_blocks(batch, block));
  TRY(size_multiply(*size, block, size));
  if (*size == UNKNOWN || margin == UNKNOWN) {
    *size = UNKNOWN;
  } else if (margin > *size) {
    return status_invalid("cannot crop %" PRId64 " from a size of %" PRId64, margin, *size);
  } else {
    *size -= margin;
  }
  return STATUS_OK;
}

Status infer_space_and_batch(Inference *inference) {
  Integers blocks;
  Integers margins;
  TRY(input_vector(inference, 1, &blocks));
  TRY(input_paddings(inference, 2, blocks.count, &margins));
  Shape *shape = &inference->outputs[0].shape;
  *shape = *input_shape(inference, 0);
  if (blocks.count == UNKNOWN || shape->rank == UNKNOWN) {
    *shape = shape_of_rank(shape->rank);
    return STATUS_OK;
  }
  TRY(input_require_rank_at_least(inference, 0, 1 + blocks.count));
  for (int i = 0; i < blocks.count; i++) {
    if (blocks.known[i] && blocks.values[i] < 1) {
      return status_invalid("a block size must be positive, but one is %" PRId64, blocks.values[i]);
    }
    int64_t block = integers_size(&blocks, i);
    int64_t margin = 0;
    TRY(size_add(integers_size(&margins, 2 * i), integers_size(&margins, 2 * i + 1), &margin));
    TRY(inference->node->op == OP_SpaceToBatchND
            ? move_to_batch(block, margin, &shape->dims[0], &shape->dims[1 + i])
            : move_from_batch(block, margin, &shape->dims[0], &shape->dims[1 + i]));
  }
  return STATUS_OK;
}

Status infer_space_and_depth(Inference *inference) {
  int64_t block = attrs_int(inference->node->attrs, "block_size");
  const char *format = attrs_string(inference->node->attrs, "data_format");
  bool channels_first = strcmp(format, "NCHW") == 0;
  if (!channels_first && strcmp(format, "NHWC") != 0) {
    return status_invalid("the data format must be NHWC or NCHW, not '%s'", format);
  }
  if (block < 1) {
    return status_invalid("the block size must be positive, but is %" PRId64, block);
  }
  Shape *shape = &inference->outputs[0].shape;
  TRY(input_shape_of_rank(inference, 0, 4, shape));
  int64_t *depth = &shape->dims[channels_first ? 1 : 3];
  for (int i = 0; i < 2; i++) {
    int64_t *size = &shape->dims[(channels_first ? 2 : 1) + i];
    TRY(inference->node->op == OP_SpaceToDepth ? move_to_batch(block, 0, depth, size)
                                               : move_from_batch(block, 0, depth, size));
  }
  return STATUS_OK;
}

/* The letters of a format, but for those in `skipped`. They are at most MAX_RANK + 1. */
static int read_format(const Node *node, const char *name, const char *skipped, char *out_letters) {
  int count = 0;
  for (const char *letter = attrs_string(node->attrs, name); *letter && count <= MAX_RANK;
       letter++) {
    if (!strchr(skipped, *letter)) {
      out_letters[count++] = *letter;
    }
  }
  return count;
}

/* The place in the format `within` of each letter of the format `of`, if neither had `skipped`. */
static Value build_format_places(Builder *builder, const Node *node, const char *of,
                                 const char *within, const char *skipped) {
  char letters[MAX_RANK + 2] = "";
  char others[MAX_RANK + 2] = "";
  int count = read_format(node, of, skipped, letters);
  bool agree = count == read_format(node, within, skipped, others) && count <= MAX_RANK;
  int64_t places[MAX_RANK] = {0};
  for (int i = 0; agree && i < count; i++) {
    const char *place = strchr(others, letters[i]);
    agree = place && strchr(letters, letters[i]) == letters + i;
    places[i] = agree ? place - others : 0;
  }
  if (!agree) {
    refuse_expansion(
        builder, node,
        status_invalid("'%s' and '%s' do not name the same axes, each once", letters, others));
  }
  return build_vector(builder, value_dtype(node->inputs[0]), places, agree ? count : 0);
}

void expand_format_axes(Builder *builder, const Node *node, Value *outputs) {
  Value places = build_format_places(builder, node, "src_format", "dst_format", "");
  double rank = (double)strlen(attrs_string(node->attrs, "src_format"));
  Value axes = build_with_number(builder, OP_FloorMod, node->inputs[0], rank);
  outputs[0] = build_rows(builder, places, axes);
}

/* An input that is two shorter than the format leaves out the batch and the channels. */
void expand_format_sizes(Builder *builder, const Node *node, Value *outputs) {
  Value all = build_format_places(builder, node, "dst_format", "src_format", "");
  Value spatial = build_format_places(builder, node, "dst_format", "src_format", "NC");
  Value count = build_dim(builder, node->inputs[0], 0);
  Value rank = build_dim(builder, all, 0);
  Value is_whole = build_binary(builder, OP_Equal, count, rank);
  Value is_spatial = build_binary(builder, OP_Equal, count, build_dim(builder, spatial, 0));
  build_requirement(builder, build_binary(builder, OP_LogicalOr, is_whole, is_spatial),
                    "x must have a row for each axis of the format, or for each spatial one");
  Value first = build_select(builder, is_whole, build_int32(builder, 0), rank);
  Value places = build_rows(builder, build_concat(builder, VALUES(all, spatial), 0),
                            build_add(builder, build_iota(builder, count), first));
  outputs[0] = build_rows(builder, node->inputs[0], places);
}
