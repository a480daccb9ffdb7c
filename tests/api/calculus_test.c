/* Tangents, checkpoints, custom and implicit gradients, and derivatives inside scopes. */
#include <math.h>
#include <stdio.h>
#include <string.h>

#include "tests/support/public_api.h"

static double run_real(whorl_graph *graph, whorl_value value) {
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, whorl_value_name(graph, value));
  assert_done(whorl_step_run(step));
  double result = whorl_tensor_real(whorl_step_result(step, 0), 0);
  whorl_step_free(step);
  return result;
}

/* Checks a scalar, and the same again after its graph was written out in v2. */
static void assert_near(whorl_graph *graph, whorl_value value, double expected) {
  const char *name = whorl_value_name(graph, value);
  whorl_graph *written;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V2, &name, 1, &written));
  double found[] = {run_real(graph, value), run_real(written, whorl_find(written, name))};
  whorl_graph_free(written);
  for (int i = 0; i < COUNT_OF(found); i++) {
    if (!(fabs(found[i] - expected) <= 1e-8 * (1 + fabs(expected)))) {
      fail_msg("'%s' is %.12g, but should be %.12g", name, found[i], expected);
    }
  }
}

static void assert_step_fails(whorl_graph *graph, whorl_value value, const char *words) {
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, whorl_value_name(graph, value));
  assert_refused(whorl_step_run(step), words);
  whorl_step_free(step);
}

static whorl_value slope(whorl_graph *graph, whorl_value of, whorl_value wrt) {
  return whorl_tangent(graph, of, wrt, real_constant(graph, 1));
}

/* x to the power of `trips`, by a loop, which may also count its trips in a variable. */
static whorl_value power(whorl_graph *graph, whorl_value x, int trips, whorl_value tally) {
  whorl_value y = real_constant(graph, 1);
  whorl_for_begin(graph, NULL, whorl_integer(graph, trips), &y, 1);
  if (tally) {
    whorl_assign_add(graph, tally, real_constant(graph, 1));
  }
  y = whorl_multiply(graph, y, x);
  whorl_loop_end(graph, &y, 1);
  return y;
}

GRAPH_TEST(the_modes_compose_in_any_order) {
  whorl_value x = real_constant(graph, 2);
  whorl_value y = power(graph, x, 4, 0);
  assert_value(graph, slope(graph, y, x), "float64 32");
  assert_value(graph, slope(graph, whorl_gradient(graph, y, x), x), "float64 48");
  assert_value(graph, whorl_gradient(graph, slope(graph, y, x), x), "float64 48");
  assert_value(graph, slope(graph, slope(graph, y, x), x), "float64 48");
}

GRAPH_TEST(a_direction_may_come_from_the_loop_that_it_passes_through) {
  whorl_value x = real_constant(graph, 2);
  whorl_value y = power(graph, x, 3, 0);
  assert_value(graph, whorl_tangent(graph, y, x, y), "float64 96");
}

GRAPH_TEST(such_a_direction_repeats_no_effect) {
  whorl_value x = real_constant(graph, 2);
  whorl_value tally = whorl_variable(graph, "tally", real_constant(graph, 0));
  whorl_block_begin(graph);
  whorl_value y = power(graph, x, 3, tally);
  whorl_value tangent = whorl_tangent(graph, y, x, y);
  whorl_value trips = whorl_read(graph, tally);
  whorl_block_end(graph, NULL);
  assert_true(run_real(graph, whorl_add(graph, tangent, trips)) == 96 + 3);
}

GRAPH_TEST(a_forward_jacobian_repeats_no_effect) {
  whorl_value x = real_constant(graph, 2);
  whorl_value tally = whorl_variable(graph, "tally", real_constant(graph, 0));
  whorl_block_begin(graph);
  whorl_value y = power(graph, x, 3, tally);
  whorl_value jacobian = whorl_jacobian(graph, y, x, WHORL_MODE_FORWARD);
  whorl_value trips = whorl_read(graph, tally);
  whorl_block_end(graph, NULL);
  assert_true(run_real(graph, whorl_add(graph, whorl_add(graph, y, jacobian), trips)) ==
              8 + 12 + 3);
}

GRAPH_TEST(a_variable_has_a_tangent) {
  whorl_value w = whorl_variable(graph, "w", real_constant(graph, 2));
  assert_true(run_real(graph, slope(graph, power(graph, w, 3, 0), w)) == 12);
}

