/* Seeded random programs have the same outcome in both tiers. */
#include "executor/kernel.h"
#include "functions/build/list_shorthands.h"
#include "tests/support/programs.h"
#include "tests/support/random_program.h"
#include "tests/support/tiers.h"

enum { TENSOR_SEEDS = 6, INTEGER_SEEDS = 8, RUNS = 24, WIDTH = 4, MOST_ARMS = 3 };

static void compare_tensor_program(uint64_t seed) {
  Library *library;
  assert_ok(library_create(&library));
  Function *root = random_program(library, (RandomProgramOptions){seed, 2, seed % 3 == 0, true});
  if (seed % 2 == 0) {
    assert_ok(optimize_function(root, &root));
  }
  Tiers tiers = tiers_compile(root);
  for (int run = 0; run < RUNS; run++) {
    Tensor *inputs[RANDOM_PROGRAM_INPUTS];
    random_program_inputs(seed * RUNS + run, inputs);
    Tensor **outputs;
    assert_ok(tiers_run(&tiers, inputs, &outputs));
    for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
      tensor_release(inputs[i]);
    }
  }
  tiers_free(&tiers);
  library_free(library);
}

TEST(programs_on_tensors_agree) {
  for (uint64_t seed = 1; seed <= TENSOR_SEEDS; seed++) {
    compare_tensor_program(seed);
  }
}

/* The variables of a random program on integers, which overflows, and now and then divides by zero
 * or misses its list. With an unknown shape, the same dice build the same program on tensors. */
typedef struct {
  Builder *builder;
  Dice *dice;
  Type type;
  int depth;
  Value values[WIDTH + 1]; /* The last is a list. */
} Variables;

static void build_statements(Variables *variables);

static Value *pick(Variables *variables) {
  return &variables->values[dice_below(variables->dice, WIDTH)];
}

static Value pick_below(Variables *variables, int limit) {
  Builder *builder = variables->builder;
  return build_binary(builder, OP_FloorMod, *pick(variables), build_int32(builder, limit));
}

static Variables enter(const Variables *outer, Builder *builder) {
  builder_begin_inside(builder, outer->builder, "inner");
  Variables inner = *outer;
  inner.builder = builder;
  inner.depth--;
  return inner;
}

static void take_outputs(Variables *variables, const Node *node) {
  for (int i = 0; i <= WIDTH; i++) {
    variables->values[i] = node_output(node, i);
  }
}

static void build_arithmetic(Variables *variables) {
  static const Op OPS[] = {OP_AddV2, OP_AddV2,      OP_Sub,        OP_Sub,     OP_Mul,
                           OP_AddV2, OP_BitwiseXor, OP_RightShift, OP_Maximum, OP_FloorDiv};
  Builder *builder = variables->builder;
  Op op = OPS[dice_below(variables->dice, COUNT_OF(OPS))];
  Value x = *pick(variables);
  Value y = build_add(builder, *pick(variables), build_int32(builder, 1));
  *pick(variables) = build_binary(builder, op, x, y);
}

static void build_swap(Variables *variables) {
  Value *first = pick(variables);
  Value *second = pick(variables);
  Value old = *first;
  *first = *second;
  *second = old;
}

static void build_list_access(Variables *variables) {
  Builder *builder = variables->builder;
  Value *list = &variables->values[WIDTH];
  Value shape = build_partial_shape(builder, &SHAPE_SCALAR);
  Value index = pick_below(variables, 8);
  Value *item = pick(variables);
  int kind = dice_below(variables->dice, 5);
  if (kind <= 1) {
    *list = build_binary(builder, OP_TensorListPushBack, *list, *item);
  } else if (kind == 2) {
    *list = build(builder, OP_TensorListSetItem, VALUES(*list, index, *item), NO_ATTRS);
  } else if (kind == 3) {
    *item = build_add(builder, *item, build_list_item(builder, *list, index, shape, DTYPE_INT32));
  } else {
    Node *pop = build_node(builder, OP_TensorListPopBack, VALUES(*list, shape),
                           ATTRS(attr_type("element_dtype", DTYPE_INT32)));
    *list = node_output(pop, 0);
    *item = build_add(builder, *item, node_output(pop, 1));
  }
}

static void build_random_branch(Variables *variables) {
  bool is_case = dice_below(variables->dice, 2);
  int count = is_case ? MOST_ARMS : 2;
  Value selector = pick_below(variables, MOST_ARMS + 1);
  if (!is_case) {
    selector = build_binary(variables->builder, OP_Less, selector, pick_below(variables, 5));
  }
  Builder arms[MOST_ARMS];
  for (int i = 0; i < count; i++) {
    Variables inner = enter(variables, &arms[i]);
    build_statements(&inner);
    builder_return(&arms[i], (Values){inner.values, WIDTH + 1});
  }
  take_outputs(variables,
               build_branch(variables->builder, is_case ? OP_Case : OP_If, selector, arms, count));
}

