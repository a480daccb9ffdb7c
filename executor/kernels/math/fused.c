/* The kernel of _Fused: its callee becomes one element program, which runs over the inputs. */
#include "executor/kernels/math/fused.h"

#include "executor/elements/block_loop.h"
#include "executor/kernel.h"
#include "lowering/fusion/views.h"

enum { NO_OPERAND = -1, MOST_OPERANDS = 3 };

/* Where one of the program's inputs comes from. */
typedef struct {
  int operand;    /* Of the node, or NO_OPERAND. */
  void *constant; /* The elements, if there is no operand. */
  const Shape *shape;
  View view;
} Source;

typedef struct {
  uint32_t heirs; /* Bit i: the output may take the memory of operand i. */
  bool is_mean;
} Target;

typedef struct {
  ElementProgram program;
  const Source *sources;
  Target targets[ELEMENT_MOST_OUTPUTS];
  uint32_t uniform_inputs;
  int model; /* The operand whose shape is looped over, or NO_OPERAND if that is known. */
  Walk walk; /* If it is known. */
} Plan;

static bool is_elementwise(Op op) {
  switch (op) {
#define OP(name, ...) case OP_##name:
#define COMPOSITE(...)
#define INTERNAL OP
#include "functions/ops/families/math/elementwise.def"
#include "functions/ops/families/state/draw_steps.def"
    return op != OP_AddN;
  default:
    return false;
  }
}

static int operand_count(const Node *node) {
  return is_fusible_reduction(node->op) ? 1 : node->input_count;
}

static int apply_node(ElementDraft *draft, const Node *node, const int *operands) {
  return element_program_apply(draft, is_fusible_reduction(node->op) ? OP_Sum : node->op,
                               node->types[0].dtype, operands);
}

static bool may_break_guard(const Node *node) {
  Value last = node->inputs[node->input_count - 1];
  Guard guard = operation_guard(node->op, value_dtype(last));
  if (guard == GUARD_NONE) {
    return false;
  }
  const Tensor *constant = value_constant(last);
  return !constant || constant->count != 1 || tensor_get_integer(constant, 0) <= 0;
}

static int count_steps(const Node *node) {
  DType result = node->types[0].dtype;
  if (is_fusible_reduction(node->op)) {
    return result == DTYPE_FLOAT32 || result == DTYPE_FLOAT64;
  }
  if (!is_elementwise(node->op) || may_break_guard(node)) {
    return 0;
  }
  ElementDraft draft = {0};
  int operands[MOST_OPERANDS] = {0};
  for (int i = 0; i < node->input_count; i++) {
    operands[i] = element_program_input(&draft, value_dtype(node->inputs[i]));
  }
  return apply_node(&draft, node, operands) < 0 ? 0 : draft.program.step_count;
}

const FusionTarget fusion_target = {ELEMENT_MOST_INPUTS, ELEMENT_MOST_OUTPUTS, ELEMENT_MOST_STEPS,
                                    count_steps};

/* A callee on its way to a program. */
typedef struct {
  ElementDraft draft;
  Value values[ELEMENT_MOST_SLOTS]; /* By the draft's numbers. */
  Source sources[ELEMENT_MOST_INPUTS];
  const Shape *space;
} Translation;

static int translate_value(Translation *translation, Value value) {
  for (int number = 0; number < ELEMENT_MOST_SLOTS; number++) {
    if (value_equal(translation->values[number], value)) {
      return number;
    }
  }
  int input = element_program_input(&translation->draft, value_dtype(value));
  if (input >= 0) {
    View view = view_of(value);
    const Tensor *constant = value_constant(view.source);
    translation->values[input] = value;
    translation->sources[input] =
        (Source){constant ? NO_OPERAND : view.source.node->id, constant ? constant->data : NULL,
                 value_shape(value), view};
  }
  return input;
}

static const ElementProgram *translate(Translation *translation, const Function *callee) {
  for (int id = callee->parameter_count; id < callee->nodes.count; id++) {
    const Node *node = callee->nodes.items[id];
    if (!is_elementwise(node->op) && !is_fusible_reduction(node->op)) {
      continue;
    }
    int operands[MOST_OPERANDS] = {0};
    for (int i = 0; i < operand_count(node); i++) {
      operands[i] = translate_value(translation, node->inputs[i]);
    }
    int number = apply_node(&translation->draft, node, operands);
    if (number >= 0) {
      translation->values[number] = node_output(node, 0);
    }
    const Shape *shape = &node->types[0].shape;
    if (!translation->space ||
        (!is_fusible_reduction(node->op) && shape->rank > translation->space->rank)) {
      translation->space = shape;
    }
  }
  for (int i = 0; i < callee->result_count; i++) {
    element_program_output(&translation->draft, translate_value(translation, callee->results[i]));
  }
  return element_program_finish(&translation->draft);
}

static Walk plan_walk(const Plan *plan, const Shape *space, Access *accesses) {
  for (int i = 0; i < plan->program.input_count; i++) {
    const Source *source = &plan->sources[i];
    if (!shape_is_known(source->shape)) {
      accesses[i] = access_broadcast(space, space);
      continue;
    }
    accesses[i] = (Access){source->view.offset};
    for (int back = 1; back <= source->shape->rank; back++) {
      accesses[i].axes[space->rank - back] = source->view.axes[source->shape->rank - back];
    }
  }
  return walk_plan(&plan->program, space, accesses);
}

