/* Kernels that read or change a shape, or make a tensor from one. */
#include <inttypes.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/state/variant.h"

/* Stores a size, unless the output's type is too narrow for it. */
static Status store_size(Tensor *output, int64_t index, int64_t size) {
  tensor_set_index(output, index, size);
  if (tensor_index(output, index) != size) {
    return status_invalid("the size %" PRId64 " does not fit in %s", size,
                          dtype_name(output->dtype));
  }
  return STATUS_OK;
}

static Status output_sizes(KernelCall *call, int output, const int64_t *sizes, int count) {
  Shape shape;
  shape.rank = 1;
  shape.dims[0] = count;
  TRY(kernel_output_shaped(call, output, &shape));
  for (int i = 0; i < count; i++) {
    TRY(store_size(call->outputs[output], i, sizes[i]));
  }
  return STATUS_OK;
}

static Status run_shape(KernelCall *call) {
  const Shape *shape = &call->inputs[0]->shape;
  return output_sizes(call, 0, shape->dims, shape->rank);
}

static Status run_size_or_rank(KernelCall *call) {
  const Tensor *input = call->inputs[0];
  TRY(kernel_output(call, 0));
  return store_size(call->outputs[0], 0,
                    call->node->op == OP_Size ? input->count : input->shape.rank);
}

static Status run_reshape(KernelCall *call) {
  if (kernel_owns_input(call, 0) && call->inputs[0]->count > 0) {
    call->outputs[0] = tensor_retain(call->inputs[0]);
    call->outputs[0]->shape = call->types[0].shape;
    return STATUS_OK;
  }
  return kernel_output_part(call, 0, 0, 0, &call->types[0].shape);
}

static Status run_bitcast(KernelCall *call) {
  TRY(kernel_output(call, 0));
  memcpy(call->outputs[0]->data, call->inputs[0]->data, tensor_byte_size(call->inputs[0]));
  return STATUS_OK;
}

/* Element `back` from the end of a vector of sizes, which is 1 before its start. */
static int64_t size_from_end(const Tensor *sizes, int back) {
  return back <= sizes->count ? tensor_index(sizes, sizes->count - back) : 1;
}

static int broadcast_rank(const KernelCall *call) {
  int64_t first = call->inputs[0]->count;
  int64_t second = call->inputs[1]->count;
  return (int)(first > second ? first : second);
}

static Status run_broadcast_args(KernelCall *call) {
  int rank = broadcast_rank(call);
  int64_t sizes[MAX_RANK];
  for (int back = 1; back <= rank; back++) {
    int64_t first = size_from_end(call->inputs[0], back);
    int64_t second = size_from_end(call->inputs[1], back);
    sizes[rank - back] = first == 1 || (first == UNKNOWN && second != 1) ? second : first;
  }
  return output_sizes(call, 0, sizes, rank);
}

/* As in TensorFlow, each side sums over all its axes of size 1, unless the shapes are equal. */
static Status run_broadcast_gradient_args(KernelCall *call) {
  int rank = broadcast_rank(call);
  bool are_equal = tensor_equal(call->inputs[0], call->inputs[1]);
  for (int side = 0; side < 2; side++) {
    int64_t axes[MAX_RANK];
    int count = 0;
    for (int axis = 0; axis < rank && !are_equal; axis++) {
      if (size_from_end(call->inputs[side], rank - axis) == 1) {
        axes[count++] = axis;
      }
    }
    TRY(output_sizes(call, side, axes, count));
  }
  return STATUS_OK;
}

static Status run_broadcast_to(KernelCall *call) {
  const Tensor *input = call->inputs[0];
  const Shape *shape = &call->types[0].shape;
  if (shape_count(shape) == input->count) {
    return run_reshape(call);
  }
  TRY(kernel_output(call, 0));
  int64_t input_steps[MAX_RANK];
  int64_t output_steps[MAX_RANK];
  tensor_steps(input, input_steps);
  tensor_steps(call->outputs[0], output_steps);
  StridedCopy copy;
  strided_begin(&copy, 0, 0);
  for (int axis = 0; axis < shape->rank; axis++) {
    int own = axis - (shape->rank - input->shape.rank);
    bool repeats = own < 0 || input->shape.dims[own] == 1;
    strided_add_axis(&copy, shape->dims[axis], output_steps[axis], repeats ? 0 : input_steps[own]);
  }
  strided_run(&copy, call->outputs[0], input);
  return STATUS_OK;
}

