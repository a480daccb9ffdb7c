/* The elements are cut into pieces by their shape alone, so that the bits of a sum do not depend on
 * the threads. A reduction sees them as slabs of [size, inner], each of which gives one row. Where
 * there are many slabs, a piece holds whole ones and writes straight to the output. Where there are
 * few, each piece has an output of its own, and those are combined at the end. */
#include "executor/kernels/math/fused_reductions.h"

#include <stdalign.h>

#include "functions/support/arithmetic.h"

enum {
  MOST_PIECES = 32,
  LEAST_PIECE = 1 << 14,     /* In elements. */
  MANY_SLABS = 8,            /* Enough to share among threads. */
  LEAST_PIECE_ROWS = 32,     /* So many pay for a piece's own output. */
  MOST_ROWS_IN_ORDER = 4096, /* Rows are added one by one, so the error grows with their number. */
};

static bool is_total(const Node *node, ReducedAxes axes) {
  return (node->op == OP_Sum || node->op == OP_Mean) && dtype_is_floating(node->types[0].dtype) &&
         axes.outer == 1 && axes.inner == 1;
}

bool reduction_closes_chain(const Node *node) {
  DType dtype = node->types[0].dtype;
  ReducedAxes axes = reduced_axes(node);
  if (!reduce_loops_of(dtype) || (node->op == OP_Mean && !dtype_is_floating(dtype))) {
    return false;
  }
  if (is_total(node, axes) || axes.size == UNKNOWN) {
    return is_total(node, axes);
  }
  if (axes.outer >= MANY_SLABS) {
    return axes.inner == 1 || axes.size <= MOST_ROWS_IN_ORDER;
  }
  bool can_be_shared = axes.size >= (int64_t)4 * LEAST_PIECE_ROWS;
  return (can_be_shared || axes.outer * axes.size * axes.inner < (int64_t)4 * LEAST_PIECE) &&
         (axes.inner == 1 || axes.size <= (int64_t)MOST_PIECES * MOST_ROWS_IN_ORDER);
}

Reduction reduction_plan(const Node *node, int value, int output) {
  DType dtype = node->types[0].dtype;
  Reduction reduction = {value,
                         output,
                         node->op == OP_Mean,
                         reduced_axes(node),
                         {combine_of_reduction(node->op), reduce_loops_of(dtype)}};
  if (is_total(node, reduction.axes)) {
    reduction.total = operation_find(OP_Sum, dtype, dtype)->loop;
  }
  return reduction;
}

typedef struct {
  const Reduction *reductions;
  int count;
  Tensor *const *outputs;
  Tensor *partials[ELEMENT_MOST_OUTPUTS]; /* An output for each piece, or NULL. */
  /* By piece and reduction. A piece's row is cache lines of its own. */
  alignas(64) double totals[MOST_PIECES][16];
} Job;

_Static_assert(ELEMENT_MOST_OUTPUTS <= 16, "a row of totals is too short");

/* Takes a run that begins at `position` in a slab and ends within it. Gives how much it took. */
static int64_t take_part(const Reduction *reduction, char *row, const char *source, int64_t bytes,
                         int64_t position, int64_t length) {
  const ReduceLoops *loops = reduction->combiner.loops;
  Combine how = reduction->combiner.how;
  int64_t inner = reduction->axes.inner;
  int64_t column = position % inner;
  if (column > 0 || length < 2 * inner) {
    length = lesser(length, inner - column);
    loops->combine(how, row + column * bytes, source, length);
    return length;
  }
  double reduced[WALK_LONGEST_BLOCK / 2];
  if (inner == 1) {
    loops->reduce_rows(how, reduced, source, 1, length);
  } else {
    loops->reduce_columns(how, reduced, source, length / inner, inner, inner);
  }
  loops->combine(how, row, reduced, inner);
  return length - length % inner;
}

static void take_slabs(const Reduction *reduction, char *rows, const char *source, int64_t bytes,
                       int64_t count) {
  const ReduceLoops *loops = reduction->combiner.loops;
  ReducedAxes axes = reduction->axes;
  if (axes.inner == 1) {
    loops->reduce_rows(reduction->combiner.how, rows, source, count, axes.size);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    loops->reduce_columns(reduction->combiner.how, rows + i * axes.inner * bytes,
                          source + i * axes.size * axes.inner * bytes, axes.size, axes.inner,
                          axes.inner);
  }
}

