/* Mends, in a graph that has just been read, what the tools that wrote it left askew. */
#ifndef WHORL_COMPAT_REPAIR_REPAIR_H
#define WHORL_COMPAT_REPAIR_REPAIR_H

#include "functions/graph/graph.h"

/* For a SavedModel of TensorFlow 2: leaves one variable for each weight, under its plain name. The
 * other nodes that declared it become Identities of its handle, so each name still works. */
MUST_CHECK Status graph_merge_twin_variables(Graph *graph);

#endif