GRAPH_TEST(checkpoints_change_no_result_for_any_trip_count) {
  whorl_value trips = whorl_placeholder(graph, "trips", WHORL_INT32, 0, NULL);
  whorl_value a = real_constant(graph, 0.9);
  whorl_value x = a;
  whorl_value i = whorl_for_begin(graph, NULL, trips, &x, 1);
  x = whorl_sin(graph,
                whorl_add(graph, whorl_multiply(graph, a, x), whorl_cast(graph, i, WHORL_FLOAT64)));
  x = whorl_add(graph, x, whorl_multiply(graph, x, whorl_square(graph, x)));
  whorl_loop_end(graph, &x, 1);
  whorl_step *step = lone_step(graph);
  static const int32_t counts[] = {0, 1, 3, 7};
  for (int k = 0; k < COUNT_OF(counts); k++) {
    whorl_value gradient;
    whorl_checkpointed_gradients(graph, &x, NULL, 1, &a, 1, counts[k], &gradient);
    whorl_step_fetch(step, whorl_value_name(graph, gradient));
  }
  for (int count = 0; count < 130; count++) {
    char text[16];
    snprintf(text, sizeof text, "%d", count);
    whorl_step_feed_literal(step, "trips", text);
    assert_done(whorl_step_run(step));
    for (int k = 1; k < COUNT_OF(counts); k++) {
      assert_true(whorl_tensor_real(whorl_step_result(step, k), 0) ==
                  whorl_tensor_real(whorl_step_result(step, 0), 0));
    }
  }
  whorl_step_free(step);
}

GRAPH_TEST(a_scope_sees_how_outer_values_depend_on_each_other) {
  whorl_value x = whorl_literal(graph, WHORL_FLOAT64, "[3, 5]");
  whorl_value y = whorl_square(graph, x);
  whorl_value row = whorl_literal(graph, WHORL_FLOAT64, "[[1, 0], [0, 1]]");
  whorl_map_begin(graph, NULL, &row, 1);
  whorl_if_begin(graph, NULL, whorl_less(graph, whorl_sum(graph, row, 0), real_constant(graph, 2)));
  whorl_value product = whorl_multiply(graph, x, y), gradient;
  whorl_gradients(graph, &product, &row, 1, &x, 1, 0, &gradient);
  whorl_else(graph, &gradient, 1);
  whorl_if_end(graph, &row, 1);
  whorl_map_end(graph, &row, 1);
  assert_value(graph, row, "float64 [[27,0],[0,75]]");
}

GRAPH_TEST(the_parameters_of_a_function_stay_independent) {
  whorl_function_begin(graph, "partial");
  whorl_value a = whorl_parameter(graph, WHORL_FLOAT64, 0, NULL);
  whorl_value b = whorl_parameter(graph, WHORL_FLOAT64, 0, NULL);
  whorl_value gradient = whorl_gradient(graph, whorl_multiply(graph, a, b), a);
  whorl_function_end(graph, &gradient, 1);
  whorl_value x = real_constant(graph, 3);
  assert_value(graph, whorl_call(graph, "partial", VALUE_LIST(x, whorl_square(graph, x))),
               "float64 9");
}

GRAPH_TEST(a_scope_does_not_repeat_an_outer_effect) {
  whorl_value x = real_constant(graph, 2);
  whorl_value y = power(graph, x, 3, whorl_variable(graph, "tally", real_constant(graph, 0)));
  whorl_value sum = real_constant(graph, 0);
  whorl_for_begin(graph, NULL, whorl_integer(graph, 2), &sum, 1);
  sum = whorl_add(graph, sum, whorl_gradient(graph, y, x));
  whorl_loop_end(graph, &sum, 1);
  assert_step_fails(graph, sum, "cannot run there again");
}

GRAPH_TEST(a_custom_gradient_serves_both_modes_and_the_second_order) {
  whorl_function_begin(graph, "rounded");
  whorl_value result = whorl_floor(graph, whorl_parameter(graph, WHORL_FLOAT64, 0, NULL));
  whorl_function_end(graph, &result, 1);
  whorl_function_begin(graph, "rounded_gradient");
  result = whorl_square(graph, whorl_parameter(graph, WHORL_FLOAT64, 0, NULL));
  result = whorl_multiply(graph, result, whorl_parameter(graph, WHORL_FLOAT64, 0, NULL));
  whorl_function_end(graph, &result, 1);
  whorl_function_gradient(graph, "rounded", "rounded_gradient");
  whorl_value x = real_constant(graph, 1.5);
  whorl_value y = whorl_call(graph, "rounded", &x, 1);
  assert_value(graph, whorl_gradient(graph, y, x), "float64 2.25");
  assert_value(graph, slope(graph, y, x), "float64 2.25");
  assert_value(graph, slope(graph, whorl_gradient(graph, y, x), x), "float64 3");
  whorl_function_gradient(graph, "rounded", "rounded");
  assert_refused(whorl_graph_status(graph), "must take 2 values and give 1");
}

