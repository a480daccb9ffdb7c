/* Guesses how long work takes, in nanoseconds, to decide what is worth a thread. */
#ifndef WHORL_LOWERING_COST_H
#define WHORL_LOWERING_COST_H

#include "functions/ir.h"

typedef struct {
  double total;
  double largest; /* Of one kernel, which may use the threads by itself. */
} Cost;

/* The costs of `root` and of all that it can call, as a table by function id. */
MUST_CHECK Status costs_estimate(Arena *arena, Function *root, Cost **out_costs);

/* The cost of a node whose callees are in the table. A loop is taken to go round a few dozen times,
 * and an unknown size to be modest. */
Cost node_cost(const Cost *costs, const Node *node);

#endif
