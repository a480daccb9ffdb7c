/* A hash table from bytes to pointers, in an arena. A zeroed Table is empty and ready.
 * There is no iteration, so that no result can depend on the order of hashes. */
#ifndef WHORL_FUNCTIONS_SUPPORT_CONTAINERS_TABLE_H
#define WHORL_FUNCTIONS_SUPPORT_CONTAINERS_TABLE_H

#include "functions/support/arena.h"

typedef struct {
  struct TableSlot *slots;
  size_t capacity;
  size_t count;
} Table;

/* The value under `key`, or NULL. */
void *table_get(const Table *table, Bytes key);

/* Adds or replaces. The key is borrowed, and must live as long as the table. */
MUST_CHECK Status table_set(Arena *arena, Table *table, Bytes key, const void *value);

/* The same, but keeps a copy of the key in the arena. */
MUST_CHECK Status table_set_copy(Arena *arena, Table *table, Bytes key, const void *value);

/* A fast hash that is the same in every run. `seed` chains one hash into the next. */
uint64_t hash_bytes(uint64_t seed, const void *data, size_t size);

/* The bytes of a variable, as a key. Mind the padding in structs. */
#define KEY_OF(variable) ((Bytes){(const char *)&(variable), sizeof(variable)})

#endif
