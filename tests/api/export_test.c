/* Cuts, paths, exports and repairs, through the public API. */
#include "api/public/handles.h"
#include "compat/files/file.h"
#include "compat/files/proto/meta_graph.h"
#include "tests/support/graph_text.h"
#include "tests/support/scratch.h"

static void assert_gives(const whorl_graph *graph, const char *feed, const char *literal,
                         const char *fetch, const char *expected) {
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, feed, literal);
  whorl_step_fetch(step, fetch);
  assert_done(whorl_step_run(step));
  assert_result(step, 0, expected);
  whorl_step_free(step);
}

static bool program_says(const whorl_graph *graph, int depth, const char *words) {
  char *text;
  assert_done(whorl_graph_describe_to_depth(graph, WHORL_DESCRIBE_PROGRAM, NULL, 0, depth, &text));
  bool is_found = strstr(text, words) != NULL;
  whorl_text_free(text);
  return is_found;
}

static void assert_lists(const whorl_graph *graph, int what, const char *first, int count) {
  whorl_tensor *names;
  assert_done(whorl_graph_list(graph, what, &names));
  assert_int_equal(whorl_tensor_count(names), count);
  assert_non_null(strstr(whorl_tensor_string(names, 0, NULL), first));
  whorl_tensor_free(names);
}

static whorl_signature *signature_of(const whorl_graph *graph, const char *key, const char *input,
                                     const char *output) {
  whorl_signature *signature = whorl_signature_create(graph, key);
  whorl_signature_input(signature, "in", input);
  whorl_signature_output(signature, "out", output);
  return signature;
}

static void set(whorl_signature *signature, const char *name, int type, const char *literal) {
  whorl_tensor *value;
  assert_done(whorl_tensor_parse(type, literal, &value));
  whorl_signature_set(signature, name, value);
  whorl_tensor_free(value);
}

/* Frees the graph and the signatures. */
static whorl_graph *exported(whorl_graph *graph, whorl_signature **signatures, int count,
                             const char *folder) {
  whorl_session *session = whorl_session_create(graph);
  assert_done(whorl_session_export(session, scratch_path(folder), signatures, count));
  whorl_session_free(session);
  whorl_graph_free(graph);
  while (count > 0) {
    whorl_signature_free(signatures[--count]);
  }
  assert_done(whorl_graph_load(scratch_path(folder), NULL, NULL, &graph));
  return graph;
}

/* y = x w^3 by a loop, "slope" is dy/dw, and "grow" adds 1 to w. */
static whorl_graph *cube(void) {
  whorl_graph *graph = whorl_graph_create();
  whorl_value w = whorl_variable(graph, "w", real_constant(graph, 2));
  whorl_value y = whorl_placeholder(graph, "x", WHORL_FLOAT64, 0, NULL);
  whorl_for_begin(graph, "power", whorl_integer(graph, 3), &y, 1);
  y = whorl_multiply(graph, y, w);
  whorl_loop_end(graph, &y, 1);
  whorl_name(graph, whorl_gradient(graph, whorl_name(graph, y, "y"), w), "slope");
  whorl_name(graph, whorl_assign_add(graph, w, real_constant(graph, 1)), "grow");
  return graph;
}

TEST(a_built_graph_is_exported_with_several_signatures) {
  whorl_graph *graph = cube();
  whorl_signature *signatures[] = {signature_of(graph, NULL, "x", "y"),
                                   signature_of(graph, "gradient", "x", "slope"),
                                   signature_of(graph, "train", "x", "y")};
  whorl_signature_target(signatures[2], "grow");
  graph = exported(exported(graph, signatures, 3, "first"), NULL, 0, "second");
  assert_lists(graph, WHORL_LIST_VARIABLES, "w", 1);
  assert_gives(graph, "in", "1", "out", "float64 8");
  assert_true(program_says(graph, 1, "loop power"));
  assert_true(program_says(graph, 0, "While [folded]"));
  assert_done(whorl_graph_use_signature(graph, "gradient"));
  assert_gives(graph, "in", "1", "out", "float64 12");
  assert_done(whorl_graph_use_signature(graph, "train"));
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "in", "1");
  whorl_step_fetch(step, "out");
  assert_done(whorl_step_run(step));
  assert_done(whorl_step_run(step));
  assert_result(step, 0, "float64 27");
  whorl_step_free(step);
  whorl_graph_free(graph);
}

