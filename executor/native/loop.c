/* Serves a compiled loop while it runs. */
#include "executor/native/loop.h"

#include "executor/elements/operation.h"
#include "executor/native/host.h"
#include "executor/nests/nest.h"

#define LIES_ALIKE(member) (offsetof(TensorHead, member) == offsetof(Tensor, member))
_Static_assert(LIES_ALIKE(references) && LIES_ALIKE(data) && LIES_ALIKE(base) &&
                   LIES_ALIKE(borrowed),
               "generated code reads a tensor through its head");

/* A loop counts its own iterations, so many short ones would otherwise never poll. */
enum { FUEL_PER_LOOP = 64 };

/* Brings the frame up to date. The loops further out have stored their iterations themselves. */
static const Instruction *stand_at(Machine *machine, int64_t iteration, int position) {
  Frame *frame = machine->frame;
  const Scope *scope = enclosing_loop(frame->procedure->locations.items[position].scope);
  frame->registers[scope->counter].i64 = iteration;
  frame->at = &frame->procedure->code.items[position];
  return frame->at;
}

static Status run_instructions(const LoopHost *host, i64 iteration, int at, int count) {
  return machine_steps(host->machine, stand_at(host->machine, iteration, at), count);
}

static Status poll_machine(const LoopHost *host, i64 iteration, int at) {
  stand_at(host->machine, iteration, at);
  return machine_poll(host->machine);
}

static Status refuse_operand(const LoopHost *host, i64 iteration, int at) {
  return guard_failure(stand_at(host->machine, iteration, at)->flag);
}

static void run_loops(const LoopHost *host, int at, void *out, void *const *operands) {
  nest_run_loops(((Machine *)host->machine)->frame->procedure->code.items[at].detail, out,
                 operands);
}

Status native_loop_run(const NativeLoop *loop, Machine *machine) {
  machine->fuel -= FUEL_PER_LOOP;
  LoopHost host = {run_instructions, poll_machine, refuse_operand, run_loops, machine};
  return loop->code(machine->frame->registers, &host);
}
