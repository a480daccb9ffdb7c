/* Liveness flows backwards from results, pinned nodes and checks, through a work list, so each
 * value of each Liveness is visited once.
 *
 * Two callers of one function may need different outputs, and an effect that feeds only an unused
 * output must not run. Each caller therefore gets a Liveness of its own. Callers share one, and so
 * need the union, only in a recursion or once a budget is spent. */
#include "lowering/passes/liveness.h"

enum { SPARE_NODES = 200000, WHOLE_NODE = -1 };

typedef struct {
  Liveness *liveness;
  const Node *node;
  int output; /* Or WHOLE_NODE. */
} Task;

typedef struct {
  Arena *arena;
  const CallGraph *graph;
  Liveness **first_livenesses; /* By function id. */
  bool *holds_checks;          /* By function id. */
  int64_t budget;              /* Nodes left for second and later livenesses on a function. */
  bool keeps_sources;
  ARRAY_OF(Task) tasks;
} Search;

static Status need_node(Search *search, Liveness *liveness, const Node *node) {
  if (liveness->nodes[node->id]) {
    return STATUS_OK;
  }
  return ARRAY_PUSH(search->arena, &search->tasks, (Task){liveness, node, WHOLE_NODE});
}

static Status need_value(Search *search, Liveness *liveness, Value value) {
  bool *needed = &liveness->values[liveness->first_output[value.node->id] + value.index];
  if (*needed) {
    return STATUS_OK;
  }
  *needed = true;
  return ARRAY_PUSH(search->arena, &search->tasks, (Task){liveness, value.node, value.index});
}

static Status need_result(Search *search, Liveness *liveness, int index) {
  return need_value(search, liveness, liveness->function->results[index]);
}

/* A loop variable needs both its initial value and its next one. */
static Status need_operand(Search *search, LivenessSite site, int index) {
  const Node *node = site.node;
  TRY(need_value(search, site.caller, node->inputs[node_first_operand(node) + index]));
  if (node->op == OP_While) {
    return need_result(search, site.caller->callees[node->id][1], index);
  }
  return STATUS_OK;
}

static Status need_signature(Search *search, Liveness *liveness) {
  for (int i = 0; i < liveness->function->parameter_count; i++) {
    TRY(need_value(search, liveness, function_parameter(liveness->function, i)));
  }
  for (int i = 0; i < liveness->function->result_count; i++) {
    TRY(need_result(search, liveness, i));
  }
  return STATUS_OK;
}

static bool is_check(const Search *search, const Node *node) {
  bool holds_check = node->callee_count == 0;
  for (int k = 0; k < node->callee_count; k++) {
    holds_check |= search->holds_checks[node->callees[k]->id];
  }
  return node->checks && holds_check;
}

/* A recursion counts as a check, since it may go too deep. */
static void find_checks(Search *search) {
  const CallGraph *graph = search->graph;
  memcpy(search->holds_checks, graph->reentered, (size_t)graph->id_limit);
  for (int i = 0; i < graph->functions.count; i++) {
    const Function *function = graph->functions.items[i];
    for (int id = 0; id < function->nodes.count; id++) {
      search->holds_checks[function->id] |= is_check(search, function->nodes.items[id]);
    }
  }
}

static Status create_liveness(Search *search, Function *function, Liveness **out_liveness) {
  Liveness *first = search->first_livenesses[function->id];
  Liveness *liveness;
  TRY(ARENA_NEW(search->arena, &liveness, 1));
  liveness->function = function;
  if (first) {
    liveness->first_output = first->first_output;
    liveness->has_siblings = first->has_siblings = true;
  } else {
    int *first_output;
    TRY(number_values(search->arena, function, &first_output));
    liveness->first_output = first_output;
    search->first_livenesses[function->id] = liveness;
  }
  int count = function->nodes.count;
  TRY(ARENA_NEW(search->arena, &liveness->nodes, count));
  TRY(ARENA_NEW(search->arena, &liveness->values, liveness->first_output[count]));
  TRY(ARENA_NEW(search->arena, &liveness->callees, count));
  for (int id = 0; id < count; id++) {
    if (function->nodes.items[id]->pinned || is_check(search, function->nodes.items[id])) {
      TRY(need_node(search, liveness, function->nodes.items[id]));
    }
  }
  *out_liveness = liveness;
  /* A registered gradient is written for the whole signature. */
  liveness->is_whole = function->gradient || (search->keeps_sources && function->source);
  return liveness->is_whole ? need_signature(search, liveness) : STATUS_OK;
}

static Status obtain_liveness(Search *search, Function *function, Liveness **out_liveness) {
  Liveness *first = search->first_livenesses[function->id];
  if (first && (search->graph->reentered[function->id] || search->budget <= 0)) {
    *out_liveness = first;
    return STATUS_OK;
  }
  if (first) {
    search->budget -= function->nodes.count + 1;
  }
  return create_liveness(search, function, out_liveness);
}

static Status visit_control_flow(Search *search, LivenessSite site) {
  const Node *node = site.node;
  Liveness **callees;
  TRY(ARENA_NEW(search->arena, &callees, node->callee_count));
  site.caller->callees[node->id] = callees;
  for (int k = 0; k < node->callee_count; k++) {
    TRY(obtain_liveness(search, node->callees[k], &callees[k]));
    TRY(ARRAY_PUSH(search->arena, &callees[k]->sites, site));
  }
  /* A shared liveness may have asked for parameters before this site came. */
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

static Status visit_node(Search *search, Liveness *liveness, const Node *node) {
  liveness->nodes[node->id] = true;
  for (int i = 0; i < node->controls.count; i++) {
    TRY(need_node(search, liveness, node->controls.items[i]));
  }
  if (node_is_control_flow(node)) {
    return visit_control_flow(search, (LivenessSite){liveness, node});
  }
  if (node->op == OP_Parameter) {
    return need_value(search, liveness, node_output(node, 0));
  }
  for (int i = 0; i < node->input_count; i++) {
    TRY(need_value(search, liveness, node->inputs[i]));
  }
  return STATUS_OK;
}

static Status visit_output(Search *search, Liveness *liveness, const Node *node, int output) {
  if (node->op == OP_Parameter) {
    for (int i = 0; i < liveness->sites.count; i++) {
      TRY(need_operand(search, liveness->sites.items[i], node->id));
    }
  } else if (node->op == OP_While) {
    TRY(need_operand(search, (LivenessSite){liveness, node}, output));
  } else if (node_is_control_flow(node)) {
    for (int k = 0; k < node->callee_count; k++) {
      TRY(need_result(search, liveness->callees[node->id][k], output));
    }
  }
  return STATUS_OK;
}

Status find_liveness(Arena *arena, const CallGraph *graph, Function *root, bool keeps_sources,
                     Liveness **out_liveness) {
  Search search = {arena, graph, NULL, NULL, SPARE_NODES + graph->node_count, keeps_sources};
  TRY(ARENA_NEW(arena, &search.first_livenesses, graph->id_limit));
  TRY(ARENA_NEW(arena, &search.holds_checks, graph->id_limit));
  find_checks(&search);
  TRY(create_liveness(&search, root, out_liveness));
  TRY(need_signature(&search, *out_liveness));
  while (search.tasks.count > 0) {
    Task task = search.tasks.items[--search.tasks.count];
    if (!task.liveness->nodes[task.node->id]) {
      TRY(visit_node(&search, task.liveness, task.node));
    }
    if (task.output != WHOLE_NODE) {
      TRY(visit_output(&search, task.liveness, task.node, task.output));
    }
  }
  return STATUS_OK;
}
