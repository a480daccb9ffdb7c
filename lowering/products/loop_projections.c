/* A product on a loop's input sequence is one product before the loop:
 *
 *   x[t] W + b          becomes  P[t]            with P = x W + b
 *   [x[t], h] W + b     becomes  h Wh + P[t]     with P = x Wx + b, and W = [Wx; Wh]
 *
 * The counter t must run from zero to a limit that alone ends the loop, and P covers only those
 * rows, so no work is added. A product with few rows spends its time on reading W, which is what
 * this saves; one with many already runs at full speed, and P would only add traffic. */
#include "functions/analysis/induction.h"
#include "functions/ops/inference.h"
#include "lowering/products/loop_products.h"

enum {
  MOST_ROWS = 8,       /* Of the product in one iteration. */
  FEWEST_COLUMNS = 16, /* Of x[t]. Fewer cost less to multiply than P[t] does to write and read. */
  FEWEST_STEPS = 4,
  MOST_ELEMENTS = 1 << 26, /* Of P, where that is known. */
};

static Value before_loop(LoopBuilder *loop, Value invariant) {
  return invariant.node->op == OP_Const
             ? node_output(build_like(loop->outer, invariant.node, NO_VALUES), 0)
             : loop->initial[invariant.node->id];
}

/* The limit of a loop that only counts from zero, or "none". One that is no constant is preferred,
 * since a constant beside it is usually a generous bound. */
static Value limit_of(const Node *loop) {
  Bounds bounds = loop_bounds(loop);
  Value limit = NO_VALUE;
  for (const Bound *bound = bounds.items; bound < bounds.items + bounds.count; bound++) {
    if (bounds.obstacle || bound->includes_limit || !loop_counts_from_zero(loop, bound->counter)) {
      return NO_VALUE;
    }
    limit = !limit.node || limit.node->op == OP_Const ? bound->limit : limit;
  }
  return limit;
}

static bool is_single(Value value, int64_t number) {
  Integers integers;
  return value_integers(value, &integers) && integers.count == 1 && integers.values[0] == number;
}

/* The index, if the node is list[index] or tensor[index]; else "none". */
static Value index_of_read(const Node *read) {
  switch (read->op) {
  case OP_TensorListGetItem:
    return read->inputs[1];
  case OP_GatherV2:
    return is_single(read->inputs[2], 0) && attrs_int(read->attrs, "batch_dims") == 0
               ? read->inputs[1]
               : NO_VALUE;
  case OP_StridedSlice: {
    const Node *begin = read->inputs[1].node;
    bool is_plain = attrs_int(read->attrs, "shrink_axis_mask") == 1 &&
                    attrs_int(read->attrs, "ellipsis_mask") == 0 &&
                    attrs_int(read->attrs, "new_axis_mask") == 0 &&
                    attrs_int(read->attrs, "begin_mask") == 0 && is_single(read->inputs[3], 1);
    bool wraps_one = begin->op == OP_Pack || op_has(begin->op, RESHAPES);
    return is_plain && wraps_one ? begin->inputs[0] : NO_VALUE;
  }
  default:
    return NO_VALUE;
  }
}

static bool find_read(const Node *loop, Value value, Projection *projection) {
  const Node *read = value.node;
  Value index = index_of_read(read);
  if (!index.node || read->problem || index.node->op != OP_Parameter ||
      !loop_counts_from_zero(loop, index.node->id) || !loop_invariant(loop, read->inputs[0]) ||
      !shape_is_known(value_shape(value))) {
    return false;
  }
  /* Every element of a list must have this shape, not only those that are read. */
  const Type *item = type_item(value_type(read->inputs[0]));
  projection->read = read;
  projection->counter = index;
  return read->op != OP_TensorListGetItem || (item && type_equal(item, value_type(value)));
}

static bool find_factor(const Node *loop, Value factor, Projection *projection) {
  const Node *join = factor.node;
  if (join->op != OP_ConcatV2) {
    return find_read(loop, factor, projection);
  }
  int parts = join->input_count - 1;
  projection->join = join;
  return parts >= 2 && join->proven && shape_is_known(value_shape(factor)) &&
         (is_single(join->inputs[parts], 1) || is_single(join->inputs[parts], -1)) &&
         (find_read(loop, join->inputs[0], projection) ||
          find_read(loop, join->inputs[parts - 1], projection));
}

static void find_bias(const Node *loop, const Uses *uses, Projection *projection) {
  const Node *product = projection->product;
  const Node *sum = uses[product->id].last;
  if (uses[product->id].count != 1 || !sum || sum->op != OP_AddV2) {
    return;
  }
  Value bias = sum->inputs[sum->inputs[0].node == product];
  if (loop_invariant(loop, bias) &&
      shape_equal(value_shape(bias), &SHAPE(product->types[0].shape.dims[1]))) {
    projection->sum = sum;
    projection->bias = bias;
  }
}

