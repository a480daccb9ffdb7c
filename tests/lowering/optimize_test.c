/* What the optimiser must remove, what it must leave, and that results stay the same. */
#include <math.h>

#include "autodiff/autodiff.h"
#include "executor/kernel.h"
#include "functions/build/array_shorthands.h"
#include "functions/ir/verify.h"
#include "lowering/passes/passes.h"
#include "tests/support/gradients.h"
#include "tests/support/programs.h"
#include "tests/support/random_program.h"

static Library *library;
static Builder main_builder;
static Builder *const top = &main_builder;

static int begin_program(void **state __attribute__((unused))) {
  if (library_create(&library)) {
    return -1;
  }
  builder_begin(top, library, "main");
  return 0;
}

static int end_program(void **state __attribute__((unused))) {
  library_free(library);
  return 0;
}

static Function *optimized(Function *root) {
  assert_ok(optimize_function(root, &root));
  assert_ok(verify_program(root));
  return root;
}

static Function *optimized_with(Values results) {
  return optimized(finish_program(top, results));
}

TEST(what_does_nothing_on_known_shapes_goes) {
  Value x = parameter_like(top, "float32 [[1,2,3],[4,5,6]]");
  Value flipped = build_binary(top, OP_Transpose, x, INT32_VECTOR(top, 1, 0));
  Value y = build_binary(top, OP_Transpose, flipped, INT32_VECTOR(top, 1, 0));
  y = build_reshape(top, build_reshape(top, y, INT32_VECTOR(top, -1)),
                    build_unary(top, OP_Shape, x));
  y = build_multiply(top, build_unary(top, OP_OnesLike, x), build_unary(top, OP_StopGradient, y));
  y = build_reduce(top, OP_Sum, build_expand_dims(top, y, 0), build_int32(top, 0), false);
  Function *root =
      optimized_with(VALUES(build_subtract(top, y, build_unary(top, OP_ZerosLike, y))));
  assert_int_equal(root->nodes.count, 1);
}

TEST(a_neutral_operand_that_broadcasts_stays) {
  Value x = parameter_like(top, "float32 2");
  Value vague = vague_parameter(top, DTYPE_FLOAT32);
  Value ones = build_from_text(top, "float32 [1,1]");
  Function *root =
      optimized_with(VALUES(build_multiply(top, x, ones), build_multiply(top, vague, ones)));
  assert_runs(root, TEXTS("float32 2", "float32 3"), TEXTS("float32 [2,2]", "float32 [3,3]"));
}

TEST(division_by_a_power_of_two_rounds_down) {
  Value n = parameter_like(top, "int32 [0,0,0]");
  Value four = build_int32(top, 4);
  Function *root = optimized_with(
      VALUES(build_binary(top, OP_FloorDiv, n, four), build_binary(top, OP_FloorMod, n, four)));
  assert_int_equal(count_in_program(root, OP_FloorDiv) + count_in_program(root, OP_FloorMod), 0);
  assert_runs(root, TEXTS("int32 [-5,7,-8]"), TEXTS("int32 [-2,1,-2]", "int32 [3,3,0]"));
}

static void check_power(const char *bases, double exponent, double tolerance) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value power = build_with_number(builder, OP_Pow, sketch_input(&sketch, bases), exponent);
  Function *root = optimized(sketch_finish(&sketch, VALUES(power)));
  assert_int_equal(count_in_program(root, OP_Pow), 0);
  const Tensor *actual = sketch_run(&sketch, root)[0];
  for (int64_t i = 0; i < actual->count; i++) {
    double value = tensor_get_real(actual, i);
    double expected = pow(tensor_get_real(sketch.inputs[0], i), exponent);
    expected = actual->dtype == DTYPE_FLOAT32 ? (float)expected : expected;
    assert_true(isnan(expected) ? isnan(value) : !signbit(value) == !signbit(expected));
    assert_true(isnan(expected) || value == expected || fabs(value / expected - 1) <= tolerance);
  }
  library_free(sketch.library);
}

TEST(small_powers_become_products_that_keep_the_edge_cases) {
  for (int halves = -13; halves <= 13; halves++) {
    for (int scale = 1; halves != 0 && scale <= 2; scale++) {
      check_power("float32 [0,-0,inf,-inf,nan,1,-1,0.3,-2.7,97.1]", halves * scale / 2.0, 2.4e-7);
      check_power("float64 [0,-0,inf,-inf,nan,1,-1,0.3,-2.7,97.1,1e-22,-1e22]",
                  halves * scale / 2.0, 5e-15);
    }
  }
}

