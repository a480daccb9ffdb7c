/* Finds the real names that are nearest to a mistyped one. */
#ifndef WHORL_FUNCTIONS_SUPPORT_NEAREST_H
#define WHORL_FUNCTIONS_SUPPORT_NEAREST_H

#include "functions/support/memory.h"

enum { MOST_SUGGESTED = 3 };

/* It borrows the names. */
typedef struct {
  Bytes typed;
  int limit; /* The greatest distance that is still worth showing. */
  int count;
  const char *names[MOST_SUGGESTED];
  int distances[MOST_SUGGESTED];
} Nearest;

Nearest nearest_begin(Bytes typed);

/* Offers one real name. */
void nearest_consider(Nearest *nearest, const char *name);

/* Notes "did you mean ...?", if any name was near enough. */
MUST_CHECK Status nearest_note(Status status, const Nearest *nearest);

#endif
