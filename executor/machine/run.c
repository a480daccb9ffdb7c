/* One run of a program: what surrounds the interpreter, and what stops it. */
#include "executor/cpu.h"
#include "executor/machine/machine.h"
#include "executor/machine/observer.h"
#include "executor/native/tier.h"
#include "executor/state_pools.h"

/* Some microseconds of scalar work, against some nanoseconds for a poll. */
enum { FULL_TANK = 4096 };

static const double PROGRESS_INTERVAL = 0.5;

Status kernel_poll(const KernelCall *call) {
  return call->run ? deadline_check(&call->run->deadline, STATUS_OK) : STATUS_OK;
}

static void report_progress(const Machine *machine) {
  Run *run = machine->run;
  double now = clock_seconds();
  if (now >= run->next_progress) {
    run->next_progress = now + PROGRESS_INTERVAL;
    Buffer where = {0};
    machine_print_position(&where, machine);
    run->options->progress(run->options->progress_context, buffer_string(&where));
    buffer_free(&where);
  }
}

Status machine_poll(Machine *machine) {
  machine->fuel = FULL_TANK;
  for (const Machine *level = machine; level; level = level->parent) {
    if (level->first_failure && atomic_load(level->first_failure) < level->item) {
      return status_error(CODE_CANCELLED, "earlier work has failed");
    }
  }
  if (machine->worker == 0 && machine->run->options->progress) {
    report_progress(machine);
  }
  if (native_tier_is_counting(machine->run->program)) {
    native_tier_note_progress(machine->run->program, clock_seconds() - machine->run->start);
  }
  return deadline_check(&machine->run->deadline, STATUS_OK);
}

static Status check_inputs(const Function *root, Tensor *const *inputs) {
  for (int i = 0; i < root->parameter_count; i++) {
    const Node *parameter = root->nodes.items[i];
    const Type *type = &parameter->types[0];
    if (inputs[i]->dtype != type->dtype || !shape_covers(&type->shape, &inputs[i]->shape)) {
      return status_invalid("the value for '%s' must be %s%s, but is %s%s", parameter->origin->name,
                            dtype_name(type->dtype), shape_text(&type->shape).text,
                            dtype_name(inputs[i]->dtype), shape_text(&inputs[i]->shape).text);
    }
  }
  return STATUS_OK;
}

static Status run_on_this_thread(Run *run, Tensor *const *inputs, Tensor **outputs) {
  Machine machine = {run, .fuel = FULL_TANK};
  pool_set_budget(run->pools[0], run->budget.limit > 0 ? &run->budget : NULL);
  const Deadline *outer_deadline = deadline_enter(&run->deadline);
  Pool *outer_pool = pool_enter(run->pools[0]);
  int outer_width = team_set_width(run->program->threads);
  CpuMode mode = cpu_enter();
  Status status = machine_call(&machine, run->program->procedures.items[0], inputs, outputs);
  cpu_leave(&mode);
  team_set_width(outer_width);
  pool_enter(outer_pool);
  deadline_enter(outer_deadline);
  if (run->options->out_failed_node) {
    *run->options->out_failed_node = machine.failed_node;
  }
  return status;
}

/* The last goes first, so that in the next run each pool serves the same worker. */
static void return_pools(const Run *run, double start, bool has_failed) {
  for (int worker = run->program->threads - 1; worker >= 0; worker--) {
    if (run->pools[worker]) {
      state_return_pool(run->program->state, run->pools[worker], start, has_failed);
    }
  }
}

Status program_run(const Program *program, const RunOptions *options, Tensor *const *inputs,
                   Tensor **outputs) {
  const Function *root = program->procedures.items[0]->function;
  for (int i = 0; i < root->result_count; i++) {
    outputs[i] = NULL;
  }
  TRY(check_inputs(root, inputs));
  Run run = {program, options, .budget.limit = options->memory_limit};
  double now = deadline_clock();
  run.deadline = (Deadline){options->cancel, options->cancel_seen, options->time_limit,
                            options->start > 0 ? options->start : now};
  if (options->progress || native_tier_is_counting(program)) {
    run.start = clock_seconds();
    run.next_progress = run.start + PROGRESS_INTERVAL;
  }
  TRY(state_take_pool(program->state, &run.pools[0]));
  Status status = observer_start(&run);
  if (!status) {
    status = run_on_this_thread(&run, inputs, outputs);
  }
  if (native_tier_is_counting(program)) {
    native_tier_note_run(program, clock_seconds() - run.start);
  }
  Status reporting = observer_finish(&run);
  return_pools(&run, now, status != STATUS_OK);
  if (status) {
    status_free(reporting);
    return status;
  }
  for (int i = 0; reporting && i < root->result_count; i++) {
    tensor_release(outputs[i]);
    outputs[i] = NULL;
  }
  return reporting;
}
