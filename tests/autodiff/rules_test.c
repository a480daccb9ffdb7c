/* Every rule agrees with finite differences, to the second order, with shapes known and unknown.
 * Every op that could have a rule has one, or a reason not to. */
#include <stdlib.h>

#include "autodiff/rule.h"
#include "compat/datasets.h"
#include "tests/support/batches.h"
#include "tests/support/gradients.h"

/* An input is a tensor's text, or "2,3" for float64 of that shape at random, or "c2,3" for
 * complex128. A list is "L" and such a shape, whose rows become its elements. A text after "=" is
 * a constant, which has no gradient, and one after "~" reaches the op as float32. */
typedef struct {
  Op op;
  const char *const *inputs;
  Attrs attrs;
  int order;
} Sample;

static bool sampled[OP_COUNT];

static Tensor *make_input(const char *text, Dice *dice) {
  if (strchr(text, ' ')) {
    return tensor_from_text(text + (*text == '=' || *text == '~'));
  }
  DType dtype = *text == 'c' ? DTYPE_COMPLEX128 : DTYPE_FLOAT64;
  Shape shape = SHAPE_SCALAR;
  for (char *next = (char *)text + (*text == 'c' || *text == 'L'); *next; next += *next == ',') {
    assert_ok(shape_append(&shape, strtol(next, &next, 10)));
  }
  Tensor *tensor;
  assert_ok(tensor_create(dtype, &shape, &tensor));
  for (size_t i = 0; i < tensor_byte_size(tensor) / sizeof(double); i++) {
    ((double *)tensor->data)[i] = dice_between(dice, 0.2, 0.9);
  }
  return tensor;
}

static Value build_input(Builder *builder, const char *text, Tensor *tensor, bool hides_shapes) {
  Type type = hides_shapes ? type_unknown_shape(tensor->dtype) : type_of_tensor(tensor);
  Value value = builder_parameter(builder, &type);
  if (*text == 'L') {
    return build_binary(builder, OP_TensorListFromTensor, value, build_int32(builder, -1));
  }
  if (*text == '~') {
    return build_cast(builder, value, DTYPE_FLOAT32);
  }
  bool is_constant = *text == '=' || (!hides_shapes && dtype_is_integer(type.dtype));
  return is_constant ? build_constant(builder, tensor) : value;
}

static Value as_tensor(Builder *builder, Value output) {
  if (value_dtype(output) != DTYPE_VARIANT) {
    return output;
  }
  return build(builder, OP_TensorListConcat, VALUES(output),
               ATTRS(attr_type("element_dtype", DTYPE_FLOAT64)));
}

/* A complex decomposition may give its vectors in any phase, so only their moduli are compared. */
static Value without_phase(Builder *builder, Op op, Value output) {
  bool has_phase = op == OP_Svd || op == OP_SelfAdjointEigV2;
  return has_phase ? build_multiply(builder, output, build_conjugate(builder, output)) : output;
}

/* With each floating input batched alone, and with all of them. */
static void check_batches(Function *function, Tensor *const *inputs, const char *label) {
  unsigned all = 0;
  for (int i = 0; i < function->parameter_count; i++) {
    if (dtype_is_floating(inputs[i]->dtype) || dtype_is_complex(inputs[i]->dtype)) {
      assert_batches(function, inputs, 1U << i, label);
      all |= 1U << i;
    }
  }
  if (all & (all - 1)) {
    assert_batches(function, inputs, all, label);
  }
}

static void check_sample(const Sample *sample, bool hides_shapes) {
  Library *library;
  Builder builder;
  Tensor *tensors[MOST_CHECKED_VALUES];
  Value values[MOST_CHECKED_VALUES];
  Dice dice = {sample->op};
  assert_ok(library_create(&library));
  builder_begin(&builder, library, "sample");
  int count = 0;
  for (; sample->inputs[count]; count++) {
    tensors[count] = make_input(sample->inputs[count], &dice);
    assert_ok(arena_adopt_tensor(&library->arena, tensors[count]));
    values[count] = build_input(&builder, sample->inputs[count], tensors[count], hides_shapes);
  }
  Node *node = build_node(&builder, sample->op, (Values){values, count}, sample->attrs);
  assert_ok(builder_take_status(&builder));
  GradientCheck check = {.order = sample->order, .label = op_name(sample->op)};
  for (int i = 0; i < count; i++) {
    check.coarse |= *sample->inputs[i] == '~';
  }
  for (int i = 0; i < node->output_count; i++) {
    values[i] = without_phase(&builder, sample->op, as_tensor(&builder, node_output(node, i)));
    check.coarse |= node->types[i].dtype == DTYPE_FLOAT32;
  }
  Function *function;
  assert_ok(builder_finish(&builder, (Values){values, node->output_count}, &function));
  assert_gradients(function, tensors, check);
  if (sample->op != OP_Range) { /* Its length would differ by row. */
    check_batches(function, tensors, check.label);
  }
  library_free(library);
}

