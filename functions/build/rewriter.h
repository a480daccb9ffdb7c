/* The bookkeeping of a pass that rebuilds a function: which new value stands for each old one. */
#ifndef WHORL_FUNCTIONS_BUILD_REWRITER_H
#define WHORL_FUNCTIONS_BUILD_REWRITER_H

#include "functions/build/builder.h"

typedef struct {
  Builder *builder; /* Where copies go. It may be changed between calls. */
  const Function *source;
  Arena *scratch;
  int *first_output; /* By node id: where its outputs start in `values`. */
  Value *values;
  Node **nodes; /* By node id: what a control on the old node becomes, or NULL for nothing. */
} Rewriter;

/* Starts with nothing mapped. `source` is finished. Returns false after a failure, which like all
 * others sticks to the builder; the rewriter must then not be used. */
bool rewriter_begin(Rewriter *rewriter, Builder *builder, const Function *source, Arena *scratch);

/* Maps the source's parameters to `operands`, or to new parameters of the same types. */
void rewriter_bind_parameters(Rewriter *rewriter, Values operands);
void rewriter_copy_parameters(Rewriter *rewriter);

void rewriter_set(Rewriter *rewriter, Value old, Value replacement);

/* Maps `old` and each of its outputs to `replacement` and its first outputs. Accepts NULL. */
void rewriter_set_node(Rewriter *rewriter, const Node *old, Node *replacement);

/* The replacement, or "none". */
Value rewriter_get(const Rewriter *rewriter, Value old);

/* The replacements of a node's inputs, or of the source's results, in scratch memory that the
 * caller may change. NULL after a failure. */
Value *rewriter_inputs(Rewriter *rewriter, const Node *old);
Value *rewriter_results(Rewriter *rewriter);

/* Gives the builder the origin and the mapped controls of `old`, for what is built in its place.
 * The caller clears builder->controls afterwards. */
void rewriter_enter(Rewriter *rewriter, const Node *old);

/* Copies a node, with its origin, controls and pin, and maps it. */
Node *rewriter_copy(Rewriter *rewriter, const Node *old);

/* Copies the body of `callee` into the builder. Returns its results, or NULL after a failure. */
Value *build_inline(Builder *builder, const Function *callee, Values operands, Arena *scratch);

#endif
