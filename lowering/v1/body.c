/* Lowers the nodes of one body.
 *
 * A body is read twice. The first time each node gets its new name, and the second time its inputs,
 * so the nodes may stand in any order and may hold back edges. Nothing is asked of an op but the
 * names of its outputs, and that only when it moves out of a function. */
#include "functions/analysis/call_graph.h"
#include "functions/graph/paths.h"
#include "lowering/v1/scope.h"

/* What became of a node. */
typedef struct {
  Attrs attrs;          /* With the caller's attributes filled in. */
  GraphNode *copy;      /* For a construct: the node that bears its name, or NULL. */
  Construct *construct; /* NULL if the node is just copied. */
} Lowered;

typedef struct {
  Place place;
  const GraphBody *source;
  const Callee *callee; /* NULL for the graph itself. */
  bool has_primitives;
  Table parameters; /* Wires, by name. */
  Lowered *nodes;   /* By node id. */
  Table drawers;    /* By the name of a function: its first call that seeded_callee finds. */
  Table shared;     /* The functions that have several such calls. */
} Scope;

typedef ARRAY_OF(Wire) WireArray;
typedef ARRAY_OF(const char *) NameArray;

static Status blame(Status status, const Scope *scope, const GraphNode *node) {
  if (scope->callee) {
    return status_prefix(status, "node '%s' (%s) in function '%s'", node->name, node->op,
                         scope->callee->function->name);
  }
  return status_prefix(status, "node '%s' (%s)", node->name, node->op);
}

/* A node that is already named after the construct around it does not get that name twice. */
static const char *moved_name(const Place *place, const char *name) {
  Bytes folder = place->folder;
  if (folder.size > 0 && strncmp(name, folder.data, folder.size) == 0 && name[folder.size] == '/') {
    return name_at(&(Place){place->lowering, .prefix = place->outer_prefix}, name);
  }
  return name_at(place, name);
}

/* Inputs */

static Status find_output(const Scope *scope, const GraphNode *node, TensorName name,
                          OutputRange *out_run) {
  Lowering *lowering = scope->place.lowering;
  const Graph *graph = lowering->summary.graph;
  if (op_find(node->op) || graph_find_function(graph, node->op)) {
    TRY(graph_output_range(&lowering->scratch, graph, node->op, scope->nodes[node->id].attrs,
                           name.output, out_run));
  } else if (lowering->target != &lowering->result->body) {
    *out_run =
        (OutputRange){0, name.index + (name.index < INT32_MAX)}; /* It keeps its output's name. */
  } else {
    return status_error(CODE_UNIMPLEMENTED,
                        "it cannot be moved out of its function, since Whorl lacks the op %s and "
                        "so cannot number its outputs",
                        node->op);
  }
  if (name.has_index && name.index >= out_run->count) {
    return status_invalid("it has no output '%.*s:%d'", (int)name.output.size, name.output.data,
                          name.index);
  }
  return STATUS_OK;
}

static Status add_output(const Scope *scope, const GraphNode *node, int index, const char *output,
                         int inner_index, WireArray *wires) {
  Lowering *lowering = scope->place.lowering;
  const Lowered *lowered = &scope->nodes[node->id];
  const Construct *construct = lowered->construct;
  if (construct && index >= construct->output_count) {
    return blame(status_invalid("it has no output %d", index), scope, node);
  }
  Wire wire = lowered->copy
                  ? wire_to(lowering, lowered->copy, index, output, inner_index, DTYPE_INVALID)
                  : wire_to(lowering, construct->outputs[index], 0, "output", 0, DTYPE_INVALID);
  return ARRAY_PUSH(&lowering->scratch, wires, wire);
}

