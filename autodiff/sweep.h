/* One function's forward copy and reverse sweep, both built into one builder. */
#ifndef WHORL_AUTODIFF_SWEEP_H
#define WHORL_AUTODIFF_SWEEP_H

#include "autodiff/derivative.h"
#include "functions/build/rewriter.h"

typedef struct Sweep {
  Differentiation *differentiation;
  Builder *builder;
  const FunctionActivity *activity;
  const uint8_t *parameters; /* The plan's, or NULL in the function that holds the request. */
  Rewriter rewriter;
  Value *gradients; /* By the number of an accumulator: what it has gathered so far. */
  int *last_uses;   /* By the number of an accumulator: the id of its last active consumer. */
  void **records;   /* By node id: what a control node's forward half leaves for its other half. */
  bool *follows_write; /* By node id: whether it writes a variable, or may follow a write. */
  bool *is_carried;    /* By node id: whether it depends on a CARRIED parameter. */
} Sweep;

/* Failures stick to the builder. Values are the source function's, and gradients the builder's. */

/* Copies the parameters. Returns false after a failure; the sweep must then not be used. */
bool sweep_begin(Sweep *sweep, Differentiation *differentiation, Builder *builder,
                 const Function *source, const uint8_t *parameters);

/* Says that `value` will have a gradient before the reverse sweep starts. */
void sweep_expect(Sweep *sweep, Value value);

/* Copies the nodes before position `end`. Active control flow also saves its residuals. */
void sweep_forward(Sweep *sweep, int end);

/* Carries the gradients back through the nodes before position `end`. */
void sweep_backward(Sweep *sweep, int end);

/* Adds to the gradient of `value`, if it is active. Accepts "none". */
void sweep_give(Sweep *sweep, Value value, Value gradient);

/* The zero gradient of `value`, of `dtype`. */
Value sweep_zeros(const Sweep *sweep, Value value, DType dtype);

/* The gradient of a value that is its own accumulator, or zeros of `dtype`. */
Value sweep_total(Sweep *sweep, Value value, DType dtype);

/* Whether the active `value` will have gathered a gradient when the sweep comes back to `node`. */
bool sweep_gathers_after(const Sweep *sweep, Value value, const Node *node);

/* Whether control flow should sum an operand's gradient apart, instead of taking the sum so far.
 * If the node lies in a map, that would tie each iteration to the one before. */
bool sweep_sums_apart(const Sweep *sweep, const Node *node, Value operand);

/* What the plan says of the parameter that `value` hands on; 0 if there is none. */
unsigned sweep_parameter_flags(const Sweep *sweep, Value value);

/* Builds the read that a RESIDUAL_VARIABLE of `node` asks for, and makes it a control of what
 * follows. */
Value sweep_read_variable(Sweep *sweep, const Node *node, Value handle, const Residual *residual);

/* The two halves of each kind of control flow. The forward half gives the node that stands for
 * `node`, and sets its record. */
Node *loop_forward(Sweep *sweep, const Node *node);
Node *branch_forward(Sweep *sweep, const Node *node);
Node *call_forward(Sweep *sweep, const Node *node);
WholeRule loop_backward;
WholeRule branch_backward;
WholeRule call_backward;
WholeRule registered_backward;

#endif
