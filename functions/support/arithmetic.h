/* Arithmetic on counts and sizes. */
#ifndef WHORL_FUNCTIONS_SUPPORT_ARITHMETIC_H
#define WHORL_FUNCTIONS_SUPPORT_ARITHMETIC_H

#include <stdint.h>

static inline int64_t lesser(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static inline int64_t greater(int64_t a, int64_t b) {
  return a > b ? a : b;
}

/* The quotient, rounded up, of a count by a positive number. */
static inline int64_t divide_up(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

#endif
