/* The strided copy and the reductions against plain loops, at sizes that reach their tiles, vectors
 * and chunks; and the kernels that work in place. */
#include <math.h>

#include "executor/invocation.h"
#include "tests/support/testing.h"

enum { MOST_INPUTS = 5 };

/* Runs a primitive on inputs of unknown shape, and releases them. Bit i of `last_uses` lets it
 * overwrite input i. */
static Tensor *apply(Op op, Tensor *const *inputs, int count, uint64_t last_uses) {
  Library *library = NULL;
  assert_ok(library_create(&library));
  Builder builder;
  builder_begin(&builder, library, "test");
  Value parameters[MOST_INPUTS];
  for (int i = 0; i < count; i++) {
    Type type = type_unknown_shape(inputs[i]->dtype);
    parameters[i] = builder_parameter(&builder, &type);
  }
  const Node *node = build_node(&builder, op, (Values){parameters, count}, NO_ATTRS);
  assert_ok(builder_take_status(&builder));
  Invocation invocation;
  assert_ok(invocation_prepare(&(KernelSetup){node, &library->arena}, &invocation));
  Tensor *output = NULL;
  KernelCall call = {.inputs = inputs, .outputs = &output, .last_uses = last_uses};
  assert_ok(invocation_run(&invocation, &call));
  for (int i = 0; i < count; i++) {
    tensor_release(inputs[i]);
  }
  library_free(library);
  return output;
}

static Tensor *vector_of(const int64_t *values, int count) {
  Tensor *vector = NULL;
  assert_ok(tensor_create_from(DTYPE_INT64, &SHAPE(count), values, &vector));
  return vector;
}

/* Small whole numbers, which every type holds and sums exactly. One tensor in four is large. */
static Tensor *random_tensor(Dice *dice) {
  static const DType dtypes[] = {DTYPE_FLOAT32, DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT32,
                                 DTYPE_INT64,   DTYPE_UINT8,   DTYPE_INT16};
  Shape shape = {.rank = 1 + dice_below(dice, 4)};
  int room = dice_below(dice, 4) == 0 ? 150000 : 2000;
  int first = dice_below(dice, shape.rank);
  for (int i = 0; i < shape.rank; i++) {
    int most = i == shape.rank - 1 ? room : 1 + (int)pow(room, dice_between(dice, 0, 0.7));
    int size = 1 + dice_below(dice, most);
    shape.dims[(first + i) % shape.rank] = size;
    room = room > size ? room / size : 1;
  }
  Tensor *tensor = NULL;
  assert_ok(tensor_create(dtypes[dice_below(dice, COUNT_OF(dtypes))], &shape, &tensor));
  for (int64_t i = 0; i < tensor->count; i++) {
    tensor_set_integer(tensor, i, dice_below(dice, 100));
  }
  return tensor;
}

static void position_of(const Shape *shape, int64_t index, int64_t *position) {
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    position[axis] = index % shape->dims[axis];
    index /= shape->dims[axis];
  }
}

/* Checks that output axis `a` walks input axis axes[a] from begin[a] in steps of strides[a],
 * wrapping around. */
static void check_walk(const Tensor *output, const Tensor *input, const int64_t *axes,
                       const int64_t *begin, const int64_t *strides) {
  int rank = input->shape.rank;
  for (int64_t i = 0; i < output->count; i++) {
    int64_t position[MAX_RANK];
    position_of(&output->shape, i, position);
    int64_t from = 0;
    for (int a = 0; a < rank; a++) {
      int64_t place = (begin[a] + position[a] * strides[a]) % input->shape.dims[axes[a]];
      from += place * shape_product(&input->shape, (int)axes[a] + 1, rank);
    }
    assert_int_equal(tensor_get_integer(output, i), tensor_get_integer(input, from));
  }
}

static const int64_t in_order[] = {0, 1, 2, 3};
static const int64_t zeros[] = {0, 0, 0, 0};
static const int64_t ones[] = {1, 1, 1, 1};

