/* An input whose elements for a block lie together is read where it is; any other is first
 * gathered into scratch memory. */
#include "executor/elements/block_loop.h"

#include <stdalign.h>

#include "executor/threads/parallel.h"
#include "executor/vector/gather_loops.h"
#include "functions/support/arithmetic.h"

/* Sums are taken over this many fixed pieces, so that their bits never depend on the threads. */
enum { MOST_PIECES = 32 };

static const double TRAFFIC_COST = 0.03; /* Nanoseconds to move an element to or from memory. */

typedef struct {
  const ElementProgram *program;
  const Walk *walk;
  char *const *data;
  double (*sums)[ELEMENT_MOST_OUTPUTS]; /* For each piece. */
  int64_t piece_count;
} BlockLoop;

/* Where a block is. The last index is its first column. */
typedef struct {
  int64_t position;
  int64_t length;
  int64_t indices[MAX_RANK];
} Block;

/* An input that has to be looked up for each block. */
typedef struct {
  const Access *access;
  char *data;
  int64_t size; /* Of an element. */
  char *buffer;
  int slot;
} Scattered;

/* One thread's way through some blocks. */
typedef struct {
  Block block;
  char *slots[ELEMENT_MOST_SLOTS];
  uint64_t dense_slots; /* Bit i: slot i moves on by a block's length. */
  Scattered scattered[ELEMENT_MOST_INPUTS];
  int scattered_count;
} Cursor;

static void measure_block(const Walk *walk, Block *block) {
  int64_t column = block->indices[walk->space.rank - 1];
  block->length = lesser(walk->block_length, walk->blocks_per_row ? walk->row_length - column
                                                                  : walk->count - block->position);
}

static void locate_block(const Walk *walk, int64_t index, Block *block) {
  int last = walk->space.rank - 1;
  *block = (Block){0};
  if (index > 0) {
    int64_t per_row = walk->blocks_per_row;
    int64_t row = per_row ? index / per_row : index * (walk->block_length / walk->row_length);
    block->indices[last] = per_row ? index % per_row * walk->block_length : 0;
    block->position = row * walk->row_length + block->indices[last];
    for (int axis = last - 1; axis >= 0; axis--) {
      block->indices[axis] = row % walk->space.dims[axis];
      row /= walk->space.dims[axis];
    }
  }
  measure_block(walk, block);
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
  measure_block(walk, block);
}

static inline int64_t offset_at(const Access *access, int rank, const int64_t *indices) {
  int64_t offset = access->offset;
  for (int axis = 0; axis < rank; axis++) {
    offset += indices[axis] * access->axes[axis].stride;
  }
  return offset;
}

static inline void copy_run(char *to, const char *from, int64_t stride, size_t size,
                            int64_t count) {
  enum { FEW = 8 }; /* So few elements are not worth a call. */
  if (size == sizeof(float) && (count < FEW || stride < 0 || stride > 1)) {
    for (int64_t i = 0; i < count; i++) {
      memcpy(to + i * sizeof(float), from + i * stride * (int64_t)sizeof(float), sizeof(float));
    }
  } else if (stride == 1) {
    memcpy(to, from, size * (size_t)count);
  } else if (stride == 0) {
    VECTOR_SELECT_WIDEST(element_loops)->fill(to, from, size, count);
  } else {
    for (int64_t i = 0; i < count; i++) {
      memcpy(to + i * size, from + i * stride * (int64_t)size, size);
    }
  }
}

static inline void clear_run(char *to, int64_t size, int64_t count) {
  if (size * count == sizeof(float)) {
    memset(to, 0, sizeof(float)); /* A stencil's margin, as one store. */
  } else if (count > 0) {
    memset(to, 0, (size_t)(size * count));
  }
}

/* Which of the `length` elements from `indices` on lie outside the margins. */
typedef struct {
  int64_t begin;
  int64_t end;
} Span;

