/* Follows the tensors that a user fixed to the branches that they decide.
 *
 * Small values that follow from them and from constants are computed on the way, through calls and
 * into loops that leave them alone. Only decided branches are replaced, and a function is copied
 * only if it is given such a value, so all else is written as it was read. */
#include "functions/build/rewriter.h"
#include "functions/graph/summary.h"
#include "lowering/passes/passes.h"

enum { MOST_ELEMENTS = 64, MOST_OPERANDS = 8 };

typedef struct {
  Pipeline *pipeline;
  Table versions; /* By a function and what is known of its operands. */
  bool *is_open;  /* By function id: it is being copied, so a call of it is a recursion. */
} Decider;

/* One function on its way. */
typedef struct {
  Decider *decider;
  Rewriter rewriter;
  Tensor **known; /* By value number. NULL unless it follows from a fixed tensor. */
  bool has_changed;
} Walk;

static Status decide_function(Decider *decider, Function **function, Tensor *const *operands);

bool node_is_fixed(const Node *node) {
  const GraphNode *source = node->origin->source;
  return node->op == OP_Const && source && attrs_find(source->attrs, FIXED_MARK);
}

static Tensor **known_slot(const Walk *walk, Value value) {
  return &walk->known[walk->rewriter.first_output[value.node->id] + value.index];
}

static Status compute(Walk *walk, const Node *node) {
  const OpDefinition *definition = op_definition(node->op);
  Tensor *inputs[MOST_OPERANDS];
  bool follows = false;
  int64_t count = node->output_count == 1 ? shape_count(&node->types[0].shape) : UNKNOWN;
  if (definition->form != FORM_PRIMITIVE || definition->effects != PURE || node->problem ||
      node->input_count > MOST_OPERANDS || count == UNKNOWN || count > MOST_ELEMENTS) {
    return STATUS_OK;
  }
  for (int i = 0; i < node->input_count; i++) {
    Tensor *known = *known_slot(walk, node->inputs[i]);
    follows |= known != NULL;
    inputs[i] = known ? known : value_constant(node->inputs[i]);
    if (!inputs[i]) {
      return STATUS_OK;
    }
  }
  Pipeline *pipeline = walk->decider->pipeline;
  Tensor *output = NULL;
  Status status = follows ? pipeline->evaluate(node, inputs, &output) : STATUS_OK;
  if (status_code(status) == CODE_RESOURCE_EXHAUSTED) {
    return status;
  }
  *known_slot(walk, node_output(node, 0)) = status ? NULL : output;
  status_free(status); /* The node stays, and fails if it runs. */
  return !status && output ? arena_adopt_tensor(&pipeline->scratch, output) : STATUS_OK;
}

static Status follow(Walk *walk, const Node *node) {
  Tensor *first = node->input_count > 0 ? *known_slot(walk, node->inputs[0]) : NULL;
  bool is_truth =
      node->op == OP_ToBool && first && first->dtype == DTYPE_BOOL && first->shape.rank == 0;
  if (node_is_fixed(node)) {
    *known_slot(walk, node_output(node, 0)) = value_constant(node_output(node, 0));
  } else if (op_has(node->op, FORWARDS) || is_truth) {
    for (int i = 0; i < node->output_count; i++) {
      *known_slot(walk, node_output(node, i)) = *known_slot(walk, node->inputs[i]);
    }
  } else {
    return compute(walk, node);
  }
  return STATUS_OK;
}

/* The arm that a branch is known to take, or UNKNOWN. */
static int taken_arm(const Walk *walk, const Node *node) {
  const Tensor *selector =
      node->op == OP_If || node->op == OP_Case ? *known_slot(walk, node->inputs[0]) : NULL;
  if (!selector || selector->shape.rank != 0) {
    return UNKNOWN;
  }
  int64_t index = tensor_get_integer(selector, 0);
  if (node->op == OP_If) {
    return index == 0;
  }
  return index >= 0 && index < node->callee_count ? (int)index : node->callee_count - 1;
}

/* An arm that has effects of its own, or must wait, stays a call, which keeps what that means. */
static Node *build_arm(Walk *walk, const Node *branch, Function *arm, Values operands) {
  Builder *builder = walk->rewriter.builder;
  if (branch->controls.count > 0 || (arm->effects & LASTING_EFFECTS) || arm->result_count == 0) {
    return build_control(builder, OP_StatefulPartitionedCall, operands, &arm, 1);
  }
  Value *results = build_inline(builder, arm, operands, walk->rewriter.scratch);
  builder->origin = branch->origin;
  return results ? build_node(builder, OP_IdentityN, (Values){results, arm->result_count}, NO_ATTRS)
                 : NULL;
}

