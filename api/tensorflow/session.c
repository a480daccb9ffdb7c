/* Sessions: options, loading a SavedModel, and runs. */
#include <stdio.h>
#include <stdlib.h>

#include "api/session/isolate.h"
#include "api/tensorflow/handles.h"
#include "functions/ops/inference.h"
#include "functions/support/wire.h"

TF_SessionOptions *TF_NewSessionOptions(void) {
  return memory_allocate_zeroed(1, sizeof(TF_SessionOptions));
}

void TF_DeleteSessionOptions(TF_SessionOptions *options) {
  memory_free(options);
}

void TF_SetTarget(TF_SessionOptions *options, const char *target) {
  options->is_remote = target && *target;
}

void TF_SetConfig(TF_SessionOptions *options, const void *proto, size_t length, TF_Status *status) {
  enum { THREADS_FIELD = 2, TIMEOUT_FIELD = 11 };
  TF_SessionOptions read = {options->is_remote};
  Bytes rest = {proto, length};
  for (WireField field; wire_take_field(&rest, &field);) {
    uint64_t value = 0;
    if (field.type != WIRE_VARINT || !wire_take_varint(&field.bytes, &value)) {
      continue;
    }
    if (field.number == THREADS_FIELD && value <= INT32_MAX) {
      read.threads = (int)value;
    } else if (field.number == TIMEOUT_FIELD && value <= INT64_MAX) {
      read.time_limit = (double)value / 1000;
    }
  }
  if (report(status, rest.size == 0 ? STATUS_OK : status_invalid("the bytes are no ConfigProto"))) {
    *options = read;
  }
}

/* This API has no other way out for what Print ops say, and TensorFlow sends it there too. */
static void print_to_standard_error(void *context, const char *text, int64_t length) {
  (void)context;
  fwrite(text, 1, (size_t)length, stderr);
}

/* TensorFlow's API has no place for this setting. */
static Status read_native_mode(NativeMode *out_mode) {
  static const char *const WORDS[] = {
      [NATIVE_NEVER] = "0", [NATIVE_ALWAYS] = "1", [NATIVE_AUTO] = "auto"};
  const char *word = secure_getenv("WHORL_NATIVE");
  for (*out_mode = NATIVE_NEVER; *out_mode <= NATIVE_AUTO; ++*out_mode) {
    if (!word || !*word || strcmp(word, WORDS[*out_mode]) == 0) {
      return STATUS_OK;
    }
  }
  return status_invalid("WHORL_NATIVE must be 0, 1 or auto, not '%s'", word);
}

static Status open_model(TF_Graph *graph, const Model *model, const TF_SessionOptions *options,
                         TF_Session **out_session) {
  if (options && options->is_remote) {
    return status_error(CODE_UNIMPLEMENTED,
                        "a session runs in its own process, on no other target");
  }
  NativeMode native;
  TRY(read_native_mode(&native));
  TF_Session *session;
  TRY(HEAP_NEW(&session, 1));
  Status status = session_create(model, &graph->lock, &session->session);
  if (status) {
    memory_free(session);
    return status;
  }
  session->graph = graph;
  atomic_fetch_add(&graph->references, 1);
  SessionSettings *settings = session_lock_settings(session->session);
  settings->threads = options ? options->threads : 0;
  settings->time_limit = options ? options->time_limit : 0;
  settings->native = native;
  settings->takes_any_shape = settings->allows_fed_paths = true;
  settings->output.receive = print_to_standard_error;
  session_unlock_settings(session->session);
  *out_session = session;
  return STATUS_OK;
}

Status session_open(TF_Graph *graph, const TF_SessionOptions *options, TF_Session **out_session) {
  return open_model(graph, &(Model){.graph = graph->graph}, options, out_session);
}

TF_Session *TF_NewSession(TF_Graph *graph, const TF_SessionOptions *options, TF_Status *status) {
  TF_Session *session = NULL;
  report(status, session_open(graph, options, &session));
  return session;
}

void TF_CloseSession(TF_Session *session, TF_Status *status) {
  if (session) {
    atomic_store(&session->is_closed, true);
    session_cancel(session->session);
  }
  report(status, STATUS_OK);
}

void TF_DeleteSession(TF_Session *session, TF_Status *status) {
  if (session) {
    session_free(session->session);
    TF_DeleteGraph(session->graph);
    memory_free(session);
  }
  report(status, STATUS_OK);
}

static void release_graph(void *graph) {
  graph_release(graph);
}

