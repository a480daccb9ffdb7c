/* The rules of deadness, frames, references and arrays in v1 graphs. */
#include "tests/support/wiring.h"

/* Runs a name in a new session, with the placeholder `p` fed if `flag` is not NULL. */
static whorl_step *step_for(const whorl_graph *graph, const char *name, const char *flag) {
  whorl_step *step = lone_step(graph);
  if (flag) {
    whorl_step_feed_literal(step, "p", flag);
  }
  whorl_step_fetch(step, name);
  return step;
}

static void expect(const whorl_graph *graph, const char *name, const char *flag,
                   const char *value) {
  whorl_step *step = step_for(graph, name, flag);
  assert_done(whorl_step_run(step));
  assert_result(step, 0, value);
  whorl_step_free(step);
}

static void expect_failure(const whorl_graph *graph, const char *name, const char *flag,
                           const char *words) {
  whorl_step *step = step_for(graph, name, flag);
  assert_refused(whorl_step_run(step), words);
  whorl_step_free(step);
}

static void wire_fork(whorl_graph *graph) {
  wire(graph, "p Placeholder dtype=bool; x = float32 3; fork Switch x p;"
              "no Neg fork; yes Square fork:1;");
}

/* The variable `v`, which is 0 for whatever follows `ready`. */
static void wire_reference(whorl_graph *graph) {
  wire(graph, "v VariableV2 dtype=int32 shape=[]; v/read Identity v; zero = int32 0;"
              "ready Assign v zero;");
}

GRAPH_TEST(a_cond_is_one_if) {
  wire(graph, "p Placeholder dtype=bool; x = float32 3; pivot Switch p p; id Identity p;"
              "if_true Identity pivot:1; if_false Identity pivot; fork Switch x id;"
              "two = float32 2, ^if_true; seven = float32 7, ^if_false; twice Mul fork:1 two;"
              "a Merge seven twice; b Merge fork two; y AddV2 a b;");
  expect(graph, "y", "true", "float32 8");
  expect(graph, "y", "false", "float32 10");
  assert_int_equal(count_raised(graph, "y", "If"), 1);
  assert_int_equal(count_raised(graph, "y", "Assert"), 0);
}

GRAPH_TEST(fetching_a_dead_tensor_fails) {
  wire_fork(graph);
  expect(graph, "yes", "true", "float32 9");
  expect_failure(graph, "yes", "false", "yes has no value");
}

GRAPH_TEST(a_dead_tensor_has_a_gradient_of_zero) {
  wire_fork(graph);
  const char *wrt = "x";
  assert_done(
      whorl_graph_add_gradients(graph, "arm", &(const char *){"fork:1"}, NULL, 1, &wrt, 1, 0));
  assert_done(
      whorl_graph_add_gradients(graph, "square", &(const char *){"yes"}, NULL, 1, &wrt, 1, 0));
  expect(graph, "arm/0", "true", "float32 1");
  expect(graph, "arm/0", "false", "float32 0");
  expect(graph, "square/0", "true", "float32 6");
  expect(graph, "square/0", "false", "float32 0");
}

GRAPH_TEST(a_gather_that_is_only_waited_for_still_fails) {
  wire(graph, "p Placeholder dtype=int32; zero = int32 0; one = int32 1; two = int32 2;"
              "rows Range zero two one; row GatherV2 rows p zero; copy Identity row;"
              "y Identity two ^copy;");
  expect(graph, "y", "1", "int32 2");
  expect_failure(graph, "y", "2", "row");
}

GRAPH_TEST(deadness_crosses_control_edges_but_not_from_a_switch_or_a_trigger) {
  wire_fork(graph);
  wire(graph, "killed Identity x ^yes; spared Identity x ^fork; trigger ControlTrigger ^yes;"
              "revived Identity x ^trigger; joined Merge no yes ^killed;");
  expect_failure(graph, "killed", "false", "killed has no value");
  expect(graph, "spared", "false", "float32 3");
  expect(graph, "revived", "false", "float32 3");
  expect(graph, "joined", "false", "float32 -3");
  expect(graph, "joined:1", "true", "int32 1");
}

