/* Fails the first allocation of a task, then the second, and so on until none is left to fail. Each
 * is failed once, and again with every later one failing too. The task must report that memory ran
 * out, or give its usual result. ASan finds what leaks.
 *
 * Every request to the heap is failed, and a sample of the far more numerous pieces of arenas.
 * `--thorough` fails all of those too, and takes further arguments as graphs to try. */
#include <limits.h>

#include "tests/support/any_feeds.h"
#include "tests/support/public_api.h"

#define CORPUS "tests/fuzz/corpus/"

static const char *const usual_graphs[] = {
    CORPUS "graph_binary/time_stepping.v1.pb", CORPUS "graph_text/merge_of_three.v1.pbtxt",
    CORPUS "graph_binary/list_of_lists.v2.pb", CORPUS "graph_binary/recursive_factorial.v2.pb",
    CORPUS "graph_text/both_ways.v2.pbtxt",    NULL,
};

static const char *const *graphs = usual_graphs;
static int pieces_in_a_sample = 37;

static atomic_long pieces_seen;
static atomic_long allowed_left; /* Negative once an allocation has been refused. */
static bool failure_lasts;

static bool may_allocate(size_t size) {
  if (size == 0 && ++pieces_seen % pieces_in_a_sample != 0) {
    return true;
  }
  long left = allowed_left--;
  return failure_lasts ? left > 0 : left != 0;
}

/* One attempt. A task sums up what it got in `digest`. */
typedef struct {
  const char *path;
  whorl_graph *graph;
  whorl_tensor *outputs;
  const char *of; /* The first float among the outputs, and among all nodes; or NULL. */
  const char *wrt;
  uint64_t digest;
} Attempt;

typedef whorl_status *Task(Attempt *attempt);

static whorl_status *digest_graph(Attempt *attempt, const whorl_graph *graph, bool as_text) {
  char *bytes = NULL;
  int64_t size = 0;
  whorl_status *status = whorl_graph_encode(graph, as_text, &bytes, &size);
  attempt->digest = status ? 0 : hash_bytes(attempt->digest, bytes, (size_t)size);
  whorl_text_free(bytes);
  return status;
}

static whorl_status *fetch(Attempt *attempt, const char *name) {
  whorl_session *session = whorl_session_create(attempt->graph);
  whorl_session_set_threads(session, 1);
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, name);
  whorl_status *status = feed_all_inputs(attempt->graph, step);
  status = status ? status : whorl_step_run(step);
  const whorl_tensor *result = whorl_step_result(step, 0);
  for (int64_t i = 0; i < whorl_tensor_count(result); i++) {
    float element = (float)whorl_tensor_real(result, i);
    attempt->digest = hash_bytes(attempt->digest, &element, sizeof element);
  }
  whorl_step_free(step);
  whorl_session_free(session);
  return status;
}

static whorl_status *load(Attempt *attempt) {
  whorl_graph *graph = NULL;
  whorl_status *status = whorl_graph_load(attempt->path, NULL, NULL, &graph);
  status = status ? status : digest_graph(attempt, graph, true);
  whorl_graph_free(graph);
  return status;
}

static whorl_status *run(Attempt *attempt) {
  return fetch(attempt, whorl_tensor_string(attempt->outputs, 0, NULL));
}

/* A graph without floats has nothing to differentiate. */
static whorl_status *differentiate(Attempt *attempt) {
  if (!attempt->of || !attempt->wrt) {
    return NULL;
  }
  whorl_status *status =
      whorl_graph_add_gradients(attempt->graph, "d", &attempt->of, NULL, 1, &attempt->wrt, 1, 0);
  status = status ? status : fetch(attempt, "d/0");
  return status ? status : digest_graph(attempt, attempt->graph, false);
}

static whorl_status *convert(Attempt *attempt) {
  whorl_status *status = NULL;
  for (int form = WHORL_FORM_V1; form <= WHORL_FORM_V2 && !status; form++) {
    whorl_graph *converted = NULL;
    status = whorl_graph_convert(attempt->graph, form, NULL, 0, &converted);
    status = status ? status : digest_graph(attempt, converted, false);
    whorl_graph_free(converted);
  }
  return status;
}

static whorl_status *inspect(Attempt *attempt) {
  whorl_status *status = whorl_graph_check(attempt->graph, NULL, 0);
  for (int style = WHORL_DESCRIBE_INTERFACE; style <= WHORL_DESCRIBE_DOT && !status; style++) {
    char *text = NULL;
    status = whorl_graph_describe(attempt->graph, style, NULL, 0, &text);
    attempt->digest = status ? 0 : hash_bytes(attempt->digest, text, strlen(text));
    whorl_text_free(text);
  }
  return status;
}

/* A faulty graph is refused whatever else goes wrong, if perhaps with less explanation. */
static whorl_status *refuse(Attempt *attempt) {
  whorl_status *checked = whorl_graph_check(attempt->graph, NULL, 0);
  whorl_status *ran = run(attempt);
  attempt->digest = checked && ran;
  whorl_status_free(checked);
  whorl_status_free(ran);
  return NULL;
}

