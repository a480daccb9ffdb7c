/* In a loop, ops on small tensors are nests. Each must agree with its kernel, which runs the same
 * op outside the loop, and must have the same bits in both tiers. */
#include <stdlib.h>

#include "executor/machine/code.h"
#include "tests/support/sketch.h"
#include "tests/support/tiers.h"

enum { MOST_OPERANDS = 6, MOST_INPUTS = 256 };

/* An operand is "[2,3]" for random elements, "+[2,2]" for a positive definite matrix, "=" and a
 * tensor's text for one that is fed, or such a text alone for a constant. */
typedef struct {
  Op op;
  const char *operands[MOST_OPERANDS];
  Attrs attrs;
} Sample;

typedef struct {
  Library *library;
  Builder builder;
  DType dtype;
  Dice dice;
  Tensor *inputs[MOST_INPUTS];
  int input_count;
  Value results[2 * MOST_INPUTS]; /* In pairs: the kernel's, and the nest's. */
  int result_count;
} Trial;

static Tensor *random_tensor(Trial *trial, const char *text) {
  bool is_definite = *text == '+';
  Shape shape = SHAPE_SCALAR;
  for (char *next = strchr(text, '['); next[1] != ']' && *next != ']';) {
    shape.dims[shape.rank++] = strtol(next + 1, &next, 10);
  }
  Tensor *tensor;
  assert_ok(tensor_create(trial->dtype, &shape, &tensor));
  int64_t size = shape_dim(&shape, -1);
  for (int64_t i = 0; i < tensor->count; i++) {
    double value = dtype_is_floating(trial->dtype) ? dice_between(&trial->dice, -1, 1)
                                                   : dice_below(&trial->dice, 5) - 2;
    tensor_set_real(tensor, i,
                    is_definite && i % size == i / size % size ? value + size + 1 : value);
  }
  return tensor;
}

static Value operand_of(Trial *trial, const char *text) {
  if (!strchr("[+=", *text)) {
    return NO_VALUE;
  }
  Tensor *tensor = *text == '=' ? tensor_from_text(text + 1) : random_tensor(trial, text);
  assert_ok(arena_adopt_tensor(&trial->library->arena, tensor));
  trial->inputs[trial->input_count++] = tensor;
  Type type = type_of_tensor(tensor);
  return builder_parameter(&trial->builder, &type);
}

/* Unless `copies` is none, each fed operand passes through a slot, and so takes a slot's layout. */
static Node *apply(Builder *builder, const Sample *sample, const Value *fed, Value copies) {
  Value operands[MOST_OPERANDS];
  int count = 0;
  for (; count < MOST_OPERANDS && sample->operands[count]; count++) {
    Value value = fed[count];
    operands[count] = !value.node   ? build_from_text(builder, sample->operands[count])
                      : copies.node ? build_select(builder, copies, value, value)
                                    : value;
  }
  return build_node(builder, sample->op, (Values){operands, count}, sample->attrs);
}

static void add_sample(Trial *trial, const Sample *sample, bool through_slots) {
  Value fed[MOST_OPERANDS] = {0};
  for (int i = 0; i < MOST_OPERANDS && sample->operands[i]; i++) {
    fed[i] = operand_of(trial, sample->operands[i]);
  }
  Node *outside = apply(&trial->builder, sample, fed, NO_VALUE);
  assert_non_null(outside);
  int last = outside->output_count - 1;
  CountedLoop loop;
  Value start = build_zeros_like(&trial->builder, node_output(outside, last));
  Builder *body = counted_loop_begin(&loop, &trial->builder, 2, VALUES(start));
  Value copies =
      through_slots ? build_binary(body, OP_Less, loop.counter, build_int32(body, 1)) : NO_VALUE;
  Node *inside =
      counted_loop_end(&loop, VALUES(node_output(apply(body, sample, fed, copies), last)));
  trial->results[trial->result_count++] = node_output(outside, last);
  trial->results[trial->result_count++] = node_output(inside, 0);
}

