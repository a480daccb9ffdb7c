/* Ops that look at each window of an image. They expand into the windows laid side by side.
 *
 * Two gathers make the windows, one along each axis, however large they are. The image first gets a
 * border of one pixel, which stands for all padding. */
#include <math.h>

#include "functions/ops/rules.h"

enum { BATCH, HEIGHT, WIDTH, CHANNELS, IMAGE_RANK };

typedef struct {
  Value taps[IMAGE_RANK]; /* An int32 scalar for the height, and one for the width. */
  const int64_t *strides;
  const int64_t *rates;
  bool keeps_size;
} Windows;

static const int64_t UNIT_STEPS[IMAGE_RANK] = {1, 1, 1, 1};

/* An attribute of the form [1, height, width, 1]. */
static const int64_t *read_steps(Builder *builder, const Node *node, const char *name) {
  const Attr *attr = attrs_find(node->attrs, name);
  if (!attr) {
    return UNIT_STEPS;
  }
  bool is_valid = attr->count == IMAGE_RANK;
  for (int axis = 0; is_valid && axis < IMAGE_RANK; axis++) {
    int64_t most = axis == HEIGHT || axis == WIDTH ? INT32_MAX : 1;
    is_valid = attr->integers[axis] >= 1 && attr->integers[axis] <= most;
  }
  if (!is_valid) {
    refuse_expansion(builder, node, status_invalid("%s must be [1, height, width, 1]", name));
  }
  return is_valid ? attr->integers : UNIT_STEPS;
}

static Windows read_windows(Builder *builder, const Node *node, const char *size_attr) {
  const char *padding = attrs_string(node->attrs, "padding");
  Windows windows = {.strides = read_steps(builder, node, "strides"),
                     .rates = read_steps(builder, node, "rates"),
                     .keeps_size = strcmp(padding, "SAME") == 0};
  if (!windows.keeps_size && strcmp(padding, "VALID") != 0) {
    refuse_expansion(builder, node,
                     status_invalid("padding must be SAME or VALID, not '%s'", padding));
  }
  for (int axis = HEIGHT; axis <= WIDTH; axis++) {
    windows.taps[axis] = size_attr
                             ? build_int32(builder, read_steps(builder, node, size_attr)[axis])
                             : build_dim(builder, node->inputs[1], axis - HEIGHT);
  }
  return windows;
}

/* The pixel of the bordered image that each tap of each window reads: [windows, taps]. */
static Value build_places(Builder *builder, const Windows *windows, int axis, Value size) {
  double stride = (double)windows->strides[axis];
  double rate = (double)windows->rates[axis];
  Value reach = build_scaled(builder, build_shifted(builder, windows->taps[axis], -1), rate);
  Value room = windows->keeps_size ? size : build_subtract(builder, size, reach);
  Value last = build_with_number(builder, OP_FloorDiv, build_shifted(builder, room, -1), stride);
  Value starts =
      build_scaled(builder, build_iota(builder, build_shifted(builder, last, 1)), stride);
  Value end = build_add(builder, build_scaled(builder, last, stride), reach);
  Value overhang = build_subtract(builder, build_shifted(builder, end, 1), size);
  Value padding = build_with_number(builder, OP_Maximum, overhang, 0);
  starts = build_subtract(builder, starts, build_with_number(builder, OP_FloorDiv, padding, 2));
  Value offsets = build_scaled(builder, build_iota(builder, windows->taps[axis]), rate);
  Value places = build_add(builder, build_expand_dims(builder, starts, 1), offsets);
  places = build_binary(builder, OP_Minimum, places, size);
  return build_shifted(builder, build_with_number(builder, OP_Maximum, places, -1), 1);
}

/* [batch, rows, columns, window height, window width, channels]. */
static Value build_windows(Builder *builder, const Windows *windows, Value images, double padding) {
  Value border = build_reshape(builder, INT32_VECTOR(builder, 0, 0, 1, 1, 1, 1, 0, 0),
                               INT32_VECTOR(builder, IMAGE_RANK, 2));
  Value fill = build_scalar_like(builder, images, padding);
  Value picked = build(builder, OP_PadV2, VALUES(images, border, fill), NO_ATTRS);
  for (int axis = WIDTH; axis >= HEIGHT; axis--) {
    Value places = build_places(builder, windows, axis, build_dim(builder, images, axis));
    picked = build_picked(builder, picked, places, axis);
  }
  return build_binary(builder, OP_Transpose, picked, INT32_VECTOR(builder, 0, 1, 3, 2, 4, 5));
}

void expand_image_patches(Builder *builder, const Node *node, Value *outputs) {
  Windows windows = read_windows(builder, node, "ksizes");
  Value patches = build_windows(builder, &windows, node->inputs[0], 0);
  Value area = build_multiply(builder, windows.taps[HEIGHT], windows.taps[WIDTH]);
  Value depth = build_multiply(builder, area, build_dim(builder, node->inputs[0], CHANNELS));
  Value grid = build_subvector(builder, build_shape(builder, patches), 0, CHANNELS);
  Value shape = build_concat(builder, VALUES(grid, build_pack(builder, VALUES(depth))), 0);
  outputs[0] = build_reshape(builder, patches, shape);
}

