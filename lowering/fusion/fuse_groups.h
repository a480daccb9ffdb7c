/* The first half of fusion: which nodes of a function go together, and where each group runs. */
#ifndef WHORL_LOWERING_FUSION_FUSE_GROUPS_H
#define WHORL_LOWERING_FUSION_FUSE_GROUPS_H

#include "functions/analysis/uses.h"
#include "lowering/fusion/fuse.h"

enum { GROUP_MOST_MEMBERS = 64 };

typedef struct {
  ARRAY_OF(const Node *) members; /* In the function's order. */
  /* The id of the member in whose place the group runs. All that it reads, constants and views
   * apart, is computed before that, and all that reads it comes after. */
  int position;
  int ready;     /* The last position at which one of its inputs is computed. */
  bool is_fixed; /* Something outside reads it already, so it cannot move to a later position. */
} Group;

/* Whether `input` is a large gather of rows that `user`, if it is in a group, reads for itself. */
bool is_indexed_read(const Uses *uses, const Node *user, Value input);

/* Gives each node's group, or NULL, by its id. A node that would gain nothing has none. */
MUST_CHECK Status find_fusion_groups(Arena *arena, const Function *function, const Uses *uses,
                                     const FusionTarget *target, Group ***out_groups);

#endif
