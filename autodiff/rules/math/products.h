/* Derivatives of products of many factors. They never divide by a factor, so they hold at zeros and
 * infinities, at every order, and where the whole product underflows. */
#ifndef WHORL_AUTODIFF_RULES_MATH_PRODUCTS_H
#define WHORL_AUTODIFF_RULES_MATH_PRODUCTS_H

#include "autodiff/rule.h"

/* For each element of `x`, the product of the others that Prod would join it with. */
Value build_others_over_axes(Builder *builder, Value x, Value axes);

/* The same for UnsortedSegmentProd. */
Value build_others_in_segments(Builder *builder, Value x, Value segments);

/* The gradient of Cumprod, given that of its result. */
Value build_running_product_gradient(Builder *builder, Value x, Value gradient, Value axis,
                                     bool exclusive, bool reverse);

#endif
