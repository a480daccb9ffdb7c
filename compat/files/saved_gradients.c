/* Restates custom gradients in the one form that Python's loader honours.
 *
 * Whorl has a function with an entry in `library.gradient`. Python wants an IdentityN of the call's
 * results and of its differentiable operands, which names a registered function. That one takes a
 * gradient for each of those and captures the operands, and gives only the operands' gradients. */
#include "compat/files/saved_model.h"
#include "functions/graph/generic.h"
#include "functions/graph/paths.h"

typedef struct {
  Graph *graph;
  GraphFunction *holder;
  GraphNode *call;
  const GraphFunction *callee;
  const GraphFunction *gradient; /* Takes the callee's operands, then its results' gradients. */
  GraphFunction *registered;
  NameArray operands; /* Each through an Identity, by whose name it is captured. */
  NameArray joined;   /* The inputs of the IdentityN, and their types. */
  DTypeArray dtypes;
} Site;

/* Adds a node of one output beside the call, and gives that output's name. */
static Status add_beside(Site *site, GraphNode model, const char *output, const char **out_node,
                         const char **out_tensor) {
  Graph *graph = site->graph;
  TRY(arena_format(&graph->arena, out_node, "%s/%s", site->call->name, model.op));
  TRY(graph_unique_name(graph, &site->holder->body, *out_node, out_node));
  model.name = *out_node;
  TRY(arena_format(&graph->arena, out_tensor, "%s:%s:0", model.name, output));
  return graph_add_node(graph, &site->holder->body, &model, NULL);
}

static Status add_value(Site *site, SavedGradient *saved) {
  Arena *arena = &site->graph->arena;
  GraphNode value = *site->call;
  TRY(ARENA_COPY(arena, &value.inputs, value.inputs, value.input_count));
  for (int i = 0; i < site->callee->parameters.count; i++) {
    const char *node, *input = value.inputs[i];
    GraphNode identity = {.op = "Identity",
                          .inputs = &input,
                          .input_count = 1,
                          .attrs = ATTRS(attr_type("T", site->callee->parameters.items[i].dtype))};
    TRY(add_beside(site, identity, "output", &node, &value.inputs[i]));
    TRY(ARRAY_PUSH(arena, &site->operands, value.inputs[i]));
    TRY(ARRAY_PUSH(arena, &saved->captured, node));
  }
  const char *node, *result;
  TRY(add_beside(site, value, "output", &node, &result));
  for (int i = 0; i < site->callee->results.count; i++) {
    TRY(arena_format(arena, &result, "%s:output:%d", node, i));
    TRY(ARRAY_PUSH(arena, &site->joined, result));
    TRY(ARRAY_PUSH(arena, &site->dtypes, site->callee->results.items[i].dtype));
  }
  return STATUS_OK;
}

/* ZerosLike marks an operand through which no gradient flows. */
static bool has_gradient(const Site *site, int operand) {
  const GraphArgument *result = &site->gradient->results.items[operand];
  const GraphNode *node =
      graph_find_node(&site->gradient->body, tensor_name_parse(result->value).node);
  return (dtype_is_floating(result->dtype) || dtype_is_complex(result->dtype)) &&
         !(node && strcmp(node->op, "ZerosLike") == 0);
}

/* A variable's gradient flows through a read of it. */
static Status join_operand(Site *site, int operand) {
  Arena *arena = &site->graph->arena;
  GraphArgument result = {.dtype = site->gradient->results.items[operand].dtype};
  const char *node, *handle = site->operands.items[operand], *tensor = handle;
  GraphNode read = {.op = "ReadVariableOp",
                    .inputs = &handle,
                    .input_count = 1,
                    .attrs = ATTRS(attr_type("dtype", result.dtype))};
  TRY(site->callee->parameters.items[operand].dtype == DTYPE_RESOURCE
          ? add_beside(site, read, "value", &node, &tensor)
          : STATUS_OK);
  TRY(ARRAY_PUSH(arena, &site->joined, tensor));
  TRY(ARRAY_PUSH(arena, &site->dtypes, result.dtype));
  TRY(arena_format(arena, &result.name, "result_%d", operand));
  TRY(arena_format(arena, &result.value, "call:output:%d", operand));
  return ARRAY_PUSH(arena, &site->registered->results, result);
}

