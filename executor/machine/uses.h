/* Where a procedure uses each of its scalars. */
#ifndef WHORL_EXECUTOR_MACHINE_USES_H
#define WHORL_EXECUTOR_MACHINE_USES_H

#include "executor/machine/code.h"

/* The registers that hold scalars or addresses, and that one instruction other than a CALL names.
 */
typedef struct {
  int32_t written; /* Or 0. */
  int32_t read[3]; /* 0 where there is none. */
} ScalarOperands;

ScalarOperands scalar_operands(const Instruction *instruction);

/* A parameter is written before the first instruction, and a result is read after the last. */
typedef struct {
  int first; /* Positions in the code. */
  int last;
  int write_count; /* 0 for a constant. */
} RegisterUse;

/* A table by register, from 0 up. */
MUST_CHECK Status find_register_uses(Arena *arena, const Procedure *procedure,
                                     RegisterUse **out_uses);

#endif
