/* Crosses feature columns: for each example, every combination of one feature from each column,
 * joined as text or hashed. The last column changes fastest. */
#include "executor/kernels/array/strided.h"
#include "executor/kernels/text/text.h"
#include "functions/ops/sizes.h"

typedef struct {
  const Tensor *values;
  const Tensor *indices; /* NULL if it is dense. */
  int64_t first;         /* The features of the present example. */
  int64_t count;
  int64_t chosen; /* Among those. */
} Column;

typedef struct {
  KernelCall *call;
  Column *columns;
  int column_count;
  int64_t example_count;
  int64_t total; /* The combinations so far. */
  int64_t most;  /* In one example. */
  Buffer text;
} Crossing;

/* TensorFlow's FingerprintCat64. */
static uint64_t chain_fingerprints(uint64_t first, uint64_t second) {
  const uint64_t factor = UINT64_C(0xc6a4a7935bd1e995);
  second *= factor;
  uint64_t mixed = (first ^ factor ^ (second ^ second >> 47) * factor) * factor;
  mixed = (mixed ^ mixed >> 47) * factor;
  return mixed ^ mixed >> 47;
}

static Status emit_combination(Crossing *crossing) {
  Attrs attrs = crossing->call->node->attrs;
  Tensor *output = crossing->call->outputs[1];
  uint64_t hash = attrs_int(attrs, "hash_key");
  for (int position = 0; position < crossing->column_count; position++) {
    const Column *column = &crossing->columns[position];
    int64_t index = column->first + column->chosen;
    bool is_text = column->values->dtype == DTYPE_STRING;
    Bytes text = is_text ? tensor_string(column->values, index) : bytes_of_string("");
    int64_t number = is_text ? 0 : tensor_index(column->values, index);
    if (output->dtype != DTYPE_STRING) {
      hash = chain_fingerprints(hash, is_text ? fingerprint(text) : (uint64_t)number);
      continue;
    }
    buffer_append_string(&crossing->text, position > 0 ? "_X_" : "");
    buffer_append(&crossing->text, text.data, text.size);
    if (!is_text) {
      buffer_format(&crossing->text, "%lld", (long long)number);
    }
  }
  if (output->dtype == DTYPE_STRING) {
    return tensor_take_text(output, crossing->total, &crossing->text);
  }
  int64_t buckets = attrs_int(attrs, "num_buckets");
  tensor_set_index(output, crossing->total, (int64_t)(hash % (buckets > 0 ? buckets : INT64_MAX)));
  return STATUS_OK;
}

static Status emit_example(Crossing *crossing, int64_t example, int64_t count) {
  for (int64_t combination = 0; combination < count; combination++) {
    int64_t rest = combination;
    for (int position = crossing->column_count - 1; position >= 0; position--) {
      Column *column = &crossing->columns[position];
      column->chosen = rest % column->count;
      rest /= column->count;
    }
    tensor_set_index(crossing->call->outputs[0], 2 * crossing->total, example);
    tensor_set_index(crossing->call->outputs[0], 2 * crossing->total + 1, combination);
    TRY(emit_combination(crossing));
    crossing->total++;
  }
  return STATUS_OK;
}

static void column_advance(Column *column, int64_t example) {
  column->first = example == 0 ? 0 : column->first + column->count;
  column->count = column->indices ? 0 : column->values->shape.dims[1];
  while (column->indices && column->first + column->count < column->values->count &&
         tensor_index(column->indices, 2 * (column->first + column->count)) == example) {
    column->count++;
  }
}

/* Only counts while the outputs are NULL. */
static Status visit_examples(Crossing *crossing) {
  crossing->total = 0;
  for (int64_t example = 0; example < crossing->example_count; example++) {
    int64_t count = 1;
    for (int position = 0; position < crossing->column_count; position++) {
      column_advance(&crossing->columns[position], example);
      TRY(size_multiply(count, crossing->columns[position].count, &count));
    }
    crossing->most = count > crossing->most ? count : crossing->most;
    TRY(crossing->call->outputs[1] ? emit_example(crossing, example, count)
                                   : size_add(crossing->total, count, &crossing->total));
    TRY(kernel_poll(crossing->call));
  }
  return STATUS_OK;
}

static Status cross_columns(Crossing *crossing, int sparse_count) {
  KernelCall *call = crossing->call;
  for (int position = 0; position < crossing->column_count; position++) {
    bool is_sparse = position < sparse_count;
    const Tensor *values = call->inputs[position + (is_sparse ? 1 : 2) * sparse_count];
    if (values->dtype != DTYPE_STRING && values->dtype != DTYPE_INT64) {
      return kernel_unsupported(call, values->dtype);
    }
    int64_t count = is_sparse ? tensor_index(call->inputs[2 * sparse_count + position], 0)
                              : values->shape.dims[0];
    if (count < 0 || (position > 0 && count != crossing->example_count)) {
      return status_invalid("the columns must have one number of examples");
    }
    crossing->example_count = count;
    crossing->columns[position] = (Column){values, is_sparse ? call->inputs[position] : NULL};
  }
  TRY(visit_examples(crossing));
  TRY(kernel_output_shaped(call, 0, &SHAPE(crossing->total, 2)));
  TRY(kernel_output_shaped(call, 1, &SHAPE(crossing->total)));
  int64_t shape[] = {crossing->example_count, crossing->most};
  TRY(tensor_create_from(DTYPE_INT64, &SHAPE(2), shape, &call->outputs[2]));
  return visit_examples(crossing);
}

static Status run_cross(KernelCall *call) {
  int sparse_count = (int)attrs_int(call->node->attrs, "N");
  Crossing crossing = {call, .column_count = call->node->input_count - 2 * sparse_count};
  TRY(HEAP_NEW(&crossing.columns, crossing.column_count));
  Status status = cross_columns(&crossing, sparse_count);
  memory_free(crossing.columns);
  buffer_free(&crossing.text);
  return status;
}

const Kernel cross_kernels[] = {
    {OP_SparseCross, run_cross},
    {0},
};
