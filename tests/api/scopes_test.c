/* The builder's loops, branches, maps, scans and functions compute what they say. */
#include "tests/support/public_api.h"

static whorl_value plus(whorl_graph *graph, whorl_value x, double amount) {
  return whorl_add(graph, x, whorl_scalar_like(graph, x, amount));
}

static whorl_value is_below(whorl_graph *graph, whorl_value x, double limit) {
  return whorl_less(graph, x, whorl_scalar_like(graph, x, limit));
}

GRAPH_TEST(nested_loops_capture_from_every_level) {
  whorl_value step = whorl_integer(graph, 100);
  whorl_value total = whorl_integer(graph, 0);
  whorl_value row = whorl_for_begin(graph, NULL, whorl_integer(graph, 3), &total, 1);
  whorl_value column = whorl_for_begin(graph, NULL, row, &total, 1);
  total = whorl_add(graph, whorl_add(graph, total, step), whorl_add(graph, row, column));
  whorl_loop_end(graph, &total, 1);
  whorl_loop_end(graph, &total, 1);
  assert_value(graph, total, "int32 306");
}

GRAPH_TEST(a_loop_of_no_trips_gives_its_initial_values) {
  whorl_value x = real_constant(graph, 7);
  whorl_for_begin(graph, NULL, whorl_scalar(graph, WHORL_INT64, 0), &x, 1);
  x = plus(graph, x, 1);
  whorl_loop_end(graph, &x, 1);
  assert_value(graph, x, "float64 7");
}

GRAPH_TEST(a_body_may_use_what_its_condition_computed) {
  whorl_value x = whorl_integer(graph, 1);
  whorl_loop_begin(graph, "doubling", &x, 1);
  whorl_value doubled = whorl_add(graph, plus(graph, x, 0), x);
  whorl_loop_while(graph, is_below(graph, doubled, 100));
  x = doubled;
  whorl_loop_end(graph, &x, 1);
  assert_value(graph, x, "int32 64");
}

GRAPH_TEST(a_relaxed_variable_may_grow) {
  whorl_value x = whorl_relax_shape(graph, whorl_literal(graph, WHORL_INT32, "[]"), SIZES(-1));
  whorl_value index = whorl_for_begin(graph, NULL, whorl_integer(graph, 3), &x, 1);
  x = whorl_concat(graph, VALUE_LIST(x, whorl_reshape(graph, index, SIZES(1))), 0);
  whorl_loop_end(graph, &x, 1);
  assert_int_equal(whorl_value_size(graph, x, 0), WHORL_UNKNOWN);
  assert_value(graph, x, "int32 [0,1,2]");
}

GRAPH_TEST(a_condition_with_one_element_counts_as_that_element) {
  whorl_value x = real_constant(graph, 1);
  whorl_if_begin(graph, NULL, whorl_literal(graph, WHORL_BOOL, "[[false]]"));
  whorl_else(graph, &x, 1);
  x = plus(graph, x, 1);
  whorl_if_end(graph, &x, 1);
  assert_value(graph, x, "float64 2");
}

GRAPH_TEST(a_case_picks_its_last_arm_for_an_index_out_of_range) {
  whorl_value index = whorl_literal(graph, WHORL_INT32, "[0, 1, 2, -5]");
  whorl_map_begin(graph, NULL, &index, 1);
  whorl_case_begin(graph, NULL, index);
  whorl_case_next(graph, VALUE_LIST(whorl_integer(graph, 10)));
  whorl_case_next(graph, VALUE_LIST(plus(graph, index, 20)));
  whorl_case_end(graph, &index, 1);
  whorl_map_end(graph, &index, 1);
  assert_value(graph, index, "int32 [10,21,2,-5]");
}