TEST(a_join_with_zeros_is_a_padding) {
  const char *row = "float32 [[1,2,3,4,5,6]]";
  Value x = parameter_like(top, row);
  Value zeros = build_from_text(top, "float32 [[0,0]]");
  Value negative = build_from_text(top, "float32 [[-0,-0]]");
  Value joins[][3] = {{zeros, x, zeros}, {zeros, zeros, x}, {negative, x, zeros}, {x, zeros, x}};
  Value results[COUNT_OF(joins)];
  for (int i = 0; i < COUNT_OF(joins); i++) {
    results[i] = build_concat(top, (Values){joins[i], 3}, -1);
  }
  Function *root = optimized_with((Values){results, COUNT_OF(results)});
  assert_int_equal(count_in_program(root, OP_Pad), 2);
  assert_runs(root, TEXTS(row),
              TEXTS("float32 [[0,0,1,2,3,4,5,6,0,0]]", "float32 [[0,0,0,0,1,2,3,4,5,6]]",
                    "float32 [[-0,-0,1,2,3,4,5,6,0,0]]",
                    "float32 [[1,2,3,4,5,6,0,0,1,2,3,4,5,6]]"));
}

TEST(the_gradient_of_a_whole_slice_is_a_reshape_unless_it_reverses) {
  Value x = parameter_like(top, "float32 [1,2,3]");
  Value results[2];
  for (int i = 0; i < COUNT_OF(results); i++) {
    Value zero = INT32_VECTOR(top, 0);
    Values inputs = VALUES(INT32_VECTOR(top, 3), zero, zero, INT32_VECTOR(top, i ? -1 : 1), x);
    results[i] = build(top, OP_StridedSliceGrad, inputs,
                       ATTRS(attr_int("begin_mask", 1), attr_int("end_mask", 1)));
  }
  Function *root = optimized_with((Values){results, COUNT_OF(results)});
  assert_int_equal(count_in_program(root, OP_StridedSliceGrad), 1);
  assert_runs(root, TEXTS("float32 [1,2,3]"), TEXTS("float32 [1,2,3]", "float32 [3,2,1]"));
}

TEST(a_batch_of_one_product_is_a_plain_one) {
  Value a = parameter_like(top, "float32 [[[1,2],[3,4]]]");
  Function *root = optimized_with(
      VALUES(build(top, OP_BatchMatMulV2, VALUES(a, a), ATTRS(attr_bool("adj_x", true)))));
  assert_int_equal(count_in_program(root, OP_MatMul), 1);
  assert_runs(root, TEXTS("float32 [[[1,2],[3,4]]]"), TEXTS("float32 [[[10,14],[14,20]]]"));
}

TEST(a_transpose_moves_into_its_product) {
  Value a = parameter_like(top, "float32 [[1,2],[3,4]]");
  Value flipped = build_binary(top, OP_Transpose, a, INT32_VECTOR(top, 1, 0));
  Function *root = optimized_with(VALUES(build_matmul(top, flipped, flipped, false, true)));
  assert_int_equal(count_in_program(root, OP_Transpose), 0);
  assert_runs(root, TEXTS("float32 [[1,2],[3,4]]"), TEXTS("float32 [[10,14],[14,20]]"));
}

TEST(a_row_of_a_transpose_is_read_as_a_column) {
  Value a = parameter_like(top, "float32 [[1,2,3],[4,5,6]]");
  Value flipped = build_binary(top, OP_Transpose, a, INT32_VECTOR(top, 1, 0));
  Function *root = optimized_with(VALUES(build_rows(top, flipped, parameter_like(top, "int32 0"))));
  assert_int_equal(count_in_program(root, OP_Transpose), 0);
  assert_runs(root, TEXTS("float32 [[1,2,3],[4,5,6]]", "int32 2"), TEXTS("float32 [3,6]"));
  assert_run_fails(root, TEXTS("float32 [[1,2,3],[4,5,6]]", "int32 3"), "not in [0, 3)");
}

