/* The state of one run, and of each thread that interprets code for it. */
#ifndef WHORL_EXECUTOR_MACHINE_MACHINE_H
#define WHORL_EXECUTOR_MACHINE_MACHINE_H

#include "executor/machine/code.h"
#include "executor/threads/team.h"
#include "functions/support/host/deadline.h"
#include "functions/support/pool.h"

typedef struct Run {
  const Program *program;
  const RunOptions *options;
  Deadline deadline;
  double start;
  double next_progress;
  MemoryBudget budget;
  struct Observer *observer; /* Or NULL. */
  Pool *pools[MOST_THREADS]; /* By worker. All but the first are NULL until work is shared out. */
} Run;

typedef struct Frame {
  struct Frame *caller;
  const Procedure *procedure;
  const Instruction *at; /* Kept up to date only when the interpreter leaves its loop. */
  Register *registers;
  Tensor **arguments; /* Room for the inputs of any one instruction. */
  uint8_t size_class;
} Frame;

typedef struct Machine {
  Run *run;
  Frame *frame;
  int depth;
  int64_t fuel; /* Spent by back edges, calls and kernels. When it runs out, the machine polls. */
  int worker;   /* 0 on the caller's thread. */
  const struct Machine *parent; /* The one whose PRODUCE or TASKS started this one, or NULL. */
  /* Unless NULL, this machine does item `item` of some parallel work, and gives up as soon as an
   * earlier item has failed. */
  const atomic_llong *first_failure;
  int64_t item;
  const Node *failed_node;
} Machine;

/* Whether a machine runs at the same time as others that its parent has started. */
static inline bool machine_is_item(const Machine *machine) {
  return machine->parent && machine->first_failure != machine->parent->first_failure;
}

/* Runs a procedure to its end. `inputs` are borrowed and of its types; the caller owns `outputs`.
 */
MUST_CHECK Status machine_call(Machine *machine, const Procedure *procedure, Tensor *const *inputs,
                               Tensor **outputs);

/* Interprets from frame->at until the outermost frame returns. A failure leaves the frames as they
 * were, and does not yet say where it happened. */
MUST_CHECK Status machine_execute(Machine *machine);

/* Does a row of instructions on tensors in the current frame, which stands at one that fails. */
MUST_CHECK Status machine_steps(Machine *machine, const Instruction *first, int count);

/* Refuels, and fails if the run was cancelled or is out of time. */
MUST_CHECK Status machine_poll(Machine *machine);

/* Push and pop a frame for the CALL at which the calling frame stands. */
MUST_CHECK Status machine_enter(Machine *machine, const CallSite *site);
void machine_leave(Machine *machine);

/* Makes `*box` a unique tensor. One that is there already has this type, and may be reused. */
MUST_CHECK Status box_renew(DType dtype, const Shape *shape, Tensor **box);

/* Puts the scalar `value` into `*box`, reusing the tensor there if that is unique. */
MUST_CHECK Status box_scalar(DType dtype, const Register *value, Tensor **box);

/* PRODUCE and TASKS. Their inputs are in frame->arguments. */
MUST_CHECK Status fork_join_produce(Machine *machine, const ForkJoinSite *site, Tensor **pending,
                                    Tensor **outputs);
/* For a _BlockMap, this replaces the outputs: the number of iterations done, and their lists. */
MUST_CHECK Status fork_join_blocks(Machine *machine, const ForkJoinSite *site, Tensor **outputs);
MUST_CHECK Status fork_join_tasks(Machine *machine, const ForkJoinSite *site, Tensor **outputs);

/* Adds to a failure the node at which the machine stands, and the loops, arms and calls around it.
 */
MUST_CHECK Status machine_explain(Machine *machine, Status status);

/* Appends "loop 'name'" or "branch 'name'", or "the gradient of" one. */
void print_construct(Buffer *buffer, const Node *node);

/* How many loops the machine is in, with those of the machines that started it. */
int64_t machine_loop_depth(const Machine *machine);

/* Appends, on one line, the loops that the machine is in. */
void machine_print_position(Buffer *buffer, const Machine *machine);

#endif
