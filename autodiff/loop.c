/* The gradient of a While is another While, which counts the iterations down.
 *
 * The forward loop gains one list for each value that its body saves, and a counter unless it has
 * one. The backward loop carries the gradients of the active variables; that of an invariant is a
 * sum which the body adds to in place. Invariants are not saved, and counters are worked out again.
 *
 * With `remat`, the forward pass runs the loop in segments of so many iterations, and saves only
 * the state before each. The backward pass runs each segment again, this time saving, and then
 * reverses it. A loop is never run again if it has effects, other than reading variables that stay
 * as they are. */
#include "autodiff/sweep.h"
#include "functions/analysis/induction.h"

typedef struct {
  Arena *scratch;
  const Node *node;
  Function *condition;
  Function *body;
  const FunctionActivity *facts; /* The body's. */
  int width;                     /* The number of variables. */
  Plan plan;
  int64_t *steps; /* By variable: what each iteration adds to a counter. */
  const Derivative *derivative;
  Value *reads;          /* By residual: the value of a variable that the loop does not change. */
  int segment;           /* Or 0 without remat. */
  bool *is_checkpointed; /* With remat, by variable: whether it is saved before each segment. */
  struct Run *run;
} Loop;

/* One forward While. */
typedef struct Run {
  const Value *initial;
  Node *node;
  Value trips;
  Value *lists; /* By residual; for a loop over segments, by variable. */
} Run;

/* A While under construction. */
typedef struct {
  Builder *outer;
  Builder condition;
  Builder body;
  int count;
  Value *initial;
  Value *tested; /* The condition's parameters. */
  Value *state;  /* The body's parameters. */
  Value *next;
} Frame;

static Frame *frame_begin(Builder *outer, const Loop *loop, const char *name, int capacity) {
  Frame *frame;
  Value *values = builder_new_values(outer, 4 * capacity);
  if (!values || !builder_check(outer, ARENA_NEW(loop->scratch, &frame, 1))) {
    return NULL;
  }
  *frame = (Frame){outer, .initial = values, .tested = values + capacity,
                   .state = values + 2 * capacity, .next = values + 3 * capacity};
  builder_begin_inside(&frame->condition, outer, loop->condition->name);
  builder_begin_inside(&frame->body, outer, name);
  return frame;
}

/* Adds a variable, and gives its position. */
static int frame_carry(Frame *frame, Value initial, const Type *type) {
  frame->initial[frame->count] = initial;
  frame->tested[frame->count] = builder_parameter(&frame->condition, type);
  frame->state[frame->count] = builder_parameter(&frame->body, type);
  return frame->count++;
}

/* Adds an int32 that changes by `step` in each iteration. */
static int frame_carry_counter(Frame *frame, Value initial, int step) {
  Type type = type_scalar(DTYPE_INT32);
  int at = frame_carry(frame, initial, &type);
  frame->next[at] = build_add(&frame->body, frame->state[at], build_int32(&frame->body, step));
  return at;
}

/* Adds a list that gains `item`, a value of the body, in each iteration. */
static int frame_save(Frame *frame, Value item, const Type *item_type) {
  Type type = list_type(frame->outer, item_type);
  int at = frame_carry(frame, build_empty_list(frame->outer, item_type), &type);
  frame->next[at] = build_binary(&frame->body, OP_TensorListPushBack, frame->state[at], item);
  return at;
}

static Node *frame_end(Frame *frame, Value proceeds) {
  builder_return(&frame->condition, VALUES(proceeds));
  builder_return(&frame->body, (Values){frame->next, frame->count});
  return build_loop(frame->outer, (Values){frame->initial, frame->count}, &frame->condition,
                    &frame->body);
}

static const Type *variable_type(const Loop *loop, int variable) {
  return value_type(function_parameter(loop->body, variable));
}

/* A frame that starts with the variables of the original loop. */
static Frame *frame_like_loop(Builder *builder, const Loop *loop, const Value *initial, int extra) {
  Frame *frame = frame_begin(builder, loop, loop->derivative->forward->name, loop->width + extra);
  for (int i = 0; frame && i < loop->width; i++) {
    frame_carry(frame, initial[i], variable_type(loop, i));
  }
  return frame;
}

