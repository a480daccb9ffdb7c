/* Rules of the ops that already work on stacks of vectors, matrices or images. */
#include "functions/batch/rule.h"

/* The op takes any number of leading axes. */
static bool batch_leading(BatchStep *step) {
  put_lanes_first(step);
  spread_inputs(step, step->rule->data);
  return repeat_op(step);
}

/* A solver takes one matrix at a time, so vector lanes would gain nothing from it. */
static bool batch_solver(BatchStep *step) {
  if (step->lanes->block_size) {
    return false;
  }
  return step->node->op == OP_MatrixTriangularSolve ? batch_broadcasting(step)
                                                    : batch_leading(step);
}

/* An output that is not asked for has no leading axes. */
static bool batch_factorization(BatchStep *step) {
  if (!batch_solver(step)) {
    return false;
  }
  Attrs attrs = step->node->attrs;
  bool has_vectors = attrs_bool(attrs, "compute_uv") || attrs_bool(attrs, "compute_v");
  for (int i = 1; !has_vectors && i < step->node->output_count; i++) {
    step->out[i].value = spread(step->lanes, (Mapped){step->out[i].value, UNIFORM});
  }
  return true;
}

static bool batch_leading_broadcast(BatchStep *step) {
  put_lanes_first(step);
  return batch_broadcasting(step);
}

/* Makes one axis of the first two. */
static Value build_merged(Builder *builder, Value x) {
  Value outer = build_multiply(builder, build_dim(builder, x, 0), build_dim(builder, x, 1));
  Value rest = build_subvector(builder, build_shape(builder, x), 2, INT32_MAX);
  return build_reshape(builder, x,
                       build_concat(builder, VALUES(build_pack(builder, VALUES(outer)), rest), 0));
}

/* Splits the first axis into the lanes and `count` for each. */
static Value build_split(const Lanes *lanes, Value x, Value count) {
  Builder *builder = lanes->builder;
  Value rest = row_shape(lanes, build_shape(builder, x));
  return build_reshape(builder, x, batch_shape(lanes, with_lane_entry(lanes, rest, count)));
}

/* The op has one axis of independent examples, which the lanes lengthen. */
static bool batch_examples(BatchStep *step) {
  Builder *builder = step->builder;
  put_lanes_first(step);
  spread_inputs(step, step->rule->data);
  Value count = NO_VALUE;
  for (int i = 0; i < step->node->input_count; i++) {
    if (step->rule->data & INPUT(i)) {
      count = build_dim(builder, step->in[i].value, 1);
      step->in[i].value = build_merged(builder, step->in[i].value);
    }
  }
  repeat_op(step);
  for (int i = 0; i < step->node->output_count; i++) {
    step->out[i].value = build_split(step->lanes, step->out[i].value, count);
  }
  return true;
}

/* The same, for a gradient that is told the shape of its examples in input 0. */
static bool batch_sized_examples(BatchStep *step) {
  Builder *builder = step->builder;
  Value sizes = step->in[0].value;
  if (shape_dim(value_shape(sizes), 0) == 2) {
    return false; /* It may give the height and the width alone. */
  }
  put_lanes_first(step);
  Value count = build_cast(builder, build_element(builder, sizes, 0), DTYPE_INT32);
  step->in[0].value = with_lane_entry(step->lanes, row_shape(step->lanes, sizes),
                                      build_multiply(builder, count, lanes_size(step->lanes)));
  return batch_examples(step);
}

/* Turns a batch of tensors of rank 4 into one, in which the lanes lengthen `axis`. */
static Value build_folded(Builder *builder, Value batch, int axis) {
  int64_t order[5];
  Value sizes[4];
  for (int i = 0; i < 5; i++) {
    order[i] = i < axis ? i + 1 : i == axis ? 0 : i;
  }
  for (int i = 0; i < 4; i++) {
    sizes[i] = build_dim(builder, batch, i + 1);
  }
  sizes[axis] = build_multiply(builder, sizes[axis], build_dim(builder, batch, 0));
  Value moved =
      build_binary(builder, OP_Transpose, batch, build_vector(builder, DTYPE_INT32, order, 5));
  return build_reshape(builder, moved, build_pack(builder, (Values){sizes, 4}));
}

