/* Batches a While.
 *
 * If the condition is uniform, the loop only has wider variables. Otherwise it also carries the
 * lanes that are still active, and goes on while there is one. What changes alike in all active
 * lanes, such as a counter or the length of a list, stays uniform inside the loop, and a second
 * variable catches its value as each lane leaves.
 *
 * The gradient of such a loop pops what that pushed, from a different length in each lane. It runs
 * staggered: in each iteration only the lanes with the longest lists take part, so that they all
 * pop the same slot. Any order of independent lanes gives the same results. */
#include "functions/analysis/induction.h"
#include "functions/batch/rule.h"
#include "functions/build/loop_builder.h"

/* What the body of a divergent loop does to a variable. */
typedef enum { FORWARDED, REPLACED, EDITED, PUSHED, POPPED, UNSUITED } Use;

typedef struct {
  BatchStep *step;
  const Function *body;
  int width;
  Use *uses;
  Kind *kinds;       /* Between iterations. */
  Kind *inner_kinds; /* As the body gets them. */
  bool diverges;
  bool is_staggered;
  const Version *test;
  const Version *iteration;
  Value *initial;
  int *catchers; /* By variable: the one that catches its last value, or 0. */
} Loop;

static const Type *variable_type(const Loop *loop, int variable) {
  return value_type(function_parameter(loop->body, variable));
}

static bool only_applies(const Function *body, int variable, Op op) {
  Value list = value_source(body->results[variable]);
  while (list.node->op == op && list.index == 0) {
    list = value_source(list.node->inputs[0]);
  }
  return value_equal(list, function_parameter(body, variable));
}

static Use find_use(const Loop *loop, int variable) {
  const Function *body = loop->body;
  const Type *type = variable_type(loop, variable);
  Value result = value_source(body->results[variable]);
  if (value_equal(result, function_parameter(body, variable))) {
    return FORWARDED;
  }
  if (type->dtype != DTYPE_VARIANT) {
    /* Rows that grow would end with different shapes. */
    bool grows = !shape_is_known(&type->shape) &&
                 (result.node->op == OP_ConcatV2 ||
                  !type_equal(type, value_type(loop->step->node->inputs[variable])));
    return grows ? UNSUITED : REPLACED;
  }
  return edited_parameter(body, variable) == variable          ? EDITED
         : only_applies(body, variable, OP_TensorListPushBack) ? PUSHED
         : only_applies(body, variable, OP_TensorListPopBack)  ? POPPED
                                                               : UNSUITED;
}

/* Whether the lanes that run together in a staggered loop are chosen to agree on this variable. */
static bool is_key(const Loop *loop, int variable) {
  return loop->is_staggered &&
         (loop->uses[variable] == POPPED || counter_step(loop->body, variable) < 0);
}

/* Widens the kinds as divergence demands. Returns false if it cannot be had. */
static bool plan_divergence(Loop *loop) {
  loop->diverges = true;
  for (int i = 0; i < loop->width; i++) {
    loop->uses[i] = find_use(loop, i);
    loop->is_staggered |= loop->uses[i] == POPPED;
  }
  bool suits = !loop->is_staggered || loop->step->node->callees[0]->effects == PURE;
  for (int i = 0; i < loop->width; i++) {
    Use use = loop->uses[i];
    loop->kinds[i] |= use == POPPED ? RAGGED : UNIFORM;
    loop->kinds[i] |= use == EDITED || (use == REPLACED && loop->is_staggered) ? BATCHED : UNIFORM;
    suits &= use != UNSUITED && (use == FORWARDED || type_can_vary(variable_type(loop, i))) &&
             !(use == PUSHED && (loop->is_staggered || loop->kinds[i] & RAGGED));
  }
  return suits;
}

static bool pops_ragged_list(const Loop *loop) {
  bool pops = false;
  for (int i = 0; i < loop->width; i++) {
    pops |= loop->kinds[i] & RAGGED && find_use(loop, i) == POPPED;
  }
  return pops;
}

/* Batches the two functions until the kinds of the variables stay as they are. */
static bool find_kinds(Loop *loop) {
  BatchStep *step = loop->step;
  for (bool changed = true; changed;) {
    bool is_masked = loop->diverges || step->lanes->mask.node;
    loop->test = batch_version(step, step->node->callees[0], loop->kinds, is_masked);
    if (loop->test && !loop->diverges &&
        (loop->test->kinds[0] != UNIFORM || pops_ragged_list(loop))) {
      if (!plan_divergence(loop)) {
        return false;
      }
      continue;
    }
    for (int i = 0; i < loop->width; i++) {
      Kind agreed = loop->uses[i] == POPPED ? RAGGED : BATCHED;
      loop->inner_kinds[i] = loop->kinds[i] & ~(is_key(loop, i) ? agreed : UNIFORM);
    }
    loop->iteration =
        loop->test ? batch_version(step, loop->body, loop->inner_kinds, is_masked) : NULL;
    if (!loop->iteration) {
      return false;
    }
    changed = false;
    for (int i = 0; i < loop->width; i++) {
      changed |= loop->iteration->kinds[i] & ~loop->kinds[i];
      loop->kinds[i] |= loop->iteration->kinds[i];
    }
  }
  return true;
}

