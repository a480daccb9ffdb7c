/* Gradients of lists and optionals.
 *
 * A gradient list may have unset elements, so each read of one states the whole shape that it
 * expects. No rule needs a forward list itself, only its length. */
#include "autodiff/rule.h"

static Attr element_dtype(Value element) {
  return attr_type("element_dtype", value_dtype(element));
}

/* The shape of one row of `rows`. */
static Value row_shape(Builder *builder, Value rows) {
  const Shape *shape = value_shape(rows);
  if (shape->rank >= 1 && shape_product(shape, 1, shape->rank) != UNKNOWN) {
    return build_vector(builder, DTYPE_INT32, shape->dims + 1, shape->rank - 1);
  }
  return build_subvector(builder, build_shape(builder, rows), 1, INT32_MAX);
}

/* What is known of the elements of the list at input 0. It covers all that the list held before. */
static Value known_element_shape(const Step *step) {
  const Type *element = type_item(value_type(step_input(step, 0)));
  return build_partial_shape(step->builder, element ? &element->shape : &SHAPE_UNKNOWN);
}

static Value gradient_rows(const Step *step, Value list, Value indices, Value rows) {
  return build(step->builder, OP_TensorListGather,
               VALUES(list, indices, row_shape(step->builder, rows)), ATTRS(element_dtype(rows)));
}

static Value build_set_item(Builder *builder, Value list, Value index, Value item) {
  return build(builder, OP_TensorListSetItem, VALUES(list, index, item), NO_ATTRS);
}

static Value build_set_rows(Builder *builder, Value list, Value indices, Value rows) {
  return build(builder, OP_TensorListScatterIntoExistingList, VALUES(list, rows, indices),
               NO_ATTRS);
}

static Value with_input_length(const Step *step, Value list) {
  Value length = build_unary(step->builder, OP_TensorListLength, step_input(step, 0));
  return build_binary(step->builder, OP_TensorListResize, list, length);
}

static Value resize_gradient(const Step *step) {
  return with_input_length(step, step->gradient);
}

static Value from_tensor_gradient(const Step *step) {
  Value rows = step_input(step, 0);
  int64_t count = shape_dim(value_shape(rows), 0);
  return build(step->builder, OP_TensorListStack,
               VALUES(step->gradient, row_shape(step->builder, rows)),
               ATTRS(element_dtype(rows), attr_int("num_elements", count)));
}

static Value stack_gradient(const Step *step) {
  return build_binary(step->builder, OP_TensorListFromTensor, step->gradient,
                      known_element_shape(step));
}

static void push_gradient(const Step *step) {
  Value item = step_input(step, 1);
  Node *pop = build_node(step->builder, OP_TensorListPopBack,
                         VALUES(step->gradient, build_shape(step->builder, item)),
                         ATTRS(element_dtype(item)));
  step_give(step, 0, node_output(pop, 0));
  step_give(step, 1, node_output(pop, 1));
}

static void pop_gradient(const Step *step) {
  Value rest = step_gradient_or_zeros(step, 0);
  Value item = step_gradient_or_zeros(step, 1);
  step_give(step, 0, build_binary(step->builder, OP_TensorListPushBack, rest, item));
}

static void get_item_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value index = step_input(step, 1);
  Value sum = step->gradient;
  bool holds = step_holds(step, 0);
  Value list = step_take(step, 0);
  if (holds) {
    Value before =
        build_list_item(builder, list, index, build_shape(builder, sum), value_dtype(sum));
    sum = build_gradient_sum(builder, sum, before);
  }
  step_give(step, 0, build_set_item(builder, list, index, sum));
}

static void set_item_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value index = step_input(step, 1);
  Value item = step_input(step, 2);
  Value list = step->gradient;
  if (step_wants(step, 2)) {
    Value shape = build_shape(builder, item);
    step_give(step, 2, build_list_item(builder, list, index, shape, value_dtype(item)));
  }
  if (!step_wants(step, 0)) {
    return;
  }
  if (!step_fills_fresh_slot(step)) {
    list =
        build_set_item(builder, list, index, build_zero_gradient(builder, item, value_dtype(item)));
  }
  bool may_grow = attrs_bool(step->node->attrs, "resize_if_index_out_of_bounds");
  step_give(step, 0, may_grow ? with_input_length(step, list) : list);
}

