/* Points a program's loops and element programs at their compiled functions. */
#include "executor/native/attach.h"

#include <dlfcn.h>

#include "executor/native/loop.h"

typedef void Code(void);

static Status find_function(void *library, const char *kind, int number, Code **out_code) {
  Term name = term_format("%s_%d", kind, number);
  *out_code = (Code *)dlsym(library, name.text);
  return *out_code ? STATUS_OK
                   : status_error(CODE_UNAVAILABLE, "the compiled code lacks %s", name.text);
}

Status native_attach(Source *source, void *library) {
  NativeLoop *loops;
  Code **chains;
  TRY(ARENA_NEW(&source->arena, &loops, source->loops.count));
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
    Instruction *loop = source->loops.items[i];
    __atomic_store_n(&loop->detail, &loops[i], __ATOMIC_RELEASE);
    __atomic_store_n(&loop[loop->jump - 1].detail, &loops[i], __ATOMIC_RELEASE);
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
