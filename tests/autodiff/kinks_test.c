/* Where finite differences cannot decide, gradients have TensorFlow's values. */
#include "autodiff/autodiff.h"
#include "executor/kernel.h"
#include "tests/support/gradients.h"
#include "tests/support/sketch.h"

/* Checks the gradient of the op's summed result with respect to one input. */
static void check(Op op, const char *const *inputs, int which, const char *expected) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value values[MOST_SKETCH_VALUES];
  int count = 0;
  for (; inputs[count]; count++) {
    values[count] = sketch_input(&sketch, inputs[count]);
  }
  builder->expands = false;
  Value result = build(builder, op, (Values){values, count}, NO_ATTRS);
  Node *request = build_gradient(builder, VALUES(result), VALUES(values[which]), 0);
  Function *function;
  assert_ok(expand_gradients(sketch_finish(&sketch, VALUES(node_output(request, 0))), &function));
  assert_ok(optimize_function(function, &function));
  assert_tensor(sketch_run(&sketch, function)[0], expected);
  library_free(sketch.library);
}

TEST(kinks_of_activations) {
  check(OP_Abs, TEXTS("float32 [-2,0,2]"), 0, "float32 [-1,0,1]");
  check(OP_Relu, TEXTS("float32 [-2,0,2]"), 0, "float32 [0,0,1]");
  check(OP_Relu6, TEXTS("float32 [0,3,6]"), 0, "float32 [0,1,0]");
  check(OP_LeakyRelu, TEXTS("float32 [-2,0,2]"), 0, "float32 [0.2,0.2,1]");
  check(OP_ClipByValue, TEXTS("float32 [0,1,2,3]", "float32 1", "float32 2"), 0,
        "float32 [0,1,1,0]");
  check(OP_Floor, TEXTS("float32 [1,1.5]"), 0, "float32 [0,0]");
}

TEST(ties) {
  check(OP_Maximum, TEXTS("float32 [1,2,3]", "float32 2"), 0, "float32 [0,1,1]");
  check(OP_Minimum, TEXTS("float32 [1,2,3]", "float32 2"), 1, "float32 1");
  check(OP_Max, TEXTS("float32 [3,1,3]", "int32 0"), 0, "float32 [0.5,0,0.5]");
  check(OP_SegmentMin, TEXTS("float32 [1,1,4]", "int32 [0,0,1]"), 0, "float32 [0.5,0.5,1]");
}

TEST(zeros) {
  check(OP_Prod, TEXTS("float32 [[2,0,3],[0,0,3]]", "int32 1"), 0, "float32 [[0,6,0],[0,0,0]]");
  check(OP_Pow, TEXTS("float32 [0,-2]", "float32 [2,2]"), 1, "float32 [0,0]");
  check(OP_DivNoNan, TEXTS("float32 [1,1]", "float32 [0,2]"), 1, "float32 [0,-0.25]");
  check(OP_Xlogy, TEXTS("float32 [0,1]", "float32 [0,2]"), 1, "float32 [0,0.5]");
}

TEST(cholesky_is_symmetrised) {
  check(OP_Cholesky, TEXTS("float64 [[4,9],[2,2]]"), 0, "float64 [[0.25,0],[0,0.5]]");
  check(OP_Cholesky, TEXTS("float64 [[1,9],[0,1]]"), 0, "float64 [[0.5,0.5],[0.5,0.5]]");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(kinks_of_activations),
      cmocka_unit_test(ties),
      cmocka_unit_test(zeros),
      cmocka_unit_test(cholesky_is_symmetrised),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
