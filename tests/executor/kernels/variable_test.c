/* Variables and the optimizers that update them. */
#include "executor/objects/variable.h"
#include "tests/support/script.h"

static Builder script;

static Value text(const char *tensor) {
  return build_from_text(&script, tensor);
}

static void apply(Op op, Values inputs) {
  build_node(&script, op, inputs, NO_ATTRS);
}

TEST(a_read_is_a_snapshot) {
  script_begin(&script);
  Value weights = script_variable(&script, "w", "int32 [1,2]");
  apply(OP_AssignAddVariableOp, VALUES(weights, text("int32 [10,10]")));
  Value before = script_read(&script, weights);
  apply(OP_AssignSubVariableOp, VALUES(weights, text("int32 [1,2]")));
  assert_script(&script, VALUES(before, script_read(&script, weights)),
                TEXTS("int32 [11,12]", "int32 [10,10]"));
}

TEST(parts_are_read_and_updated) {
  script_begin(&script);
  Value table = script_variable(&script, "t", "int32 [[1,2],[3,4],[5,6]]");
  apply(OP_ResourceScatterAdd, VALUES(table, text("int32 [0,0]"), text("int32 10")));
  apply(OP_ResourceScatterNdUpdate, VALUES(table, text("int32 [[1,1]]"), text("int32 [0]")));
  apply(OP_ResourceStridedSliceAssign, VALUES(table, text("int32 [2]"), text("int32 [3]"),
                                              text("int32 [1]"), text("int32 [[7,8]]")));
  Value rows = build(&script, OP_ResourceGather, VALUES(table, text("int32 [2,1,0]")),
                     ATTRS(attr_type("dtype", DTYPE_INT32)));
  assert_script(&script, VALUES(rows, build_unary(&script, OP_VariableShape, table)),
                TEXTS("int32 [[7,8],[3,0],[21,22]]", "int32 [3,2]"));
}

TEST(an_uninitialized_variable_is_named) {
  script_begin(&script);
  Value weights = script_variable(&script, "weights", "int32 1");
  apply(OP_DestroyResourceOp, VALUES(weights));
  assert_script_fails(&script, VALUES(script_read(&script, weights)), "'weights' is uninitialized");
}

TEST(a_read_checks_the_declared_type) {
  script_begin(&script);
  Value weights = script_variable(&script, "weights", "int32 [1,2]");
  apply(OP_AssignVariableOp, VALUES(weights, text("int32 [1,2,3]")));
  assert_script_fails(&script, VALUES(script_read(&script, weights)), "holds int32[3]");
  script_begin(&script);
  apply(OP_AssignVariableOp, VALUES(script_variable(&script, "w", "int32 1"), text("float32 1")));
  assert_script_fails(&script, NO_VALUES, "is given float32");
}

TEST(counting_stops_at_the_limit) {
  script_begin(&script);
  Value counter = script_variable(&script, "c", "int64 1");
  Attrs attrs = ATTRS(attr_int("limit", 2), attr_type("T", DTYPE_INT64));
  build(&script, OP_ResourceCountUpTo, VALUES(counter), attrs);
  build(&script, OP_ResourceCountUpTo, VALUES(counter), attrs);
  assert_script_fails(&script, NO_VALUES, "limit of 2");
}

TEST(a_generator_skips_with_a_carry) {
  script_begin(&script);
  Value generator = script_variable(&script, "g", "int64 [-1,0,7]");
  Value old = build(&script, OP_RngReadAndSkip,
                    VALUES(generator, text("int32 1"), text("uint64 2")), NO_ATTRS);
  assert_script(&script, VALUES(old, script_read(&script, generator)),
                TEXTS("int64 [-1,0,7]", "int64 [511,1,7]"));
}

static Status append_name(void *names, const char *name, Tensor *value) {
  buffer_format(names, "%s=%d ", name, (int)tensor_get_integer(value, 0));
  return STATUS_OK;
}

