/* Takes apart the layers that TensorFlow's tools have fused, and simulates quantisation. */
#include "functions/ops/rules.h"

void expand_padded_convolution(Builder *builder, const Node *node, Value *outputs) {
  Value images = node->inputs[0];
  if (node->op == OP_FusedResizeAndPadConv2D) {
    Attr corners = attr_bool("align_corners", attrs_bool(node->attrs, "resize_align_corners"));
    images = build(builder, OP_ResizeBilinear, VALUES(images, node->inputs[1]), ATTRS(corners));
    images = build_cast(builder, images, node->types[0].dtype);
  }
  Value paddings = node->inputs[node->input_count - 2];
  Value filter = node->inputs[node->input_count - 1];
  images = build(builder, OP_MirrorPad, VALUES(images, paddings), node->attrs);
  outputs[0] = build(builder, OP_Conv2D, VALUES(images, filter), node->attrs);
}

/* What may follow the product in a fused layer, and how many further inputs each takes. */
typedef struct {
  Op op;
  int argument_count;
} Sequel;

static const Sequel sequels[] = {
    {OP_BiasAdd, 1}, {OP_Add, 1}, {OP_FusedBatchNorm, 4}, {OP_Relu}, {OP_Relu6},
    {OP_LeakyRelu},  {OP_Elu},    {OP_Sigmoid},           {OP_Tanh},
};

static const Sequel *find_sequel(Bytes name) {
  for (int position = 0; position < COUNT_OF(sequels); position++) {
    if (bytes_equal_string(name, op_name(sequels[position].op))) {
      return &sequels[position];
    }
  }
  return NULL;
}

void expand_fused_layer(Builder *builder, const Node *node, Value *outputs) {
  Op product = node->op == OP__FusedMatMul   ? OP_MatMul
               : node->op == OP__FusedConv2D ? OP_Conv2D
                                             : OP_DepthwiseConv2dNative;
  outputs[0] = build(builder, product, (Values){node->inputs, 2}, node->attrs);
  const char *format = product == OP_MatMul ? "NHWC" : attrs_string(node->attrs, "data_format");
  Attrs attrs = ATTRS(attr_string("data_format", format), attr_bool("is_training", false),
                      attr_float("epsilon", attrs_float(node->attrs, "epsilon")),
                      attr_float("alpha", attrs_float(node->attrs, "leakyrelu_alpha")));
  const Attr *names = attrs_find(node->attrs, "fused_ops");
  int next = 2;
  for (int position = 0; position < names->count; position++) {
    const Sequel *sequel = find_sequel(names->strings[position]);
    if (!sequel || next + sequel->argument_count > node->input_count) {
      refuse_expansion(builder, node,
                       status_invalid("the fused op '%s' is unknown or lacks its arguments",
                                      names->strings[position].data));
      return;
    }
    Value inputs[5] = {outputs[0]};
    for (int argument = 1; argument <= sequel->argument_count; argument++) {
      inputs[argument] = node->inputs[next++];
    }
    outputs[0] = build(builder, sequel->op, (Values){inputs, 1 + sequel->argument_count}, attrs);
  }
}

/* The levels of a quantisation. Its range is moved a little, so that zero is one of them. */
typedef struct {
  Value min; /* As asked for. */
  Value max;
  Value low; /* As moved. */
  Value high;
  Value step;
  Value per_unit; /* One over the step. */
} Levels;

static Value build_nearest_whole(Builder *builder, Value x) {
  return build_unary(builder, OP_Floor, build_shifted(builder, x, 0.5));
}

static Value build_bound(Builder *builder, const Node *node, const char *name, int from_end) {
  return attrs_find(node->attrs, name)
             ? build_scalar(builder, DTYPE_FLOAT32, attrs_float(node->attrs, name))
             : node->inputs[node->input_count - from_end];
}

