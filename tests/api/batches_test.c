/* Batches, Jacobians and keyed draws through the public API. */
#include <string.h>

#include "tests/support/public_api.h"

/* x to the power of `n`, by a loop. */
static whorl_value power(whorl_graph *graph, whorl_value x, whorl_value n) {
  whorl_value product = x;
  whorl_for_begin(graph, "power", whorl_subtract(graph, n, whorl_integer(graph, 1)), &product, 1);
  product = whorl_multiply(graph, product, x);
  whorl_loop_end(graph, &product, 1);
  return product;
}

static whorl_value counting(whorl_graph *graph, int count) {
  return whorl_add(graph, whorl_range(graph, whorl_integer(graph, count)), whorl_integer(graph, 1));
}

GRAPH_TEST(each_row_has_its_own_trips_and_gradient) {
  whorl_value x = real_constant(graph, 2);
  whorl_value n = whorl_placeholder(graph, "n", WHORL_INT32, 0, NULL);
  whorl_value y = power(graph, x, n);
  whorl_value slopes = whorl_vmap(graph, whorl_gradient(graph, y, x), n, counting(graph, 4));
  assert_value(graph, slopes, "float64 [1,4,12,32]");
  whorl_value values = whorl_vmap(graph, y, n, counting(graph, 4));
  assert_value(graph, whorl_gradient(graph, values, x), "float64 49");
}

GRAPH_TEST(batches_nest) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_INT32, 0, NULL);
  whorl_value n = whorl_placeholder(graph, "n", WHORL_INT32, 0, NULL);
  whorl_value row = whorl_vmap(graph, power(graph, x, n), n, counting(graph, 3));
  assert_value(graph, whorl_vmap(graph, row, x, counting(graph, 2)), "int32 [[1,1,1],[2,4,8]]");
}

GRAPH_TEST(every_mode_gives_one_jacobian) {
  whorl_value x = whorl_cast(graph, counting(graph, 2), WHORL_FLOAT64);
  whorl_value cubes = power(graph, x, whorl_integer(graph, 3));
  whorl_value y = whorl_multiply(graph, cubes, whorl_sum(graph, x, 0));
  for (int mode = WHORL_MODE_CHEAPER; mode <= WHORL_MODE_REVERSE; mode++) {
    assert_value(graph, whorl_jacobian(graph, y, x, mode), "float64 [[10,1],[8,44]]");
  }
  assert_value(graph, whorl_hessian(graph, y, x), "float64 [[24,15],[15,60]]");
}

GRAPH_TEST(a_keyed_draw_depends_on_its_keys_alone) {
  whorl_value key = whorl_placeholder(graph, "key", WHORL_INT32, 0, NULL);
  whorl_value step = whorl_integer(graph, 7);
  whorl_value each = whorl_keyed_normal(graph, WHORL_FLOAT32, 0, NULL, key, step);
  whorl_value second =
      whorl_keyed_normal(graph, WHORL_FLOAT32, 0, NULL, whorl_integer(graph, 2), step);
  whorl_value all = whorl_vmap(graph, each, key, counting(graph, 3));
  assert_value(graph, whorl_equal(graph, all, second), "bool [0,1,0]");
}

GRAPH_TEST(a_row_in_which_a_tensor_is_dead_fails) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_INT32, 0, NULL);
  whorl_value small;
  whorl_switch(graph, x, whorl_less(graph, x, whorl_integer(graph, 3)), NULL, &small);
  whorl_value square = whorl_multiply(graph, small, small);
  assert_value(graph, whorl_vmap(graph, square, x, counting(graph, 2)), "int32 [1,4]");
  whorl_value beyond = whorl_vmap(graph, square, x, counting(graph, 3));
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, whorl_value_name(graph, beyond));
  assert_refused(whorl_step_run(step), "a branch that did not run");
  whorl_step_free(step);
}

