/* What stands behind the handles of TensorFlow's C API, and what its files share.
 *
 * A TF_Graph is a Graph with one TF_Operation for each node, in the same order. Functions here that
 * take a graph expect the caller to hold its lock. */
#ifndef WHORL_API_TENSORFLOW_HANDLES_H
#define WHORL_API_TENSORFLOW_HANDLES_H

#include <pthread.h>

#include "api/session/session.h"
#include "functions/graph/types.h"
#include "tensorflow/c/c_api.h"

/* One input of an operation. It is also a link in the list of its source's uses. */
typedef struct Edge {
  TF_Output source; /* The index is CONTROL_INDEX for a control input. */
  TF_Input target;
  struct Edge *next_use;
} Edge;

enum { CONTROL_INDEX = -1 };

struct TF_Operation {
  TF_Graph *owner;
  GraphNode *node;
  Edge *edges;     /* One for each of the node's inputs; the controls come last. */
  int input_count; /* Without the controls. */
  Edge *uses;
  int output_count;
  /* Zeroed if the op is unknown, and then the operation has as many outputs as are used. */
  Inferred inferred;
};

/* The string constants that the program built itself, rather than imported. They may name files. */
typedef ARRAY_OF(Tensor *) OwnTexts;

MUST_CHECK Status own_texts_add(Arena *arena, OwnTexts *texts, OwnTexts added);

struct TF_Graph {
  atomic_int references;
  pthread_mutex_t lock;
  Graph *graph;
  ARRAY_OF(TF_Operation *) operations;
  Table scopes; /* Each "a" and "a/b" of a node "a/b/c". */
  Table frames;
  OwnTexts own_texts;
  GraphTypes *graph_types;
  TF_Graph *parent; /* For a loop's condition: where the loop goes, and what it starts from. */
  TF_Output *loop_inputs;
};

struct TF_OperationDescription {
  TF_Graph *owner;
  Arena arena;
  Status status; /* The first failure of a setter. */
  GraphNode node;
  ARRAY_OF(TF_Output) inputs;
  ARRAY_OF(TF_Operation *) controls;
  ARRAY_OF(Attr) attrs;
};

struct TF_Function {
  Graph *graph; /* Holds nothing but the function. */
  GraphFunction *function;
  OwnTexts own_texts;
};

struct TF_Session {
  TF_Graph *graph; /* A reference. */
  Session *session;
  atomic_bool is_closed;
  int allowed_text_count; /* Of the graph's own texts. The graph's lock guards it. */
};

struct TF_Tensor {
  TF_DataType type;
  Shape shape;
  Tensor *storage; /* Its bytes are the data, whatever its own type is. */
  bool owns_strings;
};

struct TF_SessionOptions {
  bool is_remote;
  int threads;
  double time_limit;
};

/* Moves `result` into `status`, which may be NULL. Returns whether it was a success. */
bool report(TF_Status *status, Status result);

/* Moves `content` into `buffer` if `result` is a success, and reports that. */
bool report_bytes(TF_Status *status, Status result, Buffer *content, TF_Buffer *buffer);

/* From the API's sizes, in which -1 is an unknown size or rank. */
MUST_CHECK Status shape_from_dims(const int64_t *dims, int rank, Shape *out_shape);

/* A tensor that may borrow the memory of `source`, or one that does not. */
MUST_CHECK Status tensor_lend(const TF_Tensor *source, Tensor **out_tensor);
MUST_CHECK Status tensor_keep(const TF_Tensor *source, Tensor **out_tensor);

/* A tensor for the caller to keep and to write. It takes over `tensor`, also on failure. */
MUST_CHECK Status tensor_hand_over(Tensor *tensor, TF_Tensor **out_tensor);

/* Adds a copy of `model`. If `is_strict`, it is checked and gets the attributes that follow from
 * its inputs. Otherwise a node that is wrong fails only in a run that needs it, and an input may
 * name a node that comes later, once `operation_link` has been called again. */
MUST_CHECK Status graph_append(TF_Graph *graph, const GraphNode *model, bool is_strict,
                               TF_Operation **out_operation);
void operation_link(TF_Operation *operation);

