/* The ops that shape, slice, rearrange and index arrays, on small examples. */
#include "tests/support/operands.h"

#define MATRIX "int32 [[1,2,3],[4,5,6]]"

TEST(shapes_are_read) {
  assert_op(OP_Shape, TEXTS(MATRIX), NO_ATTRS, TEXTS("int32 [2,3]"));
  assert_op(OP_ShapeN, TEXTS(MATRIX, "int32 [7]"), ATTRS(attr_type("out_type", DTYPE_INT64)),
            TEXTS("int64 [2,3]", "int64 [1]"));
  assert_op(OP_Size, TEXTS(MATRIX), NO_ATTRS, TEXTS("int32 6"));
  assert_op(OP_Rank, TEXTS(MATRIX), NO_ATTRS, TEXTS("int32 2"));
  assert_op_fails(OP_Shape, TEXTS("int32[0,5000000000] []"), NO_ATTRS, "does not fit");
}

TEST(reshape_solves_one_open_size) {
  assert_op(OP_Reshape, TEXTS(MATRIX, "int32 [3,-1]"), NO_ATTRS,
            TEXTS("int32 [[1,2],[3,4],[5,6]]"));
  assert_op(OP_Reshape, TEXTS("int32[0,6] []", "int32 [0,-1,2]"), NO_ATTRS,
            TEXTS("int32[0,3,2] []"));
  assert_op_fails(OP_Reshape, TEXTS(MATRIX, "int32 [4,-1]"), NO_ATTRS, "cannot reshape");
  assert_op_fails(OP_Reshape, TEXTS(MATRIX, "int32 [-1,-1]"), NO_ATTRS, "only one");
  assert_op(OP_ExpandDims, TEXTS("int32 [1,2]", "int32 -1"), NO_ATTRS, TEXTS("int32 [[1],[2]]"));
  assert_op(OP_Squeeze, TEXTS("int32 [[[1],[2]]]"), NO_ATTRS, TEXTS("int32 [1,2]"));
  assert_op(OP_Bitcast, TEXTS("uint16 [258]"), ATTRS(attr_type("type", DTYPE_UINT8)),
            TEXTS("uint8 [[2,1]]"));
}

TEST(broadcasts_follow_numpy) {
  assert_op(OP_BroadcastArgs, TEXTS("int32 [2,1]", "int32 [3]"), NO_ATTRS, TEXTS("int32 [2,3]"));
  assert_op(OP_BroadcastGradientArgs, TEXTS("int32 [2,1]", "int32 [3]"), NO_ATTRS,
            TEXTS("int32 [1]", "int32 [0]"));
  assert_op(OP_BroadcastTo, TEXTS("string [['a'],['b']]", "int32 [2,2]"), NO_ATTRS,
            TEXTS("string [['a','a'],['b','b']]"));
  assert_op_fails(OP_BroadcastTo, TEXTS(MATRIX, "int32 [3,3]"), NO_ATTRS, "cannot broadcast");
}

TEST(tensors_are_made_from_shapes) {
  assert_op(OP_Fill, TEXTS("int32 [2]", "string 'x'"), NO_ATTRS, TEXTS("string ['x','x']"));
  assert_op(OP_OnesLike, TEXTS("float16 [3,4]"), NO_ATTRS, TEXTS("float16 [1,1]"));
  assert_op(OP_Range, TEXTS("int32 5", "int32 0", "int32 -2"), NO_ATTRS, TEXTS("int32 [5,3,1]"));
  assert_op(OP_Range, TEXTS("float32 0", "float32 0.3", "float32 0.1"), NO_ATTRS,
            TEXTS("float32 [0,0.1,0.2]"));
  assert_op_fails(OP_Range, TEXTS("int32 0", "int32 5", "int32 0"), NO_ATTRS, "never leads");
  assert_op(OP_LinSpace, TEXTS("float32 1", "float32 2", "int32 3"), NO_ATTRS,
            TEXTS("float32 [1,1.5,2]"));
  assert_op(OP_OneHot, TEXTS("int32 [1,-1,0]", "int32 2", "int32 9", "int32 0"),
            ATTRS(attr_int("axis", 0)), TEXTS("int32 [[0,0,9],[9,0,0]]"));
}

