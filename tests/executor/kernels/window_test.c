/* Convolutions and pools. Random convolutions are checked against one plain loop, which visits each
 * triple of an input, a weight and an output, and so defines both gradients too. */
#include <math.h>

#include "tests/support/operands.h"

enum { IMAGES, FILTER, RESULT, ROLES };

/* Sizes along the three spatial axes; a flat convolution has ones for the first. */
typedef struct {
  int rank;
  bool channels_first;
  bool is_depthwise;
  const char *padding;
  int batch;
  int groups;
  int group_inputs;
  int group_outputs;
  int input[3];
  int taps[3];
  int stride[3];
  int dilation[3];
  int before[3];
  int after[3];
  int output[3];
} Geometry;

/* The input is up to `extra` longer than it must be. */
static void roll_axis(Dice *dice, Geometry *g, int axis, int strides, int extra) {
  bool is_real = axis > 0 || g->rank == 5;
  int most = g->rank == 5 ? 2 : 3;
  g->taps[axis] = is_real ? 1 + dice_below(dice, most) : 1;
  g->stride[axis] = is_real ? 1 + dice_below(dice, strides) : 1;
  g->dilation[axis] = is_real ? 1 + dice_below(dice, most) : 1;
  int span = (g->taps[axis] - 1) * g->dilation[axis] + 1;
  int input = is_real ? (*g->padding == 'S' ? 1 : span) + dice_below(dice, extra) : 1;
  g->input[axis] = input;
  if (*g->padding == 'S') {
    g->output[axis] = (input + g->stride[axis] - 1) / g->stride[axis];
    int lacking = (g->output[axis] - 1) * g->stride[axis] + span - input;
    g->before[axis] = lacking > 0 ? lacking / 2 : 0;
    return;
  }
  if (*g->padding == 'E' && is_real) {
    g->before[axis] = dice_below(dice, 4);
    g->after[axis] = dice_below(dice, 4);
  }
  g->output[axis] = (g->before[axis] + input + g->after[axis] - span) / g->stride[axis] + 1;
}

static Geometry roll_geometry(Dice *dice) {
  static const char *const paddings[] = {"SAME", "VALID", "EXPLICIT"};
  Geometry g = {.rank = dice_below(dice, 5) ? 4 : 5};
  g.channels_first = dice_below(dice, 4) == 0;
  g.is_depthwise = g.rank == 4 && dice_below(dice, 3) == 0;
  g.padding = paddings[dice_below(dice, g.rank == 4 ? 3 : 2)];
  g.batch = 1 + dice_below(dice, 2);
  g.groups = 1 + dice_below(dice, g.is_depthwise ? 18 : 2);
  g.group_inputs = g.is_depthwise ? 1 : 1 + dice_below(dice, 10);
  g.group_outputs = 1 + dice_below(dice, g.is_depthwise ? 2 : 10);
  for (int axis = 0; axis < 3; axis++) {
    roll_axis(dice, &g, axis, 4, g.rank == 5 ? 4 : 6);
  }
  return g;
}

/* One number for each axis of the images, in the geometry's format. */
static Shape arrange(const Geometry *g, int batch, const int spatial[3], int channels) {
  Shape shape = {g->rank, {batch}};
  shape.dims[g->channels_first ? 1 : g->rank - 1] = channels;
  for (int axis = 5 - g->rank; axis < 3; axis++) {
    shape.dims[axis - (5 - g->rank) + (g->channels_first ? 2 : 1)] = spatial[axis];
  }
  return shape;
}

static Shape filter_shape(const Geometry *g) {
  int inputs = g->is_depthwise ? g->groups : g->group_inputs;
  int outputs = g->group_outputs * (g->is_depthwise ? 1 : g->groups);
  return g->rank == 4 ? SHAPE(g->taps[1], g->taps[2], inputs, outputs)
                      : SHAPE(g->taps[0], g->taps[1], g->taps[2], inputs, outputs);
}

static int64_t locate(const Geometry *g, const Tensor *images, int pixel_count, int image,
                      int pixel, int channel) {
  int64_t size = images->count / g->batch;
  return image * size + (g->channels_first ? channel * pixel_count + pixel
                                           : pixel * (size / pixel_count) + channel);
}

static int volume(const int sizes[3]) {
  return sizes[0] * sizes[1] * sizes[2];
}

/* The pixel that a tap of a window reads, or -1 in the padding. */
static int pixel_under(const Geometry *g, int window, int tap) {
  int pixel = 0;
  for (int axis = 2, step = 1; axis >= 0; step *= g->input[axis--]) {
    int position = window % g->output[axis] * g->stride[axis] +
                   tap % g->taps[axis] * g->dilation[axis] - g->before[axis];
    if (position < 0 || position >= g->input[axis]) {
      return -1;
    }
    pixel += position * step;
    window /= g->output[axis];
    tap /= g->taps[axis];
  }
  return pixel;
}

