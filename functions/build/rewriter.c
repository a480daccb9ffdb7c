/* The map from an old function's values to a new one's. */
#include "functions/build/rewriter.h"

static Status allocate_maps(Rewriter *rewriter) {
  const Function *source = rewriter->source;
  TRY(ARENA_NEW(rewriter->scratch, &rewriter->first_output, source->nodes.count));
  TRY(ARENA_NEW(rewriter->scratch, &rewriter->nodes, source->nodes.count));
  int value_count = 0;
  for (int i = 0; i < source->nodes.count; i++) {
    rewriter->first_output[i] = value_count;
    if (__builtin_add_overflow(value_count, source->nodes.items[i]->output_count, &value_count)) {
      return status_out_of_memory();
    }
  }
  return ARENA_NEW(rewriter->scratch, &rewriter->values, value_count);
}

bool rewriter_begin(Rewriter *rewriter, Builder *builder, const Function *source, Arena *scratch) {
  *rewriter = (Rewriter){builder, source, scratch};
  return !builder_failed(builder) && builder_check(builder, allocate_maps(rewriter));
}

void rewriter_bind_parameters(Rewriter *rewriter, Values operands) {
  for (int i = 0; operands.items && i < rewriter->source->parameter_count; i++) {
    rewriter_set(rewriter, function_parameter(rewriter->source, i), operands.items[i]);
  }
}

void rewriter_copy_parameters(Rewriter *rewriter) {
  for (int i = 0; i < rewriter->source->parameter_count; i++) {
    const Node *old = rewriter->source->nodes.items[i];
    Node *parameter = builder_parameter(rewriter->builder, &old->types[0]).node;
    if (parameter) {
      parameter->origin = old->origin;
    }
    rewriter_set_node(rewriter, old, parameter);
  }
}

void rewriter_set(Rewriter *rewriter, Value old, Value replacement) {
  rewriter->values[rewriter->first_output[old.node->id] + old.index] = replacement;
}

void rewriter_set_node(Rewriter *rewriter, const Node *old, Node *replacement) {
  rewriter->nodes[old->id] = replacement;
  for (int i = 0; i < old->output_count; i++) {
    rewriter_set(rewriter, node_output(old, i), node_output(replacement, i));
  }
}

Value rewriter_get(const Rewriter *rewriter, Value old) {
  return old.node ? rewriter->values[rewriter->first_output[old.node->id] + old.index] : NO_VALUE;
}

static Value *map_values(Rewriter *rewriter, Values old) {
  Value *mapped;
  if (!builder_check(rewriter->builder, ARENA_NEW(rewriter->scratch, &mapped, old.count))) {
    return NULL;
  }
  for (int i = 0; i < old.count; i++) {
    mapped[i] = rewriter_get(rewriter, old.items[i]);
  }
  return mapped;
}

Value *rewriter_inputs(Rewriter *rewriter, const Node *old) {
  return map_values(rewriter, node_inputs(old));
}

Value *rewriter_results(Rewriter *rewriter) {
  return map_values(rewriter, (Values){rewriter->source->results, rewriter->source->result_count});
}

void rewriter_enter(Rewriter *rewriter, const Node *old) {
  Builder *builder = rewriter->builder;
  builder->origin = old->origin;
  builder->controls = (Nodes){0};
  Node **controls;
  if (old->controls.count == 0 ||
      !builder_check(builder,
                     ARENA_NEW(&builder->library->arena, &controls, old->controls.count))) {
    return;
  }
  int count = 0;
  for (int i = 0; i < old->controls.count; i++) {
    Node *control = rewriter->nodes[old->controls.items[i]->id];
    if (control && control->function == builder->function) {
      controls[count++] = control;
    }
  }
  builder->controls = (Nodes){controls, count};
}

Node *rewriter_copy(Rewriter *rewriter, const Node *old) {
  Builder *builder = rewriter->builder;
  const Origin *origin = builder->origin;
  Nodes controls = builder->controls;
  rewriter_enter(rewriter, old);
  Node *copy = build_like(builder, old, (Values){rewriter_inputs(rewriter, old), old->input_count});
  rewriter_set_node(rewriter, old, copy);
  builder->origin = origin;
  builder->controls = controls;
  return copy;
}

Value *build_inline(Builder *builder, const Function *callee, Values operands, Arena *scratch) {
  Rewriter rewriter;
  if (!rewriter_begin(&rewriter, builder, callee, scratch)) {
    return NULL;
  }
  rewriter_bind_parameters(&rewriter, operands);
  for (int i = callee->parameter_count; i < callee->nodes.count; i++) {
    rewriter_copy(&rewriter, callee->nodes.items[i]);
  }
  return rewriter_results(&rewriter);
}
