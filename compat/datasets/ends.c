/* The ops that take elements from a dataset. Each becomes the loop of its whole pipeline. */
#include "compat/datasets/dataset.h"

enum { MOST_DATASETS = 1000 };

static const Attr *output_types(const Node *node) {
  return attrs_find(node->attrs, "output_types");
}

/* Gives `values` the shapes that the node states, as TensorFlow checks them too. */
static void check_shapes(Flow *flow, const Node *node, const Value *values, Value *outputs) {
  const Attr *shapes = attrs_find(node->attrs, "output_shapes");
  for (int i = 0; i < output_types(node)->count && !builder_failed(flow->builder); i++) {
    outputs[i] = i < shapes->count
                     ? build_checked_shape(flow->builder, values[i], &shapes->shapes[i])
                     : values[i];
  }
}

static Status open_input(Flow *flow, Lowerer *lowerer, const Node *node, Value handle,
                         Dataset **out_dataset) {
  TRY(node_blame(plan_value(lowerer, node, node->inputs[0], out_dataset), node));
  dataset_declare(flow, *out_dataset);
  dataset_bind(flow, *out_dataset, handle);
  dataset_start(flow, *out_dataset);
  return STATUS_OK;
}

/* The sink's variables are the state of the reduction, and then what its function captured. */
static void reduce_element(Flow *flow, const Sink *sink, const Value *element) {
  const Attr *state = attrs_find(sink->end->attrs, "Tstate");
  Values rows[] = {{sink->variables, state->count},
                   {element, sink->dataset->components.count},
                   {sink->variables + state->count, sink->end->input_count - 1 - state->count}};
  const Node *call = call_function(flow, sink->dataset->lowerer, sink->end, rows);
  take_results(flow, call, 0, state->dtypes, state->count, sink->variables);
}

static Status build_reduction(Flow *flow, Lowerer *lowerer, const Node *node, const Value *inputs,
                              Value *outputs) {
  Attr state = *attrs_find(node->attrs, "Tstate");
  if (!attr_equal(&state, output_types(node))) {
    return node_blame(status_invalid("its output_types must be those of its state"), node);
  }
  Dataset *dataset;
  TRY(open_input(flow, lowerer, node, inputs[0], &dataset));
  Sink sink = {reduce_element, dataset, .variables = &flow->variables[flow->count], .end = node};
  for (int i = 1; i < node->input_count; i++) {
    flow_declare(flow, inputs[i]);
  }
  FlowLoop loop;
  flow_while(flow, &loop);
  flow_do(flow, &loop, dataset_alive(flow, dataset));
  dataset_step(flow, dataset, &sink);
  flow_end_while(flow, &loop);
  check_shapes(flow, node, sink.variables, outputs);
  return STATUS_OK;
}

static Status build_single_element(Flow *flow, Lowerer *lowerer, const Node *node, Value handle,
                                   Value *outputs) {
  Dataset *dataset;
  TRY(open_input(flow, lowerer, node, handle, &dataset));
  const Attr *types = output_types(node);
  TRY(node_blame(require_components(dataset, types->dtypes, types->count), node));
  Sink kept = sink_that_keeps(flow, dataset);
  dataset_pull(flow, dataset, &kept, build_int64(flow->builder, 2));
  flow_require(flow, flow_with(flow, OP_Greater, kept.variables[0], 0), "the dataset was empty");
  flow_require(flow, flow_with(flow, OP_Less, kept.variables[0], 2),
               "the dataset had more than one element");
  check_shapes(flow, node, kept.variables + 1, outputs);
  return STATUS_OK;
}

/* An iterator holds the handle of its dataset, and the state of that in an optional, which is empty
 * until the first element is asked for. */
typedef struct {
  Value *place;
  Sink kept;
} Advance;

static void resume(Flow *flow, Dataset *dataset, Value place) {
  DType *dtypes;
  if (builder_check(flow->builder, ARENA_NEW(flow->scratch, &dtypes, dataset->state_count))) {
    for (int i = 0; i < dataset->state_count; i++) {
      dtypes[i] = value_dtype(dataset->state[i]);
    }
    build_unpacked(flow->builder, place, dtypes, dataset->state_count, dataset->state);
  }
}

