/* A finer account of effects, for the passes that run nodes out of their order.
 *
 * Two kinds of effect bind less than their class suggests. A check does nothing but fail. And a
 * TensorArray or a stack dies with its run and is reached only through its handle, so that nodes
 * which hold unrelated handles cannot see each other. */
#ifndef WHORL_LOWERING_PARALLEL_FOOTPRINT_H
#define WHORL_LOWERING_PARALLEL_FOOTPRINT_H

#include "functions/ir/ir.h"

/* A set of Effects, in which CHECKS and USES_ARRAYS stand in place of the coarser ones.
 * LASTING_EFFECTS are then just those that can be seen after a run has failed. */
typedef uint64_t Footprint;

/* The bits from here up come with DRAWS_RANDOM. Two nodes that may draw from the same stream have
 * one of them in common. */
enum { FIRST_STREAM_BIT = 16, STREAM_BIT_COUNT = 64 - FIRST_STREAM_BIT };

/* The footprints of `root` and of all that it can call, as a table by function id. */
MUST_CHECK Status footprints_find(Arena *arena, Function *root, Footprint **out_footprints);

Footprint node_footprint(const Footprint *footprints, const Node *node);

/* The family of the arrays that a function is given. */
enum { OUTSIDE_FAMILY = 0 };

/* Sorts a function's nodes into families, as a table by node id. Nodes that may touch the same
 * array have the same number, which is at most the number of nodes. */
MUST_CHECK Status array_families_find(Arena *arena, const Function *function, int **out_families);

#endif
