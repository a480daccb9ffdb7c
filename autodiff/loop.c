/* The gradient of a While is another While, which counts the iterations down.
 *
 * The forward loop gains one list for each value that its body saves, and a counter unless it has
 * one. The backward loop carries the gradients of the active variables; that of an invariant is a
 * sum which the body adds to in place. Invariants are not saved, and counters are worked out again.
 *
 * With `remat`, the forward pass runs the loop in segments of so many iterations, and saves only
 * the state before each. The backward pass runs each segment again, this time saving, and then
 * reverses it. binomial.c does the like with a fixed number of states. A loop is never run again if
 * it has effects, other than reading variables that stay as they are. */
#include "autodiff/loop.h"

#include "functions/analysis/induction.h"
#include "functions/build/array_shorthands.h"

enum { MOST_TABLE_ELEMENTS = 255 }; /* Larger tensors would live on the heap, as lists do. */

bool begin_forward_loop(LoopBuilder *made, Builder *builder, const Loop *loop, const Value *initial,
                        int extra) {
  if (!loop_begin(made, builder, loop->condition->name, loop->derivative->forward->name,
                  loop->width + extra)) {
    return false;
  }
  for (int i = 0; i < loop->width; i++) {
    loop_carry(made, initial[i], loop_variable_type(loop, i));
  }
  return true;
}

/* Whether all that the body does to a list is to set the slot at a counter. */
static bool fills_at_counter(const Loop *loop, int variable) {
  const Node *write = activity_accumulator(loop->activity, loop->body->results[variable]).node;
  if (write->op != OP_TensorListSetItem) {
    return false;
  }
  const Node *list = activity_accumulator(loop->activity, write->inputs[0]).node;
  const Node *index = activity_accumulator(loop->activity, write->inputs[1]).node;
  return list->id == variable && index->op == OP_Parameter && loop->steps[index->id] != 0;
}

static void plan_variables(const Sweep *sweep, Loop *loop) {
  bool writes = (node_effects(loop->node) & WRITES_VARIABLE) != 0;
  for (int i = 0; i < loop->width; i++) {
    loop->steps[i] = counter_step(loop->body, i);
  }
  for (int i = 0; i < loop->width; i++) {
    Value parameter = function_parameter(loop->body, i);
    bool active = value_is_active(loop->activity, parameter);
    bool starts_active = value_is_active(sweep->activity, loop->node->inputs[i]);
    unsigned flags = loop->steps[i] != 0 ? COUNTER : 0;
    if (activity_forwards(loop->activity, i) && value_dtype(parameter) != DTYPE_INVALID) {
      flags = INVARIANT | (active && starts_active ? WANTED | ACCUMULATED : 0);
      flags |= value_dtype(parameter) == DTYPE_RESOURCE && !writes ? STEADY : 0;
    } else if (active) {
      flags = WANTED | (!starts_active && fills_at_counter(loop, i) ? FILLED : 0);
      loop->plan.seeded[i] = value_is_active(loop->activity, loop->body->results[i]);
    }
    loop->plan.parameters[i] = (uint8_t)(flags & (INVARIANT | COUNTER) ? flags : flags | CARRIED);
  }
}

/* By the number of an accumulator: how many nodes and results use it, under any name. */
static Status count_uses(Arena *scratch, const FunctionActivity *activity, int **out_uses) {
  const Function *function = activity->function;
  TRY(ARENA_NEW(scratch, out_uses, activity_value_count(activity)));
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int i = 0; node->op != OP_Identity && i < node->input_count; i++) {
      (*out_uses)[activity_number(activity, activity_accumulator(activity, node->inputs[i]))]++;
    }
  }
  for (int i = 0; i < function->result_count; i++) {
    (*out_uses)[activity_number(activity, activity_accumulator(activity, function->results[i]))]++;
  }
  return STATUS_OK;
}

/* Whether the body only puts one item into a list, and its gradient does not ask for the length. */
static bool only_collects(const Loop *loop, const int *uses, int variable) {
  Value result = activity_accumulator(loop->activity, loop->body->results[variable]);
  const Node *write = result.node;
  bool sets = write->op == OP_TensorListSetItem &&
              !attrs_bool(write->attrs, "resize_if_index_out_of_bounds");
  return (sets || write->op == OP_TensorListPushBack) &&
         activity_accumulator(loop->activity, write->inputs[0]).node->id == variable &&
         uses[variable] == 1 && uses[activity_number(loop->activity, result)] == 1;
}

