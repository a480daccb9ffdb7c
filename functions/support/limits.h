/* The fixed limits on what Whorl accepts. docs/limits.md gives the reason for each. */
#ifndef WHORL_FUNCTIONS_SUPPORT_LIMITS_H
#define WHORL_FUNCTIONS_SUPPORT_LIMITS_H

#include <stdint.h>

enum {
  MAX_RANK = 12,
  /* Loops, branches and calls inside one another, other than by recursion. Passes may recurse
   * this deep, so their frames must stay small. */
  MAX_NESTING = 1200,
  /* Lists or optionals inside one another that a Type describes; deeper ones are just unknown. */
  MAX_TYPE_DEPTH = 8,
  /* The inputs, or the outputs, of one node. */
  MAX_ARITY = 1 << 20,
  DEFAULT_CALL_DEPTH = 100000,
};

#define MAX_TENSOR_BYTES (INT64_C(1) << 40)

#endif
