/* Resizing, cropping and the suppression of boxes. */
#include "tests/support/operands.h"

#define ROW "float32 [[[[0],[4]]]]"
#define BOXES "float32 [[0,0,1,1],[1,1,0,0.1],[0,2,1,3]]"

TEST(resizing_places_pixels_in_three_ways) {
  const char *const *inputs = TEXTS(ROW, "int32 [1,4]");
  assert_op(OP_ResizeBilinear, inputs, NO_ATTRS, TEXTS("float32 [[[[0],[2],[4],[4]]]]"));
  assert_op(OP_ResizeBilinear, inputs, ATTRS(attr_bool("half_pixel_centers", true)),
            TEXTS("float32 [[[[0],[1],[3],[4]]]]"));
  assert_op(OP_ResizeBilinear, TEXTS(ROW, "int32 [1,3]"), ATTRS(attr_bool("align_corners", true)),
            TEXTS("float32 [[[[0],[2],[4]]]]"));
}

/* Doubling puts an old pixel, or the mean of two, in every other row. */
TEST(any_number_of_channels_is_resized) {
  Dice dice = {1};
  for (int channels = 1; channels < 40; channels += 3) {
    Tensor *inputs[] = {random_whole_numbers(&dice, DTYPE_FLOAT32, &SHAPE(1, 2, 2, channels)),
                        NULL};
    assert_ok(tensor_create(DTYPE_INT32, &SHAPE(2), &inputs[1]));
    tensor_set_integer(inputs[1], 0, 4);
    tensor_set_integer(inputs[1], 1, 4);
    Tensor *resized = run_op(OP_ResizeBilinear, inputs, 2, NO_ATTRS);
    for (int channel = 0; channel < channels; channel++) {
      double left = tensor_get_real(inputs[0], 2 * channels + channel);
      double right = tensor_get_real(inputs[0], 3 * channels + channel);
      assert_true(tensor_get_real(resized, 8 * channels + channel) == left);
      assert_true(tensor_get_real(resized, 9 * channels + channel) == (left + right) / 2);
    }
    tensor_release(inputs[0]);
    tensor_release(inputs[1]);
    tensor_release(resized);
  }
}

TEST(each_method_has_its_own_taps) {
  assert_op(OP_ResizeNearestNeighbor, TEXTS("int8 [[[[1],[2]]]]", "int32 [1,3]"), NO_ATTRS,
            TEXTS("int8 [[[[1],[1],[2]]]]"));
  assert_op(OP_ResizeBicubic, TEXTS(ROW, "int32 [1,4]"), NO_ATTRS,
            TEXTS("float32 [[[[0],[2],[4],[4.375]]]]"));
  assert_op(OP_ResizeArea, TEXTS("uint8 [[[[3],[6],[9]]]]", "int32 [1,2]"), NO_ATTRS,
            TEXTS("float32 [[[[4],[8]]]]"));
  assert_op_fails(OP_ResizeArea, TEXTS(ROW, "int32 [0,2]"), NO_ATTRS, "no pixels");
}

TEST(gradients_go_back_along_the_taps) {
  assert_op(OP_ResizeBilinearGrad, TEXTS("float32 [[[[1],[2],[4],[8]]]]", ROW), NO_ATTRS,
            TEXTS("float32 [[[[2],[13]]]]"));
  assert_op(OP_ResizeNearestNeighborGrad, TEXTS("float64 [[[[1],[2],[4]]]]", "int32 [1,2]"),
            NO_ATTRS, TEXTS("float64 [[[[3],[4]]]]"));
}

TEST(a_crop_may_reach_outside_its_image) {
  assert_op(OP_CropAndResize, TEXTS(ROW, "float32 [[0,0.5,1,1.5]]", "int32 [0]", "int32 [1,3]"),
            ATTRS(attr_float("extrapolation_value", 7)), TEXTS("float32 [[[[2],[4],[7]]]]"));
  assert_op_fails(OP_CropAndResize, TEXTS(ROW, "float32 [[0,0,1,1]]", "int32 [1]", "int32 [1,1]"),
                  NO_ATTRS, "image 1");
}

TEST(overlapping_boxes_give_way_to_better_ones) {
  const char *scores = "float32 [0.8,0.9,0.1]";
  assert_op(OP_NonMaxSuppression, TEXTS(BOXES, scores, "int32 5"), NO_ATTRS, TEXTS("int32 [1,2]"));
  assert_op(OP_NonMaxSuppressionV4, TEXTS(BOXES, scores, "int32 3", "float32 0.5", "float32 0.2"),
            ATTRS(attr_bool("pad_to_max_output_size", true)), TEXTS("int32 [1,0,0]", "int32 1"));
  assert_op(OP_NonMaxSuppressionV5,
            TEXTS(BOXES, scores, "int32 3", "float32 0.5", "float32 0", "float32 0.405"), NO_ATTRS,
            TEXTS("int32 [1,0,2]", "float32 [0.9,0.29430355,0.1]", "int32 3"));
  assert_op_fails(OP_NonMaxSuppression, TEXTS(BOXES, "float32 [1]", "int32 5"), NO_ATTRS, "scores");
}

TEST(classes_are_suppressed_apart) {
  assert_op(OP_CombinedNonMaxSuppression,
            TEXTS("float32 [[[[0,0,1,1]],[[0,0,1,1.1]]]]", "float32 [[[0.9,0.2],[0.8,0.7]]]",
                  "int32 2", "int32 3", "float32 0.5", "float32 0"),
            NO_ATTRS,
            TEXTS("float32 [[[0,0,1,1],[0,0,1,1],[0,0,0,0]]]", "float32 [[0.9,0.7,0]]",
                  "float32 [[0,1,0]]", "int32 [2]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(resizing_places_pixels_in_three_ways),
      cmocka_unit_test(any_number_of_channels_is_resized),
      cmocka_unit_test(each_method_has_its_own_taps),
      cmocka_unit_test(gradients_go_back_along_the_taps),
      cmocka_unit_test(a_crop_may_reach_outside_its_image),
      cmocka_unit_test(overlapping_boxes_give_way_to_better_ones),
      cmocka_unit_test(classes_are_suppressed_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
