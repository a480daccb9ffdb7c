/* Saves that are killed, that race, or that go to odd places. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "compat/files/checkpoint/checkpoint.h"
#include "tests/support/public_api.h"
#include "tests/support/scratch.h"

static bool refuses_links;

/* The library's calls come to these two. Nothing here loses power, so nothing need be flushed. */
__attribute__((visibility("default"))) int link(const char *from, const char *to) {
  errno = EPERM;
  return refuses_links ? -1 : linkat(AT_FDCWD, from, AT_FDCWD, to, 0);
}

__attribute__((visibility("default"))) int fsync(int fd) {
  (void)fd;
  return 0;
}

static void save_number(const char *prefix, int number) {
  Tensor *tensor;
  assert_ok(tensor_create_scalar(DTYPE_INT32, number, &tensor));
  assert_ok(checkpoint_write(prefix, CHECKPOINT_BUNDLE, &(KeyedTensor){"v", tensor}, 1));
  tensor_release(tensor);
}

static int load_number(const char *prefix) {
  Checkpoint *checkpoint;
  Tensor *tensor;
  assert_ok(checkpoint_open(prefix, &checkpoint));
  assert_ok(checkpoint_read(checkpoint, bytes_of_string("v"), (Bytes){0}, DTYPE_INT32, &tensor));
  int number = (int)tensor_get_integer(tensor, 0);
  tensor_release(tensor);
  checkpoint_close(checkpoint);
  return number;
}

/* Saves in a child that is killed before system call number `fatal`. Returns whether it finished.
 */
static bool save_until(const char *prefix, int number, int fatal) {
  pid_t child = fork();
  if (child == 0) {
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0) {
      raise(SIGSTOP);
      save_number(prefix, number);
    }
    _exit(0);
  }
  int status;
  waitpid(child, &status, 0);
  if (!WIFSTOPPED(status)) {
    skip(); /* This system does not let a process trace its child. */
  }
  for (int stop = 0; stop <= 2 * fatal && WIFSTOPPED(status); stop++) {
    ptrace(PTRACE_SYSCALL, child, NULL, NULL);
    waitpid(child, &status, 0);
  }
  if (WIFSTOPPED(status)) {
    kill(child, SIGKILL);
    waitpid(child, &status, 0);
  }
  return WIFEXITED(status);
}

/* A number that differs for each set of names in the folder, but for drafts, and each value. */
static int state_of_files(const char *prefix, int value) {
  Arena arena = {0};
  NameArray paths = {0};
  assert_ok(checkpoint_list_files(&arena, prefix, &paths));
  Checkpoint *checkpoint;
  assert_ok(checkpoint_open(prefix, &checkpoint));
  struct stat data;
  assert_int_equal(stat(paths.items[0], &data), 0);
  int state =
      ((paths.count * 4 + checkpoint_shard_count(checkpoint)) * 4 + (int)data.st_nlink) * 4 + value;
  checkpoint_close(checkpoint);
  arena_free(&arena);
  return state;
}

/* The second save is killed at each call too, once for each state in which the first can end. */
static void kill_two_saves(void) {
  const char *prefix = scratch_path("model");
  int last_state = -1;
  bool has_finished = false;
  for (int first = 0; !has_finished; first++) {
    save_number(prefix, 1);
    assert_int_equal(scratch_count(), 2);
    has_finished = save_until(prefix, 2, first);
    int between = load_number(prefix);
    assert_in_range(between, has_finished ? 2 : 1, 2);
    int state = state_of_files(prefix, between);
    for (int second = 0; state != last_state; second++) {
      bool is_done = save_until(prefix, 3, second);
      int after = load_number(prefix);
      assert_true(after == 3 || (after == between && !is_done));
      last_state = is_done ? state : last_state;
      save_number(prefix, 1);
      save_until(prefix, 2, first);
      between = load_number(prefix);
    }
  }
}

TEST(two_saves_in_a_row_may_be_killed_at_any_system_call) {
  kill_two_saves();
}

TEST(so_may_they_where_links_are_refused) {
  refuses_links = true;
  kill_two_saves();
  refuses_links = false;
}

static void *save_often(void *prefix) {
  for (int number = 0; number < 50; number++) {
    save_number(prefix, number);
  }
  return NULL;
}

