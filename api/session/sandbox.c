/* Paths are compared once links and ".." have been resolved, and the resolved path is the one that
 * is then used. A refusal reads the same whether or not the file exists. A relative path counts
 * from the model's folder, and failing that from the working directory, as it does in TensorFlow.
 */
#include "api/session/sandbox.h"

#include <glob.h>
#include <limits.h>
#include <sys/stat.h>

void sandbox_init(Sandbox *sandbox, const Model *model) {
  *sandbox = (Sandbox){model->folder, model->checkpoint, PTHREAD_MUTEX_INITIALIZER};
}

void sandbox_free(Sandbox *sandbox) {
  checkpoint_close(sandbox->open);
  arena_free(&sandbox->arena);
  pthread_mutex_destroy(&sandbox->lock);
}

static Status allow_folder(Sandbox *sandbox, const char *folder, Access access) {
  const char *resolved;
  TRY(path_resolve(&sandbox->arena, folder, &resolved));
  if (path_kind(resolved) != PATH_FOLDER) {
    return status_invalid("'%s' is no folder", folder);
  }
  return ARRAY_PUSH(&sandbox->arena, &sandbox->folders[access], resolved);
}

Status sandbox_allow_folder(Sandbox *sandbox, const char *folder, Access access) {
  pthread_mutex_lock(&sandbox->lock);
  Status status = allow_folder(sandbox, folder, access);
  pthread_mutex_unlock(&sandbox->lock);
  return status;
}

static Status note_path(Sandbox *sandbox, Table *table, Bytes path) {
  bool is_new = path.size > 0 && path.size < PATH_MAX && !table_get(table, path);
  return is_new ? table_set_copy(&sandbox->arena, table, path, sandbox) : STATUS_OK;
}

Status sandbox_allow_paths(Sandbox *sandbox, const Tensor *paths, bool for_any_use) {
  Status status = STATUS_OK;
  pthread_mutex_lock(&sandbox->lock);
  for (int64_t i = 0; paths->dtype == DTYPE_STRING && i < paths->count && !status; i++) {
    status = note_path(sandbox, for_any_use ? &sandbox->files : &sandbox->checkpoints,
                       string_bytes(tensor_object(paths, i)));
  }
  pthread_mutex_unlock(&sandbox->lock);
  return status;
}

/* Resolves the part of a path that exists, and adds the rest. Gives NULL if the rest holds ".." or
 * starts with a link that leads nowhere, since then there is no telling where it would lead. */
static Status resolve(Arena *arena, const char *path, const char **out_path) {
  const char *rest = "";
  *out_path = NULL;
  for (struct stat info; lstat(path, &info) != 0;) {
    const char *last = path_last_part(path);
    if (strcmp(last, "..") == 0 || strcmp(path, ".") == 0 || strcmp(path, "/") == 0) {
      return STATUS_OK;
    }
    TRY(arena_format(arena, &rest, "/%s%s", last, rest));
    TRY(path_folder(arena, path, &path));
  }
  Status status = path_resolve(arena, path, &path);
  if (status && status_code(status) != CODE_RESOURCE_EXHAUSTED) {
    status_free(status);
    return STATUS_OK;
  }
  return status ? status
                : arena_format(arena, out_path, "%s%s", *rest && !path[1] ? "" : path, rest);
}

static bool is_within(const char *path, const char *folder) {
  size_t size = folder && strcmp(folder, "/") != 0 ? strlen(folder) : 0;
  return path && folder && strncmp(path, folder, size) == 0 &&
         (path[size] == '/' || path[size] == '\0');
}

