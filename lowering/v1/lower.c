/* Lowers a graph's own nodes, and then each function that some node still names: a recursive one,
 * or one that an op such as a dataset's runs by itself. */
#include "lowering/v1/lower.h"

#include "lowering/v1/scope.h"

enum { MOST_NEW_NODES = 4000000 };

/* Each parameter of a function that stays is one tensor, known by its name. */
static Status declare_parameters(Lowering *lowering, const Callee *callee, Wires *out_parameters) {
  const GraphFunction *function = callee->function;
  if (function->declared_attrs.count > 0) {
    return status_error(CODE_UNIMPLEMENTED,
                        "function '%s' has attributes, holds control flow and cannot be inlined",
                        function->name);
  }
  Wire *wires;
  TRY(ARENA_NEW(&lowering->scratch, &wires, function->parameters.count));
  for (int i = 0; i < function->parameters.count; i++) {
    wires[i] = (Wire){function->parameters.items[i].name, function->parameters.items[i].dtype};
  }
  *out_parameters = (Wires){wires, function->parameters.count};
  return STATUS_OK;
}

static Status lower_function(Lowering *lowering, const GraphFunction *source) {
  Graph *graph = lowering->result;
  GraphFunction signature = *source;
  signature.body = (GraphBody){0};
  signature.control_results.count = 0;
  Callee callee;
  Wires parameters;
  GraphFunction *function;
  TRY(callee_find(lowering, &(FunctionReference){source->name}, &callee));
  TRY(declare_parameters(lowering, &callee, &parameters));
  TRY(graph_copy_function(graph, &signature, source->name, &function));
  lowering->target = &function->body;
  Expanded expanded = lower_function_body(lowering, &callee, parameters);
  for (int i = 0; !lowering->status && i < function->results.count; i++) {
    TRY(arena_string(&graph->arena, bytes_of_string(expanded.results[i].name),
                     &function->results.items[i].value));
  }
  if (!expanded.done) {
    return STATUS_OK;
  }
  return ARRAY_PUSH(&graph->arena, &function->control_results,
                    (GraphControlResult){expanded.done, expanded.done});
}

static Status keep_function(void *context, const char *name) {
  Lowering *lowering = context;
  const FunctionSummary *summarized = summary_of_function(&lowering->summary, name);
  if (!summarized || lowering->status || graph_find_function(lowering->result, name)) {
    return STATUS_OK;
  }
  if (summarized->own_traits & TRAIT_FUNCTIONAL) {
    return lower_function(lowering, summarized->function);
  }
  return graph_copy_function(lowering->result, summarized->function, name, NULL);
}

static Status keep_callees(Lowering *lowering, const GraphBody *body) {
  for (int id = 0; id < body->nodes.count && !lowering->status; id++) {
    TRY(visit_callees(lowering->summary.graph, body->nodes.items[id], keep_function, lowering));
  }
  return STATUS_OK;
}

/* The nodes that inlining copies, which are fewer than lowering makes. */
typedef struct {
  Lowering *lowering;
  Table by_function;
  int depth;
  double count;
} Forecast;

static Status forecast_body(Forecast *forecast, const GraphBody *body);

static Status forecast_callee(void *context, const char *name) {
  Forecast *forecast = context;
  Arena *scratch = &forecast->lowering->scratch;
  const FunctionSummary *callee = summary_of_function(&forecast->lowering->summary, name);
  double *count = table_get(&forecast->by_function, bytes_of_string(name));
  if (count || callee->is_reentered || forecast->depth > MAX_NESTING) {
    forecast->count += count ? *count : 0;
    return STATUS_OK;
  }
  double before = forecast->count;
  forecast->count += callee->function->parameters.count;
  forecast->depth++;
  TRY(forecast_body(forecast, &callee->function->body));
  forecast->depth--;
  TRY(ARENA_NEW(scratch, &count, 1));
  *count = forecast->count - before;
  return table_set(scratch, &forecast->by_function, bytes_of_string(name), count);
}

static Status forecast_body(Forecast *forecast, const GraphBody *body) {
  const Graph *graph = forecast->lowering->summary.graph;
  forecast->count += body->nodes.count;
  for (int id = 0; id < body->nodes.count; id++) {
    if (node_own_traits(graph, body->nodes.items[id]) & TRAIT_FUNCTIONAL) {
      TRY(visit_callees(graph, body->nodes.items[id], forecast_callee, forecast));
    }
    if (forecast->count > (double)forecast->lowering->node_budget) {
      return refuse_growth();
    }
  }
  return STATUS_OK;
}

static Status lower_all(Lowering *lowering, const Graph *graph, const bool *named) {
  Graph *result = lowering->result;
  result->producer = graph->producer;
  result->min_consumer = graph->min_consumer;
  lowering->node_budget = MOST_NEW_NODES + (int64_t)graph->body.nodes.count;
  lowering->target = &result->body;
  TRY(summarize_graph(&lowering->scratch, graph, &lowering->summary));
  TRY(forecast_body(&(Forecast){lowering}, &graph->body));
  lower_top_level(lowering, named);
  TRY(keep_callees(lowering, &result->body));
  for (int i = 0; i < result->functions.count; i++) {
    const GraphFunction *function = result->functions.items[i];
    TRY(keep_callees(lowering, &function->body));
    TRY(function->gradient ? keep_function(lowering, function->gradient) : STATUS_OK);
  }
  return STATUS_OK;
}

Status lower_graph(const Graph *graph, const bool *named, Graph **out_graph) {
  Lowering lowering = {0};
  TRY(graph_create(&lowering.result));
  lowering_check(&lowering, lower_all(&lowering, graph, named));
  arena_free(&lowering.scratch);
  if (lowering.status) {
    graph_release(lowering.result);
    return lowering.status;
  }
  *out_graph = lowering.result;
  return STATUS_OK;
}