static void trial_begin(Trial *trial, DType dtype) {
  *trial = (Trial){.dtype = dtype, .dice = {dtype}};
  assert_ok(library_create(&trial->library));
  builder_begin(&trial->builder, trial->library, "samples");
}

/* A kernel in the second arm of a branch is only there for the cases that a nest leaves. The
 * selection that copies an operand is one if that is large or empty. */
static void assert_loops_have_no_kernel(const Procedure *procedure) {
  for (int position = 0; position < procedure->code.count; position++) {
    const Instruction *at = &procedure->code.items[position];
    const Location *location = &procedure->locations.items[position];
    if (at->opcode == DO_KERNEL && location->scope && location->node->op != OP_SelectV2) {
      fail_msg("%s is a kernel", op_name(location->node->op));
    }
    position += at->opcode == DO_ELSE ? at->jump - 1 : 0;
  }
}

static Function *finish(Trial *trial) {
  Function *root;
  assert_ok(builder_finish(&trial->builder, (Values){trial->results, trial->result_count}, &root));
  return root;
}

/* The native tier meets one arrangement only, since compiling takes most of the time. */
static void check_arrangement(const Sample *samples, int count, DType dtype, bool through_slots,
                              bool is_native) {
  Trial trial;
  trial_begin(&trial, dtype);
  for (int i = 0; i < count; i++) {
    add_sample(&trial, &samples[i], through_slots);
  }
  Tiers tiers = {finish(&trial)};
  Function *root = (Function *)tiers.root;
  assert_ok(state_create(&(Host){0}, &tiers.state));
  assert_ok(program_compile(root, tiers.state, &(CompileOptions){0}, &tiers.interpreted));
  assert_ok(program_compile(root, tiers.state,
                            &(CompileOptions){.native = is_native ? NATIVE_ALWAYS : NATIVE_NEVER},
                            &tiers.native));
  assert_null(program_native_refusal(tiers.native));
  assert_loops_have_no_kernel(tiers.interpreted->procedures.items[0]);
  Tensor **outputs;
  assert_ok(tiers_run(&tiers, trial.inputs, &outputs));
  for (int i = 0; i < count; i++) {
    if (!tensors_are_close(outputs[2 * i + 1], outputs[2 * i],
                           dtype == DTYPE_FLOAT32 ? 1e-5 : 1e-13)) {
      fail_msg("sample %d (%s) on %s differs", i, op_name(samples[i].op), dtype_name(dtype));
    }
  }
  tiers_free(&tiers);
  library_free(trial.library);
}

static void check_samples(const Sample *samples, int count, const DType *dtypes) {
  for (int i = 0; dtypes[i] != DTYPE_INVALID; i++) {
    check_arrangement(samples, count, dtypes[i], false, false);
    check_arrangement(samples, count, dtypes[i], true, i == 0);
  }
}

#define CHECK(samples, ...)                                                                        \
  check_samples((samples), COUNT_OF(samples), (const DType[]){__VA_ARGS__, DTYPE_INVALID})

