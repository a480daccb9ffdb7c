/* Sweeps. A block is part of one long row or a run of short rows. An input whose elements for the
 * block lie together is read where it is; any other is first gathered into scratch memory. */
#include "executor/elements/sweep.h"

#include <stdalign.h>

#include "executor/parallel.h"

enum {
  SCRATCH_BYTES = 24 << 10,
  LONGEST_BLOCK = 1024,
  LONGEST_SHORT_ROW = 96,
  /* Sums are taken over this many fixed pieces, so that their bits never depend on the threads. */
  MOST_PIECES = 32,
};

static const double TRAFFIC_COST = 0.03; /* Nanoseconds to move an element to or from memory. */

Access access_broadcast(const Shape *shape, const Shape *space) {
  Access access = {0};
  int64_t stride = 1;
  for (int back = 1; back <= shape->rank; back++) {
    int64_t size = shape->dims[shape->rank - back];
    access.strides[space->rank - back] = size == 1 ? 0 : stride;
    stride *= size;
  }
  return access;
}

/* Drops axes of size one, and merges each axis into the one before where all inputs agree. */
static Shape merge_axes(const Shape *space, Access *accesses, int input_count) {
  Shape merged = {0};
  for (int axis = 0; axis < space->rank; axis++) {
    int64_t size = space->dims[axis];
    if (size == 1) {
      continue;
    }
    bool merges = merged.rank > 0;
    for (int i = 0; merges && i < input_count; i++) {
      merges = accesses[i].strides[merged.rank - 1] == accesses[i].strides[axis] * size;
    }
    if (!merges) {
      merged.dims[merged.rank++] = 1;
    }
    merged.dims[merged.rank - 1] *= size;
    for (int i = 0; i < input_count; i++) {
      accesses[i].strides[merged.rank - 1] = accesses[i].strides[axis];
    }
  }
  for (int i = 0; merged.rank == 0 && i < input_count; i++) {
    accesses[i].strides[0] = 1;
  }
  return merged.rank > 0 ? merged : SHAPE(1);
}

static AccessKind classify(const Access *access, const Shape *space) {
  bool is_dense = true;
  bool repeats_rows = true;
  int64_t dense_stride = 1;
  for (int axis = space->rank - 1; axis >= 0; axis--) {
    is_dense &= access->strides[axis] == dense_stride;
    repeats_rows &= axis == space->rank - 1 || access->strides[axis] == 0;
    dense_stride *= space->dims[axis];
  }
  if (is_dense || !repeats_rows) {
    return is_dense ? ACCESS_DENSE : ACCESS_STRIDED;
  }
  return access->strides[space->rank - 1] == 0 ? ACCESS_UNIFORM : ACCESS_ROW;
}

static int64_t divide_up(int64_t dividend, int64_t divisor) {
  return (dividend + divisor - 1) / divisor;
}

Walk walk_plan(const Recipe *recipe, const Shape *space, Access *accesses) {
  Walk walk = {accesses, merge_axes(space, accesses, recipe->input_count), shape_count(space)};
  int buffers = recipe->slot_count - recipe->input_count - recipe->output_count;
  for (int i = 0; i < recipe->input_count; i++) {
    accesses[i].kind = classify(&accesses[i], &walk.space);
    buffers += accesses[i].kind != ACCESS_DENSE;
  }
  if (walk.count <= 0) {
    return walk;
  }
  int64_t fitting = SCRATCH_BYTES / ((buffers > 0 ? buffers : 1) * recipe->widest);
  int64_t grain = fitting < 64 ? 8 : 64;
  walk.block_length = fitting < LONGEST_BLOCK ? fitting / grain * grain : LONGEST_BLOCK;
  walk.row_length = walk.space.dims[walk.space.rank - 1];
  int64_t rows = walk.count / walk.row_length;
  if (rows > 1 && walk.row_length <= LONGEST_SHORT_ROW &&
      walk.row_length <= walk.block_length / 2) {
    walk.block_count = divide_up(rows, walk.block_length / walk.row_length);
  } else {
    walk.blocks_per_row = divide_up(walk.row_length, walk.block_length);
    walk.block_count = rows * walk.blocks_per_row;
  }
  return walk;
}

