/* Making vertices, and the small questions that every stage asks of them. */
#include "compat/import/body.h"

Status body_add(Body *body, VertexKind kind, Op op, const Origin *origin, Vertex **out_vertex) {
  Vertex *vertex;
  TRY(ARENA_NEW(&body->arena, &vertex, 1));
  vertex->kind = kind;
  vertex->op = op;
  vertex->origin = origin;
  vertex->id = body->vertices.count;
  *out_vertex = vertex;
  return ARRAY_PUSH(&body->arena, &body->vertices, vertex);
}

Status body_add_op(Body *body, Op op, const Origin *origin, const Edge *inputs, int input_count,
                   DType dtype, Vertex **out_vertex) {
  TRY(body_add(body, VERTEX_OP, op, origin, out_vertex));
  Vertex *vertex = *out_vertex;
  for (int position = 0; position < input_count; position++) {
    TRY(ARRAY_PUSH(&body->arena, &vertex->inputs, inputs[position]));
  }
  TRY(ARENA_NEW(&body->arena, &vertex->outputs.items, 1));
  vertex->outputs.count = vertex->outputs.capacity = 1;
  vertex->outputs.items[0].dtype = dtype;
  return STATUS_OK;
}

Status body_add_identity(Body *body, const Origin *origin, Edge input, Vertex **out_vertex) {
  TRY(body_add_op(body, OP_Identity, origin, &input, 1, DTYPE_INVALID, out_vertex));
  (*out_vertex)->outputs.count = 0;
  return vertex_add_output(body, *out_vertex, input);
}

Status body_add_tensor(Body *body, const Origin *origin, Tensor *tensor, Vertex **out_vertex) {
  TRY(arena_adopt_tensor(&body->arena, tensor));
  TRY(body_add_op(body, OP_Const, origin, NULL, 0, tensor->dtype, out_vertex));
  return vertex_set_attrs(body, *out_vertex,
                          ATTRS(attr_tensor("value", tensor), attr_type("dtype", tensor->dtype)));
}

Status body_add_scalar(Body *body, const Origin *origin, DType dtype, double value,
                       Vertex **out_vertex) {
  Tensor *tensor;
  TRY(tensor_create_scalar(dtype, value, &tensor));
  return body_add_tensor(body, origin, tensor, out_vertex);
}

Status body_origin(Body *body, const char *name, const GraphNode *source,
                   const Origin **out_origin) {
  Origin *origin;
  TRY(ARENA_NEW(&body->importer->library->arena, &origin, 1));
  origin->name = name;
  origin->function = body->function ? body->function->name : NULL;
  origin->source = source;
  *out_origin = origin;
  return STATUS_OK;
}

Status vertex_add_output(Body *body, Vertex *vertex, Edge like) {
  const Port *model = edge_port(like);
  Port port = {.dtype = model->dtype, .carrier = like.is_read ? CARRIES_VALUE : model->carrier};
  return ARRAY_PUSH(&body->arena, &vertex->outputs, port);
}

Status vertex_set_attrs(Body *body, Vertex *vertex, Attrs attrs) {
  Attr *items;
  TRY(ARENA_COPY(&body->arena, &items, attrs.items, attrs.count));
  vertex->attrs = (Attrs){items, attrs.count};
  return STATUS_OK;
}

Effects vertex_effects(const Vertex *vertex) {
  if (vertex->kind != VERTEX_OP) {
    return vertex->inner_effects;
  }
  Effects effects = op_definition(op_modern(vertex->op))->effects;
  if (vertex->array) {
    effects = vertex->marks_reads ? WRITES_OBJECT : PURE;
  }
  for (int position = 0; position < vertex->callees.count; position++) {
    const Function *callee = vertex->callees.items[position];
    effects |= callee->finished ? callee->effects : ALL_EFFECTS;
  }
  for (int position = 0; position < vertex->inputs.count; position++) {
    effects |= vertex->inputs.items[position].is_read ? READS_VARIABLE : PURE;
  }
  return effects;
}

const Tensor *vertex_constant(const Vertex *vertex) {
  const Attr *value = vertex->op == OP_Const ? attrs_find(vertex->attrs, "value") : NULL;
  return value && value->kind == ATTR_TENSOR ? value->tensor : NULL;
}

bool vertex_is_sink(const Vertex *vertex) {
  return vertex->kind == VERTEX_RESULT || vertex->kind == VERTEX_TARGET ||
         vertex->kind == VERTEX_TOKEN;
}

bool vertex_is_primitive(const Vertex *vertex) {
  switch (vertex->op) {
  case OP_Enter:
  case OP_Exit:
  case OP_Switch:
  case OP__SwitchN:
  case OP_Merge:
  case OP_NextIteration:
  case OP_LoopCond:
  case OP_ControlTrigger:
    return true;
  default:
    return false;
  }
}

Status vertex_blame(Status status, const Vertex *vertex) {
  if (!status) {
    return STATUS_OK;
  }
  const Origin *origin = vertex->origin;
  if (vertex_is_sink(vertex) || !origin->source) {
    return origin->function ? status_prefix(status, "function '%s'", origin->function) : status;
  }
  const GraphNode *source = origin->source;
  status = status_mention(status, source->name);
  if (origin->function) {
    status = status_prefix(status, "node '%s' (%s) in function '%s'", source->name, source->op,
                           origin->function);
  } else {
    status = status_prefix(status, "node '%s' (%s)", source->name, source->op);
  }
  return source->location ? status_note(status, "made at %s", source->location) : status;
}
