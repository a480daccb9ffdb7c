/* What all scopes share: parts, parameters, captures, and completing the nodes that run them.
 *
 * A value from outside becomes a capture of the scope that uses it. The node that runs that scope
 * then needs the value too, which may make it a capture of the scope around. Recursion lets that
 * go round more than once, so it is iterated to a fixed point when the outermost scope ends. */
#include "api/builder/graph_builder.h"
#include "functions/graph/node_name.h"

static GraphFunction *last_part(const Scope *scope) {
  return scope->parts.items[scope->parts.count - 1];
}

GraphBody *scope_body(const GraphBuilder *builder, const Scope *scope) {
  return scope->kind == SCOPE_TOP ? &builder->graph->body : &last_part(scope)->body;
}

Status invent_function_name(GraphBuilder *builder, const char *owner, const char *role,
                            const char **out_name) {
  const char *stem;
  TRY(arena_format(&builder->arena, &stem, "%s_%s", owner, role));
  /* A function's name is stricter than a node's. */
  for (char *next = strpbrk(stem, "./->"); next; next = strpbrk(next, "./->")) {
    *next = '_';
  }
  return invent_name(builder, stem, out_name);
}

static Status name_part(GraphBuilder *builder, const Scope *scope, const char **out_name) {
  if (scope->kind == SCOPE_FUNCTION) {
    *out_name = scope->name;
    return STATUS_OK;
  }
  bool is_first = scope->parts.count == 0;
  const char *role = scope->kind == SCOPE_CASE ? "arm"
                     : scope->kind == SCOPE_IF ? (is_first ? "then" : "else")
                                               : (is_first ? "condition" : "body");
  return invent_function_name(builder, scope->name, role, out_name);
}

static Status add_part(GraphBuilder *builder, Scope *scope) {
  const char *name;
  GraphFunction *function;
  TRY(name_part(builder, scope, &name));
  TRY(graph_add_function(builder->graph, name, &function));
  scope->order = (EffectOrder){0};
  return ARRAY_PUSH(&builder->arena, &scope->parts, function);
}

Status scope_begin_part(GraphBuilder *builder) {
  return add_part(builder, builder->scope);
}

Status scope_begin(GraphBuilder *builder, ScopeKind kind, const char *name, Handles operands) {
  static const char *const STEMS[] = {[SCOPE_LOOP] = "loop",
                                      [SCOPE_SCAN] = "scan",
                                      [SCOPE_IF] = "if",
                                      [SCOPE_CASE] = "case",
                                      [SCOPE_FUNCTION] = "function"};
  TRY(require_tensors(builder, operands));
  if (builder->depth == MAX_NESTING) {
    return status_error(CODE_RESOURCE_EXHAUSTED, "scopes nest more than %d deep", MAX_NESTING);
  }
  Scope *scope;
  TRY(ARENA_NEW(&builder->arena, &scope, 1));
  *scope = (Scope){.kind = kind,
                   .location = builder->location,
                   .parent = kind == SCOPE_FUNCTION ? &builder->top : builder->scope,
                   .previous = builder->scope,
                   .is_open = true};
  TRY(name ? node_name_check(name) : STATUS_OK);
  TRY(name ? arena_string(&builder->arena, bytes_of_string(name), &scope->name)
           : invent_name(builder, STEMS[kind], &scope->name));
  for (int i = 0; i < operands.count; i++) {
    TRY(ARRAY_PUSH(&builder->arena, &scope->operands, operands.items[i]));
  }
  TRY(add_part(builder, scope));
  builder->scope = scope;
  builder->depth++;
  return STATUS_OK;
}

Status scope_require(GraphBuilder *builder, ScopeKind kind, const char *call) {
  if (builder->scope->kind == kind) {
    return STATUS_OK;
  }
  return status_error(CODE_FAILED_PRECONDITION, "%s does not belong in %s", call,
                      scope_text(builder, builder->scope));
}

Status scope_add_parameter(GraphBuilder *builder, const Type *type, whorl_value *out_value) {
  Scope *scope = builder->scope;
  Made *made;
  TRY(ARENA_NEW(&builder->arena, &made, 1));
  *made = (Made){.location = builder->location, .scope = scope, .part = EVERY_PART};
  TRY(invent_name(builder, scope->kind == SCOPE_FUNCTION ? "parameter" : "state", &made->name));
  Inferred inferred = {0};
  const char *role = scope->kind == SCOPE_FUNCTION ? "a parameter" : "a loop's variable";
  TRY(graph_types_name_next(builder->graph_types, made->name, role, made->location));
  TRY(graph_types_opaque(builder->graph_types, type, 1, &inferred.node));
  TRY(add_slots(builder, made, &inferred));
  *out_value = made->first;
  return ARRAY_PUSH(&builder->arena, &scope->parameters, made->first);
}

