/* Follows one quality of a value back to the node at which it arose. */
#ifndef WHORL_FUNCTIONS_CAUSE_FOLLOW_H
#define WHORL_FUNCTIONS_CAUSE_FOLLOW_H

#include "functions/cause/trail.h"
#include "functions/support/containers/table.h"

typedef enum {
  QUALITY_DTYPE,
  QUALITY_RANK,
  QUALITY_SIZE,     /* Along one axis. */
  QUALITY_SHAPE,    /* As a whole. */
  QUALITY_OPENNESS, /* That the shape is not known before running. */
} Quality;

typedef struct {
  Value value;
  Quality quality;
  int axis;
} Clue;

/* Zero it, set what is known, and end with tracker_free. */
typedef struct {
  Function *root;        /* Whose closure holds the callers of a function; or NULL. */
  const Origin *context; /* Its chain of callers says which call of several to leave by; or NULL. */

  Library *library; /* Holds all the rest, and the probes. */
  Function *bench;
  Table callers; /* From a function's id to a node that calls it. */
} Tracker;

MUST_CHECK Status tracker_begin(Tracker *tracker);
void tracker_free(Tracker *tracker);

/* Extends the trail, through calls, loops and branches, and leaves `clue` at its source. That is a
 * parameter if the function has no known caller, and a loop if the loop changes the shape. */
MUST_CHECK Status tracker_follow(Tracker *tracker, Clue *clue, Trail *trail);

/* Whether one attribute gives the types of both this input and this output. */
bool op_passes_dtype(Op op, Attrs attrs, int input, int output);

#endif
