/* Shape rules of the ops on sparse tensors.
 * A sparse tensor is indices [entries, rank], values [entries] and a dense shape [rank]. */
#include <inttypes.h>

#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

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
  TRY(input_require_shape(inference, 1, &SHAPE(indices->rank == 2 ? indices->dims[1] : 1)));
  if (input_shape(inference, 2)->rank == 0) {
    return STATUS_OK;
  }
  return input_require_shape(inference, 2, &SHAPE(indices->rank == 0 ? 1 : indices->dims[0]));
}

Status infer_sparse_reshape(Inference *inference) {
  Shape indices;
  TRY(input_shape_of_rank(inference, 0, 2, &indices));
  TRY(input_require_shape(inference, 1, &SHAPE(indices.dims[1])));
  TRY(input_shape_of_rank(inference, 2, 1, &inference->outputs[1].shape));
  inference->outputs[0].shape = SHAPE(indices.dims[0], inference->outputs[1].shape.dims[0]);
  return STATUS_OK;
}

Status infer_sparse_fill_empty_rows(Inference *inference) {
  Shape indices;
  TRY(input_shape_of_rank(inference, 0, 2, &indices));
  TRY(input_require_shape(inference, 1, &SHAPE(indices.dims[0])));
  TRY(input_require_shape(inference, 2, &SHAPE(indices.dims[1])));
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

static Status require_variants(DType dtype) {
  if (dtype != DTYPE_VARIANT) {
    return status_error(CODE_UNIMPLEMENTED, "a sparse tensor can be put in variants, but not in %s",
                        dtype_name(dtype));
  }
  return STATUS_OK;
}

Status infer_serialize_sparse(Inference *inference) {
  TRY(require_variants(inference->outputs[0].dtype));
  Shape indices;
  TRY(input_shape_of_rank(inference, 0, 2, &indices));
  TRY(input_require_shape(inference, 1, &SHAPE(indices.dims[0])));
  TRY(input_require_shape(inference, 2, &SHAPE(indices.dims[1])));
  bool is_batch = inference->node->op == OP_SerializeManySparse;
  inference->outputs[0].shape = is_batch ? SHAPE(UNKNOWN, 3) : SHAPE(3);
  return is_batch && indices.dims[1] == 0 ? status_invalid("a sparse scalar has no rows")
                                          : STATUS_OK;
}

Status infer_deserialize_sparse(Inference *inference) {
  TRY(require_variants(attrs_type(inference->node->attrs, "Tserialized")));
  TRY(input_require_rank_at_least(inference, 0, 1));
  int64_t part_count = shape_dim(input_shape(inference, 0), -1);
  if (part_count != UNKNOWN && part_count != 3) {
    return status_invalid("a sparse tensor has 3 parts, not %" PRId64, part_count);
  }
  inference->outputs[0].shape = SHAPE(UNKNOWN, UNKNOWN);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  inference->outputs[2].shape = SHAPE(UNKNOWN);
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

Status infer_sparse_cross(Inference *inference) {
  int sparse_count = (int)attrs_int(inference->node->attrs, "N");
  DType wanted = attrs_bool(inference->node->attrs, "hashed_output") ? DTYPE_INT64 : DTYPE_STRING;
  if (attrs_find(inference->node->attrs, "sparse_types")->count != sparse_count ||
      inference->node->input_count == 0 || inference->outputs[1].dtype != wanted) {
    return status_invalid("the numbers and types of the columns do not agree");
  }
  for (int column = 0; column < sparse_count; column++) {
    int64_t count = shape_dim(input_shape(inference, sparse_count + column), 0);
    TRY(input_require_rank(inference, sparse_count + column, 1));
    TRY(input_require_shape(inference, column, &SHAPE(count, 2)));
    TRY(input_require_shape(inference, 2 * sparse_count + column, &SHAPE(2)));
  }
  for (int input = 3 * sparse_count; input < inference->node->input_count; input++) {
    TRY(input_require_rank(inference, input, 2));
  }
  inference->outputs[0].shape = SHAPE(UNKNOWN, 2);
  inference->outputs[1].shape = SHAPE(UNKNOWN);
  inference->outputs[2].shape = SHAPE(2);
  return STATUS_OK;
}

Status infer_edit_distance(Inference *inference) {
  int64_t rank = UNKNOWN;
  for (int first = 0; first < 6; first += 3) {
    Shape indices;
    TRY(input_shape_of_rank(inference, first, 2, &indices));
    rank = size_either(rank, indices.dims[1]);
    TRY(input_require_shape(inference, first, &SHAPE(UNKNOWN, rank)));
    TRY(input_require_shape(inference, first + 1, &SHAPE(indices.dims[0])));
    TRY(input_require_shape(inference, first + 2, &SHAPE(rank)));
  }
  Shape hypothesis;
  Shape truth;
  TRY(input_as_shape(inference, 2, &hypothesis));
  TRY(input_as_shape(inference, 5, &truth));
  if (!shape_is_known(&hypothesis) || !shape_is_known(&truth)) {
    return STATUS_OK;
  }
  if (truth.rank < 2 || truth.rank != hypothesis.rank) {
    return status_invalid("the sequences must have one rank, of at least 2");
  }
  Shape *distances = &inference->outputs[0].shape;
  distances->rank = truth.rank - 1;
  for (int axis = 0; axis < distances->rank; axis++) {
    bool is_wider = hypothesis.dims[axis] > truth.dims[axis];
    distances->dims[axis] = is_wider ? hypothesis.dims[axis] : truth.dims[axis];
  }
  return STATUS_OK;
}
