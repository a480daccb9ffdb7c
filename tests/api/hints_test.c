/* Declared shapes are hints, and a session can run a program as it was written. */
#include "tests/support/public_api.h"

/* A variable that is declared as int32[2]. "set" assigns "x" to it, and "y" is its value plus 1. */
static void build_misdeclared(whorl_graph *graph) {
  whorl_attr_type(graph, "dtype", WHORL_INT32);
  whorl_attr_shape(graph, "shape", SIZES(2));
  whorl_attr_string(graph, "shared_name", "v");
  whorl_value handle = whorl_op(graph, "VarHandleOp", "v", NULL, 0);
  whorl_value x = whorl_placeholder(graph, "x", WHORL_INT32, WHORL_UNKNOWN, NULL);
  whorl_op(graph, "AssignVariableOp", "set", VALUE_LIST(handle, x));
  whorl_attr_type(graph, "dtype", WHORL_INT32);
  whorl_value read = whorl_op(graph, "ReadVariableOp", NULL, &handle, 1);
  whorl_name(graph, whorl_add(graph, read, whorl_integer(graph, 1)), "y");
}

GRAPH_TEST(a_variable_may_leave_its_declared_shape) {
  static const char *const values[][2] = {
      {"[1,2]", "int32 [2,3]"}, {"5", "int32 6"}, {"[[1],[2],[3]]", "int32 [[2],[3],[4]]"}};
  build_misdeclared(graph);
  whorl_session *session = whorl_session_create(graph);
  whorl_step *set = whorl_step_create(session);
  whorl_step *get = whorl_step_create(session);
  whorl_step_target(set, "set");
  whorl_step_fetch(get, "y");
  for (int i = 0; i < COUNT_OF(values); i++) {
    whorl_step_feed_literal(set, "x", values[i][0]);
    assert_done(whorl_step_run(set));
    assert_done(whorl_step_run(get));
    assert_result(get, 0, values[i][1]);
  }
  whorl_step_free(set);
  whorl_step_free(get);
  whorl_session_free(session);
}

GRAPH_TEST(a_read_of_a_set_element_ignores_its_shape_operand) {
  whorl_value rows = whorl_placeholder(graph, "rows", WHORL_INT32, SIZES(2, 2));
  whorl_value hint = whorl_placeholder(graph, "hint", WHORL_INT32, SIZES(3));
  whorl_value list =
      whorl_op(graph, "TensorListFromTensor", NULL, VALUE_LIST(rows, whorl_integer(graph, -1)));
  whorl_attr_type(graph, "element_dtype", WHORL_INT32);
  whorl_op(graph, "TensorListGetItem", "y", VALUE_LIST(list, whorl_integer(graph, 1), hint));
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "rows", "[[1,2],[3,4]]");
  whorl_step_feed_literal(step, "hint", "[7,7,7]");
  whorl_step_fetch(step, "y");
  assert_done(whorl_step_run(step));
  assert_result(step, 0, "int32 [3,4]");
  whorl_step_free(step);
}

GRAPH_TEST(without_the_optimiser_each_node_runs) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_FLOAT64, SIZES(2));
  whorl_value same = whorl_op(graph, "Mul", "times_one", VALUE_LIST(x, real_constant(graph, 1)));
  whorl_op(graph, "Add", "y", VALUE_LIST(same, x));
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_feed_literal(step, "x", "[1,2]");
  whorl_step_fetch(step, "y");
  whorl_step_set_report(step, WHORL_REPORT_PROFILE, 1);
  for (int optimize = 0; optimize < 2; optimize++) {
    whorl_session_set_optimize(session, optimize);
    assert_done(whorl_step_run(step));
    assert_result(step, 0, "float64 [2,4]");
    assert_int_equal(strstr(whorl_step_report(step, WHORL_REPORT_PROFILE), "times_one") == NULL,
                     optimize);
  }
  whorl_step_free(step);
  whorl_session_free(session);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_variable_may_leave_its_declared_shape),
      cmocka_unit_test(a_read_of_a_set_element_ignores_its_shape_operand),
      cmocka_unit_test(without_the_optimiser_each_node_runs),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
