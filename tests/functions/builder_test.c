/* The IR's builder, the shapes that it infers, the verifier and the printer. */
#include "functions/ir/print.h"
#include "functions/ir/verify.h"
#include "functions/ops/inference.h"
#include "tests/support/programs.h"

/* A test that is given the builder of an empty function. */
#define BUILDER_TEST(name)                                                                         \
  static void name##_with(Builder *builder);                                                       \
  TEST(name) {                                                                                     \
    Sketch sketch;                                                                                 \
    name##_with(sketch_begin(&sketch));                                                            \
    library_free(sketch.library);                                                                  \
  }                                                                                                \
  static void name##_with(Builder *builder)

static Value floats(Builder *builder, Shape shape) {
  Type type = type_of(DTYPE_FLOAT32, &shape);
  return builder_parameter(builder, &type);
}

#define assert_shape(value, expected)                                                              \
  assert_string_equal(shape_text(value_shape(value)).text, expected)

BUILDER_TEST(a_wrong_type_sticks_and_later_calls_do_nothing) {
  Value x = floats(builder, SHAPE(2));
  builder->origin = &(Origin){.name = "sum"};
  assert_null(build_add(builder, x, build_int32(builder, 1)).node);
  assert_null(build_unary(builder, OP_Neg, x).node);
  Function *function;
  assert_fails(builder_finish(builder, VALUES(x), &function), "node 'sum' (AddV2): input 1");
}

BUILDER_TEST(a_wrong_shape_is_only_a_problem_of_its_node) {
  Value pair = floats(builder, SHAPE(2));
  Value sum = build_add(builder, pair, floats(builder, SHAPE(3)));
  assert_false(builder_failed(builder));
  assert_non_null(strstr(sum.node->problem, "[2] and [3]"));
  assert_shape(sum, "[...]");
}

BUILDER_TEST(a_node_is_proven_only_if_its_rule_saw_everything) {
  Value known = floats(builder, SHAPE(2));
  assert_true(build_add(builder, known, known).node->proven);
  Value sum = build_add(builder, known, floats(builder, SHAPE(UNKNOWN)));
  assert_false(sum.node->proven);
  assert_shape(sum, "[2]");
}

BUILDER_TEST(sizes_are_seen_through_the_ops_that_compute_them) {
  Value x = floats(builder, SHAPE(UNKNOWN, 6));
  Value sizes = build_unary(builder, OP_Shape, x);
  Value rows = build_element(builder, sizes, 0);
  Value twice = build_multiply(builder, build_element(builder, sizes, 1), build_int32(builder, 2));
  Value wanted = build_pack(builder, VALUES(rows, twice));
  Integers integers;
  assert_false(value_integers(wanted, &integers));
  assert_true(integers.count == 2 && !integers.known[0] && integers.known[1]);
  Value zero = build_scalar(builder, DTYPE_FLOAT32, 0);
  assert_shape(build_binary(builder, OP_Fill, wanted, zero), "[?,12]");
}

BUILDER_TEST(a_composite_has_the_same_type_whether_or_not_it_is_expanded) {
  Value scores = floats(builder, SHAPE(5, 3));
  Op op = OP_SoftmaxCrossEntropyWithLogits;
  assert_shape(build_binary(builder, op, scores, scores), "[5]");
  builder->expands = false;
  Value whole = build_binary(builder, op, scores, scores);
  assert_int_equal(whole.node->op, op);
  assert_shape(whole, "[5]");
}

BUILDER_TEST(arms_share_their_captures_and_join_their_types) {
  Value truth = parameter_like(builder, "bool 1");
  Value pair = floats(builder, SHAPE(2));
  Value triple = floats(builder, SHAPE(3));
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "then");
  builder_return(&arms[0], VALUES(build_add(&arms[0], pair, pair)));
  builder_begin_inside(&arms[1], builder, "else");
  builder_return(&arms[1], VALUES(triple));
  Node *branch = build_branch(builder, OP_If, truth, arms, 2);
  assert_int_equal(branch->input_count, 3);
  assert_shape(node_output(branch, 0), "[?]");
  Function *function = finish_program(builder, VALUES(node_output(branch, 0)));
  assert_runs(function, TEXTS("bool 0", "float32 [1,2]", "float32 [3,4,5]"),
              TEXTS("float32 [3,4,5]"));
}

