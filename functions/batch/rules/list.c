/* Rules of the list ops. Under a mask, setting a slot leaves the idle lanes of it as they were;
 * loops and branches rely on that. */
#include "functions/batch/rule.h"
#include "functions/build/list_shorthands.h"

static DType item_dtype(const BatchStep *step) {
  return attrs_type(step->node->attrs, "element_dtype");
}

static bool has_batched_tensors(const BatchStep *step, Kind list) {
  return list & BATCHED && item_dtype(step) != DTYPE_VARIANT;
}

/* What to ask of the items of a list, where the node asks `input` of a row's. */
static Value item_shape(BatchStep *step, int input, Kind list) {
  Value shape = step->in[input].value;
  return has_batched_tensors(step, list) ? batch_item_shape(step->lanes, shape) : shape;
}

/* Turns a batch of stacks into a stack of batches, or back. */
static Value swap_stack_axis(const Lanes *lanes, Value x) {
  return lanes->is_last ? x : build_axis_first(lanes->builder, x, 1);
}

static Value lanes_from_front(const Lanes *lanes, Value x) {
  return lanes->is_last ? build_axis_last(lanes->builder, x, 0) : x;
}

static bool give_list(BatchStep *step, Kind kind, Value lengths) {
  step->out[0] =
      (Mapped){list_of_parts(step->lanes, (ListParts){step->out[0].value, lengths}), kind};
  return true;
}

/* `index`, or -1, which no list has, if it is past the end of a running lane's list. */
static Value checked_index(const Lanes *lanes, Value index, Value lengths) {
  Builder *builder = lanes->builder;
  if (!lengths.node) {
    return index;
  }
  Value is_inside = all_running(lanes, build_binary(builder, OP_Less, index, lengths));
  return build_select(builder, is_inside, index, build_int32(builder, -1));
}

/* All items of a batched list, with the slots along axis 0 and the lanes along axis 1. */
static Value build_slots(const Lanes *lanes, Value rows, Value shape, DType dtype) {
  Builder *builder = lanes->builder;
  Value all = build(builder, OP_TensorListStack, VALUES(rows, shape),
                    ATTRS(attr_type("element_dtype", dtype)));
  return lanes->is_last ? build_axis_first(builder, build_axis_first(builder, all, -1), 1) : all;
}

static Value build_slot_positions(const Lanes *lanes, Value indices) {
  return build_columns(lanes->builder,
                       VALUES(indices, build_iota(lanes->builder, lanes_size(lanes))));
}

static bool read_item(BatchStep *step, Value rows, Mapped index, int shape_input, Mapped *out) {
  Builder *builder = step->builder;
  const Lanes *lanes = step->lanes;
  Kind kind = step->in[0].kind;
  DType dtype = item_dtype(step);
  Value shape = item_shape(step, shape_input, kind);
  if (index.kind == UNIFORM) {
    Mapped item = {build_list_item(builder, rows, index.value, shape, dtype), kind_of_items(kind)};
    *out = shadow_operand(lanes, item);
    return true;
  }
  Value items = kind & BATCHED
                    ? build_binary(builder, OP_GatherNd, build_slots(lanes, rows, shape, dtype),
                                   build_slot_positions(lanes, index.value))
                    : build(builder, OP_TensorListGather, VALUES(rows, index.value, shape),
                            ATTRS(attr_type("element_dtype", dtype)));
  *out = shadow_operand(lanes, (Mapped){lanes_from_front(lanes, items), BATCHED});
  /* Items at different slots can be stacked only if they are sure to have one shape. */
  const Type *item = type_item(value_type(step->node->inputs[0]));
  const Node *maker = value_source(step->node->inputs[0]).node;
  return dtype != DTYPE_VARIANT &&
         ((item && shape_is_known(&item->shape)) || maker->op == OP_TensorListFromTensor);
}

static bool batch_get(BatchStep *step) {
  ListParts list = list_parts(step->lanes, step->in[0]);
  step->in[1].value = checked_index(step->lanes, step->in[1].value, list.lengths);
  return read_item(step, list.rows, step->in[1], 2, &step->out[0]);
}

