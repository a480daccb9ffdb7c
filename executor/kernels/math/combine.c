/* Folds runs of elements into a tensor. Most types go to vector loops; the others are widened
 * one element at a time to a 64-bit integer, a double or a complex double. */
#include "executor/kernels/math/combine.h"
#include "functions/support/float16.h"

#include <complex.h>
#include <float.h>
#include <math.h>

const ReduceLoops *reduce_loops_of(DType dtype) {
  switch (dtype) {
  case DTYPE_FLOAT32:
    return VECTOR_SELECT(reduce_float32);
  case DTYPE_FLOAT64:
    return VECTOR_SELECT(reduce_float64);
  case DTYPE_INT8:
    return VECTOR_SELECT(reduce_int8);
  case DTYPE_INT16:
    return VECTOR_SELECT(reduce_int16);
  case DTYPE_INT32:
    return VECTOR_SELECT(reduce_int32);
  case DTYPE_INT64:
    return VECTOR_SELECT(reduce_int64);
  case DTYPE_UINT8:
  case DTYPE_BOOL:
    return VECTOR_SELECT(reduce_uint8);
  case DTYPE_UINT16:
    return VECTOR_SELECT(reduce_uint16);
  case DTYPE_UINT32:
    return VECTOR_SELECT(reduce_uint32);
  case DTYPE_UINT64:
    return VECTOR_SELECT(reduce_uint64);
  default:
    return NULL;
  }
}

Status combiner_find(DType dtype, Combine how, Combiner *out_combiner) {
  if (dtype == DTYPE_BOOL && (how == COMBINE_ADD || how == COMBINE_MULTIPLY)) {
    how = how == COMBINE_ADD ? COMBINE_MAXIMUM : COMBINE_MINIMUM;
  }
  bool is_extreme = how == COMBINE_MINIMUM || how == COMBINE_MAXIMUM;
  const ReduceLoops *loops = how <= COMBINE_SUBTRACT ? reduce_loops_of(dtype) : NULL;
  if (how != COMBINE_ASSIGN && (dtype_is_boxed(dtype) || (dtype == DTYPE_BOOL && !is_extreme) ||
                                (!loops && is_extreme && dtype_is_complex(dtype)))) {
    return status_invalid("elements of type %s cannot be combined in this way", dtype_name(dtype));
  }
  *out_combiner = (Combiner){how, loops};
  return STATUS_OK;
}

static uint64_t combine_integers(Combine how, uint64_t a, uint64_t b, bool is_unsigned) {
  bool is_less = is_unsigned ? a < b : (int64_t)a < (int64_t)b;
  switch (how) {
  case COMBINE_ADD:
    return a + b;
  case COMBINE_SUBTRACT:
    return a - b;
  case COMBINE_MULTIPLY:
    return a * b;
  case COMBINE_MINIMUM:
    return is_less ? a : b;
  case COMBINE_MAXIMUM:
    return is_less ? b : a;
  default:
    if (is_unsigned) {
      return a / b;
    }
    return (int64_t)b == -1 ? 0 - a : (uint64_t)((int64_t)a / (int64_t)b);
  }
}

static double combine_reals(Combine how, double a, double b) {
  switch (how) {
  case COMBINE_ADD:
    return a + b;
  case COMBINE_SUBTRACT:
    return a - b;
  case COMBINE_MULTIPLY:
    return a * b;
  case COMBINE_MINIMUM:
    return a < b || isnan(a) ? a : b;
  case COMBINE_MAXIMUM:
    return a > b || isnan(a) ? a : b;
  default:
    return a / b;
  }
}

static double complex get_complex(const Tensor *tensor, int64_t index) {
  return tensor->dtype == DTYPE_COMPLEX64 ? ((const float complex *)tensor->data)[index]
                                          : ((const double complex *)tensor->data)[index];
}

static void combine_complex(Combine how, Tensor *target, int64_t index, double complex b) {
  double complex a = get_complex(target, index);
  if (how == COMBINE_ADD || how == COMBINE_SUBTRACT) {
    a = how == COMBINE_ADD ? a + b : a - b;
  } else {
    a = how == COMBINE_MULTIPLY ? a * b : a / b;
  }
  if (target->dtype == DTYPE_COMPLEX64) {
    ((float complex *)target->data)[index] = (float complex)a;
  } else {
    ((double complex *)target->data)[index] = a;
  }
}

static void combine_one(Combine how, Tensor *target, int64_t to, const Tensor *source,
                        int64_t from) {
  if (dtype_is_complex(target->dtype)) {
    combine_complex(how, target, to, get_complex(source, from));
  } else if (dtype_is_floating(target->dtype)) {
    double a = tensor_get_real(target, to);
    tensor_set_real(target, to, combine_reals(how, a, tensor_get_real(source, from)));
  } else {
    uint64_t a = (uint64_t)tensor_get_integer(target, to);
    uint64_t b = (uint64_t)tensor_get_integer(source, from);
    bool is_unsigned = dtype_is_unsigned(target->dtype);
    tensor_set_integer(target, to, (int64_t)combine_integers(how, a, b, is_unsigned));
  }
}

