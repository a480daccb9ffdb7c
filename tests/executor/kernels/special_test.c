/* Special functions, decompositions and small formulas. The expected values are TensorFlow's. */
#include "tests/support/testing.h"

TEST(quantiles_are_exact_in_their_tails) {
  assert_op(OP_Erfinv, TEXTS("float64 [-1,-0.3,0,0.999]"), NO_ATTRS,
            TEXTS("float64 [-inf,-0.272463,0,2.32675]"));
  assert_op(OP_Ndtri, TEXTS("float64 [1e-200,0.025,0.5,0.9]"), NO_ATTRS,
            TEXTS("float64 [-30.2056,-1.95996,0,1.28155]"));
}

TEST(bessel_functions_hold_on_both_sides_of_their_change_of_method) {
  assert_op(OP_BesselI0e, TEXTS("float64 [0,-2,24,26]"), NO_ATTRS,
            TEXTS("float64 [1,0.308508,0.0818683,0.0786237]"));
  assert_op(OP_BesselI1e, TEXTS("float32 [0,-2,24,26]"), NO_ATTRS,
            TEXTS("float32 [0,-0.215269,0.0801441,0.0770965]"));
}

TEST(incomplete_integrals_broadcast) {
  assert_op(OP_Igamma, TEXTS("float64 [[0.5],[30]]", "float64 [0,1,35]"), NO_ATTRS,
            TEXTS("float64 [[0,0.842701,1],[0,1.43308e-33,0.822955]]"));
  assert_op(OP_Igammac, TEXTS("float32 2", "float32 [0.5,9]"), NO_ATTRS,
            TEXTS("float32 [0.909796,0.0012341]"));
  assert_op(OP_Betainc, TEXTS("float64 2", "float64 0.5", "float64 [0,0.3,0.95,1]"), NO_ATTRS,
            TEXTS("float64 [0,0.037841,0.67018,1]"));
}

TEST(qr_has_the_signs_of_householder_reflections) {
  assert_op(OP_Qr, TEXTS("float32 [[3,1],[4,2],[0,2]]"), NO_ATTRS,
            TEXTS("float32 [[-0.6,0.156893],[-0.8,-0.11767],[0,-0.980581]]",
                  "float32 [[-5,-2.2],[0,-2.03961]]"));
  assert_op(OP_Qr, TEXTS("float64 [[3],[4]]"), ATTRS(attr_bool("full_matrices", true)),
            TEXTS("float64 [[-0.6,-0.8],[-0.8,0.6]]", "float64 [[-5],[0]]"));
  assert_op_fails(OP_Qr, TEXTS("float32 [1,2]"), NO_ATTRS, "rank");
}

TEST(singular_values_fall_and_eigenvalues_rise) {
  assert_op(OP_Svd, TEXTS("float32 [[3,0,0],[4,5,0]]"), ATTRS(attr_bool("compute_uv", false)),
            TEXTS("float32 [6.708204,2.236068]", "float32[0] []", "float32[0] []"));
  assert_op(OP_SelfAdjointEigV2, TEXTS("float64 [[[2,9],[1,2]],[[1,0],[nan,1]]]"),
            ATTRS(attr_bool("compute_v", false)),
            TEXTS("float64 [[1,3],[nan,nan]]", "float64[0] []"));
  assert_op(OP_SelfAdjointEigV2, TEXTS("float64 [[2,nan],[1,2]]"),
            ATTRS(attr_bool("compute_v", false)), TEXTS("float64 [1,3]", "float64[0] []"));
}

TEST(indices_and_axes_are_translated) {
  assert_op(OP_UnravelIndex, TEXTS("int32 [5,23]", "int32 [2,3,4]"), NO_ATTRS,
            TEXTS("int32 [[0,1],[1,2],[1,3]]"));
  assert_op(OP_DataFormatDimMap, TEXTS("int32 [0,1,-1]"), NO_ATTRS, TEXTS("int32 [0,2,1]"));
  assert_op(OP_DataFormatVecPermute, TEXTS("int32 [5,6,7,8]"), NO_ATTRS, TEXTS("int32 [5,8,6,7]"));
  assert_op_fails(OP_DataFormatDimMap, TEXTS("int32 0"), ATTRS(attr_string("dst_format", "NCDW")),
                  "the same axes");
}

TEST(elements_are_ranked_and_counted) {
  assert_op(OP_NthElement, TEXTS("int32 [[5,1,4,2]]", "int32 1"), NO_ATTRS, TEXTS("int32 [2]"));
  assert_op(OP_NthElement, TEXTS("float32 [5,1,4,2]", "int32 0"), ATTRS(attr_bool("reverse", true)),
            TEXTS("float32 5"));
  assert_op(OP_HistogramFixedWidth, TEXTS("float32 [-9,0,1.5,2,9]", "float32 [0,4]", "int32 4"),
            NO_ATTRS, TEXTS("int32 [2,1,1,1]"));
}

TEST(vectors_are_crossed) {
  assert_op(OP_Cross, TEXTS("int32 [1,2,3]", "int32 [4,5,7]"), NO_ATTRS, TEXTS("int32 [-1,5,-3]"));
}

TEST(the_full_factors_of_an_empty_matrix_are_orthonormal) {
  Attrs full = ATTRS(attr_bool("full_matrices", true));
  assert_op(OP_Qr, TEXTS("float32[2,2,0] []"), full,
            TEXTS("float32 [[[1,0],[0,1]],[[1,0],[0,1]]]", "float32[2,2,0] []"));
  assert_op(OP_Svd, TEXTS("float32[2,0] []"), full,
            TEXTS("float32[0] []", "float32 [[1,0],[0,1]]", "float32[0,0] []"));
  assert_op(OP_Svd, TEXTS("float32[0,2] []"), full,
            TEXTS("float32[0] []", "float32[0,0] []", "float32 [[1,0],[0,1]]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(quantiles_are_exact_in_their_tails),
      cmocka_unit_test(bessel_functions_hold_on_both_sides_of_their_change_of_method),
      cmocka_unit_test(incomplete_integrals_broadcast),
      cmocka_unit_test(qr_has_the_signs_of_householder_reflections),
      cmocka_unit_test(singular_values_fall_and_eigenvalues_rise),
      cmocka_unit_test(indices_and_axes_are_translated),
      cmocka_unit_test(elements_are_ranked_and_counted),
      cmocka_unit_test(vectors_are_crossed),
      cmocka_unit_test(the_full_factors_of_an_empty_matrix_are_orthonormal),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
