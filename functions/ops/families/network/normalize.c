/* Softmax's shape rule, and the losses and normalisations that are composites. */
#include "functions/ops/rules.h"

Status infer_softmax(Inference *inference) {
  TRY(input_require_rank_at_least(inference, 0, 1));
  return infer_unchanged(inference);
}

void expand_cross_entropy(Builder *builder, const Node *node, Value *outputs) {
  Value logits = node->inputs[0];
  Value labels = node->inputs[1];
  if (shape_dim(value_shape(logits), -1) == 1) {
    /* The classes must be broadcast before they are normalised. */
    logits = build_add(builder, logits, build_zeros_like(builder, labels));
  }
  Value logs = build_unary(builder, OP_LogSoftmax, logits);
  Value terms = build_multiply(builder, labels, build_unary(builder, OP_Neg, logs));
  outputs[0] = build_reduce(builder, OP_Sum, terms, build_int32(builder, 1), false);
  outputs[1] = build_subtract(builder, build_unary(builder, OP_Exp, logs), labels);
}

void expand_sparse_cross_entropy(Builder *builder, const Node *node, Value *outputs) {
  Value logits = node->inputs[0];
  Value labels = node->inputs[1];
  Value logs = build_unary(builder, OP_LogSoftmax, logits);
  /* The gather refuses a label that is out of range. */
  Value chosen = build(builder, OP_GatherV2, VALUES(logs, labels, build_int32(builder, 1)),
                       ATTRS(attr_int("batch_dims", 1)));
  outputs[0] = build_unary(builder, OP_Neg, chosen);
  Value classes = build_dim(builder, logits, 1);
  Value one = build_scalar_like(builder, logits, 1);
  Value zero = build_scalar_like(builder, logits, 0);
  Value wanted = build(builder, OP_OneHot, VALUES(labels, classes, one, zero), NO_ATTRS);
  outputs[1] = build_subtract(builder, build_unary(builder, OP_Exp, logs), wanted);
}

/* Batch normalisation's view of its images: statistics are vectors over the channels. */
typedef struct {
  Builder *builder;
  int rank;
  bool channels_first;
  Value other_axes;
} Channels;

static Channels channels_of(Builder *builder, const Node *node) {
  const char *format = attrs_string(node->attrs, "data_format");
  bool first = strcmp(format, "NCHW") == 0 || strcmp(format, "NCDHW") == 0;
  if (!first && strcmp(format, "NHWC") != 0 && strcmp(format, "NDHWC") != 0) {
    builder_check(
        builder,
        status_invalid("data_format must be NHWC, NCHW, NDHWC or NCDHW, but is '%s'", format));
  }
  int rank = strlen(format) == 5 ? 5 : 4;
  const int64_t *axes = first ? (const int64_t[]){0, 2, 3, 4} : (const int64_t[]){0, 1, 2, 3};
  return (Channels){builder, rank, first, build_vector(builder, DTYPE_INT32, axes, rank - 1)};
}

/* A vector over the channels, shaped to broadcast over the images. */
static Value spread(const Channels *channels, Value vector) {
  if (!channels->channels_first) {
    return vector;
  }
  Builder *builder = channels->builder;
  const int64_t sizes[] = {-1, 1, 1, 1};
  return build_reshape(builder, vector,
                       build_vector(builder, DTYPE_INT32, sizes, channels->rank - 1));
}

static Value reduce(const Channels *channels, Op op, Value images) {
  return build_reduce(channels->builder, op, images, channels->other_axes, false);
}

/* The number of values in each channel. */
static Value population(const Channels *channels, Value images, DType dtype) {
  Builder *builder = channels->builder;
  Value count = build_cast(builder, build_dim(builder, images, 0), dtype);
  for (int i = 0; i < channels->rank - 2; i++) {
    Value size = build_dim(builder, images, i + (channels->channels_first ? 2 : 1));
    count = build_multiply(builder, count, build_cast(builder, size, dtype));
  }
  return count;
}

static Value scaled(Builder *builder, Value x, double factor) {
  return build_multiply(builder, x, build_scalar_like(builder, x, factor));
}

