/* Sets, distinct slices, and reductions of sparse tensors. The expected values are TensorFlow's. */
#include "tests/support/testing.h"

TEST(sets_come_out_sorted) {
  assert_op(OP_DenseToDenseSetOperation, TEXTS("int32 [[3,1,1],[5,6,7]]", "int32 [[4,3],[0,0]]"),
            ATTRS(attr_string("set_operation", "a-b")),
            TEXTS("int64 [[0,0],[1,0],[1,1],[1,2]]", "int32 [1,5,6,7]", "int64 [2,3]"));
  assert_op(OP_DenseToDenseSetOperation, TEXTS("int32 [[3,1,1],[5,6,7]]", "int32 [[4,3],[0,0]]"),
            ATTRS(attr_string("set_operation", "b-a")),
            TEXTS("int64 [[0,0],[1,0]]", "int32 [4,0]", "int64 [2,1]"));
  assert_op(OP_DenseToDenseSetOperation, TEXTS("int32 [[3,1,1],[5,6,7]]", "int32 [[4,3],[0,0]]"),
            ATTRS(attr_string("set_operation", "intersection")),
            TEXTS("int64 [[0,0]]", "int32 [3]", "int64 [2,1]"));
  assert_op(OP_DenseToDenseSetOperation, TEXTS("int32 [[3,1,1],[5,6,7]]", "int32 [[4,3],[0,0]]"),
            ATTRS(attr_string("set_operation", "union")),
            TEXTS("int64 [[0,0],[0,1],[0,2],[1,0],[1,1],[1,2],[1,3]]", "int32 [1,3,4,0,5,6,7]",
                  "int64 [2,4]"));
  assert_op(OP_DenseToDenseSetOperation, TEXTS("string [['b','ab']]", "string [['a']]"),
            ATTRS(attr_string("set_operation", "union")),
            TEXTS("int64 [[0,0],[0,1],[0,2]]", "string ['a','ab','b']", "int64 [1,3]"));
  assert_op(
      OP_DenseToSparseSetOperation,
      TEXTS("int32 [[3,1],[5,6]]", "int64 [[0,0],[0,1],[1,2]]", "int32 [3,3,6]", "int64 [2,3]"),
      ATTRS(attr_string("set_operation", "a-b")),
      TEXTS("int64 [[0,0],[1,0]]", "int32 [1,5]", "int64 [2,1]"));
  assert_op(OP_SparseToSparseSetOperation,
            TEXTS("int64 [[0,0],[0,1],[1,2]]", "int32 [3,3,6]", "int64 [2,3]",
                  "int64 [[0,0],[0,1],[1,2]]", "int32 [3,3,6]", "int64 [2,3]"),
            ATTRS(attr_string("set_operation", "intersection")),
            TEXTS("int64 [[0,0],[1,0]]", "int32 [3,6]", "int64 [2,1]"));
  assert_op(OP_SetSize, TEXTS("int64 [[0,0],[0,1],[1,2]]", "int32 [3,3,6]", "int64 [2,3]"),
            NO_ATTRS, TEXTS("int32 [1,1]"));
  assert_op_fails(OP_DenseToDenseSetOperation, TEXTS("int32 [[1],[2]]", "int32 [[1]]"),
                  ATTRS(attr_string("set_operation", "union")), "only in their last");
  assert_op_fails(OP_SetSize, TEXTS("int64 [[0,3]]", "int32 [1]", "int64 [1,3]"), NO_ATTRS,
                  "is not in");
}

TEST(slices_are_distinct_along_any_axis) {
  assert_op(OP_UniqueWithCountsV2, TEXTS("int32 [[4,1,4],[2,0,2]]", "int32 [-1]"), NO_ATTRS,
            TEXTS("int32 [[4,1],[2,0]]", "int32 [0,1,0]", "int32 [2,1]"));
  assert_op(OP_UniqueV2, TEXTS("string [['a','bc'],['ab','c'],['a','bc']]", "int32 [0]"), NO_ATTRS,
            TEXTS("string [['a','bc'],['ab','c']]", "int32 [0,1,0]"));
  assert_op(OP_UniqueV2, TEXTS("float32 [1,2,1]", "int32[0] []"), NO_ATTRS,
            TEXTS("float32 [1,2]", "int32 [0,1,0]"));
}

TEST(reductions_see_only_the_entries) {
  assert_op(OP_SparseReduceMax,
            TEXTS("int64 [[0,0],[0,2],[2,1]]", "float32 [-1,-2,4]", "int64 [3,3]", "int32 [1]"),
            NO_ATTRS, TEXTS("float32 [-1,0,4]"));
  assert_op(OP_SparseReduceSumSparse,
            TEXTS("int64 [[0,0],[0,2],[2,1]]", "float32 [-1,-2,4]", "int64 [3,3]", "int32 [1]"),
            ATTRS(attr_bool("keep_dims", true)),
            TEXTS("int64 [[0,0],[2,0]]", "float32 [-3,4]", "int64 [3,1]"));
  assert_op(OP_SparseReduceMaxSparse,
            TEXTS("int64 [[0,0],[0,2],[2,1]]", "float32 [-1,-2,4]", "int64 [3,3]", "int32 [0]"),
            NO_ATTRS, TEXTS("int64 [[0],[1],[2]]", "float32 [-1,4,-2]", "int64 [3]"));
  assert_op(OP_SparseSoftmax,
            TEXTS("int64 [[0,0],[0,2],[2,1]]", "float32 [-1,-2,4]", "int64 [3,3]"), NO_ATTRS,
            TEXTS("float32 [0.7310586,0.2689414,1]"));
}