static Value build_original_test(Frame *frame, const Loop *loop) {
  Values state = {frame->tested, loop->width};
  Value *results = build_inline(&frame->condition, loop->condition, state, loop->scratch);
  return results ? results[0] : NO_VALUE;
}

/* Whether all that the body does to a list is to set the slot at a counter. */
static bool fills_at_counter(const Loop *loop, int variable) {
  const Node *write = activity_accumulator(loop->facts, loop->body->results[variable]).node;
  if (write->op != OP_TensorListSetItem) {
    return false;
  }
  const Node *list = activity_accumulator(loop->facts, write->inputs[0]).node;
  const Node *index = activity_accumulator(loop->facts, write->inputs[1]).node;
  return list->id == variable && index->op == OP_Parameter && loop->steps[index->id] != 0;
}

static void plan_variables(const Sweep *sweep, Loop *loop) {
  bool writes = (node_effects(loop->node) & WRITES_VARIABLE) != 0;
  for (int i = 0; i < loop->width; i++) {
    loop->steps[i] = counter_step(loop->body, i);
  }
  for (int i = 0; i < loop->width; i++) {
    Value parameter = function_parameter(loop->body, i);
    bool active = value_is_active(loop->facts, parameter);
    bool starts_active = value_is_active(sweep->facts, loop->node->inputs[i]);
    unsigned flags = loop->steps[i] != 0 ? COUNTER : 0;
    if (activity_forwards(loop->facts, i) && value_dtype(parameter) != DTYPE_INVALID) {
      flags = INVARIANT | (active && starts_active ? WANTED | ACCUMULATED : 0);
      flags |= value_dtype(parameter) == DTYPE_RESOURCE && !writes ? STEADY : 0;
    } else if (active) {
      flags = WANTED | (!starts_active && fills_at_counter(loop, i) ? FILLED : 0);
      loop->plan.seeded[i] = value_is_active(loop->facts, loop->body->results[i]);
    }
    loop->plan.parameters[i] = (uint8_t)flags;
  }
}

/* By the number of a accumulator: how many nodes and results use it, under any name. */
static Status count_uses(Arena *scratch, const FunctionActivity *facts, int **out_uses) {
  const Function *function = facts->function;
  TRY(ARENA_NEW(scratch, out_uses, activity_value_count(facts)));
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int i = 0; node->op != OP_Identity && i < node->input_count; i++) {
      (*out_uses)[activity_number(facts, activity_accumulator(facts, node->inputs[i]))]++;
    }
  }
  for (int i = 0; i < function->result_count; i++) {
    (*out_uses)[activity_number(facts, activity_accumulator(facts, function->results[i]))]++;
  }
  return STATUS_OK;
}

/* Whether the body only puts one item into a list, and its gradient does not ask for the length. */
static bool only_collects(const Loop *loop, const int *uses, int variable) {
  Value result = activity_accumulator(loop->facts, loop->body->results[variable]);
  const Node *write = result.node;
  bool sets = write->op == OP_TensorListSetItem &&
              !attrs_bool(write->attrs, "resize_if_index_out_of_bounds");
  return (sets || write->op == OP_TensorListPushBack) &&
         activity_accumulator(loop->facts, write->inputs[0]).node->id == variable &&
         uses[variable] == 1 && uses[activity_number(loop->facts, result)] == 1;
}

/* A list that only collects results would be copied for each segment if it were saved. A segment
 * that runs again can as well start from the initial one. */
static Status plan_checkpoints(const Differentiation *differentiation, Loop *loop) {
  int *tests;
  int *uses;
  TRY(count_uses(loop->scratch, differentiation->activity.facts[loop->condition->id], &tests));
  TRY(count_uses(loop->scratch, loop->facts, &uses));
  TRY(ARENA_NEW(loop->scratch, &loop->is_checkpointed, loop->width));
  for (int i = 0; i < loop->width; i++) {
    loop->is_checkpointed[i] =
        !(loop->plan.parameters[i] & INVARIANT) && (tests[i] > 0 || !only_collects(loop, uses, i));
  }
  return STATUS_OK;
}

