/* Factorisations and solvers, by the LAPACK routines that come with OpenBLAS.
 *
 * Each matrix is copied into double precision, real or complex, and into LAPACK's order, column by
 * column. The copy also takes any adjoint, so every routine is called in one plain way. */
#include <complex.h>
#include <math.h>

#include "executor/blas.h"
#include "executor/kernel.h"
#include "executor/threads/parallel.h"
#include "functions/ops/families/math/matrices.h"

/* One thread's room. */
typedef struct {
  bool is_complex;
  int size;
  int columns; /* Of the right-hand side. */
  double *matrix;
  double *right;
  int *pivots;
} Workspace;

typedef struct Job Job;

/* Computes result `index`. Returns false if the matrix is singular and that is an error. */
typedef bool Solver(const Job *job, const Workspace *work, int64_t index);

struct Job {
  const KernelCall *call;
  Solver *solver;
  Workspace layout; /* Without its pointers. */
  bool adjoint;
  Tensor *room; /* A row for each thread. */
  atomic_bool found_singular;
};

static double complex read_element(const Tensor *tensor, int64_t index) {
  switch (tensor->dtype) {
  case DTYPE_FLOAT32:
    return ((const float *)tensor->data)[index];
  case DTYPE_FLOAT64:
    return ((const double *)tensor->data)[index];
  case DTYPE_COMPLEX64:
    return ((const float complex *)tensor->data)[index];
  default:
    return ((const double complex *)tensor->data)[index];
  }
}

static void write_element(Tensor *tensor, int64_t index, double complex value) {
  switch (tensor->dtype) {
  case DTYPE_FLOAT32:
    ((float *)tensor->data)[index] = (float)creal(value);
    break;
  case DTYPE_FLOAT64:
    ((double *)tensor->data)[index] = creal(value);
    break;
  case DTYPE_COMPLEX64:
    ((float complex *)tensor->data)[index] = (float complex)value;
    break;
  default:
    ((double complex *)tensor->data)[index] = value;
  }
}

/* Element (row, column) of the workspace's matrix or right-hand side. */
static double complex get(const Workspace *work, const double *matrix, int row, int column) {
  int64_t index = (int64_t)column * work->size + row;
  return work->is_complex ? ((const double complex *)matrix)[index] : matrix[index];
}

static void set(const Workspace *work, double *matrix, int row, int column, double complex value) {
  int64_t index = (int64_t)column * work->size + row;
  if (work->is_complex) {
    ((double complex *)matrix)[index] = value;
  } else {
    matrix[index] = creal(value);
  }
}

static void load(const Workspace *work, double *matrix, const Tensor *source, int64_t index,
                 bool adjoint) {
  int columns = shape_dim(&source->shape, -1);
  int64_t next = index * work->size * columns;
  for (int row = 0; row < work->size; row++) {
    for (int column = 0; column < columns; column++) {
      double complex value = read_element(source, next++);
      if (adjoint) {
        set(work, matrix, column, row, conj(value));
      } else {
        set(work, matrix, row, column, value);
      }
    }
  }
}

static void store_solution(const Workspace *work, Tensor *target, int64_t index) {
  int64_t next = index * work->size * work->columns;
  for (int row = 0; row < work->size; row++) {
    for (int column = 0; column < work->columns; column++) {
      write_element(target, next++, get(work, work->right, row, column));
    }
  }
}

/* Overwrites the right-hand side with the solution for one triangle of the matrix. */
static void solve_triangle(const Workspace *work, CBLAS_UPLO triangle, CBLAS_DIAG diagonal) {
  int size = work->size;
  if (work->is_complex) {
    blas()->ztrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, size, work->columns,
                  (const double[]){1, 0}, work->matrix, size, work->right, size);
  } else {
    blas()->dtrsm(CblasColMajor, CblasLeft, triangle, CblasNoTrans, diagonal, size, work->columns,
                  1, work->matrix, size, work->right, size);
  }
}

/* Factors the matrix as P L U in place. Returns whether every pivot is other than zero. */
static bool factor(const Workspace *work) {
  int info = 0;
  if (work->size > 0) {
    LapackFactor *routine = work->is_complex ? blas()->zgetrf : blas()->dgetrf;
    routine(&work->size, &work->size, work->matrix, &work->size, work->pivots, &info);
  }
  return info == 0;
}

static void permute_right(const Workspace *work) {
  for (int row = 0; row < work->size; row++) {
    int other = work->pivots[row] - 1;
    /* A NaN can leave a pivot that makes no sense. */
    for (int column = 0; row < other && other < work->size && column < work->columns; column++) {
      double complex kept = get(work, work->right, row, column);
      set(work, work->right, row, column, get(work, work->right, other, column));
      set(work, work->right, other, column, kept);
    }
  }
}

/* With no right-hand side, it is the identity, and the solution is the inverse. */
static bool solve_general(const Job *job, const Workspace *work, int64_t index) {
  const KernelCall *call = job->call;
  load(work, work->matrix, call->inputs[0], index, job->adjoint);
  if (!factor(work)) {
    return false;
  }
  if (call->node->input_count > 1) {
    load(work, work->right, call->inputs[1], index, false);
  } else {
    for (int column = 0; column < work->size; column++) {
      for (int row = 0; row < work->size; row++) {
        set(work, work->right, row, column, row == column);
      }
    }
  }
  permute_right(work);
  solve_triangle(work, CblasLower, CblasUnit);
  solve_triangle(work, CblasUpper, CblasNonUnit);
  store_solution(work, call->outputs[0], index);
  return true;
}