typedef whorl_value Backward(whorl_graph *graph, whorl_value x, whorl_value dy);

/* `x` itself, with `backward` for its gradient. */
static whorl_value with_gradient(whorl_graph *graph, const char *name, Backward *backward,
                                 whorl_value x) {
  char gradient[32];
  snprintf(gradient, sizeof gradient, "%s_gradient", name);
  whorl_function_begin(graph, name);
  whorl_value result = whorl_parameter(graph, WHORL_FLOAT64, 0, NULL);
  whorl_function_end(graph, &result, 1);
  whorl_function_begin(graph, gradient);
  result = whorl_parameter(graph, WHORL_FLOAT64, 0, NULL);
  result = backward(graph, result, whorl_parameter(graph, WHORL_FLOAT64, 0, NULL));
  whorl_function_end(graph, &result, 1);
  whorl_function_gradient(graph, name, gradient);
  return whorl_call(graph, name, &x, 1);
}

/* x^2 dy, as a series that ends when its terms are small, and so at once if dy is zero. */
static whorl_value adaptive(whorl_graph *graph, whorl_value x, whorl_value dy) {
  whorl_value state[] = {real_constant(graph, 0),
                         whorl_multiply(graph, whorl_square(graph, x), dy)};
  whorl_loop_begin(graph, NULL, state, 2);
  whorl_loop_while(graph,
                   whorl_greater(graph, whorl_abs(graph, state[1]), real_constant(graph, 1e-12)));
  state[1] = whorl_divide(graph, state[1], real_constant(graph, 2));
  state[0] = whorl_add(graph, state[0], state[1]);
  whorl_loop_end(graph, state, 2);
  return state[0];
}

static whorl_value stopped(whorl_graph *graph, whorl_value x, whorl_value dy) {
  return whorl_stop_gradient(graph, whorl_multiply(graph, x, dy));
}

static whorl_value shifted(whorl_graph *graph, whorl_value x, whorl_value dy) {
  return whorl_add(graph, dy, x);
}

static whorl_value clipped(whorl_graph *graph, whorl_value x, whorl_value dy) {
  return whorl_maximum(graph, whorl_minimum(graph, dy, x), whorl_negate(graph, x));
}

static whorl_value guided(whorl_graph *graph, whorl_value x, whorl_value dy) {
  return whorl_multiply(graph, x, whorl_relu(graph, dy));
}

/* The tangent of y = f(x)^2 along y, from a loop whose effect must not be repeated. */
static whorl_value slope_along_itself(whorl_graph *graph, whorl_value image, whorl_value x) {
  whorl_value y = power(graph, image, 2, whorl_variable(graph, NULL, real_constant(graph, 0)));
  return whorl_tangent(graph, y, x, y);
}

GRAPH_TEST(a_custom_gradient_that_adapts_to_its_seed_has_a_tangent) {
  whorl_value x = real_constant(graph, 3);
  whorl_value y = with_gradient(graph, "adaptive", adaptive, x);
  assert_near(graph, slope(graph, y, x), 9);
  assert_near(graph, whorl_tangent(graph, y, x, real_constant(graph, 0)), 0);
  assert_near(graph, whorl_gradient(graph, slope(graph, y, x), x), 6);
  assert_near(graph, slope(graph, slope(graph, y, x), x), 6);
  assert_true(fabs(run_real(graph, slope_along_itself(graph, y, x)) - 9 * 6 * 9) < 1e-8);
}

GRAPH_TEST(a_custom_gradient_that_stops_its_own_derivative_has_a_tangent) {
  whorl_value x = real_constant(graph, 3);
  whorl_value y = with_gradient(graph, "stopped", stopped, x);
  assert_near(graph, whorl_tangent(graph, y, x, real_constant(graph, -2)), -6);
  assert_step_fails(graph, slope_along_itself(graph, y, x), "cannot transpose");
}

