/* The calls around an import: its options, its entry points and its results. */
#include "api/session/isolate.h"
#include "api/tensorflow/handles.h"
#include "compat/files/proto/graph_file.h"

TF_ImportGraphDefOptions *TF_NewImportGraphDefOptions(void) {
  return memory_allocate_zeroed(1, sizeof(TF_ImportGraphDefOptions));
}

void TF_DeleteImportGraphDefOptions(TF_ImportGraphDefOptions *options) {
  if (options) {
    arena_free(&options->arena);
    memory_free(options);
  }
}

/* A setter cannot report, so the import does. */
static void remember(TF_ImportGraphDefOptions *options, Status status) {
  options->lacked_memory |= !report(NULL, status);
}

static const char *copy_text(TF_ImportGraphDefOptions *options, const char *text) {
  const char *copy = NULL;
  remember(options, arena_string(&options->arena, bytes_of_string(text ? text : ""), &copy));
  return copy;
}

void TF_ImportGraphDefOptionsSetPrefix(TF_ImportGraphDefOptions *options, const char *prefix) {
  options->prefix = copy_text(options, prefix);
}

void TF_ImportGraphDefOptionsSetDefaultDevice(TF_ImportGraphDefOptions *options,
                                              const char *device) {
  options->device = copy_text(options, device);
}

void TF_ImportGraphDefOptionsSetUniquifyNames(TF_ImportGraphDefOptions *options,
                                              unsigned char enabled) {
  options->renames_nodes = enabled;
}

void TF_ImportGraphDefOptionsSetUniquifyPrefix(TF_ImportGraphDefOptions *options,
                                               unsigned char enabled) {
  options->renames_prefix = enabled;
}

void TF_ImportGraphDefOptionsAddInputMapping(TF_ImportGraphDefOptions *options, const char *name,
                                             int index, TF_Output replacement) {
  Mapping mapping = {copy_text(options, name), index, replacement};
  remember(options, ARRAY_PUSH(&options->arena, &options->mappings, mapping));
}

void TF_ImportGraphDefOptionsRemapControlDependency(TF_ImportGraphDefOptions *options,
                                                    const char *name, TF_Operation *replacement) {
  TF_ImportGraphDefOptionsAddInputMapping(options, name, CONTROL_INDEX,
                                          (TF_Output){replacement, CONTROL_INDEX});
}

void TF_ImportGraphDefOptionsAddControlDependency(TF_ImportGraphDefOptions *options,
                                                  TF_Operation *operation) {
  remember(options, ARRAY_PUSH(&options->arena, &options->controls, operation));
}

void TF_ImportGraphDefOptionsAddReturnOutput(TF_ImportGraphDefOptions *options, const char *name,
                                             int index) {
  Mapping wanted = {copy_text(options, name), index};
  remember(options, ARRAY_PUSH(&options->arena, &options->returned_outputs, wanted));
}

void TF_ImportGraphDefOptionsAddReturnOperation(TF_ImportGraphDefOptions *options,
                                                const char *name) {
  Mapping wanted = {copy_text(options, name), CONTROL_INDEX};
  remember(options, ARRAY_PUSH(&options->arena, &options->returned_operations, wanted));
}

int TF_ImportGraphDefOptionsNumReturnOutputs(const TF_ImportGraphDefOptions *options) {
  return options->returned_outputs.count;
}

int TF_ImportGraphDefOptionsNumReturnOperations(const TF_ImportGraphDefOptions *options) {
  return options->returned_operations.count;
}

static Status decode(const TF_Buffer *graph_def, Graph **out_graph) {
  Environment environment = environment_enter();
  Status status = graph_decode((Bytes){graph_def->data, graph_def->length}, out_graph);
  environment_leave(&environment);
  if (!status || status_code(status) == CODE_RESOURCE_EXHAUSTED) {
    return status;
  }
  Status refusal = status_invalid("the buffer holds no GraphDef: %s", status_message(status));
  status_free(status);
  return refusal;
}

TF_ImportGraphDefResults *TF_GraphImportGraphDefWithResults(TF_Graph *graph,
                                                            const TF_Buffer *graph_def,
                                                            const TF_ImportGraphDefOptions *options,
                                                            TF_Status *status) {
  Graph *source;
  if (!report(status, decode(graph_def, &source))) {
    return NULL;
  }
  TF_ImportGraphDefResults *results = NULL;
  pthread_mutex_lock(&graph->lock);
  report(status, graph_import(graph, source, options, &results));
  pthread_mutex_unlock(&graph->lock);
  graph_release(source);
  return results;
}

void TF_GraphImportGraphDef(TF_Graph *graph, const TF_Buffer *graph_def,
                            const TF_ImportGraphDefOptions *options, TF_Status *status) {
  TF_DeleteImportGraphDefResults(
      TF_GraphImportGraphDefWithResults(graph, graph_def, options, status));
}

void TF_GraphImportGraphDefWithReturnOutputs(TF_Graph *graph, const TF_Buffer *graph_def,
                                             const TF_ImportGraphDefOptions *options,
                                             TF_Output *outputs, int count, TF_Status *status) {
  int wanted = options ? options->returned_outputs.count : 0;
  if (count != wanted || (count > 0 && !outputs)) {
    report(status, status_invalid("the options return %d outputs, but there is room for %d", wanted,
                                  outputs ? count : 0));
    return;
  }
  TF_ImportGraphDefResults *results =
      TF_GraphImportGraphDefWithResults(graph, graph_def, options, status);
  for (int index = 0; results && index < count; index++) {
    outputs[index] = results->outputs.items[index];
  }
  TF_DeleteImportGraphDefResults(results);
}

void TF_ImportGraphDefResultsReturnOutputs(TF_ImportGraphDefResults *results, int *count,
                                           TF_Output **outputs) {
  *count = results->outputs.count;
  *outputs = results->outputs.items;
}

void TF_ImportGraphDefResultsReturnOperations(TF_ImportGraphDefResults *results, int *count,
                                              TF_Operation ***operations) {
  *count = results->operations.count;
  *operations = results->operations.items;
}

void TF_ImportGraphDefResultsMissingUnusedInputMappings(TF_ImportGraphDefResults *results,
                                                        int *count, const char ***names,
                                                        int **indices) {
  *count = results->missing_names.count;
  *names = results->missing_names.items;
  *indices = results->missing_indices.items;
}

void TF_DeleteImportGraphDefResults(TF_ImportGraphDefResults *results) {
  if (results) {
    arena_free(&results->arena);
    memory_free(results);
  }
}
