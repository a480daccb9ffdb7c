/* From a graph and a request to a program. These need the stack that run_isolated gives. */
#ifndef WHORL_API_SESSION_PIPELINE_H
#define WHORL_API_SESSION_PIPELINE_H

#include "compat/import.h"
#include "executor/program.h"

typedef struct {
  Library *library; /* Receives all that the stages make. */
  Function *root;   /* The result of the latest stage. */
  Buffer *dump;     /* Unless NULL, receives the IR after the stages that WHORL_DUMP_IR names. */
} Pipeline;

/* Imports a request and removes what it does not need. */
MUST_CHECK Status pipeline_import(Pipeline *pipeline, const Graph *graph, const Request *request);

/* Carries the types into every function, and changes nothing else. */
MUST_CHECK Status pipeline_specialize(Pipeline *pipeline);

/* Makes a program with no gradient nodes fast. */
MUST_CHECK Status pipeline_optimize(Pipeline *pipeline);

/* Replaces the gradient nodes, if there are any. */
MUST_CHECK Status pipeline_differentiate(Pipeline *pipeline);

/* All the stages. The program borrows the library and `state`. */
MUST_CHECK Status pipeline_compile(Pipeline *pipeline, const Graph *graph, const Request *request,
                                   State *state, const CompileOptions *options,
                                   Program **out_program);

#endif
