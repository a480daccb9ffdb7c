/* Runs procedures side by side: the iterations of a _Map, and the callees of a _Tasks.
 *
 * Each item gets a machine of its own, and its results wait until the leading machine asks for
 * them. So does its failure: the one that is reported is the earliest, as if all had run in order.
 */
#include "executor/machine/machine.h"
#include "executor/machine/observer.h"
#include "executor/state_pools.h"

enum {
  /* A _Map works this far ahead at most, so that its memory does not grow with its trip count. */
  MOST_AHEAD = 2048,
  MOST_BYTES_AHEAD = 16 << 20,
  FIRST_BATCH_PER_THREAD = 16,
  COST_PER_CLAIM = 20000, /* Nanoseconds of iterations that a thread takes at a time. */
};

typedef struct {
  Status status;
  const Node *failed_node;
} Outcome;

/* The results of a run of items. */
typedef struct {
  Object object;
  int64_t first; /* The counter of item 0. */
  int64_t count;
  int width;    /* Results for each item. */
  size_t bytes; /* That all the results took. */
  Outcome *outcomes;
  Tensor **results;
  uint8_t size_class;
} Batch;

typedef struct {
  const Machine *parent;
  const FanSite *site;
  Tensor *const *inputs;
  Batch *batch;
  bool is_map;
  int64_t stride; /* Items in a claim. */
  bool is_shared;
  atomic_llong first_failure;
} Fan;

static void destroy_batch(Object *object) {
  Batch *batch = (Batch *)object;
  for (int64_t i = 0; i < batch->count; i++) {
    status_free(batch->outcomes[i].status);
  }
  for (int64_t i = 0; i < batch->count * batch->width; i++) {
    tensor_release(batch->results[i]);
  }
  block_free(batch, batch->size_class);
}

static const ObjectClass batch_class = {"batch", destroy_batch};

static Status create_batch(int64_t first, int64_t count, int width, Batch **out_batch) {
  size_t size = sizeof(Batch) + (size_t)count * (sizeof(Outcome) + width * sizeof(Tensor *));
  void *block;
  uint8_t size_class;
  TRY(block_allocate(size, &block, &size_class));
  Batch *batch = memset(block, 0, size);
  *batch = (Batch){
      .first = first, count, width, .outcomes = (Outcome *)(batch + 1), .size_class = size_class};
  batch->results = (Tensor **)(batch->outcomes + count);
  object_init(&batch->object, &batch_class);
  *out_batch = batch;
  return STATUS_OK;
}

/* A _Map's inputs are its counter, its limit and its operands; its callee takes all of them. */
static Status call_for_iteration(const Fan *fan, Machine *machine, int64_t item, Tensor **results) {
  int count = fan->site->operands.input_count;
  Tensor *list;
  TRY(tensor_create_from(DTYPE_INT64, &SHAPE(count), fan->inputs, &list));
  Tensor **inputs = list->data;
  Status status = tensor_create(inputs[0]->dtype, &SHAPE_SCALAR, &inputs[0]);
  if (!status) {
    tensor_set_integer(inputs[0], 0, fan->batch->first + item);
    status = machine_call(machine, fan->site->procedures[0], inputs, results);
    tensor_release(inputs[0]);
  }
  tensor_release(list);
  return status;
}

static void record_failure(Fan *fan, int64_t item, Status status, const Node *node) {
  fan->batch->outcomes[item] = (Outcome){status, node};
  long long earliest = atomic_load(&fan->first_failure);
  while (item < earliest && !atomic_compare_exchange_weak(&fan->first_failure, &earliest, item)) {
  }
}

static void do_item(Fan *fan, int64_t item) {
  const Machine *parent = fan->parent;
  Machine machine = {parent->run, .depth = parent->depth, .item = item,
                     .first_failure = &fan->first_failure};
  if (!fan->is_shared) {
    machine.is_inline = parent->is_leading || parent->is_inline;
    machine.first_failure = parent->first_failure;
    machine.item = parent->item;
  }
  Tensor **results = fan->batch->results + item * fan->batch->width;
  Status status = fan->is_map
                      ? call_for_iteration(fan, &machine, item, results)
                      : machine_call(&machine, fan->site->procedures[item], fan->inputs, results);
  if (status) {
    record_failure(fan, item, status, machine.failed_node);
  }
}

