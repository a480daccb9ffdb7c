/* From a graph to the IR: prunes it to a request, checks it, and raises v1 control flow. */
#ifndef WHORL_COMPAT_IMPORT_H
#define WHORL_COMPAT_IMPORT_H

#include "functions/graph/declared.h"
#include "functions/ir/ir.h"
#include "functions/support/problems.h"

typedef struct {
  const char *name; /* Or "^node", which says that the node has run, and whose value is unused. */
  Type type;        /* Of the arrays that will be fed. The shape may be partly unknown. */
} Feed;

typedef struct {
  const Feed *feeds;
  int feed_count;
  const char *const *fetches;
  int fetch_count;
  const char *const *targets;
  int target_count;
  bool takes_any_shape; /* A feed need not have the shape that its placeholder declares. */
  /* Unless NULL, receives the faults of single nodes, each of which becomes an _Unknown node with
   * no source. The program is then only good for finding more. */
  Problems *problems;
  bool keeps_gradients; /* Registered ones are imported even if nothing is differentiated. */
} Request;

/* Builds a function in `library` with one parameter for each feed and one result for each fetch,
 * and the targets pinned. It holds no border op, and is not ordered. An op that Whorl lacks becomes
 * an _Unknown node, since it may yet prove unneeded. The library borrows from `graph`. */
MUST_CHECK Status import_request(const Graph *graph, const Request *request, Library *library,
                                 Function **out_root);

/* A node of the graph that a written file must still know by name. */
typedef struct {
  const GraphNode *source;
  /* Its outputs are the root's results from `first_result` on. That of a reference variable, or of
   * an op that hands one on, is a ReadVariableOp. One inside a branch has an Assert as a control,
   * which fails unless the branch ran. */
  int first_result;
  int result_count;
  /* The position of one more result, a bool with no meaning, which needs just what running the
   * node as a target needs. It is a Const with at most one control. */
  int run_result;
} KeptName;

typedef struct {
  Function *root;        /* Has no parameters and pins nothing: placeholders stay as nodes. */
  const KeptName *names; /* In the graph's order, each node once. They live in the library. */
  int name_count;
} ImportedGraph;

/* Imports for writing rather than running. `kept` names tensors or nodes; if there are none, every
 * node outside loops and branches is kept. Names are tied to results, so they outlast any pass that
 * keeps the root's signature. Write the read of a reference variable under the variable's name and
 * leave its handle's shared_name alone: a gradient with respect to such a read means the variable.
 */
MUST_CHECK Status import_for_writing(const Graph *graph, const char *const *kept, int kept_count,
                                     Library *library, ImportedGraph *out_imported);

/* Fails, with one message that lists them all, if the closure of `root` holds ops that Whorl lacks
 * or placeholders that were not fed. Call it once what is not needed has been removed. */
MUST_CHECK Status import_check_runnable(Function *root);

/* A node with this attribute was written for an _Absent, and is read as one again. */
#define ABSENT_MARK "_absent"

#endif
