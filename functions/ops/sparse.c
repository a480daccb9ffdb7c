/* Shape rules of the ops on sparse and ragged tensors.
 * A sparse tensor is indices [entries, rank], values [entries] and a dense shape [rank]. */
#include <inttypes.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

/* Fails unless an input can have this shape. */
static Status require_shape(const Inference *inference, int input, const char *what,
                            const Shape *expected) {
  const Shape *shape = input_shape(inference, input);
  if (!shape_compatible(shape, expected)) {
    return status_invalid("%s must have shape %s to match the indices, but the shape is %s", what,
                          shape_text(expected).text, shape_text(shape).text);
  }
  return STATUS_OK;
}

Status infer_sparse_to_dense(Inference *inference) {
  TRY(input_require_rank(inference, 3, 0));
  TRY(input_as_shape(inference, 1, &inference->outputs[0].shape));
  const Shape *indices = input_shape(inference, 0);
  if (indices->rank == UNKNOWN) {
    return STATUS_OK;
  }
  if (indices->rank > 2) {
    TRY(input_require_rank(inference, 0, 2));
  }
  TRY(require_shape(inference, 1, "output_shape",
                    &SHAPE(indices->rank == 2 ? indices->dims[1] : 1)));
  if (input_shape(inference, 2)->rank == 0) {
    return STATUS_OK;
  }
  return require_shape(inference, 2, "the values",
                       &SHAPE(indices->rank == 0 ? 1 : indices->dims[0]));
}

Status infer_sparse_reshape(Inference *inference) {
  Shape indices;
  TRY(input_shape_of_rank(inference, 0, 2, &indices));
  TRY(require_shape(inference, 1, "input_shape", &SHAPE(indices.dims[1])));
  TRY(input_shape_of_rank(inference, 2, 1, &inference->outputs[1].shape));
  inference->outputs[0].shape = SHAPE(indices.dims[0], inference->outputs[1].shape.dims[0]);
  return STATUS_OK;
}

Status infer_sparse_fill_empty_rows(Inference *inference) {
  Shape indices;
  TRY(input_shape_of_rank(inference, 0, 2, &indices));
  TRY(require_shape(inference, 1, "the values", &SHAPE(indices.dims[0])));
  TRY(require_shape(inference, 2, "dense_shape", &SHAPE(indices.dims[1])));
  TRY(input_require_rank(inference, 3, 0));
  Shape dense;
  TRY(input_as_shape(inference, 2, &dense));
  if (dense.rank == 0) {
    return status_invalid("a sparse scalar has no rows");
  }
  inference->outputs[0].shape = SHAPE(UNKNOWN, indices.dims[1]);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  inference->outputs[2].shape = SHAPE(shape_dim(&dense, 0));
  inference->outputs[3].shape = SHAPE(indices.dims[0]);
  return STATUS_OK;
}

/* Each entry scales one row of the dense matrix, and adds it to one row of the product. */
void expand_sparse_dense_matmul(Builder *builder, const Node *node, Value *outputs) {
  bool adjoint_a = attrs_bool(node->attrs, "adjoint_a");
  Value values = node->inputs[1];
  Value dense = node->inputs[3];
  if (attrs_bool(node->attrs, "adjoint_b")) {
    dense = build_binary(builder, OP_ConjugateTranspose, dense, INT32_VECTOR(builder, 1, 0));
  }
  if (adjoint_a && dtype_is_complex(value_dtype(values))) {
    values = build_unary(builder, OP_Conj, values);
  }
  Value indices = build_cast(builder, node->inputs[0], DTYPE_INT64);
  Node *columns = build_node(builder, OP_Unpack, VALUES(indices),
                             ATTRS(attr_int("num", 2), attr_int("axis", 1)));
  Value height = build_element(builder, node->inputs[2], adjoint_a);
  Value depth = build_element(builder, node->inputs[2], !adjoint_a);
  Value width = build_cast(builder, build_dim(builder, dense, 1), DTYPE_INT64);
  /* This changes nothing, but fails unless the two matrices fit. */
  dense = build_reshape(builder, dense, build_pack(builder, VALUES(depth, width)));
  Value axis = build_int32(builder, 0);
  Value rows =
      build(builder, OP_GatherV2, VALUES(dense, node_output(columns, !adjoint_a), axis), NO_ATTRS);
  Value terms = build_multiply(builder, build_expand_dims(builder, values, 1), rows);
  Value targets = build_expand_dims(builder, node_output(columns, adjoint_a), 1);
  Value shape = build_pack(builder, VALUES(height, width));
  outputs[0] = build(builder, OP_ScatterNd, VALUES(targets, terms, shape), NO_ATTRS);
}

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
