/* The trace and the profile, also of loops that run in parallel. */
#include "executor/kernel.h"
#include "tests/support/programs.h"
#include "tests/support/threaded.h"

static Sketch sketch;
static CountedLoop loop;
static Value x;

static int free_sketch(void **state) {
  (void)state;
  library_free(sketch.library);
  sketch.library = NULL;
  return 0;
}

/* The body of a loop named "outer", whose one variable starts as `x`. */
static Builder *begin_loop_on(Shape shape, int trips) {
  Builder *builder = sketch_begin(&sketch);
  x = sketch_random_input(&sketch, shape);
  name_next_nodes(builder, "outer");
  return counted_loop_begin(&loop, builder, trips, VALUES(x));
}

static Builder *begin_loop(int trips) {
  return begin_loop_on(SHAPE(4), trips);
}

static Function *finish_with(Value term) {
  name_next_nodes(&loop.body, "sum");
  Node *node = counted_loop_end(&loop, VALUES(build_add(&loop.body, loop.state[0], term)));
  return sketch_finish(&sketch, VALUES(node_output(node, 0)));
}

/* A branch named "choice", whose arms give `x` or its negation. */
static Value build_choice(Builder *builder, Op op, Value selector, int arm_count) {
  Builder arms[3];
  name_next_nodes(builder, "choice");
  for (int arm = 0; arm < arm_count; arm++) {
    builder_begin_inside(&arms[arm], builder, "arm");
    builder_return(&arms[arm], VALUES(arm == 0 ? x : build_unary(&arms[arm], OP_Neg, x)));
  }
  return node_output(build_branch(builder, op, selector, arms, arm_count), 0);
}

static const char *trace_of(Function *function) {
  return witness_run(&sketch, function, 2, TRACE_REPORT).report;
}

static const char *profile_of(Function *function, int threads) {
  return witness_run(&sketch, function, threads, PROFILE_REPORT).report;
}

TEST(a_trace_lists_the_first_iterations_and_counts_the_rest) {
  Builder *body = begin_loop(10);
  Value is_odd = build_cast(
      body, build_binary(body, OP_FloorMod, loop.counter, build_int32(body, 2)), DTYPE_BOOL);
  Value term = build_churn(body, build_choice(body, OP_If, is_odd, 2), loop.counter);
  assert_string_equal(trace_of(finish_with(term)), "trace:\n"
                                                   "  loop 'outer': 10 iterations\n"
                                                   "    iteration 0:\n"
                                                   "      branch 'choice': false\n"
                                                   "      loop 'churn': 0 iterations\n"
                                                   "    iteration 1:\n"
                                                   "      branch 'choice': true\n"
                                                   "      loop 'churn': 1 iteration\n"
                                                   "    iteration 2:\n"
                                                   "      branch 'choice': false\n"
                                                   "      loop 'churn': 2 iterations\n"
                                                   "    from iteration 3 on:\n"
                                                   "      branch 'choice': true, 4 times\n"
                                                   "      loop 'churn': 42 iterations in 7 runs\n"
                                                   "      branch 'choice': false, 3 times\n");
}

TEST(a_trace_ends_where_the_run_failed) {
  Builder *body = begin_loop(10);
  Value term = build_choice(body, OP_Case, loop.counter, 3);
  build_check_below(body, "check", loop.counter, 1);
  assert_string_equal(trace_of(finish_with(term)), "trace:\n"
                                                   "  loop 'outer': stopped in iteration 1\n"
                                                   "    iteration 0:\n"
                                                   "      branch 'choice': arm 0\n"
                                                   "    iteration 1:\n"
                                                   "      branch 'choice': arm 1\n");
}

TEST(a_trace_of_many_branches_stays_short) {
  Builder *builder = sketch_begin(&sketch);
  x = sketch_random_input(&sketch, SHAPE(4));
  Value predicate = sketch_input(&sketch, "bool 1");
  for (int i = 0; i < 1000; i++) {
    x = build_choice(builder, OP_If, predicate, 2);
  }
  const char *trace = trace_of(sketch_finish(&sketch, VALUES(x)));
  assert_contains(trace, "  from here on:\n    branch 'choice': true, 1 time\n");
  assert_contains(trace, "and 760 more such counts\n");
  assert_in_range(strlen(trace), 1, 10000);
}

TEST(a_trace_hides_the_branches_that_the_optimiser_adds) {
  Builder *builder = sketch_begin(&sketch);
  x = sketch_random_input(&sketch, SHAPE(4));
  Value index = sketch_input(&sketch, "int32 2");
  name_next_nodes(builder, "outer");
  VagueLoop vague;
  vague_loop_begin(&vague, builder, index, VALUES(x));
  Value invariant =
      build(&vague.body, OP_GatherV2, VALUES(x, index, build_int32(builder, 0)), NO_ATTRS);
  vague.state[0] = build_add(&vague.body, vague.state[0], invariant);
  Function *function = sketch_finish(&sketch, VALUES(node_output(vague_loop_end(&vague), 1)));
  assert_ok(optimize_function(function, &function));
  assert_int_equal(count_in_program(function, OP_If), 1);
  assert_string_equal(trace_of(function), "trace:\n  loop 'outer': 2 iterations\n");
}

