/* Kernels on ragged tensors: flat values, and for each ragged axis a partition of the items of one
 * level into rows, which are the items of the level above. */
#include <inttypes.h>
#include <math.h>

#include "executor/kernels/array/strided.h"
#include "functions/ops/sizes.h"

enum { SHAPE_INPUT, VALUES_INPUT, DEFAULT_INPUT, FIRST_PARTITION_INPUT };

typedef struct {
  const Tensor *tensor;
  bool has_splits; /* Where each row starts, and the last ends. Otherwise the row of each item. */
} Partition;

static int64_t item_count(Partition partition) {
  if (partition.has_splits && partition.tensor->count > 0) {
    return tensor_index(partition.tensor, partition.tensor->count - 1);
  }
  return partition.tensor->count;
}

/* Checks a partition into `rows` rows, and finds the length of the longest. */
static Status measure_partition(Partition partition, int64_t rows, int64_t *out_longest) {
  const Tensor *tensor = partition.tensor;
  if (partition.has_splits && tensor->count > 0 &&
      (tensor->count - 1 != rows || tensor_index(tensor, 0) != 0)) {
    return status_invalid("row splits must start with 0 and describe %" PRId64 " rows", rows);
  }
  *out_longest = 0;
  int64_t previous = 0;
  int64_t length = 0;
  for (int64_t i = 0; i < tensor->count; i++) {
    int64_t value = tensor_index(tensor, i);
    if (value < previous || (!partition.has_splits && value >= rows)) {
      return status_invalid("element %" PRId64 " of a row partition, %" PRId64
                            ", is out of order or out of range",
                            i, value);
    }
    length = value == previous ? length + 1 : 1;
    int64_t row_length = partition.has_splits ? value - previous : length;
    *out_longest = row_length > *out_longest ? row_length : *out_longest;
    previous = value;
  }
  return STATUS_OK;
}

typedef struct {
  int64_t rows;
  int level_count;
  Partition levels[MAX_RANK];
} Ragged;

/* Reads the partitions, and gives each size that `shape` leaves open the least that holds all. */
static Status read_ragged(const KernelCall *call, Ragged *ragged, Shape *shape) {
  const Attr *kinds = attrs_find(call->node->attrs, "row_partition_types");
  Tensor *const *tensors = &call->inputs[FIRST_PARTITION_INPUT];
  bool is_sized = bytes_equal_string(kinds->strings[0], "FIRST_DIM_SIZE");
  ragged->rows = is_sized ? tensor_index(tensors[0], 0) : tensors[0]->count - 1;
  if (ragged->rows < 0) {
    return status_invalid("a ragged tensor cannot have %" PRId64 " rows", ragged->rows);
  }
  shape->dims[0] = size_either(shape->dims[0], ragged->rows);
  ragged->level_count = kinds->count - is_sized;
  int64_t items = ragged->rows;
  for (int level = 0; level < ragged->level_count; level++) {
    int i = level + is_sized;
    Partition partition = {tensors[i], bytes_equal_string(kinds->strings[i], "ROW_SPLITS")};
    int64_t longest = 0;
    TRY(measure_partition(partition, items, &longest));
    shape->dims[level + 1] = size_either(shape->dims[level + 1], longest);
    ragged->levels[level] = partition;
    items = item_count(partition);
  }
  int64_t value_count = call->inputs[VALUES_INPUT]->shape.dims[0];
  if (items != value_count) {
    return status_invalid("the partitions describe %" PRId64 " values, but there are %" PRId64,
                          items, value_count);
  }
  return STATUS_OK;
}

