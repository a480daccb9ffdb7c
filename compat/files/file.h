/* The library's one door to the file system. Each failure names the path and the cause. */
#ifndef WHORL_COMPAT_FILES_FILE_H
#define WHORL_COMPAT_FILES_FILE_H

#include "functions/support/arena.h"

typedef enum { PATH_MISSING, PATH_FILE, PATH_FOLDER } PathKind;

/* What is at `path`, following links. A pipe or a device counts as a file. */
PathKind path_kind(const char *path);

bool path_has_suffix(const char *path, const char *suffix);

/* Copies all of `path` before its last part, or "." if it has only one. */
MUST_CHECK Status path_folder(Arena *arena, const char *path, const char **out_folder);

/* Reads a whole file, or a pipe to its end. A NUL follows the content. Free it with file_free. */
MUST_CHECK Status file_read(const char *path, Bytes *out_content);
void file_free(Bytes content);

/* Fills `target` from byte `offset` of a regular file, or fails if the file is too short. */
MUST_CHECK Status file_read_range(const char *path, uint64_t offset, void *target, size_t size);

/* The size of a regular file. */
MUST_CHECK Status file_size(const char *path, uint64_t *out_size);

/* Replaces a file whole or not at all. A pipe or a device is simply written to. */
MUST_CHECK Status file_write(const char *path, Bytes content);

/* The same in steps: a file that is written under a temporary name, and appears on commit. */
typedef struct {
  char *path;
  char *temporary; /* NULL for a pipe or a device, and once committed. */
  int descriptor;
} Draft;

/* After success, and only then, the caller must call draft_close. */
MUST_CHECK Status draft_open(Draft *draft, const char *path);
MUST_CHECK Status draft_append(Draft *draft, Bytes content);

/* Waits until the disk has the content, so that committing cannot fail for lack of space. */
MUST_CHECK Status draft_flush(Draft *draft);

/* Gives a flushed draft its real name. */
MUST_CHECK Status draft_commit(Draft *draft);

/* Frees the draft, and removes its file unless it was committed. */
void draft_close(Draft *draft);

#endif
