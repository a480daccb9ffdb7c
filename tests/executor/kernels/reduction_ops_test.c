/* Reductions, segments, searches and sparse tensors, on small examples. */
#include "tests/support/testing.h"

#define MATRIX "int32 [[1,2,3],[4,5,6]]"

TEST(reductions_of_nothing_give_the_identity) {
  assert_op(OP_Max, TEXTS("float32[0] []", "int32 0"), NO_ATTRS, TEXTS("float32 -inf"));
  assert_op(OP_Min, TEXTS("int8[0] []", "int32 0"), NO_ATTRS, TEXTS("int8 127"));
  assert_op(OP_Prod, TEXTS("int32[2,0] []", "int32 1"), NO_ATTRS, TEXTS("int32 [1,1]"));
  assert_op(OP_All, TEXTS("bool[0] []", "int32 0"), NO_ATTRS, TEXTS("bool 1"));
  assert_op(OP_Mean, TEXTS("float32[0] []", "int32 0"), NO_ATTRS, TEXTS("float32 nan"));
  assert_op(OP_Mean, TEXTS("int32[0] []", "int32 0"), NO_ATTRS, TEXTS("int32 0"));
  assert_op_fails(OP_Sum, TEXTS(MATRIX, "int32 2"), NO_ATTRS, "axis");
}

TEST(integer_means_truncate_and_do_not_wrap) {
  assert_op(OP_Mean, TEXTS("int32 [-1,-2]", "int32 0"), NO_ATTRS, TEXTS("int32 -1"));
  assert_op(OP_Mean, TEXTS("uint8 [200,250]", "int32 0"), NO_ATTRS, TEXTS("uint8 225"));
}

TEST(extremes_keep_nan_but_their_places_skip_it) {
  const char *row = "float32 [1,7,3,nan,7,2,0,0,5]";
  assert_op(OP_Max, TEXTS(row, "int32 0"), NO_ATTRS, TEXTS("float32 nan"));
  assert_op(OP_ArgMax, TEXTS(row, "int32 0"), NO_ATTRS, TEXTS("int64 1"));
  assert_op(OP_ArgMin, TEXTS(row, "int32 0"), NO_ATTRS, TEXTS("int64 6"));
  assert_op(OP_ArgMax, TEXTS(MATRIX, "int32 0"), NO_ATTRS, TEXTS("int64 [1,1,1]"));
  assert_op_fails(OP_ArgMax, TEXTS("float32[0] []", "int32 0"), NO_ATTRS, "empty");
}

TEST(scans_run_either_way) {
  Attrs backward = ATTRS(attr_bool("exclusive", true), attr_bool("reverse", true));
  assert_op(OP_Cumsum, TEXTS("float32 [1,2,3]", "int32 0"), backward, TEXTS("float32 [5,3,0]"));
  assert_op(OP_Cumsum, TEXTS("float64 [1,2,3]", "int32 0"), backward, TEXTS("float64 [5,3,0]"));
  assert_op(OP_Cumprod, TEXTS("int64 [-1,2,3]", "int32 0"), backward, TEXTS("int64 [6,3,1]"));
  assert_op(OP_Cumsum, TEXTS(MATRIX, "int32 1"), NO_ATTRS, TEXTS("int32 [[1,3,6],[4,9,15]]"));
  assert_op(OP_Cumprod, TEXTS(MATRIX, "int32 0"), NO_ATTRS, TEXTS("int32 [[1,2,3],[4,10,18]]"));
}

TEST(some_reductions_are_sums) {
  assert_op(OP_L2Loss, TEXTS("float32 [[3],[4]]"), NO_ATTRS, TEXTS("float32 12.5"));
  assert_op(OP_EuclideanNorm, TEXTS("int32 [3,4]", "int32 0"), NO_ATTRS, TEXTS("int32 5"));
  assert_op(OP_BiasAddGrad, TEXTS(MATRIX), NO_ATTRS, TEXTS("int32 [5,7,9]"));
  assert_op(OP_BiasAddGrad, TEXTS("int32 [[[1,2,3],[4,5,6]]]"),
            ATTRS(attr_string("data_format", "NCHW")), TEXTS("int32 [6,15]"));
}

TEST(segments_may_be_empty) {
  assert_op(OP_SegmentMax, TEXTS("int32 [-3,-2,-1]", "int32 [0,0,2]"), NO_ATTRS,
            TEXTS("int32 [-2,0,-1]"));
  assert_op(OP_SegmentMean, TEXTS("float32 [[1],[2]]", "int32 [1,1]"), NO_ATTRS,
            TEXTS("float32 [[0],[1.5]]"));
  assert_op_fails(OP_SegmentSum, TEXTS("int32 [1,2]", "int32 [1,0]"), NO_ATTRS, "sorted");
  assert_op(OP_UnsortedSegmentMin, TEXTS("int16 [4,5,6]", "int32 [1,-1,1]", "int32 2"), NO_ATTRS,
            TEXTS("int16 [32767,4]"));
  assert_op_fails(OP_UnsortedSegmentSum, TEXTS("int32 [4]", "int32 [2]", "int32 2"), NO_ATTRS,
                  "out of range");
  assert_op(OP_SparseSegmentSqrtNWithNumSegments,
            TEXTS("float32 [1,2]", "int32 [0,1,1,1]", "int32 [0,0,0,0]", "int32 2"), NO_ATTRS,
            TEXTS("float32 [3.5,0]"));
  assert_op(OP_SparseSegmentMeanGrad, TEXTS("float32 [6]", "int32 [2,0]", "int32 [0,0]", "int32 3"),
            NO_ATTRS, TEXTS("float32 [3,0,3]"));
  assert_op(OP_DenseBincount, TEXTS("int32 [[0,0],[1,5]]", "int32 2", "float32[0] []"), NO_ATTRS,
            TEXTS("float32 [[2,0],[0,1]]"));
}

