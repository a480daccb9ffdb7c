/* Formulas and kernels on sparse and ragged tensors. The expected values are TensorFlow's. */
#include "tests/support/script.h"

static const char indices[] = "int64 [[0,1],[0,3],[2,0]]";
static const char values[] = "int32 [1,2,3]";
static const char shape[] = "int64 [3,4]";
static const char splits[] = "int64 [0,2,2,3]";

TEST(entries_are_sorted_cut_and_joined) {
  assert_op(OP_SparseReorder, TEXTS("int64 [[2,0],[0,3],[0,1]]", "string ['a','b','c']", shape),
            NO_ATTRS, TEXTS(indices, "string ['c','b','a']"));
  assert_op(OP_SparseSlice, TEXTS(indices, values, shape, "int64 [0,1]", "int64 [2,9]"), NO_ATTRS,
            TEXTS("int64 [[0,0],[0,2]]", "int32 [1,2]", "int64 [2,3]"));
  assert_op(
      OP_SparseConcat, TEXTS(indices, indices, values, values, shape, shape),
      ATTRS(attr_int("concat_dim", -1)),
      TEXTS("int64 [[0,1],[0,3],[0,5],[0,7],[2,0],[2,4]]", "int32 [1,2,1,2,3,3]", "int64 [3,8]"));
}

TEST(a_threshold_drops_only_sums) {
  assert_op(OP_SparseAdd,
            TEXTS(indices, values, shape, "int64 [[0,3],[1,1]]", "int32 [-2,0]", shape, "int32 1"),
            NO_ATTRS, TEXTS("int64 [[0,1],[1,1],[2,0]]", "int32 [1,0,3]", shape));
}

TEST(dense_operands_broadcast) {
  assert_op(OP_SparseDenseCwiseMul, TEXTS(indices, values, shape, "int32 [[10],[20],[30]]"),
            NO_ATTRS, TEXTS("int32 [10,20,90]"));
  assert_op(OP_SparseTensorDenseAdd, TEXTS("int64 [[1]]", "int32 [5]", "int64 [2]", "int32 [1,1]"),
            NO_ATTRS, TEXTS("int32 [1,6]"));
}

TEST(entries_are_summed_and_counted) {
  assert_op(OP_SparseReduceSum, TEXTS(indices, values, shape, "int32 -1"), NO_ATTRS,
            TEXTS("int32 [3,0,3]"));
  assert_op(OP_SparseBincount, TEXTS(indices, values, shape, "int32 3", "float32[0] []"), NO_ATTRS,
            TEXTS("float32 [[0,1,1],[0,0,0],[0,0,0]]"));
  assert_op(OP_RaggedBincount, TEXTS(splits, values, "int32 3", "float32 [0.5,2,4]"), NO_ATTRS,
            TEXTS("float32 [[0,0.5,2],[0,0,0],[0,0,0]]"));
  assert_op_fails(OP_RaggedBincount, TEXTS(splits, "int32 [0,0,-1]", "int32 3", "float32[0] []"),
                  NO_ATTRS, "negative");
  assert_op(OP_SparseFillEmptyRowsGrad, TEXTS("int64 [0,2]", "float32 [1,2,4,8]"), NO_ATTRS,
            TEXTS("float32 [1,4]", "float32 10"));
}

TEST(columns_are_crossed) {
  const DType text = DTYPE_STRING;
  assert_op(OP_SparseCross,
            TEXTS(indices, "string ['a','b','c']", shape, "string [['x'],['y'],['z']]"),
            ATTRS(attr_int("N", 1), attr_types("sparse_types", &text, 1),
                  attr_types("dense_types", &text, 1), attr_bool("hashed_output", false),
                  attr_int("num_buckets", 0), attr_int("hash_key", 0),
                  attr_type("out_type", DTYPE_STRING), attr_type("internal_type", DTYPE_STRING)),
            TEXTS("int64 [[0,0],[0,1],[2,0]]", "string ['a_X_x','b_X_x','c_X_z']", "int64 [3,2]"));
  assert_op(OP_SparseCross,
            TEXTS(indices, "string ['a','b','c']", shape, "string [['x'],['y'],['z']]"),
            ATTRS(attr_int("N", 1), attr_types("sparse_types", &text, 1),
                  attr_types("dense_types", &text, 1), attr_bool("hashed_output", true),
                  attr_int("num_buckets", 1000), attr_int("hash_key", 7),
                  attr_type("out_type", DTYPE_INT64), attr_type("internal_type", DTYPE_INT64)),
            TEXTS("int64 [[0,0],[0,1],[2,0]]", "int64 [108,715,773]", "int64 [3,2]"));
}

