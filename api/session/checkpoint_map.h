/* Which key of a checkpoint holds which part of a model's state. */
#ifndef WHORL_API_SESSION_CHECKPOINT_MAP_H
#define WHORL_API_SESSION_CHECKPOINT_MAP_H

#include "compat/files/checkpoint/checkpoint.h"
#include "compat/files/model.h"
#include "functions/ir/ir.h"

typedef enum {
  BOUND_TO_NOTHING, /* Read and dropped, as the object graph of a SavedModel is. */
  BOUND_TO_VARIABLE,
  BOUND_TO_TABLE_KEYS,
  BOUND_TO_TABLE_VALUES,
  BOUND_TO_OTHER, /* Used in some other way. */
} EntryKind;

typedef struct {
  EntryKind kind;
  const char *key;
  Bytes slice; /* Empty for the whole tensor. */
  DType dtype;
  const char *variable; /* Its name in the session. */
  Shape shape;          /* What the variable declares. */
  const Node *table;
} MapEntry;

typedef struct {
  Library *library; /* Owns all of this. */
  ARRAY_OF(MapEntry *) all;
  CheckpointFormat format; /* The one that TensorFlow's restore op would read. */
  /* Assigning each variable its key's value is all that restoring does. */
  bool is_complete;
} CheckpointMap;

/* Both fill a zeroed map, whose library the caller frees, also after a failure. */

/* Follows the model's restore op, without running it. Needs the stack that run_isolated gives. */
MUST_CHECK Status checkpoint_map_of_restore_op(const Model *model, CheckpointMap *map);

/* Binds each variable of the graph to the key of its own name, if the checkpoint has that. */
MUST_CHECK Status checkpoint_map_by_name(const Graph *graph, const Checkpoint *checkpoint,
                                         CheckpointMap *map);

#endif