BUILDER_TEST(a_loop_hands_its_captures_on_unchanged) {
  Value step = floats(builder, SHAPE_SCALAR);
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 3, VALUES(step));
  Node *node = counted_loop_end(&loop, VALUES(build_add(body, loop.state[0], step)));
  assert_true(function_forwards(node->callees[1], node->input_count - 1));
  assert_runs(finish_program(builder, VALUES(node_output(node, 0))), TEXTS("float32 2"),
              TEXTS("float32 8"));
}

BUILDER_TEST(a_value_cannot_leak_from_an_inner_function) {
  Builder inner;
  builder_begin_inside(&inner, builder, "inner");
  build_unary(builder, OP_Neg, build_int32(&inner, 1));
  assert_fails(builder_take_status(builder), "belongs to 'inner'");
}

BUILDER_TEST(arms_must_give_the_same_types) {
  Builder arms[2];
  for (int arm = 0; arm < 2; arm++) {
    builder_begin_inside(&arms[arm], builder, arm == 0 ? "then" : "else");
    builder_return(&arms[arm], VALUES(build_scalar(&arms[arm], DTYPE_FLOAT32 + arm, 0)));
  }
  assert_null(build_branch(builder, OP_If, build_scalar(builder, DTYPE_BOOL, 1), arms, 2));
  assert_fails(builder_take_status(builder), "result 0 of function 'else' must be float32");
}

BUILDER_TEST(an_effect_is_pinned_and_shows_in_the_callers) {
  Builder callee;
  builder_begin_inside(&callee, builder, "callee");
  Value truth = build_scalar(&callee, DTYPE_BOOL, 1);
  assert_true(build_node(&callee, OP_Assert, VALUES(truth, truth), NO_ATTRS)->pinned);
  builder_return(&callee, NO_VALUES);
  assert_true(build_closure_call(builder, NO_VALUES, &callee)->pinned);
  assert_int_equal(finish_program(builder, NO_VALUES)->effects, REPORTS);
}

BUILDER_TEST(the_verifier_finds_each_kind_of_damage) {
  Value x = floats(builder, SHAPE(2));
  Value first = build_unary(builder, OP_Neg, x);
  Value second = build_unary(builder, OP_Neg, first);
  Function *function = finish_program(builder, VALUES(second));
  first.node->inputs[0] = second;
  assert_fails(verify_program(function), "input 0 is not an earlier value");
  first.node->inputs[0] = x;
  first.node->controls = (Nodes){&second.node, 1};
  assert_fails(verify_program(function), "control 0 is not an earlier node");
  first.node->controls.count = 0;
  first.node->op = OP_Enter;
  assert_fails(verify_program(function), "belongs in graphs only");
  first.node->op = OP_Neg;
  function->results[0].index = 1;
  assert_fails(verify_program(function), "result 0 is not one of its values");
}

BUILDER_TEST(the_printer_shows_types_and_the_attributes_that_matter) {
  builder->origin = &(Origin){.name = "two\nlines"};
  Value x = floats(builder, SHAPE(UNKNOWN, 3));
  Function *function = finish_program(builder, VALUES(build_matmul(builder, x, x, true, false)));
  Buffer text = {0};
  assert_ok(program_print(&text, function));
  assert_string_equal(strchr(buffer_string(&text), '{'),
                      "{\n"
                      "  %0: float32[?,3] = _Parameter()  # two\\nlines\n"
                      "  %1: float32[3,3] = MatMul(%0, %0) transpose_a=true  # two\\nlines\n"
                      "  return %1\n"
                      "}\n");
  buffer_free(&text);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_wrong_type_sticks_and_later_calls_do_nothing),
      cmocka_unit_test(a_wrong_shape_is_only_a_problem_of_its_node),
      cmocka_unit_test(a_node_is_proven_only_if_its_rule_saw_everything),
      cmocka_unit_test(sizes_are_seen_through_the_ops_that_compute_them),
      cmocka_unit_test(a_composite_has_the_same_type_whether_or_not_it_is_expanded),
      cmocka_unit_test(arms_share_their_captures_and_join_their_types),
      cmocka_unit_test(a_loop_hands_its_captures_on_unchanged),
      cmocka_unit_test(a_value_cannot_leak_from_an_inner_function),
      cmocka_unit_test(arms_must_give_the_same_types),
      cmocka_unit_test(an_effect_is_pinned_and_shows_in_the_callers),
      cmocka_unit_test(the_verifier_finds_each_kind_of_damage),
      cmocka_unit_test(the_printer_shows_types_and_the_attributes_that_matter),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
