/* Takes a variable out of a graph, and threads its value through in its place. That is plain as
 * long as at most one node writes it, and no loop or branch touches it. */
#include "compat/cut.h"
#include "compat/export.h"
#include "functions/graph/declared.h"
#include "functions/graph/paths.h"
#include "functions/graph/request_node.h"
#include "functions/graph/summary.h"

typedef struct {
  Graph *graph;
  const GraphNode *variable;
  Attr type;
  const char *value;
  GraphNode *write; /* Or NULL. */
} Thread;

static bool takes_variable(const Thread *thread, const GraphNode *node, int position) {
  const GraphNode *input = graph_input_node(&thread->graph->body, node, position);
  return input && node->inputs[position][0] != '^' &&
         declared_variable(thread->graph, input) == thread->variable;
}

/* The first input by which a node uses the variable, or UNKNOWN. */
static int find_use(const Thread *thread, const GraphNode *node) {
  for (int i = 0; i < node->input_count && !declared_variable(thread->graph, node); i++) {
    if (takes_variable(thread, node, i)) {
      return i;
    }
  }
  return UNKNOWN;
}

static Status open_users(const Thread *thread, CutPoints roots, bool **out_needed) {
  Graph *graph = thread->graph;
  for (int count = 0; count < graph->body.nodes.count;) {
    count = graph->body.nodes.count;
    TRY(graph_select_for(graph, roots, out_needed));
    for (int id = 0; id < count; id++) {
      GraphNode *node = graph->body.nodes.items[id];
      bool is_user =
          (*out_needed)[id] && graph_callee(graph, node) && find_use(thread, node) != UNKNOWN;
      TRY(is_user ? graph_open_call(graph, node) : STATUS_OK);
    }
  }
  return STATUS_OK;
}

/* What an op that writes a variable makes of the old value and the operand, or NULL. */
static const char *combining_op(const GraphNode *node) {
  switch (node_modern_op(node)) {
  case OP_AssignVariableOp:
    return "Identity";
  case OP_AssignAddVariableOp:
    return "AddV2";
  case OP_AssignSubVariableOp:
    return "Sub";
  default:
    return NULL;
  }
}

static Status refuse(const Thread *thread, const GraphNode *node, const char *what) {
  return status_error(CODE_UNIMPLEMENTED,
                      "the variable '%s' cannot become a tensor: '%s' (%s) %s; name its read and "
                      "its new value instead",
                      thread->variable->name, node->name, node->op, what);
}

static Status replace_use(const Thread *thread, GraphNode *node, const char *value) {
  const char *op = node == thread->write                       ? combining_op(node)
                   : node_modern_op(node) == OP_ReadVariableOp ? "Identity"
                                                               : NULL;
  if (!op && (strcmp(thread->variable->op, "VarHandleOp") == 0 ||
              (node_own_traits(thread->graph, node) & TRAIT_ASSIGNS))) {
    return refuse(thread, node, "does more than read or assign it");
  }
  for (int i = 0; i < node->input_count; i++) {
    TRY(takes_variable(thread, node, i) ? graph_set_input(thread->graph, node, i, value)
                                        : STATUS_OK);
  }
  int skipped = node == thread->write && node_modern_op(node) == OP_AssignVariableOp;
  GraphNode model = {.op = op,
                     .inputs = node->inputs + skipped,
                     .input_count = node->input_count - skipped,
                     .attrs = {&thread->type, 1}};
  return op ? graph_replace_node(thread->graph, node, &model) : STATUS_OK;
}

/* The plain Identity of a reference variable shares its memory, so whatever takes that after the
 * write sees the new value; see compat/import/shared_reads.c. */
static Status read_afresh(const Thread *thread, GraphNode *node) {
  for (int i = 0; i < node->input_count && node->inputs[i][0] != '^'; i++) {
    const GraphNode *read = graph_input_node(&thread->graph->body, node, i);
    bool is_shared = read && strcmp(read->op, "Identity") == 0 && read->input_count == 1 &&
                     find_use(thread, read) == 0;
    TRY(is_shared ? graph_set_input(thread->graph, node, i, thread->write->name) : STATUS_OK);
  }
  return STATUS_OK;
}

Status graph_thread_variable(Graph *graph, CutPoints roots, const GraphNode *variable,
                             const char *value, const char **out_last) {
  Thread thread = {graph, variable, attr_type("T", attrs_type(variable->attrs, "dtype")), value};
  bool *needed = NULL, *is_later;
  TRY(open_users(&thread, roots, &needed));
  TRY(ARENA_NEW(&graph->arena, &is_later, graph->body.nodes.count));
  for (int id = 0; needed && id < graph->body.nodes.count; id++) {
    GraphNode *node = graph->body.nodes.items[id];
    if (needed[id] && combining_op(node) && find_use(&thread, node) == 0) {
      TRY(thread.write ? refuse(&thread, node, "writes it a second time") : STATUS_OK);
      thread.write = node;
      is_later[id] = true;
    }
  }
  TRY(graph_select_users(graph, is_later));
  *out_last = thread.write ? thread.write->name : value;
  for (int id = 0; thread.write && id < graph->body.nodes.count; id++) {
    GraphNode *node = graph->body.nodes.items[id];
    bool may_read = is_later[id] && node != thread.write && !graph_node_is_request(node);
    TRY(needed[id] && may_read ? read_afresh(&thread, node) : STATUS_OK);
  }
  for (int id = 0; needed && id < graph->body.nodes.count; id++) {
    GraphNode *node = graph->body.nodes.items[id];
    if (needed[id] && find_use(&thread, node) != UNKNOWN) {
      TRY(replace_use(&thread, node, is_later[id] && node != thread.write ? *out_last : value));
    }
  }
  return STATUS_OK;
}
