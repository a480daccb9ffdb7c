/* The interpreter's loop. instructions.def gives the effect of each instruction. */
#include "executor/elements/operation.h"
#include "executor/elements/scalars.h"
#include "executor/machine/machine.h"
#include "executor/machine/observer.h"
#include "executor/native/loop.h"
#include "executor/nests/nest.h"

/* A kernel spends this much fuel, besides that for the elements that it reads. */
enum { KERNEL_FUEL = 8 };

static inline int64_t gather_inputs(Frame *frame, const Operands *operands) {
  int64_t elements = 0;
  for (int i = 0; i < operands->input_count; i++) {
    Tensor *input = frame->registers[operands->inputs[i]].tensor;
    frame->arguments[i] = input;
    elements += input->count;
  }
  return elements;
}

static inline void release_register(Register *holder) {
  tensor_release(holder->tensor);
  holder->tensor = NULL;
}

static inline void release_dying(Register *registers, const Operands *operands) {
  for (int i = 0; i < operands->dying_count; i++) {
    release_register(&registers[operands->dying[i]]);
  }
}

static inline Status run_kernel(Machine *machine, const KernelSite *site) {
  Frame *frame = machine->frame;
  const Operands *operands = &site->operands;
  machine->fuel -= KERNEL_FUEL + gather_inputs(frame, operands) / ELEMENTS_PER_FUEL;
  KernelCall call = {.inputs = frame->arguments,
                     .outputs = &frame->registers[operands->first_output].tensor,
                     .last_uses = operands->last_uses,
                     .state = machine->run->program->state,
                     .run = machine->run};
  Status status = invocation_run(&site->invocation, &call);
  for (uint64_t taken = call.taken; taken; taken &= taken - 1) {
    frame->registers[operands->inputs[__builtin_ctzll(taken)]].tensor = NULL;
  }
  if (deadline_has_passed(&machine->run->deadline)) {
    return deadline_check(&machine->run->deadline, status); /* The kernel may not have finished. */
  }
  TRY(status);
  release_dying(frame->registers, operands);
  return machine->fuel < 0 ? machine_poll(machine) : STATUS_OK;
}

static Status run_fork_join(Machine *machine, const Instruction *instruction) {
  const ForkJoinSite *site = instruction->detail;
  Register *registers = machine->frame->registers;
  Tensor **outputs = &registers[site->operands.first_output].tensor;
  gather_inputs(machine->frame, &site->operands);
  TRY(instruction->opcode == DO_TASKS ? fork_join_tasks(machine, site, outputs)
      : site->gives_blocks
          ? fork_join_blocks(machine, site, outputs)
          : fork_join_produce(machine, site, &registers[instruction->a].tensor, outputs));
  release_dying(registers, &site->operands);
  return STATUS_OK;
}

static inline Status unbox(const Instruction *instruction, const Tensor *tensor, Register *value) {
  if (tensor->shape.rank != 0 || tensor->dtype != instruction->dtype) {
    return status_misshapen("it needs a scalar %s here, but has %s%s",
                            dtype_name(instruction->dtype), dtype_name(tensor->dtype),
                            shape_text(&tensor->shape).text);
  }
  copy_scalar(value, tensor->data, instruction->size);
  return STATUS_OK;
}

static Status own_tensor(Register *holder) {
  if (tensor_is_unique(holder->tensor)) {
    return STATUS_OK;
  }
  Tensor *copy;
  TRY(tensor_clone(holder->tensor, &copy));
  tensor_release(holder->tensor);
  holder->tensor = copy;
  return STATUS_OK;
}

