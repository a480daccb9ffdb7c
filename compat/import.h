/* From a graph to the IR: prunes it to a request, checks it, and raises v1 control flow. */
#ifndef WHORL_COMPAT_IMPORT_H
#define WHORL_COMPAT_IMPORT_H

#include "functions/graph.h"
#include "functions/ir.h"

typedef struct {
  const char *name;
  Type type; /* Of the arrays that will be fed. The shape may be partly unknown. */
} Feed;

typedef struct {
  const Feed *feeds;
  int feed_count;
  const char *const *fetches;
  int fetch_count;
  const char *const *targets;
  int target_count;
} Request;

/* Builds a function in `library` with one parameter for each feed and one result for each fetch,
 * and the targets pinned. It holds no border op, and is not settled. An op that Whorl lacks becomes
 * an _Unknown node, since it may yet prove unneeded. The library borrows from `graph`. */
MUST_CHECK Status import_request(const Graph *graph, const Request *request, Library *library,
                                 Function **out_root);

/* Fails, with one message that lists them all, if the closure of `root` holds ops that Whorl lacks
 * or placeholders that were not fed. Call it once what is not needed has been removed. */
MUST_CHECK Status import_check_runnable(Function *root);

/* What the graph itself declares of the tensor `name`: for parsing a literal or checking a feed.
 * The dtype is invalid if its op is unknown. Fails if there is no such tensor. */
MUST_CHECK Status import_declared_type(const Graph *graph, const char *name, Type *out_type);

#endif
