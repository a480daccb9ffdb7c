/* A run has the same floating-point mode on every architecture, and leaves the caller's alone. */
#include <fenv.h>

#include "executor/vector/isa.h"
#include "tests/support/sketch.h"

static double first_result(Op op, const char *a, const char *b) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, a);
  Value y = sketch_input(&sketch, b);
  Function *function = sketch_finish(&sketch, VALUES(build_binary(builder, op, x, y)));
  double result = tensor_get_real(sketch_run(&sketch, function)[0], 0);
  library_free(sketch.library);
  return result;
}

TEST(subnormals_are_flushed_during_a_run_only) {
  assert_true(first_result(OP_Mul, "float32 1e-30", "float32 1e-10") == 0);
  assert_true(first_result(OP_Mul, "float32 [1e-40,1]", "float32 [1e30,1]") == 0);
  assert_true(first_result(OP_Mul, "float64 [1e-300,1]", "float64 [1e-10,1]") == 0);
  volatile float small = 1e-30F;
  assert_true(small * 1e-10F > 0);
}

TEST(a_run_rounds_to_nearest_whatever_the_caller_does) {
  fesetround(FE_UPWARD);
  double sum = first_result(OP_AddV2, "float32 1", "float32 1e-20");
  int rounding = fegetround();
  fesetround(FE_TONEAREST);
  assert_true(sum == 1);
  assert_int_equal(rounding, FE_UPWARD);
}

/* 4097 * 4097 is one more than the nearest float32, as the square of 2^27 + 1 is in float64. */
TEST(products_use_fused_multiply_add) {
#ifndef __aarch64__
  if (!cpu_has_avx2()) {
    skip();
  }
#endif
  assert_true(first_result(OP_MatMul, "float32 [[-16785408,4097]]",
                           "float32 [[1,1,1,1,1],[4097,0,0,0,0]]") == 1);
  assert_true(first_result(OP_MatMul, "float64 [[-18014398777917440,134217729]]",
                           "float64 [[1,1,1,1,1],[134217729,0,0,0,0]]") == 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(subnormals_are_flushed_during_a_run_only),
      cmocka_unit_test(a_run_rounds_to_nearest_whatever_the_caller_does),
      cmocka_unit_test(products_use_fused_multiply_add),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