void combiner_apply(const Combiner *combiner, Tensor *target, int64_t target_offset,
                    const Tensor *source, int64_t source_offset, int64_t count) {
  if (combiner->loops) {
    combiner->loops->combine(combiner->how, tensor_at(target, target_offset),
                             tensor_at(source, source_offset), count);
  } else if (combiner->how == COMBINE_ASSIGN) {
    tensor_copy_elements(target, target_offset, source, source_offset, count);
  } else {
    for (int64_t i = 0; i < count; i++) {
      combine_one(combiner->how, target, target_offset + i, source, source_offset + i);
    }
  }
}

void combiner_reduce(const Combiner *combiner, Tensor *target, int64_t to, const Tensor *source,
                     int64_t from, int64_t rows, int64_t width, int64_t step) {
  const ReduceLoops *loops = combiner->loops;
  if (!loops) {
    tensor_copy_elements(target, to, source, from, width);
    for (int64_t row = 1; row < rows; row++) {
      combiner_apply(combiner, target, to, source, from + row * step, width);
    }
  } else if (step == 1) {
    loops->reduce_rows(combiner->how, tensor_at(target, to), tensor_at(source, from), 1, rows);
  } else {
    loops->reduce_columns(combiner->how, tensor_at(target, to), tensor_at(source, from), rows,
                          width, step);
  }
}

void combiner_apply_at(const Combiner *combiner, Tensor *target, const Offsets *offsets,
                       const Tensor *source, int64_t source_offset, int64_t source_step) {
  if (combiner->loops) {
    combiner->loops->combine_at(combiner->how, target->data, offsets->items,
                                tensor_at(source, source_offset), offsets->count, offsets->width,
                                source_step);
    return;
  }
  for (int i = 0; i < offsets->count; i++, source_offset += source_step) {
    if (offsets->items[i] >= 0) {
      combiner_apply(combiner, target, offsets->items[i], source, source_offset, offsets->width);
    }
  }
}

void combine_positions(const Combiner *combiner, Tensor *target, const Positions *positions,
                       const Tensor *source) {
  Offsets offsets;
  for (int64_t i = 0; i < positions->count && positions->width > 0; i += offsets.count) {
    positions_locate(positions, i, positions->count, &offsets);
    if (combiner->how == COMBINE_ASSIGN) {
      write_runs(target, &offsets, source, i * positions->width);
    } else {
      combiner_apply_at(combiner, target, &offsets, source, i * positions->width, positions->width);
    }
  }
}

static double largest_finite(DType dtype) {
  switch (dtype) {
  case DTYPE_FLOAT16:
    return float16_to_float(0x7bff);
  case DTYPE_BFLOAT16:
    return bfloat16_to_float(0x7f7f);
  case DTYPE_FLOAT32:
    return FLT_MAX;
  default:
    return DBL_MAX;
  }
}

static void set_extreme(Tensor *target, bool is_highest, bool finite) {
  if (dtype_is_floating(target->dtype)) {
    double highest = finite ? largest_finite(target->dtype) : INFINITY;
    tensor_set_real(target, 0, is_highest ? highest : -highest);
  } else if (target->dtype == DTYPE_BOOL || dtype_is_unsigned(target->dtype)) {
    tensor_set_integer(target, 0, is_highest ? -1 : 0);
  } else {
    int64_t highest = INT64_MAX >> (64 - 8 * target->element_size);
    tensor_set_integer(target, 0, is_highest ? highest : -highest - 1);
  }
}

void fill_identity(Tensor *target, Combine how, bool finite) {
  if (how == COMBINE_ADD || target->count == 0) {
    fill_elements(target, 0, target->count, NULL);
    return;
  }
  if (how == COMBINE_MULTIPLY) {
    tensor_set_integer(target, 0, 1);
  } else {
    set_extreme(target, how == COMBINE_MINIMUM, finite);
  }
  fill_elements(target, 1, target->count - 1, target);
}

Combine combine_of_reduction(Op op) {
  switch (op) {
  case OP_Prod:
    return COMBINE_MULTIPLY;
  case OP_Max:
  case OP_Any:
    return COMBINE_MAXIMUM;
  case OP_Min:
  case OP_All:
    return COMBINE_MINIMUM;
  default:
    return COMBINE_ADD;
  }
}

void divide_inexact(Tensor *sums, int64_t divisor) {
  int64_t count = sums->count * (dtype_is_complex(sums->dtype) ? 2 : 1);
  if (sums->dtype == DTYPE_FLOAT32 || sums->dtype == DTYPE_COMPLEX64) {
    float *parts = sums->data;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      parts[i] /= (float)divisor;
    }
  } else {
    double *parts = sums->data;
#pragma omp simd
    for (int64_t i = 0; i < count; i++) {
      parts[i] /= (double)divisor;
    }
  }
}
