/* The passes that only `optimize` runs. Each takes and gives a ordered program, and keeps what it
 * needs for itself in `scratch`. None removes the nodes that it makes needless. */
#ifndef WHORL_LOWERING_PASSES_PASSES_H
#define WHORL_LOWERING_PASSES_PASSES_H

#include "lowering/optimize.h"

/* The effects for which a ordered program runs a node even if it uses none of its outputs. A draw
 * counts, so that a random stream advances alike whatever is folded away. */
enum { PINNED_EFFECTS = LASTING_EFFECTS | DRAWS_RANDOM };

/* Settles a copy of a program that holds only what is needed. */
MUST_CHECK Status pin_effects(Arena *scratch, Function *root, Function **out_root);

/* Replaces calls by their callees' nodes, as far as a budget allows. */
MUST_CHECK Status inline_calls(Arena *scratch, Function *root, Function **out_root);

/* Specialises each callee to its operands, and simplifies each node on the way. Sets
 * `*out_unfinished` if it has left work for a second run. */
MUST_CHECK Status simplify_program(Arena *scratch, Function *root, Evaluator *evaluate,
                                   Function **out_root, bool *out_unfinished);

/* These edit in place, and set `*out_changed` if they do. */

/* Where a loop saves the same constant at each iteration, its reader gets the constant. */
MUST_CHECK Status forward_saved_constants(Arena *scratch, Function *root, bool *out_changed);

/* What is popped from a stack gets the shape of all that is pushed on it. */
MUST_CHECK Status shape_popped_values(Arena *scratch, Function *root, bool *out_changed);

/* Moves work that each iteration would repeat to before its loop. */
MUST_CHECK Status hoist_invariants(Arena *scratch, Function *root, bool *out_changed);

/* Computes only those columns of a product that are used. */
MUST_CHECK Status narrow_products(Arena *scratch, Function *root, bool *out_changed);

/* Gives a convolution the padding before it, and the bias, normalisation and rectifier after it. */
MUST_CHECK Status form_convolution_layers(Arena *scratch, Function *root, bool *out_changed);

/* Makes many thin products in a loop one large product before it or after it. */
MUST_CHECK Status move_loop_products(Arena *scratch, Function *root, bool *out_changed);

#endif
