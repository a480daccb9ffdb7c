/* What gradients of loops, branches and calls save, repeat and refuse. */
#include <math.h>

#include "autodiff/autodiff.h"
#include "autodiff/rule.h"
#include "executor/program.h"
#include "functions/analysis/induction.h"
#include "functions/build/loop_builder.h"
#include "tests/support/gradients.h"
#include "tests/support/random_program.h"
#include "tests/support/sketch.h"

static Function *expanded(Sketch *sketch, Values results) {
  Function *function;
  assert_ok(expand_requests(sketch_finish(sketch, results), &function));
  return function;
}

static Value gradient_of(Builder *builder, Value of, Value wrt) {
  return node_output(build_gradient(builder, VALUES(of), VALUES(wrt), 0), 0);
}

static void assert_results(Sketch *sketch, Values results, const char *const *expected) {
  Tensor **outputs = sketch_run(sketch, expanded(sketch, results));
  for (int i = 0; i < results.count; i++) {
    assert_tensor(outputs[i], expected[i]);
  }
  library_free(sketch->library);
}

static void assert_refused(Sketch *sketch, Value of, Value wrt, const char *words) {
  Function *function = sketch_finish(sketch, VALUES(gradient_of(&sketch->builder, of, wrt)));
  assert_fails(expand_requests(function, &function), words);
  library_free(sketch->library);
}

static Value build_variable(Builder *builder, const char *name, const char *text) {
  Value value = build_from_text(builder, text);
  Value handle = build(builder, OP_VarHandleOp, NO_VALUES,
                       ATTRS(attr_string("shared_name", name), attr_type("dtype", DTYPE_FLOAT64),
                             attr_shape("shape", value_shape(value))));
  build_node(builder, OP_AssignVariableOp, VALUES(handle, value), NO_ATTRS);
  return handle;
}

static Value build_read(Builder *builder, Value handle) {
  return build(builder, OP_ReadVariableOp, VALUES(handle),
               ATTRS(attr_type("dtype", DTYPE_FLOAT64)));
}

TEST(an_oscillator_saves_only_its_state) {
  Sketch sketch;
  CountedLoop loop;
  Builder *builder = sketch_begin(&sketch);
  Value start = sketch_input(&sketch, "float64 2");
  Value mu = sketch_input(&sketch, "float64 1.5");
  Builder *body = counted_loop_begin(&loop, builder, 10, VALUES(start, mu));
  Value x = loop.state[0];
  Value v = loop.state[1];
  Value damping = build_multiply(body, mu, build_shifted(body, build_multiply(body, x, x), -1));
  Value force = build_add(body, build_multiply(body, damping, v), x);
  Node *end = counted_loop_end(&loop, VALUES(build_add(body, x, build_scaled(body, v, 0.1)),
                                             build_add(body, v, build_scaled(body, force, -0.1))));
  Node *gradients = build_gradient(builder, VALUES(node_output(end, 0)), VALUES(start, mu), 0);
  Function *function = expanded(&sketch, VALUES(node_output(gradients, 1)));
  assert_int_equal(count_in_program(function, OP_TensorListPushBack), 2);
  library_free(sketch.library);
}

TEST(a_value_and_its_gradients_share_each_draw_and_assignment) {
  Sketch sketch;
  CountedLoop loop;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 1");
  Value calls = build_variable(builder, "calls", "float64 0");
  Builder *body = counted_loop_begin(&loop, builder, 5, VALUES(x));
  build_node(body, OP_AssignAddVariableOp, VALUES(calls, build_scalar_like(body, x, 1)), NO_ATTRS);
  Value draw = build(body, OP_RandomUniform, VALUES(build_shape(body, x)),
                     ATTRS(attr_type("dtype", DTYPE_FLOAT64)));
  Value scaled = build_multiply(body, loop.state[0], build_shifted(body, draw, 0.5));
  Value y = node_output(counted_loop_end(&loop, VALUES(scaled)), 0);
  Value first = gradient_of(builder, y, x);
  Value again = node_output(build_gradient(builder, VALUES(y), VALUES(x), 2), 0);
  Tensor **outputs =
      sketch_run(&sketch, expanded(&sketch, VALUES(y, first, again, build_read(builder, calls))));
  assert_close(outputs[1], outputs[0]);
  assert_close(outputs[2], outputs[0]);
  assert_tensor(outputs[3], "float64 5");
  library_free(sketch.library);
}