TEST(a_fold_that_fails_fails_only_if_it_runs) {
  Builder arms[2];
  Value taken = parameter_like(top, "bool 0");
  builder_begin_inside(&arms[0], top, "divides");
  builder_begin_inside(&arms[1], top, "does_not");
  Value one = build_int32(top, 1);
  builder_return(&arms[0], VALUES(build_binary(&arms[0], OP_Div, one, build_int32(top, 0))));
  builder_return(&arms[1], VALUES(one));
  Function *root = optimized_with(VALUES(node_output(build_branch(top, OP_If, taken, arms, 2), 0)));
  assert_runs(root, TEXTS("bool 0"), TEXTS("int32 1"));
  assert_run_fails(root, TEXTS("bool 1"), "zero");
}

TEST(a_large_result_is_not_folded) {
  Value one = build_scalar(top, DTYPE_FLOAT32, 1);
  Function *root =
      optimized_with(VALUES(build_binary(top, OP_Fill, INT32_VECTOR(top, 1 << 15, 1 << 15), one)));
  assert_int_equal(count_in_program(root, OP_Fill), 1);
}

TEST(twin_variables_become_one) {
  VagueLoop loop;
  Value zero = build_int32(top, 0);
  vague_loop_begin(&loop, top, parameter_like(top, "int32 0"), VALUES(zero, zero));
  loop.state[0] = build_add(&loop.body, build_int32(&loop.body, 1), loop.state[0]);
  loop.state[1] = build_add(&loop.body, loop.state[1], loop.counter);
  Node *node = vague_loop_end(&loop);
  Function *root = optimized_with(VALUES(node_output(node, 1), node_output(node, 2)));
  assert_int_equal(count_in_program(root, OP_AddV2), 2);
  assert_runs(root, TEXTS("int32 4"), TEXTS("int32 4", "int32 6"));
}

/* A value takes one iteration for each variable to reach the last, so the variables look equal and
 * constant for as long. */
TEST(a_long_shift_register_stays_right) {
  enum { LENGTH = 40 };
  VagueLoop loop;
  Value initial[LENGTH];
  for (int i = 0; i < LENGTH; i++) {
    initial[i] = build_scalar(top, DTYPE_FLOAT32, 0);
  }
  Value x = parameter_like(top, "float32 [1,2]");
  vague_loop_begin(&loop, top, parameter_like(top, "int32 0"), (Values){initial, LENGTH});
  memmove(loop.state + 1, loop.state, (LENGTH - 1) * sizeof *loop.state);
  loop.state[0] = x;
  Function *root = optimized_with(VALUES(node_output(vague_loop_end(&loop), LENGTH)));
  assert_runs(root, TEXTS("float32 [1,2]", "int32 39"), TEXTS("float32 0"));
  assert_runs(root, TEXTS("float32 [1,2]", "int32 40"), TEXTS("float32 [1,2]"));
}

TEST(invariant_work_moves_behind_the_first_test) {
  VagueLoop loop;
  Value divisor = parameter_like(top, "int32 0");
  vague_loop_begin(&loop, top, parameter_like(top, "int32 0"), VALUES(build_int32(top, 7)));
  Value step = build_binary(&loop.body, OP_Div, build_int32(&loop.body, 12), divisor);
  loop.state[0] = build_add(&loop.body, loop.state[0], step);
  Function *root = optimized_with(VALUES(node_output(vague_loop_end(&loop), 1)));
  assert_int_equal(count_in_program(find_op(root, OP_While)->callees[1], OP_Div), 0);
  assert_runs(root, TEXTS("int32 3", "int32 2"), TEXTS("int32 15"));
  assert_runs(root, TEXTS("int32 0", "int32 0"), TEXTS("int32 7"));
  assert_run_fails(root, TEXTS("int32 0", "int32 1"), "zero");
}

/* The bytes that optimising the gradient of so many nested loops takes. */
static size_t cost_of_nested_gradient(int depth) {
  VagueLoop *loops;
  assert_ok(ARENA_NEW(&library->arena, &loops, depth));
  builder_begin(top, library, "main");
  Value trips = parameter_like(top, "int32 0");
  Value x = parameter_like(top, "float32 0");
  Value y = x;
  for (int i = 0; i < depth; i++) {
    vague_loop_begin(&loops[i], i == 0 ? top : &loops[i - 1].body, trips, VALUES(y));
    y = loops[i].state[0];
  }
  for (int i = depth - 1; i >= 0; i--) {
    loops[i].state[0] = build_multiply(&loops[i].body, loops[i].state[0], y);
    y = node_output(vague_loop_end(&loops[i]), 1);
  }
  Function *root =
      finish_program(top, VALUES(node_output(build_gradient(top, VALUES(y), VALUES(x), 0), 0)));
  size_t before = library->arena.total;
  assert_ok(specialize_types(root, &root));
  assert_ok(expand_requests(root, &root));
  optimized(root);
  return library->arena.total - before;
}