static bool is_listed(const Loop *loop, const Residual *residual) {
  return residual->kind == RESIDUAL_SAVED ||
         (residual->kind == RESIDUAL_PARAMETER &&
          !(loop->plan.parameters[residual->index] & (INVARIANT | COUNTER)));
}

/* A variable of the loop that already counts its iterations, or -1. */
static int own_counter(const Loop *loop) {
  for (int i = 0; i < loop->width; i++) {
    if (loop->steps[i] == 1 && variable_type(loop, i)->dtype == DTYPE_INT32) {
      return i;
    }
  }
  return -1;
}

/* Ends a forward frame. The loop stops after `loop->segment` iterations, unless that is 0. */
static void end_run(Frame *frame, const Loop *loop, Run *run) {
  Builder *outer = frame->outer;
  Builder *condition = &frame->condition;
  int counter = loop->segment > 0 ? -1 : own_counter(loop);
  bool is_own = counter >= 0;
  if (!is_own) {
    counter = frame_carry_counter(frame, build_int32(outer, 0), 1);
  }
  Value proceeds = build_original_test(frame, loop);
  if (loop->segment > 0) {
    Value limit = build_int32(condition, loop->segment);
    Value within = build_binary(condition, OP_Less, frame->tested[counter], limit);
    proceeds = build_binary(condition, OP_LogicalAnd, within, proceeds);
  }
  run->node = frame_end(frame, proceeds);
  run->trips = node_output(run->node, counter);
  if (is_own) {
    run->trips = build_subtract(outer, run->trips, run->initial[counter]);
  }
}

/* Saves the listed residuals of one kind, from `values`, and notes their positions in `run`. */
static void save_residuals(Frame *frame, const Loop *loop, ResidualKind kind, const Value *values,
                           Run *run) {
  for (int i = 0; i < loop->derivative->residuals.count; i++) {
    const Residual *residual = &loop->derivative->residuals.items[i];
    if (residual->kind == kind && is_listed(loop, residual)) {
      run->lists[i].index = frame_save(frame, values[residual->index], &residual->type);
    }
  }
}

static bool build_saving_run(Builder *builder, const Loop *loop, const Value *initial, Run *run) {
  int residuals = loop->derivative->residuals.count;
  *run = (Run){initial, .lists = builder_new_values(builder, residuals)};
  Frame *frame = frame_like_loop(builder, loop, initial, residuals + 1);
  if (!frame) {
    return false;
  }
  /* The state is saved first, so that the body may then overwrite it in place. */
  save_residuals(frame, loop, RESIDUAL_PARAMETER, frame->state, run);
  Values state = {frame->state, loop->width};
  Value *results = build_body(&frame->body, loop->derivative->forward, state, loop->scratch);
  if (!results) {
    return false;
  }
  memcpy(frame->next, results, sizeof *results * loop->width);
  save_residuals(frame, loop, RESIDUAL_SAVED, results, run);
  end_run(frame, loop, run);
  for (int i = 0; i < residuals; i++) {
    run->lists[i].node = run->node;
  }
  return !builder_failed(builder);
}

static Value *build_plain_segment(Builder *builder, const Loop *loop, const Value *initial) {
  Run run = {initial};
  Frame *frame = frame_like_loop(builder, loop, initial, 1);
  Value *results = frame ? build_inline(&frame->body, loop->body,
                                        (Values){frame->state, loop->width}, loop->scratch)
                         : NULL;
  if (results) {
    memcpy(frame->next, results, sizeof *results * loop->width);
    end_run(frame, loop, &run);
  }
  return build_outputs(builder, run.node);
}

