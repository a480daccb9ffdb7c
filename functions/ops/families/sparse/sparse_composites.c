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

static void check_indices(Builder *builder, Sparse sparse) {
  build_range_check(builder, sparse.indices, sparse.shape,
                    "an index lies outside the sparse tensor's shape");
}

static void check_same_shape(Builder *builder, Value a, Value b) {
  Value other =
      build_reshape(builder, build_cast(builder, b, value_dtype(a)), build_shape(builder, a));
  build_requirement(builder, build_binary(builder, OP_Equal, a, other),
                    "the shapes of the operands differ");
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
  build_range_check(builder, build_add(builder, axes, rank), build_scaled(builder, rank, 2),
                    "an axis is out of range");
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
    Value growth = build_subtract(builder, shapes[part], shapes[0]);
    check_same_shape(builder, growth, build_multiply(builder, growth, mask));
    indices[part] = build_add(builder, node->inputs[part], build_multiply(builder, shape, mask));
    shape = build_add(builder, shape, build_multiply(builder, shapes[part], mask));
  }
  Value all_indices = build_concat(builder, (Values){indices, count}, 0);
  Value all_values = build_concat(builder, (Values){node->inputs + count, count}, 0);
  set_outputs(node, outputs,
              sort_entries(builder, sparse_of(builder, all_indices, all_values, shape)));
}

/* Sorts the entries, and leaves one at each place: the outcome of `op`, a reduction of segments, on
 * those that were there. `out_counts` gets how many that was. */
static Sparse merge_entries(Builder *builder, Sparse sparse, Op op, Value *out_counts) {
  sparse = sort_entries(builder, sparse);
  Node *places =
      build_node(builder, OP_UniqueWithCounts, VALUES(build_offsets(builder, sparse)), NO_ATTRS);
  sparse.indices = build_binary(builder, OP_SegmentMax, sparse.indices, node_output(places, 1));
  sparse.values = build_binary(builder, op, sparse.values, node_output(places, 1));
  *out_counts = node_output(places, 2);
  return sparse;
}

/* The entries of two operands, merged. `out_is_lone` tells where only one of them had an entry. */
static Sparse merge_operands(Builder *builder, const Node *node, Op op, Value *out_is_lone) {
  Sparse both = sparse_input(builder, node, 0);
  Sparse other = sparse_input(builder, node, 3);
  check_same_shape(builder, both.shape, other.shape);
  both.indices = build_concat(builder, VALUES(both.indices, other.indices), 0);
  both.values = build_concat(builder, VALUES(both.values, other.values), 0);
  check_indices(builder, both);
  Value counts;
  both = merge_entries(builder, both, op, &counts);
  *out_is_lone = build_with_number(builder, OP_Equal, counts, 1);
  return both;
}

/* The threshold applies only where both had an entry. */
void expand_sparse_add(Builder *builder, const Node *node, Value *outputs) {
  Value is_lone;
  Sparse sum = merge_operands(builder, node, OP_SegmentSum, &is_lone);
  Value sizes = build_cast(builder, build_magnitude(builder, sum.values), DTYPE_FLOAT64);
  Value is_large = build_binary(builder, OP_GreaterEqual, sizes,
                                build_cast(builder, node->inputs[6], DTYPE_FLOAT64));
  Value is_kept = build_binary(builder, OP_LogicalOr, is_lone, is_large);
  set_outputs(node, outputs, keep_entries(builder, sum, is_kept));
}

/* A lone entry is compared with zero. */
void expand_sparse_extreme(Builder *builder, const Node *node, Value *outputs) {
  bool is_maximum = node->op == OP_SparseSparseMaximum;
  Value is_lone;
  Sparse both = merge_operands(builder, node, is_maximum ? OP_SegmentMax : OP_SegmentMin, &is_lone);
  Value bounded = build_with_number(builder, is_maximum ? OP_Maximum : OP_Minimum, both.values, 0);
  both.values = build_select(builder, is_lone, bounded, both.values);
  set_outputs(node, outputs, both);
}

