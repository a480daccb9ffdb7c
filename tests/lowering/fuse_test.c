/* Fusion: what goes together, what must stay apart, and that no result changes. */
#include "executor/kernels/math/fused.h"
#include "tests/support/programs.h"

static Function *fused(Function *function) {
  return after_pass(function, (Pass){.each_function = fuse_elementwise});
}

/* The nodes that are left to run. */
static int count_work(const Function *function) {
  return function->nodes.count - function->parameter_count - count_own_ops(function, OP_Const);
}

static Value open_vector(Builder *builder) {
  Type type = type_of(DTYPE_FLOAT32, &SHAPE(UNKNOWN));
  return builder_parameter(builder, &type);
}

static Value sum_all(Builder *builder, Value vector) {
  return build_reduce(builder, OP_Sum, vector, build_int32(builder, 0), false);
}

TEST(gates_of_a_cell_are_one_node_with_two_outputs) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value gates = sketch_input(&sketch, "float32 [[1,2,3,4,5,6],[-1,-2,-3,4,5,-6]]");
  Value memory = sketch_input(&sketch, "float32 [[1,2],[3,4]]");
  Node *parts = build_node(builder, OP_Split, VALUES(build_int32(builder, 1), gates),
                           ATTRS(attr_int("num_split", 3)));
  Value kept =
      build_multiply(builder, build_unary(builder, OP_Relu, node_output(parts, 0)), memory);
  memory = build_add(builder, kept, node_output(parts, 1));
  Value output = build_multiply(builder, node_output(parts, 2), memory);
  Function *cell = sketch_finish(&sketch, VALUES(memory, output));
  assert_int_equal(count_work(fused(cell)), 1);
  assert_int_equal(count_own_ops(cell, OP_Fused), 0);
  Tensor **outputs = sketch_run(&sketch, cell);
  assert_tensor(outputs[0], "float32 [[4,8],[-3,4]]");
  assert_tensor(outputs[1], "float32 [[20,48],[-15,-24]]");
  library_free(sketch.library);
}

TEST(a_stencil_makes_no_padded_copy) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [1,2,4,8]");
  Value padded = build_binary(builder, OP_Pad, x, build_from_text(builder, "int32 [[1,1]]"));
  Value left = build_subvector(builder, padded, 0, 4);
  Value right = build_subvector(builder, padded, 2, 6);
  Function *stencil = sketch_finish(&sketch, VALUES(build_subtract(builder, right, left)));
  assert_int_equal(count_work(fused(stencil)), 1);
  assert_tensor(sketch_run(&sketch, stencil)[0], "float32 [2,3,6,-4]");
  library_free(sketch.library);
}

TEST(work_after_a_sum_was_read_still_joins_its_group) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [1,2,3]");
  Value squares = build_unary(builder, OP_Square, x);
  Value first = build_unary(builder, OP_Neg, sum_all(builder, squares));
  Value second = sum_all(builder, build_multiply(builder, squares, x));
  Function *function = sketch_finish(&sketch, VALUES(first, second));
  assert_int_equal(count_work(fused(function)), 2);
  Tensor **outputs = sketch_run(&sketch, function);
  assert_tensor(outputs[0], "float32 -14");
  assert_tensor(outputs[1], "float32 36");
  library_free(sketch.library);
}

TEST(a_path_that_leaves_and_returns_splits_the_group) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value squares = build_unary(builder, OP_Square, sketch_input(&sketch, "float32 [1,3]"));
  Value shares = build_divide(builder, squares, sum_all(builder, squares));
  Function *function = sketch_finish(&sketch, VALUES(build_unary(builder, OP_Neg, shares)));
  assert_int_equal(count_own_ops(fused(function), OP_Fused), 2);
  assert_tensor(sketch_run(&sketch, function)[0], "float32 [-0.1,-0.9]");
  library_free(sketch.library);
}

TEST(rolls_are_read_in_place_and_rows_are_reduced) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [[1,2,4],[8,16,32]]");
  Value one = build_int32(builder, 1);
  Value steps = build_subtract(builder, x, build(builder, OP_Roll, VALUES(x, one, one), NO_ATTRS));
  Value by_row = build_reduce(builder, OP_Max, steps, one, false);
  Value by_column = build_reduce(builder, OP_Mean, steps, build_int32(builder, 0), false);
  Function *function = sketch_finish(&sketch, VALUES(by_row, by_column));
  assert_int_equal(count_work(fused(function)), 1);
  Tensor **outputs = sketch_run(&sketch, function);
  assert_tensor(outputs[0], "float32 [2,16]");
  assert_tensor(outputs[1], "float32 [-13.5,4.5,9]");
  library_free(sketch.library);
}

