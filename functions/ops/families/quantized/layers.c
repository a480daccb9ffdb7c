/* The expansions of layers on quantized tensors. Each works on the levels, or on the numbers that
 * they stand for, with the op that does the same to floats. */
#include "functions/ops/families/quantized/levels.h"
#include "functions/ops/rules.h"

static Range symmetric_range(Builder *builder, Value size) {
  return (Range){build_unary(builder, OP_Neg, size), size};
}

/* The larger distance of the two ends from zero. */
static Value build_reach(Builder *builder, Range range) {
  return build_binary(builder, OP_Maximum, range.max, build_unary(builder, OP_Neg, range.min));
}

/* The levels of an operand, counted from that of zero. A float64 sums their products exactly. */
static Value centered_levels(Builder *builder, Value operand, Range range) {
  Value zero = build_nearest_level(builder, build_scalar(builder, DTYPE_FLOAT32, 0), range,
                                   value_dtype(operand));
  return build_subtract(builder, build_levels_of(builder, operand, DTYPE_FLOAT64),
                        build_cast(builder, zero, DTYPE_FLOAT64));
}

void expand_quantized_product(Builder *builder, const Node *node, Value *outputs) {
  Value operands[2];
  Value step = build_scalar(builder, DTYPE_FLOAT32, 1);
  for (int side = 0; side < 2; side++) {
    Range range = input_range(builder, node, 2 + 2 * side);
    operands[side] = centered_levels(builder, node->inputs[side], range);
    step = build_multiply(builder, step,
                          build_level_step(builder, range, value_dtype(node->inputs[side])));
  }
  Op op = node->op == OP_QuantizedMatMul ? OP_MatMul
          : node->op == OP_QuantizedMul  ? OP_Mul
                                         : OP_Conv2D;
  Value product = build(builder, op, (Values){operands, 2}, node->attrs);
  DType dtype = node->types[0].dtype;
  Value min = build_scaled(builder, step, lowest_level(dtype));
  Range range = {min, build_scaled(builder, step, highest_level(dtype))};
  set_quantized_outputs(outputs, build_from_levels(builder, product, dtype), range);
}

/* The result has a far wider range than the operands, so that further sums fit into it. */
void expand_quantized_sum(Builder *builder, const Node *node, Value *outputs) {
  bool is_bias = node->op == OP_QuantizedBiasAdd;
  Value terms[2];
  Value reaches[2];
  for (int side = 0; side < 2; side++) {
    Range range = input_range(builder, node, 2 + 2 * side);
    terms[side] =
        build_cast(builder, build_dequantized(builder, node->inputs[side], range), DTYPE_FLOAT64);
    reaches[side] = build_reach(builder, range);
  }
  Value reach = build_binary(builder, OP_Maximum, reaches[0], reaches[1]);
  Range range = symmetric_range(builder, build_scaled(builder, reach, is_bias ? 1 << 17 : 1 << 14));
  Value sum = build_binary(builder, is_bias ? OP_BiasAdd : OP_AddV2, terms[0], terms[1]);
  set_quantized_outputs(outputs, build_quantized(builder, sum, range, node->types[0].dtype), range);
}

void expand_quantized_rectifier(Builder *builder, const Node *node, Value *outputs) {
  DType dtype = value_dtype(node->inputs[0]);
  Range range = input_range(builder, node, node->input_count - 2);
  Value levels = build_levels_of(builder, node->inputs[0], level_dtype(dtype));
  Value floor = build_nearest_level(builder, build_scalar(builder, DTYPE_FLOAT32, 0), range, dtype);
  levels = build_binary(builder, OP_Maximum, levels, floor);
  if (node->op != OP_QuantizedRelu) {
    Value most =
        node->op == OP_QuantizedReluX ? node->inputs[1] : build_scalar(builder, DTYPE_FLOAT32, 6);
    levels =
        build_binary(builder, OP_Minimum, levels, build_nearest_level(builder, most, range, dtype));
  }
  if (node->types[0].dtype != dtype) {
    refuse_expansion(builder, node, status_invalid("out_type must be the type of the input"));
  }
  set_quantized_outputs(outputs, build_from_levels(builder, levels, dtype), range);
}

