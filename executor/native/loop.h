/* A loop that was compiled to machine code, as the interpreter sees it. */
#ifndef WHORL_EXECUTOR_NATIVE_LOOP_H
#define WHORL_EXECUTOR_NATIVE_LOOP_H

#include "executor/machine/machine.h"

struct LoopHost;

typedef Status CompiledLoop(Register *registers, const struct LoopHost *host);

/* The detail of a LOOP. */
typedef struct {
  CompiledLoop *code;
} NativeLoop;

/* Runs it to its end in the current frame. After a failure the frame stands where that happened. */
MUST_CHECK Status native_loop_run(const NativeLoop *loop, Machine *machine);

#endif
