/* Packing weights and folding biases: where the work goes, and that the results stay. */

#include "executor/kernel.h"
#include "lowering/passes/passes.h"
#include "tests/support/operands.h"

enum { WIDTH = 9 }; /* Not a whole number of vectors, so that packing pays. */

typedef struct {
  Library *library;
  Builder builder;
  Tensor *inputs[3];
  Value row;
  Value weights;
  Value bias;
} Fixture;

static void begin(Fixture *fixture) {
  const Shape shapes[] = {SHAPE(1, WIDTH), SHAPE(WIDTH, WIDTH), SHAPE(WIDTH)};
  Value *parameters[] = {&fixture->row, &fixture->weights, &fixture->bias};
  Dice dice = {7};
  assert_ok(library_create(&fixture->library));
  builder_begin(&fixture->builder, fixture->library, "root");
  for (int i = 0; i < COUNT_OF(shapes); i++) {
    fixture->inputs[i] = random_whole_numbers(&dice, DTYPE_FLOAT32, &shapes[i]);
    assert_ok(arena_adopt_tensor(&fixture->library->arena, fixture->inputs[i]));
    Type type = type_of_tensor(fixture->inputs[i]);
    *parameters[i] = builder_parameter(&fixture->builder, &type);
  }
}

/* Runs the pass, checks that the result is the same, and gives the new root. */
static Function *finish_with(Fixture *fixture, Value result, Pass pass) {
  Function *roots[2];
  Tensor *outputs[2];
  assert_ok(builder_finish(&fixture->builder, VALUES(result), &roots[0]));
  roots[1] = after_pass(roots[0], pass);
  for (int i = 0; i < 2; i++) {
    assert_ok(run_function(roots[i], fixture->inputs, &outputs[i]));
  }
  assert_true(tensor_equal(outputs[0], outputs[1]));
  tensor_release(outputs[0]);
  tensor_release(outputs[1]);
  return roots[1];
}

static Function *finish(Fixture *fixture, Value result) {
  return finish_with(fixture, result, (Pass){.run = form_dense_products});
}

/* The `position`th node of this op, or NULL. */
static const Node *find(const Function *function, Op op, int position) {
  for (int id = 0; id < function->nodes.count; id++) {
    if (function->nodes.items[id]->op == op && position-- == 0) {
      return function->nodes.items[id];
    }
  }
  return NULL;
}

/* `depth` nested loops of two trips round row = row * weights + bias. */
static Value build_nest(Builder *outer, const Fixture *fixture, Value row, int depth) {
  if (depth == 0) {
    return build_add(outer, build_matmul(outer, row, fixture->weights, false, true), fixture->bias);
  }
  Type counter = type_scalar(DTYPE_INT32);
  Builder condition;
  builder_begin_inside(&condition, outer, "condition");
  Value trips = builder_parameter(&condition, &counter);
  builder_parameter(&condition, value_type(row));
  builder_return(&condition,
                 VALUES(build_binary(&condition, OP_Less, trips, build_int32(&condition, 2))));
  Builder body;
  builder_begin_inside(&body, outer, "body");
  trips = builder_parameter(&body, &counter);
  Value next = build_nest(&body, fixture, builder_parameter(&body, value_type(row)), depth - 1);
  builder_return(&body, VALUES(build_add(&body, trips, build_int32(&body, 1)), next));
  return node_output(build_loop(outer, VALUES(build_int32(outer, 0), row), &condition, &body), 1);
}

TEST(an_invariant_is_packed_outside_every_loop) {
  Fixture fixture;
  begin(&fixture);
  Function *root = finish(&fixture, build_nest(&fixture.builder, &fixture, fixture.row, 2));
  const Function *outer = find(root, OP_While, 0)->callees[1];
  const Function *inner = find(outer, OP_While, 0)->callees[1];
  assert_non_null(find(root, OP_PackWeights, 0));
  assert_null(find(outer, OP_PackWeights, 0));
  assert_null(find(inner, OP_MatMul, 0));
  assert_true(find(inner, OP_Dense, 0)->proven);
  assert_int_equal(find(inner, OP_Dense, 0)->inputs[2].node->op, OP_Parameter);
  library_free(fixture.library);
}

TEST(uses_of_a_constant_share_one_packed_copy) {
  Fixture fixture;
  begin(&fixture);
  Builder *builder = &fixture.builder;
  Value row = fixture.row;
  for (int i = 0; i < 2; i++) {
    row = build_matmul(builder, row, build_constant(builder, fixture.inputs[1]), false, false);
  }
  Function *root = finish(&fixture, row);
  Tensor *packed = value_constant(find(root, OP_Dense, 0)->inputs[2]);
  assert_true(packed->count >= WIDTH * WIDTH);
  assert_ptr_equal(packed, value_constant(find(root, OP_Dense, 1)->inputs[2]));
  library_free(fixture.library);
}

