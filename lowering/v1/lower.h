/* From functions to TensorFlow 1's primitives. */
#ifndef WHORL_LOWERING_V1_LOWER_H
#define WHORL_LOWERING_V1_LOWER_H

#include "functions/graph/graph.h"

/* A new graph with no While, For, If or Case, and no calls but recursive ones. Other nodes keep
 * their names and attributes. A node that is lowered leaves an Identity, an IdentityN or a NoOp of
 * its name if `named`, by node id, says so. The result may hold nodes that nothing needs. */
MUST_CHECK Status lower_graph(const Graph *graph, const bool *named, Graph **out_graph);

#endif
