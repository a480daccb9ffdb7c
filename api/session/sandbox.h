/* Which files a model may read and write. By itself it may only read inside its own folder. */
#ifndef WHORL_API_SESSION_SANDBOX_H
#define WHORL_API_SESSION_SANDBOX_H

#include <pthread.h>

#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/model.h"

typedef enum { ACCESS_READ, ACCESS_WRITE, ACCESS_COUNT } Access;

/* Any thread may use it. */
typedef struct {
  const char *folder; /* The model's, or NULL. */
  const char *checkpoint;
  pthread_mutex_t lock; /* Guards the rest. */
  Arena arena;
  NameArray folders[ACCESS_COUNT]; /* Resolved. */
  /* These hold paths as they were spelled. */
  Table files;       /* The caller named them, for any use. */
  Table matches;     /* They match a pattern among those, and may be read. */
  Table checkpoints; /* They may be restored from. */
  Checkpoint *open;  /* The one read last, since a Saver reads a tensor at a time. */
} Sandbox;

/* Borrows from the model's graph. */
void sandbox_init(Sandbox *sandbox, const Model *model);
void sandbox_free(Sandbox *sandbox);

/* Allows all that lies in a folder, which must exist. */
MUST_CHECK Status sandbox_allow_folder(Sandbox *sandbox, const char *folder, Access access);

/* Each string of `paths` was named by the caller. It may be restored from as a checkpoint, and if
 * `for_any_use`, also be read and written. A tensor of another type names nothing. */
MUST_CHECK Status sandbox_allow_paths(Sandbox *sandbox, const Tensor *paths, bool for_any_use);

/* These give the path to use for one that a model asks for, or refuse it. The caller holds the
 * lock. A file that may be written need not exist, and neither need its folder. */
MUST_CHECK Status sandbox_find_file(const Sandbox *sandbox, Arena *arena, Bytes asked,
                                    Access access, const char **out_path);
MUST_CHECK Status sandbox_find_checkpoint(const Sandbox *sandbox, Arena *arena, Bytes asked,
                                          Access access, const char **out_prefix);

/* Appends the files that match a pattern of glob(7) and may be read, sorted. */
MUST_CHECK Status sandbox_match(Sandbox *sandbox, Arena *arena, Bytes pattern, NameArray *paths);

#endif
