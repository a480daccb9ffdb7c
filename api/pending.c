/* Weak stand-ins that let the library link while a stage is missing. A real definition wins. */
#include "api/pipeline.h"
#include "api/public/handles.h"

#pragma GCC diagnostic ignored "-Wunused-parameter"
#define WEAK __attribute__((weak))
#define MISSING status_error(CODE_UNIMPLEMENTED, "%s is not implemented", __func__)

WEAK Status import_request(const Graph *graph, const Request *request, Library *library,
                           Function **out_root) {
  return MISSING;
}
WEAK Status import_check_runnable(Function *root) {
  return MISSING;
}
WEAK Status import_declared_type(const Graph *graph, const char *name, Type *out_type) {
  return MISSING;
}
WEAK Status program_compile(Function *root, State *state, const CompileOptions *options,
                            Program **out_program) {
  return MISSING;
}
WEAK void program_free(Program *program) {
}
WEAK const char *program_native_refusal(const Program *program) {
  return NULL;
}
WEAK Status program_print_c(Buffer *buffer, const Program *program) {
  return MISSING;
}
WEAK Status program_run(const Program *program, const RunOptions *options, Tensor *const *inputs,
                        Tensor **outputs) {
  return MISSING;
}
