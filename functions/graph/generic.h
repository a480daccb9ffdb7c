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

/* The same for all its parameters, or all its results. */
MUST_CHECK Status parameter_dtypes(Arena *arena, const GraphFunction *function, Attrs attrs,
                                   DTypeArray *dtypes);
MUST_CHECK Status result_dtypes(Arena *arena, const GraphFunction *function, Attrs attrs,
                                DTypeArray *dtypes);

/* A run of a node's outputs. */
typedef struct {
  int first;
  int count;
} OutputRange;

/* Where the output called `name` lies among all those of a node of `op`, which may be a function.
 * The range is empty if there is no such output or op. The attributes need not be bound. */
MUST_CHECK Status graph_output_range(Arena *scratch, const Graph *graph, const char *op,
                                     Attrs attrs, Bytes name, OutputRange *out_range);

/* A copy of `attrs` in which placeholders have their values from `arguments`. */
MUST_CHECK Status attrs_substitute(Arena *arena, Attrs attrs, Attrs arguments, Attrs *out_attrs);

/* A function that gives nothing, and names no effect, can only be called for all its effects. */
static inline bool function_is_only_effects(const GraphFunction *function) {
  return function->results.count == 0 && function->control_results.count == 0;
}

#endif