static Value inverse_deviation(Builder *builder, Value variance, double epsilon) {
  Value padded = build_add(builder, variance, build_scalar_like(builder, variance, epsilon));
  return build_unary(builder, OP_Rsqrt, padded);
}

/* A running statistic, moved toward that of the batch. At a factor of 1 it may be empty. */
static Value moving_average(Builder *builder, Value running, Value batch, double factor) {
  if (factor == 1) {
    return batch;
  }
  return build_add(builder, scaled(builder, running, 1 - factor), scaled(builder, batch, factor));
}

/* Bessel's correction, which leaves a population of one alone. */
static Value unbiased(Builder *builder, Value variance, Value count) {
  Value one = build_scalar_like(builder, count, 1);
  Value freedom = build_binary(builder, OP_Maximum, build_subtract(builder, count, one), one);
  return build_multiply(builder, variance, build_divide(builder, count, freedom));
}

void expand_batch_norm(Builder *builder, const Node *node, Value *outputs) {
  Channels channels = channels_of(builder, node);
  Value scale = node->inputs[1];
  DType dtype = value_dtype(scale);
  Value x = build_cast(builder, node->inputs[0], dtype);
  bool is_training = attrs_bool(node->attrs, "is_training");
  Value mean = is_training ? reduce(&channels, OP_Mean, x) : node->inputs[3];
  Value centered = build_subtract(builder, x, spread(&channels, mean));
  Value variance = node->inputs[4];
  outputs[1] = mean;
  outputs[2] = variance;
  if (is_training) {
    double factor = attrs_float(node->attrs, "exponential_avg_factor");
    variance = reduce(&channels, OP_Mean, build_unary(builder, OP_Square, centered));
    Value estimate = unbiased(builder, variance, population(&channels, x, dtype));
    outputs[1] = moving_average(builder, node->inputs[3], mean, factor);
    outputs[2] = moving_average(builder, node->inputs[4], estimate, factor);
  }
  Value inverse = inverse_deviation(builder, variance, attrs_float(node->attrs, "epsilon"));
  Value gain = spread(&channels, build_multiply(builder, inverse, scale));
  Value offset = spread(&channels, node->inputs[2]);
  Value y = build_add(builder, build_multiply(builder, centered, gain), offset);
  outputs[0] = build_cast(builder, y, node->types[0].dtype);
  outputs[3] = mean;
  outputs[4] = variance;
  if (node->output_count > 5) {
    outputs[5] = build_scalar(builder, dtype, 0);
  }
}

void expand_batch_norm_gradient(Builder *builder, const Node *node, Value *outputs) {
  Channels channels = channels_of(builder, node);
  Value mean = node->inputs[3];
  DType dtype = value_dtype(mean);
  Value dy = build_cast(builder, node->inputs[0], dtype);
  Value x = build_cast(builder, node->inputs[1], dtype);
  Value scale = build_cast(builder, node->inputs[2], dtype);
  Value inverse = inverse_deviation(builder, node->inputs[4], attrs_float(node->attrs, "epsilon"));
  Value centered = build_subtract(builder, x, spread(&channels, mean));
  Value covariance = reduce(&channels, OP_Sum, build_multiply(builder, dy, centered));
  outputs[1] = build_multiply(builder, covariance, inverse);
  outputs[2] = reduce(&channels, OP_Sum, dy);
  if (attrs_bool(node->attrs, "is_training")) {
    /* The statistics depend on x too. */
    Value count = population(&channels, x, dtype);
    Value level = spread(&channels, build_divide(builder, outputs[2], count));
    Value slope = build_divide(builder, build_multiply(builder, outputs[1], inverse), count);
    Value trend = build_multiply(builder, centered, spread(&channels, slope));
    dy = build_subtract(builder, dy, build_add(builder, level, trend));
  }
  Value gain = spread(&channels, build_multiply(builder, inverse, scale));
  outputs[0] = build_cast(builder, build_multiply(builder, dy, gain), node->types[0].dtype);
  outputs[3] = build_vector(builder, dtype, (const int64_t[]){0}, 0);
  outputs[4] = outputs[3];
}

