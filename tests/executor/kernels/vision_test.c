/* Patches, filters, warps, colours and simulated quantisation. The expected values are
 * TensorFlow's. */
#include "tests/support/testing.h"

static const char image[] = "float32 [[[[1],[5],[2]],[[4],[3],[5]]]]";
static const char colors[] = "float32 [[[0.2,0.4,0.8],[1,0.5,0],[0.3,0.3,0.3]]]";

TEST(patches_are_padded_with_zeros) {
  assert_op(OP_ExtractImagePatches, TEXTS(image),
            ATTRS(INTS("ksizes", 1, 2, 2, 1), INTS("strides", 1, 2, 2, 1),
                  INTS("rates", 1, 1, 1, 1), attr_string("padding", "SAME")),
            TEXTS("float32 [[[[1,5,4,3],[2,0,5,0]]]]"));
  assert_op(OP_ExtractImagePatches, TEXTS(image),
            ATTRS(INTS("ksizes", 1, 1, 2, 1), INTS("strides", 1, 1, 1, 1),
                  INTS("rates", 1, 1, 2, 1), attr_string("padding", "VALID")),
            TEXTS("float32 [[[[1,2]],[[4,5]]]]"));
  assert_op_fails(OP_ExtractImagePatches, TEXTS(image),
                  ATTRS(INTS("ksizes", 1, 2), INTS("strides", 1, 1, 1, 1),
                        INTS("rates", 1, 1, 1, 1), attr_string("padding", "SAME")),
                  "ksizes");
}

TEST(a_dilation_ignores_its_padding) {
  assert_op(
      OP_Dilation2D, TEXTS(image, "float32 [[[-9],[-8]]]"),
      ATTRS(INTS("strides", 1, 1, 1, 1), INTS("rates", 1, 1, 1, 1), attr_string("padding", "SAME")),
      TEXTS("float32 [[[[-3],[-4],[-7]],[[-5],[-3],[-4]]]]"));
}

TEST(a_pool_names_the_first_of_equal_maxima) {
  assert_op(OP_MaxPoolWithArgmax, TEXTS(image),
            ATTRS(INTS("ksize", 1, 2, 2, 1), INTS("strides", 1, 1, 1, 1),
                  attr_string("padding", "VALID")),
            TEXTS("float32 [[[[5],[5]]]]", "int64 [[[[1],[1]]]]"));
  assert_op(OP_MaxPoolGradWithArgmax, TEXTS(image, "float32 [[[[1],[2]]]]", "int64 [[[[1],[1]]]]"),
            ATTRS(INTS("ksize", 1, 2, 2, 1), INTS("strides", 1, 1, 1, 1),
                  attr_string("padding", "VALID")),
            TEXTS("float32 [[[[0],[3],[0]],[[0],[0],[0]]]]"));
}

TEST(a_filter_widens_when_it_shrinks_an_image) {
  assert_op(
      OP_ScaleAndTranslate, TEXTS(image, "int32 [1,2]", "float32 [0.5,0.6]", "float32 [0,0.1]"),
      ATTRS(attr_string("kernel_type", "lanczos3")), TEXTS("float32 [[[[3.05369],[3.74682]]]]"));
  assert_op(
      OP_ScaleAndTranslate, TEXTS(image, "int32 [1,2]", "float32 [0.5,0.6]", "float32 [0,0.1]"),
      ATTRS(attr_string("kernel_type", "gaussian")), TEXTS("float32 [[[[3.09602],[3.62792]]]]"));
  assert_op(OP_ScaleAndTranslate,
            TEXTS(image, "int32 [1,2]", "float32 [0.5,0.6]", "float32 [0,0.1]"),
            ATTRS(attr_string("kernel_type", "mitchellcubic")),
            TEXTS("float32 [[[[3.07505],[3.67899]]]]"));
  assert_op(OP_ScaleAndTranslate,
            TEXTS(image, "int32 [1,2]", "float32 [0.5,0.6]", "float32 [0,0.1]"),
            ATTRS(attr_string("kernel_type", "triangle"), attr_bool("antialias", false)),
            TEXTS("float32 [[[[2.75],[3.58333]]]]"));
  assert_op_fails(OP_ScaleAndTranslate,
                  TEXTS(image, "int32 [1,2]", "float32 [0.5,0.6]", "float32 [0,0.1]"),
                  ATTRS(attr_string("kernel_type", "round")), "no kernel type");
}

