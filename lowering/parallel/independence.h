/* Finds the part of a loop's body that needs nothing from earlier iterations. */
#ifndef WHORL_LOWERING_PARALLEL_INDEPENDENCE_H
#define WHORL_LOWERING_PARALLEL_INDEPENDENCE_H

#include "functions/analysis/trips.h"
#include "lowering/parallel/pass.h"

typedef enum {
  /* Known for any iteration at next to no cost: a constant, an invariant, a counter, a list that
   * each iteration pops, and scalar arithmetic on those. */
  ROLE_INDUCTION,
  ROLE_INDEPENDENT, /* The other nodes that may run before their iteration has come. */
  ROLE_CARRIED,     /* Must run in order. */
} Role;

typedef struct {
  const Node *loop;
  Bounds bounds;
  Role *roles; /* By node id, in the body. */
  /* By node id, for a tied node: the variable, or the node with an effect, that ties it. */
  const Node **ties;
  Values crossing; /* What the rest of the body uses of the nodes that run ahead. */
  double crossing_cost;
  double ahead_cost;
  double tied_cost;          /* Without that of writing results to lists. */
  const Node *heaviest_tied; /* Or NULL. */
} Independence;

MUST_CHECK Status independence_find(const ParallelPass *pass, const Node *loop,
                                    Independence *out_independence);

/* Whether the iterations can be counted, and enough of each can run ahead for that to pay. */
bool independence_pays(const Independence *independence);

/* Appends why it does not pay. */
void independence_explain(Buffer *buffer, const ParallelPass *pass,
                          const Independence *independence);

#endif
