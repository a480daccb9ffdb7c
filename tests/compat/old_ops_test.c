/* Ops whose handles are references or strings, which import turns into ops on resources. */
#include "tests/support/wiring.h"

static void expect(whorl_graph *graph, const char *name, const char *value) {
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, name);
  assert_done(whorl_step_run(step));
  assert_result(step, 0, value);
  whorl_step_free(step);
}

GRAPH_TEST(an_old_table_is_filled_and_read) {
  wire(graph, "table HashTable key_dtype=int64 value_dtype=int32; keys = int64 [4];"
              "values = int32 [40]; fill InitializeTable table keys values;"
              "asked = int64 4; none = int32 -1; found LookupTableFind table asked none ^fill;");
  expect(graph, "found", "int32 40");
}

GRAPH_TEST(a_frozen_table_fills_itself) {
  wire(graph, "table MutableHashTable key_dtype=int64 value_dtype=int32; key = int64 4;"
              "value = int32 40; fill LookupTableInsert table key value; none = int32 -1;"
              "found LookupTableFind table key none;");
  whorl_session *session = whorl_session_create(graph);
  assert_prints(session, "fill", "");
  whorl_graph *frozen = NULL;
  assert_done(whorl_session_freeze(session, WHORL_FORM_V2, TEXTS("found"), 1, &frozen));
  expect(frozen, "found", "int32 40");
  whorl_graph_free(frozen);
  whorl_session_free(session);
}

GRAPH_TEST(an_old_stack_may_hold_the_handle_of_an_array) {
  wire(graph, "one = int32 1; zero = int32 0; flow = float32 0; x = float32 7;"
              "array TensorArrayV2 one dtype=float32; written TensorArrayWriteV2 array zero x flow;"
              "stack Stack elem_type=string; push StackPush stack array;"
              "pop StackPop stack ^push elem_type=string; handle Identity pop;"
              "y TensorArrayReadV2 handle zero written dtype=float32;");
  expect(graph, "y", "float32 7");
}

GRAPH_TEST(a_selection_of_references_checks_its_index) {
  wire(graph, "v VariableV2 dtype=int32 shape=[]; w VariableV2 dtype=int32 shape=[];"
              "x = int32 3; zero = int32 0; two = int32 2;"
              "first RefSelect zero v w; set Assign first x; second RefSelect two v w;"
              "refused Assign second x;");
  expect(graph, "set", "int32 3");
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, "refused");
  assert_refused(whorl_step_run(step), "second");
  whorl_step_free(step);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_old_table_is_filled_and_read),
      cmocka_unit_test(a_frozen_table_fills_itself),
      cmocka_unit_test(an_old_stack_may_hold_the_handle_of_an_array),
      cmocka_unit_test(a_selection_of_references_checks_its_index),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
