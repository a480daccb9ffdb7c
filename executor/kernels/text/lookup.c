/* The kernels of look-up tables, and the reading of vocabulary files. */
#include "executor/kernels/array/strided.h"
#include "executor/kernels/text/text.h"
#include "executor/objects/handle.h"
#include "executor/objects/lookup_table.h"

/* The plan is the handle of a table with a name, or NULL if each run makes a new table. */
static Status prepare_table(const KernelSetup *setup, const void **out_plan) {
  TRY(require_state(setup));
  if (node_effects(setup->node) & CREATES_OBJECT) {
    return STATUS_OK;
  }
  LookupTable *table = NULL;
  TRY(lookup_table_obtain(setup->state, setup->node, &table));
  return plan_shared_handle(setup, &table->object, out_plan);
}

static Status run_table(KernelCall *call) {
  TRY(output_handle(call, lookup_table_create, call->node));
  if (call->node->input_count == 0) {
    return STATUS_OK;
  }
  LookupTable *table = (LookupTable *)tensor_object(call->outputs[0], 0);
  pthread_rwlock_wrlock(&table->lock);
  Status status = lookup_table_mark(table, call->inputs);
  pthread_rwlock_unlock(&table->lock);
  return status;
}

static Status check_initialized(const LookupTable *table) {
  if (!table->is_initialized) {
    return status_error(CODE_FAILED_PRECONDITION,
                        "the table is not initialized: run its initializer first");
  }
  return STATUS_OK;
}

static Status find(KernelCall *call, LookupTable *table) {
  TRY(check_initialized(table));
  return lookup_table_find(table, call->inputs[1], call->inputs[2], &call->outputs[0]);
}

static Status count_entries(KernelCall *call, LookupTable *table) {
  return tensor_create_from(DTYPE_INT64, &SHAPE_SCALAR, &table->entries.count, &call->outputs[0]);
}

static Status export_entries(KernelCall *call, LookupTable *table) {
  TRY(check_initialized(table));
  return lookup_table_export(table, call->outputs);
}

static Status import_entries(KernelCall *call, LookupTable *table) {
  return lookup_table_fill(table, call->inputs[1], call->inputs[2]);
}

static Status insert(KernelCall *call, LookupTable *table) {
  return lookup_table_insert(table, call->inputs[1], call->inputs[2]);
}

static Status remove_keys(KernelCall *call, LookupTable *table) {
  return lookup_table_remove(table, call->inputs[1]);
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
  TRY(tensor_create(table->key.dtype, &SHAPE(count), out_keys));
  TRY(tensor_create(table->value.dtype, &SHAPE(count), out_values));
  for (int64_t number = 0; number < count; number++) {
    TRY(status_prefix(parse_line(attrs, take_until(&text, '\n'), number, *out_keys, *out_values),
                      "line %lld", (long long)number + 1));
  }
  return STATUS_OK;
}

static Status fill_from_file(KernelCall *call, LookupTable *table) {
  const Host *host = state_host(call->state);
  Bytes path = tensor_string(call->inputs[1], 0);
  if (!host->use_files) {
    return status_error(CODE_PERMISSION_DENIED, "this session may not read '%s'", path.data);
  }
  Tensor *content;
  TRY(host->use_files(host->context, &(Node){OP_ReadFile}, call->inputs + 1, &content));
  Tensor *keys = NULL;
  Tensor *values = NULL;
  Status status =
      parse_vocabulary(call->node->attrs, table, tensor_string(content, 0), &keys, &values);
  status = status ? status : lookup_table_fill(table, keys, values);
  tensor_release(keys);
  tensor_release(values);
  tensor_release(content);
  return status_note(status, "while reading the vocabulary '%s'", path.data);
}

static Status run_locked(KernelCall *call, Status (*method)(KernelCall *, LookupTable *)) {
  Object *object;
  TRY(input_resource(call, &lookup_table_class, &object));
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

static Status run_remove(KernelCall *call) {
  return run_locked(call, remove_keys);
}

static Status run_fill_from_file(KernelCall *call) {
  return run_locked(call, fill_from_file);
}

const Kernel lookup_kernels[] = {
    {OP_HashTableV2, run_table, prepare_table},
    {OP_MutableHashTableV2, run_table, prepare_table},
    {OP_MutableHashTableOfTensorsV2, run_table, prepare_table},
    {OP_MutableDenseHashTableV2, run_table, prepare_table},
    {OP_AnonymousHashTable, run_table, prepare_table},
    {OP_AnonymousMutableHashTable, run_table, prepare_table},
    {OP_AnonymousMutableHashTableOfTensors, run_table, prepare_table},
    {OP_AnonymousMutableDenseHashTable, run_table, prepare_table},
    {OP_LookupTableFindV2, run_find, NULL, KERNEL_CHECKS_ITSELF},
    {OP_LookupTableSizeV2, run_size},
    {OP_LookupTableExportV2, run_export},
    {OP_LookupTableImportV2, run_import},
    {OP_InitializeTableV2, run_import},
    {OP_LookupTableInsertV2, run_insert},
    {OP_LookupTableRemoveV2, run_remove},
    {OP_InitializeTableFromTextFileV2, run_fill_from_file},
    {0},
};
