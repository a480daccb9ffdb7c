/* Tables of all kinds, and which nodes mean the same table or variable. */
#include "functions/build/array_shorthands.h"
#include "tests/support/testing.h"

typedef struct {
  Library *library;
  Builder builder;
} Trial;

static Builder *begin(Trial *trial) {
  assert_ok(library_create(&trial->library));
  builder_begin(&trial->builder, trial->library, "trial");
  return &trial->builder;
}

static Status end(Trial *trial, Values results, Tensor **outputs) {
  Function *function;
  assert_ok(builder_finish(&trial->builder, results, &function));
  Status status = run_function(function, NULL, outputs);
  library_free(trial->library);
  return status;
}

static void assert_results(Trial *trial, Values results, const char *const *expected) {
  Tensor *outputs[4];
  assert_ok(end(trial, results, outputs));
  for (int i = 0; i < results.count; i++) {
    assert_tensor(outputs[i], expected[i]);
    tensor_release(outputs[i]);
  }
}

static Value build_table(Builder *builder, Op op, Values inputs, const char *shared_name) {
  return build(builder, op, inputs,
               ATTRS(attr_type("key_dtype", DTYPE_INT64), attr_type("value_dtype", DTYPE_INT32),
                     attr_shape("value_shape", &SHAPE(2)), attr_int("initial_num_buckets", 4),
                     attr_string("shared_name", shared_name)));
}

static void put(Builder *builder, Op op, Value table, const char *keys, const char *values) {
  build_node(builder, op,
             VALUES(table, build_from_text(builder, keys), build_from_text(builder, values)),
             NO_ATTRS);
}

static Value find(Builder *builder, Value table, const char *keys, const char *fallback) {
  return build(builder, OP_LookupTableFindV2,
               VALUES(table, build_from_text(builder, keys), build_from_text(builder, fallback)),
               NO_ATTRS);
}

TEST(a_table_holds_vectors) {
  Trial trial;
  Builder *builder = begin(&trial);
  Value table = build_table(builder, OP_MutableHashTableOfTensorsV2, NO_VALUES, "");
  put(builder, OP_LookupTableInsertV2, table, "int64 [7,40]", "int32 [[1,2],[3,4]]");
  Value found = find(builder, table, "int64 [40,5]", "int32 [0,9]");
  assert_true(shape_equal(value_shape(found), &SHAPE(2, 2)));
  assert_results(&trial, VALUES(found), TEXTS("int32 [[3,4],[0,9]]"));
}

TEST(removals_leave_all_other_keys) {
  enum { KEYS = 64, STEPS = 600 };
  Trial trial;
  Builder *builder = begin(&trial);
  Value table = build_table(builder, OP_AnonymousMutableHashTable, NO_VALUES, "");
  int32_t expected[KEYS] = {0};
  Dice dice = {1};
  for (int step = 1; step <= STEPS; step++) {
    int key = dice_below(&dice, KEYS);
    expected[key] = dice_below(&dice, 2) * step;
    Value inputs[] = {table, build_scalar(builder, DTYPE_INT64, key), build_int32(builder, step)};
    build_node(builder, expected[key] ? OP_LookupTableInsertV2 : OP_LookupTableRemoveV2,
               (Values){inputs, expected[key] ? 3 : 2}, NO_ATTRS);
  }
  Value keys = build_iota(builder, build_scalar(builder, DTYPE_INT64, KEYS));
  Value found =
      build(builder, OP_LookupTableFindV2, VALUES(table, keys, build_int32(builder, 0)), NO_ATTRS);
  Tensor *output;
  assert_ok(end(&trial, VALUES(found), &output));
  assert_memory_equal(output->data, expected, sizeof expected);
  tensor_release(output);
}

static Value build_dense_table(Builder *builder) {
  Value empty = build_from_text(builder, "int64 -8");
  return build_table(builder, OP_MutableDenseHashTableV2,
                     VALUES(empty, build_from_text(builder, "int64 -9")), "");
}

