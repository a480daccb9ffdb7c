/* The author's life, its handles, and the rule of which value may be used where. */
#include "api/builder/author.h"

static Status author_create(Graph *graph, Author **out_author) {
  static atomic_uint authors_so_far;
  Author *author;
  TRY(HEAP_NEW(&author, 1));
  *out_author = author;
  author->graph = graph;
  author->tag = (int64_t)(atomic_fetch_add(&authors_so_far, 1) % INT32_MAX + 1) << 32;
  author->top = (Scope){.kind = SCOPE_TOP, .is_open = true};
  author->scope = &author->top;
  return shadow_create(graph, &author->shadow);
}

void author_free(Author *author) {
  if (author) {
    shadow_free(author->shadow);
    arena_free(&author->arena);
    memory_free(author);
  }
}

Author *author_of(whorl_graph *graph) {
  if (graph && !graph->status && !graph->author) {
    graph->status = author_create(graph->model.graph, &graph->author);
  }
  return graph && !graph->status ? graph->author : NULL;
}

bool author_check(whorl_graph *graph, Status status) {
  if (!status) {
    return true;
  }
  if (!graph || graph->status) {
    status_free(status);
    return false;
  }
  const Author *author = graph->author;
  if (author && author->location) {
    status = status_note(status, "at %s", author->location);
  }
  for (const Scope *scope = author ? author->scope : NULL; scope && scope->kind != SCOPE_TOP;
       scope = scope->previous) {
    status = status_note(status, "in %s", scope_text(graph->author, scope));
  }
  graph->status = status;
  return false;
}

void push_handle(whorl_graph *graph, HandleArray *array, whorl_value value) {
  Author *author = author_of(graph);
  if (author) {
    author_check(graph, ARRAY_PUSH(&author->arena, array, value));
  }
}

