/* The kernel of _Fused: its callee becomes one element program, which runs over the inputs. */
#include "executor/kernels/math/fused.h"

#include "executor/kernel.h"
#include "executor/kernels/math/elementwise.h"
#include "executor/kernels/math/fused_reductions.h"
#include "lowering/fusion/views.h"

enum { NO_OPERAND = -1, MOST_OPERANDS = 3 };

/* Where one of the program's inputs comes from. */
typedef struct {
  int operand;    /* Of the node, or NO_OPERAND. */
  void *constant; /* The elements, if there is no operand. */
  const Shape *shape;
  View view;
  int64_t run_length; /* Of a row of the table, if it is gathered; else 0. */
  int indices;        /* The operand that then says which rows. */
} Source;

/* Where one of the program's outputs goes, unless it is transient. */
typedef struct {
  int output;     /* Of the node. */
  uint32_t heirs; /* Bit i: it may take the memory of operand i. */
} Target;

typedef struct {
  ElementProgram program;
  const Source *sources;
  Target targets[ELEMENT_MOST_OUTPUTS];
  Reduction reductions[ELEMENT_MOST_OUTPUTS];
  int reduction_count;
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

static int apply_node(ElementDraft *draft, const Node *node, const int *operands) {
  return element_program_apply(draft, node->op, node->types[0].dtype, operands);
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
  if (op_has(node->op, REDUCES)) {
    return reduction_closes_chain(node);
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
    const Node *gather = value.node->op == OP_GatherV2 ? value.node : NULL;
    view.source = gather ? gather->inputs[0] : view.source;
    const Tensor *constant = value_constant(view.source);
    translation->values[input] = value;
    translation->sources[input] =
        (Source){constant ? NO_OPERAND : view.source.node->id, constant ? constant->data : NULL,
                 value_shape(value), view};
    if (gather) {
      const Shape *table = value_shape(view.source);
      translation->sources[input].run_length = shape_count(table) / table->dims[0];
      translation->sources[input].indices = gather->inputs[1].node->id;
    }
  }
  return input;
}

static void translate_steps(Translation *translation, const Function *callee) {
  for (int id = callee->parameter_count; id < callee->nodes.count; id++) {
    const Node *node = callee->nodes.items[id];
    if (!is_elementwise(node->op)) {
      continue;
    }
    int operands[MOST_OPERANDS] = {0};
    for (int i = 0; i < node->input_count; i++) {
      operands[i] = translate_value(translation, node->inputs[i]);
    }
    int number = apply_node(&translation->draft, node, operands);
    if (number >= 0) {
      translation->values[number] = node_output(node, 0);
    }
    const Shape *shape = &node->types[0].shape;
    if (!translation->space || shape->rank > translation->space->rank) {
      translation->space = shape;
    }
  }
}

/* The program's output for a value. A new one is transient. */
static int output_for(Translation *translation, Value value) {
  ElementDraft *draft = &translation->draft;
  int number = translate_value(translation, value);
  if (number >= 0 && number < ELEMENT_MOST_INPUTS) { /* A reduction of a gather. */
    translation->space = value_shape(value);
    number = element_program_apply(draft, OP_Cast, value_dtype(value), &number);
  }
  int output = 0;
  while (output < draft->program.output_count && draft->outputs[output] != number) {
    output++;
  }
  if (output == draft->program.output_count) {
    element_program_output(draft, number);
    draft->program.transients |= 1U << output;
  }
  return output;
}

static void translate_results(Translation *translation, const Function *callee, Plan *plan) {
  for (int i = 0; i < callee->result_count; i++) {
    const Node *node = callee->results[i].node;
    if (op_has(node->op, REDUCES)) {
      plan->reductions[plan->reduction_count++] =
          reduction_plan(node, output_for(translation, node->inputs[0]), i);
    } else {
      int output = output_for(translation, callee->results[i]);
      translation->draft.program.transients &= ~(1U << output);
      plan->targets[output].output = i;
    }
  }
}

static Walk plan_walk(const Plan *plan, const Shape *space, Access *accesses) {
  for (int i = 0; i < plan->program.input_count; i++) {
    const Source *source = &plan->sources[i];
    if (!shape_is_known(source->shape)) {
      accesses[i] = access_broadcast(space, space);
      continue;
    }
    accesses[i] = (Access){source->view.offset, .run_length = source->run_length};
    for (int back = 1; back <= source->shape->rank; back++) {
      accesses[i].axes[space->rank - back] = source->view.axes[source->shape->rank - back];
    }
  }
  return walk_plan(&plan->program, space, accesses);
}

/* An output may replace an operand that is read once, in the output's order, and early enough. */
static bool may_inherit(const Plan *plan, int input, const Type *type, int output) {
  const Source *source = &plan->sources[input];
  if (source->operand == NO_OPERAND || source->operand >= 32 ||
      plan->program.transients >> output & 1 || value_shape(source->view.source) != source->shape ||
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
    for (int output = 0; output < plan->program.output_count; output++) {
      if (may_inherit(plan, i, &node->types[plan->targets[output].output], output)) {
        plan->targets[output].heirs |= 1U << source->operand;
      }
    }
  }
}

static Status prepare_fused(const KernelSetup *setup, const void **out_plan) {
  const Function *callee = setup->node->callees[0];
  Translation translation = {0};
  Plan *plan;
  TRY(ARENA_NEW(setup->arena, &plan, 1));
  translate_steps(&translation, callee);
  translate_results(&translation, callee, plan);
  const ElementProgram *program = element_program_finish(&translation.draft);
  if (!program) {
    return status_error(CODE_INTERNAL, "its fused operations do not fit in one element program");
  }
  for (int i = 0; i < program->input_count; i++) {
    plan->uniform_inputs |= (uint32_t)is_uniform(&translation.sources[i]) << i;
  }
  TRY(element_program_keep(setup->arena, program, plan->uniform_inputs, &plan->program));
  TRY(ARENA_COPY(setup->arena, &plan->sources, translation.sources, program->input_count));
  study_sources(plan, setup->node);
  if (plan->model == NO_OPERAND) {
    Access *accesses;
    TRY(ARENA_NEW(setup->arena, &accesses, program->input_count));
    plan->walk = plan_walk(plan, translation.space, accesses);
  }
  *out_plan = plan;
  return STATUS_OK;
}

static Status make_output(KernelCall *call, Target target) {
  const Plan *plan = call->plan;
  int output = target.output;
  for (uint32_t heirs = target.heirs; heirs; heirs &= heirs - 1) {
    if (kernel_owns_input(call, __builtin_ctz(heirs))) {
      call->outputs[output] = kernel_take_input(call, __builtin_ctz(heirs));
      return STATUS_OK;
    }
  }
  if (plan->model == NO_OPERAND) {
    return kernel_output(call, output);
  }
  return kernel_output_shaped(call, output, &call->inputs[plan->model]->shape);
}

static Status run_walk(KernelCall *call, const Walk *walk) {
  const Plan *plan = call->plan;
  const ElementProgram *program = &plan->program;
  char *data[2 * ELEMENT_MOST_INPUTS + ELEMENT_MOST_OUTPUTS];
  for (int i = 0; i < program->input_count; i++) {
    const Source *source = &plan->sources[i];
    data[i] =
        source->operand == NO_OPERAND ? source->constant : call->inputs[source->operand]->data;
    if (source->run_length > 0) {
      data[program->input_count + program->output_count + i] = call->inputs[source->indices]->data;
    }
  }
  for (int i = 0; i < program->output_count; i++) {
    bool is_stored = !(program->transients >> i & 1);
    TRY(is_stored ? make_output(call, plan->targets[i]) : STATUS_OK);
    data[program->input_count + i] =
        is_stored ? call->outputs[plan->targets[i].output]->data : NULL;
  }
  if (plan->reduction_count == 0) {
    block_loop_run(program, walk, data);
    return STATUS_OK;
  }
  for (int i = 0; i < plan->reduction_count; i++) {
    TRY(kernel_output(call, plan->reductions[i].output));
  }
  return reductions_run(plan->reductions, plan->reduction_count, call->outputs,
                        &(BlockLoop){program, walk, data});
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

const void *fused_constant(const void *plan, int input) {
  const Plan *own = plan;
  const Source *source = &own->sources[input];
  if (!source->constant || source->run_length > 0 || !is_uniform(source)) {
    return NULL;
  }
  return (const char *)source->constant + source->view.offset * own->program.sizes[input];
}

static Status run_checked_indices(KernelCall *call) {
  TRY(indices_check(call->inputs[0], attrs_int(call->node->attrs, "limit")));
  return tensor_convert(call->inputs[0], DTYPE_INT32, &call->outputs[0]);
}

const Kernel fused_kernels[] = {
    {OP_CheckedIndices, run_checked_indices},
    {OP_Fused, run_fused, prepare_fused, KERNEL_CHECKS_ITSELF},
    {0},
};
