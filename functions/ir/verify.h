/* Checks the invariants of ir.h, so that the passes after it and the executor need not. */
#ifndef WHORL_FUNCTIONS_IR_VERIFY_H
#define WHORL_FUNCTIONS_IR_VERIFY_H

#include "functions/ir/ir.h"

/* Checks `root` and all that it calls. A failure is a bug in whatever built them. */
MUST_CHECK Status verify_program(Function *root);

/* Checks that the callees of a node take what it gives them, and agree on what they give back. */
MUST_CHECK Status verify_signatures(const Node *node);

#endif
