/* What the steps of `parallelize` share. */
#ifndef WHORL_LOWERING_PARALLEL_PASS_H
#define WHORL_LOWERING_PARALLEL_PASS_H

#include "functions/analysis/call_graph.h"
#include "functions/build/rewriter.h"
#include "lowering/cost.h"
#include "lowering/parallel/footprint.h"
#include "lowering/pass.h"

/* Where a function is called. */
typedef struct {
  int depth; /* The most loops, branches and calls around it. */
  bool is_in_loop;
  bool is_in_lanes; /* It is a part of the batched callee of a _BlockMap. */
} Setting;

/* Parallel work inside parallel work nests on the C stack, so deeper functions are left alone. A
 * recursion counts as deeper. */
enum { DEEPEST_PARALLEL_WORK = 12 };

/* A program that a step may edit in place. The tables go by function id. */
typedef struct {
  Pipeline *pipeline;
  Arena *scratch;
  int threads;
  bool explains;
  CallGraph calls;
  Cost *costs;
  Footprint *footprints;
  Setting *settings;
} ParallelPass;

/* Remembers why a While does not run in lanes. */
MUST_CHECK Status note_no_lanes(const ParallelPass *pass, const Node *loop, const Buffer *reason);

/* Gives a While the reasons that loop_serial_reason and loop_scalar_reason read. */
MUST_CHECK Status set_loop_reasons(const ParallelPass *pass, Node *loop, const char *serial_reason);

#endif
