/* Compiled loops fail, stop and report as interpreted ones do. */
#include "executor/vector/isa.h"
#include "functions/build/list_shorthands.h"
#include "tests/support/sketch.h"
#include "tests/support/tiers.h"

static void finish(Sketch *sketch, Tiers *tiers) {
  tiers_free(tiers);
  library_free(sketch->library);
}

/* Sums op(x, y - (10 * outer + inner)) over two loops of five. */
static Tiers compile_nested_sum(Sketch *sketch, Op op) {
  Builder *builder = sketch_begin(sketch);
  Value x = sketch_input(sketch, "int32 0");
  Value y = sketch_input(sketch, "int32 0");
  CountedLoop outer;
  CountedLoop inner;
  static const Origin ROWS = {"rows"};
  builder->origin = &ROWS;
  Builder *middle = counted_loop_begin(&outer, builder, 5, VALUES(build_int32(builder, 0)));
  static const Origin COLUMNS = {"columns"};
  middle->origin = &COLUMNS;
  Builder *body = counted_loop_begin(&inner, middle, 5, VALUES(outer.state[0]));
  static const Origin SUMMAND = {"summand"};
  body->origin = &SUMMAND;
  Value tens = build_multiply(body, outer.counter, build_int32(body, 10));
  Value operand = build_subtract(body, y, build_add(body, tens, inner.counter));
  Value sum = build_add(body, inner.state[0], build_binary(body, op, x, operand));
  Value row = node_output(counted_loop_end(&inner, VALUES(sum)), 0);
  Value total = node_output(counted_loop_end(&outer, VALUES(row)), 0);
  return tiers_compile(sketch_finish(sketch, VALUES(total)));
}

TEST(division_by_zero_names_the_node_and_each_iteration) {
  Sketch sketch;
  Tiers tiers = compile_nested_sum(&sketch, OP_FloorDiv);
  assert_int_equal(count_in_source(tiers.native, "Status loop_"), 1);
  assert_tiers(&tiers, TEXTS("int32 1", "int32 -1"), TEXTS("int32 -25"));
  static const char *const WORDS[] = {"'summand'", "integer division by zero",
                                      "in iteration 2 of loop 'columns'",
                                      "in iteration 3 of loop 'rows'"};
  for (int i = 0; i < COUNT_OF(WORDS); i++) {
    assert_tiers_fail(&tiers, TEXTS("int32 1", "int32 32"), WORDS[i]);
  }
  finish(&sketch, &tiers);
}

TEST(a_negative_integer_power_fails) {
  Sketch sketch;
  Tiers tiers = compile_nested_sum(&sketch, OP_Pow);
  assert_tiers(&tiers, TEXTS("int32 -1", "int32 44"), TEXTS("int32 5"));
  assert_tiers_fail(&tiers, TEXTS("int32 -1", "int32 43"), "negative integer powers");
  finish(&sketch, &tiers);
}

TEST(no_name_from_the_model_is_in_the_source) {
  Sketch sketch;
  Tiers tiers = compile_nested_sum(&sketch, OP_Mul);
  assert_int_equal(count_in_source(tiers.native, "columns"), 0);
  assert_int_equal(count_in_source(tiers.native, "summand"), 0);
  assert_int_equal(count_in_source(tiers.native, "exp_f32"), 0);
  finish(&sketch, &tiers);
}

TEST(a_kernel_that_fails_names_its_iteration) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value table = sketch_input(&sketch, "float32 [1,2,3]");
  Value first = sketch_input(&sketch, "int32 0");
  CountedLoop loop;
  Builder *body =
      counted_loop_begin(&loop, builder, 3, VALUES(build_scalar(builder, DTYPE_FLOAT32, 0)));
  Value index = build_add(body, first, loop.counter);
  Value item = build(body, OP_GatherV2, VALUES(table, index, build_int32(body, 0)), NO_ATTRS);
  Node *node = counted_loop_end(&loop, VALUES(build_add(body, loop.state[0], item)));
  Tiers tiers = tiers_compile(sketch_finish(&sketch, VALUES(node_output(node, 0))));
  assert_tiers(&tiers, TEXTS("float32 [1,2,3]", "int32 0"), TEXTS("float32 6"));
  assert_tiers_fail(&tiers, TEXTS("float32 [1,2,3]", "int32 1"), "in iteration 2 of loop");
  finish(&sketch, &tiers);
}

/* No loop is long, but the nest takes years. */
static Value build_nest(Builder *builder, Value x, int depth) {
  if (depth == 0) {
    return build_unary(builder, OP_Cos, x);
  }
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 1000, VALUES(x));
  Value next = build_nest(body, loop.state[0], depth - 1);
  return node_output(counted_loop_end(&loop, VALUES(next)), 0);
}

