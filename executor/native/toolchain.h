/* The system's C compiler: WHORL_CC, or else cc. */
#ifndef WHORL_EXECUTOR_NATIVE_TOOLCHAIN_H
#define WHORL_EXECUTOR_NATIVE_TOOLCHAIN_H

#include "executor/native/process.h"
#include "functions/support/arena.h"

typedef struct {
  const char *path;
  /* Differs for another compiler, another version of it, and a CPU that gets other options. */
  const char *identity;
} Toolchain;

/* Finds the compiler as a shell would, without starting it. The strings live in `arena`. */
MUST_CHECK Status toolchain_find(Arena *arena, Toolchain *out_toolchain);

/* Compiles `source` for this CPU, to a shared library at `output`. */
MUST_CHECK Status toolchain_compile(const Toolchain *toolchain, Bytes source, const char *output,
                                    Stop stop);

#endif
