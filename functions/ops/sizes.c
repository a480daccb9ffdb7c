/* Arithmetic on sizes that may be unknown, and the reading of inputs that name sizes and axes. */
#include "functions/ops/sizes.h"

#include <inttypes.h>

Status size_add(int64_t a, int64_t b, int64_t *out_sum) {
  if (a == UNKNOWN || b == UNKNOWN) {
    *out_sum = UNKNOWN;
  } else if (__builtin_add_overflow(a, b, out_sum)) {
    return status_invalid("the size %" PRId64 " + %" PRId64 " is too large", a, b);
  }
  return STATUS_OK;
}

Status size_multiply(int64_t a, int64_t b, int64_t *out_product) {
  if (a == 0 || b == 0) {
    *out_product = 0;
  } else if (a == UNKNOWN || b == UNKNOWN) {
    *out_product = UNKNOWN;
  } else if (__builtin_mul_overflow(a, b, out_product)) {
    return status_invalid("the size %" PRId64 " x %" PRId64 " is too large", a, b);
  }
  return STATUS_OK;
}

Status range_count(int64_t start, int64_t limit, int64_t delta, int64_t *out_count) {
  if (delta == 0 || (delta > 0 ? start > limit : start < limit)) {
    return status_invalid("a delta of %" PRId64 " never leads from %" PRId64 " to %" PRId64, delta,
                          start, limit);
  }
  uint64_t span = delta > 0 ? (uint64_t)limit - (uint64_t)start : (uint64_t)start - (uint64_t)limit;
  uint64_t step = delta > 0 ? (uint64_t)delta : 0 - (uint64_t)delta;
  uint64_t count = span == 0 ? 0 : (span - 1) / step + 1;
  if (count > (uint64_t)MAX_TENSOR_BYTES) {
    return status_invalid("a range of %" PRIu64 " elements is too large", count);
  }
  *out_count = (int64_t)count;
  return STATUS_OK;
}

Status shape_extend(Shape *shape, const Shape *source, int first, int end) {
  if (source->rank == UNKNOWN) {
    shape->rank = UNKNOWN;
    return STATUS_OK;
  }
  for (int axis = first; axis < end; axis++) {
    TRY(shape_append(shape, source->dims[axis]));
  }
  return STATUS_OK;
}

Status shape_insert(Shape *shape, int axis, int64_t size) {
  TRY(shape_append(shape, size));
  for (int later = shape->rank - 1; later > axis; later--) {
    shape->dims[later] = shape->dims[later - 1];
  }
  shape->dims[axis] = size;
  return STATUS_OK;
}

void shape_remove(Shape *shape, int axis) {
  shape->rank--;
  for (int later = axis; later < shape->rank; later++) {
    shape->dims[later] = shape->dims[later + 1];
  }
}

Status input_shape_of_rank(const Inference *inference, int input, int rank, Shape *out_shape) {
  const Shape *shape = input_shape(inference, input);
  if (rank > MAX_RANK) {
    return status_invalid("a rank of %d is above the limit of %d", rank, MAX_RANK);
  }
  if (rank != UNKNOWN) {
    TRY(input_require_rank(inference, input, rank));
  }
  *out_shape = shape->rank == UNKNOWN ? shape_of_rank(rank) : *shape;
  return STATUS_OK;
}

Status vector_integers(const Tensor *vector, Integers *out_integers) {
  if (vector->shape.rank != 1 || vector->count > COUNT_OF(out_integers->values)) {
    return status_misshapen("a vector with an element for each axis is needed, but the shape is %s",
                            shape_text(&vector->shape).text);
  }
  tensor_integers(vector, out_integers);
  return STATUS_OK;
}

Status input_one_integer(Inference *inference, int input, OptionalInteger *out_integer) {
  Integers integers;
  TRY(input_integers(inference, input, &integers));
  if (integers.count != UNKNOWN && integers.count != 1) {
    TRY(input_require_rank(inference, input, 0));
  }
  out_integer->known = integers.count == 1 && integers.known[0];
  out_integer->value = out_integer->known ? integers.values[0] : 0;
  return STATUS_OK;
}

Status input_one_size(Inference *inference, int input, const char *what, int64_t *out_size) {
  OptionalInteger size;
  TRY(input_one_integer(inference, input, &size));
  if (size.value < 0) {
    return status_invalid("%s must not be negative, but is %" PRId64, what, size.value);
  }
  *out_size = size.known ? size.value : UNKNOWN;
  return STATUS_OK;
}

Status input_one_axis(Inference *inference, int input, int rank, int *out_axis) {
  OptionalInteger axis;
  TRY(input_one_integer(inference, input, &axis));
  *out_axis = UNKNOWN;
  if (rank == UNKNOWN) {
    return STATUS_OK;
  }
  /* Of one axis there is no choice, and of none no valid one. */
  return axis.known || rank <= 1 ? shape_axis(axis.value, rank, out_axis) : STATUS_OK;
}

Status input_vector(Inference *inference, int input, Integers *out_integers) {
  TRY(input_require_rank(inference, input, 1));
  return input_integers(inference, input, out_integers);
}

Status input_paddings(Inference *inference, int input, int count, Integers *out_paddings) {
  const Shape *shape = input_shape(inference, input);
  Shape expected = SHAPE(count, 2);
  if (!shape_compatible(shape, &expected)) {
    return status_misshapen("the paddings must have shape %s, a pair for each axis, but have %s",
                            shape_text(&expected).text, shape_text(shape).text);
  }
  TRY(input_integers(inference, input, out_paddings));
  for (int i = 0; i < out_paddings->count; i++) {
    if (out_paddings->known[i] && out_paddings->values[i] < 0) {
      return status_invalid("paddings must not be negative, but one is %" PRId64,
                            out_paddings->values[i]);
    }
  }
  return STATUS_OK;
}
