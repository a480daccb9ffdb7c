/* Runs procedures side by side: the iterations of a _Map, and the callees of a _Tasks.
 *
 * Each item gets a machine of its own, and its results wait until the leading machine asks for
 * them. So does its failure: the one that is reported is the earliest, as if all had run in order.
 * No choice here depends on timing, since a kernel's last bits may depend on its threads. */
#include "executor/machine/fork_join.h"

#include "executor/machine/observer.h"
#include "executor/objects/list.h"
#include "executor/state_pools.h"

enum {
  /* A _Map holds this many results at most, so that its memory does not grow with its trip count.
   */
  MOST_ITEMS_PER_THREAD = 512,
  MOST_PENDING_BYTES = 8 << 20,
  FIRST_BATCH_PER_THREAD = 4,
  PREFETCH_DISTANCE = 8,
};

typedef struct {
  Status status;
  const Node *failed_node;
} Outcome;

/* The results of a run of items. */
typedef struct {
  Object object;
  int64_t count;
  int64_t taken; /* The items whose results have been handed out. */
  int width;     /* Results for each item. */
  size_t bytes;  /* That those results took. */
  Outcome *outcomes;
  Tensor **results;
  uint8_t size_class;
} Batch;

typedef struct {
  ForkJoin fork;
  Batch *batch;
  bool is_map;
} Filling;

static void destroy_batch(Object *object) {
  Batch *batch = (Batch *)object;
  for (int64_t i = batch->taken; i < batch->count; i++) {
    status_free(batch->outcomes[i].status);
  }
  for (int64_t i = batch->taken * batch->width; i < batch->count * batch->width; i++) {
    tensor_release(batch->results[i]);
  }
  block_free(batch, batch->size_class);
}

static const ObjectClass batch_class = {"batch", destroy_batch};

static Status create_batch(int64_t count, int width, Batch **out_batch) {
  size_t size = sizeof(Batch) + (size_t)count * (sizeof(Outcome) + width * sizeof(Tensor *));
  void *block;
  uint8_t size_class;
  TRY(block_allocate(size, &block, &size_class));
  Batch *batch = memset(block, 0, size);
  *batch = (Batch){
      .count = count, .width = width, .outcomes = (Outcome *)(batch + 1), .size_class = size_class};
  batch->results = (Tensor **)(batch->outcomes + count);
  object_init(&batch->object, &batch_class);
  *out_batch = batch;
  return STATUS_OK;
}

/* Results lie in the caches of other cores, and fetching each only when it is due would stall. */
static void prefetch_results(const Batch *batch, int64_t item) {
  for (int i = 0; item < batch->count && i < batch->width; i++) {
    const char *block = (const char *)batch->results[item * batch->width + i];
    for (size_t offset = 0; block && offset < sizeof(Tensor) + BLOCK_ALIGNMENT;
         offset += BLOCK_ALIGNMENT) {
      __builtin_prefetch(block + offset, 1);
    }
  }
}

/* A list counts as if all its elements were like the first. The size of any other variant is
 * guessed. */
static size_t held_bytes(const Tensor *result) {
  enum { GUESSED_VARIANT_BYTES = 64 << 10 };
  if (result->dtype != DTYPE_VARIANT || result->count != 1) {
    return tensor_byte_size(result);
  }
  const Object *object = tensor_object(result, 0);
  if (!object || object->kind != &list_class) {
    return GUESSED_VARIANT_BYTES;
  }
  const List *list = (const List *)object;
  const Shape *first = list_length(list) > 0 ? list_shape_at(list, 0) : NULL;
  size_t each = list->dtype == DTYPE_VARIANT ? GUESSED_VARIANT_BYTES : dtype_size(list->dtype);
  return (size_t)list_length(list) * (size_t)(first ? shape_count(first) : 1) * each;
}

/* Hands out the next item's `count` results, or its failure. */
static Status take_results(Machine *machine, Batch *batch, int count, Tensor **outputs) {
  Tensor **results = batch->results + batch->taken * batch->width;
  Outcome outcome = batch->outcomes[batch->taken++];
  machine->failed_node = outcome.failed_node;
  TRY(outcome.status);
  prefetch_results(batch, batch->taken + PREFETCH_DISTANCE);
  for (int i = 0; i < count; i++) {
    batch->bytes += held_bytes(results[i]);
    outputs[i] = results[i];
  }
  return STATUS_OK;
}

