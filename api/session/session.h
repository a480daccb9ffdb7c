/* A session: a model's state and its compiled programs. Both faces of the API are built on it.
 * Any thread may call any of these at any time, except session_free. */
#ifndef WHORL_API_SESSION_SESSION_H
#define WHORL_API_SESSION_SESSION_H

#include <pthread.h>

#include "api/session/sandbox.h"
#include "executor/program.h"
#include "lowering/passes/inspect.h"

typedef struct Session Session;

typedef struct {
  void (*receive)(void *context, const char *text, int64_t length); /* Or NULL. */
  void *context;
} TextSink;

/* Zero is the default of each. */
typedef struct {
  int threads;
  NativeMode native;
  bool as_written;
  double time_limit;
  int64_t memory_limit;
  int call_depth_limit;
  bool takes_any_shape;  /* See Request. It must not change once a step has run. */
  bool allows_fed_paths; /* A path that is fed may be read and written. */
  TextSink output;       /* Without one, the output waits for session_take_output. */
  TextSink progress;
} SessionSettings;

/* One run. It borrows all that it points to, and its names are the graph's own. */
typedef struct {
  const char *const *feed_names;
  Tensor *const *feeds;
  int feed_count;
  const char *const *fetches;
  int fetch_count;
  const char *const *targets;
  int target_count;
  Probes probes;
  Buffer *trace; /* These two receive a report, unless they are NULL. */
  Buffer *profile;
  int64_t profile_levels;    /* As in RunOptions. */
  bool feeds_are_the_models; /* Its files chose them, so they give it no right to read. */
} Step;

/* Copies `model`, which may be just `{.graph = graph}`, and retains its graph. Nothing runs yet.
 * Unless `graph_lock` is NULL, the session holds it whenever it reads the graph, which may then be
 * changed under that lock during a run. It must outlive the session. */
MUST_CHECK Status session_create(const Model *model, pthread_mutex_t *graph_lock,
                                 Session **out_session);

/* A session for another graph, with the settings, the output, the sandbox and the spare memory of
 * `owner`, which must outlive it. Its variables and tables are the owner's if `shares_objects`. */
MUST_CHECK Status session_create_beside(Session *owner, Graph *graph, bool shares_objects,
                                        Session **out_session);

void session_free(Session *session); /* Accepts NULL. */

const Model *session_model(const Session *session);
State *session_state(const Session *session);
Sandbox *session_sandbox(Session *session);

/* The settings, for the caller alone to change until it unlocks them. */
SessionSettings *session_lock_settings(Session *session);
void session_unlock_settings(Session *session);

/* Restores the variables and runs the init op, unless an earlier call has succeeded. */
MUST_CHECK Status session_start(Session *session);

/* Runs a step, whether or not the session has started. On success the caller owns a tensor for each
 * fetch; on failure they are NULL. Nothing refers to a borrowed feed afterwards. */
MUST_CHECK Status session_run(Session *session, const Step *step, Tensor **outputs);

/* program_await_native, for each program that the session holds. */
void session_await_native(Session *session);

/* Stops the runs in progress. Safe in a signal handler. */
void session_cancel(Session *session);

/* Adds to the session's output. */
void session_remark(Session *session, Bytes text);

/* Moves the output that has waited into an empty buffer. */
void session_take_output(Session *session, Buffer *out_output);

#endif
