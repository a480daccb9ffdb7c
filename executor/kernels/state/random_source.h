/* Where random ops get their numbers. A source of Philox blocks is the node's own stream in the
 * session, a pair of seeds, or a key and a counter. */
#ifndef WHORL_EXECUTOR_KERNELS_STATE_RANDOM_SOURCE_H
#define WHORL_EXECUTOR_KERNELS_STATE_RANDOM_SOURCE_H

#include "executor/kernel.h"
#include "executor/kernels/state/philox.h"

/* Plans a node that has a stream. */
KernelPrepare prepare_stream;

/* Scrambles two seeds, so that neighbouring ones give unrelated streams. */
Philox philox_of_seeds(const Tensor *seeds);

/* Where a call starts, if it uses `blocks` of the stream that prepare_stream planned. */
Philox stream_take(const void *plan, uint64_t blocks);

/* All that there is to a stream, so that it can be saved and taken up again. */
typedef struct {
  uint64_t key;
  uint64_t high;
  uint64_t used;
} StreamPosition;

/* Calls `visit` on each stream, and keeps what that changes. No run may be in progress. */
typedef Status StreamVisitor(void *context, const char *name, StreamPosition *position);
MUST_CHECK Status streams_visit(State *state, StreamVisitor *visit, void *context);

/* Makes the stream if need be. */
MUST_CHECK Status stream_restore(State *state, const char *name, StreamPosition position);

/* stream_take, if the node has a stream. Any other source is in `input` and after it. */
MUST_CHECK Status take_source(const KernelCall *call, int input, uint64_t blocks,
                              Philox *out_philox);

/* Hands out a generator's words one by one. */
typedef struct {
  Philox philox;
  uint32_t words[4];
  int left;
} Words;

static inline uint32_t next_word(Words *words) {
  if (words->left == 0) {
    philox_next(&words->philox, words->words);
    words->left = 4;
  }
  return words->words[4 - words->left--];
}

static inline double next_unit_double(Words *words) {
  uint32_t first = next_word(words);
  return unit_double(join_words(first, next_word(words)));
}

/* Two normal numbers, in float64 or in float32. */
void next_normals(Words *words, bool is_wide, double out_pair[2]);

/* The position of the first of these rising totals that is above `bound`, or `count`. */
int64_t first_above(const double *totals, int64_t count, double bound);

#endif
