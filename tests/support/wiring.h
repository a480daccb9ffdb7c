/* Graphs wired by hand, a line for each node. */
#ifndef WHORL_TESTS_SUPPORT_WIRING_H
#define WHORL_TESTS_SUPPORT_WIRING_H

#include "tests/support/public_api.h"

/* Adds the nodes of a formatted text, each ended by ';' and written `name Op word...`. A word is an
 * input, or `key=value` for an attribute: a bool, a type, the scalar shape `[]` or a string.
 * `name = int32 3` is a constant, which control inputs may follow after a ','. */
PRINTF_LIKE(2) void wire(whorl_graph *graph, const char *format, ...);

/* Adds a loop variable that starts as `first` and goes on as `next` while FRAME/go holds. It is
 * NAME/merge before the test, NAME in the body and NAME/exit at the end. */
void wire_variable(whorl_graph *graph, const char *frame, const char *name, const char *first,
                   const char *next);

/* Adds FRAME/go, and the variable FRAME/i that counts up to the tensor `trips`. */
void wire_counter(whorl_graph *graph, const char *frame, const char *trips);

/* How many nodes have this op once the graph is converted to v2 for one name. */
int count_raised(const whorl_graph *graph, const char *name, const char *op);

#endif
