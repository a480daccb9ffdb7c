#include "functions/graph/paths.h"

#include "functions/graph/summary.h"

const GraphFunction *graph_callee(const Graph *graph, const GraphNode *node) {
  if (!op_find(node->op)) {
    return graph_find_function(graph, node->op);
  }
  const Attr *callee = attrs_find_kind(node->attrs, "f", ATTR_FUNCTION);
  bool is_call = callee && node_modern_op(node) == OP_StatefulPartitionedCall;
  return is_call ? graph_find_function(graph, callee->function->name) : NULL;
}

/* The call in a body that does nothing else, or NULL. */
static const GraphNode *only_call(const Graph *graph, const GraphBody *body) {
  const GraphNode *call = NULL;
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    Op op = node_modern_op(node);
    if (!call && graph_callee(graph, node)) {
      call = node;
    } else if (op != OP_Identity && op != OP_NoOp) {
      return NULL;
    }
  }
  return call;
}

/* Takes the longest name of a call from the front of `rest`, if one stands there. */
static const GraphNode *take_call(const Graph *graph, const GraphBody *body, Bytes *rest) {
  for (size_t size = rest->size; size-- > 0;) {
    const GraphNode *call =
        rest->data[size] == '/' ? graph_find_node(body, (Bytes){rest->data, size}) : NULL;
    if (call && graph_callee(graph, call)) {
      *rest = (Bytes){rest->data + size + 1, rest->size - size - 1};
      return call;
    }
  }
  return NULL;
}

bool graph_find_path(const Graph *graph, const char *name, NodePath *out_path) {
  Bytes rest = tensor_name_parse(name).node;
  const GraphBody *body = &graph->body;
  out_path->depth = 0;
  for (;;) {
    out_path->node = graph_find_node(body, rest);
    if (out_path->node || out_path->depth == MOST_CALLS_IN_PATH) {
      return out_path->node != NULL;
    }
    const GraphNode *call = take_call(graph, body, &rest);
    if (!call) {
      call = out_path->depth == 0 ? graph->home : only_call(graph, body);
    }
    const GraphFunction *callee = call ? graph_callee(graph, call) : NULL;
    if (!callee) {
      return false;
    }
    out_path->calls[out_path->depth++] = call;
    body = &callee->body;
  }
}

Status graph_spell_path(Arena *arena, const Graph *graph, const char **name) {
  NodePath path;
  if (!graph_find_path(graph, *name, &path) || path.depth == 0) {
    return STATUS_OK;
  }
  TensorName parts = tensor_name_parse(*name);
  TRY(arena_format(arena, name, "%s%s", path.node->name, parts.node.data + parts.node.size));
  while (path.depth > 0) {
    TRY(arena_format(arena, name, "%s/%s", path.calls[--path.depth]->name, *name));
  }
  return STATUS_OK;
}
