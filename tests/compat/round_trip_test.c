/* Random programs keep their results, and do not grow, when lowered and raised again and again. */
#include "api/public/handles.h"
#include "compat/export.h"
#include "tests/support/graph_text.h"
#include "tests/support/random_program.h"

static const GraphNode INPUTS[RANDOM_PROGRAM_INPUTS] = {{"x", "Placeholder", ""},
                                                        {"w", "Placeholder", ""},
                                                        {"s", "Placeholder", ""},
                                                        {"n", "Placeholder", ""}};
static const GraphNode OUTPUTS[RANDOM_PROGRAM_OUTPUTS] = {{"y", "Identity", ""},
                                                          {"z", "Identity", ""}};

/* Calls `program` on placeholders. Its last result is the token that running a name needs. */
static Function *close_program(Function *program) {
  Builder builder;
  Origin *origins;
  Value inputs[RANDOM_PROGRAM_INPUTS];
  assert_ok(ARENA_NEW(&program->library->arena, &origins, RANDOM_PROGRAM_INPUTS));
  builder_begin(&builder, program->library, "main");
  for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
    const Type *type = value_type(function_parameter(program, i));
    origins[i] = (Origin){INPUTS[i].name, .source = &INPUTS[i]};
    builder.origin = &origins[i];
    inputs[i] = build(&builder, OP_Placeholder, NO_VALUES,
                      ATTRS(attr_type("dtype", type->dtype), attr_shape("shape", &type->shape)));
  }
  builder.origin = NULL;
  Node *call = build_control(&builder, OP_StatefulPartitionedCall,
                             (Values){inputs, RANDOM_PROGRAM_INPUTS}, &program, 1);
  Value token = build_scalar(&builder, DTYPE_BOOL, 1);
  Function *root;
  assert_ok(
      builder_finish(&builder, VALUES(node_output(call, 0), node_output(call, 1), token), &root));
  return root;
}

static whorl_graph *graph_of_program(Function *program) {
  const KeptName names[] = {{&OUTPUTS[0], 0, 1, 2}, {&OUTPUTS[1], 1, 1, 2}};
  ImportedGraph imported = {close_program(program), names, COUNT_OF(names)};
  Graph *source;
  Model model = {0};
  whorl_graph *graph;
  assert_ok(graph_create(&source));
  assert_ok(graph_create(&model.graph));
  assert_ok(export_program(source, &imported, model.graph));
  assert_ok(graph_handle_create(&model, &graph));
  graph_release(source);
  return graph;
}

/* Fetches "y" and then `other`. */
static whorl_step *run_graph(const whorl_graph *graph, Tensor *const *inputs, const char *other) {
  whorl_step *step = lone_step(graph);
  for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
    whorl_step_feed(step, INPUTS[i].name, public_tensor(inputs[i]));
  }
  whorl_step_fetch(step, "y");
  whorl_step_fetch(step, other);
  assert_done(whorl_step_run(step));
  return step;
}

static void assert_same_results(whorl_step *actual, const whorl_step *expected) {
  for (int i = 0; i < 2; i++) {
    assert_true(tensors_are_close(internal_tensor(whorl_step_result(actual, i)),
                                  internal_tensor(whorl_step_result(expected, i)), 1e-12));
  }
  whorl_step_free(actual);
}

static int count_nodes(const whorl_graph *graph) {
  const Graph *inner = graph_behind(graph);
  int count = inner->body.nodes.count;
  for (int i = 0; i < inner->functions.count; i++) {
    count += inner->functions.items[i]->body.nodes.count;
  }
  return count;
}

static void assert_same_bytes(const whorl_graph *first, const whorl_graph *second) {
  char *bytes[2];
  int64_t sizes[2];
  assert_done(whorl_graph_encode(first, false, &bytes[0], &sizes[0]));
  assert_done(whorl_graph_encode(second, false, &bytes[1], &sizes[1]));
  assert_int_equal(sizes[0], sizes[1]);
  assert_memory_equal(bytes[0], bytes[1], (size_t)sizes[0]);
  whorl_text_free(bytes[0]);
  whorl_text_free(bytes[1]);
}

/* Replaces `*graph` by its other form. The first time round, it also converts a second time. */
static void convert_in_place(whorl_graph **graph, int form, bool is_first) {
  whorl_graph *converted = converted_graph(*graph, form, NULL);
  if (is_first) {
    whorl_graph *again = converted_graph(*graph, form, NULL);
    assert_same_bytes(converted, again);
    whorl_graph_free(again);
  }
  assert_int_equal(count_graph_ops(converted, form == WHORL_FORM_V1 ? "While" : "Enter"), 0);
  assert_int_equal(count_graph_ops(converted, form == WHORL_FORM_V1 ? "If" : "Switch"), 0);
  whorl_graph_free(*graph);
  *graph = converted;
}

static void check_round_trips(RandomProgramOptions options, bool differentiates) {
  enum { TRIPS = 5 };
  Library *library;
  Tensor *inputs[RANDOM_PROGRAM_INPUTS];
  assert_ok(library_create(&library));
  random_program_inputs(options.seed, inputs);
  whorl_graph *graph = graph_of_program(random_program(library, options));
  library_free(library);
  if (differentiates) {
    assert_done(
        whorl_graph_add_gradients(graph, "grad", TEXTS("y", "z"), NULL, 2, TEXTS("w"), 1, 0));
  }
  const char *other = differentiates ? "grad/0" : "z";
  whorl_step *expected = run_graph(graph, inputs, other);
  int sizes[TRIPS + 1];
  for (int trip = 1; trip <= TRIPS; trip++) {
    convert_in_place(&graph, WHORL_FORM_V1, trip == 1);
    convert_in_place(&graph, WHORL_FORM_V2, trip == 1);
    sizes[trip] = count_nodes(graph);
    if (trip == 1 || trip == TRIPS) {
      assert_same_results(run_graph(graph, inputs, other), expected);
    }
  }
  if (sizes[TRIPS] > sizes[2]) {
    fail_msg("program %d grew from %d nodes to %d", (int)options.seed, sizes[2], sizes[TRIPS]);
  }
  whorl_step_free(expected);
  whorl_graph_free(graph);
  for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
    tensor_release(inputs[i]);
  }
}

TEST(nested_programs) {
  for (uint64_t seed = 0; seed < 16; seed++) {
    check_round_trips((RandomProgramOptions){seed, .depth = 3, .hides_shapes = seed % 2}, false);
  }
}

TEST(recursive_programs) {
  for (uint64_t seed = 100; seed < 110; seed++) {
    check_round_trips((RandomProgramOptions){seed, .depth = 2, .has_recursion = true}, false);
  }
}

TEST(gradients) {
  for (uint64_t seed = 200; seed < 210; seed++) {
    check_round_trips((RandomProgramOptions){seed, .depth = 2, .hides_shapes = seed % 2}, true);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(nested_programs),
      cmocka_unit_test(recursive_programs),
      cmocka_unit_test(gradients),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