typedef struct {
  const Recipe *recipe;
  const Walk *walk;
  char *const *data;
  double (*sums)[RECIPE_MOST_OUTPUTS]; /* For each piece. */
  int64_t piece_count;
} Sweep;

/* Where a block is. The last index is its first column. */
typedef struct {
  int64_t position;
  int64_t length;
  int64_t indices[MAX_RANK];
} Block;

static int64_t lesser(int64_t a, int64_t b) {
  return a < b ? a : b;
}

static int64_t full_length(const Walk *walk) {
  return walk->blocks_per_row ? walk->block_length
                              : walk->block_length / walk->row_length * walk->row_length;
}

static void locate_block(const Walk *walk, int64_t index, Block *block) {
  int last = walk->space.rank - 1;
  if (index == 0) {
    block->position = 0;
    for (int axis = 0; axis <= last; axis++) {
      block->indices[axis] = 0;
    }
    return;
  }
  int64_t per_row = walk->blocks_per_row;
  int64_t row = per_row ? index / per_row : index * (walk->block_length / walk->row_length);
  block->indices[last] = per_row ? index % per_row * walk->block_length : 0;
  block->position = row * walk->row_length + block->indices[last];
  for (int axis = last - 1; axis >= 0; axis--) {
    block->indices[axis] = row % walk->space.dims[axis];
    row /= walk->space.dims[axis];
  }
}

static inline void next_row(const Shape *space, int64_t *indices) {
  for (int axis = space->rank - 2; axis >= 0 && ++indices[axis] == space->dims[axis]; axis--) {
    indices[axis] = 0;
  }
}

static void next_block(const Walk *walk, Block *block) {
  int64_t *column = &block->indices[walk->space.rank - 1];
  block->position += block->length;
  for (*column += block->length; *column >= walk->row_length; *column -= walk->row_length) {
    next_row(&walk->space, block->indices);
  }
}

static inline int64_t offset_at(const Access *access, int rank, const int64_t *indices) {
  int64_t offset = access->offset;
  for (int axis = 0; axis < rank; axis++) {
    offset += indices[axis] * access->strides[axis];
  }
  return offset;
}

static void copy_run(char *to, const char *from, int64_t stride, size_t size, int64_t count) {
  if (stride == 1) {
    memcpy(to, from, size * (size_t)count);
  } else if (stride == 0) {
    VECTOR_SELECT(element_loops)->fill(to, from, size, count);
  } else if (size == sizeof(float)) {
    for (int64_t i = 0; i < count; i++) {
      memcpy(to + i * sizeof(float), from + i * stride * (int64_t)sizeof(float), sizeof(float));
    }
  } else {
    for (int64_t i = 0; i < count; i++) {
      memcpy(to + i * size, from + i * stride * (int64_t)size, size);
    }
  }
}

/* The block's elements of one input, in `buffer` unless they lie together already. */
static char *fetch(const Sweep *sweep, int input, const Block *block, char *buffer) {
  const Walk *walk = sweep->walk;
  const Access *access = &walk->accesses[input];
  int rank = walk->space.rank;
  int64_t size = sweep->recipe->sizes[input];
  int64_t stride = access->strides[rank - 1];
  if (walk->blocks_per_row) {
    char *first = sweep->data[input] + offset_at(access, rank, block->indices) * size;
    if (stride != 1) {
      copy_run(buffer, first, stride, (size_t)size, block->length);
    }
    return stride == 1 ? first : buffer;
  }
  Block row = *block;
  for (int64_t done = 0; done < block->length; done += walk->row_length) {
    const char *first = sweep->data[input] + offset_at(access, rank, row.indices) * size;
    copy_run(buffer + done * size, first, stride, (size_t)size, walk->row_length);
    next_row(&walk->space, row.indices);
  }
  return buffer;
}

