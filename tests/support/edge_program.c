/* The statements of edge_program: effects, branches, calls and loops. */
#include "tests/support/edge_program.h"

#include "functions/build/list_shorthands.h"
#include "functions/build/loop_builder.h"
#include "functions/ops/sizes.h"
#include "lowering/passes/passes.h"
#include "tests/support/edge_scope.h"
#include "tests/support/threaded.h"

static void build_block(EdgeScope *scope, int length);

static EdgeScope enter(const EdgeScope *outer, Builder *inner) {
  EdgeScope scope = *outer;
  scope.builder = inner;
  scope.depth--;
  return scope;
}

/* A few statements, and then a value of this type, which they have most likely made. */
static Value build_result(EdgeScope *scope, Type type) {
  build_block(scope, dice_below(scope->dice, 5));
  return pick_typed(scope, type);
}

static Value build_effect(const EdgeScope *scope) {
  Builder *builder = scope->builder;
  Value handle = build(builder, OP_VarHandleOp, NO_VALUES,
                       ATTRS(attr_string("shared_name", EDGE_VARIABLE),
                             attr_type("dtype", DTYPE_INT32), attr_shape("shape", &SHAPE_SCALAR)));
  Value number = pick_index(scope, 12);
  switch (dice_below(scope->dice, 4)) {
  case 0:
    build_print(builder, number);
    return NO_VALUE;
  case 1:
    build_check_below(builder, "assertion", number, 11);
    return NO_VALUE;
  case 2:
    build_node(builder, OP_AssignAddVariableOp, VALUES(handle, number), NO_ATTRS);
    return NO_VALUE;
  default:
    return build(builder, OP_ReadVariableOp, VALUES(handle),
                 ATTRS(attr_type("dtype", DTYPE_INT32)));
  }
}

/* A value that waits for an op whose result nothing uses. */
static Value build_wait(const EdgeScope *scope) {
  Builder *builder = scope->builder;
  Value awaited = build_random_op(scope);
  Value value = build_unary(builder, OP_Identity, pick_value(scope));
  if (awaited.node && awaited.node->function == builder->function) {
    Node **controls;
    assert_ok(ARENA_COPY(&builder->library->arena, &controls, &awaited.node, 1));
    value.node->controls = (Nodes){controls, 1};
  }
  return value;
}

static Value build_random_branch(const EdgeScope *scope) {
  int count = 2 + one_in(scope, 3);
  Value selector = count == 2 ? pick_predicate(scope) : pick_index(scope, 4);
  Type type = *value_type(pick_value(scope));
  Builder arms[3];
  for (int i = 0; i < count; i++) {
    builder_begin_inside(&arms[i], scope->builder, "arm");
    EdgeScope arm = enter(scope, &arms[i]);
    builder_return(&arms[i], VALUES(build_result(&arm, type)));
  }
  return node_output(
      build_branch(scope->builder, count == 2 ? OP_If : OP_Case, selector, arms, count), 0);
}

static Value build_random_call(const EdgeScope *scope) {
  Builder callee;
  builder_begin_inside(&callee, scope->builder, "callee");
  EdgeScope inner = enter(scope, &callee);
  build_block(&inner, 3);
  builder_return(&callee, VALUES(inner.values[0]));
  return node_output(build_closure_call(scope->builder, NO_VALUES, &callee), 0);
}

/* Variable 0 counts from zero. */
static EdgeScope begin_loop(LoopBuilder *loop, const EdgeScope *outer) {
  assert_true(loop_begin(loop, outer->builder, "condition", "body", 4));
  EdgeScope scope = enter(outer, &loop->body);
  scope.integers[1] = loop->state[loop_carry_counter(loop, build_int32(outer->builder, 0), 1)];
  return scope;
}

static Value build_bound(LoopBuilder *loop, Value trips) {
  return build_binary(&loop->condition, OP_Less, loop->tested[0], trips);
}

static int carry_value(LoopBuilder *loop, EdgeScope *inner, Value initial) {
  int at = loop_carry(loop, initial, value_type(initial));
  scope_add(inner, loop->state[at]);
  return at;
}

/* Two values, for a few trips or none, and perhaps only until something computed says stop. */
static Value build_plain_loop(const EdgeScope *scope) {
  LoopBuilder loop;
  Value trips = pick_index(scope, 5);
  EdgeScope inner = begin_loop(&loop, scope);
  for (int i = 1; i <= 2; i++) {
    carry_value(&loop, &inner, pick_value(scope));
  }
  for (int i = 1; i <= 2; i++) {
    loop.next[i] = build_result(&inner, *value_type(loop.state[i]));
  }
  Value proceeds = build_bound(&loop, trips);
  if (one_in(scope, 2)) {
    Value starts = build_scalar(scope->builder, DTYPE_BOOL, true);
    int at = loop_carry(&loop, starts, value_type(starts));
    loop.next[at] = pick_predicate(&inner);
    proceeds = build_binary(&loop.condition, OP_LogicalAnd, proceeds, loop.tested[at]);
  }
  return node_output(loop_end(&loop, proceeds), 1 + dice_below(scope->dice, 2));
}

