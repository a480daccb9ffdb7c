/* What a reduction does, for the passes that write it in other ops. */
#ifndef WHORL_FUNCTIONS_ANALYSIS_REDUCTIONS_H
#define WHORL_FUNCTIONS_ANALYSIS_REDUCTIONS_H

#include "functions/ir/ir.h"

/* A bit for each axis that a node reduces, if a constant names them; or 0. */
unsigned reduced_axis_set(const Node *reduction);

/* The element-wise op that combines two of its terms, or OP_COUNT if there is none. The terms of a
 * floating Mean are added, and their sum is yet to be divided. */
Op reduction_combination(const Node *reduction);

#endif
