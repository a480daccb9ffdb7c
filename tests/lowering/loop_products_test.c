/* Products leave a loop where that pays, and the results stay the same. */
#include "autodiff/autodiff.h"
#include "autodiff/rule.h"
#include "executor/kernel.h"
#include "tests/support/gradients.h"
#include "tests/support/sketch.h"

enum { STEPS = 6, INPUTS = 16, UNITS = 24 };

typedef enum { FROM_LIST, BY_GATHER, BY_SLICE } Reading;

typedef struct {
  int trips;
  int batch;
  Reading reading;
  bool input_last; /* [h, x] rather than [x, h]. */
  bool transposes;
} Cell;

static Value build_read(Builder *body, Value sequence, Value index, Reading reading) {
  if (reading == FROM_LIST) {
    return build_list_item(body, sequence, index, build_int32(body, -1), DTYPE_FLOAT64);
  }
  if (reading == BY_GATHER) {
    return build_rows(body, sequence, index);
  }
  Value begin = build_pack(body, VALUES(index));
  return build(body, OP_StridedSlice,
               VALUES(sequence, begin, build_shifted(body, begin, 1), INT32_VECTOR(body, 1)),
               ATTRS(attr_int("shrink_axis_mask", 1)));
}

/* h = tanh([x[t], h] w + b); gives the last h, and its gradient with respect to w if asked. */
static Function *recurrence(Sketch *sketch, Cell cell, bool differentiates) {
  CountedLoop loop;
  Builder *builder = sketch_begin(sketch);
  Value xs = sketch_random_input(sketch, SHAPE(STEPS, cell.batch, INPUTS));
  Value w = sketch_random_input(sketch, cell.transposes ? SHAPE(UNITS, INPUTS + UNITS)
                                                        : SHAPE(INPUTS + UNITS, UNITS));
  Value b = sketch_random_input(sketch, SHAPE(UNITS));
  Value h = sketch_random_input(sketch, SHAPE(cell.batch, UNITS));
  if (cell.reading == FROM_LIST) {
    xs = build_binary(builder, OP_TensorListFromTensor, xs, build_int32(builder, -1));
  }
  Builder *body = counted_loop_begin(&loop, builder, cell.trips, VALUES(h));
  Value x = build_read(body, xs, loop.counter, cell.reading);
  Value joined =
      build_concat(body, cell.input_last ? VALUES(loop.state[0], x) : VALUES(x, loop.state[0]), 1);
  Value sum = build_add(body, build_matmul(body, joined, w, false, cell.transposes), b);
  h = node_output(counted_loop_end(&loop, VALUES(build_unary(body, OP_Tanh, sum))), 0);
  if (differentiates) {
    h = node_output(build_gradient(builder, VALUES(h), VALUES(w), 0), 0);
  }
  Function *function;
  assert_ok(expand_requests(sketch_finish(sketch, VALUES(h)), &function));
  return function;
}

/* Checks the result, and how many products remain in loops and stand outside them. */
static void check(Cell cell, bool differentiates, int inside, int outside) {
  Sketch sketch;
  Function *plain = recurrence(&sketch, cell, differentiates);
  Function *fast;
  assert_ok(optimize_function(plain, &fast));
  assert_close(sketch_run(&sketch, fast)[0], sketch_run(&sketch, plain)[0]);
  assert_int_equal(count_in_loops(fast, OP_MatMul), inside);
  assert_int_equal(count_in_program(fast, OP_MatMul) - inside, outside);
  assert_int_equal(count_in_loops(fast, OP_SplitV), 0);
  library_free(sketch.library);
}

TEST(a_product_on_the_input_sequence_moves_before_the_loop) {
  check((Cell){STEPS, 1, FROM_LIST}, false, 1, 1);
  check((Cell){STEPS - 1, 2, BY_GATHER, .input_last = true}, false, 1, 1);
  check((Cell){STEPS, 3, BY_SLICE, .transposes = true}, false, 1, 1);
}

TEST(a_weight_gradient_moves_after_the_loop) {
  check((Cell){STEPS, 2, FROM_LIST}, true, 2, 2);
  check((Cell){3, 2, BY_GATHER, .input_last = true}, true, 2, 1);
}

TEST(products_of_many_rows_stay) {
  check((Cell){STEPS, 40, FROM_LIST}, true, 3, 0);
}

TEST(a_read_past_the_end_still_fails) {
  Sketch sketch;
  Function *function = recurrence(&sketch, (Cell){STEPS + 1, 1, FROM_LIST}, false);
  assert_ok(optimize_function(function, &function));
  Tensor *result;
  assert_fails(run_function(function, sketch.inputs, &result), "6");
  library_free(sketch.library);
}

