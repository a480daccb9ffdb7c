/* From a graph and a request to a program. These need the stack that run_isolated gives. */
#ifndef WHORL_API_SESSION_PIPELINE_H
#define WHORL_API_SESSION_PIPELINE_H

#include "compat/import.h"
#include "executor/program.h"
#include "lowering/pass.h"

/* Imports a request and removes what it does not need. */
MUST_CHECK Status pipeline_import(Pipeline *pipeline, const Graph *graph, const Request *request);

/* Carries the types into every function, and changes nothing else. */
MUST_CHECK Status pipeline_specialize(Pipeline *pipeline);

/* Orders a program with no gradient nodes, and unless it is to run `as_written`, makes it fast. */
MUST_CHECK Status pipeline_optimize(Pipeline *pipeline);

/* Replaces the gradient nodes, if there are any. */
MUST_CHECK Status pipeline_differentiate(Pipeline *pipeline);

/* Fits a clone of an ordered program to the machine, and compiles it. */
MUST_CHECK Status pipeline_finish(const Pipeline *pipeline, State *state,
                                  const CompileOptions *options, Program **out_program);

/* All the stages. The program borrows the library and `state`. */
MUST_CHECK Status pipeline_compile(Pipeline *pipeline, const Graph *graph, const Request *request,
                                   State *state, const CompileOptions *options,
                                   Program **out_program);

/* Makes an imported program one that a file can hold, and freezes it if `frozen` is set. */
MUST_CHECK Status pipeline_prepare_to_write(Pipeline *pipeline);

/* The same for a SavedModel, whose functions TensorFlow must be able to differentiate. */
MUST_CHECK Status pipeline_prepare_to_export(Pipeline *pipeline);

#endif
