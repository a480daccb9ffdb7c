/* Look-up tables from integers or strings to scalars.
 *
 * Keys and values lie in two tensors in the order of their insertion, which is also the order of an
 * export. An open-addressed index, never more than half full, holds their positions. */
#include "executor/objects/lookup_table.h"

#include "executor/kernels/array/strided.h"
#include "executor/kernels/text/text.h"
#include "executor/objects/handle.h"
#include "functions/support/containers/table.h"

static void entries_free(Entries *entries) {
  tensor_release(entries->keys);
  tensor_release(entries->values);
  tensor_release(entries->index);
}

/* The place in the index that holds `key`, or would. */
static int64_t *entries_locate(const Entries *entries, Bytes key) {
  int64_t *places = entries->index->data;
  uint64_t mask = (uint64_t)entries->index->count - 1;
  uint64_t place = hash_bytes(0, key.data, key.size) & mask;
  while (places[place] && !bytes_equal(element_bytes(entries->keys, places[place] - 1), key)) {
    place = (place + 1) & mask;
  }
  return &places[place];
}

int64_t entries_find(const Entries *entries, Bytes key) {
  return entries->count ? *entries_locate(entries, key) - 1 : -1;
}

static Status entries_grow(Entries *entries, DType key_dtype, DType value_dtype) {
  int64_t capacity = entries->count ? 2 * entries->count : 16;
  Entries grown = {.count = entries->count};
  Status status = tensor_create(key_dtype, &SHAPE(capacity), &grown.keys);
  status = status ? status : tensor_create(value_dtype, &SHAPE(capacity), &grown.values);
  status = status ? status : tensor_create_zeroed(DTYPE_INT64, &SHAPE(2 * capacity), &grown.index);
  if (status) {
    entries_free(&grown);
    return status;
  }
  for (int64_t position = 0; position < grown.count; position++) {
    tensor_copy_elements(grown.keys, position, entries->keys, position, 1);
    tensor_copy_elements(grown.values, position, entries->values, position, 1);
    *entries_locate(&grown, element_bytes(grown.keys, position)) = position + 1;
  }
  entries_free(entries);
  *entries = grown;
  return STATUS_OK;
}

static Status refuse_key(const Tensor *keys, int64_t position) {
  if (keys->dtype == DTYPE_STRING) {
    return status_error(CODE_FAILED_PRECONDITION, "the key '%.80s' is given two different values",
                        tensor_string(keys, position).data);
  }
  return status_error(CODE_FAILED_PRECONDITION, "the key %lld is given two different values",
                      (long long)tensor_index(keys, position));
}

Status entries_insert(Entries *entries, const Tensor *keys, const Tensor *values, bool replaces) {
  for (int64_t position = 0; position < keys->count; position++) {
    if (!entries->keys || entries->count == entries->keys->count) {
      TRY(entries_grow(entries, keys->dtype, values->dtype));
    }
    int64_t *place = entries_locate(entries, element_bytes(keys, position));
    if (!*place) {
      tensor_copy_elements(entries->keys, entries->count, keys, position, 1);
      *place = ++entries->count;
    } else if (!replaces && !bytes_equal(element_bytes(entries->values, *place - 1),
                                         element_bytes(values, position))) {
      return refuse_key(keys, position);
    }
    tensor_copy_elements(entries->values, *place - 1, values, position, 1);
  }
  return STATUS_OK;
}

static void table_destroy(Object *object) {
  LookupTable *table = (LookupTable *)object;
  entries_free(&table->entries);
  pthread_rwlock_destroy(&table->lock);
  memory_free(table);
}

const ObjectClass lookup_table_class = {"look-up table", table_destroy};