TEST(savers_take_turns) {
  char *prefix = (char *)scratch_path("model");
  pthread_t other;
  assert_int_equal(pthread_create(&other, NULL, save_often, prefix), 0);
  save_often(prefix);
  pthread_join(other, NULL);
  assert_int_equal(load_number(prefix), 49);
  assert_int_equal(scratch_count(), 2);
}

static void assert_holds(const char *name, const char *expected) {
  Bytes content;
  assert_ok(file_read(scratch_path(name), &content));
  assert_string_equal(content.data, expected);
  file_free(content);
}

static void assert_latest(const char *named, const char *expected) {
  Arena arena = {0};
  const char *text, *prefix;
  assert_ok(arena_format(&arena, &text, "model_checkpoint_path: '%s'", named));
  scratch_write("run/checkpoint", bytes_of_string(text));
  Status status = checkpoint_locate(&arena, scratch_path("run"), &prefix);
  if (expected) {
    assert_ok(status);
    assert_string_equal(prefix, scratch_path(expected));
  } else {
    assert_fails(status, "which is missing");
  }
  arena_free(&arena);
}

TEST(the_state_file_is_followed_and_kept_true) {
  scratch_write("run/best/note", bytes_of_string(""));
  save_number(scratch_path("run/model"), 1);
  save_number(scratch_path("run/best/model"), 2);
  assert_latest("best/model", "run/best/model");
  assert_latest("/far/away/best/model", "run/best/model");
  assert_latest("/far/away/model", "run/model");
  assert_latest("work/run/model", "run/model");
  assert_latest("worst/model", NULL);
  assert_latest("model-9", NULL);
  scratch_write("run/checkpoint",
                bytes_of_string("model_checkpoint_path: 'a' all_model_checkpoint_paths: 'a'"));
  save_number(scratch_path("run/b"), 3);
  assert_holds("run/checkpoint", "model_checkpoint_path: \"b\"\nall_model_checkpoint_paths: \"a\"\n"
                                 "all_model_checkpoint_paths: \"b\"\n");
}

TEST(links_are_written_through) {
  int log = open(scratch_path("log"), O_WRONLY | O_CREAT, 0600);
  char target[32];
  snprintf(target, sizeof target, "/proc/self/fd/%d", log);
  assert_int_equal(symlink(target, scratch_path("descriptor")), 0);
  assert_int_equal(write(log, "a", 1), 1);
  assert_ok(file_write(scratch_path("descriptor"), bytes_of_string("b")));
  assert_int_equal(write(log, "c", 1), 1);
  close(log);
  assert_holds("log", "abc");
  assert_int_equal(symlink("absent", scratch_path("dangling")), 0);
  assert_ok(file_write(scratch_path("dangling"), bytes_of_string("d")));
  assert_holds("absent", "d");
}

static whorl_graph *load_and_extend(const char *checkpoint, int initial) {
  whorl_graph *graph;
  assert_done(whorl_graph_load(scratch_path("graph.pb"), NULL, scratch_path(checkpoint), &graph));
  whorl_name(graph,
             whorl_read(graph, whorl_variable(graph, "added", whorl_integer(graph, initial))), "y");
  return graph;
}

TEST(a_save_holds_added_variables_and_outlives_the_first_checkpoint) {
  whorl_graph *graph = whorl_graph_create();
  whorl_variable(graph, "v", whorl_integer(graph, 0));
  assert_done(whorl_graph_save(graph, scratch_path("graph.pb")));
  whorl_graph_free(graph);
  save_number(scratch_path("first"), 5);
  graph = load_and_extend("first", 7);
  whorl_session *session = whorl_session_create(graph);
  assert_done(whorl_session_start(session));
  file_remove(scratch_path("first.index"));
  assert_done(whorl_session_save(session, scratch_path("second")));
  whorl_session_free(session);
  whorl_graph_free(graph);
  assert_int_equal(load_number(scratch_path("second")), 5);
  graph = load_and_extend("second", 8);
  whorl_step *step = lone_step(graph);
  whorl_step_fetch(step, "y");
  assert_done(whorl_step_run(step));
  assert_result(step, 0, "int32 7");
  whorl_step_free(step);
  whorl_graph_free(graph);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      scratch_test(two_saves_in_a_row_may_be_killed_at_any_system_call),
      scratch_test(so_may_they_where_links_are_refused),
      scratch_test(savers_take_turns),
      scratch_test(the_state_file_is_followed_and_kept_true),
      scratch_test(links_are_written_through),
      scratch_test(a_save_holds_added_variables_and_outlives_the_first_checkpoint),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
