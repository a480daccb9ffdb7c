/* The gradients of If, Case and calls.
 *
 * The gradient of a branch is a branch on the same selector, so an arm that did not run adds
 * nothing, not even a NaN. The forward branch has one more output for each slot that an arm saves
 * into; arms share slots of one type, and fill those they do not use with an undef. The gradient
 * of a call is a call.
 *
 * An operand that has gathered a gradient already passes it in, to be added to in place, unless
 * sweep_sums_apart says otherwise. */
#include "autodiff/sweep.h"
#include "functions/build/undef.h"

typedef struct {
  const Derivative *derivative;
  Plan plan;
  int *slots;       /* By residual: where a saved one goes among the added outputs. */
  Value *residuals; /* As the caller sees them. */
} Arm;

typedef struct {
  const Node *node;
  Value *inputs;
  const Value *operands;
  int operand_count;
  Arm *arms;
  ARRAY_OF(const Type *) slots;
} Site;

/* The slots of one type, and how many of them the latest arm has taken. */
typedef struct {
  ARRAY_OF(int) slots;
  const Arm *arm;
  int taken;
} SlotPool;

static const Value *source_operands(const Node *node) {
  return node->inputs + node_first_operand(node);
}

static bool plan_arm(Sweep *sweep, const Node *node, const Function *callee, Plan *out_plan) {
  const FunctionActivity *activity = sweep->differentiation->program.by_id[callee->id];
  if (!plan_create(sweep->builder, sweep->differentiation->scratch, callee, out_plan)) {
    return false;
  }
  for (int i = 0; i < callee->parameter_count; i++) {
    Value operand = source_operands(node)[i];
    unsigned flags = sweep_parameter_flags(sweep, operand) & STEADY;
    flags |= sweep->is_carried[operand.node->id] ? CARRIED : 0;
    if (value_is_active(sweep->activity, operand) &&
        value_is_active(activity, function_parameter(callee, i))) {
      bool adds =
          sweep_gathers_after(sweep, operand, node) && !sweep_sums_apart(sweep, node, operand);
      flags |= WANTED | (adds ? ACCUMULATED : 0);
    }
    out_plan->parameters[i] = (uint8_t)flags;
  }
  for (int i = 0; i < callee->result_count; i++) {
    out_plan->seeded[i] = value_is_active(sweep->activity, node_output(node, i)) &&
                          value_is_active(activity, callee->results[i]);
  }
  return true;
}

/* Finds all residuals but the saved ones, which only the forward node can give. */
static bool derive_arm(Sweep *sweep, const Site *site, int index) {
  Arm *arm = &site->arms[index];
  const Function *callee = site->node->callees[index];
  if (!plan_arm(sweep, site->node, callee, &arm->plan)) {
    return false;
  }
  arm->derivative = derive(sweep->differentiation, sweep->builder, callee, arm->plan);
  int count = arm->derivative ? arm->derivative->residuals.count : 0;
  arm->residuals = builder_new_values(sweep->builder, count);
  for (int i = 0; arm->residuals && i < count; i++) {
    const Residual *residual = &arm->derivative->residuals.items[i];
    if (residual->kind == RESIDUAL_PARAMETER) {
      arm->residuals[i] = site->operands[residual->index];
    } else if (residual->kind == RESIDUAL_VARIABLE) {
      arm->residuals[i] =
          sweep_read_variable(sweep, site->node, site->operands[residual->index], residual);
    }
  }
  return !builder_failed(sweep->builder);
}

static Site *open_site(Sweep *sweep, const Node *node) {
  Arena *scratch = sweep->differentiation->scratch;
  Site *site;
  Value *inputs = rewriter_inputs(&sweep->rewriter, node);
  if (!inputs || !builder_check(sweep->builder, ARENA_NEW(scratch, &site, 1))) {
    return NULL;
  }
  int first = node_first_operand(node);
  *site = (Site){node, inputs, inputs + first, node->input_count - first};
  if (!builder_check(sweep->builder, ARENA_NEW(scratch, &site->arms, node->callee_count))) {
    return NULL;
  }
  for (int i = 0; i < node->callee_count; i++) {
    if (!derive_arm(sweep, site, i)) {
      return NULL;
    }
  }
  sweep->records[node->id] = site;
  return site;
}

static void find_saved(const Site *site, const Arm *arm, const Node *forward) {
  for (int i = 0; forward && i < arm->derivative->residuals.count; i++) {
    const Residual *residual = &arm->derivative->residuals.items[i];
    if (residual->kind == RESIDUAL_SAVED) {
      int output = arm->slots ? site->node->output_count + arm->slots[i] : residual->index;
      arm->residuals[i] = node_output(forward, output);
    }
  }
}