/* The reverse, where each lane has `count` places along `axis`. */
static Value build_unfolded(const Lanes *lanes, Value x, int axis, Value count) {
  Builder *builder = lanes->builder;
  Value shape = build_shape(builder, x);
  Value parts[] = {build_subvector(builder, shape, 0, axis),
                   build_pack(builder, VALUES(lanes_size(lanes), count)),
                   build_subvector(builder, shape, axis + 1, INT32_MAX)};
  Value split = build_reshape(builder, x, build_concat(builder, (Values){parts, 3}, 0));
  return build_axis_first(builder, split, axis);
}

/* A depthwise convolution keeps its channels apart, so lanes with filters of their own become more
 * channels. Its gradients have the same operands, but for the one whose sizes they are told. */
static bool batch_depthwise(BatchStep *step) {
  enum { IMAGES, FILTER, FILTER_CHANNELS = 2 };
  Builder *builder = step->builder;
  Mapped *in = step->in;
  int sized = step->rule->argument;
  if (sized != FILTER && in[FILTER].kind == UNIFORM) {
    static const BatchRule shared[] = {{.data = INPUT(IMAGES)}, {.data = INPUT(2)}};
    step->rule = &shared[sized == IMAGES];
    return sized == IMAGES ? batch_sized_examples(step) : batch_examples(step);
  }
  if (sized >= 0 && shape_dim(value_shape(in[sized].value), 0) != 4) {
    return false;
  }
  put_lanes_first(step);
  spread_inputs(step, step->rule->data);
  int channels =
      bytes_equal_string(attrs_find(step->node->attrs, "data_format")->string, "NCHW") ? 1 : 3;
  int axis = sized == FILTER ? FILTER_CHANNELS : channels;
  Value count = sized >= 0 ? build_element(builder, in[sized].value, axis)
                           : build_multiply(builder, build_dim(builder, in[FILTER].value, 3),
                                            build_dim(builder, in[FILTER].value, 4));
  for (int i = 0; i < step->node->input_count; i++) {
    Value factors[4];
    for (int k = 0; i == sized && k < 4; k++) {
      factors[k] = k == axis ? lanes_size(step->lanes) : build_int32(builder, 1);
    }
    in[i].value =
        i == sized ? build_multiply(builder, in[i].value, build_pack(builder, (Values){factors, 4}))
                   : build_folded(builder, in[i].value, i == FILTER ? FILTER_CHANNELS : channels);
  }
  repeat_op(step);
  return give_batch(step, build_unfolded(step->lanes, step->out[0].value, axis, count));
}

static bool batch_reverse_sequence(BatchStep *step) {
  return attrs_int(step->node->attrs, "batch_dim") == 0 && batch_examples(step);
}

static Value build_transposed(Builder *builder, Value matrix, bool is_wanted) {
  return is_wanted ? build_axis_first(builder, matrix, 1) : matrix;
}

/* A sum of columns times rows, in which each step is element-wise across the lanes. */
static void expand_thin_product(Builder *builder, const Node *node, Value *outputs) {
  Value a = build_transposed(builder, node->inputs[0], !attrs_bool(node->attrs, "transpose_a"));
  Value b = build_transposed(builder, node->inputs[1], attrs_bool(node->attrs, "transpose_b"));
  for (int k = 0; k < shape_dim(value_shape(a), 0); k++) {
    Value column = build_expand_dims(builder, build_element(builder, a, k), 1);
    Value term = build_multiply(builder, column, build_element(builder, b, k));
    outputs[0] = k == 0 ? term : build_add(builder, outputs[0], term);
  }
}

