/* The table of kernels, and the helpers that they share. */
#include "executor/kernel.h"

#include <pthread.h>

static const Kernel *by_op[OP_COUNT];

static void index_kernels(void) {
  static const Kernel *const families[] = {
#define KERNEL_FAMILY(name) name##_kernels,
#include "executor/kernels/families.def"
#undef KERNEL_FAMILY
  };
  for (int i = 0; i < COUNT_OF(families); i++) {
    for (const Kernel *kernel = families[i]; kernel->run; kernel++) {
      if (!by_op[kernel->op]) {
        by_op[kernel->op] = kernel;
      }
    }
  }
}

const Kernel *kernel_find(Op op) {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, index_kernels);
  return by_op[op];
}

Status kernel_output(KernelCall *call, int output) {
  return kernel_output_shaped(call, output, &call->types[output].shape);
}

Status kernel_output_shaped(KernelCall *call, int output, const Shape *shape) {
  return tensor_create(call->types[output].dtype, shape, &call->outputs[output]);
}

Status kernel_output_from_input(KernelCall *call, int output, int input) {
  if (!kernel_owns_input(call, input)) {
    return tensor_clone(call->inputs[input], &call->outputs[output]);
  }
  /* No other thread can see it, so a plain store does for the locked increment. */
  atomic_store_explicit(&call->inputs[input]->references, 2, memory_order_relaxed);
  call->outputs[output] = call->inputs[input];
  return STATUS_OK;
}

Tensor *kernel_take_input(KernelCall *call, int input) {
  if (!kernel_owns_input(call, input)) {
    return tensor_retain(call->inputs[input]);
  }
  call->last_uses &= ~(UINT64_C(1) << input);
  call->taken |= UINT64_C(1) << input;
  return call->inputs[input];
}

Status kernel_output_view(KernelCall *call, int output, int input, int64_t offset,
                          const Shape *shape) {
  Tensor *source = call->inputs[input];
  if (offset == 0 && shape_equal(shape, &source->shape)) {
    call->outputs[output] = tensor_retain(source);
    return STATUS_OK;
  }
  return tensor_view(source, offset, shape, &call->outputs[output]);
}

Status kernel_unsupported(const KernelCall *call, DType dtype) {
  return status_error(CODE_UNIMPLEMENTED, "%s does not work on %s", op_name(call->node->op),
                      dtype_name(dtype));
}
