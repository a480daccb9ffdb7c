/* A model: a graph, and what its files say about how to start it and call it. */
#ifndef WHORL_COMPAT_FILES_MODEL_H
#define WHORL_COMPAT_FILES_MODEL_H

#include "compat/files/file.h"
#include "functions/graph/graph.h"

typedef enum { MODEL_GRAPH, MODEL_META_GRAPH, MODEL_SAVED } ModelKind;

typedef struct {
  const char *key;
  const char *name; /* The tensor in the graph, or "" for a sparse or composite one. */
  DType dtype;
  Shape shape;
} SignatureTensor;

typedef struct {
  const SignatureTensor *items; /* In the order of their keys. */
  int count;
} SignatureTensors;

typedef struct {
  const char *key;
  const char *method;
  SignatureTensors inputs;
  SignatureTensors outputs;
  bool is_users; /* The user chose its keys, so a conversion gives them to the nodes. */
} Signature;

/* A file that the model needs: `tensor` is fed its path while the model starts. */
typedef struct {
  const char *tensor;
  const char *path;
} Asset;

typedef struct {
  const char *const *tags; /* The set that picks a SavedModel's meta graph. */
  int tag_count; /* 0 means "serve", or else the only meta graph or the one with no tags. */
  const char *checkpoint; /* A folder, a prefix, or an .index or .data file; or NULL. */
  bool keeps_meta_graph;
} ModelOptions;

/* Every pointer but `graph` may be NULL, and lives in the graph's arena. */
typedef struct {
  ModelKind kind;
  Graph *graph;
  const char *path;   /* As it was given. */
  const char *folder; /* The one folder whose files the model may read. */
  /* The prefix to restore from: the one that was asked for, else a SavedModel's own. */
  const char *checkpoint;
  /* Feeding a prefix to `restore_feed` and running `restore_op` restores the variables. A plain
   * graph has them too, if it holds what a Saver builds. */
  const char *restore_feed;
  const char *restore_op;
  const char *init_op;            /* To run after restoring. */
  ARRAY_OF(Signature) signatures; /* In the order of their keys, without the init op's. */
  ARRAY_OF(Asset) assets;
  bool has_objects;     /* It has TensorFlow 2's object graph. */
  Table trainable;      /* From the name of a variable to a bool, where the file tells. */
  bool lists_trainable; /* No variable is trainable but those. */
  NameArray repairs;    /* What reading had to mend, in sentences. */
  Bytes meta_graph;     /* The binary MetaGraphDef, if the options asked to keep it. */
} Model;

/* Reads a GraphDef or a MetaGraph, binary or text, or a SavedModel's folder or saved_model.pb.
 * `options` may be NULL. A failure names the file and leaves nothing to release. */
MUST_CHECK Status model_read(const char *path, const ModelOptions *options, Model *out_model);

/* The same for a file's content. Such a model has no folder. */
MUST_CHECK Status model_decode(Bytes bytes, const ModelOptions *options, Model *out_model);

/* Releases the graph. A copy of a Model is good for as long as its holder retains the graph.
 * Accepts a zeroed model. */
void model_release(Model *model);

/* The signature called `key`; a failure lists those that exist. A NULL key gives the only
 * signature or "serving_default", and NULL with success if there is no such default. */
MUST_CHECK Status model_find_signature(const Model *model, const char *key,
                                       const Signature **out_signature);

/* Whether training is meant to change a variable. Where the file does not tell, any float one. */
bool model_trains(const Model *model, const char *variable, DType dtype);

/* NULL if there is none. */
const SignatureTensor *signature_find(SignatureTensors tensors, const char *key);

#endif
