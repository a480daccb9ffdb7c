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

typedef struct MapEntry {
  EntryKind kind;
  const char *key;
  Bytes slice; /* Empty for the whole tensor. */
  DType dtype;
  const char *variable; /* Its name in the session. */
  Shape shape;          /* What the variable declares. */
  const Node *table;
  const struct MapEntry *values; /* For the keys of a table that can be filled directly. */
} MapEntry;

typedef struct {
  Library *library; /* Owns all of this. */
  ARRAY_OF(MapEntry *) all;
  CheckpointFormat format; /* The one that TensorFlow's restore op would read. */
  /* Giving each variable and table its keys' values is all that restoring does to what Whorl can
   * hold. */
  bool is_complete;
} CheckpointMap;

/* These fill a map that starts zeroed, whose library the caller frees, also after a failure. */

/* Follows the model's restore op, without running it. Needs the stack that run_isolated gives. */
MUST_CHECK Status checkpoint_map_of_restore_op(const Model *model, CheckpointMap *map);

/* Adds each variable of the graph that the map lacks, if the checkpoint has a key of its name that
 * the map does not use. */
MUST_CHECK Status checkpoint_map_by_name(const Graph *graph, const Checkpoint *checkpoint,
                                         CheckpointMap *map);

#endif
