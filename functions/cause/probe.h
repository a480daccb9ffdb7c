/* Asks a shape rule what it would say if it knew less of a node's inputs.
 *
 * That tells, with no knowledge of any one op, which input a complaint is about and which input an
 * output has its shape from. */
#ifndef WHORL_FUNCTIONS_CAUSE_PROBE_H
#define WHORL_FUNCTIONS_CAUSE_PROBE_H

#include "functions/ir/ir.h"

/* A copy of `model` in the library of `bench`, whose inputs may be replaced. Give it to infer_node.
 */
MUST_CHECK Status probe_create(Function *bench, const Node *model, Node **out_probe);

/* Replaces an input by one of which nothing is known but its dtype and this carried shape. */
MUST_CHECK Status probe_set_shape(Node *probe, int input, const Shape *shape);

/* Whether the node has a shape rule or an expansion to ask. */
bool node_can_be_probed(const Node *node);

/* The type of a tensor; for a variable or a list, of what it holds. */
const Type *carried_type(Value value);

#endif