Node *call_forward(Sweep *sweep, const Node *node) {
  const Site *site = open_site(sweep, node);
  if (!site) {
    return NULL;
  }
  Node *forward = build_control(sweep->builder, node->op, (Values){site->inputs, node->input_count},
                                &site->arms->derivative->forward, 1);
  find_saved(site, site->arms, forward);
  return forward;
}

/* When a branch is batched, its arms' values in one slot are blended, so they must have one shape.
 * Among many arms, slots of their own would take too much room. */
static bool may_share_slot(const Site *site, const Type *type) {
  enum { FEW_ARMS = 4 };
  return site->node->callee_count > FEW_ARMS ||
         (shape_is_known(&type->shape) && type->dtype != DTYPE_VARIANT);
}

static Status take_slot(Arena *scratch, Site *site, Table *pools, Arm *arm, int residual) {
  const Type *type = &arm->derivative->residuals.items[residual].type;
  uint64_t hash = type_hash(0, type);
  SlotPool *pool = table_get(pools, KEY_OF(hash));
  if (!pool || !may_share_slot(site, type) ||
      !type_equal(site->slots.items[pool->slots.items[0]], type)) {
    TRY(ARENA_NEW(scratch, &pool, 1));
    TRY(table_set_copy(scratch, pools, KEY_OF(hash), pool));
  }
  if (pool->arm != arm) {
    pool->arm = arm;
    pool->taken = 0;
  }
  if (pool->taken == pool->slots.count) {
    TRY(ARRAY_PUSH(scratch, &pool->slots, site->slots.count));
    TRY(ARRAY_PUSH(scratch, &site->slots, type));
  }
  arm->slots[residual] = pool->slots.items[pool->taken++];
  return STATUS_OK;
}

static Status assign_slots(Arena *scratch, Site *site) {
  Table pools = {0};
  for (Arm *arm = site->arms; arm < site->arms + site->node->callee_count; arm++) {
    TRY(ARENA_NEW(scratch, &arm->slots, arm->derivative->residuals.count));
    for (int i = 0; i < arm->derivative->residuals.count; i++) {
      if (arm->derivative->residuals.items[i].kind == RESIDUAL_SAVED) {
        TRY(take_slot(scratch, site, &pools, arm, i));
      }
    }
  }
  return STATUS_OK;
}

/* A higher derivative asks a list for its length, so a variant must be a real one. */
static Value build_unused_slot(Builder *builder, const Type *type) {
  if (type->dtype != DTYPE_VARIANT) {
    return build_undef(builder, type);
  }
  return type->contents && type->contents->kind == CONTENTS_LIST
             ? build_empty_list(builder, type->contents->items)
             : build(builder, OP_OptionalNone, NO_VALUES, NO_ATTRS);
}

static void build_forward_arm(Builder *builder, Arena *scratch, const Site *site, const Arm *arm) {
  int own = site->node->output_count;
  Value *results = builder_new_values(builder, own + site->slots.count);
  Values operands = {site->operands, site->operand_count};
  Value *outputs = build_body(builder, arm->derivative->forward, operands, scratch);
  if (!results || !outputs) {
    return;
  }
  memcpy(results, outputs, sizeof *results * own);
  for (int i = 0; i < arm->derivative->residuals.count; i++) {
    const Residual *residual = &arm->derivative->residuals.items[i];
    if (residual->kind == RESIDUAL_SAVED) {
      results[own + arm->slots[i]] = outputs[residual->index];
    }
  }
  for (int slot = 0; slot < site->slots.count; slot++) {
    if (!results[own + slot].node) {
      results[own + slot] = build_unused_slot(builder, site->slots.items[slot]);
    }
  }
  builder_return(builder, (Values){results, own + site->slots.count});
}

Node *branch_forward(Sweep *sweep, const Node *node) {
  Arena *scratch = sweep->differentiation->scratch;
  Site *site = open_site(sweep, node);
  Builder *arms;
  if (!site || !builder_check(sweep->builder, assign_slots(scratch, site)) ||
      !builder_check(sweep->builder, ARENA_NEW(scratch, &arms, node->callee_count))) {
    return NULL;
  }
  for (int i = 0; i < node->callee_count; i++) {
    builder_begin_inside(&arms[i], sweep->builder, site->arms[i].derivative->forward->name);
    build_forward_arm(&arms[i], scratch, site, &site->arms[i]);
  }
  Node *forward = build_branch(sweep->builder, node->op, site->inputs[0], arms, node->callee_count);
  for (int i = 0; i < node->callee_count; i++) {
    find_saved(site, &site->arms[i], forward);
  }
  return forward;
}

