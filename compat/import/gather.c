/* Prunes a graph or a function to what its sinks need.
 *
 * The list of vertices is its own work list: each in turn looks up the names of its inputs, which
 * may append more. A fed tensor leads to its parameter, so what lies behind it is never seen. */
#include "compat/import/diagnose.h"

typedef struct {
  int node;
  int index;
} TensorKey;

enum { WHOLE_NODE = -1 };

Status body_begin(Body *body, Importer *importer, const GraphFunction *function) {
  *body = (Body){.importer = importer, .function = function};
  body->source = function ? &function->body : &importer->graph->body;
  return ARENA_NEW(&body->arena, &body->by_node, body->source->nodes.count);
}

/* An op that only hands a reference on is taken as the one that hands on a value. */
static Op plain_op(Op op) {
  Op modern = op_modern(op);
  return modern == OP_Identity || op_definition(modern)->form == FORM_BORDER ? modern : op;
}

static Op op_of_node(const GraphNode *node) {
  const OpDefinition *definition = op_find(node->op);
  if (!definition || (definition->form == FORM_INTERNAL && !op_has(definition->op, TRANSFORMS))) {
    return OP_Unknown;
  }
  return definition->op;
}

Status gather_node(Body *body, const GraphNode *node, Vertex **out_vertex) {
  Vertex **slot = &body->by_node[node->id];
  if (!*slot) {
    const Origin *origin;
    TRY(body_origin(body, node->name, node, &origin));
    Op op = op_of_node(node);
    TRY(body_add(body, VERTEX_OP, plain_op(op), origin, slot));
    (*slot)->source = node;
    (*slot)->forwards_references = plain_op(op) != op;
  }
  *out_vertex = *slot;
  return STATUS_OK;
}

static Vertex *find_feed(const Body *body, const GraphNode *node, int index) {
  TensorKey key = {node->id, index};
  return body->function ? NULL : table_get(&body->fed, KEY_OF(key));
}

static Status add_parameter(Body *body, const Origin *origin, Bytes key, Vertex **out_parameter) {
  TRY(body_add(body, VERTEX_PARAMETER, OP_Parameter, origin, out_parameter));
  TRY(ARRAY_PUSH(&body->arena, &body->parameters, *out_parameter));
  return table_set_copy(&body->arena, &body->fed, key, *out_parameter);
}

Status gather_feed(Body *body, const char *name, DType dtype) {
  const GraphNode *node;
  TRY(find_named_node(body->source, name, "feed", &node));
  TensorKey key = {node->id, name[0] == '^' ? WHOLE_NODE : tensor_name_parse(name).index};
  if (find_feed(body, node, key.index)) {
    return status_mention(status_invalid("'%s' is fed twice", name), name);
  }
  const Origin *origin;
  TRY(body_origin(body, node->name, node, &origin));
  Vertex *parameter;
  TRY(add_parameter(body, origin, KEY_OF(key), &parameter));
  return ARRAY_PUSH(&body->arena, &parameter->outputs, (Port){.dtype = dtype});
}

Status gather_parameter(Body *body, const char *name, Vertex **out_parameter) {
  const Origin *origin;
  TRY(body_origin(body, name, NULL, &origin));
  return add_parameter(body, origin, bytes_of_string(name), out_parameter);
}

static Vertex *find_parameter(const Body *body, Bytes name) {
  return body->function ? table_get(&body->fed, name) : NULL;
}

static Status gather_input(Body *body, Vertex *vertex, const char *text, const char *role) {
  TensorName name = tensor_name_parse(text);
  Vertex *producer = name.output.size == 0 ? find_parameter(body, name.node) : NULL;
  if (!producer) {
    const GraphNode *node;
    TRY(find_named_node(body->source, text, role, &node));
    producer = name.output.size == 0 ? find_feed(body, node, name.index) : NULL;
    if (!producer) {
      TRY(gather_node(body, node, &producer));
    }
  }
  TRY(ARRAY_PUSH(&body->arena, &vertex->input_names, text));
  return ARRAY_PUSH(&body->arena, &vertex->inputs, vertex_output(producer, 0));
}

static Status gather_control(Body *body, Vertex *vertex, const char *text, const char *role) {
  Bytes name = tensor_name_parse(text).node;
  if (!graph_find_node(body->source, name) && find_parameter(body, name)) {
    return STATUS_OK;
  }
  const GraphNode *node;
  TRY(find_named_node(body->source, text, role, &node));
  Op op = op_of_node(node);
  if (find_feed(body, node, op == OP_Placeholder || op == OP_PlaceholderV2 ? 0 : WHOLE_NODE)) {
    return STATUS_OK;
  }
  Vertex *control;
  TRY(gather_node(body, node, &control));
  return ARRAY_PUSH(&body->arena, &vertex->controls, control);
}

static const char *sink_role(const Body *body, VertexKind kind) {
  if (kind == VERTEX_RESULT) {
    return body->function ? "result" : "fetch";
  }
  return body->function ? "control result" : "target";
}

Status gather_sink(Body *body, VertexKind kind, const char *name, Vertex **out_sink) {
  const Origin *origin;
  TRY(body_origin(body, "result", NULL, &origin));
  TRY(body_add(body, kind, OP_NoOp, origin, out_sink));
  Vertex *sink = *out_sink;
  const char *role = sink_role(body, kind);
  Status status = kind == VERTEX_RESULT ? gather_input(body, sink, name, role)
                                        : gather_control(body, sink, name, role);
  TRY(vertex_blame(status, sink));
  if (vertex_need_count(sink) > 0) {
    sink->origin = vertex_need(sink, 0)->origin;
  }
  return ARRAY_PUSH(&body->arena, &body->sinks, sink);
}

static Status gather_edges(Body *body, Vertex *vertex) {
  const GraphNode *node = vertex->source;
  for (int position = 0; position < node->input_count; position++) {
    const char *text = node->inputs[position];
    /* The inputs of a vertex that is no longer bound only have to be looked at. */
    Status status =
        text[0] == '^' || vertex_was_tolerated(vertex)
            ? gather_control(body, vertex, text, text[0] == '^' ? "control input" : "input")
            : gather_input(body, vertex, text, "input");
    TRY(tolerate_vertex(vertex_blame(status, vertex), body, vertex));
  }
  return STATUS_OK;
}

Status gather_needs(Body *body) {
  for (int id = 0; id < body->vertices.count; id++) {
    Vertex *vertex = body->vertices.items[id];
    if (vertex->source) {
      TRY(gather_edges(body, vertex));
    }
  }
  return STATUS_OK;
}
