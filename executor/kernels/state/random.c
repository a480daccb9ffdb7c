/* Random numbers, the same as TensorFlow's for the same seeds.
 *
 * An op is a source of Philox blocks and a distribution. The source is the node's own stream in the
 * session, a pair of seeds, or a key and a counter. Elements come in groups that each start at a
 * counter of their own, so the numbers do not depend on how threads share the work. */
#include <math.h>
#include <sys/random.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/state/philox.h"
#include "executor/objects/handle.h"
#include "executor/threads/parallel.h"
#include "executor/vector/random_loops.h"

/* Sources. */

typedef struct {
  Object object;
  Philox start;
  atomic_ullong used; /* In blocks. */
} Stream;

static void stream_destroy(Object *object) {
  memory_free(object);
}

static const ObjectClass stream_class = {"random stream", stream_destroy};

static Status stream_create(const void *argument, Object **out_object) {
  const Node *node = argument;
  uint64_t seeds[] = {attrs_int(node->attrs, "seed"), attrs_int(node->attrs, "seed2")};
  if (seeds[0] == 0 && seeds[1] == 0 && getrandom(seeds, sizeof seeds, 0) != sizeof seeds) {
    return status_error(CODE_UNAVAILABLE, "the system gave no random seed");
  }
  Stream *stream;
  TRY(HEAP_NEW(&stream, 1));
  object_init(&stream->object, &stream_class);
  stream->start = (Philox){.key = seeds[0], .high = seeds[1]};
  *out_object = &stream->object;
  return STATUS_OK;
}

static Status prepare_stream(const KernelSetup *setup, const void **out_plan) {
  TRY(require_state(setup));
  Object *stream;
  TRY(state_obtain(setup->state, &stream_class, setup->identity, stream_create, setup->node,
                   &stream));
  *out_plan = stream;
  return STATUS_OK;
}

/* Scrambles two seeds, so that neighbouring ones give unrelated streams. */
static Philox philox_of_seeds(const Tensor *seeds) {
  Philox scrambler = {PHILOX_SEED_KEY, tensor_index(seeds, 0), tensor_index(seeds, 1)};
  uint32_t words[4];
  philox_next(&scrambler, words);
  return (Philox){.key = join_words(words[0], words[1]), .high = join_words(words[2], words[3])};
}

/* Where a call starts. A stream gives up `blocks`; any other source is in `input` and after it. */
static Status take_source(const KernelCall *call, int input, uint64_t blocks, Philox *out_philox) {
  Stream *stream = (Stream *)call->plan;
  if (stream) {
    *out_philox = stream->start;
    philox_skip(out_philox, atomic_fetch_add(&stream->used, blocks));
  } else if (call->inputs[input]->count == 2) {
    *out_philox = philox_of_seeds(call->inputs[input]);
  } else {
    TRY(philox_check_algorithm(tensor_index(call->inputs[input + 2], 0)));
    const uint64_t *counter = call->inputs[input + 1]->data;
    *out_philox = (Philox){*(const uint64_t *)call->inputs[input]->data, counter[0], counter[1]};
  }
  return STATUS_OK;
}

/* Hands out a generator's words one by one. */
typedef struct {
  Philox philox;
  uint32_t words[4];
  int left;
} Words;

static uint32_t next_word(Words *words) {
  if (words->left == 0) {
    philox_next(&words->philox, words->words);
    words->left = 4;
  }
  return words->words[4 - words->left--];
}

/* Distributions. */

static double next_unit_double(Words *words) {
  uint32_t first = next_word(words);
  return unit_double(join_words(first, next_word(words)));
}

/* Two normal numbers, in float64 or in float32. */
static void next_normals(Words *words, bool is_wide, double out_pair[2]) {
  double x = is_wide ? next_unit_double(words) : unit_float(next_word(words));
  double y = is_wide ? next_unit_double(words) : unit_float(next_word(words));
  VECTOR_SELECT_WIDEST(random_loops)->normal_pair(x, y, is_wide, out_pair);
}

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

static void draw_uniform(const Draw *draw, Words *words, int64_t first, int64_t end) {
  Tensor *output = draw->output;
  for (int64_t index = first; index < end; index++) {
    if (output->dtype == DTYPE_FLOAT32) {
      ((float *)output->data)[index] = unit_float(next_word(words));
    } else if (output->dtype == DTYPE_FLOAT64) {
      ((double *)output->data)[index] = next_unit_double(words);
    } else {
      uint32_t steps = output->dtype == DTYPE_FLOAT16 ? 1 << 10 : 1 << 7;
      tensor_set_real(output, index, (double)(next_word(words) % steps) / steps);
    }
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
    int64_t whole = end * size <= draw->output->count ? end - begin : end - begin - 1;
    VECTOR_SELECT_WIDEST(random_loops)
        ->draw_blocks(philox, tensor_at(draw->output, begin * size), whole, is_wide(draw->output),
                      draw->distribution == draw_normal);
    begin += whole;
  }
  for (int64_t group = begin; group < end; group++) {
    Words words = {draw->start};
    philox_skip(&words.philox, (uint64_t)group * draw->blocks_per_group);
    int64_t stop = (group + 1) * size;
    draw->distribution(draw, &words, group * size,
                       stop < draw->output->count ? stop : draw->output->count);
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
    totals[index] = tensor_get_real(logits, row * classes + index);
    most = isfinite(totals[index]) && totals[index] > most ? totals[index] : most;
  }
  double total = 0;
  for (int64_t index = 0; index < classes; index++) {
    total += isfinite(totals[index]) ? exp(totals[index] - most) : 0;
    totals[index] = total;
  }
}

static int64_t first_above(const double *totals, int64_t count, double bound) {
  int64_t low = 0;
  while (low < count) {
    int64_t middle = low + (count - low) / 2;
    if (totals[middle] > bound) {
      count = middle;
    } else {
      low = middle + 1;
    }
  }
  return low;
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
  TRY(take_source(call, 0, (uint64_t)(rows + 2) / 4, &words.philox));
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
