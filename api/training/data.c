#include "api/training/data.h"

whorl_data *whorl_data_create(int64_t batch_size) {
  whorl_data *data = memory_allocate_zeroed(1, sizeof *data);
  if (data) {
    data->batch_size = batch_size;
    data->status = batch_size > 0 ? STATUS_OK : status_invalid("a batch needs at least one row");
  }
  return data;
}

void whorl_data_free(whorl_data *data) {
  if (data) {
    status_free(data->status);
    arena_free(&data->arena);
    memory_free(data);
  }
}

static Status add_column(whorl_data *data, const char *name, Column column) {
  TRY(require_argument(name, "the name of an array"));
  if (column.shape.rank == 0 || column.shape.dims[0] == 0) {
    return status_invalid("the array for '%s' has no rows", name);
  }
  if (data->columns.count > 0 && column.shape.dims[0] != data->rows) {
    return status_invalid("the array for '%s' has %lld rows, but that for '%s' has %lld", name,
                          (long long)column.shape.dims[0], data->columns.items[0].name,
                          (long long)data->rows);
  }
  data->rows = column.shape.dims[0];
  TRY(arena_string(&data->arena, bytes_of_string(name), &column.name));
  return ARRAY_PUSH(&data->arena, &data->columns, column);
}

static Status add_tensor(whorl_data *data, const char *name, Tensor *tensor) {
  TRY(require_argument(tensor, "the array"));
  TRY(arena_adopt_tensor(&data->arena, tensor_retain(tensor)));
  return add_column(data, name, (Column){NULL, tensor->dtype, tensor->shape, tensor});
}

void whorl_data_add(whorl_data *data, const char *name, const whorl_tensor *array) {
  if (data && !data->status) {
    data->status = add_tensor(data, name, internal_tensor(array));
  }
}

static Status add_file(whorl_data *data, const char *name, const char *path) {
  TRY(require_argument(path, "the path"));
  Column column = {0};
  TRY(npy_map(&data->arena, path, &column.map, &column.dtype, &column.shape));
  return add_column(data, name, column);
}

void whorl_data_map(whorl_data *data, const char *name, const char *path) {
  if (data && !data->status) {
    data->status = add_file(data, name, path);
  }
}

Status data_check(const whorl_data *data) {
  TRY(data ? status_copy(data->status) : status_out_of_memory());
  return data->columns.count > 0 ? STATUS_OK : status_invalid("the data has no array");
}

Rows data_batch(const whorl_data *data, int64_t first, int64_t end) {
  return (Rows){first, end - first < data->batch_size ? end - first : data->batch_size};
}

Rows rows_share(Rows batch, Place place) {
  int64_t each = batch.count / place.size;
  int64_t spare = batch.count % place.size;
  batch.first += place.rank * each + (place.rank < spare ? place.rank : spare);
  batch.count = each + (place.rank < spare);
  return batch;
}

/* SplitMix64's finaliser. A seed must give the same order in every version. */
static uint64_t scramble(uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9U;
  x = (x ^ x >> 27) * 0x94d049bb133111ebU;
  return x ^ x >> 31;
}

/* A Feistel network permutes a power of four, and is applied until it lands on a row. So a shuffle
 * takes no memory, and can be entered anywhere. */
static int64_t row_at(const Rows *rows, int64_t position) {
  enum { ROUNDS = 8 };
  if (position >= rows->shuffled) {
    return position;
  }
  int half = (65 - __builtin_clzll((uint64_t)rows->shuffled)) / 2;
  uint64_t mask = ((uint64_t)1 << half) - 1;
  uint64_t key = scramble(rows->key);
  uint64_t row = (uint64_t)position;
  do {
    for (int round = 0; round < ROUNDS; round++) {
      uint64_t low = row & mask;
      row = low << half | (row >> half ^ (scramble(key + low * ROUNDS + round) & mask));
    }
  } while (row >= (uint64_t)rows->shuffled);
  return (int64_t)row;
}

static Status fill(const Column *column, Rows rows, Tensor *tensor) {
  int64_t *numbers;
  TRY(HEAP_NEW(&numbers, rows.count));
  int64_t width = tensor->count / rows.count;
  for (int64_t i = 0; i < rows.count; i++) {
    numbers[i] = row_at(&rows, rows.first + i);
    if (column->tensor) {
      tensor_copy_elements(tensor, i * width, column->tensor, numbers[i] * width, width);
    }
  }
  Status status = column->map ? npy_map_rows(column->map, numbers, tensor) : STATUS_OK;
  memory_free(numbers);
  return status;
}

Status column_take(const Column *column, Rows rows, Tensor **out_tensor) {
  if (rows.count == 0) {
    rows.first--;
    rows.count = 1;
  }
  Shape shape = column->shape;
  shape.dims[0] = rows.count;
  Tensor *tensor;
  TRY(tensor_create(column->dtype, &shape, &tensor));
  Status status = fill(column, rows, tensor);
  if (status) {
    tensor_release(tensor);
    return status;
  }
  *out_tensor = tensor;
  return STATUS_OK;
}
