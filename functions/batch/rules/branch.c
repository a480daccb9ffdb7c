/* Batches If, Case and calls.
 *
 * With a uniform selector, a branch only has wider operands. Otherwise its arms run one after
 * another, each for the lanes that take it and only if there are any, and each blends its results
 * into those of the arms before it. */
#include "functions/batch/batch.h"
#include "functions/batch/rule.h"
#include "functions/build/list_shorthands.h"
#include "functions/build/undef.h"

/* How the arms of a divergent branch come to one result. */
typedef struct {
  int givers; /* The arms in which it is neither undef nor an empty list. */
  bool is_sometimes_empty;
  int parameter; /* Unless -1, all arms give this operand, or a list that is an edited copy of it.
                  */
  Value is_set;  /* Whether an arm has given it yet; "none" if none can have. */
} Merge;

typedef struct {
  BatchStep *step;
  int operand_count;
  Kind *kinds; /* Of the operands. */
  Value *operands;
  const Version **arms;
  Merge *merges; /* By output. */
} Branch;

static bool begin_branch(Branch *branch, BatchStep *step) {
  const Node *node = step->node;
  int first = node_first_operand(node);
  int count = node->input_count - first;
  *branch = (Branch){step, count};
  branch->kinds = batch_scratch(step, count, sizeof *branch->kinds);
  branch->operands = batch_scratch(step, count, sizeof *branch->operands);
  branch->arms = batch_scratch(step, node->callee_count, sizeof(Version *));
  branch->merges = batch_scratch(step, node->output_count, sizeof *branch->merges);
  for (int i = 0; branch->merges && i < count; i++) {
    branch->kinds[i] = step->in[first + i].kind;
    branch->operands[i] = step->in[first + i].value;
  }
  for (int i = 0; i < node->output_count; i++) {
    step->out[i].kind = UNIFORM;
  }
  return branch->merges;
}

/* Also widens the kinds of the outputs to hold what each arm gives. */
static bool batch_arms(Branch *branch, bool is_masked) {
  BatchStep *step = branch->step;
  const Node *node = step->node;
  for (int arm = 0; arm < node->callee_count; arm++) {
    branch->arms[arm] = batch_version(step, node->callees[arm], branch->kinds, is_masked);
    if (!branch->arms[arm]) {
      return false;
    }
    for (int i = 0; i < node->output_count; i++) {
      step->out[i].kind |= branch->arms[arm]->kinds[i];
      if (step->out[i].kind != UNIFORM && !type_can_vary(&node->types[i])) {
        return false;
      }
    }
  }
  return true;
}

static bool take_outputs(BatchStep *step, const Node *node) {
  for (int i = 0; i < step->node->output_count; i++) {
    step->out[i].value = node_output(node, i);
  }
  return true;
}

static Value widened_result(const Branch *branch, const Lanes *lanes, int arm, const Value *results,
                            int output) {
  const BatchStep *step = branch->step;
  return widen(lanes, (Mapped){results[output], branch->arms[arm]->kinds[output]},
               step->out[output].kind, &step->node->types[output]);
}

static bool batch_uniform_branch(Branch *branch) {
  BatchStep *step = branch->step;
  const Node *node = step->node;
  Builder *arms = batch_scratch(step, node->callee_count, sizeof *arms);
  if (!arms || !batch_arms(branch, step->lanes->mask.node)) {
    return false;
  }
  for (int arm = 0; arm < node->callee_count; arm++) {
    builder_begin_inside(&arms[arm], step->builder, node->callees[arm]->name);
    Lanes lanes = lanes_inside(step->lanes, &arms[arm], step->lanes->mask);
    Value *results = inline_version(&lanes, branch->arms[arm], branch->operands);
    for (int i = 0; results && i < node->output_count; i++) {
      results[i] = widened_result(branch, &lanes, arm, results, i);
    }
    builder_return(&arms[arm], (Values){results, node->output_count});
  }
  return take_outputs(
      step, build_branch(step->builder, node->op, step->in[0].value, arms, node->callee_count));
}