TEST(an_export_replaces_only_another_and_leaves_nothing_if_it_fails) {
  whorl_graph *graph = cube();
  whorl_session *session = whorl_session_create(graph);
  whorl_signature *sound = signature_of(graph, NULL, "x", "y");
  whorl_signature *lacking = signature_of(graph, NULL, "slope", "y");
  assert_refused(whorl_session_export(session, scratch_path("model"), &lacking, 1), "feed 'x'");
  assert_int_equal(scratch_count(), 0);
  assert_done(whorl_session_export(session, scratch_path("model"), &sound, 1));
  assert_done(whorl_session_export(session, scratch_path("model/"), &sound, 1));
  assert_int_equal(scratch_count(), 1);
  const char *words = scratch_write("model/assets/words", bytes_of_string("mine"));
  assert_refused(whorl_session_export(session, scratch_path("model"), &sound, 1),
                 "'words', which would be lost");
  file_remove(words);
  assert_done(whorl_session_save(session, scratch_path("model/variables/trained")));
  assert_refused(whorl_session_export(session, scratch_path("model"), &sound, 1),
                 "'trained.data-00000-of-00001', which would be lost");
  scratch_write("model/notes", bytes_of_string("mine"));
  assert_refused(whorl_session_export(session, scratch_path("model"), &sound, 1),
                 "'notes', which would be lost");
  whorl_signature_free(sound);
  whorl_signature_free(lacking);
  whorl_session_free(session);
  whorl_graph_free(graph);
}

#define FLOAT_INPUT(name) TEXT_NODE(name, "Placeholder", TEXT_ATTR("dtype", "type: DT_FLOAT"))

static const char NESTED[] =
    FLOAT_INPUT("x") TEXT_NODE("y", "PartitionedCall", TEXT_CALL("wrapper", "x")) TEXT_LIBRARY(
        TEXT_FUNCTION("wrapper", TEXT_PARAMETER("a", "DT_FLOAT"),
                      TEXT_STEP("call", "PartitionedCall", TEXT_CALL("model", "a")),
                      "call:output:0")
            TEXT_FUNCTION("model", TEXT_PARAMETER("a", "DT_FLOAT"),
                          TEXT_STEP("decode", "Exotic", TEXT_INPUT("a"))
                              TEXT_STEP("layer/square", "Square", TEXT_UNARY("decode:pixels:0"))
                                  TEXT_STEP("negate", "Neg", TEXT_UNARY("layer/square:y:0")),
                          "negate:y:0"));

TEST(a_path_leads_into_called_functions) {
  whorl_graph *graph = graph_from_text(NESTED);
  assert_gives(graph, "y/call/decode", "3.0", "y", "float32 -9");
  assert_gives(graph, "y/decode", "3.0", "y/layer/square", "float32 9");
  whorl_signature *signature = signature_of(graph, NULL, "y/layer/square", "y");
  graph = exported(graph, &signature, 1, "model");
  assert_gives(graph, "in", "5", "out", "float32 -5");
  whorl_graph_free(graph);
}

static const char ROUNDED[] =
    FLOAT_INPUT("x") TEXT_NODE("y", "PartitionedCall", TEXT_CALL("round", "x")) TEXT_LIBRARY(
        TEXT_FUNCTION("round", TEXT_PARAMETER("a", "DT_FLOAT"),
                      TEXT_STEP("r", "Round", TEXT_UNARY("a")), "r:y:0")
            TEXT_FUNCTION("slope", TEXT_PARAMETER("a", "DT_FLOAT") TEXT_PARAMETER("g", "DT_FLOAT"),
                          TEXT_STEP("m", "Mul", TEXT_BINARY("a", "g")),
                          "m:z:0") "gradient { function_name: 'round' gradient_func: 'slope' }");

TEST(an_export_keeps_a_custom_gradient) {
  whorl_graph *graph = graph_from_text(ROUNDED);
  graph = exported(graph, NULL, 0, "model");
  assert_done(whorl_graph_add_gradients(graph, "d", (const char *[]){"y"}, NULL, 1,
                                        (const char *[]){"x"}, 1, 0));
  assert_gives(graph, "x", "2.25", "d/0", "float32 2.25");
  whorl_graph_free(graph);
}