/* A list that only collects results would be copied for each segment if it were saved. A segment
 * that runs again can as well start from the initial one. */
static Status plan_checkpoints(const Differentiation *differentiation, Loop *loop) {
  int *tests;
  int *uses;
  TRY(count_uses(loop->scratch, differentiation->program.by_id[loop->condition->id], &tests));
  TRY(count_uses(loop->scratch, loop->activity, &uses));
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
    if (loop->steps[i] == 1 && loop_variable_type(loop, i)->dtype == DTYPE_INT32) {
      return i;
    }
  }
  return -1;
}

static void end_run(LoopBuilder *made, const Loop *loop, Limit limit, Run *run) {
  Builder *outer = made->outer;
  Builder *condition = &made->condition;
  int counter = limit.count.node ? -1 : own_counter(loop);
  bool is_own = counter >= 0;
  if (!is_own) {
    counter = loop_carry_counter(made, build_int32(outer, 0), 1);
  }
  Value proceeds =
      limit.is_exact ? NO_VALUE : loop_inline_condition(made, loop->condition, loop->scratch);
  if (limit.count.node) {
    Value within = build_binary(condition, OP_Less, made->tested[counter], limit.count);
    proceeds = limit.is_exact ? within : build_binary(condition, OP_LogicalAnd, within, proceeds);
  }
  run->node = loop_end(made, proceeds);
  run->trips = node_output(run->node, counter);
  if (is_own) {
    run->trips = build_subtract(outer, run->trips, run->initial[counter]);
  }
}

/* A short loop within a step of another would spend most of its time making lists. So if all that
 * it saves of a value makes a small tensor, it fills one of those. Vector lanes prefer lists. */
static bool has_table(const Loop *loop, const Type *item) {
  int64_t count = shape_count(&item->shape);
  return loop->table_rows > 0 && count > 0 && count <= MOST_TABLE_ELEMENTS / loop->table_rows &&
         item->shape.rank < MAX_RANK &&
         (item->dtype == DTYPE_FLOAT32 || item->dtype == DTYPE_FLOAT64 ||
          item->dtype == DTYPE_INT32);
}

static int collect_in_table(LoopBuilder *made, const Loop *loop, Value item, const Type *type,
                            Value iteration) {
  Shape shape = {type->shape.rank + 1, {loop->table_rows}};
  memcpy(shape.dims + 1, type->shape.dims, type->shape.rank * sizeof *shape.dims);
  Type table = type_of(type->dtype, &shape);
  Value zeros = build_binary(made->outer, OP_Fill, build_partial_shape(made->outer, &shape),
                             build_scalar(made->outer, type->dtype, 0));
  int variable = loop_carry(made, zeros, &table);
  Builder *body = &made->body;
  Value index = build_reshape(body, iteration, INT32_VECTOR(body, 1, 1));
  Values update = VALUES(made->state[variable], index, build_expand_dims(body, item, 0));
  made->next[variable] = build(body, OP_TensorScatterUpdate, update, NO_ATTRS);
  return variable;
}

/* Saves the listed residuals of one kind, from `values`, and notes their positions in `run`. */
static void save_residuals(LoopBuilder *made, const Loop *loop, ResidualKind kind,
                           const Value *values, Value iteration, Run *run) {
  for (int i = 0; i < loop->derivative->residuals.count; i++) {
    const Residual *residual = &loop->derivative->residuals.items[i];
    if (residual->kind == kind && is_listed(loop, residual)) {
      Value item = values[residual->index];
      run->lists[i].index = has_table(loop, &residual->type)
                                ? collect_in_table(made, loop, item, &residual->type, iteration)
                                : loop_collect(made, item, &residual->type);
    }
  }
}

bool run_saving(Builder *builder, const Loop *loop, const Value *initial, Limit limit, Run *run) {
  int residuals = loop->derivative->residuals.count;
  *run = (Run){initial, .lists = builder_new_values(builder, residuals)};
  LoopBuilder made;
  if (!begin_forward_loop(&made, builder, loop, initial, residuals + 2)) {
    return false;
  }
  Value iteration = loop->table_rows > 0
                        ? made.state[loop_carry_counter(&made, build_int32(builder, 0), 1)]
                        : NO_VALUE;
  /* The state is saved first, so that the body may then overwrite it in place. */
  save_residuals(&made, loop, RESIDUAL_PARAMETER, made.state, iteration, run);
  Values state = {made.state, loop->width};
  Value *results = build_body(&made.body, loop->derivative->forward, state, loop->scratch);
  if (!results) {
    return false;
  }
  memcpy(made.next, results, sizeof *results * loop->width);
  save_residuals(&made, loop, RESIDUAL_SAVED, results, iteration, run);
  end_run(&made, loop, limit, run);
  for (int i = 0; i < residuals; i++) {
    run->lists[i].node = run->node;
  }
  return !builder_failed(builder);
}

