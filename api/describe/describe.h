/* A program for people. Both need the stack that run_isolated gives, and may edit the program. A
 * loop, a branch or a call that lies in `depth` others is folded into one node. */
#ifndef WHORL_API_DESCRIBE_DESCRIBE_H
#define WHORL_API_DESCRIBE_DESCRIBE_H

#include "functions/ir/ir.h"

/* Appends text in which the lines of each loop and branch are indented below it. */
MUST_CHECK Status program_list(Buffer *buffer, Function *root, int depth);

/* Appends a graph in Graphviz's language, with a box for each loop, branch and arm. */
MUST_CHECK Status program_draw(Buffer *buffer, Function *root, int depth);

#endif
