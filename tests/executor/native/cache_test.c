/* The compiler's driver, the cache, and going on without either. */
#include <dlfcn.h>
#include <fcntl.h>
#include <glob.h>
#include <sha2.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "executor/native/cache.h"
#include "executor/native/process.h"
#include "executor/native/tier.h"
#include "tests/support/sketch.h"
#include "tests/support/threaded.h"
#include "tests/support/tiers.h"

/* Runs a loop that adds `step` to 0 `length` times in each of 10 iterations, and checks the words
 * of the native tier's refusal, or with NULL that there is none. */
static void run_long_loop(int step, int length, const char *refusal) {
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, 10, VALUES(sketch_input(&sketch, "int32 0")));
  Value sum = loop.state[0];
  for (int i = 0; i < length; i++) {
    sum = build_add(body, sum, build_int32(body, step));
  }
  Function *root =
      sketch_finish(&sketch, VALUES(node_output(counted_loop_end(&loop, VALUES(sum)), 0)));
  State *state;
  Program *program;
  Tensor *output;
  assert_ok(state_create(&(Host){0}, &state));
  assert_ok(compile_function(root, state, &(CompileOptions){.native = true}, &program));
  const char *reason = program_native_refusal(program);
  if (refusal ? !reason || !strstr(reason, refusal) : reason != NULL) {
    fail_msg("the refusal is: %s", reason ? reason : "none");
  }
  assert_ok(program_run(program, &(RunOptions){0}, sketch.inputs, &output));
  assert_int_equal(tensor_get_integer(output, 0), 10 * length * step);
  tensor_release(output);
  program_free(program);
  state_free(state);
  library_free(sketch.library);
}

static void run_loop(int step, const char *refusal) {
  run_long_loop(step, 1, refusal);
}

static void use_compiler(const char *name, const char *script) {
  const char *path = scratch_write(name, bytes_of_string(script));
  assert_int_equal(chmod(path, S_IRWXU), 0);
  setenv("WHORL_CC", path, 1);
}

/* Adds a byte to the file "calls" each time that it runs. */
static void use_counted_compiler(const char *name) {
  use_compiler(name, "#!/bin/sh\necho >> \"$(dirname \"$0\")/calls\"\nexec cc \"$@\"\n");
}

static off_t size_of(const char *path) {
  struct stat file;
  return stat(path, &file) == 0 ? file.st_size : -1;
}

static int count_calls(void) {
  return (int)size_of(scratch_path("calls"));
}

static int count_files(const char *pattern) {
  glob_t found = {0};
  glob(scratch_path(pattern), 0, NULL, &found);
  int count = (int)found.gl_pathc;
  globfree(&found);
  return count;
}

static const char *only_entry(void) {
  glob_t found = {0};
  glob(scratch_path("cache/whorl/*"), 0, NULL, &found);
  assert_int_equal(found.gl_pathc, 1);
  const char *path = scratch_path(found.gl_pathv[0] + strlen(scratch_path("")));
  globfree(&found);
  return path;
}

TEST(code_is_compiled_once_for_each_source_and_compiler) {
  use_counted_compiler("my cc");
  run_loop(1, NULL);
  run_loop(1, NULL);
  assert_int_equal(count_calls(), 1);
  run_loop(2, NULL);
  assert_int_equal(count_calls(), 2);
  use_counted_compiler("another cc");
  run_loop(1, NULL);
  assert_int_equal(count_calls(), 3);
  assert_int_equal(count_files("cache/whorl/*"), 3);
  struct stat folder;
  assert_int_equal(stat(scratch_path("cache/whorl"), &folder), 0);
  assert_int_equal(folder.st_mode & 0777, 0700);
}

TEST(a_damaged_entry_is_made_again) {
  use_counted_compiler("cc");
  run_loop(1, NULL);
  assert_int_equal(truncate(only_entry(), size_of(only_entry()) / 2), 0);
  run_loop(1, NULL);
  assert_int_equal(chmod(only_entry(), 0777), 0);
  run_loop(1, NULL);
  run_loop(1, NULL);
  assert_int_equal(count_calls(), 3);
}

TEST(a_cache_that_others_can_change_is_not_used) {
  use_counted_compiler("cc");
  setenv("TMPDIR", scratch_path(""), 1);
  run_loop(1, NULL);
  assert_int_equal(chmod(scratch_path("cache/whorl"), 0770), 0);
  run_loop(1, NULL);
  assert_int_equal(chmod(scratch_path("cache/whorl"), 0700), 0);
  assert_int_equal(chmod(scratch_path("cache"), 0777), 0);
  run_loop(1, NULL);
  assert_int_equal(count_calls(), 3);
  assert_int_equal(count_files("whorl-*"), 0);
  setenv("TMPDIR", scratch_path("cache"), 1);
  run_loop(1, "no folder for compiled code");
  unsetenv("TMPDIR");
}