Value *run_plainly(Builder *builder, const Loop *loop, const Value *initial, Limit limit,
                   Run *run) {
  *run = (Run){initial};
  LoopBuilder made;
  if (begin_forward_loop(&made, builder, loop, initial, 1)) {
    loop_inline_body(&made, loop->body, loop->scratch);
    end_run(&made, loop, limit, run);
  }
  return build_outputs(builder, run->node);
}

void advance_by_segment(LoopBuilder *made, const Loop *loop, const Value *after) {
  for (int i = 0; after && i < loop->width; i++) {
    made->next[i] = loop->plan.parameters[i] & INVARIANT ? made->state[i] : after[i];
  }
}

static Limit segment_limit(Builder *builder, const Loop *loop) {
  return (Limit){build_int32(builder, loop->segment)};
}

static bool run_in_segments(Builder *builder, const Loop *loop, const Value *initial, Run *run) {
  *run = (Run){initial, .lists = builder_new_values(builder, loop->width)};
  LoopBuilder made;
  if (!begin_forward_loop(&made, builder, loop, initial, loop->width + 1)) {
    return false;
  }
  int counter = loop_carry_counter(&made, build_int32(builder, 0), 1);
  for (int i = 0; i < loop->width; i++) {
    if (loop->is_checkpointed[i]) {
      run->lists[i].index = loop_collect(&made, made.state[i], loop_variable_type(loop, i));
    }
  }
  Run segment;
  Limit limit = segment_limit(&made.body, loop);
  advance_by_segment(&made, loop, run_plainly(&made.body, loop, made.state, limit, &segment));
  run->node = loop_end(&made, loop_inline_condition(&made, loop->condition, loop->scratch));
  run->trips = node_output(run->node, counter);
  for (int i = 0; i < loop->width; i++) {
    run->lists[i].node = run->node;
  }
  return !builder_failed(builder);
}

static int read_option(const Differentiation *differentiation, const char *name) {
  enum { LARGEST = 1 << 30 };
  int64_t value = attrs_int(differentiation->request->attrs, name);
  return value < 0 ? 0 : value > LARGEST ? LARGEST : (int)value;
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
      scratch,          node, node->callees[0], body, differentiation->program.by_id[body->id],
      node->input_count};
  if (!(node_effects(node) & ~differentiation->repeatable)) {
    loop->segment = read_option(differentiation, "remat");
    loop->checkpoints = read_option(differentiation, "checkpoints");
    loop->checkpoints += loop->checkpoints == 1; /* The first is the loop's own input. */
  }
  if (sweep->is_carried[node->id] && loop->segment == 0 && loop->checkpoints == 0) {
    double trips = loop_constant_trips(node);
    loop->table_rows = trips > 0 && trips <= MOST_TABLE_ELEMENTS ? (int)trips : 0;
  }
  if (!builder_check(builder, ARENA_NEW(scratch, &loop->steps, loop->width)) ||
      !plan_create(builder, scratch, body, &loop->plan)) {
    return NULL;
  }
  plan_variables(sweep, loop);
  if ((loop->segment > 0 || loop->checkpoints > 0) &&
      !builder_check(builder, plan_checkpoints(differentiation, loop))) {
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
  bool built = loop->checkpoints > 0 ? run_binomial(builder, loop, initial, &loop->run)
               : loop->segment > 0   ? run_in_segments(builder, loop, initial, &loop->run)
                                     : run_saving(builder, loop, initial, (Limit){0}, &loop->run);
  return built ? loop->run.node : NULL;
}

bool begin_reversed_loop(LoopBuilder *made, Builder *builder, const Loop *loop, Value trips,
                         const Value *gradients) {
  if (!loop_begin(made, builder, loop->condition->name, loop->derivative->backward->name,
                  2 * loop->width + 2)) {
    return false;
  }
  loop_carry_counter(made, trips, -1);
  for (int i = 0; i < loop->width; i++) {
    if (loop->plan.parameters[i] & WANTED) {
      Type type = activity_gradient_type(loop->activity, function_parameter(loop->body, i));
      loop_carry(made, *gradients++, &type);
    }
  }
  return true;
}

