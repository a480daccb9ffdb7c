/* Shape rules of factorisations and solvers, all of which take batches of matrices. */
#include "functions/ops/families/math/matrices.h"
#include "functions/ops/rules.h"
#include "functions/ops/sizes.h"

/* The number of rows and of columns in the matrices of input 0. */
static Status square_size(const Inference *inference, int64_t *out_size) {
  TRY(input_require_rank_at_least(inference, 0, 2));
  const Shape *shape = input_shape(inference, 0);
  int64_t rows = shape_dim(shape, -2);
  int64_t columns = shape_dim(shape, -1);
  *out_size = rows == UNKNOWN ? columns : rows;
  if (columns != UNKNOWN && columns != *out_size) {
    return status_invalid("the matrices must be square, but have shape %s", shape_text(shape).text);
  }
  return STATUS_OK;
}

Status infer_square_matrices(Inference *inference) {
  int64_t size;
  TRY(square_size(inference, &size));
  Shape *output = &inference->outputs[0].shape;
  *output = matrices_batch(input_shape(inference, 0));
  TRY(shape_append(output, size));
  return shape_append(output, size);
}

Status infer_determinant(Inference *inference) {
  int64_t size;
  TRY(square_size(inference, &size));
  for (int i = 0; i < inference->node->output_count; i++) {
    inference->outputs[i].shape = matrices_batch(input_shape(inference, 0));
  }
  return STATUS_OK;
}

Status infer_solve(Inference *inference) {
  int64_t size;
  TRY(square_size(inference, &size));
  TRY(input_require_rank_at_least(inference, 1, 2));
  const Shape *matrix = input_shape(inference, 0);
  const Shape *right = input_shape(inference, 1);
  int64_t rows = shape_dim(right, -2);
  if (rows != size && rows != UNKNOWN && size != UNKNOWN) {
    return status_invalid(
        "the matrix, of shape %s, and the right-hand side, of shape %s, must have "
        "the same number of rows",
        shape_text(matrix).text, shape_text(right).text);
  }
  Shape matrix_batch = matrices_batch(matrix);
  Shape right_batch = matrices_batch(right);
  Shape output;
  Status status = inference->node->op == OP_MatrixTriangularSolve
                      ? shape_broadcast(&matrix_batch, &right_batch, &output)
                      : shape_merge(&matrix_batch, &right_batch, &output);
  TRY(status_prefix(status, "the batches of matrices"));
  TRY(shape_append(&output, size == UNKNOWN ? rows : size));
  TRY(shape_append(&output, shape_dim(right, -1)));
  inference->outputs[0].shape = output;
  return STATUS_OK;
}

/* Gives an output the batch axes of input 0, and then those of `each`. */
static Status set_batched(Inference *inference, int output, const Shape *each) {
  inference->outputs[output].shape = matrices_batch(input_shape(inference, 0));
  return shape_extend(&inference->outputs[output].shape, each, 0, each->rank);
}

typedef struct {
  int64_t rows;
  int64_t columns;
  int64_t least;
  bool is_full;
} Extent;

static Status read_extent(const Inference *inference, Extent *out_extent) {
  TRY(input_require_rank_at_least(inference, 0, 2));
  int64_t rows = shape_dim(input_shape(inference, 0), -2);
  int64_t columns = shape_dim(input_shape(inference, 0), -1);
  *out_extent = (Extent){rows, columns, rows < columns ? rows : columns, /* UNKNOWN is least. */
                         attrs_bool(inference->node->attrs, "full_matrices")};
  return STATUS_OK;
}

Status infer_qr(Inference *inference) {
  Extent extent;
  TRY(read_extent(inference, &extent));
  int64_t inner = extent.is_full ? extent.rows : extent.least;
  TRY(set_batched(inference, 0, &SHAPE(extent.rows, inner)));
  return set_batched(inference, 1, &SHAPE(inner, extent.columns));
}

/* Vectors that are not asked for are empty. */
Status infer_singular_values(Inference *inference) {
  Extent extent;
  TRY(read_extent(inference, &extent));
  for (int output = 1; output <= 2; output++) {
    int64_t size = output == 1 ? extent.rows : extent.columns;
    inference->outputs[output].shape = SHAPE(0);
    if (attrs_bool(inference->node->attrs, "compute_uv")) {
      TRY(set_batched(inference, output, &SHAPE(size, extent.is_full ? size : extent.least)));
    }
  }
  return set_batched(inference, 0, &SHAPE(extent.least));
}

Status infer_eigenvalues(Inference *inference) {
  int64_t size;
  TRY(square_size(inference, &size));
  inference->outputs[1].shape = SHAPE(0);
  if (attrs_bool(inference->node->attrs, "compute_v")) {
    TRY(set_batched(inference, 1, &SHAPE(size, size)));
  }
  return set_batched(inference, 0, &SHAPE(size));
}
