/* What all scopes share: parts, parameters, captures, and completing the nodes that run them.
 *
 * A value from outside becomes a capture of the scope that uses it. The node that runs that scope
 * then needs the value too, which may make it a capture of the scope around. Recursion lets that
 * go round more than once, so it is iterated to a fixed point when the outermost scope ends. */
#include "api/builder/author.h"
#include "api/node_name.h"

static GraphFunction *last_part(const Scope *scope) {
  return scope->parts.items[scope->parts.count - 1];
}

GraphBody *scope_body(const Author *author, const Scope *scope) {
  return scope->kind == SCOPE_TOP ? &author->graph->body : &last_part(scope)->body;
}

static Status name_part(Author *author, const Scope *scope, const char **out_name) {
  if (scope->kind == SCOPE_FUNCTION) {
    *out_name = scope->name;
    return STATUS_OK;
  }
  bool is_first = scope->parts.count == 0;
  const char *role = scope->kind == SCOPE_CASE ? "arm"
                     : scope->kind == SCOPE_IF ? (is_first ? "then" : "else")
                                               : (is_first ? "condition" : "body");
  const char *stem;
  TRY(arena_format(&author->arena, &stem, "%s_%s", scope->name, role));
  /* A function's name is stricter than a node's. */
  for (char *next = strpbrk(stem, "./->"); next; next = strpbrk(next, "./->")) {
    *next = '_';
  }
  return invent_name(author, stem, out_name);
}

static Status add_part(Author *author, Scope *scope) {
  const char *name;
  GraphFunction *function;
  TRY(name_part(author, scope, &name));
  TRY(graph_add_function(author->graph, name, &function));
  scope->order = (EffectOrder){0};
  return ARRAY_PUSH(&author->arena, &scope->parts, function);
}

Status scope_begin_part(Author *author) {
  return add_part(author, author->scope);
}

Status scope_begin(Author *author, ScopeKind kind, const char *name, Handles operands) {
  static const char *const STEMS[] = {[SCOPE_LOOP] = "loop",
                                      [SCOPE_SCAN] = "scan",
                                      [SCOPE_IF] = "if",
                                      [SCOPE_CASE] = "case",
                                      [SCOPE_FUNCTION] = "function"};
  TRY(require_tensors(author, operands));
  if (author->depth == MAX_NESTING) {
    return status_error(CODE_RESOURCE_EXHAUSTED, "scopes nest more than %d deep", MAX_NESTING);
  }
  Scope *scope;
  TRY(ARENA_NEW(&author->arena, &scope, 1));
  *scope = (Scope){.kind = kind,
                   .location = author->location,
                   .parent = kind == SCOPE_FUNCTION ? &author->top : author->scope,
                   .previous = author->scope,
                   .is_open = true};
  TRY(name ? node_name_check(name) : STATUS_OK);
  TRY(name ? arena_string(&author->arena, bytes_of_string(name), &scope->name)
           : invent_name(author, STEMS[kind], &scope->name));
  for (int i = 0; i < operands.count; i++) {
    TRY(ARRAY_PUSH(&author->arena, &scope->operands, operands.items[i]));
  }
  TRY(add_part(author, scope));
  author->scope = scope;
  author->depth++;
  return STATUS_OK;
}

Status scope_require(Author *author, ScopeKind kind, const char *call) {
  if (author->scope->kind == kind) {
    return STATUS_OK;
  }
  return status_error(CODE_FAILED_PRECONDITION, "%s does not belong in %s", call,
                      scope_text(author, author->scope));
}

Status scope_add_parameter(Author *author, const Type *type, whorl_value *out_value) {
  Scope *scope = author->scope;
  Made *made;
  TRY(ARENA_NEW(&author->arena, &made, 1));
  *made = (Made){.location = author->location, .scope = scope, .part = EVERY_PART};
  TRY(invent_name(author, scope->kind == SCOPE_FUNCTION ? "parameter" : "state", &made->name));
  Inferred inferred = {0};
  const char *role = scope->kind == SCOPE_FUNCTION ? "a parameter" : "a loop's variable";
  TRY(shadow_name_next(author->shadow, made->name, role, made->location));
  TRY(shadow_stand_in(author->shadow, type, 1, &inferred.node));
  TRY(add_slots(author, made, &inferred));
  *out_value = made->first;
  return ARRAY_PUSH(&author->arena, &scope->parameters, made->first);
}