TEST(a_profile_counts_what_all_threads_did) {
  Builder *body = begin_loop_on(SHAPE(600), 100); /* Nodes on small tensors are not timed. */
  Function *function = finish_with(build_churn(body, x, loop.counter));
  const char *profile = profile_of(function, 3);
  assert_contains(profile, "with 3 threads\n");
  assert_contains(profile, "       1         100  loop 'outer'\n    ");
  assert_contains(profile, "   parallel\n");
  assert_contains(profile, "     100        4950  loop 'churn'\n");
  assert_contains(profile, "     100  node 'sum'");
  assert_contains(profile_of(function, 1), "serial: the run has one thread\n");
}

TEST(a_shallow_profile_leaves_out_what_lies_in_inner_loops) {
  Builder *body = begin_loop_on(SHAPE(600), 100);
  Function *function = finish_with(build_churn(body, x, loop.counter));
  for (int threads = 1; threads <= 3; threads += 2) {
    assert_contains(profile_of(function, threads), "    4950  node");
    const char *profile = witness_run(&sketch, function, threads, SHALLOW_PROFILE_REPORT).report;
    assert_contains(profile, "loop 'churn'\n");
    assert_contains(profile, "     100  node 'sum'");
    assert_null(strstr(profile, "    4950  node"));
  }
}

TEST(a_profile_names_the_value_that_ties_a_loop) {
  Builder *body = begin_loop(5);
  assert_contains(profile_of(finish_with(build_churn(body, loop.state[0], loop.counter)), 2),
                  "serial: each iteration needs the value of node 'sum'");
}

TEST(a_profile_names_the_effect_that_ties_a_loop) {
  Builder *body = begin_loop(5);
  name_next_nodes(body, "log");
  build_print(body, loop.counter);
  assert_contains(profile_of(finish_with(build_churn(body, x, loop.counter)), 2),
                  "serial: node 'log' (PrintV2) prints\n");
}

TEST(a_profile_says_when_work_is_too_small) {
  begin_loop(1);
  assert_contains(profile_of(finish_with(build_churn(&loop.body, x, loop.counter)), 2),
                  "serial: it has too few iterations\n");
  free_sketch(NULL);
  Builder *builder = sketch_begin(&sketch);
  x = sketch_random_input(&sketch, SHAPE(4));
  Builder *body = counted_loop_begin(&loop, builder, 50, VALUES(x));
  Node *node = counted_loop_end(&loop, VALUES(build_scaled_by(body, x, loop.counter)));
  assert_contains(profile_of(sketch_finish(&sketch, VALUES(node_output(node, 0))), 2),
                  "serial: an iteration is too little work for a thread\n");
}

TEST(a_profile_shows_tasks_and_survives_a_failure) {
  Builder *builder = sketch_begin(&sketch);
  x = sketch_random_input(&sketch, SHAPE(4));
  Value trips = sketch_input(&sketch, "int32 20");
  Value left = build_churn(builder, x, trips);
  Value right = build_churn(builder, build_unary(builder, OP_Neg, x), trips);
  assert_contains(profile_of(sketch_finish(&sketch, VALUES(left, right)), 2),
                  "20  loop 'churn', as a task\n");
  free_sketch(NULL);
  Builder *body = begin_loop(100);
  build_check_below(body, "check", loop.counter, 42);
  assert_contains(profile_of(finish_with(build_churn(body, x, loop.counter)), 3),
                  " 42  loop 'outer'\n");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test_teardown(a_trace_lists_the_first_iterations_and_counts_the_rest,
                                free_sketch),
      cmocka_unit_test_teardown(a_trace_ends_where_the_run_failed, free_sketch),
      cmocka_unit_test_teardown(a_trace_of_many_branches_stays_short, free_sketch),
      cmocka_unit_test_teardown(a_trace_hides_the_branches_that_the_optimiser_adds, free_sketch),
      cmocka_unit_test_teardown(a_profile_counts_what_all_threads_did, free_sketch),
      cmocka_unit_test_teardown(a_shallow_profile_leaves_out_what_lies_in_inner_loops, free_sketch),
      cmocka_unit_test_teardown(a_profile_names_the_value_that_ties_a_loop, free_sketch),
      cmocka_unit_test_teardown(a_profile_names_the_effect_that_ties_a_loop, free_sketch),
      cmocka_unit_test_teardown(a_profile_says_when_work_is_too_small, free_sketch),
      cmocka_unit_test_teardown(a_profile_shows_tasks_and_survives_a_failure, free_sketch),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