TEST(top_k_prefers_the_first_of_equals) {
  assert_op(OP_TopK, TEXTS("float32 [1,-0,5,0,5,-3]"), ATTRS(attr_int("k", 4)),
            TEXTS("float32 [5,5,1,0]", "int32 [2,4,0,1]"));
  assert_op_fails(OP_TopKV2, TEXTS(MATRIX, "int32 4"), NO_ATTRS, "fewer elements");
  assert_op(OP_InTopK, TEXTS("float32 [[1,2],[2,2],[1,2]]", "int32 [0,0,7]"),
            ATTRS(attr_int("k", 1)), TEXTS("bool [0,1,0]"));
}

TEST(sorted_rows_are_searched) {
  assert_op(OP_LowerBound, TEXTS("int32 [[1,3,3]]", "int32 [[3,9]]"), NO_ATTRS,
            TEXTS("int32 [[1,3]]"));
  assert_op(OP_UpperBound, TEXTS("int32 [[1,3,3]]", "int32 [[3,-9]]"), NO_ATTRS,
            TEXTS("int32 [[3,0]]"));
  Attr boundaries = {"boundaries", ATTR_FLOAT, true, 2, .reals = (const float[]){0, 10}};
  assert_op(OP_Bucketize, TEXTS("int32 [-1,0,10]"), ATTRS(boundaries), TEXTS("int32 [0,1,2]"));
}

TEST(sets_keep_the_order_of_appearance) {
  assert_op(OP_Where, TEXTS("float32 [[0,2],[3,0]]"), NO_ATTRS, TEXTS("int64 [[0,1],[1,0]]"));
  assert_op(OP_Where, TEXTS("int32 [[[0,0],[1,1]],[[0,1],[0,0]]]"), NO_ATTRS,
            TEXTS("int64 [[0,1,0],[0,1,1],[1,0,1]]"));
  assert_op(OP_Where, TEXTS("bool true"), NO_ATTRS, TEXTS("int64[1,0] []"));
  assert_op(OP_UniqueWithCounts, TEXTS("string ['b','a','b','']"), NO_ATTRS,
            TEXTS("string ['b','a','']", "int32 [0,1,0,2]", "int32 [2,1,1]"));
  assert_op(OP_Unique, TEXTS("float32 [0,nan,-0,nan]"), NO_ATTRS,
            TEXTS("float32 [0,nan,nan]", "int32 [0,1,0,2]"));
  assert_op(OP_ListDiff, TEXTS("int32 [4,1,4,2]", "int32 [1]"), NO_ATTRS,
            TEXTS("int32 [4,4,2]", "int32 [0,2,3]"));
}

TEST(sparse_tensors_are_checked) {
  assert_op(OP_SparseToDense, TEXTS("int32 [0,2]", "int32 [3]", "int32 7", "int32 -1"), NO_ATTRS,
            TEXTS("int32 [7,-1,7]"));
  assert_op_fails(OP_SparseToDense, TEXTS("int32 [2,2]", "int32 [3]", "int32 7", "int32 0"),
                  NO_ATTRS, "repeated");
  assert_op(OP_SparseReshape, TEXTS("int64 [[1,0]]", "int64 [2,3]", "int64 [-1,2]"), NO_ATTRS,
            TEXTS("int64 [[1,1]]", "int64 [3,2]"));
  assert_op(OP_SparseFillEmptyRows,
            TEXTS("int64 [[2,1],[0,1]]", "int32 [5,6]", "int64 [3,2]", "int32 9"), NO_ATTRS,
            TEXTS("int64 [[0,1],[1,0],[2,1]]", "int32 [6,9,5]", "bool [0,1,0]", "int64 [2,0]"));
  assert_op(OP_SparseTensorDenseMatMul, TEXTS("int64 [[0,1]]", "int32 [2]", "int64 [2,2]", MATRIX),
            NO_ATTRS, TEXTS("int32 [[8,10,12],[0,0,0]]"));
}

TEST(ragged_rows_are_padded_and_cut) {
  Bytes kinds[] = {bytes_of_string("FIRST_DIM_SIZE"), bytes_of_string("VALUE_ROWIDS")};
  Attr partitions = {"row_partition_types", ATTR_STRING, true, 2, .strings = kinds};
  assert_op(OP_RaggedTensorToTensor,
            TEXTS("int64 [-1,2]", "int32 [1,2,3,4]", "int32 9", "int64 3", "int64 [0,0,0,2]"),
            ATTRS(partitions), TEXTS("int32 [[1,2],[9,9],[4,9]]"));
  assert_op(OP_RaggedRange, TEXTS("int32 [0,5,2]", "int32 3", "int32 1"), NO_ATTRS,
            TEXTS("int64 [0,3,3,4]", "int32 [0,1,2,2]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(reductions_of_nothing_give_the_identity),
      cmocka_unit_test(integer_means_truncate_and_do_not_wrap),
      cmocka_unit_test(extremes_keep_nan_but_their_places_skip_it),
      cmocka_unit_test(scans_run_either_way),
      cmocka_unit_test(some_reductions_are_sums),
      cmocka_unit_test(segments_may_be_empty),
      cmocka_unit_test(top_k_prefers_the_first_of_equals),
      cmocka_unit_test(sorted_rows_are_searched),
      cmocka_unit_test(sets_keep_the_order_of_appearance),
      cmocka_unit_test(sparse_tensors_are_checked),
      cmocka_unit_test(ragged_rows_are_padded_and_cut),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
