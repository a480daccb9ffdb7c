/* Shorthands for tests that go through the public API. */
#include "tests/support/public_api.h"

whorl_value real_constant(whorl_graph *graph, double value) {
  return whorl_scalar(graph, WHORL_FLOAT64, value);
}

whorl_step *lone_step(const whorl_graph *graph) {
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_session_free(session);
  return step;
}

static void check_fetch(const whorl_graph *graph, const char *name, const char *expected,
                        const char *file, int line) {
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, name);
  check_ok((Status)whorl_step_run(step), file, line);
  check_tensor((const Tensor *)whorl_step_result(step, 0), expected, file, line);
  whorl_step_free(step);
}

void check_value(whorl_graph *graph, whorl_value value, const char *expected, const char *file,
                 int line) {
  const char *name = whorl_value_name(graph, value);
  check_fetch(graph, name, expected, file, line);
  whorl_tensor *variables;
  check_ok((Status)whorl_graph_list(graph, WHORL_LIST_VARIABLES, &variables), file, line);
  /* Nothing would initialise the variables of a converted graph. */
  bool converts = whorl_tensor_count(variables) == 0;
  whorl_tensor_free(variables);
  for (int form = WHORL_FORM_V1; converts && form <= WHORL_FORM_V2; form++) {
    whorl_graph *converted;
    check_ok((Status)whorl_graph_convert(graph, form, &name, 1, &converted), file, line);
    check_fetch(converted, name, expected, file, line);
    whorl_graph_free(converted);
  }
}

void assert_prints(whorl_session *session, const char *target, const char *expected) {
  whorl_step *step = whorl_step_create(session);
  whorl_step_target(step, target);
  assert_done(whorl_step_run(step));
  whorl_step_free(step);
  char *output;
  assert_done(whorl_session_take_output(session, &output));
  assert_string_equal(output, expected);
  whorl_text_free(output);
}
