/* Reads, converts and looks into the graphs of tests. */
#include "tests/support/graph_text.h"

#include "api/public/handles.h"

whorl_graph *graph_from_text(const char *text) {
  whorl_graph *graph;
  assert_done(whorl_graph_decode(text, (int64_t)strlen(text), NULL, &graph));
  return graph;
}

whorl_graph *converted_graph(const whorl_graph *graph, int form, const char *kept) {
  whorl_graph *converted;
  assert_done(whorl_graph_convert(graph, form, &kept, kept ? 1 : 0, &converted));
  return converted;
}

const Graph *graph_behind(const whorl_graph *graph) {
  return graph->model.graph;
}

static int count_in_body(const GraphBody *body, const char *op) {
  int count = 0;
  for (int id = 0; id < body->nodes.count; id++) {
    count += strcmp(body->nodes.items[id]->op, op) == 0;
  }
  return count;
}

int count_graph_ops(const whorl_graph *graph, const char *op) {
  const Graph *inner = graph_behind(graph);
  int count = count_in_body(&inner->body, op);
  for (int i = 0; i < inner->functions.count; i++) {
    count += count_in_body(&inner->functions.items[i]->body, op);
  }
  return count;
}
