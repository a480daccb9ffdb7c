/* Points a program's loops and element programs at their compiled functions. */
#include "executor/native/attach.h"

#include <dlfcn.h>

#include "executor/native/cache.h"
#include "executor/native/loop.h"
#include "executor/native/source.h"

/* A compiler takes some seconds over this many, and its time grows faster than a function does. */
enum { MOST_LINES = 10000, MOST_LINES_IN_FUNCTION = 2500 };

typedef void Code(void);

static void unload(void *library) {
  dlclose(library);
}

static Status find_function(void *library, const char *kind, int number, Code **out_code) {
  Term name = term_format("%s_%d", kind, number);
  *out_code = (Code *)dlsym(library, name.text);
  return *out_code ? STATUS_OK
                   : status_error(CODE_UNAVAILABLE, "the compiled code lacks %s", name.text);
}

static Status link_functions(Program *program, Source *source, void *library) {
  NativeLoop *loops;
  Code **chains;
  TRY(ARENA_NEW(&program->arena, &loops, source->loops.count));
  TRY(ARENA_NEW(&source->arena, &chains, source->chains.count));
  for (int i = 0; i < source->loops.count; i++) {
    Code *code;
    TRY(find_function(library, "loop", i, &code));
    loops[i].code = (CompiledLoop *)code;
  }
  for (int i = 0; i < source->chains.count; i++) {
    TRY(find_function(library, "chain", source->chains.items[i].number, &chains[i]));
  }
  for (int i = 0; i < source->loops.count; i++) {
    source->loops.items[i]->detail = &loops[i];
  }
  for (int i = 0; i < source->chains.count; i++) {
    const PrintedChain *chain = &source->chains.items[i];
    if (chain->does_rows) {
      chain->elements->compiled_rows = (CompiledRows *)chains[i];
    } else {
      chain->elements->compiled = (CompiledSteps *)chains[i];
    }
  }
  return STATUS_OK;
}

static Status check_size(const char *subject, int line_count, int limit) {
  if (line_count <= limit) {
    return STATUS_OK;
  }
  return status_error(CODE_UNAVAILABLE,
                      "the program is too large to be worth compiling: %s has %d lines of C, and "
                      "the limit is %d",
                      subject, line_count, limit);
}

static Status compile_and_link(Program *program, Source *source, Buffer *text) {
  TRY(source_print(source, program, text));
  if (source->line_count == 0) {
    return STATUS_OK;
  }
  TRY(check_size("it", source->line_count, MOST_LINES));
  TRY(check_size("one loop", source->most_lines, MOST_LINES_IN_FUNCTION));
  void *library;
  TRY(cache_load(buffer_bytes(text), &library));
  TRY(arena_defer(&program->arena, unload, library));
  return link_functions(program, source, library);
}

Status native_attach(Program *program) {
  Source source = {0};
  Buffer text = {0};
  Status trouble = compile_and_link(program, &source, &text);
  buffer_free(&text);
  source_free(&source);
  if (!trouble || status_code(trouble) == CODE_RESOURCE_EXHAUSTED) {
    return trouble;
  }
  Bytes reason = bytes_of_string(status_message(trouble));
  Status status = arena_string(&program->arena, reason, &program->native_refusal);
  status_free(trouble);
  return status;
}