TEST(sparse_tensors_are_compared_and_split) {
  assert_op(OP_SparseSparseMaximum,
            TEXTS("int64 [[0,0],[0,2],[2,1]]", "float32 [-1,-2,4]", "int64 [3,3]",
                  "int64 [[0,2],[1,0]]", "float32 [4,-1]", "int64 [3,3]"),
            NO_ATTRS, TEXTS("int64 [[0,0],[0,2],[1,0],[2,1]]", "float32 [0,4,0,4]"));
  assert_op(OP_SparseSparseMinimum,
            TEXTS("int64 [[0,0],[0,2],[2,1]]", "float32 [-1,-2,4]", "int64 [3,3]",
                  "int64 [[0,2],[1,0]]", "float32 [4,-1]", "int64 [3,3]"),
            NO_ATTRS, TEXTS("int64 [[0,0],[0,2],[1,0],[2,1]]", "float32 [-1,-2,-1,0]"));
  assert_op(OP_SparseSplit,
            TEXTS("int64 1", "int64 [[0,0],[0,2],[2,1]]", "float32 [-1,-2,4]", "int64 [3,3]"),
            ATTRS(attr_int("num_split", 2)),
            TEXTS("int64 [[0,0],[2,1]]", "int64 [[0,0]]", "float32 [-1,4]", "float32 [-2]",
                  "int64 [3,2]", "int64 [3,1]"));
  assert_op(OP_SparseAdd,
            TEXTS("int64 [[0]]", "complex128 [0+1j]", "int64 [2]", "int64 [[0]]",
                  "complex128 [2+0j]", "int64 [2]", "float64 1"),
            NO_ATTRS, TEXTS("int64 [[0]]", "complex128 [2+1j]", "int64 [2]"));
  assert_op(OP_SparseAdd,
            TEXTS("int64 [[0]]", "float64 [1]", "int64 [2]", "int64 [[0]]", "float64 [2]",
                  "int64 [2]", "float32 2"),
            NO_ATTRS, TEXTS("int64 [[0]]", "float64 [3]", "int64 [2]"));
}

TEST(rows_are_filled_and_gathered) {
  assert_op(OP_RaggedFillEmptyRows, TEXTS("int64 [0,0,2]", "int64 [2,0,1]", "int64 4", "int64 7"),
            NO_ATTRS,
            TEXTS("int64 [0,0,1,2,3]", "int64 [2,0,7,1,7]", "bool [0,1,0,1]", "int64 [0,1,3]"));
  assert_op(OP_SparseSegmentMeanGradV2,
            TEXTS("float32 [[1,2],[3,4]]", "int32 [2,0,2]", "int32 [0,0,1]", "int32 4"), NO_ATTRS,
            TEXTS("float32 [[0.5,1],[3.5,5]]", "int32 [0,2]"));
}

TEST(what_lies_outside_a_shape_is_refused) {
  assert_op_fails(OP_SparseDenseCwiseMul,
                  TEXTS("int64 [[0,0]]", "float32 [2]", "int64 [1,2]", "float32 [[1,2],[3,4]]"),
                  NO_ATTRS, "cannot be broadcast");
  assert_op_fails(OP_SparseAdd,
                  TEXTS("int64 [[0,0],[0,2],[2,1]]", "float32 [-1,-2,4]", "int64 [3,3]",
                        "int64 [[0,2],[1,0]]", "float32 [4,-1]", "int64 [3,4]", "float32 0"),
                  NO_ATTRS, "shapes of the operands differ");
  assert_op_fails(OP_SparseReduceSum,
                  TEXTS("int64 [[0,5]]", "float32 [1]", "int64 [1,2]", "int32 [1]"), NO_ATTRS,
                  "outside");
  assert_op_fails(OP_SparseBincount,
                  TEXTS("int64 [[-1]]", "int64 [1]", "int64 [4]", "int64 2", "float32[0] []"),
                  NO_ATTRS, "outside");
  assert_op_fails(OP_SparseSegmentSumGrad,
                  TEXTS("float32 [[1]]", "int32 [-2]", "int32 [0]", "int32 3"), NO_ATTRS,
                  "output_dim0");
  assert_op_fails(OP_UnravelIndex, TEXTS("int32 [14]", "int32 [3,4]"), NO_ATTRS, "outside");
  assert_op_fails(OP_HistogramFixedWidth, TEXTS("float32 [1]", "float32 [2,1]", "int32 2"),
                  NO_ATTRS, "value_range");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(sets_come_out_sorted),
      cmocka_unit_test(slices_are_distinct_along_any_axis),
      cmocka_unit_test(reductions_see_only_the_entries),
      cmocka_unit_test(sparse_tensors_are_compared_and_split),
      cmocka_unit_test(rows_are_filled_and_gathered),
      cmocka_unit_test(what_lies_outside_a_shape_is_refused),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
