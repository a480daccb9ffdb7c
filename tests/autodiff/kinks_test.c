/* Where finite differences cannot decide, gradients are TensorFlow's at a kink, and else exact. */
#include <math.h>

#include "autodiff/autodiff.h"
#include "executor/kernel.h"
#include "functions/build/array_shorthands.h"
#include "tests/support/gradients.h"
#include "tests/support/sketch.h"

static const Tensor *gradient_of(Sketch *sketch, Value y, Value x) {
  Node *request = build_gradient(&sketch->builder, VALUES(y), VALUES(x), 0);
  Function *function;
  assert_ok(expand_requests(sketch_finish(sketch, VALUES(node_output(request, 0))), &function));
  assert_ok(optimize_function(function, &function));
  return sketch_run(sketch, function)[0];
}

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
  assert_tensor(gradient_of(&sketch, result, values[which]), expected);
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

TEST(products_that_underflow_or_hold_an_infinity) {
  check(OP_Prod, TEXTS("float32 [[1e-30,1e-30,1e30],[inf,2,3]]", "int32 1"), 0,
        "float32 [[1,1,0],[6,inf,inf]]");
  check(OP_Cumprod, TEXTS("float32 [2,0,3]", "int32 0"), 0, "float32 [1,8,0]");
  check(OP_Xlogy, TEXTS("float32 [0,0]", "float32 [0,2]"), 0, "float32 [0,0.693147]");
}

TEST(running_products_that_overflow) {
  check(OP_Cumprod, TEXTS("float32 [2,1e30,1e30,1e30]", "int32 0"), 0, "float32 [inf,inf,inf,inf]");
  check(OP_Cumprod, TEXTS("float32 [0,1e30,1e30,1e30,3]", "int32 0"), 0, "float32 [inf,0,0,0,0]");
  check(OP_SegmentProd, TEXTS("float32 [1e30,1e30,1e30,2,3]", "int32 [0,0,0,1,1]"), 0,
        "float32 [inf,inf,inf,3,2]");
}

TEST(an_overflow_does_not_reach_the_results_before_it) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [2,3,1e30,1e30,1e30]");
  Value all = build_binary(builder, OP_Cumprod, x, build_int32(builder, 0));
  assert_tensor(gradient_of(&sketch, build_subvector(builder, all, 0, 2), x),
                "float32 [4,2,0,0,0]");
  library_free(sketch.library);
}

TEST(an_incomplete_gamma_integral_is_flat_at_infinity) {
  for (int input = 0; input < 2; input++) {
    check(OP_Igamma, TEXTS("float32 [0.5,1,3,inf]", "float32 [inf,inf,inf,2]"), input,
          "float32 [0,0,0,0]");
  }
}

TEST(counts_that_16_bits_cannot_hold) {
  enum { COUNT = 1 << 16 };
  const Op ops[] = {OP_Mean, OP_Max, OP_GatherV2};
  for (int i = 0; i < COUNT_OF(ops); i++) {
    Sketch sketch;
    Builder *builder = sketch_begin(&sketch);
    Value x = sketch_input(&sketch, "float16 [1]");
    Value axis = build_int32(builder, 0);
    Value size = INT32_VECTOR(builder, COUNT);
    Value y = ops[i] == OP_GatherV2
                  ? build_scaled(builder,
                                 build_rows(builder, x, build_binary(builder, OP_Fill, size, axis)),
                                 1.0 / 16)
                  : build_scaled(builder,
                                 build_binary(builder, ops[i],
                                              build_binary(builder, OP_BroadcastTo, x, size), axis),
                                 4096);
    assert_tensor(gradient_of(&sketch, y, x), "float16 [4096]");
    library_free(sketch.library);
  }
}

TEST(saturated_activations_keep_their_slope) {
  const struct {
    Op op;
    const char *x;
    double slope;
    double tolerance;
  } tails[] = {{OP_Tanh, "float64 25", 4 * exp(-50), 1e-12},
               {OP_Sigmoid, "float64 50", exp(-50), 1e-12},
               {OP_Elu, "float64 -50", exp(-50), 1e-12},
               {OP_Tanh, "complex64 25", 4 * exp(-50), 1e-6},
               {OP_Softplus, "float32 -50", exp(-50), 1e-6},
               {OP_Elu, "float32 -50", exp(-50), 1e-6},
               {OP_Selu, "float32 -50", 1.7580993408 * exp(-50), 1e-6},
               {OP_Tanh, "float16 5", 1 / (cosh(5) * cosh(5)), 1e-3},
               {OP_Sigmoid, "bfloat16 20", exp(-20), 1e-2}};
  for (int i = 0; i < COUNT_OF(tails); i++) {
    Sketch sketch;
    Builder *builder = sketch_begin(&sketch);
    Value x = sketch_input(&sketch, tails[i].x);
    double slope =
        tensor_get_real(gradient_of(&sketch, build_unary(builder, tails[i].op, x), x), 0);
    assert_true(fabs(slope / tails[i].slope - 1) < tails[i].tolerance);
    library_free(sketch.library);
  }
}

TEST(an_unset_range_of_fake_quantisation_lets_the_gradient_pass) {
  check(OP_FakeQuantWithMinMaxVars, TEXTS("float32 [-1,2]", "float32 0", "float32 0"), 0,
        "float32 [1,1]");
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
      cmocka_unit_test(products_that_underflow_or_hold_an_infinity),
      cmocka_unit_test(running_products_that_overflow),
      cmocka_unit_test(an_overflow_does_not_reach_the_results_before_it),
      cmocka_unit_test(an_incomplete_gamma_integral_is_flat_at_infinity),
      cmocka_unit_test(counts_that_16_bits_cannot_hold),
      cmocka_unit_test(saturated_activations_keep_their_slope),
      cmocka_unit_test(an_unset_range_of_fake_quantisation_lets_the_gradient_pass),
      cmocka_unit_test(cholesky_is_symmetrised),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