static bool build_checkpointing_run(Builder *builder, const Loop *loop, const Value *initial,
                                    Run *run) {
  *run = (Run){initial, .lists = builder_new_values(builder, loop->width)};
  Frame *frame = frame_like_loop(builder, loop, initial, loop->width + 1);
  if (!frame) {
    return false;
  }
  int counter = frame_carry_counter(frame, build_int32(builder, 0), 1);
  for (int i = 0; i < loop->width; i++) {
    if (loop->is_checkpointed[i]) {
      run->lists[i].index = frame_save(frame, frame->state[i], variable_type(loop, i));
    }
  }
  const Value *after = build_plain_segment(&frame->body, loop, frame->state);
  for (int i = 0; after && i < loop->width; i++) {
    frame->next[i] = loop->plan.parameters[i] & INVARIANT ? frame->state[i] : after[i];
  }
  run->node = frame_end(frame, build_original_test(frame, loop));
  run->trips = node_output(run->node, counter);
  for (int i = 0; i < loop->width; i++) {
    run->lists[i].node = run->node;
  }
  return !builder_failed(builder);
}

static Loop *open_loop(Sweep *sweep, const Node *node) {
  Builder *builder = sweep->builder;
  Differentiation *differentiation = sweep->differentiation;
  Arena *scratch = differentiation->scratch;
  Loop *loop;
  if (!builder_check(builder, ARENA_NEW(scratch, &loop, 1))) {
    return NULL;
  }
  Function *body = node->callees[1];
  *loop = (Loop){
      scratch,          node, node->callees[0], body, differentiation->activity.facts[body->id],
      node->input_count};
  loop->segment = node_effects(node) & ~differentiation->repeatable ? 0 : differentiation->remat;
  if (!builder_check(builder, ARENA_NEW(scratch, &loop->steps, loop->width)) ||
      !builder_check(builder, ARENA_NEW(scratch, &loop->run, 1)) ||
      !plan_create(builder, scratch, body, &loop->plan)) {
    return NULL;
  }
  plan_variables(sweep, loop);
  if (loop->segment > 0 && !builder_check(builder, plan_checkpoints(differentiation, loop))) {
    return NULL;
  }
  loop->derivative = derive(differentiation, builder, body, loop->plan);
  return loop->derivative ? loop : NULL;
}

Node *loop_forward(Sweep *sweep, const Node *node) {
  Builder *builder = sweep->builder;
  const Value *initial = rewriter_inputs(&sweep->rewriter, node);
  Loop *loop = initial ? open_loop(sweep, node) : NULL;
  if (!loop) {
    return NULL;
  }
  loop->reads = builder_new_values(builder, loop->derivative->residuals.count);
  for (int i = 0; loop->reads && i < loop->derivative->residuals.count; i++) {
    const Residual *residual = &loop->derivative->residuals.items[i];
    if (residual->kind == RESIDUAL_VARIABLE) {
      loop->reads[i] = sweep_read_variable(sweep, node, initial[residual->index], residual);
    }
  }
  sweep->records[node->id] = loop;
  bool built = loop->segment > 0 ? build_checkpointing_run(builder, loop, initial, loop->run)
                                 : build_saving_run(builder, loop, initial, loop->run);
  return built ? loop->run->node : NULL;
}

/* A frame that counts `trips` down in its variable 0, and then carries the wanted gradients.
 * These are packed: they leave out the variables that have none. */
static Frame *frame_reversed(Builder *builder, const Loop *loop, Value trips,
                             const Value *gradients) {
  Frame *frame = frame_begin(builder, loop, loop->derivative->backward->name, loop->width + 1);
  if (!frame) {
    return NULL;
  }
  frame_carry_counter(frame, trips, -1);
  for (int i = 0; i < loop->width; i++) {
    if (loop->plan.parameters[i] & WANTED) {
      Type type = activity_gradient_type(loop->facts, function_parameter(loop->body, i));
      frame_carry(frame, *gradients++, &type);
    }
  }
  return frame;
}

/* Gives the packed gradients after the last iteration, or NULL after a failure. */
static Value *frame_end_reversed(Frame *frame, const Value *gradients) {
  if (!gradients) {
    return NULL;
  }
  memcpy(frame->next + 1, gradients, sizeof *gradients * (frame->count - 1));
  Builder *condition = &frame->condition;
  Value remains = build_binary(condition, OP_Greater, frame->tested[0], build_int32(condition, 0));
  Value *outputs = build_outputs(frame->outer, frame_end(frame, remains));
  return outputs ? outputs + 1 : NULL;
}

