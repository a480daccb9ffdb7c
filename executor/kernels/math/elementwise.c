/* The kernel of every element-wise op: an element program of one operation. */
#include "executor/kernels/math/elementwise.h"

#include "executor/elements/block_loop.h"
#include "executor/kernel.h"
#include "executor/kernels/array/indices.h"
#include "executor/kernels/state/variant.h"
#include "functions/ops/inference.h"

/* Up to this many nanoseconds of work on inputs of one shape needs no block loop. */
enum { MOST_OPERANDS = 3, MOST_DIRECT_COST = 4000 };

typedef struct {
  ElementProgram program;
  ElementLoop *direct; /* The one step's loop, if there is only one. */
  int64_t most_direct;
  Guard guard;
  const Walk *walk; /* If the shapes are known. */
} Plan;

static const ElementProgram *draft_operation(ElementDraft *draft, Op op, const DType *operands,
                                             int count, DType result) {
  int values[MOST_OPERANDS] = {0};
  for (int i = 0; i < count; i++) {
    values[i] = element_program_input(draft, operands[i]);
  }
  element_program_output(draft, element_program_apply(draft, op, result, values));
  return element_program_finish(draft);
}

static void sweep_tensors(const ElementProgram *program, const Walk *walk,
                          const Tensor *const *inputs, Tensor *output) {
  char *data[MOST_OPERANDS + 1];
  Access accesses[MOST_OPERANDS];
  for (int i = 0; i < program->input_count; i++) {
    data[i] = inputs[i]->data;
    if (!walk) {
      accesses[i] = access_broadcast(&inputs[i]->shape, &output->shape);
    }
  }
  data[program->input_count] = output->data;
  if (walk) {
    block_loop_run(program, walk, data);
  } else {
    Walk planned = walk_plan(program, &output->shape, accesses);
    block_loop_run(program, &planned, data);
  }
}

static Status check_guard(Guard guard, const Tensor *operand) {
  for (int64_t i = 0; guard != GUARD_NONE && i < operand->count; i++) {
    int64_t value = tensor_get_integer(operand, i);
    if (guard == GUARD_NOT_ZERO ? value == 0 : value < 0) {
      return guard_failure(guard);
    }
  }
  return STATUS_OK;
}

static Status refuse_types(Op op, DType operand, DType result) {
  if (op == OP_Cast) {
    return status_error(CODE_UNIMPLEMENTED, "there is no cast from %s to %s", dtype_name(operand),
                        dtype_name(result));
  }
  return status_error(CODE_UNIMPLEMENTED, "%s does not work on %s", op_name(op),
                      dtype_name(operand));
}

Status tensor_convert(Tensor *source, DType dtype, Tensor **out_tensor) {
  if (source->dtype == dtype) {
    *out_tensor = tensor_retain(source);
    return STATUS_OK;
  }
  ElementDraft draft = {0};
  const ElementProgram *program = draft_operation(&draft, OP_Cast, &source->dtype, 1, dtype);
  if (!program) {
    return refuse_types(OP_Cast, source->dtype, dtype);
  }
  TRY(tensor_create(dtype, &source->shape, out_tensor));
  sweep_tensors(program, NULL, (const Tensor *[]){source}, *out_tensor);
  return STATUS_OK;
}

static Status plan_walk(Arena *arena, const Node *node, Plan *plan) {
  const Shape *space = &node->types[0].shape;
  Access *accesses;
  TRY(ARENA_NEW(arena, &accesses, node->input_count));
  for (int i = 0; i < node->input_count; i++) {
    accesses[i] = access_broadcast(value_shape(node->inputs[i]), space);
  }
  Walk walk = walk_plan(&plan->program, space, accesses);
  return ARENA_COPY(arena, &plan->walk, &walk, 1);
}

/* Whether the node broadcasts inputs of known shapes. */
static bool needs_walk(const Node *node) {
  int64_t count = shape_count(&node->types[0].shape);
  bool broadcasts = false;
  for (int i = 0; i < node->input_count; i++) {
    broadcasts |= shape_count(value_shape(node->inputs[i])) != count;
  }
  return broadcasts && node->proven && node->types[0].shape.rank > 0 && count > 0;
}

