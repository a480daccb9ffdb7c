#include "functions/graph/summary.h"

static bool any_reference(Arguments arguments) {
  for (int i = 0; i < arguments.count; i++) {
    if (arguments.items[i].is_reference) {
      return true;
    }
  }
  return false;
}

bool op_has_references(const OpDefinition *definition) {
  return any_reference(definition->inputs) || any_reference(definition->outputs);
}

bool op_has_string_handle(Op op) {
  Op modern = op_modern(op);
  bool is_table = modern == OP_HashTableV2 || modern == OP_MutableHashTableV2;
  return modern != op && (is_table || op_definition(modern)->effects &
                                          (READS_OBJECT | WRITES_OBJECT | CREATES_OBJECT));
}

Op node_modern_op(const GraphNode *node) {
  const OpDefinition *definition = node ? op_find(node->op) : NULL;
  return definition ? op_modern(definition->op) : OP_Unknown;
}

static NodeTraits traits_of_effects(const OpDefinition *definition) {
  Effects effects = definition->effects;
  if (op_has_string_handle(definition->op) || op_has(definition->op, USES_ARRAYS)) {
    return TRAIT_ARRAY | TRAIT_LASTING;
  }
  if (definition->form == FORM_BORDER && any_reference(definition->inputs)) {
    effects = WRITES_VARIABLE;
  }
  return (effects & LASTING_EFFECTS ? TRAIT_LASTING : 0) |
         (effects & WRITES_VARIABLE ? TRAIT_ASSIGNS : 0) |
         (op_has(definition->op, COMMUNICATES) ? TRAIT_COLLECTIVE : 0);
}

static NodeTraits traits_of_op(const OpDefinition *definition) {
  switch (op_modern(definition->op)) {
  case OP_Enter:
  case OP_Exit:
  case OP_Switch:
  case OP__SwitchN:
  case OP_Merge:
  case OP_NextIteration:
  case OP_LoopCond:
    return TRAIT_PRIMITIVE;
  case OP_While:
  case OP_For:
  case OP_If:
  case OP_Case:
  case OP_StatefulPartitionedCall:
  case OP_RemoteCall:
    return TRAIT_FUNCTIONAL;
  case OP_SymbolicGradient:
    return TRAIT_GRADIENT;
  case OP_Identity:
  case OP_RefSelect:
  case OP_VarIsInitializedOp:
  case OP_ReadVariableOp:
    return 0;
  default:
    return op_has(definition->op, TRANSFORMS) ? TRAIT_GRADIENT : traits_of_effects(definition);
  }
}

NodeTraits node_own_traits(const Graph *graph, const GraphNode *node) {
  const OpDefinition *definition = op_find(node->op);
  if (!definition) {
    return graph_find_function(graph, node->op) ? TRAIT_FUNCTIONAL : TRAIT_LASTING;
  }
  if (definition->op == OP_Const && attrs_find(node->attrs, FIXED_MARK)) {
    return TRAIT_FIXED;
  }
  bool is_seeded = (definition->effects & DRAWS_RANDOM) &&
                   (attrs_int(node->attrs, "seed") || attrs_int(node->attrs, "seed2"));
  bool keeps_checkpoints = strncmp(node->op, "Save", strlen("Save")) == 0 ||
                           strncmp(node->op, "Restore", strlen("Restore")) == 0;
  return traits_of_op(definition) | (is_seeded ? TRAIT_SEEDED : 0) |
         (keeps_checkpoints ? TRAIT_CHECKPOINT : 0);
}

static Status visit_attrs(const Graph *graph, Attrs attrs, CalleeVisitor *visit, void *context) {
  for (int i = 0; i < attrs.count; i++) {
    const Attr *attr = &attrs.items[i];
    for (int k = 0; attr->kind == ATTR_FUNCTION && k < (attr->is_list ? attr->count : 1); k++) {
      if (graph_find_function(graph, attr->functions[k].name)) {
        TRY(visit(context, attr->functions[k].name));
      }
      TRY(visit_attrs(graph, attr->functions[k].attrs, visit, context));
    }
  }
  return STATUS_OK;
}

Status visit_callees(const Graph *graph, const GraphNode *node, CalleeVisitor *visit,
                     void *context) {
  if (graph_find_function(graph, node->op) && !op_find(node->op)) {
    TRY(visit(context, node->op));
  }
  return visit_attrs(graph, node->attrs, visit, context);
}

FunctionSummary *summary_of_function(const GraphSummary *summary, const char *name) {
  return table_get(&summary->by_name, bytes_of_string(name));
}

typedef struct {
  const GraphSummary *summary;
  NodeTraits traits;
} TraitSum;

