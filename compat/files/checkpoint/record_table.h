/* LevelDB's sorted table, the container of a checkpoint's index and of a whole V1 checkpoint. */
#ifndef WHORL_COMPAT_FILES_CHECKPOINT_RECORD_TABLE_H
#define WHORL_COMPAT_FILES_CHECKPOINT_RECORD_TABLE_H

#include "functions/support/arena.h"
#include "functions/support/buffer.h"

typedef struct {
  Bytes key;
  Bytes value;
} Record;

typedef ARRAY_OF(Record) RecordArray;

/* Appends the records of a file, whose checksums it verifies. They borrow from `file` and from the
 * arena, and a NUL follows each key. */
MUST_CHECK Status record_table_decode(Arena *arena, Bytes file, RecordArray *records);

/* Sorts the records, whose keys differ, and makes a file of them in an empty buffer. */
MUST_CHECK Status record_table_encode(RecordArray *records, Buffer *file);

#endif
