/* Mends, in a graph that has just been read, what the tools that wrote it left askew. */
#ifndef WHORL_COMPAT_REPAIR_REPAIR_H
#define WHORL_COMPAT_REPAIR_REPAIR_H

#include "compat/files/file.h"
#include "functions/graph/graph.h"

/* For a SavedModel of TensorFlow 2: leaves one variable for each weight, under its plain name. The
 * other nodes that declared it become Identities of its handle, so each name still works. */
MUST_CHECK Status graph_merge_twin_variables(Graph *graph);

/* Turns each IdentityN whose `_gradient_op_type` the library registers into a call of a function
 * with an entry in `library.gradient`, which needs no object graph and so survives conversion.
 * `library` is the encoded FunctionDefLibrary, and `objects` the SavedObjectGraph or nothing. A
 * node whose gradient cannot be pieced together stays, and differentiating it is an error. */
MUST_CHECK Status graph_adopt_custom_gradients(Graph *graph, Bytes library, Bytes objects);

/* Mends what old tools for freezing and shrinking a graph broke, where the meaning is plain.
 * Appends a sentence for each kind of repair, which lives in the graph's arena. */
MUST_CHECK Status graph_repair_frozen(Graph *graph, NameArray *notes);

#endif
