/* Sorts a function's nodes into stages. A node's stage is the most tasks that must finish, one
 * after another, before it can start. The tasks of one stage are thus independent, and run after
 * its other nodes.
 *
 * A task has no lasting effect, and nothing crosses a node that has one. Other nodes may overtake
 * a task, which changes at most which of two errors is told, but an assertion keeps its order
 * with all that may fail. */
#include "lowering/parallel/tasks.h"

#include <math.h>
#include <stdlib.h>

#include "functions/build/rewriter.h"
#include "functions/support/arithmetic.h"

enum {
  LEAST_TASK_COST = LEAST_PARALLEL_COST,
  OPTIMISM = 16,
  MOST_TASKS = 32, /* In one node, each of whose callees takes all its inputs. */
};

/* Tasks must promise to take less than this much of the time that they would one by one. */
static const double WORTHWHILE = 0.95;

typedef struct {
  const Node *node;
  int stage;
  bool is_task;
  int group_size; /* Of the _Tasks that begins here, or 0. */
} Slot;

typedef struct {
  const ParallelPass *pass;
  const Function *function;
  Slot *slots; /* By node id, until they are sorted. */
  const int *families;
  int *family_stages; /* By family of arrays: the earliest stage for its next user. */
  int stream_stages[STREAM_BIT_COUNT]; /* Likewise, for the next draw. */
  int earliest;                        /* For any later node. */
  int latest;                          /* A stage that follows all nodes so far. */
  /* The turns of the last node that may fail, and of the last assertion. */
  int failure_turn;
  int assertion_turn;
} Schedule;

/* Outside loops, a task that turns out short wastes little, and one that is missed may waste half
 * the run. So there, a cost that rests on guesses is taken to be higher. */
static Cost task_cost(const ParallelPass *pass, const Node *node) {
  Cost cost = node_cost(pass->costs, node);
  if (cost.is_guess && node_is_control_flow(node) &&
      !pass->settings[node->function->id].is_in_loop) {
    cost.total *= OPTIMISM;
    cost.shareable *= OPTIMISM;
  }
  return cost;
}

/* A task borrows its inputs, so it would copy a list that it was meant to change in place. */
static bool changes_list(const Node *node) {
  for (int i = 0; i < node->output_count; i++) {
    if (node->types[i].dtype != DTYPE_VARIANT) {
      continue;
    }
    if (node->op != OP_While) {
      return true;
    }
    Op maker = node->inputs[i].node->op;
    bool is_fresh = maker == OP_EmptyTensorList || maker == OP_TensorListReserve;
    if (!is_fresh && !function_forwards(node->callees[1], i)) {
      return true;
    }
  }
  return false;
}

static bool is_task(const Schedule *schedule, const Node *node, Footprint footprint) {
  const ParallelPass *pass = schedule->pass;
  Cost cost = task_cost(pass, node);
  bool shares_itself = !node_is_control_flow(node) && cost.shareable > 0;
  Setting setting = pass->settings[schedule->function->id];
  /* A task is compiled apart from the calls around it, which are part of its streams' names. */
  Footprint barred = LASTING_EFFECTS | (setting.depth > 0 ? DRAWS_RANDOM : PURE);
  return cost.total >= LEAST_TASK_COST && !shares_itself && !op_is_map(node->op) &&
         !(footprint & barred) && !(setting.is_in_loop && changes_list(node));
}

static int stage_after(const Slot *slot) {
  return slot->stage + slot->is_task;
}

/* Puts a node after the earlier users of its arrays and its random streams, and before the next. */
static void take_turn(Schedule *schedule, Slot *slot, Footprint footprint) {
  int *turns[1 + STREAM_BIT_COUNT];
  int count = 0;
  if (footprint & USES_ARRAYS) {
    turns[count++] = &schedule->family_stages[schedule->families[slot->node->id]];
  }
  for (uint64_t streams = footprint >> FIRST_STREAM_BIT; streams; streams &= streams - 1) {
    turns[count++] = &schedule->stream_stages[__builtin_ctzll(streams)];
  }
  for (int i = 0; i < count; i++) {
    slot->stage = greater(slot->stage, *turns[i]);
  }
  for (int i = 0; i < count; i++) {
    *turns[i] = stage_after(slot);
  }
}

