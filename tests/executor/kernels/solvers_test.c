/* Solvers, complex factorisations and scans. The expected values are TensorFlow's. */
#include <math.h>

#include "executor/kernels/math/elementwise.h"
#include "tests/support/operands.h"

TEST(lu_gives_the_order_of_the_rows) {
  assert_op(OP_Lu, TEXTS("float32 [[1,2,0],[3,4,1],[5,1,1]]"), NO_ATTRS,
            TEXTS("float32 [[5,1,1],[0.6,3.4,0.4],[0.2,0.5294117,-0.4117647]]", "int32 [2,1,0]"));
  assert_op(OP_Lu, TEXTS("complex128 [[0+1j,2+0j],[3+0j,4+0j]]"),
            ATTRS(attr_type("output_idx_type", DTYPE_INT64)),
            TEXTS("complex128 [[3+0j,4+0j],[0+0.333333j,2-1.33333j]]", "int64 [1,0]"));
  assert_op_fails(OP_Lu, TEXTS("float32 [[1,2],[2,4]]"), NO_ATTRS, "singular");
}

TEST(tridiagonal_systems_ignore_the_corners) {
  assert_op(OP_TridiagonalSolve,
            TEXTS("float64 [[2,1,9],[0,4,3],[9,2,1]]", "float64 [[1,0],[2,1],[3,5]]"), NO_ATTRS,
            TEXTS("float64 [[-0.4166667,-0.3333333],[0.5,0],[0.8333333,1.666667]]"));
  assert_op(OP_TridiagonalSolve,
            TEXTS("complex128 [[0+1j,0+0j],[2+0j,3+0j],[0+0j,1+0j]]", "complex128 [[1+0j],[0+2j]]"),
            NO_ATTRS, TEXTS("complex128 [[0.810811+0.135135j],[-0.27027+0.621622j]]"));
  assert_op(OP_TridiagonalSolve, TEXTS("float32 [[2,0],[1,4],[0,2]]", "float32 [[1],[1]]"),
            NO_ATTRS, TEXTS("float32 [[nan],[nan]]"));
  assert_op_fails(OP_TridiagonalSolve, TEXTS("float32 [[2,0],[1,4]]", "float32 [[1],[1]]"),
                  NO_ATTRS, "3 diagonals");
  assert_op(OP_TridiagonalMatMul,
            TEXTS("float32 [[2,1,9]]", "float32 [[0,4,3]]", "float32 [[9,2,1]]",
                  "float32 [[1,0],[2,1],[3,5]]"),
            NO_ATTRS, TEXTS("float32 [[4,2],[13,9],[11,16]]"));
}

/* Past 25 rows LAPACK divides and conquers, and refuses scratch memory that is too small for that.
 * The squares of the singular values add up to those of the elements, and eigenvalues to the trace.
 */
TEST(large_decompositions_have_room) {
  const int sizes[] = {1, 2, 30, 31, 90};
  Dice dice = {1};
  for (int round = 0; round < 200; round++) {
    bool is_svd = round % 4 > 0;
    int rows = sizes[dice_below(&dice, COUNT_OF(sizes))];
    int columns = is_svd ? sizes[dice_below(&dice, COUNT_OF(sizes))] : rows;
    Tensor *real = random_whole_numbers(&dice, DTYPE_FLOAT64, &SHAPE(rows, columns));
    Tensor *x;
    assert_ok(tensor_convert(real, dice_below(&dice, 2) ? DTYPE_FLOAT64 : DTYPE_COMPLEX128, &x));
    bool has_vectors = dice_below(&dice, 4) > 0;
    Tensor *values =
        is_svd ? run_op(OP_Svd, &x, 1,
                        ATTRS(attr_bool("compute_uv", has_vectors),
                              attr_bool("full_matrices", round % 2)))
               : run_op(OP_SelfAdjointEigV2, &x, 1, ATTRS(attr_bool("compute_v", has_vectors)));
    double excess = 0;
    for (int64_t i = 0; i < values->count; i++) {
      excess += pow(tensor_get_real(values, i), 1 + is_svd);
    }
    for (int64_t i = 0; i < real->count; i += is_svd ? 1 : rows + 1) {
      excess -= pow(tensor_get_real(real, i), 1 + is_svd);
    }
    assert_true(fabs(excess) < 1e-8);
    tensor_release(values);
    tensor_release(x);
    tensor_release(real);
  }
}

