/* Copies IR as it stands. Unlike the builder, this infers and checks nothing, so it suits the
 * passes that move or drop nodes and learn nothing about them. */
#ifndef WHORL_FUNCTIONS_BUILD_COPY_H
#define WHORL_FUNCTIONS_BUILD_COPY_H

#include "functions/ir/ir.h"

/* An empty, unfinished function with the name, the source and the gradient of `model`. */
MUST_CHECK Status copy_begin(const Function *model, Function **out_function);

/* Appends a copy of `model`. It has inputs, types and callees of its own, for the caller to change;
 * until then its inputs and controls are those of `model`. */
MUST_CHECK Status copy_node(Function *function, const Node *model, Node **out_node);

/* Points the inputs and controls of a copied node at `copies`, a table by the models' ids. */
MUST_CHECK Status copy_relink(Node *node, Node *const *copies);

/* Finishes a function whose nodes and results are in place. */
void copy_finish(Function *function);

/* A copy of one function, which shares its callees. */
MUST_CHECK Status copy_function(const Function *model, Function **out_function);

#endif