static void check_to_order(int order, Op op, const char *const *inputs, Attrs attrs) {
  Sample sample = {op, inputs, attrs, order};
  check_sample(&sample, false);
  check_sample(&sample, true);
  sampled[op] = true;
}

static void check(Op op, const char *const *inputs, Attrs attrs) {
  check_to_order(2, op, inputs, attrs);
}

static void check_each(const Op *ops, const char *const *inputs, Attrs attrs) {
  for (; *ops != OP_COUNT; ops++) {
    check(*ops, inputs, attrs);
  }
}

#define OPS(...) ((const Op[]){__VA_ARGS__, OP_COUNT})

static const char signed_values[] = "float64 [-1.5,-0.3,0.4,2.5,7]";

TEST(unary_ops) {
  check_each(OPS(OP_Sqrt, OP_Rsqrt, OP_Log, OP_Log1p, OP_Asin, OP_Acos, OP_Atanh, OP_Lgamma,
                 OP_Digamma, OP_Tan, OP_Exp, OP_Expm1, OP_Sinh, OP_Cosh),
             TEXTS("2,3"), NO_ATTRS);
  check_each(OPS(OP_Abs, OP_Neg, OP_Square, OP_Reciprocal, OP_Sin, OP_Cos, OP_Atan, OP_Tanh,
                 OP_Asinh, OP_Sigmoid, OP_Erf, OP_Erfc, OP_Relu, OP_Relu6, OP_LeakyRelu, OP_Elu,
                 OP_Selu, OP_Softplus, OP_Softsign, OP_Identity, OP_Snapshot, OP_GuaranteeConst),
             TEXTS(signed_values), NO_ATTRS);
  check(OP_Acosh, TEXTS("float64 [1.5,3]"), NO_ATTRS);
  check(OP_Cast, TEXTS("3"), ATTRS(attr_type("DstT", DTYPE_FLOAT32)));
  check(OP_IdentityN, TEXTS("3", "int32 1", "2"), NO_ATTRS);
  check(OP_CheckNumerics, TEXTS("3"), ATTRS(attr_string("message", "")));
  check_each(OPS(OP_EnsureShape, OP_PlaceholderWithDefault), TEXTS("3"),
             ATTRS(attr_shape("shape", &SHAPE(3))));
  check_each(OPS(OP_TanhGrad, OP_SigmoidGrad, OP_SqrtGrad, OP_RsqrtGrad, OP_ReciprocalGrad),
             TEXTS("4", "4"), NO_ATTRS);
  check_each(
      OPS(OP_ReluGrad, OP_Relu6Grad, OP_EluGrad, OP_SeluGrad, OP_SoftplusGrad, OP_SoftsignGrad),
      TEXTS("5", signed_values), NO_ATTRS);
}

TEST(binary_ops) {
  const Op *ops = OPS(OP_AddV2, OP_Sub, OP_Mul, OP_MulNoNan, OP_Div, OP_RealDiv, OP_DivNoNan,
                      OP_Mod, OP_FloorMod, OP_Pow, OP_Maximum, OP_Minimum, OP_SquaredDifference,
                      OP_Atan2, OP_Xdivy, OP_Xlogy, OP_Xlog1py);
  check_each(ops, TEXTS("2,1,3", "4,1"), NO_ATTRS);
  check(OP_Mul, TEXTS("", "2,3"), NO_ATTRS);
  check(OP_Mul, TEXTS("1,3", "1,1,1"), NO_ATTRS);
  check(OP_Mul, TEXTS("0,3", "3"), NO_ATTRS);
  check(OP_AddN, TEXTS("3", "3", "3"), NO_ATTRS);
  check(OP_SelectV2, TEXTS("bool [[1],[0]]", "3", ""), NO_ATTRS);
  check(OP_ClipByValue, TEXTS(signed_values, "float64 -1", "float64 2"), NO_ATTRS);
}

