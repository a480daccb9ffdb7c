/* Decides when a program is compiled, and runs the compiler beside it.
 *
 * An automatic program is compiled once its runs have taken about as long as the compiler will, so
 * compiling at most doubles the work done. One thread in the process does it, for one program at a
 * time. Freeing the program or ending the process stops the compiler, and leaves no file behind. */
#include "executor/native/tier.h"

#include <dlfcn.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

#include "executor/native/attach.h"
#include "executor/native/cache.h"
#include "functions/support/host/deadline.h"

/* A compiler takes some seconds over this many, and its time grows faster than a function does. */
enum { MOST_LINES = 10000, MOST_LINES_IN_FUNCTION = 2500 };

static const double LEAST_COMPILE_SECONDS = 0.1;
static const double COMPILE_SECONDS_PER_LINE = 3e-4;

typedef enum { COUNTING, COMPILING, FINISHED } Stage;

typedef struct NativeTier {
  _Atomic Stage stage;
  atomic_llong nanoseconds; /* Of the runs that have ended. */
  atomic_bool must_stop;
  Source source;
  Buffer text;
  /* These two may be read once it is FINISHED. */
  void *library;
  Status trouble;
  /* Held while the next two are used. */
  pthread_mutex_t lock;
  pthread_t thread;
  pid_t thread_owner; /* The process that has yet to join the thread, or 0. A fork has no thread. */
} NativeTier;

static _Atomic pid_t compiling_process;
static atomic_bool is_exiting;

static bool should_stop(void *context) {
  NativeTier *tier = context;
  return deadline_has_passed(deadline_current()) || atomic_load(&tier->must_stop) ||
         atomic_load(&is_exiting);
}

static void finish(NativeTier *tier, Status status) {
  tier->trouble = status || !tier->library ? status : native_attach(&tier->source, tier->library);
  buffer_free(&tier->text);
  atomic_store(&tier->stage, FINISHED);
}

static void compile(NativeTier *tier) {
  finish(tier, cache_load(buffer_bytes(&tier->text), (Stop){should_stop, tier}, &tier->library));
}

static void *compile_in_background(void *tier) {
  compile(tier);
  atomic_store(&compiling_process, 0);
  return NULL;
}

__attribute__((destructor)) static void stop_compiling_at_exit(void) {
  atomic_store(&is_exiting, true);
  while (atomic_load(&compiling_process) == getpid()) {
    usleep(1000);
  }
}

/* The thread takes no signals, which are the host's business. */
static void start_thread(NativeTier *tier) {
  sigset_t all;
  sigset_t previous;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &previous);
  atomic_store(&tier->stage, COMPILING);
  if (pthread_create(&tier->thread, NULL, compile_in_background, tier) == 0) {
    tier->thread_owner = getpid();
  } else {
    finish(tier, status_error(CODE_UNAVAILABLE, "no thread can be started to compile it"));
    atomic_store(&compiling_process, 0);
  }
  pthread_sigmask(SIG_SETMASK, &previous, NULL);
}

static void join_thread(NativeTier *tier) {
  if (tier->thread_owner == getpid()) {
    pthread_join(tier->thread, NULL);
  }
  tier->thread_owner = 0;
}

bool native_tier_is_counting(const Program *program) {
  return program->native && atomic_load(&program->native->stage) == COUNTING;
}

void native_tier_note_progress(const Program *program, double seconds) {
  NativeTier *tier = program->native;
  double due = LEAST_COMPILE_SECONDS + COMPILE_SECONDS_PER_LINE * tier->source.line_count;
  if (seconds + 1e-9 * (double)atomic_load(&tier->nanoseconds) < due ||
      pthread_mutex_trylock(&tier->lock) != 0) {
    return;
  }
  pid_t self = getpid();
  if (native_tier_is_counting(program) && atomic_exchange(&compiling_process, self) != self) {
    start_thread(tier);
  }
  pthread_mutex_unlock(&tier->lock);
}

void native_tier_note_run(const Program *program, double seconds) {
  atomic_fetch_add(&program->native->nanoseconds, (long long)(1e9 * seconds));
  native_tier_note_progress(program, 0);
}

void program_await_native(const Program *program) {
  NativeTier *tier = program->native;
  if (!tier) {
    return;
  }
  pthread_mutex_lock(&tier->lock);
  join_thread(tier);
  if (native_tier_is_counting(program)) {
    atomic_store(&tier->stage, COMPILING);
    compile(tier);
  }
  pthread_mutex_unlock(&tier->lock);
}

static void destroy(void *context) {
  NativeTier *tier = context;
  atomic_store(&tier->must_stop, true);
  join_thread(tier);
  if (tier->library) {
    dlclose(tier->library);
  }
  status_free(tier->trouble);
  buffer_free(&tier->text);
  source_free(&tier->source);
  pthread_mutex_destroy(&tier->lock);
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

static Status print_and_look_up(NativeTier *tier, const Program *program) {
  Source *source = &tier->source;
  TRY(source_print(source, program, &tier->text));
  TRY(check_size("it", source->line_count, MOST_LINES));
  TRY(check_size("one loop", source->most_lines, MOST_LINES_IN_FUNCTION));
  return source->line_count > 0 ? cache_find(buffer_bytes(&tier->text), &tier->library) : STATUS_OK;
}

Status native_tier_start(Program *program, NativeMode mode) {
  if (mode == NATIVE_NEVER) {
    return STATUS_OK;
  }
  NativeTier *tier;
  TRY(ARENA_NEW(&program->arena, &tier, 1));
  pthread_mutex_init(&tier->lock, NULL);
  TRY(arena_defer(&program->arena, destroy, tier));
  program->native = tier;
  Status status = print_and_look_up(tier, program);
  if (status || tier->library || tier->source.line_count == 0) {
    finish(tier, status);
  } else if (mode == NATIVE_ALWAYS) {
    compile(tier);
  }
  return status_code(tier->trouble) == CODE_RESOURCE_EXHAUSTED ? status_copy(tier->trouble)
                                                               : STATUS_OK;
}

const char *program_native_refusal(const Program *program) {
  const NativeTier *tier = program->native;
  bool has_failed = tier && atomic_load(&tier->stage) == FINISHED && tier->trouble;
  return has_failed ? status_message(tier->trouble) : NULL;
}

const char *native_tier_objection(const Program *program, const Instruction *repeat) {
  if (!program->native) {
    return "native code is turned off";
  }
  for (const Instruction *at = repeat + repeat->jump; at < repeat; at++) {
    if (at->opcode == DO_CALL) {
      return "it calls a function that is recursive, or too large to inline";
    }
  }
  switch (atomic_load(&program->native->stage)) {
  case COUNTING:
    return "the program had not yet run for long enough to be worth compiling";
  case COMPILING:
    return "the compiler had not yet finished";
  default:
    return program_native_refusal(program);
  }
}