GRAPH_TEST(a_value_may_leave_an_arm_and_return) {
  wire_fork(graph);
  wire(graph, "first Merge no yes; back Switch first p; late Mul back:1 yes; y Merge back late;");
  expect(graph, "y", "true", "float32 81");
  expect(graph, "y", "false", "float32 -3");
  assert_int_equal(count_raised(graph, "y", "If"), 2);
}

GRAPH_TEST(what_needs_both_arms_never_runs) {
  wire_fork(graph);
  wire(graph, "both AddV2 no yes; y Merge both no yes;");
  expect(graph, "y", "true", "float32 9");
  expect_failure(graph, "both", "true", "both has no value");
}

GRAPH_TEST(a_dead_target_is_skipped) {
  wire(graph, "p Placeholder dtype=bool; x = int32 3; fork Switch x p; say Print fork:1 fork:1;");
  whorl_session *session = whorl_session_create(graph);
  whorl_step *step = whorl_step_create(session);
  whorl_step_target(step, "say");
  whorl_step_feed_literal(step, "p", "false");
  assert_done(whorl_step_run(step));
  whorl_step_feed_literal(step, "p", "true");
  assert_done(whorl_step_run(step));
  assert_prints(session, "x", "[3]\n");
  whorl_step_free(step);
  whorl_session_free(session);
}

GRAPH_TEST(the_index_of_a_merge_needs_the_effects_of_its_inputs) {
  wire(graph, "p = bool 1; x = int32 3; fork Switch x p; say Print fork:1 fork:1;"
              "joined Merge fork say; index Identity joined:1;");
  whorl_session *session = whorl_session_create(graph);
  assert_prints(session, "index", "[3]\n");
  whorl_session_free(session);
}

GRAPH_TEST(a_while_loop_is_one_while) {
  wire(graph, "n = int32 4; x = float32 3; twice AddV2 y y;");
  wire_counter(graph, "loop", "n");
  wire_variable(graph, "loop", "y", "x", "twice");
  expect(graph, "y/exit", NULL, "float32 48");
  assert_int_equal(count_raised(graph, "y/exit", "While"), 1);
  assert_int_equal(count_raised(graph, "y/exit", "If"), 0);
}

GRAPH_TEST(work_that_the_test_shares_with_the_body_is_done_once) {
  wire(graph, "n = int32 2; x = int32 1; enter Enter x frame_name=loop; y Merge enter next;"
              "twice AddV2 y y; said Print twice twice; fork Switch said loop/go;"
              "next NextIteration fork:1; last Neg fork; exit Exit last;");
  wire_counter(graph, "loop", "n");
  expect(graph, "exit", NULL, "int32 -8");
  whorl_session *session = whorl_session_create(graph);
  assert_prints(session, "exit", "[2]\n[4]\n[8]\n");
  whorl_session_free(session);
}

GRAPH_TEST(one_variable_may_die_before_another) {
  wire(graph,
       "n = int32 5; x = int32 1; enter Enter x frame_name=loop; y Merge enter next;"
       "four = int32 4, ^y; small Less y four; fork Switch y small; twice AddV2 fork:1 fork:1;"
       "next NextIteration twice; exit Exit fork; sum AddV2 exit loop/i/exit;");
  wire_counter(graph, "loop", "n");
  expect(graph, "sum", NULL, "int32 9");
}

GRAPH_TEST(a_variable_may_be_dead_while_its_loop_runs) {
  wire_fork(graph);
  wire(graph, "n = int32 2; twice AddV2 y y;");
  wire_counter(graph, "loop", "n");
  wire_variable(graph, "loop", "y", "yes", "twice");
  wire(graph,
       "either Merge y/exit no; count Cast loop/i/exit DstT=float32; sum AddV2 either count;");
  expect(graph, "sum", "true", "float32 38");
  expect(graph, "sum", "false", "float32 -1");
}

