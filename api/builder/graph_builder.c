/* The builder's life, its handles, and the rule of which value may be used where. */
#include "api/builder/graph_builder.h"

static Status graph_builder_create(Graph *graph, GraphBuilder **out_builder) {
  static atomic_uint builders_so_far;
  GraphBuilder *builder;
  TRY(HEAP_NEW(&builder, 1));
  *out_builder = builder;
  builder->graph = graph;
  builder->tag = (int64_t)(atomic_fetch_add(&builders_so_far, 1) % INT32_MAX + 1) << 32;
  builder->top = (Scope){.kind = SCOPE_TOP, .is_open = true};
  builder->scope = &builder->top;
  return graph_types_create(graph, &builder->graph_types);
}

void graph_builder_free(GraphBuilder *builder) {
  if (builder) {
    graph_types_free(builder->graph_types);
    arena_free(&builder->arena);
    memory_free(builder);
  }
}

GraphBuilder *builder_of(whorl_graph *graph) {
  if (graph && !graph->status && !graph->builder) {
    graph->status = graph_builder_create(graph->model.graph, &graph->builder);
  }
  return graph && !graph->status ? graph->builder : NULL;
}

bool graph_builder_check(whorl_graph *graph, Status status) {
  if (!status) {
    return true;
  }
  if (!graph || graph->status) {
    status_free(status);
    return false;
  }
  const GraphBuilder *builder = graph->builder;
  if (builder && builder->location) {
    status = status_note(status, "at %s", builder->location);
  }
  for (const Scope *scope = builder ? builder->scope : NULL; scope && scope->kind != SCOPE_TOP;
       scope = scope->previous) {
    status = status_note(status, "in %s", scope_text(graph->builder, scope));
  }
  graph->status = status;
  return false;
}

void push_handle(whorl_graph *graph, HandleArray *array, whorl_value value) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    graph_builder_check(graph, ARRAY_PUSH(&builder->arena, array, value));
  }
}

Status graph_builder_require_complete(const GraphBuilder *builder) {
  if (!builder) {
    return STATUS_OK;
  }
  const Scope *scope = builder->scope;
  if (scope->kind != SCOPE_TOP) {
    return status_error(CODE_FAILED_PRECONDITION, "the scope '%s' was begun%s%s but not ended",
                        scope->name, scope->location ? " at " : "",
                        scope->location ? scope->location : "");
  }
  for (int i = 0; builder->open_back_edges > 0 && i < builder->loop_merges.count; i++) {
    const Made *merge = slot_of(builder, builder->loop_merges.items[i])->made;
    if (merge->awaits_back_edge) {
      return status_error(CODE_FAILED_PRECONDITION,
                          "'%s' in frame '%s' has no back edge; give it one with whorl_back_edge",
                          merge->name, merge->frame->name);
    }
  }
  return STATUS_OK;
}

whorl_status *whorl_graph_status(const whorl_graph *graph) {
  return public_status(graph_handle_check(graph));
}

whorl_graph *whorl_at(whorl_graph *graph, const char *file, int32_t line) {
  GraphBuilder *builder = builder_of(graph);
  if (builder) {
    builder->location = NULL;
  }
  if (builder && file) {
    graph_builder_check(graph,
                        arena_format(&builder->arena, &builder->location, "%s:%d", file, line));
  }
  return graph;
}

const Slot *slot_of(const GraphBuilder *builder, whorl_value handle) {
  bool is_own = builder && handle >= builder->tag && handle - builder->tag < builder->slots.count;
  return is_own ? &builder->slots.items[handle - builder->tag] : NULL;
}

const Type *handle_type(const GraphBuilder *builder, whorl_value handle) {
  const Slot *slot = slot_of(builder, handle);
  return value_type(slot ? slot->inferred : NO_VALUE);
}

static Status name_output(GraphBuilder *builder, const Made *made, const Inferred *inferred,
                          int output, const char **out_reference) {
  *out_reference = made->name;
  if (!made->node || made->output_count == 0) {
    return STATUS_OK;
  }
  if (made->scope->kind == SCOPE_TOP) {
    return output == 0 ? STATUS_OK
                       : arena_format(&builder->arena, out_reference, "%s:%d", made->name, output);
  }
  /* The ops that run scopes all call their one list of outputs so. */
  const char *argument = "output";
  int index = output;
  if (inferred->definition) {
    argument =
        arguments_locate(inferred->definition->outputs, inferred->attrs, output, &index)->name;
  }
  return arena_format(&builder->arena, out_reference, "%s:%s:%d", made->name, argument, index);
}

