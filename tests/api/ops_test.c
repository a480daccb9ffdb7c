/* Each function of whorl/ops.h builds the op that it is named for. */
#include "tests/support/public_api.h"

static whorl_value floats(whorl_graph *graph, const char *literal) {
  return whorl_literal(graph, WHORL_FLOAT32, literal);
}

GRAPH_TEST(binary_functions) {
  static const struct {
    whorl_value (*build)(whorl_graph *, whorl_value, whorl_value);
    const char *expected;
  } CASES[] = {
      {whorl_add, "float32 [-1,4,7]"},          {whorl_subtract, "float32 [-5,0,3]"},
      {whorl_multiply, "float32 [-6,4,10]"},    {whorl_divide, "float32 [-1.5,1,2.5]"},
      {whorl_floor_divide, "float32 [-2,1,2]"}, {whorl_modulo, "float32 [1,0,1]"},
      {whorl_power, "float32 [9,4,25]"},        {whorl_maximum, "float32 [2,2,5]"},
      {whorl_minimum, "float32 [-3,2,2]"},      {whorl_equal, "bool [0,1,0]"},
      {whorl_not_equal, "bool [1,0,1]"},        {whorl_less, "bool [1,0,0]"},
      {whorl_less_equal, "bool [1,1,0]"},       {whorl_greater, "bool [0,0,1]"},
      {whorl_greater_equal, "bool [0,1,1]"},
  };
  whorl_value x = floats(graph, "[-3, 2, 5]");
  whorl_value y = floats(graph, "2");
  for (int i = 0; i < COUNT_OF(CASES); i++) {
    assert_value(graph, CASES[i].build(graph, x, y), CASES[i].expected);
  }
}

GRAPH_TEST(unary_functions) {
  static const struct {
    whorl_value (*build)(whorl_graph *, whorl_value);
    const char *input;
    const char *expected;
  } CASES[] = {
      {whorl_negate, "2", "float32 -2"},
      {whorl_abs, "-2", "float32 2"},
      {whorl_floor, "-1.5", "float32 -2"},
      {whorl_square, "3", "float32 9"},
      {whorl_sqrt, "9", "float32 3"},
      {whorl_exp, "1", "float32 2.7182818"},
      {whorl_log, "2", "float32 0.6931472"},
      {whorl_sin, "1", "float32 0.841471"},
      {whorl_cos, "1", "float32 0.5403023"},
      {whorl_tanh, "1", "float32 0.7615942"},
      {whorl_sigmoid, "1", "float32 0.7310586"},
      {whorl_relu, "[-1,1]", "float32 [0,1]"},
      {whorl_shape, "[[1,2]]", "int32 [1,2]"},
      {whorl_size, "[[1,2]]", "int32 2"},
      {whorl_zeros_like, "[4]", "float32 [0]"},
      {whorl_softmax, "[3,3]", "float32 [0.5,0.5]"},
  };
  for (int i = 0; i < COUNT_OF(CASES); i++) {
    assert_value(graph, CASES[i].build(graph, floats(graph, CASES[i].input)), CASES[i].expected);
  }
}

GRAPH_TEST(logic) {
  whorl_value p = whorl_literal(graph, WHORL_BOOL, "[0, 1, 1]");
  whorl_value q = whorl_literal(graph, WHORL_BOOL, "[0, 0, 1]");
  assert_value(graph, whorl_logical_and(graph, p, q), "bool [0,0,1]");
  assert_value(graph, whorl_logical_not(graph, whorl_logical_or(graph, p, q)), "bool [1,0,0]");
  whorl_value three = floats(graph, "3");
  assert_value(graph, whorl_select(graph, p, three, whorl_cast(graph, q, WHORL_FLOAT32)),
               "float32 [0,3,3]");
  whorl_value product = whorl_multiply(graph, three, whorl_stop_gradient(graph, three));
  assert_value(graph, whorl_gradient(graph, product, three), "float32 3");
}

GRAPH_TEST(reductions_and_layout) {
  whorl_value x = floats(graph, "[[1, 8], [3, 4]]");
  whorl_value of_any_rank = whorl_relax_shape(graph, x, WHORL_UNKNOWN, NULL);
  assert_value(graph, whorl_sum(graph, of_any_rank, WHORL_ALL_AXES), "float32 16");
  assert_value(graph, whorl_mean(graph, x, WHORL_ALL_AXES), "float32 4");
  assert_value(graph, whorl_max(graph, x, -1), "float32 [8,4]");
  assert_value(graph, whorl_min(graph, x, 0), "float32 [1,4]");
  assert_value(graph, whorl_argmax(graph, x, 0), "int32 [1,0]");
  assert_value(graph, whorl_argmax(graph, x, WHORL_ALL_AXES), "int32 1");
  assert_value(graph, whorl_transpose(graph, x, SIZES(1, 0)), "float32 [[1,3],[8,4]]");
  assert_value(graph, whorl_gather(graph, x, whorl_integer(graph, 1), 1), "float32 [8,4]");
  assert_value(graph, whorl_matmul(graph, whorl_stack(graph, &x, 1, 0), x),
               "float32 [[[25,40],[15,40]]]");
}