GRAPH_TEST(a_frame_needs_no_merge) {
  wire(graph, "x = float32 3; in Enter x frame_name=once; y Square in; out Exit y;");
  expect(graph, "out", NULL, "float32 9");
}

GRAPH_TEST(a_frame_error_tells_how_each_input_got_there) {
  wire(graph, "n = int32 1; x = float32 3; sum AddV2 y x; leak AddV2 z z/exit;");
  wire_counter(graph, "loop", "n");
  wire_variable(graph, "loop", "y", "x", "sum");
  wire_variable(graph, "loop", "z", "x", "z");
  expect_failure(graph, "y/exit", NULL,
                 "'y' is inside loop 'loop', where it enters through 'y/enter'");
  expect_failure(graph, "y/exit", NULL, "'x' is outside any loop");
  expect_failure(graph, "leak", NULL, "it left loop 'loop' through 'z/exit'");
  expect_failure(graph, "z", NULL, "'z' cannot be fetched");
}

GRAPH_TEST(a_test_sees_what_the_body_assigned) {
  wire_reference(graph);
  wire(graph, "start Identity zero ^ready; seen Enter v/read frame_name=loop is_constant=true;"
              "ref RefEnter v frame_name=loop is_constant=true; five = int32 5, ^i/merge;"
              "less Less seen five; loop/go LoopCond less; two = int32 2, ^i;"
              "add AssignAdd ref two; more AddV2 i two ^add;");
  wire_variable(graph, "loop", "i", "start", "more");
  whorl_session *session = whorl_session_create(graph);
  assert_prints(session, "ready", "");
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, "i/exit");
  assert_done(whorl_step_run(step));
  assert_result(step, 0, "int32 6");
  whorl_step_free(step);
  whorl_session_free(session);
}

GRAPH_TEST(keeping_the_shared_read_of_a_variable_does_not_hide_assignments) {
  wire_reference(graph);
  wire(graph, "seen Enter v/read frame_name=loop is_constant=true;"
              "ref RefEnter v frame_name=loop is_constant=true; two = int32 2, ^total;"
              "add AssignAdd ref two; more AddV2 total seen ^add; three = int32 3;");
  wire_counter(graph, "loop", "three");
  wire_variable(graph, "loop", "total", "zero", "more");
  const char *kept[] = {"ready", "v/read", "total/exit"};
  whorl_graph *raised;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V2, kept, COUNT_OF(kept), &raised));
  whorl_session *session = whorl_session_create(raised);
  assert_prints(session, "ready", "");
  whorl_step *step = whorl_step_create(session);
  whorl_step_fetch(step, "total/exit");
  assert_done(whorl_step_run(step));
  assert_result(step, 0, "int32 12");
  whorl_step_free(step);
  whorl_session_free(session);
  whorl_graph_free(raised);
}

GRAPH_TEST(a_loop_sees_the_assignment_that_its_enters_wait_for) {
  wire_reference(graph);
  wire(graph, "five = int32 5; set Assign v five; three = int32 3;"
              "start Enter v/read ^set frame_name=once; first Exit start;"
              "seen Enter v/read ^set frame_name=loop is_constant=true;"
              "ref RefEnter v frame_name=loop is_constant=true; two = int32 2, ^total;"
              "add AssignAdd ref two; more AddV2 total seen ^add; next AddV2 plain seen;");
  wire_counter(graph, "loop", "three");
  wire_variable(graph, "loop", "total", "zero", "more");
  wire_variable(graph, "loop", "plain", "zero", "next");
  expect(graph, "first", NULL, "int32 5");
  expect(graph, "plain/exit", NULL, "int32 15");
  expect(graph, "total/exit", NULL, "int32 27");
}