static bool is_edited_list(const Branch *branch, int output) {
  return branch->merges[output].parameter >= 0 &&
         branch->step->node->types[output].dtype == DTYPE_VARIANT;
}

static bool is_empty_list(Value value) {
  return value_source(value).node->op == OP_EmptyTensorList;
}

static bool arm_gives(const Function *arm, int output) {
  return !value_is_undef(arm->results[output]) && !is_empty_list(arm->results[output]);
}

static bool plan_merge(Branch *branch, int output) {
  const Node *node = branch->step->node;
  const Type *type = &node->types[output];
  Merge *merge = &branch->merges[output];
  merge->parameter = edited_parameter(node->callees[0], output);
  bool has_one_type = true;
  for (int arm = 0; arm < node->callee_count; arm++) {
    const Function *callee = node->callees[arm];
    bool gives = arm_gives(callee, output);
    merge->is_sometimes_empty |= is_empty_list(callee->results[output]);
    merge->givers += gives;
    merge->parameter = edited_parameter(callee, output) == merge->parameter ? merge->parameter : -1;
    has_one_type &= !gives || shape_equal(&type->shape, value_shape(callee->results[output]));
  }
  if (is_edited_list(branch, output)) {
    branch->kinds[merge->parameter] |= BATCHED;
    return type_can_vary(type);
  }
  if (merge->is_sometimes_empty) {
    branch->step->out[output].kind = RAGGED;
    return merge->givers < 2 && type_can_vary(type);
  }
  if (type->dtype == DTYPE_RESOURCE || merge->givers < 2) {
    return merge->parameter >= 0 || merge->givers < 2;
  }
  merge->parameter = -1; /* An arm may stop its gradient. */
  branch->step->out[output].kind = BATCHED;
  return has_one_type && type->dtype != DTYPE_VARIANT && type_can_vary(type);
}

/* The lanes that take an arm. */
static Value build_takers(const BatchStep *step, int arm) {
  Builder *builder = step->builder;
  Value selector = step->in[0].value;
  if (step->node->op == OP_If) {
    return narrow_mask(step->lanes, arm ? build_unary(builder, OP_LogicalNot, selector) : selector);
  }
  int last = step->node->callee_count - 1;
  Value clamped = build_clamped(builder, selector, 0, last - 1);
  Value takes = arm < last ? build_with_number(builder, OP_Equal, selector, arm)
                           : build_binary(builder, OP_NotEqual, selector, clamped);
  return narrow_mask(step->lanes,
                     last > 0 ? takes : build_binary(builder, OP_Equal, selector, selector));
}

/* Rows of unknown shape cannot be blended into an undef. */
static Value blend_if_set(const Lanes *lanes, Value is_set, Value given, Value before,
                          const Type *row) {
  if (shape_is_known(&row->shape)) {
    return blend(lanes, (Mapped){given, BATCHED}, before, row);
  }
  Builder arms[2];
  builder_begin_inside(&arms[0], lanes->builder, "blend");
  Lanes inner = lanes_inside(lanes, &arms[0], lanes->mask);
  builder_return(&arms[0], VALUES(blend(&inner, (Mapped){given, BATCHED}, before, row)));
  builder_begin_inside(&arms[1], lanes->builder, "first");
  builder_return(&arms[1], VALUES(given));
  return node_output(build_branch(lanes->builder, OP_If, is_set, arms, 2), 0);
}

static Value empty_in_idle_lanes(const Lanes *lanes, Value ragged) {
  ListParts parts = list_parts(lanes, (Mapped){ragged, RAGGED});
  parts.lengths =
      build_select(lanes->builder, lanes->mask, parts.lengths, build_int32(lanes->builder, 0));
  return list_of_parts(lanes, parts);
}

