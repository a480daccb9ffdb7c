/* What function.c, step.c and map.c share. */
#ifndef WHORL_FUNCTIONS_BATCH_BATCHER_H
#define WHORL_FUNCTIONS_BATCH_BATCHER_H

#include "functions/batch/batch.h"
#include "functions/batch/rule.h"

typedef struct Batcher {
  Arena scratch;
  BatchOptions options;
  const BatchRule *rules[OP_COUNT];
  Table versions;
  int depth;
  int64_t node_count;   /* Of all the versions so far. */
  const Node *obstacle; /* The innermost node behind the latest refusal. */
} Batcher;

/* Builds the nodes of `function` here. Returns false if one of them cannot be batched. */
bool batch_nodes(const Lanes *lanes, const Function *function, const Mapped *operands,
                 Mapped *results);

/* A function that does what the step's node does, as `expansion` writes it; or NULL. */
Function *node_as_function(BatchStep *step, Expansion *expansion);

/* Builds a loop that calls `function` for each running lane. Its operands are tensors or uniform,
 * and its results are tensors. `cause` names the loop. */
void build_row_map(const Lanes *lanes, const Function *function, const Node *cause,
                   const Mapped *operands, Mapped *results);

#endif
