/* Samplers give the same numbers as TensorFlow for the same seeds. The expected values are
 * TensorFlow's. */
#include "tests/support/testing.h"

TEST(gamma_has_three_methods) {
  assert_op(OP_StatelessRandomGammaV2, TEXTS("int32 [2,3]", "int32 [1,2]", "float64 [0.3,1,7]"),
            NO_ATTRS,
            TEXTS("float64 [[0.005774908,2.248735,7.796814],[0.3124972,1.893509,6.317259]]"));
  assert_op(OP_StatelessRandomGammaV3,
            TEXTS("int32 [3]", "uint64 [7]", "uint64 [0,9]", "int32 1", "float32 2.5"), NO_ATTRS,
            TEXTS("float32 [1.653768,4.817519,2.224382]"));
  assert_op(OP_RandomGamma, TEXTS("int32 [2]", "float32 [0.5,4]"),
            ATTRS(attr_int("seed", 1), attr_int("seed2", 2)),
            TEXTS("float32 [[0.01443956,3.869309],[0.1910653,3.107713]]"));
  assert_op_fails(OP_StatelessRandomGammaV2, TEXTS("int32 [2]", "int32 [1,2]", "float64 [1,2,3]"),
                  NO_ATTRS, "must end with");
}

TEST(a_gamma_sample_moves_with_its_shape) {
  assert_op(OP_RandomGammaGrad, TEXTS("float64 [0.3,0.3,2,2,50,50]", "float64 [0.01,4,0,9,45,60]"),
            NO_ATTRS, TEXTS("float64 [0.149207,4.424344,0,2.093918,0.9514102,1.09758]"));
  assert_op(OP_IgammaGradA, TEXTS("float64 [0.5,3]", "float64 [1,7]"), NO_ATTRS,
            TEXTS("float64 [-0.3898373,-0.03499642]"));
}

TEST(poisson_counts_small_and_large_rates) {
  assert_op(OP_StatelessRandomPoisson,
            TEXTS("int32 [3,4]", "int32 [1,2]", "float32 [0,2.5,10,900]"),
            ATTRS(attr_type("dtype", DTYPE_INT32)),
            TEXTS("int32 [[0,5,10,914],[0,1,10,896],[0,6,6,886]]"));
  assert_op(OP_RandomPoissonV2, TEXTS("int32 [3]", "float64 [4,40]"),
            ATTRS(attr_int("seed", 1), attr_int("seed2", 2)),
            TEXTS("int64 [[3,36],[3,35],[7,42]]"));
}

TEST(binomial_counts_few_and_many_successes) {
  assert_op(OP_StatelessRandomBinomial,
            TEXTS("int32 [2,2,4]", "int32 [1,2]", "float64 [[8],[500]]", "float64 [0,0.2,0.9,1]"),
            NO_ATTRS, TEXTS("int64 [[[0,3,5,8],[0,100,462,500]],[[0,2,8,8],[0,96,443,500]]]"));
}

TEST(a_key_shuffles_rows) {
  assert_op(OP_StatelessShuffle,
            TEXTS("int32 [0,1,2,3,4,5]", "uint64 [7]", "uint64 [0,9]", "int32 1"), NO_ATTRS,
            TEXTS("int32 [1,0,4,2,5,3]"));
}

TEST(candidates_come_with_their_expected_counts) {
  assert_op(OP_UniformCandidateSampler, TEXTS("int64 [[0,5]]"),
            ATTRS(attr_int("num_true", 2), attr_int("num_sampled", 4), attr_bool("unique", true),
                  attr_int("range_max", 6), attr_int("seed", 1), attr_int("seed2", 2)),
            TEXTS("int64 [1,2,3,5]", "float32 [[0.6666667,0.6666667]]",
                  "float32 [0.6666667,0.6666667,0.6666667,0.6666667]"));
  assert_op(OP_LogUniformCandidateSampler, TEXTS("int64 [[0,5]]"),
            ATTRS(attr_int("num_true", 2), attr_int("num_sampled", 4), attr_bool("unique", true),
                  attr_int("range_max", 6), attr_int("seed", 1), attr_int("seed2", 2)),
            TEXTS("int64 [0,1,5,4]", "float32 [[0.9288005,0.3905451]]",
                  "float32 [0.9288005,0.7538836,0.3905451,0.4458249]"));
  assert_op(OP_LearnedUnigramCandidateSampler, TEXTS("int64 [[0,5]]"),
            ATTRS(attr_int("num_true", 2), attr_int("num_sampled", 4), attr_bool("unique", true),
                  attr_int("range_max", 6), attr_int("seed", 1), attr_int("seed2", 2)),
            TEXTS("int64 [5,0,4,1]", "float32 [[0.7209184,0.7209184]]",
                  "float32 [0.7209184,0.7209184,0.7209184,0.7209184]"));
  assert_op(OP_FixedUnigramCandidateSampler, TEXTS("int64 [[0,2]]"),
            ATTRS(attr_int("num_true", 2), attr_int("num_sampled", 2), attr_bool("unique", false),
                  attr_int("range_max", 3), attr_int("num_reserved_ids", 1),
                  (Attr){"unigrams", ATTR_FLOAT, true, 2, .reals = (float[]){0.0, 5.0}}),
            TEXTS("int64 [2,2]", "float32 [[0,2]]", "float32 [2,2]"));
  assert_op(OP_AllCandidateSampler, TEXTS("int64 [[1]]"),
            ATTRS(attr_int("num_true", 1), attr_int("num_sampled", 2), attr_bool("unique", true)),
            TEXTS("int64 [0,1]", "float32 [[1]]", "float32 [1,1]"));
  assert_op_fails(OP_UniformCandidateSampler, TEXTS("int64 [[0]]"),
                  ATTRS(attr_int("num_true", 1), attr_int("num_sampled", 4),
                        attr_bool("unique", true), attr_int("range_max", 3)),
                  "too few");
  assert_op_fails(OP_UniformCandidateSampler, TEXTS("int64 [[3]]"),
                  ATTRS(attr_int("num_true", 1), attr_int("num_sampled", 1),
                        attr_bool("unique", true), attr_int("range_max", 3)),
                  "true_classes");
  assert_op(OP_ComputeAccidentalHits, TEXTS("int64 [[4,1],[9,7]]", "int64 [9,1,4,9]"),
            ATTRS(attr_int("num_true", 2)),
            TEXTS("int32 [0,0,1]", "int64 [2,1,3]",
                  "float32 [-3.402823e+38,-3.402823e+38,-3.402823e+38]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gamma_has_three_methods),
      cmocka_unit_test(a_gamma_sample_moves_with_its_shape),
      cmocka_unit_test(poisson_counts_small_and_large_rates),
      cmocka_unit_test(binomial_counts_few_and_many_successes),
      cmocka_unit_test(a_key_shuffles_rows),
      cmocka_unit_test(candidates_come_with_their_expected_counts),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
