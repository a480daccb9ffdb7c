/* Measures how well sequences can be aligned: the CTC loss, and the edit distance. */
#include <math.h>

#include "executor/kernels/array/indices.h"
#include "executor/kernels/text/text.h"

enum { TIME, BATCH, CLASSES };

/* One sequence of a CTC loss. A path moves through its states, which are the labels with a blank
 * before, between and after them. Probabilities are kept as logarithms. */
typedef struct {
  KernelCall *call;
  const int64_t *dims; /* Of the scores. */
  int64_t sequence;
  int64_t length;
  bool merges;
  int64_t state_count;
  int64_t *states;
  double *chances; /* [time, class] */
  double *before;  /* [time, state]: of the paths that reach it, its own step included. */
  double *after;   /* [time, state]: of the paths from it to the end. */
} Trellis;

static double add_logarithms(double a, double b) {
  double most = fmax(a, b);
  return most == -INFINITY ? most : most + log1p(exp(-fabs(a - b)));
}

static int64_t score_offset(const Trellis *trellis, int64_t time) {
  return (time * trellis->dims[BATCH] + trellis->sequence) * trellis->dims[CLASSES];
}

static void find_chances(const Trellis *trellis) {
  int64_t classes = trellis->dims[CLASSES];
  for (int64_t time = 0; time < trellis->length; time++) {
    double *chances = trellis->chances + time * classes;
    double most = -INFINITY;
    for (int64_t label = 0; label < classes; label++) {
      chances[label] =
          tensor_get_real(trellis->call->inputs[0], score_offset(trellis, time) + label);
      most = fmax(most, chances[label]);
    }
    double total = 0;
    for (int64_t label = 0; label < classes; label++) {
      total += exp(chances[label] - most);
    }
    double normalizer = most + log(total);
    for (int64_t label = 0; label < classes; label++) {
      chances[label] -= normalizer;
    }
  }
}

static double chance_of(const Trellis *trellis, int64_t time, int64_t state) {
  return trellis->chances[time * trellis->dims[CLASSES] + trellis->states[state]];
}

/* Whether a path may stay in a state, go to the next, or skip the blank between two labels. */
static bool may_move(const Trellis *trellis, int64_t from, int64_t to) {
  if (from < 0 || to >= trellis->state_count) {
    return false;
  }
  bool is_label = to % 2 == 1;
  if (to == from) {
    return trellis->merges || !is_label;
  }
  return to == from + 1 ||
         (is_label && !(trellis->merges && trellis->states[from] == trellis->states[to]));
}

static void sum_paths(const Trellis *trellis) {
  int64_t count = trellis->state_count;
  for (int64_t time = 0; time < trellis->length; time++) {
    int64_t mirrored = trellis->length - 1 - time;
    for (int64_t state = 0; state < count; state++) {
      double before = time == 0 && state < 2 ? 0 : -INFINITY;
      double after = time == 0 && state >= count - 2 ? 0 : -INFINITY;
      for (int stride = 0; time > 0 && stride <= 2; stride++) {
        if (may_move(trellis, state - stride, state)) {
          before = add_logarithms(before, trellis->before[(time - 1) * count + state - stride]);
        }
        if (may_move(trellis, state, state + stride)) {
          after = add_logarithms(after, trellis->after[(mirrored + 1) * count + state + stride] +
                                            chance_of(trellis, mirrored + 1, state + stride));
        }
      }
      trellis->before[time * count + state] = before + chance_of(trellis, time, state);
      trellis->after[mirrored * count + state] = after;
    }
  }
}

/* The gradient is each class's probability, less the share of the paths that go through it. */
static void store_loss(const Trellis *trellis) {
  int64_t count = trellis->state_count;
  double total = -INFINITY;
  for (int64_t state = 0; state < count; state++) {
    total = add_logarithms(total, trellis->before[state] + trellis->after[state]);
  }
  tensor_set_real(trellis->call->outputs[0], trellis->sequence, -total);
  for (int64_t time = 0; time < trellis->length; time++) {
    double *gradient = trellis->chances + time * trellis->dims[CLASSES];
    for (int64_t label = 0; label < trellis->dims[CLASSES]; label++) {
      gradient[label] = exp(gradient[label]);
    }
    for (int64_t state = 0; total > -INFINITY && state < count; state++) {
      int64_t at = time * count + state;
      gradient[trellis->states[state]] -= exp(trellis->before[at] + trellis->after[at] - total);
    }
    for (int64_t label = 0; label < trellis->dims[CLASSES]; label++) {
      tensor_set_real(trellis->call->outputs[1], score_offset(trellis, time) + label,
                      gradient[label]);
    }
  }
}

/* A label from the blank on is padding, which no real label may follow. */
static Status read_states(Trellis *trellis, const int32_t *labels, int64_t count) {
  int64_t blank = trellis->dims[CLASSES] - 1;
  bool collapses = attrs_bool(trellis->call->node->attrs, "preprocess_collapse_repeated");
  bool has_ended = false;
  trellis->states[trellis->state_count++] = blank;
  for (int64_t position = 0; position < count; position++) {
    int32_t label = labels[position];
    if (label < 0 || (has_ended && label < blank)) {
      return status_invalid("the label %d is negative, or follows a blank", label);
    }
    has_ended = label >= blank;
    if (!has_ended && !(collapses && position > 0 && label == labels[position - 1])) {
      trellis->states[trellis->state_count++] = label;
      trellis->states[trellis->state_count++] = blank;
    }
  }
  return STATUS_OK;
}

