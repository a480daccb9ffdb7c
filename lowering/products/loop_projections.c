/* A product on a loop's input sequence is one product before the loop:
 *
 *   x[t] W + b          becomes  P[t]            with P = x W + b
 *   [x[t], h] W + b     becomes  h Wh + P[t]     with P = x Wx + b, and W = [Wx; Wh]
 *
 * The counter t must run from zero to a limit that alone ends the loop, and P covers only those
 * rows, so no work is added. A product with few rows spends its time on reading W, which is what
 * this saves; one with many already runs at full speed, and P would only add traffic.
 *
 * P must not grow with the number of iterations. So unless that is known to be small, the loop
 * carries P for a chunk of its iterations, and renews it as each chunk begins. */
#include "functions/analysis/induction.h"
#include "functions/ops/inference.h"
#include "lowering/products/loop_products.h"

enum {
  MOST_ROWS = 8,       /* Of the product in one iteration. */
  FEWEST_COLUMNS = 16, /* Of x[t]. Fewer cost less to multiply than P[t] does to write and read. */
  FEWEST_STEPS = 4,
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

static int64_t steps_in_chunk(const Projection *projection) {
  return CHUNK_ELEMENTS / shape_count(&projection->product->types[0].shape);
}

static bool pays(const Projection *projection) {
  const Shape *row = &projection->read->types[0].shape;
  const Tensor *limit = value_constant(projection->limit);
  return shape_dim(row, 0) <= MOST_ROWS && shape_dim(row, 1) >= FEWEST_COLUMNS &&
         shape_count(&projection->product->types[0].shape) > 0 &&
         steps_in_chunk(projection) >= FEWEST_STEPS &&
         (!limit || tensor_get_integer(limit, 0) >= FEWEST_STEPS);
}

/* Whether the loop is sure to run, and for no more than one chunk. One that does not run may be
 * given a stand-in for its sequence. */
static bool fits_one_chunk(const Node *loop, const Projection *projection) {
  const Tensor *limit = value_constant(projection->limit);
  return limit && loop->callees[0]->results[0].node->op == OP_Less &&
         tensor_get_integer(limit, 0) <= steps_in_chunk(projection);
}

/* Iterations that hand on no tensor can run at once, which carrying P would prevent. */
static bool is_recurrent(const Function *body) {
  for (int i = 0; i < body->result_count; i++) {
    if (value_shape(body->results[i])->rank > 0 && !function_forwards(body, i)) {
      return true;
    }
  }
  return false;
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
  if (!out_projection->limit.node || !pays(out_projection)) {
    return false;
  }
  out_projection->is_chunked = !fits_one_chunk(loop, out_projection);
  return !out_projection->is_chunked || is_recurrent(loop->callees[1]);
}

/* The weights that meet `count` columns of the left factor, from `first` on. */
static Value build_weights(LoopBuilder *loop, const Projection *projection, int64_t first,
                           int64_t count) {
  Value weights = before_loop(loop, projection->product->inputs[1]);
  int axis = attrs_bool(projection->product->attrs, "transpose_b");
  return projection->join ? build_matrix_band(loop->outer, weights, axis, first, count) : weights;
}

/* What the sequence has of the rows from `begin` to `end`, as one matrix. */
static Value build_rows(Builder *builder, Value sequence, const Type *row, Value begin, Value end) {
  Value rows;
  if (value_dtype(sequence) == DTYPE_VARIANT) {
    end =
        build_binary(builder, OP_Minimum, end, build_unary(builder, OP_TensorListLength, sequence));
    Value indices = build(builder, OP_Range, VALUES(begin, end, build_int32(builder, 1)), NO_ATTRS);
    rows = build(builder, OP_TensorListGather,
                 VALUES(sequence, indices, build_partial_shape(builder, &row->shape)),
                 ATTRS(attr_type("element_dtype", row->dtype)));
  } else {
    begin = build_pack(builder, VALUES(begin));
    end = build_pack(builder, VALUES(end));
    rows = build(builder, OP_StridedSlice, VALUES(sequence, begin, end, INT32_VECTOR(builder, 1)),
                 NO_ATTRS);
  }
  return build_reshape(builder, rows, INT32_VECTOR(builder, -1, row->shape.dims[1]));
}

/* P for the chunk from iteration `begin` on, as a list. */
static Value build_chunk(Builder *builder, LoopBuilder *loop, const Projection *projection,
                         Value weights, Value begin) {
  const Shape *shape = &projection->product->types[0].shape;
  Value left = build_subtract(builder, before_loop(loop, projection->limit), begin);
  Value steps =
      build_binary(builder, OP_Minimum, left, build_int32(builder, steps_in_chunk(projection)));
  Value end = build_add(builder, begin, steps);
  Value rows = build_rows(builder, before_loop(loop, projection->read->inputs[0]),
                          projection->read->types, begin, end);
  Value all = build_matmul(builder, rows, weights, false,
                           attrs_bool(projection->product->attrs, "transpose_b"));
  if (projection->sum) {
    all = build_add(builder, all, before_loop(loop, projection->bias));
  }
  all = build_reshape(builder, all, INT32_VECTOR(builder, -1, shape->dims[0], shape->dims[1]));
  return build_binary(builder, OP_TensorListFromTensor, all, build_partial_shape(builder, shape));
}

/* P for the chunk in which iteration `counter` has the place `index`. */
static Value carry_chunk(LoopBuilder *loop, const Projection *projection, Value weights,
                         Value counter, Value index) {
  Builder *body = &loop->body;
  const Type *row = projection->product->types;
  Type type = list_type(loop->outer, row);
  int at = loop_carry(loop, build_empty_list(loop->outer, row), &type);
  Value begins = build_binary(body, OP_Equal, index, build_int32(body, 0));
  Builder arms[2];
  builder_begin_inside(&arms[0], body, "next_chunk");
  builder_begin_inside(&arms[1], body, "same_chunk");
  builder_return(&arms[0], VALUES(build_chunk(&arms[0], loop, projection, weights, counter)));
  builder_return(&arms[1], VALUES(loop->state[at]));
  return loop->next[at] = node_output(build_branch(body, OP_If, begins, arms, 2), 0);
}

/* The read itself stays in the body, to fail past the end of the sequence as it did. */
static Value build_projected_row(LoopBuilder *loop, Rewriter *inside, const Projection *projection,
                                 int64_t first) {
  Builder *body = &loop->body;
  const Type *type = projection->product->types;
  Value weights = build_weights(loop, projection, first, projection->read->types[0].shape.dims[1]);
  Value counter = rewriter_get(inside, projection->counter);
  Value index = counter;
  Value chunk;
  if (projection->is_chunked) {
    index = build_binary(body, OP_FloorMod, counter, build_int32(body, steps_in_chunk(projection)));
    chunk = carry_chunk(loop, projection, weights, counter, index);
  } else {
    chunk = build_chunk(loop->outer, loop, projection, weights, build_int32(loop->outer, 0));
  }
  return build_list_item(body, chunk, index, build_partial_shape(body, &type->shape), type->dtype);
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
