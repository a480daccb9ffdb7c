/* Sessions and steps: the cache of programs, threads, limits, and the caller's environment. */
#include <fenv.h>
#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

#include "api/session/program_cache.h"
#include "tests/support/public_api.h"

/* "y" is "x" plus 1, added "trips" times. */
static void build_counting(whorl_graph *graph) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_FLOAT64, SIZES(WHORL_UNKNOWN, 2));
  whorl_value trips = whorl_placeholder(graph, "trips", WHORL_INT64, 0, NULL);
  whorl_for_begin(graph, "counting", trips, &x, 1);
  x = whorl_add(graph, x, real_constant(graph, 1));
  whorl_loop_end(graph, &x, 1);
  whorl_name(graph, x, "y");
}

static whorl_step *counting_step(whorl_session *session, const char *trips) {
  whorl_step *step = whorl_step_create(session);
  whorl_step_feed_literal(step, "x", "[[0, 10]]");
  whorl_step_feed_literal(step, "trips", trips);
  whorl_step_fetch(step, "y");
  return step;
}

static void count_calls(void *count, const char *text, int64_t length) {
  assert_true(length > 0 && text[0] != '\0');
  ++*(int *)count;
}

/* Each compilation dumps its IR once. */
static whorl_session *session_counting_compilations(const whorl_graph *graph, int *count) {
  setenv("WHORL_DUMP_IR", "optimize", 1);
  whorl_session *session = whorl_session_create(graph);
  whorl_session_set_output(session, count_calls, count);
  return session;
}

static whorl_status *run_on_zeros(whorl_step *step, int64_t rows, int64_t columns) {
  whorl_tensor *zeros;
  assert_done(whorl_tensor_create(WHORL_FLOAT64, SIZES(rows, columns), NULL, &zeros));
  whorl_step_feed(step, "x:0", zeros);
  whorl_tensor_free(zeros);
  return whorl_step_run(step);
}

GRAPH_TEST(a_feed_whose_size_keeps_changing_stops_compiling) {
  build_counting(graph);
  int compilations = 0;
  whorl_session *session = session_counting_compilations(graph, &compilations);
  whorl_step *step = counting_step(session, "3");
  for (int round = 0; round < 40; round++) {
    int rows = 1 + round % 20;
    assert_done(run_on_zeros(step, rows, 2));
    assert_int_equal(whorl_tensor_count(whorl_step_result(step, 0)), 2 * rows);
    assert_int_equal(whorl_tensor_integer(whorl_step_result(step, 0), 2 * rows - 1), 3);
  }
  assert_int_equal(compilations, MOST_EXACT_PROGRAMS + 1);
  assert_refused(run_on_zeros(step, 4, 7), "'x");
  assert_null(whorl_step_result(step, 0));
  unsetenv("WHORL_DUMP_IR");
  whorl_step_free(step);
  whorl_session_free(session);
}

static void fetch_integer(whorl_session *session, const char *name, int expected) {
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, name);
  assert_done(whorl_step_run(step));
  assert_int_equal(whorl_tensor_integer(whorl_step_result(step, 0), 0), expected);
  whorl_step_free(step);
}

GRAPH_TEST(the_cache_evicts_what_was_used_longest_ago) {
  int compilations = 0;
  whorl_session *session = session_counting_compilations(graph, &compilations);
  const char *names[CACHE_CAPACITY + 1];
  for (int i = 0; i < COUNT_OF(names); i++) {
    names[i] = whorl_value_name(graph, whorl_integer(graph, i));
    fetch_integer(session, names[i], i);
    fetch_integer(session, names[0], 0);
  }
  assert_int_equal(compilations, CACHE_CAPACITY + 1);
  fetch_integer(session, names[1], 1);
  assert_int_equal(compilations, CACHE_CAPACITY + 2);
  unsetenv("WHORL_DUMP_IR");
  whorl_session_free(session);
}

TEST(editing_an_edge_drops_the_programs) {
  static const char TEXT[] =
      "node { name: 'a' op: 'Const' attr { key: 'dtype' value { type: DT_INT32 } }"
      "  attr { key: 'value' value { tensor { dtype: DT_INT32 int_val: 5 } } } }"
      "node { name: 'minus' op: 'Neg' input: 'a' attr { key: 'T' value { type: DT_INT32 } } }"
      "node { name: 'y' op: 'Identity' input: 'a' attr { key: 'T' value { type: DT_INT32 } } }";
  Model model;
  assert_ok(model_decode(bytes_of_string(TEXT), NULL, &model));
  Session *session;
  assert_ok(session_create(&model, NULL, &session));
  for (int edits = 0; edits < 2; edits++) {
    Tensor *y;
    assert_ok(session_run(session, &(Step){.fetches = TEXTS("y"), .fetch_count = 1}, &y));
    assert_tensor(y, edits ? "int32 -5" : "int32 5");
    tensor_release(y);
    assert_ok(graph_set_input(model.graph, model.graph->body.nodes.items[2], 0, "minus"));
  }
  model_release(&model);
  session_free(session);
}

