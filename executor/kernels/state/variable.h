/* A session's variables. Any thread may use them; each read and each update is atomic.
 *
 * A variable's name is the `shared_name` of its VarHandleOp, or that node's name if it has none,
 * after "CONTAINER/" if it names a container. */
#ifndef WHORL_EXECUTOR_KERNELS_STATE_VARIABLE_H
#define WHORL_EXECUTOR_KERNELS_STATE_VARIABLE_H

#include "executor/state.h"

/* The present value, for the caller to release. Later updates leave it as it is. Fails with
 * CODE_FAILED_PRECONDITION if the variable has no value yet. */
MUST_CHECK Status variable_read(State *state, const char *name, Tensor **out_value);

/* Makes the variable if need be, and retains `value`. A program checks its type on reading it. */
MUST_CHECK Status variable_assign(State *state, const char *name, Tensor *value);

/* Calls `visit` on each variable that has a value, oldest first, until it fails. */
typedef Status VariableVisitor(void *context, const char *name, Tensor *value);
MUST_CHECK Status variables_visit(State *state, VariableVisitor *visit, void *context);

#endif
