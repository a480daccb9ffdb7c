/* Graphs: reading, inspecting, differentiating, converting and writing them.
 *
 * A tensor is named "node" or "node:2". While a signature is in use its keys are names too, and
 * come first. A node inside a called function is named "call/node".  Many threads may read a graph
 * and run its sessions at once, but a call that changes it (one that takes it without `const`) must
 * not overlap any of that. */
#ifndef WHORL_GRAPH_H
#define WHORL_GRAPH_H

#include "whorl/tensor.h"

#ifdef __cplusplus
extern "C" {
#endif

typedef struct whorl_graph whorl_graph;

/* An empty graph, to build on. */
whorl_graph *whorl_graph_create(void);

/* Reads a GraphDef or a MetaGraph, binary or text, or a SavedModel's folder.
 *
 * `tags` picks a SavedModel's graph, as in "serve,gpu"; NULL means "serve". `checkpoint` is a
 * folder, a prefix, or an .index or .data file from which sessions restore the variables; NULL
 * means a SavedModel's own, or none. The model can read nothing but that and its own folder. */
whorl_status *whorl_graph_load(const char *path, const char *tags, const char *checkpoint,
                               whorl_graph **out_graph);

/* The same for the content of a GraphDef's or a MetaGraph's file. */
whorl_status *whorl_graph_decode(const void *bytes, int64_t size, const char *checkpoint,
                                 whorl_graph **out_graph);

void whorl_graph_free(whorl_graph *graph);

/* Makes the keys of a signature stand for its tensors. A model starts with its only signature or
 * with "serving_default", if it has one. */
whorl_status *whorl_graph_use_signature(whorl_graph *graph, const char *key);

/* What whorl_graph_list can list. */
enum {
  WHORL_LIST_NODES = 0,
  WHORL_LIST_INPUTS = 1,  /* The signature's input keys, or else the placeholders. */
  WHORL_LIST_OUTPUTS = 2, /* The signature's output keys; with no signatures, the unused values. */
  WHORL_LIST_VARIABLES = 3,
  WHORL_LIST_SIGNATURES = 4,
  WHORL_LIST_REPAIRS = 5 /* Sentences on what loading mended in a file that an old tool damaged. */
};

/* Gives names, as a vector of strings. */
whorl_status *whorl_graph_list(const whorl_graph *graph, int32_t what, whorl_tensor **out_names);

/* What the graph declares of a tensor; for a variable, of its value. The type is WHORL_NO_TYPE if
 * the op is unknown, and the rank and any size may be WHORL_UNKNOWN. At most `capacity` sizes are
 * written. Each `out_` argument may be NULL. */
whorl_status *whorl_graph_tensor_type(const whorl_graph *graph, const char *name, int32_t *out_type,
                                      int32_t *out_rank, int64_t *out_sizes, int32_t capacity);

/* What whorl_graph_describe can write. */
enum {
  WHORL_DESCRIBE_INTERFACE = 0, /* Signatures, inputs, outputs, targets and variables. */
  WHORL_DESCRIBE_PROGRAM = 1,   /* Nested text, with v1 control flow raised. */
  WHORL_DESCRIBE_DOT = 2,       /* The same for Graphviz. */
  WHORL_DESCRIBE_C = 3          /* The code that a native session would compile. */
};

/* Describes for people what computes `names`, which are tensors or nodes. With no names, that is
 * the outputs of the signature in use, or else of all signatures, or else the graph's outputs and
 * its targets: the unused nodes that have an effect. The interface is always the whole graph's. */
whorl_status *whorl_graph_describe(const whorl_graph *graph, int32_t style,
                                   const char *const *names, int32_t name_count, char **out_text);

/* The same, but a loop, a branch or a call that lies in `depth` others is shown as one node. */
whorl_status *whorl_graph_describe_to_depth(const whorl_graph *graph, int32_t style,
                                            const char *const *names, int32_t name_count,
                                            int32_t depth, char **out_text);

/* Looks, without running anything, for what would keep `names` from running; with no names, as
 * above. The status lists the problems. It cannot foresee those that depend on what is fed. */
whorl_status *whorl_graph_check(const whorl_graph *graph, const char *const *names,
                                int32_t name_count);

/* Adds the nodes PREFIX/0, PREFIX/1 and so on: for each of `wrt`, the gradient of the sum of all
 * elements of `of`. They can be fetched, written and differentiated like any others.
 *
 * `seeds` is NULL, or names a tensor for each of `of` that weights its elements. With `remat` above
 * 0, loops keep their state only every `remat` iterations and recompute the rest. */
whorl_status *whorl_graph_add_gradients(whorl_graph *graph, const char *prefix,
                                        const char *const *of, const char *const *seeds,
                                        int32_t of_count, const char *const *wrt, int32_t wrt_count,
                                        int32_t remat);

/* The same, but each loop holds at most `checkpoints` of its states, however many trips it makes,
 * and recomputes the others. */
whorl_status *whorl_graph_add_checkpointed_gradients(whorl_graph *graph, const char *prefix,
                                                     const char *const *of,
                                                     const char *const *seeds, int32_t of_count,
                                                     const char *const *wrt, int32_t wrt_count,
                                                     int32_t checkpoints);

/* Forward mode. Adds the nodes PREFIX/0, PREFIX/1 and so on: for each of `of`, how fast it changes
 * as each of `wrt` moves along its tangent. `tangents` names a tensor shaped like each of `wrt`; if
 * it is NULL, they are new placeholders, called PREFIX/in/0 and so on. */
whorl_status *whorl_graph_add_tangents(whorl_graph *graph, const char *prefix,
                                       const char *const *of, int32_t of_count,
                                       const char *const *wrt, const char *const *tangents,
                                       int32_t wrt_count);

/* How a Jacobian is found: from the tangents along each element of `wrt`, or from the gradients of
 * each element of `of`. The cheaper is the one with fewer of them. */
enum { WHORL_MODE_CHEAPER = 0, WHORL_MODE_FORWARD = 1, WHORL_MODE_REVERSE = 2 };

/* Adds a node PREFIX/i/j for each of `of` and each of `wrt`, which are real: the derivative of each
 * element of the one by each element of the other. Its shape is that of the one and then that of
 * the other. A Hessian is the Jacobian of a gradient. */
whorl_status *whorl_graph_add_jacobians(whorl_graph *graph, const char *prefix,
                                        const char *const *of, int32_t of_count,
                                        const char *const *wrt, int32_t wrt_count, int32_t mode);

/* Batching. Adds the nodes PREFIX/0, PREFIX/1 and so on: each of `of` as it is for each row of
 * `batches` in the place of `over`, stacked. `batches` names a tensor for each of `over`, with one
 * more leading axis; if it is NULL, they are new placeholders, called PREFIX/in/0 and so on. */
whorl_status *whorl_graph_add_vmap(whorl_graph *graph, const char *prefix, const char *const *of,
                                   int32_t of_count, const char *const *over,
                                   const char *const *batches, int32_t over_count);

/* The forms of control flow. */
enum {
  WHORL_FORM_ANY = 0, /* Whichever takes the least change. */
  WHORL_FORM_V1 = 1,  /* Enter, Merge, Switch, NextIteration and Exit. */
  WHORL_FORM_V2 = 2   /* While, If and Case, with a library of functions. */
};

/* A new graph in `form` that holds only TensorFlow's own ops, its gradients written out. It keeps
 * the names in `keep` and what they need; with none, every name outside loops and branches. */
whorl_status *whorl_graph_convert(const whorl_graph *graph, int32_t form, const char *const *keep,
                                  int32_t keep_count, whorl_graph **out_graph);

/* Writes a GraphDef that TensorFlow reads, whole or not at all: as text if `path` ends in ".pbtxt",
 * else binary. Gradients are written out. */
whorl_status *whorl_graph_save(const whorl_graph *graph, const char *path);

/* The same into memory. Free the bytes with whorl_text_free. */
whorl_status *whorl_graph_encode(const whorl_graph *graph, int32_t as_text, char **out_bytes,
                                 int64_t *out_size);

#ifdef __cplusplus
}
#endif

#endif
