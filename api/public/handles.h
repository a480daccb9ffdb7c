/* What stands behind the public API's handles.
 * A whorl_status is a Status and a whorl_tensor is a Tensor, each under another name. */
#ifndef WHORL_API_PUBLIC_HANDLES_H
#define WHORL_API_PUBLIC_HANDLES_H

#include "api/builder/lifetime.h"
#include "api/describe/interface.h"
#include "api/session/isolate.h"
#include "api/session/session.h"
#include "whorl/whorl.h"

struct whorl_graph {
  atomic_int references;
  Model model;
  const Signature *signature;   /* The one in use, or NULL. */
  Status status;                /* The first mistake made in building it. */
  struct GraphBuilder *builder; /* NULL until someone builds on it. */
};

struct whorl_session {
  atomic_int references;
  whorl_graph *graph;
  Session *session;
  atomic_int initialized_count; /* Of the variables that were built on the graph. */
  pthread_mutex_t initializer_lock;
};

static inline whorl_status *public_status(Status status) {
  return (whorl_status *)status;
}

static inline whorl_tensor *public_tensor(Tensor *tensor) {
  return (whorl_tensor *)tensor;
}

static inline Tensor *internal_tensor(const whorl_tensor *tensor) {
  return (Tensor *)tensor;
}

/* Fails if the caller passed NULL for `what`, such as "the path". */
MUST_CHECK Status require_argument(const void *argument, const char *what);

/* The same for `count` names. */
MUST_CHECK Status require_names(const char *const *names, int count, const char *what);

/* A shape from a caller's rank and sizes, each of which may be UNKNOWN. */
MUST_CHECK Status shape_from_caller(int rank, const int64_t *sizes, Shape *out_shape);

/* Gives the caller the buffer's content, unless it or `status` has failed. The buffer is spent. */
whorl_status *hand_over_text(Status status, Buffer *buffer, char **out_text);

/* Wraps a model, which it takes over, also on failure. */
MUST_CHECK Status graph_handle_create(Model *model, whorl_graph **out_graph);

/* Puts one of the model's signatures in use, or none. */
void graph_handle_use(whorl_graph *graph, const Signature *signature);

/* Fails if `graph` is NULL or could not be built. */
MUST_CHECK Status graph_handle_check(const whorl_graph *graph);

/* The graph's own name for what the user feeds or fetches, which may be a key of the signature. */
const char *resolve_input(const whorl_graph *graph, const char *name);
const char *resolve_output(const whorl_graph *graph, const char *name);

/* Appends what whorl_graph_list gives. */
MUST_CHECK Status list_names(const whorl_graph *graph, int what, Arena *arena, Names *names);

typedef enum { ROLE_FEED, ROLE_FETCH, ROLE_TARGET } NameRole;

/* Fails, with the names that may have been meant, unless a resolved name is a node's. */
MUST_CHECK Status require_node(const whorl_graph *graph, NameRole role, const char *name);

/* Notes the key of each input of the signature that a failure speaks of. */
MUST_CHECK Status note_signature_keys(Status status, const whorl_graph *graph);

/* Fails if `session` is NULL or its graph could not be built; else starts it. */
MUST_CHECK Status session_handle_start(whorl_session *session);

#endif
