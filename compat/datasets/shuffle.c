/* Shuffles through a buffer, in the order that TensorFlow does for the same seeds.
 *
 * The buffer is a ring. Each step fills it, gives an element picked at random, and moves the oldest
 * into that one's place. Each pass over the dataset draws its own seeds from the node's, so the
 * dataset has a stack that all its users share, with one pair on it: the count of its passes, and
 * its second seed. */
#include "compat/datasets/dataset.h"
#include "functions/build/list_shorthands.h"

enum { CAPACITY, SEEDS };                        /* The arguments, before the stack. */
enum { ADDED, GIVEN, KEY, SECOND_KEY, BUFFERS }; /* The state. */
enum { PHILOX = 1, WORDS_PER_BLOCK = 4 };

/* Seeds that are both 0 ask for unpredictable ones, which then last as long as the dataset. */
static Value shuffle_create(Builder *builder, const Value *arguments) {
  Value second = build_checked_shape(builder, arguments[SEEDS + 1], &SHAPE_SCALAR);
  Value both = build_binary(builder, OP_BitwiseOr, arguments[SEEDS], second);
  Value is_unseeded = build_with_number(builder, OP_Equal, both, 0);
  Value drawn = build(builder, OP_RandomUniformInt,
                      VALUES(build_vector(builder, DTYPE_INT32, NULL, 0), build_int64(builder, 1),
                             build_int64(builder, INT64_MAX)),
                      NO_ATTRS);
  Value cell = build(builder, OP_StackV2, VALUES(build_int32(builder, -1)),
                     ATTRS(attr_type("elem_type", DTYPE_INT64)));
  second = build_select(builder, is_unseeded, drawn, second);
  Value pair = build_pack(builder, VALUES(build_int64(builder, 0), second));
  return build_after(builder, cell,
                     build_node(builder, OP_StackPushV2, VALUES(cell, pair), NO_ATTRS));
}

/* Word `position` of the stream of two seeds. */
static Value random_word(Flow *flow, const Value seeds[2], Value position) {
  Builder *builder = flow->builder;
  Value block = flow_with(flow, OP_FloorDiv, position, WORDS_PER_BLOCK);
  Value key = build_cast(builder, build_pack(builder, VALUES(seeds[0])), DTYPE_UINT64);
  Value counter = build_cast(builder, build_pack(builder, VALUES(block, seeds[1])), DTYPE_UINT64);
  Value words = build(
      builder, OP_StatelessRandomUniformFullIntV2,
      VALUES(INT32_VECTOR(builder, WORDS_PER_BLOCK), key, counter, build_int32(builder, PHILOX)),
      ATTRS(attr_type("dtype", DTYPE_UINT32)));
  Value word = build_rows(builder, words, flow_with(flow, OP_FloorMod, position, WORDS_PER_BLOCK));
  return build_cast(builder, word, DTYPE_INT64);
}

/* Counts a pass, and gives what the stack held. */
static Value count_pass(Flow *flow, const Dataset *dataset) {
  Builder *builder = flow->builder;
  Value cell = dataset->arguments[dataset->node->input_count - 1];
  Value held =
      build(builder, OP_StackPopV2, VALUES(cell), ATTRS(attr_type("elem_type", DTYPE_INT64)));
  held = build_checked_shape(builder, held, &SHAPE(2));
  Value next = build_add(builder, held, build_vector(builder, DTYPE_INT64, (int64_t[]){1, 0}, 2));
  build_node(builder, OP_StackPushV2, VALUES(cell, next), NO_ATTRS);
  return held;
}

static void choose_keys(Flow *flow, Dataset *dataset) {
  Value held = count_pass(flow, dataset);
  Value pass = build_element(flow->builder, held, 0);
  Value seeds[] = {dataset_scalar(flow, dataset, SEEDS), build_element(flow->builder, held, 1)};
  dataset->state[KEY] = seeds[0];
  dataset->state[SECOND_KEY] = seeds[1];
  if (attrs_bool(dataset->node->attrs, "reshuffle_each_iteration")) {
    Value position = build_scaled(flow->builder, pass, 2);
    dataset->state[KEY] = random_word(flow, seeds, position);
    dataset->state[SECOND_KEY] =
        random_word(flow, seeds, build_shifted(flow->builder, position, 1));
  }
}