Status scope_reference(GraphBuilder *builder, Scope *scope, whorl_value handle,
                       const char **out_reference) {
  const Slot *slot = slot_of(builder, handle);
  *out_reference = slot->made->scope == scope ? slot->reference
                                              : table_get(&scope->capture_names, KEY_OF(handle));
  if (*out_reference) {
    return STATUS_OK;
  }
  TRY(invent_name(builder, "outer", out_reference));
  TRY(table_set_copy(&builder->arena, &scope->capture_names, KEY_OF(handle), *out_reference));
  return ARRAY_PUSH(&builder->arena, &scope->captures, handle);
}

/* The graph outlives its builder, so it gets its own copy of each name. */
static Status own_reference(GraphBuilder *builder, Scope *scope, whorl_value handle,
                            const char **out_reference) {
  TRY(scope_reference(builder, scope, handle, out_reference));
  return arena_string(&builder->graph->arena, bytes_of_string(*out_reference), out_reference);
}

static Status add_result(GraphBuilder *builder, Scope *scope, GraphFunction *part,
                         whorl_value handle) {
  Arena *arena = &builder->graph->arena;
  GraphArgument result = {.dtype = handle_type(builder, handle)->dtype};
  TRY(arena_format(arena, &result.name, "output%d", part->results.count));
  TRY(own_reference(builder, scope, handle, &result.value));
  return ARRAY_PUSH(arena, &part->results, result);
}

Status scope_end_part(GraphBuilder *builder, Handles results) {
  TRY(require_tensors(builder, results));
  Scope *scope = builder->scope;
  Value *values;
  TRY(inferred_values(builder, results, &values));
  scope->last_given = (Values){values, results.count};
  GraphFunction *part = last_part(scope);
  for (int i = 0; i < results.count; i++) {
    TRY(add_result(builder, scope, part, results.items[i]));
  }
  if (!scope->order.last_write) {
    return STATUS_OK;
  }
  GraphControlResult effects = {"effects", slot_of(builder, scope->order.last_write)->made->name};
  return ARRAY_PUSH(&builder->graph->arena, &part->control_results, effects);
}

Status list_dtypes(GraphBuilder *builder, const char *name, TypeArray types, Attr *out_attr) {
  DType *dtypes;
  TRY(ARENA_NEW(&builder->graph->arena, &dtypes, types.count));
  for (int i = 0; i < types.count; i++) {
    dtypes[i] = types.items[i].dtype;
  }
  *out_attr = attr_types(name, dtypes, types.count);
  return STATUS_OK;
}

static Status list_shapes(GraphBuilder *builder, const char *name, TypeArray types,
                          Attr *out_attr) {
  Shape *shapes;
  TRY(ARENA_NEW(&builder->graph->arena, &shapes, types.count));
  for (int i = 0; i < types.count; i++) {
    shapes[i] = types.items[i].shape;
  }
  *out_attr = (Attr){
      .name = name, .kind = ATTR_SHAPE, .is_list = true, .count = types.count, .shapes = shapes};
  return STATUS_OK;
}

Status list_types(GraphBuilder *builder, Handles handles, TypeArray *types) {
  for (int i = 0; i < handles.count; i++) {
    TRY(ARRAY_PUSH(&builder->arena, types, *handle_type(builder, handles.items[i])));
  }
  return STATUS_OK;
}

static bool is_loop(const Scope *scope) {
  return scope->kind == SCOPE_LOOP || scope->kind == SCOPE_SCAN;
}

Status scopes_bind_captures(GraphBuilder *builder) {
  for (bool changed = true; changed;) {
    changed = false;
    for (int i = 0; i < builder->uses.count; i++) {
      Use *use = &builder->uses.items[i];
      for (; use->passed < use->callee->captures.count; use->passed++) {
        const char *reference;
        TRY(scope_reference(builder, use->site, use->callee->captures.items[use->passed],
                            &reference));
        changed = true;
      }
    }
  }
  return STATUS_OK;
}

static Status add_parameters(GraphBuilder *builder, Scope *scope, GraphFunction *part,
                             Handles handles) {
  for (int i = 0; i < handles.count; i++) {
    GraphArgument parameter = {.dtype = handle_type(builder, handles.items[i])->dtype};
    TRY(own_reference(builder, scope, handles.items[i], &parameter.name));
    TRY(ARRAY_PUSH(&builder->graph->arena, &part->parameters, parameter));
  }
  return STATUS_OK;
}

static Status complete_signatures(GraphBuilder *builder, Scope *scope) {
  for (int i = 0; i < scope->parts.count; i++) {
    GraphFunction *part = scope->parts.items[i];
    part->is_stateful = scope->effects != PURE;
    TRY(add_parameters(builder, scope, part, HANDLES_OF(scope->parameters)));
    TRY(add_parameters(builder, scope, part, HANDLES_OF(scope->captures)));
  }
  /* A loop's captures go round it unchanged. */
  for (int i = 0; is_loop(scope) && i < scope->captures.count; i++) {
    TRY(add_result(builder, scope, last_part(scope), scope->captures.items[i]));
  }
  return STATUS_OK;
}

