/* Functions of a graph that take attributes: what their placeholders and arguments stand for. */
#ifndef WHORL_FUNCTIONS_GRAPH_GENERIC_H
#define WHORL_FUNCTIONS_GRAPH_GENERIC_H

#include "functions/graph/graph.h"

/* Each attribute that `function` declares, from `given` or else by default; one that has neither is
 * left out. They live in `arena`. */
MUST_CHECK Status function_arguments(Arena *arena, const GraphFunction *function, Attrs given,
                                     Attrs *out_arguments);

/* Appends the type of each tensor that an argument of a function stands for. */
typedef ARRAY_OF(DType) DTypeArray;
MUST_CHECK Status argument_dtypes(Arena *arena, const GraphFunction *function,
                                  const GraphArgument *argument, Attrs attrs, DTypeArray *dtypes);

/* A copy of `attrs` in which placeholders have their values from `arguments`. */
MUST_CHECK Status attrs_substitute(Arena *arena, Attrs attrs, Attrs arguments, Attrs *out_attrs);

#endif
