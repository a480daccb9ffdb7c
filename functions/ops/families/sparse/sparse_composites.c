/* Ops on sparse tensors that expand into gathers and scatters of their entries. */
#include "functions/ops/rules.h"

typedef struct {
  Value indices;
  Value values;
  Value shape;
} Sparse;

static Sparse sparse_of(Builder *builder, Value indices, Value values, Value shape) {
  return (Sparse){build_checked_shape(builder, indices, &SHAPE(UNKNOWN, UNKNOWN)),
                  build_checked_shape(builder, values, &SHAPE(UNKNOWN)),
                  build_checked_shape(builder, shape, &SHAPE(UNKNOWN))};
}

/* The sparse tensor in three inputs from `first` on. */
static Sparse sparse_input(Builder *builder, const Node *node, int first) {
  const Value *inputs = node->inputs + first;
  return sparse_of(builder, inputs[0], inputs[1], inputs[2]);
}

static void set_outputs(const Node *node, Value *outputs, Sparse sparse) {
  outputs[0] = sparse.indices;
  outputs[1] = sparse.values;
  if (node->output_count > 2) {
    outputs[2] = sparse.shape;
  }
}

static Sparse pick_entries(Builder *builder, Sparse sparse, Value entries) {
  sparse.indices = build_rows(builder, sparse.indices, entries);
  sparse.values = build_rows(builder, sparse.values, entries);
  return sparse;
}

static Sparse keep_entries(Builder *builder, Sparse sparse, Value is_kept) {
  Value entries = build_column(builder, build_unary(builder, OP_Where, is_kept), 0);
  return pick_entries(builder, sparse, entries);
}

/* Where each entry would lie among the dense elements. */
static Value build_offsets(Builder *builder, Sparse sparse) {
  Value steps = build(builder, OP_Cumprod, VALUES(sparse.shape, build_int32(builder, 0)),
                      ATTRS(attr_bool("exclusive", true), attr_bool("reverse", true)));
  Value terms = build_multiply(builder, sparse.indices, steps);
  return build_reduce(builder, OP_Sum, terms, build_int32(builder, 1), false);
}

/* Entries at one place keep their order. */
static Sparse sort_entries(Builder *builder, Sparse sparse) {
  Value keys = build_unary(builder, OP_Neg, build_offsets(builder, sparse));
  Node *sorted =
      build_node(builder, OP_TopKV2, VALUES(keys, build_dim(builder, keys, 0)), NO_ATTRS);
  return pick_entries(builder, sparse, node_output(sorted, 1));
}

void expand_sparse_reorder(Builder *builder, const Node *node, Value *outputs) {
  set_outputs(node, outputs, sort_entries(builder, sparse_input(builder, node, 0)));
}

void expand_sparse_slice(Builder *builder, const Node *node, Value *outputs) {
  Sparse part = sparse_input(builder, node, 0);
  Value start = node->inputs[3];
  Value room =
      build_with_number(builder, OP_Maximum, build_subtract(builder, part.shape, start), 0);
  part.shape = build_binary(builder, OP_Minimum, node->inputs[4], room);
  part.indices = build_subtract(builder, part.indices, start);
  Value has_begun = build_with_number(builder, OP_GreaterEqual, part.indices, 0);
  Value has_not_ended = build_binary(builder, OP_Less, part.indices, part.shape);
  Value fits = build_binary(builder, OP_LogicalAnd, has_begun, has_not_ended);
  Value is_inside = build_reduce(builder, OP_All, fits, build_int32(builder, 1), false);
  set_outputs(node, outputs, keep_entries(builder, part, is_inside));
}

/* For each axis of a sparse tensor, 1 if it is among `axes` and else 0. */
static Value build_axis_mask(Builder *builder, Value shape, Value axes) {
  Value rank = build_dim(builder, shape, 0);
  Value named = build_binary(builder, OP_FloorMod, build_flattened(builder, axes), rank);
  Value matches = build_binary(builder, OP_Equal, build_expand_dims(builder, named, 1),
                               build_iota(builder, rank));
  Value is_named = build_reduce(builder, OP_Any, matches, build_int32(builder, 0), false);
  return build_cast(builder, is_named, DTYPE_INT64);
}

