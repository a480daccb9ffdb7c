/* Applies a recipe to whole tensors, in blocks that stay in the first-level cache.
 * The outputs are dense. An input may be broadcast or sliced, which is a matter of its strides. */
#ifndef WHORL_EXECUTOR_ELEMENTS_SWEEP_H
#define WHORL_EXECUTOR_ELEMENTS_SWEEP_H

#include "executor/elements/recipe.h"

typedef enum {
  ACCESS_DENSE,   /* Laid out like the outputs. */
  ACCESS_UNIFORM, /* One element for all. */
  ACCESS_ROW,     /* One row for all. */
  ACCESS_STRIDED,
} AccessKind;

/* Where an input's elements are, counted in elements, along each axis of the outputs. */
typedef struct {
  int64_t offset;
  int64_t strides[MAX_RANK];
  AccessKind kind;
} Access;

typedef struct {
  const Access *accesses;
  Shape space; /* With as many axes merged as the strides allow, but at least one. */
  int64_t count;
  int64_t row_length;
  int64_t block_length;
  int64_t blocks_per_row; /* 0 if rows are short, and a block holds several. */
  int64_t block_count;
} Walk;

/* The access that broadcasts a dense tensor of `shape` over `space`. */
Access access_broadcast(const Shape *shape, const Shape *space);

/* Plans the blocks. It rewrites `accesses`, one for each input, and keeps a pointer to them. */
Walk walk_plan(const Recipe *recipe, const Shape *space, Access *accesses);

/* `data` holds the inputs' first elements, then the outputs'. A sum is written as a double. */
void sweep(const Recipe *recipe, const Walk *walk, char *const *data);

#endif
