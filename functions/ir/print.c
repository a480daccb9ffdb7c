/* Prints a node as `%3: float32[2] = Mul(%1, %2)  # its name`. */
#include "functions/ir/print.h"

static void print_value(Buffer *buffer, Value value) {
  if (!value.node) {
    buffer_append_string(buffer, "none");
  } else if (value.node->output_count == 1) {
    buffer_format(buffer, "%%%d", value.node->id);
  } else {
    buffer_format(buffer, "%%%d.%d", value.node->id, value.index);
  }
}

static void print_values(Buffer *buffer, Values values) {
  for (int i = 0; i < values.count; i++) {
    buffer_append_string(buffer, i > 0 ? ", " : "");
    print_value(buffer, values.items[i]);
  }
}

static void print_function_name(Buffer *buffer, const Function *function) {
  buffer_append_escaped(buffer, bytes_of_string(function->name));
  buffer_format(buffer, "@%d", function->id);
}

/* Types show in the outputs already, and defaults say nothing. */
static void print_attrs(Buffer *buffer, const Node *node) {
  const OpDefinition *definition = op_definition(node->op);
  for (int i = 0; i < node->attrs.count; i++) {
    const Attr *attr = &node->attrs.items[i];
    const Attr *fallback = definition->attrs[i].fallback;
    if (attr->kind != ATTR_TYPE && !(fallback && attr_equal(attr, fallback))) {
      buffer_format(buffer, " %s=", attr->name);
      attr_print(buffer, attr);
    }
  }
}

static void print_node(Buffer *buffer, const Node *node) {
  buffer_format(buffer, "  %%%d:", node->id);
  for (int i = 0; i < node->output_count; i++) {
    buffer_append_string(buffer, i > 0 ? ", " : " ");
    type_print(buffer, &node->types[i]);
  }
  buffer_format(buffer, " = %s(", op_name(node->op));
  print_values(buffer, node_inputs(node));
  buffer_append_string(buffer, ")");
  print_attrs(buffer, node);
  for (int i = 0; i < node->callee_count; i++) {
    buffer_append_string(buffer, " ");
    print_function_name(buffer, node->callees[i]);
  }
  for (int i = 0; i < node->controls.count; i++) {
    buffer_format(buffer, " ^%%%d", node->controls.items[i]->id);
  }
  buffer_append_string(buffer, node->pinned ? " pinned  # " : "  # ");
  buffer_append_escaped(buffer, bytes_of_string(node->origin->name));
  if (node->problem) {
    buffer_format(buffer, " (would fail: %s)", node->problem);
  }
  buffer_append_string(buffer, "\n");
}

void function_print(Buffer *buffer, const Function *function) {
  buffer_append_string(buffer, "function ");
  print_function_name(buffer, function);
  buffer_append_string(buffer, " {\n");
  for (int i = 0; i < function->nodes.count; i++) {
    print_node(buffer, function->nodes.items[i]);
  }
  buffer_append_string(buffer, "  return ");
  print_values(buffer, (Values){function->results, function->result_count});
  buffer_append_string(buffer, "\n}\n");
}

Status program_print(Buffer *buffer, Function *root) {
  Arena scratch = {0};
  FunctionArray functions;
  Status status = function_closure(&scratch, root, &functions);
  for (int i = 0; !status && i < functions.count; i++) {
    function_print(buffer, functions.items[functions.count - 1 - i]);
  }
  arena_free(&scratch);
  return status ? status : buffer_status(buffer);
}
