/* An element program is a short chain of operations, applied to one block of elements at a time.
 * One element-wise op is a program too, with the steps that widen and narrow its type. */
#ifndef WHORL_EXECUTOR_ELEMENTS_ELEMENT_PROGRAM_H
#define WHORL_EXECUTOR_ELEMENTS_ELEMENT_PROGRAM_H

#include "executor/elements/operation.h"
#include "executor/vector/chain_loops.h"

enum {
  ELEMENT_MOST_INPUTS = 24,
  ELEMENT_MOST_OUTPUTS = 12,
  ELEMENT_MOST_STEPS = 64,
  ELEMENT_MOST_SLOTS = ELEMENT_MOST_INPUTS + ELEMENT_MOST_OUTPUTS + ELEMENT_MOST_STEPS,
};

/* Steps read and write slots: the inputs first, then the outputs, then the temporaries. */
typedef struct {
  const Operation *operation;
  uint8_t result;
  uint8_t operands[3];
  uint8_t chained_steps; /* How many steps, from this one on, `chain` does in their place. */
  const Link *chain;     /* Or NULL. */
} Step;

/* Does all the steps in one loop, reading a uniform input's one element only. */
typedef void CompiledSteps(char *const *slots, int64_t count);

/* Does all the steps for rows [begin, end) of one particular walk, reading each input where it
 * lies. `data` is as for block_loop_run. A transient output holds just these rows. Only for
 * blocks that hold whole rows. */
typedef void CompiledRows(char *const *data, int64_t begin, int64_t end);

typedef struct {
  const Step *steps; /* No step's result is ever an input. */
  int step_count;
  int input_count;
  int output_count;
  int slot_count;
  uint32_t transients;    /* Bit i: output i is never stored; each block of it is read at once. */
  uint32_t single_inputs; /* Bit i: only the first element of uniform input i is ever read. */
  uint8_t widest;         /* The bytes of the largest element. */
  uint8_t sizes[ELEMENT_MOST_INPUTS + ELEMENT_MOST_OUTPUTS];
  float cost;
  ChainLoop *run_chain;
  /* The native tier may set one of these. */
  CompiledSteps *compiled;
  CompiledRows *compiled_rows;
} ElementProgram;

/* A program being written. Zeroed is empty. Its values are small numbers; -1 stands for one that
 * could not be made, and spreads to all that use it. */
typedef struct {
  Step steps[ELEMENT_MOST_STEPS]; /* These hold values, until the draft is finished. */
  DType dtypes[ELEMENT_MOST_SLOTS];
  int outputs[ELEMENT_MOST_OUTPUTS];
  bool failed;
  ElementProgram program;
} ElementDraft;

int element_program_input(ElementDraft *draft, DType dtype);

/* Applies an element-wise op to as many operands as it takes. */
int element_program_apply(ElementDraft *draft, Op op, DType result, const int *operands);

/* Each output is a different value, and none is an input. */
void element_program_output(ElementDraft *draft, int value);

/* The program, which borrows from the draft, or NULL if some operation does not exist. */
const ElementProgram *element_program_finish(ElementDraft *draft);

/* Copies a program that will run many times, and makes chains of what steps it can. Bit i of
 * `uniform_inputs` promises that input i will always be one element for all. */
MUST_CHECK Status element_program_keep(Arena *arena, const ElementProgram *program,
                                       uint32_t uniform_inputs, ElementProgram *out_program);

/* Whether no step reads `input` after the one that writes `output`, so that they may share memory.
 */
bool element_program_may_overwrite(const ElementProgram *program, int input, int output);

#endif
