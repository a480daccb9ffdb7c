/* eliminate_dead_code, and specialize_types. */
#include "functions/ir/verify.h"
#include "lowering/passes/passes.h"
#include "tests/support/programs.h"

static Library *library;

static int open_library(void **state __attribute__((unused))) {
  return library_create(&library) ? -1 : 0;
}

static int close_library(void **state __attribute__((unused))) {
  library_free(library);
  return 0;
}

static Function *after(Status (*pass)(Function *, Function **), Function *root) {
  assert_ok(pass(root, &root));
  assert_ok(verify_program(root));
  return root;
}

static Value build_empty_list(Builder *builder) {
  return build(builder, OP_EmptyTensorList,
               VALUES(build_int32(builder, -1), build_int32(builder, -1)),
               ATTRS(attr_type("element_dtype", DTYPE_FLOAT32)));
}

TEST(a_list_that_is_only_pushed_goes) {
  Builder builder;
  VagueLoop loop;
  builder_begin(&builder, library, "main");
  Value x = parameter_like(&builder, "float32 1");
  vague_loop_begin(&loop, &builder, build_int32(&builder, 3),
                   VALUES(x, build_empty_list(&builder)));
  loop.state[1] = build_binary(&loop.body, OP_TensorListPushBack, loop.state[1], loop.state[0]);
  loop.state[0] = build_add(&loop.body, loop.state[0], loop.state[0]);
  Function *root = finish_program(&builder, VALUES(node_output(vague_loop_end(&loop), 1)));
  Function *pruned = after(eliminate_dead_code, root);
  assert_int_equal(count_in_program(pruned, OP_TensorListPushBack), 0);
  assert_int_equal(count_in_program(pruned, OP_EmptyTensorList), 0);
  assert_int_equal(count_in_program(root, OP_TensorListPushBack), 1);
  assert_runs(pruned, TEXTS("float32 1"), TEXTS("float32 8"));
  assert_ptr_equal(after(eliminate_dead_code, pruned), pruned);
}

TEST(an_effect_runs_only_for_the_caller_that_uses_it) {
  Builder callee;
  builder_begin(&callee, library, "checked");
  callee.pins_effects = false;
  Value x = vague_parameter(&callee, DTYPE_FLOAT32);
  Value checked = build(&callee, OP_CheckNumerics, VALUES(x), ATTRS(attr_string("message", "bad")));
  Function *function = finish_program(&callee, VALUES(build_unary(&callee, OP_IsNan, x), checked));

  Builder builder;
  builder_begin(&builder, library, "main");
  builder.pins_effects = false;
  Value a = parameter_like(&builder, "float32 0");
  Value b = parameter_like(&builder, "float32 0");
  Node *first = build_control(&builder, OP_StatefulPartitionedCall,
                              VALUES(build_divide(&builder, a, a)), &function, 1);
  Node *second = build_control(&builder, OP_StatefulPartitionedCall, VALUES(b), &function, 1);
  Function *root = finish_program(&builder, VALUES(node_output(first, 0), node_output(second, 1)));
  assert_runs(after(eliminate_dead_code, root), TEXTS("float32 0", "float32 2"),
              TEXTS("bool 1", "float32 2"));
}

/* f(n, unused) = n > 0 ? f(n - 1, exp(unused)) + 2 : 0 */
static Function *build_recursion(void) {
  static const Type result = {DTYPE_INT32, {.rank = UNKNOWN}};
  Builder builder;
  Builder arms[2];
  builder_begin(&builder, library, "twice");
  builder.pins_effects = false;
  builder.function->declared_results = &result;
  builder.function->result_count = 1;
  Value n = vague_parameter(&builder, DTYPE_INT32);
  Value unused = vague_parameter(&builder, DTYPE_FLOAT32);
  builder_begin_inside(&arms[0], &builder, "deeper");
  builder_begin_inside(&arms[1], &builder, "bottom");
  Values operands = VALUES(build_subtract(&arms[0], n, build_int32(&arms[0], 1)),
                           build_unary(&arms[0], OP_Exp, unused));
  Node *call = build_control(&arms[0], OP_StatefulPartitionedCall, operands, &builder.function, 1);
  builder_return(&arms[0],
                 VALUES(build_add(&arms[0], node_output(call, 0), build_int32(&arms[0], 2))));
  builder_return(&arms[1], VALUES(build_int32(&arms[1], 0)));
  Value goes_on = build_binary(&builder, OP_Greater, n, build_int32(&builder, 0));
  return finish_program(&builder,
                        VALUES(node_output(build_branch(&builder, OP_If, goes_on, arms, 2), 0)));
}

