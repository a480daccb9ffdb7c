/* Steps dx/dt = -k x forward in time, and differentiates the result twice with respect to k.
 * The exact answer is x = (1 - k dt)^100. */
#include "example.h"

int main(int argc, char **argv) {
  whorl_graph *graph = whorl_graph_create();
  whorl_value k = whorl_placeholder(graph, "k", WHORL_FLOAT64, 0, NULL);
  whorl_value dt = whorl_scalar(graph, WHORL_FLOAT64, 0.01);
  whorl_value x = whorl_scalar(graph, WHORL_FLOAT64, 1);

  whorl_for_begin(graph, "time", whorl_integer(graph, 100), &x, 1);
  x = whorl_subtract(graph, x, whorl_multiply(graph, dt, whorl_multiply(graph, k, x)));
  whorl_loop_end(graph, &x, 1);

  whorl_value slope = whorl_gradient(graph, whorl_name(graph, x, "x"), k);
  whorl_name(graph, whorl_gradient(graph, whorl_name(graph, slope, "slope"), k), "curvature");

  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_feed_literal(step, "k", "0.5");
  whorl_step_fetch(step, "x");
  whorl_step_fetch(step, "slope");
  whorl_step_fetch(step, "curvature");
  check(whorl_step_run(step));
  printf("x = %f, dx/dk = %f, d2x/dk2 = %f\n", result(step, 0), result(step, 1), result(step, 2));

  whorl_step_free(step);
  whorl_session_free(session);
  return finish(graph, argc, argv);
}
