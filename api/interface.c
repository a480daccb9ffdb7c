/* Finds a model's interface from its nodes alone, so that it works on a graph that cannot run. */
#include "api/interface.h"

#include "compat/import.h"

static bool is_any_node(const GraphNode *node) {
  return node != NULL;
}

static bool has_op(const GraphNode *node, Op op) {
  return strcmp(node->op, op_name(op)) == 0;
}

static bool is_placeholder(const GraphNode *node) {
  return has_op(node, OP_Placeholder) || has_op(node, OP_PlaceholderV2);
}

static bool is_variable(const GraphNode *node) {
  return has_op(node, OP_VarHandleOp) || has_op(node, OP_VariableV2) || has_op(node, OP_Variable);
}

static Status list_where(const Graph *graph, bool (*is_wanted)(const GraphNode *), Arena *arena,
                         Names *names) {
  for (int i = 0; i < graph->body.nodes.count; i++) {
    const GraphNode *node = graph->body.nodes.items[i];
    if (is_wanted(node)) {
      TRY(ARRAY_PUSH(arena, names, node->name));
    }
  }
  return STATUS_OK;
}

Status list_nodes(const Graph *graph, Arena *arena, Names *names) {
  return list_where(graph, is_any_node, arena, names);
}

Status list_placeholders(const Graph *graph, Arena *arena, Names *names) {
  return list_where(graph, is_placeholder, arena, names);
}

Status list_variables(const Graph *graph, Arena *arena, Names *names) {
  return list_where(graph, is_variable, arena, names);
}

/* Building a graph leaves unused constants, reads, pivots and loop counters behind. */
static bool may_be_output(const Graph *graph, const GraphNode *node) {
  const OpDefinition *definition = op_find(node->op);
  if (!definition) {
    return true;
  }
  Arguments outputs = definition->outputs;
  if (node->input_count == 0 || outputs.count == 0 || outputs.items[0].is_reference ||
      (definition->effects & (WRITES_VARIABLE | WRITES_OBJECT))) {
    return false;
  }
  switch (definition->op) {
  case OP_Const:
  case OP_Enter:
  case OP_Switch:
  case OP_NextIteration:
  case OP_VarIsInitializedOp:
  case OP_IsVariableInitialized:
    return false;
  case OP_Identity:
  case OP_ReadVariableOp: {
    const GraphNode *source =
        graph_find_node(&graph->body, tensor_name_parse(node->inputs[0]).node);
    return !source || !(has_op(source, OP_Switch) || is_variable(source));
  }
  default:
    return true;
  }
}

Status list_outputs(const Graph *graph, Arena *arena, Names *names) {
  const GraphBody *body = &graph->body;
  bool *is_used;
  TRY(ARENA_NEW(arena, &is_used, body->nodes.count));
  for (int i = 0; i < body->nodes.count; i++) {
    const GraphNode *node = body->nodes.items[i];
    for (int k = 0; k < node->input_count; k++) {
      const GraphNode *source = graph_find_node(body, tensor_name_parse(node->inputs[k]).node);
      if (source) {
        is_used[source->id] = true;
      }
    }
  }
  for (int i = 0; i < body->nodes.count; i++) {
    if (!is_used[i] && may_be_output(graph, body->nodes.items[i])) {
      TRY(ARRAY_PUSH(arena, names, body->nodes.items[i]->name));
    }
  }
  return STATUS_OK;
}

Status interface_type(const Graph *graph, const char *name, Type *out_type) {
  TRY(import_declared_type(graph, name, out_type));
  const GraphNode *node = graph_find_node(&graph->body, tensor_name_parse(name).node);
  if (node && is_variable(node)) {
    const Attr *dtype = attrs_find(node->attrs, "dtype");
    const Attr *shape = attrs_find(node->attrs, "shape");
    if (dtype && dtype->kind == ATTR_TYPE && !dtype->is_list) {
      bool has_shape = shape && shape->kind == ATTR_SHAPE && !shape->is_list;
      *out_type = type_of(dtype->dtype, has_shape ? shape->shape : &SHAPE_UNKNOWN);
    }
  }
  return STATUS_OK;
}

static void print_entry(Buffer *buffer, const char *lead, const char *name, const Type *type) {
  buffer_append_string(buffer, lead);
  buffer_append_escaped(buffer, bytes_of_string(name));
  buffer_append_string(buffer, ": ");
  if (type->shape.rank == UNKNOWN) {
    buffer_append_string(buffer, dtype_name(type->dtype));
  } else {
    type_print(buffer, type);
  }
}

static void print_signature_tensors(Buffer *buffer, const char *lead, SignatureTensors tensors) {
  for (int i = 0; i < tensors.count; i++) {
    const SignatureTensor *tensor = &tensors.items[i];
    Type type = type_of(tensor->dtype, &tensor->shape);
    print_entry(buffer, lead, tensor->key, &type);
    buffer_append_string(buffer, "  (");
    buffer_append_escaped(buffer, bytes_of_string(*tensor->name ? tensor->name : "composite"));
    buffer_append_string(buffer, ")\n");
  }
}

static void print_signature(Buffer *buffer, const Signature *signature, bool is_in_use) {
  buffer_append_string(buffer, "signature ");
  buffer_append_escaped(buffer, bytes_of_string(signature->key));
  buffer_append_string(buffer, is_in_use ? " (in use):\n" : ":\n");
  print_signature_tensors(buffer, "  input  ", signature->inputs);
  print_signature_tensors(buffer, "  output ", signature->outputs);
}

static Status print_section(Buffer *buffer, const Graph *graph, const char *title,
                            Status (*list)(const Graph *, Arena *, Names *), Arena *arena) {
  Names names = {0};
  TRY(list(graph, arena, &names));
  if (names.count > 0) {
    buffer_format(buffer, "%s:\n", title);
  }
  for (int i = 0; i < names.count; i++) {
    Type type;
    Status status = interface_type(graph, names.items[i], &type);
    if (status_code(status) == CODE_RESOURCE_EXHAUSTED) {
      return status;
    }
    if (status) {
      status_free(status);
      type = type_unknown_shape(DTYPE_INVALID);
    }
    print_entry(buffer, "  ", names.items[i], &type);
    buffer_append_string(buffer, "\n");
  }
  return STATUS_OK;
}

static Status print_sections(Buffer *buffer, const Model *model, Arena *arena) {
  if (model->signatures.count == 0) {
    TRY(print_section(buffer, model->graph, "inputs", list_placeholders, arena));
    TRY(print_section(buffer, model->graph, "outputs", list_outputs, arena));
  }
  return print_section(buffer, model->graph, "variables", list_variables, arena);
}

Status interface_print(Buffer *buffer, const Model *model, const Signature *in_use) {
  static const char *const KINDS[] = {"GraphDef", "MetaGraph", "SavedModel"};
  const Graph *graph = model->graph;
  buffer_format(buffer, "%s with %d node%s and %d function%s\n", KINDS[model->kind],
                graph->body.nodes.count, graph->body.nodes.count == 1 ? "" : "s",
                graph->functions.count, graph->functions.count == 1 ? "" : "s");
  for (int i = 0; i < model->signatures.count; i++) {
    print_signature(buffer, &model->signatures.items[i], &model->signatures.items[i] == in_use);
  }
  Arena scratch = {0};
  Status status = print_sections(buffer, model, &scratch);
  arena_free(&scratch);
  return status;
}
