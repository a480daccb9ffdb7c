/* Kernels that read rows by index, and that deal rows out and collect them again. */
#include "executor/kernels/array/indices.h"
#include "executor/threads/parallel.h"
#include "executor/vector/gather_loops.h"
#include "functions/ops/families/array/indexing.h"
#include "functions/support/arithmetic.h"

enum { FEW_ELEMENTS = 64 }; /* That are taken from one table. */

/* The parameters are [batch, outer, ...], the indices [batch, picks], and the output is
 * [batch, outer, picks, ...]. An item is one run of the output. */
typedef struct {
  Tensor *output;
  const Tensor *params;
  Positions positions;
  int64_t outer;
  int64_t picks;
  int64_t table_size; /* The elements of the parameters at one batch and outer position. */
} Gathering;

static void gather_items(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Gathering *job = context;
  Offsets offsets;
  for (int64_t item = begin; item < end; item += offsets.count) {
    int64_t table = item == 0 ? 0 : item / job->picks;
    int64_t pick = item - table * job->picks;
    int64_t first = (table == 0 ? 0 : table / job->outer) * job->picks + pick;
    positions_locate(&job->positions, first, first + lesser(end - item, job->picks - pick),
                     &offsets);
    read_runs(job->output, item * offsets.width, job->params, table * job->table_size, &offsets);
  }
}

/* Writes the offsets of tables [table, end), whose picks have been located from their batch on. */
static void spread_picks(const Gathering *job, int64_t table, int64_t end,
                         const int64_t *restrict picks, int64_t *restrict offsets) {
  for (int64_t left = job->outer - table % job->outer; table < end; table++) {
    for (int64_t i = 0; i < job->picks; i++) {
      *offsets++ = table * job->table_size + picks[i];
    }
    if (--left == 0) {
      left = job->outer;
      picks += job->picks;
    }
  }
}

/* For checked indices, and so few picks that one batch of offsets should span many tables. An item
 * is a table. */
static void gather_tables(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Gathering *job = context;
  Offsets picks;
  Offsets offsets;
  offsets.width = job->positions.width;
  for (int64_t table = begin, next; table < end; table = next) {
    next = lesser(end, table + MOST_OFFSETS / job->picks);
    positions_locate(&job->positions, table / job->outer * job->picks,
                     divide_up(next, job->outer) * job->picks, &picks);
    spread_picks(job, table, next, picks.items, offsets.items);
    offsets.count = (int)((next - table) * job->picks);
    read_runs(job->output, table * job->picks * offsets.width, job->params, 0, &offsets);
  }
}

/* For one table, whose runs are single words, and int32 indices that have been checked. */
static void gather_words(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Gathering *job = context;
  VECTOR_SELECT(gather_loops)
      ->pick(tensor_at(job->output, begin), job->params->data,
             tensor_at(job->positions.indices, begin), end - begin, 1, job->params->element_size);
}

static double run_cost(const Gathering *job) {
  return 0.6 + 0.06 * (double)(job->positions.width * job->params->element_size);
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
      .positions = {indices, &SHAPE(split.size), 1, indices->count, split.inner},
      .outer = shape_product(&params->shape, axes.batch, axes.axis),
      .picks = shape_product(&indices->shape, axes.batch, indices->shape.rank),
      .table_size = split.size * split.inner,
  };
  bool takes_words = split.outer == 1 && split.inner == 1 && indices->dtype == DTYPE_INT32 &&
                     !dtype_is_boxed(params->dtype) && params->element_size <= 8;
  if (split.outer > 1 && job.picks * split.inner <= FEW_ELEMENTS) {
    parallel_for(split.outer, (double)job.picks * run_cost(&job), gather_tables, &job);
  } else {
    parallel_for(split.outer * job.picks, run_cost(&job), takes_words ? gather_words : gather_items,
                 &job);
  }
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
  Gathering job = {output, params, positions, 1, positions.count};
  parallel_for(positions.width > 0 ? positions.count : 0, run_cost(&job), gather_items, &job);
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
