/* From a session to a SavedModel of TensorFlow 2. */
#ifndef WHORL_API_SESSION_EXPORT_H
#define WHORL_API_SESSION_EXPORT_H

#include "api/session/session.h"
#include "compat/cut.h"

/* Writes a signature for each cut, with the values of a started session. A cut that has no inputs
 * of its own takes the placeholders that it needs. Needs the stack that run_isolated gives. */
MUST_CHECK Status session_export(Session *session, const Cut *cuts, int count, const char *folder);

#endif
