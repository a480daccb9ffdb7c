/* Growing and editing a graph. */
#include "functions/graph/graph.h"

#include <limits.h>

Status graph_create(Graph **out_graph) {
  TRY(HEAP_NEW(out_graph, 1));
  atomic_init(&(*out_graph)->references, 1);
  (*out_graph)->producer = GRAPH_PRODUCER_VERSION;
  return STATUS_OK;
}

Graph *graph_retain(Graph *graph) {
  atomic_fetch_add_explicit(&graph->references, 1, memory_order_relaxed);
  return graph;
}

void graph_release(Graph *graph) {
  if (graph && atomic_fetch_sub_explicit(&graph->references, 1, memory_order_acq_rel) == 1) {
    arena_free(&graph->arena);
    memory_free(graph);
  }
}

/* Each `own_` function turns a shallow copy into a deep one. */

static Status own_string(Arena *arena, const char **string) {
  return *string ? arena_string(arena, bytes_of_string(*string), string) : STATUS_OK;
}

static Status own_attrs(Arena *arena, Attrs *attrs) {
  Attr *copies;
  TRY(ARENA_NEW(arena, &copies, attrs->count));
  for (int i = 0; i < attrs->count; i++) {
    TRY(attr_copy(arena, &attrs->items[i], &copies[i]));
  }
  attrs->items = copies;
  return STATUS_OK;
}

static Status own_node(Arena *arena, GraphNode *node) {
  TRY(own_string(arena, &node->name));
  TRY(own_string(arena, &node->op));
  TRY(own_string(arena, &node->device));
  TRY(own_string(arena, &node->location));
  TRY(ARENA_COPY(arena, &node->inputs, node->inputs, node->input_count));
  for (int i = 0; i < node->input_count; i++) {
    TRY(own_string(arena, &node->inputs[i]));
  }
  return own_attrs(arena, &node->attrs);
}

Status graph_adopt_node(Graph *graph, GraphBody *body, GraphNode *node) {
  if (graph_find_node(body, bytes_of_string(node->name))) {
    return status_invalid("two nodes have the name '%s'", node->name);
  }
  node->device = node->device ? node->device : "";
  node->id = body->nodes.count;
  TRY(ARRAY_PUSH(&graph->arena, &body->nodes, node));
  Status status = table_set(&graph->arena, &body->by_name, bytes_of_string(node->name), node);
  if (status) {
    body->nodes.count--;
  }
  return status;
}

Status graph_add_node(Graph *graph, GraphBody *body, const GraphNode *model, GraphNode **out_node) {
  GraphNode *node;
  TRY(ARENA_COPY(&graph->arena, &node, model, 1));
  TRY(own_node(&graph->arena, node));
  TRY(graph_adopt_node(graph, body, node));
  if (out_node) {
    *out_node = node;
  }
  return STATUS_OK;
}

Status graph_set_input(Graph *graph, GraphNode *node, int position, const char *input) {
  if (position < 0 || position > node->input_count) {
    return status_error(CODE_OUT_OF_RANGE, "node '%s' has no input %d", node->name, position);
  }
  TRY(own_string(&graph->arena, &input));
  if (position == node->input_count) {
    const char **inputs;
    TRY(ARENA_NEW(&graph->arena, &inputs, position + 1));
    for (int i = 0; i < position; i++) {
      inputs[i] = node->inputs[i];
    }
    node->inputs = inputs;
    node->input_count++;
  }
  node->inputs[position] = input;
  graph->edit_count++;
  return STATUS_OK;
}

Status graph_set_attr(Graph *graph, GraphNode *node, Attr attr) {
  Attr *attrs;
  TRY(ARENA_NEW(&graph->arena, &attrs, node->attrs.count + 1));
  const Attr *old = attrs_find(node->attrs, attr.name);
  for (int i = 0; i < node->attrs.count; i++) {
    attrs[i] = node->attrs.items[i];
  }
  TRY(attr_copy(&graph->arena, &attr, &attrs[old ? old - node->attrs.items : node->attrs.count]));
  node->attrs = (Attrs){attrs, node->attrs.count + (old ? 0 : 1)};
  graph->edit_count++;
  return STATUS_OK;
}

/* Takes a function that lives in the graph's arena. */
static Status adopt_function(Graph *graph, GraphFunction *function) {
  if (graph_find_function(graph, function->name)) {
    return status_invalid("two functions have the name '%s'", function->name);
  }
  TRY(ARRAY_PUSH(&graph->arena, &graph->functions, function));
  Bytes name = bytes_of_string(function->name);
  Status status = table_set(&graph->arena, &graph->functions_by_name, name, function);
  if (status) {
    graph->functions.count--;
  }
  return status;
}

Status graph_add_function(Graph *graph, const char *name, GraphFunction **out_function) {
  GraphFunction empty = {0};
  return graph_copy_function(graph, &empty, name, out_function);
}

static Status own_argument(Arena *arena, GraphArgument *argument) {
  TRY(own_string(arena, &argument->name));
  TRY(own_string(arena, &argument->type_attr));
  TRY(own_string(arena, &argument->number_attr));
  TRY(own_string(arena, &argument->type_list_attr));
  TRY(own_string(arena, &argument->value));
  return own_attrs(arena, &argument->attrs);
}