static Status fill_registered(Site *site) {
  Arena *arena = &site->graph->arena;
  GraphFunction *function = site->registered;
  int width = site->joined.count;
  int operand_count = site->operands.count;
  for (int i = 0; i < width + operand_count; i++) {
    GraphArgument parameter = i < width ? (GraphArgument){.dtype = site->dtypes.items[i]}
                                        : site->callee->parameters.items[i - width];
    TRY(arena_format(arena, &parameter.name, "%s_%d", i < width ? "gradient" : "operand", i));
    TRY(ARRAY_PUSH(arena, &function->parameters, parameter));
  }
  DTypeArray taken = {0}, given = {0};
  TRY(parameter_dtypes(arena, site->gradient, NO_ATTRS, &taken));
  TRY(result_dtypes(arena, site->gradient, NO_ATTRS, &given));
  GraphNode call = {"call", "StatefulPartitionedCall", .input_count = taken.count,
                    .attrs = ATTRS(attr_types("Tin", taken.items, taken.count),
                                   attr_types("Tout", given.items, given.count),
                                   attr_function("f", &(FunctionReference){site->gradient->name}))};
  TRY(ARENA_NEW(arena, &call.inputs, taken.count));
  for (int i = 0; i < taken.count; i++) {
    call.inputs[i] =
        function->parameters.items[i < operand_count ? width + i : i - operand_count].name;
  }
  function->is_stateful = true;
  return graph_add_node(site->graph, &function->body, &call, NULL);
}

static Status register_gradient(SavedModel *model, Site *site) {
  Graph *graph = site->graph;
  int operand_count = site->callee->parameters.count;
  if (!site->gradient || site->gradient->results.count != operand_count ||
      site->gradient->parameters.count != operand_count + site->callee->results.count) {
    return status_invalid("the gradient of the function '%s' does not fit it", site->callee->name);
  }
  const char *name;
  TRY(arena_format(&graph->arena, &name, "registered_%d_%s", model->gradients.count,
                   site->gradient->name));
  TRY(graph_add_function(graph, name, &site->registered));
  site->registered->gradient_type = name;
  SavedGradient saved = {site->registered, site->holder->name, site->callee->results.count};
  TRY(add_value(site, &saved));
  for (int i = 0; i < operand_count; i++) {
    TRY(has_gradient(site, i) ? join_operand(site, i) : STATUS_OK);
  }
  TRY(fill_registered(site));
  TRY(ARRAY_PUSH(&graph->arena, &model->gradients, saved));
  GraphNode join = {.op = "IdentityN",
                    .inputs = site->joined.items,
                    .input_count = site->joined.count,
                    .attrs = ATTRS(attr_types("T", site->dtypes.items, site->dtypes.count),
                                   attr_string("_gradient_op_type", name))};
  return graph_replace_node(graph, site->call, &join);
}

Status saved_gradients_register(SavedModel *model) {
  Graph *graph = model->graph;
  int function_count = graph->functions.count;
  for (int i = 0; i < function_count; i++) {
    GraphFunction *holder = graph->functions.items[i];
    for (int id = 0, count = holder->body.nodes.count; id < count; id++) {
      Site site = {graph, holder, holder->body.nodes.items[id]};
      site.callee = graph_callee(graph, site.call);
      if (site.callee && site.callee->gradient && site.callee->results.count > 0) {
        site.gradient = graph_find_function(graph, site.callee->gradient);
        TRY(register_gradient(model, &site));
      }
    }
  }
  for (int i = 0; i < function_count; i++) {
    graph->functions.items[i]->gradient = NULL;
  }
  return STATUS_OK;
}
