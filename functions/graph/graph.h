/* The graph: what users hold, read, edit and write. It mirrors a GraphDef, so it may hold v1
 * primitives, back edges, unknown ops and dangling names. Nothing is checked until a request needs
 * it. Nodes and functions never move or die while the graph lives. */
#ifndef WHORL_FUNCTIONS_GRAPH_GRAPH_H
#define WHORL_FUNCTIONS_GRAPH_GRAPH_H

#include "functions/ops/attr.h"
#include "functions/support/containers/table.h"

enum { GRAPH_PRODUCER_VERSION = 2129 }; /* That of TensorFlow 2.19. */

typedef struct GraphNode {
  const char *name;
  const char *op;     /* An op's name or a function's. */
  const char *device; /* "" if there is none. */
  /* As in a file: "node", "node:2" and "^node"; in a function, "parameter" and "node:output:2". */
  const char **inputs;
  int input_count;
  int id;               /* The position in its body. */
  Attrs attrs;          /* As given: neither checked nor completed. */
  const char *location; /* Where a builder's caller made it, or NULL. */
} GraphNode;

typedef struct {
  ARRAY_OF(GraphNode *) nodes;
  Table by_name;
} GraphBody;

typedef struct {
  const char *name;
  DType dtype;           /* DTYPE_INVALID if an attribute gives it. */
  const char *type_attr; /* These three are NULL unless they name an attribute. */
  const char *number_attr;
  const char *type_list_attr;
  const char *value; /* For a result: the tensor returned, or NULL if the file names none. */
  Attrs attrs;       /* For a parameter: annotations that pass through. */
} GraphArgument;

typedef struct {
  const char *name;
  const char *node;
} GraphControlResult;

typedef struct {
  const char *name;
  const char *kind;     /* As in a file: "type", "list(type)", "int". */
  const Attr *fallback; /* Or NULL. */
} GraphAttrDeclaration;

typedef struct GraphFunction {
  const char *name;
  ARRAY_OF(GraphArgument) parameters;
  ARRAY_OF(GraphArgument) results;
  ARRAY_OF(GraphControlResult) control_results;
  ARRAY_OF(GraphAttrDeclaration) declared_attrs;
  Attrs attrs;
  bool is_stateful;
  const char *gradient;      /* The name of its registered gradient function, or NULL. */
  const char *gradient_type; /* The `_gradient_op_type` that an export registers it for, or NULL. */
  GraphBody body;
} GraphFunction;

typedef struct Graph {
  atomic_long references;
  Arena arena; /* Owns all of the graph. */
  GraphBody body;
  ARRAY_OF(GraphFunction *) functions;
  Table functions_by_name;
  /* The call inside which a name is looked for that no node has, or NULL; see paths.h. */
  const GraphNode *home;
  int producer; /* 0 if the file gave none. */
  int min_consumer;
  /* Grows when a node that exists is changed, which outdates compiled programs. */
  uint64_t edit_count;
} Graph;

/* An empty graph with one reference, at GRAPH_PRODUCER_VERSION. */
MUST_CHECK Status graph_create(Graph **out_graph);
Graph *graph_retain(Graph *graph);
void graph_release(Graph *graph); /* Accepts NULL. */

/* Adds a deep copy of `model` to `body`, which is the graph's or one of its functions'. A NULL
 * device means none. Fails if the name is taken. `out_node` may be NULL. */
MUST_CHECK Status graph_add_node(Graph *graph, GraphBody *body, const GraphNode *model,
                                 GraphNode **out_node);

/* The same without copying, for a node that lives wholly in the graph's arena. */
MUST_CHECK Status graph_adopt_node(Graph *graph, GraphBody *body, GraphNode *node);

/* Replaces one input, or appends it if `position` is the number of inputs. Counts as an edit. */
MUST_CHECK Status graph_set_input(Graph *graph, GraphNode *node, int position, const char *input);

/* Adds or replaces an attribute. Counts as an edit. */
MUST_CHECK Status graph_set_attr(Graph *graph, GraphNode *node, Attr attr);

/* Adds an empty function, to be filled from the graph's arena. Fails if the name is taken. */
MUST_CHECK Status graph_add_function(Graph *graph, const char *name, GraphFunction **out_function);

/* Adds a deep copy of a function of any graph under `name`. `out_function` may be NULL. */
MUST_CHECK Status graph_copy_function(Graph *graph, const GraphFunction *model, const char *name,
                                      GraphFunction **out_function);

/* NULL if there is none. */
GraphNode *graph_find_node(const GraphBody *body, Bytes name);
GraphFunction *graph_find_function(const Graph *graph, const char *name);

/* `hint`, or `hint` with a number, whichever no node of `body` is called yet. */
MUST_CHECK Status graph_unique_name(Graph *graph, const GraphBody *body, const char *hint,
                                    const char **out_name);

/* The node that an input comes from, or NULL if there is no such input or node. */
GraphNode *graph_input_node(const GraphBody *body, const GraphNode *node, int position);

/* Gives a node the op, the inputs and the attributes of `model`, copied. Counts as an edit. */
MUST_CHECK Status graph_replace_node(Graph *graph, GraphNode *node, const GraphNode *model);

/* An input, a feed or a fetch, taken apart. */
typedef struct {
  Bytes node;
  Bytes output; /* The output's name in "node:output:2" and "node:output"; else empty. */
  int index;    /* 0 if none is given. */
  bool has_index;
  bool is_control;
} TensorName;

/* The parts borrow from `text`. What does not parse is taken whole as a node's name. */
TensorName tensor_name_parse(const char *text);

#endif
