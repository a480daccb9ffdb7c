/* Suggests the nodes or functions that a mistyped name may have meant. */
#include "compat/import/body.h"
#include "functions/support/nearest.h"

Status suggest_nodes(Status status, const GraphBody *body, Bytes name) {
  Nearest nearest = nearest_begin(name);
  for (int id = 0; id < body->nodes.count; id++) {
    nearest_consider(&nearest, body->nodes.items[id]->name);
  }
  return nearest_note(status, &nearest);
}

Status suggest_functions(Status status, const Graph *graph, Bytes name) {
  Nearest nearest = nearest_begin(name);
  for (int position = 0; position < graph->functions.count; position++) {
    nearest_consider(&nearest, graph->functions.items[position]->name);
  }
  return nearest_note(status, &nearest);
}
