/* Samplers of candidate classes, for losses that look at only some classes. */
#include <math.h>

#include "executor/kernels/array/indices.h"
#include "executor/kernels/state/random_source.h"
#include "executor/objects/variable.h"
#include "functions/support/containers/table.h"

typedef struct {
  const void *stream;
  int64_t range;
  Tensor *totals;    /* The running sums of fixed weights, or NULL. */
  Variable *learned; /* Holds those of the weights that the node learns, or is NULL. */
} Plan;

static Status sum_fixed_weights(Attrs attrs, Tensor *totals, int64_t *out_possible) {
  const Attr *unigrams = attrs_find(attrs, "unigrams");
  int64_t reserved = attrs_int(attrs, "num_reserved_ids");
  int64_t shards = attrs_int(attrs, "num_shards");
  int64_t first = attrs_int(attrs, "shard");
  if (reserved < 0 || reserved > INT32_MAX || first < 0 || first >= shards || shards > INT32_MAX ||
      (reserved + unigrams->count - first + shards - 1) / shards != totals->count) {
    return status_invalid("range_max must be the number of classes in the shard");
  }
  double total = 0;
  *out_possible = 0;
  for (int64_t i = 0; i < totals->count; i++) {
    int64_t word = first + i * shards - reserved;
    double weight = word < 0 ? 0 : powf(unigrams->reals[word], attrs_float(attrs, "distortion"));
    if (!(weight >= 0) || isinf(weight)) {
      return status_invalid("the weight of class %lld is %g", (long long)i, weight);
    }
    *out_possible += total + weight > total;
    total += weight;
    tensor_set_real(totals, i, total);
  }
  return STATUS_OK;
}

static Status prepare_candidates(const KernelSetup *setup, const void **out_plan) {
  /* A class of their own keeps the learned weights out of the session's variables. */
  static const ObjectClass learned_class = {"learned distribution"};
  const Node *node = setup->node;
  Plan *plan;
  TRY(ARENA_NEW(setup->arena, &plan, 1));
  *out_plan = plan;
  TRY(prepare_stream(setup, &plan->stream));
  int64_t possible = plan->range = attrs_int(node->attrs, "range_max");
  if (*attrs_string(node->attrs, "vocab_file")) {
    return status_error(CODE_UNIMPLEMENTED, "Whorl lacks vocab_file; give the weights as unigrams");
  }
  if (node->op == OP_FixedUnigramCandidateSampler) {
    TRY(tensor_create(DTYPE_FLOAT64, &SHAPE(plan->range), &plan->totals));
    TRY(arena_adopt_tensor(setup->arena, plan->totals));
    TRY(sum_fixed_weights(node->attrs, plan->totals, &possible));
  } else if (node->op != OP_UniformCandidateSampler && node->op != OP_LogUniformCandidateSampler) {
    Object *object;
    TRY(state_obtain(setup->state, &learned_class, setup->identity, variable_create, "", &object));
    plan->learned = (Variable *)object;
  }
  if (possible < (attrs_bool(node->attrs, "unique") ? attrs_int(node->attrs, "num_sampled") : 1)) {
    return status_invalid("only %lld classes can be drawn, which is too few", (long long)possible);
  }
  return STATUS_OK;
}

typedef struct {
  Op op;
  int64_t range;
  const double *totals; /* Or NULL. */
  Words words;
} Distribution;

/* Draws again while the bits fall among those that would favour some results. */
static uint64_t next_below(Words *words, uint64_t limit, bool is_wide) {
  uint64_t least = limit & (limit - 1) ? (is_wide ? UINT64_MAX : UINT32_MAX) % limit + 1 : 0;
  for (;;) {
    uint64_t bits = next_word(words);
    bits = is_wide ? join_words(bits, next_word(words)) : bits;
    if (bits >= least) {
      return bits % limit;
    }
  }
}

static int64_t draw_class(Distribution *classes) {
  if (classes->op == OP_UniformCandidateSampler) {
    return (int64_t)next_below(&classes->words, classes->range, true);
  }
  if (!classes->totals) {
    double drawn = exp(next_unit_double(&classes->words) * log1p((double)classes->range));
    return (int64_t)(((uint64_t)drawn - 1) % (uint64_t)classes->range);
  }
  double total = classes->totals[classes->range - 1];
  double bound = classes->op == OP_FixedUnigramCandidateSampler
                     ? next_unit_double(&classes->words) * total
                     : (double)next_below(&classes->words, (uint64_t)total, total > UINT32_MAX);
  return first_above(classes->totals, classes->range - 1, bound);
}

