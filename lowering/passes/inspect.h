/* Passes that add nodes through which a user looks into a run. Those nodes are ordinary effects, so
 * the optimiser keeps them in order, and their failures name each loop's iteration. */
#ifndef WHORL_LOWERING_PASSES_INSPECT_H
#define WHORL_LOWERING_PASSES_INSPECT_H

#include "lowering/pass.h"

typedef struct Probes {
  bool checks_numerics;
  const char *const *watched; /* Names of nodes, or of single outputs. */
  int watched_count;
} Probes;

/* Prints each watched value whenever it is computed. Fails on a name that the program lacks. It
 * comes before differentiation, which repeats no effect when it computes a value again. */
MUST_CHECK Status add_watches(Pipeline *pipeline);

/* Follows each op on floating values with a _CheckFinite. */
MUST_CHECK Status add_numeric_checks(Pipeline *pipeline, Function *function);

#endif
