/* Sparse tensors inside variants, which is how they travel through lists, and so through map_fn.
 * Each takes three variants in a row, along the last axis. */
#include <inttypes.h>

#include "executor/kernels/array/strided.h"
#include "executor/objects/bundle.h"
#include "functions/ops/sizes.h"

enum { PART_INDICES, PART_VALUES, PART_SHAPE, PART_COUNT };

static Tensor *part_of(const Tensor *variants, int64_t row, int part) {
  const Bundle *bundle = bundle_at(variants, row * PART_COUNT + part, &sparse_part_class);
  return bundle ? bundle->parts[0] : NULL;
}

static Status run_serialize(KernelCall *call) {
  TRY(kernel_output(call, 0));
  for (int part = 0; part < PART_COUNT; part++) {
    TRY(bundle_create(&sparse_part_class, &call->inputs[part], 1,
                      tensor_at(call->outputs[0], part)));
  }
  return STATUS_OK;
}

static Status output_part(KernelCall *call, int64_t row, int part, const Shape *shape) {
  Object **slot = tensor_at(call->outputs[0], row * PART_COUNT + part);
  TRY(bundle_create(&sparse_part_class, NULL, 1, slot));
  return tensor_create(call->inputs[part]->dtype, shape, &((Bundle *)*slot)->parts[0]);
}

/* Makes one row of a batch from the entries that it has, from `first` up to `end`. */
static Status output_row(KernelCall *call, int64_t row, int64_t first, int64_t end) {
  int64_t rank = call->inputs[PART_SHAPE]->count - 1;
  const Tensor *rows = call->outputs[0];
  TRY(output_part(call, row, PART_INDICES, &SHAPE(end - first, rank)));
  TRY(output_part(call, row, PART_VALUES, &SHAPE(end - first)));
  TRY(output_part(call, row, PART_SHAPE, &SHAPE(rank)));
  for (int64_t entry = first; entry < end; entry++) {
    tensor_copy_elements(part_of(rows, row, PART_INDICES), (entry - first) * rank,
                         call->inputs[PART_INDICES], entry * (rank + 1) + 1, rank);
  }
  tensor_copy_elements(part_of(rows, row, PART_VALUES), 0, call->inputs[PART_VALUES], first,
                       end - first);
  tensor_copy_elements(part_of(rows, row, PART_SHAPE), 0, call->inputs[PART_SHAPE], 1, rank);
  return STATUS_OK;
}

static Status run_serialize_many(KernelCall *call) {
  const Tensor *indices = call->inputs[PART_INDICES];
  int64_t row_count = tensor_index(call->inputs[PART_SHAPE], 0);
  int64_t entry_count = indices->shape.dims[0];
  TRY(kernel_output_shaped(call, 0, &SHAPE(row_count, PART_COUNT)));
  int64_t end = 0;
  for (int64_t row = 0; row < row_count; row++) {
    int64_t first = end;
    while (end < entry_count && tensor_index(indices, end * indices->shape.dims[1]) == row) {
      end++;
    }
    TRY(output_row(call, row, first, end));
  }
  if (end < entry_count) {
    return status_invalid("indices[%" PRId64 "] is out of order or out of range", end);
  }
  return STATUS_OK;
}

/* Only the two ops above make parts, but a graph may have moved them about. */
static Status check_row(const KernelCall *call, int64_t row) {
  const Tensor *indices = part_of(call->inputs[0], row, PART_INDICES);
  const Tensor *values = part_of(call->inputs[0], row, PART_VALUES);
  const Tensor *sizes = part_of(call->inputs[0], row, PART_SHAPE);
  if (!indices || !values || !sizes || indices->dtype != DTYPE_INT64 ||
      sizes->dtype != DTYPE_INT64 || values->shape.rank != 1 || sizes->shape.rank != 1 ||
      !shape_equal(&indices->shape, &SHAPE(values->count, sizes->count))) {
    return status_invalid("row %" PRId64 " is no sparse tensor", row);
  }
  if (values->dtype != call->types[PART_VALUES].dtype) {
    return status_invalid("the values of row %" PRId64 " are %s, not %s", row,
                          dtype_name(values->dtype), dtype_name(call->types[PART_VALUES].dtype));
  }
  if (sizes->count != part_of(call->inputs[0], 0, PART_SHAPE)->count) {
    return status_invalid("rows 0 and %" PRId64 " have different ranks", row);
  }
  return STATUS_OK;
}

