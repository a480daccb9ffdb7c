/* Turns a network's scores into sequences of labels: CTC decoding, and the last step of a beam
 * search. Inputs are [time, batch, ...]. */
#include <math.h>

#include "executor/kernel.h"

enum { TIME, BATCH, CLASSES };

/* The labels of each path and sequence, until they become sparse tensors. */
typedef struct {
  KernelCall *call;
  const int64_t *dims; /* Of the scores. */
  int path_count;
  bool merges;
  Tensor *labels; /* [path, batch, 1 + time]: a count, then as many labels. */
} Decoding;

static int64_t *labels_of(const Decoding *decoding, int path, int64_t sequence) {
  return tensor_at(decoding->labels,
                   (path * decoding->dims[BATCH] + sequence) * (1 + decoding->dims[TIME]));
}

static double score_of(const Decoding *decoding, int64_t time, int64_t sequence, int64_t label) {
  const Tensor *scores = decoding->call->inputs[0];
  int64_t at = (time * decoding->dims[BATCH] + sequence) * decoding->dims[CLASSES] + label;
  return scores->dtype == DTYPE_FLOAT32 ? ((const float *)scores->data)[at]
                                        : ((const double *)scores->data)[at];
}

static int64_t best_label(const Decoding *decoding, int64_t time, int64_t sequence) {
  int64_t best = 0;
  for (int64_t label = 1; label < decoding->dims[CLASSES]; label++) {
    if (score_of(decoding, time, sequence, label) > score_of(decoding, time, sequence, best)) {
      best = label;
    }
  }
  return best;
}

static void set_log_probability(const Decoding *decoding, int path, int64_t sequence,
                                double value) {
  tensor_set_real(decoding->call->outputs[3 * decoding->path_count],
                  sequence * decoding->path_count + path, value);
}

static void decode_greedily(const Decoding *decoding, int64_t sequence, int64_t length) {
  int64_t blank = attrs_int(decoding->call->node->attrs, "blank_index");
  blank += blank < 0 ? decoding->dims[CLASSES] : 0;
  int64_t *labels = labels_of(decoding, 0, sequence);
  int64_t previous = blank;
  double sum = 0;
  for (int64_t time = 0; time < length; time++) {
    int64_t label = best_label(decoding, time, sequence);
    sum -= score_of(decoding, time, sequence, label);
    if (label != blank && !(decoding->merges && label == previous)) {
      labels[++labels[0]] = label;
    }
    previous = label;
  }
  set_log_probability(decoding, 0, sequence, sum);
}

/* The log probabilities that the steps so far spell a prefix, by how the last of them ends. */
typedef struct {
  double blank;
  double label;
  double total;
} Odds;

static const Odds impossible = {-INFINITY, -INFINITY, -INFINITY};

/* A node in the tree of the prefixes that have been in the beam. */
typedef struct Prefix {
  struct Prefix *parent;
  struct Prefix *first_child;
  struct Prefix *sibling;
  int64_t label;
  Odds before;
  Odds now; /* Impossible unless it is in the beam. */
} Prefix;

typedef struct {
  Arena arena;
  int64_t width;
  ARRAY_OF(Prefix *) members; /* Best first. */
  Prefix **branches;          /* The members when the step began. */
  Prefix **children;          /* Of one branch, by label. */
  double *log_probabilities;  /* Of this step's classes. */
} Beam;

static double log_add(double a, double b) {
  double larger = a > b ? a : b;
  return larger == -INFINITY ? larger : larger + log1p(exp(-fabs(a - b)));
}

static bool beam_has_room_for(const Beam *beam, double total) {
  int count = beam->members.count;
  return total > -INFINITY &&
         (count < beam->width || total > beam->members.items[count - 1]->now.total);
}

/* Adds a prefix in its place, and drops the worst if the beam is then too wide. */
static Status beam_admit(Beam *beam, Prefix *prefix) {
  if (beam->members.count == beam->width) {
    beam->members.items[--beam->members.count]->now = impossible;
  }
  TRY(ARRAY_PUSH(&beam->arena, &beam->members, prefix));
  Prefix **slot = beam->members.items + beam->members.count - 1;
  for (; slot > beam->members.items && slot[-1]->now.total < prefix->now.total; slot--) {
    slot[0] = slot[-1];
  }
  *slot = prefix;
  return STATUS_OK;
}

/* The odds of reaching `label` from its parent. A label is only repeated after a blank. */
static double odds_from(const Prefix *parent, int64_t label) {
  return label == parent->label ? parent->before.blank : parent->before.total;
}

