/* The price and the Greeks of an option over 100,000 paths, each of which ends when it pays.
 *
 * The option pays 1 on the first day on which the stock is at or below a barrier, or else nothing.
 * That has no slope along a path, so each path is written for the hit that it would see between two
 * days: a Brownian bridge gives the chance of that, which is smooth. A path ends once it is sure to
 * have paid. The code is for one path; whorl_vmap runs it, with its gradient, for all. */
#include <math.h>

#include "example.h"

enum { PATHS = 100000, DAYS = 32 };
static const double SPOT = 100, BARRIER = 90, VOLATILITY = 0.25, YEARS = 0.5;

static whorl_value number(whorl_graph *g, double value) {
  return whorl_scalar(g, WHORL_FLOAT64, value);
}

/* `height` is the logarithm of the stock over the barrier, and `alive` the chance of no hit yet. */
static whorl_value payoff(whorl_graph *g, whorl_value path, whorl_value spot, whorl_value sigma) {
  whorl_value deviation = whorl_multiply(g, sigma, number(g, sqrt(YEARS / DAYS)));
  whorl_value half_variance = whorl_multiply(g, whorl_square(g, deviation), number(g, 0.5));
  enum { DAY, HEIGHT, ALIVE };
  whorl_value state[] = {whorl_integer(g, 0),
                         whorl_log(g, whorl_divide(g, spot, number(g, BARRIER))), number(g, 1)};
  whorl_loop_begin(g, "days", state, 3);
  whorl_loop_while(g, whorl_logical_and(g, whorl_less(g, state[DAY], whorl_integer(g, DAYS)),
                                        whorl_greater(g, state[HEIGHT], number(g, 0))));
  whorl_value noise = whorl_keyed_normal(g, WHORL_FLOAT64, 0, NULL, path, state[DAY]);
  whorl_value move = whorl_subtract(g, whorl_multiply(g, deviation, noise), half_variance);
  whorl_value next = whorl_maximum(g, whorl_add(g, state[HEIGHT], move), number(g, 0));
  whorl_value gap = whorl_divide(g, whorl_multiply(g, state[HEIGHT], next), half_variance);
  whorl_value misses = whorl_subtract(g, number(g, 1), whorl_exp(g, whorl_negate(g, gap)));
  state[DAY] = whorl_add(g, state[DAY], whorl_integer(g, 1));
  state[HEIGHT] = next;
  state[ALIVE] = whorl_multiply(g, state[ALIVE], misses);
  whorl_loop_end(g, state, 3);
  return whorl_subtract(g, number(g, 1), state[ALIVE]);
}

static void build(whorl_graph *g) {
  whorl_value path = whorl_placeholder(g, "path", WHORL_INT32, 0, NULL);
  whorl_value market[] = {number(g, SPOT), number(g, VOLATILITY)};
  whorl_value each[3] = {payoff(g, path, market[0], market[1])};
  whorl_gradients(g, each, NULL, 1, market, 2, 0, each + 1);

  whorl_value paths = whorl_range(g, whorl_integer(g, PATHS));
  whorl_value all[3];
  whorl_vmaps(g, each, 3, &path, &paths, 1, all);
  whorl_name(g, whorl_mean(g, all[0], 0), "price");
  whorl_name(g, whorl_mean(g, all[1], 0), "delta");
  whorl_name(g, whorl_mean(g, all[2], 0), "vega");
}

/* The chance of a hit, by the reflection principle. */
static double exact_price(double spot, double sigma) {
  double height = log(spot / BARRIER);
  double variance = sigma * sigma * YEARS;
  return erfc((height - variance / 2) / sqrt(2 * variance)) / 2 +
         spot / BARRIER * erfc((height + variance / 2) / sqrt(2 * variance)) / 2;
}

int main(int argc, char **argv) {
  whorl_graph *graph = whorl_graph_create();
  build(graph);
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  const char *names[] = {"price", "delta", "vega"};
  for (int i = 0; i < 3; i++) {
    whorl_step_fetch(step, names[i]);
  }
  check(whorl_step_run(step));

  const double h = 1e-5;
  double exact[] = {
      exact_price(SPOT, VOLATILITY),
      (exact_price(SPOT + h, VOLATILITY) - exact_price(SPOT - h, VOLATILITY)) / (2 * h),
      (exact_price(SPOT, VOLATILITY + h) - exact_price(SPOT, VOLATILITY - h)) / (2 * h)};
  for (int i = 0; i < 3; i++) {
    printf("%s: %.4f by paths, %.4f by formula\n", names[i], result(step, i), exact[i]);
  }
  whorl_step_free(step);
  whorl_session_free(session);
  return finish(graph, argc, argv);
}
