/* Finds a model's files, and reads whichever kind of model they turn out to hold. */
#include "compat/files/model.h"

#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/checkpoint/saver.h"
#include "compat/files/content.h"
#include "compat/files/file.h"
#include "compat/files/proto/fields.h"
#include "compat/files/proto/meta_graph.h"
#include "compat/repair/repair.h"
#include "functions/graph/node_name.h"
#include "functions/support/wire.h"

static const ModelOptions default_options;

static Status adopt_gradients(Model *model, Bytes graph, Bytes objects) {
  return graph_adopt_custom_gradients(model->graph, wire_find(graph, GRAPH_LIBRARY), objects);
}

static Status fill_from_binary(Model *model, Bytes binary, const ModelOptions *options) {
  model->kind = content_kind(binary);
  if (model->kind == MODEL_GRAPH) {
    TRY(graph_fill(model->graph, binary));
    bool is_empty = model->graph->body.nodes.count == 0 && model->graph->functions.count == 0;
    TRY(is_empty ? status_invalid("it holds no nodes")
                 : graph_repair_frozen(model->graph, &model->repairs));
    return adopt_gradients(model, binary, (Bytes){0});
  }
  if (model->kind == MODEL_SAVED) {
    TRY(meta_graph_choose(binary, options, &binary));
  }
  if (options->keeps_meta_graph) {
    model->meta_graph.size = binary.size;
    TRY(arena_string(&model->graph->arena, binary, &model->meta_graph.data));
  }
  TRY(meta_graph_fill(model, binary));
  Bytes objects = wire_find(binary, META_OBJECTS);
  TRY(adopt_gradients(model, wire_find(binary, META_GRAPH), objects));
  TRY(model->has_objects ? graph_merge_twin_variables(model->graph) : STATUS_OK);
  return model_read_trainable(model, objects);
}

static Status fill_from_content(Model *model, Bytes content, const ModelOptions *options) {
  Buffer storage = {0};
  Bytes binary;
  Status status = content_to_binary(content, &storage, &binary);
  if (!status) {
    status = fill_from_binary(model, binary, options);
  }
  buffer_free(&storage);
  return status;
}

static Status find_checkpoint(Model *model, const ModelOptions *options) {
  Arena *arena = &model->graph->arena;
  if (options->checkpoint) {
    return checkpoint_locate(arena, options->checkpoint, &model->checkpoint);
  }
  if (model->kind != MODEL_SAVED || !model->folder) {
    return STATUS_OK;
  }
  /* A SavedModel that has no variables has no checkpoint, nor a restore op that reads any. */
  const char *index = NULL;
  const char *data = NULL;
  TRY(arena_format(arena, &index, "%s/variables/variables.index", model->folder));
  TRY(arena_format(arena, &data, "%s/variables/variables.data-00000-of-00001", model->folder));
  bool has_checkpoint = path_kind(index) == PATH_FILE || path_kind(data) == PATH_FILE;
  return has_checkpoint ? checkpoint_locate(arena, index, &model->checkpoint) : STATUS_OK;
}

static Status find_saved_model_file(Arena *arena, const char *folder, const char **out_path) {
  static const char *const names[] = {"saved_model.pb", "saved_model.pbtxt"};
  const char *slash = path_has_suffix(folder, "/") ? "" : "/";
  for (int i = 0; i < COUNT_OF(names); i++) {
    TRY(arena_format(arena, out_path, "%s%s%s", folder, slash, names[i]));
    if (path_kind(*out_path) == PATH_FILE) {
      return STATUS_OK;
    }
  }
  return status_error(CODE_NOT_FOUND, "the folder '%s' is not a SavedModel: it has no %s", folder,
                      names[0]);
}

static Status fill_from_file(Model *model, const char *path, const ModelOptions *options) {
  Arena *arena = &model->graph->arena;
  Bytes content;
  TRY(file_read(path, &content));
  uint64_t size = 0;
  Status irregular = file_size(path, &size);
  /* What comes through a pipe has no folder, and /dev must not pass for one. */
  Status status = irregular ? STATUS_OK : path_folder(arena, path, &model->folder);
  status_free(irregular);
  if (!status) {
    status = fill_from_content(model, content, options);
  }
  file_free(content);
  return status_prefix(status, "cannot read the model '%s'", path);
}

