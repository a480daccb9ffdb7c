/* The gamma, Poisson and binomial distributions, with the same numbers as TensorFlow's for the same
 * seeds. Each sample starts at a counter of its own, and all of one parameter's come in a row. */
#include <math.h>

#include "executor/kernels/array/indices.h"
#include "executor/kernels/state/random_source.h"
#include "executor/objects/handle.h"
#include "executor/objects/variable.h"
#include "executor/threads/parallel.h"

/* A block makes two numbers, of which the second is used first. */
typedef struct {
  double pair[2];
  int left;
} Spare;

typedef struct {
  Words words;
  Spare uniforms;
  Spare normals;
} Generator;

static double next_uniform(Generator *generator) {
  Spare *spare = &generator->uniforms;
  if (spare->left == 0) {
    spare->left = 2;
    spare->pair[0] = next_unit_double(&generator->words);
    spare->pair[1] = next_unit_double(&generator->words);
  }
  return spare->pair[--spare->left];
}

static double next_normal(Generator *generator) {
  Spare *spare = &generator->normals;
  if (spare->left == 0) {
    next_normals(&generator->words, true, spare->pair);
    spare->left = 2;
  }
  return spare->pair[--spare->left];
}

static Generator generator_at(Philox start, int64_t sample, int blocks_per_sample) {
  philox_skip(&start, (uint64_t)sample * blocks_per_sample);
  return (Generator){{start}};
}

static double log_factorial(double count) {
  int sign;
  return lgamma_r(count + 1, &sign);
}

/* Gives sample number `sample` of those that begin at `start`. */
typedef double Sampler(Philox start, int64_t sample, const double *parameters);

/* Marsaglia and Tsang, "A simple method for generating gamma variables", 2000. */
static double sample_gamma(Philox start, int64_t sample, const double *parameters) {
  Generator generator = generator_at(start, sample, PHILOX_BLOCKS_PER_ELEMENT);
  double shape = parameters[0];
  if (!(shape > 0) || isinf(shape)) {
    return shape < 0 ? NAN : shape;
  }
  if (shape == 1) {
    return -log1p(-next_uniform(&generator));
  }
  double center = shape + (shape < 1 ? 2.0 / 3 : -1.0 / 3);
  double spread = 1.0 / 3 / sqrt(center);
  for (;;) {
    double normal = next_normal(&generator);
    double root = 1 + spread * normal;
    if (root <= 0) {
      continue;
    }
    double cube = root * root * root;
    double square = normal * normal;
    double chance = next_uniform(&generator);
    if (chance < 1 - 0.0331 * square * square ||
        log(chance) < square / 2 + center * (1 - cube + log(cube))) {
      return center * cube * (shape < 1 ? pow(next_uniform(&generator), 1 / shape) : 1);
    }
  }
}

/* Hoermann's transformed rejection (1993) draws from a hat of this form, and then tests the draw.
 */
typedef struct {
  double center;
  double tail;
  double width;
  double sure;   /* Up to this chance, a draw from the hat's middle needs no test. */
  double height; /* Of the hat, over the distribution. */
} Hat;

typedef struct {
  double count;
  bool is_sure;
  double level; /* The draw is accepted if the log of its probability is at least this. */
} Proposal;

static Proposal propose(Generator *generator, const Hat *hat) {
  double offset = next_uniform(generator) - 0.5;
  double chance = next_uniform(generator);
  double margin = 0.5 - fabs(offset);
  Proposal proposal = {floor((2 * hat->tail / margin + hat->width) * offset + hat->center),
                       margin >= 0.07 && chance <= hat->sure};
  if (!proposal.is_sure) {
    proposal.level = log(chance * hat->height / (hat->tail / (margin * margin) + hat->width));
  }
  return proposal;
}

static double sample_poisson(Philox start, int64_t sample, const double *parameters) {
  Generator generator = generator_at(start, sample, PHILOX_BLOCKS_PER_ELEMENT);
  double rate = parameters[0];
  if (!(rate >= 0) || isinf(rate)) {
    return rate < 0 ? NAN : rate;
  }
  if (rate < 10) { /* Counts the events until their waiting times add up to one. */
    double least = exp(-rate);
    int count = 0;
    for (double product = next_uniform(&generator); product > least; count++) {
      product *= next_uniform(&generator);
    }
    return count;
  }
  double width = 0.931 + 2.53 * sqrt(rate);
  Hat hat = {rate + 0.43, 0.02483 * width - 0.059, width, 0.9277 - 3.6224 / (width - 2),
             1.1239 + 1.1328 / (width - 3.4)};
  for (;;) {
    Proposal draw = propose(&generator, &hat);
    if (draw.is_sure || (draw.count >= 0 &&
                         draw.level <= draw.count * log(rate) - rate - log_factorial(draw.count))) {
      return draw.count;
    }
  }
}

