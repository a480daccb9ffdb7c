/* The names that new nodes may have. */
#ifndef WHORL_FUNCTIONS_GRAPH_NODE_NAME_H
#define WHORL_FUNCTIONS_GRAPH_NODE_NAME_H

#include "functions/support/status.h"

/* Fails, with the rule, unless TensorFlow would accept a node of this name. */
MUST_CHECK Status node_name_check(const char *name);

#endif