TEST(strided_slice_is_a_python_subscript) {
  Attrs index = ATTRS(attr_int("shrink_axis_mask", 1));
  assert_op(OP_StridedSlice, TEXTS(MATRIX, "int32 [-1]", "int32 [0]", "int32 [1]"), index,
            TEXTS("int32 [4,5,6]"));
  assert_op_fails(OP_StridedSlice, TEXTS(MATRIX, "int32 [2]", "int32 [3]", "int32 [1]"), index,
                  "out of bounds");
  /* x[None, ..., ::-2] */
  assert_op(OP_StridedSlice, TEXTS(MATRIX, "int32 [0,0,0]", "int32 [0,0,0]", "int32 [1,1,-2]"),
            ATTRS(attr_int("new_axis_mask", 1), attr_int("ellipsis_mask", 2),
                  attr_int("begin_mask", 4), attr_int("end_mask", 4)),
            TEXTS("int32 [[[3,1],[6,4]]]"));
  assert_op_fails(OP_StridedSlice, TEXTS(MATRIX, "int32 [0]", "int32 [1]", "int32 [0]"), NO_ATTRS,
                  "must not be zero");
  assert_op(OP_Slice, TEXTS(MATRIX, "int32 [0,1]", "int32 [-1,1]"), NO_ATTRS,
            TEXTS("int32 [[2],[5]]"));
  assert_op_fails(OP_Slice, TEXTS(MATRIX, "int32 [0,2]", "int32 [1,2]"), NO_ATTRS, "out of bounds");
}

TEST(slices_are_written) {
  assert_op(OP_StridedSliceGrad,
            TEXTS("int32 [4]", "int32 [3]", "int32 [0]", "int32 [-2]", "int32 [7,8]"), NO_ATTRS,
            TEXTS("int32 [0,8,0,7]"));
  assert_op(OP_TensorStridedSliceUpdate,
            TEXTS(MATRIX, "int32 [0,1]", "int32 [2,3]", "int32 [1,1]", "int32 [[8],[9]]"), NO_ATTRS,
            TEXTS("int32 [[1,8,8],[4,9,9]]"));
}

TEST(tensors_are_joined_and_split) {
  assert_op(OP_Concat, TEXTS("int32 1", MATRIX, "int32[2,0] []", "int32 [[7],[8]]"), NO_ATTRS,
            TEXTS("int32 [[1,2,3,7],[4,5,6,8]]"));
  assert_op_fails(OP_ConcatV2, TEXTS(MATRIX, "int32 [[7]]", "int32 0"), NO_ATTRS,
                  "differs on axis");
  assert_op(OP_ConcatOffset, TEXTS("int32 1", "int32 [2,3]", "int32 [2,4]"), NO_ATTRS,
            TEXTS("int32 [0,0]", "int32 [0,3]"));
  assert_op(OP_Pack, TEXTS("int32 [1,2]", "int32 [3,4]"), ATTRS(attr_int("axis", -1)),
            TEXTS("int32 [[1,3],[2,4]]"));
  assert_op(OP_Unpack, TEXTS(MATRIX), ATTRS(attr_int("num", 3), attr_int("axis", 1)),
            TEXTS("int32 [1,4]", "int32 [2,5]", "int32 [3,6]"));
  Attrs two = ATTRS(attr_int("num_split", 2));
  assert_op(OP_SplitV, TEXTS(MATRIX, "int32 [-1,1]", "int32 1"), two,
            TEXTS("int32 [[1,2],[4,5]]", "int32 [[3],[6]]"));
  assert_op_fails(OP_Split, TEXTS("int32 1", MATRIX), two, "evenly");
}

TEST(padding_is_constant_or_mirrored) {
  assert_op(OP_PadV2, TEXTS("int32 [[1],[2]]", "int32 [[0,1],[1,0]]", "int32 9"), NO_ATTRS,
            TEXTS("int32 [[9,1],[9,2],[9,9]]"));
  Attrs reflect = ATTRS(attr_string("mode", "REFLECT"));
  assert_op(OP_MirrorPad, TEXTS(MATRIX, "int32 [[1,0],[2,1]]"), reflect,
            TEXTS("int32 [[6,5,4,5,6,5],[3,2,1,2,3,2],[6,5,4,5,6,5]]"));
  assert_op_fails(OP_MirrorPad, TEXTS(MATRIX, "int32 [[2,0],[0,0]]"), reflect, "can mirror");
  assert_op(OP_MirrorPadGrad, TEXTS("int32 [1,2,3,4,5]", "int32 [[2,1]]"),
            ATTRS(attr_string("mode", "SYMMETRIC")), TEXTS("int32 [5,10]"));
}

