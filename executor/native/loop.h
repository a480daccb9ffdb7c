/* A loop that was compiled to machine code, as the interpreter sees it. */
#ifndef WHORL_EXECUTOR_NATIVE_LOOP_H
#define WHORL_EXECUTOR_NATIVE_LOOP_H

#include "executor/machine/machine.h"

typedef struct NativeLoop NativeLoop;

/* Whether it may share out work. It cannot stop halfway for the threads to assemble. */
bool native_loop_wants_team(const NativeLoop *loop);

/* Runs it to its end in the current frame. After a failure the frame stands where that happened. */
MUST_CHECK Status native_loop_run(const NativeLoop *loop, Machine *machine);

#endif
