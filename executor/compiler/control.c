/* Compiles loops, branches and calls. */
#include "executor/compiler/compiler.h"

enum { DEEPEST_BLOCK = 64, SMALL_FUNCTION = 24 };

/* A function with several callers is compiled for each only if it is small, or if its random
 * streams must be told apart by call path. A _Map must stay in its loop's frame, which keeps the
 * results for later iterations. */
static bool should_compile_in_place(Compiler *compiler, const Function *callee) {
  const Usage *usage = usage_of(compiler, callee);
  if (!usage || compiler->is_open[callee->id]) {
    return false;
  }
  if (usage->has_map) {
    return true;
  }
  if (compiler->depth >= DEEPEST_BLOCK || compiler->calls.reentered[callee->id]) {
    return false;
  }
  if (compiler->calls.site_counts[callee->id] <= 1) {
    return true;
  }
  int size = callee->nodes.count - callee->parameter_count;
  if (size <= SMALL_FUNCTION && !usage->has_callees) {
    return true;
  }
  bool is_worthwhile = !usage->has_callees || callee->effects & DRAWS_RANDOM;
  compiler->spare_nodes -= is_worthwhile ? size : 0;
  return is_worthwhile && compiler->spare_nodes > 0;
}

static void emit_call(Compiler *compiler, const Function *callee, const Place *operands,
                      const Place *targets) {
  CallSite *site = compiler_keep(compiler, 1, sizeof *site);
  int32_t *arguments = compiler_keep(compiler, callee->parameter_count, sizeof *arguments);
  int32_t *results = compiler_keep(compiler, callee->result_count, sizeof *results);
  Place *returned = compiler_scratch(compiler, callee->result_count, sizeof *returned);
  if (!returned) {
    return;
  }
  for (int i = 0; i < callee->parameter_count; i++) {
    Place argument = new_place(compiler, value_type(function_parameter(callee, i)));
    emit_transfer(compiler, argument, operands[i], true);
    arguments[i] = argument.index;
  }
  for (int i = 0; i < callee->result_count; i++) {
    returned[i] = new_place(compiler, function_result_type(callee, i));
    results[i] = returned[i].index;
  }
  *site = (CallSite){procedure_for(compiler, callee), arguments, results};
  emit_code(compiler, (Instruction){DO_CALL, .detail = site});
  for (int i = 0; i < callee->result_count; i++) {
    if (targets[i].index != NO_REGISTER) {
      emit_transfer(compiler, targets[i], returned[i], true);
    } else if (returned[i].is_owned) {
      emit_code(compiler, (Instruction){DO_RELEASE, .a = returned[i].index});
    }
  }
}

static void compile_callee(Compiler *compiler, const Function *callee, const Place *operands,
                           const Place *targets) {
  if (should_compile_in_place(compiler, callee)) {
    compile_block(compiler, callee, operands, targets);
  } else {
    emit_call(compiler, callee, operands, targets);
  }
}

static void enter_scope(Compiler *compiler, const Scope *outer, Scope scope) {
  Scope *kept = compiler_keep(compiler, 1, sizeof *kept);
  if (kept) {
    *kept = scope;
    kept->outer = outer;
    compiler->location.scope = kept;
  }
}

static int emit_arm_test(Compiler *compiler, const Node *node, int32_t selector, int arm) {
  return node->op == OP_If
             ? emit_test(compiler, DO_IF, selector)
             : emit_code(compiler, (Instruction){DO_IF_EQUAL, .b = selector, .c = arm});
}

/* Tests each arm but the last in turn. A call is one arm with no test. */
static void compile_arms(Compiler *compiler, const Node *node, int32_t selector,
                         const Place *operands, const Place *targets) {
  const Scope *outer = compiler->location.scope;
  int *leaving = compiler_scratch(compiler, node->callee_count, sizeof *leaving);
  for (int arm = 0; !compiler->status && arm < node->callee_count; arm++) {
    bool is_last = arm == node->callee_count - 1;
    int test = is_last ? 0 : emit_arm_test(compiler, node, selector, arm);
    if (node_first_operand(node) > 0) {
      emit_mark(compiler, MARK_ARM, node, arm);
    }
    enter_scope(compiler, outer, (Scope){node, .arm = arm});
    compile_callee(compiler, node->callees[arm], operands, targets);
    compiler->location.scope = outer;
    if (!is_last) {
      leaving[arm] = emit_code(compiler, (Instruction){DO_ELSE});
      land_jump(compiler, test);
    }
  }
  for (int arm = 0; !compiler->status && arm < node->callee_count - 1; arm++) {
    land_jump(compiler, leaving[arm]);
  }
}

