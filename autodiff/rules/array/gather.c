/* Gradients of indexed reads and writes, sparse tensors and selections.
 *
 * The gradient of a read is added to the table's gradient so far, in place, so that a look-up in a
 * loop costs what it reads and not the size of the table. */
#include "autodiff/rule.h"

static Value build_size(Builder *builder, Value x) {
  int64_t count = shape_count(value_shape(x));
  return count == UNKNOWN ? build_unary(builder, OP_Size, x) : build_int32(builder, count);
}

/* The number of each element of `x`, in the shape of `x`. */
static Value build_positions(Builder *builder, Value x) {
  return build_reshape_like(builder, build_iota(builder, build_size(builder, x)), x);
}

/* The gradient of `x`, given the position in it of each element of the output; or -1 for none. */
static Value collect(Builder *builder, Value gradient, Value positions, Value x) {
  Value flat = build(builder, OP_UnsortedSegmentSum,
                     VALUES(gradient, positions, build_size(builder, x)), NO_ATTRS);
  return build_reshape_like(builder, flat, x);
}

/* With the axes of `x` up to `axis` taken as one, where each run along `axis` begins. The result
 * has the axes before `axis`, and then `added` axes of size 1. */
static Value build_run_starts(Builder *builder, Value x, int axis, int added) {
  Value outer = build_subvector(builder, build_shape(builder, x), 0, axis);
  Value count = build_reduce(builder, OP_Prod, outer, build_int32(builder, 0), false);
  Value starts = build_multiply(builder, build_iota(builder, count), build_dim(builder, x, axis));
  starts = build_reshape(builder, starts, outer);
  for (int i = 0; i < added; i++) {
    starts = build_expand_dims(builder, starts, -1);
  }
  return starts;
}

/* Of a gather along the first axis after its batch, in which each member has a table of its own. */
static Value collect_by_member(const Step *step, int axis) {
  Builder *builder = step->builder;
  Value table = step_input(step, 0);
  Value length = build_dim(builder, table, axis);
  /* This gather refuses an index that would otherwise reach into the next member. */
  Value rows = build_rows(builder, build_iota(builder, length), step_input(step, 1));
  Value starts = build_run_starts(builder, table, axis, value_shape(rows)->rank - axis);
  Value count = build_multiply(builder, build_size(builder, starts), length);
  Value sums = build(builder, OP_UnsortedSegmentSum,
                     VALUES(step->gradient, build_add(builder, starts, rows), count), NO_ATTRS);
  return build_reshape_like(builder, sums, table);
}

static void give_to_cells(const Step *step, Value indices) {
  Builder *builder = step->builder;
  /* The added axis makes a single index a batch of one, as TensorFlow demands. */
  Value batch = build_expand_dims(builder, indices, 0);
  Value updates = build_expand_dims(builder, step->gradient, 0);
  Value table = step_take(step, 0);
  if (value_shape(indices)->rank != 1) { /* A cell may be read more often than 16 bits can count. */
    table = build_widened(builder, table);
    updates = build_widened(builder, updates);
  }
  table = build(builder, OP_TensorScatterAdd, VALUES(table, batch, updates), NO_ATTRS);
  step_give(step, 0, build_cast(builder, table, value_dtype(step->gradient)));
}

/* Of table[:, ..., :, index], with `axis` colons. */
static void give_to_plane(const Step *step, Value index, int axis) {
  Builder *builder = step->builder;
  Value bounds[MAX_RANK];
  for (int i = 0; i < axis; i++) {
    bounds[i] = build_scalar_like(builder, index, 0);
  }
  bounds[axis] = index;
  Value begin = build_pack(builder, (Values){bounds, axis + 1});
  Value end = build_shifted(builder, begin, 1);
  int64_t before = (INT64_C(1) << axis) - 1;
  step_give_to_slice(step, begin, end, build_filled_like(builder, begin, 1),
                     ATTRS(attr_int("begin_mask", before), attr_int("end_mask", before),
                           attr_int("shrink_axis_mask", before + 1)));
}

/* The axis of a GatherV2, counted from the front; or UNKNOWN. */
static int known_axis(const Node *node) {
  const Tensor *axis = value_constant(node->inputs[2]);
  int rank = value_shape(node->inputs[0])->rank;
  if (!axis || axis->count != 1) {
    return UNKNOWN;
  }
  int64_t position = tensor_get_integer(axis, 0);
  position += position < 0 ? rank : 0;
  return position >= 0 && position < MAX_RANK ? (int)position : UNKNOWN;
}

static void gather_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value table = step_input(step, 0);
  Value indices = step_input(step, 1);
  int axis = known_axis(step->node);
  int64_t batch_dims = attrs_int(step->node->attrs, "batch_dims");
  if (axis == 0 && batch_dims == 0) {
    give_to_cells(step, build_expand_dims(builder, indices, -1));
  } else if (axis != UNKNOWN && batch_dims == 0 && value_shape(indices)->rank == 0) {
    give_to_plane(step, indices, axis);
  } else if (axis > 0 && axis == batch_dims && value_shape(indices)->rank >= axis) {
    step_give(step, 0, collect_by_member(step, axis));
  } else {
    Value positions = build(builder, OP_GatherV2,
                            VALUES(build_positions(builder, table), indices, step_input(step, 2)),
                            ATTRS(attr_int("batch_dims", batch_dims)));
    step_give(step, 0, collect(builder, step->gradient, positions, table));
  }
}

static void gather_nd_gradient(const Step *step) {
  give_to_cells(step, step_input(step, 1));
}