TEST(complex_ops) {
  check_each(OPS(OP_Real, OP_Imag, OP_ComplexAbs, OP_Angle), TEXTS("c3"),
             ATTRS(attr_type("Tout", DTYPE_FLOAT64)));
  check_each(OPS(OP_Conj, OP_Square, OP_Exp, OP_Neg, OP_FFT, OP_IFFT), TEXTS("c2,3"), NO_ATTRS);
  check_each(OPS(OP_Sign, OP_Tanh, OP_Sigmoid, OP_Sqrt, OP_Rsqrt, OP_Reciprocal, OP_Log, OP_Log1p,
                 OP_Expm1, OP_Sin, OP_Cos, OP_Tan, OP_Sinh, OP_Cosh, OP_Asin, OP_Acos, OP_Atan,
                 OP_Asinh, OP_Acosh, OP_Atanh, OP_MatrixInverse, OP_MatrixDeterminant,
                 OP_LogMatrixDeterminant),
             TEXTS("c2,2"), NO_ATTRS);
  check_each(OPS(OP_Pow, OP_SquaredDifference, OP_Xdivy, OP_DivNoNan, OP_MulNoNan, OP_TanhGrad,
                 OP_SigmoidGrad, OP_SqrtGrad, OP_RsqrtGrad, OP_ReciprocalGrad, OP_MatrixSolve),
             TEXTS("c2,2", "c2,2"), NO_ATTRS);
  check_each(OPS(OP_Mean, OP_Prod, OP_Cumprod), TEXTS("c2,3", "int32 1"), NO_ATTRS);
  check_each(OPS(OP_FFT2D, OP_IFFT2D, OP_FFT3D, OP_IFFT3D), TEXTS("c2,3,2"), NO_ATTRS);
  check_each(OPS(OP_Mul, OP_RealDiv, OP_MatMul), TEXTS("c2,2", "c2,2"), NO_ATTRS);
  check(OP_Complex, TEXTS("2,3", "3"), ATTRS(attr_type("Tout", DTYPE_COMPLEX128)));
  check(OP_RFFT, TEXTS("2,6", "int32 [4]"), ATTRS(attr_type("Tcomplex", DTYPE_COMPLEX128)));
  check(OP_RFFT, TEXTS("5", "int32 [5]"), ATTRS(attr_type("Tcomplex", DTYPE_COMPLEX128)));
  check(OP_RFFT2D, TEXTS("2,3,4", "int32 [2,4]"), ATTRS(attr_type("Tcomplex", DTYPE_COMPLEX128)));
  check(OP_RFFT3D, TEXTS("2,3,4", "int32 [2,3,3]"), ATTRS(attr_type("Tcomplex", DTYPE_COMPLEX128)));
  check(OP_IRFFT2D, TEXTS("c2,3,3", "int32 [3,4]"), ATTRS(attr_type("Treal", DTYPE_FLOAT64)));
  check(OP_IRFFT3D, TEXTS("c2,3,2", "int32 [2,2,3]"), ATTRS(attr_type("Treal", DTYPE_FLOAT64)));
  check(OP_IRFFT, TEXTS("c2,4", "int32 [4]"), ATTRS(attr_type("Treal", DTYPE_FLOAT64)));
  check(OP_IRFFT, TEXTS("c3", "int32 [5]"), ATTRS(attr_type("Treal", DTYPE_FLOAT64)));
}

TEST(shape_ops) {
  check(OP_Reshape, TEXTS("2,3", "int32 [3,-1]"), NO_ATTRS);
  check(OP_Squeeze, TEXTS("2,1,3"), NO_ATTRS);
  check(OP_ExpandDims, TEXTS("2,3", "int32 -2"), NO_ATTRS);
  check(OP_BroadcastTo, TEXTS("3,1", "int32 [2,3,2]"), NO_ATTRS);
  check(OP_Fill, TEXTS("int32 [2,2]", ""), NO_ATTRS);
  check(OP_Range, TEXTS("float64 0.1", "float64 2", "float64 0.5"), NO_ATTRS);
  check(OP_LinSpace, TEXTS("", "", "int32 4"), NO_ATTRS);
  check(OP_OneHot, TEXTS("int32 [0,2]", "int32 3", "", ""), NO_ATTRS);
}

TEST(slice_ops) {
  const char *begin = "int64 [1,-1]";
  const char *end = "int64 [2,0]";
  const char *strides = "int64 [1,-2]";
  Attrs masks = ATTRS(attr_int("shrink_axis_mask", 1));
  check(OP_Slice, TEXTS("3,4", "int64 [1,1]", "int64 [-1,2]"), NO_ATTRS);
  check(OP_StridedSlice, TEXTS("3,4", begin, end, strides), masks);
  check(OP_StridedSliceGrad, TEXTS("int64 [3,4]", begin, end, strides, "2"), masks);
  check(OP_TensorStridedSliceUpdate, TEXTS("3,4", begin, end, strides, "2"), masks);
  check(OP_ConcatV2, TEXTS("2,1", "2,0", "2,3", "int32 -1"), NO_ATTRS);
  check(OP_Split, TEXTS("int32 1", "2,4"), ATTRS(attr_int("num_split", 2)));
  check(OP_SplitV, TEXTS("4,2", "int64 [1,-1]", "int32 0"), ATTRS(attr_int("num_split", 2)));
  check(OP_Pack, TEXTS("3", "3"), ATTRS(attr_int("axis", -1)));
  check(OP_Unpack, TEXTS("3,2"), ATTRS(attr_int("num", 2), attr_int("axis", 1)));
  check(OP_Pad, TEXTS("2,3", "int32 [[1,0],[2,1]]"), NO_ATTRS);
  check(OP_PadV2, TEXTS("2,3", "int64 [[1,0],[2,1]]", ""), NO_ATTRS);
  check_each(OPS(OP_MirrorPad, OP_MirrorPadGrad), TEXTS("4,6", "int32 [[1,0],[2,1]]"),
             ATTRS(attr_string("mode", "REFLECT")));
}