static bool pays(const Projection *projection) {
  const Shape *row = &projection->read->types[0].shape;
  int64_t outputs = shape_count(&projection->product->types[0].shape);
  const Tensor *limit = value_constant(projection->limit);
  int64_t steps = limit ? tensor_get_integer(limit, 0) : FEWEST_STEPS;
  return shape_dim(row, 0) <= MOST_ROWS && shape_dim(row, 1) >= FEWEST_COLUMNS && outputs > 0 &&
         steps >= FEWEST_STEPS && steps <= MOST_ELEMENTS / outputs;
}

bool projection_find(const Node *loop, const Uses *uses, const Node *node,
                     Projection *out_projection) {
  *out_projection = (Projection){node};
  if (node->op != OP_MatMul || !node->proven || attrs_bool(node->attrs, "transpose_a") ||
      !loop_invariant(loop, node->inputs[1]) || !shape_is_known(value_shape(node->inputs[1])) ||
      !find_factor(loop, node->inputs[0], out_projection)) {
    return false;
  }
  find_bias(loop, uses, out_projection);
  out_projection->limit = limit_of(loop);
  return out_projection->limit.node && pays(out_projection);
}

/* The weights that meet `count` columns of the left factor, from `first` on. */
static Value build_weights(LoopBuilder *loop, const Projection *projection, int64_t first,
                           int64_t count) {
  Value weights = before_loop(loop, projection->product->inputs[1]);
  int axis = attrs_bool(projection->product->attrs, "transpose_b");
  return projection->join ? build_matrix_band(loop->outer, weights, axis, first, count) : weights;
}

/* The rows of the sequence that the loop will read, as one matrix. */
static Value build_all_rows(LoopBuilder *loop, const Projection *projection) {
  Builder *outer = loop->outer;
  const Type *row = projection->read->types;
  Value sequence = before_loop(loop, projection->read->inputs[0]);
  if (projection->read->op == OP_TensorListGetItem) {
    sequence = build_list_stack(outer, sequence, row);
  }
  Value end = build_pack(outer, VALUES(before_loop(loop, projection->limit)));
  Value begin = INT32_VECTOR(outer, 0);
  Value used =
      build(outer, OP_StridedSlice, VALUES(sequence, begin, end, INT32_VECTOR(outer, 1)), NO_ATTRS);
  return build_reshape(outer, used, INT32_VECTOR(outer, -1, row->shape.dims[1]));
}

static Value build_projected_row(LoopBuilder *loop, Rewriter *inside, const Projection *projection,
                                 int64_t first) {
  Builder *outer = loop->outer;
  const Node *product = projection->product;
  const Type *type = product->types;
  Value rows = build_all_rows(loop, projection);
  Value weights = build_weights(loop, projection, first, projection->read->types[0].shape.dims[1]);
  Value all = build_matmul(outer, rows, weights, false, attrs_bool(product->attrs, "transpose_b"));
  if (projection->sum) {
    all = build_add(outer, all, before_loop(loop, projection->bias));
  }
  all =
      build_reshape(outer, all, INT32_VECTOR(outer, -1, type->shape.dims[0], type->shape.dims[1]));
  Value list =
      build_binary(outer, OP_TensorListFromTensor, all, build_partial_shape(outer, &type->shape));
  /* A read past the end fails under the name that it had. */
  loop->body.origin = projection->read->origin;
  Value row = build_list_item(&loop->body, list, rewriter_get(inside, projection->counter),
                              build_partial_shape(&loop->body, &type->shape), type->dtype);
  loop->body.origin = product->origin;
  return row;
}

Value projection_build(LoopBuilder *loop, Rewriter *inside, const Projection *projection) {
  const Node *join = projection->join;
  if (!join) {
    return build_projected_row(loop, inside, projection, 0);
  }
  Builder *body = &loop->body;
  bool leads = join->inputs[0].node == projection->read;
  int64_t own = projection->read->types[0].shape.dims[1];
  int64_t others = join->types[0].shape.dims[1] - own;
  const Value *parts = rewriter_inputs(inside, join);
  if (!parts) {
    return NO_VALUE;
  }
  Value rest = build_concat(body, (Values){parts + leads, join->input_count - 2}, 1);
  Value row = build_projected_row(loop, inside, projection, leads ? 0 : others);
  Value weights = build_weights(loop, projection, leads ? own : 0, others);
  bool is_transposed = attrs_bool(projection->product->attrs, "transpose_b");
  return build_add(body, build_matmul(body, rest, weights, false, is_transposed), row);
}
