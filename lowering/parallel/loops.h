/* Lets the iterations of a loop overlap, as far as they are independent.
 *
 * The loop stays a loop. The nodes of its body that need nothing from earlier iterations move into
 * the callee of one node at its top:
 *
 *   results = _Map(trips left, operands...)      callee: (offset, operands...) -> results
 *
 * The callee computes what the node will give `offset` iterations later, from the operands as they
 * are now. The node means its callee at offset 0, but the executor calls that for many offsets at
 * once, and hands out the results as their iterations come. Whatever else the body does, such as
 * writing to a list or adding to a sum, still happens in order, and so does failing.
 *
 * Results of a small, fixed shape are not handed out one by one. The threads write them side by
 * side into lists, from which the body reads:
 *
 *   position, lists = _BlockMap(trips left, operands...)
 *
 * A second callee, if there is one, does the same for a vector of offsets; see lanes.c. */
#ifndef WHORL_LOWERING_PARALLEL_LOOPS_H
#define WHORL_LOWERING_PARALLEL_LOOPS_H

#include "lowering/parallel/independence.h"

/* Finds the independent part of a loop, or gives `reason` a text that says why it cannot be split.
 */
MUST_CHECK Status examine_loop(const ParallelPass *pass, const Node *loop,
                               Independence *independence, Buffer *reason);

/* Each gives a new body to the loops for which that pays: with vector lanes, and with threads. */
MUST_CHECK Status form_lanes(const ParallelPass *pass);
MUST_CHECK Status form_parallel_loops(const ParallelPass *pass);

#endif