static Value build_saved_item(Builder *builder, Value list, Value index, const Type *type) {
  Value shape = build_partial_shape(builder, &type->shape);
  return build_list_item(builder, list, index, shape, type->dtype);
}

static Value build_counter_at(Builder *builder, Value initial, int64_t step, Value iteration) {
  Value offset = build_cast(builder, iteration, value_dtype(initial));
  if (step != 1) {
    offset = build_multiply(builder, offset, build_scalar_like(builder, initial, (double)step));
  }
  const Tensor *start = value_constant(initial);
  return start && start->count == 1 && tensor_get_integer(start, 0) == 0
             ? offset
             : build_add(builder, initial, offset);
}

static Value build_residual(Builder *builder, const Loop *loop, const Run *run, int index,
                            Value iteration) {
  const Residual *residual = &loop->derivative->residuals.items[index];
  if (is_listed(loop, residual)) {
    return build_saved_item(builder, run->lists[index], iteration, &residual->type);
  }
  if (residual->kind == RESIDUAL_VARIABLE) {
    return loop->reads[index];
  }
  Value initial = run->initial[residual->index];
  int64_t step = loop->steps[residual->index];
  return step == 0 ? initial : build_counter_at(builder, initial, step, iteration);
}

static Value *reverse_saving_run(Builder *builder, const Loop *loop, const Run *run,
                                 const Value *gradients) {
  const Derivative *derivative = loop->derivative;
  Value *operands = builder_new_values(builder, loop->width + derivative->residuals.count);
  Frame *frame = frame_reversed(builder, loop, run->trips, gradients);
  if (!frame) {
    return NULL;
  }
  int count = 0;
  for (int pass = 0; pass < 2; pass++) {
    const Value *gradient = frame->state + 1;
    for (int i = 0; i < loop->width; i++) {
      unsigned flags = loop->plan.parameters[i];
      if (pass == 0 ? loop->plan.seeded[i] : flags & ACCUMULATED) {
        operands[count++] = *gradient;
      }
      gradient += (flags & WANTED) != 0;
    }
  }
  for (int i = 0; i < derivative->residuals.count; i++) {
    operands[count++] = build_residual(&frame->body, loop, run, i, frame->next[0]);
  }
  return frame_end_reversed(frame, build_body(&frame->body, derivative->backward,
                                              (Values){operands, count}, loop->scratch));
}

static Value *reverse_checkpointing_run(Builder *builder, const Loop *loop, const Run *run,
                                        const Value *gradients) {
  Value *state = builder_new_values(builder, loop->width);
  Frame *frame = frame_reversed(builder, loop, run->trips, gradients);
  if (!frame) {
    return NULL;
  }
  for (int i = 0; i < loop->width; i++) {
    state[i] = loop->is_checkpointed[i] ? build_saved_item(&frame->body, run->lists[i],
                                                           frame->next[0], variable_type(loop, i))
                                        : run->initial[i];
  }
  Run again;
  if (!build_saving_run(&frame->body, loop, state, &again)) {
    return NULL;
  }
  return frame_end_reversed(frame,
                            reverse_saving_run(&frame->body, loop, &again, frame->state + 1));
}

void loop_backward(const Step *step) {
  Builder *builder = step->builder;
  const Loop *loop = step->sweep->records[step->source->id];
  Value *seeds = builder_new_values(builder, loop->width);
  for (int i = 0, count = 0; seeds && i < loop->width; i++) {
    unsigned flags = loop->plan.parameters[i];
    if (flags & ACCUMULATED) {
      seeds[count++] = build_gradient_sum(builder, step_take(step, i), step_gradient(step, i));
    } else if (flags & WANTED) {
      seeds[count++] = step_gradient_or_zeros(step, i);
    }
  }
  const Value *gradients = !seeds ? NULL
                           : loop->segment > 0
                               ? reverse_checkpointing_run(builder, loop, loop->run, seeds)
                               : reverse_saving_run(builder, loop, loop->run, seeds);
  for (int i = 0; gradients && i < loop->width; i++) {
    if (loop->plan.parameters[i] & WANTED) {
      step_give(step, i, *gradients++);
    }
  }
}
