/* Runs LAPACK on each matrix of a batch. A matrix is copied into double precision, real or complex,
 * and into LAPACK's order, column by column. */
#ifndef WHORL_EXECUTOR_KERNELS_MATH_LAPACK_H
#define WHORL_EXECUTOR_KERNELS_MATH_LAPACK_H

#include <complex.h>

#include "executor/blas.h"
#include "executor/kernel.h"

typedef struct {
  double *data;
  int rows;
  int columns;
  bool is_complex;
} Matrix;

static inline double *matrix_element(Matrix matrix, int row, int column) {
  return matrix.data + ((int64_t)column * matrix.rows + row) * (1 + matrix.is_complex);
}

static inline double complex matrix_get(Matrix matrix, int row, int column) {
  const double *element = matrix_element(matrix, row, column);
  return matrix.is_complex ? *(const double complex *)element : *element;
}

static inline void matrix_set(Matrix matrix, int row, int column, double complex value) {
  double *element = matrix_element(matrix, row, column);
  element[0] = creal(value);
  if (matrix.is_complex) {
    element[1] = cimag(value);
  }
}

bool matrix_is_finite(Matrix matrix);

/* Sets all above the diagonal of a square matrix to zero. */
void matrix_clear_upper(Matrix matrix);

/* The memory for the work on one matrix. */
typedef struct {
  double *next;
  bool is_complex;
} Room;

/* A matrix whose elements are not set. */
Matrix room_take(Room *room, int rows, int columns);

/* The same, for a vector that is real whatever the room's kind. */
Matrix room_take_reals(Room *room, int count);

/* Factors a square matrix as P L U in place, and gives the row with which each is swapped in its
 * turn, which takes a column of the room. Returns whether the matrix is invertible. */
bool matrix_factor(Room *room, Matrix a, int **out_swaps);

/* Matrix `index` of a tensor, with rows of zeros added if it has fewer than `least_rows`. */
Matrix room_load(Room *room, const Tensor *source, int64_t index, int least_rows);

/* Its adjoint, which is quicker to load, since the elements keep their order. */
Matrix room_load_adjoint(Room *room, const Tensor *source, int64_t index);

/* Fills matrix `index` of a tensor from the top left corner of `matrix`, or of its adjoint. */
void matrix_store(Tensor *target, int64_t index, Matrix matrix, bool takes_adjoint);

/* The same for vector `index` of a tensor, from a column. */
void vector_store(Tensor *target, int64_t index, Matrix column);

/* The same for one element. */
void element_store(Tensor *tensor, int64_t index, double complex value);

/* Sets part `index` of each output, along the axes of the batch. Returns false if it cannot. */
typedef bool MatrixWork(const KernelCall *call, Room *room, int64_t index);

/* Makes the outputs, and fills them with `work`, which takes at most `room_size` elements, or with
 * NaNs where that fails. They stay zero if there is no work. `out_has_failed` may be NULL. */
MUST_CHECK Status lapack_each(KernelCall *call, MatrixWork *work, double room_size,
                              bool *out_has_failed);

/* The same, but it is an error if the work fails, which says that a matrix is singular. */
MUST_CHECK Status lapack_each_invertible(KernelCall *call, MatrixWork *work, double room_size);

/* The elements of scratch that each routine is given for each row and column. */
enum { LAPACK_BLOCK = 32 };

#endif