TEST(layout_ops) {
  check(OP_Transpose, TEXTS("2,3,4", "int32 [1,2,0]"), NO_ATTRS);
  check(OP_Tile, TEXTS("2,3", "int64 [2,3]"), NO_ATTRS);
  check(OP_ReverseV2, TEXTS("2,3", "int32 [1]"), NO_ATTRS);
  check(OP_ReverseSequence, TEXTS("2,3", "int64 [2,3]"), ATTRS(attr_int("seq_dim", 1)));
  check(OP_Roll, TEXTS("2,5", "int32 [2]", "int32 [1]"), NO_ATTRS);
  check_each(OPS(OP_SpaceToBatchND, OP_BatchToSpaceND),
             TEXTS("2,3,1", "int32 [2]", "int32 [[1,0]]"), NO_ATTRS);
  check_each(OPS(OP_SpaceToDepth, OP_DepthToSpace), TEXTS("1,2,4,4"),
             ATTRS(attr_int("block_size", 2)));
  check(OP_MatrixBandPart, TEXTS("3,4", "int64 1", "int64 0"), NO_ATTRS);
  check(OP_MatrixDiagV3, TEXTS("2,3", "int32 [0,1]", "int32 -1", "int32 -1", ""), NO_ATTRS);
  check(OP_MatrixDiagPartV3, TEXTS("3,3", "int32 [-1,1]", ""), NO_ATTRS);
  check(OP_MatrixSetDiagV3, TEXTS("3,4", "3", "int32 1"), NO_ATTRS);
}

TEST(indexed_ops) {
  check(OP_GatherV2, TEXTS("3,2", "int64 [[2,0],[2,2]]", "int32 0"), NO_ATTRS);
  check(OP_GatherV2, TEXTS("3,4,2", "int32 2", "int32 -2"), NO_ATTRS);
  check(OP_GatherV2, TEXTS("3", "int32 2", "int32 0"), NO_ATTRS);
  check(OP_GatherV2, TEXTS("2,3,2", "int32 [[1,1],[0,2]]", "int32 1"),
        ATTRS(attr_int("batch_dims", 1)));
  check(OP_GatherV2, TEXTS("2,2,3", "int64 [[1,2],[0,2]]", "int32 -1"),
        ATTRS(attr_int("batch_dims", 2)));
  check(OP_GatherV2, TEXTS("2,2,3", "int32 [[1],[0]]", "int32 2"),
        ATTRS(attr_int("batch_dims", 1)));
  check(OP_GatherNd, TEXTS("3,2", "int32 [2,1]"), NO_ATTRS);
  check(OP_ScatterNd, TEXTS("int32 [[1],[1]]", "2,2", "int32 [3,2]"), NO_ATTRS);
  check_each(OPS(OP_TensorScatterUpdate, OP_TensorScatterAdd, OP_TensorScatterSub,
                 OP_TensorScatterMin, OP_TensorScatterMax),
             TEXTS("3,4", "int32 [[2],[0]]", "2,4"), NO_ATTRS);
  check(OP_DynamicPartition, TEXTS("3,2", "int32 [2,0,2]"), ATTRS(attr_int("num_partitions", 3)));
  check(OP_DynamicStitch, TEXTS("int32 [2,0]", "int32 1", "2,3", "3"), NO_ATTRS);
  check(OP_TopKV2, TEXTS("2,4", "int32 2"), NO_ATTRS);
  check(OP_SparseToDense, TEXTS("int32 [[0,1],[1,2]]", "int32 [2,3]", "2", ""), NO_ATTRS);
  check(OP_SparseToDense, TEXTS("int32 [0,2]", "int32 [4]", "", ""), NO_ATTRS);
  check(OP_SparseFillEmptyRows, TEXTS("int64 [[0,1],[2,0]]", "2", "int64 [4,2]", ""), NO_ATTRS);
  Bytes splits = bytes_of_string("ROW_SPLITS");
  Attr types = {"row_partition_types", ATTR_STRING, true, 1, .strings = &splits};
  check(OP_RaggedTensorToTensor, TEXTS("int64 -1", "4", "", "int64 [0,1,4]"), ATTRS(types));
}

TEST(reductions) {
  const Op *reductions = OPS(OP_Sum, OP_Mean, OP_Prod, OP_Max, OP_Min);
  check_each(reductions, TEXTS("2,3,2", "int32 [0,-1]"), NO_ATTRS);
  check_each(reductions, TEXTS("2,3", "int64 1"), ATTRS(attr_bool("keep_dims", true)));
  check_each(reductions, TEXTS("2,3", "int32 [0,1]"), NO_ATTRS);
  check_each(OPS(OP_SegmentSum, OP_SegmentProd, OP_SegmentMax, OP_SegmentMin),
             TEXTS("4,2", "int32 [0,0,2,2]"), NO_ATTRS);
  check_each(OPS(OP_UnsortedSegmentSum, OP_UnsortedSegmentProd, OP_UnsortedSegmentMax,
                 OP_UnsortedSegmentMin),
             TEXTS("4,2", "int32 [1,-1,0,1]", "int32 2"), NO_ATTRS);
  check_each(OPS(OP_Cumsum, OP_Cumprod), TEXTS("2,3", "int32 1"), NO_ATTRS);
  check_each(OPS(OP_Cumsum, OP_Cumprod), TEXTS("3,2", "int32 0"),
             ATTRS(attr_bool("exclusive", true), attr_bool("reverse", true)));
}

