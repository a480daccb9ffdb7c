/* Quantized types and their ops. The expected values are TensorFlow's. */
#include "tests/support/testing.h"

TEST(each_mode_quantizes_and_back) {
  assert_op(OP_QuantizeV2, TEXTS("float32 [-1.2,0,0.31,1,5]", "float32 -1", "float32 2.2"),
            ATTRS(attr_type("T", DTYPE_QINT8), attr_string("mode", "MIN_COMBINED")),
            TEXTS("qint8 [-128,-48,-24,31,127]", "float32 -1", "float32 2.2"));
  assert_op(OP_Dequantize, TEXTS("quint8 [0,17,255]", "float32 -0.7", "float32 1.3"),
            ATTRS(attr_string("mode", "MIN_COMBINED")), TEXTS("float32 [-0.7,-0.5666667,1.3]"));
  assert_op(OP_QuantizeV2, TEXTS("float32 [-1.2,0,0.31,1,5]", "float32 -1", "float32 2.2"),
            ATTRS(attr_type("T", DTYPE_QINT8), attr_string("mode", "MIN_FIRST")),
            TEXTS("qint8 [-128,-48,-23,32,127]", "float32 -1", "float32 2.2"));
  assert_op(OP_Dequantize, TEXTS("quint8 [0,17,255]", "float32 -0.7", "float32 1.3"),
            ATTRS(attr_string("mode", "MIN_FIRST")),
            TEXTS("float32 [-0.6980392,-0.5647059,1.301961]"));
  assert_op(OP_QuantizeV2, TEXTS("float32 [-1.2,0,0.31,1,5]", "float32 -1", "float32 2.2"),
            ATTRS(attr_type("T", DTYPE_QINT8), attr_string("mode", "SCALED")),
            TEXTS("qint8 [-69,0,18,58,127]", "float32 -2.217323", "float32 2.2"));
  assert_op(OP_Dequantize, TEXTS("quint8 [0,17,255]", "float32 -0.7", "float32 1.3"),
            ATTRS(attr_string("mode", "SCALED")), TEXTS("float32 [0,0.08666666,1.3]"));
  assert_op_fails(OP_QuantizeV2, TEXTS("float32 [-1.2,0,0.31,1,5]", "float32 2", "float32 1"),
                  ATTRS(attr_type("T", DTYPE_QUINT8)), "must not be above");
  assert_op_fails(OP_Dequantize, TEXTS("quint8 [1]", "float32 0", "float32 1"),
                  ATTRS(attr_string("mode", "LOG")), "'MIN_FIRST' or 'SCALED'");
}

TEST(each_channel_may_have_its_own_range) {
  assert_op(OP_QuantizeV2,
            TEXTS("float32 [[0,1.1],[-0.8,1.1]]", "float32 [-1,-3]", "float32 [2,4]"),
            ATTRS(attr_type("T", DTYPE_QINT8), attr_string("mode", "SCALED"), attr_int("axis", 0),
                  attr_string("round_mode", "HALF_TO_EVEN")),
            TEXTS("qint8 [[0,70],[-25,35]]", "float32 [-2.015748,-4.031496]", "float32 [2,4]"));
  assert_op(OP_Dequantize, TEXTS("quint8 [[1,200],[30,4]]", "float32 [-1,0]", "float32 [2,4]"),
            ATTRS(attr_int("axis", 1)),
            TEXTS("float32 [[-0.9882353,3.137255],[-0.6470588,0.0627451]]"));
  assert_op(OP_QuantizeAndDequantizeV2,
            TEXTS("float32 [[0.1,-1.4,1.9],[-0.4,-0.8,1.4]]", "float32 [0,0]", "float32 [0,0]"),
            ATTRS(attr_int("num_bits", 3), attr_int("axis", 0)),
            TEXTS("float32 [[0,-1.266667,1.9],[-0.4666667,-0.9333333,1.4]]"));
}

