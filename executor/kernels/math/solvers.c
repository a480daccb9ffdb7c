/* The LU decomposition, tridiagonal systems and least squares, by LAPACK. */
#include <float.h>
#include <math.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/lapack.h"
#include "functions/support/arithmetic.h"

static double size_of(const KernelCall *call, int input, int axis) {
  return (double)shape_dim(&call->inputs[input]->shape, axis);
}

/* LAPACK gives the swaps of rows one after another, and the op their outcome. */
static bool find_lu(const KernelCall *call, Room *room, int64_t index) {
  Matrix a = room_load(room, call->inputs[0], index, 0);
  int *swaps;
  bool is_invertible = matrix_factor(room, a, &swaps);
  matrix_store(call->outputs[0], index, a, false);
  Tensor *order = call->outputs[1];
  int64_t first = index * a.rows;
  for (int row = 0; row < a.rows; row++) {
    tensor_set_index(order, first + row, row);
  }
  for (int row = 0; row < a.rows; row++) {
    int64_t kept = tensor_index(order, first + row);
    tensor_set_index(order, first + row, tensor_index(order, first + swaps[row]));
    tensor_set_index(order, first + swaps[row], kept);
  }
  return is_invertible;
}

static Status run_lu(KernelCall *call) {
  return lapack_each_invertible(call, find_lu, size_of(call, 0, -1) * (size_of(call, 0, -1) + 1));
}

/* It always pivots, which solves all that can be solved without. */
static bool solve_tridiagonal(const KernelCall *call, Room *room, int64_t index) {
  Matrix given = room_load(room, call->inputs[0], index, 0);
  Matrix right = room_load(room, call->inputs[1], index, 0);
  Matrix above = room_take(room, right.rows, 1);
  Matrix middle = room_take(room, right.rows, 1);
  Matrix below = room_take(room, right.rows, 1);
  for (int i = 0; i < right.rows; i++) {
    matrix_set(above, i, 0, matrix_get(given, 0, i));
    matrix_set(middle, i, 0, matrix_get(given, 1, i));
    matrix_set(below, i, 0, i + 1 < right.rows ? matrix_get(given, 2, i + 1) : 0);
  }
  int info = 0;
  LapackTridiagonal *solve = room->is_complex ? blas()->zgtsv : blas()->dgtsv;
  solve(&right.rows, &right.columns, below.data, middle.data, above.data, right.data, &right.rows,
        &info);
  matrix_store(call->outputs[0], index, right, false);
  return info == 0;
}

/* A singular matrix gives NaNs. */
static Status run_tridiagonal(KernelCall *call) {
  bool is_singular = false;
  TRY(lapack_each(call, solve_tridiagonal, size_of(call, 1, -2) * (6 + size_of(call, 1, -1)),
                  &is_singular));
  if (is_singular && attrs_bool(call->node->attrs, "perturb_singular")) {
    return status_error(CODE_UNIMPLEMENTED,
                        "the matrix is singular, and Whorl lacks perturb_singular");
  }
  return STATUS_OK;
}

/* Of all best solutions, the one of least norm. Singular values that the input's precision cannot
 * tell from zero count as zero. */
static bool solve_least_squares(const KernelCall *call, Room *room, int64_t index) {
  Matrix a = room_load(room, call->inputs[0], index, 0);
  Matrix right = room_load(room, call->inputs[1], index, a.columns);
  Matrix values = room_take_reals(room, (int)lesser(a.rows, a.columns));
  Matrix scratch = room_take(room, LAPACK_BLOCK * (a.rows + a.columns + right.columns), 1);
  if (!matrix_is_finite(a) || !matrix_is_finite(right)) {
    return false;
  }
  bool is_wide = dtype_of_parts(call->inputs[0]->dtype) == DTYPE_FLOAT64;
  double cutoff = (is_wide ? DBL_EPSILON : FLT_EPSILON) * values.rows;
  int rank = 0;
  int info = 0;
  if (room->is_complex) {
    blas()->zgelss(&a.rows, &a.columns, &right.columns, a.data, &a.rows, right.data, &right.rows,
                   values.data, &cutoff, &rank, scratch.data, &scratch.rows,
                   room_take_reals(room, scratch.rows).data, &info);
  } else {
    blas()->dgelss(&a.rows, &a.columns, &right.columns, a.data, &a.rows, right.data, &right.rows,
                   values.data, &cutoff, &rank, scratch.data, &scratch.rows, &info);
  }
  matrix_store(call->outputs[0], index, right, false);
  return info == 0;
}

static Status run_least_squares(KernelCall *call) {
  double rows = size_of(call, 0, -2);
  double columns = size_of(call, 0, -1);
  double sides = size_of(call, 1, -1);
  double size = rows * columns + fmax(rows, columns) * sides +
                (2 * LAPACK_BLOCK + 1) * (rows + columns + sides);
  return lapack_each(call, solve_least_squares, size, NULL);
}

const Kernel solver_kernels[] = {
    {OP_Lu, run_lu},
    {OP_TridiagonalSolve, run_tridiagonal},
    {OP_MatrixSolveLs, run_least_squares},
    {0},
};