/* Takes from each role's answer the product of the other two roles' given elements. */
static void subtract_tap(const Geometry *g, Tensor **given, Tensor **answers, int image, int window,
                         int tap) {
  int pixel = pixel_under(g, window, tap);
  int outputs = g->groups * g->group_outputs;
  for (int pair = 0; pixel >= 0 && pair < g->group_inputs * outputs; pair++) {
    int output = pair % outputs;
    int input = output / g->group_outputs * g->group_inputs + pair / outputs;
    int64_t at[ROLES] = {locate(g, given[IMAGES], volume(g->input), image, pixel, input),
                         tap * g->group_inputs * outputs + pair,
                         locate(g, given[RESULT], volume(g->output), image, window, output)};
    for (int role = 0; role < ROLES; role++) {
      int one = (role + 1) % ROLES;
      int other = (role + 2) % ROLES;
      double term = tensor_get_real(given[one], at[one]) * tensor_get_real(given[other], at[other]);
      tensor_set_real(answers[role], at[role], tensor_get_real(answers[role], at[role]) - term);
    }
  }
}

/* The op whose output has this role, run on the other two. */
static Tensor *run_role(const Geometry *g, Tensor **given, int role) {
  static const Op ops[][ROLES] = {{OP_Conv2DBackpropInput, OP_Conv2DBackpropFilter, OP_Conv2D},
                                  {OP_Conv3DBackpropInputV2, OP_Conv3DBackpropFilterV2, OP_Conv3D},
                                  {OP_DepthwiseConv2dNativeBackpropInput,
                                   OP_DepthwiseConv2dNativeBackpropFilter,
                                   OP_DepthwiseConv2dNative}};
  static const char *const formats[][2] = {{"NHWC", "NCHW"}, {"NDHWC", "NCDHW"}};
  Shape strides = arrange(g, 1, g->stride, 1);
  Shape dilations = arrange(g, 1, g->dilation, 1);
  Shape before = arrange(g, 0, g->before, 0);
  Shape after = arrange(g, 0, g->after, 0);
  int64_t paddings[10];
  Tensor *inputs[ROLES] = {given[IMAGES], given[FILTER], given[RESULT]};
  assert_ok(tensor_create(DTYPE_INT32, &SHAPE(g->rank), &inputs[role]));
  for (int i = 0; i < g->rank; i++) {
    paddings[2 * i] = before.dims[i];
    paddings[2 * i + 1] = after.dims[i];
    tensor_set_integer(inputs[role], i, given[role]->shape.dims[i]);
  }
  Tensor *answer =
      run_op(ops[g->is_depthwise ? 2 : g->rank - 4][role], inputs, role == RESULT ? 2 : 3,
             ATTRS(attr_ints("strides", strides.dims, g->rank), attr_string("padding", g->padding),
                   attr_ints("dilations", dilations.dims, g->rank),
                   attr_string("data_format", formats[g->rank - 4][g->channels_first]),
                   attr_ints("explicit_paddings", paddings, *g->padding == 'E' ? 8 : 0)));
  tensor_release(inputs[role]);
  return answer;
}

static void check_convolution(Dice *dice, const Geometry *g, DType dtype) {
  Shape shapes[ROLES] = {arrange(g, g->batch, g->input, g->groups * g->group_inputs),
                         filter_shape(g),
                         arrange(g, g->batch, g->output, g->groups * g->group_outputs)};
  Tensor *given[ROLES];
  Tensor *answers[ROLES];
  for (int role = 0; role < ROLES; role++) {
    given[role] = random_whole_numbers(dice, dtype, &shapes[role]);
  }
  for (int role = 0; role < ROLES; role++) {
    answers[role] = run_role(g, given, role);
    assert_true(shape_equal(&answers[role]->shape, &shapes[role]));
  }
  for (int i = 0; i < g->batch * volume(g->output) * volume(g->taps); i++) {
    int window = i / volume(g->taps);
    subtract_tap(g, given, answers, window / volume(g->output), window % volume(g->output),
                 i % volume(g->taps));
  }
  for (int role = 0; role < ROLES; role++) {
    for (int64_t i = 0; i < answers[role]->count; i++) {
      assert_true(tensor_get_real(answers[role], i) == 0);
    }
    tensor_release(answers[role]);
    tensor_release(given[role]);
  }
}

TEST(random_convolutions_match_the_definition) {
  Dice dice = {5};
  for (int i = 0; i < 400; i++) {
    Geometry geometry = roll_geometry(&dice);
    check_convolution(&dice, &geometry, i % 4 ? DTYPE_FLOAT32 : DTYPE_FLOAT64);
  }
}

