/* The datasets that draw on several others. Where either of two may give the element, it is kept in
 * variables first, so that the code of the sink is built only once. */
#include "compat/datasets/dataset.h"

static Value combine_alive(Flow *flow, Dataset *dataset) {
  bool needs_all = dataset->kind == &zip_kind;
  Value alive = flow_bool(flow, needs_all && dataset->parts.count > 0);
  for (int i = 0; i < dataset->parts.count; i++) {
    alive = flow_binary(flow, needs_all ? OP_LogicalAnd : OP_LogicalOr, alive,
                        dataset_alive(flow, dataset->parts.items[i]));
  }
  return alive;
}

static void zip_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  Value *element = builder_new_values(flow->builder, dataset->components.count);
  Value wanted = build_int64(flow->builder, 1);
  for (int i = 0, count = 0; element && i < dataset->parts.count; i++) {
    Dataset *part = dataset->parts.items[i];
    Sink kept = sink_that_keeps(flow, part);
    dataset_pull(flow, part, &kept, wanted);
    wanted = kept.variables[0]; /* Once one has ended, nothing is taken from the rest. */
    for (int k = 0; k < part->components.count && !builder_failed(flow->builder); k++) {
      element[count++] = kept.variables[1 + k];
    }
  }
  FlowBranch branch;
  flow_if(flow, &branch, flow_with(flow, OP_Greater, wanted, 0));
  sink_give(flow, sink, element);
  flow_end_if(flow, &branch);
}

const DatasetKind zip_kind = {EVERY_INPUT, "", NULL, combine_alive, zip_step};

static void concatenate_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  Sink kept = sink_that_keeps(flow, dataset);
  FlowBranch branch;
  flow_if(flow, &branch, dataset_alive(flow, dataset->parts.items[0]));
  dataset_step(flow, dataset->parts.items[0], &kept);
  flow_else(flow, &branch);
  dataset_step(flow, dataset->parts.items[1], &kept);
  flow_end_if(flow, &branch);
  sink_give_kept(flow, sink, &kept);
}

const DatasetKind concatenate_kind = {2, "", NULL, combine_alive, concatenate_step};

/* The state of a flat map is whether its inner dataset is alive, and that one's handle. */

enum { INNER_IS_ALIVE, INNER_HANDLE };
enum { OUTER, INNER };

static void flat_map_start(Flow *flow, Dataset *dataset) {
  dataset->state[INNER_IS_ALIVE] = flow_bool(flow, false);
}

static Value flat_map_alive(Flow *flow, Dataset *dataset) {
  return flow_binary(flow, OP_LogicalOr, dataset->state[INNER_IS_ALIVE],
                     dataset_alive(flow, dataset->parts.items[OUTER]));
}

static void flat_map_receive(Flow *flow, const Sink *sink, const Value *element) {
  Dataset *dataset = sink->dataset;
  Dataset *inner = dataset->parts.items[INNER];
  dataset->state[INNER_HANDLE] = node_output(dataset_call(flow, dataset, NO_VALUES, element), 0);
  dataset_bind(flow, inner, dataset->state[INNER_HANDLE]);
  dataset_start(flow, inner);
  dataset->state[INNER_IS_ALIVE] = dataset_alive(flow, inner);
}

static void flat_map_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  Dataset *inner = dataset->parts.items[INNER];
  FlowBranch branch;
  flow_if(flow, &branch, dataset->state[INNER_IS_ALIVE]);
  dataset_bind(flow, inner, dataset->state[INNER_HANDLE]);
  dataset_step(flow, inner, sink);
  dataset->state[INNER_IS_ALIVE] = dataset_alive(flow, inner);
  flow_else(flow, &branch);
  dataset_step(flow, dataset->parts.items[OUTER], &(Sink){flat_map_receive, dataset});
  flow_end_if(flow, &branch);
}

const DatasetKind flat_map_kind = {1, "bv", flat_map_start, flat_map_alive, flat_map_step};

/* A choice stands where a branch or a call may hand in one of several datasets. Its state is
 * whether the chosen one is alive. */

static void advance_option(Flow *flow, Dataset *option, void *context) {
  const Sink *kept = context;
  if (kept->receive) {
    dataset_step(flow, option, kept);
  } else {
    dataset_start(flow, option);
  }
  kept->dataset->state[0] = dataset_alive(flow, option);
}

static void choice_start(Flow *flow, Dataset *dataset) {
  dataset_dispatch(flow, dataset->parts.items, dataset->parts.count, dataset->arguments[0],
                   advance_option, &(Sink){.dataset = dataset});
}

static void choice_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  Sink kept = sink_that_keeps(flow, dataset);
  dataset_dispatch(flow, dataset->parts.items, dataset->parts.count, dataset->arguments[0],
                   advance_option, &kept);
  sink_give_kept(flow, sink, &kept);
}

const DatasetKind choice_kind = {0, "b", choice_start, first_state, choice_step};
