/* A session's variables. Any thread may use them; each read and each update is atomic.
 *
 * A variable's name is the `shared_name` of its VarHandleOp, or that node's name if it has none,
 * after "CONTAINER/" if it names a container. */
#ifndef WHORL_EXECUTOR_OBJECTS_VARIABLE_H
#define WHORL_EXECUTOR_OBJECTS_VARIABLE_H

#include <pthread.h>

#include "executor/state.h"

typedef struct {
  Object object;
  pthread_mutex_t lock;
  Tensor *value; /* NULL until it is initialised. */
  char name[];
} Variable;

extern const ObjectClass variable_class;
ObjectFactory variable_create; /* From its name. */

/* The failure of using a variable that has no value. */
Status variable_uninitialized(const char *name);

/* The value with a new reference, or NULL. */
Tensor *variable_snapshot(Variable *variable);

/* A new reference to `value` or to a copy. A variable outlives a run, so it keeps neither the
 * caller's memory nor a larger tensor alive. */
MUST_CHECK Status variable_keepable(Tensor *value, Tensor **out_kept);

/* Takes over `value`, which may be NULL. */
void variable_replace(Variable *variable, Tensor *value);

/* The present value, for the caller to release. Later updates leave it as it is. Fails with
 * CODE_FAILED_PRECONDITION if the variable has no value yet. */
MUST_CHECK Status variable_read(State *state, const char *name, Tensor **out_value);

/* Makes the variable if need be, and retains `value`. A program checks its type on reading it. */
MUST_CHECK Status variable_assign(State *state, const char *name, Tensor *value);

/* Calls `visit` on each variable that has a value, oldest first, until it fails. */
typedef Status VariableVisitor(void *context, const char *name, Tensor *value);
MUST_CHECK Status variables_visit(State *state, VariableVisitor *visit, void *context);

#endif
