/* Names that lead into called functions.
 *
 * A path is the name of a call, a slash, and a name in its function, which may be a path again. A
 * call that is all its function does may be left out, and so may the graph's `home`. */
#ifndef WHORL_FUNCTIONS_GRAPH_PATHS_H
#define WHORL_FUNCTIONS_GRAPH_PATHS_H

#include "functions/graph/graph.h"

enum { MOST_CALLS_IN_PATH = 32 };

typedef struct {
  const GraphNode *calls[MOST_CALLS_IN_PATH]; /* From the outside in. */
  int depth;
  const GraphNode *node;
} NodePath;

/* The function that a node calls once and at once, or NULL if it is no such call. */
const GraphFunction *graph_callee(const Graph *graph, const GraphNode *node);

/* Finds the node of a tensor's name or path. Returns whether there is one. */
bool graph_find_path(const Graph *graph, const char *name, NodePath *out_path);

/* Spells a name out with all its calls. One that leads into none is left as it is. */
MUST_CHECK Status graph_spell_path(Arena *arena, const Graph *graph, const char **name);

#endif
