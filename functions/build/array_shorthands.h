/* Shorthands for arithmetic and indexing, in the manner of shorthands.h. */
#ifndef WHORL_FUNCTIONS_BUILD_ARRAY_SHORTHANDS_H
#define WHORL_FUNCTIONS_BUILD_ARRAY_SHORTHANDS_H

#include "functions/build/shorthands.h"

/* x * factor, and x + amount. */
Value build_scaled(Builder *builder, Value x, double factor);
Value build_shifted(Builder *builder, Value x, double amount);

/* `op(x, number)`, for any binary op. */
Value build_with_number(Builder *builder, Op op, Value x, double number);

/* `x`, or the nearer of the bounds if it lies outside them. */
Value build_clamped(Builder *builder, Value x, double low, double high);

/* A 16-bit float as float32, which can hold a count or a long sum. Any other `x` is unchanged. */
Value build_widened(Builder *builder, Value x);

/* 0, 1, ... up to `limit`, an integer scalar, in its type. */
Value build_iota(Builder *builder, Value limit);

/* table[indices], along any axis or along the first. */
Value build_picked(Builder *builder, Value table, Value indices, int axis);
Value build_rows(Builder *builder, Value table, Value indices);

/* x[..., index]. */
Value build_column(Builder *builder, Value x, int index);

/* Tensors of one shape, side by side along a new last axis. */
Value build_columns(Builder *builder, Values columns);

/* The elements of `x` as a vector. */
Value build_flattened(Builder *builder, Value x);

/* `x`, which fails to compute unless it fits `shape`. */
Value build_checked_shape(Builder *builder, Value x, const Shape *shape);

/* For an expansion: fails the builder with `status`, in the name of `node`. */
void refuse_expansion(Builder *builder, const Node *node, Status status);

#endif
