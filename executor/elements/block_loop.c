/* An input whose elements for a block lie together is read where it is; any other is first
 * gathered into scratch memory. */
#include "executor/elements/block_loop.h"

#include <stdalign.h>

#include "executor/elements/fetch.h"
#include "executor/threads/parallel.h"
#include "executor/vector/gather_loops.h"
#include "functions/support/arithmetic.h"

static const double TRAFFIC_COST = 0.03; /* Nanoseconds to move an element to or from memory. */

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
  block->length = lesser(walk->block_length, block->end - block->position);
  if (walk->blocks_per_row) {
    block->length = lesser(block->length, walk->row_length - column);
  }
}

/* Moves the indices on by `count` elements. */
static void advance_indices(const Shape *space, int64_t *indices, int64_t count) {
  for (int axis = space->rank - 1; axis >= 0 && count > 0; axis--) {
    int64_t sum = indices[axis] + count;
    int64_t size = space->dims[axis];
    count = sum < size ? 0 : sum == size ? 1 : sum / size;
    indices[axis] = sum - count * size;
  }
}

static int64_t position_of_block(const Walk *walk, int64_t index) {
  int64_t per_row = walk->blocks_per_row;
  return per_row ? index / per_row * walk->row_length + index % per_row * walk->block_length
                 : lesser(index * walk->block_length, walk->count);
}

static void fetch_scattered(const Walk *walk, Cursor *cursor) {
  for (int i = 0; i < cursor->scattered_count; i++) {
    const Scattered *input = &cursor->scattered[i];
    cursor->slots[input->slot] = fetch_block(input, walk, &cursor->block);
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
    VECTOR_SELECT_WIDEST(element_loops)
        ->fill(buffer, element, (size_t)input.size, lesser(walk->block_length, walk->count));
    cursor->slots[slot] = buffer;
  } else if (access->kind == ACCESS_ROW && !walk->blocks_per_row) {
    cursor->slots[slot] = fetch_block(&input, walk, &cursor->block);
  } else {
    if (access->kind == ACCESS_INDEXED) {
      input.runs = (const int32_t *)loop->data[program->input_count + program->output_count + slot];
    }
    cursor->scattered[cursor->scattered_count++] = input;
  }
  return true;
}