static Status run_within(Sketch *sketch, Function *function, int64_t bytes, Tensor **out_result) {
  State *state;
  Program *program;
  assert_ok(state_create(&(Host){0}, &state));
  assert_ok(compile_function(function, state, &(CompileOptions){.threads = 1}, &program));
  Status status =
      program_run(program, &(RunOptions){.memory_limit = bytes}, sketch->inputs, out_result);
  program_free(program);
  state_free(state);
  return status;
}

TEST(recomputing_gives_the_same_values_in_little_memory) {
  Sketch sketch;
  CountedLoop loop;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_random_input(&sketch, SHAPE(250));
  Builder *body = counted_loop_begin(&loop, builder, 2010, VALUES(x));
  Value next = build_unary(body, OP_Tanh, build_add(body, loop.state[0], x));
  Value y = node_output(counted_loop_end(&loop, VALUES(next)), 0);
  Function *function = sketch_finish(&sketch, VALUES(y));
  Function *saving;
  Function *recomputing;
  assert_ok(expand_requests(gradient_request_of(function, 0), &saving));
  assert_ok(expand_requests(gradient_request_of(function, 50), &recomputing));
  Tensor *gradient;
  assert_fails(run_within(&sketch, saving, 1 << 20, &gradient), "memory");
  assert_ok(run_within(&sketch, recomputing, 1 << 20, &gradient));
  assert_true(tensor_equal(gradient, sketch_run(&sketch, saving)[0]));
  tensor_release(gradient);
  library_free(sketch.library);
}

/* The gradient, by a variable that each step reads, of 2000 totals that a loop collects. */
static Function *recurrence_gradient(Sketch *sketch, int remat, bool overwrites) {
  CountedLoop loop;
  Builder *builder = sketch_begin(sketch);
  Value x = sketch_random_input(sketch, SHAPE(250));
  Value weight = build_variable(builder, "weight", "float64 0.9");
  Type scalar = type_scalar(DTYPE_FLOAT64);
  Value totals =
      build(builder, OP_TensorListReserve,
            VALUES(build_shape(builder, build_read(builder, weight)), build_int32(builder, 2000)),
            ATTRS(attr_type("element_dtype", DTYPE_FLOAT64)));
  Builder *body = counted_loop_begin(&loop, builder, 2000, VALUES(x, totals));
  Value scaled = build_multiply(body, loop.state[0], build_read(body, weight));
  Value next = build_unary(body, OP_Tanh, build_add(body, scaled, x));
  Value more = build(body, OP_TensorListSetItem,
                     VALUES(loop.state[1], loop.counter, build_total(body, next)), NO_ATTRS);
  Node *end = counted_loop_end(&loop, VALUES(next, more));
  if (overwrites) {
    build_node(builder, OP_AssignVariableOp, VALUES(weight, build_total(builder, x)), NO_ATTRS);
  }
  Value y = build_list_stack(builder, node_output(end, 1), &scalar);
  Node *gradient = build_gradient(builder, VALUES(y), VALUES(weight), remat);
  return expanded(sketch, VALUES(node_output(gradient, 0)));
}

TEST(recomputing_reads_variables_again_and_saves_no_list_of_results) {
  Sketch saving;
  Sketch recomputing;
  Sketch overwriting;
  const Tensor *expected = sketch_run(&saving, recurrence_gradient(&saving, 0, false))[0];
  Tensor *gradient;
  Function *function = recurrence_gradient(&recomputing, 10, false);
  assert_ok(run_within(&recomputing, function, 1 << 20, &gradient));
  assert_close(gradient, expected);
  assert_close(sketch_run(&overwriting, recurrence_gradient(&overwriting, 10, true))[0], expected);
  tensor_release(gradient);
  library_free(saving.library);
  library_free(recomputing.library);
  library_free(overwriting.library);
}

