/* Works from callers to callees, so that what a parameter stands for is settled before its uses. */
#include "api/describe/outline.h"

#include "functions/graph/graph.h"

enum { LONGEST_LITERAL = 4, LONGEST_LITERAL_STRING = 40 };

static OutlinedFunction *outlined(const Outline *outline, const Function *function) {
  return &outline->functions[function->id];
}

bool outline_nests(const Outline *outline, const Node *node) {
  bool nests = node->op == OP_While || node->op == OP_If || node->op == OP_Case;
  for (int i = 0; nests && i < node->callee_count; i++) {
    nests = outlined(outline, node->callees[i])->use_count == 1;
  }
  return nests;
}

Value outline_value(const Outline *outline, Value value) {
  const Value *meanings = outlined(outline, value.node->function)->meanings[value.node->id];
  return meanings && meanings[value.index].node ? meanings[value.index] : value;
}

bool outline_is_literal(Value value) {
  if (value.node->op != OP_Const) {
    return value.node->op == OP_Absent;
  }
  const Tensor *tensor = value_constant(value);
  if (tensor->dtype == DTYPE_STRING && tensor->count > 0) {
    return tensor->count == 1 &&
           string_bytes(tensor_object(tensor, 0)).size <= LONGEST_LITERAL_STRING;
  }
  return tensor->count <= LONGEST_LITERAL && tensor->shape.rank <= 1;
}

/* At the top level an Identity is how people give a value a name. */
static bool only_hands_on(const Outline *outline, const Node *node) {
  bool is_top = node->function == outline->sections.items[0];
  bool is_truth_already = node->op == OP_ToBool && value_dtype(node->inputs[0]) == DTYPE_BOOL &&
                          value_shape(node->inputs[0])->rank == 0;
  return is_truth_already || (!is_top && (node->op == OP_Identity || node->op == OP_IdentityN));
}

bool outline_shows(const Outline *outline, const Node *node) {
  if (node->op == OP_Parameter) {
    return !outlined(outline, node->function)->owner;
  }
  /* Inside a function the order of the lines says all that a NoOp would. */
  bool is_idle = node->op == OP_NoOp && node->function != outline->sections.items[0];
  return !is_idle && !only_hands_on(outline, node) && !outline_is_literal(node_output(node, 0));
}

bool outline_shows_control(const Outline *outline, const Node *node, const Node *control) {
  return outline_shows(outline, control) && (node->op == OP_NoOp || control->op == OP_NoOp ||
                                             (node_effects(control) & LASTING_EFFECTS));
}

bool outline_changes(const Outline *outline, const Node *loop, int variable) {
  const Function *body = loop->callees[1];
  Value next = body->results[variable];
  while (only_hands_on(outline, next.node)) {
    next = next.node->inputs[next.index];
  }
  return !value_equal(next, function_parameter(body, variable));
}

/* The second use of a name becomes "name#2". */
static Status claim_name(Arena *arena, Table *taken, const char *wanted, const char **out_name) {
  int *count = table_get(taken, bytes_of_string(wanted));
  if (count) {
    return arena_format(arena, out_name, "%s#%d", wanted, ++*count);
  }
  *out_name = wanted;
  TRY(ARENA_COPY(arena, &count, &(int){1}, 1));
  return table_set(arena, taken, bytes_of_string(wanted), count);
}

static Value parameter_meaning(const Outline *outline, const Node *parameter) {
  const Node *owner = outlined(outline, parameter->function)->owner;
  if (owner->op == OP_While && outline_changes(outline, owner, parameter->id)) {
    return function_parameter(owner->callees[1], parameter->id);
  }
  return outline_value(outline, owner->inputs[node_first_operand(owner) + parameter->id]);
}

/* "None" if the output stands for itself. */
static Value find_meaning(const Outline *outline, const Node *node, int output) {
  if (node->op == OP_Parameter && outlined(outline, node->function)->owner) {
    return parameter_meaning(outline, node);
  }
  bool is_invariant = node->op == OP_While && outline_nests(outline, node) &&
                      !outline_changes(outline, node, output);
  return is_invariant || only_hands_on(outline, node) ? outline_value(outline, node->inputs[output])
                                                      : NO_VALUE;
}

static Status find_meanings(Outline *outline, const Node *node) {
  Value **meanings = &outlined(outline, node->function)->meanings[node->id];
  for (int output = 0; output < node->output_count; output++) {
    Value meaning = find_meaning(outline, node, output);
    if (meaning.node && !*meanings) {
      TRY(ARENA_NEW(&outline->arena, meanings, node->output_count));
    }
    if (meaning.node) {
      (*meanings)[output] = meaning;
    }
  }
  return STATUS_OK;
}

