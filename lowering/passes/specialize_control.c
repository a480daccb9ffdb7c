/* Specialises loops, branches and calls.
 *
 * A loop starts from the hope that all that is known of its initial values holds at each iteration:
 * their shapes, that one is a constant, that two are equal. Its body is rebuilt, and the facts
 * weakened, until the results bear them out. Variables that stay equal are then one, and so are the
 * nodes that use them; that is how TensorFlow's twin counters and duplicate lists go.
 *
 * When simplifying, an output that only hands on a constant or an operand is replaced by that. */
#include "lowering/passes/specialize.h"

#include "functions/build/shorthands.h"
#include "functions/build/undef.h"
#include "lowering/passes/passes.h"

/* A chain of variables can lose one fact in each round. After this many, all give up together. */
enum { ROUNDS_FOR_VALUES = 6, ROUNDS_FOR_TYPES = 16 };

static bool simplifies(const Specialization *bench) {
  return bench->specializer->evaluate != NULL;
}

/* Stand-ins among results */

static bool is_misfit(const Function *function, int result, const Type *type) {
  return value_is_undef(function->results[result]) &&
         !type_covers(type, function_result_type(function, result));
}

static Status refit(const Function *function, const Type *types, Arena *scratch,
                    Function **out_function) {
  Builder builder;
  Rewriter rewriter;
  if (!rewriter_begin_version(&rewriter, &builder, function, scratch)) {
    return builder_take_status(&builder);
  }
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    rewriter_clone(&rewriter, function->nodes.items[id]);
  }
  Value *results = rewriter_results(&rewriter);
  for (int i = 0; results && i < function->result_count; i++) {
    if (is_misfit(function, i, &types[i])) {
      builder.origin = function->results[i].node->origin;
      results[i] = build_undef(&builder, &types[i]);
    }
  }
  return builder_finish(&builder, (Values){results, results ? function->result_count : 0},
                        out_function);
}

/* Replaces `*function` by one whose stand-in results have `types`, unless they already do. */
static void fit_stand_ins(Specialization *bench, Function **function, const Type *types) {
  for (int i = 0; (*function)->finished && i < (*function)->result_count; i++) {
    if (is_misfit(*function, i, &types[i])) {
      builder_check(&bench->builder, refit(*function, types, &bench->scratch, function));
      return;
    }
  }
}

/* The new node */

static Node *finish_node(Specialization *bench, const Node *old, const Value *inputs,
                         Function *const *callees, Value *outputs) {
  if (builder_failed(&bench->builder)) {
    return NULL;
  }
  Node *node = build_control(&bench->builder, old->op, (Values){inputs, old->input_count}, callees,
                             old->callee_count);
  if (!node) {
    return NULL;
  }
  node->pinned = old->pinned;
  node->attrs = old->attrs;
  if (!simplifies(bench)) {
    for (int i = 0; i < node->output_count; i++) {
      outputs[i] = node_output(node, i);
    }
    return node;
  }
  if ((node_effects(old) & PINNED_EFFECTS) && !(node_effects(node) & PINNED_EFFECTS)) {
    node->pinned = false;
  }
  simplify_node(&bench->simplifier, node, outputs);
  return node;
}

/* Loops */

/* Whether a variable that starts as a constant has a fair chance to stay so. A wrong hope is found
 * out, but costs a round. */
static bool may_stay_constant(const Function *body, int index) {
  Value next = value_source(body->results[index]);
  return next.node->op == OP_Parameter || next.node->op == OP_Const ||
         node_is_control_flow(next.node) || value_dtype(next) == DTYPE_BOOL;
}

static void give_up(Fact *facts, const Function *body, bool on_types) {
  for (int i = 0; i < body->result_count; i++) {
    facts[i].twin = i;
    if (!function_forwards(body, i)) {
      facts[i].constant = NULL;
      facts[i].is_stand_in = false;
      facts[i].type = on_types ? type_unknown_shape(facts[i].type.dtype) : facts[i].type;
    }
  }
}

