/* Makes a model's own training op work on shares of a batch. */
#ifndef WHORL_API_TRAINING_SHARING_H
#define WHORL_API_TRAINING_SHARING_H

#include "api/describe/interface.h"
#include "functions/graph/summary.h"

/* The traits of all that `targets` need. A node that cannot be judged, since Whorl lacks its op or
 * it lies inside a call, counts as writing a variable. */
MUST_CHECK Status find_target_traits(Arena *arena, const Graph *graph, Names targets,
                                     NodeTraits *out_traits);

/* Finds the tensors through which alone the `fed` ones reach the variables that `targets` write:
 * the gradients, before any clipping. Gives none if there are no such floating tensors. */
MUST_CHECK Status find_gradients(Arena *arena, const Graph *graph, Names fed, Names targets,
                                 Names *out_gradients);

/* Makes all that takes one of `gradients` take its sum over the processes instead, in which each
 * has the weight that the float64 tensor `weight` gives. There is one message for each type. */
MUST_CHECK Status sum_gradients(Arena *arena, Graph *graph, Names gradients, const char *weight);

/* Adds a node under a new name, which it gives. */
MUST_CHECK Status add_training_node(Graph *graph, const char *op, const char *const *inputs,
                                    int input_count, Attrs attrs, const char **out_name);

/* Adds a Cast. */
MUST_CHECK Status add_conversion(Graph *graph, const char *input, DType from, DType to,
                                 const char **out_name);

#define INPUTS(...) (const char *[]){__VA_ARGS__}, COUNT_OF(((const char *[]){__VA_ARGS__}))

#endif