/* An index that is repeated gets the sum of its rows. A range repeats none. */
static void gather_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value indices = step_input(step, 1);
  Value rows = step->gradient;
  if (step->source->inputs[1].node->op != OP_Range) {
    Node *distinct = build_node(builder, OP_Unique, VALUES(indices), NO_ATTRS);
    indices = node_output(distinct, 0);
    Value count = build_unary(builder, OP_Size, indices);
    rows = build(builder, OP_UnsortedSegmentSum, VALUES(rows, node_output(distinct, 1), count),
                 NO_ATTRS);
  }
  bool holds = step_holds(step, 0);
  Value list = step_take(step, 0);
  if (holds) {
    rows = build_gradient_sum(builder, rows, gradient_rows(step, list, indices, rows));
  }
  step_give(step, 0, build_set_rows(builder, list, indices, rows));
}

static Value scatter_gradient(const Step *step) {
  return gradient_rows(step, step->gradient, step_input(step, 1), step_input(step, 0));
}

static Value scatter_into_gradient(const Step *step, int input) {
  Value rows = step_input(step, 1);
  Value indices = step_input(step, 2);
  if (input == 1) {
    return gradient_rows(step, step->gradient, indices, rows);
  }
  Value zeros = build_filled_like(step->builder, rows, 0);
  return with_input_length(step, build_set_rows(step->builder, step->gradient, indices, zeros));
}

static Value concat_gradient(const Step *step) {
  return build(step->builder, OP_TensorListSplit,
               VALUES(step->gradient, known_element_shape(step), step_output(step, 1)), NO_ATTRS);
}

static Value split_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value rows = step_input(step, 0);
  Value shape =
      build_concat(builder, VALUES(INT32_VECTOR(builder, -1), row_shape(builder, rows)), 0);
  return build(builder, OP_TensorListConcatV2, VALUES(step->gradient, shape, step_input(step, 2)),
               ATTRS(element_dtype(rows)));
}

static void optional_gradient(const Step *step) {
  Builder *builder = step->builder;
  int count = step->node->input_count;
  const DType *dtypes = attrs_find(step->node->attrs, "Toutput_types")->dtypes;
  Shape *shapes;
  if (!builder_check(builder, ARENA_NEW(&builder->library->arena, &shapes, count))) {
    return;
  }
  for (int i = 0; i < count; i++) {
    shapes[i] = *value_shape(step_input(step, i));
  }
  Node *components = build_optional_value(builder, step->gradient, dtypes, shapes, count);
  for (int i = 0; i < count; i++) {
    step_give(step, i, node_output(components, i));
  }
}

static void optional_value_gradient(const Step *step) {
  Value *components = step_gradients_or_zeros(step, 0);
  if (components) {
    step_give(step, 0,
              build(step->builder, OP_OptionalFromValue,
                    (Values){components, step->node->output_count}, NO_ATTRS));
  }
}

static const Rule rules[] = {
    {OP_TensorListFromTensor, from_tensor_gradient},
    {OP_TensorListStack, stack_gradient},
    {OP_TensorListPushBack, .whole = push_gradient},
    {OP_TensorListPopBack, .whole = pop_gradient},
    {OP_TensorListGetItem, .whole = get_item_gradient},
    {OP_TensorListSetItem, .whole = set_item_gradient},
    {OP_TensorListResize, resize_gradient},
    {OP_TensorListGather, .whole = gather_gradient},
    {OP_TensorListScatter, scatter_gradient},
    {OP_TensorListScatterV2, scatter_gradient},
    {OP_TensorListScatterIntoExistingList, .each = scatter_into_gradient},
    {OP_TensorListConcat, concat_gradient},
    {OP_TensorListConcatV2, concat_gradient},
    {OP_TensorListSplit, split_gradient},
    {OP_OptionalFromValue, .whole = optional_gradient},
    {OP_OptionalGetValue, .whole = optional_value_gradient},
};

const Rules list_rules = {rules, COUNT_OF(rules)};
