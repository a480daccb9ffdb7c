/* The importer's working copy of a graph or of one function: vertices joined by edges.
 *
 * A body passes through these stages, each in a file of its own:
 *
 *   gather   a vertex for each node that the sinks need
 *   bind     ops, attributes, types and callees
 *   raise    v1 primitives to branches and loops in nested scopes; see compat/raise/raise.h
 *   emit     scopes to functions of the IR
 *
 * Until it is raised a body is flat and may have back edges. All of it dies with its arena. */
#ifndef WHORL_COMPAT_IMPORT_BODY_H
#define WHORL_COMPAT_IMPORT_BODY_H

#include "compat/import.h"
#include "functions/build/builder.h"
#include "functions/graph/generic.h"

typedef struct Vertex Vertex;
typedef struct Scope Scope;
typedef struct Frame Frame;
typedef struct Guard Guard;
typedef struct Fork Fork;
typedef struct Iteration Iteration;

/* A use of one output of a vertex. A zeroed Edge is "none". */
typedef struct {
  Vertex *vertex;
  int index;
  bool is_read; /* The output is a reference, and this use wants the variable's value. */
} Edge;

typedef ARRAY_OF(Edge) EdgeArray;
typedef ARRAY_OF(Vertex *) VertexArray;

/* What travels along an edge, where the IR and the graph disagree about it. */
typedef enum {
  CARRIES_VALUE,
  CARRIES_REFERENCE, /* The handle of a variable that holds the port's dtype. */
  CARRIES_HANDLE,    /* An old TensorArray or stack: a string in the graph, a resource in the IR. */
} Carrier;

/* One output of a vertex. */
typedef struct {
  DType dtype; /* As the graph sees it; invalid if nothing tells. */
  Carrier carrier;
  Value value; /* What it was emitted as. */

  /* For raising a flat vertex. */
  bool is_used;           /* By more than a loop's Merge, or a sink that only keeps a name. */
  bool is_consumed;       /* By more than sinks. */
  bool is_differentiated; /* It is an input of a gradient. */
  bool is_watched;        /* It is differentiated, or may be fed by its kept name. */
  bool switches_itself;   /* It is both inputs of a Switch. */
  Edge raised;            /* Its guarded copy. */

  /* For a guarded vertex. */
  Guard *guard;  /* When it is live. */
  Edge alias;    /* What it stands for, if its vertex is not emitted. */
  Edge exported; /* The output of the enclosing branch that carries it out. */
} Port;

typedef enum {
  VERTEX_OP,
  VERTEX_PARAMETER, /* A feed, a function's parameter or a loop's variable. */
  /* The sinks, which nothing consumes. */
  VERTEX_RESULT, /* Its inputs are results of the function. */
  VERTEX_TARGET, /* Its control is pinned. */
  VERTEX_TOKEN,  /* A result that needs its control and nothing else. */
  /* Made by raising. */
  VERTEX_CHOICE, /* Gives input k if its fork takes arm k. */
  VERTEX_BRANCH, /* Its input selects among its scopes. */
  VERTEX_LOOP,   /* Its inputs start the variables, and its scopes are condition and body. */
} VertexKind;

/* Whether a vertex of a loop's condition may be built again in the body. */
typedef enum {
  FIXED,
  REPEATABLE, /* It only hands on a variable. */
  INVARIANT,
} Mobility;

struct Vertex {
  VertexKind kind;
  Op op;
  int id; /* The position in body->vertices. */
  const GraphNode *source;
  const Origin *origin;
  Attrs attrs;
  EdgeArray inputs;
  VertexArray controls;
  ARRAY_OF(Port) outputs;
  ARRAY_OF(const char *) input_names; /* As in the graph. Binding finds the outputs they mean. */
  FunctionArray callees;
  bool forwards_references; /* It was RefEnter, RefIdentity or the like. */
  bool is_optional;         /* A sink that is dropped if it is inside a loop or a branch. */
  bool is_dropped;
  bool is_pinned_if_lasting; /* A target that matters only if it has a lasting effect. */

  bool follows_effect;     /* It has an effect, or needs a vertex that has one. */
  uint64_t follows_writes; /* A mask of the reference variables written before it. */
  Vertex *other_sink;      /* A kept name has two: a token, and then its results. */

  /* For an op on a TensorArray that became a list. */
  const Vertex *array; /* What created that. */
  bool marks_reads;    /* It must check clear_after_read. */

  /* For raising a flat vertex. */
  Frame *frame;   /* Where its outputs are. */
  Frame *inner;   /* For a loop: what runs inside. */
  bool is_half;   /* It holds the needs of an Enter, an Exit or a NextIteration. */
  Vertex *half;   /* For one of those three. */
  Vertex *raised; /* Its guarded copy. */

