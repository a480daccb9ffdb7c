/* Probes are nodes that belong to no function's list, so they never run. */
#include "functions/cause/probe.h"

Status probe_create(Function *bench, const Node *model, Node **out_probe) {
  Arena *arena = &bench->library->arena;
  Node *probe;
  TRY(ARENA_COPY(arena, &probe, model, 1));
  probe->function = bench;
  TRY(ARENA_COPY(arena, &probe->inputs, model->inputs, model->input_count));
  TRY(ARENA_COPY(arena, &probe->types, model->types, model->output_count));
  *out_probe = probe;
  return STATUS_OK;
}

Status probe_set_shape(Node *probe, int input, const Shape *shape) {
  Arena *arena = &probe->function->library->arena;
  Value old = probe->inputs[input];
  Type type = type_of(carried_type(old)->dtype, shape);
  if (type_item(value_type(old))) {
    Type item = type;
    Contents contents = *value_type(old)->contents;
    contents.items = &item;
    TRY(type_holding(arena, value_dtype(old), contents, &type));
  }
  Node stand_in = {OP_Parameter, .function = probe->function, .output_count = 1,
                   .origin = probe->origin};
  TRY(ARENA_COPY(arena, &stand_in.types, &type, 1));
  probe->inputs[input].index = 0;
  return ARENA_COPY(arena, &probe->inputs[input].node, &stand_in, 1);
}

bool node_can_be_probed(const Node *node) {
  OpForm form = op_definition(node->op)->form;
  return node->callee_count == 0 && (form == FORM_PRIMITIVE || form == FORM_COMPOSITE);
}

const Type *carried_type(Value value) {
  const Type *item = type_item(value_type(value));
  return item ? item : value_type(value);
}