TEST(ragged_rows_are_gathered_and_made_sparse) {
  assert_op(OP_RaggedGather, TEXTS(splits, values, "int32 [[2,0],[1,0]]"),
            ATTRS(attr_int("OUTPUT_RAGGED_RANK", 2)),
            TEXTS("int64 [0,2,4]", "int64 [0,1,3,3,5]", "int32 [3,1,2,1,2]"));
  assert_op(OP_RaggedTensorToSparse, TEXTS("int64 [0,1,3]", splits, values), NO_ATTRS,
            TEXTS("int64 [[0,0,0],[0,0,1],[1,1,0]]", values, "int64 [2,2,2]"));
}

/* Splits a ragged tensor of two levels into variants, one for each row, and joins some again. */
static Node *pick_through_variants(Builder *script, const char *outer_splits, const char *picked) {
  Value outer = build_from_text(script, outer_splits);
  Value inner = build_from_text(script, splits);
  Value rows =
      build(script, OP_RaggedTensorToVariant, VALUES(outer, inner, build_from_text(script, values)),
            ATTRS(attr_bool("batched_input", true)));
  rows = build_binary(script, OP_Gather, rows, build_from_text(script, picked));
  return build_node(script, OP_RaggedTensorFromVariant, VALUES(rows),
                    ATTRS(attr_int("input_ragged_rank", 1), attr_int("output_ragged_rank", 2),
                          attr_type("Tvalues", DTYPE_INT32)));
}

TEST(ragged_rows_travel_in_variants) {
  Builder script;
  script_begin(&script);
  Node *joined = pick_through_variants(&script, "int64 [0,1,3]", "int32 [1,0,1]");
  assert_script(&script,
                VALUES(node_output(joined, 0), node_output(joined, 1), node_output(joined, 2)),
                TEXTS("int64 [0,2,3,5]", "int64 [0,0,1,3,3,4]", "int32 [3,1,2,3]"));
  script_begin(&script);
  joined = pick_through_variants(&script, "int64 [0,1,4]", "int32 [0]");
  assert_script_fails(&script, VALUES(node_output(joined, 2)), "must rise from 0");
}

/* Splits a sparse matrix into variants, three for each row, and joins some again. */
static Node *pick_sparse_rows(Builder *script, const char *entries, const char *picked) {
  Value rows = build(script, OP_SerializeManySparse,
                     VALUES(build_from_text(script, entries), build_from_text(script, values),
                            build_from_text(script, "int64 [3,4]")),
                     ATTRS(attr_type("out_type", DTYPE_VARIANT)));
  rows = build_binary(script, OP_Gather, rows, build_from_text(script, picked));
  return build_node(script, OP_DeserializeSparse, VALUES(rows),
                    ATTRS(attr_type("dtype", DTYPE_INT32)));
}

TEST(sparse_rows_travel_in_variants) {
  Builder script;
  script_begin(&script);
  Node *joined = pick_sparse_rows(&script, "int64 [[0,1],[0,3],[2,2]]", "int32 [[2,1],[1,0]]");
  assert_script(&script,
                VALUES(node_output(joined, 0), node_output(joined, 1), node_output(joined, 2)),
                TEXTS("int64 [[0,0,2],[1,1,1],[1,1,3]]", "int32 [3,1,2]", "int64 [2,2,4]"));
  script_begin(&script);
  joined = pick_sparse_rows(&script, "int64 [[2,1],[0,3],[2,2]]", "int32 0");
  assert_script_fails(&script, VALUES(node_output(joined, 1)), "indices[1] is out of order");
}

TEST(a_batch_of_sparse_tensors_is_as_wide_as_its_widest) {
  Builder script;
  script_begin(&script);
  const char *const sizes[] = {"int64 [7]", "int64 [5]"};
  Value rows[2];
  for (int i = 0; i < 2; i++) {
    rows[i] =
        build(&script, OP_SerializeSparse,
              VALUES(build_from_text(&script, "int64 [[4]]"), build_from_text(&script, "int32 [9]"),
                     build_from_text(&script, sizes[i])),
              ATTRS(attr_type("out_type", DTYPE_VARIANT)));
  }
  Node *joined = build_node(&script, OP_DeserializeSparse,
                            VALUES(build_binary(&script, OP_Pack, rows[0], rows[1])),
                            ATTRS(attr_type("dtype", DTYPE_INT32)));
  assert_script(&script, VALUES(node_output(joined, 0), node_output(joined, 2)),
                TEXTS("int64 [[0,4],[1,4]]", "int64 [2,7]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(entries_are_sorted_cut_and_joined),
      cmocka_unit_test(a_threshold_drops_only_sums),
      cmocka_unit_test(dense_operands_broadcast),
      cmocka_unit_test(entries_are_summed_and_counted),
      cmocka_unit_test(columns_are_crossed),
      cmocka_unit_test(ragged_rows_are_gathered_and_made_sparse),
      cmocka_unit_test(ragged_rows_travel_in_variants),
      cmocka_unit_test(sparse_rows_travel_in_variants),
      cmocka_unit_test(a_batch_of_sparse_tensors_is_as_wide_as_its_widest),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
