/* When a step must stop: once its time is up, or it has been cancelled. That is never undone.
 *
 * Work that has no way to fail of its own learns of it through the thread's current deadline: an
 * arena then gives no more memory, which ends any pass, and a long parallel_for skips its rest. */
#ifndef WHORL_FUNCTIONS_SUPPORT_HOST_DEADLINE_H
#define WHORL_FUNCTIONS_SUPPORT_HOST_DEADLINE_H

#include <stdatomic.h>

#include "functions/support/status.h"

typedef struct {
  const atomic_uint *cancel; /* The step is cancelled once this leaves `cancel_seen`. Or NULL. */
  unsigned cancel_seen;
  double time_limit; /* Seconds after `start`; 0 for none. */
  double start;      /* By deadline_clock. */
} Deadline;

/* Seconds since some fixed time. It is quick to read, and may be a few milliseconds behind. */
double deadline_clock(void);

static inline bool deadline_is_cancelled(const Deadline *deadline) {
  return deadline->cancel &&
         atomic_load_explicit(deadline->cancel, memory_order_relaxed) != deadline->cancel_seen;
}

/* Accepts NULL, which never passes. */
static inline bool deadline_has_passed(const Deadline *deadline) {
  return deadline &&
         (deadline_is_cancelled(deadline) ||
          (deadline->time_limit > 0 && deadline_clock() - deadline->start > deadline->time_limit));
}

/* Gives `status` while the deadline has not passed. After that it gives the failure that says so,
 * since any other may only follow from work that was left undone. */
MUST_CHECK Status deadline_check(const Deadline *deadline, Status status);

/* Makes `deadline`, which may be NULL, this thread's. Returns the one to restore. */
const Deadline *deadline_enter(const Deadline *deadline);
const Deadline *deadline_current(void);

#endif
