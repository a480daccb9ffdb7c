/* From the IR back to a graph that TensorFlow runs, and the steps around that. Each is
 * deterministic, and each new graph shares nothing with its source but tensors. */
#ifndef WHORL_COMPAT_EXPORT_H
#define WHORL_COMPAT_EXPORT_H

#include "compat/files/model.h"
#include "compat/import.h"

/* Drops the checks that only Whorl can run and, unless told to keep them, the names that an earlier
 * conversion made up. It edits what import_for_writing gave. */
MUST_CHECK Status export_prepare(ImportedGraph *imported, bool keeps_generated);

/* Adds the program to `result`, with each of its names on a node that has that name's outputs.
 * `source` is the whole graph, of which the program may be a part: no new node or function takes
 * one of its names, and the functions that have not changed are named but not added. What the
 * names do not need may be written too, but is marked as generated. */
MUST_CHECK Status export_program(const Graph *source, const ImportedGraph *imported, Graph *result);

/* Adds a program to the library of `result`, as a function that takes the root's parameters and
 * then the handles of its variables and tables. Gives its name, and the nodes that declare those.
 */
typedef ARRAY_OF(const Node *) Captures;
MUST_CHECK Status export_closure(const Graph *source, Function *root, Graph *result,
                                 const char **out_name, Captures *out_captures);

/* Marks, in `selected` by node id, all that the marked nodes need. */
MUST_CHECK Status graph_select_needs(const Graph *graph, bool *selected);

/* Marks all that needs a marked node. */
MUST_CHECK Status graph_select_users(const Graph *graph, bool *selected);

/* An empty graph with the versions of `model`. */
MUST_CHECK Status graph_create_like(const Graph *model, Graph **out_graph);

/* Copies the selected nodes of `source` to `result`, and then each function that something in
 * `result` names but lacks. Attributes that equal their defaults are left out, and so are
 * colocations with nodes that `result` lacks. */
MUST_CHECK Status graph_copy_selected(const Graph *source, const bool *selected, Graph *result);

/* Copies `source` to the empty `result`, where each input of the signature is a Placeholder named
 * by its key, and each output an Identity named by its key. A node that was called so is renamed.
 */
MUST_CHECK Status graph_apply_signature(const Graph *source, const Signature *signature,
                                        Graph *result);

#endif
