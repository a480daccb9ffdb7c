/* The inside of whorl/builder.h: what a graph remembers while someone builds on it.
 *
 * The builder writes ordinary graph nodes, and infers their types as it goes. Each scope is one
 * or more of the graph's functions, its parts, which share their parameters: a loop's condition and
 * body, or a branch's arms. A scope's captures are known only once all that it calls has ended, so
 * signatures and the nodes that use them are completed when the outermost scope ends.
 *
 * Functions that take a whorl_graph follow the public convention: a failure sticks to the graph,
 * and after one they do nothing. Those that take an GraphBuilder return their failure. */
#ifndef WHORL_API_BUILDER_GRAPH_BUILDER_H
#define WHORL_API_BUILDER_GRAPH_BUILDER_H

#include "api/public/handles.h"
#include "functions/graph/types.h"

typedef struct {
  const whorl_value *items;
  int count;
} Handles;

typedef ARRAY_OF(whorl_value) HandleArray;
typedef ARRAY_OF(Type) TypeArray;

/* HANDLES(x, y) lives to the end of its block. */
#define HANDLES(...)                                                                               \
  ((Handles){(const whorl_value[]){__VA_ARGS__}, COUNT_OF(((whorl_value[]){__VA_ARGS__}))})
#define NO_HANDLES ((Handles){NULL, 0})
#define HANDLES_OF(array) ((Handles){(array).items, (array).count})

typedef enum {
  SCOPE_TOP,
  SCOPE_LOOP,
  SCOPE_SCAN,
  SCOPE_IF,
  SCOPE_CASE,
  SCOPE_FUNCTION,
} ScopeKind;

enum {
  EVERY_PART = -1, /* The part of a parameter. */
  CONDITION_PART = 0,
  BODY_PART = 1,
};

/* What keeps effects in order: a write follows every earlier effect, and a read the last write. */
typedef struct {
  whorl_value last_write;
  HandleArray reads; /* Since then. */
} EffectOrder;

typedef struct Scope {
  ScopeKind kind;
  const char *name;
  const char *location;   /* Or NULL. */
  struct Scope *parent;   /* Whose values it sees. */
  struct Scope *previous; /* Where building goes on after its end. */
  bool is_open;
  ARRAY_OF(GraphFunction *) parts; /* The last is being built. */
  HandleArray parameters;
  HandleArray captures;
  Table capture_names;  /* From a captured value to its parameter's name. */
  HandleArray operands; /* The first inputs of its node: initial values, or a selector. */
  TypeArray results;    /* As far as they are known. */
  Values last_given;    /* What was inferred of the results of the part that ended last. */
  Effects effects;
  EffectOrder order;   /* Within the part being built. */
  whorl_value counter; /* The last parameter of a loop that counts its trips; else 0. */
  whorl_value trips;
  ARRAY_OF(GraphNode *) repeated; /* Nodes of a loop's condition that its body uses too. */
  bool is_called_early;           /* A function that was called before its end. */
} Scope;

/* A loop that is wired by hand. NULL stands for no loop. */
typedef struct Frame {
  const char *name;
  const struct Frame *parent;
} Frame;

/* A node or a parameter. */
typedef struct {
  GraphNode *node; /* NULL for a parameter. */
  const char *name;
  const char *location;
  Scope *scope;
  int part;
  const Frame *frame;
  whorl_value first; /* Its outputs' handles are consecutive. */
  int output_count;
  bool is_repeatable; /* Computing it again, with what it needs from its part, changes nothing. */
  bool awaits_back_edge;
} Made;

/* What a handle stands for. */
typedef struct {
  Made *made;
  Value inferred;        /* "None" for a node without outputs. */
  const char *reference; /* How an input in its own scope names it. */
} Slot;

/* A node that runs a scope, and so must pass on its captures. */
typedef struct {
  GraphNode *node;
  Scope *site;
  Scope *callee;
  int passed; /* How many of the callee's captures the site can name so far. */
} Use;

typedef struct GraphBuilder {
  Graph *graph;
  Arena arena;
  GraphTypes *graph_types;
  int64_t tag; /* The high bits of its handles, which tell them from another graph's. */
  int serial;  /* For names. */
  const char *location;
  ARRAY_OF(Slot) slots;
  Table top_nodes; /* From a name to its Made. */

  Scope top;
  Scope *scope; /* The one being built. */
  int depth;
  int open_blocks;
  Table functions;         /* From a name to its Scope. */
  ARRAY_OF(Scope *) ended; /* These two wait for the outermost scope to end. */
  ARRAY_OF(Use) uses;

  Table frames; /* From a name to its Frame. */
  HandleArray loop_merges;
  int open_back_edges;

  ARRAY_OF(Attr) next_attrs; /* These two are for the next whorl_op. */
  HandleArray next_controls;

  HandleArray initializers;
  /* Positions among those at which a session must start a new step, since what follows may read a
   * variable that comes before. */
  ARRAY_OF(int) initializer_breaks;
  bool has_read_variable; /* At the top level, since the last variable was made. */
} GraphBuilder;

/* ---- builder.c ---- */

/* The graph's builder, or NULL if the graph has failed. */
GraphBuilder *builder_of(whorl_graph *graph);

/* Makes a failure stick to the graph. Returns whether there was none. */
bool graph_builder_check(whorl_graph *graph, Status status);

void push_handle(whorl_graph *graph, HandleArray *array, whorl_value value);

/* NULL if the handle is not one of this graph's. The slot moves when a node is added. */
const Slot *slot_of(const GraphBuilder *builder, whorl_value handle);

/* An invalid dtype and an unknown shape if the handle has no type. */
const Type *handle_type(const GraphBuilder *builder, whorl_value handle);