static Status beam_extend(Beam *beam, Prefix *branch, int64_t blank) {
  memset(beam->children, 0, (size_t)blank * sizeof *beam->children);
  for (Prefix *child = branch->first_child; child; child = child->sibling) {
    beam->children[child->label] = child;
  }
  for (int64_t label = 0; label < blank; label++) {
    Prefix *child = beam->children[label];
    double total = beam->log_probabilities[label] + odds_from(branch, label);
    if (child && child->now.total > -INFINITY) {
      continue;
    }
    if (!beam_has_room_for(beam, total)) {
      if (child) {
        child->before = impossible;
      }
      continue;
    }
    if (!child) {
      TRY(ARENA_NEW(&beam->arena, &child, 1));
      *child = (Prefix){branch, NULL, branch->first_child, label, impossible};
      branch->first_child = child;
    }
    child->now = (Odds){-INFINITY, total, total};
    TRY(beam_admit(beam, child));
  }
  return STATUS_OK;
}

static Status beam_step(Beam *beam, int64_t blank) {
  int count = beam->members.count;
  for (int i = 0; i < count; i++) {
    beam->branches[i] = beam->members.items[i];
    beam->branches[i]->before = beam->branches[i]->now;
  }
  beam->members.count = 0;
  for (int i = 0; i < count; i++) {
    Prefix *prefix = beam->branches[i];
    Odds *now = &prefix->now;
    if (prefix->parent && prefix->parent->now.total > -INFINITY) {
      now->label = log_add(now->label, odds_from(prefix->parent, prefix->label));
    }
    now->label += prefix->parent ? beam->log_probabilities[prefix->label] : 0;
    now->blank = prefix->before.total + beam->log_probabilities[blank];
    now->total = log_add(now->blank, now->label);
    TRY(beam_admit(beam, prefix));
  }
  for (int i = 0; i < count; i++) {
    if (beam_has_room_for(beam, beam->branches[i]->before.total)) {
      TRY(beam_extend(beam, beam->branches[i], blank));
    }
  }
  return STATUS_OK;
}

static void normalize_scores(const Decoding *decoding, int64_t time, int64_t sequence, Beam *beam) {
  double best = score_of(decoding, time, sequence, best_label(decoding, time, sequence));
  double sum = 0;
  for (int64_t label = 0; label < decoding->dims[CLASSES]; label++) {
    sum += exp(score_of(decoding, time, sequence, label) - best);
  }
  double offset = best + log(sum);
  for (int64_t label = 0; label < decoding->dims[CLASSES]; label++) {
    beam->log_probabilities[label] = score_of(decoding, time, sequence, label) - offset;
  }
}

static bool is_written(const Decoding *decoding, const Prefix *prefix) {
  return !decoding->merges || prefix->label != prefix->parent->label;
}

static void write_path(const Decoding *decoding, const Prefix *end, int64_t *labels) {
  for (const Prefix *prefix = end; prefix->parent; prefix = prefix->parent) {
    labels[0] += is_written(decoding, prefix);
  }
  int64_t position = labels[0];
  for (const Prefix *prefix = end; prefix->parent; prefix = prefix->parent) {
    if (is_written(decoding, prefix)) {
      labels[position--] = prefix->label;
    }
  }
}

static Status search_beam(const Decoding *decoding, int64_t sequence, int64_t length, Beam *beam) {
  size_t classes = (size_t)decoding->dims[CLASSES];
  Prefix root = {.label = -1, .now = {0, -INFINITY, 0}};
  TRY(ARENA_NEW(&beam->arena, &beam->branches, (size_t)beam->width));
  TRY(ARENA_NEW(&beam->arena, &beam->children, classes));
  TRY(ARENA_NEW(&beam->arena, &beam->log_probabilities, classes));
  TRY(beam_admit(beam, &root));
  for (int64_t time = 0; time < length; time++) {
    TRY(kernel_poll(decoding->call));
    normalize_scores(decoding, time, sequence, beam);
    TRY(beam_step(beam, (int64_t)classes - 1));
  }
  if (beam->members.count < decoding->path_count) {
    return status_invalid("sequence %lld has only %d possible paths, but %d are asked for",
                          (long long)sequence, beam->members.count, decoding->path_count);
  }
  for (int path = 0; path < decoding->path_count; path++) {
    write_path(decoding, beam->members.items[path], labels_of(decoding, path, sequence));
    set_log_probability(decoding, path, sequence, beam->members.items[path]->now.total);
  }
  return STATUS_OK;
}

