/* Fusion: element-wise nodes of one shape become one _Fused node, which reads each input once and
 * stores only the values that are used outside it.
 *
 * The callee of a _Fused holds, besides its parameters and constants,
 *   - views of those (see views.h);
 *   - gathers of whole rows from those, by indices that were checked outside;
 *   - element-wise nodes, whose shapes differ at most in leading axes of size 1;
 *   - reductions of such a node or of a gather along one run of axes, as results only.
 * None of them can fail, whatever the sizes turn out to be. */
#ifndef WHORL_LOWERING_FUSION_FUSE_H
#define WHORL_LOWERING_FUSION_FUSE_H

#include "lowering/pass.h"

/* What the executor can run as one node. Each view and each constant counts as an input. */
typedef struct FusionTarget {
  int most_inputs;
  int most_outputs;
  int most_steps;
  /* The steps for an element-wise node, or 1 for a reduction; 0 if it has no loop for those types,
   * or if some element could make it fail. */
  int (*count_steps)(const Node *node);
} FusionTarget;

/* The input of a reduction as [outer, size, inner], of which the middle axis is reduced. */
typedef struct {
  int64_t outer; /* 0 if the axes are not known to be one such run. */
  int64_t size;  /* UNKNOWN only if all axes are reduced. */
  int64_t inner;
} ReducedAxes;

ReducedAxes reduced_axes(const Node *reduction);

/* Edits an ordered function in place. */
MUST_CHECK Status fuse_elementwise(Pipeline *pipeline, Function *function);

#endif
