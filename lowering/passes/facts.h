/* What is known of the operands of a loop, a branch or a call, beyond their types. */
#ifndef WHORL_LOWERING_PASSES_FACTS_H
#define WHORL_LOWERING_PASSES_FACTS_H

#include "functions/ir/ir.h"

/* Facts come in rows, one for each operand. */
typedef struct {
  Type type;
  Tensor *constant; /* Its value, or NULL. */
  int twin;         /* The first operand that is known to equal it, which may be itself. */
  bool is_stand_in;
} Fact;

/* The types of `values` and which are stand-ins; with `of_values`, constants and twins too. */
MUST_CHECK Status facts_gather(Arena *arena, Values values, bool of_values, Fact **out_facts);

/* Only what the parameters of `function` declare. */
MUST_CHECK Status facts_declared(Arena *arena, const Function *function, Fact **out_facts);

bool facts_equal(const Fact *a, const Fact *b, int count);

/* Keeps in `facts` only what `other` says too. New types live in `arena`. */
MUST_CHECK Status facts_join(Arena *arena, Fact *facts, const Fact *other, int count);

/* Weakens the facts about a loop's variables until they also hold for the results of `body`, which
 * was built on them. Sets `*out_changed` if it had to. */
MUST_CHECK Status facts_advance(Arena *scratch, Fact *facts, const Function *body,
                                bool *out_changed);

#endif
