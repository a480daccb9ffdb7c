/* Records which arm each branch took and how often each loop went round, in bounded memory. */
#ifndef WHORL_EXECUTOR_MACHINE_TRACE_H
#define WHORL_EXECUTOR_MACHINE_TRACE_H

#include "executor/machine/code.h"

typedef struct Trace Trace;

/* The trace lives in `arena`, and allocates from it. If that fails later, so does trace_print. */
MUST_CHECK Status trace_create(Arena *arena, const Program *program, Trace **out_trace);

/* `*iteration` counts the loop's iterations until trace_end_loop. */
void trace_begin_loop(Trace *trace, const Node *loop, const int64_t *iteration);
void trace_end_loop(Trace *trace, bool has_failed);

void trace_take_arm(Trace *trace, const Node *branch, int arm);

/* Appends the report. Each loop has ended. */
void trace_print(Buffer *buffer, const Trace *trace);

#endif
