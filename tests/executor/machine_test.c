/* The register compiler and the interpreter: calls, moves, and who owns each tensor. */
#include "executor/program.h"
#include "functions/build/list_shorthands.h"
#include "tests/support/programs.h"
#include "tests/support/random_program.h"

static Status run_with(Function *root, const RunOptions *options, Tensor *const *inputs,
                       Tensor **outputs) {
  State *state;
  Program *program;
  assert_ok(state_create(&(Host){0}, &state));
  assert_ok(compile_function(root, state, &(CompileOptions){0}, &program));
  Status status = program_run(program, options, inputs, outputs);
  program_free(program);
  state_free(state);
  return status;
}

/* deep(x, n) = n > 0 ? deep(x, n - 1) + x : x */
static Function *recursive_sum(Sketch *sketch) {
  Builder *builder = sketch_begin(sketch);
  Value x = sketch_input(sketch, "float32 [1,2]");
  Value n = sketch_input(sketch, "int32 0");
  builder->function->declared_results = value_type(x);
  builder->function->result_count = 1;
  Builder arms[2];
  builder_begin_inside(&arms[0], builder, "deeper");
  Value lower = build_subtract(&arms[0], n, build_int32(&arms[0], 1));
  Node *call =
      build_control(&arms[0], OP_StatefulPartitionedCall, VALUES(x, lower), &builder->function, 1);
  builder_return(&arms[0], VALUES(build_add(&arms[0], node_output(call, 0), x)));
  builder_begin_inside(&arms[1], builder, "bottom");
  builder_return(&arms[1], VALUES(x));
  Value remains = build_binary(builder, OP_Greater, n, build_int32(builder, 0));
  return sketch_finish(sketch,
                       VALUES(node_output(build_branch(builder, OP_If, remains, arms, 2), 0)));
}

TEST(recursion_goes_ten_thousand_deep) {
  Sketch sketch;
  assert_runs(recursive_sum(&sketch), TEXTS("float32 [1,2]", "int32 10000"),
              TEXTS("float32 [10001,20002]"));
  library_free(sketch.library);
}

TEST(runaway_recursion_fails_briefly_and_gives_everything_back) {
  Sketch sketch;
  Function *root = recursive_sum(&sketch);
  tensor_set_integer(sketch.inputs[1], 0, INT32_MAX);
  Tensor *output;
  Status status = run_with(root, &(RunOptions){0}, sketch.inputs, &output);
  assert_in_range(strlen(status_message(status)), 1, 2000);
  assert_fails(status, "does its recursion end?");
  assert_null(output);
  assert_int_equal(sketch.inputs[0]->references, 1);
  assert_fails(run_with(root, &(RunOptions){.call_depth_limit = 7}, sketch.inputs, &output),
               "more than 7 deep");
  library_free(sketch.library);
}

enum { VARIABLE_COUNT = 3 };

/* Twice, each variable takes the value of the one that a digit of `code` names. */
static void check_shuffle(const char *const *texts, int code) {
  int from[VARIABLE_COUNT] = {code % 3, code / 3 % 3, code / 9};
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value values[VARIABLE_COUNT];
  for (int i = 0; i < VARIABLE_COUNT; i++) {
    values[i] = sketch_input(&sketch, texts[i]);
  }
  CountedLoop loop;
  counted_loop_begin(&loop, builder, 2, (Values){values, VARIABLE_COUNT});
  Node *node = counted_loop_end(
      &loop, VALUES(loop.state[from[0]], loop.state[from[1]], loop.state[from[2]]));
  Function *root = sketch_finish(
      &sketch, VALUES(node_output(node, 0), node_output(node, 1), node_output(node, 2)));
  Tensor *outputs[VARIABLE_COUNT];
  assert_ok(run_function(root, sketch.inputs, outputs));
  for (int i = 0; i < VARIABLE_COUNT; i++) {
    assert_tensor(outputs[i], texts[from[from[i]]]);
    tensor_release(outputs[i]);
  }
  for (int i = 0; i < VARIABLE_COUNT; i++) {
    assert_int_equal(sketch.inputs[i]->references, 1);
  }
  library_free(sketch.library);
}

TEST(loop_variables_move_all_at_once) {
  for (int code = 0; code < 27; code++) {
    check_shuffle(TEXTS("int64 1", "int64 2", "int64 3"), code);
    check_shuffle(TEXTS("int32 [1]", "int32 [2]", "int32 [3]"), code);
  }
}

TEST(a_variable_is_not_overwritten_while_it_is_still_read) {
  static const char *const ONES[] = {"int32 1", "int32 [1]"};
  static const char *const RESULTS[][2] = {{"int32 144", "int32 89"},
                                           {"int32 [144]", "int32 [89]"}};
  for (int i = 0; i < COUNT_OF(ONES); i++) {
    Sketch sketch;
    Builder *builder = sketch_begin(&sketch);
    Value one = sketch_input(&sketch, ONES[i]);
    CountedLoop loop;
    Builder *body = counted_loop_begin(&loop, builder, 10, VALUES(one, one));
    Value sum = build_add(body, loop.state[0], loop.state[1]);
    Node *node = counted_loop_end(&loop, VALUES(sum, build_unary(body, OP_Abs, loop.state[0])));
    Function *root = sketch_finish(&sketch, VALUES(node_output(node, 0), node_output(node, 1)));
    assert_runs(root, TEXTS(ONES[i]), TEXTS(RESULTS[i][0], RESULTS[i][1]));
    library_free(sketch.library);
  }
}

