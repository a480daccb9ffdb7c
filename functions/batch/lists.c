/* Lists as batched code holds them. rules/list.c has the rules of their ops. */
#include "functions/batch/lanes.h"
#include "functions/build/list_shorthands.h"
#include "functions/build/loop_builder.h"

ListParts list_parts(const Lanes *lanes, Mapped list) {
  const Node *source = list.value.node;
  if (!(list.kind & RAGGED) || !source) {
    return (ListParts){list.value};
  }
  if (source->op == OP_OptionalFromValue) {
    return (ListParts){source->inputs[0], source->inputs[1]};
  }
  const Shape shapes[] = {SHAPE_SCALAR, SHAPE(lanes->block_size ? lanes->block_size : UNKNOWN)};
  Node *parts =
      build_node(lanes->builder, OP_OptionalGetValue, VALUES(list.value),
                 ATTRS(attr_types("output_types", (DType[]){DTYPE_VARIANT, DTYPE_INT32}, 2),
                       {"output_shapes", ATTR_SHAPE, true, 2, .shapes = shapes}));
  return (ListParts){node_output(parts, 0), node_output(parts, 1)};
}

Value list_of_parts(const Lanes *lanes, ListParts parts) {
  return parts.lengths.node
             ? build_binary(lanes->builder, OP_OptionalFromValue, parts.rows, parts.lengths)
             : parts.rows;
}

/* An unknown rank is the scalar -1, and stays that. */
static Value convert_item_shape(const Lanes *lanes, Value shape,
                                Value (*convert)(const Lanes *, Value)) {
  Builder *builder = lanes->builder;
  int rank = value_shape(shape)->rank;
  if (rank != UNKNOWN) {
    return rank == 0 ? shape : convert(lanes, shape);
  }
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "unknown_rank");
  builder_return(&arms[0], VALUES(shape));
  builder_begin_inside(&arms[1], builder, "known_rank");
  Lanes inner = lanes_inside(lanes, &arms[1], NO_VALUE);
  builder_return(&arms[1], VALUES(convert(&inner, shape)));
  Value is_scalar = build_with_number(builder, OP_Equal, build_rank(builder, shape), 0);
  return node_output(build_branch(builder, OP_If, is_scalar, arms, 2), 0);
}

Value batch_item_shape(const Lanes *lanes, Value shape) {
  return convert_item_shape(lanes, shape, batch_shape);
}

Value row_item_shape(const Lanes *lanes, Value shape) {
  return convert_item_shape(lanes, shape, row_shape);
}

static Value declared_shape(Builder *builder, Value list) {
  return build(builder, OP_TensorListElementShape, VALUES(list),
               ATTRS(attr_type("shape_type", DTYPE_INT32)));
}

/* A list of unset slots that can take wider items. */
static Value reserve_like(const Lanes *lanes, Value list, const Type *item) {
  Builder *builder = lanes->builder;
  const Node *maker = value_source(list).node;
  bool is_new = maker->op == OP_EmptyTensorList || maker->op == OP_TensorListReserve;
  Value shape = is_new                         ? maker->inputs[0]
                : shape_is_known(&item->shape) ? build_partial_shape(builder, &item->shape)
                                               : declared_shape(builder, list);
  shape = item->dtype == DTYPE_VARIANT ? shape : batch_item_shape(lanes, shape);
  if (is_new) {
    return node_output(build_like(builder, maker, VALUES(shape, maker->inputs[1])), 0);
  }
  Value length = build_unary(builder, OP_TensorListLength, list);
  return build(builder, OP_TensorListReserve, VALUES(shape, length),
               ATTRS(attr_type("element_dtype", item->dtype)));
}