TEST(a_nest_of_short_loops_can_be_stopped) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 1");
  Tiers tiers = tiers_compile(sketch_finish(&sketch, VALUES(build_nest(builder, x, 6))));
  Tensor *output;
  atomic_uint cancel = 1;
  RunOptions cancelled = {.cancel = &cancel, .cancel_seen = 0};
  assert_fails(program_run(tiers.native, &cancelled, sketch.inputs, &output), "was cancelled");
  RunOptions hurried = {.time_limit = 0.01};
  assert_fails(program_run(tiers.native, &hurried, sketch.inputs, &output), "time limit");
  finish(&sketch, &tiers);
}

TEST(a_list_of_scalars_grows_and_is_read_back) {
  enum { LENGTH = 5000 };
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value extra = sketch_input(&sketch, "int32 0");
  Type element = type_scalar(DTYPE_INT32);
  CountedLoop up;
  Builder *body =
      counted_loop_begin(&up, builder, LENGTH, VALUES(build_empty_list(builder, &element)));
  Value longer = build_binary(body, OP_TensorListPushBack, up.state[0], up.counter);
  Value list = node_output(counted_loop_end(&up, VALUES(longer)), 0);
  CountedLoop down;
  body = counted_loop_begin(&down, builder, LENGTH, VALUES(build_int32(builder, 0)));
  Value item = build_list_item(body, list, build_add(body, down.counter, extra),
                               build_partial_shape(body, &SHAPE_SCALAR), DTYPE_INT32);
  Node *sum = counted_loop_end(&down, VALUES(build_add(body, down.state[0], item)));
  Tiers tiers = tiers_compile(sketch_finish(&sketch, VALUES(node_output(sum, 0))));
  assert_tiers(&tiers, TEXTS("int32 0"), TEXTS("int32 12497500"));
  assert_tiers_fail(&tiers, TEXTS("int32 1"), "in iteration 4999 of loop");
  assert_tiers_fail(&tiers, TEXTS("int32 -1"), "in iteration 0 of loop");
  finish(&sketch, &tiers);
}

TEST(a_chain_takes_broadcasts_and_sums_and_may_work_in_place) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value grid = sketch_random_input(&sketch, SHAPE(37, 131));
  Value row = sketch_random_input(&sketch, SHAPE(131));
  Value column = sketch_random_input(&sketch, SHAPE(37, 1));
  Value scale = sketch_random_input(&sketch, SHAPE_SCALAR);
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 3, VALUES(grid, scale));
  Value scaled = build_multiply(body, build_add(body, loop.state[0], row), loop.state[1]);
  Value next = build_unary(body, OP_Tanh, build_subtract(body, scaled, column));
  Value mean = build_reduce(body, OP_Mean, build_multiply(body, next, next),
                            INT32_VECTOR(body, 0, 1), false);
  Node *node = counted_loop_end(&loop, VALUES(next, mean));
  Tiers tiers =
      tiers_compile(sketch_finish(&sketch, VALUES(node_output(node, 0), node_output(node, 1))));
  assert_true(count_in_source(tiers.native, "void chain_") > 0);
  Tensor **outputs;
  assert_ok(tiers_run(&tiers, sketch.inputs, &outputs));
  finish(&sketch, &tiers);
}

/* Runs a long loop on each element of a vector. */
static Function *slow_map(Sketch *sketch) {
  enum { LENGTH = 64 };
  Builder *builder = sketch_begin(sketch);
  Value xs = sketch_random_input(sketch, SHAPE(LENGTH));
  Value scalar_shape = build_partial_shape(builder, &SHAPE_SCALAR);
  Value list =
      build(builder, OP_TensorListReserve, VALUES(scalar_shape, build_int32(builder, LENGTH)),
            ATTRS(attr_type("element_dtype", DTYPE_FLOAT64)));
  CountedLoop map;
  Builder *body = counted_loop_begin(&map, builder, LENGTH, VALUES(list));
  Value x = build(body, OP_GatherV2, VALUES(xs, map.counter, build_int32(body, 0)), NO_ATTRS);
  Value y = build_nest(body, x, 1);
  list = build(body, OP_TensorListSetItem, VALUES(map.state[0], map.counter, y), NO_ATTRS);
  list = node_output(counted_loop_end(&map, VALUES(list)), 0);
  return sketch_finish(sketch, VALUES(build_list_stack(builder, list, value_type(y))));
}

/* Gives the trace, which lives as long as the library. */
static const char *run_with_options(Sketch *sketch, Function *root, CompileOptions options,
                                    Tensor **out_result) {
  State *state;
  Program *program;
  Buffer trace = {0};
  assert_ok(state_create(&(Host){0}, &state));
  assert_ok(compile_function(root, state, &options, &program));
  assert_null(program_native_refusal(program));
  /* The map, the loop in its body, and that loop in lanes. */
  assert_int_equal(count_in_source(program, "Status loop_"), options.observed ? 1 : 3);
  RunOptions run = {.trace = options.observed ? &trace : NULL};
  assert_ok(program_run(program, &run, sketch->inputs, out_result));
  assert_ok(arena_adopt_tensor(&sketch->library->arena, *out_result));
  const char *text;
  assert_ok(arena_string(&sketch->library->arena, buffer_bytes(&trace), &text));
  buffer_free(&trace);
  program_free(program);
  state_free(state);
  return text;
}