TEST(elements_move_as_their_kernels_move_them) {
  const Sample samples[] = {
      {OP_Reshape, {"[8,3]", "int32 [4,6]"}},
      {OP_Reshape, {"[1]", "int32[0] []"}},
      {OP_Transpose, {"[2,9,3]", "int32 [2,0,1]"}},
      {OP_BroadcastTo, {"[9,1]", "int32 [2,9,3]"}},
      {OP_Fill, {"int32 [3,2]", "[]"}},
      {OP_Tile, {"[2,3]", "int32 [2,3]"}},
      {OP_ReverseV2, {"[3,10]", "int32 [0,1]"}},
      {OP_Roll, {"[8,5]", "int32 [3,-1]", "int32 [0,1]"}},
      {OP_ConcatV2, {"[8,3]", "[8,0]", "[8,1]", "int32 1"}},
      {OP_Pack, {"[]", "[]", "[]"}},
      {OP_Unpack, {"[16,2]"}, ATTRS(attr_int("axis", 1), attr_int("num", 2))},
      {OP_Split, {"int32 1", "[2,12]"}, ATTRS(attr_int("num_split", 3))},
      {OP_Pad, {"[3,8]", "int32 [[1,0],[2,1]]"}},
      {OP_MirrorPad, {"[4]", "int32 [[2,3]]"}, ATTRS(attr_string("mode", "REFLECT"))},
      {OP_MatrixBandPart, {"[2,4,4]", "int32 1", "int32 0"}},
      {OP_MatrixDiagPartV3, {"[9,3,3]", "int32 0", "[]"}},
      {OP_GatherV2, {"[5,3]", "int32 [4,0,0,3]", "int32 0"}},
      {OP_Slice, {"[100,70]", "int32 [97,60]", "int32 [2,9]"}},
      {OP_StridedSlice, {"[9,4]", "int32 [7,0]", "int32 [0,4]", "int32 [-2,3]"}},
  };
  CHECK(samples, DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT64, DTYPE_BOOL);
}

TEST(indices_may_be_known_only_to_the_run) {
  Attrs second_axis = ATTRS(attr_int("ellipsis_mask", 1), attr_int("shrink_axis_mask", 2));
  Attrs first_axis = ATTRS(attr_int("shrink_axis_mask", 1));
  const Sample samples[] = {
      {OP_GatherV2, {"[900,4]", "=int64 7", "int32 0"}},
      {OP_GatherV2, {"[3,20,2]", "=int32 [[1,19,0,4,4,7,8,9]]", "int32 1"}},
      {OP_GatherV2, {"[2,5]", "=int32 [4,1]", "int32 1"}, ATTRS(attr_int("batch_dims", 1))},
      {OP_GatherNd, {"[4,9,2]", "=int32 [[3,8],[0,2]]"}},
      {OP_Slice, {"[9,4]", "=int32 [6,1]", "int32 [3,2]"}},
      {OP_StridedSlice, {"[9,4]", "=int32 [5]", "=int32 [6]", "int32 [1]"}, first_axis},
      {OP_StridedSlice, {"[9,4]", "=int32 [-1]", "=int32 [0]", "int32 [1]"}, first_axis},
      {OP_TensorScatterUpdate, {"[9,3]", "=int32 [[2],[8],[2]]", "[3,3]"}},
      {OP_TensorScatterAdd, {"[3,9]", "=int64 [[2,1],[2,1]]", "[2]"}},
      {OP_TensorScatterMax, {"[4,9]", "=int32 [[3],[3]]", "[2,9]"}},
      {OP_ScatterNd, {"=int32 [[1],[1],[0]]", "[3,2]", "int32 [8,2]"}},
      {OP_UnsortedSegmentSum, {"[4,2]", "=int32 [2,0,2,1]", "int32 3"}},
      {OP_UnsortedSegmentSum, {"[2,2]", "=int32 [-1,0]", "int32 3"}},
      {OP_StridedSliceGrad,
       {"int32 [9,2]", "=int32 [4]", "=int32 [5]", "int32 [1]", "[2]"},
       first_axis},
      {OP_TensorStridedSliceUpdate,
       {"[9,2]", "=int32 [4]", "=int32 [5]", "int32 [1]", "[2]"},
       first_axis},
      {OP_OneHot, {"=int64 [2,-1,7]", "int32 3", "[]", "[]"}, ATTRS(attr_int("axis", 0))},
      {OP_StridedSlice, {"[2,3,4]", "int32 [0,-2]", "=int32 [0,3]", "int32 [1,1]"}, second_axis},
  };
  CHECK(samples, DTYPE_FLOAT64, DTYPE_INT32);
}