TEST(wide_stencils_over_a_few_channels_match_the_definition) {
  Dice dice = {9};
  for (int i = 0; i < 200; i++) {
    Geometry g = {.rank = 4, .batch = 2, .group_inputs = 1, .group_outputs = 1};
    g.is_depthwise = i % 2;
    g.padding = i % 3 ? "SAME" : "EXPLICIT";
    g.groups = 1 + dice_below(&dice, 8);
    for (int axis = 0; axis < 3; axis++) {
      roll_axis(&dice, &g, axis, axis == 2 ? 1 : 2, axis == 2 ? 130 : 4);
    }
    check_convolution(&dice, &g, DTYPE_FLOAT32);
  }
}

static Geometry square_geometry(int batch, int size, int padding) {
  return (Geometry){4,
                    false,
                    false,
                    "EXPLICIT",
                    batch,
                    1,
                    25,
                    27,
                    {1, size, size + 1},
                    {1, 3, 3},
                    {1, 1, 1},
                    {1, 1, 1},
                    {0, padding, 1},
                    {0, 0, padding},
                    {1, size + padding - 2, size + padding}};
}

TEST(winograds_method_matches_the_definition) {
  Dice dice = {7};
  Geometry geometry = square_geometry(4, 15, 3);
  check_convolution(&dice, &geometry, DTYPE_FLOAT32);
}

/* The filter is prepared beforehand, by packing or for Winograd's method. */
static void check_constant_filter(Dice *dice, int size, float first_pixel) {
  Tensor *inputs[] = {random_whole_numbers(dice, DTYPE_FLOAT32, &SHAPE(1, size, size, 25)),
                      random_whole_numbers(dice, DTYPE_FLOAT32, &SHAPE(3, 3, 25, 27))};
  tensor_set_real(inputs[0], 25 * (size + 1), first_pixel);
  Attrs attrs = ATTRS(INTS("strides", 1, 1, 1, 1), attr_string("padding", "SAME"));
  Tensor *expected = run_op(OP_Conv2D, inputs, 2, attrs);
  Library *library;
  Builder builder;
  Function *function;
  Tensor *actual;
  assert_ok(library_create(&library));
  builder_begin(&builder, library, "convolve");
  Type type = type_of_tensor(inputs[0]);
  Value images = builder_parameter(&builder, &type);
  Value result =
      build(&builder, OP_Conv2D, VALUES(images, build_constant(&builder, inputs[1])), attrs);
  assert_ok(builder_finish(&builder, VALUES(result), &function));
  assert_ok(run_function(function, inputs, &actual));
  assert_true(tensors_are_close(actual, expected, 0));
  tensor_release(actual);
  tensor_release(expected);
  tensor_release(inputs[0]);
  tensor_release(inputs[1]);
  library_free(library);
}

TEST(a_constant_filter_changes_no_result) {
  Dice dice = {8};
  check_constant_filter(&dice, 3, 1);
  check_constant_filter(&dice, 21, 1);
  check_constant_filter(&dice, 21, INFINITY);
}

TEST(large_convolutions_are_split_without_a_seam) {
  Dice dice = {6};
  Geometry geometry = {4,
                       false,
                       false,
                       "VALID",
                       2,
                       1,
                       9,
                       20,
                       {1, 22, 21},
                       {1, 3, 2},
                       {1, 1, 1},
                       {1, 1, 1},
                       .output = {1, 20, 20}};
  check_convolution(&dice, &geometry, DTYPE_FLOAT32);
  geometry.is_depthwise = true;
  geometry.groups = 35;
  geometry.group_inputs = 1;
  geometry.group_outputs = 1;
  check_convolution(&dice, &geometry, DTYPE_FLOAT32);
}

#define FOUR(name, ...) attr_ints((name), (const int64_t[]){__VA_ARGS__}, 4)

TEST(bad_convolutions_are_refused) {
  const char *image = "float32[1,1,1,3] [1,2,3]";
  const char *filter = "float32[1,1,3,1] [1,2,3]";
  Attr unit = FOUR("strides", 1, 1, 1, 1);
  Attr valid = attr_string("padding", "VALID");
  assert_op_fails(OP_Conv2D, TEXTS(image, "float32[1,1,2,1] [1,2]"), ATTRS(unit, valid),
                  "channels");
  assert_op_fails(OP_Conv2D, TEXTS(image, filter), ATTRS(FOUR("strides", 1, 0, 1, 1), valid),
                  "positive");
  assert_op_fails(OP_Conv2D, TEXTS(image, filter), ATTRS(unit, attr_string("padding", "FULL")),
                  "'FULL'");
  assert_op_fails(OP_Conv2D, TEXTS("float32[1,1,1,1] [1]", "float32[3,1,1,1] [1,2,3]"),
                  ATTRS(unit, valid), "does not fit");
  assert_op_fails(OP_Conv2DBackpropInput, TEXTS("int32 [1,2,2,3]", filter, "float32[1,1,1,1] [1]"),
                  ATTRS(unit, valid), "out_backprop must have shape [1,2,2,1]");
}