TEST(a_product_with_another_use_keeps_its_bias_apart) {
  Fixture fixture;
  begin(&fixture);
  Builder *builder = &fixture.builder;
  Value product = build_matmul(builder, fixture.row, fixture.weights, false, false);
  Value biased = build_add(builder, product, fixture.bias);
  assert_null(find(finish(&fixture, build_multiply(builder, biased, product)), OP_Dense, 0));
  library_free(fixture.library);
}

static Value random_constant(Fixture *fixture, Dice *dice, const Shape *shape) {
  Tensor *tensor = random_whole_numbers(dice, DTYPE_FLOAT32, shape);
  assert_ok(arena_adopt_tensor(&fixture->library->arena, tensor));
  return build_constant(&fixture->builder, tensor);
}

TEST(a_batch_shares_packed_weights_and_a_bias) {
  Fixture fixture;
  begin(&fixture);
  Builder *builder = &fixture.builder;
  Value batch = random_constant(&fixture, &(Dice){1}, &SHAPE(2, 3, 4, WIDTH));
  Value product =
      build_binary(builder, OP_BatchMatMulV2, batch, build_constant(builder, fixture.inputs[1]));
  Function *root = finish(&fixture, build_add(builder, product, fixture.bias));
  assert_null(find(root, OP_AddV2, 0));
  assert_true(value_constant(find(root, OP_Dense, 0)->inputs[2])->count >= WIDTH * WIDTH);
  library_free(fixture.library);
}

/* A Transpose with this result. Counts it if it takes the last axis out of the matrices. */
static Value random_transpose(Fixture *fixture, Dice *dice, Shape result, int *unreadable) {
  int64_t order[4] = {0};
  for (int axis = 1; axis < 4; axis++) {
    int other = dice_below(dice, axis + 1);
    order[axis] = order[other];
    order[other] = axis;
  }
  Shape source = result;
  for (int axis = 0; axis < 4; axis++) {
    source.dims[order[axis]] = result.dims[axis];
  }
  *unreadable += order[0] == 3 || order[1] == 3;
  return build_binary(&fixture->builder, OP_Transpose, random_constant(fixture, dice, &source),
                      build_vector(&fixture->builder, DTYPE_INT32, order, 4));
}

TEST(products_read_through_transposes) {
  const int sizes[] = {0, 1, 1, 3, 8, 9, 16, 30};
  Dice dice = {2};
  for (int round = 0; round < 400; round++) {
    Fixture fixture;
    begin(&fixture);
    int64_t size[3];
    for (int i = 0; i < 3; i++) {
      size[i] = sizes[dice_below(&dice, COUNT_OF(sizes))];
    }
    int adj_x = round % 2;
    int adj_y = round / 2 % 2;
    int unreadable = 0;
    Value a = random_transpose(
        &fixture, &dice, SHAPE(2, round % 3 ? 3 : 1, size[adj_x], size[1 - adj_x]), &unreadable);
    Value b = random_transpose(&fixture, &dice,
                               SHAPE(round % 5 ? 2 : 1, 3, size[1 + adj_y], size[2 - adj_y]),
                               &unreadable);
    Value product = build(&fixture.builder, OP_BatchMatMulV2, VALUES(a, b),
                          ATTRS(attr_bool("adj_x", adj_x), attr_bool("adj_y", adj_y)));
    Function *root =
        finish_with(&fixture, product, (Pass){.each_function = form_permuted_products});
    assert_null(find(root, OP_Transpose, unreadable));
    library_free(fixture.library);
  }
}

TEST(an_outer_product_keeps_its_bits_as_a_multiplication) {
  for (int round = 0; round < 8; round++) {
    Fixture fixture;
    Dice dice = {3};
    begin(&fixture);
    int adj_x = round % 2;
    int adj_y = round / 2 % 2;
    Shape a = SHAPE(2, 1, adj_x ? 1 : 9, adj_x ? 9 : 1);
    Shape b = SHAPE(round < 4 ? 1 : 3, adj_y ? 7 : 1, adj_y ? 1 : 7);
    Values factors =
        VALUES(random_constant(&fixture, &dice, &a), random_constant(&fixture, &dice, &b));
    Value product = build(&fixture.builder, OP_BatchMatMulV2, factors,
                          ATTRS(attr_bool("adj_x", adj_x), attr_bool("adj_y", adj_y)));
    Function *root = finish_with(&fixture, product, (Pass){.each_function = expand_outer_products});
    assert_null(find(root, OP_BatchMatMulV2, 0));
    library_free(fixture.library);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_invariant_is_packed_outside_every_loop),
      cmocka_unit_test(a_batch_shares_packed_weights_and_a_bias),
      cmocka_unit_test(products_read_through_transposes),
      cmocka_unit_test(an_outer_product_keeps_its_bits_as_a_multiplication),
      cmocka_unit_test(uses_of_a_constant_share_one_packed_copy),
      cmocka_unit_test(a_product_with_another_use_keeps_its_bias_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