/* Appends the tensors that an input stands for; in a function that may be a whole list. */
static Status resolve_input(const Scope *scope, const char *input, WireArray *wires) {
  Arena *scratch = &scope->place.lowering->scratch;
  TensorName name = tensor_name_parse(input);
  const Wires *parameter = name.output.size == 0 ? table_get(&scope->parameters, name.node) : NULL;
  if (parameter && (!name.has_index || name.index < parameter->count)) {
    for (int i = name.index; i < (name.has_index ? name.index + 1 : parameter->count); i++) {
      TRY(ARRAY_PUSH(scratch, wires, parameter->items[i]));
    }
    return STATUS_OK;
  }
  const GraphNode *node = graph_find_node(scope->source, name.node);
  if (!node || (scope->callee != NULL) != (name.output.size > 0)) {
    return status_error(CODE_NOT_FOUND, "its input '%s' does not exist", input);
  }
  if (!scope->callee) {
    return add_output(scope, node, name.index, "", 0, wires);
  }
  OutputRange run;
  const char *output;
  TRY(blame(find_output(scope, node, name, &run), scope, node));
  TRY(arena_string(scratch, name.output, &output));
  for (int i = name.index; i < (name.has_index ? name.index + 1 : run.count); i++) {
    TRY(add_output(scope, node, run.first + i, output, i, wires));
  }
  return STATUS_OK;
}

static const char *control_name(const Lowered *lowered) {
  return lowered->construct ? lowered->construct->done->name : lowered->copy->name;
}

static Status resolve_control(const Scope *scope, Bytes name, NameArray *controls) {
  Lowering *lowering = scope->place.lowering;
  const GraphNode *node = graph_find_node(scope->source, name);
  const Wires *parameter = table_get(&scope->parameters, name);
  if (node) {
    return ARRAY_PUSH(&lowering->scratch, controls, control_name(&scope->nodes[node->id]));
  }
  if (!parameter) {
    return status_error(CODE_NOT_FOUND, "its control input '%.*s' does not exist", (int)name.size,
                        name.data);
  }
  /* A control edge from a Switch or a constant Enter would be live outside the scope. */
  for (int i = 0; i < parameter->count; i++) {
    Wire tied = lowered_identity(&scope->place, parameter->items[i], NO_CONTROLS);
    TRY(ARRAY_PUSH(&lowering->scratch, controls, wire_node(lowering, tied)));
  }
  return STATUS_OK;
}

static Status resolve_inputs(const Scope *scope, const GraphNode *node, WireArray *inputs,
                             NameArray *controls) {
  for (int i = 0; i < node->input_count; i++) {
    TensorName name = tensor_name_parse(node->inputs[i]);
    TRY(name.is_control ? resolve_control(scope, name.node, controls)
                        : resolve_input(scope, node->inputs[i], inputs));
  }
  return STATUS_OK;
}

/* Nodes that are copied */

/* These only tell XLA that a product is part of a gradient, and TensorFlow 1 refuses them. */
static bool is_gradient_hint(const GraphNode *node, const Attr *attr) {
  return strncmp(attr->name, "grad_", strlen("grad_")) == 0 && strstr(node->op, "MatMul") &&
         op_find(node->op);
}

static Status copy_attrs(const Scope *scope, const Lowered *lowered) {
  Lowering *lowering = scope->place.lowering;
  Arena *arena = &lowering->result->arena;
  bool is_inlined = scope->place.prefix != NULL;
  Attr *attrs;
  int count = 0;
  TRY(ARENA_NEW(arena, &attrs, lowered->attrs.count + 1));
  for (int i = 0; i < lowered->attrs.count; i++) {
    Attr attr = lowered->attrs.items[i];
    if (is_gradient_hint(lowered->copy, &attr)) {
      continue;
    }
    if (is_inlined && (!strcmp(attr.name, "_class") || !strcmp(attr.name, generated_mark().name))) {
      continue; /* Both speak of names that are gone. */
    }
    if (is_inlined && !strcmp(attr.name, "frame_name") && attr.kind == ATTR_STRING &&
        !attr.is_list) {
      const char *frame;
      TRY(arena_format(&lowering->scratch, &frame, "%s/%s", scope->place.frame_prefix,
                       attr.string.data));
      attr = attr_string(attr.name, frame);
    }
    TRY(attr_copy(arena, &attr, &attrs[count++]));
  }
  if (is_inlined && !scope->place.is_nested) {
    attrs[count++] = generated_mark();
  }
  lowered->copy->attrs = (Attrs){attrs, count};
  return STATUS_OK;
}

