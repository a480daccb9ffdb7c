/* Cuts a function that holds both passes into a forward and a backward one. */
#ifndef WHORL_AUTODIFF_SPLIT_H
#define WHORL_AUTODIFF_SPLIT_H

#include "autodiff/derivative.h"

/* (parameters..., seeds and gradients so far...) -> (results..., gradients...) */
typedef struct {
  const Function *function;
  const Function *source;      /* For the name, and the numbers of parameters and results. */
  int first_backward;          /* The nodes from this position on are the backward pass. */
  const uint8_t *flags;        /* The plan's, for the source's parameters. */
  bool has_variable_residuals; /* Whether RESIDUAL_VARIABLE may be used. */
} Joint;

/* The residuals live in `scratch`. */
MUST_CHECK Status split_joint(Arena *scratch, const Joint *joint, Derivative *out_derivative);

#endif