  /* For a guarded vertex. */
  Guard *guard;           /* When it runs. */
  Vertex *first_arm;      /* For the output of a Switch: another that belongs in the same branch. */
  Fork *fork;             /* Of a choice. */
  bool is_floating;       /* A constant that is built wherever it is used. */
  bool repeats_predicate; /* It is tf.cond's Identity of its predicate. */
  bool reads_at_border;   /* It reads a variable for all that lies behind a Switch or an Enter. */
  Mobility mobility;
  int position; /* In the list that is being worked on. */
  Scope *scope; /* Where it was placed. */

  /* For a branch or a loop. */
  ARRAY_OF(Scope *) scopes;
  Iteration *iteration;
  VertexArray variables;
  Effects inner_effects;

  Node *node; /* What a control on it becomes. */
};

/* The vertices of a function, an arm, a loop's condition or its body, in the order they run. */
struct Scope {
  Scope *outer;
  Vertex *owner; /* The branch or loop, or NULL. */
  Guard *guard;
  bool is_open; /* It is still being filled. */
  VertexArray vertices;
  EdgeArray results; /* "None" where an arm lacks an output that another arm has. */
};

typedef struct Instance Instance;

/* What all bodies of one import share. */
typedef struct {
  const Graph *graph;
  Library *library;
  Arena arena;
  Table instances_by_key;
  ARRAY_OF(Instance *) instances;
  Table reshaped_variables; /* By name; see reference_find_reshaped. */
  int depth;                /* Of the bodies and scopes under construction. */
  bool saw_recursion;
  bool has_abandoned_function;
  Problems *problems;   /* The request's. */
  bool needs_gradients; /* Registered gradients matter. */
  bool keeps_names;     /* Each user of a named tensor must go on using that. */
} Importer;

typedef struct {
  Importer *importer;
  Arena arena;
  const GraphFunction *function; /* NULL for the graph itself. */
  const GraphBody *source;
  Attrs arguments; /* What the function's attribute placeholders stand for. */
  VertexArray vertices;
  Vertex **by_node; /* By the id of a node of `source`. */
  Table fed;        /* Of parameters: by name in a function, by node and output in a graph. */
  VertexArray parameters;
  VertexArray sinks;
  VertexArray order; /* Each vertex after what it needs, but for back edges. */
  Frame *frame;      /* The outermost, if there are primitives or arrays. */
  Scope top;
} Body;

/* vertex.c */

/* Adds a vertex with no edges and no outputs. */
MUST_CHECK Status body_add(Body *body, VertexKind kind, Op op, const Origin *origin,
                           Vertex **out_vertex);

/* Adds an op with one output, of `dtype`. */
MUST_CHECK Status body_add_op(Body *body, Op op, const Origin *origin, const Edge *inputs,
                              int input_count, DType dtype, Vertex **out_vertex);

/* Adds an Identity, which reads a reference only if `input` says so. */
MUST_CHECK Status body_add_identity(Body *body, const Origin *origin, Edge input,
                                    Vertex **out_vertex);

/* Adds a Const, and takes over the caller's reference to `tensor`. */
MUST_CHECK Status body_add_tensor(Body *body, const Origin *origin, Tensor *tensor,
                                  Vertex **out_vertex);
MUST_CHECK Status body_add_scalar(Body *body, const Origin *origin, DType dtype, double value,
                                  Vertex **out_vertex);

/* An origin in the library for something of this body. `source` may be NULL. */
MUST_CHECK Status body_origin(Body *body, const char *name, const GraphNode *source,
                              const Origin **out_origin);

/* Appends an output of the same type as what `like` delivers. */
MUST_CHECK Status vertex_add_output(Body *body, Vertex *vertex, Edge like);

/* Replaces the attributes by a shallow copy of `attrs`. */
MUST_CHECK Status vertex_set_attrs(Body *body, Vertex *vertex, Attrs attrs);

/* Its own and those of its callees. */
Effects vertex_effects(const Vertex *vertex);

/* The tensor of a Const, unless it is one that was written short; else NULL. */
const Tensor *vertex_constant(const Vertex *vertex);

bool vertex_is_sink(const Vertex *vertex);

/* Whether it is a Switch, a Merge or another of v1's control-flow ops. */
bool vertex_is_primitive(const Vertex *vertex);

/* Puts the name of the vertex before a failure's message. */
MUST_CHECK Status vertex_blame(Status status, const Vertex *vertex);

static inline Edge vertex_output(Vertex *vertex, int index) {
  return (Edge){vertex, index, false};
}

static inline Port *edge_port(Edge edge) {
  return &edge.vertex->outputs.items[edge.index];
}

/* The dtype in the IR. */
static inline DType port_dtype(const Port *port) {
  return port->carrier == CARRIES_VALUE ? port->dtype : DTYPE_RESOURCE;
}

