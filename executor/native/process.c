/* The input is a file in memory rather than a pipe, so that a program which ends without reading it
 * cannot raise SIGPIPE in ours. */
#include "executor/native/process.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "executor/cpu.h"

enum { POLL_MILLISECONDS = 2, LONGEST_COMPLAINT = 200 };

static const double GRACE_SECONDS = 0.1;

/* The start of what a program printed. */
typedef struct {
  char text[2048];
  size_t size;
} Output;

static Status system_failure(int error) {
  return status_error(CODE_UNAVAILABLE, "it cannot be started: %s", strerror(error));
}

/* It leads a process group, so that what it starts can be stopped with it. Gives an errno. */
static int spawn_in_group(const char *const *words, const posix_spawn_file_actions_t *actions,
                          pid_t *out_child) {
  posix_spawnattr_t attributes;
  int error = posix_spawnattr_init(&attributes);
  if (error) {
    return error;
  }
  sigset_t signals;
  sigemptyset(&signals);
  posix_spawnattr_setsigmask(&attributes, &signals);
  sigaddset(&signals, SIGTERM);
  sigaddset(&signals, SIGCHLD); /* A compiler waits for its passes, even if we ignore ours. */
  posix_spawnattr_setsigdefault(&attributes, &signals);
  posix_spawnattr_setflags(&attributes,
                           POSIX_SPAWN_SETPGROUP | POSIX_SPAWN_SETSIGDEF | POSIX_SPAWN_SETSIGMASK);
  error = posix_spawn(out_child, words[0], actions, &attributes, (char *const *)words, environ);
  posix_spawnattr_destroy(&attributes);
  return error;
}

static int spawn(const char *const *words, int input, int output, pid_t *out_child) {
  posix_spawn_file_actions_t actions;
  int error = posix_spawn_file_actions_init(&actions);
  if (error) {
    return error;
  }
  error = posix_spawn_file_actions_adddup2(&actions, input, STDIN_FILENO);
  error = error ? error : posix_spawn_file_actions_adddup2(&actions, output, STDOUT_FILENO);
  error = error ? error : posix_spawn_file_actions_adddup2(&actions, output, STDERR_FILENO);
  error = error ? error : spawn_in_group(words, &actions, out_child);
  posix_spawn_file_actions_destroy(&actions);
  return error;
}

/* A daemon that the program left behind, or a fork of ours, may hold the pipe open after it. */
static bool has_ended(pid_t child) {
  siginfo_t ending = {0};
  return waitid(P_PID, (id_t)child, &ending, WEXITED | WNOHANG | WNOWAIT) != 0 ||
         ending.si_pid != 0;
}

/* Whether the program ended in time, and unstopped. */
static bool read_to_end(pid_t child, int pipe, double seconds, Stop stop, Output *output) {
  double deadline = clock_seconds() + seconds;
  bool is_open = true;
  while (clock_seconds() < deadline && !(stop.is_wanted && stop.is_wanted(stop.context))) {
    struct pollfd waiting = {pipe, POLLIN};
    if (poll(&waiting, is_open, is_open ? POLL_MILLISECONDS : 1) > 0) {
      char surplus[512];
      size_t room = sizeof output->text - 1 - output->size;
      ssize_t count = room > 0 ? read(pipe, output->text + output->size, room)
                               : read(pipe, surplus, sizeof surplus);
      output->size += room > 0 && count > 0 ? (size_t)count : 0;
      is_open = count != 0;
    } else if (has_ended(child)) {
      return true;
    }
  }
  return false;
}

/* Quotes the first line that speaks of an error, or else the first. */
static Status explain_exit(int ending, const char *text) {
  if (WIFSIGNALED(ending)) {
    return status_error(CODE_UNAVAILABLE, "it was ended by signal %d", WTERMSIG(ending));
  }
  const char *line = strstr(text, "error");
  for (line = line ? line : text; line > text && line[-1] != '\n'; line--) {
  }
  int length = (int)strcspn(line, "\n");
  return status_error(CODE_UNAVAILABLE, "exit status %d%s%.*s", WEXITSTATUS(ending),
                      length > 0 ? ": " : "",
                      length < LONGEST_COMPLAINT ? length : LONGEST_COMPLAINT, line);
}

/* If our program reaps children itself, the status is lost and the result must speak for it. */
static Status await(pid_t child, int pipe, double seconds, Stop stop) {
  Output output = {0};
  bool is_in_time = read_to_end(child, pipe, seconds, stop, &output);
  if (!is_in_time) {
    kill(-child, SIGTERM); /* A compiler then removes its temporary files. */
    read_to_end(child, pipe, GRACE_SECONDS, (Stop){0}, &output);
    kill(-child, SIGKILL);
  }
  int ending = 0;
  while (waitpid(child, &ending, 0) < 0 && errno == EINTR) {
  }
  if (!is_in_time) {
    return status_error(CODE_UNAVAILABLE, "it did not end within %g s", seconds);
  }
  return ending == 0 ? STATUS_OK : explain_exit(ending, output.text);
}

static Status run_on_file(const char *const *words, int input, double seconds, Stop stop) {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) {
    return system_failure(errno);
  }
  pid_t child = 0;
  int error = spawn(words, input, ends[1], &child);
  close(ends[1]);
  Status status = error ? system_failure(error) : await(child, ends[0], seconds, stop);
  close(ends[0]);
  return status;
}

Status process_run(const char *const *words, Bytes input, double seconds, Stop stop) {
  int file = memfd_create("whorl", MFD_CLOEXEC);
  if (file < 0) {
    return system_failure(errno);
  }
  ssize_t written = pwrite(file, input.data, input.size, 0);
  Status status = written == (ssize_t)input.size ? run_on_file(words, file, seconds, stop)
                                                 : system_failure(written < 0 ? errno : ENOSPC);
  close(file);
  return status;
}