/* An average is rounded toward zero. The nudge keeps one that is whole from falling short. */
void expand_quantized_pool(Builder *builder, const Node *node, Value *outputs) {
  DType dtype = node->types[0].dtype;
  bool is_average = node->op == OP_QuantizedAvgPool;
  Value levels =
      build_levels_of(builder, node->inputs[0], is_average ? DTYPE_FLOAT64 : level_dtype(dtype));
  levels = build(builder, is_average ? OP_AvgPool : OP_MaxPool, VALUES(levels),
                 ATTRS(*attrs_find(node->attrs, "ksize"), *attrs_find(node->attrs, "strides"),
                       *attrs_find(node->attrs, "padding")));
  if (is_average) {
    levels =
        build_with_number(builder, OP_TruncateDiv, build_scaled(builder, levels, 1 + 1e-12), 1);
  }
  set_quantized_outputs(outputs, build_from_levels(builder, levels, dtype),
                        input_range(builder, node, 1));
}

void expand_quantized_reshape(Builder *builder, const Node *node, Value *outputs) {
  Value reshaped = build_reshape(builder, node->inputs[0], node->inputs[1]);
  set_quantized_outputs(outputs, reshaped, input_range(builder, node, 2));
}

void expand_quantized_resize(Builder *builder, const Node *node, Value *outputs) {
  DType dtype = node->types[0].dtype;
  Value images = build_levels_of(builder, node->inputs[0], DTYPE_FLOAT32);
  images = build(builder, OP_ResizeBilinear, VALUES(images, node->inputs[1]),
                 ATTRS(*attrs_find(node->attrs, "align_corners"),
                       *attrs_find(node->attrs, "half_pixel_centers")));
  images = dtype_is_quantized(dtype)
               ? build_from_levels(builder, build_rounded(builder, images), dtype)
               : build_cast(builder, images, dtype);
  set_quantized_outputs(outputs, images, input_range(builder, node, 2));
}

/* The parts are brought into one range that holds all of theirs, and zero. */
void expand_quantized_concat(Builder *builder, const Node *node, Value *outputs) {
  int count = node->input_count / 3;
  DType dtype = node->types[0].dtype;
  const Value *mins = node->inputs + 1 + count;
  const Value *maxes = mins + count;
  Value *parts = builder_new_values(builder, count + 1);
  if (!parts) {
    return;
  }
  Value first = build_int32(builder, 0);
  Value min =
      build_reduce(builder, OP_Min, build_pack(builder, (Values){mins, count}), first, false);
  Value max =
      build_reduce(builder, OP_Max, build_pack(builder, (Values){maxes, count}), first, false);
  Range range = {build_with_number(builder, OP_Minimum, min, 0), max};
  range = lowest_level(dtype) < 0 ? symmetric_range(builder, build_reach(builder, range)) : range;
  for (int part = 0; part < count; part++) {
    Value x = build_dequantized(builder, node->inputs[1 + part], (Range){mins[part], maxes[part]});
    parts[part] = build_quantized(builder, x, range, dtype);
  }
  parts[count] = node->inputs[0];
  set_quantized_outputs(outputs, build(builder, OP_ConcatV2, (Values){parts, count + 1}, NO_ATTRS),
                        range);
}

void expand_quantized_batch_norm(Builder *builder, const Node *node, Value *outputs) {
  Value operands[5];
  for (int i = 0, input = 0; i < COUNT_OF(operands); i++, input += 3) {
    operands[i] =
        build_dequantized(builder, node->inputs[input], input_range(builder, node, input + 1));
  }
  Value x = build(builder, OP_BatchNormWithGlobalNormalization,
                  (Values){operands, COUNT_OF(operands)}, node->attrs);
  Range range = symmetric_range(builder, build_scalar(builder, DTYPE_FLOAT32, 1 << 20));
  set_quantized_outputs(outputs, build_quantized(builder, x, range, node->types[0].dtype), range);
}