GRAPH_TEST(a_branch_sees_the_assignment_that_its_switch_waits_for) {
  wire_reference(graph);
  wire(graph, "p Placeholder dtype=bool; five = int32 5; set Assign v five;"
              "fork Switch v/read p ^set; y Neg fork:1;");
  expect(graph, "y", "true", "int32 -5");
}

GRAPH_TEST(a_written_gradient_reads_a_variable_when_its_loop_does) {
  wire(graph, "v VariableV2 dtype=float32 shape=[]; x = float32 3; set Assign v x;"
              "start Identity x ^set; ref RefEnter v frame_name=loop is_constant=true;"
              "next Mul y ref; two = int32 2;");
  wire_counter(graph, "loop", "two");
  wire_variable(graph, "loop", "y", "start", "next");
  const char *names[] = {"y/exit", "x", "d/0"};
  assert_done(whorl_graph_add_gradients(graph, "d", &names[0], NULL, 1, &names[1], 1, 0));
  whorl_graph *written;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V2, &names[2], 1, &written));
  expect(written, "d/0", NULL, "float32 9");
  whorl_graph_free(written);
}

GRAPH_TEST(a_lowered_gradient_reads_a_variable_when_the_loop_in_a_branch_does) {
  wire(graph, "v VariableV2 dtype=float32 shape=[]; x = float32 3; set Assign v x;"
              "p Placeholder dtype=bool; fork Switch x p ^set; handle RefSwitch v p;"
              "ref RefEnter handle:1 frame_name=loop is_constant=true; inside Identity fork:1;"
              "one = float32 1, ^inside; nine = float32 9, ^y/merge; less Less y/merge nine;"
              "loop/go LoopCond less; next Mul y ref; scaled Mul inside one;"
              "z Merge fork y/exit;");
  wire_variable(graph, "loop", "y", "scaled", "next");
  const char *names[] = {"z", "x", "d/0"};
  assert_done(whorl_graph_add_gradients(graph, "d", &names[0], NULL, 1, &names[1], 1, 0));
  whorl_graph *written;
  assert_done(whorl_graph_convert(graph, WHORL_FORM_V1, &names[2], 1, &written));
  expect(written, "d/0", "true", "float32 3");
  whorl_graph_free(written);
}

GRAPH_TEST(a_control_on_an_exit_runs_the_effects_of_the_test) {
  wire(graph, "zero = int32 0; two = int32 2, ^i/merge; less Less i/merge two;"
              "said Print less i/merge; loop/go LoopCond said; one = int32 1, ^i; more AddV2 i one;"
              "done NoOp ^i/exit;");
  wire_variable(graph, "loop", "i", "zero", "more");
  whorl_session *session = whorl_session_create(graph);
  assert_prints(session, "done", "[0]\n[1]\n[2]\n");
  whorl_session_free(session);
}

static void wire_array(whorl_graph *graph) {
  wire(graph, "n = int32 3; zero = int32 0; x = float32 5;"
              "array TensorArrayV3 n dtype=float32 element_shape=[];");
}

GRAPH_TEST(an_array_along_its_flow_becomes_a_list) {
  wire_array(graph);
  wire(graph,
       "handle Enter array frame_name=loop is_constant=true; item Cast loop/i DstT=float32;"
       "write TensorArrayWriteV3 handle loop/i item flow; one = int32 1; all Range zero n one;"
       "y TensorArrayGatherV3 array all flow/exit dtype=float32;");
  wire_counter(graph, "loop", "n");
  wire_variable(graph, "loop", "flow", "array:1", "write");
  expect(graph, "y", NULL, "float32 [0,1,2]");
  assert_int_equal(count_raised(graph, "y", "TensorArrayWriteV3"), 0);
}