/* Frees the signature. */
static whorl_graph *frozen_cut(whorl_signature *signature, int form) {
  whorl_graph *cut, *frozen;
  assert_done(whorl_signature_cut(signature, &cut));
  whorl_session *session = whorl_session_create(cut);
  assert_done(whorl_session_freeze(session, form, NULL, 0, &frozen));
  whorl_session_free(session);
  whorl_signature_free(signature);
  whorl_graph_free(cut);
  return frozen;
}

#define VARIABLE(name)                                                                             \
  TEXT_NODE(name, "VariableV2", TEXT_ATTR("dtype", "type: DT_FLOAT") TEXT_ATTR("shape", "shape {}"))

/* y = training ? (total += x) : -x */
static const char FLAGGED[] = FLOAT_INPUT("x") VARIABLE("total") TEXT_NODE(
    "serving", "Placeholder", TEXT_ATTR("dtype", "type: DT_BOOL") TEXT_ATTR("shape", "shape {}"))
    TEXT_NODE("training", "LogicalNot", TEXT_INPUT("serving"))
        TEXT_NODE("fork", "Switch", TEXT_UNARY("x") TEXT_INPUT("training"))
            TEXT_NODE("update", "AssignAdd", TEXT_BINARY("total", "fork:1"))
                TEXT_NODE("negate", "Neg", TEXT_UNARY("fork:0"))
                    TEXT_NODE("y", "Merge", TEXT_BINARY("negate", "update") TEXT_ATTR("N", "i: 2"));

TEST(a_fixed_flag_takes_its_dead_arm_and_that_arms_updates_along) {
  whorl_graph *graph = graph_from_text(FLAGGED);
  whorl_signature *signature = signature_of(graph, NULL, "x", "y");
  set(signature, "serving", WHORL_BOOL, "true");
  whorl_graph *frozen = frozen_cut(signature, WHORL_FORM_V1);
  assert_gives(frozen, "in", "4", "out", "float32 -4");
  assert_false(program_says(frozen, 9, "branch"));
  whorl_graph_free(frozen);
  signature = signature_of(graph, NULL, "x", "y");
  set(signature, "serving", WHORL_INT32, "1");
  assert_refused(whorl_signature_cut(signature, &frozen), "is set to int32");
  whorl_signature_free(signature);
  whorl_graph_free(graph);
}

TEST(a_variable_can_become_an_input_and_an_output) {
  whorl_graph *graph =
      graph_from_text(VARIABLE("total") TEXT_NODE("two", "Const", TEXT_FLOAT(2))
                          TEXT_NODE("update", "AssignAdd", TEXT_BINARY("total", "two"))
                              TEXT_NODE("y", "Square", TEXT_UNARY("total") TEXT_INPUT("^update")));
  whorl_signature *signature = signature_of(graph, NULL, "total", "total");
  whorl_signature_output(signature, NULL, "y");
  whorl_graph *frozen = frozen_cut(signature, WHORL_FORM_V2);
  assert_gives(frozen, "in", "1", "out", "float32 3");
  assert_gives(frozen, "in", "1", "y", "float32 9");
  whorl_graph_free(frozen);
  whorl_graph_free(graph);
}

TEST(state_that_is_shared_by_a_read_is_new_after_the_write) {
  whorl_graph *graph =
      graph_from_text(VARIABLE("total") TEXT_NODE("shared", "Identity", TEXT_UNARY("total"))
                          TEXT_NODE("update", "AssignAdd", TEXT_BINARY("total", "shared"))
                              TEXT_NODE("y", "Square", TEXT_UNARY("shared") TEXT_INPUT("^update")));
  whorl_graph *frozen = frozen_cut(signature_of(graph, NULL, "total", "y"), WHORL_FORM_V2);
  assert_gives(frozen, "in", "3", "out", "float32 36");
  whorl_graph_free(frozen);
  whorl_graph_free(graph);
}

#define TABLE_TYPES(key, value) TEXT_ATTR(key, "type: DT_INT32") TEXT_ATTR(value, "type: DT_FLOAT")
#define VECTOR(type, value) TEXT_SCALAR(type, "tensor_shape { dim { size: 1 } } " value)