static inline __attribute__((always_inline)) Status step(Machine *machine, Register *r,
                                                         const Instruction *at, Opcode opcode) {
  switch (opcode) {
  case DO_MOVE:
    r[at->a].tensor = r[at->b].tensor;
    r[at->b].tensor = NULL;
    return STATUS_OK;
  case DO_SHARE:
    r[at->a].tensor = tensor_retain(r[at->b].tensor);
    return STATUS_OK;
  case DO_RELEASE:
    release_register(&r[at->a]);
    return STATUS_OK;
  case DO_BOX:
    return box_scalar(at->dtype, &r[at->b], &r[at->a].tensor);
  case DO_UNBOX:
    return unbox(at, r[at->b].tensor, &r[at->a]);
  case DO_OPEN_ROWS:
    r[at->a].address = list_open_rows(r[at->b].tensor, at->dtype, at->detail, at->c);
    return STATUS_OK;
  case DO_RENEW:
    return box_renew(at->dtype, at->detail, &r[at->a].tensor);
  case DO_OWN:
    return own_tensor(&r[at->a]);
  case DO_KERNEL:
    machine->frame->at = at;
    return run_kernel(machine, at->detail);
  case DO_MARK:
    machine->frame->at = at;
    return observer_mark(machine, at);
  default:
    machine->frame->at = at;
    return run_fork_join(machine, at);
  }
}

Status machine_steps(Machine *machine, const Instruction *first, int count) {
  Frame *frame = machine->frame;
  for (const Instruction *at = first; at < first + count; at++) {
    frame->at = at;
    TRY(step(machine, frame->registers, at, at->opcode));
  }
  return STATUS_OK;
}

static inline Status apply(Register *r, const Instruction *at) {
  const Operation *operation = at->detail;
  if (at->flag != GUARD_NONE) {
    int64_t operand = operation->operand == DTYPE_INT32 ? r[at->c].i32 : r[at->c].i64;
    if (at->flag == GUARD_NOT_ZERO ? operand == 0 : operand < 0) {
      return guard_failure(at->flag);
    }
  }
  operation->loop(&r[at->a], &r[at->b], &r[at->c], &r[at->d], 1);
  return STATUS_OK;
}

ALWAYS_INLINE void *find_row(Register *r, const Instruction *at, Opcode access, int size) {
  switch (access) {
  case DO_PUSH:
    return row_pushed(r[at->b].address, size);
  case DO_POP:
    return row_popped(r[at->b].address, size);
  case DO_GET:
    return row_at(r[at->b].address, r[at->c].i32, size);
  default:
    return row_to_set(r[at->b].address, r[at->c].i32, size, at->flag);
  }
}

/* Whether the instruction could move its scalar through the rows. */
ALWAYS_INLINE bool use_rows(Register *r, const Instruction *at, Opcode access) {
  void *row = find_row(r, at, access, at->size);
  return access == DO_PUSH || access == DO_SET
             ? try_copy(row, &r[access == DO_PUSH ? at->c : at->a], at->size)
             : try_copy(&r[at->a], row, at->size);
}

/* Each handler ends in its own indirect jump, which the branch predictor can then tell apart. */
#define GO(distance)                                                                               \
  at += (distance);                                                                                \
  goto *handlers[at->opcode]
#define CHECK(expression)                                                                          \
  status = (expression);                                                                           \
  if (__builtin_expect(status != STATUS_OK, 0)) {                                                  \
    goto fail;                                                                                     \
  }
