/* Compiles optimised IR to a program for the register machine, and runs it. */
#ifndef WHORL_EXECUTOR_PROGRAM_H
#define WHORL_EXECUTOR_PROGRAM_H

#include "executor/state.h"
#include "functions/ir/ir.h"

/* Any number of threads may run one. */
typedef struct Program Program;

/* When a program is compiled to machine code, if that can be done. */
typedef enum {
  NATIVE_NEVER,
  NATIVE_ALWAYS,
  NATIVE_AUTO, /* In the background, once it has run for long enough. Cached code is used at once.
                */
} NativeMode;

typedef struct {
  int threads;   /* The most that a run will use. 0 means the default. */
  bool observed; /* Keep each loop, branch and node visible to a trace or a profile. */
  NativeMode native;
  bool as_written; /* Run each op on tensors by its own kernel. */
} CompileOptions;

/* How many threads these options come to. */
int compile_threads(const CompileOptions *options);

/* `root` is ordered. The program adds to its library, and borrows that and `state`. */
MUST_CHECK Status program_compile(Function *root, State *state, const CompileOptions *options,
                                  Program **out_program);
void program_free(Program *program);

/* Compiles a NATIVE_AUTO program now, or waits for the compiler that is at work on it. */
void program_await_native(const Program *program);

/* Why a program that was to be native is interpreted, or NULL. */
const char *program_native_refusal(const Program *program);

/* Appends the C that the native tier would compile. */
MUST_CHECK Status program_print_c(Buffer *buffer, const Program *program);

typedef struct {
  /* The run stops soon after this counter leaves `cancel_seen`. May be NULL. */
  const atomic_uint *cancel;
  unsigned cancel_seen;
  double time_limit;    /* Seconds; 0 for none. */
  double start;         /* When those began, by deadline_clock; 0 for now. */
  int64_t memory_limit; /* Bytes of tensors; 0 for none. */
  int call_depth_limit; /* 0 for DEFAULT_CALL_DEPTH. */
  /* Unless NULL, these receive a report, also after a failure. They need an observed program. */
  Buffer *trace;
  Buffer *profile;
  int64_t profile_levels; /* Unless 0, what lies in this many loops is left out of the profile. */
  /* Unless NULL, told about twice a second, on the calling thread, where a long run is. */
  void (*progress)(void *context, const char *where);
  void *progress_context;
  /* Unless NULL, receives the node at which a run failed. */
  const Node **out_failed_node;
} RunOptions;

/* Runs on `inputs`, which it checks against the parameters' types and never changes. On success the
 * caller owns `outputs`; on failure they are NULL. The thread's floating-point mode is restored. */
MUST_CHECK Status program_run(const Program *program, const RunOptions *options,
                              Tensor *const *inputs, Tensor **outputs);

#endif