Status scope_reference(Author *author, Scope *scope, whorl_value handle,
                       const char **out_reference) {
  const Slot *slot = slot_of(author, handle);
  *out_reference = slot->made->scope == scope ? slot->reference
                                              : table_get(&scope->capture_names, KEY_OF(handle));
  if (*out_reference) {
    return STATUS_OK;
  }
  TRY(invent_name(author, "outer", out_reference));
  TRY(table_set_copy(&author->arena, &scope->capture_names, KEY_OF(handle), *out_reference));
  return ARRAY_PUSH(&author->arena, &scope->captures, handle);
}

/* The graph outlives its author, so it gets its own copy of each name. */
static Status own_reference(Author *author, Scope *scope, whorl_value handle,
                            const char **out_reference) {
  TRY(scope_reference(author, scope, handle, out_reference));
  return arena_string(&author->graph->arena, bytes_of_string(*out_reference), out_reference);
}

static Status add_result(Author *author, Scope *scope, GraphFunction *part, whorl_value handle) {
  Arena *arena = &author->graph->arena;
  GraphArgument result = {.dtype = handle_type(author, handle)->dtype};
  TRY(arena_format(arena, &result.name, "output%d", part->results.count));
  TRY(own_reference(author, scope, handle, &result.value));
  return ARRAY_PUSH(arena, &part->results, result);
}

Status scope_end_part(Author *author, Handles results) {
  TRY(require_tensors(author, results));
  Scope *scope = author->scope;
  Value *shadows;
  TRY(shadows_of(author, results, &shadows));
  scope->last_given = (Values){shadows, results.count};
  GraphFunction *part = last_part(scope);
  for (int i = 0; i < results.count; i++) {
    TRY(add_result(author, scope, part, results.items[i]));
  }
  if (!scope->order.last_write) {
    return STATUS_OK;
  }
  GraphControlResult effects = {"effects", slot_of(author, scope->order.last_write)->made->name};
  return ARRAY_PUSH(&author->graph->arena, &part->control_results, effects);
}

Status list_dtypes(Author *author, const char *name, TypeArray types, Attr *out_attr) {
  DType *dtypes;
  TRY(ARENA_NEW(&author->graph->arena, &dtypes, types.count));
  for (int i = 0; i < types.count; i++) {
    dtypes[i] = types.items[i].dtype;
  }
  *out_attr = attr_types(name, dtypes, types.count);
  return STATUS_OK;
}

static Status list_shapes(Author *author, const char *name, TypeArray types, Attr *out_attr) {
  Shape *shapes;
  TRY(ARENA_NEW(&author->graph->arena, &shapes, types.count));
  for (int i = 0; i < types.count; i++) {
    shapes[i] = types.items[i].shape;
  }
  *out_attr = (Attr){
      .name = name, .kind = ATTR_SHAPE, .is_list = true, .count = types.count, .shapes = shapes};
  return STATUS_OK;
}

Status list_types(Author *author, Handles handles, TypeArray *types) {
  for (int i = 0; i < handles.count; i++) {
    TRY(ARRAY_PUSH(&author->arena, types, *handle_type(author, handles.items[i])));
  }
  return STATUS_OK;
}

static bool is_loop(const Scope *scope) {
  return scope->kind == SCOPE_LOOP || scope->kind == SCOPE_SCAN;
}

static Status settle_captures(Author *author) {
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = 0; i < author->uses.count; i++) {
      Use *use = &author->uses.items[i];
      for (; use->passed < use->callee->captures.count; use->passed++) {
        const char *reference;
        TRY(scope_reference(author, use->site, use->callee->captures.items[use->passed],
                            &reference));
        changed = true;
      }
    }
  }
  return STATUS_OK;
}

static Status add_parameters(Author *author, Scope *scope, GraphFunction *part, Handles handles) {
  for (int i = 0; i < handles.count; i++) {
    GraphArgument parameter = {.dtype = handle_type(author, handles.items[i])->dtype};
    TRY(own_reference(author, scope, handles.items[i], &parameter.name));
    TRY(ARRAY_PUSH(&author->graph->arena, &part->parameters, parameter));
  }
  return STATUS_OK;
}

static Status complete_signatures(Author *author, Scope *scope) {
  for (int i = 0; i < scope->parts.count; i++) {
    GraphFunction *part = scope->parts.items[i];
    part->is_stateful = scope->effects != PURE;
    TRY(add_parameters(author, scope, part, HANDLES_OF(scope->parameters)));
    TRY(add_parameters(author, scope, part, HANDLES_OF(scope->captures)));
  }
  /* A loop's captures go round it unchanged. */
  for (int i = 0; is_loop(scope) && i < scope->captures.count; i++) {
    TRY(add_result(author, scope, last_part(scope), scope->captures.items[i]));
  }
  return STATUS_OK;
}

