/* The resolved form of a Slice or a StridedSlice: which positions of each axis it takes. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_ARRAY_SLICING_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_ARRAY_SLICING_H

#include "functions/ops/inference.h"

/* Along input axis `a` the slice takes begin[a] + i * stride[a] for each i below size[a]. */
typedef struct {
  int rank; /* Of the input. */
  int64_t begin[MAX_RANK];
  int64_t stride[MAX_RANK]; /* Never 0, and 1 where the size is below 2. */
  int64_t size[MAX_RANK];
  Shape shape;   /* Of the result: `size`, with new axes added and shrunk ones dropped. */
  bool is_known; /* Otherwise only `shape` means anything, and it may be partial. */
} ResolvedSlice;

/* The attributes of a StridedSlice. Bit i speaks of element i of its three vectors. */
typedef struct {
  uint64_t begin;
  uint64_t end;
  uint64_t ellipsis;
  uint64_t new_axis;
  uint64_t shrink_axis;
} SliceMasks;

SliceMasks slice_masks(Attrs attrs);

/* Resolves a StridedSlice, of which anything may be unknown. `bounds` is begin, end and strides. */
MUST_CHECK Status slice_resolve_strided(const Shape *input, const SliceMasks *masks,
                                        const Integers bounds[3], ResolvedSlice *out_slice);

/* The same from real tensors, whose ranks it checks. */
MUST_CHECK Status slice_resolve_tensors(const Shape *input, const SliceMasks *masks,
                                        Tensor *const bounds[3], ResolvedSlice *out_slice);

/* Resolves a Slice. */
MUST_CHECK Status slice_resolve_plain(const Shape *input, const Integers *begin,
                                      const Integers *size, ResolvedSlice *out_slice);

/* Whether `node` is a Slice or a StridedSlice that cannot fail and is known before it runs. */
bool slice_of_node(const Node *node, ResolvedSlice *out_slice);

/* Whether a known slice of a tensor of shape `input` is one run of elements, and where it starts.
 */
bool slice_is_contiguous(const ResolvedSlice *slice, const Shape *input, int64_t *out_offset);

#endif
