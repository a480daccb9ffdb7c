#include "functions/analysis/call_graph.h"

static void count_sites(CallGraph *graph, const Function *caller, const bool *passed) {
  for (int id = 0; id < caller->nodes.count; id++) {
    const Node *node = caller->nodes.items[id];
    for (int k = 0; k < node->callee_count; k++) {
      int callee = node->callees[k]->id;
      graph->site_counts[callee]++;
      if (!passed[callee]) {
        graph->reentered[callee] = true;
        graph->has_recursion = true;
      }
    }
  }
}

Status call_graph_build(Arena *arena, Function *root, CallGraph *out_graph) {
  CallGraph graph = {.id_limit = root->library->functions.count};
  bool *passed;
  TRY(function_closure(arena, root, &graph.functions));
  TRY(ARENA_NEW(arena, &graph.site_counts, graph.id_limit));
  TRY(ARENA_NEW(arena, &graph.reentered, graph.id_limit));
  TRY(ARENA_NEW(arena, &passed, graph.id_limit));
  for (int i = 0; i < graph.functions.count; i++) {
    const Function *function = graph.functions.items[i];
    count_sites(&graph, function, passed);
    passed[function->id] = true;
    graph.node_count += function->nodes.count;
  }
  *out_graph = graph;
  return STATUS_OK;
}

Status check_pass_depth(int depth) {
  if (depth > 2 * MAX_NESTING) {
    return status_error(CODE_RESOURCE_EXHAUSTED,
                        "loops, branches and calls are nested more than %d deep", MAX_NESTING);
  }
  return STATUS_OK;
}
