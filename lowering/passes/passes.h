/* The passes of the optimiser. docs/optimizer.md has their order and what they all keep true. */
#ifndef WHORL_LOWERING_PASSES_PASSES_H
#define WHORL_LOWERING_PASSES_PASSES_H

#include "lowering/pass.h"

/* These take any program, and leave it alone. */

/* Carries types into every callee, and round each loop to a fixed point. Each node stays, with its
 * controls, so the result can still be differentiated and written. */
MUST_CHECK Status specialize_types(Function *root, Function **out_root);

/* Removes what is not needed (see ir.h), down to single loop variables, arm outputs and operands.
 * Controls stay, and so does the signature of `root`. */
MUST_CHECK Status eliminate_dead_code(Function *root, Function **out_root);

/* The same, but a function that has a source keeps its signature, so that its source can be written
 * in its place. */
MUST_CHECK Status eliminate_dead_code_for_writing(Function *root, Function **out_root);

/* Replaces each branch that the fixed tensors decide by the arm that it takes. */
bool node_is_fixed(const Node *node);
MUST_CHECK Status decide_branches(Pipeline *pipeline);

/* Gives each loop the two first variables from which TensorFlow's gradient reads its trips. */
MUST_CHECK Status add_loop_counters(Pipeline *pipeline, Function *function);

/* Replaces composites by their expansions, in place. Simplifying does that too. */
MUST_CHECK Status expand_composites(Pipeline *pipeline, Function *function);

/* The effects for which an ordered program runs a node even if it uses none of its outputs. A draw
 * counts, so that a random stream advances alike whatever is folded away. */
enum { PINNED_EFFECTS = LASTING_EFFECTS | DRAWS_RANDOM };

/* Orders a copy of a program that holds only what is needed. */
MUST_CHECK Status pin_effects(Pipeline *pipeline);

/* Sets `checks` (see ir.h) from what is known of the node now. */
void mark_if_check(Node *node);

/* These take an ordered program, and may edit it in place. None removes the nodes that it makes
 * needless. */

/* Replaces calls by their callees' nodes, as far as a budget allows. */
MUST_CHECK Status inline_calls(Pipeline *pipeline);

/* Specialises each callee to its operands, and simplifies each node on the way. */
MUST_CHECK Status simplify_program(Pipeline *pipeline);

/* Where a loop saves the same constant at each iteration, its reader gets the constant. */
MUST_CHECK Status forward_saved_constants(Pipeline *pipeline);

/* What is popped from a stack gets the shape of all that is pushed on it. */
MUST_CHECK Status shape_popped_values(Pipeline *pipeline);

/* Writes small keyed draws in element-wise steps. */
MUST_CHECK Status expand_small_draws(Pipeline *pipeline, Function *function);

/* Splits large tensors along a short last axis, where that spares more work than it makes. */
MUST_CHECK Status split_components(Pipeline *pipeline, Function *function);

/* Moves work that each iteration would repeat to before its loop. */
MUST_CHECK Status hoist_invariants(Pipeline *pipeline, Function *function);

/* Computes only those columns of a product that are used. */
MUST_CHECK Status narrow_products(Pipeline *pipeline, Function *function);

/* Makes the sum of a batch of products one product, as the gradient of shared weights is. */
MUST_CHECK Status merge_summed_products(Pipeline *pipeline, Function *function);

/* Gives a convolution the padding before it, and the bias, normalisation and rectifier after it. */
MUST_CHECK Status form_convolution_layers(Pipeline *pipeline, Function *function);

/* Makes many thin products in a loop one large product before it or after it. */
MUST_CHECK Status move_loop_products(Pipeline *pipeline, Function *function);

/* Turns a product that sums over one element into a multiplication. */
MUST_CHECK Status expand_outer_products(Pipeline *pipeline, Function *function);

/* Turns a batched float32 product of Transposes into a _PermutedProduct, which copies nothing. */
MUST_CHECK Status form_permuted_products(Pipeline *pipeline, Function *function);

/* Turns float32 products into _Dense nodes, before there is any _Fused, _Tasks or _Map. A right
 * operand that is a constant, or that a loop does not change, is packed once instead of at each
 * use. A bias that is added to a product alone is added as the product is stored. */
MUST_CHECK Status form_dense_products(Pipeline *pipeline);

#endif