/* An output may replace an operand that is read once, in the output's order, and early enough. */
static bool may_inherit(const Plan *plan, int input, const Type *type, int output) {
  const Source *source = &plan->sources[input];
  if (source->operand == NO_OPERAND || source->operand >= 32 || plan->program.sums >> output & 1 ||
      value_shape(source->view.source) != source->shape ||
      !type_equal(value_type(source->view.source), type)) {
    return false;
  }
  for (int i = 0; i < plan->program.input_count; i++) {
    if (i != input && plan->sources[i].operand == source->operand) {
      return false;
    }
  }
  return element_program_may_overwrite(&plan->program, input, output);
}

static bool is_uniform(const Source *source) {
  bool is_uniform = shape_is_known(source->shape);
  for (int axis = 0; axis < source->shape->rank; axis++) {
    is_uniform &=
        source->view.axes[axis].stride == 0 && !view_axis_is_padded(source->view.axes[axis]);
  }
  return is_uniform;
}

static void study_sources(Plan *plan, const Node *node) {
  plan->model = NO_OPERAND;
  for (int i = 0; i < plan->program.input_count; i++) {
    const Source *source = &plan->sources[i];
    plan->model = shape_is_known(source->shape) ? plan->model : source->operand;
    for (int output = 0; output < node->output_count; output++) {
      if (may_inherit(plan, i, &node->types[output], output)) {
        plan->targets[output].heirs |= 1U << source->operand;
      }
    }
  }
}

static Status prepare_fused(const KernelSetup *setup, const void **out_plan) {
  const Function *callee = setup->node->callees[0];
  Translation translation = {0};
  const ElementProgram *program = translate(&translation, callee);
  if (!program) {
    return status_error(CODE_INTERNAL, "its fused operations do not fit in one element program");
  }
  Plan *plan;
  TRY(ARENA_NEW(setup->arena, &plan, 1));
  for (int i = 0; i < program->input_count; i++) {
    plan->uniform_inputs |= (uint32_t)is_uniform(&translation.sources[i]) << i;
  }
  TRY(element_program_keep(setup->arena, program, plan->uniform_inputs, &plan->program));
  TRY(ARENA_COPY(setup->arena, &plan->sources, translation.sources, program->input_count));
  study_sources(plan, setup->node);
  for (int i = 0; i < callee->result_count; i++) {
    plan->targets[i].is_mean = callee->results[i].node->op == OP_Mean;
  }
  if (plan->model == NO_OPERAND) {
    Access *accesses;
    TRY(ARENA_NEW(setup->arena, &accesses, program->input_count));
    plan->walk = plan_walk(plan, translation.space, accesses);
  }
  *out_plan = plan;
  return STATUS_OK;
}

static Status make_output(KernelCall *call, int output) {
  const Plan *plan = call->plan;
  for (uint32_t heirs = plan->targets[output].heirs; heirs; heirs &= heirs - 1) {
    if (kernel_owns_input(call, __builtin_ctz(heirs))) {
      call->outputs[output] = kernel_take_input(call, __builtin_ctz(heirs));
      return STATUS_OK;
    }
  }
  if (plan->model == NO_OPERAND || plan->program.sums >> output & 1) {
    return kernel_output(call, output);
  }
  return kernel_output_shaped(call, output, &call->inputs[plan->model]->shape);
}

static Status run_walk(KernelCall *call, const Walk *walk) {
  const Plan *plan = call->plan;
  const ElementProgram *program = &plan->program;
  char *data[ELEMENT_MOST_INPUTS + ELEMENT_MOST_OUTPUTS];
  double sums[ELEMENT_MOST_OUTPUTS];
  for (int i = 0; i < program->input_count; i++) {
    const Source *source = &plan->sources[i];
    data[i] =
        source->operand == NO_OPERAND ? source->constant : call->inputs[source->operand]->data;
  }
  for (int i = 0; i < program->output_count; i++) {
    TRY(make_output(call, i));
    data[program->input_count + i] = program->sums >> i & 1 ? &sums[i] : call->outputs[i]->data;
  }
  block_loop_run(program, walk, data);
  for (uint32_t left = program->sums; left; left &= left - 1) {
    int i = __builtin_ctz(left);
    tensor_set_real(call->outputs[i], 0,
                    plan->targets[i].is_mean ? sums[i] / (double)walk->count : sums[i]);
  }
  return STATUS_OK;
}

static Status run_fused(KernelCall *call) {
  const Plan *plan = call->plan;
  if (plan->model == NO_OPERAND) {
    return run_walk(call, &plan->walk);
  }
  Access accesses[ELEMENT_MOST_INPUTS];
  Walk walk = plan_walk(plan, &call->inputs[plan->model]->shape, accesses);
  return run_walk(call, &walk);
}

ElementProgram *fused_element_program(const void *plan) {
  return &((Plan *)plan)->program;
}

const Walk *fused_walk(const void *plan) {
  const Plan *own = plan;
  return own->model == NO_OPERAND ? &own->walk : NULL;
}

uint32_t fused_uniform_inputs(const void *plan) {
  return ((const Plan *)plan)->uniform_inputs;
}

const Kernel fused_kernels[] = {
    {OP_Fused, run_fused, prepare_fused, KERNEL_CHECKS_ITSELF},
    {0},
};