/* A loop that counts down from a different number in each lane may read slots that cannot be
 * gathered, such as the lists that an inner loop kept. Staggered, its lanes all read the same one.
 */
static bool find_staggered_kinds(Loop *loop) {
  bool counts_down = false;
  for (int i = 0; i < loop->width; i++) {
    loop->kinds[i] = loop->step->in[i].kind;
    counts_down |= loop->kinds[i] != UNIFORM && counter_step(loop->body, i) < 0;
  }
  if (!counts_down || !loop->diverges || loop->is_staggered) {
    return false;
  }
  loop->is_staggered = true;
  return plan_divergence(loop) && find_kinds(loop);
}

static void carry_variables(Loop *loop, LoopBuilder *built) {
  const Lanes *lanes = loop->step->lanes;
  Type length = type_scalar(DTYPE_INT32);
  for (int i = 0; i < loop->width; i++) {
    const Type *row = variable_type(loop, i);
    loop->initial[i] = widen(lanes, loop->step->in[i], loop->kinds[i], row);
    if (loop->uses[i] == POPPED) { /* Only its lengths change. */
      Type type = lanes_type(lanes, &length, BATCHED);
      loop_carry(built, list_parts(lanes, (Mapped){loop->initial[i], RAGGED}).lengths, &type);
    } else {
      Type type = lanes_type(lanes, row, loop->kinds[i]);
      loop_carry(built, loop->initial[i], &type);
    }
  }
}

static Value widened_result(const Loop *loop, const Lanes *lanes, const Value *results, int i) {
  return widen(lanes, (Mapped){results[i], loop->iteration->kinds[i]}, loop->kinds[i],
               variable_type(loop, i));
}

static void build_in_lockstep(Loop *loop, LoopBuilder *built) {
  const Lanes *lanes = loop->step->lanes;
  Lanes testing = lanes_inside(lanes, &built->condition, lanes->mask);
  Lanes running = lanes_inside(lanes, &built->body, lanes->mask);
  const Value *proceeds = inline_version(&testing, loop->test, built->tested);
  const Value *results = inline_version(&running, loop->iteration, built->state);
  if (!proceeds || !results) {
    return;
  }
  for (int i = 0; i < loop->width; i++) {
    built->next[i] = widened_result(loop, &running, results, i);
  }
  Node *node = loop_end(built, proceeds[0]);
  for (int i = 0; i < loop->width; i++) {
    loop->step->out[i] = (Mapped){node_output(node, i), loop->kinds[i]};
  }
}

static Value popped_rows(const Loop *loop, int variable) {
  return list_parts(loop->step->lanes, (Mapped){loop->initial[variable], RAGGED}).rows;
}

/* A variable in the form that its kind says. */
static Value whole_variable(const Loop *loop, const Lanes *lanes, Value carried, int variable) {
  return loop->uses[variable] == POPPED
             ? list_of_parts(lanes, (ListParts){popped_rows(loop, variable), carried})
             : carried;
}

/* The lanes of the mask that go on from the state `carried`. */
static Value build_test(const Loop *loop, const Lanes *lanes, const Value *carried) {
  Value *operands = builder_new_values(lanes->builder, loop->width);
  for (int i = 0; operands && i < loop->width; i++) {
    operands[i] = whole_variable(loop, lanes, carried[i], i);
  }
  const Value *proceeds = operands ? inline_version(lanes, loop->test, operands) : NULL;
  return proceeds ? narrow_mask(lanes, proceeds[0]) : NO_VALUE;
}

/* Narrows the mask to the lanes with the greatest `key`, and gives that. */
static Value agree_on(Lanes *lanes, Value key) {
  Builder *builder = lanes->builder;
  Value axis = INT32_VECTOR(builder, 0);
  Value least = build_reduce(builder, OP_Min, key, axis, false);
  Value most =
      build_reduce(builder, OP_Max, build_select(builder, lanes->mask, key, least), axis, false);
  lanes->mask = narrow_mask(lanes, build_binary(builder, OP_Equal, key, most));
  return most;
}

static Value *build_iteration(const Loop *loop, Lanes *lanes, const Value *state) {
  enum { MOST_SHADOWED = 64 }; /* Elements of an invariant: more would be costly to copy. */
  Value *operands = builder_new_values(lanes->builder, loop->width);
  for (int i = 0; operands && i < loop->width; i++) {
    operands[i] = is_key(loop, i) ? agree_on(lanes, state[i]) : state[i];
    if (loop->uses[i] == POPPED) {
      operands[i] =
          build_binary(lanes->builder, OP_TensorListResize, popped_rows(loop, i), operands[i]);
    }
  }
  for (int i = 0; operands && i < loop->width; i++) {
    int64_t count = shape_count(&variable_type(loop, i)->shape);
    if (loop->uses[i] != FORWARDED || (count != UNKNOWN && count <= MOST_SHADOWED)) {
      operands[i] = shadow_operand(lanes, (Mapped){operands[i], loop->inner_kinds[i]}).value;
    }
  }
  return operands ? inline_version(lanes, loop->iteration, operands) : NULL;
}