void expand_sparse_dense_add(Builder *builder, const Node *node, Value *outputs) {
  Sparse sparse = sparse_input(builder, node, 0);
  check_same_shape(builder, sparse.shape, build_shape(builder, node->inputs[3]));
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
  Value fits = build_binary(builder, OP_LogicalOr, build_binary(builder, OP_Equal, sizes, ones),
                            build_binary(builder, OP_Equal, sizes, sparse.shape));
  build_requirement(builder, fits,
                    "the dense operand cannot be broadcast to the sparse one's shape");
  check_indices(builder, sparse);
  Value places = build_binary(builder, OP_FloorMod, sparse.indices, sizes);
  Value partners = build_binary(builder, OP_GatherNd, build_reshape(builder, dense, sizes), places);
  Op op = node->op == OP_SparseDenseCwiseAdd   ? OP_AddV2
          : node->op == OP_SparseDenseCwiseMul ? OP_Mul
                                               : OP_Div;
  outputs[0] = build_binary(builder, op, sparse.values, partners);
}

/* The input of a reduction, with size 1 along its axes. Sets 1 for each other axis in `out_stays`.
 */
static Sparse collapse_axes(Builder *builder, const Node *node, Value *out_stays) {
  Sparse sparse = sparse_input(builder, node, 0);
  check_indices(builder, sparse);
  Value mask = build_axis_mask(builder, sparse.shape, node->inputs[3]);
  *out_stays = build_shifted(builder, build_scaled(builder, mask, -1), 1);
  sparse.indices = build_multiply(builder, sparse.indices, *out_stays);
  sparse.shape = build_add(builder, build_multiply(builder, sparse.shape, *out_stays), mask);
  return sparse;
}

static Value build_dense_result(Builder *builder, const Node *node, Sparse sparse) {
  Value sums =
      build(builder, OP_ScatterNd, VALUES(sparse.indices, sparse.values, sparse.shape), NO_ATTRS);
  return build_reduce(builder, OP_Sum, sums, node->inputs[3], attrs_bool(node->attrs, "keep_dims"));
}

void expand_sparse_reduce_sum(Builder *builder, const Node *node, Value *outputs) {
  Value stays;
  outputs[0] = build_dense_result(builder, node, collapse_axes(builder, node, &stays));
}

/* Only entries count. Where there is none, the result is zero. */
void expand_sparse_reduce_max(Builder *builder, const Node *node, Value *outputs) {
  Value stays;
  Value counts;
  Sparse sparse = collapse_axes(builder, node, &stays);
  outputs[0] =
      build_dense_result(builder, node, merge_entries(builder, sparse, OP_SegmentMax, &counts));
}

void expand_sparse_reduction(Builder *builder, const Node *node, Value *outputs) {
  Value stays;
  Value counts;
  Sparse sparse = collapse_axes(builder, node, &stays);
  sparse =
      merge_entries(builder, sparse,
                    node->op == OP_SparseReduceMaxSparse ? OP_SegmentMax : OP_SegmentSum, &counts);
  if (!attrs_bool(node->attrs, "keep_dims")) {
    Value axes = build_column(builder, build_unary(builder, OP_Where, stays), 0);
    sparse.indices = build_picked(builder, sparse.indices, axes, 1);
    sparse.shape = build_rows(builder, sparse.shape, axes);
  }
  set_outputs(node, outputs, sparse);
}

