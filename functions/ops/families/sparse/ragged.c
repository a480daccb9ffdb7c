/* Shape rules and expansions for ragged tensors, whose rows start at the offsets in their splits.
 */
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

Status infer_ragged_to_tensor(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 1, 1));
  const Attr *kinds = attrs_find(inference->node->attrs, "row_partition_types");
  int partition_count = inference->node->input_count - 3;
  bool is_sized = kinds->count > 0 && bytes_equal_string(kinds->strings[0], "FIRST_DIM_SIZE");
  if (kinds->count != partition_count || partition_count == is_sized) {
    return status_invalid("%d row partition types do not describe %d partitions", kinds->count,
                          partition_count);
  }
  if (is_sized) {
    TRY(input_require_rank(inference, 3, 0));
  }
  for (int i = is_sized; i < partition_count; i++) {
    if (!bytes_equal_string(kinds->strings[i], "ROW_SPLITS") &&
        !(i > 0 && bytes_equal_string(kinds->strings[i], "VALUE_ROWIDS"))) {
      return status_invalid("row partition %d cannot be of type '%s'", i, kinds->strings[i].data);
    }
    TRY(input_require_rank(inference, 3 + i, 1));
  }
  Shape natural = SHAPE_SCALAR;
  for (int i = is_sized; i <= partition_count; i++) {
    TRY(shape_append(&natural, UNKNOWN));
  }
  const Shape *values = input_shape(inference, 1);
  TRY(shape_extend(&natural, values, 1, values->rank));
  Shape wanted;
  TRY(input_as_partial_shape(inference, 0, &wanted));
  return shape_merge(&natural, &wanted, &inference->outputs[0].shape);
}

Status infer_ragged_range(Inference *inference) {
  Shape rows = SHAPE(UNKNOWN);
  bool all_scalars = true;
  for (int i = 0; i < 3; i++) {
    const Shape *shape = input_shape(inference, i);
    if (shape->rank != 0) {
      all_scalars = false;
      TRY(status_prefix(shape_merge(&rows, shape, &rows), "starts, limits and deltas must agree"));
    }
  }
  inference->outputs[0].shape = SHAPE(UNKNOWN);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  return size_add(all_scalars ? 1 : rows.dims[0], 1, &inference->outputs[0].shape.dims[0]);
}

Status infer_ragged_to_variant(Inference *inference) {
  int depth = inference->node->input_count - 1;
  TRY(input_require_rank_at_least(inference, depth, 1));
  for (int level = 0; level < depth; level++) {
    TRY(input_require_rank(inference, level, 1));
    if (shape_dim(input_shape(inference, level), 0) == 0) {
      return status_invalid("splits cannot be empty");
    }
  }
  bool is_batch = attrs_bool(inference->node->attrs, "batched_input");
  int64_t count = shape_dim(input_shape(inference, 0), 0);
  inference->outputs[0].shape = is_batch ? SHAPE(count > 0 ? count - 1 : UNKNOWN) : SHAPE_SCALAR;
  return is_batch && depth == 0 ? status_invalid("a batch needs splits") : STATUS_OK;
}

Status infer_ragged_from_variant(Inference *inference) {
  int depth = inference->node->output_count - 1;
  int rank = input_shape(inference, 0)->rank;
  int64_t stated = attrs_int(inference->node->attrs, "input_ragged_rank");
  if (rank > depth || (rank != UNKNOWN && stated >= 0 && stated != depth - rank)) {
    return status_invalid("variants of rank %d do not make a ragged rank of %d", rank, depth);
  }
  for (int level = 0; level < depth; level++) {
    inference->outputs[level].shape = SHAPE(UNKNOWN);
  }
  return STATUS_OK;
}

Status infer_ragged_variant_gradient(Inference *inference) {
  TRY(input_as_shape(inference, 2, &inference->outputs[0].shape));
  return inference->outputs[0].shape.rank == 0 ? status_invalid("the values cannot be a scalar")
                                               : STATUS_OK;
}

static Node *build_ranges(Builder *builder, Value starts, Value limits, DType splits_dtype) {
  return build_node(builder, OP_RaggedRange,
                    VALUES(starts, limits, build_scalar_like(builder, starts, 1)),
                    ATTRS(attr_type("Tsplits", splits_dtype)));
}

/* The axes of the indices, but for the first, become ragged ones whose rows are all as long. */
void expand_ragged_gather(Builder *builder, const Node *node, Value *outputs) {
  int depth = node->input_count - 2;
  int even_count = node->output_count - 1 - depth;
  if (even_count < 0 || even_count >= MAX_RANK) {
    refuse_expansion(builder, node, status_invalid("the two ragged ranks do not agree"));
    return;
  }
  DType dtype = attrs_type(node->attrs, "Tsplits");
  Value indices = node->inputs[depth + 1];
  Shape expected = shape_of_rank(even_count + 1);
  indices = build_checked_shape(builder, indices, &expected);
  Value row_count = build_int32(builder, 1);
  for (int axis = 0; axis < even_count; axis++) {
    row_count = build_multiply(builder, row_count, build_dim(builder, indices, axis));
    Value rows = build_iota(builder, build_shifted(builder, row_count, 1));
    Value splits = build_multiply(builder, rows, build_dim(builder, indices, axis + 1));
    outputs[axis] = build_cast(builder, splits, dtype);
  }
  Value picked = build_flattened(builder, indices);
  for (int level = 0; level < depth; level++) {
    Value starts = build_rows(builder, node->inputs[level], picked);
    Value limits = build_rows(builder, node->inputs[level], build_shifted(builder, picked, 1));
    Node *ranges = build_ranges(builder, starts, limits, dtype);
    outputs[even_count + level] = node_output(ranges, 0);
    picked = node_output(ranges, 1);
  }
  outputs[even_count + depth] = build_rows(builder, node->inputs[depth], picked);
}