TEST(pools_leave_the_padding_out) {
  Attrs pairs =
      ATTRS(FOUR("ksize", 1, 1, 2, 1), FOUR("strides", 1, 1, 1, 1), attr_string("padding", "SAME"));
  const char *const floats = "float32[1,1,3,1] [-2,-1,-4]";
  const char *const doubles = "float64[1,1,3,1] [-2,-1,-4]";
  assert_op(OP_MaxPool, TEXTS(floats), pairs, TEXTS("float32[1,1,3,1] [-1,-1,-4]"));
  assert_op(OP_MaxPool, TEXTS("int64[1,1,3,1] [-2,-1,-4]"), pairs,
            TEXTS("int64[1,1,3,1] [-1,-1,-4]"));
  assert_op(OP_AvgPool, TEXTS(floats), pairs, TEXTS("float32[1,1,3,1] [-1.5,-2.5,-4]"));
  assert_op(OP_AvgPool, TEXTS(doubles), pairs, TEXTS("float64[1,1,3,1] [-1.5,-2.5,-4]"));
  assert_op(OP_AvgPoolGrad, TEXTS("int32 [1,1,3,1]", floats), pairs,
            TEXTS("float32[1,1,3,1] [-1,-1.5,-4.5]"));
  assert_op(OP_AvgPoolGrad, TEXTS("int32 [1,1,3,1]", doubles), pairs,
            TEXTS("float64[1,1,3,1] [-1,-1.5,-4.5]"));
}

TEST(the_first_maximum_takes_the_gradient) {
  Attrs pairs =
      ATTRS(FOUR("ksize", 1, 1, 2, 1), FOUR("strides", 1, 1, 1, 1), attr_string("padding", "SAME"));
  const char *const floats = "float32[1,1,3,1] [1,5,5]";
  const char *const doubles = "float64[1,1,3,1] [1,5,5]";
  assert_op(OP_MaxPoolGrad, TEXTS(floats, floats, "float32[1,1,3,1] [1,2,4]"), pairs,
            TEXTS("float32[1,1,3,1] [0,3,4]"));
  assert_op(OP_MaxPoolGrad, TEXTS(doubles, doubles, "float64[1,1,3,1] [1,2,4]"), pairs,
            TEXTS("float64[1,1,3,1] [0,3,4]"));
  assert_op(OP_MaxPoolGradGrad, TEXTS(floats, floats, "float32[1,1,3,1] [1,2,4]"), pairs,
            TEXTS("float32[1,1,3,1] [2,2,4]"));
}

TEST(pools_take_other_formats_and_axes) {
  Attr valid = attr_string("padding", "VALID");
  const char *const images = "float32[1,2,1,4] [1,2,4,3,8,7,5,6]";
  assert_op(OP_MaxPoolV2, TEXTS(images, "int32 [1,1,1,2]", "int32 [1,1,1,2]"),
            ATTRS(valid, attr_string("data_format", "NCHW")), TEXTS("float32[1,2,1,2] [2,4,8,6]"));
  assert_op(OP_MaxPool, TEXTS(images),
            ATTRS(valid, FOUR("ksize", 1, 1, 1, 4), FOUR("strides", 1, 1, 1, 4)),
            TEXTS("float32[1,2,1,1] [4,8]"));
  assert_op(OP_AvgPool3D, TEXTS("float32[1,2,1,2,1] [1,2,3,6]"),
            ATTRS(valid, attr_ints("ksize", (const int64_t[]){1, 2, 1, 1, 1}, 5),
                  attr_ints("strides", (const int64_t[]){1, 1, 1, 1, 1}, 5)),
            TEXTS("float32[1,1,1,2,1] [2,4]"));
  assert_op_fails(OP_MaxPool, TEXTS(images),
                  ATTRS(valid, FOUR("ksize", 1, 2, 1, 2), FOUR("strides", 1, 1, 1, 2)), "both");
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(random_convolutions_match_the_definition),
      cmocka_unit_test(wide_stencils_over_a_few_channels_match_the_definition),
      cmocka_unit_test(winograds_method_matches_the_definition),
      cmocka_unit_test(a_constant_filter_changes_no_result),
      cmocka_unit_test(large_convolutions_are_split_without_a_seam),
      cmocka_unit_test(bad_convolutions_are_refused),
      cmocka_unit_test(pools_leave_the_padding_out),
      cmocka_unit_test(the_first_maximum_takes_the_gradient),
      cmocka_unit_test(pools_take_other_formats_and_axes),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
