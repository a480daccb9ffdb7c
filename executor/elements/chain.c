/* Finds the runs of steps that can be chains, and writes their links. */
#include "executor/elements/element_program.h"

enum { MOST_LINKS = 3 * ELEMENT_MOST_STEPS + 1 }; /* A step may load, compute and store. */

/* LINK_END if a chain cannot hold the step. */
static LinkVerb verb_of(const Step *step) {
  if (step->operation->operand != DTYPE_FLOAT32) {
    return LINK_END;
  }
  switch (step->operation->op) {
#define UNARY_LINK(op, ...)                                                                        \
  case OP_##op:                                                                                    \
    return LINK_##op;
#define BINARY_LINK UNARY_LINK
#include "executor/vector/chain_links.def"
  default:
    return LINK_END;
  }
}

static int count_reads(const Step *step, int slot) {
  int reads = 0;
  for (int i = 0; i < step->operation->arity; i++) {
    reads += step->operands[i] == slot;
  }
  return reads;
}

/* Whether anything but the accumulator has to hold the result of a step within a chain. */
static bool needs_store(const ElementProgram *program, const Step *step) {
  int reads = 0;
  const Step *end = program->steps + program->step_count;
  for (const Step *later = step + 1; later < end && later->result != step->result; later++) {
    reads += count_reads(later, step->result);
  }
  return step->result < program->input_count + program->output_count || reads != 1 ||
         count_reads(step + 1, step->result) == 0 || verb_of(step + 1) == LINK_END;
}

static bool is_uniform(uint32_t uniform_inputs, int slot) {
  return slot < ELEMENT_MOST_INPUTS && uniform_inputs >> slot & 1;
}

static Link reading(LinkVerb verb, int slot, uint32_t uniform_inputs) {
  return (Link){LINK_FORMS * verb + (is_uniform(uniform_inputs, slot) ? LINK_UNIFORM : 0), slot};
}

/* Gives the number of links. */
static int write_chain(const ElementProgram *program, const Step *first, uint32_t uniform_inputs,
                       Link *links) {
  int count = 0;
  for (const Step *step = first; step < first + first->chained_steps; step++) {
    const uint8_t *operands = step->operands;
    bool continues = step > first && count_reads(step, step[-1].result) > 0;
    bool is_reversed = continues
                           ? operands[0] != step[-1].result
                           : step->operation->arity == 2 && is_uniform(uniform_inputs, operands[0]);
    if (!continues) {
      links[count++] = reading(LINK_LOAD, operands[is_reversed], uniform_inputs);
    }
    links[count] = step->operation->arity == 1
                       ? (Link){LINK_FORMS * verb_of(step)}
                       : reading(verb_of(step), operands[!is_reversed], uniform_inputs);
    links[count++].code += is_reversed ? LINK_REVERSED : 0;
    if (needs_store(program, step)) {
      links[count++] = (Link){LINK_FORMS * LINK_STORE, step->result};
    }
  }
  links[count] = (Link){LINK_FORMS * LINK_END};
  return count + 1;
}

static uint32_t inputs_read(const ElementProgram *program, const Step *step) {
  uint32_t inputs = 0;
  for (int i = 0; i < step->operation->arity; i++) {
    inputs |= step->operands[i] < program->input_count ? 1U << step->operands[i] : 0;
  }
  return inputs;
}

Status element_program_keep(Arena *arena, const ElementProgram *program, uint32_t uniform_inputs,
                            ElementProgram *out_program) {
  Step *steps;
  TRY(ARENA_COPY(arena, &steps, program->steps, program->step_count));
  *out_program = *program;
  out_program->steps = steps;
  out_program->run_chain = VECTOR_SELECT_WIDEST(chain_loops)->run;
  out_program->single_inputs = uniform_inputs;
  for (int k = 0; k < program->step_count;) {
    int length = 0;
    while (k + length < program->step_count && verb_of(&steps[k + length]) != LINK_END) {
      length++;
    }
    uint32_t inputs = inputs_read(program, &steps[k]);
    if (length == 0 || (length == 1 && !(inputs & uniform_inputs))) {
      out_program->single_inputs &= ~inputs;
      k++;
      continue;
    }
    Link links[MOST_LINKS];
    steps[k].chained_steps = (uint8_t)length;
    int count = write_chain(out_program, &steps[k], uniform_inputs, links);
    TRY(ARENA_COPY(arena, &steps[k].chain, links, count));
    k += length;
  }
  return STATUS_OK;
}
