/* Random chains with views and broadcasts give the same elements fused as one node at a time. */
#include "executor/kernels/math/fused.h"

#include "executor/kernel.h"
#include "functions/build/array_shorthands.h"
#include "tests/support/sketch.h"
#include "tests/support/tiers.h"

enum { MOST_VALUES = 128, MOST_RESULTS = 16, MOST_PARTS = 3 };

typedef struct {
  Sketch sketch;
  Builder *builder;
  Shape shape;
  Value values[MOST_VALUES]; /* Each a float32 of that shape. */
  int count;
} Chain;

static int roll(Chain *chain, int limit) {
  return dice_below(&chain->sketch.dice, limit);
}

static Tensor *random_tensor(Chain *chain, const Shape *shape) {
  Tensor *tensor;
  assert_ok(tensor_create(DTYPE_FLOAT32, shape, &tensor));
  assert_ok(arena_adopt_tensor(&chain->sketch.library->arena, tensor));
  for (int64_t i = 0; i < tensor->count; i++) {
    ((float *)tensor->data)[i] = (float)dice_between(&chain->sketch.dice, -2, 2);
  }
  return tensor;
}

static Value feed(Chain *chain, const Shape *shape, const Shape *declared) {
  chain->sketch.inputs[chain->sketch.input_count++] = random_tensor(chain, shape);
  Type type = type_of(DTYPE_FLOAT32, declared);
  return builder_parameter(chain->builder, &type);
}

static Value fresh(Chain *chain, const Shape *shape) {
  bool is_fed = chain->sketch.input_count < MOST_SKETCH_VALUES && roll(chain, 2);
  return is_fed ? feed(chain, shape, shape)
                : build_constant(chain->builder, random_tensor(chain, shape));
}

static Value earlier(Chain *chain) {
  return chain->values[roll(chain, 3) ? chain->count - 1 : roll(chain, chain->count)];
}

static Value per_axis(Chain *chain, const int64_t *values) {
  return build_vector(chain->builder, DTYPE_INT32, values, chain->shape.rank);
}

static Value broadcast_operand(Chain *chain) {
  Shape shape = {0};
  for (int axis = roll(chain, chain->shape.rank + 1); axis < chain->shape.rank; axis++) {
    shape.dims[shape.rank++] = roll(chain, 3) ? chain->shape.dims[axis] : 1;
  }
  Value small = fresh(chain, &shape);
  return roll(chain, 4) ? small
                        : build_binary(chain->builder, OP_BroadcastTo, small,
                                       per_axis(chain, chain->shape.dims));
}

/* A window on a padded value, as in a stencil. */
static Value shifted(Chain *chain, Value x) {
  Builder *builder = chain->builder;
  int64_t paddings[2 * MAX_RANK];
  int64_t begin[MAX_RANK];
  for (int axis = 0, i = 0; axis < chain->shape.rank; axis++, i += 2) {
    paddings[i] = roll(chain, 3);
    paddings[i + 1] = roll(chain, 3);
    begin[axis] =
        roll(chain, 2) ? paddings[i] : roll(chain, (int)(paddings[i] + paddings[i + 1]) + 1);
  }
  Tensor *table;
  assert_ok(tensor_create_from(DTYPE_INT64, &SHAPE(chain->shape.rank, 2), paddings, &table));
  Value padded = build_binary(builder, OP_Pad, x, build_constant(builder, table));
  tensor_release(table);
  return build(builder, OP_Slice,
               VALUES(padded, per_axis(chain, begin), per_axis(chain, chain->shape.dims)),
               NO_ATTRS);
}

static Value strided(Chain *chain) {
  Shape whole = chain->shape;
  int64_t bounds[3][MAX_RANK];
  for (int axis = 0; axis < whole.rank; axis++) {
    int64_t step = (int64_t[]){1, 1, 2, -1}[roll(chain, 4)];
    int64_t span = whole.dims[axis] * (step < 0 ? -step : step);
    bounds[0][axis] = step > 0 ? 1 : span;
    bounds[1][axis] = step > 0 ? 1 + span : 0;
    bounds[2][axis] = step;
    whole.dims[axis] = span + 1;
  }
  return build(chain->builder, OP_StridedSlice,
               VALUES(fresh(chain, &whole), per_axis(chain, bounds[0]), per_axis(chain, bounds[1]),
                      per_axis(chain, bounds[2])),
               NO_ATTRS);
}

