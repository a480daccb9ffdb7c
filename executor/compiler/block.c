/* Compiles the nodes of one function in order, and tracks when each tensor dies. */
#include "executor/compiler/small/arrays.h"
#include "functions/support/containers/table.h"

static Status find_usage(Arena *arena, const Function *function, Usage **out_usage) {
  Usage *usage;
  TRY(ARENA_NEW(arena, &usage, 1));
  TRY(number_values(arena, function, &usage->first_output));
  TRY(function_value_uses(arena, function, usage->first_output, &usage->uses));
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    usage->has_callees |= node_is_control_flow(node);
    usage->has_map |= op_is_map(node->op);
  }
  *out_usage = usage;
  return STATUS_OK;
}

const Usage *usage_of(Compiler *compiler, const Function *function) {
  Usage **usage = &compiler->usages[function->id];
  if (!*usage) {
    compiler_check(compiler, find_usage(&compiler->scratch, function, usage));
  }
  return compiler->status ? NULL : *usage;
}

Place input_place(const Block *block, const Node *node, int input) {
  const Uses *uses = uses_of(block->usage, node->inputs[input]);
  Place place = *place_of(block, node->inputs[input]);
  bool is_last = uses->last == node && uses->count_by_last == 1;
  place.is_owned &= is_last;
  place.is_writable &= is_last;
  return place;
}

void give_up(Block *block, const Node *node, int input) {
  if (input_place(block, node, input).is_owned) {
    place_of(block, node->inputs[input])->is_owned = false;
  }
}

/* A new place, which is a slot if the value is small and the code runs many times. */
static Place new_local_place(Compiler *compiler, const Type *type) {
  if (type->shape.rank > 0 && is_small(type) && uses_slots(compiler)) {
    return array_place(compiler, array_new(compiler, type->dtype, &type->shape), true);
  }
  return new_place(compiler, type);
}

Place output_place(Compiler *compiler, Block *block, const Node *node, int output) {
  int number = value_number(block->usage, node_output(node, output));
  const Type *type = &node->types[output];
  int32_t preferred = block->preferred[number];
  block->places[number] = preferred != NO_REGISTER
                              ? (Place){preferred, type->dtype, .is_scalar = true}
                              : new_local_place(compiler, type);
  return block->places[number];
}

void forward_input(Compiler *compiler, Block *block, const Node *node, int position) {
  Place source = input_place(block, node, position);
  Place *target = place_of(block, node_output(node, position));
  if (source.array) {
    *target = source;
    place_of(block, node->inputs[position])->is_writable = false;
    return;
  }
  const Type *type = &node->types[position];
  *target =
      is_unboxed(type) ? output_place(compiler, block, node, position) : new_place(compiler, type);
  emit_transfer(compiler, *target, source, true);
  give_up(block, node, position);
}

static void release_if_dead(Compiler *compiler, Block *block, Value value, int user) {
  Place *place = place_of(block, value);
  if (place->is_owned && uses_of(block->usage, value)->until <= user) {
    emit_code(compiler, (Instruction){DO_RELEASE, .a = place->index});
    place->is_owned = false;
  }
}

/* Maps the register of each operand to its parameter's last use. Several may share one. */
static Status index_operands(Arena *arena, const Block *block, const Place *operands,
                             Table *table) {
  for (int i = 0; i < block->function->parameter_count; i++) {
    const int *last_use = &block->usage->uses[i].until;
    const int *other = table_get(table, KEY_OF(operands[i].index));
    if (!other || *other < *last_use) {
      TRY(table_set(arena, table, KEY_OF(operands[i].index), last_use));
    }
  }
  return STATUS_OK;
}

/* A scalar result is computed straight into its target, if what that held is not needed after it.
 * A loop keeps its state in its outputs while it still reads its inputs, so it is left out. */
static void prefer_targets(Compiler *compiler, Block *block, const Place *operands,
                           const Place *targets) {
  Table last_uses = {0};
  compiler_check(compiler, index_operands(&compiler->scratch, block, operands, &last_uses));
  for (int i = 0; i < block->function->result_count; i++) {
    Value result = block->function->results[i];
    const int *last_use = table_get(&last_uses, KEY_OF(targets[i].index));
    const Node *node = result.node;
    bool reads_first = node->output_count == 1 || node->op == OP_If || node->op == OP_Case;
    if (targets[i].is_scalar && is_unboxed(value_type(result)) && node->op != OP_While &&
        (!last_use || *last_use < node->id || (*last_use == node->id && reads_first))) {
      block->preferred[value_number(block->usage, result)] = targets[i].index;
    }
  }
}

static bool is_in_place(Place target, Place source) {
  return target.index == NO_REGISTER ||
         (target.array && source.array ? array_equal(target.array, source.array)
                                       : target.index == source.index && !source.array);
}

