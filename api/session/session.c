/* Runs steps: finds or compiles the program, and gives it the session's state and settings.
 *
 * The locks nest in the order start, compile, graph, and the rest are leaves. A run of a cached
 * program holds none of them while it computes. */
#include "api/session/session.h"

#include "api/session/diagnosis.h"
#include "api/session/file_ops.h"
#include "api/session/isolate.h"
#include "api/session/program_cache.h"
#include "api/session/restore.h"
#include "functions/support/host/deadline.h"

enum { MOST_WAITING_OUTPUT = 1 << 20 };

struct Session {
  Model model;
  Session *owner; /* Of the sandbox and the output: itself, or the one that it stands beside. */
  State *state;
  Sandbox sandbox;
  Heritage heritage;
  ProgramCache programs;
  atomic_uint cancellations;
  atomic_bool started;

  pthread_mutex_t start_lock;
  pthread_mutex_t compile_lock; /* So that threads that want one program compile it once. */
  pthread_mutex_t *graph_lock;
  pthread_mutex_t settings_lock; /* Guards the next two. */
  SessionSettings settings;
  Buffer waiting_output;
};

SessionSettings *session_lock_settings(Session *session) {
  pthread_mutex_lock(&session->settings_lock);
  return &session->settings;
}

void session_unlock_settings(Session *session) {
  pthread_mutex_unlock(&session->settings_lock);
}

static void write_output(void *context, Bytes text) {
  Session *session = context;
  TextSink output = session_lock_settings(session)->output;
  if (!output.receive) {
    size_t room = MOST_WAITING_OUTPUT - session->waiting_output.size;
    buffer_append(&session->waiting_output, text.data, text.size < room ? text.size : room);
  }
  session_unlock_settings(session);
  if (output.receive) {
    output.receive(output.context, text.data, (int64_t)text.size);
  }
}

void session_remark(Session *session, Bytes text) {
  write_output(session, text);
}

void session_take_output(Session *session, Buffer *out_output) {
  session_lock_settings(session);
  *out_output = session->waiting_output;
  session->waiting_output = (Buffer){0};
  session_unlock_settings(session);
}

static Status use_files(void *context, const Node *node, Tensor *const *inputs, Tensor **outputs) {
  return run_file_op(&((Session *)context)->sandbox, node, inputs, outputs);
}

Sandbox *session_sandbox(Session *session) {
  return &session->owner->sandbox;
}

/* All but its state. */
static Status allocate_session(const Model *model, pthread_mutex_t *graph_lock,
                               Session **out_session) {
  Session *session;
  TRY(HEAP_NEW(&session, 1));
  *session = (Session){.model = *model,
                       .owner = session,
                       .start_lock = PTHREAD_MUTEX_INITIALIZER,
                       .compile_lock = PTHREAD_MUTEX_INITIALIZER,
                       .graph_lock = graph_lock,
                       .settings_lock = PTHREAD_MUTEX_INITIALIZER};
  graph_retain(model->graph);
  program_cache_init(&session->programs);
  sandbox_init(&session->sandbox, model);
  *out_session = session;
  return STATUS_OK;
}

static Status finish_session(Session *session, Status status, Session **out_session) {
  if (status) {
    session_free(session);
    return status;
  }
  *out_session = session;
  return STATUS_OK;
}

Status session_create(const Model *model, pthread_mutex_t *graph_lock, Session **out_session) {
  Session *session;
  TRY(allocate_session(model, graph_lock, &session));
  Host host = {session, write_output, use_files};
  return finish_session(session, state_create(&host, &session->state), out_session);
}

Status session_create_beside(Session *owner, Graph *graph, bool shares_objects,
                             Session **out_session) {
  Session *session;
  TRY(allocate_session(&(Model){.graph = graph}, NULL, &session));
  session->owner = owner;
  session->settings = *session_lock_settings(owner);
  session_unlock_settings(owner);
  session->state = shares_objects ? owner->state : NULL;
  Status status = shares_objects ? STATUS_OK : state_create_beside(owner->state, &session->state);
  return finish_session(session, status, out_session);
}

void session_free(Session *session) {
  if (!session) {
    return;
  }
  program_cache_destroy(&session->programs);
  if (session->owner == session || session->state != session->owner->state) {
    state_free(session->state);
  }
  heritage_free(&session->heritage);
  sandbox_free(&session->sandbox);
  graph_release(session->model.graph);
  buffer_free(&session->waiting_output);
  pthread_mutex_destroy(&session->start_lock);
  pthread_mutex_destroy(&session->compile_lock);
  pthread_mutex_destroy(&session->settings_lock);
  memory_free(session);
}

