/* Kernels on sparse tensors, which are indices [entries, rank], values and a dense shape. */
#include <inttypes.h>

#include "executor/kernels/array/indices.h"
#include "functions/ops/sizes.h"

static Status run_sparse_to_dense(KernelCall *call) {
  const Tensor *indices = call->inputs[0];
  const Tensor *values = call->inputs[2];
  TRY(kernel_output(call, 0));
  Tensor *dense = call->outputs[0];
  fill_elements(dense, 0, dense->count, call->inputs[3]);
  int64_t count = indices->shape.rank == 0 ? 1 : indices->shape.dims[0];
  if (dense->shape.rank == 0 && count > 1) {
    return status_misshapen("a scalar cannot hold %" PRId64 " entries", count);
  }
  Positions positions = {indices, &dense->shape, dense->shape.rank, count, 1};
  TRY(positions_check(&positions));
  bool validates = attrs_bool(call->node->attrs, "validate_indices");
  int64_t previous = -1;
  Offsets offsets;
  for (int64_t i = 0; i < count; i++) {
    if (i % MOST_OFFSETS == 0) {
      positions_locate(&positions, i, count, &offsets);
    }
    int64_t offset = offsets.items[i % MOST_OFFSETS];
    if (validates && offset <= previous) {
      return status_invalid("indices[%" PRId64 "] is %s", i,
                            offset == previous ? "repeated" : "out of order");
    }
    tensor_copy_elements(dense, offset, values, values->shape.rank == 0 ? 0 : i, 1);
    previous = offset;
  }
  return STATUS_OK;
}

/* The product of the sizes that are not -1, and the place of the one that is, if that is allowed.
 */
static Status multiply_sizes(const Tensor *sizes, int64_t *out_product, int64_t *out_open_axis) {
  *out_product = 1;
  for (int64_t axis = 0; axis < sizes->count; axis++) {
    int64_t size = tensor_index(sizes, axis);
    if (size == -1 && out_open_axis && *out_open_axis == UNKNOWN) {
      *out_open_axis = axis;
    } else if (size < 0) {
      return status_misshapen("size %" PRId64 " of a shape cannot be %" PRId64, axis, size);
    } else {
      TRY(size_multiply(*out_product, size, out_product));
    }
  }
  return STATUS_OK;
}

/* Makes output 1, the new shape with its -1 solved. */
static Status output_new_shape(KernelCall *call) {
  int64_t count = 0;
  int64_t given = 0;
  int64_t open_axis = UNKNOWN;
  TRY(multiply_sizes(call->inputs[1], &count, NULL));
  TRY(multiply_sizes(call->inputs[2], &given, &open_axis));
  if (open_axis == UNKNOWN ? count != given : given == 0 || count % given != 0) {
    return status_invalid("cannot reshape a sparse tensor of %" PRId64 " elements to %s%" PRId64,
                          count, open_axis == UNKNOWN ? "" : "a multiple of ", given);
  }
  TRY(tensor_clone(call->inputs[2], &call->outputs[1]));
  if (open_axis != UNKNOWN) {
    tensor_set_index(call->outputs[1], open_axis, count / given);
  }
  return STATUS_OK;
}

static Status run_sparse_reshape(KernelCall *call) {
  TRY(output_new_shape(call));
  TRY(kernel_output(call, 0));
  const Tensor *old_shape = call->inputs[1];
  const Tensor *new_shape = call->outputs[1];
  const int64_t *from = call->inputs[0]->data;
  int64_t *to = call->outputs[0]->data;
  for (int64_t done = 0; done < call->outputs[0]->count; done += new_shape->count) {
    uint64_t offset = 0;
    for (int64_t axis = 0; axis < old_shape->count; axis++, from++) {
      int64_t size = tensor_index(old_shape, axis);
      if (*from < 0 || *from >= size) {
        return status_invalid("the index %" PRId64 " is not in [0, %" PRId64 ")", *from, size);
      }
      offset = offset * (uint64_t)size + (uint64_t)*from;
    }
    for (int64_t axis = new_shape->count - 1; axis >= 0; axis--) {
      uint64_t size = (uint64_t)tensor_index(new_shape, axis);
      if (size == 0) {
        return status_invalid("a sparse tensor without elements cannot have entries");
      }
      to[done + axis] = (int64_t)(offset % size);
      offset /= size;
    }
  }
  return STATUS_OK;
}

/* Marks the empty rows, and turns `places`, a zero for each row, into where each row starts. */
static Status place_rows(KernelCall *call, int64_t *places, int64_t *out_total) {
  const Tensor *indices = call->inputs[0];
  int64_t rows = call->outputs[2]->count;
  for (int64_t entry = 0; entry < indices->shape.dims[0]; entry++) {
    int64_t row = tensor_index(indices, entry * indices->shape.dims[1]);
    if (row < 0 || row >= rows) {
      return status_invalid("the row %" PRId64 " is not in [0, %" PRId64 ")", row, rows);
    }
    places[row]++;
  }
  bool *is_empty = call->outputs[2]->data;
  *out_total = 0;
  for (int64_t row = 0; row < rows; row++) {
    is_empty[row] = places[row] == 0;
    int64_t length = is_empty[row] ? 1 : places[row];
    places[row] = *out_total;
    *out_total += length;
  }
  return STATUS_OK;
}

static Status fill_empty_rows(KernelCall *call, int64_t *places) {
  const Tensor *indices = call->inputs[0];
  int64_t rank = indices->shape.dims[1];
  int64_t total = 0;
  TRY(place_rows(call, places, &total));
  TRY(tensor_create_zeroed(DTYPE_INT64, &SHAPE(total, rank), &call->outputs[0]));
  TRY(kernel_output_shaped(call, 1, &SHAPE(total)));
  for (int64_t row = 0; row < call->outputs[2]->count; row++) {
    tensor_set_index(call->outputs[0], places[row] * rank, row);
    tensor_copy_elements(call->outputs[1], places[row], call->inputs[3], 0, 1);
  }
  for (int64_t entry = 0; entry < indices->shape.dims[0]; entry++) {
    int64_t place = places[tensor_index(indices, entry * rank)]++;
    tensor_copy_elements(call->outputs[0], place * rank, indices, entry * rank, rank);
    tensor_copy_elements(call->outputs[1], place, call->inputs[1], entry, 1);
    tensor_set_index(call->outputs[3], entry, place);
  }
  return STATUS_OK;
}

static Status run_sparse_fill_empty_rows(KernelCall *call) {
  TRY(kernel_output(call, 2));
  TRY(kernel_output(call, 3));
  Tensor *places = NULL;
  TRY(tensor_create_zeroed(DTYPE_INT64, &call->outputs[2]->shape, &places));
  Status status = fill_empty_rows(call, places->data);
  tensor_release(places);
  return status;
}

const Kernel sparse_kernels[] = {
    {OP_SparseToDense, run_sparse_to_dense},
    {OP_SparseReshape, run_sparse_reshape},
    {OP_SparseFillEmptyRows, run_sparse_fill_empty_rows},
    {0},
};
