/* Which loops run their iterations in parallel, and that nobody can tell from the outcome. */
#include "autodiff/autodiff.h"
#include "executor/kernel.h"
#include "functions/build/list_shorthands.h"
#include "tests/support/gradients.h"
#include "tests/support/random_program.h"
#include "tests/support/script.h"
#include "tests/support/threaded.h"

/* A loop named "map" whose one variable starts as the input `x`. */
static Sketch sketch;
static CountedLoop loop;
static Value x;

static Builder *begin_sketch(void) {
  Builder *builder = sketch_begin(&sketch);
  x = sketch_random_input(&sketch, SHAPE(4));
  name_next_nodes(builder, "map");
  return builder;
}

static Builder *begin_loop(Builder *outer, int trips) {
  return counted_loop_begin(&loop, outer, trips, VALUES(x));
}

/* Work that depends on the counter alone, and whose length does too. */
static Value uneven_work(Builder *body, Value counter) {
  Value trips =
      build_binary(body, OP_FloorMod, build_cast(body, counter, DTYPE_INT32), build_int32(body, 5));
  return build_churn(body, build_scaled_by(body, x, counter), trips);
}

/* The result depends on the order of the terms. */
static Value fold_in(Builder *body, Value sum, Value term) {
  return build_add(body, build_multiply(body, sum, build_scalar_like(body, sum, 0.99)), term);
}

static Function *finish_with(Value term) {
  Node *node = counted_loop_end(&loop, VALUES(fold_in(&loop.body, loop.state[0], term)));
  return sketch_finish(&sketch, VALUES(node_output(node, 0)));
}

static Witness check_maps(Function *function, int map_count) {
  assert_int_equal(count_forks(function, DO_PRODUCE), map_count);
  return witness_any_threads(&sketch, function);
}

static int free_sketch(void **state) {
  (void)state;
  library_free(sketch.library);
  sketch.library = NULL;
  return 0;
}

TEST(any_number_of_iterations_is_folded_in_order) {
  static const int trips[] = {2, 3, 8, 17, 2500};
  for (int i = 0; i < COUNT_OF(trips); i++) {
    Builder *body = begin_loop(begin_sketch(), trips[i]);
    assert_string_equal(check_maps(finish_with(uneven_work(body, loop.counter)), 1).error, "");
    free_sketch(NULL);
  }
}

TEST(little_work_stays_on_one_thread) {
  Builder *body = begin_loop(begin_sketch(), 1000);
  check_maps(finish_with(build_scaled_by(body, x, loop.counter)), 0);
}

TEST(a_recurrence_stays_serial) {
  Builder *body = begin_loop(begin_sketch(), 10);
  check_maps(finish_with(build_churn(body, loop.state[0], loop.counter)), 0);
}

/* for (i = start; i `test` limit && j < 40; i += step, j++), with a fed limit. */
static void check_counting(DType dtype, int start, Op test, const char *limit_text, int step) {
  Builder *builder = begin_sketch();
  Value limit = sketch_input(&sketch, limit_text);
  Value initial[] = {build_scalar(builder, dtype, start), build_int32(builder, 0), x};
  Builder parts[2];
  Value state[2][3];
  for (int part = 0; part < 2; part++) {
    builder_begin_inside(&parts[part], builder, "part");
    for (int i = 0; i < 3; i++) {
      state[part][i] = builder_parameter(&parts[part], value_type(initial[i]));
    }
  }
  Value first = build_binary(&parts[0], test, state[0][0], limit);
  Value second = build_binary(&parts[0], OP_Greater, build_int32(&parts[0], 40), state[0][1]);
  builder_return(&parts[0], VALUES(build_binary(&parts[0], OP_LogicalAnd, first, second)));
  Builder *body = &parts[1];
  Value sum = fold_in(body, state[1][2], uneven_work(body, state[1][0]));
  builder_return(body, VALUES(build_add(body, state[1][0], build_scalar(body, dtype, step)),
                              build_add(body, state[1][1], build_int32(body, 1)), sum));
  Node *node = build_loop(builder, (Values){initial, 3}, &parts[0], body);
  check_maps(sketch_finish(&sketch, VALUES(node_output(node, 0), node_output(node, 2))), 1);
  free_sketch(NULL);
}

TEST(counters_go_either_way_by_any_step) {
  check_counting(DTYPE_INT32, 0, OP_Less, "int32 0", 1);
  check_counting(DTYPE_INT32, 0, OP_Less, "int32 1", 1);
  check_counting(DTYPE_INT32, -7, OP_Less, "int32 20", 3);
  check_counting(DTYPE_INT32, -7, OP_LessEqual, "int32 20", 3);
  check_counting(DTYPE_INT32, 30, OP_Greater, "int32 1", -2);
  check_counting(DTYPE_INT64, 30, OP_GreaterEqual, "int64 0", -1);
  check_counting(DTYPE_INT32, -5, OP_LessEqual, "int32 2147483647", 1);
  check_counting(DTYPE_INT64, -5, OP_Less, "int64 9223372036854775807", 2);
}