static Status add_traits(void *context, const char *name) {
  TraitSum *sum = context;
  sum->traits |= summary_of_function(sum->summary, name)->traits;
  return STATUS_OK;
}

NodeTraits summary_of_node(const GraphSummary *summary, const GraphNode *node) {
  TraitSum sum = {summary, node_own_traits(summary->graph, node)};
  status_free(visit_callees(summary->graph, node, add_traits, &sum));
  return sum.traits;
}

typedef struct {
  Arena *arena;
  const GraphSummary *summary;
  FunctionSummary *caller;
} Linking;

static Status link_callee(void *context, const char *name) {
  const Linking *linking = context;
  FunctionSummary *callee = summary_of_function(linking->summary, name);
  TRY(ARRAY_PUSH(linking->arena, &linking->caller->callees, callee));
  return ARRAY_PUSH(linking->arena, &callee->callers, linking->caller);
}

static Status read_body(Arena *arena, const GraphSummary *summary, FunctionSummary *summarized) {
  const GraphBody *body = &summarized->function->body;
  Linking linking = {arena, summary, summarized};
  for (int id = 0; id < body->nodes.count; id++) {
    summarized->own_traits |= node_own_traits(summary->graph, body->nodes.items[id]);
    TRY(visit_callees(summary->graph, body->nodes.items[id], link_callee, &linking));
  }
  bool is_generic = summarized->function->declared_attrs.count > 0;
  summarized->traits = summarized->own_traits | (is_generic ? TRAIT_GENERIC : 0);
  return STATUS_OK;
}

typedef ARRAY_OF(FunctionSummary *) Stack;

/* A function is pushed again only when it gains a trait, and there are few. */
static Status spread_traits(Arena *arena, Stack *stack, FunctionSummary *start) {
  TRY(ARRAY_PUSH(arena, stack, start));
  while (stack->count > 0) {
    const FunctionSummary *callee = stack->items[--stack->count];
    for (int i = 0; i < callee->callers.count; i++) {
      FunctionSummary *caller = callee->callers.items[i];
      if (callee->traits & ~caller->traits) {
        caller->traits |= callee->traits;
        TRY(ARRAY_PUSH(arena, stack, caller));
      }
    }
  }
  return STATUS_OK;
}

static Status find_recursions(Arena *arena, Stack *path, FunctionSummary *start) {
  for (FunctionSummary *next = start; next || path->count > 0;) {
    if (next && next->search == SEARCH_AHEAD) {
      next->search = SEARCH_INSIDE;
      TRY(ARRAY_PUSH(arena, path, next));
    } else if (next && next->search == SEARCH_INSIDE) {
      next->is_reentered = true;
    }
    next = NULL;
    FunctionSummary *top = path->count > 0 ? path->items[path->count - 1] : NULL;
    if (top && top->visited_callees < top->callees.count) {
      next = top->callees.items[top->visited_callees++];
    } else if (top) {
      top->search = SEARCH_PAST;
      path->count--;
    }
  }
  return STATUS_OK;
}

typedef struct {
  Arena *arena;
  const GraphSummary *summary;
  Stack stack;
} RecursionSearch;

static Status search_from(void *context, const char *name) {
  RecursionSearch *search = context;
  return find_recursions(search->arena, &search->stack, summary_of_function(search->summary, name));
}

Status summarize_graph(Arena *arena, const Graph *graph, GraphSummary *out_summary) {
  *out_summary = (GraphSummary){graph};
  int count = graph->functions.count;
  FunctionSummary *all;
  TRY(ARENA_NEW(arena, &all, count));
  for (int i = 0; i < count; i++) {
    all[i].function = graph->functions.items[i];
    TRY(table_set(arena, &out_summary->by_name, bytes_of_string(all[i].function->name), &all[i]));
  }
  for (int i = 0; i < count; i++) {
    TRY(read_body(arena, out_summary, &all[i]));
  }
  /* Starting from the graph's own calls cuts each recursion at the function that is called. */
  RecursionSearch search = {arena, out_summary};
  for (int id = 0; count > 0 && id < graph->body.nodes.count; id++) {
    TRY(visit_callees(graph, graph->body.nodes.items[id], search_from, &search));
  }
  for (int i = 0; i < count; i++) {
    TRY(find_recursions(arena, &search.stack, &all[i]));
    TRY(spread_traits(arena, &search.stack, &all[i]));
  }
  return STATUS_OK;
}

Attr generated_mark(void) {
  return attr_bool("_generated", true);
}

bool node_is_generated(const GraphNode *node) {
  return attrs_find(node->attrs, generated_mark().name) != NULL;
}
