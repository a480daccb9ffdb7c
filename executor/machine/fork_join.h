/* Runs items of work side by side, each on a machine of its own. */
#ifndef WHORL_EXECUTOR_MACHINE_FORK_JOIN_H
#define WHORL_EXECUTOR_MACHINE_FORK_JOIN_H

#include "executor/machine/machine.h"

/* The first member of its user's own state. */
typedef struct ForkJoin {
  const Machine *parent;
  const ForkJoinSite *site;
  /* Does the items from machine->item on while they are due, and stops at one that fails. */
  Status (*run_range)(struct ForkJoin *fork, Machine *machine, int64_t end);
  /* Takes over the failure of machine->item. */
  void (*keep_failure)(struct ForkJoin *fork, const Machine *machine, Status status);
  atomic_llong first_failure; /* The earliest item that has failed, or INT64_MAX. */
} ForkJoin;

/* Does `count` items: on all threads if `is_shared`, and else on this one. */
MUST_CHECK Status fork_join_run(ForkJoin *fork, int64_t count, bool is_shared);

static inline bool fork_join_is_due(ForkJoin *fork, const Machine *machine, int64_t end) {
  return machine->item < end && machine->item < atomic_load(&fork->first_failure);
}

/* Why `count` items are better run one by one, or NULL. */
const char *objection_to_sharing(const Machine *machine, Cost cost, int64_t count);

#endif
