/* Compiles the nodes that are not control flow: to scalar instructions or nests if it can, else to
 * kernels. */
#include "executor/compiler/compiler.h"
#include "executor/threads/team.h"
#include "functions/graph/graph.h"

static bool is_all_scalar(const Node *node) {
  bool is_scalar = node->output_count == 1 && node->input_count > 0 && is_unboxed(&node->types[0]);
  for (int i = 0; is_scalar && i < node->input_count; i++) {
    is_scalar = is_unboxed(value_type(node->inputs[i]));
  }
  return is_scalar && !node->problem;
}

static void compile_scalar_sum(Compiler *compiler, Block *block, const Node *node,
                               const Operation *add) {
  int32_t sum = scalar_register(compiler, input_place(block, node, 0));
  for (int i = 1; i < node->input_count; i++) {
    int32_t operands[3] = {sum, scalar_register(compiler, input_place(block, node, i))};
    sum = i == node->input_count - 1 ? output_place(compiler, block, node, 0).index
                                     : new_register(compiler, add->result);
    emit_operation(compiler, add, sum, operands);
  }
}

const Operation *node_operation(const Node *node) {
  DType operand = value_dtype(node->inputs[node->input_count - 1]);
  Op op = node->op == OP_AddN && node->input_count > 1 ? OP_AddV2 : node->op;
  const Operation *operation =
      operation_find(op == OP_ToBool ? OP_Cast : op, operand, node->types[0].dtype);
  bool fits = operation && operation->result == node->types[0].dtype && op != OP_Sum &&
              (op != OP_ToBool || value_shape(node->inputs[0])->rank == 0);
  return fits ? operation : NULL;
}

static bool compile_scalar_node(Compiler *compiler, Block *block, const Node *node) {
  const Operation *operation = is_all_scalar(node) ? node_operation(node) : NULL;
  if (!operation) {
    return false;
  }
  if (node->op == OP_AddN) {
    compile_scalar_sum(compiler, block, node, operation);
    return true;
  }
  int32_t operands[3] = {NO_REGISTER};
  for (int i = 0; i < operation->arity; i++) {
    operands[i] = scalar_register(compiler, input_place(block, node, i));
  }
  emit_operation(compiler, operation, output_place(compiler, block, node, 0).index, operands);
  return true;
}

static void compile_constant(Compiler *compiler, Block *block, const Node *node) {
  Tensor *constant = value_constant(node_output(node, 0));
  if (!constant &&
      (!compiler_check(compiler, kernel_evaluate(node, NULL, &constant)) ||
       !compiler_check(compiler, arena_adopt_tensor(&compiler->program->arena, constant)))) {
    return;
  }
  *place_of(block, node_output(node, 0)) = constant_place(compiler, constant);
}

/* Boxes the inputs, and finds which of the first `given` the instruction itself can release. */
static Operands prepare_operands(Compiler *compiler, Block *block, const Node *node, int given) {
  int32_t *inputs = compiler_keep(compiler, node->input_count, sizeof *inputs);
  int32_t *dying = compiler_keep(compiler, node->input_count, sizeof *dying);
  Operands operands = {inputs, node->input_count, .output_count = node->output_count,
                       .dying = dying};
  for (int i = 0; dying && i < node->input_count; i++) {
    Place place = input_place(block, node, i);
    inputs[i] = tensor_register(compiler, place);
    if (place.is_owned && i < given) {
      dying[operands.dying_count++] = place.index;
      operands.last_uses |= i < 64 ? UINT64_C(1) << i : 0;
      give_up(block, node, i);
    }
  }
  operands.first_output = new_tensor_registers(compiler, node->output_count);
  int *most_inputs = &compiler->procedure->most_inputs;
  *most_inputs = node->input_count > *most_inputs ? node->input_count : *most_inputs;
  return operands;
}

static Place raw_output(const Node *node, int32_t first_output, int output) {
  return (Place){first_output + output, node->types[output].dtype, .is_owned = true};
}

static void place_outputs(Compiler *compiler, Block *block, const Node *node,
                          int32_t first_output) {
  for (int i = 0; i < node->output_count; i++) {
    Place raw = raw_output(node, first_output, i);
    if (is_unboxed(&node->types[i])) {
      emit_transfer(compiler, output_place(compiler, block, node, i), raw, true);
    } else {
      *place_of(block, node_output(node, i)) = raw;
    }
  }
}

/* TensorFlow makes one instance of a function for all such calls in the main graph, and so they
 * share its random streams. */
static bool shares_callee(const Origin *origin) {
  return !origin->function && origin->source &&
         strcmp(origin->source->op, op_name(OP_StatefulPartitionedCall)) == 0;
}

/* A scope's inlined callers may be its nodes' too, so each call is listed once. */
static void append_calls(Buffer *path, const Origin *origin) {
  for (; origin && !shares_callee(origin); origin = origin->caller) {
    Buffer part = {0};
    buffer_format(&part, "\n%s\t%s\n", origin->function ? origin->function : "", origin->name);
    if (!strstr(buffer_string(path), buffer_string(&part))) {
      buffer_append_string(path, buffer_string(&part));
    }
    path->failed |= part.failed;
    buffer_free(&part);
  }
}

static const char *identity_of(Compiler *compiler, const Node *node) {
  const char *identity = node->origin->name;
  if (!(node_effects(node) & DRAWS_RANDOM)) {
    return identity;
  }
  Buffer path = {0};
  append_calls(&path, node->origin);
  for (const Scope *scope = compiler->location.scope; scope; scope = scope->outer) {
    const Origin *origin = scope->node->origin;
    append_calls(&path, scope->node->op == OP_StatefulPartitionedCall ? origin : origin->caller);
  }
  compiler_check(compiler, buffer_status(&path));
  compiler_check(compiler, arena_string(&compiler->program->arena, buffer_bytes(&path), &identity));
  buffer_free(&path);
  return identity;
}

