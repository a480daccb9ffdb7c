#include "tests/support/programs.h"

#include "functions/ir/verify.h"

enum { MOST_TENSORS = 8 };

Value parameter_like(Builder *builder, const char *text) {
  Tensor *tensor = tensor_from_text(text);
  Type type = type_of_tensor(tensor);
  tensor_release(tensor);
  return builder_parameter(builder, &type);
}

Value vague_parameter(Builder *builder, DType dtype) {
  Type type = type_unknown_shape(dtype);
  return builder_parameter(builder, &type);
}

void vague_loop_begin(VagueLoop *loop, Builder *outer, Value trips, Values initial) {
  *loop = (VagueLoop){outer, .count = initial.count + 1};
  loop->initial = builder_new_values(outer, loop->count);
  Value *state = builder_new_values(outer, loop->count);
  assert_non_null(state);
  loop->initial[0] = build_int32(outer, 0);
  builder_begin_inside(&loop->condition, outer, "condition");
  builder_begin_inside(&loop->body, outer, "body");
  Value tested = vague_parameter(&loop->condition, DTYPE_INT32);
  loop->counter = vague_parameter(&loop->body, DTYPE_INT32);
  loop->state = state + 1;
  for (int i = 0; i < initial.count; i++) {
    loop->initial[i + 1] = initial.items[i];
    vague_parameter(&loop->condition, value_dtype(initial.items[i]));
    loop->state[i] = vague_parameter(&loop->body, value_dtype(initial.items[i]));
  }
  builder_return(&loop->condition, VALUES(build_binary(&loop->condition, OP_Less, tested, trips)));
}

Node *vague_loop_end(VagueLoop *loop) {
  Value *next = loop->state - 1;
  next[0] = build_add(&loop->body, loop->counter, build_int32(&loop->body, 1));
  builder_return(&loop->body, (Values){next, loop->count});
  return build_loop(loop->outer, (Values){loop->initial, loop->count}, &loop->condition,
                    &loop->body);
}

Function *finish_program(Builder *builder, Values results) {
  Function *function = NULL;
  assert_ok(builder_finish(builder, results, &function));
  assert_ok(library_update_effects(function));
  assert_ok(verify_program(function));
  return function;
}

int count_own_ops(const Function *function, Op op) {
  int count = 0;
  for (int id = 0; id < function->nodes.count; id++) {
    count += function->nodes.items[id]->op == op;
  }
  return count;
}

const Node *find_op(Function *root, Op op) {
  FunctionArray functions;
  assert_ok(function_closure(&root->library->arena, root, &functions));
  for (int i = 0; i < functions.count; i++) {
    for (int id = 0; id < functions.items[i]->nodes.count; id++) {
      if (functions.items[i]->nodes.items[id]->op == op) {
        return functions.items[i]->nodes.items[id];
      }
    }
  }
  fail_msg("the program has no %s", op_name(op));
  return NULL;
}

void check_run(Function *function, const char *const *inputs, const char *const *outputs,
               const char *words, const char *file, int line) {
  Tensor *given[MOST_TENSORS] = {0};
  Tensor *results[MOST_TENSORS] = {0};
  assert_true(function->parameter_count <= MOST_TENSORS && function->result_count <= MOST_TENSORS);
  for (int i = 0; i < function->parameter_count; i++) {
    given[i] = tensor_from_text(inputs[i]);
  }
  Status status = run_function(function, given, results);
  if (words) {
    check_fails(status, words, file, line);
  } else {
    check_ok(status, file, line);
  }
  for (int i = 0; !words && i < function->result_count; i++) {
    check_tensor(results[i], outputs[i], file, line);
  }
  for (int i = 0; i < MOST_TENSORS; i++) {
    tensor_release(given[i]);
    tensor_release(results[i]);
  }
}