GRAPH_TEST(a_scan_carries_state_and_stacks_results) {
  whorl_value sum = whorl_literal(graph, WHORL_FLOAT32, "[0, 0]");
  whorl_value sequences[] = {whorl_literal(graph, WHORL_FLOAT32, "[[1, 2], [3, 4], [5, 6]]"),
                             whorl_literal(graph, WHORL_FLOAT32, "[1, 10, 100]")};
  whorl_value index = whorl_scan_begin(graph, NULL, &sum, 1, sequences, 2);
  sum = whorl_add(graph, sum, whorl_multiply(graph, sequences[0], sequences[1]));
  whorl_value results[] = {sum, index};
  whorl_scan_end(graph, &sum, 1, results, 2);
  assert_int_equal(whorl_value_size(graph, results[0], 0), 3);
  assert_value(graph, sum, "float32 [531,642]");
  assert_value(graph, results[0], "float32 [[1,2],[31,42],[531,642]]");
  assert_value(graph, results[1], "int32 [0,1,2]");
}

GRAPH_TEST(a_map_over_nothing_keeps_the_shape_of_its_results) {
  whorl_value x = whorl_range(graph, whorl_integer(graph, 0));
  whorl_map_begin(graph, NULL, &x, 1);
  x = whorl_fill(graph, x, SIZES(3));
  whorl_map_end(graph, &x, 1);
  assert_value(graph, x, "int32[0,3] []");
}

GRAPH_TEST(a_recursive_call_passes_on_what_is_captured_after_it) {
  whorl_value base = real_constant(graph, 2);
  whorl_value scale = real_constant(graph, 3);
  whorl_function_begin(graph, "power");
  whorl_value n = whorl_parameter(graph, WHORL_INT32, 0, NULL);
  whorl_declare_result(graph, WHORL_FLOAT64, 0, NULL);
  whorl_if_begin(graph, NULL, is_below(graph, n, 1));
  whorl_else(graph, VALUE_LIST(real_constant(graph, 1)));
  whorl_value result = whorl_call(graph, "power", VALUE_LIST(plus(graph, n, -1)));
  whorl_if_end(graph, &result, 1);
  whorl_function_end(graph, VALUE_LIST(whorl_multiply(graph, result, base)));

  whorl_value y =
      whorl_multiply(graph, scale, whorl_call(graph, "power", VALUE_LIST(whorl_integer(graph, 4))));
  assert_value(graph, y, "float64 96");
  assert_value(graph, whorl_gradient(graph, y, base), "float64 240");
}

static void begin_parity(whorl_graph *graph, const char *name, whorl_value *out_n) {
  whorl_function_begin(graph, name);
  *out_n = whorl_parameter(graph, WHORL_INT32, 0, NULL);
  whorl_declare_result(graph, WHORL_BOOL, 0, NULL);
}

static void end_parity(whorl_graph *graph, whorl_value n, whorl_value at_zero, const char *other) {
  whorl_if_begin(graph, NULL, is_below(graph, n, 1));
  whorl_else(graph, &at_zero, 1);
  whorl_value result = whorl_call(graph, other, VALUE_LIST(plus(graph, n, -1)));
  whorl_if_end(graph, &result, 1);
  whorl_function_end(graph, &result, 1);
}

GRAPH_TEST(functions_may_call_each_other) {
  whorl_value yes = whorl_scalar(graph, WHORL_BOOL, 1);
  whorl_value no = whorl_scalar(graph, WHORL_BOOL, 0);
  whorl_value even_n;
  whorl_value odd_n;
  begin_parity(graph, "is_even", &even_n);
  begin_parity(graph, "is_odd", &odd_n);
  end_parity(graph, odd_n, no, "is_even");
  end_parity(graph, even_n, yes, "is_odd");
  assert_value(graph, whorl_call(graph, "is_odd", VALUE_LIST(whorl_integer(graph, 7))), "bool 1");
}