TEST(a_dense_table_is_saved_as_buckets) {
  Trial trial;
  Builder *builder = begin(&trial);
  Value table = build_dense_table(builder);
  put(builder, OP_LookupTableImportV2, table, "int64 [[40],[-8],[-9],[7]]",
      "int32 [[1,2],[0,0],[5,5],[3,4]]");
  put(builder, OP_LookupTableInsertV2, table, "int64 [3]", "int32 [[6,7]]");
  Node *buckets =
      build_node(builder, OP_LookupTableExportV2, VALUES(table),
                 ATTRS(attr_type("Tkeys", DTYPE_INT64), attr_type("Tvalues", DTYPE_INT32)));
  assert_results(&trial, VALUES(node_output(buckets, 0), node_output(buckets, 1)),
                 TEXTS("int64 [[40],[-8],[3],[7]]", "int32 [[1,2],[0,0],[6,7],[3,4]]"));

  builder = begin(&trial);
  Tensor *output;
  assert_fails(end(&trial,
                   VALUES(find(builder, build_dense_table(builder), "int64 [-8]", "int32 [0,0]")),
                   &output),
               "empty key");
}

TEST(a_table_without_a_shared_name_is_private) {
  Trial trial;
  Builder *builder = begin(&trial);
  builder->origin = &(Origin){"t"};
  Value own = build_table(builder, OP_MutableHashTableV2, NO_VALUES, "");
  put(builder, OP_LookupTableInsertV2, own, "int64 1", "int32 2");
  Value shared = build_table(builder, OP_MutableHashTableV2, NO_VALUES, "t");
  Value apart = find(builder, shared, "int64 1", "int32 -1");
  Value before = find(builder, own, "int64 1", "int32 -1");
  build_node(builder, OP_DestroyResourceOp, VALUES(own), NO_ATTRS);
  Value after = find(builder, own, "int64 1", "int32 -1");
  assert_results(&trial, VALUES(apart, before, after), TEXTS("int32 -1", "int32 2", "int32 -1"));
}

static Value build_variable(Builder *builder, const char *shared_name, const char *text) {
  Value handle = build(builder, OP_VarHandleOp, NO_VALUES,
                       ATTRS(attr_string("shared_name", shared_name),
                             attr_type("dtype", DTYPE_INT32), attr_shape("shape", &SHAPE(2))));
  build_node(builder, OP_AssignVariableOp, VALUES(handle, build_from_text(builder, text)),
             NO_ATTRS);
  return handle;
}

static Value build_read(Builder *builder, Value handle) {
  return build(builder, OP_ReadVariableOp, VALUES(handle), ATTRS(attr_type("dtype", DTYPE_INT32)));
}

TEST(anonymous_variables_are_distinct) {
  const char *anonymous = "cd2c89b7-88b7-44c8-ad83-06c2a9158347";
  Trial trial;
  Builder *builder = begin(&trial);
  Value first = build_variable(builder, anonymous, "int32 [1,2]");
  build_variable(builder, anonymous, "int32 [3,4]");
  assert_results(&trial, VALUES(build_read(builder, first)), TEXTS("int32 [1,2]"));
}

TEST(a_scatter_into_a_variable_may_ignore_bad_indices) {
  Trial trial;
  Builder *builder = begin(&trial);
  Value handle = build_variable(builder, "v", "int32 [1,2]");
  Value indices = build_from_text(builder, "int32 [[1],[7]]");
  build_node(builder, OP_ResourceScatterNdAdd,
             VALUES(handle, indices, build_from_text(builder, "int32 [5,6]")),
             ATTRS(attr_string("bad_indices_policy", "IGNORE")));
  assert_results(&trial, VALUES(build_read(builder, handle)), TEXTS("int32 [1,7]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_table_holds_vectors),
      cmocka_unit_test(removals_leave_all_other_keys),
      cmocka_unit_test(a_dense_table_is_saved_as_buckets),
      cmocka_unit_test(a_table_without_a_shared_name_is_private),
      cmocka_unit_test(anonymous_variables_are_distinct),
      cmocka_unit_test(a_scatter_into_a_variable_may_ignore_bad_indices),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