TEST(an_operand_that_only_goes_round_a_recursion_goes) {
  Function *recursive = build_recursion();
  Builder builder;
  builder_begin(&builder, library, "main");
  builder.pins_effects = false;
  Values operands =
      VALUES(parameter_like(&builder, "int32 0"), build_scalar(&builder, DTYPE_FLOAT32, 1));
  Node *call = build_control(&builder, OP_StatefulPartitionedCall, operands, &recursive, 1);
  Function *pruned =
      after(eliminate_dead_code, finish_program(&builder, VALUES(node_output(call, 0))));
  assert_int_equal(count_in_program(pruned, OP_Exp), 0);
  assert_int_equal(pruned->effects, PURE);
  assert_runs(pruned, TEXTS("int32 5"), TEXTS("int32 10"));
  assert_runs(after(specialize_types, pruned), TEXTS("int32 5"), TEXTS("int32 10"));
}

TEST(a_loop_keeps_what_is_steady_of_its_shapes) {
  Builder builder;
  VagueLoop loop;
  builder_begin(&builder, library, "main");
  Value row = parameter_like(&builder, "float32 [[1,2]]");
  vague_loop_begin(&loop, &builder, parameter_like(&builder, "int32 0"),
                   VALUES(row, row, build_empty_list(&builder)));
  loop.state[1] = build_concat(&loop.body, VALUES(loop.state[1], row), 0);
  loop.state[2] = build_binary(&loop.body, OP_TensorListPushBack, loop.state[2], loop.state[0]);
  loop.state[0] = build_unary(&loop.body, OP_Tanh, loop.state[0]);
  vague_loop_end(&loop);
  const Node *node =
      find_op(after(specialize_types, finish_program(&builder, NO_VALUES)), OP_While);
  assert_string_equal(shape_text(&node->types[0].shape).text, "[]");
  assert_string_equal(shape_text(&node->types[1].shape).text, "[1,2]");
  assert_string_equal(shape_text(&node->types[2].shape).text, "[?,2]");
  assert_string_equal(shape_text(&type_item(&node->types[3])->shape).text, "[1,2]");
}

TEST(a_stand_in_takes_the_shape_of_what_it_meets) {
  Builder builder;
  Builder arms[2];
  VagueLoop loop;
  builder_begin(&builder, library, "main");
  Value x = parameter_like(&builder, "float32 [1,2,3]");
  Attrs attrs = ATTRS(attr_type("dtype", DTYPE_FLOAT32));
  vague_loop_begin(&loop, &builder, build_int32(&builder, 2),
                   VALUES(build(&builder, OP_Absent, NO_VALUES, attrs)));
  builder_begin_inside(&arms[0], &loop.body, "sets");
  builder_begin_inside(&arms[1], &loop.body, "leaves");
  builder_return(&arms[0], VALUES(build_unary(&arms[0], OP_Neg, x)));
  builder_return(&arms[1], VALUES(loop.state[0]));
  Value is_last = build_binary(&loop.body, OP_Greater, loop.counter, build_int32(&loop.body, 0));
  loop.state[0] = node_output(build_branch(&loop.body, OP_If, is_last, arms, 2), 0);
  Function *root = finish_program(&builder, VALUES(node_output(vague_loop_end(&loop), 1)));
  root = after(specialize_types, root);
  assert_string_equal(shape_text(value_shape(root->results[0])).text, "[3]");
  assert_runs(root, TEXTS("float32 [1,2,3]"), TEXTS("float32 [-1,-2,-3]"));
}

/* Each level starts its variable afresh and then changes its shape, so each takes two rounds. */
static Value build_growing_nest(Builder *builder, Value outer, int depth) {
  if (depth == 0) {
    return outer;
  }
  VagueLoop loop;
  vague_loop_begin(&loop, builder, build_int32(builder, 1),
                   VALUES(build_from_text(builder, "float32 [1]")));
  Value longer = build_concat(&loop.body, VALUES(loop.state[0], outer), 0);
  loop.state[0] = build_growing_nest(&loop.body, longer, depth - 1);
  return node_output(vague_loop_end(&loop), 1);
}

TEST(deep_nests_cost_a_bounded_number_of_versions) {
  enum { DEPTH = 40 };
  Builder builder;
  builder_begin(&builder, library, "main");
  Value x = parameter_like(&builder, "float32 [1]");
  Function *root = finish_program(&builder, VALUES(build_growing_nest(&builder, x, DEPTH)));
  int before = library->functions.count;
  root = after(specialize_types, root);
  assert_true(library->functions.count - before < 40 * DEPTH);
  assert_int_equal(value_shape(root->results[0])->rank, 1);
}

#define CASE(name) cmocka_unit_test_setup_teardown(name, open_library, close_library)

int main(void) {
  const struct CMUnitTest tests[] = {
      CASE(a_list_that_is_only_pushed_goes),
      CASE(an_effect_runs_only_for_the_caller_that_uses_it),
      CASE(an_operand_that_only_goes_round_a_recursion_goes),
      CASE(a_loop_keeps_what_is_steady_of_its_shapes),
      CASE(a_stand_in_takes_the_shape_of_what_it_meets),
      CASE(deep_nests_cost_a_bounded_number_of_versions),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
