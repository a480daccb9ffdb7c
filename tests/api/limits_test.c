/* Each limit in docs/limits.md stops a small graph that asks for more, before the work is done. */
#include "functions/support/buffer.h"
#include "functions/support/limits.h"
#include "functions/support/pool.h"
#include "tests/support/public_api.h"

enum { MEBIBYTE = 1 << 20 };

static atomic_size_t largest_request;

static bool note_request(size_t size) {
  if (size > largest_request) {
    largest_request = size;
  }
  return size < (size_t)256 * MEBIBYTE;
}

/* Fetches "y" with 4 MiB of memory, and checks that the heap was never asked for much more. */
static whorl_status *run_confined(const whorl_graph *graph, double seconds) {
  whorl_session *session = whorl_session_create(graph);
  whorl_session_set_memory_limit(session, 4 * MEBIBYTE);
  whorl_session_set_time_limit(session, seconds);
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, "y");
  largest_request = 0;
  memory_set_gate(note_request);
  whorl_status *status = whorl_step_run(step);
  memory_set_gate(NULL);
  whorl_step_free(step);
  whorl_session_free(session);
  assert_in_range(largest_request, 0, 16 * MEBIBYTE);
  return status;
}

/* The same for a graph in text, which is freed. */
static whorl_status *run_text(Buffer *text) {
  whorl_graph *graph = NULL;
  whorl_status *status = whorl_graph_decode(text->data, (int64_t)text->size, NULL, &graph);
  status = status ? status : run_confined(graph, 0);
  whorl_graph_free(graph);
  buffer_free(text);
  return status;
}

/* Runs a constant of ones, of which the file spells out only the first. */
static whorl_status *run_ones(int rank, int64_t size) {
  Buffer text = {0};
  buffer_format(&text, "node { name: 'y' op: 'Const' attr { key: 'dtype' value { type: DT_FLOAT } }"
                       "attr { key: 'value' value { tensor { dtype: DT_FLOAT tensor_shape {");
  for (int axis = 0; axis < rank; axis++) {
    buffer_format(&text, "dim { size: %lld }", (long long)size);
  }
  buffer_format(&text, "} float_val: 1 } } } }");
  return run_text(&text);
}

/* Runs a function that calls another, and so on. */
static whorl_status *run_nested_calls(int depth) {
  Buffer text = {0};
  buffer_format(&text, "node { name: 'y' op: 'f0' } library {");
  for (int level = 0; level < depth; level++) {
    buffer_format(&text,
                  "function { signature { name: 'f%d' output_arg { name: 'y' type: DT_INT32 } }"
                  "node_def { name: 'call' op: 'f%d' } ret { key: 'y' value: 'call:y:0' } }",
                  level, level + 1);
  }
  buffer_format(&text,
                "function { signature { name: 'f%d' output_arg { name: 'y' type: DT_INT32 } }"
                "node_def { name: 'c' op: 'Const' attr { key: 'dtype' value { type: DT_INT32 } }"
                "attr { key: 'value' value { tensor { dtype: DT_INT32 int_val: 1 } } } }"
                "ret { key: 'y' value: 'c:output:0' } } }",
                depth);
  return run_text(&text);
}

/* Makes "y" the number of leaves of a binary tree, or with `arms` of 1 of a chain. */
static void build_recursion(whorl_graph *graph, int depth, int arms) {
  whorl_function_begin(graph, "leaves");
  whorl_value n = whorl_parameter(graph, WHORL_INT32, 0, NULL);
  whorl_declare_result(graph, WHORL_INT32, 0, NULL);
  whorl_if_begin(graph, NULL, whorl_less(graph, n, whorl_integer(graph, 1)));
  whorl_else(graph, VALUE_LIST(whorl_integer(graph, 1)));
  whorl_value count = whorl_integer(graph, 0);
  for (int arm = 1; arm <= arms; arm++) {
    whorl_value less = whorl_subtract(graph, n, whorl_integer(graph, arm));
    count = whorl_add(graph, count, whorl_call(graph, "leaves", &less, 1));
  }
  whorl_if_end(graph, &count, 1);
  whorl_function_end(graph, &count, 1);
  whorl_name(graph, whorl_call(graph, "leaves", VALUE_LIST(whorl_integer(graph, depth))), "y");
}

TEST(a_file_keeps_to_the_rank) {
  assert_done(run_ones(MAX_RANK, 1));
  assert_refused(run_ones(MAX_RANK + 1, 1), "the limit is 12");
}

GRAPH_TEST(an_op_keeps_to_the_rank) {
  whorl_value x = real_constant(graph, 1);
  for (int rank = 0; rank <= MAX_RANK; rank++) {
    assert_int_equal(whorl_value_rank(graph, x), rank);
    x = whorl_stack(graph, &x, 1, 0);
  }
  assert_refused(whorl_graph_status(graph), "12");
}