TEST(transposes_match_a_plain_loop) {
  Dice dice = {1};
  for (int trial = 0; trial < 120; trial++) {
    Tensor *input = random_tensor(&dice);
    int64_t order[MAX_RANK] = {0};
    for (int i = 0; i < input->shape.rank; i++) {
      int other = dice_below(&dice, i + 1);
      order[i] = order[other];
      order[other] = i;
    }
    Tensor *inputs[] = {tensor_retain(input), vector_of(order, input->shape.rank)};
    Tensor *output = apply(OP_Transpose, inputs, 2, 0);
    assert_int_equal(output->count, input->count);
    check_walk(output, input, order, zeros, ones);
    tensor_release(output);
    tensor_release(input);
  }
}

TEST(slices_match_a_plain_loop) {
  Dice dice = {2};
  for (int trial = 0; trial < 200; trial++) {
    Tensor *input = random_tensor(&dice);
    int rank = input->shape.rank;
    int64_t bounds[3][MAX_RANK];
    Shape expected = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
      int64_t size = input->shape.dims[axis];
      int64_t stride = (const int64_t[]){1, 1, 1, 2, -1, -3}[dice_below(&dice, 6)];
      int64_t skipped = dice_below(&dice, 2) * dice_below(&dice, (int)size);
      bounds[0][axis] = stride > 0 ? skipped : size - 1 - skipped;
      bounds[1][axis] = stride > 0 ? INT64_MAX : INT64_MIN;
      bounds[2][axis] = stride;
      expected.dims[axis] = (size - skipped - 1) / (stride > 0 ? stride : -stride) + 1;
    }
    Tensor *inputs[] = {tensor_retain(input), vector_of(bounds[0], rank),
                        vector_of(bounds[1], rank), vector_of(bounds[2], rank)};
    Tensor *output = apply(OP_StridedSlice, inputs, 4, 0);
    assert_true(shape_equal(&output->shape, &expected));
    check_walk(output, input, in_order, bounds[0], bounds[2]);
    tensor_release(output);
    tensor_release(input);
  }
}

TEST(tiles_match_a_plain_loop) {
  Dice dice = {3};
  for (int trial = 0; trial < 60; trial++) {
    Tensor *input = random_tensor(&dice);
    int64_t multiples[] = {1, 1, 1, 1};
    int64_t multiple = 1 + dice_below(&dice, input->count > 2000 ? 2 : 40);
    multiples[dice_below(&dice, input->shape.rank)] = multiple;
    Tensor *inputs[] = {tensor_retain(input), vector_of(multiples, input->shape.rank)};
    Tensor *output = apply(OP_Tile, inputs, 2, 0);
    assert_int_equal(output->count, input->count * multiple);
    check_walk(output, input, in_order, zeros, ones);
    tensor_release(output);
    tensor_release(input);
  }
}

/* The sum or the maximum over the axes whose bits are set, as a flat tensor of `count`. */
static Tensor *reduce_plainly(Op op, const Tensor *input, int reduced, int64_t count) {
  Tensor *totals = NULL;
  assert_ok(tensor_create_zeroed(input->dtype, &SHAPE(count), &totals));
  for (int64_t i = 0; i < input->count; i++) {
    int64_t position[MAX_RANK];
    position_of(&input->shape, i, position);
    int64_t to = 0;
    for (int axis = 0; axis < input->shape.rank; axis++) {
      to = reduced >> axis & 1 ? to : to * input->shape.dims[axis] + position[axis];
    }
    int64_t total = tensor_get_integer(totals, to);
    int64_t value = tensor_get_integer(input, i);
    if (op == OP_Sum || value > total) {
      tensor_set_integer(totals, to, op == OP_Sum ? total + value : value);
    }
  }
  return totals;
}

static void check_reduction(Op op, Tensor *input, int reduced) {
  int64_t axes[MAX_RANK];
  int count = 0;
  for (int axis = 0; axis < input->shape.rank; axis++) {
    axes[count] = axis;
    count += reduced >> axis & 1;
  }
  Tensor *output = apply(op, (Tensor *[]){tensor_retain(input), vector_of(axes, count)}, 2, 0);
  Tensor *expected = reduce_plainly(op, input, reduced, output->count);
  assert_memory_equal(output->data, expected->data, tensor_byte_size(expected));
  tensor_release(expected);
  tensor_release(output);
  tensor_release(input);
}

