/* Kernels that join tensors along an axis, and split them again.
 *
 * Around its axis, a joined tensor is rows that each hold one run from every part. With a single
 * row, a part is a view, and a first part that nobody else holds grows in place. */
#include "executor/kernels/array/strided.h"
#include "functions/support/pool.h"

/* The number of rows of a tensor that is not empty. */
static int64_t rows_before(const Shape *shape, int axis) {
  int64_t rows = 1;
  for (int before = 0; before < axis; before++) {
    rows *= shape->dims[before];
  }
  return rows;
}

/* Division is slow enough to show on tiny tensors, which mostly have one row. */
static int64_t row_width(const Tensor *tensor, int64_t rows) {
  return rows == 1 ? tensor->count : tensor->count / rows;
}

/* Copies inputs [first, end) into the output, from position `offset` in each row on. */
static void join_parts(KernelCall *call, int first, int end, int axis, int64_t offset) {
  Tensor *whole = call->outputs[0];
  if (whole->count == 0) {
    return;
  }
  int64_t rows = rows_before(&whole->shape, axis);
  int64_t step = row_width(whole, rows);
  for (int i = first; i < end; i++) {
    int64_t width = row_width(call->inputs[i], rows);
    copy_rows(whole, offset, step, call->inputs[i], 0, width, rows, width);
    offset += width;
  }
}

/* Whether the first input looks like a sequence that a loop appends to, and may be overwritten. */
static bool is_growing(const KernelCall *call, int axis, int64_t total) {
  const Tensor *first = call->inputs[0];
  if (!kernel_owns_input(call, 0) || first->base || dtype_is_boxed(first->dtype) || total <= 0 ||
      first->count < total - first->count || rows_before(&first->shape, axis) != 1 ||
      shape_is_known(value_shape(call->node->inputs[0]))) {
    return false;
  }
  for (int i = 1; i < call->node->input_count; i++) {
    if (call->inputs[i] == first) {
      return false;
    }
  }
  return true;
}

/* The elements that fit in the block of a tensor that owns them. */
static int64_t capacity_of(const Tensor *tensor) {
  size_t header = (size_t)((const char *)tensor->data - (const char *)tensor);
  return (int64_t)((block_size(tensor->size_class) - header) / tensor->element_size);
}

/* Appends in place, or moves to twice the room, so that appending takes amortised constant time. */
static Status append_parts(KernelCall *call, int axis, int64_t total) {
  Tensor *first = call->inputs[0];
  bool fits = total <= capacity_of(first);
  int64_t kept = fits ? first->count : 0;
  if (fits) {
    call->outputs[0] = tensor_retain(first);
  } else {
    TRY(kernel_output_shaped(call, 0, &SHAPE(2 * first->count)));
  }
  call->outputs[0]->shape = call->types[0].shape;
  call->outputs[0]->count = total;
  join_parts(call, fits, call->node->input_count - 1, axis, kept);
  return STATUS_OK;
}

static Status run_concat(KernelCall *call) {
  int count = call->node->input_count - 1;
  const Shape *shape = &call->types[0].shape;
  int axis = tensor_axis(call->inputs[count], shape->rank);
  int64_t total = shape_count(shape);
  if (is_growing(call, axis, total)) {
    return append_parts(call, axis, total);
  }
  TRY(kernel_output(call, 0));
  join_parts(call, 0, count, axis, 0);
  return STATUS_OK;
}

static int planned_axis(const KernelCall *call, int rank) {
  int64_t axis = *(const int64_t *)call->plan;
  return (int)(axis < 0 ? axis + rank : axis);
}

static Status run_pack(KernelCall *call) {
  const Shape *shape = &call->types[0].shape;
  if (call->node->input_count == 1) {
    return kernel_output_part(call, 0, 0, 0, shape);
  }
  TRY(kernel_output(call, 0));
  join_parts(call, 0, call->node->input_count, planned_axis(call, shape->rank), 0);
  return STATUS_OK;
}

/* Deals an input out to the outputs, whose shapes the rule gave. */
static Status split_parts(KernelCall *call, int input, int axis) {
  const Tensor *whole = call->inputs[input];
  int64_t rows = whole->count == 0 ? 1 : rows_before(&whole->shape, axis);
  int64_t step = row_width(whole, rows);
  int64_t offset = 0;
  for (int i = 0; i < call->node->output_count; i++) {
    if (rows == 1) {
      TRY(kernel_output_part(call, i, input, offset, &call->types[i].shape));
      offset += call->outputs[i]->count;
    } else {
      TRY(kernel_output(call, i));
      int64_t width = row_width(call->outputs[i], rows);
      copy_rows(call->outputs[i], 0, width, whole, offset, step, rows, width);
      offset += width;
    }
  }
  return STATUS_OK;
}

static Status run_split(KernelCall *call) {
  return split_parts(call, 1, tensor_axis(call->inputs[0], call->inputs[1]->shape.rank));
}

static Status run_split_v(KernelCall *call) {
  return split_parts(call, 0, tensor_axis(call->inputs[2], call->inputs[0]->shape.rank));
}

static Status run_unpack(KernelCall *call) {
  return split_parts(call, 0, planned_axis(call, call->inputs[0]->shape.rank));
}

static Status run_concat_offset(KernelCall *call) {
  uint64_t offset = 0;
  for (int i = 0; i < call->node->output_count; i++) {
    const Tensor *sizes = call->inputs[1 + i];
    int joined_axis = tensor_axis(call->inputs[0], (int)sizes->count);
    TRY(kernel_output(call, i));
    for (int axis = 0; axis < sizes->count; axis++) {
      if (axis != joined_axis && tensor_index(sizes, axis) != tensor_index(call->inputs[1], axis)) {
        return status_invalid("shape %d differs from the first on axis %d", i, axis);
      }
      tensor_set_index(call->outputs[i], axis, axis == joined_axis ? (int64_t)offset : 0);
    }
    offset += (uint64_t)tensor_index(sizes, joined_axis);
  }
  return STATUS_OK;
}

const Kernel join_kernels[] = {
    {OP_ConcatV2, run_concat},
    {OP_ConcatOffset, run_concat_offset},
    {OP_Pack, run_pack, prepare_axis},
    {OP_Split, run_split},
    {OP_SplitV, run_split_v},
    {OP_Unpack, run_unpack, prepare_axis},
    {0},
};
