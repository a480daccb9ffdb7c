/* Finds a model's interface from its nodes alone, so that it works on a graph that cannot run. */
#include "api/describe/interface.h"

#include "api/describe/sinks.h"
#include "api/describe/training.h"
#include "compat/import.h"
#include "functions/graph/node_name.h"

static bool is_any_node(const GraphNode *node) {
  return node != NULL;
}

static bool has_op(const GraphNode *node, Op op) {
  return strcmp(node->op, op_name(op)) == 0;
}

static bool is_placeholder(const GraphNode *node) {
  return has_op(node, OP_Placeholder) || has_op(node, OP_PlaceholderV2);
}

bool is_variable_node(const GraphNode *node) {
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
  return list_where(graph, is_variable_node, arena, names);
}

static void print_type(Buffer *buffer, const Type *type) {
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
    buffer_append_string(buffer, lead);
    buffer_append_escaped(buffer, bytes_of_string(tensor->key));
    print_type(buffer, &type);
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

typedef struct {
  Buffer *buffer;
  const Graph *graph;
  const Table *inferred;
  Arena scratch;
} Printer;

static Status find_type(const Printer *printer, const char *name, Type *out_type) {
  const Type *inferred = table_get(printer->inferred, bytes_of_string(name));
  if (inferred) {
    *out_type = *inferred;
    return STATUS_OK;
  }
  Status status = graph_likely_type(printer->graph, name, out_type);
  if (status && status_code(status) != CODE_RESOURCE_EXHAUSTED) {
    status_free(status);
    *out_type = type_unknown_shape(DTYPE_INVALID);
    return STATUS_OK;
  }
  return status;
}

static Status print_names(Printer *printer, const char *title, Names names, bool with_types) {
  if (names.count > 0) {
    buffer_format(printer->buffer, "%s:\n", title);
  }
  for (int i = 0; i < names.count; i++) {
    buffer_append_string(printer->buffer, "  ");
    buffer_append_escaped(printer->buffer, bytes_of_string(names.items[i]));
    if (with_types) {
      Type type;
      TRY(find_type(printer, names.items[i], &type));
      print_type(printer->buffer, &type);
    }
    buffer_append_string(printer->buffer, "\n");
  }
  return STATUS_OK;
}

static Status print_section(Printer *printer, const char *title,
                            Status (*list)(const Graph *, Arena *, Names *)) {
  Names names = {0};
  TRY(list(printer->graph, &printer->scratch, &names));
  return print_names(printer, title, names, list != list_targets);
}

/* Appends text so that a shell takes it as it is. */
static void print_word(Buffer *buffer, const char *before, Bytes text) {
  static const char PLAIN[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_./:-";
  const char *quote = strspn(text.data, PLAIN) >= text.size ? "" : "'";
  buffer_format(buffer, "%s%s", before, quote);
  for (size_t i = 0; i < text.size; i++) {
    char letter = (unsigned char)text.data[i] < ' ' ? '?' : text.data[i];
    buffer_format(buffer, letter == '\'' ? "'\\%c'" : "%c", letter);
  }
  buffer_append_string(buffer, quote);
}

static Status print_keyed(Printer *printer, const char *option, Names names, const char *only_key) {
  for (int i = 0; i < names.count; i++) {
    const char *key = only_key;
    TRY(names.count > 1 ? default_key(&printer->scratch, names.items[i], &key) : STATUS_OK);
    buffer_format(printer->buffer, " %s %s", option, key);
    print_word(printer->buffer, "=", bytes_of_string(names.items[i]));
  }
  return STATUS_OK;
}

static Status print_command(Printer *printer, const Model *model, const Roles *roles,
                            bool exports) {
  Buffer *buffer = printer->buffer;
  Bytes path = bytes_of_string(model->path ? model->path : "MODEL");
  Bytes prefix = bytes_of_string(model->checkpoint ? model->checkpoint : "PREFIX");
  if (!model->checkpoint && path_has_suffix(path.data, ".meta")) {
    prefix = (Bytes){path.data, path.size - strlen(".meta")};
  }
  print_word(buffer, exports ? "  whorl export " : "  whorl compare ", path);
  print_word(buffer, exports ? " --checkpoint " : " exported --checkpoint ", prefix);
  TRY(print_keyed(printer, "--input", roles->inputs, "x"));
  TRY(print_keyed(printer, "--output", roles->outputs.count > 0 ? roles->outputs : roles->losses,
                  "y"));
  for (int i = 0; i < roles->flags.count; i++) {
    Bytes name = bytes_of_string(roles->flags.items[i]);
    print_word(buffer, " --set ", name);
    buffer_format(buffer, "=%s", flag_value_in_use(graph_find_node(&model->graph->body, name)));
  }
  buffer_append_string(buffer, exports ? " -o exported\n" : "\n");
  return STATUS_OK;
}

static Status print_roles(Printer *printer, const Model *model, const Roles *roles) {
  TRY(print_names(printer, "likely inputs", roles->inputs, true));
  TRY(print_names(printer, "likely labels", roles->labels, true));
  TRY(print_names(printer, "likely flags", roles->flags, true));
  TRY(print_names(printer, "likely outputs", roles->outputs, true));
  TRY(print_names(printer, "loss", roles->losses, true));
  TRY(print_names(printer, "training", roles->steps, false));
  buffer_append_string(printer->buffer, "to export it, and to check the export:\n");
  TRY(print_command(printer, model, roles, true));
  return print_command(printer, model, roles, false);
}

static Status print_sections(Printer *printer, const Model *model) {
  Roles roles = {0};
  TRY(model->signatures.count == 0 ? find_roles(model->graph, &printer->scratch, &roles)
                                   : STATUS_OK);
  if (roles.losses.count > 0) {
    TRY(print_roles(printer, model, &roles));
  } else if (model->signatures.count == 0) {
    TRY(print_section(printer, "inputs", list_placeholders));
    TRY(print_section(printer, "outputs", list_outputs));
    TRY(print_section(printer, "targets", list_targets));
  }
  return print_section(printer, "variables", list_variables);
}

Status interface_print(Buffer *buffer, const Model *model, const Signature *in_use,
                       const Table *inferred) {
  static const char *const KINDS[] = {"GraphDef", "MetaGraph", "SavedModel"};
  const Graph *graph = model->graph;
  buffer_format(buffer, "%s with %d node%s and %d function%s\n", KINDS[model->kind],
                graph->body.nodes.count, graph->body.nodes.count == 1 ? "" : "s",
                graph->functions.count, graph->functions.count == 1 ? "" : "s");
  for (int i = 0; i < model->signatures.count; i++) {
    print_signature(buffer, &model->signatures.items[i], &model->signatures.items[i] == in_use);
  }
  Printer printer = {buffer, graph, inferred};
  Status status = print_sections(&printer, model);
  arena_free(&printer.scratch);
  return status;
}
