/* The native tier: prints a program as C, compiles that, and makes the program use it. */
#ifndef WHORL_EXECUTOR_NATIVE_TIER_H
#define WHORL_EXECUTOR_NATIVE_TIER_H

#include "executor/machine/code.h"

/* Gives a new program the code that `mode` allows at once. Fails only for lack of memory. */
MUST_CHECK Status native_tier_start(Program *program, NativeMode mode);

/* Whether the program will be compiled once it has run for long enough. */
bool native_tier_is_counting(const Program *program);

/* Tell it how long a run has taken, so far or in all. They may start a compiler, but never wait. */
void native_tier_note_progress(const Program *program, double seconds);
void native_tier_note_run(const Program *program, double seconds);

/* Why the loop that ends with `repeat` would now be interpreted, or NULL. */
const char *native_tier_objection(const Program *program, const Instruction *repeat);

#endif
