/* A While under construction, one variable at a time. Failures stick to the outer builder. */
#ifndef WHORL_FUNCTIONS_BUILD_LOOP_BUILDER_H
#define WHORL_FUNCTIONS_BUILD_LOOP_BUILDER_H

#include "functions/build/builder.h"

/* Must not move until it has ended. The four arrays are by variable. */
typedef struct {
  Builder *outer;
  Builder condition;
  Builder body;
  int count;
  Value *initial;
  Value *tested; /* The condition's parameters. */
  Value *state;  /* The body's parameters. */
  Value *next;   /* The body's results. Each is the state until the caller sets it. */
} LoopBuilder;

/* Starts a loop with room for `capacity` variables. Returns false after a failure; the loop must
 * then not be used. */
bool loop_begin(LoopBuilder *loop, Builder *outer, const char *condition_name,
                const char *body_name, int capacity);

/* The same, with a variable for each parameter of `body`, and room for `extra` more. */
bool loop_begin_like(LoopBuilder *loop, Builder *outer, const Function *condition,
                     const Function *body, const Value *initial, int extra);

/* Each of these adds a variable, and gives its position. `type` covers every iteration. */
int loop_carry(LoopBuilder *loop, Value initial, const Type *type);

/* An int32 that changes by `step` in each iteration. */
int loop_carry_counter(LoopBuilder *loop, Value initial, int step);

/* A list that gains `item`, a value of the body, in each iteration. */
int loop_collect(LoopBuilder *loop, Value item, const Type *item_type);

/* Copy an existing condition or body, whose parameters are the first variables. The first gives
 * the result, and the second sets `next`. */
Value loop_inline_condition(LoopBuilder *loop, const Function *condition, Arena *scratch);
void loop_inline_body(LoopBuilder *loop, const Function *body, Arena *scratch);

/* Builds the While, which runs as long as `proceeds`, a value of the condition, is true. */
Node *loop_end(LoopBuilder *loop, Value proceeds);

#endif
