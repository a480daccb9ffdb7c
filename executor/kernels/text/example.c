/* Parses tf.Example records, which is how served Estimators take their input.
 *
 *   Example { 1: Features { 1: Entry { 1: key, 2: Feature }... } }
 *   Feature { 1: list of bytes | 2: list of floats | 3: list of integers }, each with values in 1
 *
 * One pass finds, for each record, the list of each wanted feature. Each feature's lists are then
 * counted, and read into its outputs. */
#include "executor/kernel.h"
#include "functions/ops/families/network/decode.h"
#include "functions/support/containers/table.h"
#include "functions/support/wire.h"

enum { FEATURES = 1, ENTRY = 1, KEY = 1, FEATURE = 2, VALUE = 1 };
enum { BYTES_LIST = 1, FLOAT_LIST, INTEGER_LIST };

typedef struct {
  uint32_t kind; /* 0 if the record lacks the feature. */
  Bytes list;
  int64_t count;
} Cell;

typedef struct {
  Cell *cells; /* One for each record. */
  int64_t total;
  int64_t longest;
} Column;

typedef struct {
  KernelCall *call;
  ExampleLayout layout;
  int64_t record_count;
  bool is_batch;
  Arena arena;
  Table cells_by_key;
} Parser;

static Bytes key_of(const Parser *parser, int feature) {
  const KernelCall *call = parser->call;
  if (call->node->op == OP_ParseExample) {
    return string_bytes(tensor_object(call->inputs[2 + feature], 0));
  }
  int group = 0;
  const int counts[] = {parser->layout.sparse_count, parser->layout.dense_count};
  for (; group < COUNT_OF(counts) && feature >= counts[group]; group++) {
    feature -= counts[group];
  }
  if (call->node->op == OP_ParseExampleV2) {
    return string_bytes(tensor_object(call->inputs[2 + group], feature));
  }
  return attrs_find(call->node->attrs, group == 0 ? "sparse_keys" : "dense_keys")->strings[feature];
}

static bool locate_features(const Parser *parser, Bytes entries, int64_t record) {
  for (WireField entry; wire_take_field(&entries, &entry);) {
    Bytes key = wire_find(entry.bytes, KEY);
    Cell *cells = table_get(&parser->cells_by_key, key.data ? key : bytes_of_string(""));
    Bytes feature = wire_find(entry.bytes, FEATURE);
    WireField list = {0};
    if (feature.size > 0 && !wire_take_field(&feature, &list)) {
      return false;
    }
    if (cells && wire_field_is(&entry, ENTRY)) {
      cells[record] = (Cell){list.number, list.bytes};
    }
  }
  return entries.size == 0;
}

static Status locate_in_record(const Parser *parser, int64_t record) {
  Bytes rest = string_bytes(tensor_object(parser->call->inputs[0], record));
  bool sound = true;
  for (WireField field; sound && wire_take_field(&rest, &field);) {
    sound = !wire_field_is(&field, FEATURES) || locate_features(parser, field.bytes, record);
  }
  return sound && rest.size == 0
             ? STATUS_OK
             : status_invalid("record %lld is not a serialised tf.Example", (long long)record);
}

/* Takes one number, or all of a string's payload. Stores it unless `target` is NULL. */
static Status take_value(Bytes *payload, uint32_t kind, Tensor *target, int64_t index) {
  uint64_t integer = 0;
  Bytes bytes = {(const char *)&integer, sizeof integer};
  bool sound =
      kind == INTEGER_LIST
          ? wire_take_varint(payload, &integer)
          : wire_take_bytes(payload, kind == FLOAT_LIST ? sizeof(float) : payload->size, &bytes);
  if (!sound) {
    return status_invalid("its values are cut short");
  }
  if (target && kind == BYTES_LIST) {
    return tensor_set_string(target, index, bytes);
  }
  if (target) {
    memcpy(tensor_at(target, index), bytes.data, bytes.size);
  }
  return STATUS_OK;
}

/* Counts a cell's values, and stores them from `first` on unless `target` is NULL. */
static Status read_cell(Cell *cell, Tensor *target, int64_t first) {
  Bytes rest = cell->list;
  cell->count = 0;
  for (WireField field; wire_take_field(&rest, &field);) {
    /* Numbers may be packed into one field, or have one each. */
    bool has_value = cell->kind == BYTES_LIST || field.bytes.size > 0;
    for (; field.number == VALUE && has_value; has_value = field.bytes.size > 0) {
      TRY(take_value(&field.bytes, cell->kind, target, first + cell->count++));
    }
  }
  return rest.size == 0 ? STATUS_OK : status_invalid("its values are damaged");
}

static Status count_column(const Parser *parser, Column *column, DType dtype) {
  static const DType dtypes[] = {
      [BYTES_LIST] = DTYPE_STRING, [FLOAT_LIST] = DTYPE_FLOAT32, [INTEGER_LIST] = DTYPE_INT64};
  for (int64_t record = 0; record < parser->record_count; record++) {
    Cell *cell = &column->cells[record];
    DType found = cell->kind < COUNT_OF(dtypes) ? dtypes[cell->kind] : DTYPE_INVALID;
    if (cell->kind != 0 && found != dtype) {
      return status_invalid("record %lld has it as %s, but the model wants %s", (long long)record,
                            dtype_name(found), dtype_name(dtype));
    }
    TRY(read_cell(cell, NULL, 0));
    column->total += cell->count;
    column->longest = cell->count > column->longest ? cell->count : column->longest;
  }
  return STATUS_OK;
}