GRAPH_TEST(a_list_keeps_the_checks_of_its_array) {
  wire_array(graph);
  wire(graph, "write TensorArrayWriteV3 array zero x array:1;"
              "again TensorArrayWriteV3 array zero x write;"
              "y TensorArrayReadV3 array zero again dtype=float32;"
              "a TensorArrayReadV3 array zero write dtype=float32;"
              "b TensorArrayReadV3 array zero write dtype=float32; sum AddV2 a b;");
  expect(graph, "a", NULL, "float32 5");
  expect_failure(graph, "y", NULL, "'again'");
  expect_failure(graph, "sum", NULL, "twice");
}

GRAPH_TEST(an_old_flow_sees_a_write_that_it_waited_for) {
  wire_array(graph);
  wire(graph, "write TensorArrayWriteV3 array zero x array:1; size TensorArraySizeV3 array write;"
              "index Sub size n; y TensorArrayReadV3 array index array:1 dtype=float32;");
  expect(graph, "y", NULL, "float32 5");
}

/* The loop variable `late` starts as 7 once `update` has set v to the same loop's count of 3. */
static void wire_late_entry(whorl_graph *graph, const char *step) {
  wire(graph, "v VariableV2 dtype=int32 shape=[]; three = int32 3;");
  wire_counter(graph, "w", "three");
  wire(graph,
       "update Assign v w/i/exit; start = int32 7, ^update;"
       "inside RefEnter v frame_name=w is_constant=true; step %s;",
       step);
  wire_variable(graph, "w", "late", "start", "step");
}

GRAPH_TEST(what_else_follows_a_late_entry_still_waits) {
  wire_late_entry(graph, "Identity late");
  wire(graph, "aside AddV2 start v; y AddV2 aside late/exit;");
  expect(graph, "y", NULL, "int32 17");
}

GRAPH_TEST(a_late_entry_that_leads_to_a_variable_is_refused) {
  wire_late_entry(graph, "AddV2 late inside");
  expect_failure(graph, "late/exit", NULL, "must wait for 'update'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_cond_is_one_if),
      cmocka_unit_test(fetching_a_dead_tensor_fails),
      cmocka_unit_test(a_dead_tensor_has_a_gradient_of_zero),
      cmocka_unit_test(a_gather_that_is_only_waited_for_still_fails),
      cmocka_unit_test(deadness_crosses_control_edges_but_not_from_a_switch_or_a_trigger),
      cmocka_unit_test(a_value_may_leave_an_arm_and_return),
      cmocka_unit_test(what_needs_both_arms_never_runs),
      cmocka_unit_test(a_dead_target_is_skipped),
      cmocka_unit_test(the_index_of_a_merge_needs_the_effects_of_its_inputs),
      cmocka_unit_test(a_while_loop_is_one_while),
      cmocka_unit_test(work_that_the_test_shares_with_the_body_is_done_once),
      cmocka_unit_test(one_variable_may_die_before_another),
      cmocka_unit_test(a_variable_may_be_dead_while_its_loop_runs),
      cmocka_unit_test(a_frame_needs_no_merge),
      cmocka_unit_test(a_frame_error_tells_how_each_input_got_there),
      cmocka_unit_test(a_test_sees_what_the_body_assigned),
      cmocka_unit_test(keeping_the_shared_read_of_a_variable_does_not_hide_assignments),
      cmocka_unit_test(a_loop_sees_the_assignment_that_its_enters_wait_for),
      cmocka_unit_test(a_branch_sees_the_assignment_that_its_switch_waits_for),
      cmocka_unit_test(a_written_gradient_reads_a_variable_when_its_loop_does),
      cmocka_unit_test(a_lowered_gradient_reads_a_variable_when_the_loop_in_a_branch_does),
      cmocka_unit_test(a_control_on_an_exit_runs_the_effects_of_the_test),
      cmocka_unit_test(an_array_along_its_flow_becomes_a_list),
      cmocka_unit_test(a_list_keeps_the_checks_of_its_array),
      cmocka_unit_test(an_old_flow_sees_a_write_that_it_waited_for),
      cmocka_unit_test(what_else_follows_a_late_entry_still_waits),
      cmocka_unit_test(a_late_entry_that_leads_to_a_variable_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