static Status own_declaration(Arena *arena, GraphAttrDeclaration *declaration) {
  Attrs fallback = {declaration->fallback, declaration->fallback ? 1 : 0};
  TRY(own_attrs(arena, &fallback));
  declaration->fallback = fallback.count ? fallback.items : NULL;
  TRY(own_string(arena, &declaration->name));
  return own_string(arena, &declaration->kind);
}

static Status copy_signature(Arena *arena, const GraphFunction *model, GraphFunction *copy) {
  for (int i = 0; i < model->parameters.count; i++) {
    TRY(ARRAY_PUSH(arena, &copy->parameters, model->parameters.items[i]));
    TRY(own_argument(arena, &copy->parameters.items[i]));
  }
  for (int i = 0; i < model->results.count; i++) {
    TRY(ARRAY_PUSH(arena, &copy->results, model->results.items[i]));
    TRY(own_argument(arena, &copy->results.items[i]));
  }
  for (int i = 0; i < model->control_results.count; i++) {
    TRY(ARRAY_PUSH(arena, &copy->control_results, model->control_results.items[i]));
    TRY(own_string(arena, &copy->control_results.items[i].name));
    TRY(own_string(arena, &copy->control_results.items[i].node));
  }
  for (int i = 0; i < model->declared_attrs.count; i++) {
    TRY(ARRAY_PUSH(arena, &copy->declared_attrs, model->declared_attrs.items[i]));
    TRY(own_declaration(arena, &copy->declared_attrs.items[i]));
  }
  return STATUS_OK;
}

Status graph_copy_function(Graph *graph, const GraphFunction *model, const char *name,
                           GraphFunction **out_function) {
  Arena *arena = &graph->arena;
  GraphFunction *copy;
  TRY(ARENA_NEW(arena, &copy, 1));
  *copy = (GraphFunction){name, .attrs = model->attrs, .is_stateful = model->is_stateful,
                          .gradient = model->gradient};
  TRY(own_string(arena, &copy->name));
  TRY(own_string(arena, &copy->gradient));
  TRY(own_attrs(arena, &copy->attrs));
  TRY(copy_signature(arena, model, copy));
  for (int i = 0; i < model->body.nodes.count; i++) {
    TRY(graph_add_node(graph, &copy->body, model->body.nodes.items[i], NULL));
  }
  TRY(adopt_function(graph, copy));
  if (out_function) {
    *out_function = copy;
  }
  return STATUS_OK;
}

GraphNode *graph_find_node(const GraphBody *body, Bytes name) {
  return table_get(&body->by_name, name);
}

GraphNode *graph_input_node(const GraphBody *body, const GraphNode *node, int position) {
  return position < node->input_count
             ? graph_find_node(body, tensor_name_parse(node->inputs[position]).node)
             : NULL;
}

Status graph_replace_node(Graph *graph, GraphNode *node, const GraphNode *model) {
  GraphNode copy = {.op = model->op,
                    .inputs = model->inputs,
                    .input_count = model->input_count,
                    .attrs = model->attrs};
  TRY(own_node(&graph->arena, &copy));
  node->op = copy.op;
  node->inputs = copy.inputs;
  node->input_count = copy.input_count;
  node->attrs = copy.attrs;
  graph->edit_count++;
  return STATUS_OK;
}

GraphFunction *graph_find_function(const Graph *graph, const char *name) {
  return table_get(&graph->functions_by_name, bytes_of_string(name));
}

/* Small numbers read best. After a few tries the node count serves, which is almost always free, so
 * that naming many nodes alike is not quadratic. */
Status graph_unique_name(Graph *graph, const GraphBody *body, const char *hint,
                         const char **out_name) {
  enum { SMALL_TRIES = 8 };
  Buffer name = {0};
  buffer_append_string(&name, hint);
  size_t stem = name.size;
  for (int number = 1; !name.failed && graph_find_node(body, buffer_bytes(&name)); number++) {
    name.size = stem;
    buffer_format(&name, "_%d", number + (number > SMALL_TRIES ? body->nodes.count : 0));
  }
  Status status = buffer_status(&name);
  if (!status) {
    status = arena_string(&graph->arena, buffer_bytes(&name), out_name);
  }
  buffer_free(&name);
  return status;
}

static bool parse_index(const char *text, int *out_index) {
  int64_t value = 0;
  for (const char *at = text; *at; at++) {
    if (*at < '0' || *at > '9' || value > INT_MAX) {
      return false;
    }
    value = 10 * value + (*at - '0');
  }
  if (*text == '\0' || value > INT_MAX) {
    return false;
  }
  *out_index = (int)value;
  return true;
}

TensorName tensor_name_parse(const char *text) {
  TensorName name = {.output = {"", 0}, .is_control = text[0] == '^'};
  text += name.is_control;
  name.node = bytes_of_string(text);
  const char *first = strchr(text, ':');
  if (!first || first[1] == '\0') {
    return name;
  }
  const char *last = strrchr(first, ':');
  name.has_index = parse_index(last + 1, &name.index);
  if (name.has_index && last != first) {
    name.output = (Bytes){first + 1, (size_t)(last - first - 1)};
  } else if (!name.has_index && last == first) {
    name.output = bytes_of_string(first + 1);
  } else if (!name.has_index) {
    return name;
  }
  name.node.size = (size_t)(first - text);
  return name;
}