TEST(a_session_reaches_its_variables_by_name) {
  State *variables;
  assert_ok(state_create(&(Host){0}, &variables));
  Tensor *value;
  assert_fails(variable_read(variables, "a", &value), "'a' is uninitialized");
  int32_t lent = 5;
  assert_ok(tensor_borrow(DTYPE_INT32, &SHAPE_SCALAR, &lent, NULL, NULL, &value));
  assert_ok(variable_assign(variables, "b", value));
  lent = 6;
  assert_ok(variable_assign(variables, "a", value));
  tensor_release(value);
  Buffer names = {0};
  assert_ok(variables_visit(variables, append_name, &names));
  assert_string_equal(buffer_string(&names), "b=5 a=6 ");
  buffer_free(&names);
  state_free(variables);
}

TEST(adam_moves_by_its_rate_at_the_first_step) {
  script_begin(&script);
  Value weights = script_variable(&script, "w", "float32 [1,2]");
  Value mean = script_variable(&script, "m", "float32 [0,0]");
  Value spread = script_variable(&script, "v", "float32 [0,0]");
  Value beta1 = text("float32 0.5");
  Value beta2 = text("float32 0.75");
  apply(OP_ResourceApplyAdam, VALUES(weights, mean, spread, beta1, beta2, text("float32 0.1"),
                                     beta1, beta2, text("float32 0"), text("float32 [4,-2]")));
  assert_script(&script,
                VALUES(script_read(&script, weights), script_read(&script, mean),
                       script_read(&script, spread)),
                TEXTS("float32 [0.9,2.1]", "float32 [2,-1]", "float32 [4,1]"));
}

TEST(a_repeated_index_sees_its_earlier_update) {
  script_begin(&script);
  Value weights = script_variable(&script, "w", "float32 [0,0]");
  Value velocity = script_variable(&script, "v", "float32 [0,0]");
  apply(OP_ResourceSparseApplyMomentum,
        VALUES(weights, velocity, text("float32 1"), text("float32 [1,1]"), text("int32 [1,1]"),
               text("float32 0.5")));
  assert_script(&script, VALUES(script_read(&script, weights), script_read(&script, velocity)),
                TEXTS("float32 [0,-2.5]", "float32 [0,1.5]"));
}

TEST(sparse_ftrl_changes_only_its_rows) {
  script_begin(&script);
  Value weights = script_variable(&script, "w", "float32 [[1,2],[3,4]]");
  Value squares = script_variable(&script, "a", "float32 [[0.1,0.1],[0.1,0.1]]");
  Value linear = script_variable(&script, "l", "float32 [[0,0],[0,0]]");
  Value zero = text("float32 0");
  apply(OP_ResourceSparseApplyFtrl,
        VALUES(weights, squares, linear, text("float32 [[1,-1]]"), text("int32 [1]"),
               text("float32 0.5"), zero, zero, text("float32 -0.5")));
  assert_script(&script, VALUES(script_read(&script, weights)),
                TEXTS("float32 [[1,2],[1.6187346,3.2706857]]"));
}

TEST(a_learning_rate_must_be_a_scalar) {
  script_begin(&script);
  Value weights = script_variable(&script, "w", "float32 [1]");
  apply(OP_ResourceApplyGradientDescent, VALUES(weights, text("float32 [1]"), text("float32 [1]")));
  assert_script_fails(&script, NO_VALUES, "[1]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_read_is_a_snapshot),
      cmocka_unit_test(parts_are_read_and_updated),
      cmocka_unit_test(an_uninitialized_variable_is_named),
      cmocka_unit_test(a_read_checks_the_declared_type),
      cmocka_unit_test(counting_stops_at_the_limit),
      cmocka_unit_test(a_generator_skips_with_a_carry),
      cmocka_unit_test(a_session_reaches_its_variables_by_name),
      cmocka_unit_test(adam_moves_by_its_rate_at_the_first_step),
      cmocka_unit_test(a_repeated_index_sees_its_earlier_update),
      cmocka_unit_test(sparse_ftrl_changes_only_its_rows),
      cmocka_unit_test(a_learning_rate_must_be_a_scalar),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
