/* Snappy, with which TensorFlow compressed the indexes of checkpoints before version 1.2. */
#ifndef WHORL_COMPAT_FILES_CHECKPOINT_SNAPPY_H
#define WHORL_COMPAT_FILES_CHECKPOINT_SNAPPY_H

#include "functions/support/arena.h"

MUST_CHECK Status snappy_expand(Arena *arena, Bytes compressed, Bytes *out_bytes);

#endif
