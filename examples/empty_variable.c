/* A history that starts empty and grows by one sample a step. A branch on its size says what
 * happened: only the arm that is chosen prints, and the lines come in the order written. */
#include "example.h"

static void build(whorl_graph *graph) {
  whorl_value sample = whorl_placeholder(graph, "sample", WHORL_INT32, 0, NULL);
  whorl_value nothing = whorl_literal(graph, WHORL_INT32, "[]");
  whorl_value any_length = whorl_relax_shape(graph, nothing, 1, (int64_t[]){WHORL_UNKNOWN});
  whorl_value history = whorl_variable(graph, "history", any_length);
  whorl_initializer(graph, "init");

  whorl_block_begin(graph);
  whorl_print(graph, "got {}", &sample, 1);

  whorl_value size = whorl_size(graph, history);
  whorl_if_begin(graph, "is_first", whorl_equal(graph, size, whorl_integer(graph, 0)));
  whorl_print(graph, "  the history is empty", NULL, 0);
  whorl_else(graph, NULL, 0);
  whorl_value largest = whorl_max(graph, history, 0);
  whorl_print(graph, "  the largest so far is {}", &largest, 1);
  whorl_if_end(graph, NULL, 0);

  const whorl_value parts[] = {history, whorl_reshape(graph, sample, 1, (int64_t[]){1})};
  whorl_assign(graph, history, whorl_concat(graph, parts, 2, 0));
  whorl_print(graph, "  now it is {}", &history, 1);
  whorl_block_end(graph, "record");

  whorl_name(graph, history, "samples");
}

int main(int argc, char **argv) {
  whorl_graph *graph = whorl_graph_create();
  build(graph);

  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_target(step, "record");
  const char *const samples[] = {"4", "7", "5"};
  for (int i = 0; i < 3; i++) {
    whorl_step_feed_literal(step, "sample", samples[i]);
    check(whorl_step_run(step));
  }

  char *output;
  check(whorl_session_take_output(session, &output));
  fputs(output, stdout);

  whorl_text_free(output);
  whorl_step_free(step);
  whorl_session_free(session);
  return finish(graph, argc, argv);
}
