/* Lists a program, a node to a line: `name = Op(inputs, attributes) : types`. */
#include "api/describe/describe.h"
#include "api/describe/outline.h"
#include "functions/batch/batch.h"

enum { DEEPEST_INDENT = 64 };

typedef struct {
  Buffer *text;
  const Outline *outline;
  int depth;
} Listing;

static void list_nodes_of(Listing *listing, const Function *function);

static void begin_line(const Listing *listing, const char *words) {
  int depth = listing->depth < DEEPEST_INDENT ? listing->depth : DEEPEST_INDENT;
  buffer_format(listing->text, "%*s%s", 2 * depth, "", words);
}

static void print_value(const Listing *listing, const char *before, Value value) {
  buffer_append_string(listing->text, before);
  outline_print_value(listing->text, listing->outline, value);
}

static void print_values(const Listing *listing, Values values) {
  for (int i = 0; i < values.count; i++) {
    print_value(listing, i > 0 ? ", " : "", values.items[i]);
  }
}

/* Types and counts show anyway, defaults say nothing, and a variable has its name and type. */
static bool tells_something(const Node *node, int position) {
  const Attr *attr = &node->attrs.items[position];
  const OpDefinition *definition = op_definition(node->op);
  for (int i = 0; i < definition->inputs.count; i++) {
    if (definition->inputs.items[i].count_attr == position) {
      return false;
    }
  }
  const Attr *fallback = definition->attrs[position].fallback;
  return attr->kind != ATTR_TYPE && attr->name[0] != '_' && node->op != OP_VarHandleOp &&
         !(fallback && attr_equal(attr, fallback));
}

static void print_arguments(const Listing *listing, const Node *node) {
  buffer_append_string(listing->text, "(");
  print_values(listing, node_inputs(node));
  const char *separator = node->input_count > 0 ? ", " : "";
  for (int i = 0; i < node->attrs.count; i++) {
    if (tells_something(node, i)) {
      buffer_format(listing->text, "%s%s=", separator, node->attrs.items[i].name);
      attr_print(listing->text, &node->attrs.items[i]);
      separator = ", ";
    }
  }
  buffer_append_string(listing->text, ")");
}

static void print_controls(const Listing *listing, const Node *node) {
  const char *separator = " after ";
  for (int i = 0; i < node->controls.count; i++) {
    if (outline_shows_control(listing->outline, node, node->controls.items[i])) {
      buffer_append_string(listing->text, separator);
      outline_print_name(listing->text, listing->outline, node->controls.items[i]);
      separator = ", ";
    }
  }
}

static void list_plain(const Listing *listing, const Node *node) {
  Buffer *text = listing->text;
  begin_line(listing, "");
  outline_print_name(text, listing->outline, node);
  buffer_append_string(text, " = ");
  if (node->op == OP_Parameter) {
    buffer_append_string(text, "input");
  } else {
    outline_print_op(text, listing->outline, node);
    print_arguments(listing, node);
  }
  print_controls(listing, node);
  buffer_append_string(text, node->output_count > 0 ? " : " : "");
  outline_print_types(text, node);
  if (node->op == OP_Unknown) {
    buffer_append_string(text, "  # Whorl lacks this op");
  } else if (node->problem) {
    buffer_format(text, "  # fails if it runs: %.*s", (int)strcspn(node->problem, "\n"),
                  node->problem);
  }
  buffer_append_string(text, "\n");
}

/* One line, `[next] target = source [: type]`. */
static void list_assignment(const Listing *listing, const char *lead, Value target, Value source,
                            bool with_type) {
  begin_line(listing, lead);
  print_value(listing, "", target);
  print_value(listing, " = ", source);
  if (with_type) {
    buffer_append_string(listing->text, " : ");
    type_print(listing->text, value_type(target));
  }
  buffer_append_string(listing->text, "\n");
}

