/* Gathers failures that do not end the work, to report them as one. A zeroed Problems is empty. */
#ifndef WHORL_FUNCTIONS_SUPPORT_PROBLEMS_H
#define WHORL_FUNCTIONS_SUPPORT_PROBLEMS_H

#include "functions/support/buffer.h"

typedef struct {
  int count;
  StatusCode code; /* Of the first. */
  Buffer text;
} Problems;

/* Takes over a failure. Accepts success too. */
void problems_add(Problems *problems, Status status);

/* Whether one more would only be counted, so that it is not worth explaining. */
bool problems_are_many(const Problems *problems);

/* Success if there are none; else one failure that lists them. They are spent. */
MUST_CHECK Status problems_finish(Problems *problems);

#endif
