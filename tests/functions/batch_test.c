/* A batch agrees with its members, and a lane that is masked off does nothing. The rules of single
 * ops are checked with their gradients, in tests/autodiff/rules_test.c. */
#include <stdio.h>

#include "api/session/pipeline.h"
#include "functions/build/array_shorthands.h"
#include "functions/build/list_shorthands.h"
#include "functions/build/loop_builder.h"
#include "tests/support/batches.h"
#include "tests/support/gradients.h"
#include "tests/support/programs.h"
#include "tests/support/random_program.h"
#include "tests/support/threaded.h"

static Function *expanded(Function *function) {
  Pipeline pipeline = {function->library, function};
  assert_ok(pipeline_differentiate(&pipeline));
  assert_ok(pipeline_specialize(&pipeline));
  return pipeline.root;
}

/* Gives how many of the programs needed no map. */
static int check_programs(int first_seed, int count, RandomProgramOptions options, int order) {
  int unmapped = 0;
  for (int seed = first_seed; seed < first_seed + count; seed++) {
    Library *library;
    Tensor *inputs[RANDOM_PROGRAM_INPUTS];
    char label[32];
    snprintf(label, sizeof label, "program %d", seed);
    options.seed = (uint64_t)seed;
    assert_ok(library_create(&library));
    random_program_inputs(options.seed, inputs);
    Function *function = expanded(random_program(library, options));
    for (int i = 0; i < order; i++) {
      function = expanded(gradient_request_of(loss_of(function), 0));
    }
    unmapped += assert_batches(function, inputs, 1 + seed % 15, label) == 0;
    for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
      tensor_release(inputs[i]);
    }
    library_free(library);
  }
  return unmapped;
}

TEST(random_programs) {
  assert_true(check_programs(0, 45, (RandomProgramOptions){.depth = 3}, 0) > 25);
}

TEST(their_gradients) {
  assert_true(check_programs(100, 30, (RandomProgramOptions){.depth = 2}, 1) > 15);
}

TEST(their_second_derivatives) {
  check_programs(200, 15, (RandomProgramOptions){.depth = 1}, 2);
}

TEST(unknown_shapes_and_recursion) {
  check_programs(300, 15, (RandomProgramOptions){.depth = 2, .hides_shapes = true}, 1);
  check_programs(400, 15, (RandomProgramOptions){.depth = 2, .has_recursion = true}, 0);
}

TEST(a_batch_has_the_gradients_of_its_members) {
  for (int seed = 500; seed < 512; seed++) {
    Library *library;
    Tensor *inputs[RANDOM_PROGRAM_INPUTS];
    Tensor *batches[RANDOM_PROGRAM_INPUTS];
    assert_ok(library_create(&library));
    random_program_inputs(seed, inputs);
    Function *function =
        expanded(random_program(library, (RandomProgramOptions){seed, .depth = 2}));
    for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
      batches[i] = i == 1 ? tensor_retain(inputs[i]) : stacked_rows(inputs[i]);
    }
    assert_gradients(batched_function(function, ~2U), batches,
                     (GradientCheck){1, .label = "a batch"});
    for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
      tensor_release(inputs[i]);
      tensor_release(batches[i]);
    }
    library_free(library);
  }
}

static Sketch sketch;

static int free_sketch(void **state) {
  (void)state;
  library_free(sketch.library);
  return 0;
}

static void check_unmapped(Values results, unsigned varied) {
  assert_int_equal(assert_batches(sketch_finish(&sketch, results), sketch.inputs, varied, "sketch"),
                   0);
}

/* `n` > 0 ? what `arms[0]` builds : `otherwise`. */
static Value end_guard(Builder *arms, Value n, Value result, Value otherwise) {
  builder_return(&arms[0], VALUES(result));
  builder_begin_inside(&arms[1], &sketch.builder, "otherwise");
  builder_return(&arms[1], VALUES(otherwise));
  Value is_positive = build_with_number(&sketch.builder, OP_Greater, n, 0);
  return node_output(build_branch(&sketch.builder, OP_If, is_positive, arms, 2), 0);
}

TEST(an_idle_lane_cannot_fail) {
  Builder *builder = sketch_begin(&sketch);
  Value n = sketch_input(&sketch, "int32 0");
  Value table = sketch_input(&sketch, "int32 [5,6,7]");
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "guarded");
  Value item = build_rows(arms, table, build_shifted(arms, n, -1));
  build_check_below(arms, "check", build_unary(arms, OP_Neg, n), 0);
  check_unmapped(VALUES(end_guard(arms, n, build_binary(arms, OP_FloorDiv, item, n), n)), 1);
}

TEST(an_idle_lane_cannot_loop_for_ever) {
  Builder *builder = sketch_begin(&sketch);
  Value n = sketch_input(&sketch, "int32 0");
  Builder arms[2];
  LoopBuilder loop;
  builder_begin_inside(&arms[0], builder, "guarded");
  assert_true(loop_begin(&loop, arms, "is_small", "double", 1));
  loop_carry(&loop, n, value_type(n));
  loop.next[0] = build_scaled(&loop.body, loop.state[0], 2);
  Node *node = loop_end(&loop, build_with_number(&loop.condition, OP_Less, loop.tested[0], 20));
  check_unmapped(VALUES(end_guard(arms, n, node_output(node, 0), n)), 1);
}

/* Ends a loop that applies `next` to its variable 0 until its variable 1 has counted to `trips`. */
static Value end_counted(LoopBuilder *loop, Value next, Value trips) {
  loop->next[0] = next;
  loop_carry_counter(loop, build_int32(loop->outer, 0), 1);
  Value proceeds = build_binary(&loop->condition, OP_Less, loop->tested[1], trips);
  return node_output(loop_end(loop, proceeds), 0);
}