/* Savers write their shards into "PREFIX_temp" or "PREFIX_temp_NUMBER", and then merge them. */
static Status lies_in_scratch(const Sandbox *sandbox, Arena *arena, const char *path,
                              const char *resolved, bool *out_lies) {
  const char *mark = NULL;
  for (const char *at = path; (at = strstr(at, "_temp")); at++) {
    mark = table_get(&sandbox->files, (Bytes){path, (size_t)(at - path)}) ? at : mark;
  }
  if (!mark) {
    return STATUS_OK;
  }
  const char *scratch;
  const char *parent;
  TRY(arena_string(arena, (Bytes){path, (size_t)(mark - path) + strcspn(mark, "/")}, &scratch));
  TRY(path_folder(arena, scratch, &parent));
  TRY(resolve(arena, parent, &parent));
  TRY(parent ? arena_format(arena, &parent, "%s/%s", parent, path_last_part(scratch)) : STATUS_OK);
  *out_lies = is_within(resolved, parent);
  return STATUS_OK;
}

/* The resolved form of `path` if that lies in a folder that allows the access, else NULL. */
static Status confine(const Sandbox *sandbox, Arena *arena, const char *path, Access access,
                      const char **out_path) {
  const char *home = NULL;
  TRY(sandbox->folder && access == ACCESS_READ ? resolve(arena, sandbox->folder, &home)
                                               : STATUS_OK);
  const char *at_home = NULL;
  if (home && path[0] != '/') {
    TRY(arena_format(arena, &at_home, "%s/%s", home, path));
    TRY(resolve(arena, at_home, &at_home));
  }
  TRY(resolve(arena, path, out_path));
  bool is_allowed = is_within(*out_path, home);
  for (int i = 0; i < sandbox->folders[access].count; i++) {
    is_allowed |= is_within(*out_path, sandbox->folders[access].items[i]);
  }
  if (!is_allowed && access == ACCESS_WRITE) {
    TRY(lies_in_scratch(sandbox, arena, path, *out_path, &is_allowed));
  }
  if (is_within(at_home, home) && path_kind(at_home) != PATH_MISSING) {
    *out_path = at_home;
  } else if (!is_allowed) {
    *out_path = NULL;
  }
  return STATUS_OK;
}

static Status refuse(const char *path, Access access) {
  return status_error(CODE_PERMISSION_DENIED,
                      access == ACCESS_READ
                          ? "the model asks for '%s', which is not in its folder; to let it read "
                            "elsewhere, use --allow-read or whorl_session_set_file_access"
                          : "the model asks to write '%s'; to let it write in a folder, use "
                            "--allow-write or whorl_session_set_file_access",
                      path);
}

static Status spell(Arena *arena, Bytes asked, const char **out_path) {
  if (asked.size == 0 || asked.size >= PATH_MAX || memchr(asked.data, '\0', asked.size)) {
    return status_invalid("a path cannot be empty, hold a NUL or have %d bytes", PATH_MAX);
  }
  return arena_string(arena, asked, out_path);
}

static Status require_confined(const Sandbox *sandbox, Arena *arena, const char *path,
                               Access access, const char **out_path) {
  TRY(confine(sandbox, arena, path, access, out_path));
  return *out_path ? STATUS_OK : refuse(path, access);
}

Status sandbox_find_file(const Sandbox *sandbox, Arena *arena, Bytes asked, Access access,
                         const char **out_path) {
  TRY(spell(arena, asked, out_path));
  return table_get(&sandbox->files, asked) ||
                 (access == ACCESS_READ && table_get(&sandbox->matches, asked))
             ? STATUS_OK
             : require_confined(sandbox, arena, *out_path, access, out_path);
}

/* A checkpoint in a folder that is allowed may still have files that are links out of it. So may
 * the folder's list of checkpoints, which saving updates. */
