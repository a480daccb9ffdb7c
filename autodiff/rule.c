/* The table of rules, and the shorthands that rules share. */
#include "autodiff/rule.h"

void rules_index(const Rule *table[OP_COUNT]) {
  const Rules *const families[] = {&source_rules,        &unary_rules,    &binary_rules,
                                   &shape_rules,         &slice_rules,    &layout_rules,
                                   &gather_rules,        &reduce_rules,   &linear_algebra_rules,
                                   &decomposition_rules, &sampling_rules, &network_rules,
                                   &image_rules,         &special_rules,  &signal_rules,
                                   &list_rules,          &ragged_rules,   &tensor_array_rules,
                                   &solver_rules,        &sampler_rules,  &collective_rules};
  for (int family = 0; family < COUNT_OF(families); family++) {
    for (int i = 0; i < families[family]->count; i++) {
      const Rule *rule = &families[family]->items[i];
      table[rule->op] = rule;
    }
  }
}

Value *step_gradients_or_zeros(const Step *step, int extra) {
  Value *gradients = builder_new_values(step->builder, step->node->output_count + extra);
  for (int i = 0; gradients && i < step->node->output_count; i++) {
    gradients[i] = step_gradient_or_zeros(step, i);
  }
  return gradients;
}

Value step_apply(const Step *step, Op op) {
  const Node *node = step->node;
  Value *inputs = builder_new_values(step->builder, node->input_count);
  if (!inputs) {
    return NO_VALUE;
  }
  memcpy(inputs, node->inputs, sizeof *inputs * node->input_count);
  inputs[0] = step->gradient;
  return build(step->builder, op, (Values){inputs, node->input_count}, node->attrs);
}

Value step_refuse(const Step *step, int input) {
  const char *name = op_definition(step->node->op)->inputs.items[input].name;
  Status status =
      status_error(CODE_UNIMPLEMENTED, "this op has no gradient with respect to '%s'", name);
  builder_check(step->builder, node_blame(status, step->source));
  return NO_VALUE;
}

Value pass_gradient(const Step *step) {
  return step->gradient;
}

Value same_op_gradient(const Step *step) {
  return step_apply(step, step->node->op);
}

Value build_matches(Builder *builder, Value x, Value y) {
  return build_cast(builder, build_binary(builder, OP_Equal, x, y), value_dtype(x));
}

Value build_masked(Builder *builder, Value mask, Value x) {
  return build_select(builder, mask, x, build_scalar_like(builder, x, 0));
}

Value build_total(Builder *builder, Value x) {
  return build_reduce(builder, OP_Sum, build_flattened(builder, x), build_int32(builder, 0), false);
}

Value build_leftover(Builder *builder, Value whole, Value part) {
  Value all = build_total(builder, build_widened(builder, whole));
  Value rest = build_subtract(builder, all, build_total(builder, build_widened(builder, part)));
  return build_cast(builder, rest, value_dtype(whole));
}

Value build_filled_like(Builder *builder, Value like, double value) {
  Value scalar = build_scalar_like(builder, like, value);
  if (value_shape(like)->rank == 0) {
    return scalar;
  }
  return build_binary(builder, OP_Fill, build_shape(builder, like), scalar);
}

/* A list of tensors needs only its length. An unset element cannot stand for a list, though. */
static Value build_zeros_like_variant(Builder *builder, Value variant) {
  const Contents *contents = value_type(variant)->contents;
  if (!contents || contents->kind != CONTENTS_LIST || dtype_is_boxed(contents->items[0].dtype) ||
      value_shape(variant)->rank != 0) {
    return build_unary(builder, OP_ZerosLike, variant);
  }
  Value element_shape = build_partial_shape(builder, &contents->items[0].shape);
  Value length = build_unary(builder, OP_TensorListLength, variant);
  return build(builder, OP_TensorListReserve, VALUES(element_shape, length),
               ATTRS(attr_type("element_dtype", contents->items[0].dtype)));
}

Value build_zero_gradient(Builder *builder, Value primal, DType dtype) {
  switch (value_dtype(primal)) {
  case DTYPE_RESOURCE:
    if (dtype == DTYPE_RESOURCE) {
      return primal;
    }
    Value shape = build_content_shape(builder, primal);
    return build_binary(builder, OP_Fill, shape, build_scalar(builder, dtype, 0));
  case DTYPE_VARIANT:
    return build_zeros_like_variant(builder, primal);
  case DTYPE_STRING:
    return build_unary(builder, OP_ZerosLike, primal);
  default:
    return build_filled_like(builder, primal, 0);
  }
}

