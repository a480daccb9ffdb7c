/* Cuts a graph at chosen tensors, also inside the functions that it calls. */
#ifndef WHORL_COMPAT_CUT_H
#define WHORL_COMPAT_CUT_H

#include "compat/files/model.h"

/* A copy of a graph and of the functions that it names, which lives as long as the arena. */
MUST_CHECK Status graph_copy(Arena *arena, const Graph *source, Graph **out_graph);

/* Puts the nodes of a call's function at the top level, each under its path. The call becomes an
 * IdentityN of the results, which waits for the function's effects. If the function has a
 * registered gradient, it is an error to differentiate that node. */
MUST_CHECK Status graph_open_call(Graph *graph, GraphNode *call);

/* Opens the calls through which a path leads that has been spelt out. */
MUST_CHECK Status graph_open_path(Graph *graph, const char *name);

/* Unless no name is a path, replaces `*graph` by a copy in `arena` that has a node for each, and
 * spells them out. */
MUST_CHECK Status graph_open_paths(Arena *arena, const Graph **graph, const char **names,
                                   int count);

typedef struct {
  const char *key; /* For an input or an output. */
  const char *name;
  Tensor *value; /* For a tensor that is fixed. */
} CutPoint;

typedef ARRAY_OF(CutPoint) CutPoints;

/* A signature as its user states it. The names may be paths, and those of inputs, outputs and fixed
 * tensors may be variables. */
typedef struct {
  const char *key;
  const char *method; /* Or NULL. */
  CutPoints inputs;
  CutPoints optional_inputs; /* These count only if they are still needed. */
  CutPoints outputs;
  CutPoints targets;
  CutPoints fixed;
} Cut;

/* All of it lives in the graph's arena. */
typedef struct {
  Graph *graph; /* Each input is a Placeholder in it, and each fixed tensor a marked Const. */
  Signature signature;
  const char **targets;
  int target_count;
  const char **table_initializers; /* Those of the tables that it needs. */
  int table_initializer_count;
} CutGraph;

/* Makes the cut in a copy of `source`, which lives as long as `arena`. A variable that is an input
 * is no longer read or written; as an output it means the value that it would have been left with.
 */
MUST_CHECK Status graph_cut(Arena *arena, const Graph *source, const Cut *cut, CutGraph *out_cut);

/* Makes the nodes that `roots` need use the tensor `value` in place of a variable. Gives the tensor
 * that they would have left in it. */
MUST_CHECK Status graph_thread_variable(Graph *graph, CutPoints roots, const GraphNode *variable,
                                        const char *value, const char **out_last);

/* Marks by node id, in the graph's arena, all that the tensors or nodes need. */
MUST_CHECK Status graph_select_for(Graph *graph, CutPoints roots, bool **out_selected);

#endif