static Status decode_sequence(const Decoding *decoding, int64_t sequence) {
  const Node *node = decoding->call->node;
  int64_t length = tensor_get_integer(decoding->call->inputs[1], sequence);
  if (length > decoding->dims[TIME]) {
    return status_invalid("sequence %lld has length %lld, but there are %lld steps",
                          (long long)sequence, (long long)length, (long long)decoding->dims[TIME]);
  }
  if (node->op == OP_CTCGreedyDecoder) {
    decode_greedily(decoding, sequence, length);
    return STATUS_OK;
  }
  Beam beam = {.width = attrs_int(node->attrs, "beam_width")};
  Status status = search_beam(decoding, sequence, length, &beam);
  arena_free(&beam.arena);
  return status;
}

static Status write_sparse(const Decoding *decoding, int path) {
  KernelCall *call = decoding->call;
  int64_t size[] = {decoding->dims[BATCH], 0};
  int64_t total = 0;
  for (int64_t sequence = 0; sequence < size[0]; sequence++) {
    int64_t count = labels_of(decoding, path, sequence)[0];
    total += count;
    size[1] = count > size[1] ? count : size[1];
  }
  int paths = decoding->path_count;
  TRY(kernel_output_shaped(call, path, &SHAPE(total, 2)));
  TRY(kernel_output_shaped(call, paths + path, &SHAPE(total)));
  int64_t *indices = call->outputs[path]->data;
  int64_t *values = call->outputs[paths + path]->data;
  for (int64_t sequence = 0; sequence < size[0]; sequence++) {
    const int64_t *labels = labels_of(decoding, path, sequence);
    for (int64_t i = 0; i < labels[0]; i++) {
      *indices++ = sequence;
      *indices++ = i;
      *values++ = labels[1 + i];
    }
  }
  return tensor_create_from(DTYPE_INT64, &SHAPE(2), size, &call->outputs[2 * paths + path]);
}

static Status decode_all(const Decoding *decoding) {
  TRY(kernel_output(decoding->call, 3 * decoding->path_count));
  for (int64_t sequence = 0; sequence < decoding->dims[BATCH]; sequence++) {
    TRY(decode_sequence(decoding, sequence));
  }
  for (int path = 0; path < decoding->path_count; path++) {
    TRY(write_sparse(decoding, path));
  }
  return STATUS_OK;
}

static Status run_ctc_decoder(KernelCall *call) {
  const int64_t *dims = call->inputs[0]->shape.dims;
  Decoding decoding = {call, dims, call->node->output_count / 3,
                       attrs_bool(call->node->attrs, "merge_repeated")};
  int64_t room = dims[BATCH] > 0 ? 1 + dims[TIME] : 0;
  TRY(tensor_create_zeroed(DTYPE_INT64, &SHAPE(decoding.path_count, dims[BATCH], room),
                           &decoding.labels));
  Status status = decode_all(&decoding);
  tensor_release(decoding.labels);
  return status;
}

/* Follows one beam back from its last step, and ends it at its first end token. */
static Status trace_beam(KernelCall *call, int64_t sequence, int64_t beam) {
  Tensor *beams = call->outputs[0];
  const int64_t *dims = beams->shape.dims;
  int64_t width = dims[2];
  int64_t length = tensor_get_integer(call->inputs[2], sequence);
  int64_t end_token = tensor_get_integer(call->inputs[3], 0);
  length = length < dims[TIME] ? length : dims[TIME];
  int64_t parent = beam;
  for (int64_t time = length - 1; time >= 0; time--) {
    if (parent < 0 || parent >= width) {
      return status_invalid("parent %lld at time %lld is not one of %lld beams", (long long)parent,
                            (long long)time + 1, (long long)width);
    }
    int64_t row = (time * dims[BATCH] + sequence) * width;
    tensor_copy_elements(beams, row + beam, call->inputs[0], row + parent, 1);
    parent = tensor_get_integer(call->inputs[1], row + parent);
  }
  bool ended = false;
  for (int64_t time = 0; time < dims[TIME]; time++) {
    int64_t at = (time * dims[BATCH] + sequence) * width + beam;
    ended = ended || time >= length || tensor_get_integer(beams, at) == end_token;
    if (ended) {
      tensor_set_integer(beams, at, end_token);
    }
  }
  return STATUS_OK;
}

static Status run_gather_tree(KernelCall *call) {
  TRY(kernel_output(call, 0));
  const int64_t *dims = call->outputs[0]->shape.dims;
  for (int64_t i = 0; call->outputs[0]->count > 0 && i < dims[BATCH] * dims[2]; i++) {
    TRY(trace_beam(call, i / dims[2], i % dims[2]));
  }
  return STATUS_OK;
}

const Kernel decode_kernels[] = {
    {OP_CTCGreedyDecoder, run_ctc_decoder, NULL, KERNEL_WIDENS_HALVES},
    {OP_CTCBeamSearchDecoder, run_ctc_decoder, NULL, KERNEL_WIDENS_HALVES},
    {OP_GatherTree, run_gather_tree},
    {0},
};