Status author_require_complete(const Author *author) {
  if (!author) {
    return STATUS_OK;
  }
  const Scope *scope = author->scope;
  if (scope->kind != SCOPE_TOP) {
    return status_error(CODE_FAILED_PRECONDITION, "the scope '%s' was begun%s%s but not ended",
                        scope->name, scope->location ? " at " : "",
                        scope->location ? scope->location : "");
  }
  for (int i = 0; author->open_back_edges > 0 && i < author->loop_merges.count; i++) {
    const Made *merge = slot_of(author, author->loop_merges.items[i])->made;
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
  Author *author = author_of(graph);
  if (author) {
    author->location = NULL;
  }
  if (author && file) {
    author_check(graph, arena_format(&author->arena, &author->location, "%s:%d", file, line));
  }
  return graph;
}

const Slot *slot_of(const Author *author, whorl_value handle) {
  bool is_own = author && handle >= author->tag && handle - author->tag < author->slots.count;
  return is_own ? &author->slots.items[handle - author->tag] : NULL;
}

const Type *handle_type(const Author *author, whorl_value handle) {
  const Slot *slot = slot_of(author, handle);
  return value_type(slot ? slot->shadow : NO_VALUE);
}

static Status name_output(Author *author, const Made *made, const Inferred *inferred, int output,
                          const char **out_reference) {
  *out_reference = made->name;
  if (!made->node || made->output_count == 0) {
    return STATUS_OK;
  }
  if (made->scope->kind == SCOPE_TOP) {
    return output == 0 ? STATUS_OK
                       : arena_format(&author->arena, out_reference, "%s:%d", made->name, output);
  }
  /* The ops that run scopes all call their one list of outputs so. */
  const char *argument = "output";
  int index = output;
  if (inferred->definition) {
    argument =
        arguments_locate(inferred->definition->outputs, inferred->attrs, output, &index)->name;
  }
  return arena_format(&author->arena, out_reference, "%s:%s:%d", made->name, argument, index);
}

Status add_slots(Author *author, Made *made, const Inferred *inferred) {
  made->first = author->tag + author->slots.count;
  made->output_count = inferred->node->output_count;
  for (int i = 0; i == 0 || i < made->output_count; i++) {
    Slot slot = {made, i < made->output_count ? node_output(inferred->node, i) : NO_VALUE};
    TRY(name_output(author, made, inferred, i, &slot.reference));
    TRY(ARRAY_PUSH(&author->arena, &author->slots, slot));
  }
  if (made->scope->kind != SCOPE_TOP) {
    return STATUS_OK;
  }
  return table_set(&author->arena, &author->top_nodes, bytes_of_string(made->name), made);
}

Status invent_name(Author *author, const char *stem, const char **out_name) {
  do {
    TRY(arena_format(&author->arena, out_name, "%s_%d", stem, ++author->serial));
  } while (graph_find_node(&author->graph->body, bytes_of_string(*out_name)) ||
           graph_find_node(scope_body(author, author->scope), bytes_of_string(*out_name)) ||
           graph_find_function(author->graph, *out_name));
  return STATUS_OK;
}

/* A message is better with a gap than lost, so these do not fail. */
static const char *keep_text(Author *author, Buffer *buffer, const char *location) {
  if (location) {
    buffer_format(buffer, " from %s", location);
  }
  const char *text = "?";
  status_free(arena_string(&author->arena, buffer_bytes(buffer), &text));
  buffer_free(buffer);
  return text ? text : "?";
}

const char *handle_text(Author *author, whorl_value handle) {
  const Made *made = slot_of(author, handle)->made;
  Buffer text = {0};
  buffer_format(&text, "'%s' (%s)", made->name, made->node ? made->node->op : "a parameter");
  return keep_text(author, &text, made->location);
}

const char *scope_text(Author *author, const Scope *scope) {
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
  return keep_text(author, &text, scope->location);
}

const char *type_text(Author *author, const Type *type) {
  Buffer text = {0};
  type_print(&text, type);
  return keep_text(author, &text, NULL);
}

/* An open scope hides its values only from a function that was begun inside it. */
static bool sees(const Scope *scope, const Scope *other) {
  while (other->kind != SCOPE_TOP && scope && scope != other) {
    scope = scope->parent;
  }
  return scope != NULL;
}

static Status require_visible(Author *author, whorl_value handle) {
  const Made *made = slot_of(author, handle)->made;
  Scope *home = made->scope;
  const char *reason = NULL;
  if (!home->is_open) {
    reason = "which has ended; make it one of that scope's results";
  } else if (!sees(author->scope, home)) {
    reason = "and a function sees only the top level; pass it as an argument";
  } else if (made->part == EVERY_PART || made->part == home->parts.count - 1) {
    return STATUS_OK;
  } else if (home->kind != SCOPE_LOOP) {
    reason = "in an arm that has ended; build it before the branch";
  } else if (!made->is_repeatable) {
    reason = "in the condition, and the body cannot compute it again; carry it in the state";
  } else {
    return ARRAY_PUSH(&author->arena, &home->repeated, made->node);
  }
  return status_invalid("%s is used in %s, but belongs to %s, %s", handle_text(author, handle),
                        scope_text(author, author->scope), scope_text(author, home), reason);
}

Status require_usable(Author *author, Handles handles) {
  if (handles.count < 0 || handles.count > MAX_ARITY || (handles.count > 0 && !handles.items)) {
    return status_invalid("an array of %d values is NULL, or cannot be that long", handles.count);
  }
  for (int i = 0; i < handles.count; i++) {
    if (!slot_of(author, handles.items[i])) {
      return status_invalid("%lld is not a value of this graph", (long long)handles.items[i]);
    }
    TRY(require_visible(author, handles.items[i]));
  }
  return STATUS_OK;
}

Status require_tensors(Author *author, Handles handles) {
  TRY(require_usable(author, handles));
  for (int i = 0; i < handles.count; i++) {
    if (!slot_of(author, handles.items[i])->shadow.node) {
      return status_invalid("%s gives no value", handle_text(author, handles.items[i]));
    }
  }
  return STATUS_OK;
}
