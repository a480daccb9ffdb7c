/* What the files of the lowering share.
 *
 * A scope is one use of a body: the graph itself, a call, an arm, a loop's condition or its body.
 * All scopes of a graph write into one flat body. In that body a node runs once its inputs are
 * live, so each node of a scope must hang on something that is live only when the scope runs. A
 * node whose inputs do not see to that gets a control edge from the scope's pivot.
 *
 * The first failure sticks to the Lowering. From then on no node is made, and names are "". */
#ifndef WHORL_LOWERING_V1_SCOPE_H
#define WHORL_LOWERING_V1_SCOPE_H

#include "functions/graph/generic.h"
#include "functions/graph/summary.h"
#include "functions/ops/op.h"

typedef struct {
  GraphSummary summary;
  Graph *result;
  Arena scratch;
  Status status;
  GraphBody *target; /* The result's own body, or that of a function that stays. */
  int64_t node_budget;
  int depth;
} Lowering;

/* A tensor of the target. */
typedef struct {
  const char *name;
  DType dtype;   /* Invalid where it is not needed. */
  bool is_loose; /* It may be live when its scope does not run: a loop's constant. */
} Wire;

typedef struct {
  const Wire *items;
  int count;
} Wires;

#define WIRES(...) ((Wires){(const Wire[]){__VA_ARGS__}, COUNT_OF(((Wire[]){__VA_ARGS__}))})
#define NO_WIRES ((Wires){NULL, 0})

/* The names of nodes to wait for. A NULL one is skipped. */
typedef struct {
  const char *const *items;
  int count;
} Controls;

#define AFTER(name) ((Controls){(const char *const[]){name}, 1})
#define NO_CONTROLS ((Controls){NULL, 0})

/* Where new nodes go. */
typedef struct {
  Lowering *lowering;
  const char *prefix;       /* Of their names. */
  const char *frame_prefix; /* Of the frames among them. Unlike `prefix`, it is unique. */
  Bytes folder;             /* The construct's name in the body that holds it. */
  const char *outer_prefix; /* That body's prefix. */
  const char *device;
  const char *pivot; /* NULL if the scope always runs. */
  bool is_nested;    /* It is in a loop or a branch. */
} Place;

/* A function, with what its attributes are for one use. */
typedef struct {
  const GraphFunction *function;
  Attrs arguments;
  DTypeArray parameter_types;
  DTypeArray result_types;
  bool runs_all_effects; /* Also those that are not its control results. */
} Callee;

/* A loop, a branch or a call on its way to primitives. Its outputs have their names before any node
 * is made, so that the nodes of a body can be lowered in any order. */
typedef struct {
  Place place;
  Op op; /* While, For, If, Case or StatefulPartitionedCall. */
  Attrs attrs;
  Callee *callees;
  int callee_count;
  int output_count;
  GraphNode **outputs; /* Each has one output, called "output". */
  GraphNode *done;     /* Runs once its control results have. */
  Wires inputs;
  /* Live, and run, once it may start; NULL if the pivot serves. */
  const char *gate;
} Construct;

typedef struct {
  Wire *results;
  const char *done; /* Runs after the control results; NULL if there are none. */
} Expanded;

/* emit.c */

/* Takes over `status`, and returns whether all is still well. */
bool lowering_check(Lowering *lowering, Status status);

/* The failure for a graph that would pass its budget of nodes. */
MUST_CHECK Status refuse_growth(void);

/* Zeroed items, or NULL after a failure. */
void *lowering_allocate(Lowering *lowering, int count, size_t size);

/* "prefix/name", or a shorter stem where that would be very long. */
const char *name_at(const Place *place, const char *name);

/* Adds a node that has only its name so far: `hint`, or that with a number. NULL on failure. */
GraphNode *lowered_reserve(Lowering *lowering, const char *hint);

/* Sets the inputs of a reserved node, and ties it to the pivot if need be. */
void lowered_connect(const Place *place, GraphNode *node, Wires inputs, Controls controls);

/* Completes a reserved node, and gives its first output. `T` is `dtype`, unless that is invalid. */
Wire lowered_define(const Place *place, GraphNode *node, Op op, DType dtype, Wires inputs,
                    Controls controls, Attrs attrs);

/* Both steps at once, for a node named after its op. */
GraphNode *lowered_node(const Place *place, Op op, DType dtype, Wires inputs, Controls controls,
                        Attrs attrs);
Wire lowered_op(const Place *place, Op op, DType dtype, Wires inputs);
Wire lowered_identity(const Place *place, Wire input, Controls controls);
Wire lowered_int32(const Place *place, int value);

/* The tensor at `index` among all outputs of a node, and at `inner_index` in the output `output`.
 */
Wire wire_to(Lowering *lowering, const GraphNode *node, int index, const char *output,
             int inner_index, DType dtype);

/* The name of the node that gives a tensor. */
const char *wire_node(Lowering *lowering, Wire wire);

/* body.c */

/* Lowers the nodes of `callee` on `operands`. */
Expanded expand_callee(const Place *place, const Callee *callee, Wires operands);

/* Lowers the graph's own nodes; see lower_graph for `named`. */
void lower_top_level(Lowering *lowering, const bool *named);

/* Lowers the nodes of a function that stays one. */
Expanded lower_function_body(Lowering *lowering, const Callee *callee, Wires parameters);

/* constructs.c */

MUST_CHECK Status callee_find(Lowering *lowering, const FunctionReference *reference,
                              Callee *out_callee);

/* Finds the callees of a node that is to be lowered, and checks them against each other. */
MUST_CHECK Status construct_begin(Construct *construct, const GraphNode *node, Attrs attrs);

/* Makes the primitives, once the inputs and the gate are set. */
void construct_lower(const Construct *construct);

/* `x` as a scalar bool, by the rule of the construct. */
Wire lowered_predicate(const Construct *construct, const Place *place, Wire x);

/* loops.c */
void lower_loop(const Construct *construct);

#endif
