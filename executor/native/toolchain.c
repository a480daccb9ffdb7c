/* Finds the compiler and chooses its options. */
#include "executor/native/toolchain.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "executor/vector/isa.h"
#include "functions/support/buffer.h"

enum { MOST_WORDS = 48, SECONDS_ALLOWED = 60 };

/* Ends with NULL. */
typedef struct {
  const char *words[MOST_WORDS];
  int count;
} Command;

#define WORDS(...) ((const char *const[]){__VA_ARGS__, NULL})

static void add_words(Command *command, const char *const *words) {
  for (; *words; words++) {
    command->words[command->count++] = *words;
  }
}

/* The extensions are named one by one, so that the options alone tell where the code can run. FMA
 * is used exactly when the interpreter's loops use it, so both give the same bits. */
static void add_cpu_options(Command *command) {
#ifdef WHORL_HAS_AVX2
  if (!cpu_has_avx2()) {
    return;
  }
  add_words(command, WORDS("-mavx2", "-mfma"));
  if (cpu_has_avx512()) {
    add_words(command, WORDS("-mavx512f", "-mavx512vl", "-mavx512bw", "-mavx512dq"));
  }
#else
  (void)command;
#endif
}

static void add_options(Command *command) {
  add_words(command, WORDS("-std=gnu11", "-O2", "-ffp-contract=off", "-fno-math-errno",
                           "-fno-trapping-math", "-fopenmp-simd"));
  add_words(command, WORDS("-fpeel-loops")); /* A few vectors of state then stay in registers. */
  add_cpu_options(command);
  /* Most of the time for a small program would go on headers, start-up files and libraries. */
  add_words(command, WORDS("-w", "-pipe", "-ffreestanding", "-fno-stack-protector", "-fno-lto",
                           "-fPIC", "-shared", "-nostdlib"));
}

static bool is_program(const char *path, struct stat *out_file) {
  return stat(path, out_file) == 0 && S_ISREG(out_file->st_mode) && access(path, X_OK) == 0;
}

/* A relative folder on the PATH could lead to a program that came with the model. */
static Status find_program(Arena *arena, const char *name, const char **out_path,
                           struct stat *out_file) {
  *out_path = name;
  if (strchr(name, '/')) {
    return is_program(name, out_file)
               ? STATUS_OK
               : status_error(CODE_NOT_FOUND, "the C compiler '%s' is not a program", name);
  }
  const char *folders = secure_getenv("PATH");
  for (folders = folders ? folders : "/usr/bin:/bin"; *folders; folders += *folders == ':') {
    int length = (int)strcspn(folders, ":");
    TRY(arena_format(arena, out_path, "%.*s/%s", length, folders, name));
    if (*folders == '/' && is_program(*out_path, out_file)) {
      return STATUS_OK;
    }
    folders += length;
  }
  return status_error(CODE_NOT_FOUND,
                      "there is no C compiler '%s' on the PATH; install one, or set WHORL_CC",
                      name);
}

static void print_identity(Buffer *buffer, const char *path, const struct stat *file) {
  struct utsname system = {0};
  uname(&system);
  buffer_format(buffer, "%s %s %" PRId64 " %" PRId64 ".%ld", system.machine, path,
                (int64_t)file->st_size, (int64_t)file->st_mtim.tv_sec, file->st_mtim.tv_nsec);
  Command command = {0};
  add_options(&command);
  for (int i = 0; i < command.count; i++) {
    buffer_format(buffer, " %s", command.words[i]);
  }
}

Status toolchain_find(Arena *arena, Toolchain *out_toolchain) {
  const char *name = secure_getenv("WHORL_CC");
  struct stat file;
  TRY(find_program(arena, name && *name ? name : "cc", &out_toolchain->path, &file));
  Buffer identity = {0};
  print_identity(&identity, out_toolchain->path, &file);
  Status status = buffer_status(&identity);
  status = status ? status : arena_string(arena, buffer_bytes(&identity), &out_toolchain->identity);
  buffer_free(&identity);
  return status;
}

Status toolchain_compile(const Toolchain *toolchain, Bytes source, const char *output, Stop stop) {
  Command command = {{toolchain->path}, 1};
  add_options(&command);
  add_words(&command, WORDS("-o", output, "-x", "c", "-", "-lm", "-lgcc"));
  return status_prefix(process_run(command.words, source, SECONDS_ALLOWED, stop),
                       "the C compiler '%s' failed", toolchain->path);
}