/* Fails unless the caller's array is there, and each of its values may be used at this point. */
MUST_CHECK Status require_usable(GraphBuilder *builder, Handles handles);

/* The same, and fails on a node without outputs. */
MUST_CHECK Status require_tensors(GraphBuilder *builder, Handles handles);

/* "'x' (AddV2)", with its place if that is known; for messages. */
const char *handle_text(GraphBuilder *builder, whorl_value handle);
const char *scope_text(GraphBuilder *builder, const Scope *scope);
const char *type_text(GraphBuilder *builder, const Type *type);

/* A name that the graph uses nowhere yet. */
MUST_CHECK Status invent_name(GraphBuilder *builder, const char *stem, const char **out_name);

/* Gives handles to the outputs of a node or a parameter. */
MUST_CHECK Status add_slots(GraphBuilder *builder, Made *made, const Inferred *inferred);

/* ---- nodes.c ---- */

typedef struct {
  const char *op;
  const char *name; /* Or NULL. */
  Handles inputs;
  Handles controls;
  Attrs attrs;
  /* For a node that runs a scope: it has the types of the scope's results and the scope's effects,
   * and its attributes are taken as they are. */
  Scope *callee;
  bool is_unordered; /* Its effects stay out of the scope's order. */
} NodePlan;

/* Checks a node and adds it to the scope being built. Gives its first output. */
MUST_CHECK Status add_node(GraphBuilder *builder, const NodePlan *plan, whorl_value *out_value);
whorl_value emit(whorl_graph *graph, const NodePlan *plan);

/* What was inferred of usable tensors, in an array that lives as long as the graph. */
MUST_CHECK Status inferred_values(GraphBuilder *builder, Handles handles, Value **out_values);

/* Emits an op on tensors, reading each variable among `inputs`. */
whorl_value compute(whorl_graph *graph, Op op, Handles inputs, Attrs attrs);

/* `value`, or what it holds if it is a variable. */
whorl_value tensor_of(whorl_graph *graph, whorl_value value);

/* The same for each, in an array that lives as long as the graph. Empty after a failure. */
Handles tensors_of(whorl_graph *graph, Handles values);

/* ---- values.c ---- */

whorl_value string_constant(whorl_graph *graph, const char *text);

/* What a variable holds, or NULL if `value` is no variable. */
const Type *variable_type(const GraphBuilder *builder, whorl_value value);

/* A constant vector of int32: sizes or axes. */
whorl_value integer_vector(whorl_graph *graph, const int64_t *values, int count);

/* `value`, which must be of this dtype and have one element, as a scalar. `role` is for messages.
 */
whorl_value as_scalar(whorl_graph *graph, whorl_value value, DType dtype, const char *role);

/* A type from a caller's description. */
MUST_CHECK Status type_from_caller(int dtype, int rank, const int64_t *sizes, Type *out_type);

/* ---- scopes.c ---- */

/* Where the scope's new nodes go. */
GraphBody *scope_body(const GraphBuilder *builder, const Scope *scope);

/* Opens a scope with one part, and makes it the one being built. */
MUST_CHECK Status scope_begin(GraphBuilder *builder, ScopeKind kind, const char *name,
                              Handles operands);

/* Fails unless the scope being built is of this kind. `call` is the public function's name. */
MUST_CHECK Status scope_require(GraphBuilder *builder, ScopeKind kind, const char *call);

/* These three work on the scope being built. */
MUST_CHECK Status scope_add_parameter(GraphBuilder *builder, const Type *type,
                                      whorl_value *out_value);
MUST_CHECK Status scope_end_part(GraphBuilder *builder, Handles results);
MUST_CHECK Status scope_begin_part(GraphBuilder *builder);

/* Closes the scope. Unless `op` is NULL, adds the node that runs it, with `attrs` besides those
 * that list its inputs' types, and gives that node's first output. */
MUST_CHECK Status scope_end(GraphBuilder *builder, const char *op, Attrs attrs,
                            whorl_value *out_value);

/* Lets each scope capture what the scopes that it runs have captured so far. */
MUST_CHECK Status scopes_bind_captures(GraphBuilder *builder);

/* A new name for the function that plays `role` in the scope called `owner`. */
MUST_CHECK Status invent_function_name(GraphBuilder *builder, const char *owner, const char *role,
                                       const char **out_name);

/* Completes what the ended scopes left open, if building is back at the top level. */
MUST_CHECK Status scopes_complete(GraphBuilder *builder);

/* How an input in `scope` names a value that it can see. Captures the value if need be. */
MUST_CHECK Status scope_reference(GraphBuilder *builder, Scope *scope, whorl_value handle,
                                  const char **out_reference);

/* Appends the types of `handles`. */
MUST_CHECK Status list_types(GraphBuilder *builder, Handles handles, TypeArray *types);

/* An attribute that lists the dtypes of `types`. It lives as long as the graph. */
MUST_CHECK Status list_dtypes(GraphBuilder *builder, const char *name, TypeArray types,
                              Attr *out_attr);

/* Sets `count` values to the outputs of the node of `first`, or to 0 if that is 0. */
void spread_outputs(whorl_value first, whorl_value *values, int count);

/* ---- variables.c ---- */

/* Fails unless `variable` is one, and can hold `value`. Returns whether all is well. */
bool require_fit(whorl_graph *graph, whorl_value variable, whorl_value value);

whorl_value read_after(whorl_graph *graph, whorl_value variable, Handles controls);

/* ---- frames.c ---- */

/* The frame of a new node's outputs. Fails unless its inputs agree. A constant from outside the
 * frame is replaced, in `inputs`, by a copy inside. */
MUST_CHECK Status place_in_frame(GraphBuilder *builder, const NodePlan *plan, whorl_value *inputs,
                                 const Frame **out_frame);

#endif
