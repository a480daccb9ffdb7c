/* Fills a SavedModel's folder. */
#include "compat/files/saved_model.h"

#include <fnmatch.h>

#include "compat/files/checkpoint/checkpoint.h"

typedef struct {
  SavedModel *model;
  Arena arena;
  Buffer bytes;
  FolderDraft draft;
} Writer;

/* Fails if the folder holds a name that matches none of the patterns, which end in NULL. */
static Status check_names(Arena *arena, const char *folder, const char *const *own) {
  NameArray names = {0};
  TRY(path_kind(folder) == PATH_FOLDER ? folder_list(arena, folder, &names) : STATUS_OK);
  for (int i = 0; i < names.count; i++) {
    bool is_own = strcmp(names.items[i], ".") == 0 || strcmp(names.items[i], "..") == 0;
    for (int k = 0; own[k]; k++) {
      is_own |= strcmp(own[k], names.items[i]) == 0 || fnmatch(own[k], names.items[i], 0) == 0;
    }
    if (!is_own) {
      return status_error(CODE_ALREADY_EXISTS,
                          "the folder '%s' holds '%s', which would be lost; name a new one", folder,
                          names.items[i]);
    }
  }
  return STATUS_OK;
}

static Status check_folder(Arena *arena, const char *folder) {
  static const char *const NOTHING[] = {NULL};
  static const char *const MODEL[] = {"assets", "fingerprint.pb", "saved_model.pb", "variables",
                                      NULL};
  static const char *const VALUES[] = {"variables.index", "variables.data-*", "checkpoint",
                                       ".whorl-*.tmp", NULL};
  if (path_kind(folder) == PATH_FILE) {
    return status_error(CODE_ALREADY_EXISTS, "'%s' is a file, and a SavedModel is a folder",
                        folder);
  }
  const char *graph = NULL, *variables = NULL;
  TRY(arena_format(arena, &graph, "%s/saved_model.pb", folder));
  TRY(arena_format(arena, &variables, "%s/variables", folder));
  TRY(check_names(arena, folder, path_kind(graph) == PATH_FILE ? MODEL : NOTHING));
  return check_names(arena, variables, VALUES);
}

Status saved_model_check_folder(const char *folder) {
  Arena arena = {0};
  Status status = check_folder(&arena, folder);
  arena_free(&arena);
  return status;
}

/* Programs keep files of their own among a model's assets, so only namesakes are replaced. */
static Status check_assets(Writer *writer, const char *folder) {
  NameArray own = {0};
  for (int i = 0; i < writer->model->objects.count; i++) {
    const char *file = writer->model->objects.items[i]->file;
    TRY(file ? ARRAY_PUSH(&writer->arena, &own, file) : STATUS_OK);
  }
  TRY(ARRAY_PUSH(&writer->arena, &own, NULL));
  TRY(arena_format(&writer->arena, &folder, "%s/assets", folder));
  return check_names(&writer->arena, folder, own.items);
}

/* The path of a file in one of the draft's folders, which is made if need be. */
static Status path_in(Writer *writer, const char *folder, const char *file, const char **out_path) {
  TRY(arena_format(&writer->arena, out_path, "%s/%s", writer->draft.temporary, folder));
  TRY(folder_make_all(&writer->arena, *out_path));
  return arena_format(&writer->arena, out_path, "%s/%s", *out_path, file);
}

static Status write_values(Writer *writer, const Tensor *objects) {
  ARRAY_OF(KeyedTensor) tensors = {0};
  const char *path = NULL;
  TRY(ARRAY_PUSH(&writer->arena, &tensors, (KeyedTensor){OBJECT_GRAPH_KEY, objects}));
  for (int i = 0; i < writer->model->objects.count; i++) {
    const SavedObject *object = writer->model->objects.items[i];
    for (int k = 0; k < 2 && object->keys[k]; k++) {
      TRY(ARRAY_PUSH(&writer->arena, &tensors, (KeyedTensor){object->keys[k], object->values[k]}));
    }
    if (object->kind == SAVED_ASSET) {
      TRY(path_in(writer, "assets", object->file, &path));
      TRY(file_write(path, string_bytes(tensor_object(object->values[0], 0))));
    }
  }
  TRY(path_in(writer, "variables", "variables", &path));
  return checkpoint_write(path, CHECKPOINT_BUNDLE, tensors.items, tensors.count);
}

static Status write_folder(Writer *writer, const char *folder) {
  Tensor *objects = NULL;
  const char *path = NULL;
  TRY(check_folder(&writer->arena, folder));
  TRY(check_assets(writer, folder));
  TRY(saved_gradients_register(writer->model));
  TRY(saved_objects_number(writer->model));
  TRY(saved_objects_encode(writer->model, &writer->bytes));
  TRY(tensor_create_string(buffer_bytes(&writer->bytes), &objects));
  TRY(arena_adopt_tensor(&writer->arena, objects));
  TRY(saved_graph_build(writer->model, objects));
  writer->bytes.size = 0;
  TRY(saved_model_encode(writer->model, &writer->bytes));
  TRY(folder_draft_open(&writer->arena, folder, &writer->draft));
  TRY(write_values(writer, objects));
  TRY(path_in(writer, ".", "saved_model.pb", &path));
  TRY(file_write(path, buffer_bytes(&writer->bytes)));
  return folder_draft_commit(&writer->draft);
}

Status saved_model_write(SavedModel *model, const char *folder) {
  Writer writer = {model};
  Status status = write_folder(&writer, folder);
  buffer_free(&writer.bytes);
  arena_free(&writer.arena);
  return status;
}
