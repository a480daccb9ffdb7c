/* Kernels that order and search real numbers.
 *
 * Each element is compared through a key: an unsigned integer with the same order, so that one
 * routine serves every type. Among equal keys the lowest index wins. */
#include <math.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/combine.h"
#include "executor/threads/parallel.h"
#include "functions/support/containers/heap.h"

#define SIGN_BIT (UINT64_C(1) << 63)
#define NAN_KEY UINT64_MAX

static inline uint64_t key_of_real(double value) {
  if (isnan(value)) {
    return NAN_KEY;
  }
  value += 0.0; /* Makes the two zeros one. */
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static inline uint64_t key_at(const Tensor *tensor, int64_t index) {
  if (tensor->dtype == DTYPE_FLOAT32) {
    return key_of_real(((const float *)tensor->data)[index]);
  }
  if (dtype_is_floating(tensor->dtype)) {
    return key_of_real(tensor_get_real(tensor, index));
  }
  return (uint64_t)tensor_index(tensor, index) ^ (tensor->dtype == DTYPE_UINT64 ? 0 : SIGN_BIT);
}

static Status require_ordered(const KernelCall *call) {
  DType dtype = call->inputs[0]->dtype;
  return dtype_is_boxed(dtype) || dtype_is_complex(dtype) ? kernel_unsupported(call, dtype)
                                                          : STATUS_OK;
}

typedef struct {
  const Tensor *input;
  Tensor *output;
  AxisSplit split;
  Combiner extreme;
} ExtremeSearch;

/* Finds a row's extreme with the vector loops, and then its place. Gives -1 if there is a NaN. */
static int64_t find_extreme_float(const ExtremeSearch *search, const float *row) {
  float extreme = 0;
  search->extreme.loops->reduce_rows(search->extreme.how, &extreme, row, 1, search->split.size);
  for (int64_t i = 0; i < search->split.size; i++) {
    if (row[i] == extreme) {
      return i;
    }
  }
  return -1;
}

/* NaNs are skipped, and all NaNs give 0. */
static int64_t find_extreme(const ExtremeSearch *search, int64_t start) {
  uint64_t flip = search->extreme.how == COMBINE_MINIMUM ? UINT64_MAX : 0;
  bool may_be_nan = dtype_is_floating(search->input->dtype);
  uint64_t best = 0;
  int64_t place = 0;
  for (int64_t i = 0; i < search->split.size; i++) {
    uint64_t key = key_at(search->input, start + i * search->split.inner);
    if ((key ^ flip) > best && !(may_be_nan && key == NAN_KEY)) {
      best = key ^ flip;
      place = i;
    }
  }
  return place;
}

static void find_extremes(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  const ExtremeSearch *search = context;
  AxisSplit split = search->split;
  for (int64_t item = begin; item < end; item++) {
    int64_t place = -1;
    if (split.inner == 1 && search->input->dtype == DTYPE_FLOAT32) {
      place = find_extreme_float(search, tensor_at(search->input, item * split.size));
    }
    if (place < 0) {
      place =
          find_extreme(search, item / split.inner * split.size * split.inner + item % split.inner);
    }
    tensor_set_index(search->output, item, place);
  }
}

static Status run_arg_extreme(KernelCall *call) {
  const Tensor *input = call->inputs[0];
  TRY(require_ordered(call));
  TRY(kernel_output(call, 0));
  int axis = tensor_axis(call->inputs[1], input->shape.rank);
  ExtremeSearch search = {input, call->outputs[0], tensor_split_at(input, axis)};
  TRY(combiner_find(input->dtype, call->node->op == OP_ArgMax ? COMBINE_MAXIMUM : COMBINE_MINIMUM,
                    &search.extreme));
  parallel_for(search.output->count, 5 + (double)search.split.size, find_extremes, &search);
  return STATUS_OK;
}

typedef struct {
  uint64_t key;
  int64_t index;
} Candidate;

static bool is_worse(const void *left, const void *right) {
  const Candidate *a = left;
  const Candidate *b = right;
  return a->key < b->key || (a->key == b->key && a->index > b->index);
}

/* Puts `item` at `place` or below it, in a heap whose root is its worst. */
static void sift_down(Candidate *heap, int64_t count, int64_t place, Candidate item) {
  heap_sift_down(heap, sizeof item, count, place, &item, is_worse);
}

typedef struct {
  KernelCall *call;
  int64_t length;
  int64_t k;
  Candidate *heaps; /* `k` for each worker. */
} TopSearch;

static void find_top_of_row(const TopSearch *search, int64_t row, Candidate *heap) {
  const Tensor *input = search->call->inputs[0];
  int64_t start = row * search->length;
  int64_t k = search->k;
  for (int64_t i = k - 1; i >= 0; i--) {
    sift_down(heap, k, i, (Candidate){key_at(input, start + i), i});
  }
  for (int64_t i = k; i < search->length; i++) {
    uint64_t key = key_at(input, start + i);
    if (key > heap[0].key) {
      sift_down(heap, k, 0, (Candidate){key, i});
    }
  }
  for (int64_t last = k - 1; last >= 0; last--) {
    tensor_copy_elements(search->call->outputs[0], row * k + last, input, start + heap[0].index, 1);
    tensor_set_index(search->call->outputs[1], row * k + last, heap[0].index);
    sift_down(heap, last, 0, heap[last]);
  }
}

static void find_tops(void *context, int64_t begin, int64_t end, int worker) {
  const TopSearch *search = context;
  for (int64_t row = begin; row < end; row++) {
    find_top_of_row(search, row, search->heaps + worker * search->k);
  }
}

static Status run_top_k(KernelCall *call) {
  TRY(kernel_output(call, 0));
  TRY(kernel_output(call, 1));
  if (call->outputs[0]->count == 0) {
    return STATUS_OK;
  }
  int64_t k = shape_dim(&call->outputs[0]->shape, -1);
  int64_t rows = call->outputs[0]->count / k;
  Tensor *heaps = NULL;
  TRY(tensor_create(DTYPE_INT64, &SHAPE(parallel_width(), k, 2), &heaps));
  TopSearch search = {call, shape_dim(&call->inputs[0]->shape, -1), k, heaps->data};
  parallel_for(rows, 2 * (double)search.length + 50 * (double)k, find_tops, &search);
  tensor_release(heaps);
  return STATUS_OK;
}

/* A target that is out of range, or a row with a score that is not finite, is no hit. */
static bool is_in_top(const float *scores, int64_t count, int64_t target, int64_t k) {
  if (target < 0 || target >= count) {
    return false;
  }
  int64_t better = 0;
  for (int64_t i = 0; i < count; i++) {
    if (!isfinite(scores[i])) {
      return false;
    }
    better += scores[i] > scores[target];
  }
  return better < k;
}

static Status run_in_top_k(KernelCall *call) {
  TRY(kernel_output(call, 0));
  int64_t classes = call->inputs[0]->shape.dims[1];
  bool *hits = call->outputs[0]->data;
  for (int64_t row = 0; row < call->outputs[0]->count; row++) {
    hits[row] = is_in_top(tensor_at(call->inputs[0], row * classes), classes,
                          tensor_index(call->inputs[1], row), tensor_index(call->inputs[2], 0));
  }
  return STATUS_OK;
}

/* How many of `count` sorted elements lie below `key`, or with `counts_equal` not above it. */
static int64_t count_below(const Tensor *sorted, int64_t start, int64_t count, uint64_t key,
                           bool counts_equal) {
  int64_t low = 0;
  int64_t high = count;
  while (low < high) {
    int64_t middle = low + (high - low) / 2;
    uint64_t found = key_at(sorted, start + middle);
    if (found < key || (counts_equal && found == key)) {
      low = middle + 1;
    } else {
      high = middle;
    }
  }
  return low;
}

static Status run_bound(KernelCall *call) {
  TRY(require_ordered(call));
  TRY(kernel_output(call, 0));
  const Tensor *values = call->inputs[1];
  int64_t length = call->inputs[0]->shape.dims[1];
  for (int64_t i = 0; i < values->count; i++) {
    int64_t start = i / values->shape.dims[1] * length;
    int64_t place = count_below(call->inputs[0], start, length, key_at(values, i),
                                call->node->op == OP_UpperBound);
    tensor_set_index(call->outputs[0], i, place);
  }
  return STATUS_OK;
}

static Status prepare_bucketize(const KernelSetup *setup, const void **out_plan) {
  const Attr *boundaries = attrs_find(setup->node->attrs, "boundaries");
  Tensor *sorted = NULL;
  TRY(tensor_create(DTYPE_FLOAT32, &SHAPE(boundaries->count), &sorted));
  for (int i = 0; i < boundaries->count; i++) {
    tensor_set_real(sorted, i, boundaries->reals[i]);
  }
  *out_plan = sorted;
  return arena_adopt_tensor(setup->arena, sorted);
}

static Status run_bucketize(KernelCall *call) {
  TRY(kernel_output(call, 0));
  const Tensor *sorted = call->plan;
  for (int64_t i = 0; i < call->inputs[0]->count; i++) {
    uint64_t key = key_of_real(tensor_get_real(call->inputs[0], i));
    tensor_set_index(call->outputs[0], i, count_below(sorted, 0, sorted->count, key, true));
  }
  return STATUS_OK;
}

const Kernel search_kernels[] = {
    {OP_ArgMax, run_arg_extreme},
    {OP_ArgMin, run_arg_extreme},
    {OP_TopKV2, run_top_k},
    {OP_InTopKV2, run_in_top_k},
    {OP_LowerBound, run_bound},
    {OP_UpperBound, run_bound},
    {OP_Bucketize, run_bucketize, prepare_bucketize},
    {0},
};