TEST(a_round_trip_keeps_few_levels) {
  assert_op(OP_QuantizeAndDequantize, TEXTS("float32 [-1.2,0,0.31,1,5]"),
            ATTRS(attr_int("num_bits", 4)), TEXTS("float32 [-1.428571,0,0,0.7142857,5]"));
  assert_op(OP_QuantizeAndDequantizeV3,
            TEXTS("float32 [-1.2,0,0.31,1,5]", "float32 -1", "float32 2", "int32 3"),
            ATTRS(attr_bool("signed_input", false)), TEXTS("float32 [0,0,0.2857143,1.142857,2]"));
  assert_op(OP_QuantizeAndDequantizeV4,
            TEXTS("float32 [-1.2,0,0.31,1,5]", "float32 -1", "float32 1"),
            ATTRS(attr_bool("range_given", true), attr_bool("narrow_range", true),
                  attr_string("round_mode", "HALF_UP")),
            TEXTS("float32 [-1,0,0.3070866,1,1]"));
  assert_op(OP_QuantizeAndDequantizeV4Grad,
            TEXTS("float32 [-1.5,0.9,-1.2,-0.4,-1.1]", "float32 [-1.2,0,0.31,1,5]", "float32 -1",
                  "float32 1"),
            NO_ATTRS, TEXTS("float32 [-0,0.9,-1.2,-0.4,-0]", "float32 0", "float32 0"));
}

TEST(wide_results_are_narrowed_again) {
  assert_op(OP_RequantizationRange,
            TEXTS("qint32 [5000000,-90000000,700000000]", "float32 -100", "float32 100"), NO_ATTRS,
            TEXTS("float32 -4.190951", "float32 32.59629"));
  assert_op(OP_Requantize,
            TEXTS("qint32 [5000000,-90000000,700000000]", "float32 -100", "float32 100",
                  "float32 -5", "float32 30"),
            ATTRS(attr_type("out_type", DTYPE_QUINT8)),
            TEXTS("quint8 [38,6,255]", "float32 -5", "float32 30"));
  assert_op(OP_QuantizeDownAndShrinkRange,
            TEXTS("qint32 [5000000,-90000000,700000000]", "float32 -100", "float32 100"),
            ATTRS(attr_type("out_type", DTYPE_QUINT8)),
            TEXTS("quint8 [31,0,255]", "float32 -4.190951", "float32 32.59629"));
  assert_op(OP_Cast, TEXTS("quint8 [3,200]"), ATTRS(attr_type("DstT", DTYPE_FLOAT32)),
            TEXTS("float32 [3,200]"));
}

TEST(products_count_levels_from_zero) {
  assert_op(OP_QuantizedMatMul,
            TEXTS("quint8 [[1,200],[30,4]]", "quint8 [[7,90]]", "float32 -1", "float32 2",
                  "float32 -0.7", "float32 1.3"),
            ATTRS(attr_bool("transpose_b", true)),
            TEXTS("qint32 [[7003],[4429]]", "float32 -198153.1", "float32 198153.1"));
  assert_op(OP_QuantizedConv2D,
            TEXTS("quint8 [[[[9],[200]],[[31],[77]]]]", "quint8 [[[[250]],[[3]]]]", "float32 -1",
                  "float32 2", "float32 -0.7", "float32 1.3"),
            ATTRS(INTS("strides", 1, 1, 1, 1), attr_string("padding", "SAME")),
            TEXTS("qint32 [[[[-22126],[18515]],[[-8006],[-1288]]]]", "float32 -198153.1",
                  "float32 198153.1"));
  assert_op(
      OP_QuantizedMul,
      TEXTS("quint8 [1,200]", "quint8 [90]", "float32 -1", "float32 2", "float32 0", "float32 1"),
      NO_ATTRS, TEXTS("qint32 [-7560,10350]", "float32 -99076.53", "float32 99076.53"));
}

