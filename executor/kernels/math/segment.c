/* Kernels that reduce the rows of each segment, and that count values into bins. */
#include <inttypes.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/combine.h"

static Combine operation_of(Op op) {
  switch (op) {
  case OP_SegmentProd:
  case OP_UnsortedSegmentProd:
    return COMBINE_MULTIPLY;
  case OP_SegmentMax:
  case OP_UnsortedSegmentMax:
    return COMBINE_MAXIMUM;
  case OP_SegmentMin:
  case OP_UnsortedSegmentMin:
    return COMBINE_MINIMUM;
  default:
    return COMBINE_ADD;
  }
}

/* One more than the last id. */
static Status count_sorted_segments(const Tensor *ids, int64_t *out_count) {
  int64_t last = 0;
  for (int64_t i = 0; i < ids->count; i++) {
    int64_t id = tensor_index(ids, i);
    if (id < last || id == INT64_MAX) {
      return status_invalid("segment ids must be sorted and not negative, but segment_ids[%" PRId64
                            "] is %" PRId64,
                            i, id);
    }
    last = id;
  }
  *out_count = ids->count == 0 ? 0 : last + 1;
  return STATUS_OK;
}

/* A segment without rows is 1 for a product, and 0 otherwise. */
static Status run_segment(KernelCall *call) {
  const Tensor *data = call->inputs[0];
  const Tensor *ids = call->inputs[1];
  Combiner combiner;
  TRY(combiner_find(data->dtype, operation_of(call->node->op), &combiner));
  Shape shape = data->shape;
  TRY(count_sorted_segments(ids, &shape.dims[0]));
  TRY(kernel_output_shaped(call, 0, &shape));
  Tensor *output = call->outputs[0];
  fill_identity(output, combiner.how == COMBINE_MULTIPLY ? COMBINE_MULTIPLY : COMBINE_ADD, false);
  int64_t width = tensor_split_at(data, 0).inner;
  for (int64_t row = 0, end; row < ids->count && width > 0; row = end) {
    int64_t id = tensor_index(ids, row);
    for (end = row + 1; end < ids->count && tensor_index(ids, end) == id; end++) {
    }
    combiner_reduce(&combiner, output, id * width, data, row * width, end - row, width, width);
  }
  return STATUS_OK;
}

/* Rows with a negative id are dropped. */
static Status run_unsorted_segment(KernelCall *call) {
  const Tensor *data = call->inputs[0];
  const Tensor *ids = call->inputs[1];
  Combiner combiner;
  TRY(combiner_find(data->dtype, operation_of(call->node->op), &combiner));
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  fill_identity(output, combiner.how, true);
  bool are_in_range = indices_lie_in(ids, INT64_MIN, output->shape.dims[0]);
  for (int64_t row = 0; !are_in_range && row < ids->count; row++) {
    int64_t id = tensor_index(ids, row);
    if (id >= output->shape.dims[0]) {
      return status_invalid("segment_ids[%" PRId64 "] = %" PRId64 " is out of range [0, %" PRId64
                            ")",
                            row, id, output->shape.dims[0]);
    }
  }
  Positions positions = {ids, &output->shape, 1, ids->count, tensor_split_at(output, 0).inner};
  combine_positions(&combiner, output, &positions, data);
  return STATUS_OK;
}

static void count_rows(const Tensor *values, const Tensor *weights, const Tensor *one,
                       const Combiner *combiner, Tensor *output) {
  int64_t bins = shape_dim(&output->shape, -1);
  int64_t row_length = output->shape.rank == 2 ? values->shape.dims[1] : values->count;
  Positions positions = {values, &SHAPE(bins), 1, values->count, 1};
  Offsets offsets;
  for (int64_t i = 0; i < values->count; i += offsets.count) {
    int64_t row = i / row_length;
    positions_locate(&positions, i, (row + 1) * row_length, &offsets);
    for (int k = 0; row > 0 && k < offsets.count; k++) {
      offsets.items[k] += offsets.items[k] < 0 ? 0 : row * bins;
    }
    combiner_apply_at(combiner, output, &offsets, weights ? weights : one, weights ? i : 0,
                      weights != NULL);
  }
}

/* Values past the last bin are dropped. */
static Status run_bincount(KernelCall *call) {
  const Tensor *values = call->inputs[0];
  const Tensor *weights = call->inputs[2];
  bool is_binary = attrs_bool(call->node->attrs, "binary_output");
  Combiner combiner;
  TRY(combiner_find(weights->dtype, is_binary ? COMBINE_ASSIGN : COMBINE_ADD, &combiner));
  bool may_be_negative = !indices_lie_in(values, 0, INT64_MAX);
  for (int64_t i = 0; may_be_negative && i < values->count; i++) {
    if (tensor_index(values, i) < 0) {
      return status_invalid("values must not be negative, but one is %" PRId64,
                            tensor_index(values, i));
    }
  }
  TRY(tensor_create_zeroed(weights->dtype, &call->types[0].shape, &call->outputs[0]));
  Tensor *one;
  TRY(tensor_create_scalar(weights->dtype, 1, &one));
  count_rows(values, is_binary || weights->count == 0 ? NULL : weights, one, &combiner,
             call->outputs[0]);
  tensor_release(one);
  return STATUS_OK;
}

const Kernel segment_kernels[] = {
    {OP_SegmentSum, run_segment, NULL, KERNEL_WIDENS_HALVES},
    {OP_SegmentProd, run_segment, NULL, KERNEL_WIDENS_HALVES},
    {OP_SegmentMax, run_segment},
    {OP_SegmentMin, run_segment},
    {OP_UnsortedSegmentSum, run_unsorted_segment, NULL, KERNEL_WIDENS_HALVES},
    {OP_UnsortedSegmentProd, run_unsorted_segment, NULL, KERNEL_WIDENS_HALVES},
    {OP_UnsortedSegmentMax, run_unsorted_segment},
    {OP_UnsortedSegmentMin, run_unsorted_segment},
    {OP_Bincount, run_bincount},
    {OP_DenseBincount, run_bincount},
    {0},
};
