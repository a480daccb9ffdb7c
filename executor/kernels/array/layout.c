/* Kernels that reorder or repeat elements. Each describes its work as strided copies. */
#include <inttypes.h>

#include "executor/kernels/array/strided.h"

/* The steps of input 0 and of output 0. */
typedef struct {
  int64_t input[MAX_RANK];
  int64_t output[MAX_RANK];
} Steps;

static Status begin_output(KernelCall *call, Steps *out_steps) {
  TRY(kernel_output(call, 0));
  tensor_steps(call->inputs[0], out_steps->input);
  tensor_steps(call->outputs[0], out_steps->output);
  return STATUS_OK;
}

static int axis_at(const Tensor *axes, int64_t index, int rank) {
  int64_t axis = tensor_index(axes, index);
  return (int)(axis < 0 ? axis + rank : axis);
}

/* Whether a permutation moves only axes of size 1. */
static bool keeps_order(const Shape *shape, const Tensor *permutation) {
  int previous = -1;
  for (int i = 0; i < shape->rank; i++) {
    int axis = axis_at(permutation, i, shape->rank);
    if (shape->dims[axis] == 1) {
      continue;
    }
    if (axis < previous) {
      return false;
    }
    previous = axis;
  }
  return true;
}

static Status run_transpose(KernelCall *call) {
  const Shape *shape = &call->inputs[0]->shape;
  if (keeps_order(shape, call->inputs[1])) {
    return kernel_output_part(call, 0, 0, 0, &call->types[0].shape);
  }
  Steps steps;
  TRY(begin_output(call, &steps));
  StridedCopy copy;
  strided_begin(&copy, 0, 0);
  for (int i = 0; i < shape->rank; i++) {
    int axis = axis_at(call->inputs[1], i, shape->rank);
    strided_add_axis(&copy, shape->dims[axis], steps.output[i], steps.input[axis]);
  }
  strided_run(&copy, call->outputs[0], call->inputs[0]);
  return STATUS_OK;
}

static Status run_invert_permutation(KernelCall *call) {
  const Tensor *permutation = call->inputs[0];
  TRY(tensor_create_zeroed(permutation->dtype, &permutation->shape, &call->outputs[0]));
  Tensor *inverse = call->outputs[0];
  for (int64_t i = 0; i < permutation->count; i++) {
    int64_t value = tensor_index(permutation, i);
    if (value < 0 || value >= permutation->count) {
      return status_invalid("%" PRId64 " is out of range in a permutation of %" PRId64, value,
                            permutation->count);
    }
    if (tensor_index(inverse, value) != 0 || (i > 0 && value == tensor_index(permutation, 0))) {
      return status_invalid("the permutation holds %" PRId64 " twice", value);
    }
    tensor_set_index(inverse, value, i);
  }
  return STATUS_OK;
}

static Status run_tile(KernelCall *call) {
  const Tensor *input = call->inputs[0];
  if (shape_equal(&input->shape, &call->types[0].shape)) {
    return kernel_output_part(call, 0, 0, 0, &input->shape);
  }
  Steps steps;
  TRY(begin_output(call, &steps));
  StridedCopy copy;
  strided_begin(&copy, 0, 0);
  for (int axis = 0; axis < input->shape.rank; axis++) {
    int64_t size = input->shape.dims[axis];
    strided_add_axis(&copy, tensor_index(call->inputs[1], axis), size * steps.output[axis], 0);
    strided_add_axis(&copy, size, steps.output[axis], steps.input[axis]);
  }
  strided_run(&copy, call->outputs[0], input);
  return STATUS_OK;
}

static Status run_reverse(KernelCall *call) {
  TRY(kernel_output(call, 0));
  const Shape *shape = &call->inputs[0]->shape;
  ResolvedSlice slice = {.rank = shape->rank};
  for (int axis = 0; axis < shape->rank; axis++) {
    slice.stride[axis] = 1;
    slice.size[axis] = shape->dims[axis];
  }
  for (int64_t i = 0; i < call->inputs[1]->count; i++) {
    int axis = axis_at(call->inputs[1], i, shape->rank);
    slice.begin[axis] = shape->dims[axis] - 1;
    slice.stride[axis] = -1;
  }
  slice_read(call->outputs[0], call->inputs[0], &slice);
  return STATUS_OK;
}

