/* What the files of the exporter share. */
#ifndef WHORL_COMPAT_EXPORT_WRITER_H
#define WHORL_COMPAT_EXPORT_WRITER_H

#include "compat/export.h"
#include "functions/analysis/uses.h"
#include "functions/graph/summary.h"

typedef struct {
  const Graph *source;
  Graph *result;
  Arena scratch;
  GraphSummary summary;
  GraphFunction **written; /* By function id. Each is named first, and filled in turn. */
  FunctionArray pending;
  uint32_t fingerprint; /* Of the program. It sets its functions' names apart from all others. */
  /* Python will load the file. All functions are then written anew, with their parameters' shapes,
   * and with no devices or hints that may have gone stale. */
  bool is_for_python;
} Exporter;

/* How one node of the IR is written. */
typedef struct {
  /* The graph's node that it is to be written as, op and attributes, in place of its own; or NULL.
   */
  const GraphNode *original;
  const char *name;    /* Set beforehand for a node that bears one of the program's names. */
  bool is_reference;   /* Its output is a handle here, but a reference in the file. */
  bool is_transparent; /* It is not written, and its users get its input. */
  bool is_waited_for;  /* It is some node's control. */
} Plan;

/* One function on its way into a body. */
typedef struct {
  Exporter *exporter;
  const Function *function;
  GraphBody *body;
  bool is_top_level;
  Plan *plans; /* By node id, like `uses`. */
  Uses *uses;
  int *first_output;
  const char **tensors;  /* By value number: what an input calls it. NULL if it has no name. */
  const char **controls; /* By node id: the node to wait for in its place. */
  Table reserved;        /* The names of a function's parameters and results, or the program's. */
} Writer;

/* nodes.c */

/* Starts with each node planned as itself. */
MUST_CHECK Status writer_begin(Writer *writer, Exporter *exporter, const Function *function,
                               GraphBody *body);

/* Makes transparent each Identity that has no purpose in the file. Call it last before writing. */
void plan_identities(Writer *writer);

/* Writes a node whose inputs and controls are written. */
MUST_CHECK Status write_node(Writer *writer, const Node *node);

/* The name of a written value, for a node or a result that uses it. */
MUST_CHECK Status name_tensor(const Writer *writer, Value value, const char **out_name);

/* `hint`, or that with a number, such that it names nothing else in the body, now or later. */
MUST_CHECK Status fresh_node_name(Writer *writer, const char *hint, const char **out_name);

/* Whether the node has this op, or another spelling of the same loop, branch or call. */
bool node_has_op(const Node *node, const OpDefinition *was);

/* Whether the node does what the one that it came from did, as the same op. */
bool is_own_source(const Writer *writer, const Node *node);

/* attrs.c */

/* Whether an attribute of a call or a function tells TensorFlow how to compile it. */
bool directs_compiler(const Attr *attr);

/* Sets the op and the attributes of `written`, which lives in the result. */
MUST_CHECK Status describe_node(Writer *writer, const Node *node, GraphNode *written);

/* functions.c */

/* Sets up an exporter, of which `source` and `result` are given, for the closure of `root`. */
MUST_CHECK Status exporter_begin(Exporter *exporter, Function *root);

/* Whether the source of `function` can be named in its place. */
bool is_unchanged(const Exporter *exporter, const Function *function);

/* The name of a function in the result. It is written later, by write_pending_functions. */
MUST_CHECK Status name_function(Exporter *exporter, Function *function, const char **out_name);
MUST_CHECK Status write_pending_functions(Exporter *exporter);

/* references.c */

/* Plans to write each reference variable as it was, unless its handle enters a loop or a branch. */
MUST_CHECK Status plan_references(Writer *writer);

#endif
