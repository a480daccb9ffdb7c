/* Eager contexts, and their functions. */
#include "api/tensorflow/eager/eager.h"

struct TFE_ContextOptions {
  TF_SessionOptions session;
  TFE_ContextDevicePlacementPolicy placement;
};

TFE_ContextOptions *TFE_NewContextOptions(void) {
  TFE_ContextOptions *options = memory_allocate(sizeof *options);
  if (options) {
    *options = (TFE_ContextOptions){.placement = TFE_DEVICE_PLACEMENT_SILENT};
  }
  return options;
}

void TFE_DeleteContextOptions(TFE_ContextOptions *options) {
  memory_free(options);
}

void TFE_ContextOptionsSetConfig(TFE_ContextOptions *options, const void *proto, size_t length,
                                 TF_Status *status) {
  TF_SetConfig(&options->session, proto, length, status);
}

/* Finishing each op at once is one way to run it asynchronously. */
void TFE_ContextOptionsSetAsync(TFE_ContextOptions *options, unsigned char enabled) {
  (void)options;
  (void)enabled;
}

TFE_Context *TFE_NewContext(const TFE_ContextOptions *options, TF_Status *status) {
  TFE_Context *context;
  if (!report(status, HEAP_NEW(&context, 1))) {
    return NULL;
  }
  context->graph = TF_NewGraph();
  context->placement = options ? options->placement : TFE_DEVICE_PLACEMENT_SILENT;
  Status result = context->graph ? graph_create(&context->library) : status_out_of_memory();
  if (!report(status, result ? result
                             : session_open(context->graph, options ? &options->session : NULL,
                                            &context->session))) {
    TFE_DeleteContext(context);
    return NULL;
  }
  return context;
}

void TFE_DeleteContext(TFE_Context *context) {
  if (context) {
    cache_clear(context, false);
    graph_release(context->library);
    TF_DeleteSession(context->session, NULL);
    TF_DeleteGraph(context->graph);
    memory_free(context);
  }
}

TF_DeviceList *TFE_ContextListDevices(TFE_Context *context, TF_Status *status) {
  return TF_SessionListDevices(context->session, status);
}

void TFE_ContextClearCaches(TFE_Context *context) {
  pthread_mutex_lock(&context->graph->lock);
  cache_clear(context, false);
  streams_rewind(context);
  pthread_mutex_unlock(&context->graph->lock);
}

/* With one device, every policy comes to the same. */

void TFE_ContextOptionsSetDevicePlacementPolicy(TFE_ContextOptions *options,
                                                TFE_ContextDevicePlacementPolicy policy) {
  options->placement = policy;
}

void TFE_ContextSetThreadLocalDevicePlacementPolicy(TFE_Context *context,
                                                    TFE_ContextDevicePlacementPolicy policy) {
  __atomic_store_n(&context->placement, policy, __ATOMIC_RELAXED);
}

TFE_ContextDevicePlacementPolicy TFE_ContextGetDevicePlacementPolicy(TFE_Context *context) {
  return __atomic_load_n(&context->placement, __ATOMIC_RELAXED);
}

/* Functions. */

static Status add_function(TFE_Context *context, const TF_Function *function) {
  TF_Graph *graph = context->graph;
  pthread_mutex_lock(&graph->lock);
  Status status = graph_merge_function(context->library, function->function);
  cache_clear(context, true); /* One may have lacked this function. */
  status =
      status ? status : own_texts_add(&graph->graph->arena, &graph->own_texts, function->own_texts);
  pthread_mutex_unlock(&graph->lock);
  return status ? status : session_allow_own_texts(context->session);
}

void TFE_ContextAddFunction(TFE_Context *context, TF_Function *function, TF_Status *status) {
  report(status,
         function ? add_function(context, function) : status_invalid("the function is NULL"));
}

void TFE_ContextAddFunctionDef(TFE_Context *context, const char *proto, size_t length,
                               TF_Status *status) {
  TF_Function *function = TF_FunctionImportFunctionDef(proto, length, status);
  if (function) {
    TFE_ContextAddFunction(context, function, status);
    TF_DeleteFunction(function);
  }
}

unsigned char TFE_ContextHasFunction(TFE_Context *context, const char *name) {
  pthread_mutex_lock(&context->graph->lock);
  bool has = graph_find_function(context->library, name) != NULL;
  pthread_mutex_unlock(&context->graph->lock);
  return has;
}

static Status copy_all_but(const Graph *library, const char *name, Graph **out_rest) {
  const GraphFunction *removed = graph_find_function(library, name);
  if (!removed) {
    return status_invalid("there is no function called '%s'", name);
  }
  TRY(graph_create(out_rest));
  for (int index = 0; index < library->functions.count; index++) {
    const GraphFunction *function = library->functions.items[index];
    TRY(function == removed ? STATUS_OK : graph_merge_function(*out_rest, function));
  }
  return STATUS_OK;
}

void TFE_ContextRemoveFunction(TFE_Context *context, const char *name, TF_Status *status) {
  Graph *spare = NULL;
  pthread_mutex_lock(&context->graph->lock);
  if (report(status, copy_all_but(context->library, name, &spare))) {
    Graph *rest = spare;
    spare = context->library;
    context->library = rest;
    cache_clear(context, true);
  }
  pthread_mutex_unlock(&context->graph->lock);
  graph_release(spare);
}

/* What Whorl has no use for, or lacks. */

void TFE_ContextStartStep(TFE_Context *context) {
  (void)context;
}

void TFE_ContextEndStep(TFE_Context *context) {
  (void)context;
}

void TFE_ContextEnableRunMetadata(TFE_Context *context) {
  (void)context;
}

void TFE_ContextDisableRunMetadata(TFE_Context *context) {
  (void)context;
}

void TFE_ContextExportRunMetadata(TFE_Context *context, TF_Buffer *buffer, TF_Status *status) {
  (void)context, (void)buffer;
  report(status, status_error(CODE_UNIMPLEMENTED, "Whorl keeps no RunMetadata"));
}

void TFE_ContextSetServerDef(TFE_Context *context, int keep_alive_seconds, const void *proto,
                             size_t length, TF_Status *status) {
  (void)context, (void)keep_alive_seconds, (void)proto, (void)length;
  report(status, status_error(CODE_UNIMPLEMENTED, "Whorl has no servers"));
}
