/* The names that new nodes may have. */
#ifndef WHORL_FUNCTIONS_GRAPH_NODE_NAME_H
#define WHORL_FUNCTIONS_GRAPH_NODE_NAME_H

#include "functions/support/arena.h"

/* Fails, with the rule, unless TensorFlow would accept a node of this name. */
MUST_CHECK Status node_name_check(const char *name);

/* A name without the "_2" by which TensorFlow and Whorl make one unique, if it ends so. */
Bytes name_without_number(const char *name);

/* A key for a tensor that was given none: its name, in what Python allows for an argument. */
MUST_CHECK Status default_key(Arena *arena, const char *name, const char **out_key);

/* In the name of a function that Whorl wrote, this comes before what sets it apart. */
#define FINGERPRINT_MARK "__w"

/* A function's name for people: without what TensorFlow or Whorl added to make it unique. */
Bytes function_short_name(const char *name);

#endif