MUST_CHECK Status graph_update_edge(TF_Graph *graph, TF_Output source, TF_Input target);

/* NULL if there is none. */
TF_Operation *graph_find_operation(const TF_Graph *graph, Bytes name);

/* `hint`, or `hint` with a number, whichever neither names a node nor starts such a name. */
MUST_CHECK Status graph_unique_scope(TF_Graph *graph, const char *hint, const char **out_scope);

/* Fails if `model` would be wrong on the sources that the operation's edges have. */
MUST_CHECK Status operation_check(const TF_Operation *operation, const GraphNode *model,
                                  Inferred *out_inferred);

/* Sets the outputs of an operation whose node has been added. */
MUST_CHECK Status operation_infer(TF_Operation *operation);

/* The named input or output at a flat position, or NULL. */
const ArgumentDefinition *inferred_argument(const Inferred *inferred, bool is_input, int position);

/* "None", of an invalid dtype, if the type is not known. */
Value output_value(TF_Output output);
const Type *output_type(TF_Output output);
bool output_is_reference(TF_Output output);

/* Fails unless `output` is one of `graph`. */
MUST_CHECK Status output_check(const TF_Graph *graph, TF_Output output);

/* "node:1", or "^node" for the control index, after checking that the graph has it. */
MUST_CHECK Status output_name(Arena *arena, const TF_Graph *graph, TF_Output output,
                              const char **out_name);

/* Adds a copy of a function, unless the graph has the same. */
MUST_CHECK Status graph_merge_function(Graph *graph, const GraphFunction *function);

/* Adds the nodes and functions of `source`. `options` may be NULL. The caller deletes the results,
 * unless it passes NULL for them. */
MUST_CHECK Status graph_import(TF_Graph *graph, const Graph *source,
                               const TF_ImportGraphDefOptions *options,
                               TF_ImportGraphDefResults **out_results);

typedef struct {
  const char *name;
  int index;
  TF_Output replacement;
} Mapping;

struct TF_ImportGraphDefOptions {
  Arena arena;
  bool lacked_memory;
  const char *prefix; /* These two may be NULL. */
  const char *device;
  bool renames_nodes;
  bool renames_prefix;
  bool skips_mapped; /* A node whose first output is replaced is left out. */
  ARRAY_OF(Mapping) mappings;
  ARRAY_OF(TF_Operation *) controls;
  ARRAY_OF(Mapping) returned_outputs;
  ARRAY_OF(Mapping) returned_operations;
};

struct TF_ImportGraphDefResults {
  Arena arena;
  ARRAY_OF(TF_Output) outputs;
  ARRAY_OF(TF_Operation *) operations;
  ARRAY_OF(const char *) missing_names;
  ARRAY_OF(int) missing_indices;
};

/* What a run feeds, fetches and runs. */
typedef struct {
  const TF_Output *feeds;
  int feed_count;
  const TF_Output *fetches;
  int fetch_count;
  const TF_Operation *const *targets;
  int target_count;
  int finished_count; /* So many feeds, the last, only say by CONTROL_INDEX what has run. */
} Ports;

/* These two take the graph's lock themselves. `options` may be NULL, and `arena` is scratch. */
MUST_CHECK Status session_open(TF_Graph *graph, const TF_SessionOptions *options,
                               TF_Session **out_session);
MUST_CHECK Status session_run_ports(TF_Session *session, Arena *arena, const Ports *ports,
                                    Tensor *const *values, Tensor **results);

/* Lets the session use the files that the graph's own texts name. It takes the lock too. */
MUST_CHECK Status session_allow_own_texts(TF_Session *session);

/* Takes over the tensors, also on failure. */
MUST_CHECK Status hand_over_all(Tensor **tensors, int count, TF_Tensor **results);

TF_AttrType attr_type_of(AttrKind kind);
void description_set_attr(TF_OperationDescription *description, Attr attr);

/* Reports the first failure of a setter, and returns whether there was none. */
bool description_report(const TF_OperationDescription *description, TF_Status *status);
void description_free(TF_OperationDescription *description);

extern const char CPU_DEVICE_NAME[];

#endif
