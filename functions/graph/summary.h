/* What the nodes and functions of a graph hold, as far as converting it cares. */
#ifndef WHORL_FUNCTIONS_GRAPH_SUMMARY_H
#define WHORL_FUNCTIONS_GRAPH_SUMMARY_H

#include "functions/graph/graph.h"
#include "functions/ops/op.h"

/* A set of these describes a node, or all the nodes that a function can reach. */
enum {
  TRAIT_PRIMITIVE = 1 << 0,   /* Switch, Merge or another of v1's control-flow ops. */
  TRAIT_FUNCTIONAL = 1 << 1,  /* While, For, If, Case or a call. */
  TRAIT_GRADIENT = 1 << 2,    /* A gradient that is yet to be expanded. */
  TRAIT_LASTING = 1 << 3,     /* It may have a lasting effect. */
  TRAIT_ASSIGNS = 1 << 4,     /* It writes a variable. */
  TRAIT_ARRAY = 1 << 5,       /* It works on a TensorArray, a stack or an old table. */
  TRAIT_GENERIC = 1 << 6,     /* It is a function that takes attributes. */
  TRAIT_FIXED = 1 << 7,       /* It has the FIXED_MARK. */
  TRAIT_COLLECTIVE = 1 << 8,  /* It depends on the cluster. */
  TRAIT_SEEDED = 1 << 9,      /* It draws from a stream that its seeds decide. */
  TRAIT_CHECKPOINT = 1 << 10, /* It saves or restores. */
};
typedef unsigned NodeTraits;

typedef struct FunctionSummary {
  const GraphFunction *function;
  NodeTraits traits;     /* Of its nodes and, through them, of its callees. */
  NodeTraits own_traits; /* Of its nodes alone. */
  bool is_reentered;     /* Each recursion passes through one of these. */
  ARRAY_OF(struct FunctionSummary *) callees;
  ARRAY_OF(struct FunctionSummary *) callers;
  int visited_callees;
  enum { SEARCH_AHEAD, SEARCH_INSIDE, SEARCH_PAST } search;
} FunctionSummary;

typedef struct {
  const Graph *graph;
  Table by_name;
} GraphSummary;

MUST_CHECK Status summarize_graph(Arena *arena, const Graph *graph, GraphSummary *out_summary);

/* NULL if the graph has no such function. */
FunctionSummary *summary_of_function(const GraphSummary *summary, const char *name);

/* The traits of the node itself; and those together with the traits of the functions it names. */
NodeTraits node_own_traits(const Graph *graph, const GraphNode *node);
NodeTraits summary_of_node(const GraphSummary *summary, const GraphNode *node);

/* Calls `visit` on the name of each function of `graph` that a node names, as its op or in an
 * attribute, until that fails. */
typedef Status CalleeVisitor(void *context, const char *name);
MUST_CHECK Status visit_callees(const Graph *graph, const GraphNode *node, CalleeVisitor *visit,
                                void *context);

/* The modern form of a node's op; OP_Unknown for NULL, a call by name or an op that Whorl lacks. */
Op node_modern_op(const GraphNode *node);

/* Whether it is an old op on a TensorArray, a stack or a table, whose handle is a string. */
bool op_has_string_handle(Op op);

/* Whether one of the op's inputs or outputs is a reference. */
bool op_has_references(const OpDefinition *definition);

/* Conversion marks the nodes that it makes up, so that the next one need not keep their names. */
Attr generated_mark(void);
bool node_is_generated(const GraphNode *node);

/* An IdentityN with this attribute only bears the name of a construct that was lowered. As with
 * that construct, to need one of its outputs is not to need the others. */
#define BEARER_MARK "_bearer"

/* A Const with this attribute stands for a tensor that the user fixed. */
#define FIXED_MARK "_fixed"

#endif
