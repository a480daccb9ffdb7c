/* Frames. They come from the pool, so recursion uses no C stack and a steady call no heap. */
#include <assert.h>

#include "executor/machine/machine.h"
#include "executor/machine/observer.h"
#include "functions/support/arithmetic.h"

static_assert(sizeof(Register) == sizeof(Tensor *), "a row of registers is an array of outputs");

static Status push_frame(Machine *machine, const Procedure *procedure) {
  size_t tensors = (size_t)procedure->tensor_count;
  size_t others = (size_t)procedure->initial.count;
  size_t size = sizeof(Frame) + (tensors + others + procedure->most_inputs) * sizeof(Register);
  size_t first_slot = (size_t)divide_up((int64_t)size, BLOCK_ALIGNMENT) * BLOCK_ALIGNMENT;
  void *block;
  uint8_t size_class;
  TRY(block_allocate(first_slot + (size_t)procedure->slot_bytes, &block, &size_class));
  Frame *frame = block;
  Register *registers = (Register *)(frame + 1) + tensors;
  *frame = (Frame){
      machine->frame, procedure, procedure->code.items, registers, &registers[others].tensor,
      size_class};
  memset(frame + 1, 0, tensors * sizeof(Register));
  memcpy(registers, procedure->initial.items, others * sizeof(Register));
  for (int i = 0; i < procedure->slots.count; i++) {
    const Slot *slot = &procedure->slots.items[i];
    registers[slot->index].address = (char *)block + first_slot + slot->offset;
  }
  machine->frame = frame;
  machine->depth++;
  return STATUS_OK;
}

static void pop_frame(Machine *machine) {
  Frame *frame = machine->frame;
  for (int index = -frame->procedure->tensor_count; index < 0; index++) {
    if (frame->registers[index].tensor) {
      tensor_release(frame->registers[index].tensor);
    }
  }
  machine->frame = frame->caller;
  machine->depth--;
  block_free(frame, frame->size_class);
}

static void move_registers(Frame *to, const int32_t *targets, Frame *from, const int32_t *sources,
                           int count) {
  for (int i = 0; i < count; i++) {
    to->registers[targets[i]] = from->registers[sources[i]];
    if (is_tensor_register(sources[i])) {
      from->registers[sources[i]].tensor = NULL;
    }
  }
}

Status machine_enter(Machine *machine, const CallSite *site) {
  const Procedure *callee = site->callee;
  int limit = machine->run->options->call_depth_limit;
  limit = limit > 0 ? limit : DEFAULT_CALL_DEPTH;
  if (machine->depth > limit) {
    return status_error(CODE_RESOURCE_EXHAUSTED,
                        "calls of function '%s' are more than %d deep; does its recursion end?",
                        callee->function->name, limit);
  }
  if (--machine->fuel < 0) {
    TRY(machine_poll(machine));
  }
  TRY(push_frame(machine, callee));
  move_registers(machine->frame, callee->parameters, machine->frame->caller, site->arguments,
                 callee->function->parameter_count);
  return STATUS_OK;
}

void machine_leave(Machine *machine) {
  Frame *frame = machine->frame;
  const CallSite *site = frame->caller->at->detail;
  move_registers(frame->caller, site->results, frame, frame->procedure->results,
                 frame->procedure->function->result_count);
  pop_frame(machine);
}

Status box_renew(DType dtype, const Shape *shape, Tensor **box) {
  if (*box && tensor_is_unique(*box)) {
    return STATUS_OK;
  }
  tensor_release(*box);
  *box = NULL;
  return tensor_create(dtype, shape, box);
}

Status box_scalar(DType dtype, const Register *value, Tensor **box) {
  static const Shape scalar = {0};
  TRY(box_renew(dtype, &scalar, box));
  copy_scalar((*box)->data, value, (*box)->element_size);
  return STATUS_OK;
}

static void load_inputs(Frame *frame, Tensor *const *inputs) {
  for (int i = 0; i < frame->procedure->function->parameter_count; i++) {
    int32_t index = frame->procedure->parameters[i];
    if (is_tensor_register(index)) {
      frame->registers[index].tensor = tensor_retain(inputs[i]);
    } else if (frame->procedure->dtypes.items[index] == DTYPE_INVALID) {
      frame->registers[index].tensor = inputs[i];
    } else {
      copy_scalar(&frame->registers[index], inputs[i]->data, inputs[i]->element_size);
    }
  }
}

static Status store_outputs(const Frame *frame, Tensor **outputs) {
  const Procedure *procedure = frame->procedure;
  for (int i = 0; i < procedure->function->result_count; i++) {
    int32_t index = procedure->results[i];
    if (is_tensor_register(index)) {
      outputs[i] = tensor_retain(frame->registers[index].tensor);
    } else {
      TRY(box_scalar(procedure->dtypes.items[index], &frame->registers[index], &outputs[i]));
    }
  }
  return STATUS_OK;
}

Status machine_call(Machine *machine, const Procedure *procedure, Tensor *const *inputs,
                    Tensor **outputs) {
  int output_count = procedure->function->result_count;
  for (int i = 0; i < output_count; i++) {
    outputs[i] = NULL;
  }
  TRY(push_frame(machine, procedure));
  load_inputs(machine->frame, inputs);
  Status status = machine_execute(machine);
  status = status ? machine_explain(machine, status) : store_outputs(machine->frame, outputs);
  if (status) {
    observer_abandon(machine);
  }
  while (machine->frame) {
    pop_frame(machine);
  }
  for (int i = 0; status && i < output_count; i++) {
    tensor_release(outputs[i]);
    outputs[i] = NULL;
  }
  return status;
}
