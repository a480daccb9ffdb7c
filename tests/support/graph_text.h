/* Pieces of TensorFlow's text format, for tests of what only a file can hold. Each macro gives a
 * string literal, so that a graph is its nodes side by side. */
#ifndef WHORL_TESTS_SUPPORT_GRAPH_TEXT_H
#define WHORL_TESTS_SUPPORT_GRAPH_TEXT_H

#include "tests/support/public_api.h"

/* A node of the graph, and one of a function. `parts` are its inputs and attributes. */
#define TEXT_NODE(name, op, parts) "node { name: '" name "' op: '" op "' " parts "} "
#define TEXT_STEP(name, op, parts) "node_def { name: '" name "' op: '" op "' " parts "} "

#define TEXT_INPUT(name) "input: '" name "' "
#define TEXT_ATTR(key, value) "attr { key: '" key "' value { " value " } } "
#define TEXT_CALLEE(key, name) TEXT_ATTR(key, "func { name: '" name "' }")

/* The parts of a Const. */
#define TEXT_SCALAR(type, value)                                                                   \
  TEXT_ATTR("dtype", "type: " type) TEXT_ATTR("value", "tensor { dtype: " type " " value " }")
#define TEXT_FLOAT(value) TEXT_SCALAR("DT_FLOAT", "float_val: " #value)
#define TEXT_INT(value) TEXT_SCALAR("DT_INT32", "int_val: " #value)

/* The parts of an op on one float32 or two, and of a call from one to one. */
#define TEXT_UNARY(x) TEXT_INPUT(x) TEXT_ATTR("T", "type: DT_FLOAT")
#define TEXT_BINARY(x, y) TEXT_INPUT(x) TEXT_UNARY(y)
#define TEXT_CALL(callee, x)                                                                       \
  TEXT_INPUT(x)                                                                                    \
  TEXT_CALLEE("f", callee)                                                                         \
  TEXT_ATTR("Tin", "list { type: DT_FLOAT }") TEXT_ATTR("Tout", "list { type: DT_FLOAT }")

/* A function from `parameters` to one float32, which is `result`. */
#define TEXT_PARAMETER(name, type) "input_arg { name: '" name "' type: " type " } "
#define TEXT_FUNCTION(name, parameters, steps, result)                                             \
  "function { signature { name: '" name "' " parameters                                            \
  "output_arg { name: 'result' type: DT_FLOAT } } " steps "ret { key: 'result' value: '" result    \
  "' } } "
#define TEXT_LIBRARY(functions) "library { " functions "} "

/* The caller frees these. */
whorl_graph *graph_from_text(const char *text);
whorl_graph *converted_graph(const whorl_graph *graph, int form, const char *kept);

/* What stands behind a handle. */
const struct Graph *graph_behind(const whorl_graph *graph);

/* The nodes of an op, in the graph and in its functions. */
int count_graph_ops(const whorl_graph *graph, const char *op);

#endif
