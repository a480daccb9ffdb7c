/* Guesses how long work takes, in nanoseconds, to decide what is worth a thread. */
#ifndef WHORL_LOWERING_COST_H
#define WHORL_LOWERING_COST_H

#include "functions/ir/ir.h"

/* Work that is estimated to take less than this stays on one thread. */
enum { LEAST_PARALLEL_COST = 8000 };

typedef struct {
  double total;     /* On one thread. */
  double shareable; /* The part of it that shares itself out among the threads. */
  bool is_guess;    /* Some size or trip count is unknown, so it may be far more. */
} Cost;

/* The costs of `root` and of all that it can call, as a table by function id. */
MUST_CHECK Status costs_estimate(Arena *arena, Function *root, Cost **out_costs);

/* The cost of a node whose callees are in the table. Unless constants say otherwise, a loop is
 * taken to go round a few dozen times, and a size to be modest. */
Cost node_cost(const Cost *costs, const Node *node);

/* The time that work takes if it has this many threads to itself. */
double cost_on_threads(Cost cost, int threads);

/* The size of a value, with the same guesses. */
double guess_bytes(const Type *type);

/* Whether a node is no more than a constant or an instruction on scalars. */
bool node_is_trivial(const Node *node);

#endif
