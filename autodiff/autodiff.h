/* The stage that carries out transformations: function in, functions out. */
#ifndef WHORL_AUTODIFF_AUTODIFF_H
#define WHORL_AUTODIFF_AUTODIFF_H

#include "functions/ir/ir.h"

/* Whether it is a node that expand_requests replaces. */
bool node_is_request(const Node *node);

/* Whether the node is a call whose callee has a registered gradient. */
bool node_has_registered_gradient(const Node *node);

/* Replaces the requests in the closure of `root`, and in its registered gradients, by TensorFlow's
 * own ops. `root` need not be ordered: origins, controls and pins carry over, so the result can be
 * written as well as run. The better the shapes are known, the better the result. So this stops
 * before a request that depends on them if it has already replaced another: the caller prunes and
 * specialises the program, and calls again while any request is left. */
MUST_CHECK Status expand_requests(Function *root, Function **out_root);

#endif
