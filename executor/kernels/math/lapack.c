#include "executor/kernels/math/lapack.h"

#include <math.h>

#include "executor/threads/parallel.h"
#include "functions/support/arithmetic.h"

/* So many rows or columns are transposed side by side, which fills each line of the cache at once.
 */
enum { BAND = 8 };

bool matrix_is_finite(Matrix matrix) {
  bool is_finite = true;
  for (const double *part = matrix.data; part < matrix_element(matrix, 0, matrix.columns); part++) {
    is_finite &= isfinite(*part) != 0;
  }
  return is_finite;
}

void matrix_clear_upper(Matrix matrix) {
  for (int column = 1; column < matrix.columns; column++) {
    for (int row = 0; row < column; row++) {
      matrix_set(matrix, row, column, 0);
    }
  }
}

Matrix room_take(Room *room, int rows, int columns) {
  Matrix matrix = {room->next, rows, columns, room->is_complex};
  room->next = matrix_element(matrix, 0, columns);
  return matrix;
}

Matrix room_take_reals(Room *room, int count) {
  return (Matrix){room_take(room, count, 1).data, count, 1};
}

bool matrix_factor(Room *room, Matrix a, int **out_swaps) {
  int *swaps = *out_swaps = (int *)room_take_reals(room, a.rows).data;
  int info = 0;
  (a.is_complex ? blas()->zgetrf : blas()->dgetrf)(&a.rows, &a.rows, a.data, &a.rows, swaps, &info);
  for (int row = 0; row < a.rows; row++) {
    /* A NaN can leave a pivot that makes no sense. */
    swaps[row] = swaps[row] > row && swaps[row] <= a.rows ? swaps[row] - 1 : row;
  }
  return info == 0;
}

static inline double complex read_element(const Tensor *tensor, int64_t index) {
  switch (tensor->dtype) {
  case DTYPE_FLOAT32:
    return ((const float *)tensor->data)[index];
  case DTYPE_FLOAT64:
    return ((const double *)tensor->data)[index];
  case DTYPE_COMPLEX64:
    return ((const float complex *)tensor->data)[index];
  case DTYPE_COMPLEX128:
    return ((const double complex *)tensor->data)[index];
  default:
    return tensor_get_real(tensor, index);
  }
}

inline void element_store(Tensor *tensor, int64_t index, double complex value) {
  if (tensor->dtype == DTYPE_FLOAT32) {
    ((float *)tensor->data)[index] = (float)creal(value);
  } else if (tensor->dtype == DTYPE_FLOAT64) {
    ((double *)tensor->data)[index] = creal(value);
  } else if (tensor->dtype == DTYPE_COMPLEX64) {
    ((float complex *)tensor->data)[index] = (float complex)value;
  } else if (tensor->dtype == DTYPE_COMPLEX128) {
    ((double complex *)tensor->data)[index] = value;
  } else {
    tensor_set_real(tensor, index, creal(value));
  }
}

Matrix room_load(Room *room, const Tensor *source, int64_t index, int least_rows) {
  int rows = (int)shape_dim(&source->shape, -2);
  Matrix matrix =
      room_take(room, rows > least_rows ? rows : least_rows, (int)shape_dim(&source->shape, -1));
  for (int top = 0; top < matrix.rows; top += BAND) {
    int bottom = (int)lesser(top + BAND, matrix.rows);
    for (int column = 0; column < matrix.columns; column++) {
      for (int row = top; row < bottom; row++) {
        int64_t place = (index * rows + row) * matrix.columns + column;
        matrix_set(matrix, row, column, row < rows ? read_element(source, place) : 0);
      }
    }
  }
  return matrix;
}

Matrix room_load_adjoint(Room *room, const Tensor *source, int64_t index) {
  Matrix matrix =
      room_take(room, (int)shape_dim(&source->shape, -1), (int)shape_dim(&source->shape, -2));
  int64_t next = index * matrix.rows * matrix.columns;
  for (int column = 0; column < matrix.columns; column++) {
    for (int row = 0; row < matrix.rows; row++) {
      matrix_set(matrix, row, column, conj(read_element(source, next++)));
    }
  }
  return matrix;
}