static uint32_t find_uniform_inputs(const Node *node) {
  uint32_t inputs = 0;
  for (int i = 0; i < node->input_count; i++) {
    inputs |= (uint32_t)(shape_count(value_shape(node->inputs[i])) == 1) << i;
  }
  return inputs;
}

/* There is no plan for boxed elements, nor for a cast that changes nothing. */
static Status prepare_elementwise(const KernelSetup *setup, const void **out_plan) {
  const Node *node = setup->node;
  bool is_sum = node->op == OP_AddN;
  int count = is_sum ? 2 : node->input_count;
  DType result = node->types[0].dtype;
  DType operands[MOST_OPERANDS] = {0};
  for (int i = 0; i < count; i++) {
    operands[i] = value_dtype(node->inputs[is_sum ? 0 : i]);
  }
  DType last = operands[count - 1];
  if (node->op == OP_Cast ? last == result : dtype_is_boxed(last)) {
    return STATUS_OK;
  }
  ElementDraft draft = {0};
  const ElementProgram *program =
      draft_operation(&draft, is_sum ? OP_AddV2 : node->op, operands, count, result);
  if (!program) {
    return refuse_types(node->op, last, result);
  }
  Plan *plan;
  TRY(ARENA_NEW(setup->arena, &plan, 1));
  TRY(element_program_keep(setup->arena, program, is_sum ? 0 : find_uniform_inputs(node),
                           &plan->program));
  plan->direct = program->step_count == 1 ? program->steps[0].operation->loop : NULL;
  plan->most_direct = plan->direct ? (int64_t)(MOST_DIRECT_COST / program->cost) : -1;
  plan->guard = operation_guard(node->op, last);
  *out_plan = plan;
  return !is_sum && needs_walk(node) ? plan_walk(setup->arena, node, plan) : STATUS_OK;
}

/* Makes the output of an input that dies here, if one has its type and shape. */
static Status reuse_or_create(KernelCall *call, int candidate_count) {
  const Type *type = &call->types[0];
  for (int i = 0; i < candidate_count; i++) {
    const Tensor *input = call->inputs[i];
    if (kernel_owns_input(call, i) && input->dtype == type->dtype &&
        shape_equal(&input->shape, &type->shape)) {
      return kernel_output_from_input(call, 0, i);
    }
  }
  return kernel_output(call, 0);
}

static void apply(const Plan *plan, const Tensor *const *inputs, Tensor *output) {
  int last = plan->program.input_count - 1;
  const Tensor *second = inputs[last > 0 ? 1 : 0];
  int64_t count = output->count;
  if (count <= plan->most_direct && inputs[0]->count == count && second->count == count &&
      inputs[last]->count == count) {
    plan->direct(output->data, inputs[0]->data, second->data, inputs[last]->data, count);
  } else {
    sweep_tensors(&plan->program, plan->walk, inputs, output);
  }
}

/* Which element of `input` broadcasting puts at `position` of `output`. */
static inline int64_t index_at(const Tensor *input, const Tensor *output, int64_t position) {
  if (input->count == output->count) {
    return position;
  }
  return input->count == 1 ? 0 : broadcast_index(input, &output->shape, position);
}

static inline Bytes string_at(const Tensor *input, const Tensor *output, int64_t position) {
  return string_bytes(tensor_object(input, index_at(input, output, position)));
}

static Status join_strings(Tensor *output, int64_t position, Bytes x, Bytes y) {
  Buffer joined = {0};
  buffer_append(&joined, x.data, x.size);
  buffer_append(&joined, y.data, y.size);
  Status status = buffer_status(&joined);
  status = status ? status : tensor_set_string(output, position, buffer_bytes(&joined));
  buffer_free(&joined);
  return status;
}