TEST(arithmetic_and_reductions_agree_with_their_kernels) {
  const Sample samples[] = {
      {OP_Sub, {"[1,8,3]", "[8,1,3]"}},
      {OP_Maximum, {"[5,40]", "[40]"}},
      {OP_Less, {"[1]", "[]"}},
      {OP_AddN, {"[2,2]", "[2,2]", "[2,2]"}},
      {OP_Sum, {"[8,8,3]", "int32 1"}},
      {OP_Sum, {"[8,3]", "int32 [0,1]"}},
      {OP_Sum, {"[203]", "int32 -1"}},
      {OP_Sum, {"[3,1,45]", "int32 [1,2]"}, ATTRS(attr_bool("keep_dims", true))},
      {OP_Prod, {"[11]", "int32 0"}},
      {OP_Min, {"[20,17]", "int32 0"}},
      {OP_ArgMax, {"[70]", "int32 0"}},
      {OP_ArgMin, {"[4,9]", "int32 0"}},
      {OP_ArgMax, {"=float32 [[nan,-inf],[nan,nan],[1,1]]", "int32 1"}},
      {OP_Any, {"=bool [[0,0,1],[0,0,0]]", "int32 1"}},
      {OP_FloorMod, {"=int32 [7,-7]", "=int32 [2,3]"}},
      {OP_Cumsum,
       {"[5,2]", "int32 0"},
       ATTRS(attr_bool("exclusive", true), attr_bool("reverse", true))},
      {OP_Cumprod, {"[2,5]", "int32 1"}},
      {OP_MatMul, {"[6,3]", "[6,9]"}, ATTRS(attr_bool("transpose_a", true))},
      {OP_MatMul, {"[2,75]", "[1,75]"}, ATTRS(attr_bool("transpose_b", true))},
      {OP_BatchMatMulV2, {"[8,2,3]", "[3,1]"}},
  };
  CHECK(samples, DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT32);
}

TEST(larger_products_call_their_loops_on_slots) {
  const Attr *both = (Attr[]){attr_bool("transpose_a", true), attr_bool("transpose_b", true)};
  const Sample samples[] = {
      {OP_MatMul, {"[1,16]", "[16,48]"}},
      {OP_MatMul, {"[1,700]", "[700,1]"}},
      {OP_MatMul, {"[40,12]", "[12,5]"}},
      {OP_MatMul, {"[30,9]", "[21,30]"}, {both, 2}},
      {OP_MatMul, {"[200,4]", "[200,4]"}, {both, 1}},
  };
  CHECK(samples, DTYPE_FLOAT32, DTYPE_FLOAT64);
}

TEST(solvers_agree_with_lapack) {
  const Sample samples[] = {
      {OP_Mean, {"[3,5]", "int32 0"}},
      {OP_Softmax, {"[2,10]"}},
      {OP_LogSoftmax, {"[9,3]"}},
      {OP_Cholesky, {"+[5,5]"}},
      {OP_Cholesky, {"+[8,2,2]"}},
      {OP_MatrixTriangularSolve, {"+[4,4]", "[2,4,3]"}},
      {OP_MatrixTriangularSolve, {"+[10,10]", "[10,1]"}, ATTRS(attr_bool("adjoint", true))},
      {OP_MatrixSolve, {"=float64 [[0,2,1],[1,0,0],[4,1,3]]", "=float64 [[1],[2],[3]]"}},
      {OP_MatrixInverse, {"+[2,3,3]"}, ATTRS(attr_bool("adjoint", true))},
      {OP_MatrixDeterminant, {"[4,4]"}},
      {OP_MatrixDeterminant, {"=float64 [[1,2],[2,4]]"}},
      {OP_MatrixInverse, {"+[1,1]"}},
      {OP_MatrixInverse, {"=float64 [[1,2,3],[4,5,6],[7,8,9.0000000001]]"}},
  };
  CHECK(samples, DTYPE_FLOAT64, DTYPE_FLOAT32);
}

