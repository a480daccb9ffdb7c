/* Inlines calls in a graph, so that what lay inside them can be named, fed and fetched. */
#include "compat/cut.h"
#include "compat/export.h"
#include "functions/graph/generic.h"
#include "functions/graph/paths.h"
#include "functions/graph/summary.h"

typedef ARRAY_OF(const char *) Inputs;

typedef struct {
  Graph *graph;
  GraphNode *call;
  const GraphFunction *function;
  Arena scratch;
  GraphSummary summary;
  Inputs controls; /* The call's own. */
  Bytes *outputs;  /* By node id: the one name by which its outputs are used, or NULL data for
                      several. */
} Opening;

static void release_graph(void *graph) {
  graph_release(graph);
}

Status graph_copy(Arena *arena, const Graph *source, Graph **out_graph) {
  bool *all;
  TRY(ARENA_NEW(arena, &all, source->body.nodes.count + 1));
  memset(all, true, (size_t)source->body.nodes.count);
  TRY(graph_create_like(source, out_graph));
  TRY(arena_defer(arena, release_graph, *out_graph));
  return graph_copy_selected(source, all, *out_graph);
}

static void note_output_name(const Opening *opening, const char *input, bool *is_seen) {
  TensorName name = tensor_name_parse(input);
  const GraphNode *node =
      name.output.size > 0 ? graph_find_node(&opening->function->body, name.node) : NULL;
  if (node) {
    Bytes *known = &opening->outputs[node->id];
    *known = !is_seen[node->id] || (known->data && bytes_equal(*known, name.output)) ? name.output
                                                                                     : (Bytes){0};
    is_seen[node->id] = true;
  }
}

static Status find_output_names(Opening *opening) {
  const GraphFunction *function = opening->function;
  bool *is_seen;
  TRY(ARENA_NEW(&opening->scratch, &is_seen, function->body.nodes.count));
  TRY(ARENA_NEW(&opening->scratch, &opening->outputs, function->body.nodes.count));
  for (int id = 0; id < function->body.nodes.count; id++) {
    const GraphNode *node = function->body.nodes.items[id];
    for (int i = 0; i < node->input_count; i++) {
      note_output_name(opening, node->inputs[i], is_seen);
    }
  }
  for (int i = 0; i < function->results.count; i++) {
    if (!function->results.items[i].value) {
      return status_invalid("it returns nothing for '%s'", function->results.items[i].name);
    }
    note_output_name(opening, function->results.items[i].value, is_seen);
  }
  return STATUS_OK;
}

/* Appends what an input of the function's is called outside. Nothing tells the order of the outputs
 * of an op that Whorl lacks, so they are numbered only if all that are used have one name. */
static Status add_input(Opening *opening, const char *text, Inputs *inputs) {
  Arena *scratch = &opening->scratch;
  const char *prefix = opening->call->name;
  TensorName name = tensor_name_parse(text);
  const GraphNode *node =
      name.output.size > 0 ? graph_find_node(&opening->function->body, name.node) : NULL;
  OutputRange range = {0, 0};
  if (node) {
    TRY(graph_output_range(scratch, opening->graph, node->op, node->attrs, name.output, &range));
    range.count =
        op_find(node->op) || range.count > 0 || !opening->outputs[node->id].data ? range.count : 1;
  }
  const char *input;
  if (range.count == 0) {
    TRY(arena_format(scratch, &input, "%s%s/%s", name.is_control ? "^" : "", prefix,
                     text + name.is_control));
    return ARRAY_PUSH(scratch, inputs, input);
  }
  for (int i = 0; i < (name.has_index ? 1 : range.count); i++) {
    TRY(arena_format(scratch, &input, "%s/%s:%lld", prefix, node->name,
                     (long long)range.first + name.index + i));
    TRY(ARRAY_PUSH(scratch, inputs, input));
  }
  return STATUS_OK;
}

static Status add_call_controls(Opening *opening, Inputs *inputs) {
  for (int i = 0; i < opening->controls.count; i++) {
    TRY(ARRAY_PUSH(&opening->scratch, inputs, opening->controls.items[i]));
  }
  return STATUS_OK;
}

static Status add_inner_node(Opening *opening, GraphNode model, Inputs inputs) {
  TRY(arena_format(&opening->scratch, &model.name, "%s/%s", opening->call->name, model.name));
  model.inputs = inputs.items;
  model.input_count = inputs.count;
  return graph_add_node(opening->graph, &opening->graph->body, &model, NULL);
}

static Status add_parameters(Opening *opening) {
  const GraphNode *call = opening->call;
  for (int i = 0; i < call->input_count; i++) {
    TRY(call->inputs[i][0] == '^'
            ? ARRAY_PUSH(&opening->scratch, &opening->controls, call->inputs[i])
            : STATUS_OK);
  }
  int count = opening->function->parameters.count;
  if (count != call->input_count - opening->controls.count) {
    return status_invalid("it takes %d arguments, but is given %d", count,
                          call->input_count - opening->controls.count);
  }
  for (int i = 0; i < count; i++) {
    const GraphArgument *parameter = &opening->function->parameters.items[i];
    Inputs inputs = {0};
    TRY(ARRAY_PUSH(&opening->scratch, &inputs, call->inputs[i]));
    TRY(add_call_controls(opening, &inputs));
    TRY(add_inner_node(
        opening,
        (GraphNode){parameter->name, "Identity", .attrs = ATTRS(attr_type("T", parameter->dtype))},
        inputs));
  }
  return STATUS_OK;
}

