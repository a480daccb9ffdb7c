/* Shapes, whole or partly known. Only the first `rank` sizes mean anything. */
#ifndef WHORL_FUNCTIONS_SUPPORT_SHAPE_H
#define WHORL_FUNCTIONS_SUPPORT_SHAPE_H

#include <stdbool.h>
#include <stdint.h>

#include "functions/support/limits.h"
#include "functions/support/status.h"

enum { UNKNOWN = -1 }; /* A rank, a size or a count that is not known. */

typedef struct {
  int rank;
  int64_t dims[MAX_RANK];
} Shape;

/* SHAPE(2, UNKNOWN) is [2,?]. */
#define SHAPE(...) ((Shape){COUNT_OF(((int64_t[]){__VA_ARGS__})), {__VA_ARGS__}})
#define SHAPE_SCALAR ((Shape){.rank = 0})
#define SHAPE_UNKNOWN ((Shape){.rank = UNKNOWN})

/* A shape whose sizes are all unknown. `rank` is UNKNOWN or at most MAX_RANK. */
Shape shape_of_rank(int rank);

/* Fails past MAX_RANK. A shape of unknown rank stays so. */
MUST_CHECK Status shape_append(Shape *shape, int64_t size);

/* The size along `axis`, counted from the end if negative; UNKNOWN if there is no such axis. */
int64_t shape_dim(const Shape *shape, int axis);

bool shape_is_known(const Shape *shape);

/* The product of the sizes in axes [first, end), or UNKNOWN if one is unknown or it overflows. */
int64_t shape_product(const Shape *shape, int first, int end);

/* The number of elements, or UNKNOWN. */
int64_t shape_count(const Shape *shape);

/* Whether they say the same, unknowns included. */
static inline bool shape_equal(const Shape *a, const Shape *b) {
  if (a->rank != b->rank) {
    return false;
  }
  for (int axis = 0; axis < a->rank; axis++) {
    if (a->dims[axis] != b->dims[axis]) {
      return false;
    }
  }
  return true;
}

uint64_t shape_hash(uint64_t seed, const Shape *shape);

/* Whether some tensor could have both. */
bool shape_compatible(const Shape *a, const Shape *b);

/* Whether every tensor that fits `specific` fits `general`. */
bool shape_covers(const Shape *general, const Shape *specific);

/* What is known of a tensor that has both shapes; fails if none can. `out` may be an operand. */
MUST_CHECK Status shape_merge(const Shape *a, const Shape *b, Shape *out);

/* What is known of a tensor that has one shape or the other. */
Shape shape_join(const Shape *a, const Shape *b);

/* NumPy's broadcasting. `out` may be an operand. */
MUST_CHECK Status shape_broadcast(const Shape *a, const Shape *b, Shape *out);

/* Turns an axis in [-rank, rank) into one in [0, rank), or fails. */
MUST_CHECK Status shape_axis(int64_t axis, int rank, int *out_axis);

/* "[2,?]", "[]" or "[...]", for messages: `status_invalid("got %s", shape_text(&shape).text)`. */
typedef struct {
  char text[MAX_RANK * 21 + 3];
} ShapeText;
ShapeText shape_text(const Shape *shape);

#endif
