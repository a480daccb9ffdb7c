/* Marks the work that may run on several threads: with _Map, a loop's iterations; with _Tasks,
 * nodes that do not depend on each other. */
#ifndef WHORL_LOWERING_PARALLEL_PARALLELIZE_H
#define WHORL_LOWERING_PARALLEL_PARALLELIZE_H

#include "lowering/pass.h"

/* The last pass before compiling. It edits an ordered program in place. If the pipeline `explains`,
 * each loop that stays serial also gets the reason, for loop_serial_reason. */
MUST_CHECK Status parallelize(Pipeline *pipeline);

/* Why a While has no _Map, as a clause for people; "" if it has one, or if nobody asked. */
const char *loop_serial_reason(const Node *loop);

/* The same for why a While does not run in lanes; "" inside the lanes of another. */
const char *loop_scalar_reason(const Node *loop);

/* Gives a _BlockMap with lanes to each loop for which that pays. It comes before fusion. */
MUST_CHECK Status vectorize_loops(Pipeline *pipeline);

#endif
