/* Finds the part of a loop's body that needs nothing from earlier iterations. */
#ifndef WHORL_LOWERING_PARALLEL_INDEPENDENCE_H
#define WHORL_LOWERING_PARALLEL_INDEPENDENCE_H

#include "functions/analysis/induction.h"
#include "lowering/parallel/pass.h"

typedef enum {
  /* Known for any iteration at next to no cost: a constant, an invariant, a counter, a list that
   * each iteration pops, and scalar arithmetic on those. */
  ROLE_INDUCTION,
  ROLE_INDEPENDENT, /* The other nodes that may run before their iteration has come. */
  ROLE_CARRIED,     /* Loop-carried: must run in order. */
} Role;

typedef struct {
  const Node *loop;
  Bounds bounds;
  Role *roles; /* By node id, in the body. */
  /* By node id, for a loop-carried node: the variable or the effect on which it depends. */
  const Node **dependences;
  Values crossing; /* What the rest of the body uses of the independent nodes. */
  double crossing_cost;
  double independent_cost;
  double carried_cost;          /* Without that of writing results to lists. */
  const Node *heaviest_carried; /* Or NULL. */
} Independence;

MUST_CHECK Status independence_find(const ParallelPass *pass, const Node *loop,
                                    Independence *out_independence);

/* Whether the iterations can be counted, and enough of each is independent for that to pay. */
bool independence_pays(const Independence *independence);

/* Appends why it does not pay. */
void independence_explain(Buffer *buffer, const ParallelPass *pass,
                          const Independence *independence);

#endif
