#include "functions/ops/families/quantized/levels.h"

#include <math.h>

static double level_count(DType quantized) {
  return ldexp(1, 8 * (int)dtype_size(quantized));
}

double lowest_level(DType quantized) {
  return dtype_is_unsigned(dtype_stored(quantized)) ? 0 : -level_count(quantized) / 2;
}

double highest_level(DType quantized) {
  return lowest_level(quantized) + level_count(quantized) - 1;
}

DType level_dtype(DType quantized) {
  return dtype_size(quantized) < sizeof(float) ? DTYPE_FLOAT32 : DTYPE_FLOAT64;
}

Value build_levels_of(Builder *builder, Value quantized, DType dtype) {
  Value stored = build_bitcast(builder, quantized, dtype_stored(value_dtype(quantized)));
  return build_cast(builder, stored, dtype);
}

Value build_from_levels(Builder *builder, Value levels, DType quantized) {
  levels = build_cast(builder, levels, level_dtype(quantized));
  levels = build_clamped(builder, levels, lowest_level(quantized), highest_level(quantized));
  return build_bitcast(builder, build_cast(builder, levels, dtype_stored(quantized)), quantized);
}

Value build_rounded(Builder *builder, Value x) {
  Value size = build_shifted(builder, build_unary(builder, OP_Abs, x), 0.5);
  return build_multiply(builder, build_unary(builder, OP_Sign, x),
                        build_unary(builder, OP_Floor, size));
}

Value build_level_step(Builder *builder, Range range, DType quantized) {
  Value span = build_subtract(builder, range.max, range.min);
  return build_with_number(builder, OP_RealDiv, span, level_count(quantized) - 1);
}

Value build_nearest_level(Builder *builder, Value x, Range range, DType quantized) {
  DType dtype = level_dtype(quantized);
  Value span = build_cast(builder, build_subtract(builder, range.max, range.min), dtype);
  Value steps = build_scalar(builder, dtype, level_count(quantized) - 1);
  Value scale = build_binary(builder, OP_DivNoNan, steps, span);
  Value first = build_multiply(builder, build_cast(builder, range.min, dtype), scale);
  Value level = build_multiply(builder, build_cast(builder, x, dtype), scale);
  level = build_subtract(builder, build_rounded(builder, level), build_rounded(builder, first));
  return build_shifted(builder, level, lowest_level(quantized));
}

Value build_quantized(Builder *builder, Value x, Range range, DType quantized) {
  return build_from_levels(builder, build_nearest_level(builder, x, range, quantized), quantized);
}

Value build_dequantized(Builder *builder, Value quantized, Range range) {
  DType from = value_dtype(quantized);
  DType dtype = level_dtype(from);
  Value step = build_cast(builder, build_level_step(builder, range, from), dtype);
  Value min = build_cast(builder, range.min, dtype);
  Value steps = build_rounded(builder, build_binary(builder, OP_DivNoNan, min, step));
  Value offset = build_multiply(builder, build_shifted(builder, steps, -lowest_level(from)), step);
  offset = build_select(builder, build_with_number(builder, OP_Equal, step, 0), min, offset);
  Value levels = build_levels_of(builder, quantized, dtype);
  return build_add(builder, build_multiply(builder, levels, step), offset);
}

/* Old graphs give an end as a vector of one. */
Range input_range(Builder *builder, const Node *node, int first) {
  Value scalar = build_vector(builder, DTYPE_INT32, NULL, 0);
  Value min = build_reshape(builder, node->inputs[first], scalar);
  return (Range){min, build_reshape(builder, node->inputs[first + 1], scalar)};
}

void set_quantized_outputs(Value *outputs, Value quantized, Range range) {
  outputs[0] = quantized;
  outputs[1] = range.min;
  outputs[2] = range.max;
}
