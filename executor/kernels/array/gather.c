/* Kernels that read rows by index, and that deal rows out and collect them again. */
#include "executor/kernels/array/indices.h"
#include "executor/threads/parallel.h"
#include "functions/ops/families/array/indexing.h"

/* The parameters are [batch, outer, size, inner], the indices [batch, picks], and the output is
 * [batch, outer, picks, inner]. An item is one run of `inner` elements of the output. */
typedef struct {
  Tensor *output;
  const Tensor *params;
  const Tensor *indices;
  int64_t outer;
  int64_t size;
  int64_t picks;
  int64_t inner;
} Gathering;

/* Copies the runs for indices [first, first + count) from the rows that start at `from`. */
static void gather_runs(const Gathering *job, int64_t to, int64_t from, int64_t first,
                        int64_t count) {
  if (job->inner == 1 && job->params->element_size == sizeof(uint32_t)) {
    char *target = tensor_at(job->output, to);
    const char *source = tensor_at(job->params, from);
    for (int64_t i = 0; i < count; i++) {
      memcpy(target + 4 * i, source + 4 * tensor_index(job->indices, first + i), 4);
    }
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    int64_t row = tensor_index(job->indices, first + i);
    tensor_copy_elements(job->output, to + i * job->inner, job->params, from + row * job->inner,
                         job->inner);
  }
}

static void gather_items(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Gathering *job = context;
  for (int64_t item = begin; item < end;) {
    int64_t table = item == 0 ? 0 : item / job->picks;
    int64_t pick = item - table * job->picks;
    int64_t count = end - item < job->picks - pick ? end - item : job->picks - pick;
    int64_t batch = table == 0 ? 0 : table / job->outer;
    gather_runs(job, item * job->inner, table * job->size * job->inner, batch * job->picks + pick,
                count);
    item += count;
  }
}

static Status prepare_gather(const KernelSetup *setup, const void **out_plan) {
  *out_plan = &attrs_find(setup->node->attrs, "batch_dims")->integer;
  return STATUS_OK;
}

static Status run_gather(KernelCall *call) {
  const Tensor *params = call->inputs[0];
  const Tensor *indices = call->inputs[1];
  GatherAxes axes;
  TRY(gather_axes(&params->shape, &indices->shape, tensor_index(call->inputs[2], 0),
                  *(const int64_t *)call->plan, &axes));
  const Shape *shape = &call->types[0].shape;
  if (shape_count(shape) == 0) {
    return kernel_output(call, 0);
  }
  TRY(indices_check(indices, params->shape.dims[axes.axis]));
  AxisSplit split = tensor_split_at(params, axes.axis);
  if (split.outer == 1 && indices->count == 1) {
    return kernel_output_part(call, 0, 0, tensor_index(indices, 0) * split.inner, shape);
  }
  TRY(kernel_output(call, 0));
  Gathering job = {
      .output = call->outputs[0],
      .params = params,
      .indices = indices,
      .outer = shape_product(&params->shape, axes.batch, axes.axis),
      .size = split.size,
      .picks = shape_product(&indices->shape, axes.batch, indices->shape.rank),
      .inner = split.inner,
  };
  double run_cost = 2 + 0.06 * (double)(split.inner * params->element_size);
  parallel_for(split.outer * job.picks, run_cost, gather_items, &job);
  return STATUS_OK;
}

static Status run_gather_nd(KernelCall *call) {
  const Tensor *params = call->inputs[0];
  const Tensor *indices = call->inputs[1];
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  Positions positions = positions_of(indices, (int)shape_dim(&indices->shape, -1), params, output);
  if (!call->plan) {
    TRY(positions_check(&positions));
  }
  for (int64_t i = 0; i < positions.count && positions.width > 0; i++) {
    int64_t offset = position_offset(&positions, i);
    if (offset < 0) {
      fill_elements(output, i * positions.width, positions.width, NULL);
    } else {
      tensor_copy_elements(output, i * positions.width, params, offset, positions.width);
    }
  }
  return STATUS_OK;
}

/* `filled` starts as one zero for each output. */
static Status partition_rows(KernelCall *call, int64_t *filled) {
  const Tensor *data = call->inputs[0];
  const Tensor *partitions = call->inputs[1];
  for (int64_t row = 0; row < partitions->count; row++) {
    filled[tensor_index(partitions, row)]++;
  }
  for (int i = 0; i < call->node->output_count; i++) {
    Shape shape = call->types[i].shape;
    shape.dims[0] = filled[i];
    TRY(kernel_output_shaped(call, i, &shape));
    filled[i] = 0;
  }
  int64_t width = partitions->count == 0 ? 0 : data->count / partitions->count;
  for (int64_t row = 0; row < partitions->count; row++) {
    int64_t part = tensor_index(partitions, row);
    tensor_copy_elements(call->outputs[part], filled[part]++ * width, data, row * width, width);
  }
  return STATUS_OK;
}

static Status run_dynamic_partition(KernelCall *call) {
  TRY(indices_check(call->inputs[1], call->node->output_count));
  Tensor *filled = NULL;
  TRY(tensor_create_zeroed(DTYPE_INT64, &SHAPE(call->node->output_count), &filled));
  Status status = partition_rows(call, filled->data);
  tensor_release(filled);
  return status;
}

static Status run_dynamic_stitch(KernelCall *call) {
  TRY(tensor_create_zeroed(call->types[0].dtype, &call->types[0].shape, &call->outputs[0]));
  int64_t width = tensor_split_at(call->outputs[0], 0).inner;
  int part_count = call->node->input_count / 2;
  for (int part = 0; part < part_count; part++) {
    const Tensor *indices = call->inputs[part];
    for (int64_t i = 0; i < indices->count; i++) {
      tensor_copy_elements(call->outputs[0], tensor_index(indices, i) * width,
                           call->inputs[part_count + part], i * width, width);
    }
  }
  return STATUS_OK;
}

const Kernel gather_kernels[] = {
    {OP_GatherV2, run_gather, prepare_gather},
    {OP_GatherNd, run_gather_nd, prepare_index_policy},
    {OP_DynamicPartition, run_dynamic_partition},
    {OP_DynamicStitch, run_dynamic_stitch},
    {0},
};
