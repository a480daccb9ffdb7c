/* A walk cuts tensors into blocks that stay in the first-level cache. A block is part of one long
 * row or a run of short rows. The outputs are dense. An input may be broadcast, sliced, rolled or
 * padded, which is a matter of its strides. */
#ifndef WHORL_EXECUTOR_ELEMENTS_WALK_H
#define WHORL_EXECUTOR_ELEMENTS_WALK_H

#include "executor/elements/element_program.h"
#include "lowering/fusion/views.h"

/* For a block of each temporary, and of each input that is not dense. */
enum { WALK_SCRATCH_BYTES = 24 << 10, WALK_LONGEST_BLOCK = 1024 };

typedef enum {
  ACCESS_DENSE,   /* Laid out like the outputs. */
  ACCESS_UNIFORM, /* One element for all. */
  ACCESS_ROW,     /* One row for all. */
  ACCESS_STRIDED,
  ACCESS_SHIFTED, /* Dense, but with margins of zeros, like a neighbour in a stencil. */
  ACCESS_PADDED,  /* Strided, and with margins. */
  ACCESS_INDEXED, /* Runs of a table, as a gather picks them. */
} AccessKind;

/* Where an input's elements are, counted in elements, along each axis of the outputs; see View. */
typedef struct {
  int64_t offset;
  ViewAxis axes[MAX_RANK];
  int64_t run_length; /* If it is indexed, and then its axes are those of a dense input; else 0. */
  /* The rest is set by walk_plan. */
  AccessKind kind;
  /* For a shifted input: the zeros before its first element and after its last, and whether there
   * are any between. */
  bool has_inner_margins;
  int64_t leading_zeros;
  int64_t trailing_zeros;
} Access;

typedef struct {
  const Access *accesses;
  Shape space; /* With as many axes merged as the strides allow, but at least one. */
  int64_t count;
  int64_t row_length;
  int64_t row_count;
  int64_t block_length;   /* Of a whole block. */
  int64_t buffer_bytes;   /* The scratch memory for one slot. */
  int64_t blocks_per_row; /* 0 if rows are short, and a block holds several. */
  int64_t block_count;
} Walk;

/* The access that broadcasts a dense tensor of `shape` over `space`. */
Access access_broadcast(const Shape *shape, const Shape *space);

/* Plans the blocks. It rewrites `accesses`, one for each input, and keeps a pointer to them. */
Walk walk_plan(const ElementProgram *program, const Shape *space, Access *accesses);

/* A block may begin at any multiple of this. */
static inline int64_t walk_grain(const Walk *walk) {
  return walk->blocks_per_row > 1 || walk->count == 0 ? 1 : walk->row_length;
}

#endif
