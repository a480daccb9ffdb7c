/* What the builder's files share. Failures stick to the builder, as in builder.h. */
#ifndef WHORL_FUNCTIONS_BUILD_BUILDER_INTERNAL_H
#define WHORL_FUNCTIONS_BUILD_BUILDER_INTERNAL_H

#include "functions/build/builder.h"

/* A parameter that has no position yet. */
Node *builder_new_parameter(Builder *builder, const Type *type);

/* The parameter that stands for a value of the enclosing function, or NULL. */
Node *builder_find_capture(const Builder *builder, Value outer);

/* Captures each value, into a new array with room for `extra` more. */
Value *builder_capture_all(Builder *builder, Values values, int extra);

/* Puts builder->parameters at the front of the function, and finishes it. */
MUST_CHECK Status builder_seal(Builder *builder);

/* A node with its inputs, origin and controls, which is not in the function yet. */
Node *builder_start_node(Builder *builder, Op op, Values inputs);

/* Appends a started node, unless `status`, which comes from completing it, is a failure. */
Node *builder_add_node(Builder *builder, Node *node, Status status);

/* Ops that make the whole tensor when they run. */
Value build_short_tensor(Builder *builder, const ShortTensor *short_tensor);

#endif
