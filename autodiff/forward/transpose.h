/* Tangents from a reverse pass, for what has no forward mode of its own. */
#ifndef WHORL_AUTODIFF_FORWARD_TRANSPOSE_H
#define WHORL_AUTODIFF_FORWARD_TRANSPOSE_H

#include "autodiff/differentiation.h"

typedef struct Transposition Transposition;

struct Transposition {
  Builder *builder;
  Values outputs;
  const DType *active; /* By output: DTYPE_INVALID if its tangent is not wanted. NULL for all. */
  Values tangents;     /* By input; "none" for zero. */

  /* Builds the gradient of each input, given one for each output. NULL after a failure. */
  const Value *(*pull_back)(const Transposition *transposition, const Value *seeds);
  const void *context;

  /* A registered gradient in the pass that is not known to be linear, if there is one. */
  const Function *suspect;
  bool is_repeatable; /* Whether the pass may be built inside a loop. */
};

/* Sets the wanted ones of `out_tangents`, which all start as "none". With a suspect, they fail to
 * compute if the pass turns out not to be linear in its seeds. */
void build_transposition(const Transposition *transposition, Value *out_tangents);

/* Whether the registered gradient of `call` is sure to be linear in the gradients that it takes,
 * with nothing that hides this from its own derivative. */
MUST_CHECK Status prove_gradient_linear(Arena *scratch, const Node *call, bool *out_is_linear);

#endif