static Status add_nodes(Opening *opening) {
  const GraphBody *body = &opening->function->body;
  for (int id = 0; id < body->nodes.count; id++) {
    const GraphNode *node = body->nodes.items[id];
    Inputs inputs = {0};
    for (int i = 0; i < node->input_count; i++) {
      TRY(add_input(opening, node->inputs[i], &inputs));
    }
    TRY(node->input_count == 0 ? add_call_controls(opening, &inputs) : STATUS_OK);
    TRY(add_inner_node(opening, *node, inputs));
  }
  return STATUS_OK;
}

/* TensorFlow has a call wait for each read and each inner call too, through a NoOp. Those have no
 * effect, and would keep alive all that a feed is meant to cut off. */
static Status await_effects(Opening *opening, const GraphNode *node, bool is_group,
                            Inputs *inputs) {
  for (int i = 0; is_group && node && node_modern_op(node) == OP_NoOp && i < node->input_count;
       i++) {
    const GraphNode *member = graph_input_node(&opening->function->body, node, i);
    TRY(await_effects(opening, member, false, inputs));
  }
  if (!node || !((summary_of_node(&opening->summary, node) & TRAIT_LASTING) ||
                 (!is_group && node_modern_op(node) == OP_NoOp))) {
    return STATUS_OK;
  }
  const char *control;
  TRY(arena_format(&opening->scratch, &control, "^%s/%s", opening->call->name, node->name));
  return ARRAY_PUSH(&opening->scratch, inputs, control);
}

/* A registered gradient is one of the whole call, so none may be derived once that is open. As in
 * tf.custom_gradient, the IdentityN also takes the arguments and names the gradient, which has any
 * derivative that comes this way refused. */
static Status add_overridden(Opening *opening, Inputs *inputs, DTypeArray *dtypes) {
  for (int i = 0; i < opening->function->parameters.count; i++) {
    DType dtype = opening->function->parameters.items[i].dtype;
    if (dtype_is_floating(dtype) || dtype_is_complex(dtype)) {
      TRY(ARRAY_PUSH(&opening->scratch, inputs, opening->call->inputs[i]));
      TRY(ARRAY_PUSH(&opening->scratch, dtypes, dtype));
    }
  }
  return STATUS_OK;
}

static Status replace_call(Opening *opening) {
  const GraphFunction *function = opening->function;
  const GraphBody *body = &function->body;
  Inputs inputs = {0};
  DTypeArray dtypes = {0};
  TRY(result_dtypes(&opening->scratch, function, NO_ATTRS, &dtypes));
  for (int i = 0; i < function->results.count; i++) {
    TRY(add_input(opening, function->results.items[i].value, &inputs));
  }
  const char *gradient = dtypes.count > 0 ? function->gradient : NULL;
  TRY(gradient ? add_overridden(opening, &inputs, &dtypes) : STATUS_OK);
  for (int i = 0; i < function->control_results.count; i++) {
    Bytes name = bytes_of_string(function->control_results.items[i].node);
    TRY(await_effects(opening, graph_find_node(body, name), true, &inputs));
  }
  bool runs_all = !op_find(opening->call->op) || inputs.count == 0;
  for (int id = 0; runs_all && id < body->nodes.count; id++) {
    TRY(await_effects(opening, body->nodes.items[id], true, &inputs));
  }
  TRY(add_call_controls(opening, &inputs));
  const Attr attrs[] = {attr_types("T", dtypes.items, dtypes.count),
                        attr_string("_gradient_op_type", gradient ? gradient : "")};
  GraphNode model = {.op = dtypes.count > 0 ? "IdentityN" : "NoOp",
                     .inputs = inputs.items,
                     .input_count = inputs.count,
                     .attrs = {attrs, (dtypes.count > 0) + (gradient != NULL)}};
  return graph_replace_node(opening->graph, opening->call, &model);
}

static Status open_call(Opening *opening) {
  if (opening->function->declared_attrs.count > 0) {
    return status_error(CODE_UNIMPLEMENTED, "it takes attributes; convert the graph to v2 first");
  }
  TRY(summarize_graph(&opening->scratch, opening->graph, &opening->summary));
  if (summary_of_function(&opening->summary, opening->function->name)->is_reentered) {
    return status_error(CODE_UNIMPLEMENTED, "it is recursive");
  }
  TRY(find_output_names(opening));
  TRY(add_parameters(opening));
  TRY(add_nodes(opening));
  return replace_call(opening);
}

Status graph_open_call(Graph *graph, GraphNode *call) {
  Opening opening = {graph, call, graph_callee(graph, call)};
  Status status = open_call(&opening);
  arena_free(&opening.scratch);
  return status_prefix(status, "cannot reach into the function '%s' of '%s'",
                       opening.function->name, call->name);
}

Status graph_open_path(Graph *graph, const char *name) {
  NodePath path;
  while (graph_find_path(graph, name, &path) && path.depth > 0) {
    TRY(graph_open_call(graph, graph->body.nodes.items[path.calls[0]->id]));
  }
  return STATUS_OK;
}

Status graph_open_paths(Arena *arena, const Graph **graph, const char **names, int count) {
  Graph *copy = NULL;
  for (int i = 0; i < count; i++) {
    const char *given = names[i];
    TRY(graph_spell_path(arena, *graph, &names[i]));
    if (names[i] != given) {
      TRY(copy ? STATUS_OK : graph_copy(arena, *graph, &copy));
      TRY(graph_open_path(copy, names[i]));
    }
  }
  *graph = copy ? copy : *graph;
  return STATUS_OK;
}