/* Returns the version of the body that bears out `facts` as they are left. */
static Function *find_fixed_point(Specialization *bench, const Function *source, Fact *facts) {
  for (int i = 0; i < source->result_count; i++) {
    if (facts[i].constant && !may_stay_constant(source, i)) {
      facts[i].constant = NULL;
    }
  }
  for (int round = 1;; round++) {
    Function *body = specialize_callee(bench, source, facts);
    bool changed = false;
    if (body && !body->finished) {
      Fact *declared;
      if (builder_check(&bench->builder, facts_declared(&bench->scratch, source, &declared))) {
        memcpy(facts, declared, (size_t)source->result_count * sizeof *facts);
      }
      return body;
    }
    if (!body ||
        !builder_check(&bench->builder, facts_advance(&bench->scratch, facts, body, &changed))) {
      return NULL;
    }
    if (!changed) {
      return body;
    }
    if (round == ROUNDS_FOR_VALUES || round == ROUNDS_FOR_TYPES) {
      give_up(facts, source, round == ROUNDS_FOR_TYPES);
    }
  }
}

static void forward_loop_outputs(const Node *loop, const Fact *facts, Value *outputs) {
  const Function *body = loop->callees[1];
  for (int i = 0; body->finished && i < loop->output_count; i++) {
    if (facts[i].constant || facts[i].is_stand_in || function_forwards(body, i)) {
      outputs[i] = loop->inputs[i];
    } else {
      outputs[i] = outputs[facts[i].twin];
    }
  }
}

static Node *specialize_loop(Specialization *bench, const Node *old, Value *inputs,
                             Value *outputs) {
  Builder *builder = &bench->builder;
  int count = old->input_count;
  Fact *facts;
  Type *types;
  if (!builder_check(builder, ARENA_NEW(&bench->scratch, &types, count)) ||
      !builder_check(builder, facts_gather(&bench->scratch, (Values){inputs, count},
                                           simplifies(bench), &facts))) {
    return NULL;
  }
  Function *callees[2];
  callees[1] = find_fixed_point(bench, old->callees[1], facts);
  callees[0] = specialize_callee(bench, old->callees[0], facts);
  if (builder_failed(builder)) {
    return NULL;
  }
  for (int i = 0; i < count; i++) {
    types[i] = facts[i].type;
    if (value_is_undef(inputs[i]) && !type_covers(&types[i], value_type(inputs[i]))) {
      inputs[i] = build_undef(builder, &types[i]);
    }
  }
  fit_stand_ins(bench, &callees[1], types);
  Node *loop = finish_node(bench, old, inputs, callees, outputs);
  for (int i = 0; loop && i < count; i++) {
    loop->types[i] = types[i];
  }
  if (loop && simplifies(bench)) {
    forward_loop_outputs(loop, facts, outputs);
  }
  return loop;
}

/* Branches and calls */

static bool gives_stand_in(const Function *function, int result) {
  return function->finished && value_is_undef(function->results[result]);
}

/* Gives the stand-ins among the arms' results the type of what the other arms give. */
static void fit_arms(Specialization *bench, Function **arms, int arm_count) {
  Builder *builder = &bench->builder;
  Type *types;
  if (!builder_check(builder, ARENA_NEW(&bench->scratch, &types, arms[0]->result_count))) {
    return;
  }
  for (int i = 0; i < arms[0]->result_count; i++) {
    bool has_value = false;
    types[i] = *function_result_type(arms[0], i);
    for (int k = 0; k < arm_count; k++) {
      if (gives_stand_in(arms[k], i)) {
        continue;
      }
      const Type *type = function_result_type(arms[k], i);
      builder_check(builder, type_join(&builder->library->arena, has_value ? &types[i] : type, type,
                                       &types[i]));
      has_value = true;
    }
  }
  for (int k = 0; k < arm_count && !builder_failed(builder); k++) {
    fit_stand_ins(bench, &arms[k], types);
  }
}

static bool same_source(Value a, Value b) {
  if (a.node->op == OP_Const && b.node->op == OP_Const) {
    return tensor_equal(value_constant(a), value_constant(b));
  }
  return a.node->op == OP_Parameter && b.node->op == OP_Parameter && a.node->id == b.node->id;
}