/* TensorFlow gives all StatefulPartitionedCalls of a function in the main graph the same random
 * streams. Gives that function's name if it has a seeded one, which a copy would repeat. */
static Bytes seeded_callee(const Scope *scope, const GraphNode *node) {
  const GraphSummary *summary = &scope->place.lowering->summary;
  bool is_call = !scope->callee && strcmp(node->op, op_name(OP_StatefulPartitionedCall)) == 0;
  const GraphFunction *callee = is_call ? graph_callee(summary->graph, node) : NULL;
  return callee && (summary_of_node(summary, node) & TRAIT_SEEDED) ? bytes_of_string(callee->name)
                                                                   : (Bytes){0};
}

static Status note_drawer(Scope *scope, const GraphNode *node) {
  Bytes name = seeded_callee(scope, node);
  if (!name.data) {
    return STATUS_OK;
  }
  Table *table = table_get(&scope->drawers, name) ? &scope->shared : &scope->drawers;
  return table_set(&scope->place.lowering->scratch, table, name, node);
}

/* Such a call stays as it is. */
static bool shares_streams(const Scope *scope, const GraphNode *node) {
  Bytes name = seeded_callee(scope, node);
  return name.data && table_get(&scope->shared, name);
}

/* A call stays if its function has a registered gradient. TensorFlow 1 writes that as a node whose
 * op is the function. In a function's body the outputs would change their names, so there it stays
 * as it is. */
static Status call_by_name(Lowering *lowering, GraphNode *node) {
  const OpDefinition *definition = op_find(node->op);
  const Attr *named = attrs_find_kind(node->attrs, "f", ATTR_FUNCTION);
  if (!named || !definition || op_modern(definition->op) != OP_StatefulPartitionedCall ||
      lowering->target != &lowering->result->body) {
    return STATUS_OK;
  }
  const FunctionSummary *callee = summary_of_function(&lowering->summary, named->function->name);
  if (callee->is_reentered) {
    return STATUS_OK;
  }
  Attrs given = node->attrs;
  node->op = named->function->name;
  node->attrs = named->function->attrs;
  const Attr *mark = attrs_find(given, generated_mark().name);
  return mark ? graph_set_attr(lowering->result, node, *mark) : STATUS_OK;
}

static Status copy_plain(const Scope *scope, const GraphNode *node, WireArray inputs,
                         NameArray controls) {
  const Lowered *lowered = &scope->nodes[node->id];
  Place place = scope->place;
  place.device = *node->device ? node->device : place.device;
  /* One live input is enough for a Merge, so each must be tied to the scope. */
  for (int i = 0; strcmp(node->op, "Merge") == 0 && i < inputs.count; i++) {
    if (inputs.items[i].is_loose) {
      inputs.items[i] = lowered_identity(&place, inputs.items[i], NO_CONTROLS);
    }
  }
  lowered_connect(&place, lowered->copy, (Wires){inputs.items, inputs.count},
                  (Controls){controls.items, controls.count});
  TRY(arena_string(&place.lowering->result->arena, bytes_of_string(node->op), &lowered->copy->op));
  TRY(copy_attrs(scope, lowered));
  return shares_streams(scope, node) ? STATUS_OK : call_by_name(place.lowering, lowered->copy);
}

/* Constructs */

static bool is_lowered(const GraphSummary *summary, const GraphNode *node, Attrs attrs) {
  if (!(node_own_traits(summary->graph, node) & TRAIT_FUNCTIONAL)) {
    return false;
  }
  const OpDefinition *definition = op_find(node->op);
  const Attr *named = attrs_find(attrs, "f");
  if (definition && (op_modern(definition->op) != OP_StatefulPartitionedCall || !named ||
                     named->kind != ATTR_FUNCTION || named->is_list)) {
    return true;
  }
  const FunctionSummary *callee =
      summary_of_function(summary, definition ? named->function->name : node->op);
  return !callee || !(callee->is_reentered || callee->function->gradient);
}

/* Raising names a construct FOLDER/OP. Its primitives go back to that folder. */
static Bytes construct_folder(const GraphNode *node) {
  const char *slash = strrchr(node->name, '/');
  bool is_raised = slash && slash > node->name && strcmp(slash + 1, node->op) == 0;
  return is_raised ? (Bytes){node->name, (size_t)(slash - node->name)}
                   : bytes_of_string(node->name);
}

