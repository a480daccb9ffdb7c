/* Which loops run in vector lanes, and that nobody can tell from the outcome. A trace keeps the
 * iterations apart, so it gives the scalar loop's outcome. */
#include "functions/build/array_shorthands.h"
#include "functions/build/loop_builder.h"
#include "tests/support/random_program.h"
#include "tests/support/threaded.h"

static Sketch sketch;
static CountedLoop loop;

static int free_sketch(void **state) {
  (void)state;
  library_free(sketch.library);
  sketch.library = NULL;
  return 0;
}

static Builder *begin_map(int trips) {
  Builder *builder = sketch_begin(&sketch);
  name_next_nodes(builder, "map");
  return counted_loop_begin(&loop, builder, trips, VALUES(sketch_input(&sketch, "float64 0")));
}

/* The result depends on the order of the terms. */
static Function *finish_map(Value term) {
  Value next = build_add(&loop.body, build_scaled(&loop.body, loop.state[0], 0.99), term);
  Function *function =
      sketch_finish(&sketch, VALUES(node_output(counted_loop_end(&loop, VALUES(next)), 0)));
  assert_ok(optimize_function(function, &function));
  return function;
}

static Witness check_lanes(Function *function) {
  Witness apart = witness_run(&sketch, function, 1, TRACE_REPORT);
  Witness together = witness_any_threads(&sketch, function);
  assert_contains(witness_run(&sketch, function, 1, PROFILE_REPORT).report, "  in lanes\n");
  assert_string_equal(together.error, apart.error);
  assert_string_equal(together.printed, apart.printed);
  assert_true(*apart.error || tensors_are_close(together.outputs[0], apart.outputs[0], 0));
  return together;
}

static Value build_draw(Builder *builder, Op op, DType dtype, Value shape, Value key,
                        Value counter) {
  Value seeds = build_pack(builder, VALUES(key, counter));
  return build(builder, op, VALUES(shape, seeds), ATTRS(attr_type("dtype", dtype)));
}

/* A random walk that ends below zero, or after 40 steps. It divides by `divisor` as it goes. */
static Value build_walk(Builder *builder, Value key, Value divisor) {
  LoopBuilder walk;
  Type real = type_scalar(DTYPE_FLOAT64);
  assert_true(loop_begin(&walk, builder, "is_inside", "step", 2));
  loop_carry_counter(&walk, build_int32(builder, 0), 1);
  loop_carry(&walk, build_scalar(builder, DTYPE_FLOAT64, 2), &real);
  Value counter = build_binary(&walk.body, OP_FloorDiv, walk.state[0], divisor);
  Value scalar = build_vector(&walk.body, DTYPE_INT32, NULL, 0);
  walk.next[1] = build_add(
      &walk.body, walk.state[1],
      build_draw(&walk.body, OP_StatelessRandomNormal, DTYPE_FLOAT64, scalar, key, counter));
  Value is_early = build_with_number(&walk.condition, OP_Less, walk.tested[0], 40);
  Value is_inside = build_with_number(&walk.condition, OP_Greater, walk.tested[1], 0);
  return node_output(
      loop_end(&walk, build_binary(&walk.condition, OP_LogicalAnd, is_early, is_inside)), 1);
}

TEST(paths_that_end_early_keep_their_bits) {
  static const int trips[] = {32, 33, 255, 700};
  for (int i = 0; i < COUNT_OF(trips); i++) {
    Builder *body = begin_map(trips[i]);
    Value key = build_cast(body, loop.counter, DTYPE_INT32);
    assert_string_equal(check_lanes(finish_map(build_walk(body, key, build_int32(body, 1)))).error,
                        "");
    free_sketch(NULL);
  }
}

TEST(the_earliest_iteration_fails_after_the_effects_before_it) {
  Builder *body = begin_map(500);
  Value key = build_cast(body, loop.counter, DTYPE_INT32);
  Value divisor = build_with_number(body, OP_FloorMod, build_shifted(body, key, 1), 151);
  Value end = build_walk(body, key, divisor);
  build_print(body, key);
  Witness witness = check_lanes(finish_map(end));
  assert_contains(witness.error, "division by zero");
  assert_contains(witness.error, "iteration 150 of loop 'map'");
  assert_contains(witness.printed, " 149 ");
}

TEST(a_profile_names_the_op_that_keeps_a_loop_out_of_lanes) {
  Builder *body = begin_map(100);
  Value key = build_cast(body, loop.counter, DTYPE_INT32);
  Value scalar = build_vector(body, DTYPE_INT32, NULL, 0);
  Value start = build_draw(body, OP_StatelessTruncatedNormal, DTYPE_FLOAT64, scalar, key, key);
  Function *function =
      finish_map(build_add(body, start, build_walk(body, key, build_int32(body, 1))));
  assert_contains(witness_run(&sketch, function, 1, PROFILE_REPORT).report,
                  "(StatelessTruncatedNormal) cannot be batched here");
}

TEST(random_programs_agree_with_their_scalar_loops) {
  int in_lanes = 0;
  for (uint64_t seed = 0; seed < 30; seed++) {
    Builder *body = begin_map(70);
    Function *program = random_program(sketch.library, (RandomProgramOptions){seed, .depth = 2});
    Value phase = build_scaled(body, build_cast(body, loop.counter, DTYPE_FLOAT64), 0.01);
    Value x = build_multiply(body, phase, build_from_text(body, "float64 [1,-0.5,0.25]"));
    Value n = build_with_number(body, OP_FloorMod, build_cast(body, loop.counter, DTYPE_INT32), 4);
    Value w = build_from_text(body, "float64 [0.3,0.1,-0.7]");
    Node *call =
        build_control(body, OP_StatefulPartitionedCall, VALUES(x, w, phase, n), &program, 1);
    Function *function = finish_map(
        build_add(body, build_element(body, node_output(call, 0), 1), node_output(call, 1)));
    Witness together = witness_run(&sketch, function, 2, PROFILE_REPORT);
    assert_close(together.outputs[0], witness_run(&sketch, function, 1, TRACE_REPORT).outputs[0]);
    in_lanes += strstr(together.report, "  in lanes\n") != NULL;
    free_sketch(NULL);
  }
  assert_in_range(in_lanes, 2, 30);
}