TEST(a_slice_of_columns_narrows_its_product) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value a = sketch_random_input(&sketch, SHAPE(3, 5));
  Value product = build_matmul(builder, a, sketch_random_input(&sketch, SHAPE(7, 5)), false, true);
  Value part =
      build(builder, OP_Slice,
            VALUES(product, INT32_VECTOR(builder, 0, 2), INT32_VECTOR(builder, 3, 4)), NO_ATTRS);
  Function *plain = sketch_finish(&sketch, VALUES(part));
  Function *fast;
  assert_ok(optimize_function(plain, &fast));
  assert_close(sketch_run(&sketch, fast)[0], sketch_run(&sketch, plain)[0]);
  assert_int_equal(fast->results[0].node->op, OP_MatMul);
  library_free(sketch.library);
}

static void check_summed(Shape a, Shape b, int axis_count, bool merges) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_random_input(&sketch, a);
  Value products = build(builder, OP_BatchMatMulV2, VALUES(x, sketch_random_input(&sketch, b)),
                         ATTRS(attr_bool("adj_x", true)));
  Value axes = build_vector(builder, DTYPE_INT32, (const int64_t[]){0, 1, 2}, axis_count);
  Function *plain =
      sketch_finish(&sketch, VALUES(build_reduce(builder, OP_Sum, products, axes, a.rank == 3)));
  Function *fast;
  assert_ok(optimize_function(plain, &fast));
  assert_close(sketch_run(&sketch, fast)[0], sketch_run(&sketch, plain)[0]);
  assert_int_equal(count_in_program(fast, OP_BatchMatMulV2), !merges);
  library_free(sketch.library);
}

TEST(a_sum_over_a_whole_batch_of_products_is_one_product) {
  check_summed(SHAPE(3, 4, 5), SHAPE(3, 4, 2), 1, true);
  check_summed(SHAPE(2, 3, 4, 1), SHAPE(2, 3, 4, 6), 2, true);
  check_summed(SHAPE(2, 3, 4, 5), SHAPE(2, 3, 4, 6), 1, false);
  check_summed(SHAPE(3, 4, 5), SHAPE(3, 4, 2), 2, false);
  check_summed(SHAPE(3, 4, 5), SHAPE(1, 4, 2), 1, false);
  check_summed(SHAPE(3, 0, 5), SHAPE(3, 0, 2), 1, false);
}

/* One loop pushes rows and another sums their outer products, as the loops of
 * TensorFlow 1's gradients do. If `pushes_stray`, a taller matrix lies beneath them. */
static void check_stacked(bool pushes_stray, int products_inside) {
  Sketch sketch;
  CountedLoop loop;
  Builder *builder = sketch_begin(&sketch);
  Attrs attrs = ATTRS(attr_type("elem_type", DTYPE_FLOAT64));
  Value row = sketch_random_input(&sketch, SHAPE(1, UNITS));
  Value sum = sketch_random_input(&sketch, SHAPE(UNITS, UNITS));
  Value stack = build(builder, OP_StackV2, VALUES(build_int32(builder, -1)), attrs);
  if (pushes_stray) {
    build_binary(builder, OP_StackPushV2, stack, sum);
  }
  Builder *body = counted_loop_begin(&loop, builder, STEPS, VALUES(row));
  build_binary(body, OP_StackPushV2, stack, loop.state[0]);
  counted_loop_end(&loop, VALUES(build_unary(body, OP_Sin, loop.state[0])));
  body = counted_loop_begin(&loop, builder, STEPS + pushes_stray, VALUES(sum));
  Value popped = build(body, OP_StackPopV2, VALUES(stack), attrs);
  sum = build_add(body, loop.state[0], build_matmul(body, popped, popped, true, false));
  Function *plain =
      sketch_finish(&sketch, VALUES(node_output(counted_loop_end(&loop, VALUES(sum)), 0)));
  Function *fast;
  assert_ok(optimize_function(plain, &fast));
  assert_close(sketch_run(&sketch, fast)[0], sketch_run(&sketch, plain)[0]);
  assert_int_equal(count_in_loops(fast, OP_MatMul), products_inside);
  library_free(sketch.library);
}

TEST(a_sum_over_a_stack_moves_if_all_its_elements_have_one_shape) {
  check_stacked(false, 0);
  check_stacked(true, 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_product_on_the_input_sequence_moves_before_the_loop),
      cmocka_unit_test(a_weight_gradient_moves_after_the_loop),
      cmocka_unit_test(a_slice_of_columns_narrows_its_product),
      cmocka_unit_test(a_sum_over_a_whole_batch_of_products_is_one_product),
      cmocka_unit_test(a_sum_over_a_stack_moves_if_all_its_elements_have_one_shape),
      cmocka_unit_test(products_of_many_rows_stay),
      cmocka_unit_test(a_read_past_the_end_still_fails),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
