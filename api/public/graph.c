/* The part of whorl/graph.h that makes graphs and resolves their names. */
#include "api/public/handles.h"

Status graph_handle_create(Model *model, whorl_graph **out_graph) {
  whorl_graph *graph;
  Status status = HEAP_NEW(&graph, 1);
  if (status) {
    graph_release(model->graph);
    return status;
  }
  atomic_init(&graph->references, 1);
  graph->model = *model;
  *out_graph = graph;
  return STATUS_OK;
}

whorl_graph *whorl_graph_create(void) {
  Model model = {0};
  whorl_graph *graph = NULL;
  Status status = graph_create(&model.graph);
  status_free(status ? status : graph_handle_create(&model, &graph));
  return graph;
}

void whorl_graph_free(whorl_graph *graph) {
  if (graph && atomic_fetch_sub(&graph->references, 1) == 1) {
    status_free(graph->status);
    graph_builder_free(graph->builder);
    graph_release(graph->model.graph);
    memory_free(graph);
  }
}

Status graph_handle_check(const whorl_graph *graph) {
  if (!graph) {
    return status_out_of_memory();
  }
  TRY(status_copy(graph->status));
  return graph_builder_require_complete(graph->builder);
}

void graph_handle_use(whorl_graph *graph, const Signature *signature) {
  Graph *nodes = graph->model.graph;
  const GraphNode *home = NULL;
  if (signature && signature->outputs.count > 0) {
    home = graph_find_node(&nodes->body, tensor_name_parse(signature->outputs.items[0].name).node);
  }
  graph->signature = signature;
  nodes->edit_count += nodes->home != home; /* A name may now mean another node. */
  nodes->home = home;
}

typedef struct {
  const char *path; /* Or NULL, to read `content`. */
  Bytes content;
  const char *tags;
  const char *checkpoint;
  Arena scratch;
  whorl_graph *graph;
} Loading;

static Status split_tags(Arena *arena, const char *text, ModelOptions *options) {
  ARRAY_OF(const char *) tags = {0};
  while (text && *text) {
    Bytes word = {text, strcspn(text, ",")};
    const char *tag;
    TRY(arena_string(arena, word, &tag));
    TRY(ARRAY_PUSH(arena, &tags, tag));
    text += word.size + (text[word.size] == ',');
  }
  options->tags = tags.items;
  options->tag_count = tags.count;
  return STATUS_OK;
}

static Status load(void *context) {
  Loading *loading = context;
  ModelOptions options = {.checkpoint = loading->checkpoint};
  TRY(split_tags(&loading->scratch, loading->tags, &options));
  Model model;
  TRY(loading->path ? model_read(loading->path, &options, &model)
                    : model_decode(loading->content, &options, &model));
  TRY(graph_handle_create(&model, &loading->graph));
  const Signature *signature;
  TRY(model_find_signature(&loading->graph->model, NULL, &signature));
  graph_handle_use(loading->graph, signature);
  return STATUS_OK;
}

static whorl_status *finish_loading(Status status, Loading *loading, whorl_graph **out_graph) {
  if (!status) {
    status = run_isolated(load, loading);
  }
  arena_free(&loading->scratch);
  if (status) {
    whorl_graph_free(loading->graph);
  }
  *out_graph = status ? NULL : loading->graph;
  return public_status(status);
}

whorl_status *whorl_graph_load(const char *path, const char *tags, const char *checkpoint,
                               whorl_graph **out_graph) {
  Loading loading = {.path = path, .tags = tags, .checkpoint = checkpoint};
  return finish_loading(require_argument(path, "the path"), &loading, out_graph);
}

whorl_status *whorl_graph_decode(const void *bytes, int64_t size, const char *checkpoint,
                                 whorl_graph **out_graph) {
  Loading loading = {.content = {bytes ? bytes : "", (size_t)size}, .checkpoint = checkpoint};
  bool is_valid = size == 0 || (size > 0 && bytes);
  Status status =
      is_valid ? STATUS_OK : status_invalid("the bytes are NULL or their size negative");
  return finish_loading(status, &loading, out_graph);
}

static Status use_signature(whorl_graph *graph, const char *key) {
  TRY(graph_handle_check(graph));
  TRY(require_argument(key, "the signature's key"));
  const Signature *signature;
  TRY(model_find_signature(&graph->model, key, &signature));
  graph_handle_use(graph, signature);
  return STATUS_OK;
}

whorl_status *whorl_graph_use_signature(whorl_graph *graph, const char *key) {
  return public_status(use_signature(graph, key));
}
