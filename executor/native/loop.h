/* A loop that was compiled to machine code, as the interpreter sees it. */
#ifndef WHORL_EXECUTOR_NATIVE_LOOP_H
#define WHORL_EXECUTOR_NATIVE_LOOP_H

#include "executor/machine/machine.h"

struct LoopHost;

typedef Status CompiledLoop(Register *registers, const struct LoopHost *host);

/* The detail of a LOOP and of its REPEAT. */
typedef struct {
  CompiledLoop *code;
} NativeLoop;

/* NULL until the code is attached, which another thread may do at any time. */
static inline const NativeLoop *native_loop_at(const Instruction *at) {
  return __atomic_load_n(&at->detail, __ATOMIC_ACQUIRE);
}

/* Runs it in the current frame, from the iteration in its counter to its end. After a failure the
 * frame stands where that happened. */
MUST_CHECK Status native_loop_run(const NativeLoop *loop, Machine *machine);

#endif
