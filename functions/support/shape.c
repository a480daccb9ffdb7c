/* The arithmetic of partly known shapes. */
#include "functions/support/shape.h"

#include <inttypes.h>
#include <stdio.h>

#include "functions/support/containers/table.h"

Shape shape_of_rank(int rank) {
  Shape shape = {.rank = rank};
  for (int axis = 0; axis < rank; axis++) {
    shape.dims[axis] = UNKNOWN;
  }
  return shape;
}

Status shape_append(Shape *shape, int64_t size) {
  if (shape->rank == MAX_RANK) {
    return status_invalid("a tensor may have at most %d axes", MAX_RANK);
  }
  if (shape->rank != UNKNOWN) {
    shape->dims[shape->rank++] = size;
  }
  return STATUS_OK;
}

int64_t shape_dim(const Shape *shape, int axis) {
  if (axis < 0) {
    axis += shape->rank;
  }
  return axis >= 0 && axis < shape->rank ? shape->dims[axis] : UNKNOWN;
}

bool shape_is_known(const Shape *shape) {
  for (int axis = 0; axis < shape->rank; axis++) {
    if (shape->dims[axis] < 0) {
      return false;
    }
  }
  return shape->rank != UNKNOWN;
}

int64_t shape_product(const Shape *shape, int first, int end) {
  int64_t product = 1;
  for (int axis = first; axis < end; axis++) {
    if (shape->dims[axis] < 0 || __builtin_mul_overflow(product, shape->dims[axis], &product)) {
      return UNKNOWN;
    }
  }
  return shape->rank == UNKNOWN ? UNKNOWN : product;
}

int64_t shape_count(const Shape *shape) {
  return shape_product(shape, 0, shape->rank);
}

uint64_t shape_hash(uint64_t seed, const Shape *shape) {
  size_t size = shape->rank == UNKNOWN ? 0 : (size_t)shape->rank * sizeof *shape->dims;
  return hash_bytes(seed + (uint64_t)shape->rank, shape->dims, size);
}

bool shape_compatible(const Shape *a, const Shape *b) {
  if (a->rank == UNKNOWN || b->rank == UNKNOWN) {
    return true;
  }
  for (int axis = 0; axis < a->rank && axis < b->rank; axis++) {
    if (a->dims[axis] != b->dims[axis] && a->dims[axis] != UNKNOWN && b->dims[axis] != UNKNOWN) {
      return false;
    }
  }
  return a->rank == b->rank;
}

bool shape_covers(const Shape *general, const Shape *specific) {
  if (general->rank != specific->rank) {
    return general->rank == UNKNOWN;
  }
  for (int axis = 0; axis < general->rank; axis++) {
    if (general->dims[axis] != UNKNOWN && general->dims[axis] != specific->dims[axis]) {
      return false;
    }
  }
  return true;
}

Status shape_merge(const Shape *a, const Shape *b, Shape *out) {
  if (!shape_compatible(a, b)) {
    return status_invalid("shapes %s and %s must be equal", shape_text(a).text, shape_text(b).text);
  }
  if (a->rank == UNKNOWN || b->rank == UNKNOWN) {
    *out = a->rank == UNKNOWN ? *b : *a;
    return STATUS_OK;
  }
  out->rank = a->rank;
  for (int axis = 0; axis < a->rank; axis++) {
    out->dims[axis] = a->dims[axis] == UNKNOWN ? b->dims[axis] : a->dims[axis];
  }
  return STATUS_OK;
}

Shape shape_join(const Shape *a, const Shape *b) {
  Shape joined = {.rank = a->rank == b->rank ? a->rank : UNKNOWN};
  for (int axis = 0; axis < joined.rank; axis++) {
    joined.dims[axis] = a->dims[axis] == b->dims[axis] ? a->dims[axis] : UNKNOWN;
  }
  return joined;
}

Status shape_broadcast(const Shape *a, const Shape *b, Shape *out) {
  if (a->rank == UNKNOWN || b->rank == UNKNOWN) {
    out->rank = UNKNOWN;
    return STATUS_OK;
  }
  const Shape *shorter = a->rank < b->rank ? a : b;
  Shape result = a->rank < b->rank ? *b : *a;
  int64_t *aligned = result.dims + (result.rank - shorter->rank);
  for (int axis = 0; axis < shorter->rank; axis++) {
    int64_t size = shorter->dims[axis];
    if (aligned[axis] == 1 || (aligned[axis] == UNKNOWN && size != 1)) {
      aligned[axis] = size;
    } else if (size != 1 && size != UNKNOWN && size != aligned[axis]) {
      return status_misshapen("incompatible shapes: %s and %s do not broadcast", shape_text(a).text,
                              shape_text(b).text);
    }
  }
  *out = result;
  return STATUS_OK;
}

Status shape_axis(int64_t axis, int rank, int *out_axis) {
  if (axis < -rank || axis >= rank) {
    return status_invalid("axis %" PRId64 " is out of range for rank %d", axis, rank);
  }
  *out_axis = (int)(axis < 0 ? axis + rank : axis);
  return STATUS_OK;
}

ShapeText shape_text(const Shape *shape) {
  ShapeText result = {"[...]"};
  if (shape->rank == UNKNOWN) {
    return result;
  }
  char *at = result.text + 1;
  for (int axis = 0; axis < shape->rank; axis++) {
    if (axis > 0) {
      *at++ = ',';
    }
    if (shape->dims[axis] == UNKNOWN) {
      *at++ = '?';
    } else {
      at += snprintf(at, 21, "%" PRId64, shape->dims[axis]);
    }
  }
  at[0] = ']';
  at[1] = '\0';
  return result;
}