/* Runs an arm in `lanes`, and updates `merged`. */
static void merge_arm(const Branch *branch, const Lanes *lanes, int arm, Value *merged) {
  const Node *node = branch->step->node;
  Value *operands = builder_new_values(lanes->builder, branch->operand_count);
  for (int i = 0; operands && i < branch->operand_count; i++) {
    operands[i] = shadow_operand(lanes, (Mapped){branch->operands[i], branch->kinds[i]}).value;
  }
  for (int i = 0; operands && i < node->output_count; i++) {
    if (is_edited_list(branch, i)) {
      operands[branch->merges[i].parameter] = merged[i];
    }
  }
  const Value *results = operands ? inline_version(lanes, branch->arms[arm], operands) : NULL;
  for (int i = 0; results && i < node->output_count; i++) {
    const Merge *merge = &branch->merges[i];
    if (arm_gives(node->callees[arm], i)) {
      Value given = widened_result(branch, lanes, arm, results, i);
      given = merge->is_sometimes_empty ? empty_in_idle_lanes(lanes, given) : given;
      merged[i] = merge->is_set.node && merge->parameter < 0
                      ? blend_if_set(lanes, merge->is_set, given, merged[i], &node->types[i])
                      : given;
    }
  }
}

/* A few steps of arithmetic take less time than asking whether any lane needs them. */
static bool is_negligible(const Function *arm) {
  enum { MOST_NODES = 8 };
  bool is = arm->nodes.count - arm->parameter_count <= MOST_NODES && arm->effects == PURE;
  for (int id = arm->parameter_count; is && id < arm->nodes.count; id++) {
    const Node *node = arm->nodes.items[id];
    bool is_arithmetic = op_has(node->op, BROADCASTS | KEEPS_SHAPE) &&
                         dtype_is_floating(value_dtype(node->inputs[0])) &&
                         !op_has(node->op, COST_HIGHEST);
    is = is_arithmetic || op_has(node->op, COST_NONE) ||
         (op_has(node->op, SPECULATABLE) && node->proven);
  }
  return is;
}

static void run_arm_if_taken(Branch *branch, int arm, Value *merged) {
  BatchStep *step = branch->step;
  const Function *callee = step->node->callees[arm];
  Values all = {merged, step->node->output_count};
  Lanes lanes = lanes_inside(step->lanes, step->builder, build_takers(step, arm));
  Value is_taken = any_lane(&lanes, lanes.mask);
  if (lanes.block_size && is_negligible(callee)) {
    merge_arm(branch, &lanes, arm, merged);
  } else {
    Builder arms[2];
    builder_begin_inside(&arms[1], step->builder, "no_lane");
    builder_return(&arms[1], all);
    builder_begin_inside(&arms[0], step->builder, callee->name);
    lanes.builder = &arms[0];
    merge_arm(branch, &lanes, arm, merged);
    builder_return(&arms[0], all);
    const Node *node = build_branch(step->builder, OP_If, is_taken, arms, 2);
    for (int i = 0; i < all.count; i++) {
      merged[i] = node_output(node, i);
    }
  }
  for (int i = 0; i < all.count; i++) {
    Value *is_set = &branch->merges[i].is_set;
    if (arm_gives(callee, i)) {
      *is_set =
          is_set->node ? build_binary(step->builder, OP_LogicalOr, *is_set, is_taken) : is_taken;
    }
  }
}

/* What an output is before any arm has run. */
static Value build_unset(const Branch *branch, int output) {
  const BatchStep *step = branch->step;
  const Type *type = &step->node->types[output];
  int parameter = branch->merges[output].parameter;
  Mapped unset = parameter >= 0 ? step->in[1 + parameter] : (Mapped){0};
  if (parameter < 0) {
    unset.value = branch->merges[output].is_sometimes_empty
                      ? build_empty_list(step->builder, type_item(type))
                      : build_undef(step->builder, type);
  }
  return widen(step->lanes, unset, step->out[output].kind, type);
}

