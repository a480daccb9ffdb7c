/* Arrays whose rows feed a step, and the order and the shares in which they are taken. */
#ifndef WHORL_API_TRAINING_DATA_H
#define WHORL_API_TRAINING_DATA_H

#include "api/public/step.h"
#include "compat/files/npy.h"
#include "executor/cluster/cluster.h"

typedef struct {
  const char *name;
  DType dtype;
  Shape shape;
  const Tensor *tensor; /* One of these two is NULL. */
  NpyMap *map;
} Column;

struct whorl_data {
  Status status; /* The first mistake made in setting it up. */
  Arena arena;
  int64_t batch_size;
  int64_t rows;
  ARRAY_OF(Column) columns;
};

/* Fails unless there are rows to take. */
MUST_CHECK Status data_check(const whorl_data *data);

/* Positions in an order of the rows. */
typedef struct {
  int64_t first;
  int64_t count;
  int64_t shuffled; /* The order permutes this many rows, and leaves the rest in place. */
  uint64_t key;     /* Picks the permutation. */
} Rows;

/* The batch that starts at `first`, and stops at `end` if not before. */
Rows data_batch(const whorl_data *data, int64_t first, int64_t end);

/* One process's part of a batch, which may be empty. */
Rows rows_share(Rows batch, Place place);

/* Makes a tensor of one column's rows. An empty share gets the row before it, so that its process
 * can still take part in the step. */
MUST_CHECK Status column_take(const Column *column, Rows rows, Tensor **out_tensor);

#endif
