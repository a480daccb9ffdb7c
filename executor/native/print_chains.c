/* Prints each fused chain of element-wise ops as one loop, whose values stay in vector registers.
 *
 * Input N is inN and the result of step N is tN. An element is stored only after all its inputs
 * have been read, so an output may share its memory with an input. */
#include "executor/kernels/fused.h"
#include "executor/native/source.h"

typedef struct {
  const Recipe *recipe;
  uint32_t uniform_inputs;
  DType
      dtypes[RECIPE_MOST_SLOTS]; /* Of the inputs, and of what each other slot holds at the end. */
  bool is_stored[RECIPE_MOST_SLOTS];
} Chain;

static DType operand_dtype(const Operation *operation, int operand) {
  return operation->op == OP_SelectV2 && operand == 0 ? DTYPE_BOOL : operation->operand;
}

/* Whether every step has its C. The sweep takes the sums itself, from values that are stored. */
static bool study_steps(Chain *chain) {
  const Recipe *recipe = chain->recipe;
  for (const Step *step = recipe->steps; step < recipe->steps + recipe->step_count; step++) {
    const Operation *operation = step->operation;
    if (operation->op == OP_Sum) {
      chain->is_stored[step->operands[0]] = step->operands[0] >= recipe->input_count;
      continue;
    }
    if (!operation->expression) {
      return false;
    }
    for (int i = 0; i < operation->arity; i++) {
      chain->dtypes[step->operands[i]] = operand_dtype(operation, i);
    }
    chain->dtypes[step->result] = operation->result;
    chain->is_stored[step->result] = step->result < recipe->input_count + recipe->output_count;
  }
  return true;
}

static bool is_uniform(const Chain *chain, int input) {
  return chain->uniform_inputs >> input & 1;
}

static void print_slots(Buffer *buffer, const Chain *chain) {
  for (int slot = 0; slot < chain->recipe->slot_count; slot++) {
    const char *type = c_type(chain->dtypes[slot]);
    bool is_input = slot < chain->recipe->input_count;
    if (type && is_input && is_uniform(chain, slot)) {
      buffer_format(buffer, "  const %s in%d = *(%s *)slots[%d];\n", type, slot, type, slot);
    } else if (type && is_input) {
      buffer_format(buffer, "  const %s *in%d = (%s *)slots[%d];\n", type, slot, type, slot);
    } else if (chain->is_stored[slot]) {
      buffer_format(buffer, "  %s *out%d = (%s *)slots[%d];\n", type, slot, type, slot);
    }
  }
}

static void print_steps(Source *source, Buffer *buffer, const Chain *chain) {
  const Recipe *recipe = chain->recipe;
  Term values[RECIPE_MOST_SLOTS];
  for (int input = 0; input < recipe->input_count; input++) {
    values[input] = term_format("in%d%s", input, is_uniform(chain, input) ? "" : "[i]");
  }
  for (int k = 0; k < recipe->step_count; k++) {
    const Step *step = &recipe->steps[k];
    if (step->operation->op != OP_Sum) {
      const uint8_t *slots = step->operands;
      buffer_format(buffer, "    %s t%d = ", c_type(step->operation->result), k);
      print_operation(source, buffer, step->operation,
                      (Term[]){values[slots[0]], values[slots[1]], values[slots[2]]});
      buffer_append_string(buffer, ";\n");
      values[step->result] = term_format("t%d", k);
    }
  }
  for (int slot = 0; slot < recipe->slot_count; slot++) {
    if (chain->is_stored[slot]) {
      buffer_format(buffer, "    out%d[i] = %s;\n", slot, values[slot].text);
    }
  }
}

static void print_body(Source *source, Buffer *buffer, const Chain *chain) {
  buffer_append_string(buffer, "(char *const *slots, i64 count) {\n");
  print_slots(buffer, chain);
  buffer_append_string(buffer, "#pragma omp simd\n  for (i64 i = 0; i < count; i++) {\n");
  print_steps(source, buffer, chain);
  buffer_append_string(buffer, "  }\n}\n\n");
}

/* Gives the number of the function with this body, which is printed if it is new. */
static int function_for(Source *source, const Buffer *body) {
  int *number = table_get(&source->chain_numbers, buffer_bytes(body));
  if (!number && source_check(source, ARENA_NEW(&source->arena, &number, 1))) {
    *number = (int)source->chain_numbers.count;
    source_check(
        source, table_set_copy(&source->arena, &source->chain_numbers, buffer_bytes(body), number));
    buffer_format(&source->functions, "void chain_%d%s", *number, buffer_string(body));
  }
  return number ? *number : 0;
}

static void print_chain(Source *source, const void *plan) {
  Chain chain = {fused_recipe(plan), fused_uniform_inputs(plan)};
  if (!study_steps(&chain)) {
    return;
  }
  Buffer body = {0};
  print_body(source, &body, &chain);
  if (source_check(source, buffer_status(&body))) {
    PrintedChain printed = {fused_recipe(plan), function_for(source, &body)};
    source_check(source, ARRAY_PUSH(&source->arena, &source->chains, printed));
  }
  buffer_free(&body);
}

void print_chains(Source *source, const Procedure *procedure) {
  for (int position = 0; position < procedure->code.count && !source->status; position++) {
    const Instruction *at = &procedure->code.items[position];
    const Invocation *invocation =
        at->opcode == DO_KERNEL ? &((const KernelSite *)at->detail)->invocation : NULL;
    if (invocation && invocation->node->op == OP_Fused && !invocation->refusal) {
      print_chain(source, invocation->plan);
    }
  }
}
