/* Rules of slices. One whose position differs by lane becomes a gather or a scatter. */
#include "functions/batch/rule.h"
#include "functions/ops/inference.h"

static void expand_slice_as_gathers(Builder *builder, const Node *node, Value *outputs) {
  const Shape *shape = &node->types[0].shape;
  outputs[0] = node->inputs[0];
  for (int axis = 0; axis < shape->rank; axis++) {
    Value first = build_element(builder, node->inputs[1], axis);
    Value steps = build_iota(builder, build_scalar_like(builder, first, (double)shape->dims[axis]));
    outputs[0] = build_picked(builder, outputs[0], build_add(builder, first, steps), axis);
  }
}

static bool batch_slice(BatchStep *step) {
  if (step->in[1].kind != UNIFORM) {
    return shape_is_known(&step->node->types[0].shape) &&
           batch_expansion(step, expand_slice_as_gathers);
  }
  step->in[1].value =
      with_lane_entry(step->lanes, step->in[1].value, build_int32(step->builder, 0));
  step->in[2].value = with_lane_entry(step->lanes, step->in[2].value, lanes_size(step->lanes));
  return repeat_op(step);
}

/* The shape of the tensor that a strided slice is a part of. */
static const Shape *whole_shape(const Node *node) {
  return node->op == OP_StridedSliceGrad ? &node->types[0].shape : value_shape(node->inputs[0]);
}

/* Whether each entry is an index or a bare colon, as in x[i, :, j]. */
static bool only_indexes(const Node *node) {
  Integers strides;
  int64_t indexed = attrs_int(node->attrs, "shrink_axis_mask");
  int64_t whole = attrs_int(node->attrs, "begin_mask") & attrs_int(node->attrs, "end_mask");
  bool only = value_integers(node->inputs[3], &strides) && indexed != 0 &&
              strides.count <= whole_shape(node)->rank && indexed >> strides.count == 0 &&
              !(indexed & attrs_int(node->attrs, "begin_mask")) &&
              !attrs_int(node->attrs, "ellipsis_mask") && !attrs_int(node->attrs, "new_axis_mask");
  for (int i = 0; only && i < strides.count; i++) {
    only = strides.values[i] == 1 && (indexed | whole) >> i & 1;
  }
  return only;
}

static Value build_permuted(Builder *builder, Value x, const int64_t *order, int rank) {
  return build_binary(builder, OP_Transpose, x, build_vector(builder, DTYPE_INT32, order, rank));
}

/* The indexed axes move to the front, where GatherNd and its kin want them. */
static void expand_indexing(Builder *builder, const Node *node, Value *outputs) {
  int rank = whole_shape(node)->rank;
  int64_t indexed = attrs_int(node->attrs, "shrink_axis_mask");
  Value whole = node->inputs[0];
  if (node->op == OP_StridedSliceGrad) {
    whole = build_binary(builder, OP_Fill, whole, build_scalar(builder, node->types[0].dtype, 0));
  }
  int64_t order[MAX_RANK];
  int64_t inverse[MAX_RANK];
  Value indices[MAX_RANK];
  int count = 0;
  for (int axis = 0, other = __builtin_popcountll(indexed); axis < rank; axis++) {
    inverse[axis] = indexed >> axis & 1 ? count : other++;
    order[inverse[axis]] = axis;
    if (indexed >> axis & 1) {
      Value index = build_element(builder, node->inputs[1], axis);
      Value size = build_cast(builder, build_dim(builder, whole, axis), value_dtype(index));
      indices[count++] = build_select(builder, build_with_number(builder, OP_Less, index, 0),
                                      build_add(builder, index, size), index);
    }
  }
  Value position = build_pack(builder, (Values){indices, count});
  Value moved = build_permuted(builder, whole, order, rank);
  outputs[0] = count == 1 ? build_rows(builder, moved, indices[0])
                          : build_binary(builder, OP_GatherNd, moved, position);
  if (node->op != OP_StridedSlice) {
    Value part =
        build_binary(builder, OP_BroadcastTo, node->inputs[4], build_shape(builder, outputs[0]));
    Value one_position = build_expand_dims(builder, position, 0);
    Value updated =
        build(builder, OP_TensorScatterUpdate,
              VALUES(moved, one_position, build_expand_dims(builder, part, 0)), NO_ATTRS);
    outputs[0] = build_permuted(builder, updated, inverse, rank);
  }
}

/* Adds a colon for the lanes, and sets the masks that go with it. */
static void add_colon(BatchStep *step, Attr masks[5]) {
  static const char *const names[] = {"begin_mask", "end_mask", "ellipsis_mask", "new_axis_mask",
                                      "shrink_axis_mask"};
  const Lanes *lanes = step->lanes;
  int64_t count = shape_dim(value_shape(step->in[1].value), 0);
  /* Last of all, a colon goes without saying unless an ellipsis would take its axis. */
  bool adds = !lanes->is_last || attrs_int(step->node->attrs, "ellipsis_mask");
  for (int i = 0; i < 5; i++) {
    uint64_t mask = (uint32_t)attrs_int(step->node->attrs, names[i]);
    uint64_t own = adds && i < 2;
    mask = lanes->is_last ? mask | own << (count & 31) : mask << 1 | own;
    masks[i] = attr_int(names[i], (int32_t)mask);
  }
  for (int i = 1; adds && i <= 3; i++) {
    step->in[i].value =
        with_lane_entry(lanes, step->in[i].value, build_int32(step->builder, i == 3));
  }
}

static bool batch_strided_slice(BatchStep *step) {
  Op op = step->node->op;
  if (op == OP_StridedSliceGrad && step->in[0].kind != UNIFORM) {
    return false;
  }
  if (step->in[1].kind != UNIFORM || step->in[2].kind != UNIFORM) {
    return only_indexes(step->node) && batch_expansion(step, expand_indexing);
  }
  Attr masks[5];
  add_colon(step, masks);
  Mapped *in = step->in;
  in[0].value = op == OP_StridedSliceGrad ? batch_shape(step->lanes, in[0].value)
                                          : spread(step->lanes, in[0]);
  if (op == OP_TensorStridedSliceUpdate) {
    Value part =
        build(step->builder, OP_StridedSlice,
              VALUES(in[0].value, in[1].value, in[2].value, in[3].value), (Attrs){masks, 5});
    Value aligned = align_rank(step->lanes, in[4], row_rank(step->lanes, (Mapped){part, BATCHED}));
    in[4].value =
        build_binary(step->builder, OP_BroadcastTo, aligned, build_shape(step->builder, part));
  }
  return repeat_op_with(step, (Attrs){masks, 5});
}

const BatchRule slice_batch_rules[] = {
    {OP_Slice, batch_slice, INPUT(0) | INPUT(1)},
    {OP_StridedSlice, batch_strided_slice, ~INPUT(3)},
    {OP_StridedSliceGrad, batch_strided_slice, ~INPUT(3)},
    {OP_TensorStridedSliceUpdate, batch_strided_slice, ~INPUT(3)},
    {0},
};
