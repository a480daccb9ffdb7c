/* Moves elements of any type between tensors. Slices, joins, tiles and transposes are all one
 * strided copy, in which each axis has a size and a step on either side. */
#ifndef WHORL_EXECUTOR_KERNELS_ARRAY_STRIDED_H
#define WHORL_EXECUTOR_KERNELS_ARRAY_STRIDED_H

#include "executor/kernel.h"
#include "functions/ops/families/array/slicing.h"

/* Steps are in elements. The source's may be zero or negative. */
typedef struct {
  int64_t size;
  int64_t target_step;
  int64_t source_step;
} StridedAxis;

typedef struct {
  int64_t target_offset;
  int64_t source_offset;
  int rank;
  bool is_empty;
  StridedAxis axes[2 * MAX_RANK];
} StridedCopy;

/* Starts a copy of one element. */
static inline void strided_begin(StridedCopy *copy, int64_t target_offset, int64_t source_offset) {
  copy->target_offset = target_offset;
  copy->source_offset = source_offset;
  copy->rank = 0;
  copy->is_empty = false;
}

/* Adds an axis inside those so far, merging it with the last where it can. */
void strided_add_axis(StridedCopy *copy, int64_t size, int64_t target_step, int64_t source_step);

/* Does the copy, on several threads if it is large, and uses `copy` up. No element may be written
 * twice, or both read and written. */
void strided_run(StridedCopy *copy, Tensor *target, const Tensor *source);

/* Copies `rows` runs of `width` elements; each side's runs start a step apart. */
void copy_rows(Tensor *target, int64_t target_offset, int64_t target_step, const Tensor *source,
               int64_t source_offset, int64_t source_step, int64_t rows, int64_t width);

/* Sets `count` elements from `offset` on to the first element of `value`, or to zero if NULL. */
void fill_elements(Tensor *target, int64_t offset, int64_t count, const Tensor *value);

/* The distance in elements between neighbours along each axis; all zero for an empty tensor. */
void tensor_steps(const Tensor *tensor, int64_t *out_steps);

/* Copies a known slice of `whole` into `part`, which has as many elements as the slice. */
void slice_read(Tensor *part, const Tensor *whole, const ResolvedSlice *slice);

/* Overwrites a known slice of `whole` with `value`. Fails unless that broadcasts to the slice. */
MUST_CHECK Status slice_write(Tensor *whole, const ResolvedSlice *slice, const Tensor *value);

/* Makes an output from one run of an input's elements. A short run is copied rather than viewed,
 * which costs no more and leaves the input free to be updated in place. */
MUST_CHECK Status kernel_output_part(KernelCall *call, int output, int input, int64_t offset,
                                     const Shape *shape);

/* Element `index` of an integer tensor, quickly for the two usual types. */
static inline int64_t tensor_index(const Tensor *tensor, int64_t index) {
  if (tensor->dtype == DTYPE_INT32) {
    return ((const int32_t *)tensor->data)[index];
  }
  if (tensor->dtype == DTYPE_INT64) {
    return ((const int64_t *)tensor->data)[index];
  }
  return tensor_get_integer(tensor, index);
}

static inline void tensor_set_index(Tensor *tensor, int64_t index, int64_t value) {
  if (tensor->dtype == DTYPE_INT32) {
    ((int32_t *)tensor->data)[index] = (int32_t)value;
  } else if (tensor->dtype == DTYPE_INT64) {
    ((int64_t *)tensor->data)[index] = value;
  } else {
    tensor_set_integer(tensor, index, value);
  }
}

/* The axis that a scalar names, once a shape rule has accepted it. */
static inline int tensor_axis(const Tensor *axis, int rank) {
  int64_t value = tensor_index(axis, 0);
  return (int)(value < 0 ? value + rank : value);
}

/* A tensor seen as [outer, size, inner] around one axis. All are zero for an empty tensor. */
typedef struct {
  int64_t outer;
  int64_t size;
  int64_t inner;
} AxisSplit;

static inline AxisSplit tensor_split_at(const Tensor *tensor, int axis) {
  if (tensor->count == 0) {
    return (AxisSplit){0, 0, 0};
  }
  AxisSplit split = {1, tensor->shape.dims[axis], 1};
  for (int before = 0; before < axis; before++) {
    split.outer *= tensor->shape.dims[before];
  }
  for (int after = axis + 1; after < tensor->shape.rank; after++) {
    split.inner *= tensor->shape.dims[after];
  }
  return split;
}

/* The plan of a kernel that needs only the int attribute "axis": a pointer to it. */
KernelPrepare prepare_axis;

#endif
