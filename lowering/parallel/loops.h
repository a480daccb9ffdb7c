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
 * writing to a list or adding to a sum, still happens in order, and so does failing. */
#ifndef WHORL_LOWERING_PARALLEL_LOOPS_H
#define WHORL_LOWERING_PARALLEL_LOOPS_H

#include "lowering/parallel/pass.h"

/* Gives a new body to each loop for which that pays. */
MUST_CHECK Status form_parallel_loops(const ParallelPass *pass);

#endif
