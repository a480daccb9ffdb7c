/* Counts how a function uses what its nodes give. */
#ifndef WHORL_FUNCTIONS_ANALYSIS_USES_H
#define WHORL_FUNCTIONS_ANALYSIS_USES_H

#include "functions/ir/ir.h"

typedef struct {
  int count;         /* As inputs of nodes, and as results. */
  int count_by_last; /* How many of those are by the last user. The results count as one user. */
  int until;         /* The last user's id, or the number of nodes for a result; 0 if unused. */
  const Node *first; /* Or NULL if no node is a user. */
  const Node *last;  /* Or NULL if it is a result, or unused. */
} Uses;

/* A table by node id, in which a node's outputs count together. */
MUST_CHECK Status function_uses(Arena *arena, const Function *function, Uses **out_uses);

/* A table by value, as number_values has numbered them in `first_output`. */
MUST_CHECK Status function_value_uses(Arena *arena, const Function *function,
                                      const int *first_output, Uses **out_uses);

#endif
