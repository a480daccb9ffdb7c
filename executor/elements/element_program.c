/* Writes element programs. In a draft, input i is value i and step k gives value
 * ELEMENT_MOST_INPUTS + k. */
#include "executor/elements/element_program.h"

enum { NO_SLOT = UINT8_MAX };

static int fail(ElementDraft *draft) {
  draft->failed = true;
  return -1;
}

int element_program_input(ElementDraft *draft, DType dtype) {
  if (draft->program.input_count == ELEMENT_MOST_INPUTS) {
    return fail(draft);
  }
  draft->dtypes[draft->program.input_count] = dtype;
  return draft->program.input_count++;
}

static int add_step(ElementDraft *draft, const Operation *operation, const int *operands) {
  if (!operation || draft->failed || draft->program.step_count == ELEMENT_MOST_STEPS) {
    return fail(draft);
  }
  int value = ELEMENT_MOST_INPUTS + draft->program.step_count;
  Step *step = &draft->steps[draft->program.step_count++];
  *step = (Step){operation, (uint8_t)value};
  for (int i = 0; i < COUNT_OF(step->operands); i++) {
    step->operands[i] = (uint8_t)operands[i < operation->arity ? i : 0];
  }
  draft->dtypes[value] = operation->result;
  return value;
}

static int cast_once(ElementDraft *draft, int value, DType dtype) {
  if (draft->failed || draft->dtypes[value] == dtype) {
    return value;
  }
  return add_step(draft, operation_find(OP_Cast, draft->dtypes[value], dtype), &value);
}

static int widen(ElementDraft *draft, int value) {
  return draft->failed ? -1 : cast_once(draft, value, dtype_computed(draft->dtypes[value]));
}

static int convert(ElementDraft *draft, int value, DType dtype) {
  return cast_once(draft, cast_once(draft, widen(draft, value), dtype_computed(dtype)), dtype);
}

int element_program_apply(ElementDraft *draft, Op op, DType result, const int *operands) {
  if (draft->failed) {
    return -1;
  }
  if (op == OP_Cast && draft->dtypes[operands[0]] != result) {
    return convert(draft, operands[0], result);
  }
  if (op == OP_LeftShift || op == OP_RightShift) {
    return add_step(draft, operation_find(op, result, result), operands);
  }
  DType dtype = dtype_computed(draft->dtypes[operands[op == OP_SelectV2 ? 1 : 0]]);
  const Operation *operation = operation_find(op, dtype, dtype);
  int wide[3] = {0};
  for (int i = 0; operation && i < operation->arity; i++) {
    wide[i] = widen(draft, operands[i]);
  }
  return convert(draft, add_step(draft, operation, wide), result);
}

void element_program_output(ElementDraft *draft, int value) {
  if (value < ELEMENT_MOST_INPUTS || draft->program.output_count == ELEMENT_MOST_OUTPUTS) {
    fail(draft);
  } else {
    draft->outputs[draft->program.output_count++] = value;
  }
}

/* Gives each other value a temporary. One is free again only after the step that last read it,
 * since a result may be wider than its operand. */
static void assign_temporaries(ElementDraft *draft, uint8_t *slots) {
  ElementProgram *program = &draft->program;
  int last_read[ELEMENT_MOST_SLOTS] = {0};
  int busy_until[ELEMENT_MOST_SLOTS];
  for (int k = 0; k < program->step_count; k++) {
    const Step *step = &draft->steps[k];
    for (int i = 0; i < step->operation->arity; i++) {
      last_read[step->operands[i]] = k;
    }
  }
  int first = program->slot_count;
  for (int k = 0; k < program->step_count; k++) {
    int value = draft->steps[k].result;
    int slot = first;
    while (slot < program->slot_count && busy_until[slot] >= k) {
      slot++;
    }
    if (slots[value] == NO_SLOT) {
      slots[value] = (uint8_t)slot;
      busy_until[slot] = last_read[value];
      program->slot_count += slot == program->slot_count;
    }
  }
}

static void give_slot(ElementDraft *draft, uint8_t *slots, int value) {
  ElementProgram *program = &draft->program;
  program->sizes[program->slot_count] = (uint8_t)dtype_size(draft->dtypes[value]);
  slots[value] = (uint8_t)program->slot_count++;
}

static void note_width(ElementProgram *program, DType dtype) {
  program->widest =
      dtype_size(dtype) > program->widest ? (uint8_t)dtype_size(dtype) : program->widest;
}

const ElementProgram *element_program_finish(ElementDraft *draft) {
  ElementProgram *program = &draft->program;
  if (draft->failed) {
    return NULL;
  }
  uint8_t slots[ELEMENT_MOST_SLOTS];
  memset(slots, NO_SLOT, sizeof slots);
  for (int i = 0; i < program->input_count; i++) {
    give_slot(draft, slots, i);
    note_width(program, draft->dtypes[i]);
  }
  for (int i = 0; i < program->output_count; i++) {
    give_slot(draft, slots, draft->outputs[i]);
  }
  assign_temporaries(draft, slots);
  for (Step *step = draft->steps; step < draft->steps + program->step_count; step++) {
    const Operation *operation = step->operation;
    note_width(program, operation->result);
    program->cost += operation->cost;
    step->result = slots[step->result];
    for (int i = 0; i < COUNT_OF(step->operands); i++) {
      step->operands[i] = slots[step->operands[i]];
    }
  }
  program->steps = draft->steps;
  return program;
}

bool element_program_may_overwrite(const ElementProgram *program, int input, int output) {
  bool is_written = false;
  for (const Step *step = program->steps; step < program->steps + program->step_count; step++) {
    bool reads = memchr(step->operands, input, (size_t)step->operation->arity) != NULL;
    if (reads && is_written) {
      return false;
    }
    is_written |= step->result == program->input_count + output;
  }
  return true;
}
