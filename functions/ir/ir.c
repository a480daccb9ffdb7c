/* Libraries, functions and what can be asked of a node. */
#include "functions/ir/ir.h"

#include "functions/graph/declared.h"

Status library_create(Library **out_library) {
  return HEAP_NEW(out_library, 1);
}

void library_free(Library *library) {
  if (library) {
    arena_free(&library->arena);
    memory_free(library);
  }
}

Status library_add_function(Library *library, const char *name, Function **out_function) {
  Function *function;
  TRY(ARENA_NEW(&library->arena, &function, 1));
  TRY(arena_string(&library->arena, bytes_of_string(name ? name : ""), &function->name));
  function->library = library;
  function->id = library->functions.count;
  function->effects = ALL_EFFECTS;
  TRY(ARRAY_PUSH(&library->arena, &library->functions, function));
  *out_function = function;
  return STATUS_OK;
}

/* How far the search has come in one function. */
typedef struct {
  Function *function;
  int node;
  int callee;
} Visit;

static Function *next_callee(Visit *visit) {
  for (; visit->node < visit->function->nodes.count; visit->node++, visit->callee = 0) {
    const Node *node = visit->function->nodes.items[visit->node];
    if (visit->callee < node->callee_count) {
      return node->callees[visit->callee++];
    }
  }
  return NULL;
}

Status function_closure(Arena *arena, Function *root, FunctionArray *out_functions) {
  Table seen = {0};
  ARRAY_OF(Visit) path = {0};
  *out_functions = (FunctionArray){0};
  for (Function *next = root; next || path.count > 0;) {
    if (next && !table_get(&seen, KEY_OF(next->id))) {
      TRY(table_set(arena, &seen, KEY_OF(next->id), next));
      TRY(ARRAY_PUSH(arena, &path, (Visit){next}));
    }
    Visit *visit = &path.items[path.count - 1];
    next = next_callee(visit);
    if (!next) {
      TRY(ARRAY_PUSH(arena, out_functions, visit->function));
      path.count--;
    }
  }
  return STATUS_OK;
}

Effects function_gather_effects(const Function *function) {
  Effects effects = PURE;
  for (int i = 0; i < function->nodes.count; i++) {
    effects |= node_effects(function->nodes.items[i]);
  }
  return effects;
}

/* Callees come first, so only a recursion takes more than two sweeps. */
static void find_least_effects(FunctionArray functions) {
  for (int i = 0; i < functions.count; i++) {
    functions.items[i]->effects = functions.items[i]->finished ? PURE : ALL_EFFECTS;
  }
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = 0; i < functions.count; i++) {
      Function *function = functions.items[i];
      Effects effects = function->effects | function_gather_effects(function);
      changed |= effects != function->effects;
      function->effects = effects;
    }
  }
}

Status library_update_effects(Function *root) {
  Arena scratch = {0};
  FunctionArray functions;
  Status status = function_closure(&scratch, root, &functions);
  if (!status) {
    find_least_effects(functions);
  }
  arena_free(&scratch);
  return status;
}

void function_renumber(Function *function) {
  for (int i = 0; i < function->nodes.count; i++) {
    function->nodes.items[i]->id = i;
  }
}

Status number_values(Arena *arena, const Function *function, int **out_first_output) {
  int *first;
  TRY(ARENA_NEW(arena, &first, (size_t)function->nodes.count + 1));
  for (int id = 0; id < function->nodes.count; id++) {
    if (__builtin_add_overflow(first[id], function->nodes.items[id]->output_count,
                               &first[id + 1])) {
      return status_error(CODE_RESOURCE_EXHAUSTED, "function '%s' has more than %d values",
                          function->name, INT32_MAX);
    }
  }
  *out_first_output = first;
  return STATUS_OK;
}

const Type *function_result_type(const Function *function, int index) {
  if (function->declared_results) {
    return &function->declared_results[index];
  }
  return value_type(function->results[index]);
}

bool function_forwards(const Function *body, int index) {
  return value_equal(body->results[index], function_parameter(body, index));
}

const Type *value_type(Value value) {
  static const Type none = {DTYPE_INVALID, {.rank = UNKNOWN}};
  return value.node && value.index < value.node->output_count ? &value.node->types[value.index]
                                                              : &none;
}

Value value_source(Value value) {
  enum { MOST_STEPS = 16 };
  for (int step = 0; step < MOST_STEPS && value.node; step++) {
    if (value.node->op != OP_Identity && value.node->op != OP_IdentityN) {
      break;
    }
    value = value.node->inputs[value.index];
  }
  return value;
}

Tensor *value_constant(Value value) {
  const Node *node = value_source(value).node;
  return node && node->op == OP_Const ? node->attrs.items[0].tensor : NULL;
}

bool node_is_control_flow(const Node *node) {
  return node->op == OP_While || node->op == OP_If || node->op == OP_Case ||
         node->op == OP_StatefulPartitionedCall;
}

int node_first_operand(const Node *node) {
  return node->op == OP_If || node->op == OP_Case ? 1 : 0;
}

Effects node_effects(const Node *node) {
  if (node->op == OP_VarHandleOp &&
      strcmp(attrs_string(node->attrs, "shared_name"), ANONYMOUS_NAME) == 0) {
    return CREATES_OBJECT;
  }
  Effects effects = op_definition(node->op)->effects;
  for (int i = 0; i < node->callee_count; i++) {
    effects |= node->callees[i]->effects;
  }
  return effects;
}

bool node_names_table(const Node *node) {
  return node->output_count == 1 && node->types[0].dtype == DTYPE_RESOURCE &&
         attrs_find(node->attrs, "use_node_name_sharing");
}

void origin_print(Buffer *buffer, const Origin *origin, const char *op) {
  buffer_append_name(buffer, origin->is_gradient ? "the gradient of node " : "node ", origin->name);
  buffer_append_string(buffer, " (");
  buffer_append_escaped(buffer, bytes_of_string(origin->source ? origin->source->op : op));
  buffer_append_string(buffer, ")");
  if (origin->function) {
    buffer_append_name(buffer, " in function ", origin->function);
  }
  if (origin->source && origin->source->location) {
    buffer_format(buffer, " at %s", origin->source->location);
  }
}

void node_print_name(Buffer *buffer, const Node *node) {
  origin_print(buffer, node->origin, op_name(node->op));
}

Status origin_note_callers(Status status, const Origin *origin) {
  enum { MOST_CALLERS = 6 };
  int count = 0;
  for (origin = origin->caller; status && origin; origin = origin->caller) {
    if (++count <= MOST_CALLERS) {
      Buffer name = {0};
      origin_print(&name, origin, op_name(OP_StatefulPartitionedCall));
      status = status_note(status, "called from %s", buffer_string(&name));
      buffer_free(&name);
    }
  }
  return count > MOST_CALLERS ? status_note(status, "and %d more calls", count - MOST_CALLERS)
                              : status;
}

Status node_blame(Status status, const Node *node) {
  if (!status) {
    return STATUS_OK;
  }
  Buffer name = {0};
  node_print_name(&name, node);
  status = status_prefix(status, "%s", buffer_string(&name));
  buffer_free(&name);
  return origin_note_callers(status_mention(status, node->origin->name), node->origin);
}
