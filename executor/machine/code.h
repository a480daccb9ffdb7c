/* The register machine's code.
 *
 * Loops and branches are jumps within one procedure, and only calls make frames. Every value has a
 * register of its own. Those from 0 up hold scalars, constants and other things that need no
 * cleaning up. Those below 0 hold a reference to a tensor or NULL, so a failure only has to release
 * them all. The compiler knows where each tensor dies, and releases it there.
 *
 * In a loop, a small tensor of a known shape is no object. Its elements lie in a slot of the frame,
 * and nests compute them. */
#ifndef WHORL_EXECUTOR_MACHINE_CODE_H
#define WHORL_EXECUTOR_MACHINE_CODE_H

#include "executor/invocation.h"
#include "executor/machine/register.h"
#include "executor/objects/list.h"
#include "executor/program.h"
#include "lowering/cost.h"

typedef enum {
#define INSTRUCTION(name) DO_##name,
#include "executor/machine/instructions.def"
#define UNARY(op, T, Result) DO_##op##_##T,
#define BINARY UNARY
#define DIVISION UNARY
#define COMPARISON(op, T, Result) DO_##op##_##T, DO_##op##_##T##_TEST,
#include "executor/machine/scalar_instructions.def"
  OPCODE_COUNT
} Opcode;

typedef struct {
  uint8_t opcode;
  uint8_t dtype; /* Of the scalar that is boxed, unboxed or in a list. */
  uint8_t size;  /* Its bytes. */
  uint8_t flag;  /* APPLY: the guard. SET: only an unset slot may be. IF: it nearly always holds. */
  int32_t a;
  int32_t b;
  int32_t c;
  int32_t d;
  int32_t jump;       /* Counted from this instruction. */
  const void *detail; /* An Operation, a Nest, a Shape or one of the sites below. */
} Instruction;

/* The registers that an instruction with any number of them uses. */
typedef struct {
  const int32_t *inputs;
  int input_count;
  int32_t first_output; /* They lie in a row. */
  int output_count;
  const int32_t *dying; /* Released afterwards. */
  int dying_count;
  uint64_t last_uses;
} Operands;

typedef struct {
  Operands operands;
  Invocation invocation;
} KernelSite;

typedef struct Procedure Procedure;

/* For PRODUCE and TASKS. */
typedef struct {
  Operands operands;
  const Procedure **procedures;
  int procedure_count;
  Cost costs[2]; /* Of one call of each of the first two. */
  bool gives_blocks;
} ForkJoinSite;

/* Arguments and results are scalars exactly where the callee's registers are. */
typedef struct {
  const Procedure *callee;
  const int32_t *arguments;
  const int32_t *results;
} CallSite;

typedef enum { MARK_BEGIN, MARK_END, MARK_ARM } MarkKind;

/* The loop, arm or call around an instruction. */
typedef struct Scope {
  const Node *node;
  const struct Scope *outer; /* Within the same procedure. */
  int32_t counter;           /* A loop's register for its iteration. */
  int arm;
  /* For a loop with a _BlockMap: the registers of its position, and of the length of its lists. */
  int32_t position;
  int32_t length;
} Scope;

typedef struct {
  const Node *node; /* NULL for a function's own moves. */
  const Scope *scope;
} Location;

typedef struct {
  int32_t index; /* The register that holds its address. */
  DType dtype;
  int32_t count;
  int32_t offset; /* In bytes, from the frame's first slot. */
} Slot;

/* Work on this many elements spends one unit of fuel. */
enum { ELEMENTS_PER_FUEL = 64 };

struct Procedure {
  const Function *function;
  ARRAY_OF(Instruction) code;
  ARRAY_OF(Location) locations; /* One for each instruction. */
  ARRAY_OF(Register) initial;   /* The registers from 0 up, as a new frame has them. */
  ARRAY_OF(DType) dtypes;       /* Of those that hold a scalar; else invalid. */
  ARRAY_OF(Slot) slots;
  int32_t slot_bytes;
  int tensor_count;
  int most_inputs; /* Of one instruction. */
  /* Only PRODUCE or TASKS runs it, and their threads would fight over the counts of references. */
  bool borrows_inputs;
  int32_t *parameters;
  int32_t *results;
};

struct Program {
  Arena arena;
  State *state;
  int threads;
  ARRAY_OF(Procedure *) procedures; /* The root is first. */
  struct NativeTier *native;        /* Or NULL. */
};

static inline bool is_tensor_register(int32_t index) {
  return index < 0;
}

/* The innermost loop at or around a scope, which must have one. */
static inline const Scope *enclosing_loop(const Scope *scope) {
  while (scope->node->op != OP_While) {
    scope = scope->outer;
  }
  return scope;
}

/* Whether the instruction's detail is an Operation on scalars. */
static inline bool is_operation(Opcode opcode) {
  return opcode == DO_APPLY || opcode > DO_MARK;
}

/* Whether it begins a branch, whose first arm ends with an ELSE. */
static inline bool is_test(Opcode opcode) {
  return opcode == DO_IF || opcode == DO_IF_EQUAL || (opcode >= DO_IF_PUSH && opcode <= DO_IF_SET);
}

/* Whether machine_steps can do the instruction. */
static inline bool is_on_tensors(Opcode opcode) {
  return opcode >= DO_MOVE && opcode <= DO_MARK;
}

#endif