static bool batch_pop(BatchStep *step) {
  Kind kind = step->in[0].kind;
  ListParts list = list_parts(step->lanes, step->in[0]);
  if (list.lengths.node) {
    Value last = build_shifted(step->builder, list.lengths, -1);
    step->out[0].value = list.rows;
    return give_list(step, kind, last) &&
           read_item(step, list.rows, (Mapped){shadow(step->lanes, last), BATCHED}, 1,
                     &step->out[1]);
  }
  step->in[1].value = item_shape(step, 1, kind);
  repeat_op(step);
  step->out[1] = shadow_operand(step->lanes, (Mapped){step->out[1].value, kind_of_items(kind)});
  return give_list(step, kind, NO_VALUE);
}

/* Widens the list in input 0 and the item in another until they match. UNIFORM if they cannot. */
static Kind match_item(BatchStep *step, int input, Kind least) {
  const Type *type = &step->node->types[0];
  Mapped *in = step->in;
  Kind kind = least | in[0].kind | kind_of_list(in[input].kind);
  if (!type_can_vary(type)) {
    return UNIFORM;
  }
  in[0] = (Mapped){widen(step->lanes, in[0], kind, type), kind};
  in[input].value = widen(step->lanes, in[input], kind_of_items(kind), type_item(type));
  return kind;
}

static bool batch_push(BatchStep *step) {
  Kind kind = match_item(step, 1, UNIFORM);
  return kind != UNIFORM && !(kind & RAGGED) && repeat_op(step) && give_list(step, kind, NO_VALUE);
}

static Value set_at_many_slots(BatchStep *step, Value rows, Value indices, Value item) {
  Builder *builder = step->builder;
  const Lanes *lanes = step->lanes;
  Value shape = build_shape(builder, item);
  Value slots = build_slots(lanes, rows, shape, item_dtype(step));
  Value positions = build_slot_positions(lanes, indices);
  if (lanes->mask.node) {
    Value old = lanes_from_front(lanes, build_binary(builder, OP_GatherNd, slots, positions));
    item = blend(lanes, (Mapped){item, BATCHED}, old, value_type(step->node->inputs[2]));
  }
  item = lanes->is_last ? build_axis_first(builder, item, -1) : item;
  slots = build(builder, OP_TensorScatterUpdate, VALUES(slots, positions, item), NO_ATTRS);
  slots = lanes->is_last ? build_axis_last(builder, slots, 1) : slots;
  return build_binary(builder, OP_TensorListFromTensor, slots, shape);
}

static bool batch_set(BatchStep *step) {
  Mapped *in = step->in;
  bool grows = attrs_bool(step->node->attrs, "resize_if_index_out_of_bounds");
  bool blends = step->lanes->mask.node && !grows;
  Kind kind = match_item(step, 2, blends ? BATCHED : in[1].kind);
  if (kind == UNIFORM || (grows && (kind & RAGGED || in[1].kind != UNIFORM)) ||
      (item_dtype(step) == DTYPE_VARIANT && (blends || in[1].kind != UNIFORM))) {
    return false;
  }
  ListParts list = list_parts(step->lanes, in[0]);
  in[0].value = list.rows;
  in[1].value = checked_index(step->lanes, in[1].value, list.lengths);
  if (in[1].kind != UNIFORM) {
    step->out[0].value = set_at_many_slots(step, list.rows, in[1].value, in[2].value);
    return shape_is_known(&type_item(step->node->types)->shape) &&
           give_list(step, kind, list.lengths);
  }
  if (blends) {
    Value old = build_list_item(step->builder, list.rows, in[1].value,
                                build_shape(step->builder, in[2].value), item_dtype(step));
    in[2].value =
        blend(step->lanes, (Mapped){in[2].value, BATCHED}, old, value_type(step->node->inputs[2]));
  }
  /* Lanes write a slot at different times, and widening a list may set all its slots. */
  repeat_op_with(step, ATTRS(attr_bool("_write_once", false)));
  return give_list(step, kind, list.lengths);
}