/* The operand or the constant that each callee gives as this output, or "none". */
static Value common_result(Specialization *bench, const Node *node, int output) {
  Value common = NO_VALUE;
  for (int k = 0; k < node->callee_count; k++) {
    if (gives_stand_in(node->callees[k], output)) {
      continue;
    }
    Value result = node->callees[k]->results[output];
    if (!same_source(common.node ? common : result, result)) {
      return NO_VALUE;
    }
    common = result;
  }
  if (!common.node) {
    return build_undef(&bench->builder, &node->types[output]);
  }
  if (common.node->op == OP_Parameter) {
    return node->inputs[node_first_operand(node) + common.node->id];
  }
  return simplify_value(&bench->simplifier,
                        build_constant(&bench->builder, value_constant(common)));
}

/* Also makes one of the outputs for which each callee gives the same value twice. */
static Status forward_results(Specialization *bench, const Node *node, Value *outputs) {
  for (int k = 0; k < node->callee_count; k++) {
    if (!node->callees[k]->finished) {
      return STATUS_OK;
    }
  }
  Table firsts = {0};
  for (int i = 0; i < node->output_count; i++) {
    Value common = common_result(bench, node, i);
    if (common.node) {
      outputs[i] = common;
      continue;
    }
    int(*sources)[2];
    TRY(ARENA_NEW(&bench->scratch, &sources, node->callee_count));
    for (int k = 0; k < node->callee_count; k++) {
      Value result = node->callees[k]->results[i];
      sources[k][0] = value_is_undef(result) ? -1 : result.node->id;
      sources[k][1] = result.index;
    }
    Bytes key = {(const char *)sources, (size_t)node->callee_count * sizeof *sources};
    const Value *first = table_get(&firsts, key);
    if (first) {
      outputs[i] = *first;
    } else {
      TRY(table_set(&bench->scratch, &firsts, key, &outputs[i]));
    }
  }
  return STATUS_OK;
}

/* The arm that a constant selector picks, or NULL. */
static const Function *chosen_arm(const Node *old, Value selector) {
  const Tensor *constant = value_constant(selector);
  if (!constant || constant->shape.rank != 0) {
    return NULL;
  }
  int64_t index = tensor_get_integer(constant, 0);
  if (old->op == OP_If) {
    return old->callees[index ? 0 : 1];
  }
  return old->callees[index >= 0 && index < old->callee_count ? index : old->callee_count - 1];
}

/* An arm of an If knows the predicate, should it get that as an operand too. */
static void assume_predicate(Specialization *bench, Values inputs, bool truth, Fact *facts) {
  for (int i = 1; i < inputs.count; i++) {
    if (value_equal(inputs.items[i], inputs.items[0]) && facts[i - 1].type.shape.rank == 0) {
      facts[i - 1].constant = value_constant(build_scalar(&bench->builder, DTYPE_BOOL, truth));
    }
  }
}

static Node *specialize_selection(Specialization *bench, const Node *old, Value *inputs,
                                  Value *outputs) {
  Builder *builder = &bench->builder;
  int first = node_first_operand(old);
  Values operands = {inputs + first, old->input_count - first};
  const Function *chosen = first > 0 && simplifies(bench) ? chosen_arm(old, inputs[0]) : NULL;
  if (chosen && specialize_inline(bench, chosen, operands, outputs)) {
    return NULL;
  }
  Fact *facts;
  Function **callees;
  if (!builder_check(builder, ARENA_NEW(&bench->scratch, &callees, old->callee_count)) ||
      !builder_check(builder, facts_gather(&bench->scratch, operands, simplifies(bench), &facts))) {
    return NULL;
  }
  for (int k = 0; k < old->callee_count; k++) {
    if (old->op == OP_If && simplifies(bench)) {
      assume_predicate(bench, (Values){inputs, old->input_count}, k == 0, facts);
    }
    callees[k] = specialize_callee(bench, old->callees[k], facts);
  }
  if (!builder_failed(builder) && old->callee_count > 1) {
    fit_arms(bench, callees, old->callee_count);
  }
  Node *node = finish_node(bench, old, inputs, callees, outputs);
  if (node && simplifies(bench)) {
    builder_check(builder, forward_results(bench, node, outputs));
  }
  return node;
}

Node *specialize_control_flow(Specialization *bench, const Node *old, Value *inputs,
                              Value *outputs) {
  return old->op == OP_While ? specialize_loop(bench, old, inputs, outputs)
                             : specialize_selection(bench, old, inputs, outputs);
}