TEST(the_gradient_of_nested_loops_costs_the_square_of_their_depth) {
  assert_true(cost_of_nested_gradient(40) < 5 * cost_of_nested_gradient(20));
}

static Function *sum_of_reads(bool also_writes) {
  VagueLoop loop;
  Attrs dtype = ATTRS(attr_type("dtype", DTYPE_INT32));
  Value handle = build(
      top, OP_VarHandleOp, NO_VALUES,
      ATTRS(attr_string("shared_name", "v"), dtype.items[0], attr_shape("shape", &SHAPE_SCALAR)));
  build_node(top, OP_AssignVariableOp, VALUES(handle, parameter_like(top, "int32 0")), NO_ATTRS);
  vague_loop_begin(&loop, top, build_int32(top, 3), VALUES(build_int32(top, 0)));
  Value before = build(&loop.body, OP_ReadVariableOp, VALUES(handle), dtype);
  if (also_writes) {
    build_node(&loop.body, OP_AssignAddVariableOp, VALUES(handle, before), NO_ATTRS);
  }
  Value after = build(&loop.body, OP_ReadVariableOp, VALUES(handle), dtype);
  loop.state[0] = build_add(&loop.body, loop.state[0], build_add(&loop.body, before, after));
  return optimized_with(VALUES(node_output(vague_loop_end(&loop), 1)));
}

TEST(reads_of_a_variable_that_the_loop_leaves_alone_become_one_before_it) {
  Function *root = sum_of_reads(false);
  assert_int_equal(count_own_ops(root, OP_ReadVariableOp), 1);
  assert_int_equal(count_in_program(root, OP_ReadVariableOp), 1);
  assert_runs(root, TEXTS("int32 1"), TEXTS("int32 6"));
}

TEST(reads_around_a_write_stay) {
  assert_runs(sum_of_reads(true), TEXTS("int32 1"), TEXTS("int32 21"));
}

/* Built while the shapes are unknown, the gradient saves them at each iteration. */
TEST(saved_shapes_go_once_they_are_known) {
  Builder inner;
  VagueLoop loop;
  builder_begin(&inner, library, "gradient");
  Value x = vague_parameter(&inner, DTYPE_FLOAT32);
  Value b = vague_parameter(&inner, DTYPE_FLOAT32);
  vague_loop_begin(&loop, &inner, vague_parameter(&inner, DTYPE_INT32), VALUES(x));
  loop.state[0] = build_add(&loop.body, loop.state[0], b);
  Value y = node_output(vague_loop_end(&loop), 1);
  DType dtype = DTYPE_FLOAT32;
  Attrs attrs = ATTRS(attr_types("Tof", &dtype, 1), attr_types("Twrt", &dtype, 1),
                      attr_types("Tseeds", NULL, 0), attr_types("Tout", &dtype, 1));
  Function *gradient =
      finish_program(&inner, VALUES(build(&inner, OP_Gradient, VALUES(y, b), attrs)));
  assert_ok(expand_requests(gradient, &gradient));
  assert_true(count_in_program(gradient, OP_TensorListPushBack) > 0);

  Value operands[3] = {parameter_like(top, "float32 [1,2]")};
  operands[1] = parameter_like(top, "float32 1");
  operands[2] = parameter_like(top, "int32 0");
  Node *call = build_control(top, OP_StatefulPartitionedCall, (Values){operands, 3}, &gradient, 1);
  Function *root = optimized_with(VALUES(node_output(call, 0)));
  assert_int_equal(count_in_program(root, OP_TensorListPushBack), 0);
  assert_runs(root, TEXTS("float32 [1,2]", "float32 1", "int32 3"), TEXTS("float32 6"));
}

