/* The native tier: prints a program as C, compiles that and makes the program use it. */
#ifndef WHORL_EXECUTOR_NATIVE_ATTACH_H
#define WHORL_EXECUTOR_NATIVE_ATTACH_H

#include "executor/program.h"

/* Fails only for lack of memory. After any other trouble the program is as it was, and has a
 * native_refusal. No run may have started. */
MUST_CHECK Status native_attach(Program *program);

#endif