/* Makes an output of all the records' values in a row. */
static Status write_values(const Parser *parser, Column *column, int output) {
  KernelCall *call = parser->call;
  TRY(count_column(parser, column, call->types[output].dtype));
  TRY(kernel_output_shaped(call, output, &SHAPE(column->total)));
  for (int64_t record = 0, first = 0; record < parser->record_count; record++) {
    TRY(read_cell(&column->cells[record], call->outputs[output], first));
    first += column->cells[record].count;
  }
  return STATUS_OK;
}

static Status write_sparse(const Parser *parser, Column *column, int feature) {
  KernelCall *call = parser->call;
  int count = parser->layout.sparse_count;
  int rank = 1 + parser->is_batch;
  TRY(write_values(parser, column, count + feature));
  TRY(kernel_output_shaped(call, feature, &SHAPE(column->total, rank)));
  int64_t *indices = call->outputs[feature]->data;
  for (int64_t record = 0; record < parser->record_count; record++) {
    for (int64_t i = 0; i < column->cells[record].count; i++, indices += rank) {
      indices[0] = record;
      indices[rank - 1] = i;
    }
  }
  const int64_t size[] = {parser->record_count, column->longest};
  return tensor_create_from(DTYPE_INT64, &SHAPE(rank), size + 2 - rank,
                            &call->outputs[2 * count + feature]);
}

static Status write_ragged(const Parser *parser, Column *column, int output) {
  int splits = output + parser->layout.ragged_count;
  TRY(write_values(parser, column, output));
  if (!dtype_is_integer(parser->call->types[splits].dtype)) {
    return kernel_unsupported(parser->call, parser->call->types[splits].dtype);
  }
  TRY(kernel_output_shaped(parser->call, splits, &SHAPE(parser->record_count + 1)));
  for (int64_t record = 0, end = 0; record <= parser->record_count; record++) {
    end += record > 0 ? column->cells[record - 1].count : 0;
    tensor_set_integer(parser->call->outputs[splits], record, end);
  }
  return STATUS_OK;
}

static Status write_dense(const Parser *parser, Column *column, int feature) {
  KernelCall *call = parser->call;
  int output = 3 * parser->layout.sparse_count + feature;
  const Shape *declared = &parser->layout.dense_shapes[feature];
  const Tensor *fallback = call->inputs[parser->layout.first_default + feature];
  TRY(count_column(parser, column, fallback->dtype));
  bool is_padded = !shape_is_known(declared);
  int64_t unit = shape_product(declared, is_padded, declared->rank);
  Shape shape = call->types[output].shape;
  if (is_padded) {
    shape.dims[parser->is_batch] = unit > 0 ? column->longest / unit : 0;
  }
  TRY(kernel_output_shaped(call, output, &shape));
  Tensor *values = call->outputs[output];
  for (int64_t record = 0; record < parser->record_count; record++) {
    Cell *cell = &column->cells[record];
    int64_t room = values->count / parser->record_count;
    bool fits = is_padded ? cell->count <= room && (unit == 0 || cell->count % unit == 0)
                          : (cell->kind != 0 ? cell->count : fallback->count) == room;
    if (!fits) {
      return status_misshapen("record %lld has %lld values, but the model wants shape %s",
                              (long long)record, (long long)cell->count, shape_text(declared).text);
    }
    TRY(read_cell(cell, values, record * room));
    for (int64_t i = cell->count; i < room; i++) {
      tensor_copy_elements(values, record * room + i, fallback, is_padded ? 0 : i, 1);
    }
  }
  return STATUS_OK;
}

static Status write_feature(const Parser *parser, Column *column, int feature) {
  const ExampleLayout *layout = &parser->layout;
  if (feature < layout->sparse_count) {
    return write_sparse(parser, column, feature);
  }
  if (feature < layout->sparse_count + layout->dense_count) {
    return write_dense(parser, column, feature - layout->sparse_count);
  }
  return write_ragged(parser, column, 2 * layout->sparse_count + feature);
}

static Status parse_records(Parser *parser) {
  const ExampleLayout *layout = &parser->layout;
  int feature_count = layout->sparse_count + layout->dense_count + layout->ragged_count;
  for (int feature = 0; feature < feature_count; feature++) {
    Cell *cells = NULL;
    TRY(ARENA_NEW(&parser->arena, &cells, (size_t)parser->record_count + 1));
    TRY(table_set(&parser->arena, &parser->cells_by_key, key_of(parser, feature), cells));
  }
  for (int64_t record = 0; record < parser->record_count; record++) {
    TRY(locate_in_record(parser, record));
  }
  for (int feature = 0; feature < feature_count; feature++) {
    Bytes key = key_of(parser, feature);
    Column column = {table_get(&parser->cells_by_key, key)};
    TRY(status_prefix(write_feature(parser, &column, feature), "feature '%s'", key.data));
  }
  return STATUS_OK;
}

static Status run_parse_example(KernelCall *call) {
  const Tensor *records = call->inputs[0];
  Parser parser = {call, example_layout(call->node), records->count, records->shape.rank > 0};
  Status status = parse_records(&parser);
  arena_free(&parser.arena);
  return status;
}

const Kernel example_kernels[] = {
    {OP_ParseExample, run_parse_example},
    {OP_ParseExampleV2, run_parse_example},
    {OP_ParseSingleExample, run_parse_example},
    {0},
};