/* The axes of the batch, and then the largest size that any row has along each of its own. */
static Status output_dense_shape(KernelCall *call, int64_t row_count) {
  const Tensor *rows = call->inputs[0];
  int batch_rank = rows->shape.rank - 1;
  int64_t rank = part_of(rows, 0, PART_SHAPE)->count;
  TRY(tensor_create_zeroed(DTYPE_INT64, &SHAPE(batch_rank + rank), &call->outputs[PART_SHAPE]));
  int64_t *sizes = call->outputs[PART_SHAPE]->data;
  memcpy(sizes, rows->shape.dims, (size_t)batch_rank * sizeof *sizes);
  for (int64_t row = 0; row < row_count; row++) {
    for (int64_t axis = 0; axis < rank; axis++) {
      int64_t size = tensor_index(part_of(rows, row, PART_SHAPE), axis);
      sizes[batch_rank + axis] = size > sizes[batch_rank + axis] ? size : sizes[batch_rank + axis];
    }
  }
  return STATUS_OK;
}

/* Copies the entries of a row to the outputs, from `first` on, behind its place in the batch. */
static void join_row(KernelCall *call, int64_t row, int64_t first) {
  const Tensor *rows = call->inputs[0];
  const Tensor *values = part_of(rows, row, PART_VALUES);
  int batch_rank = rows->shape.rank - 1;
  int64_t rank = call->outputs[PART_SHAPE]->count - batch_rank;
  tensor_copy_elements(call->outputs[PART_VALUES], first, values, 0, values->count);
  for (int64_t entry = 0; entry < values->count; entry++) {
    int64_t offset = (first + entry) * (batch_rank + rank);
    int64_t place = row;
    for (int axis = batch_rank - 1; axis >= 0; axis--) {
      tensor_set_index(call->outputs[PART_INDICES], offset + axis, place % rows->shape.dims[axis]);
      place /= rows->shape.dims[axis];
    }
    tensor_copy_elements(call->outputs[PART_INDICES], offset + batch_rank,
                         part_of(rows, row, PART_INDICES), entry * rank, rank);
  }
}

static Status run_deserialize(KernelCall *call) {
  const Tensor *rows = call->inputs[0];
  int64_t row_count = rows->count / PART_COUNT;
  if (row_count == 0) {
    return status_invalid("an empty batch does not tell the rank of its sparse tensors");
  }
  int64_t entry_count = 0;
  for (int64_t row = 0; row < row_count; row++) {
    TRY(check_row(call, row));
    TRY(size_add(entry_count, part_of(rows, row, PART_VALUES)->count, &entry_count));
  }
  TRY(output_dense_shape(call, row_count));
  TRY(kernel_output_shaped(call, PART_INDICES,
                           &SHAPE(entry_count, call->outputs[PART_SHAPE]->count)));
  TRY(kernel_output_shaped(call, PART_VALUES, &SHAPE(entry_count)));
  int64_t first = 0;
  for (int64_t row = 0; row < row_count; row++) {
    join_row(call, row, first);
    first += part_of(rows, row, PART_VALUES)->count;
  }
  return STATUS_OK;
}

const Kernel sparse_variant_kernels[] = {
    {OP_SerializeSparse, run_serialize},
    {OP_SerializeManySparse, run_serialize_many},
    {OP_DeserializeSparse, run_deserialize},
    {0},
};
