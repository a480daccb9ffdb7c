/* Infers the types of a graph's nodes one at a time, while the graph is still being built.
 *
 * Each node gets a shadow: an IR node whose outputs have its types, and through which shape rules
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

/* Whether one of the op's attributes names a function, on which its outputs then depend. */
bool op_takes_function(const OpDefinition *definition);

/* Borrows the graph. All that the shadow gives out lives until it is freed. */
MUST_CHECK Status graph_types_create(const Graph *graph, GraphTypes **out_shadow);
void graph_types_free(GraphTypes *shadow); /* Accepts NULL. */

/* Infers a node of this op or function, which need not be in the graph. Fails, without naming the
 * node, if the op is unknown or its attributes, types or shapes are wrong. */
MUST_CHECK Status graph_types_infer(GraphTypes *shadow, const char *op, Attrs attrs, Values inputs,
                                    Inferred *out_inferred);

/* A node with outputs of these types, about which nothing more is known. */
MUST_CHECK Status graph_types_opaque(GraphTypes *shadow, const Type *types, int count,
                                     const Node **out_node);

/* These two let a failure tell where a value came from. The first names the shadows that are made
 * next, and borrows `location`, which may be NULL. The second says whose values a stand-in hands
 * on. */
MUST_CHECK Status graph_types_name_next(GraphTypes *shadow, const char *name, const char *op,
                                        const char *location);
MUST_CHECK Status graph_types_link(GraphTypes *shadow, const Node *stand_in, Values sources);

/* Infers a node of the graph's top level, and first all that it depends on, each only once. It
 * fails only for lack of memory: a faulty node gets whatever outputs its attributes declare, and
 * one of an unknown op gets none. */
MUST_CHECK Status graph_types_of_node(GraphTypes *shadow, const GraphNode *node,
                                      Inferred *out_inferred);

/* Adds to what is known of an output's shape, for nodes inferred later. Fails if it conflicts. */
MUST_CHECK Status graph_types_refine(GraphTypes *shadow, const GraphNode *node, int output,
                                     const Shape *shape);

/* Forgets what was inferred of a node, after an edit. Its consumers keep what they had. */
void graph_types_forget(GraphTypes *shadow, const GraphNode *node);

#endif