static Place place_like(Compiler *compiler, Place model) {
  if (model.array) {
    return array_place(compiler, array_new(compiler, model.dtype, &model.array->shape), true);
  }
  Type type = model.is_scalar ? type_scalar(model.dtype) : type_unknown_shape(model.dtype);
  return new_place(compiler, &type);
}

/* All results move at once: one that sits in another's target steps aside first. */
static void deliver_results(Compiler *compiler, Block *block, const Place *targets) {
  const Function *function = block->function;
  int *unmoved =
      compiler_scratch(compiler, block->usage->first_output[function->nodes.count], sizeof(int));
  Place *aside = compiler_scratch(compiler, function->result_count, sizeof *aside);
  Table overwritten = {0};
  for (int i = 0; aside && i < function->result_count; i++) {
    unmoved[value_number(block->usage, function->results[i])]++;
    if (!is_in_place(targets[i], *place_of(block, function->results[i]))) {
      compiler_check(compiler,
                     table_set(&compiler->scratch, &overwritten, KEY_OF(targets[i].index), aside));
    }
  }
  for (int i = 0; aside && i < function->result_count; i++) {
    Value result = function->results[i];
    Place source = *place_of(block, result);
    if (!is_in_place(targets[i], source) && table_get(&overwritten, KEY_OF(source.index))) {
      aside[i] = place_like(compiler, source);
      emit_transfer(compiler, aside[i], source, --unmoved[value_number(block->usage, result)] == 0);
    }
  }
  for (int i = 0; aside && i < function->result_count; i++) {
    Value result = function->results[i];
    Place source = *place_of(block, result);
    if (aside[i].index != NO_REGISTER) {
      emit_transfer(compiler, targets[i], aside[i], true);
    } else if (!is_in_place(targets[i], source)) {
      emit_transfer(compiler, targets[i], source,
                    --unmoved[value_number(block->usage, result)] == 0);
    }
  }
}

static void compile_node(Compiler *compiler, Block *block, const Node *node) {
  compiler->location.node = node;
  if (node_is_control_flow(node)) {
    compile_control_flow(compiler, block, node);
  } else if (node->op != OP_Parameter) {
    compile_plain_node(compiler, block, node);
  }
  for (int i = 0; i < node->input_count; i++) {
    release_if_dead(compiler, block, node->inputs[i], node->id);
  }
  for (int i = 0; i < node->output_count; i++) {
    release_if_dead(compiler, block, node_output(node, i), node->id);
  }
}

/* Leaves the results where they were computed, which is in their targets if that was free. */
static Block compile_nodes(Compiler *compiler, const Function *function, const Place *operands,
                           const Place *targets) {
  Block block = {function, usage_of(compiler, function)};
  int value_count = block.usage ? block.usage->first_output[function->nodes.count] : 0;
  block.places = compiler_scratch(compiler, value_count, sizeof *block.places);
  block.preferred = compiler_scratch(compiler, value_count, sizeof *block.preferred);
  if (compiler->status) {
    return block;
  }
  for (int i = 0; i < function->parameter_count; i++) {
    *place_of(&block, function_parameter(function, i)) = operands[i];
  }
  prefer_targets(compiler, &block, operands, targets);
  const Node *owner = compiler->location.node;
  compiler->is_open[function->id] = true;
  compiler->depth++;
  for (int id = 0; id < function->nodes.count && !compiler->status; id++) {
    compile_node(compiler, &block, function->nodes.items[id]);
  }
  compiler->depth--;
  compiler->is_open[function->id] = false;
  compiler->location.node = owner;
  return block;
}

void compile_block(Compiler *compiler, const Function *function, const Place *operands,
                   const Place *targets) {
  Block block = compile_nodes(compiler, function, operands, targets);
  if (!compiler->status) {
    deliver_results(compiler, &block, targets);
  }
}

void compile_inline(Compiler *compiler, Block *block, const Node *node) {
  const Function *callee = node->callees[0];
  Place *operands = compiler_scratch(compiler, node->input_count, sizeof *operands);
  Place *targets = compiler_scratch(compiler, node->output_count, sizeof *targets);
  for (int i = 0; targets && i < node->input_count; i++) {
    operands[i] = borrowed_place(input_place(block, node, i));
  }
  int32_t first_register = compiler->procedure->initial.count;
  Block inner = compile_nodes(compiler, callee, operands, targets);
  for (int i = 0; !compiler->status && i < node->output_count; i++) {
    Place *result = place_of(&inner, callee->results[i]);
    bool is_own = result->is_writable || (result->is_scalar && result->index >= first_register &&
                                          !has_preferred_register(block, node_output(node, i)));
    if (is_own && uses_of(inner.usage, callee->results[i])->count_by_last == 1) {
      *place_of(block, node_output(node, i)) = *result;
    } else {
      targets[i] = output_place(compiler, block, node, i);
    }
  }
  if (!compiler->status) {
    deliver_results(compiler, &inner, targets);
  }
}
