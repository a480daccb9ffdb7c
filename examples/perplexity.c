/* t-SNE's first step: for each point, find the precision at which its neighbours' Gaussian weights
 * have a given perplexity. That is a branch, inside a bisection, inside a map over the points. */
#include "example.h"

enum { POINTS = 4, NEIGHBOURS = 5 };

static whorl_value number(whorl_graph *graph, double value) {
  return whorl_scalar(graph, WHORL_FLOAT64, value);
}

/* exp(H) of the weights softmax(-precision * distances). */
static whorl_value perplexity(whorl_graph *graph, whorl_value distances, whorl_value precision) {
  whorl_value energy = whorl_multiply(graph, distances, precision);
  whorl_value weights = whorl_exp(graph, whorl_negate(graph, energy));
  whorl_value total = whorl_sum(graph, weights, 0);
  whorl_value weighted = whorl_sum(graph, whorl_multiply(graph, weights, energy), 0);
  return whorl_multiply(graph, total, whorl_exp(graph, whorl_divide(graph, weighted, total)));
}

static whorl_value middle(whorl_graph *graph, const whorl_value bounds[2]) {
  whorl_value half = number(graph, 0.5);
  return whorl_multiply(graph, half, whorl_add(graph, bounds[0], bounds[1]));
}

static whorl_value bisect(whorl_graph *graph, whorl_value distances, whorl_value wanted) {
  whorl_value bounds[] = {number(graph, 0), number(graph, 50)};
  whorl_loop_begin(graph, "bisection", bounds, 2);
  whorl_value width = whorl_subtract(graph, bounds[1], bounds[0]);
  whorl_loop_while(graph, whorl_greater(graph, width, number(graph, 1e-9)));

  /* A higher precision puts the weight on fewer neighbours. */
  whorl_value guess = middle(graph, bounds);
  whorl_value is_too_low = whorl_greater(graph, perplexity(graph, distances, guess), wanted);
  whorl_if_begin(graph, "narrowing", is_too_low);
  whorl_else(graph, (whorl_value[]){guess, bounds[1]}, 2);
  bounds[1] = guess;
  whorl_if_end(graph, bounds, 2);

  whorl_loop_end(graph, bounds, 2);
  return middle(graph, bounds);
}

static void build(whorl_graph *graph) {
  const int64_t sizes[] = {WHORL_UNKNOWN, WHORL_UNKNOWN};
  whorl_value row = whorl_placeholder(graph, "distances", WHORL_FLOAT64, 2, sizes);
  whorl_value wanted = whorl_placeholder(graph, "wanted", WHORL_FLOAT64, 0, NULL);

  whorl_map_begin(graph, "points", &row, 1);
  whorl_value precision = bisect(graph, row, wanted);
  whorl_value results[] = {precision, perplexity(graph, row, precision)};
  whorl_map_end(graph, results, 2);

  whorl_name(graph, results[0], "precisions");
  whorl_name(graph, results[1], "perplexities");
}

int main(int argc, char **argv) {
  static const double DISTANCES[POINTS][NEIGHBOURS] = {
      {1, 2, 3, 4, 5}, {2, 4, 6, 8, 10}, {0.1, 0.2, 3, 3, 9}, {1, 1.1, 1.2, 1.3, 8}};
  whorl_graph *graph = whorl_graph_create();
  build(graph);

  whorl_tensor *distances;
  check(whorl_tensor_borrow(WHORL_FLOAT64, 2, (int64_t[]){POINTS, NEIGHBOURS}, DISTANCES,
                            &distances));
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_feed(step, "distances", distances);
  whorl_step_feed_literal(step, "wanted", "3");
  whorl_step_fetch(step, "precisions");
  whorl_step_fetch(step, "perplexities");
  check(whorl_step_run(step));

  const double *precisions = whorl_tensor_data(whorl_step_result(step, 0));
  const double *perplexities = whorl_tensor_data(whorl_step_result(step, 1));
  for (int i = 0; i < POINTS; i++) {
    printf("point %d: precision %.5f, perplexity %.5f\n", i, precisions[i], perplexities[i]);
  }

  whorl_tensor_free(distances);
  whorl_step_free(step);
  whorl_session_free(session);
  return finish(graph, argc, argv);
}
