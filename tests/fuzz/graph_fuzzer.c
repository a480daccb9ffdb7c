/* Takes a graph, binary or text, through the public API: checks, describes, runs, differentiates
 * and converts it. Any of that may fail, but cleanly. */
#include "tests/fuzz/fuzzing.h"
#include "tests/support/any_feeds.h"

static bool accepted(whorl_status *status) {
  check_failure(whorl_status_code(status), whorl_status_message(status));
  whorl_status_free(status);
  return status == NULL;
}

static void run(const whorl_graph *graph, const char *fetch, bool traces) {
  whorl_session *session = whorl_session_create(graph);
  whorl_session_set_threads(session, 1);
  whorl_session_set_time_limit(session, 0.02);
  whorl_session_set_memory_limit(session, 4 << 20);
  whorl_session_set_call_depth_limit(session, 100);
  whorl_step *step = whorl_step_create(session);
  accepted(feed_all_inputs(graph, step));
  whorl_step_fetch(step, fetch);
  whorl_step_set_report(step, WHORL_REPORT_TRACE, traces);
  accepted(whorl_step_run(step));
  whorl_step_free(step);
  whorl_session_free(session);
}

static void convert(const whorl_graph *graph, int form, bool as_text) {
  whorl_graph *converted = NULL;
  char *bytes = NULL;
  int64_t size = 0;
  if (accepted(whorl_graph_convert(graph, form, NULL, 0, &converted))) {
    accepted(whorl_graph_encode(converted, as_text, &bytes, &size));
  }
  whorl_text_free(bytes);
  whorl_graph_free(converted);
}

/* `choice` varies what is done, so that each input costs little. */
static void exercise(whorl_graph *graph, size_t choice) {
  whorl_tensor *nodes = NULL;
  whorl_tensor *outputs = NULL;
  accepted(whorl_graph_list(graph, WHORL_LIST_NODES, &nodes));
  accepted(whorl_graph_list(graph, WHORL_LIST_OUTPUTS, &outputs));
  accepted(whorl_graph_check(graph, NULL, 0));
  char *description = NULL;
  accepted(whorl_graph_describe(graph, (int32_t)(choice % 4), NULL, 0, &description));
  whorl_text_free(description);
  for (int i = 0; i < 3 && i < whorl_tensor_count(outputs); i++) {
    run(graph, whorl_tensor_string(outputs, i, NULL), i == 1);
  }
  const char *of = first_of_floats(graph, outputs);
  const char *wrt = first_of_floats(graph, nodes);
  int32_t remat = choice % 5 == 0 ? 2 : 0;
  if (of && wrt && accepted(whorl_graph_add_gradients(graph, "d", &of, NULL, 1, &wrt, 1, remat))) {
    run(graph, "d/0", false);
  }
  convert(graph, choice % 3 == 0 ? WHORL_FORM_V1 : WHORL_FORM_V2, choice % 7 == 0);
  whorl_tensor_free(nodes);
  whorl_tensor_free(outputs);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
  whorl_graph *graph = NULL;
  if (accepted(whorl_graph_decode(data, (int64_t)size, NULL, &graph))) {
    exercise(graph, size);
  }
  whorl_graph_free(graph);
  return 0;
}
