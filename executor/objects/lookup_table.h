/* A session's look-up tables. */
#ifndef WHORL_EXECUTOR_OBJECTS_LOOKUP_TABLE_H
#define WHORL_EXECUTOR_OBJECTS_LOOKUP_TABLE_H

#include <pthread.h>

#include "executor/state.h"
#include "functions/ir/ir.h"

/* Keys and values lie in two tensors, with a row for each entry and with room to spare. */
typedef struct {
  Tensor *keys; /* All three are NULL until there is an entry. */
  Tensor *values;
  Tensor *index; /* An entry's position plus one, or 0. Its size is a power of two. */
  int64_t count;
} Entries;

/* The two keys that mark free buckets in what a dense table exports. They can have no value. */
enum { EMPTY_KEY, DELETED_KEY, MARKER_COUNT };

typedef struct {
  Object object;
  pthread_rwlock_t lock;
  Type key; /* Of one key, and of one value. */
  Type value;
  bool is_mutable; /* Otherwise it is filled once. */
  bool is_initialized;
  Entries entries;

  /* Only a dense table has these. */
  Tensor *markers[MARKER_COUNT];
  int64_t least_buckets;
  double most_load;
} LookupTable;

extern const ObjectClass lookup_table_class;
ObjectFactory lookup_table_create; /* From the node that declares it. */

/* The session's table that this node declares by name, which is borrowed. */
MUST_CHECK Status lookup_table_obtain(State *state, const Node *handle, LookupTable **out_table);

/* Sets `out_entries` to what that table exports, for the caller to release. */
MUST_CHECK Status lookup_table_read(State *state, const Node *handle, Tensor *out_entries[2]);

/* Fills that table from what it once exported. */
MUST_CHECK Status lookup_table_write(State *state, const Node *handle, Tensor *const entries[2]);

/* Empties the table, as if it had just been made. */
void lookup_table_reset(LookupTable *table);

/* The rest take a table that the caller has locked. */

/* Gives a dense table its markers, and with them the shape of its keys, unless it has them. */
MUST_CHECK Status lookup_table_mark(LookupTable *table, Tensor *const markers[MARKER_COUNT]);

/* The value of each key, or else the default: one for all keys, or one for each. */
MUST_CHECK Status lookup_table_find(const LookupTable *table, const Tensor *keys,
                                    const Tensor *defaults, Tensor **out_values);

/* These two fail unless the table is mutable. */
MUST_CHECK Status lookup_table_insert(LookupTable *table, const Tensor *keys, const Tensor *values);
MUST_CHECK Status lookup_table_remove(LookupTable *table, const Tensor *keys);

/* Gives the table these entries and no others, or leaves it as it was. */
MUST_CHECK Status lookup_table_fill(LookupTable *table, const Tensor *keys, const Tensor *values);

/* Copies the keys and the values. The caller releases them, after a failure too. */
MUST_CHECK Status lookup_table_export(const LookupTable *table, Tensor *out_entries[2]);

#endif
