/* What the expansions of quantized ops share.
 *
 * The values of a quantized type are levels, which lie evenly between the ends of a range. The
 * expansions compute with them as floats. */
#ifndef WHORL_FUNCTIONS_OPS_FAMILIES_QUANTIZED_LEVELS_H
#define WHORL_FUNCTIONS_OPS_FAMILIES_QUANTIZED_LEVELS_H

#include "functions/ops/expansion.h"

typedef struct {
  Value min; /* Both are float32. */
  Value max;
} Range;

double lowest_level(DType quantized);
double highest_level(DType quantized);

/* The narrowest floating type that holds each level exactly. */
DType level_dtype(DType quantized);

/* The levels of a quantized tensor, in a floating type. */
Value build_levels_of(Builder *builder, Value quantized, DType dtype);

/* The quantized tensor of these whole levels, which are first clamped to those of the type. */
Value build_from_levels(Builder *builder, Value levels, DType quantized);

/* The nearest whole number. A tie goes away from zero. */
Value build_rounded(Builder *builder, Value x);

/* These follow the mode MIN_FIRST, in which the range is moved a little so that zero is a level. */

/* The distance between neighbouring levels. */
Value build_level_step(Builder *builder, Range range, DType quantized);

/* The level that is nearest to `x`, though it may lie outside the type. */
Value build_nearest_level(Builder *builder, Value x, Range range, DType quantized);

Value build_quantized(Builder *builder, Value x, Range range, DType quantized);

/* The numbers that the levels stand for, in `level_dtype`. */
Value build_dequantized(Builder *builder, Value quantized, Range range);

/* The range in two scalar inputs of a node, from `first` on. */
Range input_range(Builder *builder, const Node *node, int first);

/* Sets the three outputs that most of these ops have. */
void set_quantized_outputs(Value *outputs, Value quantized, Range range);

#endif
