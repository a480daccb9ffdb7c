/* The IR: closed functions whose nodes stand in the order in which they run.
 *
 * A node comes after its inputs, and effects happen in the order of the nodes. Control flow is four
 * ops, which hold their functions in `callees` and have no attributes:
 *
 *   While(state...)             callees: condition, body. Both take the state; the condition gives
 *                               a scalar bool, the body the next state.
 *   If(predicate, operands...)  callees: then, else. The predicate is a scalar bool.
 *   Case(index, operands...)    callees: the arms. An int32 out of range picks the last.
 *   StatefulPartitionedCall(operands...)   one callee, which may be recursive.
 *
 * A node is needed if it is pinned, gives a needed result, or is an input or a control of a needed
 * node. That is TensorFlow's rule, and it lets an imported program be written out again with each
 * target doing only what it did. A program that is to run is first *ordered*: what is not needed
 * goes, each node with a lasting effect is pinned, each that may fail is marked as a check, and the
 * controls are dropped.
 *
 * A function may have several callers, and the types of its parameters cover all their operands. A
 * pass therefore leaves its input alone and builds new functions, unless it made that input itself.
 */
#ifndef WHORL_FUNCTIONS_IR_IR_H
#define WHORL_FUNCTIONS_IR_IR_H

#include "functions/ir/type.h"
#include "functions/ops/op.h"

typedef struct Node Node;
typedef struct Function Function;
typedef struct Library Library;

/* One output of a node. A zeroed Value is "none". */
typedef struct Value {
  Node *node;
  int index;
} Value;

typedef struct {
  const Value *items;
  int count;
} Values;

/* VALUES(x, y) lives to the end of its block. */
#define VALUES(...) ((Values){(const Value[]){__VA_ARGS__}, COUNT_OF(((Value[]){__VA_ARGS__}))})
#define NO_VALUES ((Values){NULL, 0})
#define NO_VALUE ((Value){NULL, 0})

typedef struct {
  Node *const *items;
  int count;
} Nodes;

/* Where a node came from, in the user's words. Many nodes may share one. */
typedef struct Origin {
  const char *name;               /* The user's name for the node. */
  const char *function;           /* The graph function that held it, or NULL at the top level. */
  const struct Origin *caller;    /* The call through which it was inlined, or NULL. */
  const struct GraphNode *source; /* For its op, device and extra attributes; may be NULL. */
  bool is_gradient;               /* The node is part of the gradient of the named one. */
} Origin;

struct Node {
  Op op;
  int id; /* The position in function->nodes, for side tables. */
  Function *function;
  Value *inputs;
  int input_count;
  int output_count;
  Type *types; /* Of the outputs. */
  Attrs attrs; /* Bound; see op_bind. */
  Function **callees;
  int callee_count;
  Nodes controls; /* Earlier nodes of this function that are needed whenever this one is. */
  bool pinned;
  /* In an ordered program: it may fail, and so stays even if nothing uses it. Unlike a pin, this
   * lets it move. On a node with callees, it counts only if they hold such a node. */
  bool checks;
  /* The shape rule passed, knowing all that it asked for, so it need not run again. */
  bool proven;
  /* Why the shape rule failed, or NULL. That is an error only if the node runs. */
  const char *problem;
  const Origin *origin; /* Never NULL. */
};

struct Function {
  Library *library;
  const char *name; /* A hint for people. Not unique. */
  int id;           /* The position in library->functions, for side tables. */
  /* The first `parameter_count` nodes are the parameters, in order, and no others are. */
  ARRAY_OF(Node *) nodes;
  int parameter_count;
  Value *results;
  int result_count;
  /* Stands in for the results' types while the function is still being built, so that it can call
   * itself. NULL otherwise. */
  const Type *declared_results;
  /* Of all its nodes, through every callee. A function under construction counts as having all,
   * until library_update_effects finds the truth. */
  Effects effects;
  bool finished;
  /* A registered gradient, or NULL: (parameters..., results' gradients...) -> parameters'
   * gradients.
   */
  Function *gradient;
  const struct GraphFunction *source; /* What it was imported from, or NULL. */
};

/* Owns functions and all that they hold, except what origins borrow from a graph. */
struct Library {
  Arena arena;
  ARRAY_OF(Function *) functions; /* Every one ever made, also those no longer called. */
  /* Shape rules make no use of the shapes that variables and reads of lists declare. */
  bool ignores_hints;
};

MUST_CHECK Status library_create(Library **out_library);
void library_free(Library *library);

/* Adds an empty, unfinished function. builder.h fills it. */
MUST_CHECK Status library_add_function(Library *library, const char *name, Function **out_function);

typedef ARRAY_OF(Function *) FunctionArray;

/* `root` and all that it can call, callees before callers except around a recursion. Registered
 * gradients are not followed. */
MUST_CHECK Status function_closure(Arena *arena, Function *root, FunctionArray *out_functions);

/* The union of the effects of its nodes, as they stand. */
Effects function_gather_effects(const Function *function);

/* Recomputes `effects` for the closure of `root`. Only recursion and edits in place call for it. */
MUST_CHECK Status library_update_effects(Function *root);

/* Sets the ids from the positions, after nodes were removed or moved in place. */
void function_renumber(Function *function);

/* Numbers the values of a function in a row. Entry `id` is where a node's outputs start, and one
 * more entry holds their total. */
MUST_CHECK Status number_values(Arena *arena, const Function *function, int **out_first_output);

const Type *function_result_type(const Function *function, int index);

/* Whether a loop's body hands variable `index` back unchanged. */
bool function_forwards(const Function *body, int index);

static inline Value node_output(const Node *node, int index) {
  return (Value){(Node *)node, node ? index : 0};
}

static inline Values node_inputs(const Node *node) {
  return (Values){node->inputs, node->input_count};
}

static inline Value function_parameter(const Function *function, int index) {
  return node_output(function->nodes.items[index], 0);
}

static inline bool value_equal(Value a, Value b) {
  return a.node == b.node && a.index == b.index;
}

/* "None" has an invalid dtype and an unknown shape, so that code after a failed builder is safe. */
const Type *value_type(Value value);

static inline DType value_dtype(Value value) {
  return value_type(value)->dtype;
}
static inline const Shape *value_shape(Value value) {
  return &value_type(value)->shape;
}

/* The value that `value` renames through Identity and IdentityN, or itself. Only a few steps are
 * taken, so that a long chain does not cost its square. Accepts "none". */
Value value_source(Value value);

/* The tensor of the Const that is its source; else NULL. */
Tensor *value_constant(Value value);

/* Whether it is While, If, Case or a call. */
bool node_is_control_flow(const Node *node);

/* Whether the op holds the independent part of a loop's body. */
static inline bool op_is_map(Op op) {
  return op == OP_Map || op == OP_BlockMap;
}

/* The position of the input that becomes the callees' first parameter. */
int node_first_operand(const Node *node);

/* The node's own effects and those of its callees. */
Effects node_effects(const Node *node);

/* Whether the node gives the handle of a table that the session keeps. */
bool node_names_table(const Node *node);

/* Appends "node 'loop/add' (AddV2)", with the function that held it, if any. */
void node_print_name(Buffer *buffer, const Node *node);

/* The same for an origin, with `op` for one that has no source. */
void origin_print(Buffer *buffer, const Origin *origin, const char *op);

/* Notes the calls through which a node of this origin was inlined. */
MUST_CHECK Status origin_note_callers(Status status, const Origin *origin);

/* Puts the node's name before a failure's message, and notes the calls inlined around it. */
MUST_CHECK Status node_blame(Status status, const Node *node);

#endif
