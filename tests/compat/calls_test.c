/* What runs in calls, loops and branches, and what their gradients are, in each form of a graph. */
#include "tests/support/graph_text.h"

/* clang-format off */
#define X TEXT_NODE("x", "Const", TEXT_FLOAT(3))
#define A TEXT_PARAMETER("a", "DT_FLOAT")
#define SAY(name)                                                                                  \
  TEXT_STEP(name "_text", "Const", TEXT_SCALAR("DT_STRING", "string_val: '" name "'"))             \
  TEXT_STEP(name, "PrintV2", TEXT_INPUT(name "_text:output:0"))

/* It returns its parameter, and lists only one of its two effects. */
#define TALKER                                                                                     \
  TEXT_LIBRARY(TEXT_FUNCTION("talker", A "control_output: 'listed' ",                              \
                             SAY("listed") SAY("stray")                                            \
                             "control_ret { key: 'listed' value: 'listed' } ", "a"))

static const char PARTITIONED_CALL[] =
    X TEXT_NODE("y", "StatefulPartitionedCall", TEXT_CALL("talker", "x")) TALKER;

static const char CALL_BY_NAME[] =
    X TEXT_NODE("y", "talker", TEXT_INPUT("x"))
    TEXT_LIBRARY(TEXT_FUNCTION("talker", A, SAY("stray"), "a"));

static const char DOWNWARD_FOR[] =
    X TEXT_NODE("from", "Const", TEXT_INT(9))
    TEXT_NODE("to", "Const", TEXT_INT(1))
    TEXT_NODE("by", "Const", TEXT_INT(-3))
    TEXT_NODE("y", "For", TEXT_INPUT("from") TEXT_INPUT("to") TEXT_INPUT("by") TEXT_INPUT("x")
                          TEXT_ATTR("T", "list { type: DT_FLOAT }") TEXT_CALLEE("body", "scale"))
    TEXT_LIBRARY(TEXT_FUNCTION("scale", TEXT_PARAMETER("i", "DT_INT32") A,
        TEXT_STEP("real", "Cast", TEXT_INPUT("i") TEXT_ATTR("SrcT", "type: DT_INT32")
                                  TEXT_ATTR("DstT", "type: DT_FLOAT"))
        TEXT_STEP("scaled", "Mul", TEXT_BINARY("a", "real:y:0")), "scaled:z:0"));

/* halve(a) = a > 1 ? halve(a / 2) : a */
static const char RECURSION[] =
    X TEXT_NODE("y", "PartitionedCall", TEXT_CALL("halve", "x"))
    TEXT_LIBRARY(
        TEXT_FUNCTION("halve", A,
            TEXT_STEP("one", "Const", TEXT_FLOAT(1))
            TEXT_STEP("large", "Greater", TEXT_BINARY("a", "one:output:0"))
            TEXT_STEP("pick", "If",
                      TEXT_INPUT("large:z:0") TEXT_INPUT("a") TEXT_ATTR("Tcond", "type: DT_BOOL")
                      TEXT_ATTR("Tin", "list { type: DT_FLOAT }")
                      TEXT_ATTR("Tout", "list { type: DT_FLOAT }")
                      TEXT_CALLEE("then_branch", "again") TEXT_CALLEE("else_branch", "same")),
            "pick:output:0")
        TEXT_FUNCTION("again", A,
            TEXT_STEP("half", "Const", TEXT_FLOAT(0.5))
            TEXT_STEP("less", "Mul", TEXT_BINARY("a", "half:output:0"))
            TEXT_STEP("rest", "PartitionedCall", TEXT_CALL("halve", "less:z:0")), "rest:output:0")
        TEXT_FUNCTION("same", A, "", "a"));

#define SQUARE TEXT_FUNCTION("square", A, TEXT_STEP("b", "Square", TEXT_UNARY("a")), "b:y:0")
#define SYMBOLIC_GRADIENT                                                                          \
  X TEXT_NODE("seed", "Const", TEXT_FLOAT(10))                                                     \
  TEXT_NODE("y", "SymbolicGradient",                                                               \
            TEXT_INPUT("x") TEXT_INPUT("seed") TEXT_CALLEE("f", "square")                          \
            TEXT_ATTR("Tin", "list { type: [DT_FLOAT, DT_FLOAT] }")                                \
            TEXT_ATTR("Tout", "list { type: DT_FLOAT }"))

static const char DERIVED_GRADIENT[] = SYMBOLIC_GRADIENT TEXT_LIBRARY(SQUARE);

static const char REGISTERED_GRADIENT[] =
    SYMBOLIC_GRADIENT TEXT_NODE("z", "PartitionedCall", TEXT_CALL("square", "x"))
    TEXT_LIBRARY(SQUARE TEXT_FUNCTION("straight", A TEXT_PARAMETER("seed", "DT_FLOAT"), "", "seed")
                 "gradient { function_name: 'square' gradient_func: 'straight' }");

