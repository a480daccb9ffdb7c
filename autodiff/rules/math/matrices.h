/* Shorthands for batches of matrices, which lie along the last two axes. */
#ifndef WHORL_AUTODIFF_RULES_MATH_MATRICES_H
#define WHORL_AUTODIFF_RULES_MATH_MATRICES_H

#include "autodiff/rule.h"

Value build_batch_product(Builder *builder, Value a, Value b, bool adjoint_a, bool adjoint_b);

/* The conjugate transpose. */
Value build_adjoint(Builder *builder, Value x);

/* Keeps so many diagonals below and above the main one; -1 keeps all. */
Value build_band(Builder *builder, Value x, int below, int above);

Value build_triangular_solve(Builder *builder, Value triangle, Value x, bool lower, bool adjoint);

/* The real part of `x`, in the type of `x`. */
Value build_real_part(Builder *builder, Value x);

#endif