/* The row that holds each of the `items`. Both are int64 vectors. */
static Value build_rows_of(Builder *builder, Value splits, Value items) {
  Value limits = build_expand_dims(builder, build_subvector(builder, splits, 1, INT32_MAX), 0);
  Value rows = build(builder, OP_UpperBound, VALUES(limits, build_expand_dims(builder, items, 0)),
                     ATTRS(attr_type("out_type", DTYPE_INT64)));
  return build_flattened(builder, rows);
}

/* Goes from the values outwards, and puts a column before the indices at each level. */
void expand_ragged_to_sparse(Builder *builder, const Node *node, Value *outputs) {
  int depth = node->input_count - 1;
  Value values = node->inputs[depth];
  Value sizes = build_cast(builder, build_shape(builder, values), DTYPE_INT64);
  Value count = build_cast(builder, build_unary(builder, OP_Size, values), DTYPE_INT64);
  Value places = build_binary(builder, OP_UnravelIndex, build_iota(builder, count), sizes);
  Value items = build_element(builder, places, 0);
  places = build_subvector(builder, places, 1, INT32_MAX);
  Value row_count = build_subvector(builder, sizes, 0, 1);
  sizes = build_subvector(builder, sizes, 1, INT32_MAX);
  for (int level = depth - 1; level >= 0; level--) {
    Value splits = build_cast(builder, node->inputs[level], DTYPE_INT64);
    Value rows = build_rows_of(builder, splits, items);
    Value within = build_subtract(builder, items, build_rows(builder, splits, rows));
    places = build_concat(builder, VALUES(build_expand_dims(builder, within, 0), places), 0);
    Value lengths = build_subtract(builder, build_subvector(builder, splits, 1, INT32_MAX),
                                   build_subvector(builder, splits, 0, -1));
    Value longest = build_reduce(builder, OP_Max, lengths, build_int32(builder, 0), true);
    longest = build_with_number(builder, OP_Maximum, longest, 0);
    sizes = build_concat(builder, VALUES(longest, sizes), 0);
    row_count = build_cast(builder, build_shape(builder, lengths), DTYPE_INT64);
    items = rows;
  }
  places = build_concat(builder, VALUES(build_expand_dims(builder, items, 0), places), 0);
  outputs[0] = build_binary(builder, OP_Transpose, places, INT32_VECTOR(builder, 1, 0));
  outputs[1] = build_flattened(builder, values);
  outputs[2] = build_concat(builder, VALUES(row_count, sizes), 0);
}

/* Counts the values of input 1 in each of their `rows`, with the bins of all rows end to end.
 * `outer` is the shape of the rows, which is empty if there is only one. */
static Value build_row_counts(Builder *builder, const Node *node, Value rows, Value outer) {
  Value values = build_cast(builder, node->inputs[1], DTYPE_INT64);
  Value size = build_cast(builder, node->inputs[node->input_count - 2], DTYPE_INT64);
  Value shape = build_concat(builder, VALUES(outer, build_pack(builder, VALUES(size))), 0);
  Value total = build_reduce(builder, OP_Prod, shape, build_int32(builder, 0), false);
  Value bins = build_add(builder, build_multiply(builder, rows, size), values);
  /* A value past the bins is dropped, and a negative one refused. */
  bins = build_select(builder, build_binary(builder, OP_Less, values, size), bins, total);
  bins = build_select(builder, build_with_number(builder, OP_Less, values, 0), values, bins);
  Value weights = node->inputs[node->input_count - 1];
  Attr is_binary = attr_bool("binary_output", attrs_bool(node->attrs, "binary_output"));
  Value counts = build(builder, OP_DenseBincount, VALUES(bins, total, weights), ATTRS(is_binary));
  return build_reshape(builder, counts, shape);
}

void expand_ragged_bincount(Builder *builder, const Node *node, Value *outputs) {
  Value splits = node->inputs[0];
  Value count = build_cast(builder, build_dim(builder, node->inputs[1], 0), DTYPE_INT64);
  Value rows = build_rows_of(builder, splits, build_iota(builder, count));
  Value outer = build_cast(builder, build_shape(builder, splits), DTYPE_INT64);
  outputs[0] = build_row_counts(builder, node, rows, build_shifted(builder, outer, -1));
}

void expand_sparse_bincount(Builder *builder, const Node *node, Value *outputs) {
  build_range_check(builder, node->inputs[0], node->inputs[2], "an index lies outside dense_shape");
  Value outer = build_subvector(builder, node->inputs[2], 0, -1);
  outer = build_subvector(builder, outer, 0, 1);
  Value has_rows = build_cast(builder, build_dim(builder, outer, 0), DTYPE_INT64);
  Value rows = build_multiply(builder, build_column(builder, node->inputs[0], 0), has_rows);
  outputs[0] = build_row_counts(builder, node, rows, outer);
}
