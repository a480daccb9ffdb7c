/* What a model may read: its own folder, and the checkpoints that the caller named.
 * Kernels reach files through a Host alone, and a session's Host comes here. */
#ifndef WHORL_API_SESSION_SANDBOX_H
#define WHORL_API_SESSION_SANDBOX_H

#include <pthread.h>

#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/model.h"

/* Any thread may use it. */
typedef struct {
  const char *folder; /* Or NULL. */
  const char *checkpoint;
  pthread_mutex_t lock; /* Guards the rest. */
  Arena arena;
  Table granted;
  Checkpoint *open; /* The one read last, since a Saver reads a tensor at a time. */
} Sandbox;

/* Borrows from the model's graph. */
void sandbox_init(Sandbox *sandbox, const Model *model);
void sandbox_free(Sandbox *sandbox);

/* Lets the model restore from one more checkpoint, which the caller has named by feeding it. */
MUST_CHECK Status sandbox_grant(Sandbox *sandbox, Bytes prefix);

/* Host.restore and Host.read_file. */
MUST_CHECK Status sandbox_restore(Sandbox *sandbox, Bytes prefix, Bytes name, Bytes slice,
                                  DType dtype, Tensor **out_tensor);
MUST_CHECK Status sandbox_read_file(Sandbox *sandbox, Bytes path, Tensor **out_content);

#endif
