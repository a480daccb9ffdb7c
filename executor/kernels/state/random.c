/* Random numbers, the same as TensorFlow's for the same seeds.
 *
 * An op is a source of Philox blocks and a distribution. Elements come in groups that each start at
 * a counter of their own, so the numbers do not depend on how threads share the work. */
#include <math.h>

#include "executor/elements/operation.h"
#include "executor/kernels/array/strided.h"
#include "executor/kernels/state/random_source.h"
#include "executor/threads/parallel.h"
#include "executor/vector/random_loops.h"
#include "functions/support/arithmetic.h"

typedef struct Draw Draw;

/* Fills elements [first, end), which are one group, from `words`. */
typedef void Distribution(const Draw *draw, Words *words, int64_t first, int64_t end);

struct Draw {
  Distribution *distribution;
  Tensor *output;
  Philox start;
  uint64_t blocks_per_group;
  uint64_t least; /* Of an integer. */
  uint64_t range; /* 0 for all integers. */
};

static bool is_wide(const Tensor *tensor) {
  return tensor->element_size == 8;
}

/* A group is as many elements as one block can make. */
static int group_size(const Tensor *tensor) {
  return is_wide(tensor) ? 2 : 4;
}

/* Only for 16-bit floats, since the others are drawn in vectors. */
static void draw_uniform(const Draw *draw, Words *words, int64_t first, int64_t end) {
  Tensor *output = draw->output;
  for (int64_t index = first; index < end; index++) {
    uint32_t steps = output->dtype == DTYPE_FLOAT16 ? 1 << 10 : 1 << 7;
    tensor_set_real(output, index, (double)(next_word(words) % steps) / steps);
  }
}

static void draw_integers(const Draw *draw, Words *words, int64_t first, int64_t end) {
  for (int64_t index = first; index < end; index++) {
    uint64_t bits = next_word(words);
    if (is_wide(draw->output)) {
      bits = join_words(bits, next_word(words));
    }
    bits = draw->least + (draw->range ? bits % draw->range : bits);
    tensor_set_index(draw->output, index, (int64_t)bits);
  }
}

static void draw_within(const Draw *draw, Words *words, int64_t first, int64_t end, double bound) {
  while (first < end) {
    double pair[2];
    next_normals(words, is_wide(draw->output), pair);
    for (int which = 0; which < 2 && first < end; which++) {
      if (fabs(pair[which]) < bound) {
        tensor_set_real(draw->output, first++, pair[which]);
      }
    }
  }
}

static void draw_normal(const Draw *draw, Words *words, int64_t first, int64_t end) {
  draw_within(draw, words, first, end, INFINITY);
}

static void draw_truncated(const Draw *draw, Words *words, int64_t first, int64_t end) {
  draw_within(draw, words, first, end, 2);
}

static bool is_in_vectors(const Draw *draw) {
  return (draw->distribution == draw_uniform || draw->distribution == draw_normal) &&
         (draw->output->dtype == DTYPE_FLOAT32 || draw->output->dtype == DTYPE_FLOAT64);
}

static void draw_groups(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Draw *draw = context;
  int size = group_size(draw->output);
  if (is_in_vectors(draw)) {
    Philox philox = draw->start;
    philox_skip(&philox, begin);
    int64_t count = lesser(end * size, draw->output->count) - begin * size;
    VECTOR_SELECT_WIDEST(random_loops)
        ->draw(philox, tensor_at(draw->output, begin * size), count, is_wide(draw->output),
               draw->distribution == draw_normal);
    return;
  }
  for (int64_t group = begin; group < end; group++) {
    Words words = {draw->start};
    philox_skip(&words.philox, (uint64_t)group * draw->blocks_per_group);
    draw->distribution(draw, &words, group * size, lesser((group + 1) * size, draw->output->count));
  }
}

static Status run_draw(KernelCall *call, Draw draw) {
  TRY(kernel_output(call, 0));
  draw.output = call->outputs[0];
  int64_t count = draw.output->count;
  int size = group_size(draw.output);
  TRY(take_source(call, 1, (uint64_t)count * PHILOX_BLOCKS_PER_ELEMENT, &draw.start));
  draw.blocks_per_group = draw.distribution == draw_truncated ? 64 * size : 1;
  parallel_for((count + size - 1) / size, is_in_vectors(&draw) ? 5 : 60, draw_groups, &draw);
  return STATUS_OK;
}

static Status run_uniform(KernelCall *call) {
  return run_draw(call, (Draw){draw_uniform});
}

static Status run_normal(KernelCall *call) {
  return run_draw(call, (Draw){draw_normal});
}

static Status run_truncated(KernelCall *call) {
  return run_draw(call, (Draw){draw_truncated});
}

static Status run_any_integers(KernelCall *call) {
  return run_draw(call, (Draw){draw_integers});
}

static Status run_integers(KernelCall *call) {
  Tensor *const *bounds = call->inputs + call->node->input_count - 2;
  int64_t least = tensor_index(bounds[0], 0);
  int64_t limit = tensor_index(bounds[1], 0);
  bool is_empty =
      dtype_is_unsigned(bounds[0]->dtype) ? (uint64_t)least >= (uint64_t)limit : least >= limit;
  if (is_empty && shape_count(&call->types[0].shape) != 0) {
    return status_invalid("minval must be below maxval, but they are %lld and %lld",
                          (long long)least, (long long)limit);
  }
  return run_draw(call, (Draw){draw_integers, .least = least, .range = (uint64_t)limit - least});
}