static void take_elements(const Reduction *reduction, char *target, const char *source,
                          int64_t bytes, int64_t position, int64_t length) {
  int64_t slab = reduction->axes.size * reduction->axes.inner;
  while (length > 0) {
    char *row = target + position / slab * reduction->axes.inner * bytes;
    int64_t within = position % slab;
    int64_t taken = within == 0 ? length - length % slab : 0;
    if (taken > 0) {
      take_slabs(reduction, row, source, bytes, taken / slab);
    } else {
      taken = take_part(reduction, row, source, bytes, within, lesser(length, slab - within));
    }
    source += taken * bytes;
    position += taken;
    length -= taken;
  }
}

static void take_block(void *context, int piece, char *const *values, int64_t position,
                       int64_t length) {
  Job *job = context;
  for (int i = 0; i < job->count; i++) {
    const Reduction *reduction = &job->reductions[i];
    const char *source = values[reduction->value];
    const Tensor *output = job->outputs[reduction->output];
    if (reduction->total) {
      reduction->total(&job->totals[piece][i], source, source, source, length);
    } else {
      char *target =
          job->partials[i] ? tensor_at(job->partials[i], piece * output->count) : output->data;
      take_elements(reduction, target, source, output->element_size, position, length);
    }
  }
}

static bool has_few_slabs(const Reduction *reduction) {
  return !reduction->total && reduction->axes.outer < MANY_SLABS;
}

static Pieces cut_pieces(Job *job, const Walk *walk) {
  int64_t count = lesser(walk->count / LEAST_PIECE, MOST_PIECES);
  int64_t grain = walk_grain(walk);
  for (int i = 0; i < job->count; i++) {
    ReducedAxes axes = job->reductions[i].axes;
    if (has_few_slabs(&job->reductions[i])) {
      count = lesser(count, axes.size / LEAST_PIECE_ROWS);
      grain = greater(grain, axes.inner);
    } else if (!job->reductions[i].total) {
      grain = greater(grain, axes.size * axes.inner);
    }
  }
  return (Pieces){(int)greater(lesser(count, walk->count / grain), 1), grain, take_block, job};
}

static Status begin_reductions(Job *job, int pieces) {
  memset(job->totals, 0, (size_t)pieces * sizeof *job->totals);
  for (int i = 0; i < job->count; i++) {
    const Reduction *reduction = &job->reductions[i];
    Tensor *target = job->outputs[reduction->output];
    if (pieces > 1 && has_few_slabs(reduction)) {
      TRY(tensor_create(target->dtype, &SHAPE(pieces, target->count), &job->partials[i]));
      target = job->partials[i];
    }
    if (!reduction->total) {
      fill_identity(target, reduction->combiner.how, false);
    }
  }
  return STATUS_OK;
}

static void end_reduction(const Job *job, int index, int pieces, int64_t count) {
  const Reduction *reduction = &job->reductions[index];
  Tensor *output = job->outputs[reduction->output];
  if (reduction->total) {
    double total = 0;
    for (int piece = 0; piece < pieces; piece++) {
      total += job->totals[piece][index];
    }
    tensor_set_real(output, 0, reduction->is_mean ? total / (double)count : total);
    return;
  }
  if (job->partials[index]) {
    combiner_reduce(&reduction->combiner, output, 0, job->partials[index], 0, pieces, output->count,
                    output->count);
  }
  if (reduction->is_mean) {
    divide_inexact(output, reduction->axes.size);
  }
}

Status reductions_run(const Reduction *reductions, int count, Tensor *const *outputs,
                      const BlockLoop *loop) {
  Job job; /* Its totals are too many to clear for each small tensor. */
  job.reductions = reductions;
  job.count = count;
  job.outputs = outputs;
  memset(job.partials, 0, sizeof job.partials);
  Pieces pieces = cut_pieces(&job, loop->walk);
  Status status = begin_reductions(&job, pieces.count);
  if (!status) {
    block_loop_run_pieces(loop, &pieces);
  }
  for (int i = 0; i < count; i++) {
    if (!status) {
      end_reduction(&job, i, pieces.count, loop->walk->count);
    }
    tensor_release(job.partials[i]);
  }
  return status;
}