typedef struct {
  int batch_axis;
  int sequence_axis;
  Steps steps;
} Sequences;

/* Copies positions [first, end) of one sequence, backwards if `direction` is -1. */
static void copy_sequence(KernelCall *call, const Sequences *sequences, int64_t batch,
                          int64_t first, int64_t end, int direction) {
  const Shape *shape = &call->inputs[0]->shape;
  const int64_t *steps = sequences->steps.input;
  int64_t start = batch * steps[sequences->batch_axis];
  int64_t step = steps[sequences->sequence_axis];
  StridedCopy copy;
  strided_begin(&copy, start + first * step, start + (direction > 0 ? first : end - 1) * step);
  for (int axis = 0; axis < shape->rank; axis++) {
    if (axis == sequences->sequence_axis) {
      strided_add_axis(&copy, end - first, step, direction * step);
    } else if (axis != sequences->batch_axis) {
      strided_add_axis(&copy, shape->dims[axis], steps[axis], steps[axis]);
    }
  }
  strided_run(&copy, call->outputs[0], call->inputs[0]);
}

static Status run_reverse_sequence(KernelCall *call) {
  const Shape *shape = &call->inputs[0]->shape;
  Sequences sequences;
  TRY(shape_axis(attrs_int(call->node->attrs, "batch_dim"), shape->rank, &sequences.batch_axis));
  TRY(shape_axis(attrs_int(call->node->attrs, "seq_dim"), shape->rank, &sequences.sequence_axis));
  TRY(begin_output(call, &sequences.steps));
  int64_t longest = shape->dims[sequences.sequence_axis];
  for (int64_t batch = 0; batch < call->inputs[1]->count; batch++) {
    int64_t length = tensor_index(call->inputs[1], batch);
    if (length < 0 || length > longest) {
      return status_invalid("seq_lengths[%" PRId64 "] = %" PRId64 " is not in [0, %" PRId64 "]",
                            batch, length, longest);
    }
    if (call->outputs[0]->count > 0) {
      copy_sequence(call, &sequences, batch, 0, length, -1);
      copy_sequence(call, &sequences, batch, length, longest, 1);
    }
  }
  return STATUS_OK;
}

/* Replaces the output with itself rolled forward along one axis. */
static Status roll_axis(KernelCall *call, int axis, int64_t shift) {
  Tensor *source = call->outputs[0];
  AxisSplit split = tensor_split_at(source, axis);
  int64_t wrapped = (shift % split.size + split.size) % split.size * split.inner;
  if (wrapped == 0) {
    return STATUS_OK;
  }
  Tensor *target = NULL;
  TRY(tensor_create(source->dtype, &source->shape, &target));
  int64_t width = split.size * split.inner;
  copy_rows(target, wrapped, width, source, 0, width, split.outer, width - wrapped);
  copy_rows(target, 0, width, source, width - wrapped, width, split.outer, wrapped);
  call->outputs[0] = target;
  tensor_release(source);
  return STATUS_OK;
}

static Status run_roll(KernelCall *call) {
  const Tensor *input = call->outputs[0] = tensor_retain(call->inputs[0]);
  for (int64_t i = 0; i < call->inputs[2]->count && input->count > 0; i++) {
    int axis = axis_at(call->inputs[2], i, input->shape.rank);
    TRY(roll_axis(call, axis, tensor_index(call->inputs[1], i)));
  }
  return STATUS_OK;
}

/* The part of the spatial tensor that lies at one position in the blocks, and the part of the
 * batched tensor that holds it, as a copy from the former to the latter. */
