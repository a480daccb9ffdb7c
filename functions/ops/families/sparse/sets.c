/* Shape rules and expansions of the ops on sets. */
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

/* Checks the sets in the inputs from `*next` on, moves that past them, and gives their rank. */
static Status check_sets(const Inference *inference, bool is_sparse, int *next, int64_t *out_rank) {
  int first = *next;
  *next += is_sparse ? 3 : 1;
  *out_rank = input_shape(inference, first)->rank;
  if (is_sparse) {
    Shape indices;
    TRY(input_shape_of_rank(inference, first, 2, &indices));
    *out_rank = indices.dims[1];
    if (!shape_compatible(input_shape(inference, first + 1), &SHAPE(indices.dims[0])) ||
        !shape_compatible(input_shape(inference, first + 2), &SHAPE(indices.dims[1]))) {
      return status_invalid("the values and the shape do not match indices of shape %s",
                            shape_text(&indices).text);
    }
  }
  if (*out_rank != UNKNOWN && (*out_rank < 2 || *out_rank > MAX_RANK)) {
    return status_invalid("sets must have a rank from 2 to %d, not %lld", MAX_RANK,
                          (long long)*out_rank);
  }
  return STATUS_OK;
}

Status infer_set_operation(Inference *inference) {
  Op op = inference->node->op;
  int next = 0;
  int64_t ranks[2];
  TRY(check_sets(inference, op == OP_SparseToSparseSetOperation, &next, &ranks[0]));
  TRY(check_sets(inference, op != OP_DenseToDenseSetOperation, &next, &ranks[1]));
  if (!sizes_agree(ranks[0], ranks[1])) {
    return status_invalid("the sets have the ranks %lld and %lld", (long long)ranks[0],
                          (long long)ranks[1]);
  }
  int64_t rank = size_either(ranks[0], ranks[1]);
  inference->outputs[0].shape = SHAPE(UNKNOWN, rank);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  inference->outputs[2].shape = SHAPE(rank);
  return STATUS_OK;
}

/* The union of the sets with themselves has each member once. */
void expand_set_size(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs;
  Value members = build(
      builder, OP_SparseToSparseSetOperation, VALUES(in[0], in[1], in[2], in[0], in[1], in[2]),
      ATTRS(attr_string("set_operation", "union"), *attrs_find(node->attrs, "validate_indices")));
  Value shape = build_subvector(builder, in[2], 0, -1);
  Value places =
      build_picked(builder, members, build_iota(builder, build_dim(builder, shape, 0)), 1);
  Value count = build_pack(builder, VALUES(build_dim(builder, members, 0)));
  Value ones = build_binary(builder, OP_Fill, count, build_int32(builder, 1));
  outputs[0] = build(builder, OP_ScatterNd, VALUES(places, ones, shape), NO_ATTRS);
}

/* With no axis, the input must be a vector. */
Status infer_unique_slices(Inference *inference) {
  Shape shape = *input_shape(inference, 0);
  int axis = 0;
  if (shape_count(input_shape(inference, 1)) == 0) {
    TRY(input_shape_of_rank(inference, 0, 1, &shape));
  } else {
    TRY(input_one_axis(inference, 1, shape.rank, &axis));
  }
  inference->outputs[0].shape = axis == UNKNOWN ? shape_of_rank(shape.rank) : shape;
  for (int i = 1; i < inference->node->output_count; i++) {
    inference->outputs[i].shape = SHAPE(i == 1 && axis != UNKNOWN ? shape.dims[axis] : UNKNOWN);
  }
  if (axis != UNKNOWN) {
    inference->outputs[0].shape.dims[axis] = UNKNOWN;
  }
  return STATUS_OK;
}