/* f(x) = g(g(x)), with g of the same kind, `depth` times over. */
static Function *doubling_calls(int depth) {
  Function *function = NULL;
  for (int level = 0; level <= depth; level++) {
    Builder builder;
    builder_begin(&builder, library, "level");
    Value x = vague_parameter(&builder, DTYPE_FLOAT32);
    for (int call = 0; call < 2; call++) {
      x = function
              ? node_output(
                    build_control(&builder, OP_StatefulPartitionedCall, VALUES(x), &function, 1), 0)
              : build_unary(&builder, OP_Sin, x);
    }
    function = finish_program(&builder, VALUES(x));
  }
  return function;
}

TEST(inlining_stays_within_its_budget) {
  assert_int_equal(count_in_program(optimized(doubling_calls(5)), OP_StatefulPartitionedCall), 0);
  assert_true(count_in_program(optimized(doubling_calls(60)), OP_Sin) < 100000);
}

TEST(each_call_of_a_draw_has_a_path_of_its_own) {
  static const Origin sites[] = {{.name = "first"}, {.name = "second"}};
  Builder callee;
  VagueLoop loop;
  builder_begin(&callee, library, "draws");
  vague_loop_begin(&loop, &callee, build_int32(&callee, 1),
                   VALUES(build_scalar(&callee, DTYPE_FLOAT32, 0)));
  loop.state[0] =
      build(&loop.body, OP_RandomUniform, VALUES(build_vector(&loop.body, DTYPE_INT32, NULL, 0)),
            ATTRS(attr_type("dtype", DTYPE_FLOAT32), attr_int("seed", 1), attr_int("seed2", 2)));
  Function *draws = finish_program(&callee, VALUES(node_output(vague_loop_end(&loop), 1)));
  Value results[2];
  for (int i = 0; i < 2; i++) {
    top->origin = &sites[i];
    results[i] =
        node_output(build_control(top, OP_StatefulPartitionedCall, NO_VALUES, &draws, 1), 0);
  }
  assert_runs(optimized_with((Values){results, 2}), TEXTS(NULL),
              TEXTS("float32 0.40639675", "float32 0.40639675"));
}

TEST(random_programs_give_the_same_results) {
  for (uint64_t seed = 0; seed < 150; seed++) {
    Function *program =
        random_program(library, (RandomProgramOptions){seed, 3, seed % 2, seed % 3 == 0});
    Tensor *inputs[RANDOM_PROGRAM_INPUTS];
    Tensor *expected[RANDOM_PROGRAM_OUTPUTS];
    Tensor *actual[RANDOM_PROGRAM_OUTPUTS];
    random_program_inputs(seed, inputs);
    assert_ok(run_function(optimized(program), inputs, actual));
    assert_ok(run_function(program, inputs, expected));
    for (int i = 0; i < RANDOM_PROGRAM_OUTPUTS; i++) {
      assert_close(actual[i], expected[i]);
      tensor_release(actual[i]);
      tensor_release(expected[i]);
    }
    for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
      tensor_release(inputs[i]);
    }
  }
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, begin_program, end_program)

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(what_does_nothing_on_known_shapes_goes),
      CASE(a_neutral_operand_that_broadcasts_stays),
      CASE(division_by_a_power_of_two_rounds_down),
      CASE(small_powers_become_products_that_keep_the_edge_cases),
      CASE(a_join_with_zeros_is_a_padding),
      CASE(the_gradient_of_a_whole_slice_is_a_reshape_unless_it_reverses),
      CASE(a_batch_of_one_product_is_a_plain_one),
      CASE(a_transpose_moves_into_its_product),
      CASE(a_row_of_a_transpose_is_read_as_a_column),
      CASE(a_fold_that_fails_fails_only_if_it_runs),
      CASE(a_large_result_is_not_folded),
      CASE(twin_variables_become_one),
      CASE(a_long_shift_register_stays_right),
      CASE(invariant_work_moves_behind_the_first_test),
      CASE(the_gradient_of_nested_loops_costs_the_square_of_their_depth),
      CASE(reads_of_a_variable_that_the_loop_leaves_alone_become_one_before_it),
      CASE(reads_around_a_write_stay),
      CASE(saved_shapes_go_once_they_are_known),
      CASE(inlining_stays_within_its_budget),
      CASE(each_call_of_a_draw_has_a_path_of_its_own),
      CASE(random_programs_give_the_same_results),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
