/* Which nodes can fail, for the passes that drop nodes or move them past effects. */
#ifndef WHORL_FUNCTIONS_ANALYSIS_FAILURES_H
#define WHORL_FUNCTIONS_ANALYSIS_FAILURES_H

#include "functions/ir/ir.h"

/* False only if the node is sure to succeed, given the memory. Callees are not looked into. */
bool node_may_fail(const Node *node);

/* The earliest value that is sure to have the shape of `value`, within a few steps. */
Value value_shape_source(Value value);

/* Whether two values are sure to have one shape when they run. */
bool values_same_shape(Value a, Value b);

/* Whether broadcasting `x` against `other` is sure to succeed and to leave its shape as it is. */
bool value_absorbs(Value x, Value other);

#endif