static void keep_outcome(ForkJoin *fork, const Machine *machine, Status status) {
  ((Filling *)fork)->batch->outcomes[machine->item] = (Outcome){status, machine->failed_node};
}

/* For a _Map, the first of `inputs` is this thread's own, to hold each item's offset. */
static Status call_items(Filling *filling, Machine *machine, int64_t end, Tensor *const *inputs) {
  Batch *batch = filling->batch;
  for (; fork_join_is_due(&filling->fork, machine, end); machine->item++) {
    if (filling->is_map) {
      *(int64_t *)inputs[0]->data = machine->item;
    }
    TRY(machine_call(machine, filling->fork.site->procedures[filling->is_map ? 0 : machine->item],
                     inputs, batch->results + machine->item * batch->width));
  }
  return STATUS_OK;
}

static Status call_tasks(ForkJoin *fork, Machine *machine, int64_t end) {
  return call_items((Filling *)fork, machine, end, fork->parent->frame->arguments);
}

static Status call_iterations(ForkJoin *fork, Machine *machine, int64_t end) {
  size_t size = (size_t)fork->site->operands.input_count * sizeof(Tensor *);
  void *block;
  uint8_t size_class;
  TRY(block_allocate(size, &block, &size_class));
  Tensor **inputs = memcpy(block, fork->parent->frame->arguments, size);
  Status status = tensor_create(DTYPE_INT64, &SHAPE_SCALAR, &inputs[0]);
  if (!status) {
    status = call_items((Filling *)fork, machine, end, inputs);
    tensor_release(inputs[0]);
  }
  block_free(block, size_class);
  return status;
}

static void do_items(void *context, int64_t begin, int64_t end, int worker) {
  ForkJoin *fork = context;
  const Machine *parent = fork->parent;
  Machine machine = {parent->run,
                     .depth = parent->depth,
                     .worker = worker,
                     .parent = parent,
                     .first_failure = &fork->first_failure,
                     .item = begin};
  Pool *outer_pool = pool_enter(parent->run->pools[worker]);
  Status status = fork->run_range(fork, &machine, end);
  if (status) {
    fork->keep_failure(fork, &machine, status);
    long long earliest = atomic_load(&fork->first_failure);
    while (machine.item < earliest &&
           !atomic_compare_exchange_weak(&fork->first_failure, &earliest, machine.item)) {
    }
  }
  pool_enter(outer_pool);
}

/* Results are made from the workers' pools and die in the caller's, which pays them back here. */
static Status prepare_pools(Run *run) {
  for (int worker = 1; worker < run->program->threads; worker++) {
    if (!run->pools[worker]) {
      TRY(state_take_pool(run->program->state, &run->pools[worker]));
      pool_set_budget(run->pools[worker], run->pools[0]->budget);
    }
    pool_repay(run->pools[0], run->pools[worker]);
  }
  return STATUS_OK;
}

Status fork_join_run(ForkJoin *fork, int64_t count, bool is_shared) {
  atomic_init(&fork->first_failure, INT64_MAX);
  if (is_shared) {
    TRY(prepare_pools(fork->parent->run));
    parallel_each(count, do_items, fork);
  } else {
    do_items(fork, 0, count, fork->parent->worker);
  }
  return STATUS_OK;
}

static Status fill_batch(Machine *machine, const ForkJoinSite *site, Batch *batch, bool is_map) {
  Filling filling = {
      {machine, site, is_map ? call_iterations : call_tasks, keep_outcome}, batch, is_map};
  return fork_join_run(&filling.fork, batch->count, true);
}

const char *objection_to_sharing(const Machine *machine, Cost cost, int64_t count) {
  int width = parallel_width();
  if (machine->run->options->trace) {
    return "a trace keeps its iterations in order";
  }
  if (width == 1) {
    return machine->run->program->threads == 1 ? "the run has one thread"
                                               : "the work around it has the threads";
  }
  if (count < 2 || (!cost.is_guess && (double)count * cost.total < 2 * LEAST_PARALLEL_COST)) {
    return "it has too few iterations";
  }
  int64_t rounds = (count - 1) / width + 1;
  bool is_quicker = (double)rounds * cost.total <= (double)count * cost_on_threads(cost, width);
  return is_quicker ? NULL : "it has few iterations, and the work inside them has the threads";
}

/* Runs a procedure in its turn, on the instruction's inputs, with the threads of `machine`. */
static Status call_in_turn(Machine *machine, const Procedure *procedure, Tensor **outputs) {
  Machine deputy = *machine;
  deputy.parent = machine;
  deputy.frame = NULL;
  Status status = machine_call(&deputy, procedure, machine->frame->arguments, outputs);
  machine->fuel = deputy.fuel;
  machine->failed_node = deputy.failed_node;
  return status;
}