TEST(a_list_that_is_used_later_is_not_changed_by_a_loop) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "int32 7");
  Value start =
      build_binary(builder, OP_TensorListPushBack, build_empty_list(builder, value_type(x)), x);
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 3, VALUES(start));
  Value changed = build(body, OP_TensorListSetItem,
                        VALUES(loop.state[0], build_int32(body, 0), loop.counter), NO_ATTRS);
  Value end = node_output(counted_loop_end(&loop, VALUES(changed)), 0);
  Value after = build_list_stack(builder, end, value_type(x));
  Value before = build_list_stack(builder, start, value_type(x));
  assert_runs(sketch_finish(&sketch, VALUES(before, after)), TEXTS("int32 7"),
              TEXTS("int32 [7]", "int32 [2]"));
  library_free(sketch.library);
}

TEST(a_comparison_that_branches_still_gives_its_result) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float32 0");
  Value is_small = build_binary(builder, OP_Less, x, build_scalar_like(builder, x, 1));
  Builder arms[2];
  for (int i = 0; i < COUNT_OF(arms); i++) {
    builder_begin_inside(&arms[i], builder, "arm");
    builder_return(&arms[i], VALUES(build_int32(&arms[i], i)));
  }
  Value arm = node_output(build_branch(builder, OP_If, is_small, arms, 2), 0);
  Function *root = sketch_finish(&sketch, VALUES(arm, is_small));
  assert_runs(root, TEXTS("float32 0"), TEXTS("int32 0", "bool 1"));
  assert_runs(root, TEXTS("float32 nan"), TEXTS("int32 1", "bool 0"));
  library_free(sketch.library);
}

static int allocation_count;

static bool count_allocation(size_t size) {
  (void)size;
  allocation_count++;
  return true;
}

static int count_allocations_of_loop(int trips) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_random_input(&sketch, SHAPE(4, 4));
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, trips, VALUES(x));
  Value step = build_cast(body, loop.counter, DTYPE_FLOAT64);
  Value next = build_add(body, build_matmul(body, loop.state[0], x, false, false), step);
  Node *node = counted_loop_end(&loop, VALUES(build_unary(body, OP_Tanh, next)));
  Function *root = sketch_finish(&sketch, VALUES(node_output(node, 0)));
  State *state;
  Program *program;
  Tensor *output;
  assert_ok(state_create(&(Host){0}, &state));
  assert_ok(compile_function(root, state, &(CompileOptions){.threads = 1}, &program));
  allocation_count = 0;
  memory_set_gate(count_allocation);
  assert_ok(program_run(program, &(RunOptions){0}, sketch.inputs, &output));
  memory_set_gate(NULL);
  tensor_release(output);
  program_free(program);
  state_free(state);
  library_free(sketch.library);
  return allocation_count;
}

TEST(a_steady_loop_does_not_reach_the_heap) {
  int for_short_loop = count_allocations_of_loop(100);
  assert_in_range(count_allocations_of_loop(1000), 1, for_short_loop);
}

TEST(random_programs_leave_their_inputs_as_they_were) {
  for (uint64_t seed = 1; seed <= 60; seed++) {
    Library *library;
    assert_ok(library_create(&library));
    Function *root = random_program(library, (RandomProgramOptions){seed, 2, seed % 2, true});
    Tensor *inputs[RANDOM_PROGRAM_INPUTS];
    Tensor *copies[RANDOM_PROGRAM_INPUTS];
    Tensor *outputs[RANDOM_PROGRAM_OUTPUTS];
    random_program_inputs(seed, inputs);
    random_program_inputs(seed, copies);
    assert_ok(run_function(root, inputs, outputs));
    for (int i = 0; i < RANDOM_PROGRAM_OUTPUTS; i++) {
      tensor_release(outputs[i]);
    }
    for (int i = 0; i < RANDOM_PROGRAM_INPUTS; i++) {
      assert_true(tensor_equal(inputs[i], copies[i]) && tensor_is_unique(inputs[i]));
      tensor_release(inputs[i]);
      tensor_release(copies[i]);
    }
    library_free(library);
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(recursion_goes_ten_thousand_deep),
      cmocka_unit_test(runaway_recursion_fails_briefly_and_gives_everything_back),
      cmocka_unit_test(loop_variables_move_all_at_once),
      cmocka_unit_test(a_variable_is_not_overwritten_while_it_is_still_read),
      cmocka_unit_test(a_list_that_is_used_later_is_not_changed_by_a_loop),
      cmocka_unit_test(a_comparison_that_branches_still_gives_its_result),
      cmocka_unit_test(a_steady_loop_does_not_reach_the_heap),
      cmocka_unit_test(random_programs_leave_their_inputs_as_they_were),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