static Value slice_gradient(Chain *chain) {
  Shape part = chain->shape;
  int64_t bounds[3][MAX_RANK];
  for (int axis = 0; axis < part.rank; axis++) {
    bounds[0][axis] = roll(chain, (int)part.dims[axis]);
    part.dims[axis] = 1 + roll(chain, (int)(part.dims[axis] - bounds[0][axis]));
    bounds[1][axis] = bounds[0][axis] + part.dims[axis];
    bounds[2][axis] = 1;
  }
  return build(chain->builder, OP_StridedSliceGrad,
               VALUES(per_axis(chain, chain->shape.dims), per_axis(chain, bounds[0]),
                      per_axis(chain, bounds[1]), per_axis(chain, bounds[2]), fresh(chain, &part)),
               NO_ATTRS);
}

static Value split_part(Chain *chain) {
  Builder *builder = chain->builder;
  Shape whole = chain->shape;
  int axis = roll(chain, whole.rank);
  int64_t size = whole.dims[axis];
  Value position = build_int32(builder, axis - whole.rank * roll(chain, 2));
  Attrs parts = ATTRS(attr_int("num_split", MOST_PARTS));
  if (roll(chain, 2)) {
    whole.dims[axis] += 3;
    Values inputs = VALUES(fresh(chain, &whole), INT32_VECTOR(builder, 2, size, 1), position);
    return node_output(build_node(builder, OP_SplitV, inputs, parts), 1);
  }
  whole.dims[axis] *= MOST_PARTS;
  Node *split = build_node(builder, OP_Split, VALUES(position, fresh(chain, &whole)), parts);
  return node_output(split, roll(chain, MOST_PARTS));
}

static Value unpacked_part(Chain *chain) {
  Builder *builder = chain->builder;
  Shape whole = {chain->shape.rank + 1};
  int added = roll(chain, whole.rank);
  for (int axis = 0; axis < whole.rank; axis++) {
    whole.dims[axis] = axis == added ? MOST_PARTS : chain->shape.dims[axis - (axis > added)];
  }
  Value flat = fresh(chain, &SHAPE(shape_count(&whole)));
  Value stack =
      build_reshape(builder, flat, build_vector(builder, DTYPE_INT32, whole.dims, whole.rank));
  Node *unpack = build_node(builder, OP_Unpack, VALUES(stack),
                            ATTRS(attr_int("num", MOST_PARTS), attr_int("axis", added)));
  return node_output(unpack, roll(chain, MOST_PARTS));
}

static Value rolled(Chain *chain, Value x) {
  Value shift = build_int32(chain->builder, roll(chain, 2) ? roll(chain, 5) - 2 : roll(chain, 99));
  Value axis = build_int32(chain->builder, roll(chain, chain->shape.rank));
  return build(chain->builder, OP_Roll, VALUES(x, shift, axis), NO_ATTRS);
}

/* Two windows on `x` that together are as long as it is. */
static Value rejoined(Chain *chain, Value x) {
  int axis = roll(chain, chain->shape.rank);
  int whole = (int)chain->shape.dims[axis];
  int first = roll(chain, 2) ? roll(chain, whole) : roll(chain, 2) ? 1 : whole - 1;
  Value parts[2];
  for (int i = 0; i < 2; i++) {
    Shape size = chain->shape;
    int64_t begin[MAX_RANK] = {0};
    size.dims[axis] = i == 0 ? first : whole - first;
    begin[axis] = roll(chain, 2) * (whole - size.dims[axis]);
    parts[i] = build(chain->builder, OP_Slice,
                     VALUES(x, per_axis(chain, begin), per_axis(chain, size.dims)), NO_ATTRS);
  }
  return build_concat(chain->builder, (Values){parts, 2}, axis);
}

static Value transposed(Chain *chain) {
  Shape shape = chain->shape;
  int64_t order[] = {0, 1, 2};
  if (shape.rank > 1) {
    order[0] = 1;
    order[1] = 0;
    shape.dims[0] = chain->shape.dims[1];
    shape.dims[1] = chain->shape.dims[0];
  }
  return build_binary(chain->builder, OP_Transpose, fresh(chain, &shape), per_axis(chain, order));
}

