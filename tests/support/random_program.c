/* Grows a program one statement at a time. Each statement makes a vector from those in scope, and
 * control flow opens an inner scope that sees all of the outer one. Every die is rolled in a
 * statement of its own, so that a seed gives the same program under any compiler. */
#include "tests/support/random_program.h"

#include "functions/build/list_shorthands.h"

enum { WIDTH = 3, SCOPE_SIZE = 6 };

typedef struct {
  Builder *builder;
  Dice *dice;
  const RandomProgramOptions *options;
  int depth;
  Value vectors[SCOPE_SIZE]; /* The newest first. */
  Value scalar;
  Value integer; /* Never negative: n, or the counter of the nearest loop. */
} Scope;

/* A loop under construction. Variable 0 counts from zero. */
typedef struct {
  Builder condition;
  Builder body;
  Scope scope;
  Value tested[3];
  Value state[3];
  Value initial[3];
  int count;
} RandomLoop;

static Value build_block(Scope *scope);

static Type vector_type(const Scope *scope) {
  return scope->options->hides_shapes ? type_unknown_shape(DTYPE_FLOAT64)
                                      : type_of(DTYPE_FLOAT64, &SHAPE(WIDTH));
}

static void remember(Scope *scope, Value vector) {
  memmove(scope->vectors + 1, scope->vectors, sizeof(Value) * (SCOPE_SIZE - 1));
  scope->vectors[0] = vector;
}

static Value pick(const Scope *scope) {
  return scope->vectors[dice_below(scope->dice, SCOPE_SIZE)];
}

static Scope enter(const Scope *outer, Builder *inner, const char *name) {
  builder_begin_inside(inner, outer->builder, name);
  Scope scope = *outer;
  scope.builder = inner;
  scope.depth--;
  return scope;
}

/* The integer in scope, shifted at random and brought below `limit`. */
static Value pick_integer(const Scope *scope, int limit) {
  Builder *builder = scope->builder;
  Value shift = build_int32(builder, dice_below(scope->dice, limit));
  Value sum = build_add(builder, scope->integer, shift);
  return build_binary(builder, OP_FloorMod, sum, build_int32(builder, limit));
}

static Value build_sum(Builder *builder, Value vector) {
  return build_reduce(builder, OP_Sum, vector, build_int32(builder, 0), false);
}

static Value build_arithmetic(const Scope *scope) {
  static const Op joins[] = {OP_AddV2, OP_Sub, OP_Mul};
  static const Op squashes[] = {OP_Tanh, OP_Sin, OP_Cos, OP_Sigmoid};
  Builder *builder = scope->builder;
  Value other = pick(scope);
  int kind = dice_below(scope->dice, 6);
  if (kind == 0) {
    other = scope->scalar;
  } else if (kind == 1) {
    other = build_sum(builder, other);
  } else if (kind == 2) {
    Value index = pick_integer(scope, WIDTH);
    other = build(builder, OP_GatherV2, VALUES(other, index, build_int32(builder, 0)), NO_ATTRS);
  } else if (kind == 3) {
    other = build_element(builder, other, dice_below(scope->dice, WIDTH));
  }
  Op join = joins[dice_below(scope->dice, COUNT_OF(joins))];
  Op squash = squashes[dice_below(scope->dice, COUNT_OF(squashes))];
  return build_unary(builder, squash, build_binary(builder, join, scope->vectors[0], other));
}

static Value build_random_branch(const Scope *scope) {
  Builder *builder = scope->builder;
  int kind = dice_below(scope->dice, 3);
  int count = kind == 0 ? 3 : 2;
  Value selector = pick_integer(scope, 4);
  if (kind == 1) {
    selector = build_binary(builder, OP_Less, selector, build_int32(builder, 2));
  } else if (kind == 2) {
    Value sum = build_sum(builder, pick(scope));
    selector = build_binary(builder, OP_Greater, sum, build_scalar_like(builder, sum, 0.3));
  }
  Builder arms[3];
  for (int i = 0; i < count; i++) {
    Scope arm = enter(scope, &arms[i], "arm");
    Value result = dice_below(scope->dice, 4) == 0 ? pick(&arm) : build_block(&arm);
    builder_return(&arms[i], VALUES(result));
  }
  return node_output(build_branch(builder, kind == 0 ? OP_Case : OP_If, selector, arms, count), 0);
}

static Value build_random_call(const Scope *scope) {
  Builder callee;
  Scope inner = enter(scope, &callee, "callee");
  Type type = vector_type(scope);
  remember(&inner, builder_parameter(&callee, &type));
  builder_return(&callee, VALUES(build_block(&inner)));
  return node_output(build_closure_call(scope->builder, VALUES(pick(scope)), &callee), 0);
}

