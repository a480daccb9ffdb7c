/* Gradients of the ops that read images at computed positions: crops and projective transforms.
 *
 * Positions and weights have the shape [batch, height, width] of the result, and are computed in
 * float32 as the kernels compute them, so that both pick the same pixels. */
#include "autodiff/rule.h"

enum { Y, X };

typedef struct {
  Value images;     /* As float32. */
  Value sources;    /* Which image each of the batch reads, shaped [batch, 1, 1]. */
  Value taps[2][2]; /* By axis, the whole positions before and after the true one. */
  Value share[2];   /* By axis, the weight of the tap after. */
  Value outside;    /* What a pixel beyond the edge holds. */
} Sampling;

static Value build_extent(Builder *builder, Value images, int axis) {
  return build_cast(builder, build_dim(builder, images, 1 + axis), DTYPE_FLOAT32);
}

/* 0, 1, ... along the rows or the columns of `images`, shaped to broadcast against positions. */
static Value build_grid(Builder *builder, Value images, int axis) {
  Value steps = build_iota(builder, build_dim(builder, images, 1 + axis));
  return build_expand_dims(builder, build_cast(builder, steps, DTYPE_FLOAT32), axis == Y ? 1 : 0);
}

/* Makes a vector along the batch broadcast against positions. */
static Value build_per_image(Builder *builder, Value vector) {
  return build_expand_dims(builder, build_expand_dims(builder, vector, 1), 1);
}

static Value build_plane_sum(Builder *builder, Value x) {
  return build_reduce(builder, OP_Sum, x, INT32_VECTOR(builder, 1, 2), false);
}

static Value build_is_within(Builder *builder, Value position, Value extent) {
  return build_binary(
      builder, OP_LogicalAnd, build_with_number(builder, OP_GreaterEqual, position, 0),
      build_binary(builder, OP_LessEqual, position, build_shifted(builder, extent, -1)));
}

/* The number, among all images' pixels, of one corner around each position; -1 beyond the edge. */
static Value build_pixel_numbers(Builder *builder, const Sampling *sampling, const int corner[2]) {
  Value number = sampling->sources;
  Value is_inside = build_scalar(builder, DTYPE_BOOL, 1);
  for (int axis = Y; axis <= X; axis++) {
    Value tap = sampling->taps[axis][corner[axis]];
    Value is_within = build_is_within(builder, tap, build_extent(builder, sampling->images, axis));
    is_inside = build_binary(builder, OP_LogicalAnd, is_inside, is_within);
    number = build_multiply(builder, number, build_dim(builder, sampling->images, 1 + axis));
    number = build_add(builder, number,
                       build_cast(builder, build_masked(builder, is_within, tap), DTYPE_INT32));
  }
  return build_select(builder, is_inside, number, build_int32(builder, -1));
}

static Value build_pixel_count(Builder *builder, Value images) {
  Value sizes = build_subvector(builder, build_shape(builder, images), 0, 3);
  return build_reduce(builder, OP_Prod, sizes, build_int32(builder, 0), false);
}

static Value build_weight(Builder *builder, const Sampling *sampling, int axis, int side) {
  Value share = sampling->share[axis];
  return side ? share : build_subtract(builder, build_scalar_like(builder, share, 1), share);
}

/* The gradient of the images. With one corner, only the taps before are read. */
static Value build_spread(Builder *builder, const Sampling *sampling, Value gradient, int corners) {
  Value sum = NO_VALUE;
  for (int i = 0; i < corners; i++) {
    const int corner[2] = {i / 2, i % 2};
    Value weight = build_multiply(builder, build_weight(builder, sampling, Y, corner[Y]),
                                  build_weight(builder, sampling, X, corner[X]));
    Value weighted = build_multiply(builder, gradient, build_expand_dims(builder, weight, 3));
    Value part = build(builder, OP_UnsortedSegmentSum,
                       VALUES(weighted, build_pixel_numbers(builder, sampling, corner),
                              build_pixel_count(builder, sampling->images)),
                       NO_ATTRS);
    sum = build_gradient_sum(builder, sum, part);
  }
  return build_reshape_like(builder, sum, sampling->images);
}

