/* Rules of gathers, scatters and segments. Where each lane has a table of its own, the lane's
 * number becomes one more index. */
#include "functions/batch/rule.h"
#include "functions/ops/inference.h"

static bool batch_gather(BatchStep *step) {
  const Node *node = step->node;
  Mapped *in = step->in;
  int64_t batch_dims = attrs_int(node->attrs, "batch_dims");
  if (in[1].kind == UNIFORM && batch_dims == 0) {
    return batch_along_axes(step);
  }
  Integers axis;
  int rank = value_shape(node->inputs[0])->rank;
  if (!value_integers(node->inputs[2], &axis) || axis.count != 1 || batch_dims < 0 ||
      (axis.values[0] < 0 && rank == UNKNOWN) || axis.values[0] >= MAX_RANK ||
      node->types[0].dtype == DTYPE_VARIANT) {
    return false;
  }
  int first = (int)(axis.values[0] < 0 ? axis.values[0] + rank : axis.values[0]);
  if (in[0].kind == UNIFORM && batch_dims == 0) {
    if (step->lanes->is_last && first == rank - 1) {
      return repeat_op(step);
    }
    put_lanes_first(step);
    repeat_op(step);
    return give_batch(step, build_axis_first(step->builder, step->out[0].value, first));
  }
  put_lanes_first(step);
  spread_inputs(step, INPUT(0) | INPUT(1));
  in[2].value = build_scalar_like(step->builder, in[2].value, first + 1);
  return repeat_op_with(step, ATTRS(attr_int("batch_dims", batch_dims + 1)));
}

/* The number of each lane, in a shape that broadcasts with the batch `like`, and in its type. */
static Value build_lane_numbers(const Lanes *lanes, Value like) {
  Builder *builder = lanes->builder;
  Value numbers = build_iota(builder, build_cast(builder, lanes_size(lanes), value_dtype(like)));
  return align_rank(lanes, (Mapped){numbers, BATCHED}, row_rank(lanes, (Mapped){like, BATCHED}));
}

static void prepend_lane_index(BatchStep *step, int input) {
  Builder *builder = step->builder;
  Value indices = step->in[input].value;
  Value outer = build_subvector(builder, build_shape(builder, indices), 0, -1);
  Value shape = build_concat(builder, VALUES(outer, INT32_VECTOR(builder, 1)), 0);
  Value column =
      build_binary(builder, OP_BroadcastTo, build_lane_numbers(step->lanes, indices), shape);
  step->in[input].value = build_concat(builder, VALUES(column, indices), -1);
}

static bool batch_gather_nd(BatchStep *step) {
  put_lanes_first(step);
  if (step->in[0].kind != UNIFORM) {
    spread_inputs(step, INPUT(1));
    prepend_lane_index(step, 1);
  }
  return repeat_op(step);
}

static bool batch_scatter(BatchStep *step) {
  int indices = step->rule->argument;
  int rank = value_shape(step->node->inputs[indices])->rank;
  if (rank == 0 || rank == 1) {
    return false; /* These have meanings of their own. */
  }
  if (step->lanes->is_last && step->in[indices].kind == UNIFORM && step->node->op != OP_ScatterNd) {
    spread_inputs(step, step->rule->data & ~INPUT(indices)); /* The lanes are part of each row. */
    return repeat_op(step);
  }
  put_lanes_first(step);
  spread_inputs(step, step->rule->data);
  prepend_lane_index(step, indices);
  if (step->node->op == OP_ScatterNd) {
    step->in[2].value = batch_shape(step->lanes, step->in[2].value);
  }
  return repeat_op(step);
}

/* Each lane gets a range of the segments. An id out of range stays so. */
static bool batch_segments(BatchStep *step) {
  Builder *builder = step->builder;
  put_lanes_first(step);
  spread_inputs(step, INPUT(0) | INPUT(1));
  Value ids = build_cast(builder, step->in[1].value, DTYPE_INT64);
  Value each = build_cast(builder, step->in[2].value, DTYPE_INT64);
  Value size = build_cast(builder, lanes_size(step->lanes), DTYPE_INT64);
  Value total = build_multiply(builder, each, size);
  Value starts = build_multiply(builder, build_lane_numbers(step->lanes, ids), each);
  Value moved = build_select(builder, build_binary(builder, OP_Less, ids, each),
                             build_add(builder, ids, starts), build_add(builder, ids, total));
  moved = build_select(builder, build_with_number(builder, OP_Less, ids, 0), ids, moved);
  Value flat = build(builder, step->node->op, VALUES(step->in[0].value, moved, total), NO_ATTRS);
  Value rest = build_cast(builder, row_shape(step->lanes, build_shape(builder, flat)), DTYPE_INT64);
  Value shape = build_concat(builder, VALUES(build_pack(builder, VALUES(size, each)), rest), 0);
  return give_batch(step, build_reshape(builder, flat, shape));
}