static void start_cursor(const BlockLoop *loop, Cursor *cursor, char *scratch) {
  const ElementProgram *program = loop->program;
  cursor->dense_slots = 0;
  cursor->scattered_count = 0;
  int slot = 0;
  for (; slot < program->input_count; slot++) {
    scratch +=
        start_input(loop, cursor, slot, scratch) ? loop->walk->buffer_bytes + GATHER_OVERRUN : 0;
  }
  for (int output = 0; output < program->output_count; output++, slot++) {
    if (program->transients >> output & 1) {
      cursor->slots[slot] = scratch;
      scratch += loop->walk->buffer_bytes;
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
  Block *block = &cursor->block;
  block->position += block->length;
  advance_indices(&loop->walk->space, block->indices, block->length);
  measure_block(loop->walk, block);
}

static inline void apply_step(const Step *step, char *const *slots, int64_t length) {
  step->operation->loop(slots[step->result], slots[step->operands[0]], slots[step->operands[1]],
                        slots[step->operands[2]], length);
}

static void apply_steps(const ElementProgram *program, char *const *slots, int64_t length) {
  const Step *end = program->steps + program->step_count;
  if (program->compiled) {
    program->compiled(slots, length);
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

/* Some of the elements, from one thread. */
typedef struct {
  int64_t begin;
  int64_t end;
  const Pieces *pieces; /* Or NULL. */
  int piece;
} Range;

static void run_blocks(const BlockLoop *loop, Range range) {
  alignas(64) char scratch[WALK_SCRATCH_BYTES + ELEMENT_MOST_INPUTS * GATHER_OVERRUN];
  Cursor cursor;
  Block *block = &cursor.block;
  *block = (Block){range.begin, .end = range.end};
  advance_indices(&loop->walk->space, block->indices, range.begin);
  measure_block(loop->walk, block);
  start_cursor(loop, &cursor, scratch);
  for (;; advance_cursor(loop, &cursor)) {
    fetch_scattered(loop->walk, &cursor);
    apply_steps(loop->program, cursor.slots, block->length);
    if (range.pieces) {
      range.pieces->take(range.pieces->context, range.piece,
                         cursor.slots + loop->program->input_count, block->position, block->length);
    }
    if (block->position + block->length == range.end) {
      return;
    }
  }
}

/* Native code reads the inputs where they lie, so only transient outputs need scratch memory. */
static void run_compiled_piece(const BlockLoop *loop, Range range) {
  alignas(64) char scratch[WALK_SCRATCH_BYTES];
  const ElementProgram *program = loop->program;
  const Walk *walk = loop->walk;
  int inputs = program->input_count;
  char *slots[ELEMENT_MOST_INPUTS + ELEMENT_MOST_OUTPUTS];
  char *outputs[ELEMENT_MOST_OUTPUTS];
  memcpy(slots, loop->data, (size_t)(inputs + program->output_count) * sizeof *slots);
  for (int i = 0, used = 0; i < program->output_count; i++) {
    if (program->transients >> i & 1) {
      slots[inputs + i] = outputs[i] = scratch + used++ * walk->buffer_bytes;
    }
  }
  /* Blocks end where the interpreter's do, so that sums have the same bits. */
  int64_t rows = walk->blocks_per_row ? 1 : walk->block_length / walk->row_length;
  int64_t end = range.end / walk->row_length;
  for (int64_t row = range.begin / walk->row_length; row < end; row += rows) {
    int64_t count = lesser(rows, end - row);
    program->compiled_rows(slots, row, row + count);
    for (int i = 0; i < program->output_count; i++) {
      if (!(program->transients >> i & 1)) {
        outputs[i] = slots[inputs + i] + row * walk->row_length * program->sizes[inputs + i];
      }
    }
    range.pieces->take(range.pieces->context, range.piece, outputs, row * walk->row_length,
                       count * walk->row_length);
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
    run_blocks(loop, (Range){position_of_block(walk, begin), position_of_block(walk, end)});
  }
}

static double cost_of(const BlockLoop *loop) {
  const ElementProgram *program = loop->program;
  double traffic = TRAFFIC_COST * (program->input_count + program->output_count);
  return (double)loop->walk->count * (program->cost + traffic);
}

void block_loop_run(const ElementProgram *program, const Walk *walk, char *const *data) {
  BlockLoop loop = {program, walk, data};
  if (walk->block_count == 1 && program->compiled_rows) {
    program->compiled_rows(data, 0, walk->row_count);
  } else if (walk->block_count == 1) {
    run_blocks(&loop, (Range){0, walk->count});
  } else if (walk->block_count > 0) {
    parallel_for(walk->block_count, cost_of(&loop) / (double)walk->block_count, run_range, &loop);
  }
}

typedef struct {
  const BlockLoop *loop;
  const Pieces *pieces;
} PieceLoop;

static void run_pieces(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const BlockLoop *loop = ((const PieceLoop *)context)->loop;
  const Pieces *pieces = ((const PieceLoop *)context)->pieces;
  int64_t grains = loop->walk->count / pieces->grain;
  for (int64_t piece = begin; piece < end; piece++) {
    Range range = {grains * piece / pieces->count * pieces->grain,
                   grains * (piece + 1) / pieces->count * pieces->grain, pieces, (int)piece};
    (loop->program->compiled_rows ? run_compiled_piece : run_blocks)(loop, range);
  }
}

void block_loop_run_pieces(const BlockLoop *loop, const Pieces *pieces) {
  PieceLoop job = {loop, pieces};
  if (loop->walk->count > 0 && pieces->count == 1) {
    run_pieces(&job, 0, 1, 0);
  } else if (loop->walk->count > 0) {
    parallel_for(pieces->count, cost_of(loop) / pieces->count, run_pieces, &job);
  }
}
