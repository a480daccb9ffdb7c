/* Shorthands for the lists that gradients and passes make, in the manner of shorthands.h. */
#ifndef WHORL_FUNCTIONS_BUILD_LIST_SHORTHANDS_H
#define WHORL_FUNCTIONS_BUILD_LIST_SHORTHANDS_H

#include "functions/build/shorthands.h"

/* The type of a list of such elements, for a parameter. */
Type list_type(Builder *builder, const Type *element);

Value build_empty_list(Builder *builder, const Type *element);

/* list[index], where an unset element gives zeros of `shape`, which is in the lists' convention. */
Value build_list_item(Builder *builder, Value list, Value index, Value shape, DType dtype);

/* All elements as one tensor. */
Value build_list_stack(Builder *builder, Value list, const Type *element);

#endif
