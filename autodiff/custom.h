/* Gradients that a model states itself: a function's registered one, or a node's override. */
#ifndef WHORL_AUTODIFF_CUSTOM_H
#define WHORL_AUTODIFF_CUSTOM_H

#include "autodiff/autodiff.h"
#include "functions/build/builder.h"

/* Whether the registered gradient of the call `node` gives an input anything but ZerosLike. Nothing
 * flows back through one that it does not, so not even a NaN. */
bool registered_gradient_reaches(const Node *node, int input);

/* Calls that gradient, given a gradient for each output. */
Node *build_registered_gradient(Builder *builder, const Node *node, const Value *gradients);

/* Whether `gradient_override_map` or `tf.custom_gradient` named another gradient for the node. */
bool node_has_override(const Node *node);

/* The op whose rule the node takes: its own, or the one that its override names. */
MUST_CHECK Status node_rule_op(const Node *node, Op *out_op);

#endif