TEST(linear_algebra) {
  const char *matrix = "float64 [[2,0.3,-0.5],[0.1,1.5,0.7],[0.4,-0.6,3]]";
  for (int flags = 0; flags < 4; flags++) {
    bool first = flags & 1;
    bool second = flags & 2;
    check(OP_MatMul, TEXTS(first ? "3,2" : "2,3", second ? "4,3" : "3,4"),
          ATTRS(attr_bool("transpose_a", first), attr_bool("transpose_b", second)));
    check(OP_BatchMatMulV2, TEXTS("2,1,2,2", flags == 0 ? "2,2" : "3,2,2"),
          ATTRS(attr_bool("adj_x", first), attr_bool("adj_y", second)));
    Attrs attrs = ATTRS(attr_bool("adjoint", first), attr_bool("lower", second));
    check_each(OPS(OP_MatrixSolve, OP_MatrixTriangularSolve), TEXTS(matrix, "3,2"), attrs);
    check(OP_MatrixInverse, TEXTS(matrix), attrs);
  }
  check_each(OPS(OP_MatrixDeterminant, OP_LogMatrixDeterminant), TEXTS(matrix), NO_ATTRS);
}

TEST(smooth_points_that_invite_a_division_by_zero) {
  const char *zeros = "float64 [[0,2,3],[0,0.5,0],[0,0,0]]";
  const char *rows = "=int32 1";
  check_to_order(3, OP_Prod, TEXTS(zeros, rows), NO_ATTRS);
  check_to_order(3, OP_Cumprod, TEXTS(zeros, rows), ATTRS(attr_bool("exclusive", true)));
  check(OP_Prod, TEXTS("float64 [[0,2],[0.5,0]]", "int32 [1,0]"), NO_ATTRS);
  check(OP_SegmentProd, TEXTS(zeros, "int32 [1,1,1]"), NO_ATTRS);
  check(OP_UnsortedSegmentProd, TEXTS(zeros, "int64 [[0,0,1],[1,0,2],[-1,2,0]]", "int32 3"),
        NO_ATTRS);
  check_to_order(3, OP_Pow, TEXTS("float64 0", "=float64 [0,1,2,3]"), NO_ATTRS);
  check(OP_Pow, TEXTS("2", "float64 0"), NO_ATTRS);
  check_each(OPS(OP_Xlogy, OP_Xlog1py, OP_Xdivy, OP_MulNoNan, OP_DivNoNan), TEXTS("float64 0", "2"),
             NO_ATTRS);
  check(OP_MulNoNan, TEXTS("2", "float64 0"), NO_ATTRS);
  check_to_order(3, OP_Tanh, TEXTS(zeros), NO_ATTRS);
  check_to_order(3, OP_Sigmoid, TEXTS(zeros), NO_ATTRS);
}

TEST(singular_determinants) {
  check(OP_MatrixDeterminant, TEXTS("float64 [[[2,6],[1,3]],[[0,0],[0,0]]]"), NO_ATTRS);
  check(OP_MatrixDeterminant, TEXTS("float64 [[1,2,3],[4,5,6],[7,8,9]]"), NO_ATTRS);
  check(OP_MatrixDeterminant, TEXTS("float64 [[1,2,3,4],[2,4,6,8],[1,0,1,0],[2,2,4,4]]"), NO_ATTRS);
  check_to_order(3, OP_MatrixDeterminant, TEXTS("float64 [[0,0,0],[0,0,0],[0,0,0]]"), NO_ATTRS);
  check(OP_MatrixDeterminant, TEXTS("float64 [[[1]],[[0]]]"), NO_ATTRS);
  check(OP_MatrixDeterminant, TEXTS("0,4,4"), NO_ATTRS);
}

TEST(decompositions) {
  const char *const shapes[] = {"2,3,3", "4,2", "2,4"};
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    check_each(OPS(OP_Qr, OP_Svd), TEXTS(shapes[i]), NO_ATTRS);
    check(OP_Svd, TEXTS(shapes[i]), ATTRS(attr_bool("compute_uv", false)));
  }
  check_each(OPS(OP_Qr, OP_Svd), TEXTS("3,2"), ATTRS(attr_bool("full_matrices", true)));
  check_each(OPS(OP_Qr, OP_Svd), TEXTS("2,3"), ATTRS(attr_bool("full_matrices", true)));
  check_each(OPS(OP_Qr, OP_Svd, OP_SelfAdjointEigV2), TEXTS("c3,3"), NO_ATTRS);
  check_each(OPS(OP_Qr, OP_Svd), TEXTS("c2,3"), NO_ATTRS);
  check(OP_SelfAdjointEigV2, TEXTS("2,3,3"), NO_ATTRS);
  check(OP_SelfAdjointEigV2, TEXTS("3,3"), ATTRS(attr_bool("compute_v", false)));
}

