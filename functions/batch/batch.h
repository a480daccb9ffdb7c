/* Batching: from a function on one row of data to a function on many, each in a lane.
 *
 * A value that differs by lane gains an axis, and one that does not stays as it is. A loop whose
 * trips differ by lane runs until the last lane is done, and a branch runs each arm that some lane
 * takes. A lane that is masked off meanwhile cannot fail, loop for ever or have an effect. */
#ifndef WHORL_FUNCTIONS_BATCH_BATCH_H
#define WHORL_FUNCTIONS_BATCH_BATCH_H

#include "functions/ir/ir.h"

typedef struct {
  /* Unless 0, the result is for the executor alone, and has exactly this many lanes. They lie along
   * the last axis inside it, where vector instructions want them, and nothing becomes a map. */
  int block_size;
  /* The lanes are views of one computation, so that what depends on none of them happens once,
   * even if it draws or writes. */
  bool shares_effects;
} BatchOptions;

/* A function whose results, and those parameters for which `is_batched` holds, have one more
 * leading axis. At least one parameter must be batched.
 *
 * An op without a rule becomes a map over the lanes, and so does the smallest loop, branch or call
 * around what cannot be held in one tensor, such as shapes that differ by lane. Where the options
 * rule that out, `*out_function` is NULL and `*out_obstacle` is the node that is to blame. */
MUST_CHECK Status batch_function(Function *function, const bool *is_batched, BatchOptions options,
                                 Function **out_function, const Node **out_obstacle);

/* Replaces a _Batch in the function that holds it. */
MUST_CHECK Status expand_batch(Arena *scratch, const Node *request);

/* How the names of the functions that such maps repeat begin. The op's name follows. */
#define BATCH_MAP_PREFIX "for_each_row_"

#endif
