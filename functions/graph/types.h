/* Infers the types of a graph's nodes one at a time, while the graph is still being built.
 *
 * Each node gets an IR node whose outputs have its types, and through which shape rules
 * see constants. What is inferred serves to check and to inform. Programs are typed afresh. */
#ifndef WHORL_FUNCTIONS_GRAPH_TYPES_H
#define WHORL_FUNCTIONS_GRAPH_TYPES_H

#include "functions/graph/graph.h"
#include "functions/ir/ir.h"

typedef struct GraphTypes GraphTypes;

typedef struct {
  const Node *node;               /* Has the outputs and their types, never reference types. */
  const OpDefinition *definition; /* NULL for a call by a function's name. */
  Attrs attrs;                    /* Bound, if there is a definition. */
} Inferred;

/* Borrows the graph. All that is inferred lives until the types are freed. */
MUST_CHECK Status graph_types_create(const Graph *graph, GraphTypes **out_graph_types);
void graph_types_free(GraphTypes *graph_types); /* Accepts NULL. */

/* Infers a node of this op or function, which need not be in the graph. Fails, without naming the
 * node, if the op is unknown or its attributes, types or shapes are wrong. */
MUST_CHECK Status graph_types_infer(GraphTypes *graph_types, const char *op, Attrs attrs,
                                    Values inputs, Inferred *out_inferred);

/* A node with outputs of these types, about which nothing more is known. */
MUST_CHECK Status graph_types_opaque(GraphTypes *graph_types, const Type *types, int count,
                                     const Node **out_node);

/* These two let a failure tell where a value came from. The first names the nodes that are made
 * next, and borrows `location`, which may be NULL. The second says whose values an opaque node
 * hands on. */
MUST_CHECK Status graph_types_name_next(GraphTypes *graph_types, const char *name, const char *op,
                                        const char *location);
MUST_CHECK Status graph_types_link(GraphTypes *graph_types, const Node *opaque, Values sources);

/* Infers a node of the graph's top level, and first all that it depends on, each only once. It
 * fails only for lack of memory: a faulty node gets whatever outputs its attributes declare, and
 * one of an unknown op gets none. */
MUST_CHECK Status graph_types_of_node(GraphTypes *graph_types, const GraphNode *node,
                                      Inferred *out_inferred);

/* Adds to what is known of an output's shape, for nodes inferred later. Fails if it conflicts. */
MUST_CHECK Status graph_types_refine(GraphTypes *graph_types, const GraphNode *node, int output,
                                     const Shape *shape);

/* Forgets what was inferred of a node, after an edit. Its consumers keep what they had. */
void graph_types_forget(GraphTypes *graph_types, const GraphNode *node);

#endif
