/* Finds how often a loop goes round, where that is known as it starts. */
#ifndef WHORL_FUNCTIONS_ANALYSIS_TRIPS_H
#define WHORL_FUNCTIONS_ANALYSIS_TRIPS_H

#include "functions/build/builder.h"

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

/* The tests that must all hold for a While to go on. */
Bounds loop_bounds(const Node *loop);

/* The number of iterations if constants decide it, else a negative number. */
double loop_constant_trips(const Node *loop);

/* Builds, as an int64, how many iterations are left, counting one that begins with the variables
 * `state`. Where a counter would overflow, it gives too few. `bounds` has no obstacle. */
Value build_trips_left(Builder *builder, const Bounds *bounds, const Value *state);

#endif
