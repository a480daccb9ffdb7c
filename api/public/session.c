/* The sessions of whorl/session.h. */
#include "api/public/handles.h"
#include "api/session/restore.h"

whorl_session *whorl_session_create(const whorl_graph *graph) {
  whorl_session *session = graph ? memory_allocate_zeroed(1, sizeof *session) : NULL;
  if (!session) {
    return NULL;
  }
  Status status = session_create(&graph->model, NULL, &session->session);
  if (status) {
    status_free(status);
    memory_free(session);
    return NULL;
  }
  atomic_init(&session->references, 1);
  pthread_mutex_init(&session->initializer_lock, NULL);
  session->graph = (whorl_graph *)graph;
  atomic_fetch_add(&session->graph->references, 1);
  return session;
}

void whorl_session_free(whorl_session *session) {
  if (session && atomic_fetch_sub(&session->references, 1) == 1) {
    session_free(session->session);
    whorl_graph_free(session->graph);
    pthread_mutex_destroy(&session->initializer_lock);
    memory_free(session);
  }
}

void whorl_session_set_threads(whorl_session *session, int32_t threads) {
  if (session) {
    session_lock_settings(session->session)->threads = threads > 0 ? threads : 0;
    session_unlock_settings(session->session);
  }
}

void whorl_session_set_native(whorl_session *session, int32_t native) {
  if (session) {
    session_lock_settings(session->session)->native = native == WHORL_NATIVE_AUTO ? NATIVE_AUTO
                                                      : native                    ? NATIVE_ALWAYS
                                                                                  : NATIVE_NEVER;
    session_unlock_settings(session->session);
  }
}

void whorl_session_set_optimize(whorl_session *session, int32_t optimize) {
  if (session) {
    session_lock_settings(session->session)->as_written = optimize == 0;
    session_unlock_settings(session->session);
  }
}

void whorl_session_await_native(whorl_session *session) {
  if (session) {
    session_await_native(session->session);
  }
}

void whorl_session_set_time_limit(whorl_session *session, double seconds) {
  if (session) {
    session_lock_settings(session->session)->time_limit = seconds > 0 ? seconds : 0;
    session_unlock_settings(session->session);
  }
}

void whorl_session_set_memory_limit(whorl_session *session, int64_t bytes) {
  if (session) {
    session_lock_settings(session->session)->memory_limit = bytes > 0 ? bytes : 0;
    session_unlock_settings(session->session);
  }
}

void whorl_session_set_call_depth_limit(whorl_session *session, int32_t depth) {
  if (session) {
    session_lock_settings(session->session)->call_depth_limit = depth > 0 ? depth : 0;
    session_unlock_settings(session->session);
  }
}

static Status set_file_access(whorl_session *session, const char *folder, int32_t access) {
  TRY(require_argument(folder, "the folder"));
  if (access < WHORL_FILES_READ || access > (WHORL_FILES_READ | WHORL_FILES_WRITE)) {
    return status_invalid("the access must be WHORL_FILES_READ, WHORL_FILES_WRITE or both");
  }
  Sandbox *sandbox = session_sandbox(session->session);
  TRY(access & WHORL_FILES_READ ? sandbox_allow_folder(sandbox, folder, ACCESS_READ) : STATUS_OK);
  return access & WHORL_FILES_WRITE ? sandbox_allow_folder(sandbox, folder, ACCESS_WRITE)
                                    : STATUS_OK;
}

whorl_status *whorl_session_set_file_access(whorl_session *session, const char *folder,
                                            int32_t access) {
  return public_status(session ? set_file_access(session, folder, access) : status_out_of_memory());
}

void whorl_session_set_output(whorl_session *session, whorl_text_callback callback, void *context) {
  if (session) {
    session_lock_settings(session->session)->output = (TextSink){callback, context};
    session_unlock_settings(session->session);
  }
}

void whorl_session_set_progress(whorl_session *session, whorl_text_callback callback,
                                void *context) {
  if (session) {
    session_lock_settings(session->session)->progress = (TextSink){callback, context};
    session_unlock_settings(session->session);
  }
}

whorl_status *whorl_session_take_output(whorl_session *session, char **out_text) {
  Buffer output = {0};
  if (session) {
    session_take_output(session->session, &output);
  }
  return hand_over_text(session ? STATUS_OK : status_out_of_memory(), &output, out_text);
}

Status session_handle_start(whorl_session *session) {
  if (!session) {
    return status_out_of_memory();
  }
  TRY(graph_handle_check(session->graph));
  TRY(session_start(session->session));
  const struct GraphBuilder *builder = session->graph->builder;
  if (atomic_load(&session->initialized_count) == graph_builder_variable_count(builder)) {
    return STATUS_OK;
  }
  pthread_mutex_lock(&session->initializer_lock);
  Status status = graph_builder_initialize(builder, session->session, &session->initialized_count);
  pthread_mutex_unlock(&session->initializer_lock);
  return status;
}

whorl_status *whorl_session_start(whorl_session *session) {
  return public_status(session_handle_start(session));
}

static Status save(whorl_session *session, const char *prefix) {
  TRY(require_argument(prefix, "the checkpoint's prefix"));
  TRY(session_handle_start(session));
  return session_save(session->session, session_model(session->session), prefix);
}

whorl_status *whorl_session_save(whorl_session *session, const char *prefix) {
  return public_status(save(session, prefix));
}

void whorl_session_cancel(whorl_session *session) {
  if (session) {
    session_cancel(session->session);
  }
}
