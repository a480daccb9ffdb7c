/* Lets heavy nodes that do not depend on each other run side by side, such as the two loops of a
 * bidirectional RNN. Each becomes one callee of a _Tasks. */
#ifndef WHORL_LOWERING_PARALLEL_TASKS_H
#define WHORL_LOWERING_PARALLEL_TASKS_H

#include "lowering/parallel/pass.h"

/* Reorders each function in which that pays. Effects keep their order. */
MUST_CHECK Status form_tasks(const ParallelPass *pass);

#endif
