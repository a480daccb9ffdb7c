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
static Function *finish(Fixture *fixture, Value result) {
  Function *roots[2];
  Tensor *outputs[2];
  assert_ok(builder_finish(&fixture->builder, VALUES(result), &roots[0]));
  roots[1] = after_pass(roots[0], (Pass){.run = form_dense_products});
  for (int i = 0; i < 2; i++) {
    assert_ok(run_function(roots[i], fixture->inputs, &outputs[i]));
  }
  assert_true(tensor_equal(outputs[0], outputs[1]));
  tensor_release(outputs[0]);
  tensor_release(outputs[1]);
  return roots[1];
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

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_invariant_is_packed_outside_every_loop),
      cmocka_unit_test(uses_of_a_constant_share_one_packed_copy),
      cmocka_unit_test(a_product_with_another_use_keeps_its_bias_apart),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