static inline Span span_inside(const Access *access, const Shape *space, const int64_t *indices,
                               int64_t length) {
  int last = space->rank - 1;
  for (int axis = 0; axis < last; axis++) {
    ViewAxis margins = access->axes[axis];
    if (indices[axis] < margins.before || indices[axis] >= space->dims[axis] - margins.after) {
      return (Span){0, 0};
    }
  }
  return (Span){greater(access->axes[last].before - indices[last], 0),
                lesser(space->dims[last] - access->axes[last].after - indices[last], length)};
}

/* Gives `length` elements of one row. They are put in `buffer`, unless they `may_stay` and can. */
static inline char *fetch_run(const Scattered *input, const Shape *space, const int64_t *indices,
                              int64_t length, char *buffer, bool may_stay) {
  const Access *access = input->access;
  int64_t size = input->size;
  int64_t stride = access->axes[space->rank - 1].stride;
  Span span = access->kind == ACCESS_PADDED || access->kind == ACCESS_SHIFTED
                  ? span_inside(access, space, indices, length)
                  : (Span){0, length};
  if (span.begin >= span.end) {
    clear_run(buffer, size, length);
    return buffer;
  }
  char *first =
      input->data + (offset_at(access, space->rank, indices) + span.begin * stride) * size;
  if (may_stay && stride == 1 && span.end - span.begin == length) {
    return first;
  }
  clear_run(buffer, size, span.begin);
  copy_run(buffer + span.begin * size, first, stride, (size_t)size, span.end - span.begin);
  clear_run(buffer + span.end * size, size, length - span.end);
  return buffer;
}

static char *fetch_row_by_row(const Scattered *input, const Walk *walk, Block block) {
  for (int64_t done = 0; done < block.length; done += walk->row_length) {
    fetch_run(input, &walk->space, block.indices, walk->row_length,
              input->buffer + done * input->size, false);
    next_row(&walk->space, block.indices);
  }
  return input->buffer;
}

/* Gathers as many rows at a time as lie along one axis. */
static char *fetch_rows(const Scattered *input, const Walk *walk, const Block *start) {
  const Access *access = input->access;
  if (access->kind == ACCESS_PADDED || input->size % sizeof(float) != 0) {
    return fetch_row_by_row(input, walk, *start);
  }
  Block block = *start;
  int axis = walk->space.rank - 2;
  SpreadRows rows = {.element_size = input->size,
                     .row_stride = access->axes[axis].stride,
                     .columns = walk->row_length,
                     .column_stride = access->axes[axis + 1].stride};
  for (int64_t done = 0; done < block.length; done += rows.rows * rows.columns) {
    rows.first = input->data + offset_at(access, walk->space.rank, block.indices) * input->size;
    rows.rows = walk->space.dims[axis] - block.indices[axis];
    if (rows.rows * rows.columns > block.length - done) {
      rows.rows = (block.length - done) / rows.columns;
    }
    VECTOR_SELECT(gather_loops)->gather(input->buffer + done * input->size, &rows);
    block.indices[axis] += rows.rows - 1;
    next_row(&walk->space, block.indices);
  }
  return input->buffer;
}

static void clear_margin_columns(const Scattered *input, const Walk *walk, int64_t length) {
  ViewAxis margins = input->access->axes[walk->space.rank - 1];
  int64_t size = input->size;
  int64_t pitch = walk->row_length * size;
  char *end = input->buffer + length * size;
  for (char *row = input->buffer; row < end; row += pitch) {
    clear_run(row, size, margins.before);
    clear_run(row + pitch - margins.after * size, size, margins.after);
  }
}

static void clear_margin_rows(const Scattered *input, const Walk *walk, Block block) {
  for (int64_t done = 0; done < block.length; done += walk->row_length) {
    if (span_inside(input->access, &walk->space, block.indices, walk->row_length).end == 0) {
      clear_run(input->buffer + done * input->size, input->size, walk->row_length);
    }
    next_row(&walk->space, block.indices);
  }
}

/* Whole rows of a shifted input lie in one piece, so they are copied at once and their margins
 * cleared afterwards, if they have any. */