/* Reads a SavedModel into `graph`, which then keeps all that the model points to. */
static Status read_model(TF_Graph *graph, const char *folder, const ModelOptions *options,
                         Model *out_model) {
  Environment environment = environment_enter();
  Status status = model_read(folder, options, out_model);
  environment_leave(&environment);
  TRY(status);
  pthread_mutex_lock(&graph->lock);
  status = arena_defer(&graph->graph->arena, release_graph, out_model->graph);
  if (!status && out_model->kind != MODEL_SAVED) {
    status = status_error(CODE_NOT_FOUND, "'%s' is no SavedModel", folder);
  }
  status = status ? status : graph_import(graph, out_model->graph, NULL, NULL);
  pthread_mutex_unlock(&graph->lock);
  out_model->graph = graph->graph;
  return status;
}

TF_Session *TF_LoadSessionFromSavedModel(const TF_SessionOptions *options,
                                         const TF_Buffer *run_options, const char *folder,
                                         const char *const *tags, int tag_count, TF_Graph *graph,
                                         TF_Buffer *meta_graph_def, TF_Status *status) {
  (void)run_options;
  ModelOptions wanted = {tags, tag_count, .keeps_meta_graph = meta_graph_def != NULL};
  Model model;
  TF_Session *session = NULL;
  Status result = read_model(graph, folder, &wanted, &model);
  result = result ? result : open_model(graph, &model, options, &session);
  bool is_loaded = report(status, result ? result : session_start(session->session));
  if (is_loaded && meta_graph_def) {
    Buffer bytes = {0};
    buffer_append(&bytes, model.meta_graph.data, model.meta_graph.size);
    is_loaded = report_bytes(status, STATUS_OK, &bytes, meta_graph_def);
  }
  if (!is_loaded) {
    TF_DeleteSession(session, NULL);
    return NULL;
  }
  return session;
}

/* Running. */

/* Those after the first `data_count` may stand for whole operations. */
static Status name_outputs(Arena *arena, const TF_Graph *graph, const TF_Output *outputs,
                           int data_count, int count, const char *const **out_names) {
  const char **names;
  TRY(ARENA_NEW(arena, &names, count));
  for (int index = 0; index < count; index++) {
    TRY(index < data_count ? output_check(graph, outputs[index]) : STATUS_OK);
    TRY(output_name(arena, graph, outputs[index], &names[index]));
  }
  *out_names = names;
  return STATUS_OK;
}

Status session_allow_own_texts(TF_Session *session) {
  Status status = STATUS_OK;
  pthread_mutex_lock(&session->graph->lock);
  OwnTexts texts = session->graph->own_texts;
  while (!status && session->allowed_text_count < texts.count) {
    status = sandbox_allow_paths(session_sandbox(session->session),
                                 texts.items[session->allowed_text_count], true);
    session->allowed_text_count += !status;
  }
  pthread_mutex_unlock(&session->graph->lock);
  return status;
}

Status session_run_ports(TF_Session *session, Arena *arena, const Ports *ports,
                         Tensor *const *values, Tensor **results) {
  if (atomic_load(&session->is_closed)) {
    return status_error(CODE_CANCELLED, "the session has been closed");
  }
  Step step = {.feeds = values,
               .feed_count = ports->feed_count,
               .fetch_count = ports->fetch_count,
               .target_count = ports->target_count};
  TRY(session_allow_own_texts(session));
  TRY(name_outputs(arena, session->graph, ports->feeds, ports->feed_count - ports->finished_count,
                   ports->feed_count, &step.feed_names));
  TRY(name_outputs(arena, session->graph, ports->fetches, ports->fetch_count, ports->fetch_count,
                   &step.fetches));
  const char **targets;
  TRY(ARENA_NEW(arena, &targets, ports->target_count));
  for (int index = 0; index < ports->target_count; index++) {
    if (!ports->targets[index] || ports->targets[index]->owner != session->graph) {
      return status_invalid("target %d is not of the session's graph", index);
    }
    targets[index] = ports->targets[index]->node->name;
  }
  step.targets = targets;
  return session_run(session->session, &step, results);
}

static Status lend_all(Arena *arena, TF_Tensor *const *values, int count, Tensor ***out_tensors) {
  TRY(ARENA_NEW(arena, out_tensors, count));
  for (int index = 0; index < count; index++) {
    TRY(status_prefix(tensor_lend(values[index], &(*out_tensors)[index]), "feed %d", index));
    TRY(arena_adopt_tensor(arena, (*out_tensors)[index]));
  }
  return STATUS_OK;
}

