/* Rebuilds a function with some of its nodes replaced. */
#ifndef WHORL_FUNCTIONS_BUILD_REBUILD_H
#define WHORL_FUNCTIONS_BUILD_REBUILD_H

#include "functions/build/rewriter.h"

/* Builds and maps what stands for `node`, and returns true; or returns false to have it copied. */
typedef bool Replacer(Rewriter *rewriter, const Node *node, void *context);

/* Has the builder neither expand composites nor pin effects, so that a copy means what its original
 * did and can be written as it was read. */
void builder_keep_as_is(Builder *builder);

/* Maps `old` to what was built for it since rewriter_enter, which takes over its pin. Accepts NULL.
 */
void rewriter_leave(Rewriter *rewriter, const Node *old, Node *replacement);

/* Finishes the rewriter's outermost builder with the replacements of the source's results. */
MUST_CHECK Status rewriter_finish(Rewriter *rewriter, Function **out_function);

/* A new function, which shares the callees of the old. `replace` may be NULL. */
MUST_CHECK Status function_rebuild(Arena *scratch, const Function *function, Replacer *replace,
                                   void *context, Function **out_function);

/* Gives `function` the nodes of `donor`, of the same signature, so that no caller need change. */
void function_transplant(Function *function, const Function *donor);

/* function_rebuild, and then function_transplant. */
MUST_CHECK Status function_rebuild_in_place(Arena *scratch, Function *function, Replacer *replace,
                                            void *context);

#endif
