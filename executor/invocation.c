/* Calls kernels. The compiler trusts static types, so each output is checked against its own. */
#include "executor/invocation.h"

#include "executor/cpu.h"
#include "executor/kernels/math/elementwise.h"
#include "executor/threads/team.h"
#include "functions/ops/inference.h"

enum { FEW_OUTPUTS = 8 };

static bool is_half(DType dtype) {
  return dtype == DTYPE_FLOAT16 || dtype == DTYPE_BFLOAT16;
}

static bool touches_halves(const Node *node) {
  bool touches = false;
  for (int i = 0; i < node->input_count; i++) {
    touches |= is_half(value_dtype(node->inputs[i]));
  }
  for (int i = 0; i < node->output_count; i++) {
    touches |= is_half(node->types[i].dtype);
  }
  return touches;
}

static Status widen_types(Arena *arena, const Type *types, int count, Type **out_types) {
  TRY(ARENA_COPY(arena, out_types, types, count));
  for (Type *type = *out_types; type < *out_types + count; type++) {
    type->dtype = is_half(type->dtype) ? DTYPE_FLOAT32 : type->dtype;
  }
  return STATUS_OK;
}

/* Copies a node, its type attributes and the nodes of its half inputs, with float32 for halves. */
static Status widen_node(Arena *arena, const Node *node, const Node **out_node) {
  Node *wide;
  Attr *attrs;
  TRY(ARENA_COPY(arena, &wide, node, 1));
  TRY(widen_types(arena, node->types, node->output_count, &wide->types));
  TRY(ARENA_COPY(arena, &attrs, node->attrs.items, node->attrs.count));
  for (Attr *attr = attrs; attr < attrs + node->attrs.count; attr++) {
    if (attr->kind == ATTR_TYPE && !attr->is_list && is_half(attr->dtype)) {
      attr->dtype = DTYPE_FLOAT32;
    }
  }
  wide->attrs.items = attrs;
  TRY(ARENA_COPY(arena, &wide->inputs, node->inputs, node->input_count));
  for (Value *input = wide->inputs; input < wide->inputs + node->input_count; input++) {
    if (is_half(value_dtype(*input))) {
      Node stand_in = {OP_Parameter, .output_count = 1, .origin = node->origin};
      TRY(widen_types(arena, value_type(*input), 1, &stand_in.types));
      TRY(ARENA_COPY(arena, &input->node, &stand_in, 1));
      input->index = 0;
    }
  }
  *out_node = wide;
  return STATUS_OK;
}

static Status run_rule_and_kernel(const Invocation *invocation, KernelCall *call, Type *types) {
  const Node *node = call->node;
  for (int i = 0; i < node->output_count; i++) {
    types[i].dtype = node->types[i].dtype;
    types[i].shape.rank = UNKNOWN;
    types[i].contents = NULL;
  }
  Inference inference = {node, call->inputs, types};
  TRY(status_about_shapes(op_definition(node->op)->shape_rule(&inference)));
  call->types = types;
  call->plan = invocation->plan;
  return invocation->kernel(call);
}

/* In the three wrappers, call->plan is the invocation until the kernel itself is reached. */

static Status run_checked(KernelCall *call) {
  const Invocation *invocation = call->plan;
  if (call->node->output_count <= FEW_OUTPUTS) {
    Type types[FEW_OUTPUTS];
    return run_rule_and_kernel(invocation, call, types);
  }
  Tensor *scratch;
  int64_t size = call->node->output_count * (int64_t)sizeof(Type);
  TRY(tensor_create(DTYPE_UINT8, &SHAPE(size), &scratch));
  Status status = run_rule_and_kernel(invocation, call, scratch->data);
  tensor_release(scratch);
  return status;
}

static Status run_on_wide_inputs(KernelCall *call, Tensor **wide_inputs) {
  const Invocation *invocation = call->plan;
  for (int i = 0; i < call->node->input_count; i++) {
    TRY(tensor_convert(call->inputs[i], value_dtype(call->node->inputs[i]), &wide_inputs[i]));
  }
  KernelCall wide = *call;
  wide.inputs = wide_inputs;
  wide.last_uses = 0;
  wide.plan = invocation->checks_shapes ? invocation : invocation->plan;
  TRY(invocation->checks_shapes ? run_checked(&wide) : invocation->kernel(&wide));
  for (int i = 0; i < call->node->output_count; i++) {
    Tensor *narrow;
    TRY(tensor_convert(call->outputs[i], invocation->original->types[i].dtype, &narrow));
    tensor_release(call->outputs[i]);
    call->outputs[i] = narrow;
  }
  return STATUS_OK;
}

