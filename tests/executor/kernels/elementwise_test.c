/* Element-wise ops on the types that are not simply widened and narrowed again. */
#include "tests/support/testing.h"

TEST(a_shift_is_limited_by_its_own_type) {
  assert_op(OP_LeftShift, TEXTS("int8 [1,1,3]", "int8 [9,-1,2]"), NO_ATTRS,
            TEXTS("int8 [-128,1,12]"));
  assert_op(OP_RightShift, TEXTS("uint8 [255,8]", "uint8 [200,2]"), NO_ATTRS, TEXTS("uint8 [1,2]"));
  assert_op(OP_LeftShift, TEXTS("uint32 1", "uint32 40"), NO_ATTRS, TEXTS("uint32 2147483648"));
}

TEST(gradients_of_complex_roots_conjugate) {
  const char *const *inputs = TEXTS("complex128 1+2j", "complex128 3+1j");
  assert_op(OP_SqrtGrad, inputs, NO_ATTRS, TEXTS("complex128 0.1+0.7j"));
  assert_op(OP_RsqrtGrad, inputs, NO_ATTRS, TEXTS("complex128 17.5+2.5j"));
  assert_op(OP_ReciprocalGrad, inputs, NO_ATTRS, TEXTS("complex128 5+15j"));
  assert_op(OP_TanhGrad, inputs, NO_ATTRS, TEXTS("complex128 16-8j"));
}

TEST(strings_broadcast) {
  assert_op(OP_AddV2, TEXTS("string [['a'],['b']]", "string ['x','y','z']"), NO_ATTRS,
            TEXTS("string [['ax','ay','az'],['bx','by','bz']]"));
  assert_op(OP_NotEqual, TEXTS("string ['a','']", "string ''"), NO_ATTRS, TEXTS("bool [1,0]"));
  assert_op(OP_SelectV2, TEXTS("bool [[1],[0]]", "string ['a','b']", "string 'c'"), NO_ATTRS,
            TEXTS("string [['a','b'],['c','c']]"));
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_shift_is_limited_by_its_own_type),
      cmocka_unit_test(gradients_of_complex_roots_conjugate),
      cmocka_unit_test(strings_broadcast),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