TEST(the_gradient_of_nested_loops_of_varying_trips_needs_no_map) {
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 0.7");
  Value n = sketch_input(&sketch, "int32 2");
  LoopBuilder outer, inner;
  assert_true(loop_begin(&outer, builder, "has_round", "round", 2));
  loop_carry(&outer, x, value_type(x));
  assert_true(loop_begin(&inner, &outer.body, "has_step", "step", 2));
  loop_carry(&inner, outer.state[0], value_type(x));
  Value y = end_counted(&inner, build_unary(&inner.body, OP_Sin, inner.state[0]), n);
  Function *function = sketch_finish(&sketch, VALUES(end_counted(&outer, y, n)));
  function = expanded(gradient_request_of(function, 0));
  assert_int_equal(assert_batches(function, sketch.inputs, 3, "nested"), 0);
}

TEST(an_idle_lane_does_not_print) {
  Builder *builder = sketch_begin(&sketch);
  Value n = sketch_input(&sketch, "int32 0");
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "guarded");
  build_print(arms, n);
  Function *function = sketch_finish(&sketch, VALUES(end_guard(arms, n, n, n)));
  sketch.inputs[0] = stacked_rows(sketch.inputs[0]);
  assert_ok(arena_adopt_tensor(&sketch.library->arena, sketch.inputs[0]));
  assert_string_equal(witness_run(&sketch, batched_function(function, 1), 1, NO_REPORT).printed,
                      "1 2 3 ");
}

TEST(an_idle_lane_adds_no_nan_to_a_gradient) {
  Builder *builder = sketch_begin(&sketch);
  Value n = sketch_input(&sketch, "int32 0");
  Value x = sketch_input(&sketch, "float64 2");
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "guarded");
  Value root = build_unary(arms, OP_Sqrt, build_scaled_by(arms, x, n));
  Function *function = sketch_finish(&sketch, VALUES(end_guard(arms, n, root, x)));
  Tensor *inputs[] = {stacked_rows(sketch.inputs[0]), sketch.inputs[1]};
  assert_gradients(batched_function(function, 1), inputs, (GradientCheck){1, .label = "root"});
  tensor_release(inputs[0]);
}

TEST(each_lane_may_index_another_place) {
  Builder *builder = sketch_begin(&sketch);
  Value n = sketch_input(&sketch, "int32 0");
  Value x = sketch_random_input(&sketch, SHAPE(5, 4));
  Value begin = build_pack(builder, VALUES(build_int32(builder, 0), build_shifted(builder, n, -2)));
  Value ones = INT32_VECTOR(builder, 1, 1);
  Value end = build_add(builder, begin, ones);
  Attrs masks =
      ATTRS(attr_int("shrink_axis_mask", 2), attr_int("begin_mask", 1), attr_int("end_mask", 1));
  Value column = build(builder, OP_StridedSlice, VALUES(x, begin, end, ones), masks);
  Value spread = build(builder, OP_StridedSliceGrad,
                       VALUES(build_shape(builder, x), begin, end, ones, column), masks);
  Value corner = build_pack(builder, VALUES(n, build_int32(builder, 1)));
  Value window = build(builder, OP_Slice, VALUES(x, corner, INT32_VECTOR(builder, 2, 2)), NO_ATTRS);
  Type row = type_of(DTYPE_FLOAT64, &SHAPE(4));
  Value list = build_binary(builder, OP_TensorListFromTensor, x, INT32_VECTOR(builder, 4));
  Value item = build_list_item(builder, list, n, INT32_VECTOR(builder, 4), DTYPE_FLOAT64);
  list = build(builder, OP_TensorListSetItem, VALUES(list, n, build_scaled(builder, item, 3)),
               NO_ATTRS);
  Function *function =
      sketch_finish(&sketch, VALUES(column, spread, window, build_picked(builder, x, n, 1),
                                    build_list_stack(builder, list, &row)));
  for (unsigned varied = 1; varied < 4; varied++) {
    assert_int_equal(assert_batches(function, sketch.inputs, varied, "indexing"), 0);
  }
}

TEST(shapes_that_differ_by_lane_become_a_map) {
  Builder *builder = sketch_begin(&sketch);
  Value numbers = build_iota(builder, sketch_input(&sketch, "int32 0"));
  Value sum = build_reduce(builder, OP_Sum, numbers, build_int32(builder, 0), false);
  assert_int_equal(assert_batches(sketch_finish(&sketch, VALUES(sum)), sketch.inputs, 1, "sum"), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_programs),
      cmocka_unit_test(their_gradients),
      cmocka_unit_test(their_second_derivatives),
      cmocka_unit_test(unknown_shapes_and_recursion),
      cmocka_unit_test(a_batch_has_the_gradients_of_its_members),
      cmocka_unit_test_teardown(an_idle_lane_cannot_fail, free_sketch),
      cmocka_unit_test_teardown(an_idle_lane_cannot_loop_for_ever, free_sketch),
      cmocka_unit_test_teardown(the_gradient_of_nested_loops_of_varying_trips_needs_no_map,
                                free_sketch),
      cmocka_unit_test_teardown(an_idle_lane_does_not_print, free_sketch),
      cmocka_unit_test_teardown(an_idle_lane_adds_no_nan_to_a_gradient, free_sketch),
      cmocka_unit_test_teardown(each_lane_may_index_another_place, free_sketch),
      cmocka_unit_test_teardown(shapes_that_differ_by_lane_become_a_map, free_sketch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