static Status run_fill(KernelCall *call) {
  TRY(kernel_output(call, 0));
  fill_elements(call->outputs[0], 0, call->outputs[0]->count, call->inputs[1]);
  return STATUS_OK;
}

/* Even without `init` the elements are zeros, so that no result depends on old memory. */
static Status run_empty(KernelCall *call) {
  return tensor_create_zeroed(call->types[0].dtype, &call->types[0].shape, &call->outputs[0]);
}

static Status run_zeros_like(KernelCall *call) {
  const Tensor *model = call->inputs[0];
  if (model->dtype == DTYPE_VARIANT) {
    return variant_zeros_like(model, &call->outputs[0]);
  }
  return tensor_create_zeroed(model->dtype, &model->shape, &call->outputs[0]);
}

static Status run_ones_like(KernelCall *call) {
  const Tensor *model = call->inputs[0];
  if (dtype_is_boxed(model->dtype)) {
    return kernel_unsupported(call, model->dtype);
  }
  TRY(kernel_output_shaped(call, 0, &model->shape));
  Tensor *ones = call->outputs[0];
  if (ones->count > 0) {
    tensor_set_integer(ones, 0, 1);
    fill_elements(ones, 1, ones->count - 1, ones);
  }
  return STATUS_OK;
}

/* Sets element i to start + i * step, rounding each operation to the output's precision. */
static void fill_progression(Tensor *output, double start, double step) {
  for (int64_t i = 0; i < output->count; i++) {
    if (output->dtype == DTYPE_FLOAT32) {
      ((float *)output->data)[i] = (float)start + (float)i * (float)step;
    } else {
      tensor_set_real(output, i, start + (double)i * step);
    }
  }
}

static Status run_range(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  if (!dtype_is_integer(output->dtype)) {
    fill_progression(output, tensor_get_real(call->inputs[0], 0),
                     tensor_get_real(call->inputs[2], 0));
    return STATUS_OK;
  }
  uint64_t value = (uint64_t)tensor_index(call->inputs[0], 0);
  uint64_t delta = (uint64_t)tensor_index(call->inputs[2], 0);
  for (int64_t i = 0; i < output->count; i++, value += delta) {
    tensor_set_index(output, i, (int64_t)value);
  }
  return STATUS_OK;
}

static Status run_lin_space(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  double start = tensor_get_real(call->inputs[0], 0);
  double stop = tensor_get_real(call->inputs[1], 0);
  int64_t last = output->count - 1;
  if (last > 0) {
    fill_progression(output, start, (stop - start) / (double)last);
  }
  tensor_set_real(output, last, last > 0 ? stop : start);
  return STATUS_OK;
}

static Status run_one_hot(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  fill_elements(output, 0, output->count, call->inputs[3]);
  int64_t axis = *(const int64_t *)call->plan;
  AxisSplit split = tensor_split_at(output, (int)(axis < 0 ? axis + output->shape.rank : axis));
  for (int64_t outer = 0; outer < split.outer; outer++) {
    for (int64_t inner = 0; inner < split.inner; inner++) {
      int64_t hot = tensor_index(call->inputs[0], outer * split.inner + inner);
      if (hot >= 0 && hot < split.size) {
        int64_t offset = (outer * split.size + hot) * split.inner + inner;
        tensor_copy_elements(output, offset, call->inputs[2], 0, 1);
      }
    }
  }
  return STATUS_OK;
}

const Kernel shape_kernels[] = {
    {OP_Shape, run_shape, NULL, KERNEL_CHECKS_ITSELF},
    {OP_Size, run_size_or_rank, NULL, KERNEL_CHECKS_ITSELF},
    {OP_Rank, run_size_or_rank, NULL, KERNEL_CHECKS_ITSELF},
    {OP_Reshape, run_reshape},
    {OP_ExpandDims, run_reshape},
    {OP_Squeeze, run_reshape},
    {OP_Bitcast, run_bitcast},
    {OP_BroadcastArgs, run_broadcast_args},
    {OP_BroadcastGradientArgs, run_broadcast_gradient_args},
    {OP_BroadcastTo, run_broadcast_to},
    {OP_Fill, run_fill},
    {OP_Empty, run_empty},
    {OP_ZerosLike, run_zeros_like, NULL, KERNEL_CHECKS_ITSELF},
    {OP_OnesLike, run_ones_like, NULL, KERNEL_CHECKS_ITSELF},
    {OP_Range, run_range},
    {OP_LinSpace, run_lin_space},
    {OP_OneHot, run_one_hot, prepare_axis},
    {0},
};
