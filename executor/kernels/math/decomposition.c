/* The QR, singular value and eigenvalue decompositions of real matrices, by LAPACK.
 *
 * Each matrix is copied into double precision and into LAPACK's order, column by column. One that
 * is not finite, on which LAPACK would print or never end, gives NaNs. */
#include <math.h>

#include "executor/blas.h"
#include "executor/kernel.h"
#include "executor/threads/parallel.h"

/* One thread's room. */
typedef struct {
  int rows;
  int columns;
  int least; /* Of those two. */
  int left_columns;
  int right_rows;
  int scratch_size;
  double *matrix;
  double *left; /* Q or U. */
  double *right;
  double *values;
  double *scratch;
} Workspace;

/* Sets matrix `index` of each output. Returns whether it converged. */
typedef bool Decomposer(const KernelCall *call, const Workspace *work, int64_t index);

typedef struct {
  const KernelCall *call;
  Decomposer *decompose;
  Workspace layout; /* Without its pointers. */
  int64_t count;
  Tensor *room; /* A row for each thread. */
} Job;

/* Returns whether all is finite. */
static bool load(const Workspace *work, const Tensor *source, int64_t index) {
  bool is_finite = true;
  int64_t next = index * work->rows * work->columns;
  for (int64_t row = 0; row < work->rows; row++) {
    for (int64_t column = 0; column < work->columns; column++) {
      double value = tensor_get_real(source, next++);
      work->matrix[column * work->rows + row] = value;
      is_finite &= isfinite(value);
    }
  }
  return is_finite;
}

/* Fills a matrix of `target` from elements that lie these steps apart. */
static void store(Tensor *target, int64_t index, const double *source, int64_t row_step,
                  int64_t column_step) {
  int64_t rows = shape_dim(&target->shape, -2);
  int64_t columns = shape_dim(&target->shape, -1);
  int64_t next = index * rows * columns;
  for (int64_t row = 0; row < rows; row++) {
    for (int64_t column = 0; column < columns; column++) {
      tensor_set_real(target, next++, source[row * row_step + column * column_step]);
    }
  }
}

static void store_values(const Workspace *work, Tensor *target, int64_t index) {
  for (int position = 0; position < work->least; position++) {
    tensor_set_real(target, index * work->least + position, work->values[position]);
  }
}

static bool find_qr(const KernelCall *call, const Workspace *work, int64_t index) {
  int info = 0;
  int64_t rows = work->rows;
  blas()->dgeqrf(&work->rows, &work->columns, work->matrix, &work->rows, work->values,
                 work->scratch, &work->scratch_size, &info);
  memcpy(work->left, work->matrix, (size_t)(rows * work->least) * sizeof *work->left);
  for (int64_t column = 0; column < work->least; column++) {
    for (int64_t row = column + 1; row < rows; row++) {
      work->matrix[column * rows + row] = 0;
    }
  }
  blas()->dorgqr(&work->rows, &work->left_columns, &work->least, work->left, &work->rows,
                 work->values, work->scratch, &work->scratch_size, &info);
  store(call->outputs[0], index, work->left, 1, rows);
  store(call->outputs[1], index, work->matrix, 1, rows);
  return true;
}

static bool find_singular_values(const KernelCall *call, const Workspace *work, int64_t index) {
  bool wants_vectors = attrs_bool(call->node->attrs, "compute_uv");
  const char *job = attrs_bool(call->node->attrs, "full_matrices") ? "A" : "S";
  job = wants_vectors ? job : "N";
  int info = 0;
  blas()->dgesvd(job, job, &work->rows, &work->columns, work->matrix, &work->rows, work->values,
                 work->left, &work->rows, work->right, &work->right_rows, work->scratch,
                 &work->scratch_size, &info, 1, 1);
  store_values(work, call->outputs[0], index);
  if (wants_vectors) {
    store(call->outputs[1], index, work->left, 1, work->rows);
    store(call->outputs[2], index, work->right, work->right_rows, 1);
  }
  return info == 0;
}

static bool find_eigenvalues(const KernelCall *call, const Workspace *work, int64_t index) {
  bool wants_vectors = attrs_bool(call->node->attrs, "compute_v");
  int info = 0;
  blas()->dsyev(wants_vectors ? "V" : "N", "L", &work->rows, work->matrix, &work->rows,
                work->values, work->scratch, &work->scratch_size, &info, 1, 1);
  store_values(work, call->outputs[0], index);
  if (wants_vectors) {
    store(call->outputs[1], index, work->matrix, 1, work->rows);
  }
  return info == 0;
}

static void store_failure(const Job *job, int64_t index) {
  for (int output = 0; output < job->call->node->output_count; output++) {
    Tensor *target = job->call->outputs[output];
    int64_t size = target->count / job->count;
    for (int64_t position = 0; position < size; position++) {
      tensor_set_real(target, index * size + position, NAN);
    }
  }
}

static void decompose_range(void *context, int64_t begin, int64_t end, int worker) {
  const Job *job = context;
  Workspace work = job->layout;
  work.matrix = tensor_at(job->room, worker * job->room->shape.dims[1]);
  work.left = work.matrix + (int64_t)work.rows * work.columns;
  work.right = work.left + (int64_t)work.rows * work.left_columns;
  work.values = work.right + (int64_t)work.right_rows * work.columns;
  work.scratch = work.values + work.least;
  for (int64_t index = begin; index < end; index++) {
    if (!load(&work, job->call->inputs[0], index) || !job->decompose(job->call, &work, index)) {
      store_failure(job, index);
    }
  }
}

static Status run_decomposition(KernelCall *call, Decomposer *decompose) {
  enum { BLOCK = 32, MOST_SIZE = 1 << 24 };
  for (int output = 0; output < call->node->output_count; output++) {
    const Type *type = &call->types[output];
    TRY(tensor_create_zeroed(type->dtype, &type->shape, &call->outputs[output]));
  }
  const Tensor *input = call->inputs[0];
  if (input->count == 0) {
    return STATUS_OK;
  }
  int64_t rows = shape_dim(&input->shape, -2);
  int64_t columns = shape_dim(&input->shape, -1);
  if (rows > MOST_SIZE || columns > MOST_SIZE) {
    return status_invalid("a matrix may have at most %d rows and columns", MOST_SIZE);
  }
  TRY(blas_load());
  int64_t least = rows < columns ? rows : columns;
  bool is_full = attrs_bool(call->node->attrs, "full_matrices");
  Workspace layout = {rows,
                      columns,
                      least,
                      is_full ? rows : least,
                      is_full ? columns : least,
                      BLOCK * (rows + columns)};
  Job job = {call, decompose, layout, input->count / (rows * columns)};
  int64_t size = rows * (columns + layout.left_columns) + layout.right_rows * columns + least +
                 layout.scratch_size;
  TRY(tensor_create(DTYPE_FLOAT64, &SHAPE(parallel_width(), size), &job.room));
  blas_parallel_for(job.count, 1000 + (double)size * (double)least, decompose_range, &job);
  tensor_release(job.room);
  return STATUS_OK;
}

static Status run_qr(KernelCall *call) {
  return run_decomposition(call, find_qr);
}

static Status run_singular_values(KernelCall *call) {
  return run_decomposition(call, find_singular_values);
}

static Status run_eigenvalues(KernelCall *call) {
  return run_decomposition(call, find_eigenvalues);
}

const Kernel decomposition_kernels[] = {
    {OP_Qr, run_qr},
    {OP_Svd, run_singular_values},
    {OP_SelfAdjointEigV2, run_eigenvalues},
    {0},
};