/* Delays a node until it follows one that has this turn. Each stage has two turns, the second for
 * its tasks, and within a turn failures are told in the order of the nodes. */
static void follow_turn(Slot *slot, int turn) {
  slot->stage = greater(slot->stage, (turn + !slot->is_task) / 2);
}

static void place_node(Schedule *schedule, const Node *node) {
  Footprint footprint = node_footprint(schedule->pass->footprints, node);
  Slot slot = {node, schedule->earliest, is_task(schedule, node, footprint)};
  for (int i = 0; i < node->input_count; i++) {
    slot.stage = greater(slot.stage, stage_after(&schedule->slots[node->inputs[i].node->id]));
  }
  if (footprint & LASTING_EFFECTS) {
    slot.stage = schedule->latest;
  }
  bool may_fail = node->checks || footprint & CHECKS;
  if (may_fail) {
    follow_turn(&slot, footprint & CHECKS ? schedule->failure_turn : schedule->assertion_turn);
  }
  take_turn(schedule, &slot, footprint);
  int turn = 2 * slot.stage + slot.is_task;
  schedule->failure_turn = greater(schedule->failure_turn, may_fail ? turn : 0);
  schedule->assertion_turn = greater(schedule->assertion_turn, footprint & CHECKS ? turn : 0);
  if (footprint & (LASTING_EFFECTS | CHECKS)) {
    schedule->earliest = slot.stage;
  }
  schedule->latest = greater(schedule->latest, stage_after(&slot));
  schedule->slots[node->id] = slot;
}

static int compare_slots(const void *left, const void *right) {
  const Slot *a = left;
  const Slot *b = right;
  if (a->stage != b->stage) {
    return a->stage - b->stage;
  }
  return a->is_task != b->is_task ? a->is_task - b->is_task : a->node->id - b->node->id;
}

/* As a task, a node has one thread. By itself it has them all, if it can use them. */
static bool group_pays(const ParallelPass *pass, const Slot *slots, int count) {
  double one_by_one = 0;
  double sum = 0;
  double longest = 0;
  for (int i = 0; i < count; i++) {
    Cost cost = task_cost(pass, slots[i].node);
    one_by_one += cost_on_threads(cost, pass->threads);
    sum += cost.total;
    longest = fmax(longest, cost.total);
  }
  return fmax(longest, sum / pass->threads) + LEAST_PARALLEL_COST / 2.0 < WORTHWHILE * one_by_one;
}

/* Whether there is any group. */
static bool find_groups(const Schedule *schedule) {
  Slot *slots = schedule->slots;
  int count = schedule->function->nodes.count;
  bool found = false;
  for (int first = 0, end = 1; first < count; first = end++) {
    while (slots[first].is_task && end < count && end - first < MOST_TASKS &&
           slots[end].stage == slots[first].stage) {
      end++;
    }
    if (end - first > 1 && group_pays(schedule->pass, slots + first, end - first)) {
      slots[first].group_size = end - first;
      found = true;
    }
  }
  return found;
}

/* A function of all `inputs` that runs `node` on its own, which start at `first`. Constants are
 * copied, since kernels plan better with them. */
static Status build_task(const Node *node, Values inputs, int first, Function **out_task) {
  Builder builder;
  builder_begin(&builder, node->function->library, "task");
  builder_keep_as_is(&builder);
  builder.origin = node->origin;
  Value *operands = builder_new_values(&builder, inputs.count);
  Value *results = builder_new_values(&builder, node->output_count);
  if (builder_failed(&builder)) {
    return builder_take_status(&builder);
  }
  for (int i = 0; i < inputs.count; i++) {
    operands[i] = builder_parameter(&builder, value_type(inputs.items[i]));
  }
  for (int i = 0; i < node->input_count; i++) {
    if (node->inputs[i].node->op == OP_Const) {
      operands[first + i] = node_output(build_like(&builder, node->inputs[i].node, NO_VALUES), 0);
    }
  }
  Node *copy = build_clone(&builder, node, (Values){operands + first, node->input_count});
  for (int i = 0; i < node->output_count; i++) {
    results[i] = node_output(copy, i);
  }
  return builder_finish(&builder, (Values){results, node->output_count}, out_task);
}

