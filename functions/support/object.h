/* Counted objects: the elements of string, variant and resource tensors.
 * A concrete kind embeds Object as its first member and is told by its class's address.
 * NULL is a valid element: the empty string, or a variant or resource that holds nothing. */
#ifndef WHORL_FUNCTIONS_SUPPORT_OBJECT_H
#define WHORL_FUNCTIONS_SUPPORT_OBJECT_H

#include <stdatomic.h>

#include "functions/support/memory.h"

typedef struct Object Object;

typedef struct {
  const char *name; /* For messages: "list", "variable". */
  /* Releases what the object holds and frees it. It is never re-entered, so nesting is no risk. */
  void (*destroy)(Object *object);
} ObjectClass;

struct Object {
  union {
    atomic_long references;
    Object *next_doomed; /* Once the count has reached zero. */
  };
  const ObjectClass *kind;
};

/* Starts an object with one reference. */
void object_init(Object *object, const ObjectClass *kind);

/* Both accept NULL. */
Object *object_retain(Object *object);
void object_release(Object *object);

/* Whether the caller holds the only reference, and so may change the object in place. */
static inline bool object_is_unique(Object *object) {
  return atomic_load_explicit(&object->references, memory_order_acquire) == 1;
}

/* An immutable string that holds a copy of `bytes`. */
MUST_CHECK Status string_create(Bytes bytes, Object **out_string);

/* The content, which a NUL follows. NULL gives the empty string. */
Bytes string_bytes(const Object *string);

#endif
