/* A cache keeps its elements only if another pass over its input could be told from the first.
 *
 * The dataset has a stack that all its users share, with one entry on it: the count of its elements
 * and their lists. The count is negative until some pass has come to its end. */
#include "compat/datasets/dataset.h"
#include "functions/build/list_shorthands.h"

enum { POSITION, END, LISTS }; /* The state, as for rows. END is that count as the pass began. */
enum { COUNT, CONTENT, ENTRY_PARTS };

static Node *push_entry(Builder *builder, Value cell, Value count, Values lists) {
  Value entry = build_packed(builder, VALUES(count, build_packed(builder, lists)));
  return build_node(builder, OP_StackPushV2, VALUES(cell, entry), NO_ATTRS);
}

static Value cache_create(Builder *builder, const Value *arguments) {
  (void)arguments;
  Value none = build_int32(builder, -1);
  Value cell =
      build(builder, OP_StackV2, VALUES(none), ATTRS(attr_type("elem_type", DTYPE_VARIANT)));
  return build_after(builder, cell, push_entry(builder, cell, none, VALUES(none)));
}

static Value cell_of(const Dataset *dataset) {
  return dataset->arguments[dataset->node->input_count - 1];
}

static Value pop_entry(Flow *flow, const Dataset *dataset, Value out_parts[ENTRY_PARTS]) {
  Builder *builder = flow->builder;
  Value entry = build(builder, OP_StackPopV2, VALUES(cell_of(dataset)),
                      ATTRS(attr_type("elem_type", DTYPE_VARIANT)));
  build_unpacked(builder, entry, (DType[]){DTYPE_INT32, DTYPE_VARIANT}, ENTRY_PARTS, out_parts);
  out_parts[COUNT] = build_checked_shape(builder, out_parts[COUNT], &SHAPE_SCALAR);
  return entry;
}

static Value is_unfilled(Flow *flow, Value count) {
  return flow_with(flow, OP_Less, count, 0);
}

static void cache_start(Flow *flow, Dataset *dataset) {
  Value *state = dataset->state;
  int count = dataset->components.count;
  Value parts[ENTRY_PARTS] = {0};
  Value entry = pop_entry(flow, dataset, parts);
  build_node(flow->builder, OP_StackPushV2, VALUES(cell_of(dataset), entry), NO_ATTRS);
  state[POSITION] = build_int32(flow->builder, 0);
  state[END] = parts[COUNT];
  DType *variants;
  if (!builder_check(flow->builder, ARENA_NEW(flow->scratch, &variants, count))) {
    return;
  }
  FlowBranch branch;
  flow_if(flow, &branch, is_unfilled(flow, state[END]));
  for (int i = 0; i < count; i++) {
    Type any = type_unknown_shape(dataset->components.items[i]);
    state[LISTS + i] = build_empty_list(flow->builder, &any);
    variants[i] = DTYPE_VARIANT;
  }
  flow_else(flow, &branch);
  build_unpacked(flow->builder, parts[CONTENT], variants, count, &state[LISTS]);
  flow_end_if(flow, &branch);
}

static Value cache_alive(Flow *flow, Dataset *dataset) {
  Value fills = flow_binary(flow, OP_LogicalAnd, is_unfilled(flow, dataset->state[END]),
                            dataset_alive(flow, dataset->parts.items[0]));
  return flow_binary(flow, OP_LogicalOr, rows_remain(flow, dataset), fills);
}

static void cache_receive(Flow *flow, const Sink *sink, const Value *element) {
  Value *state = sink->dataset->state;
  for (int i = 0; i < sink->dataset->components.count; i++) {
    state[LISTS + i] =
        build_binary(flow->builder, OP_TensorListPushBack, state[LISTS + i], element[i]);
  }
  flow_add(flow, &state[POSITION], 1);
  sink_give(flow, sink->next, element);
}

/* Of passes that overlap, the first to end fills the cache. */
static void fill(Flow *flow, const Dataset *dataset) {
  Value parts[ENTRY_PARTS] = {0};
  Value entry = pop_entry(flow, dataset, parts);
  FlowBranch branch;
  flow_if(flow, &branch, is_unfilled(flow, parts[COUNT]));
  push_entry(flow->builder, cell_of(dataset), dataset->state[POSITION],
             (Values){&dataset->state[LISTS], dataset->components.count});
  flow_else(flow, &branch);
  build_node(flow->builder, OP_StackPushV2, VALUES(cell_of(dataset), entry), NO_ATTRS);
  flow_end_if(flow, &branch);
}

static void cache_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  Dataset *input = dataset->parts.items[0];
  FlowBranch fills, ends;
  flow_if(flow, &fills, is_unfilled(flow, dataset->state[END]));
  dataset_step(flow, input, &(Sink){cache_receive, dataset, sink});
  flow_if(flow, &ends, flow_not(flow, dataset_alive(flow, input)));
  fill(flow, dataset);
  flow_end_if(flow, &ends);
  flow_else(flow, &fills);
  rows_step(flow, dataset, sink);
  flow_end_if(flow, &fills);
}

const DatasetKind cache_kind = {1, "", .create = cache_create};
const DatasetKind keeping_cache_kind = {1,           "iiL",      cache_start,
                                        cache_alive, cache_step, .create = cache_create};