static Value scatter_nd_gradient(const Step *step, int input) {
  (void)input;
  return build_binary(step->builder, OP_GatherNd, step->gradient, step_input(step, 0));
}

static Value tensor_scatter_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Op op = step->node->op;
  Value indices = step_input(step, 1);
  if (input == 2) {
    Value cells = build_binary(builder, OP_GatherNd, step->gradient, indices);
    return op == OP_TensorScatterSub ? build_unary(builder, OP_Neg, cells) : cells;
  }
  if (op != OP_TensorScatterUpdate) {
    return step->gradient;
  }
  Value zeros = build_filled_like(builder, step_input(step, 2), 0);
  return build(builder, op, VALUES(step->gradient, indices, zeros), NO_ATTRS);
}

/* All that tie for a cell share its gradient. */
static Value scatter_extremum_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value indices = step_input(step, 1);
  Value result = step_output(step, 0);
  Value kept = build_matches(builder, step_input(step, 0), result);
  Value taken = build_matches(builder, step_input(step, 2),
                              build_binary(builder, OP_GatherNd, result, indices));
  Value ties =
      build(builder, OP_TensorScatterAdd,
            VALUES(build_widened(builder, kept), indices, build_widened(builder, taken)), NO_ATTRS);
  Value share = build_divide(builder, build_widened(builder, step->gradient), ties);
  share = build_cast(builder, share, value_dtype(result));
  return input == 0
             ? build_multiply(builder, share, kept)
             : build_multiply(builder, build_binary(builder, OP_GatherNd, share, indices), taken);
}

static void partition_gradient(const Step *step) {
  Builder *builder = step->builder;
  int count = step->node->output_count;
  Value partitions = step_input(step, 1);
  Value *inputs = builder_new_values(builder, 2 * count);
  Node *rows = build_node(builder, OP_DynamicPartition,
                          VALUES(build_positions(builder, partitions), partitions),
                          ATTRS(attr_int("num_partitions", count)));
  for (int i = 0; rows && i < count; i++) {
    inputs[i] = node_output(rows, i);
    inputs[count + i] = step_gradient_or_zeros(step, i);
  }
  Value merged = build(builder, OP_DynamicStitch, (Values){inputs, rows ? 2 * count : 0}, NO_ATTRS);
  step_give(step, 0, build_reshape_like(builder, merged, step_input(step, 0)));
}

static Value stitch_gradient(const Step *step, int input) {
  Value indices = step_input(step, input - step->node->input_count / 2);
  return build_rows(step->builder, step->gradient, indices);
}

static Value top_k_gradient(const Step *step) {
  Builder *builder = step->builder;
  Value x = step_input(step, 0);
  Value row_starts = build_run_starts(builder, x, -1, 1);
  Value columns = build_cast(builder, step_output(step, 1), DTYPE_INT32);
  return collect(builder, step->gradient, build_add(builder, row_starts, columns), x);
}

static Value sparse_to_dense_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  Value rank = build_rank(builder, step->gradient);
  Value shape = build_pack(builder, VALUES(build_int32(builder, -1), rank));
  Value indices = build_reshape(builder, step_input(step, 0), shape);
  Value cells = build_binary(builder, OP_GatherNd, step->gradient, indices);
  return input == 2 ? build_sum_like(builder, cells, step_input(step, 2))
                    : build_leftover(builder, step->gradient, cells);
}

static void fill_empty_rows_gradient(const Step *step) {
  Value gradient = step_gradient(step, 1);
  Value given = build_rows(step->builder, gradient, step_output(step, 3));
  step_give(step, 1, given);
  step_give(step, 3, build_leftover(step->builder, gradient, given));
}

static Value ragged_to_tensor_gradient(const Step *step, int input) {
  Builder *builder = step->builder;
  const Node *node = step->node;
  Value *inputs = builder_new_values(builder, node->input_count);
  if (!inputs) {
    return NO_VALUE;
  }
  memcpy(inputs, node->inputs, sizeof *inputs * node->input_count);
  inputs[input] = build_positions(builder, node->inputs[input]);
  inputs[3 - input] = build_binary(builder, OP_Fill, build_shape(builder, node->inputs[3 - input]),
                                   build_int32(builder, -1));
  Value positions = build(builder, node->op, (Values){inputs, node->input_count},
                          ATTRS(*attrs_find(node->attrs, "row_partition_types")));
  return collect(builder, step->gradient, positions, node->inputs[input]);
}

static const Rule rules[] = {
    {OP_GatherV2, .whole = gather_gradient},
    {OP_GatherNd, .whole = gather_nd_gradient},
    {OP_ScatterNd, .each = scatter_nd_gradient},
    {OP_TensorScatterUpdate, .each = tensor_scatter_gradient},
    {OP_TensorScatterAdd, .each = tensor_scatter_gradient},
    {OP_TensorScatterSub, .each = tensor_scatter_gradient},
    {OP_TensorScatterMin, .each = scatter_extremum_gradient},
    {OP_TensorScatterMax, .each = scatter_extremum_gradient},
    {OP_DynamicPartition, .whole = partition_gradient},
    {OP_DynamicStitch, .each = stitch_gradient},
    {OP_TopKV2, top_k_gradient},
    {OP_SparseToDense, .each = sparse_to_dense_gradient},
    {OP_SparseFillEmptyRows, .whole = fill_empty_rows_gradient},
    {OP_RaggedTensorToTensor, .each = ragged_to_tensor_gradient},
};

const Rules gather_rules = {rules, COUNT_OF(rules)};
