/* A few tensors inside one element of a variant. Its class says what they mean. */
#ifndef WHORL_EXECUTOR_OBJECTS_BUNDLE_H
#define WHORL_EXECUTOR_OBJECTS_BUNDLE_H

#include "functions/support/tensor.h"

typedef struct {
  Object object;
  int count;
  Tensor *parts[];
} Bundle;

/* The components of an optional. One that has no value is a variant that holds nothing. */
extern const ObjectClass optional_class;

/* The splits of each level of a ragged tensor, outermost first, and then its values. */
extern const ObjectClass ragged_class;

/* One tensor: the indices, the values or the dense shape of a sparse tensor. */
extern const ObjectClass sparse_part_class;

/* Retains the parts, which start as NULL if there are none to take. */
MUST_CHECK Status bundle_create(const ObjectClass *kind, Tensor *const *parts, int count,
                                Object **out_object);

/* The bundle in an element of a variant, or NULL if that holds nothing of this class. */
Bundle *bundle_at(const Tensor *variants, int64_t index, const ObjectClass *kind);

#endif
