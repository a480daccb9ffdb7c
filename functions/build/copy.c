#include "functions/build/copy.h"

Status copy_begin(const Function *model, Function **out_function) {
  TRY(library_add_function(model->library, model->name, out_function));
  (*out_function)->source = model->source;
  (*out_function)->gradient = model->gradient;
  (*out_function)->effects = model->effects;
  return STATUS_OK;
}

Status copy_node(Function *function, const Node *model, Node **out_node) {
  Arena *arena = &function->library->arena;
  Node *node;
  TRY(ARENA_COPY(arena, &node, model, 1));
  TRY(ARENA_COPY(arena, &node->types, model->types, model->output_count));
  if (model->input_count > 0) {
    TRY(ARENA_COPY(arena, &node->inputs, model->inputs, model->input_count));
  }
  if (model->callee_count > 0) {
    TRY(ARENA_COPY(arena, &node->callees, model->callees, model->callee_count));
  }
  node->function = function;
  node->id = function->nodes.count;
  TRY(ARRAY_PUSH(arena, &function->nodes, node));
  function->parameter_count += node->op == OP_Parameter;
  *out_node = node;
  return STATUS_OK;
}

Status copy_relink(Node *node, Node *const *copies) {
  for (int i = 0; i < node->input_count; i++) {
    node->inputs[i].node = copies[node->inputs[i].node->id];
  }
  if (node->controls.count == 0) {
    return STATUS_OK;
  }
  Node **controls;
  TRY(ARENA_NEW(&node->function->library->arena, &controls, node->controls.count));
  for (int i = 0; i < node->controls.count; i++) {
    controls[i] = copies[node->controls.items[i]->id];
  }
  node->controls.items = controls;
  return STATUS_OK;
}

void copy_finish(Function *function) {
  Effects effects = PURE;
  for (int id = 0; id < function->nodes.count; id++) {
    effects |= node_effects(function->nodes.items[id]);
  }
  function->effects = effects;
  function->finished = true;
}

Status copy_function(const Function *model, Function **out_function) {
  Function *function;
  TRY(copy_begin(model, &function));
  for (int id = 0; id < model->nodes.count; id++) {
    Node *node;
    TRY(copy_node(function, model->nodes.items[id], &node));
    TRY(copy_relink(node, function->nodes.items));
  }
  function->result_count = model->result_count;
  TRY(ARENA_NEW(&model->library->arena, &function->results, model->result_count));
  for (int i = 0; i < model->result_count; i++) {
    Value result = model->results[i];
    function->results[i] = (Value){function->nodes.items[result.node->id], result.index};
  }
  copy_finish(function);
  *out_function = function;
  return STATUS_OK;
}
