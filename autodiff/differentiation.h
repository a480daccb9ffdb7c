/* What reverse and forward mode share: the work on one request. */
#ifndef WHORL_AUTODIFF_DIFFERENTIATION_H
#define WHORL_AUTODIFF_DIFFERENTIATION_H

#include "autodiff/activity.h"

typedef struct Differentiation {
  Arena *scratch;
  const Rule *rules[OP_COUNT];
  const Node *request;
  ProgramActivity program;
  const char *name;   /* Differs between requests. */
  Effects repeatable; /* What a loop may do and still be run again. */
  Table derivatives;  /* Those made so far. Each mode has its own keys. */
  int depth;
} Differentiation;

/* Finds the active values, and expands the composites among them. That may rebuild the function
 * that holds the request, so use the result's `request` from then on. */
MUST_CHECK Status differentiation_begin(Arena *scratch, const Node *request,
                                        Differentiation **out_differentiation);

/* Fails unless the derivative of `function` may be begun. The caller counts `depth` down again. */
MUST_CHECK Status differentiation_descend(Differentiation *differentiation,
                                          const Function *function);

/* Gives what is built from now on the origin "the gradient of `node`". */
bool enter_derivative_of(Builder *builder, const Node *node);

/* Completes a step that has its builder and its nodes, and as yet wants no input. Returns false
 * after a failure. */
bool step_begin(Step *step, Differentiation *differentiation, const Value *gradients);

/* Runs the rule of the step's op, or fails for lack of one. */
void step_apply_rule(const Step *step);

/* Builds a function's work: a copy of its body, or a call if it is unfinished. Returns the results,
 * or NULL after a failure. */
Value *build_body(Builder *builder, Function *function, Values operands, Arena *scratch);

/* The outputs of a node, or NULL after a failure. */
Value *build_outputs(Builder *builder, const Node *node);

/* The first node for which node_is_request holds, or NULL. */
const Node *function_first_request(const Function *function);

/* Copies into each scope the paths that its requests need of the scopes around it. In place. */
MUST_CHECK Status complete_closures(Arena *scratch, Function *root);

/* Replaces the stacks that `function` makes by lists. In place. */
MUST_CHECK Status stacks_to_lists(Arena *scratch, Function *function);

/* Each replaces one request, in place. It may leave simpler requests behind. */
typedef Status RequestExpander(Arena *scratch, const Node *request);
MUST_CHECK RequestExpander expand_gradient;
MUST_CHECK RequestExpander expand_tangent;
MUST_CHECK RequestExpander expand_jacobian;
MUST_CHECK RequestExpander expand_symbolic_gradients; /* All those of the request's function. */

#endif