TEST(convolutions) {
  Attrs plane = ATTRS(INTS("strides", 1, 2, 1, 1), attr_string("padding", "SAME"));
  check_each(OPS(OP_Conv2D, OP_DepthwiseConv2dNative), TEXTS("1,4,3,2", "2,2,2,2"), plane);
  check(OP_Conv2DBackpropInput, TEXTS("int32 [1,4,3,2]", "2,2,2,2", "1,2,3,2"), plane);
  check(OP_Conv2DBackpropFilter, TEXTS("1,4,3,2", "int32 [2,2,2,2]", "1,2,3,2"), plane);
  check(OP_DepthwiseConv2dNativeBackpropInput, TEXTS("int32 [1,4,3,2]", "2,2,2,2", "1,2,3,4"),
        plane);
  check(OP_DepthwiseConv2dNativeBackpropFilter, TEXTS("1,4,3,2", "int32 [2,2,2,2]", "1,2,3,4"),
        plane);
  check(OP_DepthwiseConv2dNative, TEXTS("1,2,3,3", "2,2,2,2"),
        ATTRS(INTS("strides", 1, 1, 1, 1), attr_string("padding", "VALID"),
              attr_string("data_format", "NCHW")));
  Attrs space = ATTRS(INTS("strides", 1, 1, 1, 1, 1), attr_string("padding", "VALID"));
  check(OP_Conv3D, TEXTS("1,2,3,2,1", "2,2,1,1,2"), space);
  check(OP_Conv3DBackpropInputV2, TEXTS("int32 [1,2,3,2,1]", "2,2,1,1,2", "1,1,2,2,2"), space);
  check(OP_Conv3DBackpropFilterV2, TEXTS("1,2,3,2,1", "int32 [2,2,1,1,2]", "1,1,2,2,2"), space);
}

TEST(pools_and_images) {
  Attr same = attr_string("padding", "SAME");
  Attrs plane = ATTRS(INTS("ksize", 1, 2, 2, 1), INTS("strides", 1, 2, 1, 1), same);
  const char *window = "int32 [1,2,2,1]";
  const char *strides = "int32 [1,2,1,1]";
  check_each(OPS(OP_MaxPool, OP_AvgPool), TEXTS("1,3,3,2"), plane);
  check(OP_MaxPoolGrad, TEXTS("1,3,3,2", "1,2,3,2", "1,2,3,2"), plane);
  check(OP_MaxPoolGradGrad, TEXTS("1,3,3,2", "1,2,3,2", "1,3,3,2"), plane);
  check(OP_AvgPoolGrad, TEXTS("int32 [1,3,3,2]", "1,2,3,2"), plane);
  check(OP_MaxPoolV2, TEXTS("1,3,3,2", window, strides), plane);
  check(OP_MaxPoolGradV2, TEXTS("1,3,3,2", "1,2,3,2", "1,2,3,2", window, strides), plane);
  check(OP_MaxPoolGradGradV2, TEXTS("1,3,3,2", "1,2,3,2", "1,3,3,2", window, strides), plane);
  Attrs space = ATTRS(INTS("ksize", 1, 2, 2, 1, 1), INTS("strides", 1, 2, 1, 1, 1), same);
  check_each(OPS(OP_MaxPool3D, OP_AvgPool3D), TEXTS("1,3,3,2,1"), space);
  check(OP_MaxPool3DGrad, TEXTS("1,3,3,2,1", "1,2,3,2,1", "1,2,3,2,1"), space);
  check(OP_MaxPool3DGradGrad, TEXTS("1,3,3,2,1", "1,2,3,2,1", "1,3,3,2,1"), space);
  check(OP_AvgPool3DGrad, TEXTS("int32 [1,3,3,2,1]", "1,2,3,2,1"), space);
  check_each(OPS(OP_Softmax, OP_LogSoftmax), TEXTS("2,3"), NO_ATTRS);
  check_each(OPS(OP_ResizeBilinear, OP_ResizeNearestNeighbor, OP_ResizeNearestNeighborGrad),
             TEXTS("1,2,3,1", "int32 [3,2]"), ATTRS(attr_bool("half_pixel_centers", true)));
  const char *image = "1,3,4,2";
  check(OP_ResizeBicubic, TEXTS(image, "int32 [4,2]"), NO_ATTRS);
  check(OP_ScaleAndTranslate, TEXTS(image, "int32 [4,2]", "=float32 [1.3,0.5]", "=float32 [0.2,0]"),
        NO_ATTRS);
}

TEST(special_functions) {
  check_each(OPS(OP_Erfinv, OP_Ndtri), TEXTS("4"), NO_ATTRS);
  check_each(OPS(OP_BesselI0e, OP_BesselI1e), TEXTS(signed_values), NO_ATTRS);
  check_each(OPS(OP_Igamma, OP_Igammac), TEXTS("float64 [[0.5],[3]]", "float64 [0.1,2,12]"),
             NO_ATTRS);
  check(OP_Betainc, TEXTS("float64 2", "float64 [0.7,3,20]", "3"), NO_ATTRS);
}