/* The file `prefix` + `suffix`, or NULL if there is none. */
static const char *find_beside(Arena *arena, const char *prefix, const char *suffix) {
  const char *path = NULL;
  status_free(prefix ? arena_format(arena, &path, "%s%s", prefix, suffix) : STATUS_OK);
  return path && path_kind(path) == PATH_FILE ? path : NULL;
}

/* Gives a better reason than `failure` if `path` names a checkpoint, in any of its spellings. */
static Status explain_checkpoint(Arena *arena, const char *path, Status failure) {
  const char *prefix = NULL;
  if (failure && !path_has_suffix(path, ".meta")) {
    status_free(checkpoint_locate(arena, path, &prefix));
  }
  if (!find_beside(arena, prefix, ".index")) {
    return failure;
  }
  Status status = status_error(status_code(failure),
                               "'%s' is a checkpoint, which holds values but no graph", path);
  status_free(failure);
  const char *meta = find_beside(arena, prefix, ".meta");
  return meta ? status_note(status, "name '%s' as the model, and this as its checkpoint", meta)
              : status;
}

static Status fill_from_path(Model *model, const char *path, const ModelOptions *options) {
  Arena *arena = &model->graph->arena;
  TRY(arena_string(arena, bytes_of_string(path), &model->path));
  if (path_kind(path) == PATH_FOLDER) {
    TRY(explain_checkpoint(arena, model->path, find_saved_model_file(arena, path, &path)));
  }
  return explain_checkpoint(arena, path, fill_from_file(model, path, options));
}

static Status finish(Status filled, const ModelOptions *options, Model *model) {
  Status status = filled ? filled : find_checkpoint(model, options);
  if (!status && !model->restore_op) {
    status = saver_find(model);
  }
  if (status) {
    model_release(model);
  }
  return status;
}

Status model_read(const char *path, const ModelOptions *options, Model *out_model) {
  options = options ? options : &default_options;
  *out_model = (Model){0};
  TRY(graph_create(&out_model->graph));
  return finish(fill_from_path(out_model, path, options), options, out_model);
}

Status model_decode(Bytes bytes, const ModelOptions *options, Model *out_model) {
  options = options ? options : &default_options;
  *out_model = (Model){0};
  TRY(graph_create(&out_model->graph));
  return finish(fill_from_content(out_model, bytes, options), options, out_model);
}

void model_release(Model *model) {
  graph_release(model->graph);
  *model = (Model){0};
}

static Status refuse_signature(const Model *model, const char *key) {
  if (model->signatures.count == 0) {
    return status_error(CODE_NOT_FOUND, "there is no signature '%s': the model has none", key);
  }
  Buffer keys = {0};
  for (int i = 0; i < model->signatures.count; i++) {
    buffer_format(&keys, "%s'%s'", i > 0 ? ", " : "", model->signatures.items[i].key);
  }
  Status status = keys.failed
                      ? status_out_of_memory()
                      : status_error(CODE_NOT_FOUND, "there is no signature '%s'; the model has %s",
                                     key, buffer_string(&keys));
  buffer_free(&keys);
  return status;
}

Status model_find_signature(const Model *model, const char *key, const Signature **out_signature) {
  *out_signature = !key && model->signatures.count == 1 ? model->signatures.items : NULL;
  for (int i = 0; i < model->signatures.count; i++) {
    if (strcmp(model->signatures.items[i].key, key ? key : "serving_default") == 0) {
      *out_signature = &model->signatures.items[i];
    }
  }
  return *out_signature || !key ? STATUS_OK : refuse_signature(model, key);
}

bool model_trains(const Model *model, const char *variable, DType dtype) {
  const bool *stated = table_get(&model->trainable, bytes_of_string(variable));
  if (!stated && model->has_objects) {
    stated = table_get(&model->trainable, name_without_number(variable));
  }
  return (stated ? *stated : !model->lists_trainable) &&
         (dtype_is_floating(dtype) || dtype_is_complex(dtype));
}

const SignatureTensor *signature_find(SignatureTensors tensors, const char *key) {
  for (int i = 0; i < tensors.count; i++) {
    if (strcmp(tensors.items[i].key, key) == 0) {
      return &tensors.items[i];
    }
  }
  return NULL;
}