static bool solve_triangular(const Job *job, const Workspace *work, int64_t index) {
  Tensor *const *inputs = job->call->inputs;
  Tensor *output = job->call->outputs[0];
  load(work, work->matrix, inputs[0], matrices_source(&inputs[0]->shape, &output->shape, index),
       job->adjoint);
  load(work, work->right, inputs[1], matrices_source(&inputs[1]->shape, &output->shape, index),
       false);
  bool is_lower = attrs_bool(job->call->node->attrs, "lower") != job->adjoint;
  solve_triangle(work, is_lower ? CblasLower : CblasUpper, CblasNonUnit);
  store_solution(work, output, index);
  return true;
}

/* A matrix that is not positive definite gives NaNs, as in TensorFlow 2. */
static bool decompose(const Job *job, const Workspace *work, int64_t index) {
  load(work, work->matrix, job->call->inputs[0], index, false);
  int info;
  LapackCholesky *routine = work->is_complex ? blas()->zpotrf : blas()->dpotrf;
  routine("L", &work->size, work->matrix, &work->size, &info, 1);
  int64_t next = index * work->size * work->size;
  for (int row = 0; row < work->size; row++) {
    for (int column = 0; column < work->size; column++) {
      double complex value = column <= row ? get(work, work->matrix, row, column) : 0;
      write_element(job->call->outputs[0], next++, info == 0 ? value : NAN);
    }
  }
  return true;
}

/* The size is kept as a fraction and a power of two, so that no partial product overflows. */
static bool find_determinant(const Job *job, const Workspace *work, int64_t index) {
  Tensor **outputs = job->call->outputs;
  load(work, work->matrix, job->call->inputs[0], index, false);
  factor(work);
  double complex sign = 1;
  double fraction = 1;
  long exponent = 0;
  for (int i = 0; i < work->size; i++) {
    double complex pivot = get(work, work->matrix, i, i);
    double size = cabs(pivot);
    double complex phase =
        isinf(size) && cimag(pivot) == 0 ? copysign(1, creal(pivot)) : pivot / size;
    sign *= (work->pivots[i] == i + 1 ? 1 : -1) * (size == 0 ? 0 : phase);
    int gained;
    fraction = frexp(fraction * size, &gained);
    exponent += gained;
  }
  if (job->call->node->op == OP_MatrixDeterminant) {
    write_element(outputs[0], index, sign * scalbln(fraction, exponent));
  } else {
    write_element(outputs[0], index, sign);
    write_element(outputs[1], index, log(fraction) + (double)exponent * M_LN2);
  }
  return true;
}

static void solve_range(void *context, int64_t begin, int64_t end, int worker) {
  Job *job = context;
  Workspace work = job->layout;
  int64_t column_length = (int64_t)work.size * (work.is_complex ? 2 : 1);
  work.matrix = tensor_at(job->room, worker * (job->room->count / job->room->shape.dims[0]));
  work.right = work.matrix + work.size * column_length;
  work.pivots = (int *)(work.right + work.columns * column_length);
  for (int64_t index = begin; index < end; index++) {
    if (!job->solver(job, &work, index)) {
      atomic_store(&job->found_singular, true);
    }
  }
}

static Status run_solver(KernelCall *call, Solver *solver) {
  for (int i = 0; i < call->node->output_count; i++) {
    TRY(kernel_output(call, i));
  }
  const Tensor *output = call->outputs[0];
  if (output->count == 0) {
    return STATUS_OK;
  }
  int64_t size = shape_dim(&call->inputs[0]->shape, -1);
  int64_t columns = solver == find_determinant ? 0 : shape_dim(&output->shape, -1);
  int64_t count = columns == 0 ? output->count : output->count / (size * columns);
  TRY(blas_prepare(size | columns));
  Job job = {.call = call,
             .solver = solver,
             .layout = {dtype_is_complex(output->dtype), size, columns},
             .adjoint = attrs_bool(call->node->attrs, "adjoint")};
  Shape room = SHAPE(parallel_width(), size + columns + 1, size);
  TRY(tensor_create(job.layout.is_complex ? DTYPE_COMPLEX128 : DTYPE_FLOAT64, &room, &job.room));
  double cost = 300 + (double)size * (double)(size + columns) * (4 + 0.05 * (double)size);
  blas_parallel_for(count, cost, solve_range, &job);
  tensor_release(job.room);
  if (atomic_load(&job.found_singular)) {
    return status_invalid("the matrix is singular, so it is not invertible");
  }
  return STATUS_OK;
}

static Status run_cholesky(KernelCall *call) {
  return run_solver(call, decompose);
}

static Status run_determinant(KernelCall *call) {
  return run_solver(call, find_determinant);
}

static Status run_solve(KernelCall *call) {
  return run_solver(call, solve_general);
}

static Status run_triangular_solve(KernelCall *call) {
  return run_solver(call, solve_triangular);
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
