/* Runs a _BlockMap: many iterations at a time, whose results go side by side into lists.
 *
 * An item is one call: of the scalar procedure for an iteration, or of the batched one for a block.
 * The lists end before the first item that fails. The loop then comes back for more, and the
 * failure is reported once it is that of the very iteration at which the loop stands. So its
 * message is always the scalar procedure's, and all that earlier iterations do has been done. */
#include "executor/machine/fork_join.h"
#include "executor/machine/observer.h"
#include "executor/objects/list.h"

enum { MOST_ITEMS_PER_THREAD = 512, MOST_BYTES = 1 << 20 };

typedef struct {
  ForkJoin fork;
  const Procedure *procedure;
  const Shape *offsets; /* A scalar, or a vector with one for each lane. */
  int64_t count;        /* Of iterations. */
  Tensor **results;     /* Each has `count` rows. */
  Status status;        /* Of item 0. */
  const Node *failed_node;
} Blocks;

static const Shape *offsets_of(const Procedure *procedure) {
  return value_shape(function_parameter(procedure->function, 0));
}

/* Lanes past the end repeat the last iteration. */
static Status run_item(Blocks *blocks, Machine *machine, Tensor *const *inputs, Tensor **outputs) {
  int64_t size = inputs[0]->count;
  int64_t first = machine->item * size;
  int64_t rows = blocks->count - first < size ? blocks->count - first : size;
  for (int64_t lane = 0; lane < size; lane++) {
    ((int64_t *)inputs[0]->data)[lane] = first + (lane < rows ? lane : rows - 1);
  }
  TRY(machine_call(machine, blocks->procedure, inputs, outputs));
  for (int i = 0; i < blocks->procedure->function->result_count; i++) {
    int64_t width = outputs[i]->count / size;
    tensor_copy_elements(blocks->results[i], first * width, outputs[i], 0, rows * width);
    tensor_release(outputs[i]);
  }
  return STATUS_OK;
}

static void keep_failure(ForkJoin *fork, const Machine *machine, Status status) {
  Blocks *blocks = (Blocks *)fork;
  if (machine->item == 0) {
    blocks->status = status;
    blocks->failed_node = machine->failed_node;
  } else {
    status_free(status);
  }
}

static Status run_range(ForkJoin *fork, Machine *machine, int64_t end) {
  Blocks *blocks = (Blocks *)fork;
  int input_count = fork->site->operands.input_count;
  void *block;
  uint8_t size_class;
  TRY(block_allocate((size_t)(input_count + fork->site->operands.output_count) * sizeof(Tensor *),
                     &block, &size_class));
  Tensor **inputs = memcpy(block, fork->parent->frame->arguments, input_count * sizeof *inputs);
  inputs[0] = NULL;
  Status status = tensor_create(DTYPE_INT64, blocks->offsets, &inputs[0]);
  while (!status && fork_join_is_due(fork, machine, end)) {
    status = run_item(blocks, machine, inputs, inputs + input_count);
    machine->item += !status;
  }
  tensor_release(inputs[0]);
  block_free(block, size_class);
  return status;
}

static int64_t choose_count(const Machine *machine, const ForkJoinSite *site, int64_t size,
                            int64_t trips_left) {
  const Function *scalar = site->procedures[0]->function;
  double bytes = 1;
  for (int i = 0; i < scalar->result_count; i++) {
    bytes += guess_bytes(function_result_type(scalar, i));
  }
  int64_t each = (int64_t)(MOST_BYTES / bytes) / size / parallel_width() + 1;
  int64_t most =
      (each < MOST_ITEMS_PER_THREAD ? each : MOST_ITEMS_PER_THREAD) * parallel_width() * size;
  /* A short last run would leave threads idle. */
  return machine->run->options->trace || trips_left < 1 ? 1
         : trips_left / 2 < most                        ? trips_left
                                                        : most;
}

/* Fills `results` with the rows of up to `count` iterations, and gives the number of good ones. */
static Status run_items(Machine *machine, const ForkJoinSite *site, int callee, Tensor **results,
                        int64_t *count) {
  const Procedure *procedure = site->procedures[callee];
  Blocks blocks = {
      {machine, site, run_range, keep_failure}, procedure, offsets_of(procedure), *count, results};
  for (int i = 0; i < procedure->function->result_count; i++) {
    const Type *row = function_result_type(site->procedures[0]->function, i);
    Shape shape = {row->shape.rank + 1, {*count}};
    memcpy(shape.dims + 1, row->shape.dims, sizeof *shape.dims * (size_t)row->shape.rank);
    tensor_release(results[i]);
    results[i] = NULL;
    TRY(tensor_create(row->dtype, &shape, &results[i]));
  }
  int64_t size = shape_count(blocks.offsets);
  int64_t items = (*count + size - 1) / size;
  const char *objection = objection_to_sharing(machine, site->costs[callee], items);
  observer_note_sharing(machine, objection ? 0 : *count, objection, callee == 1);
  TRY(fork_join_run(&blocks.fork, items, !objection));
  int64_t first_failure = atomic_load(&blocks.fork.first_failure);
  *count = first_failure < items ? first_failure * size : *count;
  machine->failed_node = blocks.failed_node;
  return blocks.status;
}

/* Puts a list of its first `count` rows in the place of a tensor. */
static Status make_list(Tensor **holder, int64_t count) {
  Tensor *rows = *holder;
  List *list;
  *holder = NULL;
  Status status = list_create(rows->dtype, &SHAPE_UNKNOWN, 0, &list);
  status = status ? status : tensor_create_boxed(DTYPE_VARIANT, &list->object, holder);
  status = status ? status : list_assign_rows(list, rows);
  tensor_release(rows);
  return status ? status : list_resize(list, count);
}

Status fork_join_blocks(Machine *machine, const ForkJoinSite *site, Tensor **outputs) {
  int64_t trips_left = tensor_get_integer(machine->frame->arguments[0], 0);
  int last = site->procedure_count - 1;
  int64_t size = shape_count(offsets_of(site->procedures[last]));
  int64_t count = choose_count(machine, site, size, trips_left);
  bool uses_lanes =
      last == 1 && count > 1 && (double)count * site->costs[0].total > site->costs[1].total;
  Status status = run_items(machine, site, uses_lanes, outputs + 1, &count);
  if (status && uses_lanes) {
    status_free(status);
    count = trips_left < size ? trips_left : size;
    status = run_items(machine, site, 0, outputs + 1, &count);
  }
  TRY(status);
  for (int i = 1; i < site->operands.output_count; i++) {
    TRY(make_list(&outputs[i], count));
  }
  return box_scalar(DTYPE_INT32, &(Register){.i32 = (int32_t)count}, &outputs[0]);
}
