/* Keras 3 writes up to three variables for a weight:
 *
 *   dense/bias     is never restored, and only read by a node that nothing uses;
 *   dense/bias_1   is the one that the signatures use;
 *   Variable_7     is initialised from that, and has a key of its own in the checkpoint.
 *
 * Python reads the last one's key, so a checkpoint must have the trained value there too. Nothing
 * else in such a SavedModel initialises one variable from another. */
#include "compat/repair/repair.h"

#include "functions/graph/node_name.h"

typedef struct {
  Graph *graph;
  Arena scratch;
  bool *is_used; /* By node id. For a variable, by more than a read that nothing uses. */
} Merger;

static bool has_op(const GraphNode *node, const char *op) {
  return node && strcmp(node->op, op) == 0;
}

static void mark_inputs(const Merger *merger, const GraphNode *node) {
  for (int i = 0; i < node->input_count; i++) {
    const GraphNode *input = graph_input_node(&merger->graph->body, node, i);
    if (input) {
      merger->is_used[input->id] = true;
    }
  }
}

static void mark_uses(const Merger *merger) {
  const GraphBody *body = &merger->graph->body;
  for (int round = 0; round < 2; round++) {
    for (int id = 0; id < body->nodes.count; id++) {
      const GraphNode *node = body->nodes.items[id];
      if (!has_op(node, "ReadVariableOp") || merger->is_used[id]) {
        mark_inputs(merger, node);
      }
    }
  }
}

static bool hold_the_same(const GraphNode *a, const GraphNode *b) {
  static const char *const NAMES[] = {"dtype", "shape"};
  bool are_same = a != b && has_op(a, "VarHandleOp") && has_op(b, "VarHandleOp");
  for (int i = 0; are_same && i < COUNT_OF(NAMES); i++) {
    const Attr *first = attrs_find(a->attrs, NAMES[i]);
    const Attr *second = attrs_find(b->attrs, NAMES[i]);
    are_same = first && second && attr_equal(first, second);
  }
  return are_same;
}

static Status make_alias(Graph *graph, GraphNode *node, const GraphNode *variable) {
  const char *input = variable->name;
  return graph_replace_node(graph, node,
                            &(GraphNode){.op = "Identity",
                                         .inputs = &input,
                                         .input_count = 1,
                                         .attrs = ATTRS(attr_type("T", DTYPE_RESOURCE))});
}

static Status merge_copy(const Merger *merger, const GraphNode *assignment) {
  const GraphBody *body = &merger->graph->body;
  const GraphNode *read = graph_input_node(body, assignment, 1);
  if (!has_op(assignment, "AssignVariableOp") || merger->is_used[assignment->id] ||
      !has_op(read, "ReadVariableOp")) {
    return STATUS_OK;
  }
  GraphNode *copy = graph_input_node(body, assignment, 0);
  const GraphNode *original = graph_input_node(body, read, 0);
  return hold_the_same(copy, original) ? make_alias(merger->graph, copy, original) : STATUS_OK;
}

/* Hands a live variable over to the first dead one that has its name but for the number. */
static Status take_plain_name(Merger *merger, GraphNode *live) {
  const GraphBody *body = &merger->graph->body;
  Bytes stem = name_without_number(live->name);
  GraphNode *dead = graph_find_node(body, stem);
  for (int number = 1; dead && dead != live; number++) {
    if (!merger->is_used[dead->id] && hold_the_same(dead, live)) {
      merger->is_used[dead->id] = true;
      return make_alias(merger->graph, live, dead);
    }
    const char *name;
    TRY(arena_format(&merger->scratch, &name, "%.*s_%d", (int)stem.size, stem.data, number));
    dead = graph_find_node(body, bytes_of_string(name));
  }
  return STATUS_OK;
}

static Status merge_twins(Merger *merger) {
  const GraphBody *body = &merger->graph->body;
  TRY(ARENA_NEW(&merger->scratch, &merger->is_used, body->nodes.count));
  mark_uses(merger);
  uint64_t edit_count = merger->graph->edit_count;
  for (int id = 0; id < body->nodes.count; id++) {
    TRY(merge_copy(merger, body->nodes.items[id]));
  }
  for (int id = 0; merger->graph->edit_count > edit_count && id < body->nodes.count; id++) {
    GraphNode *node = body->nodes.items[id];
    TRY(merger->is_used[id] && has_op(node, "VarHandleOp") ? take_plain_name(merger, node)
                                                           : STATUS_OK);
  }
  return STATUS_OK;
}

Status graph_merge_twin_variables(Graph *graph) {
  Merger merger = {graph};
  Status status = merge_twins(&merger);
  arena_free(&merger.scratch);
  return status;
}
