/* A loop's induction variables, and its trip count where that is known as it starts. */
#ifndef WHORL_FUNCTIONS_ANALYSIS_INDUCTION_H
#define WHORL_FUNCTIONS_ANALYSIS_INDUCTION_H

#include "functions/build/builder.h"

/* What a loop's body adds to an int32 or int64 scalar in each iteration, or 0 if that is not a
 * constant of at most 31 bits. */
int64_t counter_step(const Function *body, int variable);

/* Whether a variable of a While is an int32 that goes 0, 1, 2 and so on. */
bool loop_counts_from_zero(const Node *loop, int variable);

/* Whether a value of a While's condition or body is a constant, or a variable that never changes.
 */
bool loop_invariant(const Node *loop, Value value);

enum { MOST_BOUNDS = 4 };

/* A test that holds until a counter has moved to a limit, or past it. */
typedef struct {
  int counter; /* The loop variable. */
  int64_t step;
  Value limit; /* In the condition: a constant, or a variable that the body forwards. */
  bool includes_limit;
} Bound;

typedef struct {
  Bound items[MOST_BOUNDS];
  int count;
  const Node *obstacle; /* Unless NULL, a part of the condition that is no such test. */
} Bounds;

/* The tests that must all hold for a While to go on, but for those that are invariant. */
Bounds loop_bounds(const Node *loop);

/* The iterations of a loop that starts at all, if constants decide it, else a negative number. It
 * is never too few: a test of a counter that may wrap is left out. */
double loop_constant_trips(const Node *loop);

/* Builds, as an int64, how many iterations are left, counting one that begins with the variables
 * `state`. Where a counter would overflow, it gives too few. `bounds` has no obstacle. */
Value build_trips_left(Builder *builder, const Bounds *bounds, const Value *state);

#endif
