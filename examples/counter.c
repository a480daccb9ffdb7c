/* A loop wired by hand from TensorFlow 1's primitives: it adds up 0, 1, ... below a limit. */
#include "example.h"

static void build(whorl_graph *graph) {
  whorl_value limit = whorl_placeholder(graph, "limit", WHORL_INT32, 0, NULL);
  whorl_value zero = whorl_integer(graph, 0);

  /* Each variable enters the frame and meets its own next value at a Merge. */
  whorl_value count = whorl_loop_merge(graph, whorl_enter(graph, zero, "counting", 0));
  whorl_value sum = whorl_loop_merge(graph, whorl_enter(graph, zero, "counting", 0));
  whorl_value inner_limit = whorl_enter(graph, limit, "counting", 1);
  whorl_value goes_on = whorl_loop_cond(graph, whorl_less(graph, count, inner_limit));

  /* A Switch sends it out of the loop, or round once more. */
  whorl_value last_count, live_count, last_sum, live_sum;
  whorl_switch(graph, count, goes_on, &last_count, &live_count);
  whorl_switch(graph, sum, goes_on, &last_sum, &live_sum);

  whorl_value next_count = whorl_add(graph, live_count, whorl_integer(graph, 1));
  whorl_value next_sum = whorl_add(graph, live_sum, live_count);
  whorl_back_edge(graph, count, whorl_next_iteration(graph, next_count));
  whorl_back_edge(graph, sum, whorl_next_iteration(graph, next_sum));

  whorl_name(graph, whorl_exit(graph, last_count), "count");
  whorl_name(graph, whorl_exit(graph, last_sum), "sum");
}

int main(int argc, char **argv) {
  whorl_graph *graph = whorl_graph_create();
  build(graph);

  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  int32_t count = whorl_step_fetch(step, "count");
  int32_t sum = whorl_step_fetch(step, "sum");

  /* A borrowed tensor shows the caller's memory, so one feed serves every run. */
  int32_t limit = 0;
  whorl_tensor *view;
  check(whorl_tensor_borrow(WHORL_INT32, 0, NULL, &limit, &view));
  whorl_step_feed(step, "limit", view);
  for (; limit <= 10; limit += 5) {
    check(whorl_step_run(step));
    printf("limit %d: count = %.0f, sum = %.0f\n", limit, result(step, count), result(step, sum));
  }

  whorl_tensor_free(view);
  whorl_step_free(step);
  whorl_session_free(session);
  return finish(graph, argc, argv);
}