TEST(least_squares_have_least_norm) {
  assert_op(OP_MatrixSolveLs,
            TEXTS("float32 [[1,2],[2,4],[3,6]]", "float32 [[1],[1],[1]]", "float64 5"),
            ATTRS(attr_bool("fast", false)), TEXTS("float32 [[0.08571428],[0.1714286]]"));
  assert_op(OP_MatrixSolveLs, TEXTS("float64 [[1,2,3]]", "float64 [[1,2]]", "float64 0.5"),
            NO_ATTRS,
            TEXTS("float64 [[0.06896552,0.137931],[0.137931,0.2758621],[0.2068966,0.4137931]]"));
  assert_op(OP_MatrixSolveLs,
            TEXTS("complex128 [[0+1j],[2+0j]]", "complex128 [[1+0j],[1+0j]]", "float64 0"),
            NO_ATTRS, TEXTS("complex128 [[0.4-0.2j]]"));
}

TEST(complex_matrices_are_factorised) {
  assert_op(
      OP_Qr, TEXTS("complex128 [[0+1j,2+0j],[1+0j,2+1j]]"), NO_ATTRS,
      TEXTS("complex128 "
            "[[0-0.707107j,-0.588348+0.392232j],[-0.707107-1.82999e-18j,-0.392232-0.588348j]]",
            "complex128 [[-1.41421+0j,-1.41421+0.707107j],[0+0j,-2.54951+0j]]"));
  assert_op(OP_Svd, TEXTS("complex128 [[0+1j,2+0j,0+0j],[1+0j,2+1j,3+0j]]"),
            ATTRS(attr_bool("compute_uv", false)),
            TEXTS("complex128 [4.05965+0j,1.87597+0j]", "complex128[0] []", "complex128[0] []"));
  assert_op(OP_SelfAdjointEigV2, TEXTS("complex128 [[2+0j,1-1j],[1+1j,5+0j]]"),
            ATTRS(attr_bool("compute_v", false)),
            TEXTS("complex128 [1.43845+0j,5.56155+0j]", "complex128[0] []"));
}

TEST(each_matrix_is_scaled_for_its_exponential) {
  assert_op(
      OP_MatrixExponential, TEXTS("float64 [[[0,0.001],[0,0]],[[-9,7],[3,-20]]]"), NO_ATTRS,
      TEXTS(
          "float64 [[[1,0.001],[0,1]],[[0.0005732246,0.0003169759],[0.0001358468,7.511962e-05]]]"));
  assert_op(OP_MatrixExponential, TEXTS("complex128 [[0+0j,0+3j],[0+3j,0+0j]]"), NO_ATTRS,
            TEXTS("complex128 [[-0.989992+0j,-0+0.14112j],[-0+0.14112j,-0.989992+0j]]"));
}

TEST(running_log_sums_neither_overflow_nor_underflow) {
  assert_op(OP_CumulativeLogsumexp, TEXTS("float32 [-inf,-900,-901,900,2]", "int32 0"), NO_ATTRS,
            TEXTS("float32 [-inf,-900,-899.6868,900,900]"));
  assert_op(OP_CumulativeLogsumexp, TEXTS("float64 [[1,2,3],[4,5,6]]", "int32 -1"),
            ATTRS(attr_bool("exclusive", true), attr_bool("reverse", true)),
            TEXTS("float64 [[3.313262,3,-inf],[6.313262,6,-inf]]"));
}

TEST(an_infinite_pivot_has_a_sign) {
  assert_op(OP_LogMatrixDeterminant, TEXTS("float64 [[-inf,2],[0,3]]"), NO_ATTRS,
            TEXTS("float64 -1", "float64 inf"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(lu_gives_the_order_of_the_rows),
      cmocka_unit_test(tridiagonal_systems_ignore_the_corners),
      cmocka_unit_test(large_decompositions_have_room),
      cmocka_unit_test(least_squares_have_least_norm),
      cmocka_unit_test(complex_matrices_are_factorised),
      cmocka_unit_test(each_matrix_is_scaled_for_its_exponential),
      cmocka_unit_test(running_log_sums_neither_overflow_nor_underflow),
      cmocka_unit_test(an_infinite_pivot_has_a_sign),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
