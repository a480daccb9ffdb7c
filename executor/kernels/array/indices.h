/* Checks indices, and turns them into offsets, for gathers and scatters alike. */
#ifndef WHORL_EXECUTOR_KERNELS_ARRAY_INDICES_H
#define WHORL_EXECUTOR_KERNELS_ARRAY_INDICES_H

#include "executor/kernels/array/strided.h"

/* Fails, naming the first culprit, unless each element of `indices` is in [0, limit). */
MUST_CHECK Status indices_check(const Tensor *indices, int64_t limit);

/* Positions on the first `depth` axes of a tensor. Each stands for a run of `width` elements. */
typedef struct {
  const Tensor *indices;
  const Shape *shape; /* Of the tensor that they index. */
  int depth;
  int64_t count;
  int64_t width;
} Positions;

/* `indices` is read as rows of `depth` elements, which is at most the tensor's rank. `runs` is the
 * tensor that holds the run of each position. */
Positions positions_of(const Tensor *indices, int depth, const Tensor *tensor, const Tensor *runs);

/* Fails, naming the first culprit, unless each position lies in the tensor. */
MUST_CHECK Status positions_check(const Positions *positions);

/* Where the run of position `index` starts, or -1 if it lies outside. `width` must be above 0. */
static inline int64_t position_offset(const Positions *positions, int64_t index) {
  uint64_t offset = 0;
  for (int axis = 0; axis < positions->depth; axis++) {
    uint64_t size = (uint64_t)positions->shape->dims[axis];
    uint64_t value = (uint64_t)tensor_index(positions->indices, index * positions->depth + axis);
    if (value >= size) {
      return -1;
    }
    offset = offset * size + value;
  }
  return (int64_t)(offset * (uint64_t)positions->width);
}

/* The element of `operand` that is broadcast to element `index` of a tensor of shape `whole`. */
int64_t broadcast_index(const Tensor *operand, const Shape *whole, int64_t index);

/* A plan that is not NULL if the node's "bad_indices_policy" says to ignore them. */
KernelPrepare prepare_index_policy;

#endif
