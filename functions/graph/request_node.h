/* Asking a graph for a transformation. That only adds nodes: compiling or writing expands them. */
#ifndef WHORL_FUNCTIONS_GRAPH_REQUEST_NODE_H
#define WHORL_FUNCTIONS_GRAPH_REQUEST_NODE_H

#include "functions/graph/graph.h"
#include "functions/ops/op.h"

typedef struct {
  const char *name; /* Of a tensor at the graph's top level. */
  DType dtype;
  DType value_dtype; /* For a variable's handle, the type of its value; else `dtype` again. */
  Shape shape;       /* As declared. */
} RequestOperand;

typedef struct {
  const RequestOperand *items;
  int count;
} RequestOperands;

/* The op has the trait TRANSFORMS, and its row says what the operands mean. */
typedef struct {
  Op op;
  const char *prefix;
  RequestOperands of;
  RequestOperands wrt;
  RequestOperands seeds;
  Attrs options; /* The op's other attributes. */
} RequestNode;

/* Whether the node's op has the trait TRANSFORMS. */
bool graph_node_is_request(const GraphNode *node);

/* Describes the tensor `name`, which the operand borrows. */
MUST_CHECK Status request_operand_find(const Graph *graph, const char *name,
                                       RequestOperand *out_operand);

/* The attributes of such a node, whose inputs are `of`, `wrt` and `seeds` in a row. Fails, with the
 * reason, unless the request has a meaning. */
MUST_CHECK Status request_node_attrs(const RequestNode *node, Arena *arena, Attrs *out_attrs);

/* Adds the node, and an Identity called PREFIX/0, PREFIX/1... for each of its outputs. If the op
 * needs seeds and has none, they are new placeholders, called PREFIX/in/0 and so on. */
MUST_CHECK Status request_node_add(Graph *graph, const RequestNode *node);

/* A Jacobian's attribute for a WHORL_MODE_ constant. */
static inline Attr jacobian_mode(int mode) {
  return attr_string("mode", mode == 0 ? "" : mode == 1 ? "forward" : mode == 2 ? "reverse" : "?");
}

#endif