TEST(layers_keep_or_widen_their_range) {
  assert_op(OP_QuantizedAdd,
            TEXTS("quint8 [0,100,255]", "quint8 [7]", "float32 0", "float32 7.96875", "float32 -8",
                  "float32 -0.03125"),
            NO_ATTRS, TEXTS("qint32 [-127488,-76288,3072]", "float32 -131072", "float32 131072"));
  assert_op(OP_QuantizedBiasAdd,
            TEXTS("quint8 [[0,100]]", "quint8 [7,9]", "float32 -3", "float32 9", "float32 0",
                  "float32 1"),
            ATTRS(attr_type("out_type", DTYPE_QINT32)),
            TEXTS("qint32 [[-5433,3148]]", "float32 -1179648", "float32 1179648"));
  assert_op(OP_QuantizedRelu, TEXTS("quint8 [0,100]", "float32 -3", "float32 9"), NO_ATTRS,
            TEXTS("quint8 [64,100]", "float32 -3", "float32 9"));
  assert_op(OP_QuantizedRelu6, TEXTS("quint8 [0,100,255]", "float32 -3", "float32 9"), NO_ATTRS,
            TEXTS("quint8 [64,100,192]", "float32 -3", "float32 9"));
  assert_op(
      OP_QuantizedMaxPool, TEXTS("quint8 [[[[9],[200]],[[31],[77]]]]", "float32 0", "float32 1"),
      ATTRS(INTS("ksize", 1, 2, 2, 1), INTS("strides", 1, 1, 1, 1), attr_string("padding", "SAME")),
      TEXTS("quint8 [[[[200],[200]],[[77],[77]]]]", "float32 0", "float32 1"));
  assert_op(
      OP_QuantizedAvgPool, TEXTS("quint8 [[[[9],[200]],[[31],[77]]]]", "float32 0", "float32 1"),
      ATTRS(INTS("ksize", 1, 2, 2, 1), INTS("strides", 1, 1, 1, 1), attr_string("padding", "SAME")),
      TEXTS("quint8 [[[[79],[138]],[[54],[77]]]]", "float32 0", "float32 1"));
  assert_op(OP_QuantizedReshape,
            TEXTS("quint8 [[[[9],[200]],[[31],[77]]]]", "int32 [4]", "float32 0", "float32 1"),
            NO_ATTRS, TEXTS("quint8 [9,200,31,77]", "float32 0", "float32 1"));
  assert_op(OP_QuantizedResizeBilinear,
            TEXTS("quint8 [[[[9],[200]],[[31],[77]]]]", "int32 [1,3]", "float32 0", "float32 1"),
            NO_ATTRS, TEXTS("quint8 [[[[9],[136],[200]]]]", "float32 0", "float32 1"));
  assert_op(OP_QuantizedConcat,
            TEXTS("int32 0", "quint8 [0,255]", "quint8 [0,255]", "float32 1", "float32 2",
                  "float32 3", "float32 8"),
            NO_ATTRS, TEXTS("quint8 [32,96,64,255]", "float32 0", "float32 8"));
  assert_op(OP_QuantizedBatchNormWithGlobalNormalization,
            TEXTS("quint8 [[[[200]]]]", "float32 0", "float32 4", "quint8 [200]", "float32 0",
                  "float32 3", "quint8 [200]", "float32 0", "float32 3", "quint8 [200]",
                  "float32 0", "float32 6", "quint8 [200]", "float32 0", "float32 7"),
            ATTRS(attr_type("out_type", DTYPE_QINT32), attr_float("variance_epsilon", 0.001),
                  attr_bool("scale_after_normalization", true)),
            TEXTS("qint32 [[[[15386]]]]", "float32 -1048576", "float32 1048576"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(each_mode_quantizes_and_back),
      cmocka_unit_test(each_channel_may_have_its_own_range),
      cmocka_unit_test(a_round_trip_keeps_few_levels),
      cmocka_unit_test(wide_results_are_narrowed_again),
      cmocka_unit_test(products_count_levels_from_zero),
      cmocka_unit_test(layers_keep_or_widen_their_range),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
