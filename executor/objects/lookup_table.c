/* Look-up tables from integers or strings to tensors of one shape.
 *
 * An open-addressed index, never more than half full, holds the positions of the entries. A dense
 * table is stored like any other. It differs in that its keys may be vectors, and in that it
 * exports the buckets of TensorFlow's own table, which is what a checkpoint must hold. */
#include "executor/objects/lookup_table.h"

#include "executor/kernels/array/strided.h"
#include "executor/kernels/text/text.h"
#include "functions/graph/declared.h"
#include "functions/ops/sizes.h"
#include "functions/support/containers/table.h"

/* One key or value: a run of a tensor's elements. */
typedef struct {
  const Tensor *tensor;
  int64_t first;
  int64_t width;
} Row;

static Row row_of(const Tensor *tensor, int64_t position, const Type *type) {
  int64_t width = type->shape.rank == 0 ? 1 : shape_count(&type->shape);
  return (Row){tensor, position * width, width};
}

static bool rows_equal(Row a, Row b) {
  for (int64_t i = 0; i < a.width; i++) {
    if (!bytes_equal(element_bytes(a.tensor, a.first + i), element_bytes(b.tensor, b.first + i))) {
      return false;
    }
  }
  return true;
}

static void row_store(Tensor *target, int64_t position, Row row) {
  tensor_copy_elements(target, position * row.width, row.tensor, row.first, row.width);
}

static Status create_rows(const Type *type, int64_t count, Tensor **out_rows) {
  Shape shape = type->shape;
  TRY(shape_insert(&shape, 0, count));
  return tensor_create_zeroed(type->dtype, &shape, out_rows);
}

/* Entries. */

static void entries_free(Entries *entries) {
  tensor_release(entries->keys);
  tensor_release(entries->values);
  tensor_release(entries->index);
  *entries = (Entries){0};
}

/* The place in the index at which the search for a key starts. */
static uint64_t home_of(const Entries *entries, Row key) {
  uint64_t hash = 0;
  for (int64_t i = 0; i < key.width; i++) {
    Bytes bytes = element_bytes(key.tensor, key.first + i);
    hash = hash_bytes(hash, bytes.data, bytes.size);
  }
  return hash & ((uint64_t)entries->index->count - 1);
}

/* The place in the index that holds `key`, or would. */
static int64_t *locate(const Entries *entries, Row key) {
  int64_t *places = entries->index->data;
  uint64_t place = home_of(entries, key);
  while (places[place] &&
         !rows_equal(key, (Row){entries->keys, (places[place] - 1) * key.width, key.width})) {
    place = (place + 1) & ((uint64_t)entries->index->count - 1);
  }
  return &places[place];
}