/* The gradient of the positions along each axis. */
static void find_slopes(Builder *builder, const Sampling *sampling, Value gradient,
                        Value slopes[2]) {
  Value shape = build_pack(builder, VALUES(build_pixel_count(builder, sampling->images),
                                           build_dim(builder, sampling->images, 3)));
  Value margin =
      build_reshape(builder, INT32_VECTOR(builder, 1, 0, 0, 0), INT32_VECTOR(builder, 2, 2));
  Value pixels = build(
      builder, OP_PadV2,
      VALUES(build_reshape(builder, sampling->images, shape), margin, sampling->outside), NO_ATTRS);
  slopes[Y] = slopes[X] = NO_VALUE;
  for (int i = 0; i < 4; i++) {
    const int corner[2] = {i / 2, i % 2};
    Value numbers = build_shifted(builder, build_pixel_numbers(builder, sampling, corner), 1);
    Value products = build_multiply(builder, gradient, build_rows(builder, pixels, numbers));
    Value pull = build_reduce(builder, OP_Sum, products, build_int32(builder, 3), false);
    for (int axis = Y; axis <= X; axis++) {
      Value weight = build_weight(builder, sampling, 1 - axis, corner[1 - axis]);
      weight = build_scaled(builder, weight, corner[axis] ? 1 : -1);
      slopes[axis] =
          build_gradient_sum(builder, slopes[axis], build_multiply(builder, pull, weight));
    }
  }
}

/* As in TensorFlow, a crop is flat at a whole position. */
static Value build_box_gradient(const Step *step, Value images, Value gradient) {
  Builder *builder = step->builder;
  Value boxes = step_input(step, 1);
  Sampling sampling = {build_cast(builder, images, DTYPE_FLOAT32),
                       build_per_image(builder, step_input(step, 2)),
                       .outside = build_scalar_like(builder, boxes, 0)};
  Value is_inside = build_scalar(builder, DTYPE_BOOL, 1);
  Value reach[2][2]; /* By axis, how far a position moves with either side of its box. */
  for (int axis = Y; axis <= X; axis++) {
    Value extent = build_extent(builder, images, axis);
    Value last = build_shifted(builder, extent, -1);
    Value gaps = build_shifted(builder, build_extent(builder, gradient, axis), -1);
    Value is_single = build_with_number(builder, OP_Equal, gaps, 0);
    Value grid = build_select(builder, is_single, build_scalar_like(builder, gaps, 0.5),
                              build_grid(builder, gradient, axis));
    gaps = build_with_number(builder, OP_Maximum, gaps, 1);
    Value from = build_per_image(builder, build_column(builder, boxes, axis));
    Value span = build_subtract(
        builder, build_per_image(builder, build_column(builder, boxes, 2 + axis)), from);
    Value stride = build_divide(builder, build_multiply(builder, span, last), gaps);
    Value position = build_add(builder, build_multiply(builder, from, last),
                               build_multiply(builder, grid, stride));
    is_inside =
        build_binary(builder, OP_LogicalAnd, is_inside, build_is_within(builder, position, extent));
    sampling.taps[axis][0] = build_unary(builder, OP_Floor, position);
    sampling.taps[axis][1] = build_unary(builder, OP_Ceil, position);
    sampling.share[axis] = build_subtract(builder, position, sampling.taps[axis][0]);
    reach[axis][1] = build_multiply(builder, grid, build_divide(builder, last, gaps));
    reach[axis][0] = build_subtract(builder, last, reach[axis][1]);
  }
  Value slopes[2];
  Value sides[4];
  find_slopes(builder, &sampling, gradient, slopes);
  for (int i = 0; i < 4; i++) {
    Value slope = build_masked(builder, is_inside, slopes[i % 2]);
    sides[i] = build_plane_sum(builder, build_multiply(builder, slope, reach[i % 2][i / 2]));
  }
  return build_reshape_like(builder, build_columns(builder, (Values){sides, 4}), boxes);
}

