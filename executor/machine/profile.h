/* Adds up the time of each node and each loop, and reports it. */
#ifndef WHORL_EXECUTOR_MACHINE_PROFILE_H
#define WHORL_EXECUTOR_MACHINE_PROFILE_H

#include "functions/ir/ir.h"
#include "functions/support/containers/table.h"

/* Stands for all nodes of one op that came from one node of the user's. */
typedef struct {
  const Node *node;
  double seconds;
  int64_t runs;
  bool is_folded; /* It lies too deep to be listed. */
  bool was_task;  /* It has run side by side with other nodes. */
  /* For a loop. */
  int64_t iterations;
  int64_t shared_iterations;
  const char *objection; /* Why the others were not shared out although they could be, or NULL. */
  bool was_in_lanes;
  bool was_native;
  const char *why_interpreted; /* The latest time that it was. */
} ProfileEntry;

/* One thread's entries. Zeroed is empty. */
typedef struct {
  Table by_origin;
  ARRAY_OF(ProfileEntry *) entries;
} Profile;

/* Finds or adds the entry for a node. */
MUST_CHECK Status profile_entry(Arena *arena, Profile *profile, const Node *node,
                                ProfileEntry **out_entry);

/* Appends the report on a run that took `seconds`, given a profile for each of its threads. */
void profile_print(Buffer *buffer, Arena *scratch, const Profile *profiles, int threads,
                   double seconds);

#endif
