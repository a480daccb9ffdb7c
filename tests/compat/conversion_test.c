/* What a conversion keeps, drops and refuses. */
#include "functions/graph/graph.h"
#include "tests/support/graph_text.h"

static const GraphNode *node_in(const GraphBody *body, const char *name) {
  const GraphNode *node = graph_find_node(body, bytes_of_string(name));
  assert_non_null(node);
  return node;
}

static const GraphNode *top_node(const whorl_graph *graph, const char *name) {
  return node_in(&graph_behind(graph)->body, name);
}

static void assert_conversion_refused(const whorl_graph *graph, int form, const char *words) {
  whorl_graph *converted;
  assert_refused(whorl_graph_convert(graph, form, NULL, 0, &converted), words);
}

/* clang-format off */
#define FRAME TEXT_ATTR("frame_name", "s: 'while/frame'") TEXT_ATTR("parallel_iterations", "i: 1")
#define TWO_INPUTS TEXT_ATTR("N", "i: 2")
#define TAGGED "device: '/device:GPU:3' " TEXT_ATTR("_tag", "s: 'mine'")

/* As tf.while_loop wires `while x < 100: x = op(x, x)`. */
#define V1_LOOP(op)                                                                                \
  TEXT_NODE("x", "Const", TEXT_FLOAT(3))                                                           \
  TEXT_NODE("while/Enter", "Enter", TEXT_UNARY("x") FRAME)                                         \
  TEXT_NODE("while/Merge", "Merge", TEXT_BINARY("while/Enter", "while/Next") TWO_INPUTS)           \
  TEXT_NODE("while/limit", "Const", TEXT_INPUT("^while/Merge") TEXT_FLOAT(100))                    \
  TEXT_NODE("while/small", "Less", TEXT_BINARY("while/Merge", "while/limit"))                      \
  TEXT_NODE("while/LoopCond", "LoopCond", TEXT_INPUT("while/small"))                               \
  TEXT_NODE("while/Switch", "Switch", TEXT_BINARY("while/Merge", "while/LoopCond"))                \
  TEXT_NODE("while/Identity", "Identity", TEXT_UNARY("while/Switch:1"))                            \
  TEXT_NODE("while/work", op, TEXT_BINARY("while/Identity", "while/Identity") TAGGED)              \
  TEXT_NODE("while/Next", "NextIteration", TEXT_UNARY("while/work"))                               \
  TEXT_NODE("while/Exit", "Exit", TEXT_UNARY("while/Switch"))

static const char V1_BRANCH[] =
    TEXT_NODE("x", "Const", TEXT_FLOAT(3))
    TEXT_NODE("p", "Less", TEXT_BINARY("x", "x"))
    TEXT_NODE("cond/Switch", "Switch", TEXT_BINARY("x", "p"))
    TEXT_NODE("cond/yes", "Square", TEXT_UNARY("cond/Switch:1"))
    TEXT_NODE("cond/no", "Neg", TEXT_UNARY("cond/Switch"))
    TEXT_NODE("cond/Merge", "Merge", TEXT_BINARY("cond/no", "cond/yes") TWO_INPUTS);

static const char CALL_OF_UNKNOWN_OP[] =
    TEXT_NODE("x", "Const", TEXT_FLOAT(3))
    TEXT_NODE("y", "PartitionedCall", TEXT_CALL("wrapper", "x"))
    TEXT_LIBRARY(TEXT_FUNCTION("wrapper", TEXT_PARAMETER("a", "DT_FLOAT"),
                               TEXT_STEP("odd", "Mystery", TEXT_UNARY("a") TAGGED), "odd:out:0"));

static const char GENERIC_CALL[] =
    TEXT_NODE("x", "Const", TEXT_FLOAT(3))
    TEXT_NODE("y", "twice", TEXT_UNARY("x"))
    TEXT_LIBRARY("function { signature { name: 'twice' attr { name: 'T' type: 'type' } "
                 "input_arg { name: 'a' type_attr: 'T' } output_arg { name: 'b' type_attr: 'T' } }"
                 TEXT_STEP("sum", "AddV2",
                           TEXT_INPUT("a") TEXT_INPUT("a") TEXT_ATTR("T", "placeholder: 'T'"))
                 "ret { key: 'b' value: 'sum:z:0' } }");

static const char LOOP_BESIDE_UNKNOWN_OPS[] =
    V1_LOOP("Mul")
    TEXT_NODE("source", "Mystery", TAGGED)
    TEXT_NODE("sink", "Mystery", TEXT_BINARY("while/Exit", "source:2") TAGGED);

static const char PRODUCT_WITH_DEFAULTS[] =
    TEXT_NODE("x", "Placeholder", TEXT_ATTR("dtype", "type: DT_FLOAT"))
    TEXT_NODE("y", "MatMul", TEXT_BINARY("x", "x") TEXT_ATTR("transpose_a", "b: true")
                             TEXT_ATTR("transpose_b", "b: false") TEXT_ATTR("grad_a", "b: true"));