static bool is_thin(const BatchStep *step) {
  enum { MOST_TERMS = 8, MOST_OUTPUTS = 64 };
  const Node *node = step->node;
  int64_t terms = shape_dim(value_shape(node->inputs[0]), !attrs_bool(node->attrs, "transpose_a"));
  return (terms == 1 && step->in[0].kind == step->in[1].kind) ||
         (step->lanes->is_last && terms > 0 && terms <= MOST_TERMS &&
          shape_count(&node->types[0].shape) <= MOST_OUTPUTS);
}

static Value build_each_transposed(Builder *builder, Value batch, bool is_wanted) {
  return is_wanted ? build_binary(builder, OP_Transpose, batch, INT32_VECTOR(builder, 0, 2, 1))
                   : batch;
}

/* With one uniform factor, the rows or the columns of all lanes make one large product. */
static bool batch_matmul(BatchStep *step) {
  if (is_thin(step)) {
    return batch_expansion(step, expand_thin_product);
  }
  Builder *builder = step->builder;
  put_lanes_first(step);
  Value factors[] = {step->in[0].value, step->in[1].value};
  bool flips[] = {attrs_bool(step->node->attrs, "transpose_a"),
                  attrs_bool(step->node->attrs, "transpose_b")};
  if (step->in[0].kind != step->in[1].kind) {
    int own = step->in[0].kind == UNIFORM;
    Value rows = build_each_transposed(builder, factors[own], flips[own] != own);
    Value all = build_matmul(builder, build_merged(builder, rows), factors[!own], false,
                             flips[!own] != own);
    Value each = build_split(step->lanes, all, build_dim(builder, rows, 1));
    return give_batch(step, build_each_transposed(builder, each, own));
  }
  for (int i = 0; i < 2; i++) {
    if (flips[i] && dtype_is_complex(value_dtype(factors[i]))) {
      factors[i] = build_unary(builder, OP_Conj, factors[i]);
    }
  }
  return give_batch(step, build(builder, OP_BatchMatMulV2, (Values){factors, 2},
                                ATTRS(attr_bool("adj_x", flips[0]), attr_bool("adj_y", flips[1]))));
}

#define TWO_INPUTS (INPUT(0) | INPUT(1))
#define THREE_INPUTS (TWO_INPUTS | INPUT(2))

