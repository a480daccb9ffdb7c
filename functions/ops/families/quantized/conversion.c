/* The expansions of conversions to and from quantized types, and of their simulation in floats. */
#include <float.h>

#include "functions/ops/families/quantized/levels.h"
#include "functions/ops/rules.h"

typedef enum { MIN_COMBINED, MIN_FIRST, SCALED } Mode;

static Mode read_mode(Builder *builder, const Node *node) {
  return expansion_choice(builder, node, "mode", CHOICES("MIN_COMBINED", "MIN_FIRST", "SCALED"));
}

/* The axis along which each slice has a range of its own, or -1. */
static int channel_axis(Builder *builder, const Node *node) {
  int64_t axis = attrs_find(node->attrs, "axis") ? attrs_int(node->attrs, "axis") : -1;
  if (axis < -1 || axis >= MAX_RANK) {
    refuse_expansion(builder, node, status_invalid("axis must be -1 or name an axis"));
    return -1;
  }
  return (int)axis;
}

/* The range in the inputs after `data`, shaped to broadcast against that input. */
static Range channel_range(Builder *builder, const Node *node, int data) {
  int axis = channel_axis(builder, node);
  if (axis < 0) {
    return input_range(builder, node, data + 1);
  }
  Value x = node->inputs[data];
  Value is_channel =
      build_with_number(builder, OP_Equal, build_iota(builder, build_rank(builder, x)), axis);
  Value shape =
      build_select(builder, is_channel, build_dim(builder, x, axis), build_int32(builder, 1));
  Value min = build_reshape(builder, node->inputs[data + 1], shape);
  return (Range){min, build_reshape(builder, node->inputs[data + 2], shape)};
}

/* How many levels a unit takes if `end` lies at `level`; the most there can be if it cannot. */
static Value build_scale_for(Builder *builder, Value level, Value end) {
  Value fits = build_with_number(builder, OP_Greater, build_multiply(builder, level, end), 0);
  return build_select(builder, fits, build_binary(builder, OP_DivNoNan, level, end),
                      build_scalar_like(builder, end, FLT_MAX));
}

/* The largest scale at which `range` fits between two levels, with zero at level 0. */
static Value build_symmetric_scale(Builder *builder, Range range, Value lowest, Value highest) {
  return build_binary(builder, OP_Minimum, build_scale_for(builder, lowest, range.min),
                      build_scale_for(builder, highest, range.max));
}

static Value build_within(Builder *builder, Value x, Range range) {
  return build(builder, OP_ClipByValue, VALUES(x, range.min, range.max), NO_ATTRS);
}

/* The range made to hold zero, and to be no narrower than the node allows. */
static Range widened_range(Builder *builder, const Node *node, Range given) {
  build_requirement(builder, build_binary(builder, OP_LessEqual, given.min, given.max),
                    "min_range must not be above max_range");
  Value size = build_binary(builder, OP_Maximum, build_unary(builder, OP_Abs, given.min),
                            build_unary(builder, OP_Abs, given.max));
  Value least = build_scaled(builder, build_with_number(builder, OP_Maximum, size, 1),
                             attrs_float(node->attrs, "ensure_minimum_range"));
  Value min = build_with_number(builder, OP_Minimum, given.min, 0);
  Value max = build_binary(builder, OP_Maximum, given.max, build_add(builder, min, least));
  return (Range){min, build_with_number(builder, OP_Maximum, max, 0)};
}

