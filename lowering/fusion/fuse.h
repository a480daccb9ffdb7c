/* Fusion: element-wise nodes of one shape become one _Fused node, which reads each input once and
 * stores only the values that are used outside it.
 *
 * The callee of a _Fused holds, besides its parameters and constants,
 *   - views of those (see views.h);
 *   - element-wise nodes, whose shapes differ at most in leading axes of size 1;
 *   - Sum or Mean over all elements of such a node, as a result only.
 * None of them can fail, whatever the sizes turn out to be. */
#ifndef WHORL_LOWERING_FUSION_FUSE_H
#define WHORL_LOWERING_FUSION_FUSE_H

#include "lowering/pass.h"

/* What the executor can run as one node. Each view and each constant counts as an input. */
typedef struct FusionTarget {
  int most_inputs;
  int most_outputs;
  int most_steps;
  /* The steps for an element-wise node, a Sum or a Mean; 0 if it has no loop for those types, or if
   * some element could make it fail. */
  int (*count_steps)(const Node *node);
} FusionTarget;

static inline bool is_fusible_reduction(Op op) {
  return op == OP_Sum || op == OP_Mean;
}

/* Edits an ordered function in place. */
MUST_CHECK Status fuse_elementwise(Pipeline *pipeline, Function *function);

#endif