TEST(a_table_is_filled_and_exported) {
  whorl_graph *graph = graph_from_text(
      TEXT_NODE("table", "HashTableV2", TABLE_TYPES("key_dtype", "value_dtype"))
          TEXT_NODE("keys", "Const", VECTOR("DT_INT32", "int_val: 7"))
              TEXT_NODE("values", "Const", VECTOR("DT_FLOAT", "float_val: 1.5"))
                  TEXT_NODE("fill", "InitializeTableV2",
                            TEXT_INPUT("table") TEXT_INPUT("keys") TEXT_INPUT("values")
                                TABLE_TYPES("Tkey", "Tval"))
                      TEXT_NODE("x", "Placeholder", TEXT_ATTR("dtype", "type: DT_INT32"))
                          TEXT_NODE("none", "Const", TEXT_FLOAT(0))
                              TEXT_NODE("y", "LookupTableFindV2",
                                        TEXT_INPUT("table") TEXT_INPUT("x") TEXT_INPUT("none")
                                            TABLE_TYPES("Tin", "Tout")));
  graph = exported(graph, NULL, 0, "model");
  assert_gives(graph, "x", "7", "y", "float32 1.5");
  whorl_graph_free(graph);
}

#define OF_HANDLES TEXT_ATTR("T", "type: DT_RESOURCE")
#define OF_FLOATS TEXT_ATTR("dtype", "type: DT_FLOAT")

TEST(what_an_old_freezer_broke_is_repaired) {
  whorl_graph *graph = graph_from_text(
      TEXT_NODE("flag", "Placeholder", TEXT_ATTR("dtype", "type: DT_BOOL"))
          TEXT_NODE("w", "Const", TEXT_FLOAT(3))
              TEXT_NODE("by_handle", "Switch", TEXT_INPUT("w") TEXT_INPUT("flag") OF_HANDLES)
                  TEXT_NODE("read", "ReadVariableOp", TEXT_INPUT("by_handle:0") OF_FLOATS)
                      TEXT_NODE("by_reference", "RefSwitch", TEXT_UNARY("w") TEXT_INPUT("flag"))
                          TEXT_NODE("one", "Const", TEXT_INPUT("by_reference:1") TEXT_FLOAT(1))
                              TEXT_NODE("update", "AssignSub", TEXT_BINARY("by_reference:1", "one"))
                                  TEXT_NODE("y", "Merge",
                                            TEXT_BINARY("read", "update") TEXT_ATTR("N", "i: 2")));
  assert_lists(graph, WHORL_LIST_REPAIRS, "node 'by_handle' took a frozen constant", 3);
  assert_gives(graph, "flag", "false", "y", "float32 3");
  assert_gives(graph, "flag", "true", "y", "float32 2");
  whorl_graph_free(graph);
}

#define HANDLE(name) TEXT_NODE(name, "VarHandleOp", OF_FLOATS TEXT_ATTR("shape", "shape {}"))
#define READ(name, variable) TEXT_NODE(name, "ReadVariableOp", TEXT_INPUT(variable) OF_FLOATS)
#define ASSIGN(name, variable, value)                                                              \
  TEXT_NODE(name, "AssignVariableOp", TEXT_INPUT(variable) TEXT_INPUT(value) OF_FLOATS)

TEST(the_twins_that_keras_writes_are_one_variable) {
  static const char TEXT[] =
      "graph_def { " HANDLE("bias") READ("unused", "bias") HANDLE("bias_1") HANDLE("Variable")
          READ("initial", "bias_1") ASSIGN("initialize", "Variable", "initial") FLOAT_INPUT("x")
              ASSIGN("train", "bias_1", "x") TEXT_NODE("saved", "ReadVariableOp",
                                                       TEXT_INPUT("Variable") TEXT_INPUT("^train")
                                                           OF_FLOATS) "} object_graph_def {}";
  whorl_graph *graph = graph_from_text(TEXT);
  assert_lists(graph, WHORL_LIST_VARIABLES, "bias", 1);
  assert_gives(graph, "x", "4", "saved", "float32 4");
  whorl_graph_free(graph);
}

