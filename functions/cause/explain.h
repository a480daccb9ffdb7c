/* Leads from an error of shape or type to its cause.
 *
 * Each function adds notes to a failure and returns it. If memory runs out it adds fewer. */
#ifndef WHORL_FUNCTIONS_CAUSE_EXPLAIN_H
#define WHORL_FUNCTIONS_CAUSE_EXPLAIN_H

#include "functions/ir/ir.h"

/* Why the node must fail if it runs, or NULL: its `problem`, or a condition that is no scalar. */
const char *node_problem(const Node *node);

/* For a node with a problem, notes where the shapes that it cannot take arose. For any other,
 * notes why the shapes of its inputs were not known before it ran.
 *
 * `root` is the program that holds the node, or NULL to stay within its function. `context` is an
 * origin whose callers say by which calls the node was reached, or NULL. */
MUST_CHECK Status explain_shapes(Status status, const Node *node, Function *root,
                                 const Origin *context);

/* Notes where a value got its dtype, unless that was at its own node. `subject` is such as "input
 * 1". */
MUST_CHECK Status explain_dtype(Status status, const char *subject, Value value);

#endif
