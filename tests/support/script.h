/* A few ops in a row, built and then run once: for ops on handles, which need one another. */
#ifndef WHORL_TESTS_SUPPORT_SCRIPT_H
#define WHORL_TESTS_SUPPORT_SCRIPT_H

#include "tests/support/testing.h"

/* Starts a function without parameters in a library of its own. */
void script_begin(Builder *script);

/* These run the script, check its results or the words of its failure, and free it. */
#define assert_script(script, results, expected)                                                   \
  check_script((script), (results), (expected), NULL, __FILE__, __LINE__)
#define assert_script_fails(script, results, words)                                                \
  check_script((script), (results), NULL, (words), __FILE__, __LINE__)
void check_script(Builder *script, Values results, const char *const *expected, const char *words,
                  const char *file, int line);

/* A variable that holds the tensor in `text`, and its present value. */
Value script_variable(Builder *script, const char *name, const char *text);
Value script_read(Builder *script, Value variable);

#endif