static Status name_construct(const Scope *scope, const GraphNode *node, Construct *construct) {
  Lowering *lowering = scope->place.lowering;
  const char *folder;
  TRY(arena_string(&lowering->scratch, construct_folder(node), &folder));
  construct->place = scope->place;
  construct->place.prefix = moved_name(&scope->place, folder);
  construct->place.folder = bytes_of_string(folder);
  construct->place.outer_prefix = scope->place.prefix;
  construct->place.device = *node->device ? node->device : scope->place.device;
  TRY(construct_begin(construct, node, scope->nodes[node->id].attrs));
  TRY(ARENA_NEW(&lowering->scratch, &construct->outputs, construct->output_count));
  for (int i = 0; i < construct->output_count; i++) {
    construct->outputs[i] = lowered_reserve(lowering, name_at(&construct->place, "output"));
  }
  construct->done = lowered_reserve(lowering, name_at(&construct->place, "done"));
  return STATUS_OK;
}

static Status type_inputs(const Construct *construct, WireArray inputs) {
  DTypeArray types = construct->callees[0].parameter_types;
  int extra = construct->op == OP_For
                  ? 2
                  : construct->op != OP_While && construct->op != OP_StatefulPartitionedCall;
  if (inputs.count != types.count + extra) {
    return status_invalid("it takes %d inputs, but has %d", types.count + extra, inputs.count);
  }
  for (int i = 0; i < inputs.count; i++) {
    inputs.items[i].dtype = i < extra ? DTYPE_INT32 : types.items[i - extra];
  }
  if (construct->op == OP_RemoteCall) {
    inputs.items[0].dtype = DTYPE_STRING;
  }
  if (construct->op == OP_If) {
    const Attr *type = attrs_find(construct->attrs, "Tcond");
    bool is_given = type && type->kind == ATTR_TYPE && !type->is_list;
    inputs.items[0].dtype = is_given ? type->dtype : DTYPE_BOOL;
  }
  return STATUS_OK;
}

/* The node that keeps a construct's name: it gives the outputs, and runs when they are done. */
static void define_bearer(const Scope *scope, const Lowered *lowered) {
  Lowering *lowering = scope->place.lowering;
  const Construct *construct = lowered->construct;
  DTypeArray types = construct->callees[construct->callee_count - 1].result_types;
  Wire *outputs = lowering_allocate(lowering, types.count, sizeof *outputs);
  for (int i = 0; outputs && i < types.count; i++) {
    outputs[i] = wire_to(lowering, construct->outputs[i], 0, "output", 0, types.items[i]);
  }
  Place place = scope->place;
  place.device = construct->place.device;
  Wires inputs = {outputs, types.count};
  if (types.count > 1) {
    lowered_define(&place, lowered->copy, OP_IdentityN, DTYPE_INVALID, inputs, NO_CONTROLS,
                   ATTRS(attr_types("T", types.items, types.count), attr_bool(BEARER_MARK, true)));
  } else if (types.count == 1) {
    lowered_define(&place, lowered->copy, OP_Identity, types.items[0], inputs, NO_CONTROLS,
                   NO_ATTRS);
  } else {
    lowered_define(&place, lowered->copy, OP_NoOp, DTYPE_INVALID, inputs,
                   AFTER(construct->done->name), NO_ATTRS);
  }
}