Value build_gradient_sum(Builder *builder, Value a, Value b) {
  if (!a.node || !b.node) {
    return a.node ? a : b;
  }
  return build_binary(builder, value_dtype(a) == DTYPE_VARIANT ? OP_AddN : OP_AddV2, a, b);
}

Value build_conjugate(Builder *builder, Value x) {
  return dtype_is_complex(value_dtype(x)) ? build_unary(builder, OP_Conj, x) : x;
}

Value build_reshape_like(Builder *builder, Value x, Value like) {
  if (shape_is_known(value_shape(like)) && shape_equal(value_shape(x), value_shape(like))) {
    return x;
  }
  return build_reshape(builder, x, build_shape(builder, like));
}

Value build_neighbours(Builder *builder, Value x, Value axis, int64_t distance) {
  return build(builder, OP_Roll, VALUES(x, build_int32(builder, -distance), axis), NO_ATTRS);
}

Node *build_optional_value(Builder *builder, Value optional, const DType *dtypes,
                           const Shape *shapes, int count) {
  Attr output_shapes = {"output_shapes", ATTR_SHAPE, true, count, .shapes = shapes};
  return build_node(builder, OP_OptionalGetValue, VALUES(optional),
                    ATTRS(attr_types("output_types", dtypes, count), output_shapes));
}

static Value build_sum_to_shape(Builder *builder, Value gradient, Value shape) {
  Value axes =
      build_binary(builder, OP_BroadcastGradientArgs, shape, build_shape(builder, gradient));
  return build_reshape(builder, build_reduce(builder, OP_Sum, gradient, axes, false), shape);
}

/* The shape of all operands but one, broadcast. */
static Shape shape_of_others(Values operands, int which) {
  Shape others = SHAPE_SCALAR;
  for (int i = 0; i < operands.count; i++) {
    Status status =
        i == which ? STATUS_OK : shape_broadcast(&others, value_shape(operands.items[i]), &others);
    if (status) {
      status_free(status); /* The forward node reports that, if it runs. */
      return SHAPE_UNKNOWN;
    }
  }
  return others;
}

/* Lists the axes of the result along which `others` may stretch `own`. Returns their number, or
 * UNKNOWN if that depends on sizes that are not known. */
static int stretched_axes(const Shape *own, const Shape *others, int64_t axes[MAX_RANK]) {
  if (own->rank == UNKNOWN || others->rank == UNKNOWN) {
    return others->rank == 0 ? 0 : UNKNOWN;
  }
  int rank = own->rank > others->rank ? own->rank : others->rank;
  int count = 0;
  for (int axis = 0; axis < rank; axis++) {
    int from_end = rank - axis;
    int64_t other = from_end > others->rank ? 1 : shape_dim(others, -from_end);
    int64_t size = shape_dim(own, -from_end);
    if (from_end > own->rank || (size == 1 && other != 1)) {
      axes[count++] = axis;
    } else if (size == UNKNOWN && other != 1) {
      return UNKNOWN;
    }
  }
  return count;
}

Value build_unbroadcast(Builder *builder, Value gradient, Values operands, int which) {
  Value operand = operands.items[which];
  if (!gradient.node || (operands.count == 2 && value_equal(operand, operands.items[1 - which]))) {
    return gradient;
  }
  const Shape *own = value_shape(operand);
  Shape others = shape_of_others(operands, which);
  int64_t axes[MAX_RANK];
  int count = stretched_axes(own, &others, axes);
  if (count == UNKNOWN && own->rank == 0) {
    return build_total(builder, gradient);
  }
  if (count == UNKNOWN) {
    return build_sum_to_shape(builder, gradient, build_shape(builder, operand));
  }
  if (count == 0) {
    return gradient;
  }
  int added = others.rank > own->rank ? others.rank - own->rank : 0;
  Value axes_value = build_vector(builder, DTYPE_INT32, axes, count);
  Value sum = build_reduce(builder, OP_Sum, gradient, axes_value, added == 0);
  return added == 0 || added == count ? sum : build_reshape_like(builder, sum, operand);
}

Value build_sum_like(Builder *builder, Value gradient, Value operand) {
  return build_unbroadcast(builder, gradient, VALUES(operand, gradient), 0);
}
