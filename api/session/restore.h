/* A session's state, from and to checkpoints. */
#ifndef WHORL_API_SESSION_RESTORE_H
#define WHORL_API_SESSION_RESTORE_H

#include "api/session/session.h"

/* Restores the variables from the model's checkpoint, if it has one: through its restore op, or
 * else by their names. Then runs its init op. Refuses a checkpoint that is damaged anywhere. */
MUST_CHECK Status session_restore(Session *session, const Model *model);

/* Writes the state of a started session under the keys that restoring it would read. */
MUST_CHECK Status session_save(Session *session, const Model *model, const char *prefix);

#endif