GRAPH_TEST(a_custom_gradient_that_is_not_linear_has_no_tangent) {
  static Backward *const kinds[] = {shifted, clipped, guided};
  static const char *const names[] = {"shifted", "clipped", "guided"};
  whorl_value x = real_constant(graph, 5);
  for (int i = 0; i < COUNT_OF(kinds); i++) {
    whorl_value y = with_gradient(graph, names[i], kinds[i], x);
    assert_step_fails(graph, slope(graph, y, x), names[i]);
    assert_step_fails(graph, slope_along_itself(graph, y, x), "does not act linearly");
    assert_near(graph, y, 5);
  }
}

/* The square root of `a`, by Heron's iteration. */
static whorl_value heron(whorl_graph *graph, whorl_value a, int max_iterations) {
  whorl_value x = real_constant(graph, 1);
  whorl_fixed_point_begin(graph, "heron", &x, 1);
  x = whorl_divide(graph, whorl_add(graph, x, whorl_divide(graph, a, x)), real_constant(graph, 2));
  return whorl_fixed_point_end(graph, &x, 1, 1e-12, max_iterations);
}

GRAPH_TEST(a_fixed_point_has_the_derivatives_of_its_solution) {
  whorl_value a = real_constant(graph, 4);
  whorl_value x = heron(graph, a, 50);
  whorl_value first = whorl_gradient(graph, x, a);
  assert_near(graph, x, 2);
  assert_near(graph, first, 0.25);
  assert_near(graph, slope(graph, x, a), 0.25);
  assert_near(graph, whorl_gradient(graph, first, a), -1.0 / 32);
  assert_near(graph, slope(graph, first, a), -1.0 / 32);
  assert_step_fails(graph, heron(graph, a, 2), "did not converge");
}

static bool checks_linearity(whorl_graph *graph, whorl_value value) {
  const char *name = whorl_value_name(graph, value);
  whorl_graph *written;
  char *bytes;
  int64_t size;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V2, &name, 1, &written));
  assert_done(whorl_graph_encode(written, 0, &bytes, &size));
  bool found = memmem(bytes, (size_t)size, "linearly", strlen("linearly")) != NULL;
  whorl_text_free(bytes);
  whorl_graph_free(written);
  return found;
}

GRAPH_TEST(an_implicit_gradient_is_known_to_be_linear) {
  whorl_value a = real_constant(graph, 4);
  assert_false(checks_linearity(graph, slope(graph, heron(graph, a, 50), a)));
  whorl_value y = with_gradient(graph, "adaptive", adaptive, a);
  assert_true(checks_linearity(graph, slope(graph, y, a)));
}

GRAPH_TEST(a_fixed_point_does_not_hide_a_derivative_that_is_not_finite) {
  whorl_value a = real_constant(graph, 4);
  whorl_value x = heron(graph, a, 50);
  static const double seeds[] = {NAN, INFINITY};
  for (int i = 0; i < COUNT_OF(seeds); i++) {
    whorl_value seed = real_constant(graph, seeds[i]);
    assert_true(isnan(run_real(graph, whorl_gradient(graph, whorl_multiply(graph, x, seed), a))));
    assert_true(isnan(run_real(graph, whorl_tangent(graph, x, a, seed))));
  }
}

GRAPH_TEST(an_implicit_gradient_does_not_depend_on_the_scale_of_its_seed_or_its_equations) {
  static const double scales[] = {0, 1e-200, 1, 1e200};
  whorl_value a = real_constant(graph, 4);
  for (int i = 0; i < COUNT_OF(scales); i++) {
    whorl_value seed = real_constant(graph, scales[i]);
    whorl_value x = real_constant(graph, 2);
    whorl_root_begin(graph, NULL, &x, 1);
    x = whorl_subtract(graph, whorl_square(graph, x), a);
    x = whorl_multiply(graph, x, real_constant(graph, i < 2 ? 1e-100 : 1e100));
    whorl_root_end(graph, &x, 1, 1e-12, 20);
    whorl_value both[] = {whorl_gradient(graph, whorl_multiply(graph, x, seed), a),
                          whorl_tangent(graph, x, a, seed)};
    for (int k = 0; k < COUNT_OF(both); k++) {
      assert_true(fabs(4 * run_real(graph, both[k]) - scales[i]) <= 1e-10 * scales[i]);
    }
  }
}