static Value carry(RandomLoop *loop, Value initial, Type type) {
  loop->initial[loop->count] = initial;
  loop->tested[loop->count] = builder_parameter(&loop->condition, &type);
  loop->state[loop->count] = builder_parameter(&loop->body, &type);
  return loop->state[loop->count++];
}

/* Variable 1 is a vector. */
static void begin_loop(RandomLoop *loop, const Scope *outer) {
  loop->count = 0;
  builder_begin_inside(&loop->condition, outer->builder, "condition");
  loop->scope = enter(outer, &loop->body, "body");
  loop->scope.integer = carry(loop, build_int32(outer->builder, 0), type_scalar(DTYPE_INT32));
  remember(&loop->scope, carry(loop, pick(outer), vector_type(outer)));
}

/* Runs `trips` times, and only while `also` holds unless that is "none". */
static Node *end_loop(RandomLoop *loop, Value trips, Value also, Value vector, Value third) {
  Builder *condition = &loop->condition;
  Value proceeds = build_binary(condition, OP_Less, loop->tested[0], trips);
  if (also.node) {
    proceeds = build_binary(condition, OP_LogicalAnd, proceeds, also);
  }
  builder_return(condition, VALUES(proceeds));
  Value counter = build_add(&loop->body, loop->state[0], build_int32(&loop->body, 1));
  builder_return(&loop->body, VALUES(counter, vector, third));
  return build_loop(condition->outer, (Values){loop->initial, 3}, condition, &loop->body);
}

/* Two vectors that trade places, for a number of trips that may depend on them. */
static Value build_plain_loop(const Scope *scope) {
  RandomLoop loop;
  Value trips = pick_integer(scope, 4);
  begin_loop(&loop, scope);
  remember(&loop.scope, carry(&loop, pick(scope), vector_type(scope)));
  Value also = NO_VALUE;
  if (dice_below(scope->dice, 2) == 0) {
    Value sum = build_sum(&loop.condition, loop.tested[1]);
    also =
        build_binary(&loop.condition, OP_Less, sum, build_scalar_like(&loop.condition, sum, 2.1));
  }
  Value first = build_block(&loop.scope);
  Node *node = end_loop(&loop, trips, also, first, pick(&loop.scope));
  return node_output(node, 1 + dice_below(scope->dice, 2));
}

/* Reads one list and fills another, whose rows are then summed. */
static Value build_scan(const Scope *scope) {
  Builder *builder = scope->builder;
  Attrs elements = ATTRS(attr_type("element_dtype", DTYPE_FLOAT64));
  Value shape = INT32_VECTOR(builder, WIDTH);
  Value first = pick(scope);
  Value rows = build_pack(builder, VALUES(first, pick(scope), scope->vectors[0]));
  Value source = build_binary(builder, OP_TensorListFromTensor, rows, shape);
  Value empty =
      build(builder, OP_TensorListReserve, VALUES(shape, build_int32(builder, 3)), elements);
  Value trips = pick_integer(scope, 4);
  Type vector = vector_type(scope);
  RandomLoop loop;
  begin_loop(&loop, scope);
  Value list =
      carry(&loop, dice_below(scope->dice, 3) == 0 ? source : empty, list_type(builder, &vector));
  Value read = dice_below(scope->dice, 3) == 0 ? list : source;
  Value index = pick_integer(&loop.scope, 3);
  remember(&loop.scope,
           build(&loop.body, OP_TensorListGetItem, VALUES(read, index, shape), elements));
  Value item = build_block(&loop.scope);
  index = dice_below(scope->dice, 3) == 0 ? pick_integer(&loop.scope, 2) : loop.state[0];
  list = build(&loop.body, OP_TensorListSetItem, VALUES(list, index, item), NO_ATTRS);
  Node *node = end_loop(&loop, trips, NO_VALUE, item, list);
  Value stack = build(builder, OP_TensorListStack, VALUES(node_output(node, 2), shape), elements);
  return build_unary(builder, OP_Sin, build_sum(builder, stack));
}

/* Carries a vector that gains three elements in each iteration. */
static Value build_growing_loop(const Scope *scope) {
  Builder *builder = scope->builder;
  Value trips = pick_integer(scope, 3);
  RandomLoop loop;
  begin_loop(&loop, scope);
  Value history = carry(&loop, pick(scope), type_unknown_shape(DTYPE_FLOAT64));
  Value item = build_block(&loop.scope);
  Value scaled = build_multiply(&loop.body, history, scope->scalar);
  history = build_concat(&loop.body, VALUES(scaled, item), 0);
  Node *node = end_loop(&loop, trips, NO_VALUE, item, history);
  Value sum = build_add(builder, node_output(node, 1), build_sum(builder, node_output(node, 2)));
  Value fitted = build_reshape(builder, sum, INT32_VECTOR(builder, WIDTH));
  return build_unary(builder, OP_Sin, fitted);
}