/* How many nodes inside control flow make a tensor of this shape. */
static int count_made_inside(Function *root, const Shape *shape) {
  FunctionArray functions = {0};
  assert_ok(function_closure(&root->library->arena, root, &functions));
  int count = 0;
  for (int i = 0; i + 1 < functions.count; i++) {
    const Function *function = functions.items[i];
    for (int id = function->parameter_count; id < function->nodes.count; id++) {
      const Node *node = function->nodes.items[id];
      count += node->output_count > 0 && !node_is_control_flow(node) && node->op != OP_Identity &&
               shape_equal(&node->types[0].shape, shape);
    }
  }
  return count;
}

TEST(a_look_up_in_a_nest_only_updates_the_rows_that_it_read) {
  Sketch sketch;
  CountedLoop outer;
  CountedLoop inner;
  Builder arms[2];
  Builder *builder = sketch_begin(&sketch);
  Value table = sketch_random_input(&sketch, SHAPE(40, 2));
  Value zero = build_from_text(builder, "float64 [0,0]");
  counted_loop_begin(&outer, builder, 3, VALUES(zero));
  Builder *body = counted_loop_begin(&inner, &outer.body, 2, VALUES(outer.state[0]));
  builder_begin_inside(&arms[0], body, "reads");
  Value renamed = build_unary(&arms[0], OP_Identity, table);
  builder_return(&arms[0], VALUES(build_rows(&arms[0], renamed, inner.counter)));
  builder_begin_inside(&arms[1], body, "skips");
  builder_return(&arms[1], VALUES(zero));
  Value reads = build_binary(body, OP_Less, inner.counter, outer.counter);
  Value row = node_output(build_branch(body, OP_If, reads, arms, 2), 0);
  Value sum =
      node_output(counted_loop_end(&inner, VALUES(build_add(body, inner.state[0], row))), 0);
  Value y = node_output(counted_loop_end(&outer, VALUES(sum)), 0);
  Value gradient = gradient_of(builder, y, table);
  Value some_rows = build_rows(builder, gradient, INT32_VECTOR(builder, 0, 1, 2, 39));
  Function *function = expanded(&sketch, VALUES(some_rows));
  assert_tensor(sketch_run(&sketch, function)[0], "float64 [[2,2],[1,1],[0,0],[0,0]]");
  assert_int_equal(count_made_inside(function, value_shape(table)), 1);
  assert_int_equal(count_in_program(function, OP_TensorScatterAdd), 1);
  library_free(sketch.library);
}

/* Three times, x = tanh(a x) four times over. x goes on from round to round, or starts afresh. */
static Value build_rounds(Builder *builder, Value a, bool goes_on) {
  CountedLoop outer;
  CountedLoop inner;
  counted_loop_begin(&outer, builder, 3, VALUES(a));
  Value fresh = build_add(&outer.body, a, build_cast(&outer.body, outer.counter, DTYPE_FLOAT64));
  Builder *body =
      counted_loop_begin(&inner, &outer.body, 4, VALUES(goes_on ? outer.state[0] : fresh));
  Value x = build_unary(body, OP_Tanh, build_multiply(body, a, inner.state[0]));
  x = node_output(counted_loop_end(&inner, VALUES(x)), 0);
  return node_output(counted_loop_end(&outer, VALUES(build_add(&outer.body, outer.state[0], x))),
                     0);
}

static double slope_of_rounds(double a, bool goes_on) {
  double total = a;
  double total_slope = 1;
  for (int round = 0; round < 3; round++) {
    double x = goes_on ? total : a + round;
    double slope = goes_on ? total_slope : 1;
    for (int step = 0; step < 4; step++) {
      slope = (x + a * slope) / pow(cosh(a * x), 2);
      x = tanh(a * x);
    }
    total += x;
    total_slope += slope;
  }
  return total_slope;
}

static bool saves_lists_of_lists(Function *root) {
  bool saves = false;
  for (int id = 0; id < root->nodes.count; id++) {
    const Node *node = root->nodes.items[id];
    saves |=
        node->op == OP_EmptyTensorList && attrs_type(node->attrs, "element_dtype") == DTYPE_VARIANT;
  }
  return saves;
}