/* clang-format on */

static void assert_tagged(const GraphNode *node, const char *op) {
  assert_string_equal(node->op, op);
  assert_string_equal(node->device, "/device:GPU:3");
  assert_string_equal(attrs_string(node->attrs, "_tag"), "mine");
}

static const GraphBody *callee_body(const whorl_graph *graph, const char *node, const char *attr) {
  const char *name = attrs_find(top_node(graph, node)->attrs, attr)->function->name;
  return &graph_find_function(graph_behind(graph), name)->body;
}

TEST(a_v1_loop_becomes_one_clean_while_with_its_names) {
  whorl_graph *graph = graph_from_text(V1_LOOP("Mul"));
  whorl_graph *raised = converted_graph(graph, WHORL_FORM_V2, NULL);
  assert_int_equal(graph_behind(raised)->body.nodes.count, 3);
  assert_int_equal(graph_behind(raised)->functions.count, 2);
  assert_int_equal(top_node(raised, "while")->input_count, 1);
  assert_int_equal(attrs_int(top_node(raised, "while")->attrs, "parallel_iterations"), 1);
  const GraphBody *condition = callee_body(raised, "while", "cond");
  const GraphBody *body = callee_body(raised, "while", "body");
  assert_int_equal(condition->nodes.count, 2);
  assert_string_equal(node_in(condition, "while/small")->op, "Less");
  assert_int_equal(body->nodes.count, 1);
  assert_tagged(node_in(body, "while/work"), "Mul");
  assert_value(raised, whorl_find(raised, "while/Exit"), "float32 6561");
  whorl_graph *lowered = converted_graph(raised, WHORL_FORM_V1, NULL);
  assert_tagged(top_node(lowered, "while/work"), "Mul");
  assert_int_equal(attrs_int(top_node(lowered, "while/Enter")->attrs, "parallel_iterations"), 1);
  whorl_graph_free(lowered);
  whorl_graph_free(raised);
  whorl_graph_free(graph);
}

TEST(a_v1_branch_becomes_one_if) {
  whorl_graph *graph = graph_from_text(V1_BRANCH);
  whorl_graph *raised = converted_graph(graph, WHORL_FORM_V2, NULL);
  assert_int_equal(count_graph_ops(raised, "If"), 1);
  assert_string_equal(node_in(callee_body(raised, "cond/If", "then_branch"), "cond/yes")->op,
                      "Square");
  assert_value(raised, whorl_find(raised, "cond/Merge"), "float32 -3");
  whorl_graph_free(raised);
  whorl_graph_free(graph);
}

TEST(a_kept_name_in_an_arm_has_its_value_only_when_that_runs) {
  whorl_graph *graph = graph_from_text(V1_BRANCH);
  assert_value(graph, whorl_find(graph, "cond/no"), "float32 -3");
  whorl_graph *raised = converted_graph(graph, WHORL_FORM_V2, "cond/yes");
  whorl_step *step = lone_step(raised);
  whorl_step_fetch(step, "cond/yes");
  assert_refused(whorl_step_run(step), "has no value");
  whorl_step_free(step);
  whorl_graph_free(raised);
  whorl_graph_free(graph);
}

TEST(unknown_ops_that_stay_where_they_are_pass_through) {
  whorl_graph *graph = graph_from_text(LOOP_BESIDE_UNKNOWN_OPS);
  for (int form = WHORL_FORM_V1; form <= WHORL_FORM_V2; form++) {
    whorl_graph *converted = converted_graph(graph, form, NULL);
    assert_tagged(top_node(converted, "source"), "Mystery");
    assert_tagged(top_node(converted, "sink"), "Mystery");
    assert_string_equal(top_node(converted, "sink")->inputs[0], "while/Exit");
    assert_string_equal(top_node(converted, "sink")->inputs[1], "source:2");
    whorl_graph_free(converted);
  }
  whorl_graph_free(graph);
}

TEST(an_unknown_op_that_would_have_to_move_is_named) {
  whorl_graph *loop = graph_from_text(V1_LOOP("Mystery"));
  assert_conversion_refused(loop, WHORL_FORM_V2, "'while/work' (Mystery)");
  whorl_graph_free(loop);
  whorl_graph *call = graph_from_text(CALL_OF_UNKNOWN_OP);
  assert_conversion_refused(call, WHORL_FORM_V1, "'odd' (Mystery)");
  whorl_graph *copy = converted_graph(call, WHORL_FORM_V2, NULL);
  assert_tagged(node_in(callee_body(copy, "y", "f"), "odd"), "Mystery");
  whorl_graph_free(copy);
  whorl_graph_free(call);
}

TEST(only_what_is_kept_is_looked_at) {
  whorl_graph *graph = graph_from_text(V1_LOOP("Mystery"));
  whorl_graph *kept = converted_graph(graph, WHORL_FORM_V2, "x");
  assert_int_equal(graph_behind(kept)->body.nodes.count, 1);
  whorl_graph_free(kept);
  whorl_graph_free(graph);
}