static Mapped length_of(const Lanes *lanes, Value list) {
  return (Mapped){build_unary(lanes->builder, OP_TensorListLength, list), UNIFORM};
}

static void add_catcher(Loop *loop, LoopBuilder *built, const Lanes *running, int variable) {
  const Lanes *outer = loop->step->lanes;
  bool is_list = loop->uses[variable] == PUSHED;
  Type row = is_list ? type_scalar(DTYPE_INT32) : *variable_type(loop, variable);
  Type type = lanes_type(outer, &row, BATCHED);
  Value first = loop->initial[variable];
  Value next = built->next[variable];
  int catcher = loop_carry(
      built, spread(outer, is_list ? length_of(outer, first) : (Mapped){first, UNIFORM}), &type);
  built->next[catcher] =
      blend(running, is_list ? length_of(running, next) : (Mapped){next, UNIFORM},
            built->state[catcher], &row);
  loop->catchers[variable] = catcher;
}

/* A lane that has left for good may hold anything in a variable that nothing reads afterwards. */
static void update_variable(Loop *loop, LoopBuilder *built, const Lanes *running,
                            const Value *results, int i) {
  Use use = loop->uses[i];
  Type length = type_scalar(DTYPE_INT32);
  bool is_read = loop->step->uses[i].count > 0;
  if (use == POPPED) {
    built->next[i] = blend(running, length_of(running, results[i]), built->state[i], &length);
  } else if (use == REPLACED && loop->kinds[i] == BATCHED && (is_read || loop->is_staggered)) {
    built->next[i] = blend(running, (Mapped){results[i], loop->iteration->kinds[i]},
                           built->state[i], variable_type(loop, i));
  } else if (use != FORWARDED) {
    built->next[i] = widened_result(loop, running, results, i);
    if (is_read && (use == PUSHED || loop->kinds[i] == UNIFORM)) {
      add_catcher(loop, built, running, i);
    }
  }
}

static Mapped final_value(const Loop *loop, const Node *node, int variable) {
  const Lanes *lanes = loop->step->lanes;
  Value last = node_output(node, variable);
  Value caught = node_output(node, loop->catchers[variable]);
  if (!loop->catchers[variable]) {
    return (Mapped){whole_variable(loop, lanes, last, variable), loop->kinds[variable]};
  }
  return loop->uses[variable] == PUSHED ? (Mapped){list_of_parts(lanes, (ListParts){last, caught}),
                                                   loop->kinds[variable] | RAGGED}
                                        : (Mapped){caught, BATCHED};
}

static void build_divergent(Loop *loop, LoopBuilder *built) {
  Lanes outer = *loop->step->lanes;
  if (!outer.mask.node) {
    outer.mask = spread(&outer, (Mapped){build_scalar(outer.builder, DTYPE_BOOL, 1), UNIFORM});
  }
  Type flag = type_scalar(DTYPE_BOOL);
  Type mask_type = lanes_type(&outer, &flag, BATCHED);
  int active = loop_carry(built, build_test(loop, &outer, built->initial), &mask_type);
  Lanes running = lanes_inside(&outer, &built->body, built->state[active]);
  const Value *results = build_iteration(loop, &running, built->state);
  if (!results) {
    return;
  }
  for (int i = 0; i < loop->width; i++) {
    update_variable(loop, built, &running, results, i);
  }
  running.mask = built->state[active];
  built->next[active] = build_test(loop, &running, built->next);
  Lanes testing = lanes_inside(&outer, &built->condition, NO_VALUE);
  const Node *node = loop_end(built, any_lane(&testing, built->tested[active]));
  for (int i = 0; i < loop->width; i++) {
    loop->step->out[i] = final_value(loop, node, i);
  }
}

bool batch_loop(BatchStep *step) {
  const Node *node = step->node;
  Loop loop = {step, node->callees[1], node->input_count};
  loop.uses = batch_scratch(step, loop.width, sizeof *loop.uses);
  loop.kinds = batch_scratch(step, loop.width, sizeof *loop.kinds);
  loop.inner_kinds = batch_scratch(step, loop.width, sizeof *loop.inner_kinds);
  loop.initial = batch_scratch(step, loop.width, sizeof *loop.initial);
  loop.catchers = batch_scratch(step, loop.width, sizeof *loop.catchers);
  for (int i = 0; loop.catchers && i < loop.width; i++) {
    loop.kinds[i] = step->in[i].kind;
  }
  LoopBuilder built;
  if (!loop.catchers || !(find_kinds(&loop) || find_staggered_kinds(&loop)) ||
      !loop_begin(&built, step->builder, node->callees[0]->name, loop.body->name,
                  2 * loop.width + 1)) {
    return false;
  }
  carry_variables(&loop, &built);
  if (loop.diverges) {
    build_divergent(&loop, &built);
  } else {
    build_in_lockstep(&loop, &built);
  }
  return true;
}