static Levels build_levels(Builder *builder, const Node *node) {
  int64_t bits = attrs_int(node->attrs, "num_bits");
  if (bits < 2 || bits > 16) {
    refuse_expansion(builder, node, status_invalid("num_bits must be between 2 and 16"));
    return (Levels){0};
  }
  double first = attrs_bool(node->attrs, "narrow_range");
  double last = (1 << bits) - 1;
  Levels levels = {build_bound(builder, node, "min", 2), build_bound(builder, node, "max", 1)};
  Value span = build_subtract(builder, levels.max, levels.min);
  levels.step = build_with_number(builder, OP_RealDiv, span, last - first);
  levels.per_unit =
      build_binary(builder, OP_DivNoNan, build_scalar_like(builder, span, last - first), span);
  Value steps = build_binary(builder, OP_DivNoNan, levels.min, levels.step);
  Value zero = build_shifted(builder, build_scaled(builder, steps, -1), first);
  zero = build_nearest_whole(builder, build_clamped(builder, zero, first, last));
  Value below = build_scaled(builder, zero, -1);
  levels.low = build_multiply(builder, build_shifted(builder, below, first), levels.step);
  levels.high = build_multiply(builder, build_shifted(builder, below, last), levels.step);
  return levels;
}

/* Whether `x` lies below the range, and whether above it. Learned ranges often start as [0, 0],
 * which counts as no bound at all, so that the gradient can pass. */
static void find_crossings(Builder *builder, const Levels *levels, Value x, Value crossings[2]) {
  Value is_set =
      build_binary(builder, OP_LogicalOr, build_with_number(builder, OP_NotEqual, levels->min, 0),
                   build_with_number(builder, OP_NotEqual, levels->max, 0));
  crossings[0] =
      build_binary(builder, OP_LogicalAnd, is_set, build_binary(builder, OP_Less, x, levels->low));
  crossings[1] = build_binary(builder, OP_LogicalAnd, is_set,
                              build_binary(builder, OP_Greater, x, levels->high));
}

/* How many steps `x` lies from zero. Rounding decides a tie, so this rounds where TensorFlow does:
 * one of its kernels divides, and the others use a fused multiply-add, which float64 imitates. */
static Value build_steps(Builder *builder, Op op, const Levels *levels, Value x) {
  Value rise = build_subtract(builder, x, levels->low);
  Value depth = build_scaled(builder, levels->low, -1);
  Value zero = build_nearest_whole(builder, build_multiply(builder, depth, levels->per_unit));
  if (op == OP_FakeQuantWithMinMaxVars) {
    return build_subtract(builder, build_binary(builder, OP_DivNoNan, rise, levels->step), zero);
  }
  Value product = build_multiply(builder, build_cast(builder, rise, DTYPE_FLOAT64),
                                 build_cast(builder, levels->per_unit, DTYPE_FLOAT64));
  Value steps = build_subtract(builder, product, build_cast(builder, zero, DTYPE_FLOAT64));
  return build_cast(builder, steps, DTYPE_FLOAT32);
}

/* The gradient passes straight through the rounding, to the input or to the bound that it crosses.
 * A term that is always zero carries it. */
void expand_fake_quant(Builder *builder, const Node *node, Value *outputs) {
  Levels levels = build_levels(builder, node);
  Value x = node->inputs[0];
  Value crossings[2];
  find_crossings(builder, &levels, x, crossings);
  Value clamped = build(builder, OP_ClipByValue, VALUES(x, levels.low, levels.high), NO_ATTRS);
  Value steps = build_nearest_whole(builder, build_steps(builder, node->op, &levels, clamped));
  Value level = build_unary(builder, OP_StopGradient, build_multiply(builder, steps, levels.step));
  Value source = build_select(builder, crossings[1], levels.max, x);
  source = build_select(builder, crossings[0], levels.min, source);
  Value nothing = build_subtract(builder, source, build_unary(builder, OP_StopGradient, source));
  outputs[0] = build_add(builder, level, nothing);
}

void expand_fake_quant_gradient(Builder *builder, const Node *node, Value *outputs) {
  Levels levels = build_levels(builder, node);
  Value gradient = node->inputs[0];
  Value x = node->inputs[1];
  Value zero = build_scalar_like(builder, gradient, 0);
  Value crossings[2];
  find_crossings(builder, &levels, x, crossings);
  Value is_outside = build_binary(builder, OP_LogicalOr, crossings[0], crossings[1]);
  outputs[0] = build_select(builder, is_outside, zero, gradient);
  for (int bound = 0; bound < 2 && node->output_count > 1; bound++) {
    Value outer = build_subtract(builder, build_rank(builder, x), build_rank(builder, levels.min));
    Value share = build_select(builder, crossings[bound], gradient, zero);
    outputs[1 + bound] = build_reduce(builder, OP_Sum, share, build_iota(builder, outer), false);
  }
}