/* No position is near a whole number, where the interpolation has a kink. */
TEST(sampled_images) {
  const char *boxes = "~float64 [[0.2,0.15,0.75,0.85],[0.8,0.1,0.3,1.6]]";
  check(OP_CropAndResize, TEXTS("2,3,4,2", boxes, "int32 [1,0]", "int32 [2,3]"), NO_ATTRS);
  check(OP_CropAndResize, TEXTS("2,4,4,1", boxes, "int32 [1,1]", "int32 [1,2]"), NO_ATTRS);
  const char *const modes[] = {"CONSTANT", "REFLECT", "WRAP", "NEAREST"};
  const char *transform = "~float64 [[1.9,0.1,-1.4,0.1,1.9,1.35,0.01,-0.01]]";
  for (int i = 0; i < 2 * COUNT_OF(modes); i++) {
    Attrs attrs = ATTRS(attr_string("interpolation", i % 2 ? "NEAREST" : "BILINEAR"),
                        attr_string("fill_mode", modes[i / 2]));
    check(OP_ImageProjectiveTransformV3,
          TEXTS("2,3,3,2", i % 2 ? "=float32 [[1.9,0.1,-1.4,0.1,1.9,1.35,0.01,-0.01]]" : transform,
                "int32 [2,2]", "~float64 0.3"),
          attrs);
  }
  check(OP_ImageProjectiveTransformV2, TEXTS("1,3,3,1", transform, "int32 [2,2]"),
        ATTRS(attr_string("interpolation", "BILINEAR")));
}

TEST(solvers_and_scans) {
  check(OP_Lu, TEXTS("2,3,3"), NO_ATTRS);
  check(OP_Lu, TEXTS("c2,2"), NO_ATTRS);
  check(OP_TridiagonalSolve, TEXTS("float64 [[1,2,9],[4,5,6],[9,1,-1]]", "3,2"), NO_ATTRS);
  check(OP_TridiagonalSolve, TEXTS("complex128 [[1+1j,0+0j],[4+1j,5-2j],[0+0j,0+1j]]", "c2,1"),
        NO_ATTRS);
  check(OP_MatrixSolveLs, TEXTS("4,2", "4,2", "=float64 0.3"), NO_ATTRS);
  check(OP_MatrixSolveLs, TEXTS("c2,4", "c2,1", "=float64 0"), ATTRS(attr_bool("fast", false)));
  check(OP_MatrixExponential, TEXTS("3,3"), NO_ATTRS);
  check(OP_CumulativeLogsumexp, TEXTS("2,5", "int32 1"), NO_ATTRS);
  check(OP_NextAfter, TEXTS("3", "=float64 9"), NO_ATTRS);
  check(OP_StatelessShuffle, TEXTS("4,2", "uint64 [7]", "uint64 [0,9]", "int32 1"), NO_ATTRS);
  check(OP_CudnnRNN, TEXTS("2,1,1", "2,1,1", "2,1,1", "32"), NO_ATTRS);
}

TEST(list_ops) {
  const char *any = "int32 -1";
  Attrs elements = ATTRS(attr_type("element_dtype", DTYPE_FLOAT64));
  check(OP_TensorListFromTensor, TEXTS("3,2", any), NO_ATTRS);
  check_each(OPS(OP_TensorListStack, OP_TensorListPopBack), TEXTS("L3,2", any), elements);
  check(OP_TensorListPushBack, TEXTS("L3,2", "2"), NO_ATTRS);
  check(OP_TensorListGetItem, TEXTS("L3,2", "int32 1", any), elements);
  check(OP_TensorListSetItem, TEXTS("L3,2", "int32 1", "2"), NO_ATTRS);
  check(OP_TensorListSetItem, TEXTS("L3,2", "int32 3", "2"),
        ATTRS(attr_bool("resize_if_index_out_of_bounds", true)));
  check(OP_TensorListResize, TEXTS("L3,2", "int32 2"), NO_ATTRS);
  check(OP_TensorListGather, TEXTS("L3,2", "int32 [2,0,2]", any), elements);
  check(OP_TensorListScatter, TEXTS("2,3", "int32 [1,0]", any), NO_ATTRS);
  check(OP_TensorListScatterV2, TEXTS("2,3", "int32 [1,0]", any, "int32 2"), NO_ATTRS);
  check(OP_TensorListScatterIntoExistingList, TEXTS("L3,2", "2,2", "int32 [3,0]"), NO_ATTRS);
  check(OP_TensorListConcat, TEXTS("L3,2"), elements);
  check(OP_TensorListConcatV2, TEXTS("L3,2", any, "int64[0] []"), elements);
  check(OP_TensorListSplit, TEXTS("3,2", any, "int64 [1,0,2]"), NO_ATTRS);
}

static bool is_among(Op op, const Op *ops) {
  while (*ops != op && *ops != OP_COUNT) {
    ops++;
  }
  return *ops == op;
}