/* A crop and its gradient op are each other's adjoints, and depend on the boxes in the same way. */
static Value crop_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  bool is_forward = step->node->op == OP_CropAndResize;
  Value x = step_input(step, 0);
  const char *method = attrs_string(step->node->attrs, "method");
  if (input == 1 && strcmp(method, "nearest") == 0) {
    return NO_VALUE;
  }
  if (input == 1) {
    return is_forward ? build_box_gradient(step, x, step->gradient)
                      : build_box_gradient(step, step->gradient, x);
  }
  Value shape = build_shape(builder, x);
  return build(
      builder, is_forward ? OP_CropAndResizeGradImage : OP_CropAndResize,
      VALUES(step->gradient, step_input(step, 1), step_input(step, 2),
             is_forward ? shape : build_subvector(builder, shape, 1, 3)),
      ATTRS(attr_string("method", method), attr_type("T", attrs_type(step->node->attrs, "T"))));
}

/* Drops the fraction of `x` after moving it away from zero by `amount`. */
static Value build_truncated(Builder *builder, Value x, double amount) {
  Value size = build_unary(builder, OP_Floor,
                           build_shifted(builder, build_unary(builder, OP_Abs, x), amount));
  return build_multiply(builder, build_unary(builder, OP_Sign, x), size);
}

/* Brings a position back into the image as a fill mode does, and gives the slope of that. */
static Value build_folded(Builder *builder, const char *mode, Value position, Value extent,
                          Value *out_slope) {
  Value slope = build_scalar_like(builder, position, 1);
  *out_slope = slope;
  if (strcmp(mode, "CONSTANT") == 0) {
    return position;
  }
  Value last = build_shifted(builder, extent, -1);
  if (strcmp(mode, "REFLECT") == 0) {
    Value period = build_scaled(builder, extent, 2);
    position = build_binary(builder, OP_FloorMod, position, period);
    Value is_mirrored = build_binary(builder, OP_GreaterEqual, position, extent);
    Value mirrored = build_shifted(builder, build_subtract(builder, period, position), -1);
    position = build_select(builder, is_mirrored, mirrored, position);
    slope = build_select(builder, is_mirrored, build_scaled(builder, slope, -1), slope);
  } else if (strcmp(mode, "WRAP") == 0) {
    Value turns = build_truncated(builder, build_binary(builder, OP_DivNoNan, position, last), 0);
    Value is_before = build_with_number(builder, OP_Less, position, 0);
    turns = build_subtract(builder, turns, build_cast(builder, is_before, DTYPE_FLOAT32));
    position =
        build_select(builder, build_is_within(builder, position, extent), position,
                     build_subtract(builder, position, build_multiply(builder, extent, turns)));
  }
  *out_slope = build_masked(builder, build_is_within(builder, position, extent), slope);
  return build(builder, OP_ClipByValue, VALUES(position, build_scalar_like(builder, last, 0), last),
               NO_ATTRS);
}

/* The entries of a transform are the rows (a, b, c) for x, for y and for the depth, whose c is 1.
 */
typedef struct {
  Value grid[2];
  Value depth;
  Value position[2]; /* Before folding. */
  Value slope[2];    /* Of the folding. */
} Projection;

static Value build_transform_row(const Step *step, const Projection *projection, int first) {
  Builder *builder = step->builder;
  Value terms[3];
  for (int i = 0; i < 3; i++) {
    terms[i] = first + i < 8
                   ? build_per_image(builder, build_column(builder, step_input(step, 1), first + i))
                   : build_scalar(builder, DTYPE_FLOAT32, 1);
  }
  Value across = build_multiply(builder, terms[0], projection->grid[X]);
  Value sum = build_add(builder, across, build_multiply(builder, terms[1], projection->grid[Y]));
  return build_add(builder, sum, terms[2]);
}

