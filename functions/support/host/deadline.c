/* Deadlines. */
#include "functions/support/host/deadline.h"

#include <time.h>

static _Thread_local const Deadline *current __attribute__((tls_model("initial-exec")));

double deadline_clock(void) {
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
  return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

Status deadline_check(const Deadline *deadline, Status status) {
  if (!deadline_has_passed(deadline)) {
    return status;
  }
  status_free(status);
  if (deadline_is_cancelled(deadline)) {
    return status_error(CODE_CANCELLED, "the run was cancelled");
  }
  return status_error(CODE_DEADLINE_EXCEEDED, "the run passed its time limit of %g s",
                      deadline->time_limit);
}

const Deadline *deadline_enter(const Deadline *deadline) {
  const Deadline *previous = current;
  current = deadline;
  return previous;
}

const Deadline *deadline_current(void) {
  return current;
}