static Status produce_in_turn(Machine *machine, const ForkJoinSite *site, Tensor **outputs) {
  Tensor **offset = &machine->frame->arguments[0];
  TRY(tensor_create_zeroed(DTYPE_INT64, &SHAPE_SCALAR, offset));
  Status status = call_in_turn(machine, site->procedures[0], outputs);
  tensor_release(*offset);
  return status;
}

static bool gives_variants(const Function *function) {
  for (int i = 0; i < function->result_count; i++) {
    if (function_result_type(function, i)->dtype == DTYPE_VARIANT) {
      return true;
    }
  }
  return false;
}

/* What an inner loop saves for its gradient may be huge, and is recomputed just to spare memory. So
 * one item goes first, to be measured, and the bound holds however many threads there are. */
static int64_t batch_length_for_variants(const Batch *previous, int64_t trips_left) {
  int64_t item_bytes = previous ? (int64_t)previous->bytes / previous->count + 1 : INT64_MAX;
  int64_t length = MOST_PENDING_BYTES / item_bytes + 1;
  int64_t most = (int64_t)MOST_ITEMS_PER_THREAD * parallel_width();
  length = length < most ? length : most;
  return length < trips_left ? length : trips_left;
}

static int64_t batch_length(const ForkJoinSite *site, const Batch *previous, int64_t trips_left) {
  if (gives_variants(site->procedures[0]->function)) {
    return batch_length_for_variants(previous, trips_left);
  }
  int64_t per_thread = FIRST_BATCH_PER_THREAD;
  if (previous) {
    int64_t item_bytes = (int64_t)previous->bytes / previous->count + 1;
    per_thread = MOST_PENDING_BYTES / item_bytes / parallel_width() + 1;
    per_thread = per_thread < MOST_ITEMS_PER_THREAD ? per_thread : MOST_ITEMS_PER_THREAD;
  }
  int64_t length = per_thread * parallel_width();
  return trips_left / 2 < length ? trips_left : length; /* A short last batch would be idle. */
}

static void drop_batch(Tensor **pending) {
  tensor_release(*pending);
  *pending = NULL;
}

/* A batch never reaches past the loop's end, so the next entry into the loop finds none. */
Status fork_join_produce(Machine *machine, const ForkJoinSite *site, Tensor **pending,
                         Tensor **outputs) {
  int64_t trips_left = tensor_get_integer(machine->frame->arguments[0], 0);
  Batch *batch = *pending ? (Batch *)tensor_object(*pending, 0) : NULL;
  if (!batch || batch->taken == batch->count) {
    int64_t length = batch_length(site, batch, trips_left);
    drop_batch(pending);
    const char *objection = objection_to_sharing(machine, site->costs[0], trips_left);
    observer_note_sharing(machine, objection ? 0 : length, objection, false);
    if (objection) {
      return produce_in_turn(machine, site, outputs);
    }
    TRY(create_batch(length, site->operands.output_count, &batch));
    TRY(tensor_create_boxed(DTYPE_VARIANT, &batch->object, pending));
    TRY(fill_batch(machine, site, batch, true));
  }
  TRY(take_results(machine, batch, batch->width, outputs));
  if (trips_left == 1) {
    drop_batch(pending);
  }
  return STATUS_OK;
}

static Status run_tasks_in_turn(Machine *machine, const ForkJoinSite *site, Tensor **outputs) {
  for (int task = 0; task < site->procedure_count; task++) {
    const Procedure *procedure = site->procedures[task];
    TRY(call_in_turn(machine, procedure, outputs));
    outputs += procedure->function->result_count;
  }
  return STATUS_OK;
}

Status fork_join_tasks(Machine *machine, const ForkJoinSite *site, Tensor **outputs) {
  if (parallel_width() == 1 || machine->run->options->trace) {
    return run_tasks_in_turn(machine, site, outputs);
  }
  Batch *batch;
  TRY(create_batch(site->procedure_count, site->operands.output_count, &batch));
  Status status = fill_batch(machine, site, batch, false);
  for (int task = 0; !status && task < site->procedure_count; task++) {
    int count = site->procedures[task]->function->result_count;
    status = take_results(machine, batch, count, outputs);
    outputs += count;
  }
  object_release(&batch->object);
  return status;
}
