/* What a model offers to its caller: inputs, outputs, variables and signatures. */
#ifndef WHORL_API_DESCRIBE_INTERFACE_H
#define WHORL_API_DESCRIBE_INTERFACE_H

#include "compat/files/model.h"
#include "functions/ir/type.h"

typedef ARRAY_OF(const char *) Names;

/* Each appends names that live as long as the graph or `arena`, in the graph's order. */
MUST_CHECK Status list_nodes(const Graph *graph, Arena *arena, Names *names);
MUST_CHECK Status list_placeholders(const Graph *graph, Arena *arena, Names *names);
MUST_CHECK Status list_variables(const Graph *graph, Arena *arena, Names *names);

bool is_variable_node(const GraphNode *node);

/* Appends it all as text. `in_use`, which may be NULL, is marked among the signatures. `inferred`
 * maps a name to a Type that tells more than the graph declares. */
MUST_CHECK Status interface_print(Buffer *buffer, const Model *model, const Signature *in_use,
                                  const Table *inferred);

#endif
