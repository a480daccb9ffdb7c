/* Factorisations and solvers, on matrices small enough to work by hand. */
#include "tests/support/operands.h"

TEST(cholesky_reads_the_lower_triangle) {
  assert_op(OP_Cholesky, TEXTS("float32 [[4,99],[2,10]]"), NO_ATTRS,
            TEXTS("float32 [[2,0],[1,3]]"));
  assert_op(OP_Cholesky, TEXTS("float64 [[-1]]"), NO_ATTRS, TEXTS("float64 [[nan]]"));
  assert_op_fails(OP_Cholesky, TEXTS("float32 [[1,2]]"), NO_ATTRS, "square");
}

TEST(determinants_keep_their_sign) {
  assert_op(OP_MatrixDeterminant, TEXTS("float64 [[[0,2],[3,0]],[[1,2],[2,4]]]"), NO_ATTRS,
            TEXTS("float64 [-6,0]"));
  assert_op(OP_MatrixDeterminant, TEXTS("float32[2,0,0] []"), NO_ATTRS, TEXTS("float32 [1,1]"));
  assert_op(OP_LogMatrixDeterminant, TEXTS("float64 [[0,1e300],[1e300,0]]"), NO_ATTRS,
            TEXTS("float64 -1", "float64 1381.551056"));
}

TEST(solvers_pivot_and_refuse_singular_matrices) {
  const char *matrix = "float32 [[0,1],[2,2]]";
  assert_op(OP_MatrixInverse, TEXTS(matrix), NO_ATTRS, TEXTS("float32 [[-1,0.5],[1,0]]"));
  assert_op(OP_MatrixSolve, TEXTS(matrix, "float32 [[2],[4]]"), ATTRS(attr_bool("adjoint", true)),
            TEXTS("float32 [[2],[1]]"));
  assert_op_fails(OP_MatrixInverse, TEXTS("float32 [[1,2],[2,4]]"), NO_ATTRS, "not invertible");
  assert_op_fails(OP_MatrixSolve, TEXTS(matrix, "float32 [[1]]"), NO_ATTRS, "number of rows");
}

TEST(triangular_solves_broadcast) {
  assert_op(OP_MatrixTriangularSolve,
            TEXTS("float64 [[2,99],[1,1]]", "float64 [[[2],[3]],[[4],[2]]]"), NO_ATTRS,
            TEXTS("float64 [[[1],[2]],[[2],[0]]]"));
}

TEST(complex_adjoints_conjugate) {
  Tensor *matrix;
  assert_ok(tensor_create_from(DTYPE_COMPLEX128, &SHAPE(2, 2),
                               (const double[]){0, 2, 1, 0, 0, 0, 1, 0}, &matrix));
  Tensor *inverse = run_op(OP_MatrixInverse, &matrix, 1, ATTRS(attr_bool("adjoint", true)));
  const double expected[] = {0, 0.5, 0, 0, 0, -0.5, 1, 0};
  for (int i = 0; i < COUNT_OF(expected); i++) {
    assert_float_equal(((const double *)inverse->data)[i], expected[i], 1e-7);
  }
  tensor_release(inverse);
  tensor_release(matrix);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(cholesky_reads_the_lower_triangle),
      cmocka_unit_test(determinants_keep_their_sign),
      cmocka_unit_test(solvers_pivot_and_refuse_singular_matrices),
      cmocka_unit_test(triangular_solves_broadcast),
      cmocka_unit_test(complex_adjoints_conjugate),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
