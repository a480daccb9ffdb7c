/* The pools of a session. They outlast its runs, so that a second run finds its memory mapped. */
#ifndef WHORL_EXECUTOR_STATE_POOLS_H
#define WHORL_EXECUTOR_STATE_POOLS_H

#include "executor/state.h"
#include "functions/support/pool.h"

/* A pool that no other thread has, until it is returned. The last one returned is the first taken.
 */
MUST_CHECK Status state_take_pool(State *state, Pool **out_pool);
void state_return_pool(State *state, Pool *pool);

#endif
