/* Checkpoints: bundles (PREFIX.index and its data shards) and the older V1 tables.
 * Every byte that is read is checked against its checksum. A failure names the file or the key. */
#ifndef WHORL_COMPAT_FILES_CHECKPOINT_CHECKPOINT_H
#define WHORL_COMPAT_FILES_CHECKPOINT_CHECKPOINT_H

#include "compat/files/file.h"
#include "functions/support/tensor.h"

/* Immutable once open, so any number of threads may read from one. */
typedef struct Checkpoint Checkpoint;

typedef struct {
  const char *key;
  DType dtype;
  Shape shape;
} StoredTensor;

/* The prefix of the checkpoint that `path` names: a prefix, one of its files, or a folder. */
MUST_CHECK Status checkpoint_locate(Arena *arena, const char *path, const char **out_prefix);

/* Appends the path of each file that reading by this prefix could touch. */
MUST_CHECK Status checkpoint_list_files(Arena *arena, const char *prefix, NameArray *paths);

MUST_CHECK Status checkpoint_open(const char *prefix, Checkpoint **out_checkpoint);
void checkpoint_close(Checkpoint *checkpoint); /* Accepts NULL. */

/* Whether it was opened by this prefix, and has not been replaced since. */
bool checkpoint_is_current(const Checkpoint *checkpoint, const char *prefix);

int checkpoint_shard_count(const Checkpoint *checkpoint); /* 0 for a V1 checkpoint. */
int checkpoint_count(const Checkpoint *checkpoint);
const StoredTensor *checkpoint_at(const Checkpoint *checkpoint, int index);

/* NULL if there is none. */
const StoredTensor *checkpoint_find(const Checkpoint *checkpoint, Bytes key);

/* Reads a tensor of this type, or the part that `slice` specifies unless that is empty. */
MUST_CHECK Status checkpoint_read(const Checkpoint *checkpoint, Bytes key, Bytes slice, DType dtype,
                                  Tensor **out_tensor);

typedef enum { CHECKPOINT_BUNDLE, CHECKPOINT_V1 } CheckpointFormat;

typedef struct {
  const char *key; /* Not empty, and unlike any other. */
  const Tensor *tensor;
} KeyedTensor;

/* At every moment, and after any failure, `prefix` names the old checkpoint or the new one. If the
 * folder has a file `checkpoint`, that then names it as the latest. */
MUST_CHECK Status checkpoint_write(const char *prefix, CheckpointFormat format,
                                   const KeyedTensor *tensors, int count);

#endif
