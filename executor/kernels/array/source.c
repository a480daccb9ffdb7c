/* The ops that make a value from nothing, or only hand one on. */
#include "executor/kernel.h"

static Status run_constant(KernelCall *call) {
  call->outputs[0] = tensor_retain(attrs_find(call->node->attrs, "value")->tensor);
  return STATUS_OK;
}

static Status run_absent(KernelCall *call) {
  Shape shape = call->types[0].shape;
  shape.rank = shape.rank == UNKNOWN ? 0 : shape.rank;
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = shape.dims[axis] == UNKNOWN ? 0 : shape.dims[axis];
  }
  return tensor_create_zeroed(call->types[0].dtype, &shape, &call->outputs[0]);
}

static Status run_placeholder(KernelCall *call) {
  (void)call;
  return status_invalid("it is a placeholder, and must be fed");
}

static Status run_identity(KernelCall *call) {
  for (int i = 0; i < call->node->output_count; i++) {
    call->outputs[i] = tensor_retain(call->inputs[i]);
  }
  return STATUS_OK;
}

/* A scalar is true unless it is zero or empty. Any other tensor is true if it has elements. */
static bool is_true(const Tensor *tensor) {
  if (tensor->shape.rank > 0) {
    return tensor->count > 0;
  }
  if (tensor->dtype == DTYPE_STRING) {
    return string_bytes(tensor_object(tensor, 0)).size > 0;
  }
  return tensor_get_real(tensor, 0) != 0;
}

static Status run_to_bool(KernelCall *call) {
  return tensor_create_scalar(DTYPE_BOOL, is_true(call->inputs[0]), &call->outputs[0]);
}

const Kernel source_kernels[] = {
    {OP_Const, run_constant},
    {OP_Absent, run_absent, .flags = KERNEL_CHECKS_ITSELF},
    {OP_Placeholder, run_placeholder},
    {OP_PlaceholderWithDefault, run_identity},
    {OP_Identity, run_identity, .flags = KERNEL_CHECKS_ITSELF},
    {OP_IdentityN, run_identity, .flags = KERNEL_CHECKS_ITSELF},
    {OP_StopGradient, run_identity, .flags = KERNEL_CHECKS_ITSELF},
    {OP_PreventGradient, run_identity, .flags = KERNEL_CHECKS_ITSELF},
    {OP_Snapshot, run_identity, .flags = KERNEL_CHECKS_ITSELF},
    {OP_GuaranteeConst, run_identity, .flags = KERNEL_CHECKS_ITSELF},
    {OP_NoOp, run_identity, .flags = KERNEL_CHECKS_ITSELF},
    {OP_EnsureShape, run_identity},
    {OP_ToBool, run_to_bool, .flags = KERNEL_CHECKS_ITSELF},
    {0},
};
