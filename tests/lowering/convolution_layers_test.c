/* Random layers are gathered into one node, and give the same bits: all elements are small whole
 * numbers, so no order of summing rounds. */
#include <math.h>

#include "executor/kernel.h"
#include "functions/build/shorthands.h"
#include "tests/support/operands.h"
#include "tests/support/sketch.h"

typedef struct {
  Dice dice;
  Library *library;
  Builder builder;
  Tensor *inputs[8];
  int input_count;
} Trial;

static void begin(Trial *trial) {
  trial->input_count = 0;
  assert_ok(library_create(&trial->library));
  builder_begin(&trial->builder, trial->library, "root");
}

static Value add_input(Trial *trial, Shape shape) {
  Tensor *tensor = random_whole_numbers(&trial->dice, DTYPE_FLOAT32, &shape);
  assert_ok(arena_adopt_tensor(&trial->library->arena, tensor));
  trial->inputs[trial->input_count++] = tensor;
  Type type = type_of_tensor(tensor);
  return builder_parameter(&trial->builder, &type);
}

/* Checks that optimising keeps the result, and gives the optimised function. */
static Function *finish(Trial *trial, Value result) {
  Function *roots[2];
  Tensor *outputs[2];
  assert_ok(builder_finish(&trial->builder, VALUES(result), &roots[0]));
  assert_ok(run_function(roots[0], trial->inputs, &outputs[0]));
  assert_ok(optimize_function(roots[0], &roots[1]));
  assert_ok(run_function(roots[1], trial->inputs, &outputs[1]));
  assert_true(shape_equal(&outputs[0]->shape, &outputs[1]->shape));
  for (int64_t i = 0; i < outputs[0]->count; i++) {
    double expected = tensor_get_real(outputs[0], i);
    double actual = tensor_get_real(outputs[1], i);
    assert_true(actual == expected || (isnan(actual) && isnan(expected)));
  }
  tensor_release(outputs[0]);
  tensor_release(outputs[1]);
  return roots[1];
}

static Value build_convolution(Builder *builder, Op op, Value images, Value filter, int stride) {
  return build(builder, op, VALUES(images, filter),
               ATTRS(attr_ints("strides", (const int64_t[]){1, stride, stride, 1}, 4),
                     attr_string("padding", "VALID")));
}

/* Plain, grouped or depthwise, on padded images that may be empty. */
static Value add_random_convolution(Trial *trial) {
  Dice *dice = &trial->dice;
  Builder *builder = &trial->builder;
  bool is_depthwise = dice_below(dice, 2);
  int most_channels = dice_below(dice, 2) ? 35 : 8;
  int groups = 1 + dice_below(dice, is_depthwise ? most_channels : 2);
  int inputs = is_depthwise ? 1 : 1 + dice_below(dice, 9);
  int outputs = 1 + dice_below(dice, is_depthwise ? 2 : 40);
  Value images =
      add_input(trial, SHAPE(2, dice_below(dice, 3), 1 + dice_below(dice, 40), groups * inputs));
  Value filter = add_input(trial, is_depthwise ? SHAPE(2, 3, groups, outputs)
                                               : SHAPE(2, 3, inputs, groups * outputs));
  Value amounts = INT32_VECTOR(builder, 0, 0, 1, 1, dice_below(dice, 4), 2, 0, 0);
  images = build_binary(builder, OP_Pad, images,
                        build_reshape(builder, amounts, INT32_VECTOR(builder, 4, 2)));
  return build_convolution(builder, is_depthwise ? OP_DepthwiseConv2dNative : OP_Conv2D, images,
                           filter, 1 + dice_below(dice, 2));
}

TEST(random_layers_become_one_node) {
  static const Op steps[] = {OP_AddV2, OP_Sub, OP_Mul};
  Trial trial = {{11}};
  for (int i = 0; i < 150; i++) {
    begin(&trial);
    Builder *builder = &trial.builder;
    Value x = add_random_convolution(&trial);
    int64_t channels = shape_dim(value_shape(x), -1);
    if (i % 4 == 0) {
      x = build_reshape(builder, x, INT32_VECTOR(builder, 2, -1, channels));
    }
    bool is_scaled = false; /* A layer takes one product. */
    for (int count = dice_below(&trial.dice, 5); count > 0; count--) {
      Value vector = add_input(&trial, count % 2 ? SHAPE(channels) : SHAPE(1, 1, channels));
      Op op = steps[dice_below(&trial.dice, COUNT_OF(steps) - is_scaled)];
      is_scaled |= op == OP_Mul;
      x = build_binary(builder, op, x, vector);
    }
    Function *root =
        finish(&trial, i % 3 ? build_unary(builder, i % 2 ? OP_Relu : OP_Relu6, x) : x);
    assert_int_equal(count_in_program(root, OP_Relu) + count_in_program(root, OP_Relu6), 0);
    assert_int_equal(count_in_program(root, OP_ConvolutionLayer), 1);
    assert_int_equal(count_in_program(root, OP_Pad), 0);
    library_free(trial.library);
  }
}

static Value add_small_convolution(Trial *trial) {
  Value images = add_input(trial, SHAPE(1, 5, 5, 2));
  return build_convolution(&trial->builder, OP_Conv2D, images, add_input(trial, SHAPE(1, 1, 2, 5)),
                           1);
}

TEST(a_rectifier_lets_nan_through) {
  Trial trial = {{12}};
  begin(&trial);
  Value x = add_small_convolution(&trial);
  tensor_set_real(trial.inputs[0], 3, NAN);
  Function *root = finish(&trial, build_unary(&trial.builder, OP_Relu6, x));
  assert_int_equal(count_in_program(root, OP_ConvolutionLayer), 1);
  library_free(trial.library);
}

TEST(what_is_not_along_the_channels_stays_outside) {
  Trial trial = {{13}};
  begin(&trial);
  Value x = add_small_convolution(&trial);
  Function *root = finish(&trial, build_add(&trial.builder, x, add_input(&trial, SHAPE(5, 1))));
  assert_int_equal(count_in_program(root, OP_ConvolutionLayer), 0);
  library_free(trial.library);
}

TEST(a_convolution_with_another_use_is_not_repeated) {
  Trial trial = {{14}};
  begin(&trial);
  Value x = add_small_convolution(&trial);
  Value biased = build_add(&trial.builder, x, add_input(&trial, SHAPE(5)));
  Function *root = finish(&trial, build_multiply(&trial.builder, biased, x));
  assert_int_equal(count_in_program(root, OP_ConvolutionLayer), 0);
  library_free(trial.library);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_layers_become_one_node),
      cmocka_unit_test(a_rectifier_lets_nan_through),
      cmocka_unit_test(what_is_not_along_the_channels_stays_outside),
      cmocka_unit_test(a_convolution_with_another_use_is_not_repeated),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