#define STEP(name)                                                                                 \
  name:                                                                                            \
  CHECK(step(machine, r, at, DO_##name))                                                           \
  GO(1)
#define ROWS(name)                                                                                 \
  name:                                                                                            \
  if (use_rows(r, at, DO_##name)) {                                                                \
    GO(at->jump);                                                                                  \
  }                                                                                                \
  GO(1)
#define ROW(name)                                                                                  \
  IF_##name : r[at->a].address = find_row(r, at, DO_##name, at->d);                                \
  JUMP_UNLESS(r[at->a].address)
#define JUMP_UNLESS(condition)                                                                     \
  if (condition) {                                                                                 \
    GO(1);                                                                                         \
  }                                                                                                \
  GO(at->jump)

/* clang-format off */
/* NOLINTNEXTLINE(readability-function-size): the handlers must share one function. */
Status machine_execute(Machine *machine) {
  static const void *const handlers[OPCODE_COUNT] = {
#define INSTRUCTION(name) &&name, /* NOLINT(bugprone-macro-parentheses): a label */
#include "executor/machine/instructions.def"
#define UNARY(op, T, Result) &&op##_##T,
#define BINARY UNARY
#define DIVISION UNARY
#define COMPARISON(op, T, Result) &&op##_##T, &&op##_##T##_TEST,
#include "executor/machine/scalar_instructions.def"
  };
  const Instruction *at = machine->frame->at;
  Register *r = machine->frame->registers;
  Status status;
  b8 holds;
  GO(0);

#define UNARY(op, T, Result)                                                                       \
  op##_##T: r[at->a].Result = op##_##T(r[at->b].T); GO(1);
#define BINARY(op, T, Result)                                                                      \
  op##_##T: r[at->a].Result = op##_##T(r[at->b].T, r[at->c].T); GO(1);
#define DIVISION(op, T, Result)                                                                    \
  op##_##T: CHECK(r[at->c].T == 0 ? guard_failure(GUARD_NOT_ZERO) : STATUS_OK)                     \
            r[at->a].Result = op##_##T(r[at->b].T, r[at->c].T); GO(1);
#define COMPARISON(op, T, Result)                                                                  \
  BINARY(op, T, Result)                                                                            \
  op##_##T##_TEST: holds = op##_##T(r[at->b].T, r[at->c].T); r[at->a].b8 = holds; at++;            \
                   JUMP_UNLESS(holds);
#include "executor/machine/scalar_instructions.def"

COPY_1:      copy_scalar(&r[at->a], &r[at->b], 1); GO(1);
COPY_4:      copy_scalar(&r[at->a], &r[at->b], 4); GO(1);
COPY_8:      copy_scalar(&r[at->a], &r[at->b], 8); GO(1);
APPLY:       CHECK(apply(r, at)) GO(1);
NEST:        ((const Nest *)at->detail)->run(at->detail, r); GO(1);
IF:          JUMP_UNLESS(r[at->b].b8);
IF_EQUAL:    JUMP_UNLESS(r[at->b].i32 == at->c);
ELSE:        GO(at->jump);
EXIT_UNLESS: JUMP_UNLESS(r[at->b].b8);

  ROWS(PUSH); ROWS(POP); ROWS(GET); ROWS(SET);
  ROW(PUSH); ROW(POP); ROW(GET); ROW(SET);
  STEP(MOVE); STEP(SHARE); STEP(RELEASE); STEP(BOX); STEP(UNBOX); STEP(OPEN_ROWS);
  STEP(RENEW); STEP(OWN); STEP(KERNEL); STEP(MARK);

LOOP:
  r[at->a].i64 = 0;
  if (!native_loop_at(at)) {
    GO(1);
  }
run_native:
  machine->frame->at = at;
  TRY(native_loop_run(native_loop_at(at), machine));
  GO(at->jump);

REPEAT:
  r[at->a].i64++;
  if (__builtin_expect((machine->fuel -= at->c) < 0, 0)) {
    machine->frame->at = at;
    CHECK(machine_poll(machine))
  }
  if (__builtin_expect(native_loop_at(at) != NULL, 0)) {
    at += at->jump - 1;
    goto run_native;
  }
  GO(at->jump);

PRODUCE:
TASKS:
  CHECK(machine_steps(machine, at, 1))
  GO(1);

CALL:
  machine->frame->at = at;
  CHECK(machine_enter(machine, at->detail))
  at = machine->frame->at;
  r = machine->frame->registers;
  GO(0);

RETURN:
  if (!machine->frame->caller) {
    return STATUS_OK;
  }
  machine_leave(machine);
  at = machine->frame->at;
  r = machine->frame->registers;
  GO(1);

fail:
  machine->frame->at = at;
  return status;
}
/* clang-format on */