TEST(every_rule_is_checked) {
  const Op *elsewhere = OPS(
      /* These need more than one node around them; see control_flow_test.c and kinks_test.c. */
      OP_Cholesky, OP_Polygamma, OP_Print, OP_PreventGradient, OP_ReadVariableOp, OP_StackPushV2,
      OP_OptionalFromValue, OP_OptionalGetValue, OP_TensorArrayReadV3, OP_TensorArrayWriteV3,
      OP_TensorArrayGatherV3, OP_TensorArrayScatterV3, OP_TensorArrayConcatV3,
      OP_TensorArraySplitV3, OP_TensorArrayGradV3, OP_TensorArrayGradWithShape,
      /* See ragged_test.c. */
      OP_RaggedTensorToVariant, OP_RaggedTensorFromVariant, OP_RaggedTensorToVariantGradient,
      /* These take only float32, and are met in the second derivatives of their ops. */
      OP_ResizeBilinearGrad, OP_ResizeBicubicGrad, OP_ScaleAndTranslateGrad,
      OP_CropAndResizeGradImage,
      /* Differences would change which draws are rejected; see samplers_test.c for the slope. */
      OP_RandomGamma, OP_StatelessRandomGammaV2, OP_StatelessRandomGammaV3,
      /* It has no second derivative; see alignment_test.c. */
      OP_CTCLoss);
  const Rule *rules[OP_COUNT] = {0};
  rules_index(rules);
  int unchecked = 0;
  for (Op op = 0; op < OP_COUNT; op++) {
    const Rule *rule = rules[op];
    if (rule && (rule->first || rule->each || rule->whole) && !sampled[op] &&
        !op_has(op, COMMUNICATES) && /* tests/training checks these across processes. */
        !is_among(op, elsewhere)) {
      print_error("no sample checks the rule of %s\n", op_name(op));
      unchecked++;
    }
  }
  assert_int_equal(unchecked, 0);
}

static bool may_be_inexact(const OpDefinition *definition, Arguments arguments) {
  for (int i = 0; i < arguments.count; i++) {
    const ArgumentDefinition *argument = &arguments.items[i];
    if (argument->type_attr >= 0
            ? definition->attrs[argument->type_attr].allowed != CLASS_INTEGER
            : dtype_is_floating(argument->dtype) || argument->dtype == DTYPE_VARIANT) {
      return true;
    }
  }
  return false;
}

TEST(every_op_has_a_rule_or_a_reason) {
  const Op *exempt = OPS(
      /* The sweep itself handles these. */
      OP_While, OP_If, OP_Case, OP_StatefulPartitionedCall, OP_SymbolicGradient,
      /* TensorFlow has no gradient for these either. */
      OP_Unique, OP_UniqueWithCounts, OP_UniqueV2, OP_UniqueWithCountsV2, OP_RandomGammaGrad,
      OP_DecodeCSV, OP_DenseToDenseSetOperation, OP_DenseToSparseSetOperation,
      OP_SparseToSparseSetOperation, OP_ListDiff, OP_Bincount, OP_DenseBincount, OP_RaggedRange,
      OP_RandomShuffle, OP_AudioSpectrogram, OP_Mfcc, OP_CTCGreedyDecoder, OP_LookupTableFindV2,
      OP_TensorListPushBackBatch, OP_TensorListConcatLists, OP_ResizeArea, OP_NonMaxSuppressionV5,
      OP_CombinedNonMaxSuppression, OP_CTCBeamSearchDecoder, OP_ParseExample, OP_ParseExampleV2,
      OP_ParseSingleExample, OP_SparseCross, OP_EditDistance, OP_SerializeSparse,
      OP_SerializeManySparse, OP_DeserializeSparse);
  const Rule *rules[OP_COUNT] = {0};
  rules_index(rules);
  int missing = 0;
  for (Op op = 0; op < OP_COUNT; op++) {
    const OpDefinition *definition = op_definition(op);
    if (definition->form == FORM_PRIMITIVE && !rules[op] && !is_among(op, exempt) &&
        !op_uses_dataset(op) && /* It has become a loop by then. */
        may_be_inexact(definition, definition->inputs) &&
        may_be_inexact(definition, definition->outputs)) {
      print_error("%s has no gradient rule\n", op_name(op));
      missing++;
    }
  }
  assert_int_equal(missing, 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(unary_ops),
      cmocka_unit_test(binary_ops),
      cmocka_unit_test(complex_ops),
      cmocka_unit_test(shape_ops),
      cmocka_unit_test(slice_ops),
      cmocka_unit_test(layout_ops),
      cmocka_unit_test(indexed_ops),
      cmocka_unit_test(reductions),
      cmocka_unit_test(linear_algebra),
      cmocka_unit_test(smooth_points_that_invite_a_division_by_zero),
      cmocka_unit_test(singular_determinants),
      cmocka_unit_test(decompositions),
      cmocka_unit_test(convolutions),
      cmocka_unit_test(pools_and_images),
      cmocka_unit_test(special_functions),
      cmocka_unit_test(sampled_images),
      cmocka_unit_test(solvers_and_scans),
      cmocka_unit_test(list_ops),
      cmocka_unit_test(every_rule_is_checked),
      cmocka_unit_test(every_op_has_a_rule_or_a_reason),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
