/* Forward mode: copies a function's nodes, and builds the tangents of their outputs beside them.
 *
 * A tangent has the type that a gradient would have. That of a list has the same elements set as
 * the list itself, so that each op on lists is its own rule. "None" stands for zero. */
#ifndef WHORL_AUTODIFF_FORWARD_TANGENT_H
#define WHORL_AUTODIFF_FORWARD_TANGENT_H

#include "autodiff/differentiation.h"

/* Failures stick to the builder. Values are the source function's, and tangents the builder's. */
typedef struct {
  Differentiation *differentiation;
  Builder *builder;
  const FunctionActivity *activity;
  Rewriter rewriter;
  Value *tangents; /* By the number of a value. */
} Pushforward;

/* Copies the parameters. Returns false after a failure; `push` must then not be used. */
bool pushforward_begin(Pushforward *push, Differentiation *differentiation, Builder *builder,
                       const Function *source);

static inline Value *pushforward_tangent(const Pushforward *push, Value value) {
  return &push->tangents[activity_number(push->activity, value)];
}

/* Whether the node's tangents come from a wider loop, branch or call, which replaces it. */
bool pushforward_widens(const Pushforward *push, const Node *node);

/* Copies a node, unless that has been done, and builds its tangents. A node that is widened after
 * it was copied runs twice. */
void pushforward_node(Pushforward *push, const Node *node);

/* `tangent`, or if that is "none" the zero tangent of `primal`, of `dtype`. */
Value tangent_or_zeros(Builder *builder, Value tangent, Value primal, DType dtype);

/* One node of the builder's function. It has no callees, unless with a registered gradient. */
typedef struct {
  Differentiation *differentiation;
  Builder *builder;
  const Node *node;
  const Value *tangents; /* By input. */
  const DType *active;   /* By output: DTYPE_INVALID if its tangent is not wanted. */
  Value *outputs;        /* Receives their tangents. */
} OpTangents;

void build_op_tangents(const OpTangents *op);

#endif
