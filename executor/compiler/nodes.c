/* Compiles the nodes that are not control flow: to scalar instructions if it can, else to kernels.
 */
#include "executor/compiler/compiler.h"
#include "executor/elements/operation.h"
#include "executor/threads/team.h"

#define TYPE_f32 DTYPE_FLOAT32
#define TYPE_f64 DTYPE_FLOAT64
#define TYPE_i32 DTYPE_INT32
#define TYPE_i64 DTYPE_INT64
#define TYPE_b8 DTYPE_BOOL

static Opcode opcode_for(const Operation *operation) {
  static const struct {
    Op op;
    DType dtype;
    Opcode opcode;
  } rows[] = {
#define UNARY(op, T, Result) {OP_##op, TYPE_##T, DO_##op##_##T},
#define BINARY UNARY
#define DIVISION UNARY
#define COMPARISON UNARY
#include "executor/machine/scalar_instructions.def"
  };
  for (int i = 0; i < COUNT_OF(rows); i++) {
    if (rows[i].op == operation->op && rows[i].dtype == operation->operand) {
      return rows[i].opcode;
    }
  }
  return DO_APPLY;
}

static bool is_all_scalar(const Node *node) {
  bool is_scalar = node->output_count == 1 && node->input_count > 0 && is_unboxed(&node->types[0]);
  for (int i = 0; is_scalar && i < node->input_count; i++) {
    is_scalar = is_unboxed(value_type(node->inputs[i]));
  }
  return is_scalar && !node->problem;
}

