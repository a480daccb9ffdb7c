/* The way that a value took from where it arose, told backwards in a failure's notes. */
#ifndef WHORL_FUNCTIONS_CAUSE_TRAIL_H
#define WHORL_FUNCTIONS_CAUSE_TRAIL_H

#include "functions/ir/ir.h"

typedef struct {
  const Origin *origin;
  Op op;
  Type type;
} TrailStep;

typedef struct {
  ARRAY_OF(TrailStep) steps; /* The last is where the value arose. */
  bool shows_shapes;
} Trail;

/* Adds a step. It replaces the last one if that is part of the same node of the user's, or only
 * handed the value on. */
MUST_CHECK Status trail_extend(Arena *arena, Trail *trail, TrailStep step);

/* Appends "the variable 'weights'" or "'sum' (AddV2)", for the last step of a trail. */
void trail_print_source(Buffer *buffer, const Trail *trail);

/* Notes a line for each step, but for the middle of a long trail. */
MUST_CHECK Status trail_note_steps(Status status, const Trail *trail);

/* Notes "SUBJECT has its QUALITY from SOURCE", and then the steps if there are several. */
MUST_CHECK Status trail_note(Status status, const Trail *trail, const char *subject,
                             const char *quality);

#endif