static void do_claims(void *context, int64_t begin, int64_t end, int worker) {
  Fan *fan = context;
  Run *run = fan->parent->run;
  Pool *pool = NULL;
  Status status = worker > 0 ? state_take_pool(run->program->state, &pool) : STATUS_OK;
  if (status) {
    record_failure(fan, begin * fan->stride, status, NULL);
    return;
  }
  if (pool) {
    pool->budget = run->budget.limit > 0 ? &run->budget : NULL;
    pool_enter(pool);
  }
  int64_t last = end * fan->stride < fan->batch->count ? end * fan->stride : fan->batch->count;
  for (int64_t item = begin * fan->stride; item < last; item++) {
    if (item < atomic_load_explicit(&fan->first_failure, memory_order_relaxed)) {
      do_item(fan, item);
    }
  }
  if (pool) {
    pool_enter(NULL);
    state_return_pool(run->program->state, pool);
  }
}

/* Too few items for the threads are better off sharing out their kernels. */
static void fill_batch(Machine *machine, const FanSite *site, Batch *batch, bool is_map) {
  Fan fan = {machine, site,        machine->frame->arguments, batch,
             is_map,  .stride = 1, .first_failure = INT64_MAX};
  int width = parallel_width();
  fan.is_shared = width > 1 && batch->count > 1 && !machine->run->options->trace &&
                  (!is_map || (double)batch->count * site->cost >= 2 * LEAST_PARALLEL_COST);
  observer_note_sharing(machine, fan.is_shared ? batch->count : 0);
  if (!fan.is_shared) {
    do_claims(&fan, 0, batch->count, 0);
    return;
  }
  int64_t fair = batch->count / (8 * width);
  fan.stride = is_map && site->cost < COST_PER_CLAIM ? (int64_t)(COST_PER_CLAIM / site->cost) : 1;
  fan.stride = fan.stride <= fair ? fan.stride : fair + 1;
  parallel_each((batch->count + fan.stride - 1) / fan.stride, do_claims, &fan);
}

static Status take_results(Machine *machine, Batch *batch, int64_t item, int count,
                           Tensor **outputs) {
  Outcome outcome = batch->outcomes[item];
  batch->outcomes[item].status = STATUS_OK;
  machine->failed_node = outcome.failed_node;
  TRY(outcome.status);
  Tensor **results = batch->results + item * batch->width;
  for (int i = 0; i < count; i++) {
    batch->bytes += tensor_byte_size(results[i]);
    outputs[i] = results[i];
    results[i] = NULL;
  }
  return STATUS_OK;
}

/* A trace lists iterations in order, so it lets none run ahead. */
static int64_t batch_length(const Machine *machine, const Batch *previous) {
  if (parallel_width() == 1 || machine->run->options->trace) {
    return 1;
  }
  if (!previous) {
    return FIRST_BATCH_PER_THREAD * parallel_width();
  }
  int64_t fitting = MOST_BYTES_AHEAD / ((int64_t)previous->bytes / previous->count + 1);
  fitting = fitting < MOST_AHEAD ? fitting : MOST_AHEAD;
  return fitting > 2 * parallel_width() ? fitting : 2 * parallel_width();
}

Status fan_produce(Machine *machine, const FanSite *site, Tensor **ahead, Tensor **outputs) {
  int64_t counter = tensor_get_integer(machine->frame->arguments[0], 0);
  int64_t limit = tensor_get_integer(machine->frame->arguments[1], 0);
  Batch *batch = *ahead ? (Batch *)tensor_object(*ahead, 0) : NULL;
  if (!batch || counter - batch->first >= batch->count) {
    int64_t length = batch_length(machine, batch);
    uint64_t left = counter < limit ? (uint64_t)limit - (uint64_t)counter : 1;
    tensor_release(*ahead);
    *ahead = NULL;
    TRY(create_batch(counter, left < (uint64_t)length ? (int64_t)left : length,
                     site->operands.output_count, &batch));
    TRY(tensor_create_boxed(DTYPE_VARIANT, &batch->object, ahead));
    fill_batch(machine, site, batch, true);
  }
  TRY(take_results(machine, batch, counter - batch->first, batch->width, outputs));
  if (counter >= limit - 1) {
    tensor_release(*ahead);
    *ahead = NULL;
  }
  return STATUS_OK;
}

Status fan_tasks(Machine *machine, const FanSite *site, Tensor **outputs) {
  Batch *batch;
  TRY(create_batch(0, site->procedure_count, site->operands.output_count, &batch));
  fill_batch(machine, site, batch, false);
  Status status = STATUS_OK;
  for (int task = 0; !status && task < site->procedure_count; task++) {
    int count = site->procedures[task]->function->result_count;
    status = take_results(machine, batch, task, count, outputs);
    outputs += count;
  }
  object_release(&batch->object);
  return status;
}
