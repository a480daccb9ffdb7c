/* Decides which files a model may read, and reads them.
 *
 * Paths are compared once links and ".." have been resolved. A refusal reads the same whether or
 * not the file exists. A relative path counts from the model's folder, and failing that from the
 * working directory, as it does in TensorFlow. */
#include "api/session/sandbox.h"

#include "compat/files/file.h"

void sandbox_init(Sandbox *sandbox, const Model *model) {
  *sandbox = (Sandbox){model->folder, model->checkpoint, PTHREAD_MUTEX_INITIALIZER};
}

void sandbox_free(Sandbox *sandbox) {
  checkpoint_close(sandbox->open);
  arena_free(&sandbox->arena);
  pthread_mutex_destroy(&sandbox->lock);
}

Status sandbox_grant(Sandbox *sandbox, Bytes prefix) {
  pthread_mutex_lock(&sandbox->lock);
  Status status = table_get(&sandbox->granted, prefix)
                      ? STATUS_OK
                      : table_set_copy(&sandbox->arena, &sandbox->granted, prefix, sandbox);
  pthread_mutex_unlock(&sandbox->lock);
  return status;
}

/* Resolves a path. One that leads nowhere gives NULL. */
static Status try_resolve(Arena *arena, const char *path, const char **out_path) {
  *out_path = NULL;
  Status status = path_resolve(arena, path, out_path);
  if (status_code(status) == CODE_RESOURCE_EXHAUSTED) {
    return status;
  }
  status_free(status);
  return STATUS_OK;
}

static bool is_within(const char *path, const char *folder) {
  size_t size = strcmp(folder, "/") == 0 ? 0 : strlen(folder);
  return strncmp(path, folder, size) == 0 && (path[size] == '/' || path[size] == '\0');
}

/* The resolved form of `path` if that lies in the model's folder, else NULL. */
static Status confine(const Sandbox *sandbox, Arena *arena, const char *path,
                      const char **out_path) {
  const char *home = NULL;
  const char *candidates[] = {path, path};
  *out_path = NULL;
  TRY(sandbox->folder ? try_resolve(arena, sandbox->folder, &home) : STATUS_OK);
  if (home && path[0] != '/') {
    TRY(arena_format(arena, &candidates[0], "%s/%s", home, path));
  }
  for (int i = 0; home && i < COUNT_OF(candidates) && !*out_path; i++) {
    const char *resolved = NULL;
    TRY(try_resolve(arena, candidates[i], &resolved));
    *out_path = resolved && is_within(resolved, home) ? resolved : NULL;
  }
  return STATUS_OK;
}

static Status refuse(const char *path) {
  return status_error(CODE_PERMISSION_DENIED,
                      "the model asks for '%s', which is not in its folder; a model may read only "
                      "that, and the checkpoint that it is given",
                      path);
}

static Status read_confined(Sandbox *sandbox, Arena *arena, Bytes asked, Tensor **out_content) {
  const char *path = NULL;
  const char *allowed = NULL;
  TRY(arena_string(arena, asked, &path));
  TRY(confine(sandbox, arena, path, &allowed));
  if (!allowed) {
    return refuse(path);
  }
  Bytes content;
  TRY(file_read_into(arena, allowed, &content));
  return tensor_create_string(content, out_content);
}

Status sandbox_read_file(Sandbox *sandbox, Bytes path, Tensor **out_content) {
  Arena arena = {0};
  Status status = read_confined(sandbox, &arena, path, out_content);
  arena_free(&arena);
  return status;
}

/* A checkpoint in the model's folder may still have files that are links out of it. */
static Status confine_files(const Sandbox *sandbox, Arena *arena, const char *prefix) {
  NameArray paths = {0};
  TRY(checkpoint_list_files(arena, prefix, &paths));
  for (int i = 0; i < paths.count; i++) {
    const char *allowed = NULL;
    TRY(confine(sandbox, arena, paths.items[i], &allowed));
    if (!allowed) {
      return refuse(paths.items[i]);
    }
  }
  return STATUS_OK;
}

/* The prefix to open for the one that the model asks for. */
static Status allow_prefix(Sandbox *sandbox, Arena *arena, Bytes asked, const char **out_prefix) {
  const char *prefix = NULL;
  TRY(arena_string(arena, asked, &prefix));
  if ((sandbox->checkpoint && strcmp(prefix, sandbox->checkpoint) == 0) ||
      table_get(&sandbox->granted, asked)) {
    *out_prefix = prefix;
    return STATUS_OK;
  }
  const char *folder = NULL;
  TRY(path_folder(arena, prefix, &folder));
  TRY(confine(sandbox, arena, folder, &folder));
  if (!folder) {
    return refuse(prefix);
  }
  TRY(arena_format(arena, out_prefix, "%s/%s", folder, path_last_part(prefix)));
  return confine_files(sandbox, arena, *out_prefix);
}

static Status open_checkpoint(Sandbox *sandbox, Arena *arena, Bytes asked) {
  const char *prefix = NULL;
  TRY(allow_prefix(sandbox, arena, asked, &prefix));
  if (sandbox->open && checkpoint_is_current(sandbox->open, prefix)) {
    return STATUS_OK;
  }
  checkpoint_close(sandbox->open);
  sandbox->open = NULL;
  return checkpoint_open(prefix, &sandbox->open);
}

Status sandbox_restore(Sandbox *sandbox, Bytes prefix, Bytes name, Bytes slice, DType dtype,
                       Tensor **out_tensor) {
  Arena arena = {0};
  pthread_mutex_lock(&sandbox->lock);
  Status status = open_checkpoint(sandbox, &arena, prefix);
  if (!status) {
    status = checkpoint_read(sandbox->open, name, slice, dtype, out_tensor);
  }
  pthread_mutex_unlock(&sandbox->lock);
  arena_free(&arena);
  return status;
}
