/* Gradients of reductions, over axes and over segments, and of scans.
 *
 * The two kinds of reduction share their rules. They differ only in how a tensor shaped like the
 * input is reduced, and in how one shaped like the output is spread back over the input. */
#include "autodiff/rule.h"
#include "autodiff/rules/math/products.h"
#include "functions/ops/inference.h"

typedef enum { OVER_AXES, OVER_SORTED_SEGMENTS, OVER_SEGMENTS } Grouping;

static Grouping grouping_of(const Node *node) {
  if (attrs_find(node->attrs, "keep_dims")) {
    return OVER_AXES;
  }
  return node->input_count == 2 ? OVER_SORTED_SEGMENTS : OVER_SEGMENTS;
}

/* The reduced axes as bits, or false if they are not known. */
static bool known_axes(const Node *node, unsigned *out_axes) {
  int rank = value_shape(node->inputs[0])->rank;
  Integers axes;
  if (rank == UNKNOWN || !value_integers(node->inputs[1], &axes)) {
    return false;
  }
  *out_axes = 0;
  for (int i = 0; i < axes.count; i++) {
    if (axes.values[i] < -rank || axes.values[i] >= rank) {
      return false;
    }
    *out_axes |= 1U << (axes.values[i] + rank) % rank;
  }
  return true;
}

/* The input's shape, with 1 along each reduced axis. */
static Value build_kept_shape(const Step *step) {
  Builder *builder = step->builder;
  Value rank = build_rank(builder, step_input(step, 0));
  Value axes = build_binary(builder, OP_FloorMod,
                            build_cast(builder, step_input(step, 1), DTYPE_INT32), rank);
  Value all = build_iota(builder, rank);
  Value shape = build_shape(builder, step_input(step, 0));
  return build(builder, OP_DynamicStitch,
               VALUES(all, axes, shape, build_filled_like(builder, axes, 1)), NO_ATTRS);
}

static Value restore_axes(const Step *step, Value reduced) {
  unsigned axes;
  if (attrs_bool(step->node->attrs, "keep_dims") || value_shape(step_output(step, 0))->rank == 0) {
    return reduced;
  }
  if (!known_axes(step->node, &axes)) {
    return build_reshape(step->builder, reduced, build_kept_shape(step));
  }
  for (int axis = 0; axis < MAX_RANK; axis++) {
    if (axes >> axis & 1) {
      reduced = build_expand_dims(step->builder, reduced, axis);
    }
  }
  return reduced;
}

/* A row whose segment is negative belongs to none, and gets zeros. */
static Value spread_over_segments(const Step *step, Value reduced) {
  Builder *builder = step->builder;
  Value segments = step_input(step, 1);
  Value zero = build_scalar_like(builder, segments, 0);
  Value rows = build_rows(builder, reduced, build_binary(builder, OP_Maximum, segments, zero));
  Value inner_rank = build_shifted(builder, build_rank(builder, reduced), -1);
  Value ones = build_binary(builder, OP_Fill, build_pack(builder, VALUES(inner_rank)),
                            build_int32(builder, 1));
  Value shape = build_concat(builder, VALUES(build_shape(builder, segments), ones), 0);
  Value belongs =
      build_reshape(builder, build_binary(builder, OP_GreaterEqual, segments, zero), shape);
  return build_masked(builder, belongs, rows);
}

/* From the output's shape to one that broadcasts to the input's. */
static Value spread(const Step *step, Value reduced) {
  switch (grouping_of(step->node)) {
  case OVER_AXES:
    return restore_axes(step, reduced);
  case OVER_SORTED_SEGMENTS:
    return build_rows(step->builder, reduced, step_input(step, 1));
  default:
    return spread_over_segments(step, reduced);
  }
}

/* Sums another tensor over the node's axes or segments. */
static Value sum_alike(const Step *step, Value x) {
  static const Op sums[] = {[OVER_AXES] = OP_Sum,
                            [OVER_SORTED_SEGMENTS] = OP_SegmentSum,
                            [OVER_SEGMENTS] = OP_UnsortedSegmentSum};
  const Node *node = step->node;
  Value inputs[3] = {x, node->inputs[1], node->inputs[node->input_count - 1]};
  return build(step->builder, sums[grouping_of(node)], (Values){inputs, node->input_count},
               ATTRS(attr_bool("keep_dims", attrs_bool(node->attrs, "keep_dims"))));
}