static double chance_of(const Distribution *classes, int64_t class) {
  const double *totals = classes->totals;
  if (totals) {
    return (totals[class] - (class ? totals[class - 1] : 0)) / totals[classes->range - 1];
  }
  return classes->op == OP_UniformCandidateSampler
             ? 1 / (double)classes->range
             : log1p(1 / ((double)class + 1)) / log1p((double)classes->range);
}

static Status draw_candidates(const KernelCall *call, Distribution *classes, Arena *arena,
                              int64_t *out_tries) {
  enum { POLL_INTERVAL = 4096 };
  bool is_unique = attrs_bool(call->node->attrs, "unique");
  int64_t *drawn = call->outputs[0]->data;
  Table seen = {0};
  for (int64_t count = 0; count < call->outputs[0]->count;) {
    drawn[count] = draw_class(classes);
    if (!table_get(&seen, KEY_OF(drawn[count]))) {
      TRY(is_unique ? table_set(arena, &seen, KEY_OF(drawn[count]), drawn) : STATUS_OK);
      count++;
    }
    TRY(++*out_tries % POLL_INTERVAL == 0 ? kernel_poll(call) : STATUS_OK);
  }
  return STATUS_OK;
}

/* The expected counts are of the true classes, and then of the drawn ones. */
static Status sample(KernelCall *call, const Tensor *totals) {
  enum { BLOCKS_PER_CANDIDATE = 512 };
  const Plan *plan = call->plan;
  int64_t count = call->outputs[0]->count;
  Distribution classes = {call->node->op,
                          plan->range,
                          totals ? totals->data : NULL,
                          {stream_take(plan->stream, (uint64_t)count * BLOCKS_PER_CANDIDATE)}};
  Arena arena = {0};
  int64_t tries = 0;
  Status status = draw_candidates(call, &classes, &arena, &tries);
  arena_free(&arena);
  for (int output = 1; !status && output <= 2; output++) {
    const Tensor *asked = output == 1 ? call->inputs[0] : call->outputs[0];
    for (int64_t i = 0; i < asked->count; i++) {
      double chance = chance_of(&classes, tensor_index(asked, i));
      tensor_set_real(call->outputs[output], i,
                      tries == count ? chance * (double)count
                                     : -expm1((double)tries * log1p(-chance)));
    }
  }
  return status;
}

/* Each class starts with a weight of one, and gains one each time that it is true. */
static Status sample_and_learn(KernelCall *call, Tensor **totals, int64_t range) {
  if (!*totals) {
    TRY(tensor_create(DTYPE_FLOAT64, &SHAPE(range), totals));
    for (int64_t class = 0; class < range; class ++) {
      tensor_set_integer(*totals, class, class + 1);
    }
  }
  if ((*totals)->count != range) {
    return status_invalid("another sampler has this name");
  }
  TRY(sample(call, *totals));
  double *sums = (*totals)->data;
  for (int64_t class = range - 1; class > 0; class --) {
    sums[class] -= sums[class - 1];
  }
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    sums[tensor_index(call->inputs[0], i)]++;
  }
  for (int64_t class = 1; class < range; class ++) {
    sums[class] += sums[class - 1];
  }
  return STATUS_OK;
}

static Status run_candidates(KernelCall *call) {
  const Plan *plan = call->plan;
  TRY(status_prefix(indices_check(call->inputs[0], plan->range), "true_classes"));
  for (int output = 0; output < call->node->output_count; output++) {
    TRY(kernel_output(call, output));
  }
  if (!plan->learned) {
    return sample(call, plan->totals);
  }
  pthread_mutex_lock(&plan->learned->lock);
  Status status = sample_and_learn(call, &plan->learned->value, plan->range);
  pthread_mutex_unlock(&plan->learned->lock);
  return status;
}

const Kernel candidate_kernels[] = {
    {OP_UniformCandidateSampler, run_candidates, prepare_candidates},
    {OP_LogUniformCandidateSampler, run_candidates, prepare_candidates},
    {OP_FixedUnigramCandidateSampler, run_candidates, prepare_candidates},
    {OP_LearnedUnigramCandidateSampler, run_candidates, prepare_candidates},
    {OP_ThreadUnsafeUnigramCandidateSampler, run_candidates, prepare_candidates},
    {0},
};