static Status grow(const LookupTable *table, Entries *entries) {
  int64_t capacity = entries->count ? 2 * entries->count : 16;
  Entries grown = {.count = entries->count};
  Status status = create_rows(&table->key, capacity, &grown.keys);
  status = status ? status : create_rows(&table->value, capacity, &grown.values);
  status = status ? status : tensor_create_zeroed(DTYPE_INT64, &SHAPE(2 * capacity), &grown.index);
  if (status) {
    entries_free(&grown);
    return status;
  }
  for (int64_t position = 0; position < grown.count; position++) {
    Row key = row_of(entries->keys, position, &table->key);
    row_store(grown.keys, position, key);
    row_store(grown.values, position, row_of(entries->values, position, &table->value));
    *locate(&grown, key) = position + 1;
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

/* A table that is filled once refuses a key that comes again with another value. */
static Status put(const LookupTable *table, Entries *entries, Row key, Row value) {
  if (!entries->keys || entries->count == entries->keys->shape.dims[0]) {
    TRY(grow(table, entries));
  }
  int64_t *place = locate(entries, key);
  if (!*place) {
    row_store(entries->keys, entries->count, key);
    *place = ++entries->count;
  } else if (!table->is_mutable &&
             !rows_equal(value, row_of(entries->values, *place - 1, &table->value))) {
    return refuse_key(key.tensor, key.first);
  }
  row_store(entries->values, *place - 1, value);
  return STATUS_OK;
}

/* Frees a place in the index, and moves back those behind it that a search would then miss. */
static void close_gap(LookupTable *table, uint64_t gap) {
  Entries *entries = &table->entries;
  int64_t *places = entries->index->data;
  uint64_t mask = (uint64_t)entries->index->count - 1;
  for (uint64_t next = (gap + 1) & mask; places[next]; next = (next + 1) & mask) {
    uint64_t home = home_of(entries, row_of(entries->keys, places[next] - 1, &table->key));
    if (((next - home) & mask) >= ((next - gap) & mask)) {
      places[gap] = places[next];
      gap = next;
    }
  }
  places[gap] = 0;
}

/* The last entry takes the position of the one that goes. */
static void erase(LookupTable *table, Row key) {
  Entries *entries = &table->entries;
  int64_t *place = locate(entries, key);
  int64_t position = *place - 1;
  if (position < 0) {
    return;
  }
  close_gap(table, (uint64_t)(place - (int64_t *)entries->index->data));
  if (position < --entries->count) {
    Row last = row_of(entries->keys, entries->count, &table->key);
    *locate(entries, last) = position + 1;
    row_store(entries->keys, position, last);
    row_store(entries->values, position, row_of(entries->values, entries->count, &table->value));
  }
}

/* Tables. */

static void table_destroy(Object *object) {
  LookupTable *table = (LookupTable *)object;
  entries_free(&table->entries);
  tensor_release(table->markers[EMPTY_KEY]);
  tensor_release(table->markers[DELETED_KEY]);
  pthread_rwlock_destroy(&table->lock);
  memory_free(table);
}

const ObjectClass lookup_table_class = {"look-up table", table_destroy};

Status lookup_table_create(const void *argument, Object **out_object) {
  const Node *node = argument;
  const Attr *value_shape = attrs_find(node->attrs, "value_shape");
  LookupTable *table;
  TRY(HEAP_NEW(&table, 1));
  object_init(&table->object, &lookup_table_class);
  pthread_rwlock_init(&table->lock, NULL);
  table->key = type_scalar(attrs_type(node->attrs, "key_dtype"));
  table->value = type_of(attrs_type(node->attrs, "value_dtype"),
                         value_shape ? value_shape->shape : &SHAPE_SCALAR);
  table->is_mutable = node->op != OP_HashTableV2 && node->op != OP_AnonymousHashTable;
  table->is_initialized = table->is_mutable;
  table->least_buckets = attrs_int(node->attrs, "initial_num_buckets");
  table->most_load = attrs_float(node->attrs, "max_load_factor");
  *out_object = &table->object;
  return STATUS_OK;
}

/* A table that shares no name belongs to its node, and no other can ask for it. */
static Status table_name(Arena *arena, const Node *handle, const char **out_name) {
  const Origin *origin = handle->origin;
  if (*attrs_string(handle->attrs, "shared_name") ||
      attrs_bool(handle->attrs, "use_node_name_sharing")) {
    return resource_name(arena, handle->attrs, origin->name, out_name);
  }
  return arena_format(arena, out_name, "\n%s\n%s", origin->function ? origin->function : "",
                      origin->name);
}

Status lookup_table_obtain(State *state, const Node *handle, LookupTable **out_table) {
  Arena arena = {0};
  const char *name = NULL;
  Object *object = NULL;
  Status status = table_name(&arena, handle, &name);
  status =
      status ? status
             : state_obtain(state, &lookup_table_class, name, lookup_table_create, handle, &object);
  arena_free(&arena);
  *out_table = (LookupTable *)object;
  return status;
}

void lookup_table_reset(LookupTable *table) {
  pthread_rwlock_wrlock(&table->lock);
  entries_free(&table->entries);
  table->is_initialized = table->is_mutable;
  pthread_rwlock_unlock(&table->lock);
}

Status lookup_table_mark(LookupTable *table, Tensor *const markers[MARKER_COUNT]) {
  if (table->markers[DELETED_KEY]) {
    return STATUS_OK;
  }
  if (tensor_equal(markers[EMPTY_KEY], markers[DELETED_KEY])) {
    return status_invalid("the empty key and the deleted key must differ");
  }
  if (markers[EMPTY_KEY]->dtype != table->key.dtype || table->least_buckets == 0) {
    return status_invalid("another kind of table has this name");
  }
  for (int i = 0; i < MARKER_COUNT; i++) {
    TRY(table->markers[i] ? STATUS_OK : tensor_clone(markers[i], &table->markers[i]));
  }
  table->key.shape = markers[EMPTY_KEY]->shape;
  return STATUS_OK;
}

static bool is_dense(const LookupTable *table) {
  return table->markers[DELETED_KEY] != NULL;
}

static bool is_marker(const LookupTable *table, Row key) {
  return is_dense(table) && (rows_equal(key, row_of(table->markers[EMPTY_KEY], 0, &table->key)) ||
                             rows_equal(key, row_of(table->markers[DELETED_KEY], 0, &table->key)));
}

static Status check_dtypes(const LookupTable *table, DType key_dtype, DType value_dtype) {
  if (key_dtype != table->key.dtype || value_dtype != table->value.dtype) {
    return status_invalid("the table maps %s to %s, not %s to %s", dtype_name(table->key.dtype),
                          dtype_name(table->value.dtype), dtype_name(key_dtype),
                          dtype_name(value_dtype));
  }
  return STATUS_OK;
}

static int64_t count_keys(const LookupTable *table, const Tensor *keys) {
  return keys->count / shape_count(&table->key.shape);
}

/* Checks the keys that a program gives, and finds the shape of their values. */
static Status check_keys(const LookupTable *table, const Tensor *keys, DType value_dtype,
                         Shape *out_shape) {
  TRY(check_dtypes(table, keys->dtype, value_dtype));
  *out_shape = keys->shape;
  out_shape->rank -= table->key.shape.rank;
  if (table->key.shape.rank > 0 && shape_dim(&keys->shape, -1) != table->key.shape.dims[0]) {
    return status_misshapen("each key must have shape %s, but the keys have shape %s",
                            shape_text(&table->key.shape).text, shape_text(&keys->shape).text);
  }
  for (int64_t position = 0; is_dense(table) && position < count_keys(table, keys); position++) {
    if (is_marker(table, row_of(keys, position, &table->key))) {
      return status_invalid("key %lld is the table's empty key or its deleted key",
                            (long long)position);
    }
  }
  return shape_extend(out_shape, &table->value.shape, 0, table->value.shape.rank);
}

Status lookup_table_find(const LookupTable *table, const Tensor *keys, const Tensor *defaults,
                         Tensor **out_values) {
  Shape shape;
  TRY(check_keys(table, keys, defaults->dtype, &shape));
  bool has_one_default = shape_equal(&defaults->shape, &table->value.shape);
  if (!has_one_default && !shape_equal(&defaults->shape, &shape)) {
    return status_misshapen("the default must have the shape of one value or of all, not %s",
                            shape_text(&defaults->shape).text);
  }
  TRY(tensor_create(defaults->dtype, &shape, out_values));
  const Entries *entries = &table->entries;
  for (int64_t position = 0, count = count_keys(table, keys); position < count; position++) {
    int64_t found = entries->count ? *locate(entries, row_of(keys, position, &table->key)) : 0;
    row_store(*out_values, position,
              found ? row_of(entries->values, found - 1, &table->value)
                    : row_of(defaults, has_one_default ? 0 : position, &table->value));
  }
  return STATUS_OK;
}

static Status check_entries(const LookupTable *table, const Tensor *keys, const Tensor *values) {
  Shape shape;
  TRY(check_keys(table, keys, values->dtype, &shape));
  if (!shape_equal(&shape, &values->shape)) {
    return status_misshapen("there must be one value for each key, in shape %s, not %s",
                            shape_text(&shape).text, shape_text(&values->shape).text);
  }
  return STATUS_OK;
}

static Status put_all(const LookupTable *table, Entries *entries, const Tensor *keys,
                      const Tensor *values) {
  for (int64_t position = 0, count = count_keys(table, keys); position < count; position++) {
    Row key = row_of(keys, position, &table->key);
    TRY(is_marker(table, key) ? STATUS_OK
                              : put(table, entries, key, row_of(values, position, &table->value)));
  }
  return STATUS_OK;
}

Status lookup_table_insert(LookupTable *table, const Tensor *keys, const Tensor *values) {
  if (!table->is_mutable) {
    return status_invalid("only a mutable table takes insertions");
  }
  TRY(check_entries(table, keys, values));
  return put_all(table, &table->entries, keys, values);
}

Status lookup_table_remove(LookupTable *table, const Tensor *keys) {
  if (!table->is_mutable) {
    return status_invalid("only a mutable table lets keys be removed");
  }
  Shape shape;
  TRY(check_keys(table, keys, table->value.dtype, &shape));
  for (int64_t at = 0; at < count_keys(table, keys) && table->entries.count > 0; at++) {
    erase(table, row_of(keys, at, &table->key));
  }
  return STATUS_OK;
}

static Status check_buckets(const LookupTable *table, const Tensor *keys, const Tensor *values) {
  TRY(check_dtypes(table, keys->dtype, values->dtype));
  int64_t count = count_keys(table, keys);
  if (keys->count != count * shape_count(&table->key.shape) ||
      values->count != count * shape_count(&table->value.shape)) {
    return status_misshapen("keys of shape %s and values of shape %s are no buckets of this table",
                            shape_text(&keys->shape).text, shape_text(&values->shape).text);
  }
  return STATUS_OK;
}

Status lookup_table_fill(LookupTable *table, const Tensor *keys, const Tensor *values) {
  TRY(is_dense(table) ? check_buckets(table, keys, values) : check_entries(table, keys, values));
  Entries entries = {0};
  Status status = put_all(table, &entries, keys, values);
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

/* The hash by which TensorFlow will look for a key among the buckets. */
static uint64_t bucket_hash(Row key) {
  uint64_t hash = 0;
  for (int64_t i = key.first; i < key.first + key.width; i++) {
    uint64_t part = key.tensor->dtype == DTYPE_STRING ? murmur_hash(tensor_string(key.tensor, i))
                                                      : (uint64_t)tensor_index(key.tensor, i);
    hash = key.width == 1
               ? part
               : hash ^ (part + UINT64_C(0x9e3779b97f4a7800) + (hash << 10) + (hash >> 4));
  }
  return hash;
}

static Status export_buckets(const LookupTable *table, Tensor *out_entries[2]) {
  const Entries *entries = &table->entries;
  int64_t count = table->least_buckets;
  while ((double)entries->count > table->most_load * (double)count && count < MAX_TENSOR_BYTES) {
    count *= 2;
  }
  Row empty = row_of(table->markers[EMPTY_KEY], 0, &table->key);
  TRY(tensor_create(table->key.dtype, &SHAPE(count, empty.width), &out_entries[0]));
  TRY(tensor_create_zeroed(table->value.dtype, &SHAPE(count, shape_count(&table->value.shape)),
                           &out_entries[1]));
  for (int64_t bucket = 0; bucket < count; bucket++) {
    row_store(out_entries[0], bucket, empty);
  }
  for (int64_t position = 0; position < entries->count; position++) {
    Row key = row_of(entries->keys, position, &table->key);
    int64_t bucket = (int64_t)(bucket_hash(key) % (uint64_t)count);
    for (int64_t step = 1; !rows_equal(empty, row_of(out_entries[0], bucket, &table->key));
         step++) {
      bucket = (bucket + step) % count;
    }
    row_store(out_entries[0], bucket, key);
    row_store(out_entries[1], bucket, row_of(entries->values, position, &table->value));
  }
  return STATUS_OK;
}

static Status export_rows(const LookupTable *table, Tensor *out_entries[2]) {
  const Entries *entries = &table->entries;
  TRY(create_rows(&table->key, entries->count, &out_entries[0]));
  TRY(create_rows(&table->value, entries->count, &out_entries[1]));
  if (entries->count > 0) {
    tensor_copy_elements(out_entries[0], 0, entries->keys, 0, out_entries[0]->count);
    tensor_copy_elements(out_entries[1], 0, entries->values, 0, out_entries[1]->count);
  }
  return STATUS_OK;
}

Status lookup_table_export(const LookupTable *table, Tensor *out_entries[2]) {
  return is_dense(table) ? export_buckets(table, out_entries) : export_rows(table, out_entries);
}

/* The table of a node that may not have run yet, locked. A dense one gets its markers here then. */
static Status lock_declared(State *state, const Node *handle, LookupTable **out_table) {
  Tensor *markers[MARKER_COUNT] = {NULL};
  for (int i = 0; i < handle->input_count; i++) {
    markers[i] = value_constant(handle->inputs[i]);
  }
  TRY(lookup_table_obtain(state, handle, out_table));
  LookupTable *table = *out_table;
  pthread_rwlock_wrlock(&table->lock);
  Status status = STATUS_OK;
  if (handle->input_count > 0 && !is_dense(table)) {
    status = markers[EMPTY_KEY] && markers[DELETED_KEY]
                 ? lookup_table_mark(table, markers)
                 : status_invalid("a dense table's empty key and deleted key must be constants");
  }
  if (status) {
    pthread_rwlock_unlock(&table->lock);
  }
  return status;
}

Status lookup_table_read(State *state, const Node *handle, Tensor *out_entries[2]) {
  LookupTable *table = NULL;
  TRY(lock_declared(state, handle, &table));
  out_entries[0] = out_entries[1] = NULL;
  Status status = lookup_table_export(table, out_entries);
  pthread_rwlock_unlock(&table->lock);
  if (status) {
    tensor_release(out_entries[0]);
    tensor_release(out_entries[1]);
  }
  return status;
}

Status lookup_table_write(State *state, const Node *handle, Tensor *const entries[2]) {
  LookupTable *table = NULL;
  TRY(lock_declared(state, handle, &table));
  Status status = lookup_table_fill(table, entries[0], entries[1]);
  pthread_rwlock_unlock(&table->lock);
  return status;
}
