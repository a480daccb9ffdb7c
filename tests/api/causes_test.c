/* An error of shape or type leads to where the value arose: while building, in a check and in a
 * run, and in either form of control flow. */
#include "tests/support/public_api.h"

static whorl_value floats(whorl_graph *graph, const char *name, int rank, const int64_t *sizes) {
  return whorl_placeholder(graph, name, WHORL_FLOAT32, rank, sizes);
}

/* Takes a matrix through a call, a branch, a loop and a map, which between them swap its axes. */
static whorl_value wander(whorl_graph *graph, whorl_value x) {
  whorl_function_begin(graph, "flip");
  whorl_value given = whorl_parameter(graph, WHORL_FLOAT32, SIZES(WHORL_UNKNOWN, WHORL_UNKNOWN));
  whorl_function_end(graph, VALUE_LIST(whorl_transpose(graph, given, SIZES(1, 0))));
  x = whorl_call(graph, "flip", &x, 1);
  whorl_value total = whorl_sum(graph, x, WHORL_ALL_AXES);
  whorl_if_begin(graph, "choice", whorl_less(graph, total, whorl_square(graph, total)));
  whorl_else(graph, VALUE_LIST(whorl_sin(graph, x)));
  x = whorl_cos(graph, x);
  whorl_if_end(graph, &x, 1);
  whorl_for_begin(graph, "repeat", whorl_integer(graph, 2), &x, 1);
  x = whorl_tanh(graph, x);
  whorl_loop_end(graph, &x, 1);
  whorl_map_begin(graph, "rows", &x, 1);
  x = whorl_exp(graph, x);
  whorl_map_end(graph, &x, 1);
  return x;
}

static whorl_status *run_with(const whorl_graph *graph, const char *literal) {
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "x", literal);
  whorl_step_fetch(step, "y");
  whorl_status *status = whorl_step_run(step);
  whorl_step_free(step);
  return status;
}

static void assert_run_refused(const whorl_graph *graph, const char *literal, const char *words) {
  assert_refused(run_with(graph, literal), words);
  for (int form = WHORL_FORM_V1; form <= WHORL_FORM_V2; form++) {
    whorl_graph *converted;
    assert_done(whorl_graph_convert(graph, form, NULL, 0, &converted));
    assert_refused(run_with(converted, literal), words);
    whorl_graph_free(converted);
  }
}

GRAPH_TEST(a_run_follows_a_size_out_of_calls_branches_loops_and_lists) {
  whorl_value x = wander(graph, floats(graph, "x", SIZES(WHORL_UNKNOWN, WHORL_UNKNOWN)));
  whorl_value bias = whorl_literal(graph, WHORL_FLOAT32, "[1, 2, 3, 4]");
  whorl_name(graph, whorl_add(graph, x, bias), "y");
  assert_run_refused(graph, "[[1, 2, 3], [4, 5, 6]]", "size 2 on axis 1 from the input 'x':");
}

GRAPH_TEST(a_run_follows_a_size_from_inside_a_loop_to_the_right_operand) {
  whorl_value x = floats(graph, "x", SIZES(WHORL_UNKNOWN, WHORL_UNKNOWN));
  whorl_value weights = whorl_variable(
      graph, "weights", whorl_fill(graph, whorl_scalar(graph, WHORL_FLOAT32, 1), SIZES(2, 2)));
  whorl_value total = whorl_scalar(graph, WHORL_FLOAT32, 0);
  whorl_for_begin(graph, "repeat", whorl_integer(graph, 2), &total, 1);
  whorl_value product = whorl_matmul(graph, whorl_add(graph, x, total), weights);
  whorl_value bias = whorl_relax_shape(graph, whorl_literal(graph, WHORL_FLOAT32, "[1, 2, 3]"),
                                       WHORL_UNKNOWN, NULL);
  total = whorl_sum(graph, whorl_add(graph, product, bias), WHORL_ALL_AXES);
  whorl_loop_end(graph, &total, 1);
  whorl_name(graph, total, "y");
  assert_refused(run_with(graph, "[[1, 2], [3, 4]]"),
                 "size 2 on axis 1 from the variable 'weights'");
  assert_refused(run_with(graph, "[[1, 2], [3, 4]]"), "in iteration 0 of loop 'repeat'");
}

GRAPH_TEST(a_run_names_the_loop_that_changes_a_shape) {
  whorl_value x = whorl_relax_shape(graph, floats(graph, "x", SIZES(1)), SIZES(WHORL_UNKNOWN));
  whorl_for_begin(graph, "growth", whorl_integer(graph, 2), &x, 1);
  x = whorl_concat(graph, VALUE_LIST(x, x), 0);
  whorl_loop_end(graph, &x, 1);
  whorl_name(graph, whorl_add(graph, x, whorl_literal(graph, WHORL_FLOAT32, "[1, 2, 3]")), "y");
  assert_run_refused(graph, "[1]", "enters that loop as float32[1], and each iteration takes it");
}

GRAPH_TEST(a_reshape_blames_both_the_tensor_and_the_sizes) {
  whorl_value x = whorl_negate(graph, floats(graph, "x", SIZES(WHORL_UNKNOWN)));
  whorl_name(graph, whorl_reshape(graph, x, SIZES(2, 2)), "y");
  assert_refused(run_with(graph, "[1, 2, 3]"), "has its shape [3] from the input 'x'");
  assert_refused(run_with(graph, "[1, 2, 3]"), "input 'shape' is [2, 2]");
}