GRAPH_TEST(effects_in_a_scope_keep_their_order) {
  whorl_value total = whorl_variable(graph, "total", whorl_integer(graph, 0));
  whorl_value index = whorl_for_begin(graph, NULL, whorl_integer(graph, 3), NULL, 0);
  whorl_value before = whorl_read(graph, total);
  whorl_if_begin(graph, NULL, whorl_not_equal(graph, index, whorl_integer(graph, 1)));
  whorl_assign_add(graph, total, plus(graph, index, 1));
  whorl_if_end(graph, NULL, 0);
  whorl_print(graph, "{} to {}", VALUE_LIST(before, total));
  whorl_name(graph, whorl_loop_end(graph, NULL, 0), "go");

  whorl_session *session = whorl_session_create(graph);
  assert_prints(session, "go", "0 to 1\n1 to 1\n1 to 4\n");
  assert_prints(session, "go", "4 to 5\n5 to 5\n5 to 8\n");
  whorl_session_free(session);
}

GRAPH_TEST(the_top_level_orders_effects_only_within_a_block) {
  whorl_print(graph, "never", NULL, 0);
  whorl_block_begin(graph);
  whorl_print(graph, "one", NULL, 0);
  whorl_print(graph, "two", NULL, 0);
  whorl_block_end(graph, "first");
  whorl_block_begin(graph);
  whorl_print(graph, "three", NULL, 0);
  whorl_block_end(graph, "second");

  whorl_session *session = whorl_session_create(graph);
  assert_prints(session, "second", "three\n");
  assert_prints(session, "first", "one\ntwo\n");
  whorl_session_free(session);
}

GRAPH_TEST(a_hand_wired_loop_runs_and_has_a_gradient) {
  whorl_value start = real_constant(graph, 1.5);
  whorl_value x = whorl_loop_merge(graph, whorl_enter(graph, start, "squaring", 0));
  whorl_value done;
  whorl_value live;
  whorl_switch(graph, x, whorl_loop_cond(graph, is_below(graph, x, 5)), &done, &live);
  whorl_back_edge(graph, x, whorl_next_iteration(graph, whorl_square(graph, live)));
  whorl_value y = whorl_exit(graph, done);
  assert_value(graph, y, "float64 5.0625");
  assert_value(graph, whorl_gradient(graph, y, start), "float64 13.5");
}

GRAPH_TEST(a_hand_wired_branch_merges_its_live_side) {
  whorl_value sides[2];
  whorl_switch(graph, real_constant(graph, 3), whorl_literal(graph, WHORL_BOOL, "[true]"),
               &sides[0], &sides[1]);
  whorl_value merge =
      whorl_merge(graph, VALUE_LIST(whorl_negate(graph, sides[0]), whorl_square(graph, sides[1])));
  assert_value(graph, merge, "float64 9");
  assert_value(graph, whorl_output(graph, merge, 1), "int32 1");
}

GRAPH_TEST(any_op_can_be_built_with_its_attributes) {
  whorl_value x = whorl_literal(graph, WHORL_FLOAT32, "[[[3], [9], [5]]]");
  whorl_attr_int(graph, "squeeze_dims", 0);
  whorl_attr_int(graph, "squeeze_dims", 2);
  whorl_attr_list(graph, "squeeze_dims");
  x = whorl_op(graph, "Squeeze", NULL, &x, 1);
  whorl_attr_bool(graph, "sorted", 1);
  whorl_value top = whorl_op(graph, "TopKV2", "top", VALUE_LIST(x, whorl_integer(graph, 2)));
  assert_string_equal(whorl_value_name(graph, whorl_output(graph, top, 1)), "top:1");
  assert_value(graph, whorl_output(graph, top, 1), "int32 [1,2]");
}