static void advance_iterator(Flow *flow, Dataset *dataset, void *context) {
  Advance *advance = context;
  dataset_declare(flow, dataset);
  FlowBranch branch;
  flow_if(flow, &branch, build_unary(flow->builder, OP_OptionalHasValue, *advance->place));
  resume(flow, dataset, *advance->place);
  flow_else(flow, &branch);
  dataset_start(flow, dataset);
  flow_end_if(flow, &branch);
  /* So that nothing else holds the lists of the state, which can then change in place. */
  *advance->place = build(flow->builder, OP_OptionalNone, NO_VALUES, NO_ATTRS);
  dataset_pull(flow, dataset, &advance->kept, build_int64(flow->builder, 1));
  if (!builder_failed(flow->builder)) {
    *advance->place = build_packed(flow->builder, (Values){dataset->state, dataset->state_count});
  }
}

static Status plan_options(Lowerer *lowerer, const Node *node, Dataset *all) {
  const Attr *types = output_types(node);
  NodeList makers = {0};
  TRY(trace_iterator(lowerer, node->inputs[0], &makers));
  *all = (Dataset){lowerer, .node = node, .components = {(DType *)types->dtypes, types->count}};
  for (int i = 0; i < makers.count; i++) {
    Dataset *option;
    TRY(plan_maker(lowerer, makers.items[i], &option));
    TRY(require_components(option, types->dtypes, types->count));
    TRY(ARRAY_PUSH(lowerer->scratch, &all->parts, option));
  }
  return STATUS_OK;
}

static Value build_optional_element(Flow *flow, const Node *node, const Sink *kept, Value has) {
  int count = output_types(node)->count;
  Value *optional = flow_declare(flow, build(flow->builder, OP_OptionalNone, NO_VALUES, NO_ATTRS));
  Value *element = builder_new_values(flow->builder, count);
  FlowBranch branch;
  flow_if(flow, &branch, has);
  check_shapes(flow, node, kept->variables + 1, element);
  *optional = build_packed(flow->builder, (Values){element, count});
  flow_end_if(flow, &branch);
  return *optional;
}

static Status build_next(Flow *flow, Lowerer *lowerer, const Node *node, Value iterator,
                         Value *outputs) {
  enum { LEASE, DATASET, PLACE };
  Dataset all;
  TRY(node_blame(plan_options(lowerer, node, &all), node));
  const Node *taken = build_node(flow->builder, OP_IteratorTake, VALUES(iterator), NO_ATTRS);
  Advance advance = {flow_declare(flow, node_output(taken, PLACE))};
  advance.kept = sink_that_keeps(flow, &all);
  dataset_dispatch(flow, all.parts.items, all.parts.count, node_output(taken, DATASET),
                   advance_iterator, &advance);
  Value has = flow_with(flow, OP_Greater, advance.kept.variables[0], 0);
  bool is_optional = node->op == OP_IteratorGetNextAsOptional;
  build_node(
      flow->builder, OP_IteratorReturn,
      VALUES(node_output(taken, LEASE), *advance.place, is_optional ? flow_bool(flow, true) : has),
      NO_ATTRS);
  if (is_optional) {
    outputs[0] = build_optional_element(flow, node, &advance.kept, has);
  } else {
    check_shapes(flow, node, advance.kept.variables + 1, outputs);
  }
  return STATUS_OK;
}

static void build_one_shot(Flow *flow, Lowerer *lowerer, const Node *node, Value *outputs) {
  outputs[0] = build(flow->builder, OP_IteratorV2, NO_VALUES, node->attrs);
  FlowBranch branch;
  flow_if(flow, &branch, build_unary(flow->builder, OP_IteratorIsFresh, outputs[0]));
  Value dataset = NO_VALUE;
  take_results(flow, call_function(flow, lowerer, node, (Values[3]){0}), 0, &(DType){DTYPE_VARIANT},
               1, &dataset);
  build_node(flow->builder, OP_IteratorStartOnce, VALUES(dataset, outputs[0]), NO_ATTRS);
  flow_end_if(flow, &branch);
}

Status build_end(Flow *flow, Lowerer *lowerer, const Node *node, const Value *inputs,
                 Value *outputs) {
  lowerer->budget = MOST_DATASETS;
  switch (node->op) {
  case OP_ReduceDataset:
    return build_reduction(flow, lowerer, node, inputs, outputs);
  case OP_DatasetToSingleElement:
    return build_single_element(flow, lowerer, node, inputs[0], outputs);
  case OP_OneShotIterator:
    build_one_shot(flow, lowerer, node, outputs);
    return STATUS_OK;
  default:
    return build_next(flow, lowerer, node, inputs[0], outputs);
  }
}