static char *fetch_shifted_rows(const Scattered *input, const Walk *walk, const Block *block) {
  const Access *access = input->access;
  int64_t size = input->size;
  int64_t begin = greater(access->leading_zeros - block->position, 0);
  int64_t end = lesser(walk->count - access->trailing_zeros - block->position, block->length);
  bool is_whole = end - begin == block->length;
  if (begin < end) {
    char *first = input->data + (access->offset + block->position + begin) * size;
    if (is_whole && !access->has_inner_margins) {
      return first;
    }
    memcpy(input->buffer + begin * size, first, (size_t)((end - begin) * size));
  }
  clear_margin_columns(input, walk, block->length);
  if (!is_whole || walk->space.rank > 2) {
    clear_margin_rows(input, walk, *block);
  }
  return input->buffer;
}

static void fetch_scattered(const Walk *walk, Cursor *cursor) {
  const Block *block = &cursor->block;
  for (int i = 0; i < cursor->scattered_count; i++) {
    const Scattered *input = &cursor->scattered[i];
    char **slot = &cursor->slots[input->slot];
    if (walk->blocks_per_row) {
      *slot = fetch_run(input, &walk->space, block->indices, block->length, input->buffer, true);
    } else if (input->access->kind == ACCESS_SHIFTED) {
      *slot = fetch_shifted_rows(input, walk, block);
    } else {
      *slot = fetch_rows(input, walk, block);
    }
  }
}

/* Aims an input's slot at the first block. What every block shares is fetched only here. Says
 * whether the input may need `buffer`. */
static inline bool start_input(const BlockLoop *loop, Cursor *cursor, int slot, char *buffer) {
  const ElementProgram *program = loop->program;
  const Walk *walk = loop->walk;
  const Access *access = &walk->accesses[slot];
  Scattered input = {access, loop->data[slot], program->sizes[slot], buffer, slot};
  if (access->kind == ACCESS_DENSE) {
    cursor->slots[slot] = input.data + (access->offset + cursor->block.position) * input.size;
    cursor->dense_slots |= UINT64_C(1) << slot;
    return false;
  }
  if (access->kind == ACCESS_UNIFORM) {
    char *element = input.data + access->offset * input.size;
    if (program->compiled || program->single_inputs >> slot & 1) {
      cursor->slots[slot] = element;
      return false;
    }
    copy_run(buffer, element, 0, (size_t)input.size, lesser(walk->block_length, walk->count));
    cursor->slots[slot] = buffer;
  } else if (access->kind == ACCESS_ROW && !walk->blocks_per_row) {
    cursor->slots[slot] = fetch_rows(&input, walk, &cursor->block);
  } else {
    cursor->scattered[cursor->scattered_count++] = input;
  }
  return true;
}

static void start_cursor(const BlockLoop *loop, Cursor *cursor, char *scratch, double *sums) {
  const ElementProgram *program = loop->program;
  cursor->dense_slots = 0;
  cursor->scattered_count = 0;
  int slot = 0;
  for (; slot < program->input_count; slot++) {
    scratch +=
        start_input(loop, cursor, slot, scratch) ? loop->walk->buffer_bytes + GATHER_OVERRUN : 0;
  }
  for (int output = 0; output < program->output_count; output++, slot++) {
    if (program->sums >> output & 1) {
      double *sum = sums ? &sums[output] : (double *)loop->data[slot];
      *sum = 0;
      cursor->slots[slot] = (char *)sum;
    } else {
      cursor->slots[slot] = loop->data[slot] + cursor->block.position * program->sizes[slot];
      cursor->dense_slots |= UINT64_C(1) << slot;
    }
  }
  for (; slot < program->slot_count; slot++) {
    cursor->slots[slot] = scratch;
    scratch += loop->walk->buffer_bytes;
  }
}

