/* Finds what a program needs, by the rule of ir.h, across loops, branches and calls. */
#ifndef WHORL_LOWERING_PASSES_LIVENESS_H
#define WHORL_LOWERING_PASSES_LIVENESS_H

#include "functions/analysis/call_graph.h"

typedef struct Liveness Liveness;

typedef struct {
  Liveness *caller;
  const Node *node;
} LivenessSite;

/* What some nodes need of a function that they name. As a rule that is a single node. */
struct Liveness {
  Function *function;
  const int *first_output; /* See number_values. */
  bool *nodes;             /* By node id. */
  bool *values;            /* By value number, so the parameters come first. */
  Liveness ***callees;     /* By the id of a needed control flow node: one for each callee. */
  ARRAY_OF(LivenessSite) sites;
  bool is_whole;     /* All its parameters and results count as needed. */
  bool has_siblings; /* Other nodes have another liveness on the same function. */
};

/* Starts from the results and the pinned nodes of `root`, the root of `graph`. With
 * `keeps_sources`, a function that has a source is needed whole. */
MUST_CHECK Status find_liveness(Arena *arena, const CallGraph *graph, Function *root,
                                bool keeps_sources, Liveness **out_liveness);

static inline bool value_is_live(const Liveness *liveness, Value value) {
  return liveness->values[liveness->first_output[value.node->id] + value.index];
}

#endif
