/* What a loop takes from the heap does not depend on how often it goes round. */
#include "executor/kernel.h"
#include "executor/program.h"
#include "tests/support/programs.h"

typedef struct {
  int64_t allocations;
  int64_t bytes;
} Usage;

static Usage usage;

static bool count_allocation(size_t size) {
  usage.allocations++;
  usage.bytes += (int64_t)size;
  return true;
}

/* Gives the next value of a float32[2,2]. */
typedef Value Advance(Builder *body, Value counter, Value x);

static Function *build_program(Sketch *sketch, Advance *advance) {
  Builder *builder = sketch_begin(sketch);
  Value trips = sketch_input(sketch, "int32 0");
  VagueLoop loop;
  vague_loop_begin(&loop, builder, trips, VALUES(sketch_input(sketch, "float32 [[1,2],[3,4]]")));
  loop.state[0] = advance(&loop.body, loop.counter, loop.state[0]);
  Function *root = sketch_finish(sketch, VALUES(node_output(vague_loop_end(&loop), 1)));
  assert_ok(optimize_function(root, &root));
  return root;
}

static Usage measure(const Program *program, Sketch *sketch, int trips) {
  Tensor *output;
  tensor_set_integer(sketch->inputs[0], 0, trips);
  usage = (Usage){0};
  memory_set_gate(count_allocation);
  Status status = program_run(program, &(RunOptions){0}, sketch->inputs, &output);
  memory_set_gate(NULL);
  assert_ok(status);
  tensor_release(output);
  return usage;
}

/* What `trips` iterations take beyond what ten do. */
static Usage measure_excess(Advance *advance, int trips) {
  Sketch sketch;
  State *state;
  Program *program;
  Function *root = build_program(&sketch, advance);
  assert_ok(state_create(&(Host){0}, &state));
  assert_ok(compile_function(root, state, &(CompileOptions){.threads = 1}, &program));
  measure(program, &sketch, 10); /* The first run fills the state's pool. */
  Usage few = measure(program, &sketch, 10);
  Usage many = measure(program, &sketch, trips);
  program_free(program);
  state_free(state);
  library_free(sketch.library);
  return (Usage){many.allocations - few.allocations, many.bytes - few.bytes};
}

static Value decay(Builder *body, Value counter, Value x) {
  Value half = build_multiply(body, x, build_scalar_like(body, x, 0.5));
  return build_add(body, half, build_cast(body, counter, DTYPE_FLOAT32));
}

/* A product, a join, a split, a reduction and a branch. */
static Value cell(Builder *body, Value counter, Value x) {
  Value wide = build_concat(body, VALUES(build_matmul(body, x, x, false, true), x), 1);
  Node *gates = build_node(body, OP_Split, VALUES(build_int32(body, 1), wide),
                           ATTRS(attr_int("num_split", 2)));
  Value peak = build_reduce(body, OP_Max, node_output(gates, 0), build_int32(body, 1), true);
  Value mixed = build_unary(body, OP_Tanh, build_subtract(body, node_output(gates, 1), peak));
  Builder arms[2];
  for (int i = 0; i < COUNT_OF(arms); i++) {
    builder_begin_inside(&arms[i], body, "arm");
    builder_return(&arms[i], VALUES(build_unary(&arms[i], i ? OP_Softmax : OP_Neg, mixed)));
  }
  Value parity = build_binary(body, OP_FloorMod, counter, build_int32(body, 2));
  return node_output(build_branch(body, OP_Case, parity, arms, COUNT_OF(arms)), 0);
}

static Value append_row(Builder *body, Value counter, Value x) {
  Value row = build_multiply(body, build_from_text(body, "float32 [[1,2]]"),
                             build_cast(body, counter, DTYPE_FLOAT32));
  return build_concat(body, VALUES(x, row), 0);
}

TEST(a_steady_loop_allocates_nothing_per_iteration) {
  assert_int_equal(measure_excess(cell, 2000).allocations, 0);
}

TEST(a_million_iterations_take_the_memory_of_ten) {
  assert_int_equal(measure_excess(decay, 1000000).bytes, 0);
}

TEST(a_tensor_that_grows_by_rows_seldom_moves) {
  assert_in_range(measure_excess(append_row, 20000).allocations, 1, 16);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(a_steady_loop_allocates_nothing_per_iteration),
      cmocka_unit_test(a_million_iterations_take_the_memory_of_ten),
      cmocka_unit_test(a_tensor_that_grows_by_rows_seldom_moves),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
