/* Checks and follows the indices of gathers and scatters. */
#include "executor/kernels/array/indices.h"

#include <inttypes.h>

#include "executor/kernels/math/combine.h"
#include "executor/vector/gather_loops.h"
#include "functions/support/arithmetic.h"

bool indices_lie_in(const Tensor *indices, int64_t low, int64_t limit) {
  enum { FEW = 16 };
  if (indices->count > FEW && indices->dtype == DTYPE_INT32 && low <= 0) {
    uint32_t most; /* A negative index is a huge one, so one pass finds both kinds of culprit. */
    reduce_loops_of(DTYPE_UINT32)
        ->reduce_rows(COMBINE_MAXIMUM, &most, indices->data, 1, indices->count);
    if (most < limit && most <= INT32_MAX) {
      return true;
    }
  }
  union {
    int32_t narrow[2];
    int64_t wide[2];
  } room;
  Tensor extremes;
  if (indices->count > FEW && indices->dtype != DTYPE_UINT64) {
    extremes = (Tensor){
        .dtype = indices->dtype, .element_size = indices->element_size, .count = 2, .data = &room};
    const ReduceLoops *loops = reduce_loops_of(indices->dtype);
    loops->reduce_rows(COMBINE_MINIMUM, tensor_at(&extremes, 0), indices->data, 1, indices->count);
    loops->reduce_rows(COMBINE_MAXIMUM, tensor_at(&extremes, 1), indices->data, 1, indices->count);
    indices = &extremes;
  }
  for (int64_t i = 0; i < indices->count; i++) {
    if (tensor_index(indices, i) < low || tensor_index(indices, i) >= limit) {
      return false;
    }
  }
  return true;
}

Status indices_check(const Tensor *indices, int64_t limit) {
  if (indices_lie_in(indices, 0, limit)) {
    return STATUS_OK;
  }
  for (int64_t i = 0; i < indices->count; i++) {
    int64_t index = tensor_index(indices, i);
    if (index < 0 || index >= limit) {
      return status_invalid("indices[%" PRId64 "] = %" PRId64 " is not in [0, %" PRId64 ")", i,
                            index, limit);
    }
  }
  return STATUS_OK;
}

Positions positions_of(const Tensor *indices, int depth, const Tensor *tensor, const Tensor *runs) {
  Positions positions = {indices, &tensor->shape, depth, 0, runs->count > 0};
  for (int axis = depth; axis < tensor->shape.rank; axis++) {
    positions.width *= tensor->shape.dims[axis];
  }
  if (depth > 0) {
    positions.count = depth == 1 ? indices->count : indices->count / depth;
  } else if (positions.width > 0) {
    positions.count = runs->count / positions.width;
  }
  return positions;
}