static void compile_branch(Compiler *compiler, Block *block, const Node *node) {
  int first = node_first_operand(node);
  Place *operands = compiler_scratch(compiler, node->input_count - first, sizeof *operands);
  Place *targets = compiler_scratch(compiler, node->output_count, sizeof *targets);
  if (!targets) {
    return;
  }
  int32_t selector =
      first > 0 ? scalar_register(compiler, input_place(block, node, 0)) : NO_REGISTER;
  for (int i = first; i < node->input_count; i++) {
    operands[i - first] = input_place(block, node, i);
    operands[i - first].rows = NO_REGISTER;
    give_up(block, node, i);
  }
  for (int i = 0; i < node->output_count; i++) {
    targets[i] = output_place(compiler, block, node, i);
  }
  compile_arms(compiler, node, selector, operands, targets);
}

/* What changes lives in the loop's outputs. What does not is borrowed from where it is. */
static void start_loop(Compiler *compiler, Block *block, const Node *node, Place *state,
                       Place *targets) {
  for (int i = 0; i < node->input_count; i++) {
    state[i] = input_place(block, node, i);
    state[i].rows = NO_REGISTER;
    if (function_forwards(node->callees[1], i)) {
      state[i] = borrowed_place(state[i]);
    } else {
      targets[i] = output_place(compiler, block, node, i);
      emit_transfer(compiler, targets[i], state[i], true);
      give_up(block, node, i);
      state[i] = targets[i];
    }
  }
  for (int i = 0; i < node->input_count; i++) {
    open_rows_for_loop(compiler, node, i, &state[i]);
  }
}

static void finish_loop(Compiler *compiler, Block *block, const Node *node) {
  for (int i = 0; i < node->input_count; i++) {
    if (function_forwards(node->callees[1], i) &&
        uses_of(block->usage, node_output(node, i))->count > 0) {
      forward_input(compiler, block, node, i);
    }
  }
}

static void compile_loop(Compiler *compiler, Block *block, const Node *node) {
  Place *state = compiler_scratch(compiler, node->input_count, sizeof *state);
  Place *borrowed = compiler_scratch(compiler, node->input_count, sizeof *borrowed);
  Place *targets = compiler_scratch(compiler, node->input_count, sizeof *targets);
  if (!targets) {
    return;
  }
  compiler->loop_depth++;
  start_loop(compiler, block, node, state, targets);
  for (int i = 0; i < node->input_count; i++) {
    borrowed[i] = borrowed_place(state[i]);
  }
  const Scope *outer = compiler->location.scope;
  int32_t counter = new_register(compiler, DTYPE_INT64);
  Place again = {new_register(compiler, DTYPE_BOOL), DTYPE_BOOL, .is_scalar = true};
  Scope scope = {node, .counter = counter};
  const Usage *usage = usage_of(compiler, node->callees[1]);
  if (usage && usage->has_map) {
    scope.position = new_register(compiler, DTYPE_INT32);
    scope.length = new_register(compiler, DTYPE_INT32);
    emit_zero(compiler, scope.position);
    emit_zero(compiler, scope.length);
  }
  emit_mark(compiler, MARK_BEGIN, node, counter);
  int64_t points_before = compiler->nest_points;
  int start = emit_code(compiler, (Instruction){DO_LOOP, .a = counter});
  enter_scope(compiler, outer, scope);
  compile_callee(compiler, node->callees[0], borrowed, &again);
  int test = emit_test(compiler, DO_EXIT_UNLESS, again.index);
  compile_callee(compiler, node->callees[1], state, targets);
  int32_t fuel = (int32_t)(1 + (compiler->nest_points - points_before) / ELEMENTS_PER_FUEL);
  emit_code(compiler, (Instruction){DO_REPEAT, .a = counter, .c = fuel,
                                    .jump = start + 1 - compiler->procedure->code.count});
  compiler->location.scope = outer;
  compiler->loop_depth--;
  land_jump(compiler, start);
  land_jump(compiler, test);
  emit_mark(compiler, MARK_END, node, counter);
  finish_loop(compiler, block, node);
}

void compile_control_flow(Compiler *compiler, Block *block, const Node *node) {
  if (node->op == OP_While) {
    compile_loop(compiler, block, node);
  } else {
    compile_branch(compiler, block, node);
  }
}
