#include "functions/build/loop_builder.h"

#include "functions/build/list_shorthands.h"
#include "functions/build/rewriter.h"

bool loop_begin(LoopBuilder *loop, Builder *outer, const char *condition_name,
                const char *body_name, int capacity) {
  *loop = (LoopBuilder){outer};
  loop->initial = builder_new_values(outer, capacity);
  loop->tested = builder_new_values(outer, capacity);
  loop->state = builder_new_values(outer, capacity);
  loop->next = builder_new_values(outer, capacity);
  builder_begin_inside(&loop->condition, outer, condition_name);
  builder_begin_inside(&loop->body, outer, body_name);
  return !builder_failed(outer);
}

bool loop_begin_like(LoopBuilder *loop, Builder *outer, const Function *condition,
                     const Function *body, const Value *initial, int extra) {
  if (!loop_begin(loop, outer, condition->name, body->name, body->parameter_count + extra)) {
    return false;
  }
  for (int i = 0; i < body->parameter_count; i++) {
    loop->body.origin = body->nodes.items[i]->origin;
    loop_carry(loop, initial[i], body->nodes.items[i]->types);
  }
  loop->body.origin = outer->origin;
  return !builder_failed(outer);
}

int loop_carry(LoopBuilder *loop, Value initial, const Type *type) {
  int at = loop->count++;
  loop->initial[at] = initial;
  loop->tested[at] = builder_parameter(&loop->condition, type);
  loop->next[at] = loop->state[at] = builder_parameter(&loop->body, type);
  return at;
}

int loop_carry_counter(LoopBuilder *loop, Value initial, int step) {
  Type type = type_scalar(DTYPE_INT32);
  int at = loop_carry(loop, initial, &type);
  loop->next[at] = build_add(&loop->body, loop->state[at], build_int32(&loop->body, step));
  return at;
}

int loop_collect(LoopBuilder *loop, Value item, const Type *item_type) {
  Type type = list_type(loop->outer, item_type);
  int at = loop_carry(loop, build_empty_list(loop->outer, item_type), &type);
  loop->next[at] = build_binary(&loop->body, OP_TensorListPushBack, loop->state[at], item);
  return at;
}

Value loop_inline_condition(LoopBuilder *loop, const Function *condition, Arena *scratch) {
  Values state = {loop->tested, condition->parameter_count};
  const Value *results = build_inline(&loop->condition, condition, state, scratch);
  return results ? results[0] : NO_VALUE;
}

void loop_inline_body(LoopBuilder *loop, const Function *body, Arena *scratch) {
  Values state = {loop->state, body->parameter_count};
  const Value *results = build_inline(&loop->body, body, state, scratch);
  if (results) {
    memcpy(loop->next, results, sizeof *results * body->result_count);
  }
}

Node *loop_end(LoopBuilder *loop, Value proceeds) {
  builder_return(&loop->condition, VALUES(proceeds));
  builder_return(&loop->body, (Values){loop->next, loop->count});
  return build_loop(loop->outer, (Values){loop->initial, loop->count}, &loop->condition,
                    &loop->body);
}
