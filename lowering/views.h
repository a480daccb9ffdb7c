/* Views: values that only pick, repeat or renumber the elements of another, so that a fused node
 * can read them where they lie. */
#ifndef WHORL_LOWERING_VIEWS_H
#define WHORL_LOWERING_VIEWS_H

#include "functions/ir.h"

enum { VIEW_MOST_INPUTS = 4 }; /* Of a node that makes a view. */

/* Element (i, j, ...) of a value is element offset + i * strides[0] + j * strides[1] + ... of
 * `source`. The stride of an axis of size 1 is 0. */
typedef struct {
  Value source;
  int64_t offset;
  int64_t strides[MAX_RANK];
} View;

/* Looks through a few slices, splits, reshapes and broadcasts that cannot fail, whose shapes are
 * known and whose other inputs are constants. Any other value is its own source, and has strides
 * only if its shape is known. */
View view_of(Value value);

/* The next value on the way from a view to its source. */
Value view_operand(Value value);

#endif