static Status measure_sequence(Trellis *trellis, Arena *arena, int64_t first, int64_t count) {
  KernelCall *call = trellis->call;
  if (trellis->length < 0 || trellis->length > trellis->dims[TIME]) {
    return status_invalid("its length %lld is out of range", (long long)trellis->length);
  }
  TRY(ARENA_NEW(arena, &trellis->states, 2 * count + 1));
  TRY(read_states(trellis, tensor_at(call->inputs[2], first), count));
  bool is_short = count > trellis->length;
  if (trellis->length == 0 ||
      (is_short && attrs_bool(call->node->attrs, "ignore_longer_outputs_than_inputs"))) {
    return STATUS_OK;
  }
  if (trellis->state_count / 2 > trellis->length) {
    return status_invalid("not enough time: %lld labels do not fit in %lld steps", (long long)count,
                          (long long)trellis->length);
  }
  TRY(ARENA_NEW(arena, &trellis->chances, trellis->length * trellis->dims[CLASSES]));
  TRY(ARENA_NEW(arena, &trellis->before, trellis->length * trellis->state_count));
  TRY(ARENA_NEW(arena, &trellis->after, trellis->length * trellis->state_count));
  find_chances(trellis);
  sum_paths(trellis);
  store_loss(trellis);
  return kernel_poll(call);
}

static Status run_ctc_loss(KernelCall *call) {
  for (int output = 0; output < 2; output++) {
    const Type *type = &call->types[output];
    TRY(tensor_create_zeroed(type->dtype, &type->shape, &call->outputs[output]));
  }
  const int64_t *dims = call->inputs[0]->shape.dims;
  int64_t label_count = call->inputs[2]->count;
  int64_t end = 0;
  for (int64_t sequence = 0; sequence < dims[BATCH]; sequence++) {
    int64_t first = end;
    while (end < label_count && tensor_index(call->inputs[1], 2 * end) == sequence) {
      end++;
    }
    Trellis trellis = {call, dims, sequence, tensor_index(call->inputs[3], sequence),
                       attrs_bool(call->node->attrs, "ctc_merge_repeated")};
    Arena arena = {0};
    Status status = measure_sequence(&trellis, &arena, first, end - first);
    arena_free(&arena);
    TRY(status_prefix(status, "sequence %lld", (long long)sequence));
  }
  return end == label_count ? STATUS_OK
                            : status_invalid("the labels' indices are out of order or of range");
}

/* The sequences in a sparse tensor, which lie along its last axis, one after the other. */
typedef struct {
  const Tensor *indices;
  const Tensor *values;
  int64_t first;
  int64_t count;
} Sequences;

/* Whether an entry belongs to the sequence at offset `place` in `shape`. */
static bool lies_at(const Tensor *indices, int64_t entry, const Shape *shape, int64_t place) {
  for (int axis = shape->rank - 1; axis >= 0; axis--) {
    if (tensor_index(indices, entry * (shape->rank + 1) + axis) != place % shape->dims[axis]) {
      return false;
    }
    place /= shape->dims[axis];
  }
  return true;
}

static void sequences_advance(Sequences *sequences, const Shape *shape, int64_t place) {
  sequences->first += sequences->count;
  sequences->count = 0;
  while (sequences->first + sequences->count < sequences->values->count &&
         lies_at(sequences->indices, sequences->first + sequences->count, shape, place)) {
    sequences->count++;
  }
}

/* `costs` has room for one more than the truth's length. */
static int64_t count_edits(const Sequences *guess, const Sequences *truth, int64_t *costs) {
  for (int64_t reached = 0; reached <= truth->count; reached++) {
    costs[reached] = reached;
  }
  for (int64_t position = 0; position < guess->count; position++) {
    Bytes symbol = element_bytes(guess->values, guess->first + position);
    int64_t diagonal = costs[0]++;
    for (int64_t reached = 1; reached <= truth->count; reached++) {
      Bytes wanted = element_bytes(truth->values, truth->first + reached - 1);
      int64_t replacing = diagonal + !bytes_equal(symbol, wanted);
      diagonal = costs[reached];
      int64_t skipping = 1 + (diagonal < costs[reached - 1] ? diagonal : costs[reached - 1]);
      costs[reached] = replacing < skipping ? replacing : skipping;
    }
  }
  return costs[truth->count];
}

static Status run_edit_distance(KernelCall *call) {
  TRY(kernel_output(call, 0));
  Tensor *output = call->outputs[0];
  Sequences guess = {call->inputs[0], call->inputs[1]};
  Sequences truth = {call->inputs[3], call->inputs[4]};
  int64_t *costs;
  TRY(HEAP_NEW(&costs, truth.values->count + 1));
  for (int64_t place = 0; place < output->count; place++) {
    sequences_advance(&guess, &output->shape, place);
    sequences_advance(&truth, &output->shape, place);
    double edits = (double)count_edits(&guess, &truth, costs);
    bool divides = edits > 0 && attrs_bool(call->node->attrs, "normalize");
    tensor_set_real(output, place, divides ? edits / (double)truth.count : edits);
  }
  memory_free(costs);
  if (guess.first + guess.count < guess.values->count ||
      truth.first + truth.count < truth.values->count) {
    return status_invalid("the indices are out of order or of range");
  }
  return STATUS_OK;
}

const Kernel alignment_kernels[] = {
    {OP_CTCLoss, run_ctc_loss},
    {OP_EditDistance, run_edit_distance},
    {0},
};
