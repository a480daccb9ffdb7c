/* Turns float32 products into _Dense nodes, which are quicker in two ways. */
#ifndef WHORL_LOWERING_PRODUCTS_DENSE_H
#define WHORL_LOWERING_PRODUCTS_DENSE_H

#include "lowering/optimize.h"

/* A right operand that is a constant, or that a loop does not change, is packed once instead of at
 * each use. A bias that is added to a product alone is added as the product is stored.
 * `root` is ordered, and holds no _Fused, _Tasks or _Map yet. Its signature stays. */
MUST_CHECK Status form_dense_products(Function *root, Evaluator *evaluate, Function **out_root);

#endif
