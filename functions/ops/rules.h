/* Declares the shape rule or the expansion that each row of the op table names. */
#ifndef WHORL_FUNCTIONS_OPS_RULES_H
#define WHORL_FUNCTIONS_OPS_RULES_H

#include "functions/build/array_shorthands.h"
#include "functions/ops/inference.h"

#define OP(name, inputs, outputs, attrs, traits, rule) ShapeRule rule;
#define COMPOSITE(name, inputs, outputs, attrs, traits, expansion) Expansion expansion;
#define BORDER(name, inputs, outputs, attrs, twin)
#define INTERNAL OP
#include "functions/ops/ops.def"

#endif
