/* Builds loops and branches from imperative code: the caller assigns to variables, and each While
 * and If gets the results that those assignments call for. Failures stick to the builder. */
#ifndef WHORL_COMPAT_DATASETS_FLOW_H
#define WHORL_COMPAT_DATASETS_FLOW_H

#include "functions/build/array_shorthands.h"
#include "functions/build/loop_builder.h"

enum { MOST_VARIABLES = 4096 };

typedef struct {
  Builder *builder; /* Of the innermost loop or arm. */
  Arena *scratch;
  int count;
  Value variables[MOST_VARIABLES]; /* One that is declared in a loop or an arm ends with that. */
} Flow;

/* Adds a variable. */
Value *flow_declare(Flow *flow, Value initial);

/* Adds a row of variables that have no values yet. `count` is at most MOST_VARIABLES. */
Value *flow_declare_row(Flow *flow, const DType *dtypes, int count);

/* flow_if, the statements of one arm, perhaps flow_else and those of the other, flow_end_if. */
typedef struct {
  Builder *outer;
  Builder arms[2];
  Value predicate;
  Values before;
  Values after_then; /* Its items are NULL while that arm is being built. */
} FlowBranch;

void flow_if(Flow *flow, FlowBranch *branch, Value predicate);
void flow_else(Flow *flow, FlowBranch *branch);
void flow_end_if(Flow *flow, FlowBranch *branch);

/* flow_while, the condition, flow_do with its result, the body, flow_end_while. */
typedef struct {
  LoopBuilder loop;
  Value proceeds;
} FlowLoop;

void flow_while(Flow *flow, FlowLoop *loop);
void flow_do(Flow *flow, FlowLoop *loop, Value proceeds);
void flow_end_while(Flow *flow, FlowLoop *loop);

/* Has each effect of a function wait for the one before, since a file keeps no order but that of
 * its edges. Gives the last, or NULL. The loops and branches above do it themselves. */
Node *chain_effects(Builder *builder);

/* `value`, once `effect` has happened, unless that is NULL. */
Value build_after(Builder *builder, Value value, Node *effect);

/* Scalars. `flow_with` gives `op(x, number)`. */
Value flow_bool(Flow *flow, bool value);
Value flow_with(Flow *flow, Op op, Value x, double number);
Value flow_binary(Flow *flow, Op op, Value x, Value y);
Value flow_not(Flow *flow, Value x);
void flow_add(Flow *flow, Value *variable, int amount);

/* Fails the run with `message` unless `holds`. */
void flow_require(Flow *flow, Value holds, const char *message);

#endif