TEST(maps_nest_and_are_entered_again) {
  for (int is_carried = 0; is_carried < 2; is_carried++) {
    Builder *body = begin_loop(begin_sketch(), 9);
    Value start = is_carried ? loop.state[0] : build_scaled_by(body, x, loop.counter);
    CountedLoop inner;
    Builder *inner_body = counted_loop_begin(&inner, body, 11, VALUES(start));
    Value term = build_churn(inner_body, start, inner.counter);
    Node *node = counted_loop_end(&inner, VALUES(fold_in(inner_body, inner.state[0], term)));
    check_maps(finish_with(node_output(node, 0)), is_carried ? 1 : 2);
    free_sketch(NULL);
  }
}

TEST(the_earliest_failing_iteration_is_told) {
  Builder *body = begin_loop(begin_sketch(), 300);
  Value term = uneven_work(body, loop.counter);
  build_check_below(body, "check", loop.counter, 123);
  const char *error = check_maps(finish_with(term), 1).error;
  assert_contains(error, "node 'check'");
  assert_contains(error, "in iteration 123 of loop 'map'");
}

TEST(a_failure_stops_later_iterations_that_would_not_end) {
  Builder *body = begin_loop(begin_sketch(), 8);
  Value is_late = build_binary(body, OP_Greater, loop.counter, build_int32(body, 0));
  Value trips = build_select(body, is_late, build_int32(body, INT32_MAX), build_int32(body, 200));
  Value term = build_churn(body, x, trips);
  build_check_below(body, "check", loop.counter, 0);
  assert_contains(check_maps(finish_with(term), 1).error, "in iteration 0 of loop 'map'");
}

TEST(effects_after_the_work_keep_their_order_up_to_a_failure) {
  Builder *body = begin_loop(begin_sketch(), 20);
  Value term = uneven_work(body, loop.counter);
  build_check_below(body, "check", loop.counter, 6);
  build_print(body, loop.counter);
  assert_string_equal(check_maps(finish_with(term), 1).printed, "0 1 2 3 4 5 ");
}

TEST(work_never_overtakes_an_effect) {
  Builder *body = begin_loop(begin_sketch(), 20);
  build_print(body, loop.counter);
  build_check_below(body, "check", loop.counter, 3);
  Function *function = finish_with(uneven_work(body, loop.counter));
  assert_string_equal(check_maps(function, 0).printed, "0 1 2 3 ");
}

TEST(a_variable_ties_only_if_the_loop_writes_one) {
  for (int writes = 0; writes < 2; writes++) {
    Builder *builder = begin_sketch();
    Value variable = script_variable(builder, "v", "float64 [1,2,3,4]");
    Builder *body = begin_loop(builder, 12);
    Value term = build_churn(body, script_read(body, variable), loop.counter);
    if (writes) {
      build_node(body, OP_AssignVariableOp, VALUES(variable, term), NO_ATTRS);
    }
    check_maps(finish_with(term), !writes);
    free_sketch(NULL);
  }
}

static Value new_array(Builder *builder, int size) {
  return build(builder, OP_TensorArrayV3, VALUES(build_int32(builder, size)),
               ATTRS(attr_type("dtype", DTYPE_FLOAT64), attr_shape("element_shape", &SHAPE(4))));
}

static Value through_array(Builder *body, Value array, Value index, Value element) {
  Value flow = build_scalar(body, DTYPE_FLOAT32, 0);
  flow = build(body, OP_TensorArrayWriteV3, VALUES(array, index, element, flow), NO_ATTRS);
  return build(body, OP_TensorArrayReadV3, VALUES(array, index, flow),
               ATTRS(attr_type("dtype", DTYPE_FLOAT64)));
}

TEST(an_array_ties_only_if_iterations_share_it) {
  for (int is_shared = 0; is_shared < 2; is_shared++) {
    Builder *builder = begin_sketch();
    Value outer = new_array(builder, 12);
    Builder *body = begin_loop(builder, 12);
    Value element = through_array(body, is_shared ? outer : new_array(body, 12), loop.counter, x);
    Function *function = finish_with(build_churn(body, element, loop.counter));
    assert_string_equal(check_maps(function, !is_shared).error, "");
    free_sketch(NULL);
  }
}

