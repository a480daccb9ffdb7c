/* Watches the MARK instructions of an observed program, for a trace or a profile. */
#ifndef WHORL_EXECUTOR_MACHINE_OBSERVER_H
#define WHORL_EXECUTOR_MACHINE_OBSERVER_H

#include "executor/machine/machine.h"

/* Gives the run an observer, if its options ask for a report. */
MUST_CHECK Status observer_start(Run *run);

/* Writes the reports and frees the observer, if there is one. Fails if one is incomplete. */
MUST_CHECK Status observer_finish(Run *run);

/* The rest do nothing in a run without an observer. */

MUST_CHECK Status observer_mark(const Machine *machine, const Instruction *mark);

/* Ends what a machine that has failed was in the middle of. Its frames are still there. */
void observer_abandon(const Machine *machine);

/* Tells that the _Map now running shares out this many iterations, or why it shares none; and
 * whether they run in lanes. */
void observer_note_sharing(const Machine *machine, int64_t items, const char *objection,
                           bool is_in_lanes);

#endif
