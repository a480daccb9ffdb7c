/* The kernels of look-up tables, and the reading of vocabulary files. */
#include "executor/kernels/array/strided.h"
#include "executor/kernels/text/text.h"
#include "executor/objects/handle.h"
#include "executor/objects/lookup_table.h"

static Status prepare_table(const KernelSetup *setup, const void **out_plan) {
  const char *name;
  TRY(shared_object_name(setup, &name));
  return prepare_shared_handle(setup, &lookup_table_class, name, lookup_table_create, setup->node,
                               out_plan);
}

static Status check_readable(const LookupTable *table, DType key_dtype, DType value_dtype) {
  if (!table->is_initialized) {
    return status_error(CODE_FAILED_PRECONDITION,
                        "the table is not initialized: run its initializer first");
  }
  return lookup_table_check(table, key_dtype, value_dtype);
}

static Status find(KernelCall *call, LookupTable *table) {
  const Tensor *keys = call->inputs[1];
  const Tensor *defaults = call->inputs[2];
  TRY(check_readable(table, keys->dtype, defaults->dtype));
  if (defaults->shape.rank != 0 && !shape_equal(&defaults->shape, &keys->shape)) {
    return status_misshapen("the default must be a scalar or shaped like the keys, not %s",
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

static Status export_entries(KernelCall *call, LookupTable *table) {
  TRY(check_readable(table, call->types[0].dtype, call->types[1].dtype));
  return lookup_table_copy(table, call->outputs);
}

static Status import_entries(KernelCall *call, LookupTable *table) {
  return lookup_table_fill(table, call->inputs[1], call->inputs[2]);
}

static Status insert(KernelCall *call, LookupTable *table) {
  if (!table->is_mutable) {
    return status_invalid("only a mutable table takes insertions");
  }
  TRY(lookup_table_check(table, call->inputs[1]->dtype, call->inputs[2]->dtype));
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
