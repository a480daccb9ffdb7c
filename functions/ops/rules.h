/* Declares the shape rule or the expansion that each row of the op table names. */
#ifndef WHORL_FUNCTIONS_OPS_RULES_H
#define WHORL_FUNCTIONS_OPS_RULES_H

#include "functions/ops/expansion.h"
#include "functions/ops/inference.h"

#define OP(name, inputs, outputs, attrs, traits, rule) ShapeRule rule;
#define COMPOSITE(name, inputs, outputs, attrs, traits, expansion) Expansion expansion;
#define BORDER(name, inputs, outputs, attrs, twin)
#define INTERNAL OP
#include "functions/ops/ops.def"

Expansion expand_regularized_least_squares; /* See expansion_of. */

#endif
