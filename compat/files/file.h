/* The library's one door to the file system. Each failure names the path and the cause. */
#ifndef WHORL_COMPAT_FILES_FILE_H
#define WHORL_COMPAT_FILES_FILE_H

#include "functions/support/arena.h"

/* The failure that errno describes, of an action such as "read". */
MUST_CHECK Status system_failure(const char *action, const char *path);

typedef enum { PATH_MISSING, PATH_FILE, PATH_FOLDER } PathKind;

/* What is at `path`, following links. A pipe or a device counts as a file. */
PathKind path_kind(const char *path);

bool path_has_suffix(const char *path, const char *suffix);

/* The same for an extension, such as ".csv", in either case. */
bool path_has_extension(const char *path, const char *extension);

/* What follows the last slash. */
const char *path_last_part(const char *path);

/* Copies all of `path` before its last part, or "." if it has only one. */
MUST_CHECK Status path_folder(Arena *arena, const char *path, const char **out_folder);

/* The absolute path of something that exists, with no link, "." or ".." in it. */
MUST_CHECK Status path_resolve(Arena *arena, const char *path, const char **out_path);

/* A number that changes when the file does; 0 if there is no such file. */
uint64_t path_stamp(const char *path);

typedef ARRAY_OF(const char *) NameArray;

/* Appends the names in a folder, sorted. */
MUST_CHECK Status folder_list(Arena *arena, const char *folder, NameArray *names);

/* Reads a whole file, or a pipe to its end. A NUL follows the content. Free it with file_free. */
MUST_CHECK Status file_read(const char *path, Bytes *out_content);
void file_free(Bytes content);

/* The same for a regular file alone, whose content lives as long as the arena. */
MUST_CHECK Status file_read_into(Arena *arena, const char *path, Bytes *out_content);

/* Maps a regular file for as long as the arena lives. A pipe is read whole. */
MUST_CHECK Status file_map(Arena *arena, const char *path, Bytes *out_content);

/* Fills `target` from byte `offset` of a regular file, or fails if the file is too short. */
MUST_CHECK Status file_read_range(const char *path, uint64_t offset, void *target, size_t size);

/* The size of a regular file. */
MUST_CHECK Status file_size(const char *path, uint64_t *out_size);

/* Replaces a file whole or not at all; a link stays a link. A pipe, a device or a link to an open
 * descriptor is simply written to. */
MUST_CHECK Status file_write(const char *path, Bytes content);

/* The same in steps: a file that is written under a temporary name, and appears on commit. */
typedef struct {
  Arena arena;
  const char *path;
  const char *temporary; /* NULL for what is simply written to, and once committed. */
  int descriptor;
} Draft;

/* After success, and only then, the caller must call draft_close. */
MUST_CHECK Status draft_open(Draft *draft, const char *path);
MUST_CHECK Status draft_append(Draft *draft, Bytes content);

/* Replaces the first bytes of what was appended. A pipe refuses that. */
MUST_CHECK Status draft_rewrite_start(Draft *draft, Bytes content);

/* Opens the file itself, to append to its first `*size` bytes, and lowers that if it has fewer.
 * What is appended shows at once. */
MUST_CHECK Status draft_open_in_place(Draft *draft, const char *path, int64_t *size);

/* Waits until the disk has the content, so that committing cannot fail for lack of space. */
MUST_CHECK Status draft_flush(Draft *draft);

/* Gives a flushed draft its real name. */
MUST_CHECK Status draft_commit(Draft *draft);

/* Makes a flushed draft appear under a second name now. Returns whether the file system could. */
bool draft_link(const Draft *draft, const char *path);

/* Creates a folder and those above it, unless they exist. */
MUST_CHECK Status folder_make_all(Arena *arena, const char *path);

/* Removes a folder if it is empty. */
void folder_remove(const char *path);

/* Removes a file, if it can. */
void file_remove(const char *path);

/* Frees the draft, and removes its file unless it was committed. */
void draft_close(Draft *draft);

/* Removes the drafts of `path` that killed processes left. Nobody may be writing it. */
MUST_CHECK Status drafts_remove(Arena *arena, const char *path);

typedef struct {
  int descriptor;
  bool is_held; /* False on a file system that has no locks. */
} FolderLock;

/* Waits for a lock on the folder of `path`, and holds it until the arena is freed or the process
 * dies. It excludes other threads too. */
MUST_CHECK Status folder_lock(Arena *arena, const char *path, bool is_exclusive,
                              FolderLock **out_lock);

/* Waits until the disk has the folder's names, so that a loss of power keeps renames in order. */
void folder_flush(const FolderLock *lock);

/* A folder that is filled under a temporary name, and on commit replaces `path` with all in it. */
typedef struct {
  const char *path;
  const char *temporary;
} FolderDraft;

/* Freeing the arena removes the draft, or the folder that it replaced. */
MUST_CHECK Status folder_draft_open(Arena *arena, const char *path, FolderDraft *out_draft);
MUST_CHECK Status folder_draft_commit(const FolderDraft *draft);

#endif
