/* Picks out a part of a graph and copies it. */
#include "compat/export.h"

#include "functions/graph/summary.h"

typedef ARRAY_OF(const GraphNode *) NodeArray;

static Status push_selected(Arena *scratch, const GraphBody *body, const bool *selected,
                            NodeArray *pending) {
  for (int id = 0; id < body->nodes.count; id++) {
    if (selected[id]) {
      TRY(ARRAY_PUSH(scratch, pending, body->nodes.items[id]));
    }
  }
  return STATUS_OK;
}

static Status select_needs(Arena *scratch, const GraphBody *body, bool *selected) {
  NodeArray pending = {0};
  TRY(push_selected(scratch, body, selected, &pending));
  while (pending.count > 0) {
    const GraphNode *node = pending.items[--pending.count];
    for (int i = 0; i < node->input_count; i++) {
      const GraphNode *input = graph_input_node(body, node, i);
      if (!input) {
        return status_error(CODE_NOT_FOUND, "node '%s' (%s): its input '%s' does not exist",
                            node->name, node->op, node->inputs[i]);
      }
      if (!selected[input->id]) {
        selected[input->id] = true;
        TRY(ARRAY_PUSH(scratch, &pending, input));
      }
    }
  }
  return STATUS_OK;
}

Status graph_select_needs(const Graph *graph, bool *selected) {
  Arena scratch = {0};
  Status status = select_needs(&scratch, &graph->body, selected);
  arena_free(&scratch);
  return status;
}

static Status select_users(Arena *scratch, const GraphBody *body, bool *selected) {
  NodeArray *users;
  TRY(ARENA_NEW(scratch, &users, body->nodes.count));
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    for (int i = 0; i < node->input_count; i++) {
      const GraphNode *input = graph_input_node(body, node, i);
      TRY(input ? ARRAY_PUSH(scratch, &users[input->id], node) : STATUS_OK);
    }
  }
  NodeArray pending = {0};
  TRY(push_selected(scratch, body, selected, &pending));
  while (pending.count > 0) {
    NodeArray next = users[pending.items[--pending.count]->id];
    for (int i = 0; i < next.count; i++) {
      if (!selected[next.items[i]->id]) {
        selected[next.items[i]->id] = true;
        TRY(ARRAY_PUSH(scratch, &pending, next.items[i]));
      }
    }
  }
  return STATUS_OK;
}

Status graph_select_users(const Graph *graph, bool *selected) {
  Arena scratch = {0};
  Status status = select_users(&scratch, &graph->body, selected);
  arena_free(&scratch);
  return status;
}

Status graph_create_like(const Graph *model, Graph **out_graph) {
  TRY(graph_create(out_graph));
  (*out_graph)->producer = model->producer;
  (*out_graph)->min_consumer = model->min_consumer;
  return STATUS_OK;
}

static bool is_default(const OpDefinition *definition, const Attr *attr) {
  for (int i = 0; definition && i < definition->attr_count; i++) {
    const Attr *fallback = definition->attrs[i].fallback;
    if (fallback && strcmp(definition->attrs[i].name, attr->name) == 0) {
      bool is_empty = attr->kind == ATTR_NONE || (attr->is_list && attr->count == 0);
      return is_empty ? fallback->is_list && fallback->count == 0 : attr_equal(fallback, attr);
    }
  }
  return false;
}

/* TensorFlow refuses to colocate a node with one that is not there. */
static bool colocates_with_missing(const GraphBody *body, const Attr *attr) {
  static const char PREFIX[] = "loc:@";
  size_t skipped = sizeof PREFIX - 1;
  if (strcmp(attr->name, "_class") != 0 || attr->kind != ATTR_STRING || !attr->is_list) {
    return false;
  }
  for (int i = 0; i < attr->count; i++) {
    Bytes entry = attr->strings[i];
    if (entry.size >= skipped && memcmp(entry.data, PREFIX, skipped) == 0 &&
        !graph_find_node(body, (Bytes){entry.data + skipped, entry.size - skipped})) {
      return true;
    }
  }
  return false;
}

static Status tidy_attrs(Arena *arena, const GraphBody *body, GraphNode *node) {
  const OpDefinition *definition = op_find(node->op);
  Attr *kept;
  int count = 0;
  TRY(ARENA_NEW(arena, &kept, node->attrs.count));
  for (int i = 0; i < node->attrs.count; i++) {
    const Attr *attr = &node->attrs.items[i];
    if (!is_default(definition, attr) && !colocates_with_missing(body, attr)) {
      kept[count++] = *attr;
    }
  }
  node->attrs = (Attrs){kept, count};
  return STATUS_OK;
}

typedef struct {
  const Graph *source;
  Graph *result;
} Copying;

static Status copy_missing_function(void *context, const char *name) {
  const Copying *copying = context;
  const GraphFunction *function = graph_find_function(copying->source, name);
  if (!function || graph_find_function(copying->result, name)) {
    return STATUS_OK;
  }
  return graph_copy_function(copying->result, function, name, NULL);
}

static Status finish_body(Copying *copying, const GraphBody *body) {
  for (int id = 0; id < body->nodes.count; id++) {
    GraphNode *node = body->nodes.items[id];
    TRY(tidy_attrs(&copying->result->arena, body, node));
    TRY(visit_callees(copying->source, node, copy_missing_function, copying));
  }
  return STATUS_OK;
}

Status graph_copy_selected(const Graph *source, const bool *selected, Graph *result) {
  Copying copying = {source, result};
  for (int id = 0; id < source->body.nodes.count; id++) {
    if (selected[id]) {
      TRY(graph_add_node(result, &result->body, source->body.nodes.items[id], NULL));
    }
  }
  TRY(finish_body(&copying, &result->body));
  for (int i = 0; i < result->functions.count; i++) {
    const GraphFunction *function = result->functions.items[i];
    TRY(finish_body(&copying, &function->body));
    TRY(function->gradient ? copy_missing_function(&copying, function->gradient) : STATUS_OK);
  }
  return STATUS_OK;
}