/* The windows of a dilation, with the filter added. */
static Value build_dilation_sums(Builder *builder, const Node *node, const Windows *windows) {
  Value images = build_cast(builder, node->inputs[0], DTYPE_FLOAT64);
  Value filter = build_checked_shape(builder, node->inputs[1], &SHAPE(UNKNOWN, UNKNOWN, UNKNOWN));
  return build_add(builder, build_windows(builder, windows, images, -INFINITY),
                   build_cast(builder, filter, DTYPE_FLOAT64));
}

void expand_dilation(Builder *builder, const Node *node, Value *outputs) {
  Windows windows = read_windows(builder, node, NULL);
  Value sums = build_dilation_sums(builder, node, &windows);
  Value highest = build_reduce(builder, OP_Max, sums, INT32_VECTOR(builder, 3, 4), false);
  outputs[0] = build_cast(builder, highest, node->types[0].dtype);
}

/* 0, 1, ... in the shape of `x`. */
static Value build_numbering(Builder *builder, Value x) {
  Value indices = build_iota(builder, build_unary(builder, OP_Size, x));
  return build_reshape(builder, indices, build_shape(builder, x));
}

/* For each window, the least of `indices` at which it holds its maximum. */
static Value build_first_highest(Builder *builder, Value windows, Value maxima, Value indices) {
  maxima = build_expand_dims(builder, build_expand_dims(builder, maxima, 3), 3);
  Value is_lower = build_binary(builder, OP_Less, windows, maxima);
  indices = build_select(builder, is_lower, build_int32(builder, INT32_MAX), indices);
  return build_reduce(builder, OP_Min, indices, INT32_VECTOR(builder, 3, 4), false);
}

/* Zeros like `like`, to which each element of `gradient` is added at its place. */
static Value build_spread(Builder *builder, Value gradient, Value places, Value like) {
  Value count = build_unary(builder, OP_Size, like);
  Value sums = build(builder, OP_UnsortedSegmentSum, VALUES(gradient, places, count), NO_ATTRS);
  return build_reshape(builder, sums, build_shape(builder, like));
}

void expand_dilation_gradient(Builder *builder, const Node *node, Value *outputs) {
  Windows windows = read_windows(builder, node, NULL);
  bool is_of_filter = node->op == OP_Dilation2DBackpropFilter;
  Value sums = build_dilation_sums(builder, node, &windows);
  Value highest = build_reduce(builder, OP_Max, sums, INT32_VECTOR(builder, 3, 4), false);
  Value indices = build_numbering(builder, node->inputs[is_of_filter]);
  indices = is_of_filter ? indices : build_windows(builder, &windows, indices, -1);
  Value places = build_first_highest(builder, sums, highest, indices);
  outputs[0] = build_spread(builder, node->inputs[2], places, node->inputs[is_of_filter]);
}

/* What must be added to an index within one image to count from the start of the batch. */
static Value build_image_starts(Builder *builder, Value images) {
  Value sizes = build_subvector(builder, build_shape(builder, images), HEIGHT, IMAGE_RANK);
  Value size = build_reduce(builder, OP_Prod, sizes, build_int32(builder, 0), false);
  Value starts =
      build_multiply(builder, build_iota(builder, build_dim(builder, images, BATCH)), size);
  return build_reshape(builder, starts, INT32_VECTOR(builder, -1, 1, 1, 1));
}

/* TensorFlow's kernel pools each channel by itself, whatever the window says of channels. */
static Attr without_channels(const Node *node, const char *name, int64_t *out_steps) {
  const Attr *given = attrs_find(node->attrs, name);
  if (given->count != IMAGE_RANK) {
    return *given;
  }
  memcpy(out_steps, given->integers, IMAGE_RANK * sizeof *out_steps);
  out_steps[CHANNELS] = 1;
  return attr_ints(name, out_steps, IMAGE_RANK);
}

void expand_pool_with_places(Builder *builder, const Node *node, Value *outputs) {
  int64_t steps[2][IMAGE_RANK];
  Node pool = *node;
  pool.attrs =
      ATTRS(without_channels(node, "ksize", steps[0]), without_channels(node, "strides", steps[1]),
            *attrs_find(node->attrs, "padding"));
  Windows windows = read_windows(builder, &pool, "ksize");
  Value images = node->inputs[0];
  outputs[0] = build(builder, OP_MaxPool, VALUES(images), pool.attrs);
  Value indices = build_numbering(builder, images);
  if (!attrs_bool(node->attrs, "include_batch_in_index")) {
    indices = build_subtract(builder, indices, build_image_starts(builder, images));
  }
  indices = build_windows(builder, &windows, indices, INT32_MAX);
  Value places = build_first_highest(builder, build_windows(builder, &windows, images, 0),
                                     outputs[0], indices);
  outputs[1] = build_cast(builder, places, node->types[1].dtype);
}

void expand_unpool_to_places(Builder *builder, const Node *node, Value *outputs) {
  Value images = node->inputs[0];
  Value places = build_cast(builder, node->inputs[2], DTYPE_INT32);
  if (!attrs_bool(node->attrs, "include_batch_in_index")) {
    places = build_add(builder, places, build_image_starts(builder, images));
  }
  build_range_check(builder, places, build_unary(builder, OP_Size, images),
                    "argmax lies outside the input");
  outputs[0] = build_spread(builder, node->inputs[1], places, images);
}
