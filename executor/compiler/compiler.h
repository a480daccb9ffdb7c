/* What the compiler's files share. As in the IR's builder, the first failure sticks.
 *
 * A function is compiled in place wherever that is cheap, as a block of its caller's procedure. A
 * block either owns a tensor, and releases or hands it on at its last use, or borrows it from a
 * block further out. */
#ifndef WHORL_EXECUTOR_COMPILER_COMPILER_H
#define WHORL_EXECUTOR_COMPILER_COMPILER_H

#include "executor/elements/operation.h"
#include "executor/machine/code.h"
#include "functions/analysis/call_graph.h"
#include "functions/analysis/uses.h"
#include "lowering/cost.h"

enum { NO_REGISTER = 0 }; /* Register 0 is never given out. */

struct Array;

/* Where a value is. */
typedef struct {
  int32_t index;
  DType dtype;
  bool is_scalar; /* Unboxed. */
  bool is_owned;
  Tensor *constant; /* Or NULL. */
  int32_t rows;     /* For a list: a register that keeps its rows open through a loop, or none. */
  const struct Array *array; /* For a small tensor that is no object; `index` is its register. */
  bool is_writable;          /* No other value shows that array's elements. */
} Place;

/* The same place for code that may only read it. */
static inline Place borrowed_place(Place place) {
  place.is_owned = false;
  place.is_writable = false;
  return place;
}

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
  bool as_written;
  CallGraph calls;
  Cost *costs;
  Usage **usages; /* By function id, like the next two. */
  Procedure **procedures;
  bool *is_open;        /* Being compiled, further out. */
  int64_t spare_nodes;  /* How many more may be compiled a second time. */
  int depth;            /* Of blocks. */
  int loop_depth;       /* Within the procedure. */
  int64_t nest_points;  /* The work of all nests so far. */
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

/* Appends the instruction for an operation on scalar registers. */
void emit_operation(Compiler *compiler, const Operation *operation, int32_t result,
                    const int32_t *operands);

/* Whether a register can hold an element of this type, and whether it holds values of this one. */
bool is_register_dtype(DType dtype);
bool is_unboxed(const Type *type);

/* Whether small tensors live in the frame here. That pays only in code that runs many times. */
bool uses_slots(const Compiler *compiler);

/* A register from 0 up. DTYPE_INVALID is for what is not a scalar. */
int32_t new_register(Compiler *compiler, DType dtype);

/* A register that holds a constant, and one that points at a new slot of the frame. */
int32_t constant_scalar(Compiler *compiler, DType dtype, const void *element);
int32_t new_slot(Compiler *compiler, DType dtype, int32_t count);

/* The lowest of `count` tensor registers in a row. */
int32_t new_tensor_registers(Compiler *compiler, int count);

/* A new, owned place for a value of this type: a scalar or a tensor. */
Place new_place(Compiler *compiler, const Type *type);
Place array_place(Compiler *compiler, struct Array array, bool is_writable);
Place constant_place(Compiler *compiler, Tensor *constant);

/* The register of a value in the form asked for, after converting it if need be. The tensor is only
 * borrowed. */
int32_t scalar_register(Compiler *compiler, Place place);
int32_t tensor_register(Compiler *compiler, Place place);

/* Sets `target`, which holds no tensor, from `source`, which is given up if `is_last` and owned. */
void emit_transfer(Compiler *compiler, Place target, Place source, bool is_last);

/* Sets an int32 register to zero. */
void emit_zero(Compiler *compiler, int32_t target);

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

static inline bool has_preferred_register(const Block *block, Value value) {
  return block->preferred[value_number(block->usage, value)] != NO_REGISTER;
}

/* An input of `node` as a callee or an instruction gets it: owned only if the block can give it up
 * for good. After handing such a place on, call give_up. */
Place input_place(const Block *block, const Node *node, int input);
void give_up(Block *block, const Node *node, int input);

/* The place for an output of `node`, which is recorded. */
Place output_place(Compiler *compiler, Block *block, const Node *node, int output);

/* Makes an output the same value as the input at its position. */
void forward_input(Compiler *compiler, Block *block, const Node *node, int position);

/* Compiles a function in place. A result goes to its target, unless that has no register. */
void compile_block(Compiler *compiler, const Function *function, const Place *operands,
                   const Place *targets);

/* Compiles the one callee of a node in place of the node. It borrows the inputs. */
void compile_inline(Compiler *compiler, Block *block, const Node *node);

/* The procedure for a function, which is compiled later if it is new. */
Procedure *procedure_for(Compiler *compiler, const Function *function);

/* control.c, nodes.c, lists.c and small/ */

void compile_control_flow(Compiler *compiler, Block *block, const Node *node);
void compile_plain_node(Compiler *compiler, Block *block, const Node *node);

/* These give false, having written no instruction, for a node that they cannot compile. */
bool compile_list_access(Compiler *compiler, Block *block, const Node *node);
bool compile_small_node(Compiler *compiler, Block *block, const Node *node);

/* Calls the kernel of a node whose outputs already have places, for the cases that quicker code has
 * left. It takes over input 0 if that is where output 0 goes, and borrows all else. */
void emit_kernel_instead(Compiler *compiler, Block *block, const Node *node);

/* The operation of an element-wise node, or NULL. */
const Operation *node_operation(const Node *node);

/* Opens the rows of a list that only `user` touches, which may be NULL, if that can use them. */
void open_rows_for(Compiler *compiler, const Node *user, Place *list);

/* Keeps the rows of list `index` of a loop open, if one node alone touches it. */
void open_rows_for_loop(Compiler *compiler, const Node *loop, int index, Place *list);

#endif