void expand_quantize(Builder *builder, const Node *node, Value *outputs) {
  DType dtype = node->types[0].dtype;
  Mode mode = read_mode(builder, node);
  bool is_even =
      expansion_choice(builder, node, "round_mode", CHOICES("HALF_AWAY_FROM_ZERO", "HALF_TO_EVEN"));
  Range range = widened_range(builder, node, channel_range(builder, node, 0));
  Value x = node->inputs[0];
  if (mode == MIN_FIRST) {
    x = build_nearest_level(builder, x, range, dtype);
  } else if (mode == MIN_COMBINED) {
    Value steps = build_scalar_like(builder, x, highest_level(dtype) - lowest_level(dtype));
    Value scale =
        build_binary(builder, OP_DivNoNan, steps, build_subtract(builder, range.max, range.min));
    x = build_subtract(builder, build_within(builder, x, range), range.min);
    x = build_shifted(builder, build_multiply(builder, x, scale), lowest_level(dtype));
  } else {
    Value lowest = build_scalar_like(builder, x,
                                     lowest_level(dtype) + attrs_bool(node->attrs, "narrow_range"));
    Value highest = build_scalar_like(builder, x, highest_level(dtype));
    Value scale = build_symmetric_scale(builder, range, lowest, highest);
    range.min = build_divide(builder, lowest, scale);
    range.max = build_divide(builder, highest, scale);
    x = build_multiply(builder, build_within(builder, x, range), scale);
  }
  x = is_even ? build_unary(builder, OP_Round, x) : build_rounded(builder, x);
  if (channel_axis(builder, node) >= 0) {
    range.min = build_flattened(builder, range.min);
    range.max = build_flattened(builder, range.max);
  }
  set_quantized_outputs(outputs, build_from_levels(builder, x, dtype), range);
}

void expand_dequantize(Builder *builder, const Node *node, Value *outputs) {
  DType dtype = value_dtype(node->inputs[0]);
  Mode mode = read_mode(builder, node);
  Range range = channel_range(builder, node, 0);
  Value x;
  if (mode == MIN_FIRST) {
    x = build_dequantized(builder, node->inputs[0], range);
  } else if (mode == MIN_COMBINED) {
    x = build_shifted(builder, build_levels_of(builder, node->inputs[0], DTYPE_FLOAT32),
                      -lowest_level(dtype));
    x = build_multiply(builder, x, build_level_step(builder, range, dtype));
    x = build_add(builder, x, range.min);
  } else {
    Value step = build_with_number(builder, OP_RealDiv, range.max, highest_level(dtype));
    if (lowest_level(dtype) < 0) {
      double lowest = lowest_level(dtype) + attrs_bool(node->attrs, "narrow_range");
      step = build_binary(builder, OP_Maximum, step,
                          build_with_number(builder, OP_RealDiv, range.min, lowest));
    }
    x = build_multiply(builder, build_levels_of(builder, node->inputs[0], DTYPE_FLOAT32), step);
  }
  outputs[0] = build_cast(builder, x, node->types[0].dtype);
}

/* Unlike build_quantized, it does not move the range. */
static void requantize(Builder *builder, const Node *node, Value x, Range range, Value *outputs) {
  DType dtype = node->types[0].dtype;
  Value step = build_cast(builder, build_level_step(builder, range, dtype), value_dtype(x));
  Value above = build_subtract(builder, x, build_cast(builder, range.min, value_dtype(x)));
  Value levels = build_rounded(builder, build_binary(builder, OP_DivNoNan, above, step));
  levels = build_shifted(builder, levels, lowest_level(dtype));
  set_quantized_outputs(outputs, build_from_levels(builder, levels, dtype), range);
}

static Value dequantized_input(Builder *builder, const Node *node) {
  return build_dequantized(builder, node->inputs[0], input_range(builder, node, 1));
}

void expand_requantize(Builder *builder, const Node *node, Value *outputs) {
  Range range = input_range(builder, node, 3);
  build_requirement(builder, build_binary(builder, OP_LessEqual, range.min, range.max),
                    "requested_output_min must not be above requested_output_max");
  requantize(builder, node, dequantized_input(builder, node), range, outputs);
}

/* The least range that holds `x` and starts at or below zero. */
static Range used_range(Builder *builder, Value x) {
  Value all = build_cast(builder, build_flattened(builder, x), DTYPE_FLOAT32);
  Value min = build_reduce(builder, OP_Min, all, build_int32(builder, 0), false);
  min = build_with_number(builder, OP_Minimum, min, 0);
  return (Range){min, build_reduce(builder, OP_Max, all, build_int32(builder, 0), false)};
}

void expand_used_range(Builder *builder, const Node *node, Value *outputs) {
  Range range = used_range(builder, dequantized_input(builder, node));
  outputs[0] = range.min;
  outputs[1] = range.max;
}

void expand_shrink_range(Builder *builder, const Node *node, Value *outputs) {
  Value x = dequantized_input(builder, node);
  requantize(builder, node, x, used_range(builder, x), outputs);
}

/* Quantizing and back. */

