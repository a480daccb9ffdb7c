/* What the reader and the writer of checkpoints agree on. */
#ifndef WHORL_COMPAT_FILES_CHECKPOINT_CHECKPOINT_LAYOUT_H
#define WHORL_COMPAT_FILES_CHECKPOINT_CHECKPOINT_LAYOUT_H

#include "compat/files/file.h"
#include "compat/files/proto/message.h"

#define INDEX_SUFFIX ".index"

MUST_CHECK Status shard_path(Arena *arena, const char *prefix, int shard, int shard_count,
                             const char **out_path);

/* Whether `path` is `prefix` and the suffix of a data shard. */
bool is_shard_of(const char *path, const char *prefix);

/* state_file.c: the text file `checkpoint`, in which TensorFlow lists a folder's checkpoints. */

/* The path of that file beside `prefix`. */
MUST_CHECK Status state_file_path(Arena *arena, const char *prefix, const char **out_path);

/* The prefix inside `folder` that it names as the latest, which need not exist; or NULL. */
MUST_CHECK Status state_file_latest(Arena *arena, const char *folder, const char **out_prefix);

/* Names `prefix` as the latest, if its folder has such a file. */
MUST_CHECK Status state_file_update(Arena *arena, const char *prefix);

/* Appends the paths of a V1 checkpoint: the file `prefix`, or else its numbered shards, if any. */
MUST_CHECK Status find_v1_files(Arena *arena, const char *prefix, NameArray *paths);

/* Appends the key of the record that holds one slice of a tensor. */
void append_slice_key(Buffer *key, const char *name, const Pb__TensorSliceProto *slice);

/* An extent's length, or UNKNOWN if it spans its axis. */
int64_t extent_length(const Pb__Extent *extent);

#endif