TEST(a_failure_is_the_kernels) {
  const Sample samples[] = {
      {OP_GatherV2, {"[3,2]", "=int32 [1,3]", "int32 0"}},
      {OP_FloorDiv, {"=int32 [7,7]", "=int32 [2,0]"}},
      {OP_MatrixInverse, {"=float32 [[1,2],[2,4]]"}},
  };
  const char *const words[] = {"indices[1] = 3 is not in [0, 3)", "division by zero", "singular"};
  for (int i = 0; i < COUNT_OF(samples); i++) {
    Trial trial;
    trial_begin(&trial, DTYPE_FLOAT32);
    Value fed[MOST_OPERANDS] = {0};
    for (int k = 0; samples[i].operands[k]; k++) {
      fed[k] = operand_of(&trial, samples[i].operands[k]);
    }
    CountedLoop loop;
    Builder *body = counted_loop_begin(&loop, &trial.builder, 1, NO_VALUES);
    apply(body, &samples[i], fed, NO_VALUE)->pinned = true;
    trial.results[trial.result_count++] = node_output(counted_loop_end(&loop, NO_VALUES), 0);
    Tiers tiers = tiers_compile(finish(&trial));
    Tensor **outputs;
    assert_fails(tiers_run(&tiers, trial.inputs, &outputs), words[i]);
    tiers_free(&tiers);
    library_free(trial.library);
  }
}

static Value written_at(Builder *builder, Value tensor, Value index, Value element) {
  Value point = build_reshape(builder, index, INT32_VECTOR(builder, 1, 1));
  Value row = build_reshape(builder, element, INT32_VECTOR(builder, 1));
  return build(builder, OP_TensorScatterUpdate, VALUES(tensor, point, row), NO_ATTRS);
}

TEST(a_loop_variable_is_not_overwritten_while_a_view_shows_it) {
  Sketch sketch;
  Builder *outer = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "int32 [1,2,3]");
  Value y = sketch_input(&sketch, "int32 [4,5,6]");
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, outer, 3, VALUES(x, y));
  Value reversed = build_binary(body, OP_ReverseV2, loop.state[0], INT32_VECTOR(body, 0));
  Value changed =
      written_at(body, loop.state[0], loop.counter, build_element(body, loop.state[1], 0));
  Node *done = counted_loop_end(&loop, VALUES(changed, reversed));
  Tiers tiers =
      tiers_compile(sketch_finish(&sketch, VALUES(node_output(done, 0), node_output(done, 1))));
  assert_tiers(&tiers, TEXTS("int32 [1,2,3]", "int32 [4,5,6]"),
               TEXTS("int32 [4,3,3]", "int32 [3,3,4]"));
  tiers_free(&tiers);
  library_free(sketch.library);
}

TEST(a_large_tensor_is_written_in_place_but_the_feed_is_not) {
  Sketch sketch;
  Builder *outer = sketch_begin(&sketch);
  Value x = sketch_random_input(&sketch, SHAPE(1000));
  double first = tensor_get_real(sketch.inputs[0], 0);
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, outer, 1000, VALUES(x));
  Value next =
      written_at(body, loop.state[0], loop.counter, build_cast(body, loop.counter, DTYPE_FLOAT64));
  Tiers tiers = tiers_compile(
      sketch_finish(&sketch, VALUES(node_output(counted_loop_end(&loop, VALUES(next)), 0))));
  assert_loops_have_no_kernel(tiers.interpreted->procedures.items[0]);
  Tensor **outputs;
  assert_ok(tiers_run(&tiers, sketch.inputs, &outputs));
  for (int i = 0; i < 1000; i++) {
    assert_true(tensor_get_real(outputs[0], i) == i);
  }
  assert_true(tensor_get_real(sketch.inputs[0], 0) == first);
  tiers_free(&tiers);
  library_free(sketch.library);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      native_test(elements_move_as_their_kernels_move_them),
      native_test(indices_may_be_known_only_to_the_run),
      native_test(arithmetic_and_reductions_agree_with_their_kernels),
      native_test(larger_products_call_their_loops_on_slots),
      native_test(solvers_agree_with_lapack),
      native_test(a_failure_is_the_kernels),
      native_test(a_loop_variable_is_not_overwritten_while_a_view_shows_it),
      native_test(a_large_tensor_is_written_in_place_but_the_feed_is_not),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