/* Over the entries along the last axis. The results come in the order of their places. */
void expand_sparse_softmax(Builder *builder, const Node *node, Value *outputs) {
  Sparse sparse = sparse_input(builder, node, 0);
  check_indices(builder, sparse);
  sparse = sort_entries(builder, sparse);
  Value starts = build_subtract(
      builder, build_offsets(builder, sparse),
      build_picked(builder, sparse.indices,
                   build_shifted(builder, build_dim(builder, sparse.shape, 0), -1), 1));
  Value rows = node_output(build_node(builder, OP_Unique, VALUES(starts), NO_ATTRS), 1);
  Value most = build_unary(builder, OP_StopGradient,
                           build_binary(builder, OP_SegmentMax, sparse.values, rows));
  Value weights = build_unary(
      builder, OP_Exp, build_subtract(builder, sparse.values, build_rows(builder, most, rows)));
  Value totals = build_binary(builder, OP_SegmentSum, weights, rows);
  outputs[0] = build_divide(builder, weights, build_rows(builder, totals, rows));
}

/* If the parts cannot be equal, the first ones are longer by one. */
void expand_sparse_split(Builder *builder, const Node *node, Value *outputs) {
  int count = node->output_count / 3;
  Sparse whole = sparse_input(builder, node, 1);
  Value mask =
      build_axis_mask(builder, whole.shape, build_cast(builder, node->inputs[0], DTYPE_INT32));
  Value length = build_multiply(builder, whole.shape, mask);
  Value across = build_subtract(builder, whole.shape, length);
  Value start = build_zeros_like(builder, length);
  for (int part = 0; part < count; part++) {
    Value size = build_with_number(builder, OP_FloorDiv,
                                   build_shifted(builder, length, count - 1 - part), count);
    Node *slice = build_node(
        builder, OP_SparseSlice,
        VALUES(whole.indices, whole.values, whole.shape, start, build_add(builder, across, size)),
        NO_ATTRS);
    for (int i = 0; i < 3; i++) {
      outputs[i * count + part] = node_output(slice, i);
    }
    start = build_add(builder, start, size);
  }
}

void expand_ragged_fill_empty_rows(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs;
  Value indices = build_expand_dims(builder, in[0], 1);
  Node *filled =
      build_node(builder, OP_SparseFillEmptyRows,
                 VALUES(indices, in[1], build_flattened(builder, in[2]), in[3]), NO_ATTRS);
  for (int i = 0; i < node->output_count; i++) {
    outputs[i] = node_output(filled, i);
  }
  outputs[0] = build_flattened(builder, outputs[0]);
}

/* Only the rows of the dense gradient that were read, and their indices in rising order. */
void expand_sparse_segment_rows(Builder *builder, const Node *node, Value *outputs) {
  const Value *in = node->inputs;
  build_range_check(builder, in[1], in[3], "an index is not in [0, dense_output_dim0)");
  Value keys = build_unary(builder, OP_Neg, build_unary(builder, OP_Unique, in[1]));
  Value count = build_dim(builder, keys, 0);
  outputs[1] = build_unary(builder, OP_Neg, build_binary(builder, OP_TopKV2, keys, count));
  Value sorted = build_expand_dims(builder, outputs[1], 0);
  Value rows = build_binary(builder, OP_LowerBound, sorted, build_expand_dims(builder, in[1], 0));
  Op op = node->op == OP_SparseSegmentSumGradV2    ? OP_SparseSegmentSumGrad
          : node->op == OP_SparseSegmentMeanGradV2 ? OP_SparseSegmentMeanGrad
                                                   : OP_SparseSegmentSqrtNGrad;
  outputs[0] =
      build(builder, op, VALUES(in[0], build_flattened(builder, rows), in[2], count), NO_ATTRS);
}

void expand_fill_empty_rows_gradient(Builder *builder, const Node *node, Value *outputs) {
  Value places = build_expand_dims(builder, node->inputs[0], 1);
  Value gradient = node->inputs[1];
  outputs[0] = build_rows(builder, gradient, node->inputs[0]);
  Value zeros = build_zeros_like(builder, outputs[0]);
  Value filled = build(builder, OP_TensorScatterUpdate, VALUES(gradient, places, zeros), NO_ATTRS);
  outputs[1] = build_reduce(builder, OP_Sum, filled, build_int32(builder, 0), false);
}