static Value build_list_of(const EdgeScope *scope, const Type *row, int64_t length) {
  Type rows = *row;
  assert_ok(shape_insert(&rows.shape, 0, length));
  return build_binary(scope->builder, OP_TensorListFromTensor, pick_typed(scope, rows),
                      build_partial_shape(scope->builder, &row->shape));
}

static Value build_read(Builder *builder, Value list, Value index, const Type *row) {
  return build_list_item(builder, list, index, build_partial_shape(builder, &row->shape),
                         row->dtype);
}

/* A scan, or a map whose elements each run a loop of their own. Gives what it emits, stacked. */
static Value build_map(const EdgeScope *scope) {
  Builder *builder = scope->builder;
  bool is_scan = one_in(scope, 3);
  int64_t length = !is_scan && scope->depth >= 2 ? 37 : scope->sizes[0] % 5;
  Type row = pick_type(scope);
  row.shape = one_in(scope, 2) || row.shape.rank > 1 ? SHAPE_SCALAR : row.shape;
  Value source = build_list_of(scope, &row, length - (length > 0 && one_in(scope, 20)));
  LoopBuilder loop;
  EdgeScope inner = begin_loop(&loop, scope);
  inner.is_quiet |= !is_scan;
  int carried = is_scan ? carry_value(&loop, &inner, pick_typed(scope, row)) : 0;
  scope_add(&inner, build_read(&loop.body, source, loop.state[0], &row));
  if (!is_scan) {
    scope_add(&inner, build_plain_loop(&inner));
  }
  Value item = build_result(&inner, row);
  loop.next[carried] = is_scan ? item : loop.next[carried];
  Value shape = build_partial_shape(builder, &row.shape);
  Attrs elements = ATTRS(attr_type("element_dtype", row.dtype));
  Value count = build_int32(builder, length);
  Type list = list_type(builder, &row);
  int at = loop_carry(&loop, build(builder, OP_TensorListReserve, VALUES(shape, count), elements),
                      &list);
  loop.next[at] = build(&loop.body, OP_TensorListSetItem,
                        VALUES(loop.state[at], loop.state[0], item), NO_ATTRS);
  Value filled = node_output(loop_end(&loop, build_bound(&loop, count)), at);
  return build(builder, OP_TensorListStack, VALUES(filled, shape),
               ATTRS(elements.items[0], attr_int("num_elements", length)));
}

/* One loop pushes and another pops, as in a gradient, but now and then too often. */
static Value build_tape(const EdgeScope *scope) {
  Type type = *value_type(pick_value(scope));
  Value trips = pick_index(scope, 4);
  LoopBuilder forward;
  EdgeScope inner = begin_loop(&forward, scope);
  Value item = one_in(scope, 2) ? build_constant(&forward.body, edge_tensor(scope, &type))
                                : build_result(&inner, type);
  int at = loop_collect(&forward, item, &type);
  const Node *pushed = loop_end(&forward, build_bound(&forward, trips));
  Value pops = one_in(scope, 4) ? pick_index(scope, 3) : node_output(pushed, 0);
  LoopBuilder backward;
  inner = begin_loop(&backward, scope);
  int total = carry_value(&backward, &inner, pick_typed(scope, type));
  Type list = list_type(scope->builder, &type);
  int tape = loop_carry(&backward, node_output(pushed, at), &list);
  const Node *pop =
      build_node(&backward.body, OP_TensorListPopBack,
                 VALUES(backward.state[tape], build_partial_shape(&backward.body, &type.shape)),
                 ATTRS(attr_type("element_dtype", type.dtype)));
  backward.next[tape] = node_output(pop, 0);
  scope_add(&inner, node_output(pop, 1));
  backward.next[total] = build_result(&inner, type);
  return node_output(loop_end(&backward, build_bound(&backward, pops)), total);
}

