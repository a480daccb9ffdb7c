/* A session's look-up tables. */
#ifndef WHORL_EXECUTOR_KERNELS_TEXT_LOOKUP_H
#define WHORL_EXECUTOR_KERNELS_TEXT_LOOKUP_H

#include "executor/state.h"
#include "functions/ir/ir.h"

/* Sets `out_entries` to the keys and the values of the table that the node `handle` declares, as
 * two vectors for the caller to release. They are empty if nothing has filled it. */
MUST_CHECK Status lookup_table_read(State *state, const Node *handle, Tensor *out_entries[2]);

#endif