TEST(a_short_inner_loop_fills_tensors_or_runs_again) {
  for (int goes_on = 0; goes_on < 2; goes_on++) {
    Sketch sketch;
    Builder *builder = sketch_begin(&sketch);
    Value a = sketch_input(&sketch, "float64 0.75");
    Function *function =
        expanded(&sketch, VALUES(gradient_of(builder, build_rounds(builder, a, goes_on), a)));
    double slope = tensor_get_real(sketch_run(&sketch, function)[0], 0);
    assert_true(fabs(slope - slope_of_rounds(0.75, goes_on)) < 1e-12);
    assert_false(saves_lists_of_lists(function));
    assert_int_equal(count_in_program(function, OP_TensorScatterUpdate) > 0, goes_on);
    library_free(sketch.library);
  }
}

TEST(a_counter_that_may_wrap_sizes_no_tensor) {
  for (int wraps = 0; wraps < 2; wraps++) {
    Sketch sketch;
    LoopBuilder loop;
    Builder *builder = sketch_begin(&sketch);
    int32_t limit = wraps ? INT32_MAX : 100;
    assert_true(loop_begin(&loop, builder, "is_below", "step", 1));
    loop_carry_counter(&loop, build_int32(builder, limit - 5), 4);
    Node *node =
        loop_end(&loop, build_with_number(&loop.condition, OP_Less, loop.tested[0], limit));
    assert_true(loop_constant_trips(node) == (wraps ? -1 : 2));
    library_free(sketch.library);
  }
}

static Value build_power_of_variable(Builder *builder, Value handle, Value start) {
  CountedLoop loop;
  Builder callee;
  Builder *body = counted_loop_begin(&loop, builder, 3, VALUES(start));
  builder_begin_inside(&callee, body, "callee");
  builder_return(&callee,
                 VALUES(build_multiply(&callee, loop.state[0], build_read(&callee, handle))));
  Node *call = build_closure_call(body, NO_VALUES, &callee);
  return node_output(counted_loop_end(&loop, VALUES(node_output(call, 0))), 0);
}

TEST(a_variable_is_saved_once_as_the_loop_saw_it) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 [1,1]");
  Value handle = build_variable(builder, "w", "float64 [2,3]");
  Value y = build_power_of_variable(builder, handle, x);
  build_node(builder, OP_AssignVariableOp, VALUES(handle, x), NO_ATTRS);
  Value first = gradient_of(builder, y, handle);
  Function *function = expanded(&sketch, VALUES(first));
  assert_int_equal(count_in_program(function, OP_TensorListPushBack), 1);
  assert_tensor(sketch_run(&sketch, function)[0], "float64 [12,27]");
  library_free(sketch.library);
}

TEST(a_variable_has_higher_derivatives) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value handle = build_variable(builder, "w", "float64 [2,3]");
  Value y = build_power_of_variable(builder, handle, sketch_input(&sketch, "float64 [1,1]"));
  Value first = node_output(build_gradient(builder, VALUES(y), VALUES(handle), 2), 0);
  Value second = gradient_of(builder, first, handle);
  assert_results(&sketch, VALUES(first, second, gradient_of(builder, second, handle)),
                 TEXTS("float64 [12,27]", "float64 [12,18]", "float64 [6,6]"));
}

TEST(a_variable_that_the_loop_changes_is_saved_at_each_read) {
  Sketch sketch;
  CountedLoop loop;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 1");
  Value handle = build_variable(builder, "w", "float64 2");
  Builder *body = counted_loop_begin(&loop, builder, 3, VALUES(x));
  Value product = build_multiply(body, loop.state[0], build_read(body, handle));
  build_node(body, OP_AssignAddVariableOp, VALUES(handle, build_scalar_like(body, x, 1)), NO_ATTRS);
  Value y = node_output(counted_loop_end(&loop, VALUES(product)), 0);
  Node *gradients = build_gradient(builder, VALUES(y), VALUES(x, handle), 0);
  assert_results(&sketch, VALUES(node_output(gradients, 0), node_output(gradients, 1)),
                 TEXTS("float64 24", "float64 26"));
}

