/* Gradients of slices, joins and padding. */
#include <stdlib.h>

#include "autodiff/rule.h"

void step_give_to_slice(const Step *step, Value begin, Value end, Value strides, Attrs masks) {
  Builder *builder = step->builder;
  int64_t count = shape_count(value_shape(step->gradient));
  bool selects_all = count != UNKNOWN && count == shape_count(value_shape(step_input(step, 0)));
  if (!step_holds(step, 0) || selects_all) {
    Value shape =
        build_cast(builder, build_shape(builder, step_input(step, 0)), value_dtype(begin));
    step_give(step, 0,
              build(builder, OP_StridedSliceGrad,
                    VALUES(shape, begin, end, strides, step->gradient), masks));
    return;
  }
  Value whole = step_take(step, 0);
  Value part = build(builder, OP_StridedSlice, VALUES(whole, begin, end, strides), masks);
  Value sum = build_add(builder, step->gradient, part);
  step_give(
      step, 0,
      build(builder, OP_TensorStridedSliceUpdate, VALUES(whole, begin, end, strides, sum), masks));
}

static void strided_slice_gradient(const Step *step) {
  step_give_to_slice(step, step_input(step, 1), step_input(step, 2), step_input(step, 3),
                     step->node->attrs);
}

static void slice_gradient(const Step *step) {
  Builder *builder = step->builder;
  if (value_shape(step->gradient)->rank == 0) {
    step_give(step, 0, step->gradient);
    return;
  }
  Value begin = step_input(step, 1);
  Value sizes = build_cast(builder, build_shape(builder, step->gradient), value_dtype(begin));
  Value end = build_add(builder, begin, sizes);
  step_give_to_slice(step, begin, end, build_filled_like(builder, begin, 1), NO_ATTRS);
}

/* What inputs 1 to 3 select of the output's gradient. */
static Value selected_gradient(const Step *step) {
  const Value *inputs = step->node->inputs;
  return build(step->builder, OP_StridedSlice,
               VALUES(step->gradient, inputs[1], inputs[2], inputs[3]), step->node->attrs);
}

static Value strided_slice_grad_gradient(const Step *step, int input) {
  return input == 4 ? selected_gradient(step) : NO_VALUE;
}

static Value slice_update_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  const Value *inputs = step->node->inputs;
  if (input == 4) {
    return build_sum_like(builder, selected_gradient(step), inputs[4]);
  }
  Value zeros = build_filled_like(builder, inputs[4], 0);
  return build(builder, OP_TensorStridedSliceUpdate,
               VALUES(step->gradient, inputs[1], inputs[2], inputs[3], zeros), step->node->attrs);
}

static Value size_along(Builder *builder, Value x, Value axis) {
  const Tensor *known = value_constant(axis);
  if (known && known->count == 1 && llabs(tensor_get_integer(known, 0)) <= MAX_RANK) {
    return build_dim(builder, x, (int)tensor_get_integer(known, 0));
  }
  Value position = build_binary(builder, OP_FloorMod, axis, build_rank(builder, x));
  return build_rows(builder, build_shape(builder, x), position);
}

static void give_outputs(const Step *step, const Node *parts) {
  for (int i = 0; parts && i < parts->output_count; i++) {
    step_give(step, i, node_output(parts, i));
  }
}

static void concat_gradient(const Step *step) {
  Builder *builder = step->builder;
  int count = step->node->input_count - 1;
  Value *sizes = builder_new_values(builder, count);
  if (!sizes) {
    return;
  }
  Value axis = step_input(step, count);
  const Tensor *known = value_constant(axis);
  axis = known && known->count == 1 ? build_int32(builder, tensor_get_integer(known, 0))
                                    : build_cast(builder, axis, DTYPE_INT32);
  for (int i = 0; i < count; i++) {
    sizes[i] = size_along(builder, step_input(step, i), axis);
  }
  Value splits = build_pack(builder, (Values){sizes, count});
  give_outputs(step, build_node(builder, OP_SplitV, VALUES(step->gradient, splits, axis),
                                ATTRS(attr_int("num_split", count))));
}

static void pack_gradient(const Step *step) {
  Attrs attrs = ATTRS(attr_int("num", step->node->input_count),
                      attr_int("axis", attrs_int(step->node->attrs, "axis")));
  give_outputs(step, build_node(step->builder, OP_Unpack, VALUES(step->gradient), attrs));
}

static void split_gradient(const Step *step) {
  bool is_even = step->node->op == OP_Split;
  int count = step->node->output_count;
  Value *parts = step_gradients_or_zeros(step, 1);
  if (parts) {
    parts[count] = step_input(step, is_even ? 0 : 2);
    step_give(step, is_even ? 1 : 0,
              count == 1 ? parts[0]
                         : build(step->builder, OP_ConcatV2, (Values){parts, count + 1}, NO_ATTRS));
  }
}

static void unpack_gradient(const Step *step) {
  Value *parts = step_gradients_or_zeros(step, 0);
  if (parts) {
    step_give(step, 0,
              build(step->builder, OP_Pack, (Values){parts, step->node->output_count},
                    step->node->attrs));
  }
}

static Value pad_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value paddings = step_input(step, 1);
  Node *sides = build_node(builder, OP_Unpack, VALUES(paddings),
                           ATTRS(attr_int("num", 2), attr_int("axis", 1)));
  Value sizes =
      build_cast(builder, build_shape(builder, step_input(step, 0)), value_dtype(paddings));
  Value inside =
      build(builder, OP_Slice, VALUES(step->gradient, node_output(sides, 0), sizes), NO_ATTRS);
  return input == 0 ? inside : build_leftover(builder, step->gradient, inside);
}

static Value mirror_pad_gradient(const Step *step) {
  return step_apply(step, step->node->op == OP_MirrorPad ? OP_MirrorPadGrad : OP_MirrorPad);
}

static const Rule rules[] = {
    {OP_Slice, .whole = slice_gradient},
    {OP_StridedSlice, .whole = strided_slice_gradient},
    {OP_StridedSliceGrad, .each = strided_slice_grad_gradient},
    {OP_TensorStridedSliceUpdate, .each = slice_update_gradient},
    {OP_ConcatV2, .whole = concat_gradient},
    {OP_Split, .whole = split_gradient},
    {OP_SplitV, .whole = split_gradient},
    {OP_Pack, .whole = pack_gradient},
    {OP_Unpack, .whole = unpack_gradient},
    {OP_Pad, .each = pad_gradient},
    {OP_PadV2, .each = pad_gradient},
    {OP_MirrorPad, mirror_pad_gradient},
    {OP_MirrorPadGrad, mirror_pad_gradient},
};

const Rules slice_rules = {rules, COUNT_OF(rules)};
