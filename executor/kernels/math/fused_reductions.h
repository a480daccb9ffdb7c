/* The reductions that close a fused chain. Each takes a value block by block, while that is still
 * in the first-level cache. */
#ifndef WHORL_EXECUTOR_KERNELS_MATH_FUSED_REDUCTIONS_H
#define WHORL_EXECUTOR_KERNELS_MATH_FUSED_REDUCTIONS_H

#include "executor/elements/block_loop.h"
#include "executor/kernels/math/combine.h"
#include "lowering/fusion/fuse.h"

typedef struct {
  int value;  /* The output of the element program that it reads. */
  int output; /* Of the node. */
  bool is_mean;
  ReducedAxes axes; /* Unless it has `total`. */
  Combiner combiner;
  ElementLoop *total; /* For a sum of all elements of floats, which is kept as a double. */
} Reduction;

/* Whether a chain can close on this node, which reduces one run of axes. */
bool reduction_closes_chain(const Node *node);

Reduction reduction_plan(const Node *node, int value, int output);

/* Runs a program as block_loop_run does, and fills the `outputs` of its reductions. */
MUST_CHECK Status reductions_run(const Reduction *reductions, int count, Tensor *const *outputs,
                                 const BlockLoop *loop);

#endif