static void emit_operation(Compiler *compiler, const Operation *operation, int32_t result,
                           const int32_t *operands) {
  Guard guard = operation_guard(operation->op, operation->operand);
  emit_code(compiler,
            (Instruction){opcode_for(operation), .flag = guard, .a = result, .b = operands[0],
                          .c = operands[1], .d = operands[2], .detail = operation});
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

static bool compile_scalar_node(Compiler *compiler, Block *block, const Node *node) {
  if (!is_all_scalar(node) || node->op == OP_Sum) {
    return false;
  }
  DType operand = value_dtype(node->inputs[node->input_count - 1]);
  Op op = node->op == OP_AddN && node->input_count > 1 ? OP_AddV2 : node->op;
  const Operation *operation =
      operation_find(op == OP_ToBool ? OP_Cast : op, operand, node->types[0].dtype);
  if (!operation || operation->result != node->types[0].dtype) {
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

static void compile_identity(Compiler *compiler, Block *block, const Node *node) {
  for (int i = 0; i < node->output_count; i++) {
    emit_transfer(compiler, output_place(compiler, block, node, i), input_place(block, node, i),
                  true);
    give_up(block, node, i);
  }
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

/* Boxes the inputs, and finds which tensors the instruction itself can release. */
static Operands prepare_operands(Compiler *compiler, Block *block, const Node *node) {
  int32_t *inputs = compiler_keep(compiler, node->input_count, sizeof *inputs);
  int32_t *dying = compiler_keep(compiler, node->input_count, sizeof *dying);
  Operands operands = {inputs, node->input_count, .output_count = node->output_count,
                       .dying = dying};
  for (int i = 0; dying && i < node->input_count; i++) {
    Place place = input_place(block, node, i);
    inputs[i] = tensor_register(compiler, place);
    if (place.is_owned) {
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

/* A scope's inlined callers may be its nodes' too, so each call is listed once. */
static void append_calls(Buffer *path, const Origin *origin) {
  for (; origin; origin = origin->caller) {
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
static int32_t emit_kernel(Compiler *compiler, Block *block, const Node *node) {
  Program *program = compiler->program;
  KernelSite *site = compiler_keep(compiler, 1, sizeof *site);
  if (!site) {
    return NO_REGISTER;
  }
  site->operands = prepare_operands(compiler, block, node);
  KernelSetup setup = {node, &program->arena, program->state, identity_of(compiler, node)};
  compiler_check(compiler, invocation_prepare(&setup, &site->invocation));
  emit_observed(compiler, node, (Instruction){DO_KERNEL, .detail = site});
  return site->operands.first_output;
}

static void compile_fork_join(Compiler *compiler, Block *block, const Node *node) {
  ForkJoinSite *site = compiler_keep(compiler, 1, sizeof *site);
  const Procedure **procedures = compiler_keep(compiler, node->callee_count, sizeof *procedures);
  if (!procedures) {
    return;
  }
  for (int i = 0; i < node->callee_count; i++) {
    Procedure *procedure = procedure_for(compiler, node->callees[i]);
    if (procedure) {
      procedure->borrows_inputs = true;
    }
    procedures[i] = procedure;
  }
  *site = (ForkJoinSite){prepare_operands(compiler, block, node), procedures, node->callee_count,
                         compiler->costs[node->callees[0]->id]};
  Opcode opcode = node->op == OP_Map ? DO_PRODUCE : DO_TASKS;
  int32_t pending = new_tensor_registers(compiler, 1);
  emit_observed(compiler, node, (Instruction){opcode, .a = pending, .detail = site});
  place_outputs(compiler, block, node, site->operands.first_output);
}

DType scalar_list_dtype(const Node *node) {
  const Type *element = NULL;
  if (node->op == OP_TensorListPushBack || node->op == OP_TensorListSetItem) {
    element = value_type(node->inputs[node->input_count - 1]);
  } else if (node->op == OP_TensorListPopBack || node->op == OP_TensorListGetItem) {
    element = &node->types[node->output_count - 1];
  }
  bool is_indexed = node->op == OP_TensorListGetItem || node->op == OP_TensorListSetItem;
  return element && is_unboxed(element) && !node->problem &&
                 (!is_indexed || is_unboxed(value_type(node->inputs[1])))
             ? element->dtype
             : DTYPE_INVALID;
}

static Instruction rows_instruction(Compiler *compiler, Block *block, const Node *node) {
  Instruction quick = {.flag = attrs_bool(node->attrs, "_write_once")};
  if (node->op != OP_TensorListPopBack) {
    quick.c = scalar_register(compiler, input_place(block, node, 1));
  }
  if (node->op == OP_TensorListPushBack) {
    quick.opcode = DO_PUSH;
  } else if (node->op == OP_TensorListSetItem) {
    quick.opcode = DO_SET;
    quick.a = scalar_register(compiler, input_place(block, node, 2));
  } else {
    quick.opcode = node->op == OP_TensorListPopBack ? DO_POP : DO_GET;
    quick.a = output_place(compiler, block, node, node->output_count - 1).index;
  }
  return quick;
}

/* The quick instruction changes the list where it is. If it cannot, the kernel's outputs are put in
 * the same places. */
static bool compile_scalar_list(Compiler *compiler, Block *block, const Node *node) {
  DType dtype = scalar_list_dtype(node);
  bool writes = node->op != OP_TensorListGetItem;
  Place list = dtype != DTYPE_INVALID ? input_place(block, node, 0) : (Place){0};
  if (dtype == DTYPE_INVALID || list.is_owned != writes) {
    return false;
  }
  for (int i = 1; i < node->input_count; i++) {
    if (input_place(block, node, i).is_owned) {
      return false; /* Only the kernel's path would release it. */
    }
  }
  Instruction quick = rows_instruction(compiler, block, node);
  quick.dtype = dtype;
  quick.b = list.rows != NO_REGISTER ? list.rows : new_register(compiler, DTYPE_INVALID);
  Instruction open = {DO_OPEN_ROWS, dtype, .a = quick.b, .b = list.index, .c = writes};
  if (list.rows == NO_REGISTER) {
    emit_code(compiler, open);
  }
  int attempt = emit_code(compiler, quick);
  int32_t first_output = emit_kernel(compiler, block, node);
  for (int i = 0; i < node->output_count; i++) {
    Place *place = place_of(block, node_output(node, i));
    *place = writes && i == 0 ? list : *place;
    emit_transfer(compiler, *place, raw_output(node, first_output, i), true);
  }
  if (list.rows != NO_REGISTER) {
    emit_code(compiler, open);
  }
  land_jump(compiler, attempt);
  return true;
}

void compile_plain_node(Compiler *compiler, Block *block, const Node *node) {
  if (node->op == OP_Const || node->op == OP_Absent) {
    compile_constant(compiler, block, node);
  } else if (op_has(node->op, FORWARDS) || node->op == OP_NoOp) {
    compile_identity(compiler, block, node);
  } else if (node->op == OP_Map || node->op == OP_Tasks) {
    compile_fork_join(compiler, block, node);
  } else if (!compile_scalar_node(compiler, block, node) &&
             !compile_scalar_list(compiler, block, node)) {
    place_outputs(compiler, block, node, emit_kernel(compiler, block, node));
  }
}