Value *end_reversed_loop(LoopBuilder *made, const Loop *loop, const Value *gradients) {
  if (!gradients) {
    return NULL;
  }
  for (int i = 0, at = 1; i < loop->width; i++) {
    if (loop->plan.parameters[i] & WANTED) {
      made->next[at++] = *gradients++;
    }
  }
  Builder *condition = &made->condition;
  Value remains = build_binary(condition, OP_Greater, made->tested[0], build_int32(condition, 0));
  Value *outputs = build_outputs(made->outer, loop_end(made, remains));
  return outputs ? outputs + 1 : NULL;
}

Value build_saved_item(Builder *builder, Value list, Value index, const Type *type) {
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
    return has_table(loop, &residual->type)
               ? build_rows(builder, run->lists[index], iteration)
               : build_saved_item(builder, run->lists[index], iteration, &residual->type);
  }
  if (residual->kind == RESIDUAL_VARIABLE) {
    return loop->reads[index];
  }
  Value initial = run->initial[residual->index];
  int64_t step = loop->steps[residual->index];
  return step == 0 ? initial : build_counter_at(builder, initial, step, iteration);
}

Value *reverse_saving_run(Builder *builder, const Loop *loop, const Run *run,
                          const Value *gradients) {
  const Derivative *derivative = loop->derivative;
  Value *operands = builder_new_values(builder, loop->width + derivative->residuals.count);
  LoopBuilder made;
  if (!begin_reversed_loop(&made, builder, loop, run->trips, gradients)) {
    return NULL;
  }
  int count = 0;
  for (int pass = 0; pass < 2; pass++) {
    const Value *gradient = made.state + 1;
    for (int i = 0; i < loop->width; i++) {
      unsigned flags = loop->plan.parameters[i];
      if (pass == 0 ? loop->plan.seeded[i] : flags & ACCUMULATED) {
        operands[count++] = *gradient;
      }
      gradient += (flags & WANTED) != 0;
    }
  }
  for (int i = 0; i < derivative->residuals.count; i++) {
    operands[count++] = build_residual(&made.body, loop, run, i, made.next[0]);
  }
  return end_reversed_loop(
      &made, loop,
      build_body(&made.body, derivative->backward, (Values){operands, count}, loop->scratch));
}

static Value *reverse_segments(Builder *builder, const Loop *loop, const Value *gradients) {
  const Run *run = &loop->run;
  Value *state = builder_new_values(builder, loop->width);
  LoopBuilder made;
  if (!begin_reversed_loop(&made, builder, loop, run->trips, gradients)) {
    return NULL;
  }
  for (int i = 0; i < loop->width; i++) {
    state[i] = loop->is_checkpointed[i] ? build_saved_item(&made.body, run->lists[i], made.next[0],
                                                           loop_variable_type(loop, i))
                                        : run->initial[i];
  }
  Run again;
  if (!run_saving(&made.body, loop, state, segment_limit(&made.body, loop), &again)) {
    return NULL;
  }
  return end_reversed_loop(&made, loop,
                           reverse_saving_run(&made.body, loop, &again, made.state + 1));
}

void loop_backward(const Step *step) {
  Builder *builder = step->builder;
  const Loop *loop = step->sweep->records[step->source->id];
  Value *seeds = builder_new_values(builder, loop->width);
  for (int i = 0, count = 0; seeds && i < loop->width; i++) {
    unsigned flags = loop->plan.parameters[i];
    if (flags & ACCUMULATED &&
        !sweep_sums_apart(step->sweep, step->source, step->source->inputs[i])) {
      seeds[count++] = build_gradient_sum(builder, step_take(step, i), step_gradient(step, i));
    } else if (flags & WANTED) {
      seeds[count++] = step_gradient_or_zeros(step, i);
    }
  }
  const Value *gradients = !seeds                  ? NULL
                           : loop->checkpoints > 0 ? reverse_binomial(builder, loop, seeds)
                           : loop->segment > 0
                               ? reverse_segments(builder, loop, seeds)
                               : reverse_saving_run(builder, loop, &loop->run, seeds);
  for (int i = 0; gradients && i < loop->width; i++) {
    if (loop->plan.parameters[i] & WANTED) {
      step_give(step, i, *gradients++);
    }
  }
}
