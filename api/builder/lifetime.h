/* What the rest of the API needs to know of a graph's builder. Each function accepts NULL. */
#ifndef WHORL_API_BUILDER_LIFETIME_H
#define WHORL_API_BUILDER_LIFETIME_H

#include "api/session/session.h"

struct GraphBuilder;

void graph_builder_free(struct GraphBuilder *builder);

/* Fails if a scope or a back edge is still open. */
MUST_CHECK Status graph_builder_require_complete(const struct GraphBuilder *builder);

int graph_builder_variable_count(const struct GraphBuilder *builder);

/* Gives the variables from `*count` on their initial values, and counts those that are done. */
MUST_CHECK Status graph_builder_initialize(const struct GraphBuilder *builder, Session *session,
                                           atomic_int *count);

#endif