static void shuffle_start(Flow *flow, Dataset *dataset) {
  enum { WHOLE_DATASET = -2 };
  Value asked = dataset_scalar(flow, dataset, CAPACITY);
  flow_require(flow,
               flow_binary(flow, OP_LogicalOr, flow_with(flow, OP_Greater, asked, 0),
                           flow_with(flow, OP_Equal, asked, WHOLE_DATASET)),
               "the buffer size must be positive");
  choose_keys(flow, dataset);
  dataset->state[ADDED] = dataset->state[GIVEN] = build_int64(flow->builder, 0);
  for (int i = 0; i < dataset->components.count; i++) {
    Type any = type_unknown_shape(dataset->components.items[i]);
    dataset->state[BUFFERS + i] = build_empty_list(flow->builder, &any);
  }
}

static Value capacity(Flow *flow, const Dataset *dataset) {
  Value asked = dataset_scalar(flow, dataset, CAPACITY);
  return build_select(flow->builder, flow_with(flow, OP_Less, asked, 0),
                      build_int64(flow->builder, INT32_MAX),
                      flow_with(flow, OP_Minimum, asked, INT32_MAX));
}

static Value slot_of(Flow *flow, const Dataset *dataset, Value position) {
  Value slot = flow_binary(flow, OP_FloorMod, position, capacity(flow, dataset));
  return build_cast(flow->builder, slot, DTYPE_INT32);
}

static void store(Flow *flow, Value *buffer, Value slot, Value item) {
  *buffer = build(flow->builder, OP_TensorListSetItem, VALUES(*buffer, slot, item),
                  ATTRS(attr_bool("resize_if_index_out_of_bounds", true)));
}

static void shuffle_receive(Flow *flow, const Sink *sink, const Value *element) {
  Dataset *dataset = sink->dataset;
  Value slot = slot_of(flow, dataset, dataset->state[ADDED]);
  for (int i = 0; i < dataset->components.count; i++) {
    store(flow, &dataset->state[BUFFERS + i], slot, element[i]);
  }
  flow_add(flow, &dataset->state[ADDED], 1);
}

static Value holds_elements(Flow *flow, const Dataset *dataset) {
  return flow_binary(flow, OP_Less, dataset->state[GIVEN], dataset->state[ADDED]);
}

static Value shuffle_alive(Flow *flow, Dataset *dataset) {
  Value has_input = dataset_alive(flow, dataset->parts.items[0]);
  return flow_binary(flow, OP_LogicalOr, holds_elements(flow, dataset), has_input);
}

static void give_picked(Flow *flow, Dataset *dataset, const Sink *sink) {
  Builder *builder = flow->builder;
  Value *state = dataset->state;
  Value word = random_word(flow, &state[KEY], state[GIVEN]);
  Value offset =
      flow_binary(flow, OP_FloorMod, word, build_subtract(builder, state[ADDED], state[GIVEN]));
  Value picked = slot_of(flow, dataset, build_add(builder, state[GIVEN], offset));
  Value oldest = slot_of(flow, dataset, state[GIVEN]);
  Value any_shape = build_int32(builder, -1);
  Value *element = builder_new_values(builder, dataset->components.count);
  for (int i = 0; element && i < dataset->components.count; i++) {
    DType dtype = dataset->components.items[i];
    Value *buffer = &state[BUFFERS + i];
    element[i] = build_list_item(builder, *buffer, picked, any_shape, dtype);
    store(flow, buffer, picked, build_list_item(builder, *buffer, oldest, any_shape, dtype));
  }
  flow_add(flow, &state[GIVEN], 1);
  sink_give(flow, sink, element);
}

static void shuffle_step(Flow *flow, Dataset *dataset, const Sink *sink) {
  Value full = build_add(flow->builder, dataset->state[GIVEN], capacity(flow, dataset));
  dataset_pull(flow, dataset->parts.items[0],
               &(Sink){shuffle_receive, dataset, .variables = &dataset->state[ADDED]}, full);
  FlowBranch branch;
  flow_if(flow, &branch, holds_elements(flow, dataset));
  give_picked(flow, dataset, sink);
  flow_end_if(flow, &branch);
}

const DatasetKind shuffle_kind = {
    1, "llllL", shuffle_start, shuffle_alive, shuffle_step, .create = shuffle_create};
