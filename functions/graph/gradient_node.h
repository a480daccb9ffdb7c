/* Asking a graph for a gradient. That only adds nodes: a request, or writing, expands them. */
#ifndef WHORL_FUNCTIONS_GRAPH_GRADIENT_NODE_H
#define WHORL_FUNCTIONS_GRAPH_GRADIENT_NODE_H

#include "functions/graph/graph.h"

typedef struct {
  const char *name; /* Of a tensor at the graph's top level. */
  DType dtype;
  DType value_dtype; /* For a variable's handle, the type of its value; else `dtype` again. */
} GradientOperand;

typedef struct {
  const GradientOperand *items;
  int count;
} GradientOperands;

typedef struct {
  const char *prefix;
  GradientOperands of;
  GradientOperands wrt;
  GradientOperands seeds; /* One for each of `of`, or none. */
  int remat;
} GradientNode;

/* Describes the tensor `name`, which the operand borrows. */
MUST_CHECK Status gradient_operand_find(const Graph *graph, const char *name,
                                        GradientOperand *out_operand);

/* The attributes of such a _Gradient node, whose inputs are `of`, `wrt` and `seeds` in a row.
 * Fails, with the reason, unless the gradient has a meaning. */
MUST_CHECK Status gradient_node_attrs(const GradientNode *node, Arena *arena, Attrs *out_attrs);

/* Adds a _Gradient node, and an Identity called PREFIX/0, PREFIX/1... for each of its outputs. */
MUST_CHECK Status gradient_node_add(Graph *graph, const GradientNode *node);

#endif
