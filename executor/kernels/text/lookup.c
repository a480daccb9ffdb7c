/* Look-up tables from integers or strings to scalars.
 *
 * Keys and values lie in two tensors in the order of their insertion, which is also the order of an
 * export. An open-addressed index, never more than half full, holds their positions. */
#include "executor/kernels/text/lookup.h"

#include <pthread.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/text/text.h"
#include "executor/objects/handle.h"
#include "functions/support/table.h"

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

/* The position of `key`, or -1. */
static int64_t entries_find(const Entries *entries, Bytes key) {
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

static Status entries_insert(Entries *entries, const Tensor *keys, const Tensor *values,
                             bool replaces) {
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

static const ObjectClass table_class = {"look-up table", table_destroy};

static Status table_create(const void *argument, Object **out_object) {
  const Node *node = argument;
  DType key_dtype = attrs_type(node->attrs, "key_dtype");
  if (key_dtype != DTYPE_STRING && !dtype_is_integer(key_dtype)) {
    return status_invalid("a table's keys must be integers or strings, not %s",
                          dtype_name(key_dtype));
  }
  LookupTable *table;
  TRY(HEAP_NEW(&table, 1));
  object_init(&table->object, &table_class);
  pthread_rwlock_init(&table->lock, NULL);
  table->key_dtype = key_dtype;
  table->value_dtype = attrs_type(node->attrs, "value_dtype");
  table->is_mutable = node->op == OP_MutableHashTableV2;
  table->is_initialized = table->is_mutable;
  *out_object = &table->object;
  return STATUS_OK;
}

static Status prepare_table(const KernelSetup *setup, const void **out_plan) {
  const char *name;
  TRY(shared_object_name(setup, &name));
  return prepare_shared_handle(setup, &table_class, name, table_create, setup->node, out_plan);
}

static Status check_dtypes(const LookupTable *table, DType key_dtype, DType value_dtype) {
  if (key_dtype != table->key_dtype || value_dtype != table->value_dtype) {
    return status_invalid("the table maps %s to %s, not %s to %s", dtype_name(table->key_dtype),
                          dtype_name(table->value_dtype), dtype_name(key_dtype),
                          dtype_name(value_dtype));
  }
  return STATUS_OK;
}

static Status check_readable(const LookupTable *table, DType key_dtype, DType value_dtype) {
  if (!table->is_initialized) {
    return status_error(CODE_FAILED_PRECONDITION,
                        "the table is not initialized: run its initializer first");
  }
  return check_dtypes(table, key_dtype, value_dtype);
}

static Status find(KernelCall *call, LookupTable *table) {
  const Tensor *keys = call->inputs[1];
  const Tensor *defaults = call->inputs[2];
  TRY(check_readable(table, keys->dtype, defaults->dtype));
  if (defaults->shape.rank != 0 && !shape_equal(&defaults->shape, &keys->shape)) {
    return status_invalid("the default must be a scalar or shaped like the keys, not %s",
                          shape_text(&defaults->shape).text);
  }
  TRY(kernel_output(call, 0));
  for (int64_t position = 0; position < keys->count; position++) {
    int64_t found = entries_find(&table->entries, element_bytes(keys, position));
    if (found >= 0) {
      tensor_copy_elements(call->outputs[0], position, table->entries.values, found, 1);
    } else {
      tensor_copy_elements(call->outputs[0], position, defaults,
                           defaults->shape.rank ? position : 0, 1);
    }
  }
  return STATUS_OK;
}

static Status count_entries(KernelCall *call, LookupTable *table) {
  return tensor_create_from(DTYPE_INT64, &SHAPE_SCALAR, &table->entries.count, &call->outputs[0]);
}

/* The caller releases the keys and the values, after a failure too. */
static Status copy_entries(const LookupTable *table, Tensor *out_entries[2]) {
  const Entries *entries = &table->entries;
  TRY(tensor_create(table->key_dtype, &SHAPE(entries->count), &out_entries[0]));
  TRY(tensor_create(table->value_dtype, &SHAPE(entries->count), &out_entries[1]));
  if (entries->count > 0) {
    tensor_copy_elements(out_entries[0], 0, entries->keys, 0, entries->count);
    tensor_copy_elements(out_entries[1], 0, entries->values, 0, entries->count);
  }
  return STATUS_OK;
}

static Status export_entries(KernelCall *call, LookupTable *table) {
  TRY(check_readable(table, call->types[0].dtype, call->types[1].dtype));
  return copy_entries(table, call->outputs);
}

static Status obtain_table(State *state, const Node *handle, Object **out_table) {
  Arena arena = {0};
  const char *name = NULL;
  Status status =
      shared_object_name(&(KernelSetup){handle, &arena, state, handle->origin->name}, &name);
  status =
      status ? status : state_obtain(state, &table_class, name, table_create, handle, out_table);
  arena_free(&arena);
  return status;
}

Status lookup_table_read(State *state, const Node *handle, Tensor *out_entries[2]) {
  Object *object = NULL;
  TRY(obtain_table(state, handle, &object));
  LookupTable *table = (LookupTable *)object;
  out_entries[0] = out_entries[1] = NULL;
  pthread_rwlock_rdlock(&table->lock);
  Status status = copy_entries(table, out_entries);
  pthread_rwlock_unlock(&table->lock);
  if (status) {
    tensor_release(out_entries[0]);
  }
  return status;
}

/* Gives the table these entries and no others, or leaves it as it was. */
static Status fill(LookupTable *table, const Tensor *keys, const Tensor *values) {
  TRY(check_dtypes(table, keys->dtype, values->dtype));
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

static Status import_entries(KernelCall *call, LookupTable *table) {
  return fill(table, call->inputs[1], call->inputs[2]);
}

static Status insert(KernelCall *call, LookupTable *table) {
  if (!table->is_mutable) {
    return status_invalid("only a mutable table takes insertions");
  }
  TRY(check_dtypes(table, call->inputs[1]->dtype, call->inputs[2]->dtype));
  return entries_insert(&table->entries, call->inputs[1], call->inputs[2], true);
}

/* Vocabulary files. */

/* Takes what comes before the next `delimiter` off `*text`, and the delimiter too. */
static Bytes take_until(Bytes *text, char delimiter) {
  const char *found = memchr(text->data, delimiter, text->size);
  Bytes taken = {text->data, found ? (size_t)(found - text->data) : text->size};
  *text = bytes_after(*text, taken.size + (found != NULL));
  return taken;
}

/* Sets a key or a value from the column that the attribute `role` names. */
static Status parse_column(Attrs attrs, const char *role, Bytes line, int64_t number,
                           Tensor *target) {
  enum { WHOLE_LINE = -2, LINE_NUMBER = -1 };
  int64_t column = attrs_int(attrs, role);
  if (column == LINE_NUMBER && dtype_is_integer(target->dtype)) {
    tensor_set_index(target, number, (int64_t)((uint64_t)number + attrs_int(attrs, "offset")));
    return STATUS_OK;
  }
  if (column == WHOLE_LINE) {
    return tensor_parse_element(target, number, line);
  }
  char delimiter = attrs_string(attrs, "delimiter")[0];
  int64_t reached = 0;
  for (; reached < column && memchr(line.data, delimiter, line.size); reached++) {
    take_until(&line, delimiter);
  }
  if (reached != column) {
    return status_invalid("%s %lld names no column", role, (long long)column);
  }
  return tensor_parse_element(target, number, take_until(&line, delimiter));
}

static Status parse_line(Attrs attrs, Bytes line, int64_t number, Tensor *keys, Tensor *values) {
  if (line.size > 0 && line.data[line.size - 1] == '\r') {
    line.size--;
  }
  if (line.size == 0) {
    return status_invalid("it is empty");
  }
  TRY(parse_column(attrs, "key_index", line, number, keys));
  return parse_column(attrs, "value_index", line, number, values);
}

/* The caller releases the keys and the values, after a failure too. */
static Status parse_vocabulary(Attrs attrs, const LookupTable *table, Bytes text, Tensor **out_keys,
                               Tensor **out_values) {
  int64_t wanted = attrs_int(attrs, "vocab_size");
  int64_t count = 0;
  for (Bytes rest = text; rest.size > 0 && count != wanted; count++) {
    take_until(&rest, '\n');
  }
  if (count < wanted) {
    return status_invalid("vocab_size is %lld, but there are only %lld lines", (long long)wanted,
                          (long long)count);
  }
  TRY(tensor_create(table->key_dtype, &SHAPE(count), out_keys));
  TRY(tensor_create(table->value_dtype, &SHAPE(count), out_values));
  for (int64_t number = 0; number < count; number++) {
    TRY(status_prefix(parse_line(attrs, take_until(&text, '\n'), number, *out_keys, *out_values),
                      "line %lld", (long long)number + 1));
  }
  return STATUS_OK;
}

static Status fill_from_file(KernelCall *call, LookupTable *table) {
  const Host *host = state_host(call->state);
  Bytes path = tensor_string(call->inputs[1], 0);
  if (!host->read_file) {
    return status_error(CODE_PERMISSION_DENIED, "this session may not read '%s'", path.data);
  }
  Tensor *content;
  TRY(host->read_file(host->context, path, &content));
  Tensor *keys = NULL;
  Tensor *values = NULL;
  Status status =
      parse_vocabulary(call->node->attrs, table, tensor_string(content, 0), &keys, &values);
  status = status ? status : fill(table, keys, values);
  tensor_release(keys);
  tensor_release(values);
  tensor_release(content);
  return status_note(status, "while reading the vocabulary '%s'", path.data);
}

static Status run_locked(KernelCall *call, Status (*method)(KernelCall *, LookupTable *)) {
  Object *object;
  TRY(input_resource(call, &table_class, &object));
  LookupTable *table = (LookupTable *)object;
  if (op_definition(call->node->op)->effects & WRITES_OBJECT) {
    pthread_rwlock_wrlock(&table->lock);
  } else {
    pthread_rwlock_rdlock(&table->lock);
  }
  Status status = method(call, table);
  pthread_rwlock_unlock(&table->lock);
  return status;
}

static Status run_find(KernelCall *call) {
  return run_locked(call, find);
}

static Status run_size(KernelCall *call) {
  return run_locked(call, count_entries);
}

static Status run_export(KernelCall *call) {
  return run_locked(call, export_entries);
}

static Status run_import(KernelCall *call) {
  return run_locked(call, import_entries);
}

static Status run_insert(KernelCall *call) {
  return run_locked(call, insert);
}

static Status run_fill_from_file(KernelCall *call) {
  return run_locked(call, fill_from_file);
}

const Kernel lookup_kernels[] = {
    {OP_HashTableV2, run_shared_handle, prepare_table, KERNEL_CHECKS_ITSELF},
    {OP_MutableHashTableV2, run_shared_handle, prepare_table, KERNEL_CHECKS_ITSELF},
    {OP_LookupTableFindV2, run_find},
    {OP_LookupTableSizeV2, run_size},
    {OP_LookupTableExportV2, run_export},
    {OP_LookupTableImportV2, run_import},
    {OP_InitializeTableV2, run_import},
    {OP_LookupTableInsertV2, run_insert},
    {OP_InitializeTableFromTextFileV2, run_fill_from_file},
    {0},
};
