/* Who calls whom, for passes that work across functions. */
#ifndef WHORL_FUNCTIONS_ANALYSIS_CALL_GRAPH_H
#define WHORL_FUNCTIONS_ANALYSIS_CALL_GRAPH_H

#include "functions/ir/ir.h"

typedef struct {
  FunctionArray functions; /* Callees before callers, except around a recursion. */
  int id_limit;            /* The size of a table by function id. */
  int *site_counts;        /* By function id: how many nodes name it. */
  bool *reentered;         /* By function id. Each recursion passes through one of these. */
  bool has_recursion;
  int64_t node_count;
} CallGraph;

/* Describes `root` and all that it can call. */
MUST_CHECK Status call_graph_build(Arena *arena, Function *root, CallGraph *out_graph);

/* Fails if a pass that follows callees has gone deeper than its stack should. A recursion can lead
 * it further than the nesting that import allows. */
MUST_CHECK Status check_pass_depth(int depth);

#endif
