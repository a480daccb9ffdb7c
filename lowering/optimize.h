/* The passes, as the pipeline sees them. Each leaves its input alone and adds to its library. */
#ifndef WHORL_LOWERING_OPTIMIZE_H
#define WHORL_LOWERING_OPTIMIZE_H

#include "functions/ir/ir.h"

/* Runs one pure primitive node on real inputs; the caller owns the outputs. Constant folding needs
 * kernels, which this folder may not see. */
typedef Status Evaluator(const Node *node, Tensor *const *inputs, Tensor **outputs);

/* Carries types into every callee, and round each loop to a fixed point. Each node stays, with its
 * controls, so the result can still be differentiated and written. */
MUST_CHECK Status specialize_types(Function *root, Function **out_root);

/* Removes what is not needed (see ir.h), down to single loop variables, arm outputs and operands.
 * Controls stay, and so does the signature of `root`. */
MUST_CHECK Status eliminate_dead_code(Function *root, Function **out_root);

/* The same, but a function that has a source keeps its signature, so that its source can be written
 * in its place. */
MUST_CHECK Status eliminate_dead_code_for_writing(Function *root, Function **out_root);

/* Settles a program that has no gradient nodes left, and makes it fast: expands every composite,
 * then inlines, specialises, folds, merges and hoists. The signature of `root` stays. */
MUST_CHECK Status optimize(Function *root, Evaluator *evaluate, Function **out_root);

#endif