GRAPH_TEST(nothing_refers_to_borrowed_memory_after_a_run) {
  whorl_value x = whorl_placeholder(graph, "x", WHORL_INT32, SIZES(2));
  whorl_value kept = whorl_variable(graph, NULL, whorl_literal(graph, WHORL_INT32, "[0, 0]"));
  whorl_name(graph, whorl_assign(graph, kept, x), "keep");
  whorl_name(graph, whorl_print(graph, "{}", &kept, 1), "show");
  int32_t elements[] = {1, 2};
  whorl_tensor *view;
  assert_done(whorl_tensor_borrow(WHORL_INT32, SIZES(2), elements, &view));
  whorl_session *session = whorl_session_create(graph);
  whorl_step *steps[2];
  for (int i = 0; i < 2; i++) {
    steps[i] = whorl_step_create(session);
    whorl_step_feed(steps[i], "x", view);
  }
  whorl_step_fetch(steps[0], "x");
  whorl_step_target(steps[1], "keep");
  assert_done(whorl_step_run(steps[0]));
  assert_done(whorl_step_run(steps[1]));
  elements[0] = 99;
  assert_result(steps[0], 0, "int32 [1,2]");
  assert_prints(session, "show", "[1 2]\n");
  whorl_tensor_free(view);
  whorl_session_free(session);
  whorl_step_free(steps[0]);
  whorl_step_free(steps[1]);
}

/* Gives the first failure, or the address of the session if a result was wrong. */
static void *run_many_shapes(void *session) {
  whorl_step *step = counting_step(session, "50");
  void *problem = NULL;
  for (int round = 0; round < 30 && !problem; round++) {
    problem = run_on_zeros(step, 1 + round % 6, 2);
    if (!problem && whorl_tensor_integer(whorl_step_result(step, 0), 1) != 50) {
      problem = session;
    }
  }
  whorl_step_free(step);
  return problem;
}

GRAPH_TEST(many_threads_share_a_session) {
  build_counting(graph);
  whorl_session *session = whorl_session_create(graph);
  pthread_t threads[4];
  for (int i = 0; i < COUNT_OF(threads); i++) {
    assert_int_equal(pthread_create(&threads[i], NULL, run_many_shapes, session), 0);
  }
  for (int i = 0; i < COUNT_OF(threads); i++) {
    void *problem;
    pthread_join(threads[i], &problem);
    assert_null(problem);
  }
  whorl_session_free(session);
}

static void cancel_session(void *session, const char *where, int64_t length) {
  assert_non_null(memmem(where, (size_t)length, "counting", strlen("counting")));
  whorl_session_cancel(session);
}

static void assert_stops(whorl_step *step, int code) {
  whorl_status *status = whorl_step_run(step);
  assert_int_equal(whorl_status_code(status), code);
  assert_refused(status, "counting");
}

GRAPH_TEST(an_endless_run_can_be_stopped_and_the_session_goes_on) {
  build_counting(graph);
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = counting_step(session, "1");
  assert_done(whorl_step_run(step)); /* So that compiling takes none of the time. */
  whorl_step_feed_literal(step, "trips", "9000000000000000000");
  whorl_session_set_time_limit(session, 0.02);
  assert_stops(step, WHORL_DEADLINE_EXCEEDED);
  whorl_session_set_time_limit(session, 0);
  whorl_session_set_progress(session, cancel_session, session);
  assert_stops(step, WHORL_CANCELLED);
  whorl_step_feed_literal(step, "trips", "2");
  whorl_step_set_report(step, WHORL_REPORT_TRACE, 1);
  assert_done(whorl_step_run(step));
  assert_result(step, 0, "float64 [[2,12]]");
  assert_non_null(strstr(whorl_step_report(step, WHORL_REPORT_TRACE), "counting"));
  assert_string_equal(whorl_step_report(step, WHORL_REPORT_PROFILE), "");
  whorl_step_free(step);
  whorl_session_free(session);
}

GRAPH_TEST(a_run_keeps_to_its_memory_limit) {
  build_counting(graph);
  whorl_session *session = whorl_session_create(graph);
  whorl_session_set_memory_limit(session, 100000);
  whorl_step *step = counting_step(session, "2");
  whorl_status *status = run_on_zeros(step, 100000, 2);
  assert_int_equal(whorl_status_code(status), WHORL_RESOURCE_EXHAUSTED);
  whorl_status_free(status);
  assert_done(run_on_zeros(step, 100, 2));
  whorl_step_free(step);
  whorl_session_free(session);
}

