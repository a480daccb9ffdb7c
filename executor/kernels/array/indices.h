/* Checks indices, and turns them into offsets, for gathers and scatters alike. */
#ifndef WHORL_EXECUTOR_KERNELS_ARRAY_INDICES_H
#define WHORL_EXECUTOR_KERNELS_ARRAY_INDICES_H

#include "executor/kernels/array/strided.h"

/* Fails, naming the first culprit, unless each element of `indices` is in [0, limit). */
MUST_CHECK Status indices_check(const Tensor *indices, int64_t limit);

/* Whether each element of `indices` is in [low, limit). */
bool indices_lie_in(const Tensor *indices, int64_t low, int64_t limit);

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

/* Where some runs of `width` elements start. They are found in batches, so that each step of a
 * gather or a scatter is a tight loop over one type. */
enum { MOST_OFFSETS = 256 };
typedef struct {
  int count;
  int64_t width;
  int64_t items[MOST_OFFSETS]; /* -1 for a position that lies outside. */
} Offsets;

/* Locates as many of the positions [first, end) as fit. Their width must be above 0. */
void positions_locate(const Positions *positions, int64_t first, int64_t end, Offsets *out_offsets);

/* The same for one position. */
int64_t position_offset(const Positions *positions, int64_t index);

/* These copy between the runs of one tensor and adjacent runs of another. A run that lies outside
 * reads as zeros, and is not written. For reading, the offsets count from element `from`. */
void read_runs(Tensor *target, int64_t to, const Tensor *source, int64_t from,
               const Offsets *offsets);
void write_runs(Tensor *target, const Offsets *offsets, const Tensor *source, int64_t from);

/* The element of `operand` that is broadcast to element `index` of a tensor of shape `whole`. */
int64_t broadcast_index(const Tensor *operand, const Shape *whole, int64_t index);

/* A plan that is not NULL if the node's "bad_indices_policy" says to ignore them. */
KernelPrepare prepare_index_policy;

#endif
