/* The expansions of ops on colours, which lie along an image's last axis. */
#include "functions/ops/rules.h"

enum { RED, GREEN, BLUE, COMPONENT_COUNT };

/* The hue is in turns. */
typedef struct {
  Value hue;
  Value saturation;
  Value value;
} Color;

static Node *build_components(Builder *builder, Value images) {
  return build_node(builder, OP_Unpack, VALUES(images),
                    ATTRS(attr_int("num", COMPONENT_COUNT), attr_int("axis", -1)));
}

/* Each component rules the third of the circle in which it is the strongest. */
static Color color_of_rgb(Builder *builder, Value images) {
  Node *components = build_components(builder, images);
  Value last_axis = build_int32(builder, -1);
  Color color = {.value = build_reduce(builder, OP_Max, images, last_axis, false)};
  Value weakest = build_reduce(builder, OP_Min, images, last_axis, false);
  Value range = build_subtract(builder, color.value, weakest);
  Value brightness = build_with_number(builder, OP_Maximum, color.value, 0);
  color.saturation = build_binary(builder, OP_DivNoNan, range, brightness);
  Value sixths = NO_VALUE;
  for (int strongest = BLUE; strongest >= RED; strongest--) {
    Value lead = build_subtract(builder, node_output(components, (strongest + 1) % COMPONENT_COUNT),
                                node_output(components, (strongest + 2) % COMPONENT_COUNT));
    Value angle =
        build_shifted(builder, build_binary(builder, OP_DivNoNan, lead, range), 2 * strongest);
    Value rules = build_binary(builder, OP_Equal, node_output(components, strongest), color.value);
    sixths = strongest == BLUE ? angle : build_select(builder, rules, angle, sixths);
  }
  color.hue = build_with_number(builder, OP_FloorMod, build_scaled(builder, sixths, 1.0 / 6), 1);
  return color;
}

static Value rgb_of_color(Builder *builder, Color color) {
  static const double centers[COMPONENT_COUNT] = {3, 2, 4}; /* Of red's gap, and of two peaks. */
  Value sixths = build_scaled(builder, color.hue, 6);
  Value components[COMPONENT_COUNT];
  for (int which = RED; which < COMPONENT_COUNT; which++) {
    Value distance = build_unary(builder, OP_Abs, build_shifted(builder, sixths, -centers[which]));
    Value lack = which == RED ? build_shifted(builder, build_scaled(builder, distance, -1), 2)
                              : build_shifted(builder, distance, -1);
    lack = build_multiply(builder, build_clamped(builder, lack, 0, 1), color.saturation);
    components[which] =
        build_subtract(builder, color.value, build_multiply(builder, lack, color.value));
  }
  return build_columns(builder, (Values){components, COMPONENT_COUNT});
}

void expand_rgb_to_hsv(Builder *builder, const Node *node, Value *outputs) {
  Color color = color_of_rgb(builder, node->inputs[0]);
  outputs[0] = build_columns(builder, VALUES(color.hue, color.saturation, color.value));
}

void expand_hsv_to_rgb(Builder *builder, const Node *node, Value *outputs) {
  Node *parts = build_components(builder, node->inputs[0]);
  Color color = {node_output(parts, 0), node_output(parts, 1), node_output(parts, 2)};
  outputs[0] = rgb_of_color(builder, color);
}

static Value build_amount(Builder *builder, const Node *node) {
  Value amount = build_checked_shape(builder, node->inputs[1], &SHAPE_SCALAR);
  return build_cast(builder, amount, node->types[0].dtype);
}

void expand_adjust_color(Builder *builder, const Node *node, Value *outputs) {
  Color color = color_of_rgb(builder, node->inputs[0]);
  Value amount = build_amount(builder, node);
  if (node->op == OP_AdjustHue) {
    color.hue = build_with_number(builder, OP_FloorMod, build_add(builder, color.hue, amount), 1);
  } else {
    color.saturation =
        build_clamped(builder, build_multiply(builder, color.saturation, amount), 0, 1);
  }
  outputs[0] = rgb_of_color(builder, color);
}

void expand_adjust_contrast(Builder *builder, const Node *node, Value *outputs) {
  Value images = node->inputs[0];
  Value means = build_reduce(builder, OP_Mean, images, INT32_VECTOR(builder, -3, -2), true);
  Value contrast = build_subtract(builder, images, means);
  outputs[0] =
      build_add(builder, build_multiply(builder, contrast, build_amount(builder, node)), means);
}
