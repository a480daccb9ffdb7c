/* Binomial checkpointing, with no trip count known beforehand.
 *
 * With s checkpoints, and each iteration run at most r times, B(s, r) = (s + r)! / (s! r!)
 * iterations can be reversed (Griewank, 1992). The forward pass works in rounds r = 0, 1, ..., and
 * places its checkpoints B(s, r), B(s - 1, r), ... apart. When all are used it has come
 * B(s, r + 1) far, which is just the first distance of the next round, so it keeps only the first.
 * No iteration thus runs more often than it would if the count had been known.
 *
 * The backward pass treats the checkpoints as a stack. It runs on from the top one and pushes more,
 * until what is left fits in the free places; that part runs once more, saving, and is reversed. */
#include "autodiff/loop.h"

/* A stack is a list for each checkpointed variable, and at `width` one of their iterations. */

static bool has_list(const Loop *loop, int at) {
  return at == loop->width || loop->is_checkpointed[at];
}

static Type item_type(const Loop *loop, int at) {
  return at == loop->width ? type_scalar(DTYPE_INT32) : *loop_variable_type(loop, at);
}

/* Carries a stack, which is empty if `initial` is NULL. Gives the position of its first list. */
static int carry_stack(LoopBuilder *made, const Loop *loop, const Value *initial) {
  int first = made->count;
  for (int at = 0; at <= loop->width; at++) {
    if (has_list(loop, at)) {
      Type item = item_type(loop, at);
      Type type = list_type(made->outer, &item);
      loop_carry(made, initial ? *initial++ : build_empty_list(made->outer, &item), &type);
    }
  }
  return first;
}

/* The functions below take a stack as its lists in a row. */

static int list_count(const Loop *loop) {
  int count = 0;
  for (int at = 0; at <= loop->width; at++) {
    count += has_list(loop, at);
  }
  return count;
}

static Value build_depth(Builder *builder, const Loop *loop, const Value *stack) {
  return build_unary(builder, OP_TensorListLength, stack[list_count(loop) - 1]);
}

static void truncate_stack(Builder *builder, const Loop *loop, Value *stack, Value depth) {
  for (int i = 0, count = list_count(loop); i < count; i++) {
    stack[i] = build_binary(builder, OP_TensorListResize, stack[i], depth);
  }
}

static void push_state(Builder *builder, const Loop *loop, Value *stack, const Value *state,
                       Value iteration) {
  for (int at = 0; state && at <= loop->width; at++) {
    if (has_list(loop, at)) {
      *stack = build_binary(builder, OP_TensorListPushBack, *stack,
                            at == loop->width ? iteration : state[at]);
      stack++;
    }
  }
}

static Value build_wide(Builder *builder, Value x) {
  return build_cast(builder, x, DTYPE_INT64);
}

/* x * factor / divisor, in int64. */
static Value build_ratio(Builder *builder, Value x, Value factor, Value divisor) {
  Value product = build_multiply(builder, build_wide(builder, x), build_wide(builder, factor));
  return build_binary(builder, OP_FloorDiv, product, build_wide(builder, divisor));
}

bool run_binomial(Builder *builder, const Loop *loop, const Value *initial, Run *run) {
  LoopBuilder made;
  if (!begin_forward_loop(&made, builder, loop, initial, loop->width + 4)) {
    return false;
  }
  Builder *body = &made.body;
  Type narrow = type_scalar(DTYPE_INT32);
  Type wide = type_scalar(DTYPE_INT64);
  int done = loop_carry(&made, build_int32(builder, 0), &narrow);
  int round = loop_carry(&made, build_int32(builder, 0), &narrow);
  int span = loop_carry(&made, build_scalar(builder, DTYPE_INT64, 1), &wide);
  int stack = carry_stack(&made, loop, NULL);

  Value places = build_int32(body, loop->checkpoints);
  Value depth = build_depth(body, loop, made.state + stack);
  Value is_full = build_binary(body, OP_GreaterEqual, depth, places);
  depth = build_select(body, is_full, build_int32(body, 1), depth);
  truncate_stack(body, loop, made.next + stack, depth);
  push_state(body, loop, made.next + stack, made.state, made.state[done]);

  /* B(c - 1, r) is B(c, r) c / (c + r). */
  made.next[round] = build_add(body, made.state[round], build_cast(body, is_full, DTYPE_INT32));
  Value so_far = build_shifted(body, build_wide(body, made.state[done]), 1);
  Value before = build_select(body, is_full, so_far, made.state[span]);
  Value c = build_shifted(body, build_subtract(body, places, depth), 1);
  made.next[span] = build_clamped(
      body, build_ratio(body, before, c, build_add(body, c, made.next[round])), 1, INT32_MAX);

  Run segment;
  Limit limit = {build_cast(body, made.next[span], DTYPE_INT32)};
  advance_by_segment(&made, loop, run_plainly(body, loop, made.state, limit, &segment));
  made.next[done] = build_add(body, made.state[done], segment.trips);
  Node *node = loop_end(&made, loop_inline_condition(&made, loop->condition, loop->scratch));
  Value *outputs = build_outputs(builder, node);
  *run = (Run){initial, node, node_output(node, done), outputs ? outputs + stack : NULL};
  return outputs != NULL;
}