static Range round_trip_range(Builder *builder, const Node *node) {
  Value x = node->inputs[0];
  if (!attrs_bool(node->attrs, "range_given")) {
    Value axes = build_iota(builder, build_rank(builder, x));
    axes = build_binary(builder, OP_ListDiff, axes,
                        INT32_VECTOR(builder, channel_axis(builder, node)));
    Value min = build_reduce(builder, OP_Min, x, axes, true);
    return (Range){min, build_reduce(builder, OP_Max, x, axes, true)};
  }
  Range range;
  if (node->input_count == 1) {
    range.min = build_scalar_like(builder, x, attrs_float(node->attrs, "input_min"));
    range.max = build_scalar_like(builder, x, attrs_float(node->attrs, "input_max"));
  } else {
    range = channel_range(builder, node, 0);
  }
  build_requirement(builder, build_binary(builder, OP_LessEqual, range.min, range.max),
                    "input_min must not be above input_max");
  return range;
}

/* The lowest and the highest level. */
static Range round_trip_levels(Builder *builder, const Node *node, DType dtype) {
  bool is_signed = attrs_bool(node->attrs, "signed_input");
  Value bits = node->input_count > 3
                   ? build_cast(builder, node->inputs[3], dtype)
                   : build_scalar(builder, dtype, (double)attrs_int(node->attrs, "num_bits"));
  build_requirement(builder,
                    build_binary(builder, OP_Equal, bits, build_clamped(builder, bits, 1, 62)),
                    "num_bits must be between 1 and 62");
  Value count = build_binary(builder, OP_Pow, build_scalar(builder, dtype, 2),
                             build_shifted(builder, bits, -is_signed));
  Value lowest = build_shifted(builder, build_scaled(builder, count, -is_signed),
                               is_signed && attrs_bool(node->attrs, "narrow_range"));
  return (Range){lowest, build_shifted(builder, count, -1)};
}

/* `kept` where `x` lies in the range that the inputs after it give, and `dropped` elsewhere. */
static Value select_in_range(Builder *builder, const Node *node, int input, Value kept,
                             Value dropped) {
  Range range = channel_range(builder, node, input);
  Value x = node->inputs[input];
  Value is_above = build_binary(builder, OP_GreaterEqual, x, range.min);
  Value is_below = build_binary(builder, OP_LessEqual, x, range.max);
  return build_select(builder, build_binary(builder, OP_LogicalAnd, is_above, is_below), kept,
                      dropped);
}

/* The gradient passes straight through; in the fourth version, only inside the range. */
void expand_round_trip(Builder *builder, const Node *node, Value *outputs) {
  DType dtype = node->types[0].dtype == DTYPE_FLOAT64 ? DTYPE_FLOAT64 : DTYPE_FLOAT32;
  Range range = round_trip_range(builder, node);
  range.min = build_cast(builder, range.min, dtype);
  range.max = build_cast(builder, range.max, dtype);
  Range levels = round_trip_levels(builder, node, dtype);
  Value scale = build_symmetric_scale(builder, range, levels.min, levels.max);
  Value x = build_multiply(builder, build_cast(builder, node->inputs[0], dtype), scale);
  x = attrs_bool(node->attrs, "range_given") ? build_within(builder, x, levels) : x;
  bool rounds_up =
      attrs_find(node->attrs, "round_mode") &&
      expansion_choice(builder, node, "round_mode", CHOICES("HALF_TO_EVEN", "HALF_UP"));
  x = rounds_up ? build_unary(builder, OP_Floor, build_shifted(builder, x, 0.5))
                : build_unary(builder, OP_Round, x);
  x = build_cast(builder, build_divide(builder, x, scale), node->types[0].dtype);
  Value source = node->inputs[0];
  if (node->op == OP_QuantizeAndDequantizeV4 && attrs_bool(node->attrs, "range_given")) {
    source = select_in_range(builder, node, 0, source, build_scalar_like(builder, source, 0));
  }
  outputs[0] = build_straight_through(builder, x, source);
}

void expand_round_trip_gradient(Builder *builder, const Node *node, Value *outputs) {
  Value gradient = node->inputs[0];
  outputs[0] = select_in_range(builder, node, 1, gradient, build_scalar_like(builder, gradient, 0));
  outputs[1] = build_zeros_like(builder, node->inputs[2]);
  outputs[2] = build_zeros_like(builder, node->inputs[3]);
}