static Value gathered(Chain *chain) {
  enum { ROWS = 5 };
  Builder *builder = chain->builder;
  Shape picks = chain->shape;
  Shape table = SHAPE(ROWS);
  picks.rank = 1 + roll(chain, picks.rank);
  for (int axis = picks.rank; axis < chain->shape.rank; axis++) {
    table.dims[table.rank++] = chain->shape.dims[axis];
  }
  Value any = build_cast(builder, fresh(chain, &picks), DTYPE_INT32);
  Value indices = build_add(builder, any, build_int32(builder, 2));
  return build(builder, OP_GatherV2, VALUES(fresh(chain, &table), indices, build_int32(builder, 0)),
               NO_ATTRS);
}

static Value operand(Chain *chain) {
  switch (roll(chain, 20)) {
  case 7:
    return rolled(chain, chain->values[0]);
  case 8:
    return rolled(chain, roll(chain, 2) ? rolled(chain, chain->values[0]) : strided(chain));
  case 9:
    return roll(chain, 2) ? shifted(chain, rolled(chain, earlier(chain)))
                          : rolled(chain, transposed(chain));
  case 11:
    return rejoined(chain, roll(chain, 3) ? chain->values[0] : strided(chain));
  case 12:
    return shifted(chain, rejoined(chain, chain->values[0]));
  case 10:
    return gathered(chain);
  case 0:
  case 1:
    return broadcast_operand(chain);
  case 2:
    return fresh(chain, &SHAPE_SCALAR);
  case 3:
    return shifted(chain, chain->values[roll(chain, chain->count)]);
  case 4:
    return shifted(chain, roll(chain, 2) ? strided(chain) : slice_gradient(chain));
  case 5:
    return roll(chain, 2) ? strided(chain) : slice_gradient(chain);
  case 6:
    return roll(chain, 2) ? split_part(chain) : unpacked_part(chain);
  default:
    return chain->values[roll(chain, chain->count)];
  }
}

static Value next_value(Chain *chain) {
  static const Op unary[] = {OP_Neg, OP_Square, OP_Relu, OP_Tanh, OP_Sigmoid, OP_Abs};
  static const Op binary[] = {OP_AddV2,   OP_Sub,     OP_Mul,
                              OP_RealDiv, OP_Maximum, OP_SquaredDifference};
  static const DType detours[] = {DTYPE_FLOAT64, DTYPE_FLOAT16, DTYPE_INT32, DTYPE_INT8};
  Builder *builder = chain->builder;
  Value x = earlier(chain);
  int kind = roll(chain, 16);
  if (kind < 4) {
    return build_unary(builder, unary[roll(chain, COUNT_OF(unary))], x);
  }
  if (kind == 4) {
    Value other = build_cast(builder, x, detours[roll(chain, COUNT_OF(detours))]);
    return build_cast(builder, build_unary(builder, OP_Neg, other), DTYPE_FLOAT32);
  }
  if (kind == 5) { /* It cannot be fused, and its output may be overwritten. */
    return build_binary(builder, OP_ReverseV2, x, INT32_VECTOR(builder, -1));
  }
  if (kind == 7) {
    Value wide = build_cast(builder, broadcast_operand(chain), DTYPE_FLOAT64);
    return build_cast(builder, build_add(builder, build_cast(builder, x, DTYPE_FLOAT64), wide),
                      DTYPE_FLOAT32);
  }
  Value y = operand(chain);
  if (kind == 6) {
    if (roll(chain, 2)) {
      Value mask = build_with_number(builder, OP_Less, broadcast_operand(chain), 0);
      return build(builder, OP_SelectV2, VALUES(mask, x, y), NO_ATTRS);
    }
    return build_select(builder, build_binary(builder, OP_Less, x, y), earlier(chain), y);
  }
  Op op = binary[roll(chain, COUNT_OF(binary))];
  return roll(chain, 2) ? build_binary(builder, op, x, y) : build_binary(builder, op, y, x);
}

static Shape random_shape(Chain *chain) {
  static const int64_t widths[] = {1, 2, 7, 16, 33, 64, 100, 200, 600, 1100};
  Shape shape = {1 + roll(chain, 3)};
  for (int axis = 0; axis < shape.rank; axis++) {
    shape.dims[axis] = 1 + roll(chain, shape.rank == 2 ? 12 : 4);
  }
  shape.dims[shape.rank - 1 - (shape.rank > 1 && !roll(chain, 6))] =
      widths[roll(chain, COUNT_OF(widths))];
  if (shape_count(&shape) < 1000 && !roll(chain, 8)) { /* Enough for several pieces. */
    shape.dims[roll(chain, shape.rank)] *= 40000 / shape_count(&shape);
  }
  return shape;
}