/* For a chance of at most a half. */
static double count_successes(Philox start, int64_t sample, double trials, double chance) {
  enum { BLOCKS_FOR_FEW = 42 };
  if (trials * chance < 10) { /* Counts the successes until their waiting times pass the trials. */
    Generator generator = generator_at(start, sample, BLOCKS_FOR_FEW);
    int count = -1;
    for (double used = 0; used <= trials; count++) {
      used += ceil(log(next_uniform(&generator)) / log1p(-chance));
    }
    return count;
  }
  Generator generator = generator_at(start, sample, PHILOX_BLOCKS_PER_ELEMENT);
  double deviation = sqrt(trials * chance * (1 - chance));
  double width = 1.15 + 2.53 * deviation;
  Hat hat = {trials * chance + 0.5, 0.0248 * width + 0.01 * chance - 0.0873, width,
             0.92 - 4.2 / width, (2.83 + 5.1 / width) * deviation};
  double mode = floor((trials + 1) * chance);
  for (;;) {
    Proposal draw = propose(&generator, &hat);
    if (draw.is_sure) {
      return draw.count;
    }
    double ways = log_factorial(mode) + log_factorial(trials - mode) - log_factorial(draw.count) -
                  log_factorial(trials - draw.count);
    if (draw.count >= 0 && draw.count <= trials &&
        draw.level <= ways + (draw.count - mode) * log(chance / (1 - chance))) {
      return draw.count;
    }
  }
}

static double sample_binomial(Philox start, int64_t sample, const double *parameters) {
  double trials = parameters[0];
  double chance = parameters[1];
  if (trials <= 0 || chance <= 0) {
    return 0;
  }
  if (!(chance < 1) || !isfinite(trials)) {
    return isnan(chance) ? NAN : trials;
  }
  return chance <= 0.5 ? count_successes(start, sample, trials, chance)
                       : trials - count_successes(start, sample, trials, 1 - chance);
}

typedef struct {
  Sampler *sampler;
  Tensor *const *parameters; /* They are the node's last inputs. */
  int parameter_count;
  Shape batch; /* Theirs, broadcast. The output's shape ends with it. */
  Philox start;
  Tensor *output;
} Sampling;

static void sample_range(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const Sampling *sampling = context;
  int64_t members = shape_count(&sampling->batch);
  int64_t each = sampling->output->count / members;
  for (int64_t sample = begin; sample < end; sample++) {
    double parameters[2] = {0};
    for (int i = 0; i < sampling->parameter_count; i++) {
      const Tensor *given = sampling->parameters[i];
      parameters[i] =
          tensor_get_real(given, broadcast_index(given, &sampling->batch, sample / each));
    }
    tensor_set_real(sampling->output, sample % each * members + sample / each,
                    sampling->sampler(sampling->start, sample, parameters));
  }
}

/* The variable holds a counter of two words, low first, and a key. */
static Status take_from_variable(const KernelCall *call, uint64_t blocks, Philox *out_philox) {
  Object *object;
  TRY(input_resource(call, &variable_class, &object));
  TRY(philox_check_algorithm(tensor_index(call->inputs[1], 0)));
  Variable *variable = (Variable *)object;
  pthread_mutex_lock(&variable->lock);
  Tensor *old = variable->value;
  Status status = old && old->dtype == DTYPE_INT64 && old->count >= 3
                      ? tensor_clone(old, &variable->value)
                      : status_invalid("a generator needs three int64 of state");
  if (!status) {
    uint64_t *words = variable->value->data;
    Philox philox = *out_philox = (Philox){words[2], words[0], words[1]};
    philox_skip(&philox, blocks);
    words[0] = philox.low;
    words[1] = philox.high;
    tensor_release(old);
  }
  pthread_mutex_unlock(&variable->lock);
  return status;
}

static Status run_sampler(KernelCall *call, Sampler *sampler, int parameter_count) {
  TRY(kernel_output(call, 0));
  Sampling sampling = {sampler, call->inputs + call->node->input_count - parameter_count,
                       parameter_count, .output = call->outputs[0]};
  TRY(shape_broadcast(&sampling.parameters[0]->shape,
                      &sampling.parameters[parameter_count - 1]->shape, &sampling.batch));
  uint64_t count = (uint64_t)sampling.output->count;
  if (call->node->op == OP_StatefulRandomBinomial) {
    /* TensorFlow sets aside this much. */
    uint64_t reserved = 50 * (count + 3 * (uint64_t)shape_count(&sampling.batch));
    TRY(take_from_variable(call, reserved * PHILOX_BLOCKS_PER_ELEMENT, &sampling.start));
  } else {
    TRY(take_source(call, 1, count * PHILOX_BLOCKS_PER_ELEMENT, &sampling.start));
  }
  if (count > 0) {
    parallel_for((int64_t)count, 150, sample_range, &sampling);
  }
  return STATUS_OK;
}

static Status run_gamma(KernelCall *call) {
  return run_sampler(call, sample_gamma, 1);
}

static Status run_poisson(KernelCall *call) {
  return run_sampler(call, sample_poisson, 1);
}

static Status run_binomial(KernelCall *call) {
  return run_sampler(call, sample_binomial, 2);
}

const Kernel sampler_kernels[] = {
    {OP_RandomGamma, run_gamma, prepare_stream},
    {OP_StatelessRandomGammaV2, run_gamma},
    {OP_StatelessRandomGammaV3, run_gamma},
    {OP_RandomPoisson, run_poisson, prepare_stream},
    {OP_RandomPoissonV2, run_poisson, prepare_stream},
    {OP_StatelessRandomPoisson, run_poisson},
    {OP_StatelessRandomBinomial, run_binomial},
    {OP_StatefulRandomBinomial, run_binomial},
    {0},
};
