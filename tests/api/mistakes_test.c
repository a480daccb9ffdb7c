/* Mistakes in building stick to the graph, and their messages say where they were made. */
#include "tests/support/public_api.h"

#define assert_mistake(graph, words) assert_refused(whorl_graph_status(graph), (words))

static whorl_value truth(whorl_graph *graph) {
  return whorl_scalar(graph, WHORL_BOOL, 1);
}

static whorl_value vector(whorl_graph *graph, const char *name, int64_t size) {
  return whorl_placeholder(graph, name, WHORL_FLOAT32, 1, &size);
}

GRAPH_TEST(the_first_mistake_sticks_and_reaches_whatever_uses_the_graph) {
  whorl_value three = vector(graph, "three", 3);
  whorl_value sum = whorl_add(graph, three, vector(graph, "five", 5));
  assert_int_equal(sum, 0);
  assert_int_equal(whorl_op(graph, "Nonsense", NULL, NULL, 0), 0);
  assert_string_equal(whorl_value_name(graph, three), "");
  assert_mistake(graph, "input 'y' has its shape [5] from the input 'five'");
  assert_refused(whorl_graph_save(graph, "unwritten.pb"), "cannot add AddV2");
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "", "1");
  assert_refused(whorl_step_run(step), "cannot add AddV2");
  whorl_step_free(step);
}

GRAPH_TEST(a_value_that_leaks_from_a_branch_names_both_places) {
  whorl_if_begin(graph, "guard", truth(graph));
  whorl_value inner = whorl_name(whorl_at(graph, "user.c", 10), real_constant(graph, 1), "inner");
  whorl_if_end(graph, NULL, 0);
  whorl_for_begin(graph, "later", whorl_integer(graph, 1), NULL, 0);
  whorl_negate(whorl_at(graph, "user.c", 20), inner);
  assert_mistake(graph, "'inner' (Identity) from user.c:10 is used in the loop 'later'");
  assert_mistake(graph, "belongs to the branch 'guard', which has ended");
  assert_mistake(graph, "at user.c:20");
}

GRAPH_TEST(a_loop_variable_cannot_be_fetched) {
  whorl_value index = whorl_for_begin(graph, "counting", whorl_integer(graph, 1), NULL, 0);
  whorl_loop_end(graph, NULL, 0);
  whorl_value_name(graph, index);
  assert_mistake(graph, "used in the top level, but belongs to the loop 'counting'");
}

GRAPH_TEST(one_arm_cannot_use_the_other) {
  whorl_if_begin(graph, NULL, truth(graph));
  whorl_value first = real_constant(graph, 1);
  whorl_else(graph, &first, 1);
  whorl_if_end(graph, &first, 1);
  assert_int_equal(first, 0);
  assert_mistake(graph, "in an arm that has ended");
}

GRAPH_TEST(a_function_cannot_use_the_scope_around_it) {
  whorl_value index = whorl_for_begin(graph, NULL, whorl_integer(graph, 1), NULL, 0);
  whorl_function_begin(graph, "inner");
  whorl_negate(graph, index);
  assert_mistake(graph, "pass it as an argument");
}

GRAPH_TEST(a_body_cannot_repeat_a_random_draw_of_its_condition) {
  whorl_loop_begin(graph, NULL, NULL, 0);
  whorl_value drawn = whorl_square(graph, whorl_random_uniform(graph, WHORL_FLOAT64, 0, NULL, 1));
  whorl_loop_while(graph, whorl_less(graph, drawn, real_constant(graph, 0.5)));
  whorl_print(graph, "{}", &drawn, 1);
  assert_mistake(graph, "carry it in the state");
}

GRAPH_TEST(a_loop_variable_keeps_its_shape) {
  whorl_value x = vector(graph, NULL, 2);
  whorl_for_begin(graph, NULL, whorl_integer(graph, 1), &x, 1);
  x = whorl_concat(graph, VALUE_LIST(x, x), 0);
  whorl_loop_end(graph, &x, 1);
  assert_mistake(graph, "starts as float32[2]");
  assert_mistake(graph, "whorl_relax_shape");
}

GRAPH_TEST(arms_agree_on_their_types) {
  whorl_if_begin(graph, NULL, truth(graph));
  whorl_else(graph, VALUE_LIST(real_constant(graph, 1)));
  whorl_if_end(graph, (whorl_value[]){whorl_integer(graph, 1)}, 1);
  assert_mistake(graph, "result 0 is float64 in the first arm");
}

GRAPH_TEST(a_condition_has_one_element) {
  whorl_if_begin(graph, NULL, whorl_literal(graph, WHORL_BOOL, "[1, 0]"));
  assert_mistake(graph, "must be one bool");
}

GRAPH_TEST(scopes_end_in_order) {
  whorl_for_begin(graph, "outer", whorl_integer(graph, 1), NULL, 0);
  whorl_if_begin(graph, "inner", truth(graph));
  assert_mistake(graph, "'inner' was begun but not ended");
  whorl_loop_end(graph, NULL, 0);
  assert_mistake(graph, "whorl_loop_end does not belong in the branch 'inner'");
}

GRAPH_TEST(a_loop_needs_its_condition) {
  whorl_loop_begin(graph, NULL, NULL, 0);
  whorl_loop_end(graph, NULL, 0);
  assert_mistake(graph, "call whorl_loop_while first");
}

GRAPH_TEST(sequences_are_equally_long) {
  whorl_map_begin(graph, NULL, (whorl_value[]){vector(graph, "a", 2), vector(graph, "b", 3)}, 2);
  assert_mistake(graph, "'b' (Placeholder) has 3 elements, but an earlier one has 2");
}