static Status lower_construct(const Scope *scope, const Lowered *lowered, WireArray inputs,
                              NameArray controls) {
  Construct *construct = lowered->construct;
  Lowering *lowering = scope->place.lowering;
  TRY(type_inputs(construct, inputs));
  /* Among primitives any input may be dead, or in a frame, and then so is all of the construct. */
  for (int i = 0; scope->has_primitives && i < inputs.count; i++) {
    inputs.items[i] = lowered_identity(&construct->place, inputs.items[i], NO_CONTROLS);
    TRY(ARRAY_PUSH(&lowering->scratch, &controls, wire_node(lowering, inputs.items[i])));
  }
  if (controls.count > 0) {
    const GraphNode *gate = lowered_node(&construct->place, OP_NoOp, DTYPE_INVALID, NO_WIRES,
                                         (Controls){controls.items, controls.count}, NO_ATTRS);
    construct->gate = construct->place.pivot = gate ? gate->name : NULL;
  }
  construct->inputs = (Wires){inputs.items, inputs.count};
  if (!lowering->status) {
    construct->place.frame_prefix = construct->done->name;
    construct_lower(construct);
  }
  if (lowered->copy && !lowering->status) {
    define_bearer(scope, lowered);
  }
  return STATUS_OK;
}

/* Bodies */

static Status name_node(Scope *scope, const GraphNode *node, bool is_named) {
  Lowering *lowering = scope->place.lowering;
  Lowered *lowered = &scope->nodes[node->id];
  lowered->attrs = node->attrs;
  if (scope->callee && scope->place.prefix) {
    TRY(attrs_substitute(&lowering->scratch, node->attrs, scope->callee->arguments,
                         &lowered->attrs));
  }
  if (is_lowered(&lowering->summary, node, lowered->attrs) && !shares_streams(scope, node)) {
    TRY(ARENA_NEW(&lowering->scratch, &lowered->construct, 1));
  }
  if (!lowered->construct || is_named) {
    lowered->copy = lowered_reserve(lowering, moved_name(&scope->place, node->name));
  }
  return STATUS_OK;
}

static Status lower_node(const Scope *scope, const GraphNode *node) {
  const Lowered *lowered = &scope->nodes[node->id];
  WireArray inputs = {0};
  NameArray controls = {0};
  TRY(resolve_inputs(scope, node, &inputs, &controls));
  return lowered->construct ? lower_construct(scope, lowered, inputs, controls)
                            : copy_plain(scope, node, inputs, controls);
}

static void lower_nodes(Scope *scope, const bool *named) {
  Lowering *lowering = scope->place.lowering;
  int count = scope->source->nodes.count;
  GraphNode *const *nodes = scope->source->nodes.items;
  lowering_check(lowering, check_pass_depth(++lowering->depth));
  scope->nodes = lowering_allocate(lowering, count, sizeof *scope->nodes);
  for (int id = 0; id < count && !lowering->status; id++) {
    scope->has_primitives |= node_own_traits(lowering->summary.graph, nodes[id]) & TRAIT_PRIMITIVE;
    lowering_check(lowering, note_drawer(scope, nodes[id]));
  }
  for (int id = 0; id < count && !lowering->status; id++) {
    lowering_check(lowering,
                   blame(name_node(scope, nodes[id], named && named[id]), scope, nodes[id]));
  }
  for (int id = 0; id < count && !lowering->status; id++) {
    Construct *construct = scope->nodes[id].construct;
    if (construct) {
      lowering_check(lowering,
                     blame(name_construct(scope, nodes[id], construct), scope, nodes[id]));
    }
  }
  for (int id = 0; id < count && !lowering->status; id++) {
    lowering_check(lowering, blame(lower_node(scope, nodes[id]), scope, nodes[id]));
  }
  lowering->depth--;
}

static Status bind_parameters(Scope *scope, Wires operands) {
  Arena *scratch = &scope->place.lowering->scratch;
  const GraphFunction *function = scope->callee->function;
  DTypeArray types = {0};
  Wires *runs;
  TRY(ARENA_NEW(scratch, &runs, function->parameters.count));
  for (int i = 0; i < function->parameters.count; i++) {
    const GraphArgument *parameter = &function->parameters.items[i];
    int first = types.count;
    TRY(argument_dtypes(scratch, function, parameter, scope->callee->arguments, &types));
    runs[i] = (Wires){operands.items + first, types.count - first};
    TRY(table_set(scratch, &scope->parameters, bytes_of_string(parameter->name), &runs[i]));
  }
  return STATUS_OK;
}

