/* What the ways to reverse a loop share: saving everything, `remat`, and binomial checkpoints.
 *
 * Gradients of a loop's variables are packed: they leave out the variables that have none. A
 * function that gives an array gives NULL after a failure. */
#ifndef WHORL_AUTODIFF_LOOP_H
#define WHORL_AUTODIFF_LOOP_H

#include "autodiff/sweep.h"
#include "functions/build/loop_builder.h"

/* One forward While. */
typedef struct {
  const Value *initial;
  Node *node;
  Value trips;
  Value *lists; /* Of what it has kept. */
} Run;

typedef struct {
  Arena *scratch;
  const Node *node;
  Function *condition;
  Function *body;
  const FunctionActivity *activity; /* The body's. */
  int width;                        /* The number of variables. */
  Plan plan;
  int64_t *steps; /* By variable: what each iteration adds to a counter. */
  const Derivative *derivative;
  Value *reads;          /* By residual: the value of a variable that the loop does not change. */
  int table_rows;        /* Its trips, if it may save small values in tensors; else 0. */
  int segment;           /* Or 0 without remat. */
  int checkpoints;       /* How many states it may hold, or 0 for any number. */
  bool *is_checkpointed; /* With either of those, by variable: whether it is part of a state. */
  Run run;
} Loop;

/* The most iterations of a run. */
typedef struct {
  Value count;   /* "None" for no limit. */
  bool is_exact; /* The loop is known to go on so long, so its condition is left out. */
} Limit;

static inline const Type *loop_variable_type(const Loop *loop, int variable) {
  return value_type(function_parameter(loop->body, variable));
}

/* Starts with the variables of the original loop, and room for `extra` more. */
bool begin_forward_loop(LoopBuilder *made, Builder *builder, const Loop *loop, const Value *initial,
                        int extra);

/* Runs the loop and keeps nothing. Gives the state after it. */
Value *run_plainly(Builder *builder, const Loop *loop, const Value *initial, Limit limit, Run *run);

/* Runs it and keeps the residuals of each iteration, in one list or table for each. */
bool run_saving(Builder *builder, const Loop *loop, const Value *initial, Limit limit, Run *run);

/* Makes `after` the next state of a forward loop over segments. Accepts NULL. */
void advance_by_segment(LoopBuilder *made, const Loop *loop, const Value *after);

/* A loop that counts `trips` down in its variable 0, and carries the gradients after that. It has
 * room for a list for each variable, and one more. The end gives the gradients after it. */
bool begin_reversed_loop(LoopBuilder *made, Builder *builder, const Loop *loop, Value trips,
                         const Value *gradients);
Value *end_reversed_loop(LoopBuilder *made, const Loop *loop, const Value *gradients);

/* Carries gradients from the end of what run_saving built to its start. */
Value *reverse_saving_run(Builder *builder, const Loop *loop, const Run *run,
                          const Value *gradients);

Value build_saved_item(Builder *builder, Value list, Value index, const Type *type);

/* binomial.c */
bool run_binomial(Builder *builder, const Loop *loop, const Value *initial, Run *run);
Value *reverse_binomial(Builder *builder, const Loop *loop, const Value *gradients);

#endif
