/* Rebuilds each function for what is known of its operands. specialize.c keeps the versions of
 * functions and copies plain nodes; specialize_control.c handles the nodes that have callees. */
#ifndef WHORL_LOWERING_PASSES_SPECIALIZE_H
#define WHORL_LOWERING_PASSES_SPECIALIZE_H

#include "functions/build/rewriter.h"
#include "lowering/passes/facts.h"
#include "lowering/passes/simplify.h"

typedef struct {
  Arena *scratch;
  Evaluator *evaluate;       /* NULL if only types are carried, and each node stays. */
  struct Versions *versions; /* By function id. */
  const bool *reentered;     /* By function id; see CallGraph. */
  int64_t inline_budget;     /* Nodes left for arms that replace their branches. */
  int depth;
  bool met_recursion;
  bool expanded_composite;
} Specializer;

/* A function that is being built. Failures stick to its builder. */
typedef struct {
  Specializer *specializer;
  Builder builder;
  Simplifier simplifier;
  Arena scratch; /* Freed once the function is done. */
} Specialization;

/* A version of `source` for operands of which `facts` hold, or NULL after a failure. Its parameters
 * may be more general than that, and in a recursion it may be unfinished. */
Function *specialize_callee(Specialization *bench, const Function *source, const Fact *facts);

/* Builds the nodes of `source` right here. Returns false, and builds nothing, if that would not
 * end or would make the program too large. */
bool specialize_inline(Specialization *bench, const Function *source, Values operands,
                       Value *results);

/* Builds what stands for the control flow node `old` on `inputs`, which it may change, and sets
 * `outputs`. Returns the new node, if there is one. */
Node *specialize_control_flow(Specialization *bench, const Node *old, Value *inputs,
                              Value *outputs);

#endif
