/* Inverses, determinants, square systems and the Cholesky decomposition, by LAPACK. */
#include <math.h>

#include "executor/kernels/math/lapack.h"
#include "functions/ops/families/math/matrices.h"

/* Input 0 takes any adjoint here, so that every routine is called in one plain way. */
static Matrix load_square(const KernelCall *call, Room *room, int64_t index) {
  return attrs_bool(call->node->attrs, "adjoint") ? room_load_adjoint(room, call->inputs[0], index)
                                                  : room_load(room, call->inputs[0], index, 0);
}

/* Overwrites `right` with the solution for one triangle of `a`. */
static void solve_triangle(Matrix a, Matrix right, CBLAS_UPLO triangle, CBLAS_DIAG diagonal) {
  if (a.is_complex) {
    blas()->ztrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, a.rows, right.columns,
                  (const double[]){1, 0}, a.data, a.rows, right.data, a.rows);
  } else {
    blas()->dtrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, a.rows, right.columns,
                  1, a.data, a.rows, right.data, a.rows);
  }
}

static void swap_rows(Matrix matrix, const int *swaps) {
  for (int row = 0; row < matrix.rows; row++) {
    for (int column = 0; swaps[row] != row && column < matrix.columns; column++) {
      double complex kept = matrix_get(matrix, row, column);
      matrix_set(matrix, row, column, matrix_get(matrix, swaps[row], column));
      matrix_set(matrix, swaps[row], column, kept);
    }
  }
}

static Matrix take_identity(Room *room, int size) {
  Matrix identity = room_take(room, size, size);
  for (int column = 0; column < size; column++) {
    for (int row = 0; row < size; row++) {
      matrix_set(identity, row, column, row == column);
    }
  }
  return identity;
}

/* With no right-hand side, the solution is the inverse. */
static bool solve_general(const KernelCall *call, Room *room, int64_t index) {
  Matrix a = load_square(call, room, index);
  int *swaps;
  if (!matrix_factor(room, a, &swaps)) {
    return false;
  }
  Matrix right = call->node->input_count > 1 ? room_load(room, call->inputs[1], index, 0)
                                             : take_identity(room, a.rows);
  swap_rows(right, swaps);
  solve_triangle(a, right, CblasLower, CblasUnit);
  solve_triangle(a, right, CblasUpper, CblasNonUnit);
  matrix_store(call->outputs[0], index, right, false);
  return true;
}

static bool solve_triangular(const KernelCall *call, Room *room, int64_t index) {
  Tensor *const *inputs = call->inputs;
  const Shape *result = &call->outputs[0]->shape;
  Matrix a = load_square(call, room, matrices_source(&inputs[0]->shape, result, index));
  Matrix right = room_load(room, inputs[1], matrices_source(&inputs[1]->shape, result, index), 0);
  Attrs attrs = call->node->attrs;
  bool is_lower = attrs_bool(attrs, "lower") != attrs_bool(attrs, "adjoint");
  solve_triangle(a, right, is_lower ? CblasLower : CblasUpper, CblasNonUnit);
  matrix_store(call->outputs[0], index, right, false);
  return true;
}

/* A matrix that is not positive definite gives NaNs, as in TensorFlow 2. */
static bool find_cholesky(const KernelCall *call, Room *room, int64_t index) {
  Matrix a = room_load(room, call->inputs[0], index, 0);
  int info;
  matrix_clear_upper(a);
  (a.is_complex ? blas()->zpotrf : blas()->dpotrf)("L", &a.rows, a.data, &a.rows, &info, 1);
  matrix_store(call->outputs[0], index, a, false);
  return info == 0;
}

/* The size is kept as a fraction and a power of two, so that no partial product overflows. */
static bool find_determinant(const KernelCall *call, Room *room, int64_t index) {
  Matrix a = room_load(room, call->inputs[0], index, 0);
  int *swaps;
  matrix_factor(room, a, &swaps);
  double complex sign = 1;
  double fraction = 1;
  long exponent = 0;
  for (int i = 0; i < a.rows; i++) {
    double complex pivot = matrix_get(a, i, i);
    double size = cabs(pivot);
    double complex phase =
        isinf(size) && cimag(pivot) == 0 ? copysign(1, creal(pivot)) : pivot / size;
    sign *= (swaps[i] == i ? 1 : -1) * (size == 0 ? 0 : phase);
    int gained;
    fraction = frexp(fraction * size, &gained);
    exponent += gained;
  }
  if (call->node->op == OP_MatrixDeterminant) {
    element_store(call->outputs[0], index, sign * scalbln(fraction, exponent));
  } else {
    element_store(call->outputs[0], index, sign);
    element_store(call->outputs[1], index, log(fraction) + (double)exponent * M_LN2);
  }
  return true;
}

/* For a square matrix, its swaps, and as many more columns as the last input has. */
static double room_size(const KernelCall *call) {
  double size = (double)shape_dim(&call->inputs[0]->shape, -1);
  return size *
         (size + 1 + (double)shape_dim(&call->inputs[call->node->input_count - 1]->shape, -1));
}

static Status run_cholesky(KernelCall *call) {
  return lapack_each(call, find_cholesky, room_size(call), NULL);
}

/* The determinant of an empty matrix is 1. */
static Status run_determinant(KernelCall *call) {
  TRY(lapack_each(call, find_determinant, room_size(call), NULL));
  for (int64_t i = 0; call->inputs[0]->count == 0 && i < call->outputs[0]->count; i++) {
    element_store(call->outputs[0], i, 1);
  }
  return STATUS_OK;
}

static Status run_solve(KernelCall *call) {
  return lapack_each_invertible(call, solve_general, room_size(call));
}

static Status run_triangular_solve(KernelCall *call) {
  return lapack_each(call, solve_triangular, room_size(call), NULL);
}

const Kernel linear_algebra_kernels[] = {
    {OP_Cholesky, run_cholesky, NULL, KERNEL_WIDENS_HALVES},
    {OP_MatrixDeterminant, run_determinant, NULL, KERNEL_WIDENS_HALVES},
    {OP_LogMatrixDeterminant, run_determinant, NULL, KERNEL_WIDENS_HALVES},
    {OP_MatrixInverse, run_solve, NULL, KERNEL_WIDENS_HALVES},
    {OP_MatrixSolve, run_solve, NULL, KERNEL_WIDENS_HALVES},
    {OP_MatrixTriangularSolve, run_triangular_solve, NULL, KERNEL_WIDENS_HALVES},
    {0},
};
