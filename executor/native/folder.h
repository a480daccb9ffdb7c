/* A folder from which it is safe to load code. */
#ifndef WHORL_EXECUTOR_NATIVE_FOLDER_H
#define WHORL_EXECUTOR_NATIVE_FOLDER_H

#include <sys/stat.h>

#include "functions/support/arena.h"

typedef struct {
  const char *path; /* With no symbolic link in it. */
  bool is_temporary;
} Folder;

/* Gives whorl/ in XDG_CACHE_HOME or in ~/.cache, which it makes if need be. If that cannot be done,
 * or if another user could change what it holds, gives a new folder in TMPDIR or /tmp instead. */
MUST_CHECK Status folder_open(Arena *arena, Folder *out_folder);

/* The path of that folder in the cache if it is there already and safe, or else NULL. */
MUST_CHECK Status folder_find(Arena *arena, const char **out_path);

/* Removes a temporary folder, which must be empty again. */
void folder_close(const Folder *folder);

/* Whether a file is the user's, and nobody else may write it. */
bool is_private(const struct stat *file);

#endif