/* The iterations from the top checkpoint up to an end. */
typedef struct {
  Value top;   /* Its position in the stack. */
  Value start; /* Its iteration. */
  Value length;
  Value places; /* The free ones, and its own. */
  Value excess; /* How many of the iterations do not fit in those. */
} Remainder;

static Remainder build_remainder(Builder *builder, const Loop *loop, const Value *stack,
                                 Value end) {
  Remainder rest = {build_shifted(builder, build_depth(builder, loop, stack), -1)};
  Type type = type_scalar(DTYPE_INT32);
  rest.start = build_saved_item(builder, stack[list_count(loop) - 1], rest.top, &type);
  rest.length = build_subtract(builder, end, rest.start);
  rest.places = build_subtract(builder, build_int32(builder, loop->checkpoints), rest.top);
  rest.excess = build_subtract(builder, build_shifted(builder, rest.length, -1), rest.places);
  return rest;
}

/* Runs `count` iterations from the top checkpoint, and gives the state after them. */
static Value *run_from_top(Builder *builder, const Loop *loop, const Value *stack, Value top,
                           Value count) {
  Value *state = builder_new_values(builder, loop->width);
  for (int i = 0; state && i < loop->width; i++) {
    state[i] = has_list(loop, i)
                   ? build_saved_item(builder, *stack++, top, loop_variable_type(loop, i))
                   : loop->run.initial[i];
  }
  Run run;
  Value *after = state ? run_plainly(builder, loop, state, (Limit){count, true}, &run) : NULL;
  for (int i = 0; after && i < loop->width; i++) {
    after[i] = has_list(loop, i) ? after[i] : state[i];
  }
  return after;
}

/* How far the next checkpoint lies: with c places and r the least for which B(c, r) covers the
 * length, that is B(c, r - 1), but so that B(c - 1, r - 1) iterations are left. */
static Value build_distance(Builder *builder, Remainder rest) {
  LoopBuilder made;
  if (!loop_begin(&made, builder, "binomial_condition", "binomial_body", 3)) {
    return NO_VALUE;
  }
  Type wide = type_scalar(DTYPE_INT64);
  Value length = build_wide(builder, rest.length);
  int r = loop_carry_counter(&made, build_int32(builder, 1), 1);
  int lesser = loop_carry(&made, build_scalar(builder, DTYPE_INT64, 1), &wide);
  int greater =
      loop_carry(&made, build_shifted(builder, build_wide(builder, rest.places), 1), &wide);
  made.next[lesser] = made.state[greater];
  made.next[greater] = build_ratio(&made.body, made.state[greater],
                                   build_add(&made.body, rest.places, made.next[r]), made.next[r]);
  Node *found =
      loop_end(&made, build_binary(&made.condition, OP_Less, made.tested[greater], length));
  Value sum = build_shifted(builder, build_add(builder, rest.places, node_output(found, r)), -1);
  Value left = build_ratio(builder, node_output(found, lesser), rest.places, sum);
  Value distance = build_binary(builder, OP_Minimum, node_output(found, lesser),
                                build_subtract(builder, length, left));
  return build_cast(builder, distance, DTYPE_INT32);
}

/* Pushes checkpoints until the iterations up to `end` fit, or no place is free. Gives the stack. */
static Value *refine(Builder *builder, const Loop *loop, const Value *stack, Value end) {
  LoopBuilder made;
  if (!loop_begin(&made, builder, "checkpoints_condition", "checkpoints_body", loop->width + 1)) {
    return NULL;
  }
  carry_stack(&made, loop, stack);
  Builder *body = &made.body;
  Remainder rest = build_remainder(body, loop, made.state, end);
  Value distance = build_distance(body, rest);
  const Value *state = run_from_top(body, loop, made.state, rest.top, distance);
  push_state(body, loop, made.next, state, build_add(body, rest.start, distance));

  Builder *condition = &made.condition;
  rest = build_remainder(condition, loop, made.tested, end);
  Value is_long = build_with_number(condition, OP_Greater, rest.excess, 0);
  Value has_room = build_with_number(condition, OP_Greater, rest.places, 1);
  return build_outputs(builder,
                       loop_end(&made, build_binary(condition, OP_LogicalAnd, is_long, has_room)));
}

Value *reverse_binomial(Builder *builder, const Loop *loop, const Value *gradients) {
  LoopBuilder made;
  if (!begin_reversed_loop(&made, builder, loop, loop->run.trips, gradients)) {
    return NULL;
  }
  Builder *body = &made.body;
  int first = carry_stack(&made, loop, loop->run.lists);
  Value *stack = refine(body, loop, made.state + first, made.state[0]);
  if (!stack) {
    return NULL;
  }
  Remainder rest = build_remainder(body, loop, stack, made.state[0]);
  Value skipped = build_with_number(body, OP_Maximum, rest.excess, 0);
  const Value *state = run_from_top(body, loop, stack, rest.top, skipped);
  Limit limit = {build_subtract(body, rest.length, skipped), true};
  Run again;
  if (!state || !run_saving(body, loop, state, limit, &again)) {
    return NULL;
  }
  gradients = reverse_saving_run(body, loop, &again, made.state + 1);
  Value stays = build_with_number(body, OP_Minimum, skipped, 1);
  truncate_stack(body, loop, stack, build_add(body, rest.top, stays));
  memcpy(made.next + first, stack, sizeof *stack * list_count(loop));
  made.next[0] = build_add(body, rest.start, skipped);
  return end_reversed_loop(&made, loop, gradients);
}