TEST(derivatives_are_total_and_zero_where_nothing_connects) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 3");
  Value apart = sketch_input(&sketch, "float64 [1,2]");
  Value copy = build_unary(builder, OP_Identity, x);
  Value y = build_multiply(builder, build_unary(builder, OP_Square, x), copy);
  Node *all = build_gradient(builder, VALUES(y), VALUES(x, copy, apart), 0);
  assert_results(&sketch, VALUES(node_output(all, 0), node_output(all, 1), node_output(all, 2)),
                 TEXTS("float64 27", "float64 9", "float64 [0,0]"));
}

TEST(seeds_weight_the_outputs) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 [1,2]");
  Value y = build_unary(builder, OP_Square, x);
  const DType one[] = {DTYPE_FLOAT64};
  Value gradient =
      build(builder, OP_Gradient, VALUES(y, x, sketch_input(&sketch, "float64 [5,-1]")),
            ATTRS(attr_types("Tof", one, 1), attr_types("Twrt", one, 1),
                  attr_types("Tseeds", one, 1), attr_types("Tout", one, 1)));
  assert_results(&sketch, VALUES(gradient), TEXTS("float64 [10,-4]"));
}

static Function *scalar_function(Library *library, Op op, int arity) {
  Builder builder;
  Value parameters[2];
  Type type = type_scalar(DTYPE_FLOAT64);
  builder_begin(&builder, library, op_name(op));
  for (int i = 0; i < arity; i++) {
    parameters[i] = builder_parameter(&builder, &type);
  }
  Function *function;
  Value result = build(&builder, op, (Values){parameters, arity}, NO_ATTRS);
  assert_ok(builder_finish(&builder, VALUES(result), &function));
  return function;
}

TEST(registered_and_symbolic_gradients_are_honoured) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 3");
  Function *square = scalar_function(sketch.library, OP_Square, 1);
  Function *floor = scalar_function(sketch.library, OP_Floor, 1);
  floor->gradient = scalar_function(sketch.library, OP_AddV2, 2);
  Node *call = build_control(builder, OP_StatefulPartitionedCall, VALUES(x), &floor, 1);
  Value symbolic =
      node_output(build_control(builder, OP_SymbolicGradient, VALUES(x, x), &square, 1), 0);
  Value registered = gradient_of(builder, node_output(call, 0), x);
  assert_results(&sketch, VALUES(registered, symbolic, gradient_of(builder, symbolic, x)),
                 TEXTS("float64 4", "float64 18", "float64 12"));
}

TEST(an_array_that_stays_a_resource_has_a_gradient) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value rows = sketch_random_input(&sketch, SHAPE(2, 3));
  Attrs attrs = ATTRS(attr_type("dtype", DTYPE_FLOAT64), attr_bool("clear_after_read", false));
  Value two = build_int32(builder, 2);
  Value order = INT32_VECTOR(builder, 1, 0);
  Node *array = build_node(builder, OP_TensorArrayV3, VALUES(build_int32(builder, 3)), attrs);
  Value handle = node_output(array, 0);
  Value flow = build(builder, OP_TensorArrayScatterV3,
                     VALUES(handle, order, rows, node_output(array, 1)), NO_ATTRS);
  Value row =
      build(builder, OP_TensorArrayReadV3, VALUES(handle, build_int32(builder, 0), flow), attrs);
  flow = build(builder, OP_TensorArrayWriteV3, VALUES(handle, two, row, flow), NO_ATTRS);
  Value some = build(builder, OP_TensorArrayGatherV3, VALUES(handle, order, flow), attrs);
  Value all = build(builder, OP_TensorArrayConcatV3, VALUES(handle, flow), attrs);
  array = build_node(builder, OP_TensorArrayV3, VALUES(two), attrs);
  Value lengths = build_from_text(builder, "int64 [4,5]");
  flow = build(builder, OP_TensorArraySplitV3,
               VALUES(node_output(array, 0), all, lengths, node_output(array, 1)), NO_ATTRS);
  all = build(builder, OP_TensorArrayConcatV3, VALUES(node_output(array, 0), flow), attrs);
  assert_gradients(sketch_finish(&sketch, VALUES(some, all)), sketch.inputs,
                   (GradientCheck){.order = 1, .label = "TensorArray"});
  library_free(sketch.library);
}