static Status run_widened(KernelCall *call) {
  Tensor **wide_inputs;
  TRY(HEAP_NEW(&wide_inputs, call->node->input_count));
  Status status = run_on_wide_inputs(call, wide_inputs);
  for (int i = 0; i < call->node->input_count; i++) {
    tensor_release(wide_inputs[i]);
  }
  memory_free(wide_inputs);
  return status;
}

static Status run_refused(KernelCall *call) {
  const Invocation *invocation = call->plan;
  return status_copy(invocation->refusal);
}

static Status prepare_kernel(const KernelSetup *setup, Invocation *invocation) {
  const Node *node = setup->node;
  const Kernel *kernel = kernel_find(node->op);
  if (node->problem) {
    return status_misshapen("%s", node->problem);
  }
  if (!kernel) {
    return status_error(CODE_UNIMPLEMENTED, "Whorl has no kernel for %s", op_name(node->op));
  }
  invocation->kernel = kernel->run;
  invocation->checks_shapes = !node->proven && !(kernel->flags & KERNEL_CHECKS_ITSELF);
  invocation->run = invocation->checks_shapes ? run_checked : kernel->run;
  KernelSetup own = *setup;
  if (kernel->flags & KERNEL_WIDENS_HALVES && touches_halves(node)) {
    TRY(widen_node(setup->arena, node, &own.node));
    invocation->node = own.node;
    invocation->run = run_widened;
  }
  return kernel->prepare ? kernel->prepare(&own, &invocation->plan) : STATUS_OK;
}

static void free_refusal(void *refusal) {
  status_free(refusal);
}

Status invocation_prepare(const KernelSetup *setup, Invocation *out_invocation) {
  *out_invocation = (Invocation){setup->node, setup->node};
  Status status = prepare_kernel(setup, out_invocation);
  if (!status || status_code(status) == CODE_RESOURCE_EXHAUSTED) {
    return status;
  }
  out_invocation->run = run_refused;
  out_invocation->refusal = status;
  return arena_defer(setup->arena, free_refusal, status);
}

static inline bool has_type(const Tensor *tensor, const Type *type) {
  if (!tensor || tensor->dtype != type->dtype) {
    return false;
  }
  bool fits = type->shape.rank == tensor->shape.rank || type->shape.rank == UNKNOWN;
  for (int axis = 0; fits && axis < type->shape.rank; axis++) {
    int64_t size = type->shape.dims[axis];
    fits = size == tensor->shape.dims[axis] || size == UNKNOWN;
  }
  return fits;
}

static Status refuse_output(int output, const Tensor *tensor, const Type *type) {
  if (!tensor) {
    return status_error(CODE_INTERNAL, "its kernel did not make output %d", output);
  }
  return status_invalid("output %d is %s%s, where the graph has %s%s", output,
                        dtype_name(tensor->dtype), shape_text(&tensor->shape).text,
                        dtype_name(type->dtype), shape_text(&type->shape).text);
}

Status invocation_run(const Invocation *invocation, KernelCall *call) {
  const Node *node = invocation->original;
  Tensor **outputs = call->outputs;
  call->node = invocation->node;
  call->types = invocation->node->types;
  call->plan = invocation->run == invocation->kernel ? invocation->plan : invocation;
  Status status = invocation->run(call);
  for (int i = 0; i < node->output_count && !status; i++) {
    if (!has_type(outputs[i], &node->types[i])) {
      status = refuse_output(i, outputs[i], &node->types[i]);
    }
  }
  for (int i = 0; status && i < node->output_count; i++) {
    tensor_release(outputs[i]);
    outputs[i] = NULL;
  }
  return status;
}

Status kernel_evaluate(const Node *node, Tensor *const *inputs, Tensor **outputs) {
  for (int i = 0; i < node->output_count; i++) {
    outputs[i] = NULL;
  }
  Arena arena = {0};
  Invocation invocation;
  CpuMode mode = cpu_enter();
  int width = team_set_width(1);
  Status status =
      invocation_prepare(&(KernelSetup){node, &arena, NULL, node->origin->name}, &invocation);
  if (!status) {
    status = invocation_run(&invocation, &(KernelCall){.inputs = inputs, .outputs = outputs});
  }
  team_set_width(width);
  cpu_leave(&mode);
  arena_free(&arena);
  return status;
}
