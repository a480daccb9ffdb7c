/* Reads the lines of a text file, or the records of a TFRecord file, a block at a time. */
#ifndef WHORL_COMPAT_FILES_RECORDS_H
#define WHORL_COMPAT_FILES_RECORDS_H

#include "functions/support/tensor.h"

typedef enum { RECORDS_LINES, RECORDS_TFRECORD } RecordFormat;

typedef ARRAY_OF(Bytes) Records;

/* Appends the whole records at the front of `*rest`, and takes them off. `is_end` says that the
 * file has no more. Damage is reported only when no record comes before it. */
MUST_CHECK Status records_split(Arena *arena, RecordFormat format, bool is_end, Bytes *rest,
                                Records *records);

/* A vector of the records from `*offset` on: at least one, unless the file has no more. Moves the
 * offset past them, or sets it to -1 at the end. */
MUST_CHECK Status records_read(const char *path, RecordFormat format, int64_t *offset,
                               Tensor **out_records);

#endif