/* f(x, s, k) = k > 0 ? block(f(block(x), s, k - 1)) : x */
static Function *build_recursive_function(const Scope *outer) {
  Builder builder;
  builder_begin(&builder, outer->builder->library, "recursive");
  Type type = vector_type(outer);
  Scope scope = {&builder, outer->dice, outer->options, outer->depth};
  Value x = builder_parameter(&builder, &type);
  scope.scalar = builder_parameter(&builder, value_type(outer->scalar));
  scope.integer = builder_parameter(&builder, value_type(outer->integer));
  for (int i = 0; i < SCOPE_SIZE; i++) {
    scope.vectors[i] = x;
  }
  builder.function->declared_results = &type;
  builder.function->result_count = 1;
  Builder arms[2];
  Scope deeper = enter(&scope, &arms[0], "deeper");
  Value lower = build_subtract(&arms[0], scope.integer, build_int32(&arms[0], 1));
  Value operand = build_block(&deeper);
  Node *call = build_control(&arms[0], OP_StatefulPartitionedCall,
                             VALUES(operand, scope.scalar, lower), &builder.function, 1);
  remember(&deeper, node_output(call, 0));
  builder_return(&arms[0], VALUES(build_arithmetic(&deeper)));
  builder_begin_inside(&arms[1], &builder, "bottom");
  builder_return(&arms[1], VALUES(x));
  Value remains = build_binary(&builder, OP_Greater, scope.integer, build_int32(&builder, 0));
  Value result = node_output(build_branch(&builder, OP_If, remains, arms, 2), 0);
  Function *function;
  assert_ok(builder_finish(&builder, VALUES(result), &function));
  return function;
}

static Value build_recursion(const Scope *scope) {
  Function *function = build_recursive_function(scope);
  Value levels = pick_integer(scope, 3);
  return node_output(build_control(scope->builder, OP_StatefulPartitionedCall,
                                   VALUES(pick(scope), scope->scalar, levels), &function, 1),
                     0);
}

static Value build_control_flow(const Scope *scope) {
  switch (dice_below(scope->dice, scope->options->has_recursion ? 8 : 7)) {
  case 0:
  case 1:
    return build_random_branch(scope);
  case 2:
  case 3:
    return build_plain_loop(scope);
  case 4:
    return build_scan(scope);
  case 5:
    return build_growing_loop(scope);
  case 6:
    return build_random_call(scope);
  default:
    return build_recursion(scope);
  }
}

static Value build_block(Scope *scope) {
  remember(scope, build_arithmetic(scope));
  int count = scope->depth > 0 ? 1 + dice_below(scope->dice, 2) : 0;
  for (int i = 0; i < count; i++) {
    remember(scope, build_control_flow(scope));
    remember(scope, build_arithmetic(scope));
  }
  return scope->vectors[0];
}

Function *random_program(Library *library, RandomProgramOptions options) {
  Dice dice = {options.seed};
  Builder builder;
  builder_begin(&builder, library, "random_program");
  Scope scope = {&builder, &dice, &options, options.depth};
  Type vector = vector_type(&scope);
  Type scalar = type_scalar(DTYPE_FLOAT64);
  Type integer = type_scalar(DTYPE_INT32);
  for (int i = 0; i < SCOPE_SIZE; i++) {
    scope.vectors[i] = i < 2 ? builder_parameter(&builder, &vector) : scope.vectors[i - 2];
  }
  scope.scalar = builder_parameter(&builder, &scalar);
  scope.integer = builder_parameter(&builder, &integer);
  Value first = build_block(&scope);
  Value second = build_sum(&builder, build_multiply(&builder, first, pick(&scope)));
  Function *function;
  assert_ok(builder_finish(&builder, VALUES(first, second), &function));
  assert_ok(library_update_effects(function));
  return function;
}

void random_program_inputs(uint64_t seed, Tensor *inputs[RANDOM_PROGRAM_INPUTS]) {
  Dice dice = {~seed};
  for (int i = 0; i < 3; i++) {
    assert_ok(tensor_create(DTYPE_FLOAT64, i < 2 ? &SHAPE(WIDTH) : &SHAPE_SCALAR, &inputs[i]));
    for (int64_t k = 0; k < inputs[i]->count; k++) {
      tensor_set_real(inputs[i], k, dice_between(&dice, -1, 1));
    }
  }
  assert_ok(tensor_create_scalar(DTYPE_INT32, dice_below(&dice, 4), &inputs[3]));
}