/* A file with a name like an entry's. */
static const char *write_old_file(char digit, const char *suffix, off_t size, int hours) {
  char name[128] = "cache/whorl/";
  size_t length = strlen(name);
  memset(name + length, digit, SHA256_DIGEST_STRING_LENGTH - 1);
  memcpy(name + length + SHA256_DIGEST_STRING_LENGTH - 1, suffix, strlen(suffix) + 1);
  const char *path = scratch_write(name, bytes_of_string(""));
  struct timespec then = {time(NULL) - hours * 3600};
  assert_int_equal(truncate(path, size), 0);
  assert_int_equal(utimensat(AT_FDCWD, path, (struct timespec[]){then, then}, 0), 0);
  return path;
}

TEST(the_oldest_entries_and_abandoned_drafts_are_removed) {
  use_counted_compiler("cc");
  const char *older = write_old_file('a', ".so", MOST_CACHE_BYTES / 2, 3);
  const char *newer = write_old_file('b', ".so", MOST_CACHE_BYTES / 2, 2);
  const char *abandoned = write_old_file('c', ".so.123456", 1, 2);
  const char *in_progress = write_old_file('d', ".so.123456", 1, 0);
  const char *foreign = write_old_file('z', ".so", MOST_CACHE_BYTES, 9);
  run_loop(1, NULL);
  assert_true(size_of(older) < 0 && size_of(abandoned) < 0);
  assert_true(size_of(newer) > 0 && size_of(in_progress) > 0 && size_of(foreign) > 0);
}

TEST(processes_share_a_cache_without_a_lock) {
  enum { CHILD_COUNT = 4 };
  use_counted_compiler("cc");
  for (int i = 0; i < CHILD_COUNT; i++) {
    if (fork() == 0) {
      void *library;
      _exit(cache_load(bytes_of_string("int answer = 42;\n"), (Stop){0}, &library) != STATUS_OK);
    }
  }
  for (int i = 0; i < CHILD_COUNT; i++) {
    int ending = -1;
    assert_true(wait(&ending) > 0 && ending == 0);
  }
  assert_int_equal(count_files("cache/whorl/*"), 1);
}

TEST(without_a_working_compiler_the_interpreter_runs) {
  setenv("WHORL_CC", "whorl-no-such-compiler", 1);
  run_loop(1, "there is no C compiler 'whorl-no-such-compiler'");
  setenv("WHORL_CC", scratch_path("absent"), 1);
  run_loop(1, "is not a program");
  use_compiler("failing", "#!/bin/sh\necho note; echo 'cc: error: no luck' >&2; exit 3\n");
  run_loop(1, "exit status 3: cc: error: no luck");
  use_compiler("killed", "#!/bin/sh\nkill -9 $$\n");
  run_loop(1, "ended by signal 9");
  use_compiler("idle", "#!/bin/sh\n");
  run_loop(1, "wrote nothing");
  use_compiler("garbling",
               "#!/bin/sh\nwhile [ \"$1\" != -o ]; do shift; done; echo text > \"$2\"\n");
  run_loop(1, "cannot be loaded");
  assert_int_equal(count_files("cache/whorl/*"), 0);
}

TEST(a_huge_program_is_not_compiled) {
  use_counted_compiler("cc");
  run_long_loop(1, 12000, "too large to be worth compiling: it has");
  run_long_loop(1, 3000, "too large to be worth compiling: one loop has");
  assert_int_equal(count_calls(), -1);
}

TEST(a_program_that_does_not_end_is_stopped) {
  assert_fails(
      process_run(TEXTS("/bin/sh", "-c", "sleep 100"), bytes_of_string(""), 0.05, (Stop){0}),
      "did not end");
}

TEST(a_host_may_ignore_its_children) {
  use_counted_compiler("cc");
  signal(SIGCHLD, SIG_IGN);
  run_loop(1, NULL);
  signal(SIGCHLD, SIG_DFL);
}

static int allocations_left;

static bool fail_one_allocation(size_t size) {
  (void)size;
  return allocations_left-- != 0;
}

TEST(code_may_call_the_compilers_own_routines) {
  use_counted_compiler("cc");
  const char *source = "_Complex double f(_Complex double a, _Complex double b) { return a / b; }";
  void *library;
  assert_ok(cache_load(bytes_of_string(source), (Stop){0}, &library));
  dlclose(library);
}