static Status pass_captures(GraphBuilder *builder, const Use *use) {
  GraphNode *node = use->node;
  Handles captures = HANDLES_OF(use->callee->captures);
  const char **inputs;
  TRY(ARENA_NEW(&builder->graph->arena, &inputs, node->input_count + captures.count));
  int data_count = 0;
  for (int i = 0; i < node->input_count; i++) {
    bool is_control = node->inputs[i][0] == '^';
    inputs[i + (is_control ? captures.count : 0)] = node->inputs[i];
    data_count += !is_control;
  }
  for (int i = 0; i < captures.count; i++) {
    TRY(own_reference(builder, use->site, captures.items[i], &inputs[data_count + i]));
  }
  node->inputs = inputs;
  node->input_count += captures.count;
  return STATUS_OK;
}

/* No program has seen the node yet, so changing it in place does not count as an edit. */
static Status complete_use(GraphBuilder *builder, const Use *use) {
  const Scope *callee = use->callee;
  TypeArray inputs = {0};
  for (int i = 0; is_loop(callee) && i < callee->results.count; i++) {
    TRY(ARRAY_PUSH(&builder->arena, &inputs, callee->results.items[i]));
  }
  TRY(list_types(builder, is_loop(callee) ? NO_HANDLES : HANDLES_OF(callee->parameters), &inputs));
  TRY(list_types(builder, HANDLES_OF(callee->captures), &inputs));
  Attrs *attrs = &use->node->attrs;
  Attr *items;
  TRY(ARENA_NEW(&builder->graph->arena, &items, attrs->count + 3));
  memcpy(items, attrs->items, (size_t)attrs->count * sizeof *items);
  attrs->items = items;
  TRY(list_dtypes(builder, is_loop(callee) ? "T" : "Tin", inputs, &items[attrs->count++]));
  if (!is_loop(callee)) {
    TRY(list_dtypes(builder, "Tout", callee->results, &items[attrs->count++]));
  }
  if (callee->kind != SCOPE_FUNCTION) {
    TRY(list_shapes(builder, "output_shapes", is_loop(callee) ? inputs : callee->results,
                    &items[attrs->count++]));
  }
  return pass_captures(builder, use);
}

Status scopes_complete(GraphBuilder *builder) {
  if (builder->scope->kind != SCOPE_TOP) {
    return STATUS_OK;
  }
  TRY(scopes_bind_captures(builder));
  for (int i = 0; i < builder->ended.count; i++) {
    TRY(complete_signatures(builder, builder->ended.items[i]));
  }
  for (int i = 0; i < builder->uses.count; i++) {
    TRY(complete_use(builder, &builder->uses.items[i]));
  }
  builder->ended.count = 0;
  builder->uses.count = 0;
  return STATUS_OK;
}

Status scope_end(GraphBuilder *builder, const char *op, Attrs attrs, whorl_value *out_value) {
  Scope *scope = builder->scope;
  scope->is_open = false;
  builder->scope = scope->previous;
  builder->depth--;
  TRY(ARRAY_PUSH(&builder->arena, &builder->ended, scope));
  if (op) {
    NodePlan plan = {
        .op = op, .inputs = HANDLES_OF(scope->operands), .attrs = attrs, .callee = scope};
    /* A scope's name is a label, which code that is run twice gives twice. */
    TRY(graph_unique_name(builder->graph, scope_body(builder, builder->scope), scope->name,
                          &plan.name));
    TRY(add_node(builder, &plan, out_value));
  }
  return scopes_complete(builder);
}

void spread_outputs(whorl_value first, whorl_value *values, int count) {
  for (int i = 0; values && i < count && count <= MAX_ARITY; i++) {
    values[i] = first ? first + i : 0;
  }
}

void whorl_block_begin(whorl_graph *graph) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    builder->open_blocks++;
  }
}

whorl_value whorl_block_end(whorl_graph *graph, const char *name) {
  GraphBuilder *builder = builder_of(graph);
  if (!builder) {
    return 0;
  }
  if (builder->open_blocks == 0) {
    graph_builder_check(graph, status_error(CODE_FAILED_PRECONDITION, "no block has been begun"));
    return 0;
  }
  whorl_value last_write = builder->scope->order.last_write;
  if (--builder->open_blocks == 0) {
    builder->top.order = (EffectOrder){0};
  }
  return whorl_group(graph, name, &last_write, last_write ? 1 : 0);
}

whorl_value whorl_group(whorl_graph *graph, const char *name, const whorl_value *values,
                        int32_t count) {
  return emit(graph, &(NodePlan){.op = "NoOp", .name = name, .controls = {values, count}});
}