TEST(reductions_match_a_plain_loop) {
  Dice dice = {4};
  for (int trial = 0; trial < 300; trial++) {
    Tensor *input = random_tensor(&dice);
    check_reduction(trial % 3 == 0 ? OP_Max : OP_Sum, input,
                    dice_below(&dice, 1 << input->shape.rank));
  }
}

TEST(tall_and_narrow_matrices_reduce_along_either_axis) {
  const DType dtypes[] = {DTYPE_FLOAT32, DTYPE_FLOAT64, DTYPE_INT8};
  Dice dice = {5};
  for (int trial = 0; trial < 200; trial++) {
    Tensor *input = NULL;
    Shape shape = SHAPE(1 + dice_below(&dice, 300), 2 + dice_below(&dice, 7));
    assert_ok(tensor_create(dtypes[trial % COUNT_OF(dtypes)], &shape, &input));
    for (int64_t i = 0; i < input->count; i++) {
      tensor_set_integer(input, i, dice_below(&dice, 100));
    }
    check_reduction(trial % 4 < 2 ? OP_Max : OP_Sum, input, 1 + trial % 2);
  }
}

TEST(long_sums_stay_accurate_along_either_axis) {
  enum { LENGTH = 1 << 20 };
  for (int64_t axis = 0; axis < 2; axis++) {
    Tensor *tenths =
        apply(OP_Fill,
              (Tensor *[]){vector_of((int64_t[]){axis ? 2 : LENGTH, axis ? LENGTH : 2}, 2),
                           tensor_from_text("float32 0.1")},
              2, 0);
    Tensor *sums = apply(OP_Sum, (Tensor *[]){tenths, vector_of(&axis, 1)}, 2, 0);
    assert_true(fabs(tensor_get_real(sums, 1) / (LENGTH * (double)0.1F) - 1) < 2e-6);
    tensor_release(sums);
  }
}

TEST(appending_moves_a_sequence_only_now_and_then) {
  Tensor *sequence = tensor_from_text("int32[0,2] []");
  int moves = 0;
  for (int i = 0; i < 1000; i++) {
    uintptr_t before = (uintptr_t)sequence;
    Tensor *row = tensor_from_text("int32 [[0,7]]");
    tensor_set_integer(row, 0, i);
    sequence = apply(OP_ConcatV2, (Tensor *[]){sequence, row, tensor_from_text("int32 0")}, 3, 1);
    moves += (uintptr_t)sequence != before;
  }
  assert_in_range(moves, 1, 12);
  assert_true(shape_equal(&sequence->shape, &SHAPE(1000, 2)));
  for (int i = 0; i < 1000; i++) {
    assert_int_equal(tensor_get_integer(sequence, 2 * i), i);
  }
  tensor_release(sequence);
}

TEST(a_scatter_overwrites_only_what_it_owns) {
  for (int is_shared = 0; is_shared < 2; is_shared++) {
    Tensor *table = tensor_from_text("int32 [1,2]");
    uintptr_t address = (uintptr_t)table;
    Tensor *other = is_shared ? tensor_retain(table) : tensor_from_text("int32 [1,2]");
    Tensor *inputs[] = {table, tensor_from_text("int32 [[1]]"), tensor_from_text("int32 [5]")};
    Tensor *updated = apply(OP_TensorScatterAdd, inputs, 3, 1);
    assert_int_equal((uintptr_t)updated == address, !is_shared);
    assert_tensor(updated, "int32 [1,7]");
    assert_tensor(other, "int32 [1,2]");
    tensor_release(updated);
    tensor_release(other);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(transposes_match_a_plain_loop),
      cmocka_unit_test(slices_match_a_plain_loop),
      cmocka_unit_test(tiles_match_a_plain_loop),
      cmocka_unit_test(reductions_match_a_plain_loop),
      cmocka_unit_test(tall_and_narrow_matrices_reduce_along_either_axis),
      cmocka_unit_test(long_sums_stay_accurate_along_either_axis),
      cmocka_unit_test(appending_moves_a_sequence_only_now_and_then),
      cmocka_unit_test(a_scatter_overwrites_only_what_it_owns),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