static bool batch_divergent_branch(Branch *branch) {
  BatchStep *step = branch->step;
  const Node *node = step->node;
  bool suits = true;
  for (int i = 0; i < node->output_count; i++) {
    suits &= plan_merge(branch, i);
  }
  Value *merged = batch_scratch(step, node->output_count, sizeof *merged);
  if (!suits || !merged || !batch_arms(branch, true)) {
    return false;
  }
  for (int i = 0; i < node->output_count; i++) {
    int parameter = branch->merges[i].parameter;
    if (is_edited_list(branch, i) && step->out[i].kind != branch->kinds[parameter]) {
      return false;
    }
    merged[i] = build_unset(branch, i);
  }
  for (int arm = 0; arm < node->callee_count; arm++) {
    run_arm_if_taken(branch, arm, merged);
  }
  for (int i = 0; i < node->output_count; i++) {
    step->out[i].value = merged[i];
  }
  return true;
}

static bool batch_branch(BatchStep *step) {
  Branch branch;
  return begin_branch(&branch, step) &&
         (step->in[0].kind == UNIFORM ? batch_uniform_branch(&branch)
                                      : batch_divergent_branch(&branch));
}

static bool takes_only_tensors(const Function *function) {
  bool only = true;
  for (int i = 0; i < function->parameter_count + function->result_count; i++) {
    int result = i - function->parameter_count;
    const Type *type = result < 0 ? value_type(function_parameter(function, i))
                                  : function_result_type(function, result);
    only &= type->dtype != DTYPE_VARIANT && type_can_vary(type);
  }
  return only;
}

static Function *batch_wholly(BatchStep *step, Function *function) {
  bool *is_batched = batch_scratch(step, function->parameter_count, sizeof *is_batched);
  Function *batched = NULL;
  const Node *obstacle;
  if (is_batched) {
    memset(is_batched, true, (size_t)function->parameter_count);
    builder_check(step->builder,
                  batch_function(function, is_batched, (BatchOptions){0}, &batched, &obstacle));
  }
  return batched;
}

/* A function and its registered gradient are batched in all their operands, and so still match. */
static bool batch_call_with_gradient(Branch *branch) {
  BatchStep *step = branch->step;
  Function *pair[] = {step->node->callees[0], step->node->callees[0]->gradient};
  if (!takes_only_tensors(pair[0]) || !takes_only_tensors(pair[1]) || pair[0]->effects != PURE ||
      branch->operand_count == 0) {
    return false;
  }
  Function *source = pair[0];
  Function *gradient = pair[1];
  source->gradient = NULL; /* The gradient may well call its function, which must not lead here. */
  pair[0] = batch_wholly(step, source);
  pair[1] = batch_wholly(step, gradient);
  source->gradient = gradient;
  if (builder_failed(step->builder)) {
    return false;
  }
  pair[0]->gradient = pair[1];
  for (int i = 0; i < branch->operand_count; i++) {
    branch->operands[i] = shadow(step->lanes, spread(step->lanes, step->in[i]));
  }
  for (int i = 0; i < step->node->output_count; i++) {
    step->out[i].kind = BATCHED;
  }
  return take_outputs(step,
                      build_control(step->builder, OP_StatefulPartitionedCall,
                                    (Values){branch->operands, branch->operand_count}, pair, 1));
}

static bool batch_call(BatchStep *step) {
  Branch branch;
  if (!begin_branch(&branch, step)) {
    return false;
  }
  if (step->node->callees[0]->gradient && !step->lanes->block_size) {
    return batch_call_with_gradient(&branch);
  }
  return batch_arms(&branch, step->lanes->mask.node) &&
         take_outputs(step, call_version(step->lanes, branch.arms[0], branch.operands));
}

const BatchRule control_batch_rules[] = {
    {OP_While, batch_loop, ALL_INPUTS},
    {OP_If, batch_branch, ALL_INPUTS},
    {OP_Case, batch_branch, ALL_INPUTS},
    {OP_StatefulPartitionedCall, batch_call, ALL_INPUTS},
    {0},
};