static Value widen_one_by_one(const Lanes *lanes, Mapped list, Kind kind, const Type *type) {
  Builder *builder = lanes->builder;
  const Type *item = type_item(type);
  Type wide = lanes_type(lanes, type, kind);
  Value length = build_unary(builder, OP_TensorListLength, list.value);
  LoopBuilder loop;
  if (!loop_begin(&loop, builder, "has_item", "widen_item", 2)) {
    return NO_VALUE;
  }
  loop_carry(&loop, reserve_like(lanes, list.value, item), &wide);
  Value index = loop.state[loop_carry_counter(&loop, build_int32(builder, 0), 1)];
  Lanes inner = lanes_inside(lanes, &loop.body, NO_VALUE);
  Mapped old = {
      build_list_item(&loop.body, list.value, index, build_int32(&loop.body, -1), item->dtype),
      kind_of_items(list.kind)};
  Value wider = widen(&inner, old, kind_of_items(kind), item);
  loop.next[0] =
      build(&loop.body, OP_TensorListSetItem, VALUES(loop.state[0], index, wider), NO_ATTRS);
  return node_output(
      loop_end(&loop, build_binary(&loop.condition, OP_Less, loop.tested[1], length)), 0);
}

/* Neither kind is ragged. */
static Value widen_items(const Lanes *lanes, Mapped list, Kind kind, const Type *type) {
  Builder *builder = lanes->builder;
  const Node *maker = list.value.node ? value_source(list.value).node : NULL;
  const Contents *contents = value_type(list.value)->contents;
  const Type *item = type_item(type);
  if (!maker || list.kind == kind) {
    return list.value;
  }
  if (maker->op == OP_EmptyTensorList || maker->op == OP_TensorListReserve ||
      (contents && contents->vacant)) {
    return reserve_like(lanes, list.value, item);
  }
  bool has_tensor = maker->op == OP_TensorListFromTensor;
  if (item->dtype == DTYPE_VARIANT || !(has_tensor || shape_is_known(&item->shape))) {
    return widen_one_by_one(lanes, list, kind, type);
  }
  Value all = has_tensor ? maker->inputs[0] : build_list_stack(builder, list.value, item);
  all = spread(lanes, (Mapped){all, UNIFORM});
  all = lanes->is_last ? all : build_axis_first(builder, all, 1);
  return build_binary(builder, OP_TensorListFromTensor, all,
                      build_subvector(builder, build_shape(builder, all), 1, INT32_MAX));
}

Value widen_list(const Lanes *lanes, Mapped list, Kind kind, const Type *type) {
  ListParts parts = list_parts(lanes, list);
  if (kind & RAGGED && !parts.lengths.node) {
    Value length = build_unary(lanes->builder, OP_TensorListLength, parts.rows);
    parts.lengths = spread(lanes, (Mapped){length, UNIFORM});
  }
  parts.rows = widen_items(lanes, (Mapped){parts.rows, list.kind & ~RAGGED}, kind & ~RAGGED, type);
  return list_of_parts(lanes, parts);
}

static int follow_edits(const Function *function, int result, int *steps);

/* The input of which an output is an edited copy, or -1. */
static int edited_input(const Node *node, int output, int *steps) {
  if (node->op == OP_While) {
    return follow_edits(node->callees[1], output, steps) == output ? output : -1;
  }
  if (node_is_control_flow(node)) {
    int parameter = follow_edits(node->callees[0], output, steps);
    for (int arm = 1; parameter >= 0 && arm < node->callee_count; arm++) {
      parameter = follow_edits(node->callees[arm], output, steps) == parameter ? parameter : -1;
    }
    return parameter < 0 ? -1 : node_first_operand(node) + parameter;
  }
  bool sets =
      node->op == OP_TensorListSetItem && !attrs_bool(node->attrs, "resize_if_index_out_of_bounds");
  return sets || op_has(node->op, FORWARDS) ? output : -1;
}

static int follow_edits(const Function *function, int result, int *steps) {
  Value value = function->results[result];
  while (value.node->op != OP_Parameter) {
    int input = --*steps > 0 ? edited_input(value.node, value.index, steps) : -1;
    if (input < 0) {
      return -1;
    }
    value = value.node->inputs[input];
  }
  return value.node->id;
}

int edited_parameter(const Function *function, int result) {
  int steps = 256; /* Ends a recursion, and keeps a long chain from costing its square. */
  return follow_edits(function, result, &steps);
}
