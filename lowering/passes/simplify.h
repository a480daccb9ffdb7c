/* Simplifies the nodes of a ordered function one by one, as they are built. A node that is replaced
 * stays behind unused, for eliminate_dead_code. */
#ifndef WHORL_LOWERING_PASSES_SIMPLIFY_H
#define WHORL_LOWERING_PASSES_SIMPLIFY_H

#include "functions/analysis/failures.h"
#include "functions/build/builder.h"
#include "lowering/passes/passes.h"

/* One for each function that is being built. Failures stick to the builder. */
typedef struct {
  Builder *builder;
  Arena *scratch;
  Evaluator *evaluate;
  Table computed; /* The nodes so far, by what they compute. */
  uint64_t write_count;
} Simplifier;

/* Sets `outputs` to the simplest values that equal those of `node`, which was just built from
 * simplified inputs. Every new node must come here. Accepts NULL. */
void simplify_node(Simplifier *simplifier, Node *node, Value *outputs);

/* Builds a node of one output and simplifies it. */
Value simplify_build(Simplifier *simplifier, Op op, Values inputs, Attrs attrs);

/* Simplifies a node of one output that the caller has just built. */
Value simplify_value(Simplifier *simplifier, Value value);

/* The known `shape` as a constant. */
Value simplify_shape(Simplifier *simplifier, const Shape *shape);

/* Two sets of rules for a pure node of one output. Each gives a simpler value, or "none". */
Value simplify_arithmetic(Simplifier *simplifier, const Node *node);
Value simplify_structure(Simplifier *simplifier, const Node *node);

/* Whether each element of `value` is known to be `number`. */
bool value_is_all(Value value, double number);

/* The same for zero, but not a negative one. */
bool value_is_padding(Value value);

#endif
