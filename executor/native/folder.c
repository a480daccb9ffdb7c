/* Whoever can write to a folder, or rename one above it, chooses the code that is loaded. */
#include "executor/native/folder.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

bool is_private(const struct stat *file) {
  return file->st_uid == geteuid() && !(file->st_mode & (S_IWGRP | S_IWOTH));
}

/* Many systems give each user a group, and let it write. In a sticky folder, such as /tmp, others
 * may write but not rename. */
static bool is_safe_parent(const char *path) {
  struct stat folder;
  if (stat(path, &folder) != 0 || (folder.st_uid != 0 && folder.st_uid != geteuid())) {
    return false;
  }
  mode_t strangers = folder.st_gid == getegid() ? S_IWOTH : S_IWOTH | S_IWGRP;
  return !(folder.st_mode & strangers) || folder.st_mode & S_ISVTX;
}

/* `resolved` has PATH_MAX bytes. */
static bool resolve_if_safe(const char *path, char *resolved) {
  struct stat folder;
  bool is_safe = realpath(path, resolved) && stat(resolved, &folder) == 0 &&
                 S_ISDIR(folder.st_mode) && is_private(&folder) && access(resolved, W_OK) == 0;
  for (char *slash = resolved; is_safe && (slash = strchr(slash + 1, '/'));) {
    *slash = '\0';
    is_safe = is_safe_parent(resolved);
    *slash = '/';
  }
  return is_safe;
}

/* A relative path in these variables is to be ignored. */
static const char *absolute_variable(const char *name) {
  const char *value = secure_getenv(name);
  return value && value[0] == '/' ? value : NULL;
}

/* Failures show when the folder is checked. */
static void make_folders(char *path) {
  for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
    *slash = '\0';
    mkdir(path, S_IRWXU);
    *slash = '/';
  }
}

static Status open_temporary(Arena *arena, char *resolved) {
  const char *parent = absolute_variable("TMPDIR");
  parent = parent ? parent : "/tmp";
  const char *path;
  TRY(arena_format(arena, &path, "%s/whorl-XXXXXX", parent));
  if (mkdtemp((char *)path)) {
    if (resolve_if_safe(path, resolved)) {
      return STATUS_OK;
    }
    rmdir(path);
  }
  return status_error(CODE_UNAVAILABLE,
                      "there is no folder for compiled code that only you can write, in the cache "
                      "or in '%s'; set XDG_CACHE_HOME",
                      parent);
}

static Status locate_cache(Arena *arena, bool may_make, const char **out_path) {
  const char *cache = absolute_variable("XDG_CACHE_HOME");
  const char *home = absolute_variable("HOME");
  *out_path = NULL;
  if (!cache && !home) {
    return STATUS_OK;
  }
  const char *path;
  char *resolved;
  TRY(ARENA_NEW(arena, &resolved, PATH_MAX));
  TRY(arena_format(arena, &path, "%s%s/whorl/", cache ? cache : home, cache ? "" : "/.cache"));
  if (may_make && access(path, F_OK) != 0) {
    make_folders((char *)path);
  }
  *out_path = resolve_if_safe(path, resolved) ? resolved : NULL;
  return STATUS_OK;
}

Status folder_find(Arena *arena, const char **out_path) {
  return locate_cache(arena, false, out_path);
}

Status folder_open(Arena *arena, Folder *out_folder) {
  *out_folder = (Folder){0};
  TRY(locate_cache(arena, true, &out_folder->path));
  if (out_folder->path) {
    return STATUS_OK;
  }
  char *resolved;
  TRY(ARENA_NEW(arena, &resolved, PATH_MAX));
  *out_folder = (Folder){resolved, .is_temporary = true};
  return open_temporary(arena, resolved);
}

void folder_close(const Folder *folder) {
  if (folder->is_temporary) {
    rmdir(folder->path);
  }
}
