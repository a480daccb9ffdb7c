/* The datasets that have no input: a tensor, its slices, a range, and the records of files. */
#include "compat/datasets/dataset.h"
#include "functions/build/list_shorthands.h"

void start_alive(Flow *flow, Dataset *dataset) {
  dataset->state[0] = flow_bool(flow, true);
}

Value first_state(Flow *flow, Dataset *dataset) {
  (void)flow;
  return dataset->state[0];
}

static void tensor_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  dataset->state[0] = flow_bool(flow, false);
  sink_give(flow, sink, dataset->arguments);
}

const DatasetKind tensor_kind = {0, "b", start_alive, first_state, tensor_step};

/* Rows are read from lists, whose gradients cost one row each and not the whole tensor. */

enum { POSITION, END, LISTS };

void rows_open(Flow *flow, Dataset *dataset, const Value *tensors) {
  Builder *builder = flow->builder;
  Value *state = dataset->state;
  state[POSITION] = state[END] = build_int32(builder, 0);
  for (int i = 0; i < dataset->components.count; i++) {
    state[LISTS + i] =
        build_binary(builder, OP_TensorListFromTensor, tensors[i], build_int32(builder, -1));
    Value count = build_dim(builder, tensors[i], 0);
    if (i > 0) {
      flow_require(flow, flow_binary(flow, OP_Equal, count, state[END]),
                   "all components must have the same size on their first axis");
    }
    state[END] = i == 0 ? count : state[END];
  }
}

Value rows_remain(Flow *flow, Dataset *dataset) {
  return flow_binary(flow, OP_Less, dataset->state[POSITION], dataset->state[END]);
}

void rows_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  Builder *builder = flow->builder;
  Value *element = builder_new_values(builder, dataset->components.count);
  for (int i = 0; element && i < dataset->components.count; i++) {
    element[i] = build_list_item(builder, dataset->state[LISTS + i], dataset->state[POSITION],
                                 build_int32(builder, -1), dataset->components.items[i]);
  }
  flow_add(flow, &dataset->state[POSITION], 1);
  sink_give(flow, sink, element);
}

static void slices_start(Flow *flow, Dataset *dataset) {
  rows_open(flow, dataset, dataset->arguments);
}

const DatasetKind slices_kind = {0, "iiL", slices_start, rows_remain, rows_step};

/* The length is found in uint64, in which no distance between two int64 overflows. */
static void range_start(Flow *flow, Dataset *dataset) {
  Builder *builder = flow->builder;
  Value start = dataset_scalar(flow, dataset, 0);
  Value stop = dataset_scalar(flow, dataset, 1);
  Value step = dataset_scalar(flow, dataset, 2);
  flow_require(flow, flow_with(flow, OP_NotEqual, step, 0), "the step of a range must not be 0");
  Value rises = flow_with(flow, OP_Greater, step, 0);
  Value low = build_select(builder, rises, start, stop);
  Value high = build_select(builder, rises, stop, start);
  Value span = build_shifted(builder, build_subtract(builder, high, low), -1);
  Value stride = build_cast(builder, build_unary(builder, OP_Abs, step), DTYPE_UINT64);
  Value last = flow_binary(flow, OP_FloorDiv, build_cast(builder, span, DTYPE_UINT64), stride);
  Value most = build_cast(builder, build_int64(builder, INT64_MAX - 1), DTYPE_UINT64);
  last = build_cast(builder, flow_binary(flow, OP_Minimum, last, most), DTYPE_INT64);
  dataset->state[POSITION] = build_int64(builder, 0);
  dataset->state[END] = build_select(builder, flow_binary(flow, OP_Less, low, high),
                                     build_shifted(builder, last, 1), dataset->state[POSITION]);
}

static void range_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  Builder *builder = flow->builder;
  Value distance =
      build_multiply(builder, dataset->state[POSITION], dataset_scalar(flow, dataset, 2));
  Value number = build_add(builder, dataset_scalar(flow, dataset, 0), distance);
  number = build_cast(builder, number, dataset->components.items[0]);
  flow_add(flow, &dataset->state[POSITION], 1);
  sink_give(flow, sink, &number);
}

const DatasetKind range_kind = {0, "ll", range_start, rows_remain, range_step};

/* Files are read a block of records at a time. A negative offset means that a file has ended. */

enum { BLOCK = LISTS, FILE_NUMBER, OFFSET, PATHS = 0, COMPRESSION = 1, FIRST_OFFSETS = 3 };

static void records_start(Flow *flow, Dataset *dataset) {
  Builder *builder = flow->builder;
  Value *state = dataset->state;
  Value compression = dataset_scalar(flow, dataset, COMPRESSION);
  flow_require(flow, flow_binary(flow, OP_Equal, compression, build_string(builder, "")),
               "Whorl lacks the compression_type GZIP and ZLIB");
  if (dataset->node->input_count > FIRST_OFFSETS) {
    Value offsets = build_flattened(builder, dataset->arguments[FIRST_OFFSETS]);
    Value are_zero = flow_with(flow, OP_Equal, offsets, 0);
    flow_require(flow, build_reduce(builder, OP_All, are_zero, build_int32(builder, 0), false),
                 "Whorl lacks byte_offsets");
  }
  state[POSITION] = state[END] = state[FILE_NUMBER] = build_int32(builder, 0);
  state[OFFSET] = build_int64(builder, 0);
}

static Value records_alive(Flow *flow, Dataset *dataset) {
  Value file_count = build_unary(flow->builder, OP_Size, dataset->arguments[PATHS]);
  Value has_files = flow_binary(flow, OP_Less, dataset->state[FILE_NUMBER], file_count);
  return flow_binary(flow, OP_LogicalOr, rows_remain(flow, dataset), has_files);
}

static void read_block(Flow *flow, Dataset *dataset) {
  Builder *builder = flow->builder;
  Value *state = dataset->state;
  Value paths = build_flattened(builder, dataset->arguments[PATHS]);
  Value path = build_rows(builder, paths, state[FILE_NUMBER]);
  const Node *read = build_node(builder, OP_ReadRecords, VALUES(path, state[OFFSET]),
                                ATTRS(attr_bool("lines", dataset->node->op == OP_TextLineDataset)));
  rows_open(flow, dataset, &(Value){(Node *)read});
  Value has_ended = flow_with(flow, OP_Less, node_output(read, 1), 0);
  state[FILE_NUMBER] =
      build_add(builder, state[FILE_NUMBER], build_cast(builder, has_ended, DTYPE_INT32));
  state[OFFSET] = flow_with(flow, OP_Maximum, node_output(read, 1), 0);
}

static void records_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  FlowBranch branch;
  flow_if(flow, &branch, rows_remain(flow, dataset));
  rows_step(flow, dataset, sink);
  flow_else(flow, &branch);
  read_block(flow, dataset);
  flow_end_if(flow, &branch);
}

const DatasetKind records_kind = {0, "iivil", records_start, records_alive, records_step};
