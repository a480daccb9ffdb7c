/* What the two rewrites of a loop's products share. Each plans on the old loop, and then builds its
 * part of the new one. */
#ifndef WHORL_LOWERING_PRODUCTS_LOOP_PRODUCTS_H
#define WHORL_LOWERING_PRODUCTS_LOOP_PRODUCTS_H

#include "functions/analysis/uses.h"
#include "functions/build/list_shorthands.h"
#include "functions/build/loop_builder.h"
#include "functions/build/rewriter.h"

/* The most elements that either rewrite holds at a time. */
enum { CHUNK_ELEMENTS = 1 << 20 };

/* `count` rows of a matrix from `first` on; or columns, if `axis` is 1. */
Value build_matrix_band(Builder *builder, Value matrix, int axis, int64_t first, int64_t count);

/* A product of which the rows that a counter selects of a sequence are a factor:
 *
 *   [before, sequence[counter], after] weights + bias   (all but the sequence may be missing) */
typedef struct {
  const Node *product;
  const Node *read;
  const Node *join; /* The ConcatV2, or NULL. */
  const Node *sum;  /* What adds the bias, or NULL. */
  Value bias;
  Value counter;
  Value limit;     /* Of the counter, in the condition. */
  bool is_chunked; /* It takes one more loop variable. */
} Projection;

/* Whether `node`, in the body of `loop`, is such a product, and it pays to form it for the whole
 * sequence at once. */
bool projection_find(const Node *loop, const Uses *uses, const Node *node,
                     Projection *out_projection);

/* Builds that before the loop, and gives what stands in the body for the product or its sum.
 * `inside` maps the old body to that of `loop`. */
Value projection_build(LoopBuilder *loop, Rewriter *inside, const Projection *projection);

/* A step `sum + a' b` of a variable that the loop only adds to. */
typedef struct {
  int variable;
  const Node *sum;
  const Node *product;
  bool is_chunked; /* The factors are multiplied whenever they fill a chunk. */
  int first_list;  /* The new variable that collects a; the next one collects b. */
} Term;

typedef ARRAY_OF(Term) TermArray;

/* Lists the terms for which it pays to collect the factors, and multiply once after the loop. */
MUST_CHECK Status terms_find(Arena *arena, const Node *loop, const Uses *uses,
                             TermArray *out_terms);

/* Collects the factors, and gives what stands in the body for the sum. */
Value term_collect(LoopBuilder *loop, Rewriter *inside, Term *term);

/* The total of a term over all iterations of `finished`. */
Value term_total(Builder *builder, const Node *finished, const Term *term);

#endif
