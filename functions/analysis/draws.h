/* Recognises the draws that depend only on a pair of seeds. */
#ifndef WHORL_FUNCTIONS_ANALYSIS_DRAWS_H
#define WHORL_FUNCTIONS_ANALYSIS_DRAWS_H

#include "functions/ir/ir.h"

typedef struct {
  Op op; /* The op that takes a shape and the seeds, and gives the same numbers. */
  Value seeds;
} SeededDraw;

/* Whether the node is such a draw, or takes a key and a counter that were just made from seeds. */
bool draw_of_seeds(const Node *node, SeededDraw *out_draw);

#endif
