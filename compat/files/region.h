/* Rectangular parts of a tensor, in which partitioned variables are saved and restored. */
#ifndef WHORL_COMPAT_FILES_REGION_H
#define WHORL_COMPAT_FILES_REGION_H

#include "functions/support/tensor.h"

typedef struct {
  int64_t start[MAX_RANK];
  Shape shape;
} Region;

static inline Region region_of_whole(const Shape *shape) {
  return (Region){.shape = *shape};
}

/* Sets one axis of a region within `whole`, or fails if it does not fit. A length of UNKNOWN stands
 * for all of the axis. */
MUST_CHECK Status region_set_axis(Region *region, const Shape *whole, int axis, int64_t start,
                                  int64_t length);

/* Reads a slice specification, such as "4 6 0,2:-" for the first two rows of a [4,6] tensor. */
MUST_CHECK Status region_parse(Bytes text, Shape *out_whole, Region *out_region);

/* What two regions of one tensor share. It may be empty. */
Region region_overlap(const Region *a, const Region *b);

/* Copies what they share from `source`, which holds one region, to `target`, which holds another.
 */
void region_copy(Tensor *target, const Region *target_region, const Tensor *source,
                 const Region *source_region);

#endif
