/* Compiles a node on small tensors to nests, in place of a call of its kernel.
 *
 * Each op is described once, by a rule that is written in the terms of arrays.h. Where the op could
 * fail, the rule tests for the plain case, and leaves all others to the kernel. So a failure, and
 * its message, is always the kernel's. */
#ifndef WHORL_EXECUTOR_COMPILER_SMALL_SMALL_H
#define WHORL_EXECUTOR_COMPILER_SMALL_SMALL_H

#include "executor/compiler/small/arrays.h"

typedef struct {
  Compiler *compiler;
  Block *block;
  const Node *node;
  int32_t first_register; /* Those from here on were made for this node. */
} Site;

/* Gives false, having written no instruction, if it cannot compile the node. */
typedef bool SmallRule(const Site *site);

SmallRule compile_elementwise, compile_one_hot, compile_reduction, compile_arg_extreme,
    compile_scan, compile_softmax, compile_product;                  /* arithmetic.c */
SmallRule compile_movement;                                          /* movement.c */
SmallRule compile_indexed_read, compile_indexed_write;               /* indexing.c */
SmallRule compile_cholesky, compile_triangular_solve, compile_solve; /* solvers.c */

/* Whether all the outputs, and the inputs from `first_input` on, are small. */
bool has_small_values(const Node *node, int first_input);

/* The elements of an input, which is addressable. */
Array input_array(const Site *site, int input);

/* An input that is a constant axis, counted from the front; or UNKNOWN. */
int input_axis(const Site *site, int input, int rank);

/* Makes an output of an array, new or a view, whose shape may differ in axes of size 1. */
void give_output(const Site *site, int output, Array array);

/* What is written between these two runs if the scalar `holds` is true, and the kernel otherwise.
 * By the end, the outputs have been given, as new arrays. */
int begin_attempt(const Site *site, Array holds);
void end_attempt(const Site *site, int attempt);

#endif
