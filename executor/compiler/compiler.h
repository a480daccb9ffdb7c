/* What the compiler's files share. As in the IR's builder, the first failure sticks.
 *
 * A function is compiled in place wherever that is cheap, as a block of its caller's procedure. A
 * block either owns a tensor, and releases or hands it on at its last use, or borrows it from a
 * block further out. */
#ifndef WHORL_EXECUTOR_COMPILER_COMPILER_H
#define WHORL_EXECUTOR_COMPILER_COMPILER_H

#include "executor/machine/code.h"
#include "functions/analysis/call_graph.h"
#include "functions/analysis/uses.h"
#include "lowering/cost.h"

enum { NO_REGISTER = 0 }; /* Register 0 is never given out. */

/* Where a value is. */
typedef struct {
  int32_t index;
  DType dtype;
  bool is_scalar; /* Unboxed. */
  bool is_owned;
  Tensor *constant; /* Or NULL. */
  int32_t rows;     /* For a list: a register that keeps its rows open through a loop, or none. */
} Place;

/* How a function uses its values, which are numbered in a row. */
typedef struct {
  int *first_output; /* By node id. */
  Uses *uses;        /* By value. */
  bool has_callees;
  bool has_map;
} Usage;

typedef struct {
  const Function *function;
  const Usage *usage;
  Place *places;
  int32_t *preferred; /* By value: the register in which a scalar result is wanted, or none. */
} Block;

typedef struct {
  Program *program;
  Arena scratch;
  Status status;
  bool is_observed;
  CallGraph calls;
  Cost *costs;
  Usage **usages; /* By function id, like the next two. */
  Procedure **procedures;
  bool *is_open;        /* Being compiled, further out. */
  int64_t spare_nodes;  /* How many more may be compiled a second time. */
  int depth;            /* Of blocks. */
  Procedure *procedure; /* The one being written. */
  Location location;    /* Of the instructions being written. */
} Compiler;

/* emit.c */

bool compiler_check(Compiler *compiler, Status status);

/* Zeroed memory that lasts as long as the compiler or the program, or NULL after a failure. */
void *compiler_scratch(Compiler *compiler, int count, size_t size);
void *compiler_keep(Compiler *compiler, int count, size_t size);

/* Appends an instruction and gives its position. */
int emit_code(Compiler *compiler, Instruction instruction);

/* Appends an IF or an EXIT_UNLESS on a register, and gives its position. */
int emit_test(Compiler *compiler, Opcode opcode, int32_t condition);

/* Makes the instruction at `position` jump to the next one that is emitted. */
void land_jump(Compiler *compiler, int position);

/* Whether values of this type live unboxed. */
bool is_unboxed(const Type *type);

/* A register from 0 up. DTYPE_INVALID is for what is not a scalar. */
int32_t new_register(Compiler *compiler, DType dtype);

/* The lowest of `count` tensor registers in a row. */
int32_t new_tensor_registers(Compiler *compiler, int count);

/* A new, owned place for a value of this type. */
Place new_place(Compiler *compiler, const Type *type);
Place constant_place(Compiler *compiler, Tensor *constant);

/* The register of a value in the form asked for, after converting it if need be. The tensor is only
 * borrowed. */
int32_t scalar_register(Compiler *compiler, Place place);
int32_t tensor_register(Compiler *compiler, Place place);

/* Sets `target`, which holds no tensor, from `source`, which is given up if `is_last` and owned. */
void emit_transfer(Compiler *compiler, Place target, Place source, bool is_last);

/* Emits a MARK, in an observed program. */
void emit_mark(Compiler *compiler, MarkKind kind, const Node *node, int32_t operand);

/* block.c */

/* NULL after a failure. */
const Usage *usage_of(Compiler *compiler, const Function *function);

static inline int value_number(const Usage *usage, Value value) {
  return usage->first_output[value.node->id] + value.index;
}

static inline const Uses *uses_of(const Usage *usage, Value value) {
  return &usage->uses[value_number(usage, value)];
}

static inline Place *place_of(const Block *block, Value value) {
  return &block->places[value_number(block->usage, value)];
}

/* An input of `node` as a callee or an instruction gets it: owned only if the block can give it up
 * for good. After handing such a place on, call give_up. */
Place input_place(const Block *block, const Node *node, int input);
void give_up(Block *block, const Node *node, int input);

/* The place for an output of `node`, which is recorded. */
Place output_place(Compiler *compiler, Block *block, const Node *node, int output);

/* Compiles a function in place. A result goes to its target, unless that has no register. */
void compile_block(Compiler *compiler, const Function *function, const Place *operands,
                   const Place *targets);

/* The procedure for a function, which is compiled later if it is new. */
Procedure *procedure_for(Compiler *compiler, const Function *function);

/* control.c and nodes.c */

void compile_control_flow(Compiler *compiler, Block *block, const Node *node);
void compile_plain_node(Compiler *compiler, Block *block, const Node *node);

/* The dtype of the scalars that a node pushes, pops, gets or sets, or DTYPE_INVALID. */
DType scalar_list_dtype(const Node *node);

#endif