/* A split keeps the TensorArray a resource. */
GRAPH_TEST(each_row_has_a_tensor_array_of_its_own) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_INT32, SIZES(2));
  whorl_value size = whorl_integer(graph, 2);
  whorl_value lengths = whorl_literal(graph, WHORL_INT64, "[1, 1]");
  whorl_attr_type(graph, "dtype", WHORL_INT32);
  whorl_value array = whorl_op(graph, "TensorArrayV3", NULL, &size, 1);
  whorl_value flow = whorl_op(graph, "TensorArraySplitV3", NULL,
                              VALUE_LIST(array, x, lengths, whorl_output(graph, array, 1)));
  whorl_value index = whorl_integer(graph, 1);
  whorl_attr_type(graph, "dtype", WHORL_INT32);
  whorl_value last = whorl_op(graph, "TensorArrayReadV3", NULL, VALUE_LIST(array, index, flow));
  whorl_value rows = whorl_literal(graph, WHORL_INT32, "[[1, 2], [3, 4]]");
  assert_value(graph, whorl_vmap(graph, last, x, rows), "int32 [[2],[4]]");
}

/* TensorFlow would lower a marked loop, and then take its result to be as short as its input. */
GRAPH_TEST(a_batched_loop_that_grows_is_written_without_the_mark_for_lowering) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_INT32, SIZES(1));
  whorl_value merge = whorl_loop_merge(graph, whorl_enter(graph, x, "grow", 0));
  whorl_value length = whorl_op(graph, "Size", NULL, &merge, 1);
  whorl_value is_short = whorl_less(graph, length, whorl_integer(graph, 3));
  whorl_value done, part;
  whorl_switch(graph, merge, whorl_loop_cond(graph, is_short), &done, &part);
  whorl_back_edge(graph, merge,
                  whorl_next_iteration(graph, whorl_concat(graph, VALUE_LIST(part, part), 0)));
  whorl_value grown = whorl_exit(graph, done);
  whorl_value all = whorl_vmap(graph, grown, x, whorl_literal(graph, WHORL_INT32, "[[1], [2]]"));
  assert_value(graph, all, "int32 [[1,1,1,1],[2,2,2,2]]");
  const char *name = whorl_value_name(graph, all);
  whorl_graph *written;
  char *bytes;
  int64_t size;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V2, &name, 1, &written));
  assert_done(whorl_graph_encode(written, 0, &bytes, &size));
  assert_null(memmem(bytes, (size_t)size, "_lower_using", strlen("_lower_using")));
  whorl_text_free(bytes);
  whorl_graph_free(written);
}

GRAPH_TEST(requests_without_a_meaning_are_refused) {
  whorl_placeholder(graph, "n", WHORL_INT32, 0, NULL);
  whorl_placeholder(graph, "x", WHORL_FLOAT32, 0, NULL);
  assert_refused(whorl_graph_add_jacobians(graph, "j", TEXTS("n"), 1, TEXTS("x"), 1, 0),
                 "'n' is int32");
  assert_refused(whorl_graph_add_jacobians(graph, "j", TEXTS("x"), 1, TEXTS("x"), 1, 9),
                 "WHORL_MODE_");
  assert_refused(whorl_graph_add_vmap(graph, "v", TEXTS("x"), 1, TEXTS("x"), TEXTS("n"), 1),
                 "the batch 'n' is int32");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_row_has_its_own_trips_and_gradient),
      cmocka_unit_test(batches_nest),
      cmocka_unit_test(every_mode_gives_one_jacobian),
      cmocka_unit_test(a_keyed_draw_depends_on_its_keys_alone),
      cmocka_unit_test(a_row_in_which_a_tensor_is_dead_fails),
      cmocka_unit_test(each_row_has_a_tensor_array_of_its_own),
      cmocka_unit_test(a_batched_loop_that_grows_is_written_without_the_mark_for_lowering),
      cmocka_unit_test(requests_without_a_meaning_are_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