static Value build_transform_gradient(const Step *step, const Sampling *sampling,
                                      const Projection *projection, Value gradient) {
  Builder *builder = step->builder;
  Value slopes[2];
  find_slopes(builder, sampling, gradient, slopes);
  Value rows[3] = {0};
  for (int axis = Y; axis <= X; axis++) {
    Value slope = build_multiply(builder, slopes[axis], projection->slope[axis]);
    rows[1 - axis] = build_binary(builder, OP_DivNoNan, slope, projection->depth);
    Value moved = build_multiply(builder, rows[1 - axis],
                                 build_scaled(builder, projection->position[axis], -1));
    rows[2] = build_gradient_sum(builder, rows[2], moved);
  }
  Value entries[8];
  for (int i = 0; i < 8; i++) {
    Value term = i % 3 == 2 ? rows[i / 3]
                            : build_multiply(builder, rows[i / 3], projection->grid[X - i % 3]);
    entries[i] = build_plane_sum(builder, term);
  }
  return build_sum_like(builder, build_columns(builder, (Values){entries, 8}), step_input(step, 1));
}

/* The true adjoint. TensorFlow resamples with the inverse transform, which only approximates it. */
static void warp_gradient(const Step *step) {
  Builder *builder = step->builder;
  const Node *node = step->node;
  bool blends = strcmp(attrs_string(node->attrs, "interpolation"), "BILINEAR") == 0;
  bool has_fill = node->op == OP_ImageProjectiveTransformV3;
  Value images = step_input(step, 0);
  Value gradient = build_cast(builder, step->gradient, DTYPE_FLOAT32);
  Sampling sampling = {build_cast(builder, images, DTYPE_FLOAT32),
                       build_per_image(builder, build_iota(builder, build_dim(builder, images, 0))),
                       .outside = has_fill ? step_input(step, 3)
                                           : build_scalar_like(builder, gradient, 0)};
  Projection projection = {{build_grid(builder, gradient, Y), build_grid(builder, gradient, X)}};
  projection.depth = build_transform_row(step, &projection, 6);
  Value is_nowhere = build_with_number(builder, OP_Equal, projection.depth, 0);
  for (int axis = Y; axis <= X; axis++) {
    Value row = build_transform_row(step, &projection, axis == X ? 0 : 3);
    projection.position[axis] = build_binary(builder, OP_DivNoNan, row, projection.depth);
    Value position =
        build_folded(builder, attrs_string(node->attrs, "fill_mode"), projection.position[axis],
                     build_extent(builder, images, axis), &projection.slope[axis]);
    position =
        build_select(builder, is_nowhere, build_scalar_like(builder, position, -2), position);
    position = blends ? position : build_truncated(builder, position, 0.5);
    sampling.taps[axis][0] = build_unary(builder, OP_Floor, position);
    sampling.taps[axis][1] = build_shifted(builder, sampling.taps[axis][0], 1);
    sampling.share[axis] = build_subtract(builder, position, sampling.taps[axis][0]);
  }
  Value spread = build_spread(builder, &sampling, gradient, blends ? 4 : 1);
  step_give(step, 0, build_cast(builder, spread, value_dtype(images)));
  if (blends && step_wants(step, 1)) {
    step_give(step, 1, build_transform_gradient(step, &sampling, &projection, gradient));
  }
  if (has_fill) {
    step_give(step, 3, build_leftover(builder, gradient, spread));
  }
}

static const Rule rules[] = {
    {OP_CropAndResize, .each = crop_gradient},
    {OP_CropAndResizeGradImage, .each = crop_gradient},
    {OP_ImageProjectiveTransformV2, .whole = warp_gradient},
    {OP_ImageProjectiveTransformV3, .whole = warp_gradient},
};

const Rules sampling_rules = {rules, COUNT_OF(rules)};
