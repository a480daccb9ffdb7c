/* The typed loops of searches, gathers, scatters and remainders, against plain definitions. */
#include <math.h>

#include "tests/support/operands.h"

static const DType TYPES[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_FLOAT16, DTYPE_INT8,
                              DTYPE_INT16,   DTYPE_INT32,   DTYPE_INT64,   DTYPE_UINT8,
                              DTYPE_UINT16,  DTYPE_UINT32,  DTYPE_UINT64};

/* With many ties, and for some floats with NaNs. */
static Tensor *random_values(Dice *dice, DType dtype, const Shape *shape, bool has_nans) {
  Tensor *tensor;
  assert_ok(tensor_create(dtype, shape, &tensor));
  for (int64_t i = 0; i < tensor->count; i++) {
    bool is_nan = has_nans && dtype_is_floating(dtype) && dice_below(dice, 4) == 0;
    tensor_set_real(tensor, i,
                    is_nan ? NAN : dice_below(dice, 120) - (dtype_is_unsigned(dtype) ? 0 : 60));
  }
  return tensor;
}

static Tensor *run_with_int(Op op, Tensor *input, int value) {
  Tensor *inputs[] = {input, NULL};
  assert_ok(tensor_create_scalar(DTYPE_INT32, value, &inputs[1]));
  Tensor *output = run_op(op, inputs, 2, NO_ATTRS);
  tensor_release(inputs[1]);
  return output;
}

TEST(extremes_are_found_along_any_axis_in_any_type) {
  Dice dice = {1};
  for (int round = 0; round < 330; round++) {
    int64_t size = 1 + dice_below(&dice, round % 7 ? 40 : 300);
    int64_t inner = round % 2 ? 1 : 1 + dice_below(&dice, round % 5 ? 70 : 300);
    bool has_nans = round % 3 == 0;
    int sign = dice_below(&dice, 2) ? 1 : -1;
    Tensor *x =
        random_values(&dice, TYPES[round % COUNT_OF(TYPES)], &SHAPE(2, size, inner), has_nans);
    Tensor *places = run_with_int(sign > 0 ? OP_ArgMax : OP_ArgMin, x, 1);
    Tensor *extremes = run_with_int(sign > 0 ? OP_Max : OP_Min, x, 1);
    for (int64_t item = 0; item < places->count; item++) {
      double best = -INFINITY;
      int64_t place = 0;
      for (int64_t i = 0; i < size; i++) {
        double value = sign * tensor_get_real(x, (item / inner * size + i) * inner + item % inner);
        place = value > best ? i : place;
        best = value > best ? value : best;
      }
      assert_int_equal(tensor_get_integer(places, item), place);
      assert_true(has_nans || tensor_get_real(extremes, item) == sign * best);
    }
    tensor_release(x);
    tensor_release(places);
    tensor_release(extremes);
  }
}

static void check_top(Tensor *x, int k) {
  Library *library;
  Builder builder;
  assert_ok(library_create(&library));
  builder_begin(&builder, library, "top");
  Type type = type_of_tensor(x);
  Node *top = build(&builder, OP_TopKV2,
                    VALUES(builder_parameter(&builder, &type), build_int32(&builder, k)), NO_ATTRS)
                  .node;
  Function *function;
  Tensor *outputs[2];
  assert_ok(builder_finish(&builder, VALUES(node_output(top, 0), node_output(top, 1)), &function));
  assert_ok(run_function(function, &x, outputs));
  for (int64_t i = 0; i < x->count; i++) {
    int64_t rank = 0;
    for (int64_t j = 0; j < x->count; j++) {
      double difference = tensor_get_real(x, j) - tensor_get_real(x, i);
      rank += difference > 0 || (difference == 0 && j < i);
    }
    assert_true(rank >= k || (tensor_get_integer(outputs[1], rank) == i &&
                              tensor_get_real(outputs[0], rank) == tensor_get_real(x, i)));
  }
  tensor_release(outputs[0]);
  tensor_release(outputs[1]);
  library_free(library);
}

