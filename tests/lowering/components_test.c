/* Splitting along a short last axis: when it happens, and that no result changes. */
#include "functions/build/array_shorthands.h"
#include "tests/support/programs.h"
#include "tests/support/tiers.h"

enum { ROWS = 27, COLUMNS = 21, STEPS = 6 };

static int roll(Sketch *sketch, int limit) {
  return dice_below(&sketch->dice, limit);
}

static int width_of(Value x) {
  return (int)shape_dim(value_shape(x), -1);
}

static Value points(Sketch *sketch, int width) {
  Value x = sketch_random_input(sketch, SHAPE(ROWS, 1, width));
  return build_subtract(&sketch->builder, x, sketch_random_input(sketch, SHAPE(COLUMNS, width)));
}

static Value broadcast_operand(Sketch *sketch, int width) {
  Shape shape = SHAPE(ROWS, COLUMNS, width);
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = roll(sketch, 2) ? shape.dims[axis] : 1;
  }
  Value operand = sketch_random_input(sketch, shape);
  return roll(sketch, 3) ? operand
                         : build_binary(&sketch->builder, OP_BroadcastTo, operand,
                                        INT32_VECTOR(&sketch->builder, ROWS, COLUMNS, width));
}

static Value reduced(Sketch *sketch, Value x, int set, bool keep_dims) {
  static const Op ops[] = {OP_Sum, OP_Mean, OP_Max, OP_Min};
  int64_t axes[3];
  int count = 0;
  for (int axis = 0; axis < 3; axis++) {
    axes[count] = roll(sketch, 2) ? axis : axis - 3;
    count += set >> axis & 1;
  }
  return build_reduce(&sketch->builder, ops[roll(sketch, COUNT_OF(ops))], x,
                      build_vector(&sketch->builder, DTYPE_INT32, axes, count), keep_dims);
}

/* x[:, :, begin::step] */
static Value sliced(Builder *builder, Value x, int begin, int step) {
  Value bounds = INT32_VECTOR(builder, 0, 0, begin);
  return build(builder, OP_StridedSlice,
               VALUES(x, bounds, bounds, INT32_VECTOR(builder, 1, 1, step)),
               ATTRS(attr_int("begin_mask", 3), attr_int("end_mask", 7)));
}

static Value next_value(Sketch *sketch, Value x) {
  Builder *builder = &sketch->builder;
  int width = width_of(x);
  switch (roll(sketch, 6)) {
  case 0:
    return build_multiply(builder, x, reduced(sketch, x, 1 + roll(sketch, 7), true));
  case 1:
    return build_select(builder, build_with_number(builder, OP_Less, x, 0), x,
                        broadcast_operand(sketch, width));
  case 2:
    return sliced(builder, x, roll(sketch, width), roll(sketch, 2) ? 1 + roll(sketch, 2) : -1);
  case 3:
    return build_concat(builder, VALUES(sliced(builder, x, width - 1, 1), x), 2);
  case 4: {
    Node *parts = build_node(builder, OP_Unpack, VALUES(x),
                             ATTRS(attr_int("num", width), attr_int("axis", -1)));
    return build_columns(builder, VALUES(node_output(parts, width - 1), node_output(parts, 0)));
  }
  default:
    return build_add(builder, broadcast_operand(sketch, width), x);
  }
}

static Function *random_program(Sketch *sketch, int seed) {
  sketch_begin(sketch);
  sketch->dice = (Dice){(uint64_t)seed};
  Value x = points(sketch, 2 + roll(sketch, 3));
  Value earlier = x;
  for (int step = roll(sketch, STEPS); step >= 0; step--) {
    x = next_value(sketch, x);
    earlier = roll(sketch, 3) ? earlier : x;
  }
  Value total = reduced(sketch, x, 1 + roll(sketch, 7), roll(sketch, 2));
  return sketch_finish(sketch, roll(sketch, 2) ? VALUES(total) : VALUES(total, earlier));
}

static Function *optimized(Function *root) {
  assert_ok(optimize_function(root, &root));
  return root;
}

TEST(random_programs_give_the_same_results) {
  enum { SEEDS = 200, SEEDS_FOR_EACH_NATIVE = 50 };
  int split_count = 0;
  for (int seed = 1; seed <= SEEDS; seed++) {
    Sketch sketch;
    Function *plain = random_program(&sketch, seed);
    Function *fast = optimized(plain);
    Tensor **expected = sketch_run(&sketch, plain);
    Tensor **actual = sketch_run(&sketch, fast);
    if (seed % SEEDS_FOR_EACH_NATIVE == 0) {
      Tiers tiers = tiers_compile(fast);
      assert_ok(tiers_run(&tiers, sketch.inputs, &actual));
      tiers_free(&tiers);
    }
    for (int i = 0; i < plain->result_count; i++) {
      assert_close(actual[i], expected[i]);
    }
    split_count += count_in_program(fast, OP_Transpose) > 0;
    library_free(sketch.library);
  }
  assert_true(split_count > SEEDS / 2);
}

TEST(distances_between_points_need_no_short_row) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value squares = build_unary(builder, OP_Square, points(&sketch, 3));
  Function *fast = optimized(sketch_finish(
      &sketch, VALUES(build_reduce(builder, OP_Sum, squares, build_int32(builder, -1), false))));
  assert_int_equal(count_in_program(fast, OP_Sum) + count_in_program(fast, OP_Pack), 0);
  assert_int_equal(count_in_program(fast, OP_Square), 3);
  library_free(sketch.library);
}

TEST(work_that_treats_all_elements_alike_stays_whole) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value image = sketch_random_input(&sketch, SHAPE(ROWS, COLUMNS, 3));
  Value centred = build_subtract(builder, image, sketch_random_input(&sketch, SHAPE(3)));
  Function *fast = optimized(sketch_finish(&sketch, VALUES(centred)));
  assert_int_equal(count_in_program(fast, OP_Sub), 1);
  library_free(sketch.library);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      native_test(random_programs_give_the_same_results),
      cmocka_unit_test(distances_between_points_need_no_short_row),
      cmocka_unit_test(work_that_treats_all_elements_alike_stays_whole),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
