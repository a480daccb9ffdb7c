/* Copies IR. A Rewriter remembers which new value stands for each old one, and has two verbs:
 * `clone` keeps all that was known of a node, and `rebuild` infers it again from the new inputs. */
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

/* Begins `builder` on a new version of `source`, with its name, parameters, source and gradient,
 * and then the rewriter. The builder keeps nodes as they are. */
bool rewriter_begin_version(Rewriter *rewriter, Builder *builder, const Function *source,
                            Arena *scratch);

/* Has the builder neither expand composites nor pin effects, so that a copy means what its original
 * did and can be written as it was read. */
void builder_keep_as_is(Builder *builder);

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

/* These stand round the code that builds something in the place of `old`. The first gives the
 * builder its origin and its mapped controls. The second maps it to `replacement`, which takes over
 * its pin and may be NULL. */
void rewriter_enter(Rewriter *rewriter, const Node *old);
void rewriter_leave(Rewriter *rewriter, const Node *old, Node *replacement);

/* Each copies a node, with its origin, controls and pin, and maps it. */
Node *rewriter_clone(Rewriter *rewriter, const Node *old);
Node *rewriter_rebuild(Rewriter *rewriter, const Node *old);

/* Builds the expansion of a composite in its place. */
void rewriter_expand(Rewriter *rewriter, const Node *old);

/* Finishes the rewriter's outermost builder with the replacements of the source's results. */
MUST_CHECK Status rewriter_finish(Rewriter *rewriter, Function **out_function);

/* A clone of `model` on new inputs of the same types. It has types and callees of its own. */
Node *build_clone(Builder *builder, const Node *model, Values inputs);

/* Copies the body of `callee` into the builder. Returns its results, or NULL after a failure. */
Value *build_inline(Builder *builder, const Function *callee, Values operands, Arena *scratch);

/* Whole functions */

/* Builds and maps what stands for `node`, and returns true; or returns false to have it rebuilt. */
typedef bool Replacer(Rewriter *rewriter, const Node *node, void *context);

/* Rebuilds a function with some of its nodes replaced. Its callers need not change. */
MUST_CHECK Status function_rebuild_in_place(Arena *scratch, Function *function, Replacer *replace,
                                            void *context);

/* Gives `function` the nodes of `donor`, of the same signature. */
void function_transplant(Function *function, const Function *donor);

/* Appends a clone of `model` with no builder, for a pass that links nodes itself. Until it does,
 * the inputs and controls are those of `model`. */
MUST_CHECK Status function_append_copy(Function *function, const Node *model, Node **out_node);

/* A clone of `root` and of all that it can call, which the caller may edit in place. Registered
 * gradients are cloned too if `with_gradients`, and are dropped otherwise. */
MUST_CHECK Status program_clone(Arena *scratch, Function *root, bool with_gradients,
                                Function **out_root);

#endif