static Status pass_captures(Author *author, const Use *use) {
  GraphNode *node = use->node;
  Handles captures = HANDLES_OF(use->callee->captures);
  const char **inputs;
  TRY(ARENA_NEW(&author->graph->arena, &inputs, node->input_count + captures.count));
  int data_count = 0;
  for (int i = 0; i < node->input_count; i++) {
    bool is_control = node->inputs[i][0] == '^';
    inputs[i + (is_control ? captures.count : 0)] = node->inputs[i];
    data_count += !is_control;
  }
  for (int i = 0; i < captures.count; i++) {
    TRY(own_reference(author, use->site, captures.items[i], &inputs[data_count + i]));
  }
  node->inputs = inputs;
  node->input_count += captures.count;
  return STATUS_OK;
}

/* No program has seen the node yet, so changing it in place does not count as an edit. */
static Status complete_use(Author *author, const Use *use) {
  const Scope *callee = use->callee;
  TypeArray inputs = {0};
  for (int i = 0; is_loop(callee) && i < callee->results.count; i++) {
    TRY(ARRAY_PUSH(&author->arena, &inputs, callee->results.items[i]));
  }
  TRY(list_types(author, is_loop(callee) ? NO_HANDLES : HANDLES_OF(callee->parameters), &inputs));
  TRY(list_types(author, HANDLES_OF(callee->captures), &inputs));
  Attrs *attrs = &use->node->attrs;
  Attr *items;
  TRY(ARENA_NEW(&author->graph->arena, &items, attrs->count + 3));
  memcpy(items, attrs->items, (size_t)attrs->count * sizeof *items);
  attrs->items = items;
  TRY(list_dtypes(author, is_loop(callee) ? "T" : "Tin", inputs, &items[attrs->count++]));
  if (!is_loop(callee)) {
    TRY(list_dtypes(author, "Tout", callee->results, &items[attrs->count++]));
  }
  if (callee->kind != SCOPE_FUNCTION) {
    TRY(list_shapes(author, "output_shapes", is_loop(callee) ? inputs : callee->results,
                    &items[attrs->count++]));
  }
  return pass_captures(author, use);
}

Status scopes_complete(Author *author) {
  if (author->scope->kind != SCOPE_TOP) {
    return STATUS_OK;
  }
  TRY(settle_captures(author));
  for (int i = 0; i < author->ended.count; i++) {
    TRY(complete_signatures(author, author->ended.items[i]));
  }
  for (int i = 0; i < author->uses.count; i++) {
    TRY(complete_use(author, &author->uses.items[i]));
  }
  author->ended.count = 0;
  author->uses.count = 0;
  return STATUS_OK;
}

Status scope_end(Author *author, const char *op, Attrs attrs, whorl_value *out_value) {
  Scope *scope = author->scope;
  scope->is_open = false;
  author->scope = scope->previous;
  author->depth--;
  TRY(ARRAY_PUSH(&author->arena, &author->ended, scope));
  if (op) {
    NodePlan plan = {
        .op = op, .inputs = HANDLES_OF(scope->operands), .attrs = attrs, .callee = scope};
    /* A scope's name is a label, which code that is run twice gives twice. */
    TRY(graph_unique_name(author->graph, scope_body(author, author->scope), scope->name,
                          &plan.name));
    TRY(add_node(author, &plan, out_value));
  }
  return scopes_complete(author);
}

void spread_outputs(whorl_value first, whorl_value *values, int count) {
  for (int i = 0; values && i < count && count <= MAX_ARITY; i++) {
    values[i] = first ? first + i : 0;
  }
}

void whorl_block_begin(whorl_graph *graph) {
  Author *author = author_of(graph);
  if (author) {
    author->open_blocks++;
  }
}

whorl_value whorl_block_end(whorl_graph *graph, const char *name) {
  Author *author = author_of(graph);
  if (!author) {
    return 0;
  }
  if (author->open_blocks == 0) {
    author_check(graph, status_error(CODE_FAILED_PRECONDITION, "no block has been begun"));
    return 0;
  }
  whorl_value last_write = author->scope->order.last_write;
  if (--author->open_blocks == 0) {
    author->top.order = (EffectOrder){0};
  }
  return whorl_group(graph, name, &last_write, last_write ? 1 : 0);
}

whorl_value whorl_group(whorl_graph *graph, const char *name, const whorl_value *values,
                        int32_t count) {
  return emit(graph, &(NodePlan){.op = "NoOp", .name = name, .controls = {values, count}});
}
