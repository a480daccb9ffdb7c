/* Reverse-mode differentiation, function in, functions out. */
#ifndef WHORL_AUTODIFF_AUTODIFF_H
#define WHORL_AUTODIFF_AUTODIFF_H

#include "functions/ir/ir.h"

/* Replaces each _Gradient and SymbolicGradient node in the closure of `root` by TensorFlow's own
 * ops. `root` need not be ordered: origins, controls and pins carry over, so the result can be
 * written as well as run. Gives `root` itself if there is nothing to do. The better the shapes are
 * known, the less is saved. */
MUST_CHECK Status expand_gradients(Function *root, Function **out_root);

#endif
