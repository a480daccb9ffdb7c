/* A session's state, from and to checkpoints. */
#ifndef WHORL_API_SESSION_RESTORE_H
#define WHORL_API_SESSION_RESTORE_H

#include "api/session/checkpoint_map.h"
#include "api/session/session.h"

/* What a session keeps of the checkpoint that it started from, so that saving never needs that. */
typedef struct Heritage {
  Arena arena;
  CheckpointMap map;
  ARRAY_OF(KeyedTensor) others; /* What no variable or table took, such as Python's object graph. */
} Heritage;

Heritage *session_heritage(Session *session);
void heritage_free(Heritage *heritage);

/* Restores the variables from the model's checkpoint, if it has one: through its restore op, or
 * else by their names. Then runs its init op. Refuses a checkpoint that is damaged anywhere. */
MUST_CHECK Status session_restore(Session *session, const Model *model);

/* Writes the state of a started session under the keys that restoring it would read. A variable
 * that the restore op does not know goes under its own name. */
MUST_CHECK Status session_save(Session *session, const Model *model, const char *prefix);

#endif
