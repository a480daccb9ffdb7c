/* Recognises the variables of a loop that count its iterations. */
#ifndef WHORL_FUNCTIONS_ANALYSIS_COUNTERS_H
#define WHORL_FUNCTIONS_ANALYSIS_COUNTERS_H

#include "functions/ir/ir.h"

/* What a loop's body adds to an int32 or int64 scalar in each iteration, or 0 if that is not a
 * constant of at most 31 bits. */
int64_t counter_step(const Function *body, int variable);

#endif
