/* Programs on which a rewrite once broke the optimiser's contract. */
#include "tests/support/programs.h"
#include "tests/support/threaded.h"

static Function *optimized(Sketch *sketch, Value result) {
  Function *root;
  assert_ok(optimize_function(sketch_finish(sketch, VALUES(result)), &root));
  return root;
}

static void assert_gives(Sketch *sketch, Value result, const char *expected) {
  assert_tensor(sketch_run(sketch, optimized(sketch, result))[0], expected);
  library_free(sketch->library);
}

static void assert_ends(Sketch *sketch, Value result, const char *printed, const char *error) {
  Witness witness = witness_run(sketch, optimized(sketch, result), 1, NO_REPORT);
  assert_string_equal(witness.printed, printed);
  assert_contains(witness.error, error);
  library_free(sketch->library);
}

static Value build_gather(Builder *builder, Value x, Value index) {
  return build(builder, OP_GatherV2, VALUES(x, index, build_int32(builder, 0)), NO_ATTRS);
}

TEST(strings_do_not_commute) {
  Sketch sketch;
  Builder *top = sketch_begin(&sketch);
  Value a = sketch_input(&sketch, "string 'a'");
  Value b = sketch_input(&sketch, "string 'b'");
  assert_gives(&sketch, build_pack(top, VALUES(build_add(top, a, b), build_add(top, b, a))),
               "string ['ab','ba']");
}

TEST(adding_zero_clears_the_sign_of_a_zero) {
  Sketch sketch;
  Builder *top = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 -0.0");
  Value sum = build_add(top, x, build_scalar_like(top, x, 0));
  assert_gives(&sketch, build_binary(top, OP_Atan2, sum, build_scalar_like(top, x, -1)),
               "float32 3.141593");
}

TEST(a_half_power_is_no_square_root_at_the_edges) {
  Sketch sketch;
  Builder *top = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [-inf,-0.0,4]");
  assert_gives(&sketch, build_binary(top, OP_Pow, x, build_scalar_like(top, x, -0.5)),
               "float32 [0,inf,0.5]");
}

TEST(a_layer_subtracts_its_mean_before_it_scales) {
  Sketch sketch;
  Builder *top = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [[[[100000.0625]]]]");
  Value y = build(top, OP_Conv2D, VALUES(x, build_from_text(top, "float32 [[[[1,1]]]]")),
                  ATTRS(INTS("strides", 1, 1, 1, 1), attr_string("padding", "VALID")));
  y = build_subtract(top, y, build_from_text(top, "float32 [100000,0]"));
  assert_gives(&sketch, build_multiply(top, y, build_from_text(top, "float32 [3.3,0]")),
               "float32 [[[[0.20625,0]]]]");
}

TEST(a_node_fails_though_only_its_shape_is_used) {
  Sketch sketch;
  Builder *top = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [1,2]");
  Value element = build_gather(top, x, sketch_input(&sketch, "int32 7"));
  assert_ends(&sketch, build_unary(top, OP_Size, element), "", "7");
}

TEST(an_invariant_fails_after_the_effects_before_it) {
  Sketch sketch;
  CountedLoop loop;
  Builder *top = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [1,2]");
  Value index = sketch_input(&sketch, "int32 7");
  Builder *body = counted_loop_begin(&loop, top, 3, VALUES(x));
  build_print(body, loop.counter);
  Value next = build_add(body, loop.state[0], build_gather(body, x, index));
  assert_ends(&sketch, node_output(counted_loop_end(&loop, VALUES(next)), 0), "0 ", "7");
}

TEST(a_loop_of_no_trips_makes_no_huge_invariant) {
  Sketch sketch;
  VagueLoop loop;
  Builder *top = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [[1]]");
  Value trips = sketch_input(&sketch, "int32 0");
  vague_loop_begin(&loop, top, trips, VALUES(build_scalar_like(top, x, 5)));
  Builder *body = &loop.body;
  Value huge = build_binary(body, OP_Tile, x, INT32_VECTOR(body, 500000, 500000));
  loop.state[0] = build_gather(body, build_gather(body, huge, loop.counter), loop.counter);
  assert_gives(&sketch, node_output(vague_loop_end(&loop), 1), "float32 5");
}

/* Gives the first element of h after 3,000 steps, each of which takes 16 KB if it is kept. */
static double run_in_little_memory(bool sums) {
  enum { STEPS = 3000, WIDTH = 2048 };
  Sketch sketch;
  CountedLoop loop;
  Builder *top = sketch_begin(&sketch);
  Value one = sketch_input(&sketch, "float64 1");
  Value xs = build_binary(top, OP_Fill, INT32_VECTOR(top, STEPS, 1, 16), one);
  Value w = build_binary(top, OP_Fill, INT32_VECTOR(top, sums ? 1 : 16, WIDTH), one);
  Value h = build_binary(top, OP_Fill, INT32_VECTOR(top, sums ? 16 : 1, WIDTH), one);
  Builder *body = counted_loop_begin(&loop, top, STEPS, VALUES(h));
  Value product = build_matmul(body, build_gather(body, xs, loop.counter), w, sums, false);
  h = node_output(counted_loop_end(&loop, VALUES(build_add(body, loop.state[0], product))), 0);
  State *state;
  Program *program;
  Tensor *output;
  assert_ok(state_create(NULL, &state));
  assert_ok(compile_function(optimized(&sketch, h), state, &(CompileOptions){1}, &program));
  assert_ok(program_run(program, &(RunOptions){.memory_limit = 40 << 20}, sketch.inputs, &output));
  double first = tensor_get_real(output, 0);
  tensor_release(output);
  program_free(program);
  state_free(state);
  library_free(sketch.library);
  return first;
}

TEST(products_leave_a_loop_in_chunks) {
  assert_true(run_in_little_memory(false) == 1 + 16 * 3000);
  assert_true(run_in_little_memory(true) == 1 + 3000);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(strings_do_not_commute),
      cmocka_unit_test(adding_zero_clears_the_sign_of_a_zero),
      cmocka_unit_test(a_half_power_is_no_square_root_at_the_edges),
      cmocka_unit_test(a_layer_subtracts_its_mean_before_it_scales),
      cmocka_unit_test(a_node_fails_though_only_its_shape_is_used),
      cmocka_unit_test(an_invariant_fails_after_the_effects_before_it),
      cmocka_unit_test(a_loop_of_no_trips_makes_no_huge_invariant),
      cmocka_unit_test(products_leave_a_loop_in_chunks),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