void expand_sparse_concat(Builder *builder, const Node *node, Value *outputs) {
  int count = node->input_count / 3;
  Value *indices = builder_new_values(builder, count);
  if (count == 0) {
    refuse_expansion(builder, node, status_invalid("there is nothing to join"));
  }
  if (builder_failed(builder)) {
    return;
  }
  const Value *shapes = node->inputs + (ptrdiff_t)2 * count;
  Value axis = build_int32(builder, attrs_int(node->attrs, "concat_dim"));
  Value mask = build_axis_mask(builder, shapes[0], axis);
  Value shape = shapes[0];
  indices[0] = node->inputs[0];
  for (int part = 1; part < count; part++) {
    indices[part] = build_add(builder, node->inputs[part], build_multiply(builder, shape, mask));
    shape = build_add(builder, shape, build_multiply(builder, shapes[part], mask));
  }
  Value all_indices = build_concat(builder, (Values){indices, count}, 0);
  Value all_values = build_concat(builder, (Values){node->inputs + count, count}, 0);
  set_outputs(node, outputs,
              sort_entries(builder, sparse_of(builder, all_indices, all_values, shape)));
}

void expand_sparse_add(Builder *builder, const Node *node, Value *outputs) {
  Sparse sum = sparse_input(builder, node, 0);
  Sparse other = sparse_input(builder, node, 3);
  sum.indices = build_concat(builder, VALUES(sum.indices, other.indices), 0);
  sum.values = build_concat(builder, VALUES(sum.values, other.values), 0);
  sum = sort_entries(builder, sum);
  Node *places =
      build_node(builder, OP_UniqueWithCounts, VALUES(build_offsets(builder, sum)), NO_ATTRS);
  sum.indices = build_binary(builder, OP_SegmentMax, sum.indices, node_output(places, 1));
  sum.values = build_binary(builder, OP_SegmentSum, sum.values, node_output(places, 1));
  /* The threshold applies only where both had an entry. */
  Value is_lone = build_with_number(builder, OP_Equal, node_output(places, 2), 1);
  Value is_large = build_binary(builder, OP_GreaterEqual, build_unary(builder, OP_Abs, sum.values),
                                node->inputs[6]);
  Value is_kept = build_binary(builder, OP_LogicalOr, is_lone, is_large);
  set_outputs(node, outputs, keep_entries(builder, sum, is_kept));
}

void expand_sparse_dense_add(Builder *builder, const Node *node, Value *outputs) {
  Sparse sparse = sparse_input(builder, node, 0);
  outputs[0] = build(builder, OP_TensorScatterAdd,
                     VALUES(node->inputs[3], sparse.indices, sparse.values), NO_ATTRS);
}

/* The dense operand is broadcast by wrapping each index around its sizes. */
void expand_sparse_dense_elements(Builder *builder, const Node *node, Value *outputs) {
  Sparse sparse = sparse_input(builder, node, 0);
  Value dense = node->inputs[3];
  Value ones = build_unary(builder, OP_OnesLike, sparse.shape);
  Value own = build_cast(builder, build_shape(builder, dense), DTYPE_INT64);
  Value sizes = build_binary(builder, OP_BroadcastArgs, own, ones);
  Value places = build_binary(builder, OP_FloorMod, sparse.indices, sizes);
  Value partners = build_binary(builder, OP_GatherNd, build_reshape(builder, dense, sizes), places);
  Op op = node->op == OP_SparseDenseCwiseAdd   ? OP_AddV2
          : node->op == OP_SparseDenseCwiseMul ? OP_Mul
                                               : OP_Div;
  outputs[0] = build_binary(builder, op, sparse.values, partners);
}

void expand_sparse_reduce_sum(Builder *builder, const Node *node, Value *outputs) {
  Sparse sparse = sparse_input(builder, node, 0);
  Value mask = build_axis_mask(builder, sparse.shape, node->inputs[3]);
  Value stays = build_shifted(builder, build_scaled(builder, mask, -1), 1);
  Value places = build_multiply(builder, sparse.indices, stays);
  Value shape = build_add(builder, build_multiply(builder, sparse.shape, stays), mask);
  Value sums = build(builder, OP_ScatterNd, VALUES(places, sparse.values, shape), NO_ATTRS);
  outputs[0] =
      build_reduce(builder, OP_Sum, sums, node->inputs[3], attrs_bool(node->attrs, "keep_dims"));
}

void expand_fill_empty_rows_gradient(Builder *builder, const Node *node, Value *outputs) {
  Value places = build_expand_dims(builder, node->inputs[0], 1);
  Value gradient = node->inputs[1];
  outputs[0] = build_rows(builder, gradient, node->inputs[0]);
  Value zeros = build_zeros_like(builder, outputs[0]);
  Value filled = build(builder, OP_TensorScatterUpdate, VALUES(gradient, places, zeros), NO_ATTRS);
  outputs[1] = build_reduce(builder, OP_Sum, filled, build_int32(builder, 0), false);
}
