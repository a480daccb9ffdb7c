/* The shapes of indexed reads and writes, for rules and for the kernels that check themselves. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_ARRAY_INDEXING_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_ARRAY_INDEXING_H

#include "functions/support/shape.h"

typedef struct {
  int axis;
  int batch; /* The leading axes that the parameters and the indices share. */
} GatherAxes;

/* Checks a GatherV2's axis and batch_dims against shapes of known rank, and counts both from 0. */
MUST_CHECK Status gather_axes(const Shape *params, const Shape *indices, int64_t axis,
                              int64_t batch_dims, GatherAxes *out_axes);
MUST_CHECK Status gather_shape(const Shape *params, const Shape *indices, GatherAxes axes,
                               Shape *out_shape);

/* The shape of what GatherNd reads from a tensor, which is that of a scatter's updates. */
MUST_CHECK Status indexed_shape(const Shape *tensor, const Shape *indices, Shape *out_shape);

/* `data` with its leading axes, which must be those of `indices`, replaced by one of `rows`. */
MUST_CHECK Status regrouped_shape(const Shape *data, const Shape *indices, int64_t rows,
                                  Shape *out_shape);

#endif