GRAPH_TEST(the_builder_follows_a_rank_through_scopes_to_its_line) {
  whorl_value zero = whorl_literal(graph, WHORL_INT32, "[0]");
  whorl_value step = whorl_variable(whorl_at(graph, "user.c", 7), "global_step", zero);
  whorl_value rate = whorl_cast(whorl_at(graph, "user.c", 8), step, WHORL_FLOAT32);
  whorl_if_begin(graph, "warm", whorl_scalar(graph, WHORL_BOOL, 1));
  whorl_else(graph, VALUE_LIST(rate));
  rate = whorl_sqrt(graph, rate);
  whorl_if_end(graph, &rate, 1);
  whorl_value initial = whorl_literal(graph, WHORL_FLOAT32, "[1, 2]");
  whorl_value weights = whorl_variable(graph, "weights", initial);
  whorl_for_begin(graph, "epochs", whorl_integer(graph, 2), &rate, 1);
  whorl_op(graph, "ResourceApplyGradientDescent", NULL, VALUE_LIST(weights, rate, initial));
  assert_refused(whorl_graph_status(graph), "'global_step' (VarHandleOp) at user.c:7: int32[1]");
  assert_refused(whorl_graph_status(graph), "give the variable 'global_step' the shape []");
}

GRAPH_TEST(the_builder_follows_a_type_and_shortens_a_long_way) {
  whorl_value x = floats(graph, "x", SIZES(2));
  whorl_value count = whorl_placeholder(graph, "count", WHORL_INT64, 0, NULL);
  for (int i = 0; i < 1000; i++) {
    count = whorl_negate(graph, count);
  }
  whorl_multiply(graph, x, count);
  assert_refused(whorl_graph_status(graph), "input 1 has its type from the input 'count'");
  assert_refused(whorl_graph_status(graph), "through 994 more nodes");
}

static whorl_status *check_text(const char *text) {
  whorl_graph *graph;
  assert_done(whorl_graph_decode(text, (int64_t)strlen(text), NULL, &graph));
  whorl_status *status = whorl_graph_check(graph, NULL, 0);
  whorl_graph_free(graph);
  return status;
}

#define INPUT(name, type, dims)                                                                    \
  "node { name: '" name "' op: 'Placeholder' attr { key: 'dtype' value { type: " type " } } "      \
  "attr { key: 'shape' value { shape { " dims " } } } } "

TEST(a_check_follows_a_type_through_a_function_and_goes_on_after_each_fault) {
  static const char TEXT[] = INPUT("count", "DT_INT32", "dim { size: 1 }")
      INPUT("pair", "DT_FLOAT", "dim { size: 2 }") INPUT("triple", "DT_FLOAT", "dim { size: 3 }") //
      "node { name: 'call' op: 'negate' input: 'count' } "
      "node { name: 'mixed' op: 'Mul' input: ['pair', 'call'] } "
      "node { name: 'after' op: 'Neg' input: 'mixed' } "
      "node { name: 'uneven' op: 'Mul' input: ['pair', 'triple'] } "
      "node { name: 'loose' op: 'Mul' input: ['nowhere', 'uneven'] } "
      "library { function { signature { name: 'negate' input_arg { name: 'a' type: DT_INT32 } "
      "  output_arg { name: 'b' type: DT_INT32 } } node_def { name: 'minus' op: 'Neg' input: 'a' } "
      "  node_def { name: 'typo' op: 'Neg' input: 'minsu:y:0' } "
      "  ret { key: 'b' value: 'minus:y:0' } control_ret { key: 'c' value: 'typo' } } }";
  assert_refused(check_text(TEXT), "there are 4 problems");
  assert_refused(check_text(TEXT), "from 'minus' (Neg) in function 'negate'\n    from 'count'");
  assert_refused(check_text(TEXT), "'minsu:y:0' does not exist\n  did you mean 'minus'?");
  assert_refused(check_text(TEXT), "input 'y' has its shape [3] from the input 'triple'");
}

GRAPH_TEST(a_check_ignores_an_arm_that_the_shapes_rule_out) {
  whorl_value x = floats(graph, "x", SIZES(3));
  whorl_value vague = whorl_relax_shape(graph, x, SIZES(WHORL_UNKNOWN));
  whorl_if_begin(graph, "square",
                 whorl_equal(graph, whorl_size(graph, vague), whorl_integer(graph, 4)));
  whorl_value matrix = whorl_reshape(graph, vague, SIZES(2, 2));
  whorl_else(graph, VALUE_LIST(whorl_sum(graph, matrix, 0)));
  whorl_if_end(graph, &x, 1);
  whorl_name(graph, x, "y");
  assert_done(whorl_graph_check(graph, NULL, 0));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_run_follows_a_size_out_of_calls_branches_loops_and_lists),
      cmocka_unit_test(a_run_follows_a_size_from_inside_a_loop_to_the_right_operand),
      cmocka_unit_test(a_run_names_the_loop_that_changes_a_shape),
      cmocka_unit_test(a_reshape_blames_both_the_tensor_and_the_sizes),
      cmocka_unit_test(the_builder_follows_a_rank_through_scopes_to_its_line),
      cmocka_unit_test(the_builder_follows_a_type_and_shortens_a_long_way),
      cmocka_unit_test(a_check_follows_a_type_through_a_function_and_goes_on_after_each_fault),
      cmocka_unit_test(a_check_ignores_an_arm_that_the_shapes_rule_out),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