static const char MISFIT_GRADIENT[] =
    SYMBOLIC_GRADIENT
    TEXT_LIBRARY(SQUARE
        "function { signature { name: 'twice' " A TEXT_PARAMETER("seed", "DT_FLOAT")
        "output_arg { name: 'b' type: DT_FLOAT } output_arg { name: 'c' type: DT_FLOAT } } "
        "ret { key: 'b' value: 'a' } ret { key: 'c' value: 'seed' } } "
        "gradient { function_name: 'square' gradient_func: 'twice' }");

static const char REMOTE_CALL[] =
    X TEXT_NODE("target", "Const", TEXT_SCALAR("DT_STRING", "string_val: '/job:worker/cpu:1'"))
    TEXT_NODE("y", "RemoteCall", TEXT_INPUT("target") TEXT_CALL("square", "x"))
    TEXT_LIBRARY(SQUARE);
/* clang-format on */

static void assert_fetch_prints(const whorl_graph *graph, const char *name, const char *expected) {
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, name);
  assert_done(whorl_step_run(step));
  char *output;
  assert_done(whorl_session_take_output(session, &output));
  assert_string_equal(output, expected);
  whorl_text_free(output);
  whorl_step_free(step);
  whorl_session_free(session);
}

/* As it stands, lowered, and raised again. */
static void assert_each_form_prints(whorl_graph *graph, whorl_value value, const char *expected) {
  const char *name = whorl_value_name(graph, value);
  whorl_graph *lowered = converted_graph(graph, WHORL_FORM_V1, name);
  whorl_graph *raised = converted_graph(lowered, WHORL_FORM_V2, name);
  assert_fetch_prints(graph, name, expected);
  assert_fetch_prints(lowered, name, expected);
  assert_fetch_prints(raised, name, expected);
  whorl_graph_free(raised);
  whorl_graph_free(lowered);
}

/* Checks the value of "y", and what computing it prints. */
static void assert_text_gives(const char *text, const char *value, const char *printed) {
  whorl_graph *graph = graph_from_text(text);
  assert_value(graph, whorl_find(graph, "y"), value);
  assert_each_form_prints(graph, whorl_find(graph, "y"), printed);
  whorl_graph_free(graph);
}

static void assert_gradient_by_x(const char *text, const char *of, const char *expected) {
  whorl_graph *graph = graph_from_text(text);
  assert_value(graph, whorl_gradient(graph, whorl_find(graph, of), whorl_find(graph, "x")),
               expected);
  whorl_graph_free(graph);
}

TEST(a_call_runs_only_the_effects_that_its_function_lists) {
  assert_text_gives(PARTITIONED_CALL, "float32 3", "listed\n");
}

TEST(a_function_used_as_an_op_runs_all_its_effects) {
  assert_text_gives(CALL_BY_NAME, "float32 3", "stray\n");
}

TEST(calls_in_the_main_graph_share_their_functions_random_stream) {
  /* clang-format off */
  static const char text[] =
      TEXT_NODE("zero", "Const", TEXT_FLOAT(0))
      TEXT_NODE("first", "StatefulPartitionedCall", TEXT_CALL("draw", "zero"))
      TEXT_NODE("second", "StatefulPartitionedCall", TEXT_CALL("draw", "first"))
      TEXT_NODE("y", "Equal", TEXT_BINARY("first", "second"))
      TEXT_LIBRARY(TEXT_FUNCTION("draw", TEXT_PARAMETER("x", "DT_FLOAT"),
          TEXT_STEP("shape", "Shape", TEXT_UNARY("x"))
          TEXT_STEP("number", "RandomUniform", TEXT_INPUT("shape:output:0")
                    TEXT_ATTR("T", "type: DT_INT32") TEXT_ATTR("dtype", "type: DT_FLOAT")
                    TEXT_ATTR("seed", "i: 1") TEXT_ATTR("seed2", "i: 2")),
          "number:output:0"));
  /* clang-format on */
  whorl_graph *graph = graph_from_text(text);
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, "y");
  assert_done(whorl_step_run(step));
  assert_tensor((const Tensor *)whorl_step_result(step, 0), "bool 0");
  whorl_step_free(step);
  whorl_graph_free(graph);
}

TEST(a_remote_call_runs_here) {
  assert_text_gives(REMOTE_CALL, "float32 9", "");
  assert_gradient_by_x(REMOTE_CALL, "y", "float32 6");
}

TEST(a_for_may_count_down) {
  assert_text_gives(DOWNWARD_FOR, "float32 486", "");
  assert_gradient_by_x(DOWNWARD_FOR, "y", "float32 162");
}

