/* Rare attributes and types of common ops, and the ops of XLA. The expected values are
 * TensorFlow's. */
#include "tests/support/testing.h"

TEST(a_cast_may_truncate) {
  assert_op(OP_Cast, TEXTS("float32 [1.0009,-1.0009,inf,nan]"),
            ATTRS(attr_type("DstT", DTYPE_FLOAT16), attr_bool("Truncate", true)),
            TEXTS("float16 [1,-1,inf,nan]"));
  assert_op(OP_Cast, TEXTS("float32 [1.0077]"),
            ATTRS(attr_type("DstT", DTYPE_BFLOAT16), attr_bool("Truncate", true)),
            TEXTS("bfloat16 [1]"));
}

TEST(a_sum_of_halves_is_rounded_once) {
  assert_op(OP_AddN, TEXTS("float16 [2048]", "float16 [1]", "float16 [1]"), NO_ATTRS,
            TEXTS("float16 [2050]"));
}

TEST(complex_numbers_are_clipped_and_compared) {
  assert_op(OP_ClipByValue,
            TEXTS("complex128 [3-0.5j,-2+4j]", "complex128 -1-1j", "complex128 1+1j"), NO_ATTRS,
            TEXTS("complex128 [1-0.5j,-1+1j]"));
  assert_op(OP_Xlogy, TEXTS("complex128 [1+2j,0+0j]", "complex128 [3-1j,0+0j]"), NO_ATTRS,
            TEXTS("complex128 [1.79479+1.98083j,0+0j]"));
  assert_op(OP_Xlog1py, TEXTS("complex128 [1+2j]", "complex128 [3-1j]"), NO_ATTRS,
            TEXTS("complex128 [1.90656+2.58823j]"));
  assert_op(OP_NextAfter, TEXTS("float32 [inf,2]", "float32 [0,2]"), NO_ATTRS,
            TEXTS("float32 [3.402823e+38,2]"));
}

TEST(formats_may_leave_out_batch_and_channels) {
  assert_op(OP_DataFormatVecPermute, TEXTS("int32 [48,64]"),
            ATTRS(attr_string("dst_format", "NCWH")), TEXTS("int32 [64,48]"));
  assert_op_fails(OP_DataFormatVecPermute, TEXTS("int32 [1,2,3,4]"),
                  ATTRS(attr_string("dst_format", "NCHH")), "each once");
  assert_op_fails(OP_DataFormatVecPermute, TEXTS("int32 [1,2,3]"), NO_ATTRS, "a row for each");
  assert_op(OP_BroadcastArgs, TEXTS("int32 [4,-1]", "int32 [2,1,1]"), NO_ATTRS,
            TEXTS("int32 [2,4,-1]"));
}

TEST(scattered_strings_are_joined) {
  assert_op(OP_ScatterNd, TEXTS("int32 [[2],[0],[2]]", "string ['to','x','day']", "int32 [3]"),
            NO_ATTRS, TEXTS("string ['x','','today']"));
}

TEST(a_dilation_passes_its_gradient_to_the_highest) {
  assert_op(
      OP_Dilation2DBackpropInput,
      TEXTS("float32 [[[[1],[5],[2]]]]", "float32 [[[0],[1]]]", "float32 [[[[1],[2],[4]]]]"),
      ATTRS(INTS("strides", 1, 1, 1, 1), INTS("rates", 1, 1, 1, 1), attr_string("padding", "SAME")),
      TEXTS("float32 [[[[0],[3],[4]]]]"));
  assert_op(
      OP_Dilation2DBackpropFilter,
      TEXTS("float32 [[[[1],[5],[2]]]]", "float32 [[[0],[1]]]", "float32 [[[[1],[2],[4]]]]"),
      ATTRS(INTS("strides", 1, 1, 1, 1), INTS("rates", 1, 1, 1, 1), attr_string("padding", "SAME")),
      TEXTS("float32 [[[6],[1]]]"));
}

TEST(a_general_convolution_has_any_batch) {
  assert_op(
      OP_Conv, TEXTS("float32 [[[[1],[4],[2]]],[[[8],[5],[7]]]]", "float32 [[[1]],[[-1]]]"),
      ATTRS(INTS("strides", 1, 1, 1), attr_string("padding", "VALID"), attr_int("batch_dims", 2)),
      TEXTS("float32 [[[[-3],[2]]],[[[3],[-2]]]]"));
}

TEST(xla_slices_stay_inside) {
  assert_op(OP_XlaDynamicSlice, TEXTS("int32 [[1,2,3],[4,5,6]]", "int32 [-1,5]", "int32 [1,2]"),
            NO_ATTRS, TEXTS("int32 [[2,3]]"));
  assert_op(OP_XlaDynamicUpdateSlice,
            TEXTS("int32 [[1,2,3],[4,5,6]]", "int32 [[8,9]]", "int32 [7,0]"), NO_ATTRS,
            TEXTS("int32 [[1,2,3],[8,9,6]]"));
  assert_op(
      OP_XlaPad,
      TEXTS("int32 [[1,2,3],[4,5,6]]", "int32 0", "int32 [1,-1]", "int32 [0,1]", "int32 [0,1]"),
      NO_ATTRS, TEXTS("int32 [[0,0,0,0,0],[0,2,0,3,0],[0,5,0,6,0]]"));
}

TEST(xla_products_pair_any_axes) {
  assert_op(OP_XlaDot,
            TEXTS("float32 [[[1,2],[3,4]],[[5,6],[7,8]]]", "float32 [[[1,0],[2,1]],[[0,3],[1,1]]]"),
            ATTRS(attr_string("dimension_numbers", "\12\1\2\22\1\1\32\1\1\42\1\2"),
                  attr_string("precision_config", "")),
            TEXTS("float32 [[[5,2],[17,6]],[[4,13],[8,29]]]"));
  assert_op(OP_XlaDot, TEXTS("float32 [[1,2]]", "float32 [[3,4]]"),
            ATTRS(attr_string("dimension_numbers", "\10\1\20\1"), /* Not packed. */
                  attr_string("precision_config", "")),
            TEXTS("float32 [[11]]"));
  assert_op(OP_XlaEinsum, TEXTS("float32 [[1,2]]", "float32 [[3,4]]"),
            ATTRS(attr_string("equation", "ab,cb->ac")), TEXTS("float32 [[11]]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_cast_may_truncate),
      cmocka_unit_test(a_sum_of_halves_is_rounded_once),
      cmocka_unit_test(complex_numbers_are_clipped_and_compared),
      cmocka_unit_test(formats_may_leave_out_batch_and_channels),
      cmocka_unit_test(scattered_strings_are_joined),
      cmocka_unit_test(a_dilation_passes_its_gradient_to_the_highest),
      cmocka_unit_test(a_general_convolution_has_any_batch),
      cmocka_unit_test(xla_slices_stay_inside),
      cmocka_unit_test(xla_products_pair_any_axes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