/* A read that import adds carries the name of its consumer, which has the better claim to it. */
static Status name_node(Outline *outline, Table *taken, const Node *node) {
  const Origin *origin = node->origin;
  const char *wanted = origin->name;
  if (origin->is_gradient) {
    TRY(arena_format(&outline->arena, &wanted, "gradient(%s)", origin->name));
  } else if (node->op == OP_ReadVariableOp && origin->source &&
             strcmp(origin->source->op, op_name(node->op)) != 0) {
    TRY(arena_format(&outline->arena, &wanted, "read(%s)", node->inputs[0].node->origin->name));
  }
  return claim_name(&outline->arena, taken, wanted,
                    &outlined(outline, node->function)->node_names[node->id]);
}

/* Recurses as deep as loops and branches nest. */
static Status outline_function(Outline *outline, Table *taken, const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    TRY(find_meanings(outline, node));
    bool is_variable =
        node->op == OP_Parameter && outline_value(outline, node_output(node, 0)).node == node;
    if (is_variable || outline_shows(outline, node)) {
      TRY(name_node(outline, taken, node));
    }
    int nested_count = outline_nests(outline, node) ? node->callee_count : 0;
    for (int i = 0; i < nested_count; i++) {
      TRY(outline_function(outline, taken, node->callees[i]));
    }
  }
  return STATUS_OK;
}

static void count_uses(const Outline *outline, const Function *function) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int i = 0; i < node->callee_count; i++) {
      outlined(outline, node->callees[i])->use_count++;
      outlined(outline, node->callees[i])->owner = node;
    }
  }
}

static Status find_sections(Outline *outline, FunctionArray closure) {
  Table taken = {0};
  for (int i = closure.count - 1; i >= 0; i--) {
    Function *function = closure.items[i];
    OutlinedFunction *entry = outlined(outline, function);
    TRY(ARENA_NEW(&outline->arena, &entry->node_names, function->nodes.count));
    TRY(ARENA_NEW(&outline->arena, &entry->meanings, function->nodes.count));
    if (!entry->owner || !outline_nests(outline, entry->owner)) {
      entry->owner = NULL;
      TRY(claim_name(&outline->arena, &taken, function->name, &entry->name));
      TRY(ARRAY_PUSH(&outline->arena, &outline->sections, function));
    }
  }
  return STATUS_OK;
}

Status outline_create(Function *root, Outline *out_outline) {
  *out_outline = (Outline){0};
  Arena *arena = &out_outline->arena;
  FunctionArray closure;
  TRY(function_closure(arena, root, &closure));
  TRY(ARENA_NEW(arena, &out_outline->functions, root->library->functions.count));
  for (int i = 0; i < closure.count; i++) {
    count_uses(out_outline, closure.items[i]);
  }
  TRY(find_sections(out_outline, closure));
  for (int i = 0; i < out_outline->sections.count; i++) {
    Table taken = {0};
    TRY(outline_function(out_outline, &taken, out_outline->sections.items[i]));
  }
  return STATUS_OK;
}

void outline_print_name(Buffer *buffer, const Outline *outline, const Node *node) {
  const char *name = outlined(outline, node->function)->node_names[node->id];
  buffer_append_escaped(buffer, bytes_of_string(name ? name : node->origin->name));
}

void outline_print_value(Buffer *buffer, const Outline *outline, Value value) {
  value = outline_value(outline, value);
  if (value.node->op == OP_Absent) {
    buffer_append_string(buffer, "nothing");
  } else if (outline_is_literal(value)) {
    tensor_print(buffer, value_constant(value), LONGEST_LITERAL);
  } else {
    outline_print_name(buffer, outline, value.node);
    if (value.node->output_count > 1) {
      buffer_format(buffer, ":%d", value.index);
    }
  }
}

void outline_print_function(Buffer *buffer, const Outline *outline, const Function *function) {
  buffer_append_escaped(buffer, bytes_of_string(outlined(outline, function)->name));
}

void outline_print_op(Buffer *buffer, const Outline *outline, const Node *node) {
  if (node->op == OP_StatefulPartitionedCall) {
    buffer_append_string(buffer, "call");
  } else if (node->op == OP_Unknown && node->origin->source) {
    buffer_append_escaped(buffer, bytes_of_string(node->origin->source->op));
  } else {
    buffer_append_string(buffer, op_name(node->op));
  }
  for (int i = 0; i < node->callee_count; i++) {
    buffer_append_string(buffer, i > 0 ? ", " : " ");
    outline_print_function(buffer, outline, node->callees[i]);
  }
}

void outline_print_types(Buffer *buffer, const Node *node) {
  for (int output = 0; output < node->output_count; output++) {
    buffer_append_string(buffer, output > 0 ? ", " : "");
    type_print(buffer, &node->types[output]);
  }
}

void outline_print_part(Buffer *buffer, const Node *node, int callee) {
  if (node->op == OP_While) {
    buffer_append_string(buffer, callee == 0 ? "condition" : "body");
  } else if (node->op == OP_If) {
    buffer_append_string(buffer, callee == 0 ? "true" : "false");
  } else {
    buffer_format(buffer, "case %d%s", callee, callee + 1 == node->callee_count ? " or other" : "");
  }
}