TEST(a_size_that_overflows_is_too_large) {
  assert_refused(run_ones(1, MAX_TENSOR_BYTES / 4 + 1), "too large");
  assert_refused(run_ones(4, INT64_C(1) << 16), "too large");
}

TEST(a_constant_that_repeats_an_element_keeps_to_the_memory_limit) {
  assert_refused(run_ones(2, 30000), "memory limit");
}

TEST(a_constant_that_is_filled_at_run_time_repeats_its_last_element) {
  static const struct {
    const char *given;
    int first, last;
  } cases[] = {{"", 0, 0}, {"int_val: 7", 7, 7}, {"int_val: [1, 2, 3]", 1, 3}};
  for (int i = 0; i < COUNT_OF(cases); i++) {
    Buffer text = {0};
    whorl_graph *graph = NULL;
    buffer_format(&text,
                  "node { name: 'y' op: 'Const' attr { key: 'dtype' value { type: DT_INT32 } }"
                  "attr { key: 'value' value { tensor { dtype: DT_INT32"
                  "  tensor_shape { dim { size: 100 } dim { size: 90 } } %s } } } }",
                  cases[i].given);
    assert_done(whorl_graph_decode(text.data, (int64_t)text.size, NULL, &graph));
    assert_int_equal(whorl_value_size(graph, whorl_find(graph, "y"), 1), 90);
    whorl_step *step = lone_step(graph);
    whorl_step_fetch(step, "y");
    assert_done(whorl_step_run(step));
    const whorl_tensor *result = whorl_step_result(step, 0);
    assert_int_equal(whorl_tensor_size(result, 0), 100);
    assert_int_equal(whorl_tensor_integer(result, 0), cases[i].first);
    assert_int_equal(whorl_tensor_integer(result, 8999), cases[i].last);
    whorl_step_free(step);
    whorl_graph_free(graph);
    buffer_free(&text);
  }
}

TEST(a_node_keeps_to_the_number_of_outputs) {
  Buffer text = {0};
  buffer_format(&text, "node { name: 'x' op: 'Placeholder'"
                       "       attr { key: 'dtype' value { type: DT_FLOAT } } }"
                       "node { name: 'y' op: 'Unpack' input: 'x'"
                       "       attr { key: 'num' value { i: 2000000000 } } }");
  assert_refused(run_text(&text), "1048576");
}

TEST(a_file_keeps_to_the_nesting) {
  assert_done(run_nested_calls(MAX_NESTING - 2));
  assert_refused(run_nested_calls(MAX_NESTING + 1), "nested more than 1200 deep");
}

GRAPH_TEST(the_builder_keeps_to_the_nesting) {
  whorl_value truth = whorl_scalar(graph, WHORL_BOOL, 1);
  for (int level = 0; level <= MAX_NESTING; level++) {
    whorl_if_begin(graph, NULL, truth);
  }
  assert_refused(whorl_graph_status(graph), "more than 1200 deep");
}

GRAPH_TEST(recursion_keeps_to_the_call_depth) {
  build_recursion(graph, INT32_MAX, 1);
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, "y");
  assert_refused(whorl_step_run(step), "100000");
  whorl_step_free(step);
}

GRAPH_TEST(recursion_keeps_to_the_memory_limit) {
  build_recursion(graph, INT32_MAX, 1);
  assert_refused(run_confined(graph, 0), "memory limit");
}

GRAPH_TEST(recursion_without_a_loop_keeps_to_the_time_limit) {
  build_recursion(graph, 200, 2);
  assert_refused(run_confined(graph, 0.02), "time limit");
}

GRAPH_TEST(a_doubling_string_keeps_to_the_memory_limit) {
  whorl_value text = whorl_literal(graph, WHORL_STRING, "\"ab\"");
  whorl_for_begin(graph, NULL, whorl_integer(graph, 40), &text, 1);
  text = whorl_op(graph, "StringJoin", NULL, VALUE_LIST(text, text));
  whorl_loop_end(graph, &text, 1);
  whorl_name(graph, text, "y");
  assert_refused(run_confined(graph, 0), "memory limit");
}

GRAPH_TEST(what_a_gradient_saves_keeps_to_the_memory_limit) {
  whorl_value start = real_constant(graph, 1);
  whorl_value x = start;
  whorl_for_begin(graph, NULL, whorl_integer(graph, INT32_MAX), &x, 1);
  x = whorl_sin(graph, x);
  whorl_loop_end(graph, &x, 1);
  whorl_name(graph, whorl_gradient(graph, x, start), "y");
  assert_refused(run_confined(graph, 0), "memory limit");
}

