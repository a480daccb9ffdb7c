/* What a session keeps between runs, and its only ways to the world outside. */
#ifndef WHORL_EXECUTOR_STATE_H
#define WHORL_EXECUTOR_STATE_H

#include "functions/support/tensor.h"

struct Cluster;
struct Node;

/* Kernels touch no file and no stream themselves. A NULL member refuses, or drops the text. */
typedef struct {
  void *context;
  /* Receives what a Print op says, its line end included. */
  void (*print)(void *context, Bytes text);
  /* Does what a node with the trait USES_FILES asks for. Outputs are as for a kernel. */
  Status (*use_files)(void *context, const struct Node *node, Tensor *const *inputs,
                      Tensor **outputs);
} Host;

/* Named objects: variables, tables and random streams. Any thread may use it. */
typedef struct State State;

/* Copies `host`. */
MUST_CHECK Status state_create(const Host *host, State **out_state);

/* One with objects of its own, but the host and the spare memory of `other`, which outlives it. */
MUST_CHECK Status state_create_beside(State *other, State **out_state);

void state_free(State *state);

const Host *state_host(const State *state);

/* The processes among which collective ops run, or NULL for this one alone. The state retains the
 * cluster, and no run may be in progress while it is set. */
void state_set_cluster(State *state, struct Cluster *cluster);
struct Cluster *state_cluster(const State *state);

/* To TensorFlow, the shape that a variable or a list's read declares is only a hint. Programs rely
 * on it for speed, and check it. Whoever finds that a shape defies its hint says so here, and the
 * session compiles without hints from then on. */
void state_doubt_hints(State *state);
bool state_doubts_hints(const State *state);

typedef Status ObjectFactory(const void *argument, Object **out_object);

/* The object of this class and name, made by `create(argument)` if there is none yet. It is
 * borrowed, and lives as long as the state. */
MUST_CHECK Status state_obtain(State *state, const ObjectClass *kind, const char *name,
                               ObjectFactory *create, const void *argument, Object **out_object);

/* The same, but NULL if there is none. */
Object *state_find(State *state, const ObjectClass *kind, const char *name);

/* Calls `visit` on each object of a class, oldest first, until it fails. */
typedef Status StateVisitor(void *context, const char *name, Object *object);
MUST_CHECK Status state_visit(State *state, const ObjectClass *kind, StateVisitor *visit,
                              void *context);

#endif