const BatchRule stacked_batch_rules[] = {
    {OP_MatMul, batch_matmul, TWO_INPUTS},
    {OP_BatchMatMulV2, batch_leading_broadcast, TWO_INPUTS},
    {OP_MatrixTriangularSolve, batch_solver, TWO_INPUTS, INPUT(0)},
    {OP_MatrixSolve, batch_solver, TWO_INPUTS, INPUT(0)},
    {OP_MatrixSolveLs, batch_solver, TWO_INPUTS, INPUT(0)},
    {OP_TridiagonalSolve, batch_solver, TWO_INPUTS, INPUT(0)},
    {OP_Lu, batch_solver, INPUT(0), INPUT(0)},
    {OP_Cholesky, batch_solver, INPUT(0), INPUT(0)},
    {OP_MatrixInverse, batch_solver, INPUT(0), INPUT(0)},
    {OP_MatrixDeterminant, batch_solver, INPUT(0)},
    {OP_LogMatrixDeterminant, batch_solver, INPUT(0)},
    {OP_Qr, batch_solver, INPUT(0), INPUT(0)},
    {OP_Svd, batch_factorization, INPUT(0), INPUT(0)},
    {OP_SelfAdjointEigV2, batch_factorization, INPUT(0), INPUT(0)},
    {OP_MatrixBandPart, batch_leading, INPUT(0)},
    {OP_MatrixDiagV3, batch_leading, INPUT(0)},
    {OP_MatrixDiagPartV3, batch_leading, INPUT(0)},
    {OP_MatrixSetDiagV3, batch_leading, TWO_INPUTS},
    {OP_Softmax, batch_leading, INPUT(0)},
    {OP_LogSoftmax, batch_leading, INPUT(0)},
    {OP_TopKV2, batch_leading, INPUT(0)},
    {OP_Bitcast, batch_leading, INPUT(0)},
    {OP_FFT, batch_leading, INPUT(0)},
    {OP_IFFT, batch_leading, INPUT(0)},
    {OP_RFFT, batch_leading, INPUT(0)},
    {OP_IRFFT, batch_leading, INPUT(0)},
    {OP_FFT2D, batch_leading, INPUT(0)},
    {OP_IFFT2D, batch_leading, INPUT(0)},
    {OP_RFFT2D, batch_leading, INPUT(0)},
    {OP_IRFFT2D, batch_leading, INPUT(0)},
    {OP_FFT3D, batch_leading, INPUT(0)},
    {OP_IFFT3D, batch_leading, INPUT(0)},
    {OP_RFFT3D, batch_leading, INPUT(0)},
    {OP_IRFFT3D, batch_leading, INPUT(0)},
    {OP_Conv2D, batch_examples, INPUT(0)},
    {OP_Conv3D, batch_examples, INPUT(0)},
    {OP_DepthwiseConv2dNative, batch_depthwise, TWO_INPUTS, .argument = -1},
    {OP_Conv2DBackpropInput, batch_sized_examples, INPUT(2)},
    {OP_Conv3DBackpropInputV2, batch_sized_examples, INPUT(2)},
    {OP_DepthwiseConv2dNativeBackpropInput, batch_depthwise, INPUT(1) | INPUT(2), .argument = 0},
    {OP_DepthwiseConv2dNativeBackpropFilter, batch_depthwise, INPUT(0) | INPUT(2), .argument = 1},
    {OP_MaxPool, batch_examples, INPUT(0)},
    {OP_MaxPoolV2, batch_examples, INPUT(0)},
    {OP_MaxPool3D, batch_examples, INPUT(0)},
    {OP_MaxPoolGrad, batch_examples, THREE_INPUTS},
    {OP_MaxPoolGradV2, batch_examples, THREE_INPUTS},
    {OP_MaxPool3DGrad, batch_examples, THREE_INPUTS},
    {OP_MaxPoolGradGrad, batch_examples, THREE_INPUTS},
    {OP_MaxPoolGradGradV2, batch_examples, THREE_INPUTS},
    {OP_MaxPool3DGradGrad, batch_examples, THREE_INPUTS},
    {OP_AvgPool, batch_examples, INPUT(0)},
    {OP_AvgPool3D, batch_examples, INPUT(0)},
    {OP_AvgPoolGrad, batch_sized_examples, INPUT(1)},
    {OP_AvgPool3DGrad, batch_sized_examples, INPUT(1)},
    {OP_ResizeBilinear, batch_examples, INPUT(0)},
    {OP_ResizeBilinearGrad, batch_examples, TWO_INPUTS},
    {OP_ResizeBicubic, batch_examples, INPUT(0)},
    {OP_ResizeBicubicGrad, batch_examples, TWO_INPUTS},
    {OP_ResizeNearestNeighbor, batch_examples, INPUT(0)},
    {OP_ResizeNearestNeighborGrad, batch_examples, INPUT(0)},
    {OP_ResizeArea, batch_examples, INPUT(0)},
    {OP_ScaleAndTranslate, batch_examples, INPUT(0)},
    {OP_ScaleAndTranslateGrad, batch_examples, TWO_INPUTS},
    {OP_SpaceToDepth, batch_examples, INPUT(0)},
    {OP_DepthToSpace, batch_examples, INPUT(0)},
    {OP_InTopKV2, batch_examples, TWO_INPUTS},
    {OP_LowerBound, batch_examples, TWO_INPUTS},
    {OP_UpperBound, batch_examples, TWO_INPUTS},
    {OP_Multinomial, batch_examples, INPUT(0)},
    {OP_ReverseSequence, batch_reverse_sequence, TWO_INPUTS, INPUT(1)},
    {0},
};