static void emit_observed(Compiler *compiler, const Node *node, Instruction instruction) {
  emit_mark(compiler, MARK_BEGIN, node, NO_REGISTER);
  emit_code(compiler, instruction);
  emit_mark(compiler, MARK_END, node, NO_REGISTER);
}

/* Gives the register of the first output. */
static int32_t emit_kernel(Compiler *compiler, Block *block, const Node *node, int given) {
  Program *program = compiler->program;
  KernelSite *site = compiler_keep(compiler, 1, sizeof *site);
  if (!site) {
    return NO_REGISTER;
  }
  site->operands = prepare_operands(compiler, block, node, given);
  KernelSetup setup = {node, &program->arena, program->state, identity_of(compiler, node)};
  compiler_check(compiler, invocation_prepare(&setup, &site->invocation));
  emit_observed(compiler, node, (Instruction){DO_KERNEL, .detail = site});
  return site->operands.first_output;
}

void emit_kernel_instead(Compiler *compiler, Block *block, const Node *node) {
  Place *first = place_of(block, node->inputs[0]);
  const Place *successor = place_of(block, node_output(node, 0));
  bool takes_first = successor->is_owned && successor->index == first->index;
  first->is_owned |= takes_first;
  int32_t first_output = emit_kernel(compiler, block, node, takes_first);
  for (int i = 0; i < node->output_count; i++) {
    emit_transfer(compiler, *place_of(block, node_output(node, i)),
                  raw_output(node, first_output, i), true);
  }
}

/* Gives the register of the first output. */
static int32_t emit_fork_join(Compiler *compiler, Block *block, const Node *node) {
  ForkJoinSite *site = compiler_keep(compiler, 1, sizeof *site);
  const Procedure **procedures = compiler_keep(compiler, node->callee_count, sizeof *procedures);
  if (!procedures) {
    return NO_REGISTER;
  }
  for (int i = 0; i < node->callee_count; i++) {
    Procedure *procedure = procedure_for(compiler, node->callees[i]);
    if (procedure) {
      procedure->borrows_inputs = true;
    }
    procedures[i] = procedure;
  }
  bool gives_blocks = node->op == OP_BlockMap;
  const Cost *costs = compiler->costs;
  *site = (ForkJoinSite){
      prepare_operands(compiler, block, node, gives_blocks ? 0 : node->input_count),
      procedures,
      node->callee_count,
      {costs[node->callees[0]->id], costs[node->callees[node->callee_count > 1]->id]},
      gives_blocks};
  Opcode opcode = node->op == OP_Tasks ? DO_TASKS : DO_PRODUCE;
  int32_t pending = new_tensor_registers(compiler, 1);
  emit_observed(compiler, node, (Instruction){opcode, .a = pending, .detail = site});
  return site->operands.first_output;
}

/* Steps to the next position in the lists, and fills them anew at their end. They stay in their
 * registers from one iteration to the next, so the body only borrows them. */
static void compile_block_map(Compiler *compiler, Block *block, const Node *node) {
  const Scope *loop = compiler->location.scope;
  Place position = {loop->position, DTYPE_INT32, .is_scalar = true};
  int32_t one = constant_scalar(compiler, DTYPE_INT32, &(int32_t){1});
  int32_t is_spent = new_register(compiler, DTYPE_BOOL);
  emit_operation(compiler, operation_find(OP_AddV2, DTYPE_INT32, DTYPE_INT32), loop->position,
                 (int32_t[3]){loop->position, one});
  emit_operation(compiler, operation_find(OP_GreaterEqual, DTYPE_INT32, DTYPE_BOOL), is_spent,
                 (int32_t[3]){loop->position, loop->length});
  int test = emit_test(compiler, DO_IF, is_spent);
  int32_t first_output = emit_fork_join(compiler, block, node);
  emit_code(compiler, (Instruction){DO_UNBOX, DTYPE_INT32, .a = loop->length, .b = first_output});
  for (int i = 1; i < node->output_count; i++) {
    Place *list = place_of(block, node_output(node, i));
    *list = (Place){first_output + i, DTYPE_VARIANT};
    open_rows_for(compiler, uses_of(block->usage, node_output(node, i))->first, list);
  }
  emit_zero(compiler, loop->position);
  int leaving = emit_code(compiler, (Instruction){DO_ELSE});
  land_jump(compiler, test);
  land_jump(compiler, leaving);
  *place_of(block, node_output(node, 0)) = position;
}

void compile_plain_node(Compiler *compiler, Block *block, const Node *node) {
  if (node->op == OP_Const || node->op == OP_Absent) {
    compile_constant(compiler, block, node);
  } else if (op_has(node->op, FORWARDS) || node->op == OP_NoOp) {
    for (int i = 0; i < node->output_count; i++) {
      forward_input(compiler, block, node, i);
    }
  } else if (node->op == OP_Map || node->op == OP_Tasks) {
    place_outputs(compiler, block, node, emit_fork_join(compiler, block, node));
  } else if (node->op == OP_BlockMap) {
    compile_block_map(compiler, block, node);
  } else if (!compile_scalar_node(compiler, block, node) &&
             !compile_list_access(compiler, block, node) &&
             !compile_small_node(compiler, block, node)) {
    place_outputs(compiler, block, node, emit_kernel(compiler, block, node, node->input_count));
  }
}
