/* What the rest of the API needs to know of a graph's author. Each function accepts NULL. */
#ifndef WHORL_API_BUILDER_LIFETIME_H
#define WHORL_API_BUILDER_LIFETIME_H

#include "api/session.h"

struct Author;

void author_free(struct Author *author);

/* Fails if a scope or a back edge is still open. */
MUST_CHECK Status author_require_complete(const struct Author *author);

int author_variable_count(const struct Author *author);

/* Gives the variables from `*count` on their initial values, and counts those that are done. */
MUST_CHECK Status author_initialize(const struct Author *author, Session *session,
                                    atomic_int *count);

#endif
