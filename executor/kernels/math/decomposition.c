/* The QR, singular value and eigenvalue decompositions, by LAPACK. A matrix that is not finite, on
 * which LAPACK would print or never end, gives NaNs. */
#include <math.h>

#include "executor/kernels/math/lapack.h"
#include "functions/support/arithmetic.h"

enum { INTEGERS_PER_VALUE = 8 }; /* Of scratch. */

typedef struct {
  int rows;
  int columns;
  int least; /* Of those two. */
  int left_columns;
  int right_rows;
  int scratch;
} Sizes;

/* Enough for the methods that divide and conquer. The complex ones need as much room again, which
 * holds twice as many reals. */
static double scratch_size(const Node *node, double rows, double columns) {
  double least = fmin(rows, columns);
  double for_vectors = attrs_bool(node->attrs, "compute_uv")  ? 3 * least * least + rows * columns
                       : attrs_bool(node->attrs, "compute_v") ? 2 * least * least
                                                              : 0;
  return LAPACK_BLOCK * (rows + columns) + for_vectors;
}

static Sizes sizes_of(const KernelCall *call) {
  int64_t rows = shape_dim(&call->inputs[0]->shape, -2);
  int64_t columns = shape_dim(&call->inputs[0]->shape, -1);
  int64_t least = lesser(rows, columns);
  bool is_full = attrs_bool(call->node->attrs, "full_matrices");
  return (Sizes){rows,
                 columns,
                 least,
                 is_full ? rows : least,
                 is_full ? columns : least,
                 (int)scratch_size(call->node, (double)rows, (double)columns)};
}

static bool find_qr(const KernelCall *call, Room *room, int64_t index) {
  Sizes sizes = sizes_of(call);
  Matrix r = room_load(room, call->inputs[0], index, 0);
  Matrix q = room_take(room, sizes.rows, sizes.left_columns);
  Matrix scales = room_take(room, sizes.least, 1);
  Matrix scratch = room_take(room, sizes.scratch, 1);
  if (!matrix_is_finite(r)) {
    return false;
  }
  int info = 0;
  LapackReflect *reflect = room->is_complex ? blas()->zgeqrf : blas()->dgeqrf;
  reflect(&r.rows, &r.columns, r.data, &r.rows, scales.data, scratch.data, &scratch.rows, &info);
  for (int column = 0; column < sizes.least; column++) {
    for (int row = column + 1; row < sizes.rows; row++) {
      matrix_set(q, row, column, matrix_get(r, row, column));
      matrix_set(r, row, column, 0);
    }
  }
  LapackUnfold *unfold = room->is_complex ? blas()->zungqr : blas()->dorgqr;
  unfold(&q.rows, &q.columns, &sizes.least, q.data, &q.rows, scales.data, scratch.data,
         &scratch.rows, &info);
  matrix_store(call->outputs[0], index, q, false);
  matrix_store(call->outputs[1], index, r, false);
  return true;
}

static bool find_singular_values(const KernelCall *call, Room *room, int64_t index) {
  Sizes sizes = sizes_of(call);
  Matrix a = room_load(room, call->inputs[0], index, 0);
  Matrix left = room_take(room, sizes.rows, sizes.left_columns);
  Matrix right = room_take(room, sizes.right_rows, sizes.columns);
  Matrix values = room_take_reals(room, sizes.least);
  Matrix scratch = room_take(room, sizes.scratch, 1);
  if (!matrix_is_finite(a)) {
    return false;
  }
  bool wants_vectors = attrs_bool(call->node->attrs, "compute_uv");
  const char *job = !wants_vectors                                   ? "N"
                    : attrs_bool(call->node->attrs, "full_matrices") ? "A"
                                                                     : "S";
  int info = 0;
  int *integers = (int *)room_take_reals(room, INTEGERS_PER_VALUE * sizes.least).data;
  if (room->is_complex) {
    blas()->zgesdd(job, &a.rows, &a.columns, a.data, &a.rows, values.data, left.data, &left.rows,
                   right.data, &right.rows, scratch.data, &scratch.rows,
                   room_take_reals(room, sizes.scratch).data, integers, &info, 1);
  } else {
    blas()->dgesdd(job, &a.rows, &a.columns, a.data, &a.rows, values.data, left.data, &left.rows,
                   right.data, &right.rows, scratch.data, &scratch.rows, integers, &info, 1);
  }
  vector_store(call->outputs[0], index, values);
  if (wants_vectors) {
    matrix_store(call->outputs[1], index, left, false);
    matrix_store(call->outputs[2], index, right, true);
  }
  return info == 0;
}

static bool find_eigenvalues(const KernelCall *call, Room *room, int64_t index) {
  Sizes sizes = sizes_of(call);
  Matrix a = room_load(room, call->inputs[0], index, 0);
  Matrix values = room_take_reals(room, sizes.least);
  Matrix scratch = room_take(room, sizes.scratch, 1);
  matrix_clear_upper(a); /* Only the lower triangle counts. */
  if (!matrix_is_finite(a)) {
    return false;
  }
  bool wants_vectors = attrs_bool(call->node->attrs, "compute_v");
  const char *job = wants_vectors ? "V" : "N";
  int info = 0;
  Matrix integers = room_take_reals(room, INTEGERS_PER_VALUE * sizes.least);
  if (room->is_complex) {
    blas()->zheevd(job, "L", &a.rows, a.data, &a.rows, values.data, scratch.data, &scratch.rows,
                   room_take_reals(room, sizes.scratch).data, &scratch.rows, (int *)integers.data,
                   &integers.rows, &info, 1, 1);
  } else {
    blas()->dsyevd(job, "L", &a.rows, a.data, &a.rows, values.data, scratch.data, &scratch.rows,
                   (int *)integers.data, &integers.rows, &info, 1, 1);
  }
  vector_store(call->outputs[0], index, values);
  if (wants_vectors) {
    matrix_store(call->outputs[1], index, a, false);
  }
  return info == 0;
}

/* Of an empty matrix, only a full factor has elements, and any orthonormal one will do. */
static void set_identities(Tensor *factors) {
  int64_t size = factors->count > 0 ? shape_dim(&factors->shape, -1) : 1;
  for (int64_t row = 0; row < factors->count / size; row++) {
    element_store(factors, row * size + row % size, 1);
  }
}

static Status run_decomposition(KernelCall *call) {
  double rows = (double)shape_dim(&call->inputs[0]->shape, -2);
  double columns = (double)shape_dim(&call->inputs[0]->shape, -1);
  double factors = attrs_bool(call->node->attrs, "full_matrices") ? rows * rows + columns * columns
                                                                  : 2 * rows * columns;
  int kinds = dtype_is_complex(call->inputs[0]->dtype) ? 2 : 1;
  double scratch =
      kinds * scratch_size(call->node, rows, columns) + (INTEGERS_PER_VALUE + 1) * (rows + columns);
  Op op = call->node->op;
  TRY(lapack_each(call,
                  op == OP_Qr    ? find_qr
                  : op == OP_Svd ? find_singular_values
                                 : find_eigenvalues,
                  rows * columns + factors + scratch, NULL));
  for (int i = 0; call->inputs[0]->count == 0 && i < call->node->output_count; i++) {
    set_identities(call->outputs[i]);
  }
  return STATUS_OK;
}

const Kernel decomposition_kernels[] = {
    {OP_Qr, run_decomposition},
    {OP_Svd, run_decomposition},
    {OP_SelfAdjointEigV2, run_decomposition},
    {0},
};
