/* The pools of a session. They outlast its runs, so that a second run finds its memory mapped. */
#ifndef WHORL_EXECUTOR_STATE_POOLS_H
#define WHORL_EXECUTOR_STATE_POOLS_H

#include "executor/state.h"
#include "functions/support/pool.h"

/* A pool that no other thread has, until it is returned. The last one returned is the first taken.
 */
MUST_CHECK Status state_take_pool(State *state, Pool **out_pool);

/* The pool keeps all its spare blocks only if its run, which began at `start` by deadline_clock,
 * succeeded and followed closely on another. Otherwise the session is likely to be idle now. */
void state_return_pool(State *state, Pool *pool, double start, bool has_failed);

#endif
