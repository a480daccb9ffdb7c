/* Gradients of resizing. Each is linear in its images, so its gradient is its adjoint,
 * and the gradient of that is the op again. */
#include "autodiff/rule.h"

/* Each row is an op and its adjoint, which takes the original images. */
static const Op resizes[][2] = {
    {OP_ResizeBilinear, OP_ResizeBilinearGrad},
    {OP_ResizeBicubic, OP_ResizeBicubicGrad},
    {OP_ScaleAndTranslate, OP_ScaleAndTranslateGrad},
};

/* The height and the width of input 0. */
static Value build_old_size(const Step *step) {
  return build_subvector(step->builder, build_shape(step->builder, step_input(step, 0)), 1, 3);
}

/* Builds `op` like the node, but on the gradient and on `second`. */
static Value apply_partner(const Step *step, Op op, Value second) {
  const Node *node = step->node;
  Value inputs[4] = {build_cast(step->builder, step->gradient, DTYPE_FLOAT32), second};
  for (int input = 2; input < node->input_count; input++) {
    inputs[input] = node->inputs[input];
  }
  Attrs attrs =
      ATTRS(attr_bool("align_corners", attrs_bool(node->attrs, "align_corners")),
            attr_bool("half_pixel_centers", attrs_bool(node->attrs, "half_pixel_centers")),
            attr_bool("antialias", attrs_bool(node->attrs, "antialias")),
            attr_string("kernel_type", attrs_string(node->attrs, "kernel_type")));
  Value result = build(step->builder, op, (Values){inputs, node->input_count}, attrs);
  return build_cast(step->builder, result, value_dtype(step_input(step, 0)));
}

static Value resize_gradient(const Step *step) {
  for (int family = 0; family < COUNT_OF(resizes); family++) {
    if (step->node->op == resizes[family][0]) {
      Value images = build_cast(step->builder, step_input(step, 0), DTYPE_FLOAT32);
      return apply_partner(step, resizes[family][1], images);
    }
    if (step->node->op == resizes[family][1]) {
      return apply_partner(step, resizes[family][0], build_old_size(step));
    }
  }
  return NO_VALUE;
}

static Value nearest_gradient(const Step *step) {
  bool is_forward = step->node->op == OP_ResizeNearestNeighbor;
  return build(step->builder, is_forward ? OP_ResizeNearestNeighborGrad : OP_ResizeNearestNeighbor,
               VALUES(step->gradient, build_old_size(step)), step->node->attrs);
}

static const Rule rules[] = {
    {OP_ResizeBilinear, resize_gradient},         {OP_ResizeBilinearGrad, resize_gradient},
    {OP_ResizeBicubic, resize_gradient},          {OP_ResizeBicubicGrad, resize_gradient},
    {OP_ScaleAndTranslate, resize_gradient},      {OP_ScaleAndTranslateGrad, resize_gradient},
    {OP_ResizeNearestNeighbor, nearest_gradient}, {OP_ResizeNearestNeighborGrad, nearest_gradient},
};

const Rules image_rules = {rules, COUNT_OF(rules)};