TEST(a_function_of_a_file_may_call_itself) {
  assert_text_gives(RECURSION, "float32 0.75", "");
  assert_gradient_by_x(RECURSION, "y", "float32 0.25");
}

TEST(a_symbolic_gradient_is_expanded_and_can_be_differentiated) {
  assert_text_gives(DERIVED_GRADIENT, "float32 60", "");
  assert_gradient_by_x(DERIVED_GRADIENT, "y", "float32 20");
}

TEST(a_registered_gradient_must_give_one_result_for_each_argument) {
  whorl_graph *graph = graph_from_text(MISFIT_GRADIENT);
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, "y");
  whorl_status *status = whorl_step_run(step);
  assert_non_null(status);
  assert_non_null(strstr(whorl_status_message(status), "'twice' must take 2 values and give 1"));
  whorl_status_free(status);
  whorl_step_free(step);
  whorl_session_free(session);
  whorl_graph_free(graph);
}

TEST(a_registered_gradient_takes_the_place_of_the_derived_one) {
  assert_text_gives(REGISTERED_GRADIENT, "float32 10", "");
  assert_gradient_by_x(REGISTERED_GRADIENT, "z", "float32 1");
}

GRAPH_TEST(a_condition_runs_once_more_than_its_body_also_under_a_gradient) {
  whorl_value start = real_constant(graph, 2);
  whorl_value x = start;
  whorl_loop_begin(graph, NULL, &x, 1);
  whorl_print(graph, "test", NULL, 0);
  whorl_loop_while(graph, whorl_less(graph, x, real_constant(graph, 10)));
  whorl_print(graph, "body", NULL, 0);
  x = whorl_square(graph, x);
  whorl_loop_end(graph, &x, 1);
  whorl_value slope;
  whorl_gradients(graph, &x, NULL, 1, &start, 1, 1, &slope);
  assert_value(graph, slope, "float64 32");
  assert_each_form_prints(graph, x, "test\nbody\ntest\nbody\ntest\n");
  assert_each_form_prints(graph, slope, "test\nbody\ntest\nbody\ntest\n");
}

GRAPH_TEST(nothing_runs_in_an_untaken_arm_or_an_idle_loop) {
  whorl_value x = real_constant(graph, 2);
  whorl_if_begin(graph, NULL, whorl_less(graph, x, x));
  whorl_assert(graph, whorl_literal(graph, WHORL_BOOL, "false"), "arm");
  whorl_else(graph, &x, 1);
  whorl_print(graph, "else", NULL, 0);
  whorl_if_end(graph, &x, 1);
  whorl_for_begin(graph, NULL, whorl_integer(graph, 0), &x, 1);
  whorl_assert(graph, whorl_literal(graph, WHORL_BOOL, "false"), "loop");
  x = whorl_square(graph, x);
  whorl_loop_end(graph, &x, 1);
  assert_each_form_prints(graph, x, "else\n");
}

GRAPH_TEST(a_loop_variable_that_nothing_needs_is_not_computed) {
  whorl_value table = whorl_literal(graph, WHORL_FLOAT64, "[1]");
  whorl_value carried[] = {real_constant(graph, 2), real_constant(graph, 0)};
  whorl_value index = whorl_for_begin(graph, NULL, whorl_integer(graph, 3), carried, 2);
  carried[0] = whorl_square(graph, carried[0]);
  carried[1] = whorl_gather(graph, table, index, 0); /* Out of range from the second trip on. */
  whorl_loop_end(graph, carried, 2);
  /* A conversion that kept the loop itself would keep all of its outputs. */
  assert_value(graph, whorl_name(graph, carried[0], "y"), "float64 256");
}

GRAPH_TEST(a_target_behind_a_loop_has_its_variable_computed) {
  whorl_value table = whorl_literal(graph, WHORL_FLOAT64, "[1]");
  whorl_value item = real_constant(graph, 0);
  whorl_value index = whorl_for_begin(graph, NULL, whorl_integer(graph, 3), &item, 1);
  item = whorl_gather(graph, table, index, 0); /* Out of range from the second trip on. */
  whorl_loop_end(graph, &item, 1);
  const char *name = whorl_value_name(graph, whorl_stop_gradient(graph, item));
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_target(step, name);
  whorl_status *status = whorl_step_run(step);
  assert_non_null(status);
  assert_non_null(strstr(whorl_status_message(status), "iteration 1"));
  whorl_status_free(status);
  whorl_step_free(step);
  whorl_session_free(session);
}

