/* Shape rules of factorisations and solvers, all of which take batches of square matrices. */
#include "functions/ops/matrices.h"
#include "functions/ops/rules.h"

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
