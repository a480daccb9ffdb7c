/* What stands behind the handles of the eager API. */
#ifndef WHORL_API_TENSORFLOW_EAGER_EAGER_H
#define WHORL_API_TENSORFLOW_EAGER_EAGER_H

#include "api/tensorflow/handles.h"
#include "tensorflow/c/eager/c_api.h"

enum { CACHE_SETS = 128, CACHE_WAYS = 4 };

typedef struct PreparedOp PreparedOp;

struct TFE_Context {
  /* These have no nodes. The session holds the variables and tables that have names. */
  TF_Graph *graph;
  TF_Session *session;
  TFE_ContextDevicePlacementPolicy placement;
  /* The graph's lock guards the rest. */
  Graph *library;                            /* The functions. It is replaced to remove one. */
  PreparedOp *cache[CACHE_SETS][CACHE_WAYS]; /* In each set, the one used last comes first. */
};

struct TFE_TensorHandle {
  atomic_int references;
  Tensor *tensor;
};

struct TFE_Op {
  TFE_Context *context;
  TF_OperationDescription *description; /* Without inputs. Its arena holds the next. */
  ARRAY_OF(TFE_TensorHandle *) inputs;
};

/* Takes over `tensor`, also on failure. */
TFE_TensorHandle *handle_create(Tensor *tensor, TF_Status *status);

/* These report what is wrong, and return whether nothing is. */
bool is_handle(const TFE_TensorHandle *handle, TF_Status *status);
bool is_device(const char *name, TF_Status *status);

/* The op's attributes, with those that follow from its inputs. */
MUST_CHECK Status op_attrs(const TFE_Op *op, Arena *arena, Attrs *out_attrs);

/* Forgets the prepared ops, or those that use functions. The caller holds the graph's lock. */
void cache_clear(TFE_Context *context, bool only_functions);

/* Starts the stream of each seeded op again. */
void streams_rewind(TFE_Context *context);

#endif
