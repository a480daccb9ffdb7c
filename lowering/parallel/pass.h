/* What the steps of `parallelize` share. */
#ifndef WHORL_LOWERING_PARALLEL_PASS_H
#define WHORL_LOWERING_PARALLEL_PASS_H

#include "functions/analysis/call_graph.h"
#include "functions/build/rewriter.h"
#include "lowering/cost.h"
#include "lowering/parallel/footprint.h"

/* Where a function is called. */
typedef struct {
  int depth; /* The most loops, branches and calls around it. */
  bool is_in_loop;
} Setting;

/* Parallel work inside parallel work nests on the C stack, so deeper functions are left alone. A
 * recursion counts as deeper. */
enum { DEEPEST_PARALLEL_WORK = 12 };

/* A program that a step may edit in place. The tables go by function id. */
typedef struct {
  Arena *scratch;
  int threads;
  bool explains;
  CallGraph calls;
  Cost *costs;
  Footprint *footprints;
  Setting *settings;
} ParallelPass;

/* Gives a While the reason that loop_serial_reason reads. */
MUST_CHECK Status set_serial_reason(Node *loop, const Buffer *reason);

#endif