TEST(marks_of_reading_do_not_tie_and_still_fail_in_their_iteration) {
  Builder *builder = begin_sketch();
  Value array = new_array(builder, 30);
  Builder *body = begin_loop(builder, 30);
  Value index = build_binary(body, OP_FloorMod, loop.counter, build_int32(body, 19));
  build_node(body, OP_MarkRead, VALUES(array, index), NO_ATTRS);
  Function *function = finish_with(uneven_work(body, loop.counter));
  assert_contains(check_maps(function, 1).error, "in iteration 19 of loop 'map'");
}

TEST(a_list_that_is_popped_does_not_tie) {
  for (int trips = 20; trips <= 22; trips += 2) {
    Builder *builder = begin_sketch();
    Value shape = INT32_VECTOR(builder, 4);
    Value rows = sketch_random_input(&sketch, SHAPE(20, 4));
    Value list = build(builder, OP_TensorListFromTensor, VALUES(rows, shape), NO_ATTRS);
    Builder *body = counted_loop_begin(&loop, builder, trips, VALUES(x, list));
    Node *pop = build_node(body, OP_TensorListPopBack, VALUES(loop.state[1], shape),
                           ATTRS(attr_type("element_dtype", DTYPE_FLOAT64)));
    Value sum = fold_in(body, loop.state[0], build_churn(body, node_output(pop, 1), loop.counter));
    Node *node = counted_loop_end(&loop, VALUES(sum, node_output(pop, 0)));
    const char *error = check_maps(sketch_finish(&sketch, VALUES(node_output(node, 0))), 1).error;
    assert_int_equal(strstr(error, "empty list") != NULL, trips > 20);
    free_sketch(NULL);
  }
}

/* Maps a random program over scaled copies of the input. */
static Function *map_random_program(RandomProgramOptions options) {
  Builder *builder = sketch_begin(&sketch);
  Function *program = random_program(sketch.library, options);
  x = sketch_random_input(&sketch, SHAPE(3));
  Value scalar = sketch_random_input(&sketch, SHAPE_SCALAR);
  Builder *body =
      counted_loop_begin(&loop, builder, 10, VALUES(build_empty_list(builder, value_type(x))));
  Value size = build_binary(body, OP_FloorMod, loop.counter, build_int32(body, 4));
  Value scaled = build_unary(body, OP_Sin, build_scaled_by(body, x, loop.counter));
  Node *call =
      build_control(body, OP_StatefulPartitionedCall, VALUES(scaled, x, scalar, size), &program, 1);
  Value list = build_binary(body, OP_TensorListPushBack, loop.state[0], node_output(call, 0));
  list = node_output(counted_loop_end(&loop, VALUES(list)), 0);
  return sketch_finish(&sketch, VALUES(build_list_stack(builder, list, value_type(x))));
}

TEST(random_programs_and_their_gradients_map_alike_on_any_threads) {
  int maps[2] = {0};
  for (int seed = 0; seed < 24; seed++) {
    Function *function = map_random_program((RandomProgramOptions){
        seed, .depth = 3, .hides_shapes = seed % 3 == 0, .has_recursion = seed % 5 == 0});
    if (seed % 2) {
      assert_ok(expand_requests(gradient_request_of(function, 0), &function));
    }
    assert_ok(optimize_function(function, &function));
    maps[seed % 2] += count_forks(function, DO_PRODUCE);
    assert_string_equal(witness_any_threads(&sketch, function).error, "");
    free_sketch(NULL);
  }
  assert_true(maps[0] > 0 && maps[1] > 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(any_number_of_iterations_is_folded_in_order, free_sketch),
      cmocka_unit_test_teardown(little_work_stays_on_one_thread, free_sketch),
      cmocka_unit_test_teardown(a_recurrence_stays_serial, free_sketch),
      cmocka_unit_test_teardown(counters_go_either_way_by_any_step, free_sketch),
      cmocka_unit_test_teardown(maps_nest_and_are_entered_again, free_sketch),
      cmocka_unit_test_teardown(the_earliest_failing_iteration_is_told, free_sketch),
      cmocka_unit_test_teardown(a_failure_stops_later_iterations_that_would_not_end, free_sketch),
      cmocka_unit_test_teardown(effects_after_the_work_keep_their_order_up_to_a_failure,
                                free_sketch),
      cmocka_unit_test_teardown(work_never_overtakes_an_effect, free_sketch),
      cmocka_unit_test_teardown(a_variable_ties_only_if_the_loop_writes_one, free_sketch),
      cmocka_unit_test_teardown(an_array_ties_only_if_iterations_share_it, free_sketch),
      cmocka_unit_test_teardown(marks_of_reading_do_not_tie_and_still_fail_in_their_iteration,
                                free_sketch),
      cmocka_unit_test_teardown(a_list_that_is_popped_does_not_tie, free_sketch),
      cmocka_unit_test_teardown(random_programs_and_their_gradients_map_alike_on_any_threads,
                                free_sketch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
