/* Kernels that read and write slices.
 *
 * Loops slice with bounds that change, so these check themselves rather than resolve a slice
 * twice. A slice that is known beforehand is resolved once, and x[i] needs no resolving at all. */
#include "executor/kernels/array/strided.h"
#include "functions/ops/sizes.h"

typedef struct {
  SliceMasks masks;
  bool may_index_rows; /* With bounds of one element, the slice is x[i]. */
  bool is_fixed;
  ResolvedSlice fixed;
} SlicePlan;

static Status prepare_slice(const KernelSetup *setup, const void **out_plan) {
  SlicePlan *plan = NULL;
  TRY(ARENA_NEW(setup->arena, &plan, 1));
  SliceMasks masks = slice_masks(setup->node->attrs);
  plan->masks = masks;
  plan->may_index_rows = masks.shrink_axis == 1 && masks.ellipsis == 0 && masks.new_axis == 0;
  plan->is_fixed = slice_of_node(setup->node, &plan->fixed);
  *out_plan = plan;
  return STATUS_OK;
}

static Status output_slice(KernelCall *call, const ResolvedSlice *slice) {
  int64_t offset = 0;
  if (slice_is_contiguous(slice, &call->inputs[0]->shape, &offset)) {
    return kernel_output_part(call, 0, 0, offset, &slice->shape);
  }
  TRY(kernel_output_shaped(call, 0, &slice->shape));
  slice_read(call->outputs[0], call->inputs[0], slice);
  return STATUS_OK;
}

static Status run_slice(KernelCall *call) {
  const SlicePlan *plan = call->plan;
  if (plan->is_fixed) {
    return output_slice(call, &plan->fixed);
  }
  Integers begin;
  Integers size;
  TRY(vector_integers(call->inputs[1], &begin));
  TRY(vector_integers(call->inputs[2], &size));
  ResolvedSlice slice;
  TRY(slice_resolve_plain(&call->inputs[0]->shape, &begin, &size, &slice));
  return output_slice(call, &slice);
}

/* Whether the slice is a valid x[i] of a tensor that is not empty, and which row that is. */
static bool indexes_row(const KernelCall *call, int64_t *out_row) {
  const Tensor *whole = call->inputs[0];
  for (int i = 1; i <= 3; i++) {
    if (call->inputs[i]->count != 1 || call->inputs[i]->shape.rank != 1) {
      return false;
    }
  }
  if (whole->shape.rank == 0 || whole->count == 0 || tensor_index(call->inputs[3], 0) != 1) {
    return false;
  }
  int64_t index = tensor_index(call->inputs[1], 0);
  *out_row = index < 0 ? index + whole->shape.dims[0] : index;
  return *out_row >= 0 && *out_row < whole->shape.dims[0];
}

static Status output_row(KernelCall *call, int64_t row) {
  const Shape *whole = &call->inputs[0]->shape;
  Shape shape;
  shape.rank = whole->rank - 1;
  int64_t width = 1;
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = whole->dims[axis + 1];
    width *= shape.dims[axis];
  }
  return kernel_output_part(call, 0, 0, row * width, &shape);
}

static Status run_strided_slice(KernelCall *call) {
  const SlicePlan *plan = call->plan;
  if (plan->is_fixed) {
    return output_slice(call, &plan->fixed);
  }
  int64_t row = 0;
  if (plan->may_index_rows && indexes_row(call, &row)) {
    return output_row(call, row);
  }
  ResolvedSlice slice;
  TRY(slice_resolve_tensors(&call->inputs[0]->shape, &plan->masks, &call->inputs[1], &slice));
  return output_slice(call, &slice);
}

/* Writes input 4 over the slice of the output that inputs 1 to 3 describe. */
static Status overwrite_slice(KernelCall *call) {
  const SlicePlan *plan = call->plan;
  ResolvedSlice slice;
  TRY(slice_resolve_tensors(&call->outputs[0]->shape, &plan->masks, &call->inputs[1], &slice));
  return slice_write(call->outputs[0], &slice, call->inputs[4]);
}

static Status run_strided_slice_grad(KernelCall *call) {
  TRY(tensor_create_zeroed(call->types[0].dtype, &call->types[0].shape, &call->outputs[0]));
  return overwrite_slice(call);
}

static Status run_strided_slice_update(KernelCall *call) {
  TRY(kernel_output_from_input(call, 0, 0));
  return overwrite_slice(call);
}

const Kernel slice_kernels[] = {
    {OP_Slice, run_slice, prepare_slice, KERNEL_CHECKS_ITSELF},
    {OP_StridedSlice, run_strided_slice, prepare_slice, KERNEL_CHECKS_ITSELF},
    {OP_StridedSliceGrad, run_strided_slice_grad, prepare_slice},
    {OP_TensorStridedSliceUpdate, run_strided_slice_update, prepare_slice, KERNEL_CHECKS_ITSELF},
    {0},
};
