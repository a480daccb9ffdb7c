/* Steps the stiff equation dx/dt = -k x^3 by the implicit Euler method. Each step solves
 * y + dt k y^3 = x by Newton's method, and declares the result a root, so the derivative by k
 * passes through that equation and not through Newton's iterations. Plain C checks it by
 * differences. */
#include "example.h"

enum { STEPS = 20, NEWTON_STEPS = 30 };
static const double DT = 0.1;

static whorl_value residual(whorl_graph *graph, whorl_value y, whorl_value x, whorl_value k) {
  whorl_value rate = whorl_multiply(graph, k, whorl_scalar_like(graph, k, DT));
  whorl_value cube = whorl_multiply(graph, y, whorl_square(graph, y));
  return whorl_subtract(graph, whorl_add(graph, y, whorl_multiply(graph, rate, cube)), x);
}

static whorl_value implicit_step(whorl_graph *graph, whorl_value x, whorl_value k) {
  whorl_value y = x;
  whorl_for_begin(graph, "newton", whorl_integer(graph, NEWTON_STEPS), &y, 1);
  whorl_value r = residual(graph, y, x, k);
  y = whorl_subtract(graph, y, whorl_divide(graph, r, whorl_gradient(graph, r, y)));
  whorl_loop_end(graph, &y, 1);

  whorl_root_begin(graph, "euler", &y, 1);
  r = residual(graph, y, x, k);
  return whorl_root_end(graph, &r, 1, 1e-12, 10);
}

static double in_plain_c(double k) {
  double x = 1;
  for (int step = 0; step < STEPS; step++) {
    double y = x;
    for (int i = 0; i < NEWTON_STEPS; i++) {
      y -= (y + DT * k * y * y * y - x) / (1 + 3 * DT * k * y * y);
    }
    x = y;
  }
  return x;
}

int main(int argc, char **argv) {
  whorl_graph *graph = whorl_graph_create();
  whorl_value k = whorl_placeholder(graph, "k", WHORL_FLOAT64, 0, NULL);
  whorl_value x = whorl_scalar(graph, WHORL_FLOAT64, 1);
  whorl_for_begin(graph, "time", whorl_integer(graph, STEPS), &x, 1);
  x = implicit_step(graph, x, k);
  whorl_loop_end(graph, &x, 1);
  whorl_name(graph, whorl_gradient(graph, whorl_name(graph, x, "x"), k), "slope");

  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_feed_literal(step, "k", "50");
  whorl_step_fetch(step, "x");
  whorl_step_fetch(step, "slope");
  check(whorl_step_run(step));
  printf("Whorl:   x = %.6f, dx/dk = %.8f\n", result(step, 0), result(step, 1));
  printf("Plain C: x = %.6f, dx/dk = %.8f\n", in_plain_c(50),
         (in_plain_c(50.001) - in_plain_c(49.999)) / 0.002);

  whorl_step_free(step);
  whorl_session_free(session);
  return finish(graph, argc, argv);
}