TEST(elements_are_rearranged) {
  assert_op(OP_Tile, TEXTS("int32 [[1],[2]]", "int32 [2,2]"), NO_ATTRS,
            TEXTS("int32 [[1,1],[2,2],[1,1],[2,2]]"));
  assert_op(OP_Reverse, TEXTS(MATRIX, "bool [0,1]"), NO_ATTRS, TEXTS("int32 [[3,2,1],[6,5,4]]"));
  assert_op(OP_ReverseSequence, TEXTS(MATRIX, "int64 [2,0]"), ATTRS(attr_int("seq_dim", 1)),
            TEXTS("int32 [[2,1,3],[4,5,6]]"));
  assert_op(OP_Roll, TEXTS(MATRIX, "int32 [-4,1]", "int32 [1,0]"), NO_ATTRS,
            TEXTS("int32 [[5,6,4],[2,3,1]]"));
  assert_op(OP_InvertPermutation, TEXTS("int32 [2,0,1]"), NO_ATTRS, TEXTS("int32 [1,2,0]"));
  assert_op_fails(OP_InvertPermutation, TEXTS("int32 [1,1]"), NO_ATTRS, "twice");
  assert_op_fails(OP_Transpose, TEXTS(MATRIX, "int32 [0,0]"), NO_ATTRS, "twice");
}

TEST(blocks_move_between_axes) {
  assert_op(OP_SpaceToBatchND, TEXTS(MATRIX, "int32 [2]", "int32 [[1,0]]"), NO_ATTRS,
            TEXTS("int32 [[0,2],[0,5],[1,3],[4,6]]"));
  assert_op(OP_BatchToSpaceND,
            TEXTS("int32 [[0,2],[0,5],[1,3],[4,6]]", "int32 [2]", "int32 [[1,0]]"), NO_ATTRS,
            TEXTS(MATRIX));
  assert_op(OP_SpaceToDepth, TEXTS("int32[1,2,4,1] [1,2,3,4,5,6,7,8]"),
            ATTRS(attr_int("block_size", 2)), TEXTS("int32[1,1,2,4] [1,2,5,6,3,4,7,8]"));
  assert_op(OP_DepthToSpace, TEXTS("int32[1,4,1,2] [1,2,3,4,5,6,7,8]"),
            ATTRS(attr_int("block_size", 2), attr_string("data_format", "NCHW")),
            TEXTS("int32[1,1,2,4] [1,3,2,4,5,7,6,8]"));
}

TEST(diagonals_are_read_and_written) {
  assert_op(OP_Diag, TEXTS("int32 [1,2]"), NO_ATTRS, TEXTS("int32 [[1,0],[0,2]]"));
  assert_op(OP_DiagPart, TEXTS("int32 [[1,2],[3,4]]"), NO_ATTRS, TEXTS("int32 [1,4]"));
  assert_op(OP_MatrixDiagPartV3, TEXTS(MATRIX, "int32 [-1,2]", "int32 0"), NO_ATTRS,
            TEXTS("int32 [[0,3],[2,6],[1,5],[4,0]]"));
  assert_op(OP_MatrixDiagV2, TEXTS("int32 [1,2]", "int32 1", "int32 -1", "int32 -1", "int32 9"),
            NO_ATTRS, TEXTS("int32 [[9,1,9],[9,9,2],[9,9,9]]"));
  assert_op(OP_MatrixSetDiag, TEXTS(MATRIX, "int32 [8,9]"), NO_ATTRS,
            TEXTS("int32 [[8,2,3],[4,9,6]]"));
  assert_op(OP_MatrixBandPart, TEXTS(MATRIX, "int64 0", "int64 1"), NO_ATTRS,
            TEXTS("int32 [[1,2,0],[0,5,6]]"));
}

TEST(gathers_check_their_indices) {
  assert_op(OP_GatherV2, TEXTS(MATRIX, "int32 [2,0]", "int32 1"), NO_ATTRS,
            TEXTS("int32 [[3,1],[6,4]]"));
  assert_op(OP_GatherV2, TEXTS(MATRIX, "int32 [2,0]", "int32 1"), ATTRS(attr_int("batch_dims", 1)),
            TEXTS("int32 [3,4]"));
  assert_op(
      OP_GatherV2,
      TEXTS("int32 [[[1,2,3],[4,5,6]],[[7,8,9],[10,11,12]]]", "int64 [[2,0],[1,1]]", "int32 2"),
      ATTRS(attr_int("batch_dims", 1)), TEXTS("int32 [[[3,1],[6,4]],[[8,8],[11,11]]]"));
  assert_op_fails(OP_Gather, TEXTS(MATRIX, "int32 [2]"), NO_ATTRS, "is not in [0, 2)");
  assert_op(OP_GatherNd, TEXTS(MATRIX, "int32 [[1,2],[0,5]]"),
            ATTRS(attr_string("bad_indices_policy", "IGNORE")), TEXTS("int32 [6,0]"));
  assert_op_fails(OP_GatherNd, TEXTS(MATRIX, "int32 [[0,-1]]"), NO_ATTRS, "is not in [0, 3)");
}

