/* The datasets that stack the elements of their input, or take such stacks apart. */
#include "compat/datasets/dataset.h"
#include "functions/build/list_shorthands.h"

/* A padded batch has the shapes to pad to after the size, and then the values to pad with. */
enum { BATCH_SIZE, PADDED_SHAPES };

static bool pads(const Dataset *dataset) {
  return dataset->kind == &padded_batch_kind;
}

static void batch_start(Flow *flow, Dataset *dataset) {
  flow_require(flow, flow_with(flow, OP_Greater, dataset_scalar(flow, dataset, BATCH_SIZE), 0),
               "the batch size must be positive");
  if (pads(dataset) && attrs_int(dataset->node->attrs, "N") != dataset->components.count) {
    refuse_expansion(flow->builder, dataset->node,
                     status_invalid("it needs one padded shape for each component"));
  }
}

/* The variables are the count, a list for each component and, to pad, the largest shape of each. */
static void collect_element(Flow *flow, const Sink *sink, const Value *element) {
  int count = sink->dataset->components.count;
  flow_add(flow, &sink->variables[0], 1);
  for (int i = 0; i < count; i++) {
    Value *list = &sink->variables[1 + i];
    *list = flow_binary(flow, OP_TensorListPushBack, *list, element[i]);
    if (pads(sink->dataset)) {
      Value shape = build_cast(flow->builder, build_shape(flow->builder, element[i]), DTYPE_INT64);
      list[count] = flow_binary(flow, OP_Maximum, list[count], shape);
    }
  }
}

static Value *declare_list(Flow *flow, DType dtype) {
  Type any = type_unknown_shape(dtype);
  return flow_declare(flow, build_empty_list(flow->builder, &any));
}

/* A list of the elements in `list`, each padded at the end of its axes. */
static Value pad_elements(Flow *flow, const Dataset *dataset, int component, Value list,
                          Value largest) {
  DType dtype = dataset->components.items[component];
  const Value *asked = &dataset->arguments[PADDED_SHAPES + component];
  Value shape = build_select(flow->builder, flow_with(flow, OP_Less, *asked, 0), largest, *asked);
  Value fits = flow_binary(flow, OP_LessEqual, largest, shape);
  flow_require(flow,
               build_reduce(flow->builder, OP_All, fits, build_int32(flow->builder, 0), false),
               "an element is larger than the shape to which it is to be padded");
  Value count = build_unary(flow->builder, OP_TensorListLength, list);
  Value *position = flow_declare(flow, build_int32(flow->builder, 0));
  Value *padded = declare_list(flow, dtype);
  FlowLoop loop;
  flow_while(flow, &loop);
  flow_do(flow, &loop, flow_binary(flow, OP_Less, *position, count));
  Builder *body = flow->builder;
  Value item = build_list_item(body, list, *position, build_int32(body, -1), dtype);
  Value after = build_subtract(body, shape, build_cast(body, build_shape(body, item), DTYPE_INT64));
  Value paddings = build_columns(body, VALUES(build_zeros_like(body, after), after));
  item = build(body, OP_PadV2, VALUES(item, paddings, asked[dataset->components.count]), NO_ATTRS);
  *padded = build_binary(body, OP_TensorListPushBack, *padded, item);
  flow_add(flow, position, 1);
  flow_end_while(flow, &loop);
  return *padded;
}

static Value is_batch_wanted(Flow *flow, const Dataset *dataset, Value count) {
  Value has_some = flow_with(flow, OP_Greater, count, 0);
  int last = dataset->node->input_count - 1;
  Arguments inputs = op_definition(dataset->node->op)->inputs;
  if (strcmp(inputs.items[inputs.count - 1].name, "drop_remainder") != 0) {
    return has_some;
  }
  Value is_full = flow_binary(flow, OP_Equal, count, dataset_scalar(flow, dataset, BATCH_SIZE));
  return build_select(flow->builder, dataset_scalar(flow, dataset, last - 1), is_full, has_some);
}

static void batch_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  int count = dataset->components.count;
  Value *collected = flow_declare(flow, build_int64(flow->builder, 0));
  for (int i = 0; i < count; i++) {
    declare_list(flow, dataset->components.items[i]);
  }
  for (int i = 0; pads(dataset) && i < count; i++) {
    flow_declare(flow, build_zeros_like(flow->builder, dataset->arguments[PADDED_SHAPES + i]));
  }
  dataset_pull(flow, dataset->parts.items[0], &(Sink){collect_element, dataset, NULL, collected},
               dataset_scalar(flow, dataset, BATCH_SIZE));
  FlowBranch branch;
  flow_if(flow, &branch, is_batch_wanted(flow, dataset, collected[0]));
  Value *batch = builder_new_values(flow->builder, count);
  for (int i = 0; batch && i < count; i++) {
    Value list = collected[1 + i];
    list = pads(dataset) ? pad_elements(flow, dataset, i, list, collected[1 + count + i]) : list;
    Type any = type_unknown_shape(dataset->components.items[i]);
    batch[i] = build_list_stack(flow->builder, list, &any);
  }
  sink_give(flow, sink, batch);
  flow_end_if(flow, &branch);
}

const DatasetKind batch_kind = {1, "", batch_start, .step = batch_step};
const DatasetKind padded_batch_kind = {1, "", batch_start, .step = batch_step};

static void unbatch_start(Flow *flow, Dataset *dataset) {
  dataset->state[0] = dataset->state[1] = build_int32(flow->builder, 0);
}

static Value unbatch_alive(Flow *flow, Dataset *dataset) {
  Value has_batches = dataset_alive(flow, dataset->parts.items[0]);
  return flow_binary(flow, OP_LogicalOr, rows_remain(flow, dataset), has_batches);
}

static void unbatch_receive(Flow *flow, const Sink *sink, const Value *element) {
  rows_open(flow, sink->dataset, element);
}

static void unbatch_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  FlowBranch branch;
  flow_if(flow, &branch, rows_remain(flow, dataset));
  rows_step(flow, dataset, sink);
  flow_else(flow, &branch);
  dataset_step(flow, dataset->parts.items[0], &(Sink){unbatch_receive, dataset});
  flow_end_if(flow, &branch);
}

const DatasetKind unbatch_kind = {1, "iiL", unbatch_start, unbatch_alive, unbatch_step};