static void describe_block_position(const KernelCall *call, const Tensor *spatial,
                                    const Tensor *batched, int64_t position, StridedCopy *copy) {
  int64_t spatial_steps[MAX_RANK];
  int64_t batched_steps[MAX_RANK];
  tensor_steps(spatial, spatial_steps);
  tensor_steps(batched, batched_steps);
  int64_t batch = spatial->shape.dims[0];
  strided_begin(copy, position * batch * batched_steps[0], 0);
  strided_add_axis(copy, batch, batched_steps[0], spatial_steps[0]);
  int block_rank = (int)call->inputs[1]->count;
  int64_t positions_inside = batched->shape.dims[0] / batch;
  for (int axis = 1; axis <= block_rank; axis++) {
    int64_t block = tensor_index(call->inputs[1], axis - 1);
    positions_inside /= block;
    /* Block j holds element j * block + shift, where that is not in a margin. */
    int64_t shift =
        position / positions_inside % block - tensor_index(call->inputs[2], 2 * axis - 2);
    int64_t first = shift >= 0 ? 0 : (block - 1 - shift) / block;
    int64_t start = first * block + shift;
    int64_t left = spatial->shape.dims[axis] - start;
    copy->target_offset += first * batched_steps[axis];
    copy->source_offset += left > 0 ? start * spatial_steps[axis] : 0;
    int64_t size = left > 0 ? (left - 1) / block + 1 : 0;
    strided_add_axis(copy, size, batched_steps[axis], size > 1 ? block * spatial_steps[axis] : 0);
  }
  strided_add_axis(copy, spatial_steps[block_rank], 1, 1);
}

static void swap_sides(StridedCopy *copy) {
  int64_t offset = copy->target_offset;
  copy->target_offset = copy->source_offset;
  copy->source_offset = offset;
  for (int i = 0; i < copy->rank; i++) {
    StridedAxis axis = copy->axes[i];
    copy->axes[i] = (StridedAxis){axis.size, axis.source_step, axis.target_step};
  }
}

static Status run_space_and_batch(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  bool to_batch = call->node->op == OP_SpaceToBatchND;
  const Tensor *spatial = to_batch ? call->inputs[0] : output;
  const Tensor *batched = to_batch ? output : call->inputs[0];
  if (output->count > call->inputs[0]->count) {
    fill_elements(output, 0, output->count, NULL);
  }
  int64_t positions = spatial->count == 0 ? 0 : batched->shape.dims[0] / spatial->shape.dims[0];
  for (int64_t position = 0; position < positions; position++) {
    StridedCopy copy;
    describe_block_position(call, spatial, batched, position, &copy);
    if (!to_batch) {
      swap_sides(&copy);
    }
    strided_run(&copy, output, call->inputs[0]);
  }
  return STATUS_OK;
}

static Status run_space_and_depth(KernelCall *call) {
  Steps steps;
  TRY(begin_output(call, &steps));
  if (call->outputs[0]->count == 0) {
    return STATUS_OK;
  }
  bool to_depth = call->node->op == OP_SpaceToDepth;
  const int64_t *flat = to_depth ? steps.input : steps.output;
  const int64_t *deep = to_depth ? steps.output : steps.input;
  const int64_t *sizes = (to_depth ? call->inputs[0] : call->outputs[0])->shape.dims;
  int64_t block = attrs_int(call->node->attrs, "block_size");
  bool channels_first = strcmp(attrs_string(call->node->attrs, "data_format"), "NCHW") == 0;
  int depth = channels_first ? 1 : 3;
  int row = channels_first ? 2 : 1;
  int column = row + 1;
  int64_t block_column_step = sizes[depth] * deep[depth];
  StridedCopy copy;
  strided_begin(&copy, 0, 0);
  strided_add_axis(&copy, sizes[0], deep[0], flat[0]);
  strided_add_axis(&copy, channels_first ? sizes[depth] : 1, deep[depth], flat[depth]);
  strided_add_axis(&copy, sizes[row] / block, deep[row], block * flat[row]);
  strided_add_axis(&copy, block, block * block_column_step, flat[row]);
  strided_add_axis(&copy, sizes[column] / block, deep[column], block * flat[column]);
  strided_add_axis(&copy, block, block_column_step, flat[column]);
  strided_add_axis(&copy, channels_first ? 1 : sizes[depth], 1, 1);
  if (!to_depth) {
    swap_sides(&copy);
  }
  strided_run(&copy, call->outputs[0], call->inputs[0]);
  return STATUS_OK;
}

const Kernel layout_kernels[] = {
    {OP_Transpose, run_transpose},
    {OP_InvertPermutation, run_invert_permutation},
    {OP_Tile, run_tile},
    {OP_ReverseV2, run_reverse},
    {OP_ReverseSequence, run_reverse_sequence},
    {OP_Roll, run_roll},
    {OP_SpaceToBatchND, run_space_and_batch},
    {OP_BatchToSpaceND, run_space_and_batch},
    {OP_SpaceToDepth, run_space_and_depth},
    {OP_DepthToSpace, run_space_and_depth},
    {0},
};