static bool batch_length(BatchStep *step) {
  ListParts list = list_parts(step->lanes, step->in[0]);
  Value length = build_unary(step->builder, OP_TensorListLength, list.rows);
  step->out[0] = list.lengths.node ? (Mapped){list.lengths, BATCHED} : (Mapped){length, UNIFORM};
  return true;
}

static bool batch_element_shape(BatchStep *step) {
  const Type *item = type_item(value_type(step->node->inputs[0]));
  bool has_lanes = step->in[0].kind & BATCHED && item->dtype != DTYPE_VARIANT;
  step->in[0].value = list_parts(step->lanes, step->in[0]).rows;
  repeat_op(step);
  Value shape = step->out[0].value;
  step->out[0] = (Mapped){has_lanes ? row_item_shape(step->lanes, shape) : shape, UNIFORM};
  return true;
}

static bool batch_resize(BatchStep *step) {
  Builder *builder = step->builder;
  Kind kind = step->in[0].kind;
  Value lengths = step->in[1].kind == UNIFORM ? NO_VALUE : step->in[1].value;
  if (lengths.node) { /* A negative length still fails. */
    Value least = build_reduce(builder, OP_Min, lengths, INT32_VECTOR(builder, 0), false);
    Value most = build_reduce(builder, OP_Max, lengths, INT32_VECTOR(builder, 0), false);
    step->in[1].value = build_select(builder, build_with_number(builder, OP_Less, least, 0), least,
                                     build_with_number(builder, OP_Maximum, most, 0));
  }
  return !(kind & RAGGED) && repeat_op(step) &&
         give_list(step, lengths.node ? kind | RAGGED : kind, lengths);
}

/* Stack and Gather. */
static bool batch_stack(BatchStep *step) {
  if (step->in[0].kind != BATCHED || item_dtype(step) == DTYPE_VARIANT) {
    return false;
  }
  step->in[step->rule->argument].value = item_shape(step, step->rule->argument, BATCHED);
  repeat_op(step);
  return give_batch(step, swap_stack_axis(step->lanes, step->out[0].value));
}

/* FromTensor and Scatter. */
static bool batch_unstack(BatchStep *step) {
  step->in[0].value = swap_stack_axis(step->lanes, step->in[0].value);
  step->in[step->rule->argument].value = item_shape(step, step->rule->argument, BATCHED);
  return item_dtype(step) != DTYPE_VARIANT && repeat_op(step);
}

static bool batch_scatter_into(BatchStep *step) {
  if (item_dtype(step) == DTYPE_VARIANT || step->in[0].kind & RAGGED ||
      !type_can_vary(step->node->types)) {
    return false;
  }
  step->in[0].value = widen(step->lanes, step->in[0], BATCHED, step->node->types);
  step->in[1].value = swap_stack_axis(step->lanes, spread(step->lanes, step->in[1]));
  return repeat_op_with(step, ATTRS(attr_bool("_write_once", false)));
}

const BatchRule list_batch_rules[] = {
    {OP_TensorListGetItem, batch_get, INPUT(0) | INPUT(1), INPUT(1)},
    {OP_TensorListPopBack, batch_pop, INPUT(0)},
    {OP_TensorListPushBack, batch_push, ALL_INPUTS},
    {OP_TensorListSetItem, batch_set, ALL_INPUTS, INPUT(1)},
    {OP_TensorListLength, batch_length, INPUT(0)},
    {OP_TensorListElementShape, batch_element_shape, INPUT(0)},
    {OP_TensorListResize, batch_resize, ALL_INPUTS, INPUT(1)},
    {OP_TensorListStack, batch_stack, INPUT(0), .argument = 1},
    {OP_TensorListGather, batch_stack, INPUT(0), .argument = 2},
    {OP_TensorListFromTensor, batch_unstack, INPUT(0), .argument = 1},
    {OP_TensorListScatter, batch_unstack, INPUT(0), .argument = 2},
    {OP_TensorListScatterV2, batch_unstack, INPUT(0), .argument = 2},
    {OP_TensorListScatterIntoExistingList, batch_scatter_into, INPUT(0) | INPUT(1)},
    {0},
};