static Status decide_control(Walk *walk, const Node *node) {
  Arena *scratch = walk->rewriter.scratch;
  int first = node_first_operand(node);
  int count = node->input_count - first;
  int arm = taken_arm(walk, node);
  Tensor **operands;
  Function **callees;
  TRY(ARENA_NEW(scratch, &operands, count + 1));
  TRY(ARENA_COPY(scratch, &callees, node->callees, node->callee_count));
  bool is_any_known = false;
  for (int i = 0; i < count; i++) {
    bool stays = node->op != OP_While || value_equal(value_source(callees[1]->results[i]),
                                                     function_parameter(callees[1], i));
    operands[i] = stays ? *known_slot(walk, node->inputs[first + i]) : NULL;
    is_any_known |= operands[i] != NULL;
  }
  for (int k = 0; is_any_known && k < node->callee_count; k++) {
    TRY(arm == UNKNOWN || arm == k ? decide_function(walk->decider, &callees[k], operands)
                                   : STATUS_OK);
    walk->has_changed |= callees[k] != node->callees[k];
  }
  walk->has_changed |= arm != UNKNOWN;
  Value *inputs = rewriter_inputs(&walk->rewriter, node);
  rewriter_enter(&walk->rewriter, node);
  TRY(builder_take_status(walk->rewriter.builder));
  rewriter_leave(&walk->rewriter, node,
                 arm != UNKNOWN
                     ? build_arm(walk, node, callees[arm], (Values){inputs + first, count})
                     : build_control(walk->rewriter.builder, node->op,
                                     (Values){inputs, node->input_count}, callees,
                                     node->callee_count));
  return STATUS_OK;
}

static Status copy_deciding(Decider *decider, Function **function, Tensor *const *operands) {
  const Function *source = *function;
  Arena *scratch = &decider->pipeline->scratch;
  Builder builder;
  Walk walk = {decider};
  if (!rewriter_begin_version(&walk.rewriter, &builder, source, scratch)) {
    return builder_take_status(&builder);
  }
  TRY(ARENA_NEW(scratch, &walk.known, walk.rewriter.first_output[source->nodes.count] + 1));
  for (int id = 0; id < source->nodes.count; id++) {
    const Node *node = source->nodes.items[id];
    if (id < source->parameter_count) {
      *known_slot(&walk, node_output(node, 0)) = operands[id];
    } else if (node_is_control_flow(node)) {
      TRY(decide_control(&walk, node));
    } else {
      TRY(follow(&walk, node));
      rewriter_clone(&walk.rewriter, node);
    }
    TRY(builder_take_status(&builder));
  }
  Function *copy;
  TRY(rewriter_finish(&walk.rewriter, &copy));
  copy->source = NULL;
  *function = walk.has_changed ? copy : *function;
  return STATUS_OK;
}

static Status decide_function(Decider *decider, Function **function, Tensor *const *operands) {
  Arena *scratch = &decider->pipeline->scratch;
  const Function *source = *function;
  const void **words;
  TRY(ARENA_NEW(scratch, &words, source->parameter_count + 1));
  for (int i = 0; i <= source->parameter_count; i++) {
    words[i] = i < source->parameter_count ? (const void *)operands[i] : source;
  }
  Bytes key = {(const char *)words, (size_t)(source->parameter_count + 1) * sizeof *words};
  Function *known = table_get(&decider->versions, key);
  if (known || decider->is_open[source->id]) {
    *function = known ? known : *function;
    return STATUS_OK;
  }
  decider->is_open[source->id] = true;
  TRY(copy_deciding(decider, function, operands));
  decider->is_open[source->id] = false;
  return table_set(scratch, &decider->versions, key, *function);
}

Status decide_branches(Pipeline *pipeline) {
  Decider decider = {pipeline};
  Tensor **unknown;
  TRY(ARENA_NEW(&pipeline->scratch, &decider.is_open, pipeline->library->functions.count));
  TRY(ARENA_NEW(&pipeline->scratch, &unknown, pipeline->root->parameter_count + 1));
  return decide_function(&decider, &pipeline->root, unknown);
}