TEST(the_top_is_in_order_with_ties_by_index) {
  Dice dice = {2};
  for (int round = 0; round < 66; round++) {
    int length = 10 + dice_below(&dice, round % 2 ? 35 : 300);
    Tensor *x = random_values(&dice, TYPES[round % COUNT_OF(TYPES)], &SHAPE(length), false);
    check_top(x, round % 3 == 0 ? length : 1 + dice_below(&dice, round % 3 == 1 ? 9 : length));
    tensor_release(x);
  }
}

TEST(runs_of_any_width_are_gathered_and_summed) {
  enum { ROWS = 7, PICKS = 600 };
  Dice dice = {3};
  for (int round = 0; round < 44; round++) {
    int64_t width = 1 + round % 4 * (1 + round / 22 * 5);
    Tensor *table =
        random_whole_numbers(&dice, round % 2 ? DTYPE_FLOAT32 : DTYPE_INT16, &SHAPE(ROWS, width));
    Tensor *inputs[3] = {table};
    int64_t counts[ROWS] = {0};
    assert_ok(tensor_create(round % 3 ? DTYPE_INT32 : DTYPE_INT64, &SHAPE(PICKS), &inputs[1]));
    for (int i = 0; i < PICKS; i++) {
      tensor_set_integer(inputs[1], i, dice_below(&dice, ROWS));
      counts[tensor_get_integer(inputs[1], i)]++;
    }
    assert_ok(tensor_create_scalar(DTYPE_INT32, 0, &inputs[2]));
    inputs[0] = run_op(OP_GatherV2, inputs, 3, NO_ATTRS);
    tensor_set_integer(inputs[2], 0, ROWS);
    Tensor *sums = run_op(OP_UnsortedSegmentSum, inputs, 3, NO_ATTRS);
    for (int64_t i = 0; i < table->count; i++) {
      assert_int_equal(tensor_get_integer(sums, i),
                       counts[i / width] * tensor_get_integer(table, i));
    }
    for (int i = 0; i < COUNT_OF(inputs); i++) {
      tensor_release(inputs[i]);
    }
    tensor_release(table);
    tensor_release(sums);
  }
}

static double random_operand(Dice *dice, DType dtype) {
  static const double EDGES[] = {INT32_MIN, INT32_MAX, -1, 1, 3, 0.1, 0.3, 1e30, INFINITY};
  if (dice_below(dice, 3) == 0) {
    return EDGES[dice_below(dice, dtype == DTYPE_INT32 ? 5 : COUNT_OF(EDGES))];
  }
  return (dice_below(dice, 2) ? 1 : -1) * exp2(dice_between(dice, 0, 30));
}

TEST(remainders_are_exact) {
  const DType dtypes[] = {DTYPE_INT32, DTYPE_FLOAT32, DTYPE_FLOAT64};
  Dice dice = {4};
  for (int type = 0; type < COUNT_OF(dtypes); type++) {
    Tensor *inputs[2];
    for (int side = 0; side < 2; side++) {
      assert_ok(tensor_create(dtypes[type], &SHAPE(20000), &inputs[side]));
      for (int64_t i = 0; i < inputs[side]->count; i++) {
        tensor_set_real(inputs[side], i, random_operand(&dice, dtypes[type]));
      }
    }
    Tensor *rests = run_op(OP_Mod, inputs, 2, NO_ATTRS);
    for (int64_t i = 0; i < rests->count; i++) {
      double expected = fmod(tensor_get_real(inputs[0], i), tensor_get_real(inputs[1], i));
      assert_true(isnan(expected) ? isnan(tensor_get_real(rests, i))
                                  : tensor_get_real(rests, i) == expected);
    }
    tensor_release(inputs[0]);
    tensor_release(inputs[1]);
    tensor_release(rests);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(extremes_are_found_along_any_axis_in_any_type),
      cmocka_unit_test(the_top_is_in_order_with_ties_by_index),
      cmocka_unit_test(runs_of_any_width_are_gathered_and_summed),
      cmocka_unit_test(remainders_are_exact),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
