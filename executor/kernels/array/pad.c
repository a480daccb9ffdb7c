/* Kernels that pad with a constant or with a mirror image, and the gradient of the latter. */
#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/combine.h"

static int64_t padding_before(const KernelCall *call, int axis) {
  return tensor_index(call->inputs[1], 2 * axis);
}

/* The place of an unpadded tensor of shape `inner` in the padded one. */
static void describe_interior(const KernelCall *call, const Shape *inner, ResolvedSlice *slice) {
  slice->rank = inner->rank;
  slice->shape = *inner;
  for (int axis = 0; axis < inner->rank; axis++) {
    slice->begin[axis] = padding_before(call, axis);
    slice->stride[axis] = 1;
    slice->size[axis] = inner->dims[axis];
  }
}

static Status run_pad(KernelCall *call) {
  Tensor *input = call->inputs[0];
  if (shape_equal(&input->shape, &call->types[0].shape)) {
    call->outputs[0] = tensor_retain(input);
    return STATUS_OK;
  }
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  const Tensor *value = call->node->op == OP_PadV2 ? call->inputs[2] : NULL;
  ResolvedSlice interior;
  describe_interior(call, &input->shape, &interior);
  int64_t offset = 0;
  if (slice_is_contiguous(&interior, &output->shape, &offset)) {
    int64_t end = offset + input->count;
    fill_elements(output, 0, offset, value);
    copy_rows(output, offset, 0, input, 0, 0, 1, input->count);
    fill_elements(output, end, output->count - end, value);
    return STATUS_OK;
  }
  fill_elements(output, 0, output->count, value);
  return slice_write(output, &interior, input);
}

/* The margins of one axis. Position `i` of the margin before mirrors position first_mirror - i, and
 * likewise after. */
typedef struct {
  int64_t start[2];
  int64_t size[2];
  int64_t first_mirror[2];
} Margins;

static Margins margins_of(const KernelCall *call, int axis, int64_t padded_size) {
  int64_t edge = strcmp(attrs_string(call->node->attrs, "mode"), "REFLECT") == 0;
  int64_t before = padding_before(call, axis);
  int64_t after = tensor_index(call->inputs[1], 2 * axis + 1);
  int64_t end = padded_size - after;
  return (Margins){{0, end}, {before, after}, {2 * before - 1 + edge, end - 1 - edge}};
}

/* Each axis in turn mirrors whole hyperplanes. Corners are right once their last axis is done. */
static Status run_mirror_pad(KernelCall *call) {
  TRY(run_pad(call));
  Tensor *output = call->outputs[0];
  for (int axis = 0; axis < output->shape.rank && output->count > 0; axis++) {
    AxisSplit split = tensor_split_at(output, axis);
    Margins margins = margins_of(call, axis, split.size);
    for (int side = 0; side < 2; side++) {
      StridedCopy copy;
      strided_begin(&copy, margins.start[side] * split.inner,
                    margins.first_mirror[side] * split.inner);
      strided_add_axis(&copy, split.outer, split.size * split.inner, split.size * split.inner);
      strided_add_axis(&copy, margins.size[side], split.inner, -split.inner);
      strided_add_axis(&copy, split.inner, 1, 1);
      strided_run(&copy, output, output);
    }
  }
  return STATUS_OK;
}

/* Adds each margin of one axis onto what it mirrored. */
static void fold_margins(const KernelCall *call, const Combiner *add, Tensor *padded, int axis) {
  AxisSplit split = tensor_split_at(padded, axis);
  Margins margins = margins_of(call, axis, split.size);
  for (int64_t outer = 0; outer < split.outer; outer++) {
    for (int side = 0; side < 2; side++) {
      for (int64_t i = 0; i < margins.size[side]; i++) {
        int64_t to = outer * split.size + margins.first_mirror[side] - i;
        int64_t from = outer * split.size + margins.start[side] + i;
        combiner_apply(add, padded, to * split.inner, padded, from * split.inner, split.inner);
      }
    }
  }
}

static Status run_mirror_pad_grad(KernelCall *call) {
  Combiner add;
  TRY(combiner_find(call->inputs[0]->dtype, COMBINE_ADD, &add));
  TRY(kernel_output(call, 0));
  Tensor *padded = NULL;
  TRY(tensor_clone(call->inputs[0], &padded));
  for (int axis = 0; axis < padded->shape.rank; axis++) {
    fold_margins(call, &add, padded, axis);
  }
  ResolvedSlice interior;
  describe_interior(call, &call->outputs[0]->shape, &interior);
  slice_read(call->outputs[0], padded, &interior);
  tensor_release(padded);
  return STATUS_OK;
}

const Kernel pad_kernels[] = {
    {OP_Pad, run_pad},
    {OP_PadV2, run_pad},
    {OP_MirrorPad, run_mirror_pad},
    {OP_MirrorPadGrad, run_mirror_pad_grad},
    {0},
};