TEST(a_gradient_that_would_be_lost_is_refused_by_name) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 [1,2]");
  builder->origin = &(Origin){.name = "deal"};
  assert_refused(&sketch, build_unary(builder, OP_RandomShuffle, x), x, "'deal' (RandomShuffle)");

  sketch_begin(&sketch);
  x = sketch_input(&sketch, "float64 1");
  Value guarded =
      build(builder, OP_PreventGradient, VALUES(x), ATTRS(attr_string("message", "why")));
  assert_refused(&sketch, guarded, x, "why");
}

/* One loop pushes x, x^2 and x^3, and another multiplies what it pops. */
TEST(a_gradient_passes_through_a_stack) {
  Sketch sketch;
  CountedLoop loop;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 2");
  Attrs attrs = ATTRS(attr_type("elem_type", DTYPE_FLOAT64));
  Value stack = build(builder, OP_StackV2, VALUES(build_int32(builder, -1)), attrs);
  Builder *body = counted_loop_begin(&loop, builder, 3, VALUES(x));
  Value pushed = build_binary(body, OP_StackPushV2, stack, loop.state[0]);
  counted_loop_end(&loop, VALUES(build_multiply(body, pushed, x)));
  body = counted_loop_begin(&loop, builder, 3, VALUES(build_scalar_like(builder, x, 1)));
  Value popped =
      build_checked_shape(body, build(body, OP_StackPopV2, VALUES(stack), attrs), &SHAPE_SCALAR);
  Value y =
      node_output(counted_loop_end(&loop, VALUES(build_multiply(body, loop.state[0], popped))), 0);
  assert_results(&sketch, VALUES(y, gradient_of(builder, y, x)),
                 (const char *[]){"float64 64", "float64 192"});
}

TEST(an_op_without_a_rule_is_harmless_off_the_path) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  Value x = sketch_input(&sketch, "float64 [3]");
  Value fixed = build_unary(builder, OP_StopGradient, build_unary(builder, OP_RandomShuffle, x));
  Value gradient = gradient_of(builder, build_multiply(builder, x, fixed), x);
  assert_results(&sketch, VALUES(gradient), TEXTS("float64 [3]"));
}

static int allocations_left;

static bool allow_some(size_t size) {
  (void)size;
  return allocations_left-- != 0;
}

TEST(any_allocation_may_fail) {
  for (int allowed = 0;; allowed++) {
    Library *library;
    assert_ok(library_create(&library));
    RandomProgramOptions options = {.seed = 3, .depth = 1, .has_recursion = true};
    Function *function = gradient_request_of(random_program(library, options), 2);
    allocations_left = allowed;
    memory_set_gate(allow_some);
    Status status = expand_requests(function, &function);
    memory_set_gate(NULL);
    library_free(library);
    if (allocations_left >= 0) {
      assert_ok(status);
      break;
    }
    assert_fails(status, "memory");
  }
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(an_oscillator_saves_only_its_state),
      cmocka_unit_test(a_value_and_its_gradients_share_each_draw_and_assignment),
      cmocka_unit_test(recomputing_gives_the_same_values_in_little_memory),
      cmocka_unit_test(recomputing_reads_variables_again_and_saves_no_list_of_results),
      cmocka_unit_test(a_look_up_in_a_nest_only_updates_the_rows_that_it_read),
      cmocka_unit_test(a_short_inner_loop_fills_tensors_or_runs_again),
      cmocka_unit_test(a_counter_that_may_wrap_sizes_no_tensor),
      cmocka_unit_test(a_variable_is_saved_once_as_the_loop_saw_it),
      cmocka_unit_test(a_variable_has_higher_derivatives),
      cmocka_unit_test(a_variable_that_the_loop_changes_is_saved_at_each_read),
      cmocka_unit_test(derivatives_are_total_and_zero_where_nothing_connects),
      cmocka_unit_test(seeds_weight_the_outputs),
      cmocka_unit_test(registered_and_symbolic_gradients_are_honoured),
      cmocka_unit_test(an_array_that_stays_a_resource_has_a_gradient),
      cmocka_unit_test(a_gradient_that_would_be_lost_is_refused_by_name),
      cmocka_unit_test(a_gradient_passes_through_a_stack),
      cmocka_unit_test(an_op_without_a_rule_is_harmless_off_the_path),
      cmocka_unit_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