/* The products that leave their loops: h = max(h, x[t] W), or sum += transpose(x[t]) x[t]. */
static Value build_product_loop(const EdgeScope *scope) {
  enum { STEPS = 5, WIDTH = 16 };
  Builder *builder = scope->builder;
  Type row = type_of(DTYPE_FLOAT32, &SHAPE(1, WIDTH));
  Type square = type_of(DTYPE_FLOAT32, &SHAPE(WIDTH, WIDTH));
  Value x =
      build_summable(builder, pick_typed(scope, type_of(DTYPE_FLOAT32, &SHAPE(STEPS, 1, WIDTH))));
  Value weights = build_summable(builder, pick_typed(scope, square));
  Value trips = pick_index(scope, STEPS + 2);
  bool sums = one_in(scope, 2);
  LoopBuilder loop;
  EdgeScope inner = begin_loop(&loop, scope);
  Builder *body = &loop.body;
  int at = carry_value(&loop, &inner, sums ? weights : pick_typed(scope, row));
  Value list =
      build_binary(body, OP_TensorListFromTensor, x, build_partial_shape(body, &row.shape));
  Value read = one_in(scope, 2) ? build_read(body, list, loop.state[0], &row)
                                : build(body, OP_GatherV2,
                                        VALUES(x, loop.state[0], build_int32(body, 0)), NO_ATTRS);
  Value product = build_matmul(body, read, sums ? read : weights, sums, false);
  loop.next[at] = build_binary(body, sums ? OP_AddV2 : OP_Maximum, loop.state[at], product);
  Value result = node_output(loop_end(&loop, build_bound(&loop, trips)), at);
  return build_add(builder, result, build_scalar_like(builder, result, 0));
}

static Value build_statement(const EdgeScope *scope) {
  static Value (*const nests[])(const EdgeScope *) = {
      build_random_branch, build_random_branch, build_random_call, build_plain_loop,
      build_plain_loop,    build_plain_loop,    build_map,         build_map,
      build_tape,          build_product_loop};
  if (scope->depth > 0 && one_in(scope, 5)) {
    return nests[dice_below(scope->dice, COUNT_OF(nests))](scope);
  }
  if (!scope->is_quiet && one_in(scope, 8)) {
    return build_effect(scope);
  }
  return one_in(scope, 12) ? build_wait(scope) : build_random_op(scope);
}

static void build_block(EdgeScope *scope, int length) {
  for (int i = 0; i < length; i++) {
    scope_add(scope, build_statement(scope));
  }
}

static Value add_input(Sketch *sketch, Tensor *tensor) {
  Type type = type_of_tensor(tensor);
  sketch->inputs[sketch->input_count++] = tensor;
  return builder_parameter(&sketch->builder, &type);
}

/* Has the program compiled for feeds of any size. */
static Function *hide_sizes(Function *function) {
  for (int i = 0; i < function->parameter_count; i++) {
    Shape *shape = &function->nodes.items[i]->types[0].shape;
    for (int axis = 0; axis < shape->rank; axis++) {
      shape->dims[axis] = UNKNOWN;
    }
  }
  assert_ok(specialize_types(function, &function));
  return function;
}

Function *edge_program(Sketch *sketch, uint64_t seed) {
  enum { FED = 6 };
  static const int64_t sizes[] = {0, 1, 2, 2, 3, 3, 3, 4, 4, 5, 8, 17, 32, 70};
  static const DType dtypes[] = {
      DTYPE_FLOAT32, DTYPE_FLOAT32,   DTYPE_FLOAT32,   DTYPE_FLOAT32, DTYPE_FLOAT64,  DTYPE_FLOAT64,
      DTYPE_INT32,   DTYPE_INT32,     DTYPE_INT64,     DTYPE_INT8,    DTYPE_INT16,    DTYPE_UINT8,
      DTYPE_UINT16,  DTYPE_UINT32,    DTYPE_UINT64,    DTYPE_FLOAT16, DTYPE_BFLOAT16, DTYPE_BOOL,
      DTYPE_STRING,  DTYPE_COMPLEX64, DTYPE_COMPLEX128};
  EdgeScope scope = {sketch_begin(sketch), &sketch->dice, .depth = 2};
  sketch->dice = (Dice){seed};
  for (int i = 0; i < 2; i++) {
    scope.sizes[i] = sizes[dice_below(scope.dice, COUNT_OF(sizes))];
    scope.dtypes[i] = dtypes[dice_below(scope.dice, COUNT_OF(dtypes))];
  }
  Tensor *number = edge_tensor(&scope, &(Type){DTYPE_INT32});
  tensor_set_integer(number, 0, dice_below(scope.dice, 12));
  scope.integers[0] = scope.integers[1] = add_input(sketch, number);
  for (int i = 0; i < EDGE_SCOPE_SIZE; i++) {
    Type type = pick_type(&scope);
    scope.values[i] =
        i < FED ? add_input(sketch, edge_tensor(&scope, &type)) : scope.values[i - FED];
  }
  build_block(&scope, 12);
  Function *function = sketch_finish(sketch, (Values){scope.values, 6});
  return one_in(&scope, 4) ? hide_sizes(function) : function;
}
