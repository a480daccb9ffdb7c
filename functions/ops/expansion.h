/* What expansions share, and the choice of the nodes that have one. */
#ifndef WHORL_FUNCTIONS_OPS_EXPANSION_H
#define WHORL_FUNCTIONS_OPS_EXPANSION_H

#include "functions/build/array_shorthands.h"

/* The expansion of a bound node, or NULL. Each composite has one. So have a few primitives where a
 * rare type or attribute asks for more than their kernels do, so that no kernel, rule or pass meets
 * such a node. */
Expansion *expansion_of(const Node *node);

/* CHOICES("SAME", "VALID") is a list of names that ends with NULL. */
#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

/* The position among `choices` of a string attribute. Fails, and names them, if it is none of them.
 */
MUST_CHECK Status attrs_choice(Attrs attrs, const char *name, const char *const *choices,
                               int *out_position);

/* The same for an expansion. It gives 0 after a failure. */
int expansion_choice(Builder *builder, const Node *node, const char *name,
                     const char *const *choices);

/* Fails the run with `message` unless each element of `holds` is true. */
void build_requirement(Builder *builder, Value holds, const char *message);

/* The same for 0 <= `indices` < `limit`. */
void build_range_check(Builder *builder, Value indices, Value limit, const char *message);

Value build_bitcast(Builder *builder, Value x, DType dtype);

/* The real or the imaginary parts, or the sizes, of complex numbers: `op` is Real, Imag or
 * ComplexAbs. */
Value build_real_of(Builder *builder, Op op, Value x);

/* The size of each element, which is real. */
Value build_magnitude(Builder *builder, Value x);

Value build_complex(Builder *builder, Value real, Value imaginary);

/* `value`, with the gradient of `source` wherever that is finite. */
Value build_straight_through(Builder *builder, Value value, Value source);

#endif