/* The vertices that a vertex needs: those of its inputs, then its controls. */
static inline int vertex_need_count(const Vertex *vertex) {
  return vertex->inputs.count + vertex->controls.count;
}

static inline Vertex *vertex_need(const Vertex *vertex, int position) {
  return position < vertex->inputs.count ? vertex->inputs.items[position].vertex
                                         : vertex->controls.items[position - vertex->inputs.count];
}

/* gather.c */

/* Sets up an empty body. Free its arena afterwards, also on failure. */
MUST_CHECK Status body_begin(Body *body, Importer *importer, const GraphFunction *function);

/* Adds a parameter that takes the place of a graph's tensor, or one with no outputs yet. */
MUST_CHECK Status gather_feed(Body *body, const char *name, DType dtype);
MUST_CHECK Status gather_parameter(Body *body, const char *name, Vertex **out_parameter);

/* Adds a sink for a tensor, if it is a result, or else for a node. */
MUST_CHECK Status gather_sink(Body *body, VertexKind kind, const char *name, Vertex **out_sink);

/* The vertex of a node, which is added if there is none yet. */
MUST_CHECK Status gather_node(Body *body, const GraphNode *node, Vertex **out_vertex);

/* Adds all that the vertices so far need. */
MUST_CHECK Status gather_needs(Body *body);

/* order.c */

/* Who needs each vertex: those of vertex `id` are items[first[id]] up to items[first[id + 1]]. */
typedef struct {
  int *first;
  Vertex **items;
} Consumers;

MUST_CHECK Status body_consumers(Body *body, Consumers *out_consumers);

/* Whether an edge between them goes round a loop. */
bool is_back_edge(const Vertex *producer, const Vertex *consumer);

/* Sets body->order, or fails on a cycle that is no loop. */
MUST_CHECK Status body_sort(Body *body);

/* bind.c */

/* Gives each vertex of a sorted body its attributes, callees and outputs, and checks its inputs. */
MUST_CHECK Status body_bind(Body *body);

/* instances.c */

typedef enum {
  USE_PLAIN,
  USE_AS_CONDITION, /* Its one result is turned into a scalar bool. */
  USE_AS_OP,        /* All its effects run, listed as control results or not. */
} FunctionUse;

/* The function that `reference` names, imported once for each set of attributes and use. */
MUST_CHECK Status instantiate(Importer *importer, const FunctionReference *reference,
                              FunctionUse use, Function **out_function);

/* Imports the registered gradient of each instance. */
MUST_CHECK Status instantiate_gradients(Importer *importer);

/* calls.c */

/* Sets the callees of a bound vertex that names functions, and checks them against it. */
MUST_CHECK Status bind_callees(Body *body, Vertex *vertex);

/* Turns a vertex whose op is the name of `function` into a call. */
MUST_CHECK Status bind_named_call(Body *body, Vertex *vertex, const GraphFunction *function,
                                  Attrs given);

/* `x` as a scalar bool, by the rule for the predicate of an If or a While. */
Value build_predicate(Builder *builder, Value x);

/* Builds the node of a vertex that has callees. It may change `inputs`. */
Node *emit_call(Builder *builder, const Vertex *vertex, Value *inputs);

/* references.c */

/* Notes each variable to which the graph may assign a value of another shape. */
MUST_CHECK Status reference_find_reshaped(Importer *importer);

/* The name by which a session knows the variable that a bound vertex declares. */
const char *variable_shared_name(const Vertex *vertex);

/* Builds a variable's handle, or an op on a reference, on an old TensorArray or on an old stack.
 * The first outputs of the node that it gives are those of the vertex. */
Node *emit_handle(Builder *builder, const Body *body, const Vertex *vertex);
Node *emit_old_op(Builder *builder, const Vertex *vertex, Values inputs);

/* shared_reads.c */

/* Sets follows_writes in each vertex. */
MUST_CHECK Status body_mark_writes(Body *body, Consumers consumers);

/* Replaces each input that is a variable's shared read, and may be stale, by a read of its own. */
MUST_CHECK Status vertex_read_afresh(Body *body, Vertex *vertex);

/* emit.c */

/* Counts one more level of nesting, or fails if that is too many. The caller counts it down. */
MUST_CHECK Status importer_descend(Importer *importer);

/* Adds to the controls that the builder gives to each node. Accepts NULL. */
void add_control(Builder *builder, Node *control);

/* Builds body->top. The parameters' ports have their values. `out_results` die with the body. */
MUST_CHECK Status body_emit(Body *body, Builder *builder, Values *out_results);

/* stages.c */

/* Gathers, sorts and binds all that the sinks need. */
MUST_CHECK Status body_prepare(Body *body);

/* Takes a prepared body through the other stages, the last of which is body_emit. */
MUST_CHECK Status body_build(Body *body, Builder *builder, Values *out_results);

#endif