/* Leaves the listing one level deeper, for the caller to add the part's results. */
static void list_part(Listing *listing, const Node *node, int callee) {
  begin_line(listing, "");
  outline_print_part(listing->text, node, callee);
  buffer_append_string(listing->text, ":\n");
  listing->depth++;
  list_nodes_of(listing, node->callees[callee]);
}

static void list_loop(Listing *listing, const Node *loop) {
  const Function *body = loop->callees[1];
  for (int i = 0; i < loop->input_count; i++) {
    if (outline_changes(listing->outline, loop, i)) {
      list_assignment(listing, "start ", function_parameter(body, i), loop->inputs[i], true);
    }
  }
  list_part(listing, loop, 0);
  begin_line(listing, "");
  print_value(listing, "go on if ", loop->callees[0]->results[0]);
  buffer_append_string(listing->text, "\n");
  listing->depth--;
  list_part(listing, loop, 1);
  for (int i = 0; i < loop->input_count; i++) {
    if (outline_changes(listing->outline, loop, i)) {
      list_assignment(listing, "next ", function_parameter(body, i), body->results[i], false);
    }
  }
  listing->depth--;
  for (int i = 0; i < loop->input_count; i++) {
    if (outline_changes(listing->outline, loop, i)) {
      list_assignment(listing, "end ", node_output(loop, i), function_parameter(body, i), false);
    }
  }
}

static void list_branch(Listing *listing, const Node *branch) {
  for (int arm = 0; arm < branch->callee_count; arm++) {
    list_part(listing, branch, arm);
    for (int i = 0; i < branch->output_count; i++) {
      list_assignment(listing, "", node_output(branch, i), branch->callees[arm]->results[i], false);
    }
    listing->depth--;
  }
}

/* A file keeps the name of the map's body, though it may add a suffix. */
static void print_map_cause(Listing *listing, const Node *node) {
  const char *name = node->op == OP_While ? node->callees[1]->name : "";
  if (strncmp(name, BATCH_MAP_PREFIX, strlen(BATCH_MAP_PREFIX)) == 0) {
    const char *op = name + strlen(BATCH_MAP_PREFIX);
    buffer_append_string(listing->text, ", a map over the rows, since ");
    buffer_append_escaped(listing->text, (Bytes){op, strcspn(op, "_")});
    buffer_append_string(listing->text, " could not be batched");
  }
}

static void list_nest(Listing *listing, const Node *node) {
  begin_line(listing, node->op == OP_While ? "loop " : "branch ");
  outline_print_name(listing->text, listing->outline, node);
  if (node->op != OP_While) {
    print_value(listing, " on ", node->inputs[0]);
  }
  print_controls(listing, node);
  print_map_cause(listing, node);
  buffer_append_string(listing->text, ":\n");
  listing->depth++;
  if (node->op == OP_While) {
    list_loop(listing, node);
  } else {
    list_branch(listing, node);
  }
  listing->depth--;
}

static void list_nodes_of(Listing *listing, const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    if (outline_nests(listing->outline, node)) {
      list_nest(listing, node);
    } else if (outline_shows(listing->outline, node)) {
      list_plain(listing, node);
    }
  }
}

static void list_section(Buffer *text, const Outline *outline, const Function *function) {
  if (function == outline->sections.items[0]) {
    buffer_append_string(text, "program");
  } else {
    buffer_append_string(text, "\nfunction ");
    outline_print_function(text, outline, function);
  }
  buffer_append_string(text, ":\n");
  Listing listing = {text, outline, 1};
  list_nodes_of(&listing, function);
  if (function->result_count > 0) {
    begin_line(&listing, "return ");
    print_values(&listing, (Values){function->results, function->result_count});
    buffer_append_string(text, "\n");
  }
}

Status program_list(Buffer *buffer, Function *root, int depth) {
  Outline outline;
  Status status = outline_create(root, depth, &outline);
  for (int i = 0; !status && i < outline.sections.count; i++) {
    list_section(buffer, &outline, outline.sections.items[i]);
  }
  arena_free(&outline.arena);
  return status;
}