void expand_global_batch_norm(Builder *builder, const Node *node, Value *outputs) {
  const Value *inputs = node->inputs;
  Value gain = inverse_deviation(builder, inputs[2], attrs_float(node->attrs, "variance_epsilon"));
  if (attrs_bool(node->attrs, "scale_after_normalization")) {
    gain = build_multiply(builder, gain, inputs[4]);
  }
  Value centered = build_subtract(builder, inputs[0], inputs[1]);
  outputs[0] = build_add(builder, build_multiply(builder, centered, gain), inputs[3]);
}

static Value shifted_sums(Builder *builder, Value x, int64_t radius) {
  Value margins = build_reshape(builder, INT32_VECTOR(builder, 0, 0, 0, 0, 0, 0, radius, radius),
                                INT32_VECTOR(builder, 4, 2));
  Value padded = build_binary(builder, OP_Pad, x, margins);
  Value sums = NO_VALUE;
  for (int64_t shift = 0; shift <= 2 * radius; shift++) {
    Value corner = INT32_VECTOR(builder, 0, 0, 0, shift);
    Value part =
        build(builder, OP_Slice, VALUES(padded, corner, build_shape(builder, x)), NO_ATTRS);
    sums = shift == 0 ? part : build_add(builder, sums, part);
  }
  return sums;
}

/* For each channel, the sum of those within the node's radius: a convolution with ones, or for the
 * usual radii a few additions, which fuse. */
static Value neighbour_sums(Builder *builder, const Node *node, Value x) {
  enum { MOST_SHIFTS = 8 };
  int64_t radius = attrs_int(node->attrs, "depth_radius");
  if (radius < 0 || radius >= INT32_MAX / 2) {
    builder_check(builder, status_invalid("depth_radius is out of range"));
    return NO_VALUE;
  }
  if (radius <= MOST_SHIFTS) {
    Value sums = shifted_sums(builder, build_widened(builder, x), radius);
    return build_cast(builder, sums, value_dtype(x));
  }
  Value one = build_int32(builder, 1);
  Value channels = build_dim(builder, x, 3);
  Value sizes = build_pack(builder, VALUES(build_int32(builder, -1), one, channels, one));
  Value ones = build_binary(builder, OP_Fill, INT32_VECTOR(builder, 1, 2 * radius + 1, 1, 1),
                            build_scalar_like(builder, x, 1));
  Value sums = build(builder, OP_Conv2D, VALUES(build_reshape(builder, x, sizes), ones),
                     ATTRS(attr_ints("strides", (const int64_t[]){1, 1, 1, 1}, 4),
                           attr_string("padding", "SAME")));
  return build_reshape(builder, sums, build_shape(builder, x));
}

/* bias + alpha * (the sum of the neighbours' squares). */
static Value response_level(Builder *builder, const Node *node, Value x) {
  Value sums = neighbour_sums(builder, node, build_unary(builder, OP_Square, x));
  Value bias = build_scalar_like(builder, x, attrs_float(node->attrs, "bias"));
  return build_add(builder, scaled(builder, sums, attrs_float(node->attrs, "alpha")), bias);
}

/* x / level^beta. */
static Value damped(Builder *builder, const Node *node, Value x, Value level) {
  Value exponent = build_scalar_like(builder, x, -attrs_float(node->attrs, "beta"));
  return build_multiply(builder, x, build_binary(builder, OP_Pow, level, exponent));
}

void expand_response_norm(Builder *builder, const Node *node, Value *outputs) {
  Value x = node->inputs[0];
  outputs[0] = damped(builder, node, x, response_level(builder, node, x));
}

void expand_response_norm_gradient(Builder *builder, const Node *node, Value *outputs) {
  Value dy = node->inputs[0];
  Value x = node->inputs[1];
  Value level = response_level(builder, node, x);
  Value shares = build_divide(builder, build_multiply(builder, dy, node->inputs[2]), level);
  Value pull = build_multiply(builder, x, neighbour_sums(builder, node, shares));
  double factor = -2.0 * attrs_float(node->attrs, "alpha") * attrs_float(node->attrs, "beta");
  outputs[0] = build_add(builder, damped(builder, node, dy, level), scaled(builder, pull, factor));
}
