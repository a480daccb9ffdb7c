/* Asking for gradients in tests, and checking them against finite differences. */
#ifndef WHORL_TESTS_SUPPORT_GRADIENTS_H
#define WHORL_TESTS_SUPPORT_GRADIENTS_H

#include "tests/support/testing.h"

enum { MOST_CHECKED_VALUES = 12 }; /* Parameters, or results, of a function that is checked. */

/* A _Gradient node with no seeds. A handle among `wrt` must know its variable's type. Here and
 * below, a negative `remat` asks for so many checkpoints instead. */
Node *build_gradient(Builder *builder, Values of, Values wrt, int remat);

/* A function of the same parameters that gives one float64, which depends on each element of each
 * floating or complex result in its own way, and on none linearly. */
Function *loss_of(Function *function);

/* A function of the same parameters that gives the gradient of the results' sum with respect to
 * each floating or complex one. It still holds its _Gradient node. */
Function *gradient_request_of(Function *function, int remat);

typedef struct {
  int order; /* How many derivatives to check, each of a loss of the one before. */
  int remat;
  bool coarse;       /* Whether something on the way has only the precision of float32. */
  const char *label; /* For a failure's message. */
} GradientCheck;

/* Compares the gradients with central differences, along a few directions for each parameter.
 * Floating inputs are float64 or complex128. */
void assert_gradients(Function *function, Tensor *const *inputs, GradientCheck check);

#endif