static Status gather_results(const Scope *scope, Expanded *out_expanded) {
  const GraphFunction *function = scope->callee->function;
  WireArray results = {0};
  for (int i = 0; i < function->results.count; i++) {
    const char *value = function->results.items[i].value;
    TRY(status_prefix(resolve_input(scope, value ? value : "", &results),
                      "result '%s' of function '%s'", function->results.items[i].name,
                      function->name));
  }
  if (results.count != scope->callee->result_types.count) {
    return status_invalid("function '%s' must give %d results, but gives %d", function->name,
                          scope->callee->result_types.count, results.count);
  }
  for (int i = 0; i < results.count; i++) {
    results.items[i].dtype = scope->callee->result_types.items[i];
  }
  out_expanded->results = results.items;
  return STATUS_OK;
}

static Status gather_control_results(const Scope *scope, Expanded *out_expanded) {
  Lowering *lowering = scope->place.lowering;
  const GraphFunction *function = scope->callee->function;
  NameArray controls = {0};
  for (int i = 0; i < function->control_results.count; i++) {
    Bytes name = bytes_of_string(function->control_results.items[i].node);
    TRY(status_prefix(resolve_control(scope, name, &controls), "function '%s'", function->name));
  }
  /* Among primitives an effect may be dead, and would take the results with it. */
  bool runs_all = (scope->callee->runs_all_effects || function_is_only_effects(function)) &&
                  !scope->has_primitives;
  for (int id = 0; runs_all && id < function->body.nodes.count; id++) {
    if (summary_of_node(&lowering->summary, function->body.nodes.items[id]) & TRAIT_LASTING) {
      TRY(ARRAY_PUSH(&lowering->scratch, &controls, control_name(&scope->nodes[id])));
    }
  }
  if (controls.count == 1) {
    out_expanded->done = controls.items[0];
  } else if (controls.count > 1) {
    const GraphNode *done = lowered_node(&scope->place, OP_NoOp, DTYPE_INVALID, NO_WIRES,
                                         (Controls){controls.items, controls.count}, NO_ATTRS);
    out_expanded->done = done ? done->name : NULL;
  }
  return STATUS_OK;
}

static Expanded expand_body(const Place *place, const Callee *callee, Wires operands) {
  Lowering *lowering = place->lowering;
  Scope scope = {*place, &callee->function->body, callee};
  Expanded expanded = {0};
  if (!lowering->status && lowering_check(lowering, bind_parameters(&scope, operands))) {
    lower_nodes(&scope, NULL);
  }
  if (!lowering->status && lowering_check(lowering, gather_results(&scope, &expanded))) {
    lowering_check(lowering, gather_control_results(&scope, &expanded));
  }
  return expanded;
}

/* An arm or a loop's body may itself be recursive, and is then called. */
static Expanded emit_call(const Place *place, const Callee *callee, Wires operands) {
  Lowering *lowering = place->lowering;
  DTypeArray types = callee->result_types;
  FunctionReference reference = {callee->function->name, callee->arguments};
  const GraphNode *call = lowered_node(
      place, OP_StatefulPartitionedCall, DTYPE_INVALID, operands, NO_CONTROLS,
      ATTRS(attr_types("Tin", callee->parameter_types.items, operands.count),
            attr_types("Tout", types.items, types.count), attr_function("f", &reference)));
  Expanded expanded = {lowering_allocate(lowering, types.count, sizeof(Wire)),
                       call ? call->name : NULL};
  for (int i = 0; expanded.results && i < types.count; i++) {
    expanded.results[i] = wire_to(lowering, call, i, "output", i, types.items[i]);
  }
  return expanded;
}

Expanded expand_callee(const Place *place, const Callee *callee, Wires operands) {
  if (place->lowering->status) {
    return (Expanded){0};
  }
  if (summary_of_function(&place->lowering->summary, callee->function->name)->is_reentered) {
    return emit_call(place, callee, operands);
  }
  return expand_body(place, callee, operands);
}

void lower_top_level(Lowering *lowering, const bool *named) {
  Scope scope = {{lowering, .device = ""}, &lowering->summary.graph->body};
  lower_nodes(&scope, named);
}

Expanded lower_function_body(Lowering *lowering, const Callee *callee, Wires parameters) {
  return expand_body(&(Place){lowering, .device = ""}, callee, parameters);
}
