/* The nodes at which a graph ends, which are what its author most likely meant to be run. */
#ifndef WHORL_API_DESCRIBE_SINKS_H
#define WHORL_API_DESCRIBE_SINKS_H

#include "api/describe/interface.h"

/* Both append, in the graph's order, nodes that nothing uses. They leave out those inside a loop or
 * a branch, and those that save or restore. */

/* Those that compute a value and have no lasting effect. */
MUST_CHECK Status list_outputs(const Graph *graph, Arena *arena, Names *names);

/* Those that are run for an effect, such as an initializer or a step of training. */
MUST_CHECK Status list_targets(const Graph *graph, Arena *arena, Names *names);

/* Whether the node can only be a target, not a fetch. */
MUST_CHECK Status find_if_valueless(const Graph *graph, const char *name, bool *out_is_valueless);

#endif
