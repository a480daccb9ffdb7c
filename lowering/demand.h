/* Finds what a program needs, by the rule of ir.h, across loops, branches and calls. */
#ifndef WHORL_LOWERING_DEMAND_H
#define WHORL_LOWERING_DEMAND_H

#include "lowering/call_graph.h"

typedef struct Demand Demand;

typedef struct {
  Demand *caller;
  const Node *node;
} DemandSite;

/* What some nodes need of a function that they name. As a rule that is a single node. */
struct Demand {
  Function *function;
  const int *first_output; /* See number_values. */
  bool *nodes;             /* By node id. */
  bool *values;            /* By value number, so the parameters come first. */
  Demand ***callees;       /* By the id of a needed control flow node: one for each callee. */
  ARRAY_OF(DemandSite) sites;
  bool is_whole;     /* All its parameters and results count as needed. */
  bool has_siblings; /* Other nodes have another demand on the same function. */
};

/* Starts from the results and the pinned nodes of `root`, the root of `graph`. With
 * `keeps_sources`, a function that has a source is needed whole. */
MUST_CHECK Status find_demand(Arena *arena, const CallGraph *graph, Function *root,
                              bool keeps_sources, Demand **out_demand);

static inline bool demand_has_value(const Demand *demand, Value value) {
  return demand->values[demand->first_output[value.node->id] + value.index];
}

#endif
