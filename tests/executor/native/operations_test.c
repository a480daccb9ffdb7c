/* Every element-wise operation gives the same bits in both tiers, at the edges of its types too. */
#include <math.h>

#include "executor/elements/operation.h"
#include "tests/support/sketch.h"
#include "tests/support/tiers.h"

enum { EDGE_COUNT = 12, PAIR_COUNT = EDGE_COUNT * EDGE_COUNT, MOST_RESULTS = 256 };

/* The operands: `safe` is neither 0 nor negative, and `nonzero` may be -1. */
enum { X, Y, SAFE, NONZERO, OPERAND_COUNT };

static void set_edge(Tensor *tensor, int64_t index, int edge) {
  static const double REALS[EDGE_COUNT] = {0,  -0.0, 1,    -1,       0.3,       -2.5,
                                           90, -3e9, 1e30, INFINITY, -INFINITY, NAN};
  int64_t highest = tensor->dtype == DTYPE_INT32 ? INT32_MAX : INT64_MAX;
  int64_t integers[EDGE_COUNT] = {0, 1, -1, 2, -7, 31, 32, 64, 46341, highest, -highest, ~highest};
  if (dtype_is_floating(tensor->dtype)) {
    tensor_set_real(tensor, index, REALS[edge]);
  } else {
    tensor_set_integer(tensor, index, tensor->dtype == DTYPE_BOOL ? edge % 2 : integers[edge]);
  }
}

static void set_pair(Tensor **inputs, int64_t index, int pair) {
  set_edge(inputs[X], index, pair / EDGE_COUNT);
  set_edge(inputs[Y], index, pair % EDGE_COUNT);
  set_edge(inputs[NONZERO], index, pair % EDGE_COUNT > 0 ? pair % EDGE_COUNT : 1);
  set_edge(inputs[SAFE], index, 5 + pair % 5);
}

static Value apply(Builder *builder, const Operation *operation, const Value *operands) {
  if (operation->op == OP_Cast) {
    return build_cast(builder, operands[X], operation->result);
  }
  if (operation->op == OP_SelectV2) {
    Value is_equal = build_binary(builder, OP_Equal, operands[X], operands[SAFE]);
    return build_select(builder, is_equal, operands[X], operands[Y]);
  }
  static const int second[] = {
      [GUARD_NONE] = Y, [GUARD_NOT_ZERO] = NONZERO, [GUARD_NOT_NEGATIVE] = SAFE};
  Value inputs[] = {operands[X],
                    operands[second[operation_guard(operation->op, operation->operand)]],
                    operands[SAFE]};
  return build(builder, operation->op, (Values){inputs, operation->arity}, NO_ATTRS);
}

/* The result of each operation on this type, passed through Select so that it ends a chain. */
static Values apply_all(Builder *builder, const Value *operands) {
  const ElementLoops *table = VECTOR_SELECT(element_loops);
  Value *results = builder_new_values(builder, MOST_RESULTS);
  Value is_equal = build_binary(builder, OP_Equal, operands[SAFE], operands[SAFE]);
  int count = 0;
  for (const Operation *row = table->operations; row < table->operations + table->count; row++) {
    if (row->operand == value_dtype(operands[X]) && row->expression && row->op != OP_Sum &&
        !dtype_is_complex(row->result)) {
      Value result = apply(builder, row, operands);
      results[count++] = build_select(builder, is_equal, result, build_zeros_like(builder, result));
    }
  }
  return (Values){results, count};
}

/* Goes round once. Its variables are a flag and the results. */
static Values apply_all_in_loop(Builder *builder, const Value *operands) {
  Builder condition;
  Builder body;
  builder_begin_inside(&condition, builder, "condition");
  builder_begin_inside(&body, builder, "body");
  Values results = apply_all(&body, operands);
  Value *next = (Value *)results.items;
  Value *initial = builder_new_values(builder, MOST_RESULTS);
  next[results.count] = build_scalar(&body, DTYPE_BOOL, 0);
  Value flag = NO_VALUE;
  for (int i = 0; i <= results.count; i++) {
    initial[i] = build_scalar(builder, value_dtype(next[i]), 1);
    flag = builder_parameter(&condition, value_type(initial[i]));
    builder_parameter(&body, value_type(initial[i]));
  }
  builder_return(&condition, VALUES(flag));
  builder_return(&body, (Values){next, results.count + 1});
  Node *loop = build_loop(builder, (Values){initial, results.count + 1}, &condition, &body);
  for (int i = 0; i < results.count; i++) {
    initial[i] = node_output(loop, i);
  }
  return (Values){initial, results.count};
}

