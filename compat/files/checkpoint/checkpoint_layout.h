/* What the reader and the writer of checkpoints agree on. */
#ifndef WHORL_COMPAT_FILES_CHECKPOINT_CHECKPOINT_LAYOUT_H
#define WHORL_COMPAT_FILES_CHECKPOINT_CHECKPOINT_LAYOUT_H

#include "compat/files/file.h"
#include "compat/files/proto/message.h"

#define INDEX_SUFFIX ".index"

MUST_CHECK Status shard_path(Arena *arena, const char *prefix, int shard, int shard_count,
                             const char **out_path);

/* Appends the paths of a V1 checkpoint: the file `prefix`, or else its numbered shards, if any. */
MUST_CHECK Status find_v1_files(Arena *arena, const char *prefix, NameArray *paths);

/* Appends the key of the record that holds one slice of a tensor. */
void append_slice_key(Buffer *key, const char *name, const Pb__TensorSliceProto *slice);

/* An extent's length, or UNKNOWN if it spans its axis. */
int64_t extent_length(const Pb__Extent *extent);

#endif
