/* The stages between a graph and a program, wired once.
 *
 * Each stage takes a function and gives a new one. A build with assertions verifies the IR between
 * them. WHORL_DUMP_IR names the stages after which to print it, or is "all". */
#include "api/session/pipeline.h"

#include <stdlib.h>

#include "autodiff/autodiff.h"
#include "executor/kernel.h"
#include "functions/ir/print.h"
#include "functions/ir/verify.h"
#include "lowering/optimize.h"

typedef Status Pass(Function *root, Function **out_root);

static Status finish_stage(const Pipeline *pipeline, const char *name) {
  const char *wanted = getenv("WHORL_DUMP_IR");
  if (pipeline->dump && wanted && (strcmp(wanted, "all") == 0 || strstr(wanted, name))) {
    buffer_format(pipeline->dump, "==== after %s ====\n", name);
    TRY(program_print(pipeline->dump, pipeline->root));
  }
#ifndef NDEBUG
  TRY(status_note(verify_program(pipeline->root), "after the stage '%s'", name));
#endif
  return STATUS_OK;
}

static Status run_stage(Pipeline *pipeline, const char *name, Pass *pass) {
  TRY(pass(pipeline->root, &pipeline->root));
  return finish_stage(pipeline, name);
}

static bool holds_gradient_node(const Function *function) {
  for (int i = 0; i < function->nodes.count; i++) {
    Op op = function->nodes.items[i]->op;
    if (op == OP_Gradient || op == OP_SymbolicGradient) {
      return true;
    }
  }
  return false;
}

static Status needs_gradients(Function *root, bool *out_needed) {
  Arena scratch = {0};
  FunctionArray functions = {0};
  Status status = function_closure(&scratch, root, &functions);
  *out_needed = false;
  for (int i = 0; !status && i < functions.count && !*out_needed; i++) {
    *out_needed = holds_gradient_node(functions.items[i]);
  }
  arena_free(&scratch);
  return status;
}

static Status optimize_with_kernels(Function *root, Function **out_root) {
  return optimize(root, kernel_evaluate, out_root);
}

Status pipeline_import(Pipeline *pipeline, const Graph *graph, const Request *request) {
  TRY(import_request(graph, request, pipeline->library, &pipeline->root));
  TRY(finish_stage(pipeline, "import"));
  return run_stage(pipeline, "prune", eliminate_dead_code);
}

Status pipeline_specialize(Pipeline *pipeline) {
  return run_stage(pipeline, "specialize", specialize_types);
}

Status pipeline_optimize(Pipeline *pipeline) {
  return run_stage(pipeline, "optimize", optimize_with_kernels);
}

Status pipeline_differentiate(Pipeline *pipeline) {
  bool needed;
  TRY(needs_gradients(pipeline->root, &needed));
  if (!needed) {
    return STATUS_OK;
  }
  TRY(pipeline_specialize(pipeline));
  TRY(run_stage(pipeline, "differentiate", expand_gradients));
  return run_stage(pipeline, "trim", eliminate_dead_code);
}

Status pipeline_compile(Pipeline *pipeline, const Graph *graph, const Request *request,
                        State *state, const CompileOptions *options, Program **out_program) {
  TRY(pipeline_import(pipeline, graph, request));
  TRY(import_check_runnable(pipeline->root));
  TRY(pipeline_differentiate(pipeline));
  TRY(pipeline_optimize(pipeline));
  return program_compile(pipeline->root, state, options, out_program);
}