const Model *session_model(const Session *session) {
  return &session->model;
}

Heritage *session_heritage(Session *session) {
  return &session->heritage;
}

State *session_state(const Session *session) {
  return session->state;
}

void session_await_native(Session *session) {
  program_cache_await_native(&session->programs);
}

void session_cancel(Session *session) {
  atomic_fetch_add(&session->cancellations, 1);
}

Status session_start(Session *session) {
  if (atomic_load(&session->started)) {
    return STATUS_OK;
  }
  pthread_mutex_lock(&session->start_lock);
  Status status =
      atomic_load(&session->started) ? STATUS_OK : session_restore(session, &session->model);
  atomic_store(&session->started, !status);
  pthread_mutex_unlock(&session->start_lock);
  return status;
}

static void lock_graph(const Session *session) {
  if (session->graph_lock) {
    pthread_mutex_lock(session->graph_lock);
  }
}

static void unlock_graph(const Session *session) {
  if (session->graph_lock) {
    pthread_mutex_unlock(session->graph_lock);
  }
}

typedef struct {
  Session *session;
  const ProgramQuery *query;
  const Deadline *deadline;
  CachedProgram *entry;
  Buffer remarks; /* For the session's output, once the locks are released. */
} Compilation;

static Status compile(void *context) {
  Compilation *compilation = context;
  Session *session = compilation->session;
  deadline_enter(compilation->deadline); /* The thread ends with this call. */
  TRY(program_cache_compile(&session->programs, compilation->query, session->state,
                            &compilation->remarks, &compilation->entry));
  const char *refusal = program_native_refusal(compilation->entry->program);
  if (refusal && compilation->query->options.native == NATIVE_ALWAYS) {
    buffer_format(&compilation->remarks, "whorl: running in the interpreter: %s\n", refusal);
  }
  return STATUS_OK;
}

static Status obtain_program(Session *session, const ProgramQuery *query, const Deadline *deadline,
                             CachedProgram **out_entry) {
  lock_graph(session);
  *out_entry = program_cache_find(&session->programs, query);
  unlock_graph(session);
  if (*out_entry) {
    return STATUS_OK;
  }
  pthread_mutex_lock(&session->compile_lock);
  lock_graph(session);
  Compilation compilation = {session, query, deadline,
                             program_cache_find(&session->programs, query)};
  Status status = compilation.entry ? STATUS_OK : run_isolated(compile, &compilation);
  unlock_graph(session);
  pthread_mutex_unlock(&session->compile_lock);
  if (compilation.remarks.size > 0) {
    write_output(session, buffer_bytes(&compilation.remarks));
  }
  buffer_free(&compilation.remarks);
  *out_entry = compilation.entry;
  return status;
}

static bool shows_borrowed_memory(const Tensor *tensor) {
  return (tensor->base ? tensor->base : tensor)->borrowed;
}

static void release_all(Tensor **tensors, int count) {
  for (int i = 0; i < count; i++) {
    tensor_release(tensors[i]);
    tensors[i] = NULL;
  }
}

/* Replaces each tensor that shows a caller's memory by a copy. */
static Status copy_borrowed(Tensor **tensors, int count) {
  for (int i = 0; i < count; i++) {
    if (shows_borrowed_memory(tensors[i])) {
      Tensor *copy;
      TRY(tensor_clone(tensors[i], &copy));
      tensor_release(tensors[i]);
      tensors[i] = copy;
    }
  }
  return STATUS_OK;
}

static bool has_borrowed_feed(const Step *step) {
  for (int i = 0; i < step->feed_count; i++) {
    if (shows_borrowed_memory(step->feeds[i])) {
      return true;
    }
  }
  return false;
}

static Status run_on_copies(const Program *program, const RunOptions *options, const Step *step,
                            Tensor **outputs) {
  Tensor **feeds;
  TRY(HEAP_NEW(&feeds, step->feed_count));
  for (int i = 0; i < step->feed_count; i++) {
    feeds[i] = tensor_retain(step->feeds[i]);
  }
  Status status = copy_borrowed(feeds, step->feed_count);
  if (!status) {
    status = program_run(program, options, feeds, outputs);
  }
  release_all(feeds, step->feed_count);
  memory_free(feeds);
  return status;
}

static Status run_program(const CachedProgram *entry, const RunOptions *options, const Step *step,
                          Tensor **outputs) {
  if (entry->may_keep_feeds && has_borrowed_feed(step)) {
    return run_on_copies(entry->program, options, step, outputs);
  }
  TRY(program_run(entry->program, options, step->feeds, outputs));
  Status status = copy_borrowed(outputs, step->fetch_count);
  if (status) {
    release_all(outputs, step->fetch_count);
  }
  return status;
}

