/* Which nodes run side by side, and that effects and errors keep their order. */
#include "tests/support/script.h"
#include "tests/support/threaded.h"

static Sketch sketch;
static Builder *builder;
static Value x;
static Value trips;

static void begin_sketch(void) {
  builder = sketch_begin(&sketch);
  x = sketch_random_input(&sketch, SHAPE(4));
  trips = sketch_input(&sketch, "int32 50");
}

static int free_sketch(void **state) {
  (void)state;
  library_free(sketch.library);
  sketch.library = NULL;
  return 0;
}

static Value churn(Value start) {
  return build_churn(builder, start, trips);
}

static Witness check_groups(Values results, int group_count) {
  Function *function = sketch_finish(&sketch, results);
  assert_int_equal(count_forks(function, DO_TASKS), group_count);
  return witness_any_threads(&sketch, function);
}

TEST(independent_loops_are_grouped_stage_by_stage) {
  begin_sketch();
  Value forward = churn(x);
  Value backward = churn(build_unary(builder, OP_Neg, x));
  Value both = build_multiply(builder, forward, backward);
  Value second = churn(both);
  Value third = churn(forward);
  check_groups(VALUES(second, third), 2);
}

TEST(more_loops_than_one_group_holds) {
  begin_sketch();
  Value sum = x;
  for (int i = 0; i < 40; i++) {
    sum = build_add(builder, sum, churn(build_scaled_by(builder, x, build_int32(builder, i))));
  }
  check_groups(VALUES(sum), 2);
}

TEST(dependent_loops_and_short_ones_are_not) {
  begin_sketch();
  Value chain = churn(churn(x));
  Value brief = build_churn(builder, x, build_int32(builder, 2));
  check_groups(VALUES(chain, brief), 0);
}

TEST(nothing_crosses_the_write_of_a_variable) {
  begin_sketch();
  Value variable = script_variable(builder, "v", "float64 [1,2,3,4]");
  Value before = churn(script_read(builder, variable));
  build_node(builder, OP_AssignVariableOp, VALUES(variable, x), NO_ATTRS);
  Value after = churn(script_read(builder, variable));
  Value beside = churn(x);
  Tensor **outputs = check_groups(VALUES(before, after, beside), 1).outputs;
  assert_true(tensor_equal(outputs[1], outputs[2]));
  assert_false(tensor_equal(outputs[0], outputs[1]));
}

/* A heavy loop that fails in the iteration `failing`. */
static Value failing_loop(const char *name, int failing) {
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 100, VALUES(x));
  build_check_below(body, name, loop.counter, failing);
  Value next = build_churn(body, loop.state[0], build_int32(body, 2));
  return node_output(counted_loop_end(&loop, VALUES(next)), 0);
}

TEST(the_first_task_to_fail_in_order_is_told_and_stops_what_follows) {
  begin_sketch();
  build_print(builder, trips);
  Value slow = failing_loop("slow", 90);
  Value quick = failing_loop("quick", 0);
  Value endless = build_churn(builder, x, build_int32(builder, INT32_MAX));
  build_print(builder, build_int32(builder, 7));
  Function *function = sketch_finish(&sketch, VALUES(slow, quick, endless));
  Witness witness = witness_any_threads(&sketch, function);
  assert_contains(witness.error, "node 'slow'");
  assert_string_equal(witness.printed, "50 ");
}

TEST(a_failing_task_stops_a_later_one_that_would_not_end) {
  begin_sketch();
  Value failing = failing_loop("check", 90);
  Value endless = build_churn(builder, x, sketch_input(&sketch, "int32 2147483647"));
  assert_contains(check_groups(VALUES(failing, endless), 1).error, "in iteration 90");
}

/* A heavy loop that pushes each of its states. */
static void push_states(Value stack, Value start) {
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 40, VALUES(start));
  Value next = build_churn(body, loop.state[0], build_int32(body, 2));
  build_node(body, OP_StackPushV2, VALUES(stack, next), NO_ATTRS);
  counted_loop_end(&loop, VALUES(next));
}

TEST(loops_wait_for_each_other_only_on_the_same_stack) {
  for (int is_shared = 0; is_shared < 2; is_shared++) {
    begin_sketch();
    Attrs attrs = ATTRS(attr_type("elem_type", DTYPE_FLOAT64));
    Value first = build(builder, OP_StackV2, VALUES(build_int32(builder, -1)), attrs);
    Value second = build(builder, OP_StackV2, VALUES(build_int32(builder, -1)), attrs);
    push_states(first, x);
    push_states(is_shared ? first : second, build_unary(builder, OP_Neg, x));
    Value top = build(builder, OP_StackPopV2, VALUES(first), attrs);
    assert_string_equal(check_groups(VALUES(top), !is_shared).error, "");
    free_sketch(NULL);
  }
}

/* A heavy loop that adds the draws of a seeded node of this name. */
static Value drawing_loop(const char *name) {
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 100, VALUES(x));
  name_next_nodes(body, name);
  Value noise = build(body, OP_RandomUniform, VALUES(INT32_VECTOR(body, 4)),
                      ATTRS(attr_type("dtype", DTYPE_FLOAT64), attr_int("seed", 1)));
  Value next = build_churn(body, build_add(body, loop.state[0], noise), build_int32(body, 2));
  return node_output(counted_loop_end(&loop, VALUES(next)), 0);
}

TEST(loops_wait_for_each_other_only_on_the_same_random_stream) {
  for (int is_shared = 0; is_shared < 2; is_shared++) {
    begin_sketch();
    Value first = drawing_loop("forward");
    Value second = drawing_loop(is_shared ? "forward" : "backward");
    Tensor **outputs = check_groups(VALUES(first, second), !is_shared).outputs;
    assert_int_equal(tensor_equal(outputs[0], outputs[1]), !is_shared);
    free_sketch(NULL);
  }
}

TEST(tasks_run_inside_the_iterations_of_a_map) {
  begin_sketch();
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 9, VALUES(x));
  Value scaled = build_scaled_by(body, x, loop.counter);
  Value left = build_churn(body, scaled, build_int32(body, 80));
  Value right = build_churn(body, build_unary(body, OP_Square, scaled), build_int32(body, 90));
  Value sum = build_add(body, loop.state[0], build_multiply(body, left, right));
  check_groups(VALUES(node_output(counted_loop_end(&loop, VALUES(sum)), 0)), 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(independent_loops_are_grouped_stage_by_stage, free_sketch),
      cmocka_unit_test_teardown(more_loops_than_one_group_holds, free_sketch),
      cmocka_unit_test_teardown(dependent_loops_and_short_ones_are_not, free_sketch),
      cmocka_unit_test_teardown(nothing_crosses_the_write_of_a_variable, free_sketch),
      cmocka_unit_test_teardown(the_first_task_to_fail_in_order_is_told_and_stops_what_follows,
                                free_sketch),
      cmocka_unit_test_teardown(a_failing_task_stops_a_later_one_that_would_not_end, free_sketch),
      cmocka_unit_test_teardown(loops_wait_for_each_other_only_on_the_same_stack, free_sketch),
      cmocka_unit_test_teardown(loops_wait_for_each_other_only_on_the_same_random_stream,
                                free_sketch),
      cmocka_unit_test_teardown(tasks_run_inside_the_iterations_of_a_map, free_sketch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
