/* Works from callers to callees, so that what a parameter stands for is settled before its uses. */
#include "api/describe/outline.h"

#include "functions/build/rewriter.h"
#include "functions/graph/graph.h"
#include "functions/graph/node_name.h"

enum { LONGEST_LITERAL = 4, LONGEST_LITERAL_STRING = 40 };

static OutlinedFunction *outlined(const Outline *outline, const Function *function) {
  return &outline->functions[function->id];
}

bool outline_nests(const Outline *outline, const Node *node) {
  bool nests = node->op == OP_While || node->op == OP_If || node->op == OP_Case;
  for (int i = 0; nests && i < node->callee_count; i++) {
    nests = outlined(outline, node->callees[i])->use_count == 1 &&
            !outlined(outline, node->callees[i])->is_folded;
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

static bool is_at_top(const Outline *outline, const Node *node) {
  return node->function == outline->sections.items[0] && !node->origin->function;
}

/* At the top level an Identity is how people give a value a name. */
static bool only_hands_on(const Outline *outline, const Node *node) {
  bool is_truth_already = node->op == OP_ToBool && value_dtype(node->inputs[0]) == DTYPE_BOOL &&
                          value_shape(node->inputs[0])->rank == 0;
  bool is_alias = node->op == OP_Identity && node->controls.count == 0 &&
                  node->types[0].dtype == DTYPE_RESOURCE;
  return is_truth_already || is_alias ||
         (!is_at_top(outline, node) && (node->op == OP_Identity || node->op == OP_IdentityN));
}

bool outline_shows(const Outline *outline, const Node *node) {
  if (node->op == OP_Parameter) {
    return !outlined(outline, node->function)->owner;
  }
  /* Inside a function the order of the lines says all that a NoOp would. */
  bool is_idle = node->op == OP_NoOp && !is_at_top(outline, node);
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

static void count_uses(const Outline *outline, const Function *function, int depth) {
  for (int id = 0; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    for (int i = 0; i < node->callee_count; i++) {
      OutlinedFunction *callee = outlined(outline, node->callees[i]);
      int level = outlined(outline, function)->level + 1;
      callee->level = callee->use_count++ == 0 || level < callee->level ? level : callee->level;
      callee->is_folded = callee->level > depth;
      callee->owner = node;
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
      TRY(arena_string(&outline->arena, function_short_name(function->name), &entry->name));
      TRY(claim_name(&outline->arena, &taken, entry->name, &entry->name));
      TRY(entry->is_folded ? STATUS_OK : ARRAY_PUSH(&outline->arena, &outline->sections, function));
    }
  }
  return STATUS_OK;
}

/* Whether it makes one call, and at most gathers that call's operands and hands its results on. */
static bool only_calls(const Function *function) {
  int call_count = 0;
  for (int id = function->parameter_count; id < function->nodes.count; id++) {
    const Node *node = function->nodes.items[id];
    bool is_call = node->op == OP_StatefulPartitionedCall && node->callees[0] != function;
    call_count += is_call;
    if (!is_call && node->input_count > 0 && node->op != OP_Identity) {
      return false;
    }
  }
  return call_count == 1;
}

/* The context says whether to open any call, and not only that of a wrapper. */
static bool open_call(Rewriter *rewriter, const Node *node, void *context) {
  if (node->op != OP_StatefulPartitionedCall ||
      !(*(const bool *)context || only_calls(node->callees[0]))) {
    return false;
  }
  Value *operands = rewriter_inputs(rewriter, node);
  rewriter_enter(rewriter, node);
  Value *results = operands ? build_inline(rewriter->builder, node->callees[0],
                                           (Values){operands, node->input_count}, rewriter->scratch)
                            : NULL;
  rewriter_leave(rewriter, node, NULL);
  for (int i = 0; results && i < node->output_count; i++) {
    rewriter_set(rewriter, node_output(node, i), results[i]);
  }
  return true;
}

/* A signature of TensorFlow 2 is a call of a wrapper of the model, which is shown in its place. */
static Status drop_wrappers(Arena *arena, Function *root) {
  FunctionArray closure;
  TRY(function_closure(arena, root, &closure));
  bool opens_any = false;
  bool has_wrapper = false;
  for (int i = 0; i < closure.count - 1; i++) {
    has_wrapper |= only_calls(closure.items[i]);
  }
  for (int i = 0; has_wrapper && i < closure.count; i++) {
    TRY(function_rebuild_in_place(arena, closure.items[i], open_call, &opens_any));
  }
  opens_any = only_calls(root) && (has_wrapper || root->nodes.count > root->parameter_count + 1);
  return opens_any ? function_rebuild_in_place(arena, root, open_call, &opens_any) : STATUS_OK;
}

Status outline_create(Function *root, int depth, Outline *out_outline) {
  *out_outline = (Outline){0};
  Arena *arena = &out_outline->arena;
  FunctionArray closure;
  TRY(drop_wrappers(arena, root));
  TRY(function_closure(arena, root, &closure));
  TRY(ARENA_NEW(arena, &out_outline->functions, root->library->functions.count));
  for (int i = closure.count - 1; i >= 0; i--) {
    count_uses(out_outline, closure.items[i], depth);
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

void outline_print_short_name(Buffer *buffer, const Outline *outline, const Node *node) {
  enum { LONGEST = 28 };
  const char *name = outlined(outline, node->function)->node_names[node->id];
  name = name ? name : node->origin->name;
  size_t length = strlen(name);
  if (length > LONGEST) {
    const char *tail = name + length - LONGEST;
    const char *mark = strchr(tail, '/') ? strchr(tail, '/') : strchr(tail, '_');
    name = mark ? mark : tail;
    buffer_append_string(buffer, "...");
  }
  buffer_append_escaped(buffer, bytes_of_string(name));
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
  bool is_folded = node->callee_count > 0 && outlined(outline, node->callees[0])->is_folded;
  bool is_named = !is_folded || node->op == OP_StatefulPartitionedCall;
  for (int i = 0; is_named && i < node->callee_count; i++) {
    buffer_append_string(buffer, i > 0 ? ", " : " ");
    outline_print_function(buffer, outline, node->callees[i]);
  }
  buffer_append_string(buffer, is_folded ? " [folded]" : "");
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