TEST(a_branch_on_a_reference_variable_ends_at_its_merge) {
  whorl_graph *graph = graph_from_text(
      FLOAT_INPUT("x") TEXT_NODE("flag", "VariableV2",
                                 TEXT_ATTR("dtype", "type: DT_BOOL") TEXT_ATTR("shape", "shape {}"))
          TEXT_NODE("read", "Identity", TEXT_INPUT("flag"))
              TEXT_NODE("predicate", "Identity", TEXT_INPUT("read"))
                  TEXT_NODE("pivots", "RefSwitch", TEXT_INPUT("flag") TEXT_INPUT("read"))
                      TEXT_NODE("then", "Identity", TEXT_INPUT("pivots:1"))
                          TEXT_NODE("one", "Const", TEXT_INPUT("^then") TEXT_FLOAT(1))
                              TEXT_NODE("fork", "Switch", TEXT_UNARY("x") TEXT_INPUT("predicate"))
                                  TEXT_NODE("join", "Merge",
                                            TEXT_BINARY("fork", "one") TEXT_ATTR("N", "i: 2"))
                                      TEXT_NODE("y", "Neg", TEXT_UNARY("join")));
  assert_true(program_says(graph, 9, "\n  y = Neg("));
  whorl_graph_free(graph);
}

TEST(a_path_into_a_call_does_not_drop_its_custom_gradient) {
  whorl_graph *graph = graph_from_text(ROUNDED);
  assert_gives(graph, "x", "2.25", "y/r", "float32 2");
  assert_done(whorl_graph_add_gradients(graph, "d", (const char *[]){"y"}, NULL, 1,
                                        (const char *[]){"x"}, 1, 0));
  whorl_step *step = lone_step(graph);
  whorl_step_feed_literal(step, "x", "2.25");
  whorl_step_fetch(step, "d/0");
  whorl_step_fetch(step, "y/r");
  assert_refused(whorl_step_run(step), "overridden by 'slope'");
  whorl_step_free(step);
  whorl_graph_free(graph);
}

TEST(a_missing_init_op_is_reported) {
  whorl_graph *graph = graph_from_text("graph_def { " FLOAT_INPUT(
      "x") "} "
           "collection_def { key: 'legacy_init_op' value { node_list { value: 'gone' } } }");
  assert_lists(graph, WHORL_LIST_REPAIRS, "the init op 'gone'", 1);
  whorl_graph_free(graph);
}

TEST(variables_that_share_a_name_are_trainable_each_by_itself) {
  /* Two objects called "v", of which the second is trainable. The function captures it first. */
  static const char OBJECTS[] = "\12\5\72\3\62\1v"
                                "\12\7\72\5\30\1\62\1v"
                                "\22\11\12\1f\22\4\22\2\1\0";
  whorl_graph *graph = graph_from_text(
      HANDLE("v") HANDLE("v_1") TEXT_NODE("y", "f", TEXT_INPUT("v") TEXT_INPUT("v_1")) TEXT_LIBRARY(
          TEXT_FUNCTION("f", TEXT_PARAMETER("a", "DT_RESOURCE") TEXT_PARAMETER("b", "DT_RESOURCE"),
                        TEXT_STEP("r", "ReadVariableOp", TEXT_INPUT("a") OF_FLOATS), "r:value:0")));
  graph->model.has_objects = true;
  assert_ok(model_read_trainable(&graph->model, (Bytes){OBJECTS, sizeof OBJECTS - 1}));
  assert_true(model_trains(&graph->model, "v", DTYPE_FLOAT32));
  assert_false(model_trains(&graph->model, "v_1", DTYPE_FLOAT32));
  whorl_graph_free(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(a_built_graph_is_exported_with_several_signatures),
      scratch_test(an_export_replaces_only_another_and_leaves_nothing_if_it_fails),
      scratch_test(a_path_leads_into_called_functions),
      scratch_test(an_export_keeps_a_custom_gradient),
      scratch_test(a_fixed_flag_takes_its_dead_arm_and_that_arms_updates_along),
      scratch_test(a_variable_can_become_an_input_and_an_output),
      scratch_test(state_that_is_shared_by_a_read_is_new_after_the_write),
      scratch_test(a_table_is_filled_and_exported),
      scratch_test(what_an_old_freezer_broke_is_repaired),
      scratch_test(the_twins_that_keras_writes_are_one_variable),
      scratch_test(a_branch_on_a_reference_variable_ends_at_its_merge),
      cmocka_unit_test(a_path_into_a_call_does_not_drop_its_custom_gradient),
      cmocka_unit_test(a_missing_init_op_is_reported),
      cmocka_unit_test(variables_that_share_a_name_are_trainable_each_by_itself),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
