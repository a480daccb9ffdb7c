/* The C for one program, while it is being printed.
 *
 * Only numbers and Whorl's own words reach it, never a name or a string from a model. As in the
 * compiler, the first failure sticks. */
#ifndef WHORL_EXECUTOR_NATIVE_SOURCE_H
#define WHORL_EXECUTOR_NATIVE_SOURCE_H

#include "executor/elements/element_program.h"
#include "executor/machine/code.h"
#include "functions/support/containers/table.h"

typedef struct {
  ElementProgram *elements;
  int number;     /* Of its function, chain_N, which equal chains share. */
  bool does_rows; /* It is a CompiledRows, and not a CompiledSteps. */
} PrintedChain;

/* Zeroed is empty and ready. */
typedef struct {
  Arena arena;
  Status status;
  Buffer operations; /* A function for each operation that is too long to spell out where used. */
  Table defined;     /* Those operations. */
  Buffer functions;  /* The loops and the chains. */
  int line_count;    /* Of all those. */
  int most_lines;    /* Of any one of them. */
  ARRAY_OF(Instruction *) loops; /* The function loop_N is for item N. */
  ARRAY_OF(PrintedChain) chains;
  Table chain_numbers; /* By the text of their functions. */
} Source;

/* A variable, an element of an array or a literal. */
typedef struct {
  char text[320];
} Term;

/* source.c */

/* Appends the whole translation unit to `text`, and lists in `source` what it defines. */
MUST_CHECK Status source_print(Source *source, const Program *program, Buffer *text);
void source_free(Source *source);

bool source_check(Source *source, Status status);

/* print_terms.c */

/* The name in vector/math.h of a type that Whorl computes in, or NULL. */
const char *c_type(DType dtype);

PRINTF_LIKE(1) Term term_format(const char *format, ...);

/* Whether C has a plain literal for the value. */
bool find_literal(DType dtype, const Register *value, Term *out_term);

/* Appends an operation, which must have an expression, applied to as many operands as it takes. */
void print_operation(Source *source, Buffer *buffer, const Operation *operation,
                     const Term *operands);

/* print_loops.c and print_chains.c */

/* Prints a function for each outermost loop that makes no call. */
void print_loops(Source *source, const Procedure *procedure);

/* Prints a function for each fused chain of element-wise ops. */
void print_chains(Source *source, const Procedure *procedure);

#endif