static void compare_operations(DType dtype, Shape shape) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value operands[OPERAND_COUNT];
  Tensor *inputs[OPERAND_COUNT];
  for (int i = 0; i < OPERAND_COUNT; i++) {
    assert_ok(tensor_create(dtype, &shape, &inputs[i]));
    assert_ok(arena_adopt_tensor(&sketch.library->arena, inputs[i]));
    operands[i] = builder_parameter(builder, &(Type){.dtype = dtype, .shape = shape});
  }
  bool is_scalar = shape.rank == 0;
  Values results = is_scalar ? apply_all_in_loop(builder, operands) : apply_all(builder, operands);
  Tiers tiers = tiers_compile(sketch_finish(&sketch, results));
  assert_true(count_in_source(tiers.native, is_scalar ? "Status loop_" : "void chain_") > 0);
  for (int pair = 0; pair < PAIR_COUNT; pair++) {
    set_pair(inputs, is_scalar ? 0 : pair, pair);
    if (is_scalar || pair == PAIR_COUNT - 1) {
      Tensor **outputs;
      assert_ok(tiers_run(&tiers, inputs, &outputs));
    }
  }
  tiers_free(&tiers);
  library_free(sketch.library);
}

TEST(scalar_operations_agree) {
  static const DType DTYPES[] = {DTYPE_BOOL, DTYPE_INT32, DTYPE_INT64, DTYPE_FLOAT32,
                                 DTYPE_FLOAT64};
  for (int i = 0; i < COUNT_OF(DTYPES); i++) {
    compare_operations(DTYPES[i], SHAPE_SCALAR);
  }
}

TEST(fused_operations_agree) {
  compare_operations(DTYPE_INT32, SHAPE(PAIR_COUNT));
  compare_operations(DTYPE_FLOAT32, SHAPE(PAIR_COUNT));
}

TEST(constants_keep_their_bits) {
  static const char *const CONSTANTS[][2] = {{"float32 0.1", "float32 -3.4028235e38"},
                                             {"float32 -0.0", "float32 1e-40"},
                                             {"float64 0.30000000000000004", "float64 -1e22"},
                                             {"float64 inf", "float64 1e-310"},
                                             {"int32 -2147483648", "int32 -5"},
                                             {"int64 -9223372036854775808", "int64 4294967296"}};
  enum { COUNT = COUNT_OF(CONSTANTS) };
  for (int column = 0; column < 2; column++) {
    Sketch sketch;
    Builder *builder = sketch_begin(&sketch);
    Value values[COUNT];
    for (int i = 0; i < COUNT; i++) {
      values[i] = sketch_input(&sketch, CONSTANTS[i][column]);
    }
    CountedLoop loop;
    Builder *body = counted_loop_begin(&loop, builder, 1, (Values){values, COUNT});
    for (int i = 0; i < COUNT; i++) {
      Value negated = build_unary(body, OP_Neg, build_from_text(body, CONSTANTS[i][column]));
      loop.state[i] = build_subtract(body, loop.state[i], negated);
    }
    Node *node = counted_loop_end(&loop, (Values){loop.state, COUNT});
    for (int i = 0; i < COUNT; i++) {
      values[i] = node_output(node, i);
    }
    Tiers tiers = tiers_compile(sketch_finish(&sketch, (Values){values, COUNT}));
    Tensor **outputs;
    assert_ok(tiers_run(&tiers, sketch.inputs, &outputs));
    tiers_free(&tiers);
    library_free(sketch.library);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      native_test(scalar_operations_agree),
      native_test(fused_operations_agree),
      native_test(constants_keep_their_bits),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