TEST(a_fused_gather_still_fails_under_its_name) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value table = build_binary(builder, OP_Fill, INT32_VECTOR(builder, 3, 4096),
                             parameter_like(builder, "float32 0"));
  Value indices = parameter_like(builder, "int32 [0,0]");
  builder->origin = &(Origin){"rows"};
  Value rows =
      build(builder, OP_GatherV2, VALUES(table, indices, build_int32(builder, 0)), NO_ATTRS);
  builder->origin = &(Origin){"sums"};
  Function *function = finish_program(
      builder, VALUES(build_reduce(builder, OP_Sum, rows, build_int32(builder, 1), false)));
  assert_int_equal(count_own_ops(fused(function), OP_GatherV2), 0);
  assert_runs(function, TEXTS("float32 2", "int32 [2,0]"), TEXTS("float32 [8192,8192]"));
  assert_run_fails(function, TEXTS("float32 2", "int32 [2,3]"), "'rows'");
  library_free(sketch.library);
}

TEST(scalars_stay_unfused) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 2");
  Value y = build_add(builder, build_multiply(builder, x, x), x);
  assert_int_equal(count_own_ops(fused(sketch_finish(&sketch, VALUES(y))), OP_Fused), 0);
  library_free(sketch.library);
}

TEST(a_division_that_may_fail_keeps_its_name) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = parameter_like(builder, "int32 [0,0]");
  Value divisor = build_unary(builder, OP_Neg, build_unary(builder, OP_Square, x));
  builder->origin = &(Origin){"ratio"};
  Value ratio = build_binary(builder, OP_FloorDiv, x, divisor);
  builder->origin = &(Origin){"after"};
  Function *function = finish_program(builder, VALUES(build_add(builder, ratio, x)));
  assert_runs(function, TEXTS("int32 [1,2]"), TEXTS("int32 [0,1]"));
  assert_run_fails(function, TEXTS("int32 [1,0]"), "'ratio'");
  library_free(sketch.library);
}

TEST(unknown_sizes_fuse_only_where_they_must_agree) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = open_vector(builder);
  Value y = open_vector(builder);
  Value own = build_add(builder, build_unary(builder, OP_Square, x), x);
  builder->origin = &(Origin){"mixed"};
  Value mixed = build_multiply(builder, own, y);
  builder->origin = &(Origin){"after"};
  Value total = sum_all(builder, build_unary(builder, OP_Neg, mixed));
  Function *function = finish_program(builder, VALUES(own, total));
  assert_int_equal(count_own_ops(fused(function), OP_Fused), 2);
  assert_runs(function, TEXTS("float32 [2]", "float32 [1,2]"), TEXTS("float32 [6]", "float32 -18"));
  assert_runs(function, TEXTS("float32[0] []", "float32 [1]"), TEXTS("float32[0] []", "float32 0"));
  assert_run_fails(function, TEXTS("float32 [1,2,3]", "float32 [1,2]"), "'mixed'");
  library_free(sketch.library);
}

TEST(a_vast_broadcast_is_refused_and_not_swept) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value vast = build_binary(builder, OP_BroadcastTo, parameter_like(builder, "float32 0"),
                            build_from_text(builder, "int64 [1000000000000000]"));
  Value total = sum_all(builder, build_unary(builder, OP_Neg, vast));
  assert_run_fails(finish_program(builder, VALUES(total)), TEXTS("float32 1"), "too large");
  library_free(sketch.library);
}

TEST(a_long_chain_is_cut_to_fit) {
  enum { LENGTH = 1000 };
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 [0,1]");
  for (int i = 0; i < LENGTH; i++) {
    x = build_add(builder, x, build_scalar_like(builder, x, 1));
  }
  Function *function = sketch_finish(&sketch, VALUES(x));
  assert_in_range(count_work(fused(function)), 2, LENGTH / 20);
  assert_tensor(sketch_run(&sketch, function)[0], "float32 [1000,1001]");
  library_free(sketch.library);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(gates_of_a_cell_are_one_node_with_two_outputs),
      cmocka_unit_test(a_stencil_makes_no_padded_copy),
      cmocka_unit_test(work_after_a_sum_was_read_still_joins_its_group),
      cmocka_unit_test(a_path_that_leaves_and_returns_splits_the_group),
      cmocka_unit_test(rolls_are_read_in_place_and_rows_are_reduced),
      cmocka_unit_test(a_fused_gather_still_fails_under_its_name),
      cmocka_unit_test(scalars_stay_unfused),
      cmocka_unit_test(a_division_that_may_fail_keeps_its_name),
      cmocka_unit_test(unknown_sizes_fuse_only_where_they_must_agree),
      cmocka_unit_test(a_vast_broadcast_is_refused_and_not_swept),
      cmocka_unit_test(a_long_chain_is_cut_to_fit),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