/* The weights are packed: inside the lanes' scalar twin, in the part that stays in order, or both.
 */
TEST(products_are_packed_around_and_inside_lanes) {
  for (int places = 1; places <= 3; places++) {
    Builder *body = begin_map(70);
    Value weights =
        build_cast(&sketch.builder, sketch_random_input(&sketch, SHAPE(5, 5)), DTYPE_FLOAT32);
    Value key = build_cast(body, loop.counter, DTYPE_INT32);
    Value terms[] = {build_walk(body, key, build_int32(body, 1)), loop.state[0]};
    for (int i = 0; i < COUNT_OF(terms); i++) {
      Value row = build_binary(body, OP_Fill, INT32_VECTOR(body, 1, 5),
                               build_cast(body, terms[i], DTYPE_FLOAT32));
      row = places >> i & 1 ? build_matmul(body, row, weights, false, false) : row;
      row = build_reduce(body, OP_Max, build_unary(body, OP_Tanh, row), INT32_VECTOR(body, 0, 1),
                         false);
      terms[i] = build_cast(body, row, DTYPE_FLOAT64);
    }
    Function *function = finish_map(build_add(body, terms[0], terms[1]));
    Witness together = witness_run(&sketch, function, 2, PROFILE_REPORT);
    assert_string_equal(together.error, "");
    assert_contains(together.report, "  in lanes\n");
    assert_true(tensors_are_close(
        together.outputs[0], witness_run(&sketch, function, 1, TRACE_REPORT).outputs[0], 1e-4));
    free_sketch(NULL);
  }
}

TEST(a_map_of_layers_multiplies_matrices_and_writes_rows_in_lanes) {
  Builder *body = begin_map(70);
  Value weights = sketch_random_input(&sketch, SHAPE(300, 40));
  Value phase = build_scaled(body, build_cast(body, loop.counter, DTYPE_FLOAT64), 0.01);
  Value column = build_multiply(body, phase, sketch_random_input(&sketch, SHAPE(40, 1)));
  Value place = build_reshape(body, sketch_input(&sketch, "int32 [3]"), INT32_VECTOR(body, 1, 1));
  Value row = build_reshape(body, build_unary(body, OP_Exp, phase), INT32_VECTOR(body, 1, 1));
  column = build(body, OP_TensorScatterUpdate, VALUES(column, place, row), NO_ATTRS);
  Value layer = build_unary(body, OP_Tanh, build_matmul(body, weights, column, false, false));
  Function *function =
      finish_map(build_reduce(body, OP_Sum, layer, INT32_VECTOR(body, 0, 1), false));
  Witness together = witness_run(&sketch, function, 2, PROFILE_REPORT);
  assert_contains(together.report, "  in lanes\n");
  assert_close(together.outputs[0], witness_run(&sketch, function, 1, TRACE_REPORT).outputs[0]);
}

TEST(a_small_draw_begins_as_a_large_one_does) {
  static const struct {
    Op op;
    DType dtype;
  } draws[] = {{OP_StatelessRandomNormal, DTYPE_FLOAT32},
               {OP_StatelessRandomNormal, DTYPE_FLOAT64},
               {OP_StatelessRandomUniform, DTYPE_FLOAT32},
               {OP_StatelessRandomUniform, DTYPE_FLOAT64},
               {OP_StatelessRandomUniformFullInt, DTYPE_INT32},
               {OP_StatelessRandomUniformFullInt, DTYPE_INT64}};
  for (int i = 0; i < COUNT_OF(draws); i++) {
    Builder *builder = sketch_begin(&sketch);
    Value key = sketch_input(&sketch, "int32 -5");
    Value counter = sketch_input(&sketch, "int32 77");
    Value few =
        build_draw(builder, draws[i].op, draws[i].dtype, INT32_VECTOR(builder, 7), key, counter);
    Value many =
        build_draw(builder, draws[i].op, draws[i].dtype, INT32_VECTOR(builder, 300), key, counter);
    Function *function = sketch_finish(&sketch, VALUES(few, build_subvector(builder, many, 0, 7)));
    assert_ok(optimize_function(function, &function));
    assert_int_equal(count_in_program(function, draws[i].op), 1);
    Tensor **outputs = sketch_run(&sketch, function);
    assert_memory_equal(outputs[0]->data, outputs[1]->data, tensor_byte_size(outputs[0]));
    free_sketch(NULL);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(paths_that_end_early_keep_their_bits),
      cmocka_unit_test_teardown(the_earliest_iteration_fails_after_the_effects_before_it,
                                free_sketch),
      cmocka_unit_test_teardown(a_profile_names_the_op_that_keeps_a_loop_out_of_lanes, free_sketch),
      cmocka_unit_test(random_programs_agree_with_their_scalar_loops),
      cmocka_unit_test_teardown(a_map_of_layers_multiplies_matrices_and_writes_rows_in_lanes,
                                free_sketch),
      cmocka_unit_test(products_are_packed_around_and_inside_lanes),
      cmocka_unit_test(a_small_draw_begins_as_a_large_one_does),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