typedef struct {
  const Graph *graph;
  const CachedProgram *entry;
  const Step *step;
  const Node *node;
  Status failure;
} Diagnosis;

/* The program may have been compiled for feeds of any size, but the real ones tell more. */
static Status diagnose(void *context) {
  Diagnosis *diagnosis = context;
  Request request = diagnosis->entry->request;
  Feed *feeds;
  TRY(HEAP_NEW(&feeds, request.feed_count));
  for (int i = 0; i < request.feed_count; i++) {
    feeds[i] = (Feed){request.feeds[i].name, type_of_tensor(diagnosis->step->feeds[i])};
  }
  request.feeds = feeds;
  diagnosis->failure = diagnose_run(diagnosis->failure, diagnosis->node, diagnosis->entry->root,
                                    diagnosis->graph, &request);
  memory_free(feeds);
  return STATUS_OK;
}

static Status explain_failure(const Session *session, Diagnosis diagnosis) {
  if (diagnosis.node && concerns_shapes(diagnosis.failure, diagnosis.node)) {
    lock_graph(session);
    status_free(run_isolated(diagnose, &diagnosis));
    unlock_graph(session);
  }
  return diagnosis.failure;
}

static void report_progress(void *context, const char *where) {
  const TextSink *progress = context;
  progress->receive(progress->context, where, (int64_t)strlen(where));
}

/* A caller who feeds a path to a restore op has named that checkpoint. */
static Status allow_fed_paths(Session *session, const Step *step) {
  bool for_any_use = session_lock_settings(session)->allows_fed_paths;
  session_unlock_settings(session);
  for (int i = 0; i < step->feed_count && !step->feeds_are_the_models; i++) {
    if (for_any_use || step->feeds[i]->count == 1) {
      TRY(sandbox_allow_paths(session_sandbox(session), step->feeds[i], for_any_use));
    }
  }
  return STATUS_OK;
}

/* Gives up an attempt whose program turns out to rely on a false hint, if that leaves no trace. */
static Status attempt_run(Session *session, ProgramQuery *query, const Deadline *deadline,
                          const RunOptions *options, Tensor **outputs, bool *out_given_up) {
  const Step *step = query->step;
  query->ignores_hints = query->options.as_written || state_doubts_hints(session->state);
  CachedProgram *entry;
  TRY(obtain_program(session, query, deadline, &entry));
  *out_given_up = !query->ignores_hints && state_doubts_hints(session->state);
  Status status = entry->uses_files ? allow_fed_paths(session, step) : STATUS_OK;
  if (!status && !*out_given_up) {
    *options->out_failed_node = NULL;
    status = run_program(entry, options, step, outputs);
    *out_given_up = status && !query->ignores_hints && state_doubts_hints(session->state) &&
                    !(entry->root->effects & (LASTING_EFFECTS | DRAWS_RANDOM));
  }
  if (!*out_given_up) {
    status = explain_failure(
        session, (Diagnosis){query->graph, entry, step, *options->out_failed_node, status});
  }
  cached_program_release(entry);
  return status;
}

Status session_run(Session *session, const Step *step, Tensor **outputs) {
  for (int i = 0; i < step->fetch_count; i++) {
    outputs[i] = NULL;
  }
  SessionSettings settings = *session_lock_settings(session);
  session_unlock_settings(session);
  const Node *failed_node = NULL;
  Deadline deadline = {&session->cancellations, atomic_load(&session->cancellations),
                       settings.time_limit, deadline_clock()};
  RunOptions options = {.cancel = deadline.cancel,
                        .cancel_seen = deadline.cancel_seen,
                        .start = deadline.start,
                        .time_limit = settings.time_limit,
                        .memory_limit = settings.memory_limit,
                        .call_depth_limit = settings.call_depth_limit,
                        .trace = step->trace,
                        .profile = step->profile,
                        .profile_levels = step->profile_levels,
                        .progress = settings.progress.receive ? report_progress : NULL,
                        .progress_context = &settings.progress,
                        .out_failed_node = &failed_node};
  ProgramQuery query = {.graph = session->model.graph,
                        .step = step,
                        .options = {.threads = settings.threads,
                                    .observed = step->trace || step->profile,
                                    .native = settings.native,
                                    .as_written = settings.as_written},
                        .takes_any_shape = settings.takes_any_shape};
  bool given_up = false;
  Status status = attempt_run(session, &query, &deadline, &options, outputs, &given_up);
  if (given_up) {
    status_free(status);
    status = attempt_run(session, &query, &deadline, &options, outputs, &given_up);
  }
  return status;
}
