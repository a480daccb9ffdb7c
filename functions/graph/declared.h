/* What a graph says of its own nodes and tensors, without importing it. */
#ifndef WHORL_FUNCTIONS_GRAPH_DECLARED_H
#define WHORL_FUNCTIONS_GRAPH_DECLARED_H

#include "functions/graph/graph.h"
#include "functions/ir/type.h"

/* The node that a name from outside the graph means. `role` says what it is, for the message, which
 * suggests the nearest names. */
MUST_CHECK Status find_named_node(const GraphBody *body, const char *name, const char *role,
                                  const GraphNode **out_node);

/* The type of the tensor `name`: for parsing a literal or checking a feed. The dtype is invalid if
 * its op is unknown. Fails if there is no such tensor. */
MUST_CHECK Status graph_declared_type(const Graph *graph, const char *name, Type *out_type);

/* The same, but for a variable the type of its value; and where the op does not tell, what the
 * file's hints or the tensor's consumers say. */
MUST_CHECK Status graph_likely_type(const Graph *graph, const char *name, Type *out_type);

/* The node of the variable that `node` is, or whose handle it hands on as an Identity; else NULL.
 */
const GraphNode *declared_variable(const Graph *graph, const GraphNode *node);

/* What a placeholder or a variable of this op means by its `shape`, which may be missing. Old files
 * wrote an unknown shape as a scalar's. */
Shape declared_shape(const Graph *graph, const char *op, Attrs attrs);

/* The `shared_name` with which eager TensorFlow asks for a resource that no name can find. */
#define ANONYMOUS_NAME "cd2c89b7-88b7-44c8-ad83-06c2a9158347"

/* The name by which a session knows a variable or a table: its `container`, if any, and then its
 * `shared_name` or else `node`. The attributes need not be bound. */
MUST_CHECK Status resource_name(Arena *arena, Attrs attrs, const char *node, const char **out_name);

#endif