int64_t position_offset(const Positions *positions, int64_t index) {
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

void positions_locate(const Positions *positions, int64_t first, int64_t end,
                      Offsets *out_offsets) {
  int count = out_offsets->count = (int)lesser(end - first, MOST_OFFSETS);
  int64_t width = out_offsets->width = positions->width;
  const Tensor *indices = positions->indices;
  int64_t size = positions->depth == 1 ? positions->shape->dims[0] : INT64_MAX;
  bool fits = size <= INT32_MAX && width <= INT32_MAX;
  if (fits && indices->dtype == DTYPE_INT32) {
    VECTOR_SELECT(gather_loops)
        ->locate_narrow(out_offsets->items, tensor_at(indices, first), count, (int32_t)size,
                        (int32_t)width);
  } else if (fits && indices->dtype == DTYPE_INT64) {
    VECTOR_SELECT(gather_loops)
        ->locate_wide(out_offsets->items, tensor_at(indices, first), count, (int32_t)size,
                      (int32_t)width);
  } else {
    for (int i = 0; i < count; i++) {
      out_offsets->items[i] = position_offset(positions, first + i);
    }
  }
}

typedef struct {
  char *scattered;
  char *adjacent;
  int64_t element_size;
  const Offsets *offsets;
} Transfer;

/* With a constant `size`, each memcpy becomes one move. */
static inline __attribute__((always_inline)) void move_runs(Transfer transfer, bool reads,
                                                            size_t size) {
  for (int i = 0, count = transfer.offsets->count; i < count; i++, transfer.adjacent += size) {
    int64_t offset = transfer.offsets->items[i];
    if (offset >= 0) {
      char *run = transfer.scattered + offset * transfer.element_size;
      memcpy(reads ? transfer.adjacent : run, reads ? run : transfer.adjacent, size);
    } else if (reads) {
      memset(transfer.adjacent, 0, size);
    }
  }
}

static inline __attribute__((always_inline)) void move_any_runs(Transfer transfer, bool reads) {
  size_t size = (size_t)(transfer.offsets->width * transfer.element_size);
  switch (size) {
  case 1:
    move_runs(transfer, reads, 1);
    break;
  case 4:
    move_runs(transfer, reads, 4);
    break;
  case 8:
    move_runs(transfer, reads, 8);
    break;
  case 12:
    move_runs(transfer, reads, 12);
    break;
  case 16:
    move_runs(transfer, reads, 16);
    break;
  default:
    move_runs(transfer, reads, size);
  }
}

void read_runs(Tensor *target, int64_t to, const Tensor *source, int64_t from,
               const Offsets *offsets) {
  if (!dtype_is_boxed(source->dtype)) {
    move_any_runs(
        (Transfer){tensor_at(source, from), tensor_at(target, to), source->element_size, offsets},
        true);
    return;
  }
  for (int i = 0; i < offsets->count; i++, to += offsets->width) {
    if (offsets->items[i] >= 0) {
      tensor_copy_elements(target, to, source, from + offsets->items[i], offsets->width);
    } else {
      fill_elements(target, to, offsets->width, NULL);
    }
  }
}

void write_runs(Tensor *target, const Offsets *offsets, const Tensor *source, int64_t from) {
  if (!dtype_is_boxed(source->dtype)) {
    move_any_runs((Transfer){target->data, tensor_at(source, from), source->element_size, offsets},
                  false);
    return;
  }
  for (int i = 0; i < offsets->count; i++, from += offsets->width) {
    if (offsets->items[i] >= 0) {
      tensor_copy_elements(target, offsets->items[i], source, from, offsets->width);
    }
  }
}

static int64_t least_size(const Positions *positions) {
  int64_t least = INT64_MAX;
  for (int axis = 0; axis < positions->depth; axis++) {
    least = lesser(least, positions->shape->dims[axis]);
  }
  return least;
}

Status positions_check(const Positions *positions) {
  if (indices_lie_in(positions->indices, 0, least_size(positions))) {
    return STATUS_OK;
  }
  for (int64_t i = 0; i < positions->count; i++) {
    for (int axis = 0; axis < positions->depth; axis++) {
      int64_t index = tensor_index(positions->indices, i * positions->depth + axis);
      int64_t size = positions->shape->dims[axis];
      if (index < 0 || index >= size) {
        return status_misshapen("indices[%" PRId64 "] = %" PRId64 " is not in [0, %" PRId64
                                "), on axis %d of shape %s",
                                i, index, size, axis, shape_text(positions->shape).text);
      }
    }
  }
  return STATUS_OK;
}

Status prepare_index_policy(const KernelSetup *setup, const void **out_plan) {
  const char *policy = attrs_string(setup->node->attrs, "bad_indices_policy");
  *out_plan = strcmp(policy, "IGNORE") == 0 ? policy : NULL;
  return STATUS_OK;
}

int64_t broadcast_index(const Tensor *operand, const Shape *whole, int64_t index) {
  int64_t offset = 0;
  int64_t step = 1;
  for (int back = 1; back <= operand->shape.rank; back++) {
    int64_t size = operand->shape.dims[operand->shape.rank - back];
    offset += index % size * step;
    step *= size;
    index /= whole->dims[whole->rank - back];
  }
  return offset;
}
