/* Runs a command with its output discarded, and prints its milliseconds and its peak megabytes.
 * A child's peak starts at its parent's size, so the parent has to be as small as this one. */
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

static double milliseconds(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

int main(int argument_count, char **arguments) {
  if (argument_count < 2) {
    fputs("usage: stopwatch COMMAND...\n", stderr);
    return 2;
  }
  double start = milliseconds();
  pid_t child = fork();
  if (child == 0) {
    dup2(open("/dev/null", O_WRONLY), STDOUT_FILENO);
    execv(arguments[1], arguments + 1);
    _exit(1);
  }
  int status;
  struct rusage usage;
  if (child < 0 || wait4(child, &status, 0, &usage) != child || status != 0) {
    return 1;
  }
  printf("%f %f\n", milliseconds() - start, (double)usage.ru_maxrss / 1024);
  return 0;
}