GRAPH_TEST(a_call_is_checked_against_the_parameters) {
  whorl_function_begin(graph, "f");
  whorl_function_end(graph, VALUE_LIST(whorl_parameter(graph, WHORL_FLOAT32, SIZES(2))));
  whorl_call(graph, "f", VALUE_LIST(vector(graph, "wide", 3)));
  assert_mistake(graph, "parameter 0 of the function 'f' is float32[2], but 'wide'");
}

GRAPH_TEST(a_value_of_another_graph_is_refused) {
  whorl_graph *other = whorl_graph_create();
  real_constant(graph, 1);
  whorl_negate(graph, real_constant(other, 1));
  whorl_graph_free(other);
  assert_mistake(graph, "not a value of this graph");
}

GRAPH_TEST(a_mistyped_attribute_is_refused) {
  whorl_attr_int(graph, "axes", 0);
  whorl_op(graph, "Pack", "packed", VALUE_LIST(real_constant(graph, 1)));
  assert_mistake(graph, "cannot add 'packed' (Pack): the op has no attribute 'axes'");
}

GRAPH_TEST(a_name_must_suit_a_file) {
  vector(graph, "two words", 1);
  assert_mistake(graph, "'two words' cannot name a node");
}

GRAPH_TEST(a_learning_rate_is_a_scalar) {
  whorl_value w = whorl_variable(graph, "w", vector(graph, NULL, 2));
  whorl_gradient_descent(graph, &w, &w, 1, vector(graph, "rates", 2));
  assert_mistake(graph, "a learning rate must be one float32, but 'rates'");
}

GRAPH_TEST(a_variable_keeps_its_shape) {
  whorl_value w = whorl_variable(graph, "w", vector(graph, NULL, 2));
  whorl_assign(graph, w, vector(graph, NULL, 3));
  assert_mistake(graph, "'w' (VarHandleOp) holds float32[2]");
}

static whorl_value loop_head(whorl_graph *graph, const char *frame) {
  return whorl_loop_merge(graph, whorl_enter(graph, real_constant(graph, 0), frame, 0));
}

GRAPH_TEST(a_back_edge_must_be_given_and_stay_in_its_frame) {
  whorl_value forward = loop_head(graph, "forward");
  whorl_value backward = loop_head(graph, "backward");
  assert_mistake(graph, "in frame 'forward' has no back edge");
  whorl_back_edge(graph, forward, whorl_next_iteration(graph, backward));
  assert_mistake(graph, "is in frame 'forward', but");
  assert_mistake(graph, "is in frame 'backward'");
}

GRAPH_TEST(a_back_edge_keeps_its_type) {
  whorl_value head = loop_head(graph, "loop");
  whorl_back_edge(graph, head, whorl_next_iteration(graph, whorl_cast(graph, head, WHORL_INT32)));
  assert_mistake(graph, "is float64, but");
}

GRAPH_TEST(an_outer_value_must_enter_a_frame) {
  whorl_value outside = whorl_placeholder(graph, "outside", WHORL_FLOAT64, 0, NULL);
  whorl_add(graph, loop_head(graph, "loop"), outside);
  assert_mistake(graph, "'outside' (Placeholder) is outside any frame");
}

TEST(a_graph_that_could_not_be_created_reports_lack_of_memory) {
  whorl_value x = whorl_scalar(NULL, WHORL_FLOAT32, 1);
  whorl_scan_begin(NULL, NULL, &x, 1, &x, 1);
  whorl_scan_end(NULL, &x, 1, &x, 1);
  whorl_adam(NULL, &x, &x, 1, whorl_gradient(NULL, x, x), 0.9, 0.9, 0);
  whorl_step *step = lone_step(NULL);
  whorl_step_fetch(step, whorl_value_name(NULL, x));
  assert_refused(whorl_step_run(step), "out of memory");
  assert_null(whorl_step_result(step, 0));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_first_mistake_sticks_and_reaches_whatever_uses_the_graph),
      cmocka_unit_test(a_value_that_leaks_from_a_branch_names_both_places),
      cmocka_unit_test(a_loop_variable_cannot_be_fetched),
      cmocka_unit_test(one_arm_cannot_use_the_other),
      cmocka_unit_test(a_function_cannot_use_the_scope_around_it),
      cmocka_unit_test(a_body_cannot_repeat_a_random_draw_of_its_condition),
      cmocka_unit_test(a_loop_variable_keeps_its_shape),
      cmocka_unit_test(arms_agree_on_their_types),
      cmocka_unit_test(a_condition_has_one_element),
      cmocka_unit_test(scopes_end_in_order),
      cmocka_unit_test(a_loop_needs_its_condition),
      cmocka_unit_test(sequences_are_equally_long),
      cmocka_unit_test(a_call_is_checked_against_the_parameters),
      cmocka_unit_test(a_value_of_another_graph_is_refused),
      cmocka_unit_test(a_mistyped_attribute_is_refused),
      cmocka_unit_test(a_name_must_suit_a_file),
      cmocka_unit_test(a_learning_rate_is_a_scalar),
      cmocka_unit_test(a_variable_keeps_its_shape),
      cmocka_unit_test(a_back_edge_must_be_given_and_stay_in_its_frame),
      cmocka_unit_test(a_back_edge_keeps_its_type),
      cmocka_unit_test(an_outer_value_must_enter_a_frame),
      cmocka_unit_test(a_graph_that_could_not_be_created_reports_lack_of_memory),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