void matrix_store(Tensor *target, int64_t index, Matrix matrix, bool takes_adjoint) {
  int64_t height = shape_dim(&target->shape, -2);
  int64_t width = shape_dim(&target->shape, -1);
  for (int left = 0; left < width; left += BAND) {
    int right = (int)lesser(left + BAND, width);
    for (int y = 0; y < height; y++) {
      for (int x = left; x < right; x++) {
        element_store(target, (index * height + y) * width + x,
                      takes_adjoint ? conj(matrix_get(matrix, x, y)) : matrix_get(matrix, y, x));
      }
    }
  }
}

void vector_store(Tensor *target, int64_t index, Matrix column) {
  for (int row = 0; row < column.rows; row++) {
    element_store(target, index * column.rows + row, matrix_get(column, row, 0));
  }
}

typedef struct {
  const KernelCall *call;
  MatrixWork *work;
  int64_t count;
  Tensor *rooms; /* A row for each thread, or for each matrix if those are fewer. */
  atomic_bool has_failed;
} Job;

static void store_failure(const Job *job, int64_t index) {
  for (int output = 0; output < job->call->node->output_count; output++) {
    Tensor *target = job->call->outputs[output];
    int64_t size = target->count / job->count;
    for (int64_t position = 0; position < size; position++) {
      tensor_set_real(target, index * size + position, NAN);
    }
  }
}

static void work_on_range(void *context, int64_t begin, int64_t end, int worker) {
  Job *job = context;
  int64_t row = job->rooms->shape.dims[0] == job->count ? begin : worker;
  for (int64_t index = begin; index < end; index++) {
    Room room = {tensor_at(job->rooms, row * job->rooms->shape.dims[1]),
                 dtype_is_complex(job->rooms->dtype)};
    if (!job->work(job->call, &room, index)) {
      store_failure(job, index);
      atomic_store(&job->has_failed, true);
    }
  }
}

Status lapack_each(KernelCall *call, MatrixWork *work, double room_size, bool *out_has_failed) {
  for (int output = 0; output < call->node->output_count; output++) {
    const Type *type = &call->types[output];
    TRY(tensor_create_zeroed(type->dtype, &type->shape, &call->outputs[output]));
  }
  const Tensor *input = call->inputs[0];
  if (input->count == 0 || call->outputs[0]->count == 0) {
    return STATUS_OK;
  }
  if (room_size > INT32_MAX) {
    return status_invalid("matrices of shape %s are too large for LAPACK",
                          shape_text(&input->shape).text);
  }
  TRY(blas_load());
  int rank = input->shape.rank;
  if (call->node->input_count > 1) {
    rank = (int)greater(rank, call->inputs[1]->shape.rank);
  }
  Job job = {call, work, shape_product(&call->outputs[0]->shape, 0, rank - 2)};
  TRY(tensor_create(dtype_is_complex(input->dtype) ? DTYPE_COMPLEX128 : DTYPE_FLOAT64,
                    &SHAPE(lesser(parallel_width(), job.count), (int64_t)room_size), &job.rooms));
  double least = fmin((double)shape_dim(&input->shape, -2), (double)shape_dim(&input->shape, -1));
  blas_parallel_for(job.count, 1000 + room_size * least, work_on_range, &job);
  tensor_release(job.rooms);
  if (out_has_failed) {
    *out_has_failed = atomic_load(&job.has_failed);
  }
  return STATUS_OK;
}

Status lapack_each_invertible(KernelCall *call, MatrixWork *work, double room_size) {
  bool is_singular = false;
  TRY(lapack_each(call, work, room_size, &is_singular));
  return is_singular ? status_invalid("the matrix is singular, so it is not invertible")
                     : STATUS_OK;
}