/* u^2 = a and v = 3 u + b, whose Jacobian is not symmetric. The root is found with no gradient. */
GRAPH_TEST(a_root_of_several_unknowns_survives_a_file) {
  whorl_value a = whorl_name(graph, real_constant(graph, 4), "a");
  whorl_value b = real_constant(graph, 1);
  whorl_value root[] = {real_constant(graph, 2), real_constant(graph, 7)};
  whorl_root_begin(graph, NULL, root, 2);
  whorl_value line = whorl_add(graph, whorl_multiply(graph, real_constant(graph, 3), root[0]), b);
  root[0] = whorl_subtract(graph, whorl_square(graph, root[0]), a);
  root[1] = whorl_subtract(graph, root[1], line);
  whorl_root_end(graph, root, 2, 1e-12, 20);
  whorl_name(graph, root[1], "v");
  assert_true(fabs(run_real(graph, whorl_gradient(graph, root[1], b)) - 1) < 1e-10);
  assert_true(fabs(run_real(graph, slope(graph, root[1], a)) - 0.75) < 1e-10);

  char *bytes;
  int64_t size;
  whorl_graph *read;
  assert_done(whorl_graph_encode(graph, 0, &bytes, &size));
  assert_done(whorl_graph_decode(bytes, size, NULL, &read));
  whorl_text_free(bytes);
  a = whorl_find(read, "a");
  assert_near(read, whorl_gradient(read, slope(read, whorl_find(read, "v"), a), a), -3.0 / 32);
  whorl_graph_free(read);
}

GRAPH_TEST(a_fixed_point_in_a_loop_may_use_a_variable) {
  whorl_value w = whorl_variable(graph, "w", real_constant(graph, 16));
  whorl_value product = real_constant(graph, 1);
  whorl_for_begin(graph, NULL, whorl_integer(graph, 3), &product, 1);
  product = whorl_multiply(graph, product, heron(graph, w, 50));
  whorl_loop_end(graph, &product, 1);
  assert_true(fabs(run_real(graph, whorl_gradient(graph, product, w)) - 6) < 1e-10);
  assert_true(fabs(run_real(graph, slope(graph, product, w)) - 6) < 1e-10);
}

GRAPH_TEST(a_singular_system_fails_clearly) {
  whorl_value a = real_constant(graph, 0);
  whorl_value x = real_constant(graph, 0);
  whorl_root_begin(graph, "double_root", &x, 1);
  x = whorl_subtract(graph, whorl_square(graph, x), a);
  whorl_root_end(graph, &x, 1, 1e-9, 10);
  assert_step_fails(graph, whorl_gradient(graph, x, a), "the linear solve for the derivative of");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(the_modes_compose_in_any_order),
      cmocka_unit_test(a_direction_may_come_from_the_loop_that_it_passes_through),
      cmocka_unit_test(such_a_direction_repeats_no_effect),
      cmocka_unit_test(a_forward_jacobian_repeats_no_effect),
      cmocka_unit_test(a_variable_has_a_tangent),
      cmocka_unit_test(checkpoints_change_no_result_for_any_trip_count),
      cmocka_unit_test(a_scope_sees_how_outer_values_depend_on_each_other),
      cmocka_unit_test(the_parameters_of_a_function_stay_independent),
      cmocka_unit_test(a_scope_does_not_repeat_an_outer_effect),
      cmocka_unit_test(a_custom_gradient_serves_both_modes_and_the_second_order),
      cmocka_unit_test(a_custom_gradient_that_adapts_to_its_seed_has_a_tangent),
      cmocka_unit_test(a_custom_gradient_that_stops_its_own_derivative_has_a_tangent),
      cmocka_unit_test(a_custom_gradient_that_is_not_linear_has_no_tangent),
      cmocka_unit_test(a_fixed_point_has_the_derivatives_of_its_solution),
      cmocka_unit_test(an_implicit_gradient_is_known_to_be_linear),
      cmocka_unit_test(a_fixed_point_does_not_hide_a_derivative_that_is_not_finite),
      cmocka_unit_test(
          an_implicit_gradient_does_not_depend_on_the_scale_of_its_seed_or_its_equations),
      cmocka_unit_test(a_root_of_several_unknowns_survives_a_file),
      cmocka_unit_test(a_fixed_point_in_a_loop_may_use_a_variable),
      cmocka_unit_test(a_singular_system_fails_clearly),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
