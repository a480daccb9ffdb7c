/* Fits the rate and the capacity of dx/dt = rate x (1 - x / capacity) to data by Gauss-Newton. The
 * solver chooses its own steps, and one forward sweep through it gives the whole Jacobian. The data
 * come from the exact solution for a rate of 1.5 and a capacity of 4, which the fit must find. */
#include <math.h>

#include "example.h"

enum { SAMPLES = 20 };
static const double INTERVAL = 0.25, START = 0.1, TOLERANCE = 1e-7;

static whorl_value number(whorl_graph *graph, double value) {
  return whorl_scalar(graph, WHORL_FLOAT64, value);
}

static whorl_value growth(whorl_graph *graph, whorl_value x, whorl_value parameters) {
  whorl_value rate = whorl_gather(graph, parameters, whorl_integer(graph, 0), 0);
  whorl_value capacity = whorl_gather(graph, parameters, whorl_integer(graph, 1), 0);
  whorl_value room = whorl_subtract(graph, number(graph, 1), whorl_divide(graph, x, capacity));
  return whorl_multiply(graph, whorl_multiply(graph, rate, x), room);
}

/* Heun's method over one interval. Its distance from Euler's sets the length of the next step. */
static whorl_value advance(whorl_graph *graph, whorl_value x, whorl_value parameters) {
  enum { X, LEFT, STEP };
  whorl_value state[] = {x, number(graph, INTERVAL), number(graph, 1e-3)};
  whorl_loop_begin(graph, "adaptive", state, 3);
  whorl_loop_while(graph, whorl_greater(graph, state[LEFT], number(graph, 0)));
  whorl_value h = whorl_minimum(graph, state[STEP], state[LEFT]);
  whorl_value first = whorl_multiply(graph, h, growth(graph, state[X], parameters));
  whorl_value euler = whorl_add(graph, state[X], first);
  whorl_value second = whorl_multiply(graph, h, growth(graph, euler, parameters));
  whorl_value error = whorl_divide(graph, whorl_subtract(graph, second, first), number(graph, 2));
  whorl_value ratio = whorl_divide(graph, number(graph, TOLERANCE), whorl_abs(graph, error));
  whorl_value factor = whorl_minimum(graph, whorl_sqrt(graph, ratio), number(graph, 2));
  state[X] = whorl_add(graph, euler, error);
  state[LEFT] = whorl_subtract(graph, state[LEFT], h);
  state[STEP] = whorl_stop_gradient(graph, whorl_multiply(graph, h, factor));
  whorl_loop_end(graph, state, 3);
  return state[X];
}

/* The model's distance from each sample. */
static whorl_value misfit(whorl_graph *graph, whorl_value data, whorl_value parameters) {
  whorl_value x = number(graph, START);
  whorl_scan_begin(graph, "samples", &x, 1, &data, 1);
  x = advance(graph, x, parameters);
  whorl_value distance = whorl_subtract(graph, x, data);
  whorl_scan_end(graph, &x, 1, &distance, 1);
  return distance;
}

/* The x that brings a x nearest to b, from the normal equations. */
static whorl_value least_squares(whorl_graph *graph, whorl_value a, whorl_value b) {
  whorl_value flipped = whorl_transpose(graph, a, 2, (int64_t[]){1, 0});
  whorl_value system[] = {whorl_matmul(graph, flipped, a), whorl_matmul(graph, flipped, b)};
  return whorl_op(graph, "MatrixSolve", NULL, system, 2);
}

static whorl_value exact_data(whorl_graph *graph) {
  whorl_value samples[SAMPLES];
  for (int i = 0; i < SAMPLES; i++) {
    samples[i] = number(graph, 4 / (1 + (4 / START - 1) * exp(-1.5 * INTERVAL * (i + 1))));
  }
  return whorl_stack(graph, samples, SAMPLES, 0);
}

int main(int argc, char **argv) {
  whorl_graph *graph = whorl_graph_create();
  whorl_value data = exact_data(graph);
  whorl_value parameters = whorl_literal(graph, WHORL_FLOAT64, "[1.2, 3]");

  whorl_for_begin(graph, "gauss_newton", whorl_integer(graph, 8), &parameters, 1);
  whorl_value r = misfit(graph, data, parameters);
  whorl_value jacobian = whorl_jacobian(graph, r, parameters, WHORL_MODE_FORWARD);
  whorl_value change =
      least_squares(graph, jacobian, whorl_reshape(graph, r, 2, (int64_t[]){-1, 1}));
  parameters = whorl_subtract(graph, parameters, whorl_reshape(graph, change, 1, (int64_t[]){2}));
  whorl_loop_end(graph, &parameters, 1);
  whorl_name(graph, parameters, "fitted");

  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, "fitted");
  check(whorl_step_run(step));
  const whorl_tensor *fitted = whorl_step_result(step, 0);
  printf("rate = %.4f, capacity = %.4f\n", whorl_tensor_real(fitted, 0),
         whorl_tensor_real(fitted, 1));

  whorl_step_free(step);
  whorl_session_free(session);
  return finish(graph, argc, argv);
}
