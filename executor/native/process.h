/* Runs another program, without a shell. */
#ifndef WHORL_EXECUTOR_NATIVE_PROCESS_H
#define WHORL_EXECUTOR_NATIVE_PROCESS_H

#include "functions/support/memory.h"

/* Asked every few milliseconds whether to give up. Zeroed, it never does. */
typedef struct {
  bool (*is_wanted)(void *context);
  void *context;
} Stop;

/* Runs the program at words[0] on `input`, and waits for it for at most `seconds`. `words` ends
 * with NULL. What it prints is hidden, but for one line of it in a failure. */
MUST_CHECK Status process_run(const char *const *words, Bytes input, double seconds, Stop stop);

#endif
