/* The runner of passes. */
#include <stdlib.h>

#include "functions/ir/print.h"
#include "functions/ir/verify.h"
#include "lowering/passes/passes.h"

/* How often one pass may enable itself. A gradient of order n saves shapes n times over. */
enum { MOST_ROUNDS = 4 };

Status pipeline_report(const Pipeline *pipeline, const char *name) {
  const char *wanted = name && pipeline->dump ? getenv("WHORL_DUMP_IR") : NULL;
  if (wanted && (strcmp(wanted, "all") == 0 || strstr(wanted, name))) {
    buffer_format(pipeline->dump, "==== after %s ====\n", name);
    TRY(program_print(pipeline->dump, pipeline->root));
  }
#ifdef NDEBUG
  const char *verifies = getenv("WHORL_VERIFY_IR");
  if (!verifies || strcmp(verifies, "1") != 0) {
    return STATUS_OK;
  }
#endif
  return status_note(verify_program(pipeline->root), "after the pass '%s'", name ? name : "?");
}

static Status find_wanted(Pipeline *pipeline, const Pass *pass, bool *out_wanted) {
  FunctionArray functions = {0};
  *out_wanted = !pass->wanted_by;
  TRY(*out_wanted ? STATUS_OK : function_closure(&pipeline->scratch, pipeline->root, &functions));
  for (int i = 0; i < functions.count; i++) {
    for (int id = 0; id < functions.items[i]->nodes.count && !*out_wanted; id++) {
      *out_wanted = pass->wanted_by(functions.items[i]->nodes.items[id]);
    }
  }
  return STATUS_OK;
}

static Status run_once(Pipeline *pipeline, const Pass *pass) {
  if (pass->transform) {
    return pass->transform(pipeline->root, &pipeline->root);
  }
  if (!pass->each_function) {
    return pass->group ? run_passes(pipeline, pass->group) : pass->run(pipeline);
  }
  FunctionArray functions;
  TRY(function_closure(&pipeline->scratch, pipeline->root, &functions));
  for (int i = 0; i < functions.count; i++) {
    TRY(pass->each_function(pipeline, functions.items[i]));
  }
  return STATUS_OK;
}

static Status run_rounds(Pipeline *pipeline, const Pass *pass) {
  static const Pass simplify = {.run = simplify_program};
  bool changed = true;
  for (int round = 0; changed && round < MOST_ROUNDS; round++) {
    pipeline->changed = false;
    TRY(run_once(pipeline, pass));
    changed = pipeline->changed;
    arena_free(&pipeline->scratch);
    TRY(eliminate_dead_code(pipeline->root, &pipeline->root));
    if (changed && pass->run != simplify.run) {
      TRY(run_rounds(pipeline, &simplify));
    }
  }
  return STATUS_OK;
}

static Status run_pass(Pipeline *pipeline, const Pass *pass) {
  bool wanted;
  TRY(find_wanted(pipeline, pass, &wanted));
  if (!wanted) {
    return STATUS_OK;
  }
  TRY(pass->repeats ? run_rounds(pipeline, pass) : run_once(pipeline, pass));
  return pipeline_report(pipeline, pass->name);
}

Status run_passes(Pipeline *pipeline, const Pass *passes) {
  for (const Pass *pass = passes;
       pass->transform || pass->run || pass->each_function || pass->group; pass++) {
    Status status = run_pass(pipeline, pass);
    arena_free(&pipeline->scratch);
    TRY(status);
  }
  return STATUS_OK;
}