Status add_slots(GraphBuilder *builder, Made *made, const Inferred *inferred) {
  made->first = builder->tag + builder->slots.count;
  made->output_count = inferred->node->output_count;
  for (int i = 0; i == 0 || i < made->output_count; i++) {
    Slot slot = {made, i < made->output_count ? node_output(inferred->node, i) : NO_VALUE};
    TRY(name_output(builder, made, inferred, i, &slot.reference));
    TRY(ARRAY_PUSH(&builder->arena, &builder->slots, slot));
  }
  if (made->scope->kind != SCOPE_TOP) {
    return STATUS_OK;
  }
  return table_set(&builder->arena, &builder->top_nodes, bytes_of_string(made->name), made);
}

Status invent_name(GraphBuilder *builder, const char *stem, const char **out_name) {
  do {
    TRY(arena_format(&builder->arena, out_name, "%s_%d", stem, ++builder->serial));
  } while (graph_find_node(&builder->graph->body, bytes_of_string(*out_name)) ||
           graph_find_node(scope_body(builder, builder->scope), bytes_of_string(*out_name)) ||
           graph_find_function(builder->graph, *out_name));
  return STATUS_OK;
}

/* A message is better with a gap than lost, so these do not fail. */
static const char *keep_text(GraphBuilder *builder, Buffer *buffer, const char *location) {
  if (location) {
    buffer_format(buffer, " from %s", location);
  }
  const char *text = "?";
  status_free(arena_string(&builder->arena, buffer_bytes(buffer), &text));
  buffer_free(buffer);
  return text ? text : "?";
}

const char *handle_text(GraphBuilder *builder, whorl_value handle) {
  const Made *made = slot_of(builder, handle)->made;
  Buffer text = {0};
  buffer_format(&text, "'%s' (%s)", made->name, made->node ? made->node->op : "a parameter");
  return keep_text(builder, &text, made->location);
}

const char *scope_text(GraphBuilder *builder, const Scope *scope) {
  static const char *const KINDS[] = {[SCOPE_LOOP] = "loop",
                                      [SCOPE_SCAN] = "loop",
                                      [SCOPE_IF] = "branch",
                                      [SCOPE_CASE] = "branch",
                                      [SCOPE_FUNCTION] = "function"};
  if (scope->kind == SCOPE_TOP) {
    return "the top level";
  }
  Buffer text = {0};
  buffer_format(&text, "the %s '%s'", KINDS[scope->kind], scope->name);
  return keep_text(builder, &text, scope->location);
}

const char *type_text(GraphBuilder *builder, const Type *type) {
  Buffer text = {0};
  type_print(&text, type);
  return keep_text(builder, &text, NULL);
}

/* An open scope hides its values only from a function that was begun inside it. */
static bool sees(const Scope *scope, const Scope *other) {
  while (other->kind != SCOPE_TOP && scope && scope != other) {
    scope = scope->parent;
  }
  return scope != NULL;
}

static Status require_visible(GraphBuilder *builder, whorl_value handle) {
  const Made *made = slot_of(builder, handle)->made;
  Scope *home = made->scope;
  const char *reason = NULL;
  if (!home->is_open) {
    reason = "which has ended; make it one of that scope's results";
  } else if (!sees(builder->scope, home)) {
    reason = "and a function sees only the top level; pass it as an argument";
  } else if (made->part == EVERY_PART || made->part == home->parts.count - 1) {
    return STATUS_OK;
  } else if (home->kind != SCOPE_LOOP) {
    reason = "in an arm that has ended; build it before the branch";
  } else if (!made->is_repeatable) {
    reason = "in the condition, and the body cannot compute it again; carry it in the state";
  } else {
    return ARRAY_PUSH(&builder->arena, &home->repeated, made->node);
  }
  return status_invalid("%s is used in %s, but belongs to %s, %s", handle_text(builder, handle),
                        scope_text(builder, builder->scope), scope_text(builder, home), reason);
}

Status require_usable(GraphBuilder *builder, Handles handles) {
  if (handles.count < 0 || handles.count > MAX_ARITY || (handles.count > 0 && !handles.items)) {
    return status_invalid("an array of %d values is NULL, or cannot be that long", handles.count);
  }
  for (int i = 0; i < handles.count; i++) {
    if (!slot_of(builder, handles.items[i])) {
      return status_invalid("%lld is not a value of this graph", (long long)handles.items[i]);
    }
    TRY(require_visible(builder, handles.items[i]));
  }
  return STATUS_OK;
}

Status require_tensors(GraphBuilder *builder, Handles handles) {
  TRY(require_usable(builder, handles));
  for (int i = 0; i < handles.count; i++) {
    if (!slot_of(builder, handles.items[i])->inferred.node) {
      return status_invalid("%s gives no value", handle_text(builder, handles.items[i]));
    }
  }
  return STATUS_OK;
}