/* Adds a variable, a function, a map, a branch and an optimizer, and runs them. */
static whorl_status *build_and_train(Attempt *attempt) {
  whorl_graph *graph = attempt->graph;
  whorl_value w = whorl_variable(graph, "weight", real_constant(graph, 1));
  whorl_function_begin(graph, "scale");
  whorl_value parameter = whorl_parameter(graph, WHORL_FLOAT64, 0, NULL);
  whorl_function_end(graph, VALUE_LIST(whorl_multiply(graph, parameter, w)));
  whorl_value x = whorl_literal(WHORL_HERE(graph), WHORL_FLOAT64, "[1, 2]");
  whorl_map_begin(graph, "each", &x, 1);
  whorl_if_begin(graph, NULL, whorl_less(graph, x, w));
  whorl_else(graph, &x, 1);
  x = whorl_call(graph, "scale", &x, 1);
  whorl_if_end(graph, &x, 1);
  whorl_map_end(graph, &x, 1);
  whorl_value gradient = whorl_gradient(graph, x, w);
  whorl_block_begin(graph);
  whorl_momentum(graph, &w, &gradient, 1, real_constant(graph, 0.1), 0.9);
  whorl_value trained = whorl_read(graph, w);
  whorl_block_end(graph, NULL);
  return fetch(attempt, whorl_value_name(graph, trained));
}

/* Runs a task on a fresh graph, refusing the allocation after the first `allowed`. */
static whorl_status *attempt_task(Task *task, const char *path, long allowed,
                                  uint64_t *out_digest) {
  Attempt attempt = {path};
  whorl_tensor *nodes = NULL;
  assert_null(whorl_graph_load(path, NULL, NULL, &attempt.graph));
  assert_null(whorl_graph_list(attempt.graph, WHORL_LIST_NODES, &nodes));
  assert_null(whorl_graph_list(attempt.graph, WHORL_LIST_OUTPUTS, &attempt.outputs));
  attempt.of = first_of_floats(attempt.graph, attempt.outputs);
  attempt.wrt = first_of_floats(attempt.graph, nodes);
  pieces_seen = 0;
  allowed_left = allowed;
  memory_set_gate(may_allocate);
  whorl_status *status = task(&attempt);
  memory_set_gate(NULL);
  whorl_tensor_free(nodes);
  whorl_tensor_free(attempt.outputs);
  whorl_graph_free(attempt.graph);
  *out_digest = attempt.digest;
  return status;
}

/* Gives the number of attempts that went wrong. */
static int count_faults(Task *task, const char *path) {
  uint64_t expected = 0;
  whorl_status *status = attempt_task(task, path, LONG_MAX, &expected);
  int faults = status != NULL;
  if (status) {
    print_error("%s fails as it is: %s\n", path, whorl_status_message(status));
    whorl_status_free(status);
    return faults;
  }
  long count = LONG_MAX - allowed_left;
  for (long turn = 0; turn < 2 * count; turn++) {
    failure_lasts = turn % 2;
    uint64_t digest = 0;
    status = attempt_task(task, path, turn / 2, &digest);
    if (status ? whorl_status_code(status) != WHORL_RESOURCE_EXHAUSTED : digest != expected) {
      print_error("%s, allocation %ld%s: %s\n", path, turn / 2, failure_lasts ? " and later" : "",
                  status ? whorl_status_message(status) : "the result differs");
      faults++;
    }
    whorl_status_free(status);
  }
  return faults;
}

static void check_task(Task *task) {
  int faults = 0;
  for (const char *const *path = graphs; *path; path++) {
    faults += count_faults(task, *path);
  }
  assert_int_equal(faults, 0);
}

TEST(loading_survives) {
  check_task(load);
}

TEST(running_survives) {
  check_task(run);
}

TEST(differentiating_survives) {
  check_task(differentiate);
}

TEST(converting_survives) {
  check_task(convert);
}

TEST(describing_survives) {
  assert_int_equal(count_faults(inspect, usual_graphs[0]), 0);
}

TEST(explaining_survives) {
  assert_int_equal(count_faults(refuse, "examples/mistakes/several.pbtxt"), 0);
  assert_int_equal(count_faults(refuse, "examples/mistakes/wrong_width.pbtxt"), 0);
}

TEST(building_survives) {
  assert_int_equal(count_faults(build_and_train, usual_graphs[0]), 0);
}

int main(int argument_count, char **arguments) {
  if (argument_count > 1 && strcmp(arguments[1], "--thorough") == 0) {
    pieces_in_a_sample = 1;
    graphs = argument_count > 2 ? (const char *const *)&arguments[2] : graphs;
  }
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(loading_survives),         cmocka_unit_test(running_survives),
      cmocka_unit_test(differentiating_survives), cmocka_unit_test(converting_survives),
      cmocka_unit_test(describing_survives),      cmocka_unit_test(explaining_survives),
      cmocka_unit_test(building_survives),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