GRAPH_TEST(folding_constants_keeps_to_the_memory_limit) {
  whorl_value indices = whorl_literal(graph, WHORL_INT32, "[1000000000]");
  whorl_value data = whorl_literal(graph, WHORL_FLOAT32, "[1]");
  whorl_name(graph, whorl_op(graph, "SegmentSum", NULL, VALUE_LIST(data, indices)), "y");
  assert_refused(run_confined(graph, 0), "memory limit");
}

GRAPH_TEST(compiling_keeps_to_the_time_limit_and_leaves_no_trace) {
  whorl_value x = real_constant(graph, 1);
  for (int i = 0; i < 20000; i++) {
    x = whorl_negate(graph, x);
  }
  whorl_name(graph, x, "y");
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, "y");
  whorl_session_set_time_limit(session, 1e-3);
  assert_refused(whorl_step_run(step), "while compiling");
  whorl_session_set_time_limit(session, 0);
  assert_done(whorl_step_run(step));
  assert_true(whorl_tensor_real(whorl_step_result(step, 0), 0) == 1);
  whorl_step_free(step);
  whorl_session_free(session);
}

/* Left to finish, this one op would take many minutes. */
GRAPH_TEST(a_large_op_keeps_to_the_time_limit) {
  whorl_value image =
      whorl_fill(graph, whorl_scalar(graph, WHORL_INT32, 1), 2, (int64_t[]){6000, 6000});
  whorl_name(graph, whorl_op(graph, "MatMul", NULL, VALUE_LIST(image, image)), "y");
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, "y");
  whorl_session_set_time_limit(session, 0.5);
  assert_refused(whorl_step_run(step), "time limit");
  whorl_step_free(step);
  whorl_session_free(session);
}

TEST(spare_blocks_count_against_the_memory_limit) {
  MemoryBudget budget = {.limit = 4 * MEBIBYTE};
  Pool pool = {0};
  pool_set_budget(&pool, &budget);
  pool_enter(&pool);
  for (size_t size = 1000; size < 3 * MEBIBYTE; size += size / 4) {
    void *block;
    uint8_t size_class;
    assert_null(block_allocate(size, &block, &size_class));
    assert_in_range(block_size(size_class) + pool.spare_bytes, size, budget.limit);
    block_free(block, size_class);
  }
  pool_enter(NULL);
  pool_drain(&pool, 0);
}

TEST(a_conversion_that_would_grow_too_much_is_refused_before_it_does) {
  Buffer text = {0};
  buffer_format(&text,
                "node { name: 'y' op: 'f0' } library { function { signature { name: 'f40' } }");
  for (int level = 0; level < 40; level++) {
    buffer_format(&text,
                  "function { signature { name: 'f%d' } node_def { name: 'a' op: 'f%d' }"
                  "node_def { name: 'b' op: 'f%d' } }",
                  level, level + 1, level + 1);
  }
  buffer_format(&text, "}");
  whorl_graph *graph = NULL;
  whorl_graph *lowered = NULL;
  assert_done(whorl_graph_decode(text.data, (int64_t)text.size, NULL, &graph));
  largest_request = 0;
  memory_set_gate(note_request);
  whorl_status *status = whorl_graph_convert(graph, WHORL_FORM_V1, NULL, 0, &lowered);
  memory_set_gate(NULL);
  assert_refused(status, "too many nodes");
  assert_in_range(largest_request, 0, MEBIBYTE / 2);
  whorl_graph_free(graph);
  buffer_free(&text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_file_keeps_to_the_rank),
      cmocka_unit_test(an_op_keeps_to_the_rank),
      cmocka_unit_test(a_size_that_overflows_is_too_large),
      cmocka_unit_test(a_constant_that_repeats_an_element_keeps_to_the_memory_limit),
      cmocka_unit_test(a_constant_that_is_filled_at_run_time_repeats_its_last_element),
      cmocka_unit_test(a_node_keeps_to_the_number_of_outputs),
      cmocka_unit_test(a_file_keeps_to_the_nesting),
      cmocka_unit_test(the_builder_keeps_to_the_nesting),
      cmocka_unit_test(recursion_keeps_to_the_call_depth),
      cmocka_unit_test(recursion_keeps_to_the_memory_limit),
      cmocka_unit_test(recursion_without_a_loop_keeps_to_the_time_limit),
      cmocka_unit_test(a_doubling_string_keeps_to_the_memory_limit),
      cmocka_unit_test(what_a_gradient_saves_keeps_to_the_memory_limit),
      cmocka_unit_test(folding_constants_keeps_to_the_memory_limit),
      cmocka_unit_test(compiling_keeps_to_the_time_limit_and_leaves_no_trace),
      cmocka_unit_test(a_large_op_keeps_to_the_time_limit),
      cmocka_unit_test(spare_blocks_count_against_the_memory_limit),
      cmocka_unit_test(a_conversion_that_would_grow_too_much_is_refused_before_it_does),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
