/* Demand flows backwards from results and pinned nodes, through a work list, so each value of each
 * Demand is visited once.
 *
 * Two callers of one function may need different outputs, and an effect that feeds only an unused
 * output must not run. Each caller therefore gets a Demand of its own. Callers share one, and so
 * need the union, only in a recursion or once a budget is spent. */
#include "lowering/demand.h"

enum { SPARE_NODES = 200000, WHOLE_NODE = -1 };

typedef struct {
  Demand *demand;
  const Node *node;
  int output; /* Or WHOLE_NODE. */
} Task;

typedef struct {
  Arena *arena;
  const CallGraph *graph;
  Demand **first_demands; /* By function id. */
  int64_t budget;         /* Nodes left for second and later demands on a function. */
  bool keeps_sources;
  ARRAY_OF(Task) tasks;
} Search;

static Status need_node(Search *search, Demand *demand, const Node *node) {
  if (demand->nodes[node->id]) {
    return STATUS_OK;
  }
  return ARRAY_PUSH(search->arena, &search->tasks, (Task){demand, node, WHOLE_NODE});
}

static Status need_value(Search *search, Demand *demand, Value value) {
  bool *needed = &demand->values[demand->first_output[value.node->id] + value.index];
  if (*needed) {
    return STATUS_OK;
  }
  *needed = true;
  return ARRAY_PUSH(search->arena, &search->tasks, (Task){demand, value.node, value.index});
}

static Status need_result(Search *search, Demand *demand, int index) {
  return need_value(search, demand, demand->function->results[index]);
}

/* A loop variable needs both its initial value and its next one. */
static Status need_operand(Search *search, DemandSite site, int index) {
  const Node *node = site.node;
  TRY(need_value(search, site.caller, node->inputs[node_first_operand(node) + index]));
  if (node->op == OP_While) {
    return need_result(search, site.caller->callees[node->id][1], index);
  }
  return STATUS_OK;
}

static Status need_signature(Search *search, Demand *demand) {
  for (int i = 0; i < demand->function->parameter_count; i++) {
    TRY(need_value(search, demand, function_parameter(demand->function, i)));
  }
  for (int i = 0; i < demand->function->result_count; i++) {
    TRY(need_result(search, demand, i));
  }
  return STATUS_OK;
}

static Status create_demand(Search *search, Function *function, Demand **out_demand) {
  Demand *first = search->first_demands[function->id];
  Demand *demand;
  TRY(ARENA_NEW(search->arena, &demand, 1));
  demand->function = function;
  if (first) {
    demand->first_output = first->first_output;
    demand->has_siblings = first->has_siblings = true;
  } else {
    int *first_output;
    TRY(number_values(search->arena, function, &first_output));
    demand->first_output = first_output;
    search->first_demands[function->id] = demand;
  }
  int count = function->nodes.count;
  TRY(ARENA_NEW(search->arena, &demand->nodes, count));
  TRY(ARENA_NEW(search->arena, &demand->values, demand->first_output[count]));
  TRY(ARENA_NEW(search->arena, &demand->callees, count));
  for (int id = 0; id < count; id++) {
    if (function->nodes.items[id]->pinned) {
      TRY(need_node(search, demand, function->nodes.items[id]));
    }
  }
  *out_demand = demand;
  /* A registered gradient is written for the whole signature. */
  demand->is_whole = function->gradient || (search->keeps_sources && function->source);
  return demand->is_whole ? need_signature(search, demand) : STATUS_OK;
}

static Status obtain_demand(Search *search, Function *function, Demand **out_demand) {
  Demand *first = search->first_demands[function->id];
  if (first && (search->graph->reentered[function->id] || search->budget <= 0)) {
    *out_demand = first;
    return STATUS_OK;
  }
  if (first) {
    search->budget -= function->nodes.count + 1;
  }
  return create_demand(search, function, out_demand);
}

static Status visit_control_flow(Search *search, DemandSite site) {
  const Node *node = site.node;
  Demand **callees;
  TRY(ARENA_NEW(search->arena, &callees, node->callee_count));
  site.caller->callees[node->id] = callees;
  for (int k = 0; k < node->callee_count; k++) {
    TRY(obtain_demand(search, node->callees[k], &callees[k]));
    TRY(ARRAY_PUSH(search->arena, &callees[k]->sites, site));
  }
  /* A shared demand may have asked for parameters before this site came. */
  for (int k = 0; k < node->callee_count; k++) {
    for (int i = 0; i < node->callees[k]->parameter_count; i++) {
      if (callees[k]->values[i]) {
        TRY(need_operand(search, site, i));
      }
    }
  }
  if (node->op == OP_While) {
    return need_result(search, callees[0], 0);
  }
  return node_first_operand(node) > 0 ? need_value(search, site.caller, node->inputs[0])
                                      : STATUS_OK;
}

static Status visit_node(Search *search, Demand *demand, const Node *node) {
  demand->nodes[node->id] = true;
  for (int i = 0; i < node->controls.count; i++) {
    TRY(need_node(search, demand, node->controls.items[i]));
  }
  if (node_is_control_flow(node)) {
    return visit_control_flow(search, (DemandSite){demand, node});
  }
  if (node->op == OP_Parameter) {
    return need_value(search, demand, node_output(node, 0));
  }
  for (int i = 0; i < node->input_count; i++) {
    TRY(need_value(search, demand, node->inputs[i]));
  }
  return STATUS_OK;
}

static Status visit_output(Search *search, Demand *demand, const Node *node, int output) {
  if (node->op == OP_Parameter) {
    for (int i = 0; i < demand->sites.count; i++) {
      TRY(need_operand(search, demand->sites.items[i], node->id));
    }
  } else if (node->op == OP_While) {
    TRY(need_operand(search, (DemandSite){demand, node}, output));
  } else if (node_is_control_flow(node)) {
    for (int k = 0; k < node->callee_count; k++) {
      TRY(need_result(search, demand->callees[node->id][k], output));
    }
  }
  return STATUS_OK;
}

Status find_demand(Arena *arena, const CallGraph *graph, Function *root, bool keeps_sources,
                   Demand **out_demand) {
  Search search = {arena, graph, NULL, SPARE_NODES + graph->node_count, keeps_sources};
  TRY(ARENA_NEW(arena, &search.first_demands, graph->id_limit));
  TRY(create_demand(&search, root, out_demand));
  TRY(need_signature(&search, *out_demand));
  while (search.tasks.count > 0) {
    Task task = search.tasks.items[--search.tasks.count];
    if (!task.demand->nodes[task.node->id]) {
      TRY(visit_node(&search, task.demand, task.node));
    }
    if (task.output != WHOLE_NODE) {
      TRY(visit_output(&search, task.demand, task.node, task.output));
    }
  }
  return STATUS_OK;
}
