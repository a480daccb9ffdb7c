/* Disjoint sets. A member is a struct that starts with a SetLink; a zeroed one is a set of its own.
 * What is known of a whole set is kept in its root. */
#ifndef WHORL_FUNCTIONS_SUPPORT_CONTAINERS_UNION_FIND_H
#define WHORL_FUNCTIONS_SUPPORT_CONTAINERS_UNION_FIND_H

#include <stddef.h>

typedef struct SetLink {
  struct SetLink *parent; /* NULL for a root. */
} SetLink;

/* The root of the member's set. The path to it is halved on the way. */
static inline void *set_find(void *member) {
  SetLink *link = member;
  for (; link->parent; link = link->parent) {
    link->parent = link->parent->parent ? link->parent->parent : link->parent;
  }
  return link;
}

/* Makes one set of two, whose root is that of `kept`. */
static inline void set_unite(void *kept, void *joined) {
  SetLink *root = set_find(kept);
  SetLink *other = set_find(joined);
  other->parent = other == root ? NULL : root;
}

#endif