static Status confine_files(const Sandbox *sandbox, Arena *arena, const char *folder,
                            const char *prefix, Access access) {
  NameArray paths = {0};
  NameArray names = {0};
  TRY(checkpoint_list_files(arena, prefix, &paths));
  TRY(access == ACCESS_WRITE && path_kind(folder) == PATH_FOLDER
          ? folder_list(arena, folder, &names)
          : STATUS_OK);
  const char *stem = path_last_part(prefix);
  for (int i = 0; i < names.count; i++) {
    const char *path;
    TRY(arena_format(arena, &path, "%s/%s", folder, names.items[i]));
    bool is_written = strstr(names.items[i], stem) || strcmp(names.items[i], "checkpoint") == 0;
    TRY(is_written ? ARRAY_PUSH(arena, &paths, path) : STATUS_OK);
  }
  for (int i = 0; i < paths.count; i++) {
    const char *allowed;
    TRY(require_confined(sandbox, arena, paths.items[i], access, &allowed));
  }
  return STATUS_OK;
}

Status sandbox_find_checkpoint(const Sandbox *sandbox, Arena *arena, Bytes asked, Access access,
                               const char **out_prefix) {
  const char *prefix = NULL;
  TRY(spell(arena, asked, &prefix));
  bool is_given = table_get(&sandbox->checkpoints, asked) ||
                  (sandbox->checkpoint && strcmp(prefix, sandbox->checkpoint) == 0);
  if (table_get(&sandbox->files, asked) || (is_given && access == ACCESS_READ)) {
    *out_prefix = prefix;
    return STATUS_OK;
  }
  /* It is the folder that must be allowed, since the files are named by adding to the prefix. */
  const char *stem = path_last_part(prefix);
  const char *folder = NULL;
  TRY(path_folder(arena, prefix, &folder));
  TRY(confine(sandbox, arena, folder, access, &folder));
  if (!folder || !*stem || strcmp(stem, ".") == 0 || strcmp(stem, "..") == 0) {
    return refuse(prefix, access);
  }
  TRY(arena_format(arena, out_prefix, "%s/%s", folder, stem));
  return confine_files(sandbox, arena, folder, *out_prefix, access);
}

/* The files that match a pattern which the caller named count as named too. */
static Status keep_matches(Sandbox *sandbox, Arena *arena, const glob_t *found, bool is_named,
                           NameArray *paths) {
  for (size_t i = 0; i < found->gl_pathc; i++) {
    const char *path = NULL;
    const char *allowed = NULL;
    TRY(arena_string(arena, bytes_of_string(found->gl_pathv[i]), &path));
    TRY(is_named ? note_path(sandbox, &sandbox->matches, bytes_of_string(path))
                 : confine(sandbox, arena, path, ACCESS_READ, &allowed));
    TRY(is_named || allowed ? ARRAY_PUSH(arena, paths, path) : STATUS_OK);
  }
  return STATUS_OK;
}

Status sandbox_match(Sandbox *sandbox, Arena *arena, Bytes asked, NameArray *paths) {
  const char *pattern = NULL;
  TRY(spell(arena, asked, &pattern));
  bool is_named = table_get(&sandbox->files, asked);
  if (!is_named) {
    /* The search itself must stay inside, or what it finds would tell what lies outside. */
    const char *folder = NULL;
    size_t fixed = strcspn(pattern, "*?[\\");
    TRY(arena_string(arena, (Bytes){pattern, fixed}, &folder));
    TRY(path_folder(arena, folder, &folder));
    TRY(confine(sandbox, arena, folder, ACCESS_READ, &folder));
    bool may_climb = strstr(pattern + fixed, "/.") || strchr(pattern, '\\') ||
                     (fixed > 0 && pattern[fixed - 1] == '.' && strchr(pattern + fixed, '/'));
    TRY(folder && !may_climb ? STATUS_OK : refuse(pattern, ACCESS_READ));
  }
  TRY(strchr(pattern, '/') ? STATUS_OK : arena_format(arena, &pattern, "./%s", pattern));
  glob_t found = {0};
  Status status = glob(pattern, 0, NULL, &found) == GLOB_NOSPACE
                      ? status_out_of_memory()
                      : keep_matches(sandbox, arena, &found, is_named, paths);
  globfree(&found);
  return status;
}
