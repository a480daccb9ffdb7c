/* Kernels that order and search real numbers.
 *
 * Each element is compared through a key: an unsigned integer with the same order, so that one
 * routine serves every type. Among equal keys the lowest index wins. */
#include <math.h>

#include "executor/kernels/array/strided.h"
#include "executor/kernels/math/combine.h"
#include "executor/threads/parallel.h"
#include "functions/support/arithmetic.h"
#include "functions/support/containers/heap.h"

#define SIGN_BIT (UINT64_C(1) << 63)

/* A radix sort does not pay for fewer. The second keeps the heaps of two threads apart. */
enum { FEWEST_SORTED = 40, CACHE_LINE_CANDIDATES = 8 };

static inline uint64_t key_of_real(double value) {
  if (isnan(value)) {
    return UINT64_MAX;
  }
  value += 0.0; /* Makes the two zeros one. */
  uint64_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return bits & SIGN_BIT ? ~bits : bits | SIGN_BIT;
}

static inline uint32_t key_of_float(float value) {
  value += 0.0F;
  uint32_t bits = 0;
  memcpy(&bits, &value, sizeof bits);
  return isnan(value) ? UINT32_MAX : bits ^ ((0 - (bits >> 31)) | UINT32_C(1) << 31);
}

/* Keys of different types cannot be compared. The narrow ones sort in fewer passes. */
static inline uint64_t key_at(const Tensor *tensor, int64_t index) {
  if (tensor->dtype == DTYPE_FLOAT32) {
    return key_of_float(((const float *)tensor->data)[index]);
  }
  if (tensor->dtype == DTYPE_INT32) {
    return ((const uint32_t *)tensor->data)[index] ^ UINT32_C(1) << 31;
  }
  if (tensor->dtype == DTYPE_FLOAT64) {
    return key_of_real(((const double *)tensor->data)[index]);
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

static void store_places(Tensor *output, int64_t first, const int32_t *places, int64_t count) {
  if (output->dtype == DTYPE_INT32) {
    memcpy(tensor_at(output, first), places, (size_t)count * sizeof *places);
    return;
  }
  for (int64_t i = 0; i < count; i++) {
    tensor_set_index(output, first + i, places[i]);
  }
}

/* An item is an element of the output. */
static void find_extremes(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { BATCH = 256 };
  const ExtremeSearch *search = context;
  const ReduceLoops *loops = search->extreme.loops;
  AxisSplit split = search->split;
  for (int64_t item = begin, count; item < end; item += count) {
    int32_t places[BATCH];
    int64_t column = item % split.inner;
    const void *start = tensor_at(search->input, (item - column) * split.size + column);
    count = lesser(end - item, BATCH);
    if (split.inner == 1) {
      loops->locate_in_rows(search->extreme.how, places, start, count, (int32_t)split.size);
    } else {
      count = lesser(count, split.inner - column);
      loops->locate_in_columns(search->extreme.how, places, start, (int32_t)split.size, count,
                               split.inner);
    }
    store_places(search->output, item, places, count);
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
  if (search.split.size > INT32_MAX) {
    return status_error(CODE_UNIMPLEMENTED, "the axis that is searched cannot have 2^31 elements");
  }
  double cost = 4 + 0.04 * (double)(search.split.size * input->element_size);
  parallel_for(search.output->count, cost, find_extremes, &search);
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

typedef struct TopSearch {
  KernelCall *call;
  int64_t length;
  int64_t k;
  /* Gives at least the best k of a row, best first, somewhere in the room. */
  Candidate *(*order_row)(const struct TopSearch *search, int64_t start, Candidate *room);
  Candidate *room;
  int64_t room_per_worker;
} TopSearch;

/* Leaves the best k of a row in `heap`, best first. The vector loops pass over the elements that
 * cannot enter it, which soon are nearly all. */
static Candidate *select_top(const TopSearch *search, int64_t start, Candidate *heap) {
  const Tensor *input = search->call->inputs[0];
  const ReduceLoops *loops = reduce_loops_of(input->dtype);
  for (int64_t i = search->k - 1; i >= 0; i--) {
    sift_down(heap, search->k, i, (Candidate){key_at(input, start + i), i});
  }
  for (int64_t i = search->k; i < search->length; i++) {
    if (loops) {
      i += loops->find_above(tensor_at(input, start + i), search->length - i,
                             tensor_at(input, start + heap[0].index));
    }
    uint64_t key = i < search->length ? key_at(input, start + i) : 0;
    if (key > heap[0].key) {
      sift_down(heap, search->k, 0, (Candidate){key, i});
    }
  }
  for (int64_t last = search->k - 1; last > 0; last--) {
    Candidate worst = heap[0];
    sift_down(heap, last, 0, heap[last]);
    heap[last] = worst;
  }
  return heap;
}

/* One stable pass of a radix sort, from the highest value of a byte down. */
static void sort_by_byte(Candidate *sorted, const Candidate *items, int64_t count, int shift) {
  int64_t places[256] = {0};
  for (int64_t i = 0; i < count; i++) {
    places[items[i].key >> shift & 255]++;
  }
  for (int64_t byte = 255, next = 0; byte >= 0; byte--) {
    next += places[byte];
    places[byte] = next - places[byte];
  }
  for (int64_t i = 0; i < count; i++) {
    sorted[places[items[i].key >> shift & 255]++] = items[i];
  }
}

/* Sorts a whole row in room for two, best first. Only the bytes that vary take a pass. */
static Candidate *sort_row(const TopSearch *search, int64_t start, Candidate *room) {
  Candidate *items = room;
  Candidate *spare = room + search->length;
  uint64_t least = UINT64_MAX;
  for (int64_t i = 0; i < search->length; i++) {
    items[i] = (Candidate){key_at(search->call->inputs[0], start + i), i};
    least = items[i].key < least ? items[i].key : least;
  }
  uint64_t varying = 0;
  for (int64_t i = 0; i < search->length; i++) {
    items[i].key -= least;
    varying |= items[i].key;
  }
  for (int shift = 0; shift < 64; shift += 8) {
    if (varying >> shift & 255) {
      Candidate *sorted = spare;
      sort_by_byte(sorted, items, search->length, shift);
      spare = items;
      items = sorted;
    }
  }
  return items;
}

/* Sorts a short row by counting each element's betters, which takes no branch. */
static Candidate *rank_row(const TopSearch *search, int64_t start, Candidate *room) {
  uint64_t keys[FEWEST_SORTED];
  int places[FEWEST_SORTED];
  int length = (int)search->length;
  for (int i = 0; i < length; i++) {
    uint64_t key = keys[i] = key_at(search->call->inputs[0], start + i);
    int overtaken = 0;
    for (int earlier = 0; earlier < i; earlier++) {
      int overtakes = key > keys[earlier];
      places[earlier] += overtakes;
      overtaken += overtakes;
    }
    places[i] = i - overtaken;
  }
  for (int i = 0; i < length; i++) {
    room[places[i]].index = i;
  }
  return room;
}

static void find_tops(void *context, int64_t begin, int64_t end, int worker) {
  const TopSearch *search = context;
  Tensor *const *outputs = search->call->outputs;
  Candidate *room = search->room + worker * search->room_per_worker;
  for (int64_t row = begin; row < end; row++) {
    int64_t start = row * search->length;
    const Candidate *best = search->order_row(search, start, room);
    Offsets offsets;
    offsets.width = 1;
    for (int64_t done = 0; done < search->k; done += offsets.count) {
      offsets.count = (int)lesser(search->k - done, MOST_OFFSETS);
      for (int i = 0; i < offsets.count; i++) {
        offsets.items[i] = best[done + i].index;
        tensor_set_index(outputs[1], row * search->k + done + i, offsets.items[i]);
      }
      read_runs(outputs[0], row * search->k + done, search->call->inputs[0], start, &offsets);
    }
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
  int64_t length = shape_dim(&call->inputs[0]->shape, -1);
  TopSearch search = {call, length, k, select_top, .room_per_worker = k + CACHE_LINE_CANDIDATES};
  double cost = 0.1 * (double)length + 150 * (double)k;
  if (length < FEWEST_SORTED ? k >= length / 8 : k >= FEWEST_SORTED && k >= length / 16) {
    search.order_row = length < FEWEST_SORTED ? rank_row : sort_row;
    search.room_per_worker = 2 * length + CACHE_LINE_CANDIDATES;
    cost = 15 * (double)length;
  }
  Tensor *room = NULL;
  TRY(tensor_create(DTYPE_INT64, &SHAPE(rows > 1 ? parallel_width() : 1, search.room_per_worker, 2),
                    &room));
  search.room = room->data;
  parallel_for(rows, cost, find_tops, &search);
  tensor_release(room);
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

/* For each value, the number of elements in its sorted row that lie below it, or not above it. */
typedef struct {
  const Tensor *sorted;
  int64_t length;
  const Tensor *values;
  int64_t values_per_row;
  bool counts_equal;
  Tensor *output;
} Bisection;

static inline bool lies_below(const Bisection *job, int64_t index, uint64_t key) {
  uint64_t found = key_at(job->sorted, index);
  return (found < key) | (job->counts_equal & (found == key));
}

/* Several searches go in step, with no branch, so that the CPU overlaps their loads. */
static void bisect(void *context, int64_t begin, int64_t end, int worker) {
  (void)worker;
  enum { BATCH = 32 };
  const Bisection job = *(const Bisection *)context;
  bool is_mixed = job.sorted->dtype != job.values->dtype;
  for (int64_t first = begin; first < end; first += BATCH) {
    int64_t count = lesser(end - first, BATCH);
    uint64_t keys[BATCH];
    int64_t starts[BATCH];
    int64_t places[BATCH];
    for (int64_t i = 0; i < count; i++) {
      keys[i] = is_mixed ? key_of_real(tensor_get_real(job.values, first + i))
                         : key_at(job.values, first + i);
      places[i] = starts[i] = (first + i) / job.values_per_row * job.length;
    }
    for (int64_t left = job.length; left > 0; left /= 2) {
      for (int64_t i = 0; i < count; i++) {
        places[i] += (left - left / 2) & -(int64_t)lies_below(&job, places[i] + left / 2, keys[i]);
      }
    }
    for (int64_t i = 0; i < count; i++) {
      tensor_set_index(job.output, first + i, places[i] - starts[i]);
    }
  }
}

static void run_bisection(Bisection job) {
  parallel_for(job.values->count, 5 + 2 * log2((double)job.length + 1), bisect, &job);
}

static Status run_bound(KernelCall *call) {
  TRY(require_ordered(call));
  TRY(kernel_output(call, 0));
  const Tensor *sorted = call->inputs[0];
  const Tensor *values = call->inputs[1];
  run_bisection((Bisection){sorted, sorted->shape.dims[1], values, values->shape.dims[1],
                            call->node->op == OP_UpperBound, call->outputs[0]});
  return STATUS_OK;
}

static Status prepare_bucketize(const KernelSetup *setup, const void **out_plan) {
  const Attr *boundaries = attrs_find(setup->node->attrs, "boundaries");
  Tensor *sorted = NULL;
  TRY(tensor_create(DTYPE_FLOAT64, &SHAPE(boundaries->count), &sorted));
  for (int i = 0; i < boundaries->count; i++) {
    tensor_set_real(sorted, i, (float)boundaries->reals[i]);
  }
  *out_plan = sorted;
  return arena_adopt_tensor(setup->arena, sorted);
}

static Status run_bucketize(KernelCall *call) {
  TRY(kernel_output(call, 0));
  const Tensor *sorted = call->plan;
  run_bisection((Bisection){sorted, sorted->count, call->inputs[0], call->inputs[0]->count, true,
                            call->outputs[0]});
  return STATUS_OK;
}

const Kernel search_kernels[] = {
    {OP_ArgMax, run_arg_extreme, NULL, KERNEL_WIDENS_HALVES},
    {OP_ArgMin, run_arg_extreme, NULL, KERNEL_WIDENS_HALVES},
    {OP_TopKV2, run_top_k},
    {OP_InTopKV2, run_in_top_k},
    {OP_LowerBound, run_bound},
    {OP_UpperBound, run_bound},
    {OP_Bucketize, run_bucketize, prepare_bucketize},
    {0},
};
