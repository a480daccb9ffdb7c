/* Reads off the code which scalars each instruction reads and writes. */
#include "executor/machine/uses.h"

#include <limits.h>

#include "executor/nests/nest.h"

/* Writing to a slot counts as writing its register. Tensors are no concern here. */
static ScalarOperands nest_operands(const Instruction *instruction) {
  const Nest *nest = instruction->detail;
  int32_t all[] = {instruction->a, instruction->b, instruction->c, instruction->d};
  for (int i = 0; i < nest->operand_count; i++) {
    all[i] = nest->maps[i].base == BASE_TENSOR ? 0 : all[i];
  }
  return (ScalarOperands){all[0], {all[1], all[2], all[3]}};
}

ScalarOperands scalar_operands(const Instruction *instruction) {
  int32_t a = instruction->a;
  int32_t b = instruction->b;
  switch (instruction->opcode) {
  case DO_IF:
  case DO_IF_EQUAL:
  case DO_EXIT_UNLESS:
  case DO_BOX:
    return (ScalarOperands){0, {b}};
  case DO_NEST:
    return nest_operands(instruction);
  case DO_UNBOX:
  case DO_OPEN_ROWS:
    return (ScalarOperands){a};
  case DO_SET:
    return (ScalarOperands){0, {a, b, instruction->c}};
  case DO_COPY_1:
  case DO_COPY_4:
  case DO_COPY_8:
  case DO_PUSH:
  case DO_POP:
  case DO_GET:
  case DO_IF_PUSH:
  case DO_IF_POP:
  case DO_IF_GET:
  case DO_IF_SET:
    return (ScalarOperands){a, {b, instruction->c}};
  default:
    return is_operation(instruction->opcode)
               ? (ScalarOperands){a, {b, instruction->c, instruction->d}}
               : (ScalarOperands){0};
  }
}

static void note_uses(RegisterUse *uses, const int32_t *registers, int count, int position,
                      bool writes) {
  for (int i = 0; i < count; i++) {
    if (registers[i] > 0) {
      RegisterUse *use = &uses[registers[i]];
      use->first = position < use->first ? position : use->first;
      use->last = position;
      use->write_count += writes;
    }
  }
}

Status find_register_uses(Arena *arena, const Procedure *procedure, RegisterUse **out_uses) {
  RegisterUse *uses;
  TRY(ARENA_NEW(arena, &uses, procedure->initial.count));
  for (int index = 0; index < procedure->initial.count; index++) {
    uses[index].first = INT_MAX;
  }
  const Function *function = procedure->function;
  note_uses(uses, procedure->parameters, function->parameter_count, -1, true);
  for (int position = 0; position < procedure->code.count; position++) {
    const Instruction *instruction = &procedure->code.items[position];
    ScalarOperands operands = scalar_operands(instruction);
    note_uses(uses, operands.read, COUNT_OF(operands.read), position, false);
    note_uses(uses, &operands.written, 1, position, true);
    if (instruction->opcode == DO_CALL) {
      const CallSite *site = instruction->detail;
      note_uses(uses, site->arguments, site->callee->function->parameter_count, position, false);
      note_uses(uses, site->results, site->callee->function->result_count, position, true);
    }
  }
  note_uses(uses, procedure->results, function->result_count, procedure->code.count, false);
  *out_uses = uses;
  return STATUS_OK;
}