/* Sets `totals` to the running sums of one row's weights. A logit that is not finite has none. */
static void sum_weights(const Tensor *logits, int64_t row, int64_t classes, double *totals) {
  double most = -INFINITY;
  for (int64_t index = 0; index < classes; index++) {
    int64_t at = row * classes + index;
    double logit = logits->dtype == DTYPE_FLOAT32 ? ((const float *)logits->data)[at]
                                                  : tensor_get_real(logits, at);
    totals[index] = isfinite(logit) ? logit : -INFINITY;
    most = totals[index] > most ? totals[index] : most;
  }
  for (int64_t index = 0; isfinite(most) && index < classes; index++) {
    totals[index] -= most;
  }
  operation_find(OP_Exp, DTYPE_FLOAT64, DTYPE_FLOAT64)->loop(totals, totals, NULL, NULL, classes);
  double total = 0;
  for (int64_t index = 0; index < classes; index++) {
    totals[index] = total += totals[index];
  }
}

static Status run_multinomial(KernelCall *call) {
  TRY(kernel_output(call, 0));
  const Tensor *logits = call->inputs[0];
  Tensor *output = call->outputs[0];
  int64_t rows = output->count ? output->shape.dims[0] : 0;
  int64_t samples = output->shape.dims[1];
  int64_t classes = logits->shape.dims[1];
  uint64_t reserved = 2 * rows * ((samples + 3) / 4 * 4); /* A sample takes two words. */
  Words words = {0};
  TRY(take_source(call, 2, reserved * PHILOX_BLOCKS_PER_ELEMENT, &words.philox));
  Tensor *scratch;
  TRY(tensor_create(DTYPE_FLOAT64, &SHAPE(rows ? classes : 0), &scratch));
  double *totals = scratch->data;
  for (int64_t row = 0; row < rows; row++) {
    sum_weights(logits, row, classes, totals);
    for (int64_t sample = 0; sample < samples; sample++) {
      double bound = next_unit_double(&words) * totals[classes - 1];
      tensor_set_index(output, row * samples + sample, first_above(totals, classes, bound));
    }
  }
  tensor_release(scratch);
  return STATUS_OK;
}

static Status run_shuffle(KernelCall *call) {
  Tensor *input = call->inputs[0];
  int64_t rows = input->count > 1 ? input->shape.dims[0] : 0;
  if (rows < 2) {
    call->outputs[0] = tensor_retain(input);
    return STATUS_OK;
  }
  Words words = {0};
  TRY(take_source(call, 1, (uint64_t)(rows + 2) / 4, &words.philox));
  TRY(kernel_output(call, 0));
  Tensor *scratch;
  TRY(tensor_create(DTYPE_INT64, &SHAPE(rows), &scratch));
  int64_t *order = scratch->data;
  for (int64_t row = 0; row < rows; row++) {
    order[row] = row;
  }
  int64_t width = input->count / rows;
  for (int64_t row = 0; row < rows; row++) {
    int64_t chosen = row + next_word(&words) % (rows - row);
    tensor_copy_elements(call->outputs[0], row * width, input, order[chosen] * width, width);
    order[chosen] = order[row];
  }
  tensor_release(scratch);
  return STATUS_OK;
}

static Status run_algorithm(KernelCall *call) {
  return tensor_create_scalar(DTYPE_INT32, PHILOX_ALGORITHM,
                              &call->outputs[call->node->output_count - 1]);
}

static Status run_key_and_counter(KernelCall *call) {
  Philox philox = philox_of_seeds(call->inputs[0]);
  uint64_t counter[] = {philox.low, philox.high};
  TRY(tensor_create_from(DTYPE_UINT64, &SHAPE(1), &philox.key, &call->outputs[0]));
  TRY(tensor_create_from(DTYPE_UINT64, &SHAPE(2), counter, &call->outputs[1]));
  return call->node->output_count > 2 ? run_algorithm(call) : STATUS_OK;
}

const Kernel random_kernels[] = {
    {OP_RandomUniform, run_uniform, prepare_stream},
    {OP_RandomUniformInt, run_integers, prepare_stream},
    {OP_RandomStandardNormal, run_normal, prepare_stream},
    {OP_TruncatedNormal, run_truncated, prepare_stream},
    {OP_Multinomial, run_multinomial, prepare_stream},
    {OP_RandomShuffle, run_shuffle, prepare_stream},
    {OP_StatelessShuffle, run_shuffle},
    {OP_StatelessRandomUniform, run_uniform},
    {OP_StatelessRandomUniformInt, run_integers},
    {OP_StatelessRandomUniformFullInt, run_any_integers},
    {OP_StatelessRandomNormal, run_normal},
    {OP_StatelessTruncatedNormal, run_truncated},
    {OP_StatelessMultinomial, run_multinomial},
    {OP_StatelessRandomGetKeyCounter, run_key_and_counter},
    {OP_StatelessRandomGetAlg, run_algorithm},
    {OP_StatelessRandomGetKeyCounterAlg, run_key_and_counter},
    {OP_StatelessRandomUniformV2, run_uniform},
    {OP_StatelessRandomUniformIntV2, run_integers},
    {OP_StatelessRandomUniformFullIntV2, run_any_integers},
    {OP_StatelessRandomNormalV2, run_normal},
    {OP_StatelessTruncatedNormalV2, run_truncated},
    {0},
};