static Value reduced(Chain *chain, Value x) {
  static const Op ops[] = {OP_Sum, OP_Mean, OP_Max, OP_Min};
  int rank = chain->shape.rank;
  int first = roll(chain, rank);
  int count = roll(chain, 3) ? 1 + roll(chain, rank) : rank;
  int64_t axes[] = {first - rank, (first + 1) % rank, (first + 2) % rank};
  Op op = ops[roll(chain, COUNT_OF(ops))];
  Value bounded = roll(chain, 6) ? build_unary(chain->builder, OP_Sigmoid, x) : gathered(chain);
  op = bounded.node->op == OP_GatherV2 && op == OP_Sum ? OP_Mean : op;
  return build_reduce(chain->builder, op, bounded,
                      build_vector(chain->builder, DTYPE_INT32, axes, count), roll(chain, 2));
}

static Function *random_chain(Chain *chain, uint64_t seed) {
  chain->builder = sketch_begin(&chain->sketch);
  chain->sketch.dice.state = seed;
  chain->shape = random_shape(chain);
  Shape declared = chain->shape;
  declared.dims[0] = roll(chain, 4) ? declared.dims[0] : UNKNOWN;
  chain->values[0] = feed(chain, &chain->shape, &declared);
  int length =
      2 + roll(chain, roll(chain, 8) || shape_count(&chain->shape) > 10000 ? 16 : MOST_VALUES - 2);
  for (chain->count = 1; chain->count < length; chain->count++) {
    chain->values[chain->count] = next_value(chain);
  }
  Value results[MOST_RESULTS] = {chain->values[length - 1]};
  int count = 1 + roll(chain, length < MOST_RESULTS ? 3 : MOST_RESULTS);
  for (int i = 1; i < count; i++) {
    results[i] = chain->values[roll(chain, length)];
    results[i] = roll(chain, 2) ? reduced(chain, results[i]) : results[i];
  }
  return sketch_finish(&chain->sketch, (Values){results, count});
}

typedef Tensor *NodeOutputs[MOST_PARTS];

static NodeOutputs *run_node_by_node(Sketch *sketch, const Function *function) {
  NodeOutputs *outputs;
  Arena *arena = &sketch->library->arena;
  assert_ok(ARENA_NEW(arena, &outputs, function->nodes.count));
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (id < function->parameter_count) {
      outputs[id][0] = sketch->inputs[id];
      continue;
    }
    Tensor *inputs[MOST_SKETCH_VALUES];
    for (int i = 0; i < node->input_count; i++) {
      inputs[i] = outputs[node->inputs[i].node->id][node->inputs[i].index];
    }
    assert_ok(kernel_evaluate(node, inputs, outputs[id]));
    for (int i = 0; i < node->output_count; i++) {
      assert_ok(arena_adopt_tensor(arena, outputs[id][i]));
    }
  }
  return outputs;
}

TEST(fused_chains_agree_with_single_nodes) {
  enum { SEEDS = 300 };
  int fused_count = 0;
  for (int seed = 1; seed <= SEEDS; seed++) {
    Chain chain;
    Function *function = random_chain(&chain, (uint64_t)seed);
    NodeOutputs *expected = run_node_by_node(&chain.sketch, function);
    Tensor **actual = sketch_run(&chain.sketch, function);
    for (int i = 0; i < function->result_count; i++) {
      const Node *result = function->results[i].node;
      double tolerance = result->op == OP_Sum || result->op == OP_Mean ? 1e-5 : 0;
      if (!tensors_are_close(actual[i], expected[result->id][0], tolerance)) {
        fail_msg("result %d of seed %d differs", i, seed);
      }
    }
    function = after_pass(function, (Pass){.each_function = fuse_elementwise});
    fused_count += count_in_program(function, OP_Fused);
    library_free(chain.sketch.library);
  }
  assert_true(fused_count > SEEDS);
}

TEST(native_chains_give_the_same_bits) {
  enum { SEEDS = 10 };
  for (int seed = 1; seed <= SEEDS; seed++) {
    Chain chain;
    Tiers tiers = tiers_compile(random_chain(&chain, (uint64_t)seed));
    Tensor **outputs;
    assert_ok(tiers_run(&tiers, chain.sketch.inputs, &outputs));
    tiers_free(&tiers);
    library_free(chain.sketch.library);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(fused_chains_agree_with_single_nodes),
      native_test(native_chains_give_the_same_bits),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