static void build_random_loop(Variables *variables) {
  Builder condition;
  Builder body;
  Variables inner = enter(variables, &body);
  builder_begin_inside(&condition, variables->builder, "condition");
  Value state[WIDTH + 2];
  memcpy(state, variables->values, sizeof variables->values);
  state[WIDTH + 1] = pick_below(variables, 4);
  for (int i = 0; i <= WIDTH; i++) {
    builder_parameter(&condition, value_type(state[i]));
    inner.values[i] = builder_parameter(&body, value_type(state[i]));
  }
  Value left = builder_parameter(&condition, &variables->type);
  builder_return(&condition,
                 VALUES(build_binary(&condition, OP_Greater, left, build_int32(&condition, 0))));
  Value next[WIDTH + 2];
  left = builder_parameter(&body, &variables->type);
  build_statements(&inner);
  memcpy(next, inner.values, sizeof inner.values);
  next[WIDTH + 1] = build_subtract(&body, left, build_int32(&body, 1));
  builder_return(&body, (Values){next, WIDTH + 2});
  take_outputs(variables,
               build_loop(variables->builder, (Values){state, WIDTH + 2}, &condition, &body));
}

static void build_statements(Variables *variables) {
  static void (*const KINDS[])(Variables *) = {build_arithmetic,    build_arithmetic,
                                               build_swap,          build_list_access,
                                               build_random_branch, build_random_loop};
  for (int count = 1 + dice_below(variables->dice, 4); count > 0; count--) {
    KINDS[dice_below(variables->dice, COUNT_OF(KINDS) - (variables->depth > 0 ? 0 : 2))](variables);
  }
}

static Function *integer_program(Library *library, uint64_t seed, Type type) {
  Builder builder;
  builder_begin(&builder, library, "integers");
  Variables variables = {&builder, &(Dice){seed}, type, 3};
  for (int i = 0; i < WIDTH; i++) {
    variables.values[i] = builder_parameter(&builder, &type);
  }
  Type element = type_scalar(DTYPE_INT32);
  Value *list = &variables.values[WIDTH];
  *list = build(&builder, OP_TensorListReserve,
                VALUES(build_partial_shape(&builder, &SHAPE_SCALAR), build_int32(&builder, 8)),
                ATTRS(attr_type("element_dtype", DTYPE_INT32)));
  for (int i = 0; i < 3; i++) {
    build_random_loop(&variables);
  }
  *list = build_list_stack(&builder, *list, &element);
  return finish_program(&builder, (Values){variables.values, WIDTH + 1});
}

/* Gives whether the run succeeded. Kernels are the reference for what both tiers share. */
static bool compare_integer_run(const Tiers *tiers, Function *boxed, Dice *dice) {
  Tensor *inputs[WIDTH];
  for (int i = 0; i < WIDTH; i++) {
    int most = dice_below(dice, 2) ? 10 : 1 << 29;
    assert_ok(tensor_create_scalar(DTYPE_INT32, dice_below(dice, 2 * most) - most, &inputs[i]));
    assert_ok(arena_adopt_tensor(&boxed->library->arena, inputs[i]));
  }
  Tensor **outputs;
  Tensor *expected[WIDTH + 1];
  Status status = tiers_run(tiers, inputs, &outputs);
  Status reference = run_function(boxed, inputs, expected);
  assert_string_equal(status_message(status), status_message(reference));
  for (int i = 0; !status && i <= WIDTH; i++) {
    assert_true(tensor_equal(outputs[i], expected[i]));
    tensor_release(expected[i]);
  }
  bool has_succeeded = !status;
  status_free(status);
  status_free(reference);
  return has_succeeded;
}

TEST(programs_on_integers_agree_with_each_other_and_with_the_kernels) {
  int successes = 0;
  for (uint64_t seed = 1; seed <= INTEGER_SEEDS; seed++) {
    Library *library;
    assert_ok(library_create(&library));
    Tiers tiers = tiers_compile(integer_program(library, seed, type_scalar(DTYPE_INT32)));
    Function *boxed = integer_program(library, seed, type_unknown_shape(DTYPE_INT32));
    Dice dice = {seed};
    for (int run = 0; run < RUNS; run++) {
      successes += compare_integer_run(&tiers, boxed, &dice);
    }
    tiers_free(&tiers);
    library_free(library);
  }
  assert_in_range(successes, INTEGER_SEEDS * RUNS / 3, INTEGER_SEEDS * RUNS - 1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      native_test(programs_on_tensors_agree),
      native_test(programs_on_integers_agree_with_each_other_and_with_the_kernels),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