TEST(defaults_and_hints_that_old_tensorflows_refuse_are_left_out) {
  whorl_graph *graph = graph_from_text(PRODUCT_WITH_DEFAULTS);
  whorl_graph *converted = converted_graph(graph, WHORL_FORM_V1, NULL);
  assert_int_equal(top_node(converted, "y")->attrs.count, 2);
  assert_true(attrs_bool(top_node(converted, "y")->attrs, "transpose_a"));
  whorl_graph_free(converted);
  whorl_graph_free(graph);
}

TEST(a_generic_function_is_written_with_concrete_types) {
  whorl_graph *graph = graph_from_text(GENERIC_CALL);
  whorl_graph *converted = converted_graph(graph, WHORL_FORM_V2, NULL);
  assert_int_equal(graph_behind(converted)->functions.count, 1);
  const GraphFunction *instance = graph_behind(converted)->functions.items[0];
  assert_int_equal(instance->parameters.items[0].dtype, DTYPE_FLOAT32);
  assert_value(graph, whorl_find(graph, "y"), "float32 6");
  whorl_graph_free(converted);
  whorl_graph_free(graph);
}

/* clang-format off */
static const char TWO_DRAWS[] =
    TEXT_NODE("x", "Const", TEXT_FLOAT(3))
    TEXT_NODE("first", "StatefulPartitionedCall", TEXT_CALL("draw", "x"))
    TEXT_NODE("second", "StatefulPartitionedCall", TEXT_CALL("draw", "first"))
    TEXT_NODE("same", "Equal", TEXT_BINARY("first", "second"))
    TEXT_LIBRARY(TEXT_FUNCTION("draw", TEXT_PARAMETER("a", "DT_FLOAT"),
        TEXT_STEP("shape", "Shape", TEXT_UNARY("a"))
        TEXT_STEP("r", "RandomUniform", TEXT_INPUT("shape:output:0") TEXT_ATTR("seed", "i: 1")
                                        TEXT_ATTR("dtype", "type: DT_FLOAT")), "r:output:0"));
/* clang-format on */

TEST(calls_that_share_a_random_stream_still_do_in_v1) {
  whorl_graph *graph = graph_from_text(TWO_DRAWS);
  whorl_graph *lowered = converted_graph(graph, WHORL_FORM_V1, NULL);
  assert_value(graph, whorl_find(graph, "same"), "bool false");
  assert_value(lowered, whorl_find(lowered, "same"), "bool false");
  whorl_graph_free(lowered);
  whorl_graph_free(graph);
}

/* clang-format off */
static const char HALF_SOUND_CALL[] =
    TEXT_NODE("x", "Const", TEXT_FLOAT(3))
    TEXT_NODE("both", "pair", TEXT_INPUT("x"))
    TEXT_NODE("y", "Neg", TEXT_UNARY("both"))
    TEXT_LIBRARY("function { signature { name: 'pair' " TEXT_PARAMETER("a", "DT_FLOAT")
                 "output_arg { name: 'b' type: DT_FLOAT } output_arg { name: 'c' type: DT_FLOAT } }"
                 TEXT_STEP("fails", "MatMul", TEXT_BINARY("a", "a"))
                 "ret { key: 'b' value: 'a' } ret { key: 'c' value: 'fails:product:0' } }");
/* clang-format on */

TEST(a_kept_construct_computes_only_the_outputs_that_are_used) {
  whorl_graph *graph = graph_from_text(HALF_SOUND_CALL);
  whorl_graph *lowered = converted_graph(graph, WHORL_FORM_V1, NULL);
  assert_value(graph, whorl_find(graph, "y"), "float32 -3");
  assert_value(lowered, whorl_find(lowered, "y"), "float32 -3");
  whorl_step *step = lone_step(lowered);
  whorl_step_feed_literal(step, "both:0", "5");
  whorl_step_fetch(step, "y");
  assert_done(whorl_step_run(step));
  assert_result(step, 0, "float32 -5");
  whorl_step_free(step);
  whorl_graph_free(lowered);
  whorl_graph_free(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_v1_loop_becomes_one_clean_while_with_its_names),
      cmocka_unit_test(a_v1_branch_becomes_one_if),
      cmocka_unit_test(a_kept_name_in_an_arm_has_its_value_only_when_that_runs),
      cmocka_unit_test(unknown_ops_that_stay_where_they_are_pass_through),
      cmocka_unit_test(an_unknown_op_that_would_have_to_move_is_named),
      cmocka_unit_test(only_what_is_kept_is_looked_at),
      cmocka_unit_test(defaults_and_hints_that_old_tensorflows_refuse_are_left_out),
      cmocka_unit_test(a_generic_function_is_written_with_concrete_types),
      cmocka_unit_test(calls_that_share_a_random_stream_still_do_in_v1),
      cmocka_unit_test(a_kept_construct_computes_only_the_outputs_that_are_used),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
