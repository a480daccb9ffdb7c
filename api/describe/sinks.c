/* Looks at nodes and edges alone, so that it works on a graph that cannot run. How deep a node lies
 * in v1 control flow is found by counting: Enter and a branch's Switch lead in, Exit and a branch's
 * Merge lead out. */
#include "api/describe/sinks.h"

#include "compat/import.h"
#include "functions/graph/summary.h"

typedef struct {
  int depth;
  int next_input;
  bool is_seen;
  bool is_used;
  bool is_followed;       /* It stands for a loop, one of whose results is used. */
  bool keeps_checkpoints; /* It saves or restores, or needs a node that does. */
} Standing;

static bool has_op(const GraphNode *node, Op op) {
  return node_modern_op(node) == op;
}

static int change_of_depth(const Graph *graph, const GraphNode *node) {
  if (has_op(node, OP_Switch) || has_op(node, OP__SwitchN)) {
    return has_op(graph_input_node(&graph->body, node, 1), OP_LoopCond) ? 0 : 1;
  }
  if (has_op(node, OP_Merge)) {
    bool is_of_loop = has_op(graph_input_node(&graph->body, node, 0), OP_NextIteration) ||
                      has_op(graph_input_node(&graph->body, node, 1), OP_NextIteration);
    return is_of_loop ? 0 : -1;
  }
  return has_op(node, OP_Enter) - has_op(node, OP_Exit);
}

/* The While or LoopCond of the loop that hands out one of its variables by `node`; else NULL. */
static const GraphNode *loop_behind(const Graph *graph, const GraphNode *node) {
  const GraphNode *input = graph_input_node(&graph->body, node, 0);
  if (input && has_op(node, OP_Exit)) {
    return graph_input_node(&graph->body, input, 1);
  }
  return has_op(input, OP_While) && has_op(node, OP_Identity) ? input : NULL;
}

static void find_standing(const Graph *graph, const GraphNode *node, Standing *standings) {
  Standing *standing = &standings[node->id];
  bool has_depth = false;
  for (int position = 0; position < node->input_count; position++) {
    const GraphNode *input = graph_input_node(&graph->body, node, position);
    if (input) {
      Standing *source = &standings[input->id];
      const GraphNode *loop = loop_behind(graph, input);
      if (loop) {
        standings[loop->id].is_followed = true;
      }
      source->is_used = true;
      standing->keeps_checkpoints |= source->keeps_checkpoints;
      /* A Merge needs only one of its inputs, so it lies no deeper than the shallowest. */
      bool decides = has_op(node, OP_Merge) && node->inputs[position][0] != '^'
                         ? !has_depth || source->depth < standing->depth
                         : source->depth > standing->depth;
      if (decides && !has_op(input, OP_NextIteration)) {
        standing->depth = source->depth;
        has_depth = true;
      }
    }
  }
  standing->depth += change_of_depth(graph, node);
}

/* Classifies each node after its inputs, but for back edges. */
static Status find_standings(const Graph *graph, Arena *arena, Standing *standings) {
  ARRAY_OF(const GraphNode *) path = {0};
  GraphSummary summary;
  TRY(summarize_graph(arena, graph, &summary));
  for (int id = 0; id < graph->body.nodes.count; id++) {
    for (const GraphNode *next = graph->body.nodes.items[id]; next || path.count > 0;) {
      if (next && !standings[next->id].is_seen) {
        standings[next->id].is_seen = true;
        TRY(ARRAY_PUSH(arena, &path, next));
      }
      next = NULL;
      const GraphNode *node = path.count > 0 ? path.items[path.count - 1] : NULL;
      if (node && standings[node->id].next_input < node->input_count) {
        next = graph_input_node(&graph->body, node, standings[node->id].next_input++);
        next = has_op(next, OP_NextIteration) ? NULL : next;
      } else if (node) {
        standings[node->id].keeps_checkpoints = summary_of_node(&summary, node) & TRAIT_CHECKPOINT;
        find_standing(graph, node, standings);
        path.count--;
      }
    }
  }
  return STATUS_OK;
}

Status find_if_valueless(const Graph *graph, const char *name, bool *out_is_valueless) {
  Type type;
  Status status = graph_declared_type(graph, name, &type);
  *out_is_valueless =
      status_code(status) == CODE_INVALID_ARGUMENT && !tensor_name_parse(name).has_index;
  if (status_code(status) == CODE_RESOURCE_EXHAUSTED) {
    return status;
  }
  status_free(status);
  return STATUS_OK;
}

typedef enum { SINK_LEFT_OVER, SINK_OUTPUT, SINK_TARGET } SinkKind;

/* Building a graph leaves unused constants, reads, lists and flows behind. */
static SinkKind classify(const Graph *graph, const GraphNode *node, bool is_valueless) {
  const OpDefinition *definition = op_find(node->op);
  if (is_valueless) {
    return has_op(node, OP_NoOp) && node->input_count == 0 ? SINK_LEFT_OVER : SINK_TARGET;
  }
  if (!definition) {
    return SINK_OUTPUT;
  }
  if (node->input_count == 0 || definition->outputs.count == 0) {
    return SINK_LEFT_OVER;
  }
  const ArgumentDefinition *first = &definition->outputs.items[0];
  if (first->is_reference || (definition->effects & WRITES_VARIABLE)) {
    return SINK_TARGET;
  }
  if (first->dtype == DTYPE_VARIANT || first->dtype == DTYPE_RESOURCE ||
      strcmp(first->name, "flow_out") == 0) {
    return SINK_LEFT_OVER;
  }
  const GraphNode *source = graph_input_node(&graph->body, node, 0);
  switch (definition->op) {
  case OP_Const:
  case OP_VarIsInitializedOp:
  case OP_IsVariableInitialized:
    return SINK_LEFT_OVER;
  case OP_Identity:
  case OP_ReadVariableOp:
    return source && is_variable_node(source) ? SINK_LEFT_OVER : SINK_OUTPUT;
  default:
    return SINK_OUTPUT;
  }
}

static Status list_sinks(const Graph *graph, SinkKind kind, Arena *arena, Names *names) {
  Standing *standings;
  TRY(ARENA_NEW(arena, &standings, graph->body.nodes.count));
  TRY(find_standings(graph, arena, standings));
  for (int id = 0; id < graph->body.nodes.count; id++) {
    const GraphNode *node = graph->body.nodes.items[id];
    Standing standing = standings[id];
    if (standing.is_used || standing.depth > 0 || standing.keeps_checkpoints) {
      continue;
    }
    const GraphNode *loop = loop_behind(graph, node);
    bool is_left_over = loop && standings[loop->id].is_followed; /* Such as its counter. */
    bool is_valueless;
    TRY(find_if_valueless(graph, node->name, &is_valueless));
    if (!is_left_over && classify(graph, node, is_valueless) == kind) {
      TRY(ARRAY_PUSH(arena, names, node->name));
    }
  }
  return STATUS_OK;
}

Status list_outputs(const Graph *graph, Arena *arena, Names *names) {
  return list_sinks(graph, SINK_OUTPUT, arena, names);
}

Status list_targets(const Graph *graph, Arena *arena, Names *names) {
  return list_sinks(graph, SINK_TARGET, arena, names);
}