GRAPH_TEST(networks) {
  whorl_value image = whorl_reshape(graph, floats(graph, "[1, 2, 3, 4]"), SIZES(1, 2, 2, 1));
  assert_value(graph, whorl_max_pool(graph, image, 2, 2, "VALID"), "float32 [[[[4]]]]");
  whorl_value filter = whorl_reshape(graph, image, SIZES(2, 2, 1, 1));
  assert_value(graph, whorl_conv2d(graph, image, filter, 1, "VALID"), "float32 [[[[30]]]]");
  whorl_value labels = whorl_literal(graph, WHORL_INT32, "[1]");
  assert_value(graph, whorl_cross_entropy(graph, floats(graph, "[[5, 5]]"), labels),
               "float32 [0.6931472]");
}

GRAPH_TEST(a_failed_assertion_gives_its_message) {
  whorl_step *step = lone_step(graph);
  whorl_value check = whorl_assert(graph, whorl_scalar(graph, WHORL_BOOL, 0), "the tank is empty");
  whorl_step_target(step, whorl_value_name(graph, check));
  assert_refused(whorl_step_run(step), "the tank is empty");
  whorl_step_free(step);
}

typedef whorl_value Optimizer(whorl_graph *graph, const whorl_value *variable,
                              const whorl_value *gradient, whorl_value rate);

/* Takes two steps on w^2 from w = 1 at rate 0.1, in a loop, and checks where they end. */
static void assert_descends(Optimizer *optimize, const char *expected) {
  whorl_graph *graph = whorl_graph_create();
  whorl_value w = whorl_variable(graph, "w", real_constant(graph, 1));
  whorl_block_begin(graph);
  whorl_for_begin(graph, NULL, whorl_integer(graph, 2), NULL, 0);
  whorl_value gradient = whorl_gradient(graph, whorl_square(graph, w), w);
  optimize(graph, &w, &gradient, floats(graph, "0.1"));
  whorl_loop_end(graph, NULL, 0);
  whorl_value trained = whorl_read(graph, w);
  whorl_block_end(graph, NULL);
  assert_value(graph, trained, expected);
  whorl_graph_free(graph);
}

static whorl_value plain(whorl_graph *graph, const whorl_value *variable,
                         const whorl_value *gradient, whorl_value rate) {
  return whorl_gradient_descent(graph, variable, gradient, 1, rate);
}

static whorl_value momentum(whorl_graph *graph, const whorl_value *variable,
                            const whorl_value *gradient, whorl_value rate) {
  return whorl_momentum(graph, variable, gradient, 1, rate, 0.5);
}

static whorl_value adagrad(whorl_graph *graph, const whorl_value *variable,
                           const whorl_value *gradient, whorl_value rate) {
  return whorl_adagrad(graph, variable, gradient, 1, rate, 5);
}

static whorl_value rmsprop(whorl_graph *graph, const whorl_value *variable,
                           const whorl_value *gradient, whorl_value rate) {
  return whorl_rmsprop(graph, variable, gradient, 1, rate, 0.5, 0);
}

static whorl_value adam(whorl_graph *graph, const whorl_value *variable,
                        const whorl_value *gradient, whorl_value rate) {
  return whorl_adam(graph, variable, gradient, 1, rate, 0.9, 0.999, 0);
}

/* The expected values follow from each method's composite. */
TEST(optimizers_take_their_steps) {
  assert_descends(plain, "float64 0.64");
  assert_descends(momentum, "float64 0.54");
  assert_descends(adagrad, "float64 0.8805031");
  assert_descends(rmsprop, "float64 0.7686549");
  assert_descends(adam, "float64 0.8004122");
}

GRAPH_TEST(rates_decay) {
  whorl_value step = whorl_variable(graph, NULL, whorl_literal(graph, WHORL_INT64, "[15]"));
  assert_value(graph, whorl_exponential_decay(graph, 8, step, 10, 0.25, 0), "float32 1");
  assert_value(graph, whorl_exponential_decay(graph, 8, step, 10, 0.25, 1), "float32 2");
  assert_value(graph, whorl_cosine_decay(graph, 8, step, 45), "float32 6");
  assert_value(graph, whorl_cosine_decay(graph, 8, step, 10), "float32 0");
}

GRAPH_TEST(a_session_initialises_later_variables_and_keeps_earlier_ones) {
  whorl_value first = whorl_variable(graph, NULL, whorl_integer(graph, 1));
  whorl_value second = whorl_variable(graph, NULL, whorl_add(graph, first, first));
  whorl_name(graph, whorl_assign(graph, first, whorl_integer(graph, 10)), "change");
  whorl_session *session = whorl_session_create(graph);
  assert_prints(session, "change", "");

  whorl_value third = whorl_variable(graph, NULL, whorl_add(graph, first, second));
  whorl_name(graph, whorl_print(graph, "{} {} {}", VALUE_LIST(first, second, third)), "show");
  assert_prints(session, "show", "10 2 12\n");
  whorl_session_free(session);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(binary_functions),
      cmocka_unit_test(unary_functions),
      cmocka_unit_test(logic),
      cmocka_unit_test(reductions_and_layout),
      cmocka_unit_test(networks),
      cmocka_unit_test(a_failed_assertion_gives_its_message),
      cmocka_unit_test(optimizers_take_their_steps),
      cmocka_unit_test(rates_decay),
      cmocka_unit_test(a_session_initialises_later_variables_and_keeps_earlier_ones),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