static void select_objects(Tensor *output, Tensor *const *inputs) {
  for (int64_t position = 0; position < output->count; position++) {
    bool holds = ((const bool *)inputs[0]->data)[index_at(inputs[0], output, position)];
    const Tensor *chosen = inputs[holds ? 1 : 2];
    tensor_copy_elements(output, position, chosen, index_at(chosen, output, position), 1);
  }
}

static Status combine_strings(Op op, Tensor *output, Tensor *const *inputs) {
  for (int64_t position = 0; position < output->count; position++) {
    Bytes x = string_at(inputs[0], output, position);
    Bytes y = string_at(inputs[1], output, position);
    if (op == OP_AddV2) {
      TRY(join_strings(output, position, x, y));
    } else {
      ((bool *)output->data)[position] = bytes_equal(x, y) == (op == OP_Equal);
    }
  }
  return STATUS_OK;
}

static Status run_without_plan(KernelCall *call) {
  Op op = call->node->op;
  if (op == OP_Cast) {
    call->outputs[0] = tensor_retain(call->inputs[0]);
    return STATUS_OK;
  }
  TRY(kernel_output(call, 0));
  if (op == OP_SelectV2) {
    select_objects(call->outputs[0], call->inputs);
    return STATUS_OK;
  }
  bool is_known = op == OP_AddV2 || op == OP_Equal || op == OP_NotEqual;
  if (call->inputs[0]->dtype != DTYPE_STRING || !is_known) {
    return kernel_unsupported(call, call->inputs[0]->dtype);
  }
  return combine_strings(op, call->outputs[0], call->inputs);
}

static Status run_elementwise(KernelCall *call) {
  const Plan *plan = call->plan;
  if (!plan) {
    return run_without_plan(call);
  }
  if (plan->guard != GUARD_NONE && shape_count(&call->types[0].shape) != 0) {
    TRY(check_guard(plan->guard, call->inputs[1]));
  }
  TRY(reuse_or_create(call, plan->program.input_count));
  apply(plan, (const Tensor *const *)call->inputs, call->outputs[0]);
  return STATUS_OK;
}

/* The shape rule lets shapes that do not broadcast through only if they are to compare unequal. */
static Status run_equality(KernelCall *call) {
  if (call->types[0].shape.rank == 0 &&
      (call->inputs[0]->shape.rank > 0 || call->inputs[1]->shape.rank > 0)) {
    return tensor_create_scalar(DTYPE_BOOL, call->node->op == OP_NotEqual, &call->outputs[0]);
  }
  return run_elementwise(call);
}

static Status add_variants(KernelCall *call) {
  int first =
      call->node->input_count > 1 && !kernel_owns_input(call, 0) && kernel_owns_input(call, 1);
  call->outputs[0] = kernel_take_input(call, first);
  for (int i = 0; i < call->node->input_count; i++) {
    if (i != first) {
      TRY(variant_add(&call->outputs[0], call->inputs[i]));
    }
  }
  return STATUS_OK;
}

static Status run_add_n(KernelCall *call) {
  const Plan *plan = call->plan;
  if (call->node->input_count == 1 || call->inputs[0]->dtype == DTYPE_VARIANT) {
    return add_variants(call);
  }
  if (!plan) {
    return kernel_unsupported(call, call->inputs[0]->dtype);
  }
  TRY(reuse_or_create(call, 2));
  Tensor *sum = call->outputs[0];
  for (int i = 1; i < call->node->input_count; i++) {
    apply(plan, (const Tensor *[]){i == 1 ? call->inputs[0] : sum, call->inputs[i]}, sum);
  }
  return STATUS_OK;
}

const Kernel elementwise_kernels[] = {
    {OP_Equal, run_equality, prepare_elementwise},
    {OP_NotEqual, run_equality, prepare_elementwise},
    {OP_AddN, run_add_n, prepare_elementwise},
/* The rest of the family. Of two rows for one op, the first counts. */
#define OP(name, ...) {OP_##name, run_elementwise, prepare_elementwise},
#define COMPOSITE(...)
#define INTERNAL OP
#include "functions/ops/families/math/elementwise.def"
#include "functions/ops/families/state/draw_steps.def"
    {0},
};
