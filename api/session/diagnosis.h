/* Explains the errors of shape in a program, by the nodes that the user wrote.
 * These need the stack that run_isolated gives. */
#ifndef WHORL_API_SESSION_DIAGNOSIS_H
#define WHORL_API_SESSION_DIAGNOSIS_H

#include "api/session/pipeline.h"

/* Whether a failure of this node is about shapes, so that diagnose_run may add to it. */
bool concerns_shapes(Status failure, const Node *node);

/* Notes the cause of a run's failure at `failed`, a node of `optimized`, which was compiled from
 * the request. If memory runs out it notes less. */
MUST_CHECK Status diagnose_run(Status failure, const Node *failed, Function *optimized,
                               const Graph *graph, const Request *request);

/* Fails with every problem that the request can be seen to have without running it. */
MUST_CHECK Status diagnose_request(const Graph *graph, const Request *request);

#endif
