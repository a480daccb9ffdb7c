/* Rules of the ops that name axes or sizes. Each leaves the axis of the lanes alone. */
#include "functions/batch/rule.h"

bool batch_along_axes(BatchStep *step) {
  Mapped *axes = &step->in[step->rule->argument];
  axes->value = batch_axes(step->lanes, axes->value);
  return repeat_op(step);
}

static bool batch_concat(BatchStep *step) {
  int count = step->node->input_count - 1;
  if (step->in[count].kind != UNIFORM) {
    return false;
  }
  for (int i = 0; i < count; i++) {
    step->in[i].value = spread(step->lanes, step->in[i]);
  }
  step->in[count].value = batch_axes(step->lanes, step->in[count].value);
  return repeat_op(step);
}

static bool batch_axis_attribute(BatchStep *step) {
  if (step->node->types[0].dtype == DTYPE_VARIANT) {
    return false;
  }
  spread_inputs(step, step->rule->data);
  int64_t axis = batch_axis(step->lanes, attrs_int(step->node->attrs, "axis"));
  return repeat_op_with(step, ATTRS(attr_int("axis", axis)));
}

static bool batch_one_hot(BatchStep *step) {
  put_lanes_first(step); /* Its only negative axis is -1. */
  return batch_axis_attribute(step);
}

static bool batch_squeeze(BatchStep *step) {
  const Attr *given = attrs_find(step->node->attrs, "squeeze_dims");
  const Shape *shape = &step->node->types[0].shape;
  if (shape_is_known(shape)) {
    Value sizes = batch_shape(step->lanes, build_partial_shape(step->builder, shape));
    return give_batch(step, build_reshape(step->builder, step->in[0].value, sizes));
  }
  int64_t axes[MAX_RANK];
  if (given->count > MAX_RANK) {
    return false;
  }
  if (given->count == 0) {
    Builder *builder = step->builder;
    Value sizes = row_shape(step->lanes, build_shape(builder, step->in[0].value));
    Value kept = build_unary(builder, OP_Where, build_with_number(builder, OP_NotEqual, sizes, 1));
    sizes = batch_shape(step->lanes, build_binary(builder, OP_GatherNd, sizes, kept));
    return give_batch(step, build_reshape(builder, step->in[0].value, sizes));
  }
  for (int i = 0; i < given->count; i++) {
    axes[i] = batch_axis(step->lanes, given->integers[i]);
  }
  return repeat_op_with(step, ATTRS(attr_ints("squeeze_dims", axes, given->count)));
}

static bool give_uniform(BatchStep *step, Value value) {
  step->out[0] = (Mapped){value, UNIFORM};
  return true;
}

static bool batch_measure(BatchStep *step) {
  Builder *builder = step->builder;
  DType dtype = step->node->types[0].dtype;
  Value x = step->in[0].value;
  if (value_dtype(x) == DTYPE_VARIANT) {
    return false;
  }
  if (step->node->op == OP_Rank) {
    return give_uniform(step, row_rank(step->lanes, step->in[0]));
  }
  Value shape = row_shape(step->lanes,
                          build(builder, OP_Shape, VALUES(x), ATTRS(attr_type("out_type", dtype))));
  return give_uniform(step,
                      step->node->op == OP_Shape
                          ? shape
                          : build_reduce(builder, OP_Prod, shape, INT32_VECTOR(builder, 0), false));
}

static bool batch_reshape(BatchStep *step) {
  Value shape = uniform_output_shape(step, 1);
  return shape.node &&
         give_batch(step, build_reshape(step->builder, spread(step->lanes, step->in[0]),
                                        batch_shape(step->lanes, shape)));
}

/* Serves Fill too. */
static bool batch_broadcast_to(BatchStep *step) {
  Value shape = uniform_output_shape(step, step->rule->argument);
  if (!shape.node) {
    return false;
  }
  Builder *builder = step->builder;
  Value x = align_rank(step->lanes, step->in[1 - step->rule->argument],
                       build_unary(builder, OP_Size, shape));
  return give_batch(step,
                    build_binary(builder, OP_BroadcastTo, x, batch_shape(step->lanes, shape)));
}

static bool batch_ensure_shape(BatchStep *step) {
  Type row = type_of(step->node->types[0].dtype, attrs_find(step->node->attrs, "shape")->shape);
  if (!type_can_vary(&row)) {
    return false;
  }
  Type type = lanes_type(step->lanes, &row, BATCHED);
  return repeat_op_with(step, ATTRS(attr_shape("shape", &type.shape)));
}

static bool batch_transpose(BatchStep *step) {
  Value order = step->in[1].value;
  Value own =
      step->lanes->is_last ? row_rank(step->lanes, step->in[0]) : build_int32(step->builder, 0);
  step->in[1].value = with_lane_entry(step->lanes, batch_axes(step->lanes, order), own);
  return repeat_op(step);
}

static bool batch_tile(BatchStep *step) {
  step->in[1].value =
      with_lane_entry(step->lanes, step->in[1].value, build_int32(step->builder, 1));
  return repeat_op(step);
}

static bool batch_pad(BatchStep *step) {
  Builder *builder = step->builder;
  Value given = step->in[1].value;
  Value zeros = build_vector(builder, value_dtype(given), (const int64_t[]){0, 0}, 2);
  Value own = build_expand_dims(builder, zeros, 0);
  step->in[1].value =
      build_concat(builder, step->lanes->is_last ? VALUES(given, own) : VALUES(own, given), 0);
  return repeat_op(step);
}

const BatchRule shape_batch_rules[] = {
    {OP_ArgMax, batch_along_axes, INPUT(0), .argument = 1},
    {OP_ArgMin, batch_along_axes, INPUT(0), .argument = 1},
    {OP_Cumsum, batch_along_axes, INPUT(0), .argument = 1},
    {OP_Cumprod, batch_along_axes, INPUT(0), .argument = 1},
    {OP_ExpandDims, batch_along_axes, INPUT(0), .argument = 1},
    {OP_ReverseV2, batch_along_axes, INPUT(0), .argument = 1},
    {OP_Roll, batch_along_axes, INPUT(0), .argument = 2},
    {OP_Split, batch_along_axes, INPUT(1), .argument = 0},
    {OP_SplitV, batch_along_axes, INPUT(0), .argument = 2},
    {OP_ConcatV2, batch_concat, ALL_INPUTS},
    {OP_Pack, batch_axis_attribute, ALL_INPUTS},
    {OP_Unpack, batch_axis_attribute, INPUT(0)},
    {OP_OneHot, batch_one_hot, INPUT(0)},
    {OP_Squeeze, batch_squeeze, INPUT(0)},
    {OP_Shape, batch_measure, INPUT(0)},
    {OP_Size, batch_measure, INPUT(0)},
    {OP_Rank, batch_measure, INPUT(0)},
    {OP_Reshape, batch_reshape, ALL_INPUTS},
    {OP_BroadcastTo, batch_broadcast_to, ALL_INPUTS, .argument = 1},
    {OP_Fill, batch_broadcast_to, ALL_INPUTS, .argument = 0},
    {OP_EnsureShape, batch_ensure_shape, INPUT(0)},
    {OP_Transpose, batch_transpose, INPUT(0)},
    {OP_Tile, batch_tile, INPUT(0)},
    {OP_Pad, batch_pad, INPUT(0)},
    {OP_PadV2, batch_pad, INPUT(0)},
    {OP_MirrorPad, batch_pad, INPUT(0)},
    {OP_MirrorPadGrad, batch_pad, INPUT(0)},
    {0},
};
