/* Checks indices before a gather or a scatter uses them. */
#include "executor/kernels/array/indices.h"

#include <inttypes.h>

Status indices_check(const Tensor *indices, int64_t limit) {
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

Status positions_check(const Positions *positions) {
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