Status lookup_table_create(const void *argument, Object **out_object) {
  const Node *node = argument;
  DType key_dtype = attrs_type(node->attrs, "key_dtype");
  if (key_dtype != DTYPE_STRING && !dtype_is_integer(key_dtype)) {
    return status_invalid("a table's keys must be integers or strings, not %s",
                          dtype_name(key_dtype));
  }
  LookupTable *table;
  TRY(HEAP_NEW(&table, 1));
  object_init(&table->object, &lookup_table_class);
  pthread_rwlock_init(&table->lock, NULL);
  table->key_dtype = key_dtype;
  table->value_dtype = attrs_type(node->attrs, "value_dtype");
  table->is_mutable = node->op == OP_MutableHashTableV2;
  table->is_initialized = table->is_mutable;
  *out_object = &table->object;
  return STATUS_OK;
}

Status lookup_table_check(const LookupTable *table, DType key_dtype, DType value_dtype) {
  if (key_dtype != table->key_dtype || value_dtype != table->value_dtype) {
    return status_invalid("the table maps %s to %s, not %s to %s", dtype_name(table->key_dtype),
                          dtype_name(table->value_dtype), dtype_name(key_dtype),
                          dtype_name(value_dtype));
  }
  return STATUS_OK;
}

Status lookup_table_copy(const LookupTable *table, Tensor *out_entries[2]) {
  const Entries *entries = &table->entries;
  TRY(tensor_create(table->key_dtype, &SHAPE(entries->count), &out_entries[0]));
  TRY(tensor_create(table->value_dtype, &SHAPE(entries->count), &out_entries[1]));
  if (entries->count > 0) {
    tensor_copy_elements(out_entries[0], 0, entries->keys, 0, entries->count);
    tensor_copy_elements(out_entries[1], 0, entries->values, 0, entries->count);
  }
  return STATUS_OK;
}

static Status obtain_table(State *state, const Node *handle, Object **out_table) {
  Arena arena = {0};
  const char *name = NULL;
  Status status =
      shared_object_name(&(KernelSetup){handle, &arena, state, handle->origin->name}, &name);
  status = status ? status
                  : state_obtain(state, &lookup_table_class, name, lookup_table_create, handle,
                                 out_table);
  arena_free(&arena);
  return status;
}

Status lookup_table_read(State *state, const Node *handle, Tensor *out_entries[2]) {
  Object *object = NULL;
  TRY(obtain_table(state, handle, &object));
  LookupTable *table = (LookupTable *)object;
  out_entries[0] = out_entries[1] = NULL;
  pthread_rwlock_rdlock(&table->lock);
  Status status = lookup_table_copy(table, out_entries);
  pthread_rwlock_unlock(&table->lock);
  if (status) {
    tensor_release(out_entries[0]);
  }
  return status;
}

Status lookup_table_write(State *state, const Node *handle, Tensor *const entries[2]) {
  Object *object = NULL;
  TRY(obtain_table(state, handle, &object));
  LookupTable *table = (LookupTable *)object;
  if (entries[0]->shape.rank != 1 || !shape_equal(&entries[0]->shape, &entries[1]->shape)) {
    return status_invalid("a table's keys and values must be vectors of one length");
  }
  pthread_rwlock_wrlock(&table->lock);
  Status status = lookup_table_fill(table, entries[0], entries[1]);
  pthread_rwlock_unlock(&table->lock);
  return status;
}

Status lookup_table_fill(LookupTable *table, const Tensor *keys, const Tensor *values) {
  TRY(lookup_table_check(table, keys->dtype, values->dtype));
  Entries entries = {0};
  Status status = entries_insert(&entries, keys, values, table->is_mutable);
  bool is_final = table->is_initialized && !table->is_mutable;
  if (!status && is_final && entries.count != table->entries.count) {
    status = status_error(CODE_FAILED_PRECONDITION,
                          "the table was already initialized with different data");
  }
  if (!status && !is_final) {
    Entries old = table->entries;
    table->entries = entries;
    table->is_initialized = true;
    entries = old;
  }
  entries_free(&entries);
  return status;
}
