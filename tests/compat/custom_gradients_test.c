/* A file's own gradients are honoured, in both modes and after conversion, or refused by name. */
#include "tests/support/graph_text.h"

#define OVERRIDE(name) TEXT_ATTR("_gradient_op_type", "s: '" name "'")
#define X TEXT_NODE("x", "Const", TEXT_FLOAT(1.5))

/* y = floor(x) as tf.custom_gradient leaves it, with a gradient of three times what it is given.
 * The value passes through an op that has no gradient, so nothing may flow that way. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the argument is a piece of a string literal */
#define CUSTOM(registered)                                                                         \
  X TEXT_NODE("floor", "Floor", TEXT_UNARY("x")) TEXT_NODE("root", "Sqrt", TEXT_UNARY("x"))        \
      TEXT_NODE("guard", "PreventGradient", TEXT_UNARY("root"))                                    \
          TEXT_NODE("value", "Minimum", TEXT_BINARY("floor", "guard"))                             \
              TEXT_NODE("y", "IdentityN",                                                          \
                        TEXT_INPUT("value") TEXT_INPUT("x")                                        \
                            TEXT_ATTR("T", "list { type: DT_FLOAT type: DT_FLOAT }")               \
                                OVERRIDE("Custom-1"))                                              \
                  TEXT_LIBRARY(TEXT_FUNCTION(                                                      \
                      "triple", TEXT_PARAMETER("dy", "DT_FLOAT") TEXT_PARAMETER("dx", "DT_FLOAT"), \
                      TEXT_STEP("three", "Const", TEXT_FLOAT(3))                                   \
                          TEXT_STEP("product", "Mul", TEXT_BINARY("dy", "three:output:0")),        \
                      "product:z:0") registered)

/* NOLINTEND(bugprone-macro-parentheses) */

static void assert_slope(whorl_graph *graph, const char *expected) {
  whorl_value x = whorl_find(graph, "x");
  whorl_value y = whorl_find(graph, "y");
  assert_value(graph, whorl_gradient(graph, y, x), expected);
  assert_value(graph, whorl_tangent(graph, y, x, whorl_scalar_like(graph, x, 1)), expected);
  whorl_graph_free(graph);
}

static void assert_slope_in_all_forms(const char *text, const char *expected) {
  whorl_graph *graph = graph_from_text(text);
  assert_slope(converted_graph(graph, WHORL_FORM_V1, "y"), expected);
  assert_slope(converted_graph(graph, WHORL_FORM_V2, "y"), expected);
  assert_slope(graph, expected);
}

static void assert_no_slope(const char *text, const char *words) {
  whorl_graph *graph = graph_from_text(text);
  whorl_name(graph, whorl_gradient(graph, whorl_find(graph, "y"), whorl_find(graph, "x")), "slope");
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, "slope");
  assert_refused(whorl_step_run(step), words);
  whorl_step_free(step);
  whorl_graph_free(graph);
}

TEST(a_registered_gradient_replaces_the_derived_one) {
  assert_slope_in_all_forms(
      CUSTOM("registered_gradients { gradient_func: 'triple' registered_op_type: 'Custom-1' }"),
      "float32 3");
}

TEST(an_override_takes_the_rule_of_another_op) {
  assert_slope_in_all_forms(X TEXT_NODE("y", "Sign", TEXT_UNARY("x") OVERRIDE("Identity")),
                            "float32 1");
  assert_slope_in_all_forms(X TEXT_NODE("y", "Rint", TEXT_UNARY("x") OVERRIDE("Square")),
                            "float32 3");
  assert_slope_in_all_forms(X TEXT_NODE("y", "Identity", TEXT_UNARY("x") OVERRIDE("Neg")),
                            "float32 -1");
}

TEST(an_override_that_cannot_be_resolved_is_named) {
  assert_no_slope(CUSTOM(""), "overridden by 'Custom-1'");
  assert_no_slope(X TEXT_NODE("y", "Sign", TEXT_UNARY("x") OVERRIDE("MatMul")), "by 'MatMul'");
}

/* The slope of x * sigmoid(2 x) at 0 is a half. With another gate it is not TensorFlow's own. */
#define SCALED TEXT_NODE("scaled", "Mul", TEXT_BINARY("beta", "x"))
#define BETA TEXT_NODE("x", "Const", TEXT_FLOAT(0)) TEXT_NODE("beta", "Const", TEXT_FLOAT(2))
#define TYPES TEXT_ATTR("T", "list { type: DT_FLOAT type: DT_FLOAT type: DT_FLOAT }")
#define WRAPPED(name) TEXT_INPUT("value") TEXT_INPUT("x") TEXT_INPUT("beta") TYPES OVERRIDE(name)
#define REST(name)                                                                                 \
  TEXT_NODE("value", "Mul", TEXT_BINARY("x", "gate")) TEXT_NODE("y", "IdentityN", WRAPPED(name))
#define GATED(gate, name) BETA SCALED TEXT_NODE("gate", gate, TEXT_UNARY("scaled")) REST(name)

TEST(silu_needs_no_saved_gradient) {
  assert_slope_in_all_forms(GATED("Sigmoid", "CustomGradient-1"), "float32 0.5");
  assert_no_slope(GATED("Tanh", "CustomGradient-1"), "overridden by 'CustomGradient-1'");
  assert_no_slope(GATED("Sigmoid", "clipped"), "overridden by 'clipped'");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_registered_gradient_replaces_the_derived_one),
      cmocka_unit_test(an_override_takes_the_rule_of_another_op),
      cmocka_unit_test(an_override_that_cannot_be_resolved_is_named),
      cmocka_unit_test(silu_needs_no_saved_gradient),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
