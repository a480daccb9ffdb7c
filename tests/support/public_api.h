/* Shorthands for tests that go through the public API. */
#ifndef WHORL_TESTS_SUPPORT_PUBLIC_API_H
#define WHORL_TESTS_SUPPORT_PUBLIC_API_H

#include "tests/support/testing.h"
#include "whorl/whorl.h"

#define assert_done(status) assert_ok((Status)(status))
#define assert_refused(status, words) assert_fails((Status)(status), (words))
#define assert_result(step, index, expected)                                                       \
  assert_tensor((const Tensor *)whorl_step_result((step), (index)), (expected))

#define SIZES(...) COUNT_OF(((int64_t[]){__VA_ARGS__})), ((const int64_t[]){__VA_ARGS__})
#define VALUE_LIST(...)                                                                            \
  ((const whorl_value[]){__VA_ARGS__}), COUNT_OF(((whorl_value[]){__VA_ARGS__}))

/* A test that is given an empty graph, which is freed afterwards. */
#define GRAPH_TEST(name)                                                                           \
  static void name##_on(whorl_graph *graph);                                                       \
  TEST(name) {                                                                                     \
    whorl_graph *graph = whorl_graph_create();                                                     \
    name##_on(graph);                                                                              \
    whorl_graph_free(graph);                                                                       \
  }                                                                                                \
  static void name##_on(whorl_graph *graph)

/* A float64 constant. */
whorl_value real_constant(whorl_graph *graph, double value);

/* A step that is the only holder of a new session. */
whorl_step *lone_step(const whorl_graph *graph);

/* Runs a value in a new session, from the graph itself and from its v1 and v2 forms, and checks it
 * as assert_tensor does. */
#define assert_value(graph, value, expected)                                                       \
  check_value((graph), (value), (expected), __FILE__, __LINE__)
void check_value(whorl_graph *graph, whorl_value value, const char *expected, const char *file,
                 int line);

/* Runs a node in `session`, and checks all that the session has printed since it was last asked. */
void assert_prints(whorl_session *session, const char *target, const char *expected);

#endif