TEST(any_allocation_may_fail) {
  use_counted_compiler("cc");
  Sketch sketch;
  Builder *builder = sketch_begin(&sketch);
  CountedLoop loop;
  Builder *body =
      counted_loop_begin(&loop, builder, 2, VALUES(sketch_input(&sketch, "float32 [1,2]")));
  Value next = build_unary(body, OP_Exp, build_unary(body, OP_Neg, loop.state[0]));
  Node *node = counted_loop_end(&loop, VALUES(next));
  Tiers tiers = tiers_compile(sketch_finish(&sketch, VALUES(node_output(node, 0))));
  int failures = 0;
  for (int allowed = 0; allowed == 0 || allocations_left < 0; allowed++) {
    allocations_left = allowed;
    memory_set_gate(fail_one_allocation);
    Status status = native_tier_start(tiers.native, NATIVE_ALWAYS);
    memory_set_gate(NULL);
    assert_true(!status || status_code(status) == CODE_RESOURCE_EXHAUSTED);
    assert_true(status || !program_native_refusal(tiers.native));
    assert_tiers(&tiers, TEXTS("float32 [0,0]"), TEXTS("float32 [0.36787944,0.36787944]"));
    failures += status != STATUS_OK;
    status_free(status);
  }
  assert_true(failures > 5);
  assert_int_equal(count_calls(), 1);
  tiers_free(&tiers);
  library_free(sketch.library);
}

/* A program that sums its loop's counter, and is compiled when that pays. */
typedef struct {
  Sketch sketch;
  State *state;
  Program *program;
} Automatic;

static void automatic_begin(Automatic *automatic, int trips) {
  Builder *builder = sketch_begin(&automatic->sketch);
  CountedLoop loop;
  Builder *body = counted_loop_begin(&loop, builder, trips,
                                     VALUES(sketch_input(&automatic->sketch, "int32 0")));
  Node *node = counted_loop_end(&loop, VALUES(build_add(body, loop.state[0], loop.counter)));
  Function *root = sketch_finish(&automatic->sketch, VALUES(node_output(node, 0)));
  assert_ok(state_create(&(Host){0}, &automatic->state));
  CompileOptions options = {.observed = true, .native = NATIVE_AUTO};
  assert_ok(program_compile(root, automatic->state, &options, &automatic->program));
}

static void automatic_end(Automatic *automatic) {
  program_free(automatic->program);
  state_free(automatic->state);
  library_free(automatic->sketch.library);
}

static void assert_profile(const Automatic *automatic, int64_t trips, const char *words) {
  Buffer profile = {0};
  Tensor *sum;
  assert_ok(program_run(automatic->program, &(RunOptions){.profile = &profile, .time_limit = 30},
                        automatic->sketch.inputs, &sum));
  assert_int_equal(tensor_get_integer(sum, 0), (int32_t)(trips * (trips - 1) / 2));
  assert_contains(buffer_string(&profile), words);
  char count[32];
  snprintf(count, sizeof count, " %d  loop", (int)trips);
  assert_contains(buffer_string(&profile), count);
  tensor_release(sum);
  buffer_free(&profile);
}

TEST(a_short_run_starts_no_compiler_but_uses_the_cache) {
  use_counted_compiler("cc");
  Automatic automatic;
  automatic_begin(&automatic, 10);
  assert_profile(&automatic, 10, "interpreted: the program had not yet run for long enough");
  assert_int_equal(count_files("c[a]*"), 0);
  program_await_native(automatic.program);
  assert_profile(&automatic, 10, "native code\n");
  automatic_end(&automatic);
  automatic_begin(&automatic, 10);
  assert_profile(&automatic, 10, "native code\n");
  automatic_end(&automatic);
  assert_int_equal(count_calls(), 1);
}

TEST(a_long_run_moves_to_native_code_on_its_way) {
  use_counted_compiler("cc");
  Automatic automatic;
  automatic_begin(&automatic, 1 << 29);
  assert_profile(&automatic, 1 << 29, "native code, once that was compiled");
  automatic_end(&automatic);
}

TEST(freeing_a_program_stops_its_compiler) {
  use_compiler("slow", "#!/bin/sh\necho >> \"$(dirname \"$0\")/calls\"\nsleep 100\n");
  Automatic automatic;
  automatic_begin(&automatic, 10);
  native_tier_note_run(automatic.program, 1000);
  while (count_calls() < 1) {
    usleep(1000);
  }
  assert_profile(&automatic, 10, "interpreted: the compiler had not yet finished");
  assert_int_equal(count_files("cache/whorl/*"), 1);
  automatic_end(&automatic);
  assert_int_equal(count_files("cache/whorl/*"), 0);
  assert_int_equal(waitpid(-1, NULL, WNOHANG), -1);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      native_test(code_is_compiled_once_for_each_source_and_compiler),
      native_test(a_short_run_starts_no_compiler_but_uses_the_cache),
      native_test(a_long_run_moves_to_native_code_on_its_way),
      native_test(freeing_a_program_stops_its_compiler),
      native_test(a_damaged_entry_is_made_again),
      native_test(a_cache_that_others_can_change_is_not_used),
      native_test(the_oldest_entries_and_abandoned_drafts_are_removed),
      native_test(processes_share_a_cache_without_a_lock),
      native_test(without_a_working_compiler_the_interpreter_runs),
      native_test(a_huge_program_is_not_compiled),
      cmocka_unit_test(a_program_that_does_not_end_is_stopped),
      native_test(a_host_may_ignore_its_children),
      native_test(code_may_call_the_compilers_own_routines),
      native_test(any_allocation_may_fail),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