Status hand_over_all(Tensor **tensors, int count, TF_Tensor **results) {
  Status status = STATUS_OK;
  for (int index = 0; index < count; index++) {
    if (status) {
      tensor_release(tensors[index]);
    } else {
      status = tensor_hand_over(tensors[index], &results[index]);
    }
  }
  for (int index = 0; status && index < count; index++) {
    TF_DeleteTensor(results[index]);
    results[index] = NULL;
  }
  return status;
}

static Status run(TF_Session *session, Arena *arena, const Ports *ports, TF_Tensor *const *values,
                  TF_Tensor **results) {
  if (ports->feed_count < 0 || ports->fetch_count < 0 || ports->target_count < 0) {
    return status_invalid("a count is negative");
  }
  Tensor **fed;
  Tensor **fetched;
  TRY(lend_all(arena, values, ports->feed_count, &fed));
  TRY(ARENA_NEW(arena, &fetched, ports->fetch_count));
  TRY(session_run_ports(session, arena, ports, fed, fetched));
  return hand_over_all(fetched, ports->fetch_count, results);
}

void TF_SessionRun(TF_Session *session, const TF_Buffer *run_options, const TF_Output *feeds,
                   TF_Tensor *const *values, int feed_count, const TF_Output *fetches,
                   TF_Tensor **results, int fetch_count, const TF_Operation *const *targets,
                   int target_count, TF_Buffer *run_metadata, TF_Status *status) {
  (void)run_options;
  (void)run_metadata;
  for (int index = 0; index < fetch_count; index++) {
    results[index] = NULL;
  }
  Ports ports = {feeds, feed_count, fetches, fetch_count, targets, target_count};
  Arena arena = {0};
  report(status, run(session, &arena, &ports, values, results));
  arena_free(&arena);
}

/* Constants. */

static bool is_plain_computation(const TF_Operation *operation) {
  const OpDefinition *definition = operation->inferred.definition;
  if (!definition || definition->effects != PURE || definition->form == FORM_BORDER ||
      definition->op == OP_PlaceholderWithDefault || op_takes_function(definition)) {
    return false;
  }
  return operation->input_count > 0 || definition->op == OP_Const;
}

static Status find_if_constant(Arena *arena, TF_Operation *root, bool *out_is_constant) {
  bool *is_seen;
  TRY(ARENA_NEW(arena, &is_seen, root->owner->operations.count));
  ARRAY_OF(TF_Operation *) pending = {0};
  TRY(ARRAY_PUSH(arena, &pending, root));
  while (pending.count > 0) {
    const TF_Operation *operation = pending.items[--pending.count];
    if (!operation || !is_plain_computation(operation)) {
      return STATUS_OK;
    }
    for (int input = 0; !is_seen[operation->node->id] && input < operation->node->input_count;
         input++) {
      TRY(ARRAY_PUSH(arena, &pending, operation->edges[input].source.oper));
    }
    is_seen[operation->node->id] = true;
  }
  *out_is_constant = true;
  return STATUS_OK;
}

/* The value of an output that follows from shapes alone, or NULL. */
static Status evaluate_sizes(TF_Output output, Tensor **out_tensor) {
  const Type *type = output_type(output);
  Integers integers;
  if (!dtype_is_integer(type->dtype) || !shape_is_known(&type->shape) ||
      !value_integers(output_value(output), &integers)) {
    return STATUS_OK;
  }
  TRY(tensor_create(type->dtype, &type->shape, out_tensor));
  for (int index = 0; index < integers.count; index++) {
    tensor_set_integer(*out_tensor, index, integers.values[index]);
  }
  return STATUS_OK;
}

static Status evaluate(TF_Graph *graph, Arena *arena, TF_Output output, Tensor **out_tensor) {
  bool is_constant = false;
  pthread_mutex_lock(&graph->lock);
  Status status = output_check(graph, output);
  status = status ? status : find_if_constant(arena, output.oper, &is_constant);
  status = status || is_constant ? status : evaluate_sizes(output, out_tensor);
  pthread_mutex_unlock(&graph->lock);
  if (status || !is_constant) {
    return status;
  }
  TF_Session *session = NULL;
  TRY(session_open(graph, NULL, &session));
  Ports ports = {.fetches = &output, .fetch_count = 1};
  status = session_run_ports(session, arena, &ports, NULL, out_tensor);
  TF_DeleteSession(session, NULL);
  return status;
}

unsigned char TF_TryEvaluateConstant(TF_Graph *graph, TF_Output output, TF_Tensor **result,
                                     TF_Status *status) {
  Arena arena = {0};
  Tensor *tensor = NULL;
  Status outcome = evaluate(graph, &arena, output, &tensor);
  arena_free(&arena);
  *result = NULL;
  report(status, tensor ? tensor_hand_over(tensor, result) : outcome);
  return *result != NULL;
}
