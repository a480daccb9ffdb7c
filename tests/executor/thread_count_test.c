/* How many threads a run gets, and that it still runs where threads are scarce. */
#include "executor/threads/thread_count.h"

#include <glob.h>
#include <limits.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor/threads/team.h"
#include "tests/support/scratch.h"

enum { ITEMS = 64, PATIENCE_SECONDS = 60 };

static void write_text(const char *name, const char *text) {
  scratch_write(name, bytes_of_string(text));
}

static long quota_for(const char *membership) {
  write_text("membership", membership);
  return container_quota(scratch_path("membership"), scratch_path("groups"));
}

TEST(the_tightest_quota_above_the_group_counts) {
  write_text("groups/pod/cpu.max", "250000 100000\n");
  write_text("groups/pod/job/cpu.max", "max 100000\n");
  write_text("groups/pod/small/cpu.max", "5000 100000\n");
  assert_int_equal(quota_for("0::/pod/job\n"), 3);
  assert_int_equal(quota_for("0::/pod/small\n"), 1);
  assert_int_equal(quota_for("0::/\n"), LONG_MAX);
  write_text("groups/cpu.max", "200000 100000\n");
  assert_int_equal(quota_for("0::/seen/from/outside\n"), 2);
}

TEST(the_older_groups_are_read_too) {
  write_text("groups/cpu/cpu.cfs_quota_us", "-1\n");
  write_text("groups/cpu/cpu.cfs_period_us", "100000\n");
  write_text("groups/cpu/job/cpu.cfs_quota_us", "200000\n");
  write_text("groups/cpu/job/cpu.cfs_period_us", "50000\n");
  assert_int_equal(quota_for("5:memory:/other\n3:cpuacct,cpu:/job\n0::/\n"), 4);
  assert_int_equal(quota_for("4:cpuset:/job\n3:cpu:/\n"), LONG_MAX);
  assert_int_equal(quota_for("nonsense\n:\n"), LONG_MAX);
  assert_int_equal(container_quota(scratch_path("missing"), scratch_path("groups")), LONG_MAX);
}

TEST(the_default_follows_the_affinity_unless_a_count_is_asked_for) {
  cpu_set_t all;
  cpu_set_t one;
  assert_int_equal(sched_getaffinity(0, sizeof all, &all), 0);
  CPU_ZERO(&one);
  CPU_SET(sched_getcpu(), &one);
  assert_int_equal(sched_setaffinity(0, sizeof one, &one), 0);
  unsetenv("OMP_NUM_THREADS");
  assert_int_equal(parallel_default_threads(), 1);
  setenv("OMP_NUM_THREADS", "5,2", 1);
  assert_int_equal(parallel_default_threads(), 5);
  setenv("OMP_NUM_THREADS", "100000", 1);
  assert_int_equal(parallel_default_threads(), MOST_THREADS);
  unsetenv("OMP_NUM_THREADS");
  assert_int_equal(sched_setaffinity(0, sizeof all, &all), 0);
}

typedef struct {
  bool wants_help;
  atomic_bool was_helped;
  atomic_int done;
} Work;

static void do_item(void *context, int64_t begin, int64_t end, int worker) {
  Work *work = context;
  if (worker > 0) {
    atomic_store(&work->was_helped, true);
  }
  while (work->wants_help && !atomic_load(&work->was_helped)) {
    sched_yield();
  }
  atomic_fetch_add(&work->done, (int)(end - begin));
}

/* With `wants_help`, it ends only if another thread takes part. */
static bool gets_work_done(bool wants_help) {
  Work work = {wants_help};
  team_set_width(8);
  alarm(PATIENCE_SECONDS);
  parallel_for(ITEMS, 1e9, do_item, &work); /* Too long to be done alone on a busy machine. */
  team_set_width(1);
  alarm(0);
  return work.done == ITEMS;
}

static void assert_succeeds(pid_t child) {
  int status;
  assert_int_equal(waitpid(child, &status, 0), child);
  assert_int_equal(status, 0);
}

TEST(a_forked_child_has_threads_of_its_own) {
  assert_true(gets_work_done(true));
  pid_t child = fork();
  if (child == 0) {
    _exit(!gets_work_done(true));
  }
  assert_succeeds(child);
  assert_true(gets_work_done(true));
}

static void *work_with_help(void *unused) {
  gets_work_done(true);
  return unused;
}

static size_t count_threads(void) {
  glob_t found = {0};
  glob("/proc/self/task/*", 0, NULL, &found);
  size_t count = found.gl_pathc;
  globfree(&found);
  return count;
}

TEST(the_workers_end_with_the_thread_that_called) {
  pid_t child = fork();
  if (child == 0) {
    size_t before = count_threads();
    pthread_t thread;
    pthread_create(&thread, NULL, work_with_help, NULL);
    pthread_join(thread, NULL);
    alarm(PATIENCE_SECONDS);
    while (count_threads() > before) {
      usleep(1000);
    }
    _exit(0);
  }
  assert_succeeds(child);
}

/* OpenMP reads its settings as it loads, so this program runs itself again. */
TEST(work_gets_done_when_openmp_withholds_threads) {
  static char *const settings[] = {"OMP_THREAD_LIMIT=1",     "OMP_THREAD_LIMIT=3",
                                   "OMP_DYNAMIC=true",       "OMP_MAX_ACTIVE_LEVELS=0",
                                   "OMP_PROC_BIND=true",     "OMP_STACKSIZE=16K",
                                   "OMP_STACKSIZE=1000000 G"};
  for (int i = 0; i < COUNT_OF(settings); i++) {
    pid_t child = fork();
    if (child == 0) {
      execve("/proc/self/exe", (char *[]){"test", "work", NULL}, (char *[]){settings[i], NULL});
      _exit(1);
    }
    assert_succeeds(child);
  }
}

int main(int argument_count, char **arguments) {
  if (argument_count > 1 && strcmp(arguments[1], "work") == 0) {
    return !gets_work_done(false);
  }
  const struct CMUnitTest tests[] = {
      scratch_test(the_tightest_quota_above_the_group_counts),
      scratch_test(the_older_groups_are_read_too),
      cmocka_unit_test(the_default_follows_the_affinity_unless_a_count_is_asked_for),
      cmocka_unit_test(a_forked_child_has_threads_of_its_own),
      cmocka_unit_test(the_workers_end_with_the_thread_that_called),
      cmocka_unit_test(work_gets_done_when_openmp_withholds_threads),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