GRAPH_TEST(a_loop_of_no_trips_gives_its_captures_zeros) {
  whorl_value table = whorl_literal(graph, WHORL_FLOAT64, "[[1,2],[3,4]]");
  whorl_value x = whorl_literal(graph, WHORL_FLOAT64, "[5,6]");
  whorl_value index = whorl_for_begin(graph, NULL, whorl_integer(graph, 0), &x, 1);
  x = whorl_multiply(graph, x, whorl_gather(graph, table, index, 0));
  whorl_loop_end(graph, &x, 1);
  assert_value(graph, whorl_gradient(graph, x, table), "float64 [[0,0],[0,0]]");
}

GRAPH_TEST(an_overwritten_loop_variable_gets_zero) {
  whorl_value start = real_constant(graph, 2);
  whorl_value other = real_constant(graph, 3);
  whorl_value x = start;
  whorl_for_begin(graph, NULL, whorl_integer(graph, 2), &x, 1);
  x = whorl_square(graph, other);
  whorl_loop_end(graph, &x, 1);
  assert_value(graph, whorl_gradient(graph, x, start), "float64 0");
  assert_value(graph, whorl_gradient(graph, x, other), "float64 6");
}

GRAPH_TEST(an_untaken_arm_puts_no_nan_into_a_gradient) {
  whorl_value x = real_constant(graph, -4);
  whorl_if_begin(graph, NULL, whorl_greater(graph, x, real_constant(graph, 0)));
  whorl_value y = whorl_sqrt(graph, x);
  whorl_else(graph, &y, 1);
  y = whorl_square(graph, x);
  whorl_if_end(graph, &y, 1);
  whorl_value slope = whorl_gradient(graph, y, x);
  assert_value(graph, slope, "float64 -8");
  assert_value(graph, whorl_gradient(graph, slope, x), "float64 2");
}

GRAPH_TEST(a_body_that_uses_a_value_of_its_condition_has_the_right_gradient) {
  whorl_value factor = real_constant(graph, 3);
  whorl_value x = real_constant(graph, 1);
  whorl_loop_begin(graph, NULL, &x, 1);
  whorl_value next = whorl_multiply(graph, x, factor);
  whorl_loop_while(graph, whorl_less(graph, next, real_constant(graph, 50)));
  x = next;
  whorl_loop_end(graph, &x, 1);
  assert_value(graph, whorl_gradient(graph, x, factor), "float64 27");
}

GRAPH_TEST(threads_do_not_recompute_all_segments_at_once) {
  whorl_value start = whorl_random_uniform(graph, WHORL_FLOAT32, SIZES(1000), 1);
  whorl_value x = start;
  whorl_for_begin(graph, NULL, whorl_integer(graph, 12000), &x, 1);
  x = whorl_tanh(graph, whorl_add(graph, x, start));
  whorl_loop_end(graph, &x, 1);
  whorl_value slope;
  whorl_gradients(graph, &x, NULL, 1, &start, 1, 200, &slope);
  whorl_session *session = whorl_session_create(graph);
  whorl_session_set_threads(session, 2);
  whorl_session_set_memory_limit(session, 24 << 20); /* All iterations' values take 48 MB. */
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, whorl_value_name(graph, slope));
  assert_done(whorl_step_run(step));
  whorl_step_free(step);
  whorl_session_free(session);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_call_runs_only_the_effects_that_its_function_lists),
      cmocka_unit_test(a_function_used_as_an_op_runs_all_its_effects),
      cmocka_unit_test(calls_in_the_main_graph_share_their_functions_random_stream),
      cmocka_unit_test(a_remote_call_runs_here),
      cmocka_unit_test(a_for_may_count_down),
      cmocka_unit_test(a_function_of_a_file_may_call_itself),
      cmocka_unit_test(a_symbolic_gradient_is_expanded_and_can_be_differentiated),
      cmocka_unit_test(a_registered_gradient_must_give_one_result_for_each_argument),
      cmocka_unit_test(a_registered_gradient_takes_the_place_of_the_derived_one),
      cmocka_unit_test(a_condition_runs_once_more_than_its_body_also_under_a_gradient),
      cmocka_unit_test(nothing_runs_in_an_untaken_arm_or_an_idle_loop),
      cmocka_unit_test(a_loop_variable_that_nothing_needs_is_not_computed),
      cmocka_unit_test(a_target_behind_a_loop_has_its_variable_computed),
      cmocka_unit_test(a_loop_of_no_trips_gives_its_captures_zeros),
      cmocka_unit_test(an_overwritten_loop_variable_gets_zero),
      cmocka_unit_test(an_untaken_arm_puts_no_nan_into_a_gradient),
      cmocka_unit_test(a_body_that_uses_a_value_of_its_condition_has_the_right_gradient),
      cmocka_unit_test(threads_do_not_recompute_all_segments_at_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
