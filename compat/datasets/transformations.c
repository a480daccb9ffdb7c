/* The datasets that change, drop or repeat the elements of one input, an element at a time. */
#include "compat/datasets/dataset.h"

const DatasetKind same_kind = {1, ""};

static Dataset *input_of(const Dataset *dataset) {
  return dataset->parts.items[0];
}

static void give_if(Flow *flow, const Sink *sink, const Value *element, Value predicate) {
  FlowBranch branch;
  flow_if(flow, &branch, predicate);
  sink_give(flow, sink->next, element);
  flow_end_if(flow, &branch);
}

/* A map is a scan with no state. */
static void scan_receive(Flow *flow, const Sink *sink, const Value *element) {
  Dataset *dataset = sink->dataset;
  const Attr *carried = attrs_find(dataset->node->attrs, "Tstate");
  int count = carried ? carried->count : 0;
  const Node *call = dataset_call(flow, dataset, (Values){dataset->state, count}, element);
  DTypeList components = dataset->components;
  Value *results = builder_new_values(flow->builder, components.count);
  take_results(flow, results ? call : NULL, count, components.items, components.count, results);
  take_results(flow, call, 0, carried ? carried->dtypes : NULL, count, dataset->state);
  sink_give(flow, sink->next, results);
}

static void scan_start(Flow *flow, Dataset *dataset) {
  (void)flow;
  for (int i = 0; i < attrs_find(dataset->node->attrs, "Tstate")->count; i++) {
    dataset->state[i] = dataset->arguments[i];
  }
}

const DatasetKind map_kind = {1, "", .receive = scan_receive};
const DatasetKind scan_kind = {1, "S", scan_start, .receive = scan_receive};

static Value call_predicate(Flow *flow, const Dataset *dataset, const Value *element) {
  Value holds = NO_VALUE;
  take_results(flow, dataset_call(flow, dataset, NO_VALUES, element), 0, &(DType){DTYPE_BOOL}, 1,
               &holds);
  return build_checked_shape(flow->builder, holds, &SHAPE_SCALAR);
}

static void filter_receive(Flow *flow, const Sink *sink, const Value *element) {
  give_if(flow, sink, element, call_predicate(flow, sink->dataset, element));
}

const DatasetKind filter_kind = {1, "", .receive = filter_receive};

static Value alive_while(Flow *flow, Dataset *dataset, Value holds) {
  return flow_binary(flow, OP_LogicalAnd, holds, dataset_alive(flow, input_of(dataset)));
}

static Value take_while_alive(Flow *flow, Dataset *dataset) {
  return alive_while(flow, dataset, dataset->state[0]);
}

static void take_while_receive(Flow *flow, const Sink *sink, const Value *element) {
  sink->dataset->state[0] = call_predicate(flow, sink->dataset, element);
  give_if(flow, sink, element, sink->dataset->state[0]);
}

const DatasetKind take_while_kind = {1, "b", start_alive, take_while_alive,
                                     .receive = take_while_receive};

/* These count the elements that they have seen. To take or skip a negative number means all. */

static void count_start(Flow *flow, Dataset *dataset) {
  dataset->state[0] = build_int64(flow->builder, 0);
}

static Value count_one(Flow *flow, Dataset *dataset) {
  Value seen = dataset->state[0];
  flow_add(flow, &dataset->state[0], 1);
  return seen;
}

static Value take_alive(Flow *flow, Dataset *dataset) {
  Value wanted = dataset_scalar(flow, dataset, 0);
  return alive_while(flow, dataset, flow_binary(flow, OP_NotEqual, dataset->state[0], wanted));
}

static void take_receive(Flow *flow, const Sink *sink, const Value *element) {
  count_one(flow, sink->dataset);
  sink_give(flow, sink->next, element);
}

const DatasetKind take_kind = {1, "l", count_start, take_alive, .receive = take_receive};

static Value skip_alive(Flow *flow, Dataset *dataset) {
  return alive_while(flow, dataset,
                     flow_with(flow, OP_GreaterEqual, dataset_scalar(flow, dataset, 0), 0));
}

static void skip_receive(Flow *flow, const Sink *sink, const Value *element) {
  Value skipped = dataset_scalar(flow, sink->dataset, 0);
  Value seen = count_one(flow, sink->dataset);
  give_if(flow, sink, element, flow_binary(flow, OP_GreaterEqual, seen, skipped));
}

const DatasetKind skip_kind = {1, "l", count_start, skip_alive, .receive = skip_receive};

enum { SHARD_COUNT, SHARD_INDEX };

static void shard_start(Flow *flow, Dataset *dataset) {
  Value index = dataset_scalar(flow, dataset, SHARD_INDEX);
  Value is_below = flow_binary(flow, OP_Less, index, dataset_scalar(flow, dataset, SHARD_COUNT));
  Value is_shard =
      flow_binary(flow, OP_LogicalAnd, is_below, flow_with(flow, OP_GreaterEqual, index, 0));
  flow_require(flow, is_shard, "the index must be from 0 to num_shards - 1");
  if (attrs_bool(dataset->node->attrs, "require_non_empty")) {
    refuse_expansion(flow->builder, dataset->node,
                     status_error(CODE_UNIMPLEMENTED, "Whorl lacks require_non_empty"));
  }
  count_start(flow, dataset);
}

static void shard_receive(Flow *flow, const Sink *sink, const Value *element) {
  Dataset *dataset = sink->dataset;
  Value seen = count_one(flow, dataset);
  Value shard = flow_binary(flow, OP_FloorMod, seen, dataset_scalar(flow, dataset, SHARD_COUNT));
  give_if(flow, sink, element,
          flow_binary(flow, OP_Equal, shard, dataset_scalar(flow, dataset, SHARD_INDEX)));
}

const DatasetKind shard_kind = {1, "l", shard_start, .receive = shard_receive};

/* A negative count repeats for ever, or until a pass over the input has given nothing. */

enum { PASSES, HAS_GIVEN };

static void repeat_start(Flow *flow, Dataset *dataset) {
  dataset->state[PASSES] = build_int64(flow->builder, 1);
  dataset->state[HAS_GIVEN] = flow_bool(flow, false);
}

static Value repeat_alive(Flow *flow, Dataset *dataset) {
  Value count = dataset_scalar(flow, dataset, 0);
  Value has_passes =
      build_select(flow->builder, flow_with(flow, OP_Less, count, 0), dataset->state[HAS_GIVEN],
                   flow_binary(flow, OP_Less, dataset->state[PASSES], count));
  Value is_in_pass = alive_while(flow, dataset, flow_with(flow, OP_NotEqual, count, 0));
  return flow_binary(flow, OP_LogicalOr, is_in_pass, has_passes);
}

static void repeat_receive(Flow *flow, const Sink *sink, const Value *element) {
  sink->dataset->state[HAS_GIVEN] = flow_bool(flow, true);
  sink_give(flow, sink->next, element);
}

static void repeat_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  FlowBranch branch;
  flow_if(flow, &branch, dataset_alive(flow, input_of(dataset)));
  dataset_step(flow, input_of(dataset), &(Sink){repeat_receive, dataset, sink});
  flow_else(flow, &branch);
  dataset_start(flow, input_of(dataset));
  flow_add(flow, &dataset->state[PASSES], 1);
  dataset->state[HAS_GIVEN] = flow_bool(flow, false);
  flow_end_if(flow, &branch);
}

const DatasetKind repeat_kind = {1, "lb", repeat_start, repeat_alive, repeat_step};
