/* Watching values, and finding the op that makes a NaN. */
#include "tests/support/public_api.h"

/* "root" is sqrt(x - 1), three times over, and "slope" its gradient. */
static void build_roots(whorl_graph *graph) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_FLOAT64, 0, NULL);
  whorl_value y = x;
  whorl_for_begin(graph, "roots", whorl_integer(graph, 3), &y, 1);
  y = whorl_subtract(graph, y, real_constant(graph, 1));
  y = whorl_op(graph, "Sqrt", "inner", &y, 1);
  whorl_loop_end(graph, &y, 1);
  whorl_name(graph, y, "root");
  whorl_name(graph, whorl_gradient(graph, y, x), "slope");
}

static whorl_status *run_checked(whorl_graph *graph, const char *fetch, const char *x) {
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "x", x);
  whorl_step_fetch(step, fetch);
  assert_done(whorl_step_run(step));
  whorl_step_set_check_numerics(step, 1);
  whorl_status *status = whorl_step_run(step);
  whorl_step_free(step);
  return status;
}

GRAPH_TEST(the_first_op_to_make_a_nan_is_named_forward_and_backward) {
  build_roots(graph);
  assert_done(run_checked(graph, "slope", "26"));
  assert_refused(run_checked(graph, "root", "2"), "'inner' (Sqrt)");
  assert_refused(run_checked(graph, "root", "2"),
                 "input 0 is float64[] = -1\n  in iteration 2 of loop 'roots'");
  assert_done(run_checked(graph, "root", "5"));
  assert_refused(run_checked(graph, "slope", "5"), "the gradient of node 'inner'");
  assert_refused(run_checked(graph, "slope", "5"), "made an infinity");
  assert_done(run_checked(graph, "root", "nan"));
}

GRAPH_TEST(a_watched_value_is_printed_once_in_each_iteration) {
  build_roots(graph);
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_feed_literal(step, "x", "5");
  whorl_step_fetch(step, "slope");
  whorl_step_watch(step, "inner");
  assert_done(whorl_step_run(step));
  char *output;
  assert_done(whorl_session_take_output(session, &output));
  assert_string_equal(output, "inner: float64[] = 2\ninner: float64[] = 1\ninner: float64[] = 0\n");
  whorl_text_free(output);
  whorl_step_watch(step, "outer");
  assert_refused(whorl_step_run(step), "'outer' cannot be watched");
  whorl_step_free(step);
  whorl_session_free(session);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_first_op_to_make_a_nan_is_named_forward_and_backward),
      cmocka_unit_test(a_watched_value_is_printed_once_in_each_iteration),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