TEST(a_warp_fills_what_lies_outside) {
  assert_op(OP_ImageProjectiveTransformV3,
            TEXTS(image, "float32 [[2,0,-2.25,0,1,0,0,0]]", "int32 [1,4]", "float32 9"),
            ATTRS(attr_string("interpolation", "BILINEAR"), attr_string("fill_mode", "CONSTANT")),
            TEXTS("float32 [[[[9],[3],[2.75],[9]]]]"));
  assert_op(OP_ImageProjectiveTransformV3,
            TEXTS(image, "float32 [[2,0,-2.25,0,1,0,0,0]]", "int32 [1,4]", "float32 9"),
            ATTRS(attr_string("interpolation", "BILINEAR"), attr_string("fill_mode", "REFLECT")),
            TEXTS("float32 [[[[4.25],[1],[2.75],[4.25]]]]"));
  assert_op(OP_ImageProjectiveTransformV3,
            TEXTS(image, "float32 [[2,0,-2.25,0,1,0,0,0]]", "int32 [1,4]", "float32 9"),
            ATTRS(attr_string("interpolation", "NEAREST"), attr_string("fill_mode", "WRAP")),
            TEXTS("float32 [[[[2],[2],[2],[5]]]]"));
  assert_op(OP_ImageProjectiveTransformV3,
            TEXTS(image, "float32 [[2,0,-2.25,0,1,0,0,0]]", "int32 [1,4]", "float32 9"),
            ATTRS(attr_string("interpolation", "NEAREST"), attr_string("fill_mode", "NEAREST")),
            TEXTS("float32 [[[[1],[1],[2],[2]]]]"));
}

TEST(colors_are_converted_and_adjusted) {
  assert_op(OP_RGBToHSV, TEXTS(colors), NO_ATTRS,
            TEXTS("float32 [[[0.611111,0.75,0.8],[0.0833333,1,1],[0,0,0.3]]]"));
  assert_op(OP_HSVToRGB, TEXTS(colors), NO_ATTRS,
            TEXTS("float32 [[[0.736,0.8,0.48],[0,0,0],[0.228,0.3,0.21]]]"));
  assert_op(OP_AdjustHue, TEXTS(colors, "float32 0.6"), NO_ATTRS,
            TEXTS("float32 [[[0.64,0.8,0.2],[0.1,0,1],[0.3,0.3,0.3]]]"));
  assert_op(OP_AdjustSaturation, TEXTS(colors, "float32 0.5"), NO_ATTRS,
            TEXTS("float32 [[[0.5,0.6,0.8],[1,0.75,0.5],[0.3,0.3,0.3]]]"));
  assert_op(OP_AdjustContrastv2, TEXTS(colors, "float32 2"), NO_ATTRS,
            TEXTS("float32 [[[-0.1,0.4,1.23333],[1.5,0.6,-0.366667],[0.1,0.2,0.233333]]]"));
}

TEST(quantisation_keeps_zero_exact) {
  assert_op(OP_FakeQuantWithMinMaxVars,
            TEXTS("float32 [-3,0,0.6,3]", "float32 -0.4", "float32 1.1"),
            ATTRS(attr_int("num_bits", 2)), TEXTS("float32 [-0.5,0,0.5,1]"));
  assert_op(OP_FakeQuantWithMinMaxVarsGradient,
            TEXTS("float32 [1,2,4,8]", "float32 [-3,0,0.6,3]", "float32 -0.4", "float32 1.1"),
            NO_ATTRS, TEXTS("float32 [0,2,4,0]", "float32 1", "float32 8"));
  assert_op_fails(OP_FakeQuantWithMinMaxArgs, TEXTS("float32 1"), ATTRS(attr_int("num_bits", 40)),
                  "num_bits");
}

TEST(fused_layers_come_apart) {
  assert_op(OP_FusedPadConv2D,
            TEXTS(image, "int32 [[0,0],[0,0],[1,0],[0,0]]", "float32 [[[[1]],[[10]]]]"),
            ATTRS(attr_string("mode", "REFLECT"), INTS("strides", 1, 1, 1, 1),
                  attr_string("padding", "VALID")),
            TEXTS("float32 [[[[15],[51],[25]],[[43],[34],[53]]]]"));
  const Bytes steps[] = {bytes_of_string("BiasAdd"), bytes_of_string("Relu")};
  Attr fused = {"fused_ops", ATTR_STRING, .is_list = true, .count = 2, .strings = steps};
  assert_op(OP__FusedMatMul, TEXTS("float32 [[2]]", "float32 [[3,-4]]", "float32 [1,1]"),
            ATTRS(fused), TEXTS("float32 [[7,0]]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(patches_are_padded_with_zeros),
      cmocka_unit_test(a_dilation_ignores_its_padding),
      cmocka_unit_test(a_pool_names_the_first_of_equal_maxima),
      cmocka_unit_test(a_filter_widens_when_it_shrinks_an_image),
      cmocka_unit_test(a_warp_fills_what_lies_outside),
      cmocka_unit_test(colors_are_converted_and_adjusted),
      cmocka_unit_test(quantisation_keeps_zero_exact),
      cmocka_unit_test(fused_layers_come_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