/* Rotates the axes of a tensor of any rank: by 1 the first comes last, and by -1 the last first. */
static Value build_rotated(Builder *builder, Value x, int by) {
  Value axes = build_iota(builder, build_rank(builder, x));
  Value parts[] = {build_subvector(builder, axes, by, INT32_MAX),
                   build_subvector(builder, axes, 0, by)};
  return build_binary(builder, OP_Transpose, x, build_concat(builder, (Values){parts, 2}, 0));
}

/* The op works on leading axes, and carries any others along, so the lanes go behind them. */
static bool batch_trailing(BatchStep *step) {
  const Node *node = step->node;
  bool moves = !step->lanes->is_last;
  int first = node->op == OP_DynamicStitch ? node->input_count / 2 : 0;
  int end = node->op == OP_DynamicStitch ? node->input_count : 1;
  for (int i = 0; i < node->input_count; i++) {
    if (i >= first && i < end) {
      Value batch = spread(step->lanes, step->in[i]);
      step->in[i].value = moves ? build_rotated(step->builder, batch, 1) : batch;
    } else if (step->in[i].kind != UNIFORM) {
      return false;
    }
  }
  repeat_op(step);
  for (int i = 0; moves && i < node->output_count; i++) {
    step->out[i].value = build_rotated(step->builder, step->out[i].value, -1);
  }
  return true;
}

static bool batch_lookup(BatchStep *step) {
  put_lanes_first(step);
  return repeat_op(step);
}

const BatchRule gather_batch_rules[] = {
    {OP_GatherV2, batch_gather, INPUT(0) | INPUT(1), INPUT(1), .argument = 2},
    {OP_GatherNd, batch_gather_nd, ALL_INPUTS, INPUT(1)},
    {OP_ScatterNd, batch_scatter, INPUT(0) | INPUT(1), INPUT(0), .argument = 0},
    {OP_TensorScatterUpdate, batch_scatter, ALL_INPUTS, INPUT(1), .argument = 1},
    {OP_TensorScatterAdd, batch_scatter, ALL_INPUTS, INPUT(1), .argument = 1},
    {OP_TensorScatterSub, batch_scatter, ALL_INPUTS, INPUT(1), .argument = 1},
    {OP_TensorScatterMin, batch_scatter, ALL_INPUTS, INPUT(1), .argument = 1},
    {OP_TensorScatterMax, batch_scatter, ALL_INPUTS, INPUT(1), .argument = 1},
    {OP_UnsortedSegmentSum, batch_segments, INPUT(0) | INPUT(1), INPUT(1)},
    {OP_UnsortedSegmentProd, batch_segments, INPUT(0) | INPUT(1), INPUT(1)},
    {OP_UnsortedSegmentMax, batch_segments, INPUT(0) | INPUT(1), INPUT(1)},
    {OP_UnsortedSegmentMin, batch_segments, INPUT(0) | INPUT(1), INPUT(1)},
    {OP_SegmentSum, batch_trailing, INPUT(0)},
    {OP_SegmentProd, batch_trailing, INPUT(0)},
    {OP_SegmentMax, batch_trailing, INPUT(0)},
    {OP_SegmentMin, batch_trailing, INPUT(0)},
    {OP_DynamicPartition, batch_trailing, INPUT(0)},
    {OP_DynamicStitch, batch_trailing, ALL_INPUTS},
    {OP_SpaceToBatchND, batch_trailing, INPUT(0)},
    {OP_BatchToSpaceND, batch_trailing, INPUT(0)},
    {OP_LookupTableFindV2, batch_lookup, INPUT(1)},
    {0},
};
