/* Writes a SavedModel as TensorFlow 2 does.
 *
 * Such a file describes the model twice around one library of functions. Python rebuilds it from an
 * object graph; TensorFlow's C++ and Whorl run a graph of nodes, as in TensorFlow 1. */
#ifndef WHORL_COMPAT_FILES_SAVED_MODEL_H
#define WHORL_COMPAT_FILES_SAVED_MODEL_H

#include "compat/files/model.h"
#include "functions/ir/type.h"

typedef enum { SAVED_VARIABLE, SAVED_TABLE, SAVED_ASSET } SavedKind;

/* Something that functions take besides their inputs. */
typedef struct {
  SavedKind kind;
  const char *name; /* Of its node; writing makes it unique. */
  Type type;        /* Of a variable's value. */
  bool is_trainable;
  Tensor *values[2]; /* A variable's value, a table's keys and values, or an asset's content. */
  GraphNode table;   /* The op and the attributes that make a table. */
  const char *file;  /* An asset's name in the folder. */

  /* Writing sets these. */
  const char *keys[2]; /* In the checkpoint. */
  const char *operand; /* The tensor that a call is given for it. */
  const char *creator; /* A table's two functions. */
  const char *initializer;
  int id; /* In the object graph. */
} SavedObject;

typedef ARRAY_OF(SavedObject *) SavedObjects;

typedef struct {
  Signature signature;  /* Writing gives its tensors their names. */
  const char *function; /* Takes the inputs and then the captures, and gives the outputs. */
  SavedObjects captures;
} SavedSignature;

/* The custom gradient of one call. */
typedef struct {
  const GraphFunction *function; /* The registered one. */
  const char *holder;            /* The function that makes the call. */
  int result_count;              /* Of the call. */
  NameArray captured;            /* The nodes of the holder that give the operands. */
  int first_id;                  /* Of those in the object graph. */
} SavedGradient;

typedef struct {
  Graph *graph; /* Has the functions and no nodes. Writing adds to it, and uses its arena. */
  SavedObjects objects;
  ARRAY_OF(SavedSignature) signatures;
  ARRAY_OF(SavedGradient) gradients; /* Writing finds them. */
} SavedModel;

/* Fails unless a SavedModel may be written there: it replaces only another, or an empty folder. */
MUST_CHECK Status saved_model_check_folder(const char *folder);

/* Writes the folder whole or not at all. */
MUST_CHECK Status saved_model_write(SavedModel *model, const char *folder);

/* The rest is shared by the files that write one. */

#define OBJECT_GRAPH_KEY "_CHECKPOINTABLE_OBJECT_GRAPH"
#define INIT_SIGNATURE "__saved_model_init_op"

/* The nodes that the MetaGraph names. */
#define SAVED_PREFIX "saver_filename"
#define SAVED_SAVE "saver/saved"
#define SAVED_RESTORE "saver/restore_all"
#define SAVED_INIT "init_assets"

/* saved_graph.c: adds the nodes, and each table's functions. `objects` is the checkpoint's own
 * object graph. */
MUST_CHECK Status saved_graph_build(SavedModel *model, Tensor *objects);

/* saved_gradients.c: restates each entry of `library.gradient` for Python, and lists them. */
MUST_CHECK Status saved_gradients_register(SavedModel *model);

/* proto/saved_objects.c: numbers the objects and gives them their keys. */
MUST_CHECK Status saved_objects_number(SavedModel *model);

/* Appends the object graph of the checkpoint, or the whole SavedModel message. */
MUST_CHECK Status saved_objects_encode(const SavedModel *model, Buffer *buffer);
MUST_CHECK Status saved_model_encode(const SavedModel *model, Buffer *buffer);

#endif