/* All that the arms say of one operand. */
static unsigned operand_flags(const Site *site, int operand) {
  unsigned flags = 0;
  for (int i = 0; i < site->node->callee_count; i++) {
    flags |= site->arms[i].plan.parameters[operand];
  }
  return flags;
}

/* The gradients that enter: by output, and then by operand. NULL after a failure. */
static Value *take_incoming(const Step *step, const Site *site) {
  const Node *node = site->node;
  Value *incoming = builder_new_values(step->builder, node->output_count + site->operand_count);
  for (int i = 0; incoming && i < node->output_count; i++) {
    if (value_is_active(step->sweep->activity, node_output(node, i))) {
      incoming[i] = step_gradient_or_zeros(step, i);
    }
  }
  for (int i = 0; incoming && i < site->operand_count; i++) {
    if (operand_flags(site, i) & ACCUMULATED) {
      incoming[node->output_count + i] = step_take(step, node_first_operand(node) + i);
    }
  }
  return incoming;
}

static Values backward_operands(Builder *builder, const Site *site, const Arm *arm,
                                const Value *incoming) {
  int outputs = site->node->output_count;
  int residuals = arm->derivative->residuals.count;
  Value *operands = builder_new_values(builder, outputs + site->operand_count + residuals);
  if (!operands) {
    return NO_VALUES;
  }
  int count = 0;
  for (int i = 0; i < outputs + site->operand_count; i++) {
    if (i < outputs ? arm->plan.seeded[i] : arm->plan.parameters[i - outputs] & ACCUMULATED) {
      operands[count++] = incoming[i];
    }
  }
  memcpy(operands + count, arm->residuals, sizeof *operands * residuals);
  return (Values){operands, count + residuals};
}

static void give_outputs(const Step *step, const Site *site, const Node *backward) {
  for (int i = 0, next = 0; backward && i < site->operand_count; i++) {
    if (operand_flags(site, i) & WANTED) {
      step_give(step, node_first_operand(site->node) + i, node_output(backward, next++));
    }
  }
}

void call_backward(const Step *step) {
  const Site *site = step->sweep->records[step->source->id];
  const Value *incoming = take_incoming(step, site);
  if (incoming) {
    Values operands = backward_operands(step->builder, site, site->arms, incoming);
    Function *callee = site->arms->derivative->backward;
    give_outputs(step, site, build_control(step->builder, step->source->op, operands, &callee, 1));
  }
}

/* An operand that the arm does not use keeps the gradient that it came with, or gets zeros. */
static void build_backward_arm(Builder *builder, const Step *step, const Site *site, const Arm *arm,
                               const Value *incoming) {
  Value *results = builder_new_values(builder, site->operand_count);
  Values operands = backward_operands(builder, site, arm, incoming);
  Value *gradients = build_body(builder, arm->derivative->backward, operands,
                                step->sweep->differentiation->scratch);
  int count = 0;
  for (int i = 0; results && gradients && i < site->operand_count; i++) {
    unsigned flags = operand_flags(site, i);
    if (arm->plan.parameters[i] & WANTED) {
      results[count++] = *gradients++;
    } else if (flags & ACCUMULATED) {
      results[count++] = incoming[site->node->output_count + i];
    } else if (flags & WANTED) {
      DType dtype = activity_dtype(step->sweep->activity, source_operands(site->node)[i]);
      results[count++] = build_zero_gradient(step->builder, site->operands[i], dtype);
    }
  }
  builder_return(builder, (Values){results, count});
}

void branch_backward(const Step *step) {
  const Node *node = step->source;
  const Site *site = step->sweep->records[node->id];
  const Value *incoming = take_incoming(step, site);
  Builder *arms;
  Arena *scratch = step->sweep->differentiation->scratch;
  if (!incoming || !builder_check(step->builder, ARENA_NEW(scratch, &arms, node->callee_count))) {
    return;
  }
  for (int i = 0; i < node->callee_count; i++) {
    builder_begin_inside(&arms[i], step->builder, site->arms[i].derivative->backward->name);
    build_backward_arm(&arms[i], step, site, &site->arms[i], incoming);
  }
  give_outputs(step, site,
               build_branch(step->builder, node->op, site->inputs[0], arms, node->callee_count));
}

void registered_backward(const Step *step) {
  Node *call =
      build_registered_gradient(step->builder, step->node, step_gradients_or_zeros(step, 0));
  for (int i = 0; call && i < call->output_count; i++) {
    if (registered_gradient_reaches(step->node, i)) {
      step_give(step, i, node_output(call, i));
    }
  }
}