GRAPH_TEST(one_can_build_on_a_graph_that_was_read) {
  whorl_function_begin(graph, "twice");
  whorl_value parameter = whorl_parameter(graph, WHORL_FLOAT64, WHORL_UNKNOWN, NULL);
  whorl_function_end(graph, VALUE_LIST(whorl_add(graph, parameter, parameter)));
  whorl_name(graph, whorl_square(graph, whorl_literal(graph, WHORL_FLOAT64, "[1, 2]")), "squares");
  char *bytes;
  int64_t size;
  assert_done(whorl_graph_encode(graph, 1, &bytes, &size));
  whorl_graph *read;
  assert_done(whorl_graph_decode(bytes, size, NULL, &read));
  whorl_text_free(bytes);

  whorl_value squares = whorl_find(read, "squares:0");
  assert_int_equal(whorl_value_size(read, squares, 0), 2);
  assert_value(read, whorl_call(read, "twice", &squares, 1), "float64 [2,8]");
  whorl_graph_free(read);
}

GRAPH_TEST(a_second_derivative_is_the_same_in_every_run) {
  whorl_value k = whorl_placeholder(graph, "k", WHORL_FLOAT64, 0, NULL);
  whorl_value x = real_constant(graph, 1);
  whorl_for_begin(graph, NULL, whorl_integer(graph, 20), &x, 1);
  x = whorl_multiply(graph, x, k);
  whorl_loop_end(graph, &x, 1);
  whorl_value curvature = whorl_gradient(graph, whorl_gradient(graph, x, k), k);
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "k", "1");
  whorl_step_fetch(step, whorl_value_name(graph, curvature));
  for (int run = 0; run < 3; run++) {
    assert_done(whorl_step_run(step));
    assert_result(step, 0, "float64 380");
  }
  whorl_step_free(step);
}

GRAPH_TEST(seeds_weight_a_gradient) {
  whorl_value x = whorl_name(graph, whorl_literal(graph, WHORL_FLOAT64, "[1, 2]"), "x");
  whorl_value y = whorl_name(graph, whorl_square(graph, x), "y");
  whorl_value seed = whorl_name(graph, whorl_literal(graph, WHORL_FLOAT64, "[10, 100]"), "seed");
  whorl_value gradient;
  whorl_gradients(graph, &y, &seed, 1, &x, 1, 0, &gradient);
  assert_value(graph, gradient, "float64 [20,400]");
  assert_done(
      whorl_graph_add_gradients(graph, "by_name", TEXTS("y"), TEXTS("seed"), 1, TEXTS("x"), 1, 0));
  assert_value(graph, whorl_find(graph, "by_name/0"), "float64 [20,400]");
  assert_refused(whorl_graph_add_gradients(graph, "by_name", TEXTS("y"), NULL, 1, TEXTS("x"), 1, 0),
                 "already has a node 'by_name/0'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(nested_loops_capture_from_every_level),
      cmocka_unit_test(a_loop_of_no_trips_gives_its_initial_values),
      cmocka_unit_test(a_body_may_use_what_its_condition_computed),
      cmocka_unit_test(a_relaxed_variable_may_grow),
      cmocka_unit_test(a_condition_with_one_element_counts_as_that_element),
      cmocka_unit_test(a_case_picks_its_last_arm_for_an_index_out_of_range),
      cmocka_unit_test(a_scan_carries_state_and_stacks_results),
      cmocka_unit_test(a_map_over_nothing_keeps_the_shape_of_its_results),
      cmocka_unit_test(a_recursive_call_passes_on_what_is_captured_after_it),
      cmocka_unit_test(functions_may_call_each_other),
      cmocka_unit_test(effects_in_a_scope_keep_their_order),
      cmocka_unit_test(the_top_level_orders_effects_only_within_a_block),
      cmocka_unit_test(a_hand_wired_loop_runs_and_has_a_gradient),
      cmocka_unit_test(a_hand_wired_branch_merges_its_live_side),
      cmocka_unit_test(any_op_can_be_built_with_its_attributes),
      cmocka_unit_test(one_can_build_on_a_graph_that_was_read),
      cmocka_unit_test(a_second_derivative_is_the_same_in_every_run),
      cmocka_unit_test(seeds_weight_a_gradient),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
