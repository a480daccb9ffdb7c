#include "tests/support/sketch.h"

#include <math.h>

Builder *sketch_begin(Sketch *sketch) {
  *sketch = (Sketch){.dice = {1}};
  assert_ok(library_create(&sketch->library));
  builder_begin(&sketch->builder, sketch->library, "sketch");
  return &sketch->builder;
}

static Value feed(Sketch *sketch, Tensor *tensor) {
  assert_ok(arena_adopt_tensor(&sketch->library->arena, tensor));
  sketch->inputs[sketch->input_count++] = tensor;
  Type type = type_of_tensor(tensor);
  return builder_parameter(&sketch->builder, &type);
}

Value sketch_input(Sketch *sketch, const char *text) {
  return feed(sketch, tensor_from_text(text));
}

Value sketch_random_input(Sketch *sketch, Shape shape) {
  Tensor *tensor;
  assert_ok(tensor_create(DTYPE_FLOAT64, &shape, &tensor));
  for (int64_t i = 0; i < tensor->count; i++) {
    tensor_set_real(tensor, i, dice_between(&sketch->dice, -0.5, 0.5));
  }
  return feed(sketch, tensor);
}

Function *sketch_finish(Sketch *sketch, Values results) {
  Function *function;
  assert_ok(builder_finish(&sketch->builder, results, &function));
  return function;
}

Tensor **sketch_run(Sketch *sketch, Function *function) {
  Tensor **outputs;
  assert_ok(ARENA_NEW(&sketch->library->arena, &outputs, function->result_count));
  assert_ok(run_function(function, sketch->inputs, outputs));
  for (int i = 0; i < function->result_count; i++) {
    assert_ok(arena_adopt_tensor(&sketch->library->arena, outputs[i]));
  }
  return outputs;
}

Builder *counted_loop_begin(CountedLoop *loop, Builder *outer, int trips, Values initial) {
  Builder *condition = &loop->condition;
  builder_begin_inside(condition, outer, "condition");
  builder_begin_inside(&loop->body, outer, "body");
  Value tested = NO_VALUE;
  for (int i = 0; i <= initial.count; i++) {
    loop->initial[i] = i < initial.count ? initial.items[i] : build_int32(outer, 0);
    tested = builder_parameter(condition, value_type(loop->initial[i]));
    loop->state[i] = builder_parameter(&loop->body, value_type(loop->initial[i]));
  }
  loop->counter = loop->state[initial.count];
  builder_return(condition,
                 VALUES(build_binary(condition, OP_Less, tested, build_int32(condition, trips))));
  return &loop->body;
}

Node *counted_loop_end(CountedLoop *loop, Values next) {
  Value results[MOST_SKETCH_VALUES];
  for (int i = 0; i < next.count; i++) {
    results[i] = next.items[i];
  }
  results[next.count] = build_add(&loop->body, loop->counter, build_int32(&loop->body, 1));
  builder_return(&loop->body, (Values){results, next.count + 1});
  return build_loop(loop->body.outer, (Values){loop->initial, next.count + 1}, &loop->condition,
                    &loop->body);
}

static int count_nodes(const Function *function, Op op, bool in_its_loops) {
  int count = 0;
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (!in_its_loops) {
      count += node->op == op;
    } else if (node->op == OP_While) {
      count += count_nodes(node->callees[1], op, false);
    }
  }
  return count;
}

static int count_everywhere(Function *root, Op op, bool in_loops) {
  FunctionArray functions = {0};
  assert_ok(function_closure(&root->library->arena, root, &functions));
  int count = 0;
  for (int i = 0; i < functions.count; i++) {
    count += count_nodes(functions.items[i], op, in_loops);
  }
  return count;
}

int count_in_program(Function *root, Op op) {
  return count_everywhere(root, op, false);
}

int count_in_loops(Function *root, Op op) {
  return count_everywhere(root, op, true);
}

void assert_close(const Tensor *actual, const Tensor *expected) {
  assert_true(shape_equal(&actual->shape, &expected->shape));
  for (int64_t i = 0; i < actual->count; i++) {
    double got = tensor_get_real(actual, i);
    double wanted = tensor_get_real(expected, i);
    if (!(fabs(got - wanted) <= 1e-10 * (1 + fabs(wanted)))) {
      fail_msg("element %d is %.17g, not %.17g", (int)i, got, wanted);
    }
  }
}