static Value broadcast_back(const Step *step, Value reduced) {
  Value shape = build_shape(step->builder, step_input(step, 0));
  return build_binary(step->builder, OP_BroadcastTo, spread(step, reduced), shape);
}

static Value sum_gradient(const Step *step) {
  return broadcast_back(step, step->gradient);
}

static Value segment_sum_gradient(const Step *step) {
  return spread(step, step->gradient);
}

static Value mean_gradient(const Step *step) {
  Builder *builder = step->builder;
  const Shape *shape = value_shape(step_input(step, 0));
  int64_t inputs = shape_count(shape);
  int64_t outputs = shape_count(value_shape(step_output(step, 0)));
  Value wide = build_widened(builder, step->gradient);
  Value count;
  if (inputs != UNKNOWN && outputs > 0) {
    int64_t each = inputs / outputs;
    count = build_scalar_like(builder, wide, (double)each);
  } else {
    Value divisor = build_binary(builder, OP_Maximum, build_unary(builder, OP_Size, step->gradient),
                                 build_int32(builder, 1));
    Value size = build_unary(builder, OP_Size, step_input(step, 0));
    count =
        build_cast(builder, build_binary(builder, OP_FloorDiv, size, divisor), value_dtype(wide));
  }
  Value share = build_divide(builder, wide, count);
  return broadcast_back(step, build_cast(builder, share, value_dtype(step->gradient)));
}

/* All that tie share the gradient. */
static Value extremum_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value wins = build_matches(builder, step_input(step, 0), spread(step, step_output(step, 0)));
  Value ties = sum_alike(step, build_widened(builder, wins));
  Value share = build_binary(builder, OP_DivNoNan, build_widened(builder, step->gradient), ties);
  return build_multiply(builder, wins, spread(step, build_cast(builder, share, value_dtype(wins))));
}

/* Each element gets the product of the others. */
static Value product_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = build_widened(builder, build_conjugate(builder, step_input(step, 0)));
  Value others = grouping_of(step->node) == OVER_AXES
                     ? build_others_over_axes(builder, x, step_input(step, 1))
                     : build_others_in_segments(builder, x, step_input(step, 1));
  Value weights = spread(step, build_widened(builder, step->gradient));
  Value gradient = build_binary(builder, OP_MulNoNan, others, weights);
  return build_cast(builder, gradient, value_dtype(step->gradient));
}

static Value cumulative_sum_gradient(const Step *step) {
  Attrs attrs = step->node->attrs;
  return build(step->builder, OP_Cumsum, VALUES(step->gradient, step_input(step, 1)),
               ATTRS(attr_bool("exclusive", attrs_bool(attrs, "exclusive")),
                     attr_bool("reverse", !attrs_bool(attrs, "reverse"))));
}

static Value cumulative_product_gradient(const Step *step) {
  Builder *builder = step->builder;
  Attrs attrs = step->node->attrs;
  Value x = build_widened(builder, build_conjugate(builder, step_input(step, 0)));
  Value gradient = build_running_product_gradient(
      builder, x, build_widened(builder, step->gradient), step_input(step, 1),
      attrs_bool(attrs, "exclusive"), attrs_bool(attrs, "reverse"));
  return build_cast(builder, gradient, value_dtype(step->gradient));
}

static const Rule rules[] = {
    {OP_Sum, sum_gradient},
    {OP_Mean, mean_gradient},
    {OP_Prod, product_gradient},
    {OP_Max, extremum_gradient},
    {OP_Min, extremum_gradient},
    {OP_SegmentSum, segment_sum_gradient},
    {OP_SegmentProd, product_gradient},
    {OP_SegmentMax, extremum_gradient},
    {OP_SegmentMin, extremum_gradient},
    {OP_UnsortedSegmentSum, segment_sum_gradient},
    {OP_UnsortedSegmentProd, product_gradient},
    {OP_UnsortedSegmentMax, extremum_gradient},
    {OP_UnsortedSegmentMin, extremum_gradient},
    {OP_Cumsum, cumulative_sum_gradient},
    {OP_Cumprod, cumulative_product_gradient},
};

const Rules reduce_rules = {rules, COUNT_OF(rules)};
