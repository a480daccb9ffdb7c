/* Splits a loop's body in the way that loops.h describes. */
#ifndef WHORL_LOWERING_PARALLEL_SPLIT_H
#define WHORL_LOWERING_PARALLEL_SPLIT_H

#include "lowering/parallel/independence.h"

/* Whether the results of the independent part suit a _BlockMap. */
bool fits_in_blocks(const Independence *independence);

/* `lanes`, which may be NULL, becomes the second callee of a _BlockMap. */
MUST_CHECK Status split_body(Arena *scratch, const Independence *independence, Function *lanes,
                             Function **out_body);

/* The _Map or _BlockMap of a body, or NULL. */
const Node *body_map(const Function *body);

#endif
