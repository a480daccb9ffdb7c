/* What a gradient rule sees, and the table of rules.
 *
 * A rule builds ordinary ops on the forward node's inputs and outputs. It need not know whether
 * those will be saved or recomputed, and each op that it builds has a rule too. Forward mode
 * transposes the same rules, so they are linear in the gradient, and pass it to no loop or branch.
 *
 * The gradient of a tensor has its type and shape. That of a list is a list of the same length, in
 * which an unset element is zero; of an optional, an optional of the same components; of a
 * variable's handle, a tensor shaped like the variable. */
#ifndef WHORL_AUTODIFF_RULE_H
#define WHORL_AUTODIFF_RULE_H

#include "functions/build/array_shorthands.h"
#include "functions/build/list_shorthands.h"

/* One node's turn in a reverse sweep. At least one of its outputs has a gradient. */
typedef struct {
  Builder *builder;
  const Node *node;   /* The forward node, in the builder's function. */
  Value gradient;     /* Of output 0, or "none". */
  const Node *source; /* The node of which `node` is a copy, or that itself. */

  /* Rules see the rest only through the functions below. */
  struct Differentiation *differentiation;
  const Node *real_node;  /* If an override gave `node` another op, the true one; else NULL. */
  struct Sweep *sweep;    /* NULL in forward mode. */
  const Value *gradients; /* By output. */
  Value **sums;           /* By input: where its gradient gathers, or NULL if it is not wanted. */
  bool keeps_broadcast;   /* An element-wise rule is applied to a tangent. */
} Step;

/* Gives the gradient of input 0. The others have none. */
typedef Value FirstRule(const Step *step);

/* Gives the gradient of one input that needs it, or "none" for zero. */
typedef Value EachRule(const Step *step, int input);

/* Hands out the gradients of all inputs itself, through step_give. */
typedef void WholeRule(const Step *step);

/* A rule has one of these functions. With none, the op is a constant to the gradient. */
typedef struct {
  Op op;
  FirstRule *first;
  EachRule *each;
  WholeRule *whole;
} Rule;

typedef struct {
  const Rule *items;
  int count;
} Rules;

/* One for each file in autodiff/rules/. */
extern const Rules source_rules, unary_rules, binary_rules, shape_rules, slice_rules, layout_rules,
    gather_rules, reduce_rules, linear_algebra_rules, decomposition_rules, sampling_rules,
    network_rules, image_rules, special_rules, signal_rules, list_rules, ragged_rules,
    tensor_array_rules, solver_rules, sampler_rules, collective_rules;

/* Sets the entry of each op that has a rule, and leaves the others alone. */
void rules_index(const Rule *table[OP_COUNT]);

static inline Value step_input(const Step *step, int input) {
  return step->node->inputs[input];
}

static inline Value step_output(const Step *step, int output) {
  return node_output(step->real_node ? step->real_node : step->node, output);
}

/* The gradient of an output, or "none". */
Value step_gradient(const Step *step, int output);

/* The same, with zeros in place of "none". */
Value step_gradient_or_zeros(const Step *step, int output);

/* Those of all outputs, with room for `extra` values behind them. NULL after a failure. */
Value *step_gradients_or_zeros(const Step *step, int extra);

/* Whether anything depends on the gradient of this input. */
bool step_wants(const Step *step, int input);

/* Adds to the gradient of an input, if it is wanted. Accepts "none". */
void step_give(const Step *step, int input, Value gradient);

/* Whether a wanted input has gathered any gradient so far. */
bool step_holds(const Step *step, int input);

/* Takes away what a wanted input has gathered so far, or gives zeros. A rule that touches only a
 * part of it updates that part and gives the whole back, which happens in place. */
Value step_take(const Step *step, int input);

/* Adds the output's gradient to the part of input 0's that a StridedSlice would select. */
void step_give_to_slice(const Step *step, Value begin, Value end, Value strides, Attrs masks);

/* For an element-wise op: sums `gradient`, shaped like the output, to the shape of an input. */
Value step_unbroadcast(const Step *step, int input, Value gradient);

/* Builds `op` like the node, but on the output's gradient in place of input 0. */
Value step_apply(const Step *step, Op op);

/* Whether the node writes a slot of a list whose earlier gradient nobody will look at. */
bool step_fills_fresh_slot(const Step *step);

/* A name that is the same throughout one gradient and differs between gradients. */
const char *step_gradient_name(const Step *step);

/* Fails the gradient, because none is defined for this input. Gives "none". */
Value step_refuse(const Step *step, int input);

/* Rules that many ops share. */
FirstRule pass_gradient;    /* The output's gradient as it is. */
FirstRule same_op_gradient; /* For an op that is its own adjoint. */

/* Shorthands for rules. */

/* 1 where `x` equals `y` and 0 elsewhere, in their type. */
Value build_matches(Builder *builder, Value x, Value y);

/* `x` where `mask` holds, and zero elsewhere. */
Value build_masked(Builder *builder, Value mask, Value x);

/* The sum of all elements. */
Value build_total(Builder *builder, Value x);

/* The gradient of a scalar that fills what `part` does not account for of `whole`. */
Value build_leftover(Builder *builder, Value whole, Value part);

/* A tensor of `value` in the shape of `like`. Only that shape is needed, never the elements. */
Value build_filled_like(Builder *builder, Value like, double value);

/* The zero gradient of any value. `dtype` is the gradient's, which a handle may not tell. */
Value build_zero_gradient(Builder *builder, Value primal, DType dtype);

/* The sum of two gradients of one value. Either may be "none". */
Value build_gradient_sum(Builder *builder, Value a, Value b);

/* The complex conjugate, or `x` itself if it is real. */
Value build_conjugate(Builder *builder, Value x);

/* `x` in the shape of `like`; `x` itself if it is known to have that. */
Value build_reshape_like(Builder *builder, Value x, Value like);

/* Element i along `axis` is x[i + distance], counted around the ends. */
Value build_neighbours(Builder *builder, Value x, Value axis, int64_t distance);

/* The components of an optional. */
Node *build_optional_value(Builder *builder, Value optional, const DType *dtypes,
                           const Shape *shapes, int count);

/* Sums `gradient`, which has the shape of all `operands` broadcast, to the shape of one of them. */
Value build_unbroadcast(Builder *builder, Value gradient, Values operands, int which);

/* The same for one operand that was broadcast to the shape of `gradient`. */
Value build_sum_like(Builder *builder, Value gradient, Value operand);

#endif