TEST(batched_gathers_match_the_definition) {
  Dice dice = {4};
  for (int trial = 0; trial < 60; trial++) {
    int64_t outer = 1 + dice_below(&dice, trial % 2 ? 1 : 30);
    int64_t picks = 1 + dice_below(&dice, 40);
    int64_t inner = 1 + dice_below(&dice, 3);
    int64_t batch = 1 + dice_below(&dice, trial % 2 ? 300 : 9);
    Tensor *inputs[] = {random_whole_numbers(&dice, DTYPE_FLOAT32, &SHAPE(batch, outer, 5, inner)),
                        random_whole_numbers(&dice, DTYPE_INT32, &SHAPE(batch, picks)),
                        random_whole_numbers(&dice, DTYPE_INT32, &(Shape){0})};
    tensor_set_integer(inputs[2], 0, 2);
    for (int64_t i = 0; i < inputs[1]->count; i++) {
      tensor_set_integer(inputs[1], i, dice_below(&dice, 5));
    }
    Tensor *picked = run_op(OP_GatherV2, inputs, 3, ATTRS(attr_int("batch_dims", 1)));
    for (int64_t i = 0; i < picked->count; i++) {
      int64_t table = i / inner / picks;
      int64_t row = tensor_get_integer(inputs[1], table / outer * picks + i / inner % picks);
      assert_true(tensor_get_real(picked, i) ==
                  tensor_get_real(inputs[0], (table * 5 + row) * inner + i % inner));
    }
    tensor_release(picked);
    for (int i = 0; i < COUNT_OF(inputs); i++) {
      tensor_release(inputs[i]);
    }
  }
}

TEST(scatters_apply_updates_in_order) {
  assert_op(OP_ScatterNd, TEXTS("int32 [[1],[1]]", "int8 [3,4]", "int32 [3]"), NO_ATTRS,
            TEXTS("int8 [0,7,0]"));
  assert_op(OP_TensorScatterUpdate, TEXTS(MATRIX, "int32 [[0,1],[0,1]]", "int32 [8,9]"), NO_ATTRS,
            TEXTS("int32 [[1,9,3],[4,5,6]]"));
  assert_op(OP_TensorScatterMin, TEXTS(MATRIX, "int32 [[1]]", "int32 [[9,0,9]]"), NO_ATTRS,
            TEXTS("int32 [[1,2,3],[4,0,6]]"));
  assert_op_fails(OP_TensorScatterAdd, TEXTS(MATRIX, "int32 [[1]]", "int32 [[9]]"), NO_ATTRS,
                  "need updates of shape [1,3]");
  assert_op(OP_InplaceAdd, TEXTS("int32 [1,2]", "int32 [-1]", "int32 [5]"), NO_ATTRS,
            TEXTS("int32 [1,7]"));
  assert_op(OP_DynamicPartition, TEXTS("int32 [5,6,7]", "int32 [1,0,1]"),
            ATTRS(attr_int("num_partitions", 2)), TEXTS("int32 [6]", "int32 [5,7]"));
  assert_op(OP_DynamicStitch, TEXTS("int32 [0,3]", "int32 0", "int32 [5,6]", "int32 7"), NO_ATTRS,
            TEXTS("int32 [7,0,0,6]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(shapes_are_read),
      cmocka_unit_test(reshape_solves_one_open_size),
      cmocka_unit_test(broadcasts_follow_numpy),
      cmocka_unit_test(tensors_are_made_from_shapes),
      cmocka_unit_test(strided_slice_is_a_python_subscript),
      cmocka_unit_test(slices_are_written),
      cmocka_unit_test(tensors_are_joined_and_split),
      cmocka_unit_test(padding_is_constant_or_mirrored),
      cmocka_unit_test(elements_are_rearranged),
      cmocka_unit_test(blocks_move_between_axes),
      cmocka_unit_test(diagonals_are_read_and_written),
      cmocka_unit_test(gathers_check_their_indices),
      cmocka_unit_test(batched_gathers_match_the_definition),
      cmocka_unit_test(scatters_apply_updates_in_order),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
