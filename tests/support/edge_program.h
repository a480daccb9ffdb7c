/* Seeded random programs that look for the optimiser's mistakes: every type, edge values, empty
 * tensors, ops that fail, effects, control edges, lists, and loops of no trips or with early exits.
 *
 * Sums only ever see small whole numbers, so that every result is exact in any order. */
#ifndef WHORL_TESTS_SUPPORT_EDGE_PROGRAM_H
#define WHORL_TESTS_SUPPORT_EDGE_PROGRAM_H

#include "tests/support/sketch.h"

/* The int32 scalar that a program may read and update. The caller gives it a value. */
#define EDGE_VARIABLE "tally"

/* Begins `sketch`, and finishes it as the program of this seed. */
Function *edge_program(Sketch *sketch, uint64_t seed);

#endif
