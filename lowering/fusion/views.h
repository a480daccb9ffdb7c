/* Views: values that only pick, repeat, renumber, rotate or pad the elements of another, so that a
 * fused node can read them where they lie. */
#ifndef WHORL_LOWERING_FUSION_VIEWS_H
#define WHORL_LOWERING_FUSION_VIEWS_H

#include "functions/ir/ir.h"

enum { VIEW_MOST_INPUTS = 5 }; /* Of a node that makes a view. */

typedef struct {
  int64_t stride; /* 0 if the size is 1. */
  /* The margins: so many positions at each end are zeros. At least one position is left. */
  int32_t before;
  int32_t after;
  /* Unless it is 0, the elements from position `seam` on lie `jump` further, as after a Roll. A
   * view that has a seam has no margins. */
  int64_t seam;
  int64_t jump;
} ViewAxis;

static inline bool view_axis_is_padded(ViewAxis axis) {
  return axis.before > 0 || axis.after > 0;
}

/* How far position `index` of an axis lies from the view's offset. */
static inline int64_t view_axis_offset(ViewAxis axis, int64_t index) {
  return index * axis.stride + (index >= axis.seam ? axis.jump : 0);
}

/* Outside the margins, element (i, j, ...) of a value is that element of `source` which lies at
 * `offset`, plus that of i on the first axis, plus that of j on the second, and so on. */
typedef struct {
  Value source;
  int64_t offset;
  ViewAxis axes[MAX_RANK];
} View;

/* Looks through a few slices, splits, reshapes, broadcasts, rolls, joins and zero paddings that
 * cannot fail, whose shapes are known and whose other inputs are constants. Any other value is its
 * own source, and has strides only if its shape is known. */
View view_of(Value value);

/* Whether a node that makes a view takes elements from this input. The others are constants. */
bool view_reads_input(const Node *node, int input);

#endif