static Status build_group(Rewriter *rewriter, const Slot *slots, int count) {
  ARRAY_OF(Value) inputs = {0};
  ARRAY_OF(Type) types = {0};
  for (const Slot *slot = slots; slot < slots + count; slot++) {
    for (int i = 0; i < slot->node->input_count; i++) {
      TRY(ARRAY_PUSH(rewriter->scratch, &inputs, rewriter_get(rewriter, slot->node->inputs[i])));
    }
    for (int i = 0; i < slot->node->output_count; i++) {
      TRY(ARRAY_PUSH(rewriter->scratch, &types, slot->node->types[i]));
    }
  }
  Values operands = {inputs.items, inputs.count};
  rewriter->builder->origin = slots[0].node->origin;
  Node *group = build_typed(rewriter->builder, OP_Tasks, operands, types.items, types.count);
  if (!group) {
    return STATUS_OK; /* The builder has the failure. */
  }
  TRY(ARENA_NEW(&rewriter->builder->library->arena, &group->callees, count));
  for (int task = 0, input = 0, output = 0; task < count; task++) {
    const Node *node = slots[task].node;
    TRY(build_task(node, operands, input, &group->callees[task]));
    group->callee_count++;
    input += node->input_count;
    for (int i = 0; i < node->output_count; i++) {
      rewriter_set(rewriter, node_output(node, i), node_output(group, output++));
    }
  }
  return STATUS_OK;
}

static Status rebuild(const Schedule *schedule, Function *function) {
  Builder builder;
  Rewriter rewriter;
  if (!rewriter_begin_version(&rewriter, &builder, function, schedule->pass->scratch)) {
    return builder_take_status(&builder);
  }
  for (int i = function->parameter_count; i < function->nodes.count;) {
    const Slot *slot = &schedule->slots[i];
    if (slot->group_size > 0) {
      builder_check(&builder, build_group(&rewriter, slot, slot->group_size));
    } else {
      rewriter_clone(&rewriter, slot->node);
    }
    i += greater(slot->group_size, 1);
  }
  Function *rebuilt;
  TRY(rewriter_finish(&rewriter, &rebuilt));
  function_transplant(function, rebuilt);
  return STATUS_OK;
}

static Status form_tasks_in(const ParallelPass *pass, Function *function) {
  int count = function->nodes.count;
  int *families;
  TRY(array_families_find(pass->scratch, function, &families));
  Schedule schedule = {pass, function, .families = families};
  TRY(ARENA_NEW(pass->scratch, &schedule.slots, count));
  TRY(ARENA_NEW(pass->scratch, &schedule.family_stages, (size_t)count + 1));
  for (int id = 0; id < count; id++) {
    place_node(&schedule, function->nodes.items[id]);
  }
  if (schedule.latest == 0) {
    return STATUS_OK;
  }
  qsort(schedule.slots, (size_t)count, sizeof *schedule.slots, compare_slots);
  return find_groups(&schedule) ? rebuild(&schedule, function) : STATUS_OK;
}

Status form_tasks(const ParallelPass *pass) {
  for (int i = 0; i < pass->calls.functions.count; i++) {
    Function *function = pass->calls.functions.items[i];
    if (pass->settings[function->id].depth <= DEEPEST_PARALLEL_WORK &&
        OPTIMISM * pass->costs[function->id].total >= 2 * LEAST_TASK_COST) {
      TRY(form_tasks_in(pass, function));
    }
  }
  return STATUS_OK;
}
