/* Watches the MARK instructions of an observed program, for a trace or a profile. */
#ifndef WHORL_EXECUTOR_MACHINE_OBSERVER_H
#define WHORL_EXECUTOR_MACHINE_OBSERVER_H

#include "executor/machine/machine.h"

/* Gives the run an observer, if its options ask for a report. */
MUST_CHECK Status observer_start(Run *run);

/* Ends whatever a failure left open, writes the reports and frees the observer, if there is one. */
void observer_finish(Run *run);

MUST_CHECK Status observer_mark(Machine *machine, const Instruction *mark);

/* Tells that the node now running shares out this many items among the threads. */
void observer_note_sharing(const Machine *machine, int64_t items);

#endif