static void advance_cursor(const BlockLoop *loop, Cursor *cursor) {
  for (uint64_t left = cursor->dense_slots; left; left &= left - 1) {
    int slot = __builtin_ctzll(left);
    cursor->slots[slot] += cursor->block.length * loop->program->sizes[slot];
  }
  next_block(loop->walk, &cursor->block);
}

static inline void apply_step(const Step *step, char *const *slots, int64_t length) {
  step->operation->loop(slots[step->result], slots[step->operands[0]], slots[step->operands[1]],
                        slots[step->operands[2]], length);
}

static void apply_steps(const ElementProgram *program, char *const *slots, int64_t length) {
  const Step *end = program->steps + program->step_count;
  if (program->compiled) {
    program->compiled(slots, length);
    for (const Step *step = program->steps; program->sums && step < end; step++) {
      if (step->operation->op == OP_Sum) {
        apply_step(step, slots, length);
      }
    }
    return;
  }
  for (const Step *step = program->steps; step < end;) {
    if (step->chain) {
      program->run_chain(step->chain, slots, length);
      step += step->chained_steps;
    } else {
      apply_step(step++, slots, length);
    }
  }
}

/* Sums go to `sums`, or if that is NULL, to their outputs. */
static void run_blocks(const BlockLoop *loop, int64_t begin, int64_t end, double *sums) {
  alignas(64) char scratch[WALK_SCRATCH_BYTES + ELEMENT_MOST_INPUTS * GATHER_OVERRUN];
  Cursor cursor;
  locate_block(loop->walk, begin, &cursor.block);
  start_cursor(loop, &cursor, scratch, sums);
  for (int64_t index = begin; index < end; index++) {
    if (index > begin) {
      advance_cursor(loop, &cursor);
    }
    fetch_scattered(loop->walk, &cursor);
    apply_steps(loop->program, cursor.slots, cursor.block.length);
  }
}

static void run_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const BlockLoop *loop = context;
  const Walk *walk = loop->walk;
  if (loop->program->compiled_rows) {
    int64_t rows = walk->blocks_per_row ? 1 : walk->block_length / walk->row_length;
    loop->program->compiled_rows(loop->data, begin * rows, lesser(end * rows, walk->row_count));
  } else {
    run_blocks(loop, begin, end, NULL);
  }
}

static void run_pieces(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const BlockLoop *loop = context;
  int64_t blocks = loop->walk->block_count;
  for (int64_t piece = begin; piece < end; piece++) {
    run_blocks(loop, blocks * piece / loop->piece_count, blocks * (piece + 1) / loop->piece_count,
               loop->sums[piece]);
  }
}

static void run_in_parallel(const ElementProgram *program, const Walk *walk, char *const *data) {
  double traffic = TRAFFIC_COST * (program->input_count + program->output_count);
  double cost = (double)walk->count * (program->cost + traffic);
  BlockLoop job = {program, walk, data};
  if (!program->sums) {
    if (walk->block_count > 0) {
      parallel_for(walk->block_count, cost / (double)walk->block_count, run_range, &job);
    }
    return;
  }
  double sums[MOST_PIECES][ELEMENT_MOST_OUTPUTS];
  job.sums = sums;
  job.piece_count = lesser((walk->block_count + 3) / 4, MOST_PIECES);
  if (job.piece_count > 0) {
    parallel_for(job.piece_count, cost / (double)job.piece_count, run_pieces, &job);
  }
  for (int i = 0; i < program->output_count; i++) {
    if (program->sums >> i & 1) {
      double *total = (double *)data[program->input_count + i];
      *total = 0;
      for (int64_t piece = 0; piece < job.piece_count; piece++) {
        *total += sums[piece][i];
      }
    }
  }
}

void block_loop_run(const ElementProgram *program, const Walk *walk, char *const *data) {
  if (walk->block_count == 1 && program->compiled_rows) {
    program->compiled_rows(data, 0, walk->row_count);
  } else if (walk->block_count == 1) {
    run_blocks(&(BlockLoop){program, walk, data}, 0, 1, NULL);
  } else {
    run_in_parallel(program, walk, data);
  }
}
