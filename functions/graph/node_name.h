/* The names that new nodes may have. */
#ifndef WHORL_FUNCTIONS_GRAPH_NODE_NAME_H
#define WHORL_FUNCTIONS_GRAPH_NODE_NAME_H

#include "functions/support/arena.h"

/* Fails, with the rule, unless TensorFlow would accept a node of this name. */
MUST_CHECK Status node_name_check(const char *name);

/* A name without the "_2" by which TensorFlow and Whorl make one unique, if it ends so. */
Bytes name_without_number(const char *name);

#endif
