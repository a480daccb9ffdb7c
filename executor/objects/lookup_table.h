/* A session's look-up tables. */
#ifndef WHORL_EXECUTOR_OBJECTS_LOOKUP_TABLE_H
#define WHORL_EXECUTOR_OBJECTS_LOOKUP_TABLE_H

#include <pthread.h>

#include "executor/state.h"
#include "functions/ir/ir.h"

typedef struct {
  Tensor *keys; /* All three are NULL until there is an entry. */
  Tensor *values;
  Tensor *index; /* An entry's position plus one, or 0. Its size is a power of two. */
  int64_t count;
} Entries;

typedef struct {
  Object object;
  pthread_rwlock_t lock;
  DType key_dtype;
  DType value_dtype;
  bool is_mutable; /* Otherwise it is filled once. */
  bool is_initialized;
  Entries entries;
} LookupTable;

extern const ObjectClass lookup_table_class;
ObjectFactory lookup_table_create; /* From the node that declares it. */

/* The position of `key`, or -1. */
int64_t entries_find(const Entries *entries, Bytes key);

/* Unless it `replaces`, a key that comes again with another value is an error. */
MUST_CHECK Status entries_insert(Entries *entries, const Tensor *keys, const Tensor *values,
                                 bool replaces);

/* Fails unless these are the table's types. */
MUST_CHECK Status lookup_table_check(const LookupTable *table, DType key_dtype, DType value_dtype);

/* Gives the locked table these entries and no others, or leaves it as it was. */
MUST_CHECK Status lookup_table_fill(LookupTable *table, const Tensor *keys, const Tensor *values);

/* Copies the keys and the values of a locked table. The caller releases them, after a failure too.
 */
MUST_CHECK Status lookup_table_copy(const LookupTable *table, Tensor *out_entries[2]);

/* Sets `out_entries` to the keys and the values of the table that the node `handle` declares, as
 * two vectors for the caller to release. They are empty if nothing has filled it. */
MUST_CHECK Status lookup_table_read(State *state, const Node *handle, Tensor *out_entries[2]);

/* Fills that table with these keys and values. */
MUST_CHECK Status lookup_table_write(State *state, const Node *handle, Tensor *const entries[2]);

#endif