/* The first item of a row, or for the row past the last the number of items. */
static int64_t row_start(Partition partition, int64_t row) {
  if (partition.has_splits) {
    return partition.tensor->count > 0 ? tensor_index(partition.tensor, row) : 0;
  }
  int64_t low = 0;
  int64_t high = partition.tensor->count;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    if (tensor_index(partition.tensor, middle) < row) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

/* Copies as many of the items [first, end) of `level` as fit along that axis of the output. */
static void copy_items(KernelCall *call, const Ragged *ragged, int level, int64_t first,
                       int64_t end, int64_t offset) {
  Tensor *output = call->outputs[0];
  AxisSplit split = tensor_split_at(output, level);
  int64_t count = end - first < split.size ? end - first : split.size;
  if (level == ragged->level_count) {
    tensor_copy_elements(output, offset, call->inputs[VALUES_INPUT], first * split.inner,
                         count * split.inner);
    return;
  }
  Partition partition = ragged->levels[level];
  for (int64_t i = 0; i < count; i++) {
    copy_items(call, ragged, level + 1, row_start(partition, first + i),
               row_start(partition, first + i + 1), offset + i * split.inner);
  }
}

static Status run_ragged_to_tensor(KernelCall *call) {
  Shape shape = call->types[0].shape;
  Ragged ragged;
  TRY(read_ragged(call, &ragged, &shape));
  TRY(kernel_output_shaped(call, 0, &shape));
  ResolvedSlice all = {.rank = shape.rank, .shape = shape};
  for (int axis = 0; axis < shape.rank; axis++) {
    all.stride[axis] = 1;
    all.size[axis] = shape.dims[axis];
  }
  TRY(slice_write(call->outputs[0], &all, call->inputs[DEFAULT_INPUT]));
  copy_items(call, &ragged, 0, 0, ragged.rows, 0);
  return STATUS_OK;
}

/* Where a row's start, limit or delta is: a scalar serves every row. */
static int64_t bound_place(const KernelCall *call, int input, int64_t row) {
  return call->inputs[input]->shape.rank == 0 ? 0 : row;
}

/* A range that leads away from its limit is empty. */
static Status count_range(const KernelCall *call, int64_t row, int64_t *out_count) {
  double reals[3];
  int64_t integers[3];
  bool is_integer = dtype_is_integer(call->inputs[0]->dtype);
  for (int i = 0; i < 3; i++) {
    reals[i] = tensor_get_real(call->inputs[i], bound_place(call, i, row));
    integers[i] = is_integer ? tensor_index(call->inputs[i], bound_place(call, i, row)) : 0;
  }
  if (reals[2] == 0) {
    return status_invalid("a delta must not be zero");
  }
  double steps = (reals[1] - reals[0]) / reals[2];
  if (steps < 0) {
    *out_count = 0;
    return STATUS_OK;
  }
  if (is_integer) {
    return range_count(integers[0], integers[1], integers[2], out_count);
  }
  if (!(steps <= (double)MAX_TENSOR_BYTES)) {
    return status_invalid("the range from %g to %g by %g is too large", reals[0], reals[1],
                          reals[2]);
  }
  *out_count = (int64_t)ceil(call->inputs[0]->dtype == DTYPE_FLOAT64 ? steps : (float)steps);
  return STATUS_OK;
}

static void fill_range(KernelCall *call, int64_t row) {
  Tensor *values = call->outputs[1];
  int64_t first = tensor_index(call->outputs[0], row);
  int64_t count = tensor_index(call->outputs[0], row + 1) - first;
  int64_t start = bound_place(call, 0, row);
  int64_t delta = bound_place(call, 2, row);
  for (int64_t i = 0; i < count; i++) {
    if (dtype_is_integer(values->dtype)) {
      uint64_t moved = (uint64_t)i * (uint64_t)tensor_index(call->inputs[2], delta);
      tensor_set_index(values, first + i,
                       (int64_t)((uint64_t)tensor_index(call->inputs[0], start) + moved));
    } else {
      double moved = (double)i * tensor_get_real(call->inputs[2], delta);
      tensor_set_real(values, first + i, tensor_get_real(call->inputs[0], start) + moved);
    }
  }
}

static Status run_ragged_range(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Tensor *splits = call->outputs[0];
  int64_t rows = splits->count - 1;
  int64_t total = 0;
  tensor_set_index(splits, 0, 0);
  for (int64_t row = 0; row < rows; row++) {
    int64_t count = 0;
    TRY(count_range(call, row, &count));
    TRY(size_add(total, count, &total));
    tensor_set_index(splits, row + 1, total);
    if (tensor_index(splits, row + 1) != total) {
      return status_invalid("%" PRId64 " values are too many for splits of type %s", total,
                            dtype_name(splits->dtype));
    }
  }
  TRY(kernel_output_shaped(call, 1, &SHAPE(total)));
  for (int64_t row = 0; row < rows; row++) {
    fill_range(call, row);
  }
  return STATUS_OK;
}

const Kernel ragged_kernels[] = {
    {OP_RaggedTensorToTensor, run_ragged_to_tensor},
    {OP_RaggedRange, run_ragged_range},
    {0},
};