/* Points the inputs' and outputs' slots at a block. What every block shares is fetched once. */
static void aim_slots(const Sweep *sweep, const Block *block, bool is_first, char *buffer,
                      char **slots) {
  const Recipe *recipe = sweep->recipe;
  const Walk *walk = sweep->walk;
  for (int i = 0; i < recipe->input_count; i++) {
    const Access *access = &walk->accesses[i];
    char *first = sweep->data[i] + access->offset * recipe->sizes[i];
    if (access->kind == ACCESS_DENSE) {
      slots[i] = first + block->position * recipe->sizes[i];
      continue;
    }
    if (access->kind == ACCESS_UNIFORM) {
      slots[i] = recipe->compiled ? first : buffer;
      if (is_first && !recipe->compiled) {
        int64_t longest = walk->blocks_per_row ? walk->row_length : walk->count;
        copy_run(buffer, first, 0, recipe->sizes[i], lesser(walk->block_length, longest));
      }
    } else if (is_first || access->kind == ACCESS_STRIDED || walk->blocks_per_row) {
      slots[i] = fetch(sweep, i, block, buffer);
    }
    buffer += walk->block_length * recipe->widest;
  }
  for (int i = recipe->input_count; i < recipe->input_count + recipe->output_count; i++) {
    if (!(recipe->sums >> (i - recipe->input_count) & 1)) {
      slots[i] = sweep->data[i] + block->position * recipe->sizes[i];
    }
  }
}

static void apply_steps(const Recipe *recipe, char *const *slots, int64_t length) {
  if (recipe->compiled) {
    recipe->compiled(slots, length);
    if (!recipe->sums) {
      return;
    }
  }
  for (const Step *step = recipe->steps; step < recipe->steps + recipe->step_count; step++) {
    const Operation *operation = step->operation;
    if (!recipe->compiled || operation->op == OP_Sum) {
      operation->loop(slots[step->result], slots[step->operands[0]], slots[step->operands[1]],
                      slots[step->operands[2]], length);
    }
  }
}

static void sweep_blocks(const Sweep *sweep, int64_t begin, int64_t end, double *sums) {
  const Recipe *recipe = sweep->recipe;
  const Walk *walk = sweep->walk;
  alignas(64) char scratch[SCRATCH_BYTES];
  char *slots[RECIPE_MOST_SLOTS];
  char *buffer = scratch;
  for (int i = recipe->input_count + recipe->output_count; i < recipe->slot_count; i++) {
    slots[i] = buffer;
    buffer += walk->block_length * recipe->widest;
  }
  for (int i = 0; sums && i < recipe->output_count; i++) {
    sums[i] = 0;
    slots[recipe->input_count + i] = (char *)&sums[i];
  }
  Block block;
  int64_t full = full_length(walk);
  locate_block(walk, begin, &block);
  for (int64_t index = begin; index < end; index++) {
    if (index > begin) {
      next_block(walk, &block);
    }
    int64_t column = block.indices[walk->space.rank - 1];
    block.length = lesser(full, walk->blocks_per_row ? walk->row_length - column
                                                     : walk->count - block.position);
    aim_slots(sweep, &block, index == begin, buffer, slots);
    apply_steps(recipe, slots, block.length);
  }
}

static void sweep_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  sweep_blocks(context, begin, end, NULL);
}

static void sweep_pieces(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Sweep *sweep = context;
  int64_t blocks = sweep->walk->block_count;
  for (int64_t piece = begin; piece < end; piece++) {
    sweep_blocks(sweep, blocks * piece / sweep->piece_count,
                 blocks * (piece + 1) / sweep->piece_count, sweep->sums[piece]);
  }
}

void sweep(const Recipe *recipe, const Walk *walk, char *const *data) {
  double traffic = TRAFFIC_COST * (recipe->input_count + recipe->output_count);
  double cost = (double)walk->count * (recipe->cost + traffic);
  Sweep job = {recipe, walk, data};
  if (!recipe->sums) {
    if (walk->block_count == 1) {
      sweep_blocks(&job, 0, 1, NULL);
    } else if (walk->block_count > 1) {
      parallel_for(walk->block_count, cost / (double)walk->block_count, sweep_range, &job);
    }
    return;
  }
  double sums[MOST_PIECES][RECIPE_MOST_OUTPUTS];
  job.sums = sums;
  job.piece_count = lesser(divide_up(walk->block_count, 4), MOST_PIECES);
  if (job.piece_count > 0) {
    parallel_for(job.piece_count, cost / (double)job.piece_count, sweep_pieces, &job);
  }
  for (int i = 0; i < recipe->output_count; i++) {
    if (recipe->sums >> i & 1) {
      double *total = (double *)data[recipe->input_count + i];
      *total = 0;
      for (int64_t piece = 0; piece < job.piece_count; piece++) {
        *total += sums[piece][i];
      }
    }
  }
}