TEST(a_parallel_loop_is_compiled_with_its_body) {
  Sketch sketch;
  Function *root = slow_map(&sketch);
  Tensor *result;
  run_with_options(&sketch, root, (CompileOptions){.threads = 2, .native = true}, &result);
  assert_true(tensor_equal(result, sketch_run(&sketch, root)[0]));
  library_free(sketch.library);
}

TEST(a_trace_is_the_same) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 1");
  Function *root = sketch_finish(&sketch, VALUES(build_nest(builder, x, 2)));
  Tensor *result;
  CompileOptions options = {.observed = true};
  const char *expected = run_with_options(&sketch, root, options, &result);
  assert_non_null(strstr(expected, "1000"));
  options.native = true;
  assert_string_equal(run_with_options(&sketch, root, options, &result), expected);
  library_free(sketch.library);
}

/* A float32 value that broadcasts to `space`: a new input, perhaps sliced and padded. */
static Value random_view(Builder *builder, Dice *dice, const Shape *space, Tensor **out_input) {
  Shape shape = *space;
  int64_t begins[MAX_RANK];
  int64_t sizes[MAX_RANK];
  int64_t margins[MAX_RANK][2] = {{0}};
  for (int axis = 0; axis < space->rank; axis++) {
    int kind = dice_below(dice, 4);
    sizes[axis] = kind == 0 ? 1 : space->dims[axis];
    for (int end = 0; kind == 1 && sizes[axis] > 2 && end < 2; end++) {
      margins[axis][end] = dice_below(dice, 3);
      sizes[axis] -= margins[axis][end];
    }
    begins[axis] = dice_below(dice, 2);
    shape.dims[axis] = begins[axis] + sizes[axis] + dice_below(dice, 2);
  }
  assert_ok(tensor_create(DTYPE_FLOAT32, &shape, out_input));
  assert_ok(arena_adopt_tensor(&builder->library->arena, *out_input));
  for (int64_t i = 0; i < (*out_input)->count; i++) {
    tensor_set_real(*out_input, i, dice_between(dice, -1, 1));
  }
  Type type = type_of_tensor(*out_input);
  Value slice = build(builder, OP_Slice,
                      VALUES(builder_parameter(builder, &type),
                             build_vector(builder, DTYPE_INT32, begins, space->rank),
                             build_vector(builder, DTYPE_INT32, sizes, space->rank)),
                      NO_ATTRS);
  Tensor *paddings;
  assert_ok(tensor_create_from(DTYPE_INT64, &SHAPE(space->rank, 2), margins, &paddings));
  assert_ok(arena_adopt_tensor(&builder->library->arena, paddings));
  return build_binary(builder, OP_Pad, slice, build_constant(builder, paddings));
}

TEST(chains_read_slices_broadcasts_and_margins_where_they_lie) {
  enum { CHAIN_COUNT = 24, VIEW_COUNT = 3 };
  static const int64_t ROW_LENGTHS[] = {5, 8, 24, 131, 1500};
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Dice dice = {1};
  Tensor *inputs[CHAIN_COUNT][VIEW_COUNT];
  Value results[CHAIN_COUNT];
  for (int chain = 0; chain < CHAIN_COUNT; chain++) {
    Shape space = {.rank = 1 + dice_below(&dice, 4)};
    for (int axis = 0; axis < space.rank - 1; axis++) {
      space.dims[axis] = 2 + dice_below(&dice, 5);
    }
    space.dims[space.rank - 1] = ROW_LENGTHS[dice_below(&dice, COUNT_OF(ROW_LENGTHS))];
    Value views[VIEW_COUNT];
    for (int i = 0; i < VIEW_COUNT; i++) {
      views[i] = random_view(builder, &dice, &space, &inputs[chain][i]);
    }
    results[chain] = build_subtract(builder, build_multiply(builder, views[0], views[1]), views[2]);
  }
  Tiers tiers = tiers_compile(sketch_finish(&sketch, (Values){results, CHAIN_COUNT}));
  assert_true(count_in_source(tiers.native, "row++") > (cpu_has_avx2() ? 4 : 0));
  assert_true(count_in_source(tiers.native, "zeros") > 0 || !cpu_has_avx2());
  Tensor **outputs;
  assert_ok(tiers_run(&tiers, (Tensor *const *)inputs, &outputs));
  finish(&sketch, &tiers);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      native_test(division_by_zero_names_the_node_and_each_iteration),
      native_test(a_negative_integer_power_fails),
      native_test(no_name_from_the_model_is_in_the_source),
      native_test(a_kernel_that_fails_names_its_iteration),
      native_test(a_nest_of_short_loops_can_be_stopped),
      native_test(a_list_of_scalars_grows_and_is_read_back),
      native_test(a_chain_takes_broadcasts_and_sums_and_may_work_in_place),
      native_test(a_parallel_loop_is_compiled_with_its_body),
      native_test(a_trace_is_the_same),
      native_test(chains_read_slices_broadcasts_and_margins_where_they_lie),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