GRAPH_TEST(the_callers_traps_and_rounding_are_neither_used_nor_changed) {
  const int traps = FE_OVERFLOW | FE_INVALID | FE_DIVBYZERO;
  fesetround(FE_TOWARDZERO);
  feenableexcept(traps);
  whorl_value huge = whorl_scalar(graph, WHORL_FLOAT32, 1e300);
  whorl_value x = whorl_placeholder(graph, "x", WHORL_FLOAT32, 0, NULL);
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "x", "1e30");
  whorl_step_fetch(step, whorl_value_name(graph, whorl_subtract(graph, huge, huge)));
  whorl_step_fetch(step, whorl_value_name(graph, whorl_square(graph, x)));
  whorl_status *status = whorl_step_run(step);
  whorl_tensor_integer(whorl_step_result(step, 0), 0);
  int traps_after = fegetexcept();
  int rounding_after = fegetround();
  fesetenv(FE_DFL_ENV);
  assert_done(status);
  assert_int_equal(traps_after, traps);
  assert_int_equal(rounding_after, FE_TOWARDZERO);
  assert_true(isnan(whorl_tensor_real(whorl_step_result(step, 0), 0)));
  assert_true(isinf(whorl_tensor_real(whorl_step_result(step, 1), 0)));
  whorl_step_free(step);
}

static void *run_step(void *step) {
  return whorl_step_run(step);
}

GRAPH_TEST(a_deeply_nested_program_runs_from_a_small_stack) {
  enum { DEPTH = MAX_NESTING - 200 };
  whorl_value taken = whorl_placeholder(graph, "taken", WHORL_BOOL, 0, NULL);
  whorl_value start = whorl_placeholder(graph, "start", WHORL_FLOAT64, 0, NULL);
  for (int level = 0; level < DEPTH; level++) {
    whorl_if_begin(graph, NULL, taken);
  }
  whorl_value x = start;
  for (int level = 0; level < DEPTH; level++) {
    whorl_else(graph, VALUE_LIST(whorl_add(graph, x, start)));
    x = start;
    whorl_if_end(graph, &x, 1);
  }
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "taken", "true");
  whorl_step_feed_literal(step, "start", "1");
  whorl_step_fetch(step, whorl_value_name(graph, x));
  pthread_attr_t attributes;
  pthread_attr_init(&attributes);
  pthread_attr_setstacksize(&attributes, 256 << 10);
  pthread_t thread;
  assert_int_equal(pthread_create(&thread, &attributes, run_step, step), 0);
  void *status;
  pthread_join(thread, &status);
  pthread_attr_destroy(&attributes);
  assert_done(status);
  assert_int_equal(whorl_tensor_integer(whorl_step_result(step, 0), 0), DEPTH + 1);
  whorl_step_free(step);
}

static void assert_lists(const whorl_graph *graph, int what, const char *expected) {
  whorl_tensor *names;
  assert_done(whorl_graph_list(graph, what, &names));
  assert_tensor((const Tensor *)names, expected);
  whorl_tensor_free(names);
}

GRAPH_TEST(a_graph_tells_its_interface) {
  build_counting(graph);
  whorl_variable(graph, "w", whorl_literal(graph, WHORL_INT8, "[1, 2, 3]"));
  assert_lists(graph, WHORL_LIST_INPUTS, "string ['x','trips']");
  assert_lists(graph, WHORL_LIST_OUTPUTS, "string ['y']");
  assert_lists(graph, WHORL_LIST_VARIABLES, "string ['w']");
  int32_t type;
  int32_t rank;
  int64_t sizes[2] = {0};
  assert_done(whorl_graph_tensor_type(graph, "x", &type, &rank, sizes, 1));
  assert_true(type == WHORL_FLOAT64 && rank == 2 && sizes[0] == WHORL_UNKNOWN && sizes[1] == 0);
  assert_done(whorl_graph_tensor_type(graph, "w", &type, &rank, sizes, 2));
  assert_true(type == WHORL_INT8 && rank == 1 && sizes[0] == 3);
  assert_done(whorl_graph_check(graph, NULL, 0));
  assert_refused(whorl_graph_use_signature(graph, "absent"), "absent");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_feed_whose_size_keeps_changing_stops_compiling),
      cmocka_unit_test(the_cache_evicts_what_was_used_longest_ago),
      cmocka_unit_test(editing_an_edge_drops_the_programs),
      cmocka_unit_test(nothing_refers_to_borrowed_memory_after_a_run),
      cmocka_unit_test(many_threads_share_a_session),
      cmocka_unit_test(an_endless_run_can_be_stopped_and_the_session_goes_on),
      cmocka_unit_test(a_run_keeps_to_its_memory_limit),
      cmocka_unit_test(the_callers_traps_and_rounding_are_neither_used_nor_changed),
      cmocka_unit_test(a_deeply_nested_program_runs_from_a_small_stack),
      cmocka_unit_test(a_graph_tells_its_interface),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
